"""Estimators on disk: one .npz file of plain arrays and JSON. Nothing in it can run."""

import io
import json
import os
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from salfast.errors import InputError, cause_of
from salfast.kernels.outputs import replacing

AnyPath = str | os.PathLike[str]
E = TypeVar("E")
FORMAT = 1


def save(estimator: Any, path: AnyPath, parts: Mapping[str, type]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(to_bytes(estimator, parts))


def to_bytes(estimator: Any, parts: Mapping[str, type]) -> bytes:
    """`parts` names the attributes that are dataclasses of arrays and numbers."""
    flat: dict[str, Any] = {}
    for name, value in vars(estimator).items():
        if name in parts and value is not None:
            flat |= {f"{name}.{field}": item for field, item in vars(value).items()}
        else:  # a generator has been used up by fitting, and its draws are in the model
            flat[name] = None if isinstance(value, np.random.RandomState) else value
    arrays: dict[str, Any] = {
        k: v for k, v in flat.items() if isinstance(v, np.ndarray) and v.dtype != object
    }
    head = {
        "format": FORMAT,
        "estimator": type(estimator).__name__,
        "values": {name: value for name, value in flat.items() if name not in arrays},
        "object_arrays": [
            k for k, v in flat.items() if isinstance(v, np.ndarray) and k not in arrays
        ],
    }
    text = json.dumps(head, default=lambda value: value.tolist()).encode()
    file = io.BytesIO()
    np.savez(file, json=np.frombuffer(text, np.uint8), **arrays)
    return file.getvalue()


def load(kind: type[E], path: AnyPath, parts: Mapping[str, type]) -> E:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            entries = archive.zip.infolist() if archive.zip else []
            if sum(entry.file_size for entry in entries) > os.path.getsize(path):
                raise ValueError("it is compressed")  # and could unpack to any size
            file.seek(-12, os.SEEK_END)  # a count that zipfile ignores
            if len(entries) != int.from_bytes(file.read(2), "little"):
                raise ValueError("its list of contents is damaged")
            flat: dict[str, Any] = dict(archive)
        head = json.loads(flat.pop("json").tobytes())
        if head["format"] != FORMAT:
            raise InputError(path, f"model format {head['format']} needs a newer salfast")
        if head["estimator"] != kind.__name__:
            raise InputError(path, f"it holds {head['estimator']}, not {kind.__name__}")
        flat |= head["values"]
        flat |= {name: np.array(flat[name], object) for name in head["object_arrays"]}
        for name, part in parts.items():
            fields = {
                k.partition(".")[2]: flat.pop(k) for k in list(flat) if k.startswith(f"{name}.")
            }
            flat[name] = part(**fields) if fields else None
    except InputError:
        raise
    except Exception as error:  # zipfile, NumPy and json raise a dozen kinds between them
        raise InputError(path, f"not a readable salfast model ({cause_of(error)})") from None
    estimator = kind.__new__(kind)
    vars(estimator).update(flat)
    return estimator
