"""Labels of the VGG Image Annotator, versions 1 and 2: projects, and JSON and CSV exports."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from salfast.errors import InputError
from salfast.io import tables
from salfast.io.files import AnyPath

MAX_JSON = 200 << 20
_CSV = "filename", "region_shape_attributes", "region_attributes"
_MALFORMED = AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError


class Region(NamedTuple):
    outline: list[tuple[float, float]]
    """The corners (x, y) of a polygon."""
    values: list[str]
    """Of its attributes; for check boxes, the names that are ticked."""


def read_via(path: AnyPath) -> dict[str, list[Region]]:
    """The regions of each image, by its file name."""
    regions: dict[str, list[Region]] = {}
    try:
        for file, shape, attributes in _csv(path) if _is_table(path) else _json(path):
            name = file.replace("\\", "/").rpartition("/")[2]
            if b"\0" in os.fsencode(name):
                raise InputError(path, f"{name!r} is not the name of a file")
            regions.setdefault(name, [])
            if shape:
                regions[name].append(Region(_outline(path, name, shape), _values(attributes)))
    except InputError:
        raise
    except _MALFORMED as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(path, f"not labels of the VGG Image Annotator 1 or 2 ({cause})") from None
    return regions


def project(files: Iterable[Path], classes: Sequence[str], folder: Path) -> str:
    """A project for version 2, with the images and a choice of class for each region."""
    images = {
        f"{file.name}-1": {"filename": file.name, "size": -1, "regions": [], "file_attributes": {}}
        for file in files
    }
    choice = {"type": "radio", "description": "", "options": dict.fromkeys(classes, "")}
    settings = {
        "ui": {"image": {"region_label": "class", "region_color": "class"}},
        "core": {"buffer_size": 18, "filepath": {}, "default_filepath": f"{folder}{os.sep}"},
        "project": {"name": "salfast_layout"},
    }
    return json.dumps(
        {
            "_via_settings": settings,
            "_via_img_metadata": images,
            "_via_attributes": {"region": {"class": choice | {"default_options": {}}}, "file": {}},
            "_via_data_format_version": "2.0.10",
            "_via_image_id_list": list(images),
        },
        indent=1,
    )


def _is_table(path: AnyPath) -> bool:
    return Path(path).suffix.lower() in (".csv", ".tsv", ".xlsx")


def _csv(path: AnyPath) -> Iterator[tuple[str, Any, Any]]:
    table = tables.read_table(path, _CSV, "labels")
    names, shapes, attributes = (table.require(name, [name]) for name in _CSV)
    for name, *cells in zip(
        table.filled(names), table.text(shapes), table.text(attributes), strict=True
    ):
        yield name, json.loads(cells[0] or "{}"), json.loads(cells[1] or "{}")


def _json(path: AnyPath) -> Iterator[tuple[str, Any, Any]]:
    content = json.loads(tables.read_bytes(path, MAX_JSON))
    for image in content.get("_via_img_metadata", content).values():
        regions = image["regions"]
        yield image["filename"], None, None
        for region in regions.values() if isinstance(regions, dict) else regions:
            yield image["filename"], region["shape_attributes"], region["region_attributes"]


def _values(attributes: dict[str, Any]) -> list[str]:
    values = []
    for value in attributes.values():
        values += [k for k, on in value.items() if on] if isinstance(value, dict) else [str(value)]
    return [value for value in values if value.strip()]


def _outline(path: AnyPath, file: str, shape: dict[str, Any]) -> list[tuple[float, float]]:
    kind = shape["name"]
    if kind == "rect":
        x, y, width, height = (float(shape[name]) for name in ("x", "y", "width", "height"))
        xs, ys = [x, x + width, x + width, x], [y, y, y + height, y + height]
    elif kind in ("polygon", "polyline"):
        xs, ys = shape["all_points_x"], shape["all_points_y"]
    elif kind in ("circle", "ellipse"):
        rx, ry = (shape["r"],) * 2 if kind == "circle" else (shape["rx"], shape["ry"])
        turn = np.linspace(0, 2 * math.pi, 180, endpoint=False)
        points = (rx * np.cos(turn) + 1j * ry * np.sin(turn)) * np.exp(1j * shape.get("theta", 0))
        xs, ys = points.real + shape["cx"], points.imag + shape["cy"]
    else:
        xs = ys = []
    outline = [(float(x), float(y)) for x, y in zip(xs, ys, strict=True)]
    if len(outline) < 3 or not np.abs(outline).max() < 1e6:
        raise InputError(path, f"a region of {file!r} encloses nothing usable ({kind!r})")
    return outline
