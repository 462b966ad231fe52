"""What nets on pictures share: their class lists, and turning RGB pictures into their input."""

import json
import math
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from salfast.errors import InputError, OptionError
from salfast.io.files import AnyPath
from salfast.io.tables import decode, read_bytes
from salfast.kernels.regions import resize_area
from salfast.nets.net import Array, Net

#: Names; or a file with a name on each line, or JSON with "classes" and perhaps "mean" and "std".
Classes = Sequence[str] | AnyPath | None
MAX_CLASSES, MAX_DESCRIPTION = 255, 1 << 20


class VisionNet:
    """A net whose input is (n, 3, h, w) or (n, h, w, 3): RGB as floats from 0 to 1, or as bytes."""

    _classifies = True

    def __init__(
        self, path: AnyPath, classes: Classes, device: str | None, threads: int | None
    ) -> None:
        self.net = net = Net(path, device=device, threads=threads)
        if len(net.shape) != 4 or 3 not in (net.shape[1], net.shape[3]):
            raise InputError(path, f"expected a net that takes RGB pictures, not {net.shape}")
        self._channels_last = net.shape[1] != 3
        self._size = net.shape[1:3] if self._channels_last else net.shape[2:]
        source, given = _described(classes, net.path)
        try:
            own = {k: json.loads(net.metadata[k]) for k in _KEYS if k in net.metadata}
            self.settings: dict[str, Any] = own | given
            """"classes", and any of "mean", "std" and "area"."""
            mean, std = (
                np.broadcast_to(np.array(self.settings.get(name, default), np.float32), 3)
                for name, default in (("mean", 0), ("std", 1))
            )
            self._area = min(float(self.settings.get("area", 512 * 320)), 1 << 24)
            if not (np.isfinite(mean).all() and (std > 0).all() and self._area > 0):
                raise ValueError("std and area must be positive")
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise InputError(source, f"its description of the net is not valid: {error}") from None
        self._gain = np.ones(3, np.float32) if net.dtype == np.uint8 else 1 / (255 * std)
        self._offset = np.full(3, 0.5, np.float32) if net.dtype == np.uint8 else -mean / std
        self.classes = _checked(self.settings.get("classes"), source) if self._classifies else ()

    @property
    def identity(self) -> dict[str, Any]:
        """All that decides the net's answers, as JSON."""
        return {"checksum": self.net.checksum, **self.settings}

    def _input_size(self, height: int, width: int) -> tuple[int, int]:
        """The net's own size, or one of about its usual area and the picture's proportions."""
        scale = math.sqrt(self._area / (height * width))
        free = [min(max(round(side * scale / 32), 1), 64) * 32 for side in (height, width)]
        return self._size[0] or free[0], self._size[1] or free[1]

    def _run(self, pictures: Sequence[Any], size: tuple[int, int]) -> dict[str, Array]:
        """Call within `net.on_device()`."""
        planes = [
            resize_area(self.net.array(picture), size, self._gain, self._offset)
            for picture in pictures
        ]
        batch = self.net.xp.stack(planes) if len(planes) > 1 else planes[0][None]
        return self.net.run(batch.transpose(0, 2, 3, 1) if self._channels_last else batch)

    def _scores(self, outputs: dict[str, Array], axes: int) -> Array:
        """The output for the classes, which are its second axis."""
        scores = outputs["scores" if "scores" in outputs else self.net.outputs[0]]
        count = len(self.classes)
        if scores.ndim == 4 and (scores.shape[1] != count or self._channels_last):
            scores = scores.transpose(0, 3, 1, 2) if scores.shape[3] == count else scores
        if scores.ndim == 4 and scores.shape[2:] == (1, 1):
            scores = scores[:, :, 0, 0]
        if scores.ndim != axes or scores.shape[1] != count:
            what = "pixel" if axes == 4 else "picture"
            cause = f"expected a score for each {what} and each of {count} classes"
            raise InputError(self.net.path, f"{cause}, got an output of {scores.shape}")
        if self.net.ordinal is None and np.isnan(scores).any():  # a look would stall a GPU
            raise InputError(self.net.path, "its scores are not numbers (NaN)")
        return scores


def check_picture(name: str, picture: Any) -> Any:
    """An array that may be on any device, or a Pillow image as an array."""
    picture = picture if hasattr(picture, "shape") else np.asarray(picture)
    shape = tuple(picture.shape)
    if not str(picture.dtype).endswith("uint8"):
        raise TypeError(f"{name}: expected uint8, got {picture.dtype}")
    if len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise ValueError(f"{name}: expected RGB of the shape (h, w, 3), got {shape}")
    return picture


_KEYS = ("classes", "mean", "std", "area")


def _described(classes: Classes, net: str) -> tuple[str, dict[str, Any]]:
    """What the user says of a net, and the file to blame if that is wrong."""
    if not isinstance(classes, str | os.PathLike):
        return net, {} if classes is None else {"classes": list(classes)}
    path = os.fspath(classes)
    text = decode(path, read_bytes(path, MAX_DESCRIPTION), None)
    if Path(path).suffix.lower() != ".json":
        return path, {"classes": [line.strip() for line in text.splitlines() if line.strip()]}
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(path, f"not valid JSON: {error}") from None
    found = found if isinstance(found, dict) else {"classes": found}
    if unknown := set(found).difference(_KEYS):
        raise InputError(path, f"unknown entry {min(unknown)!r}: expected {', '.join(_KEYS)}")
    return path, found


def _checked(classes: Any, source: str) -> tuple[str, ...]:
    if classes is None:
        raise OptionError(f"{source} does not name its classes: give a class list")
    if not isinstance(classes, list) or not all(isinstance(c, str) and c for c in classes):
        raise InputError(source, "expected the classes as a list of names")
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(source, f"expected 2 to {MAX_CLASSES} classes, got {len(classes)}")
    # They become the names of columns, which users type.
    valid = (name.encode(errors="replace").decode() for name in classes)
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in valid]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(source, f"the class {twice[0]!r} is listed twice")
    return tuple(names)
