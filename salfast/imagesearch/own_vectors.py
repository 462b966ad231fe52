"""The vectors that a user brings in place of a net's."""

import os
from typing import NamedTuple

import numpy as np
import polars as pl

from salfast.batch.manifest import RECORDING, Endings
from salfast.errors import InputError, OptionError, cause_of
from salfast.imagesearch.sources import Item
from salfast.io import tables
from salfast.io.files import AnyPath, stat_input
from salfast.kernels.vectors import MOST_DIMENSIONS, Floats

LARGEST = 1e12
_NAME_COLUMNS = ["image", "name", *RECORDING]
_AT_ONCE = 1 << 22


class OwnVectors(NamedTuple):
    vectors: Floats
    rows: dict[str, int]
    """Each image's row among them."""


def read_vectors(
    path: AnyPath, names: AnyPath | None, items: list[Item], encoding: str | None
) -> OwnVectors:
    """From a table, or from a .npy file and the text file `names`."""
    if os.fspath(path).lower().endswith(".npy") != (names is not None):
        raise OptionError("rows: a .npy file, and no table, needs a text file of each row's image")
    vectors, listed = _table(path, encoding) if names is None else _array(path, names, encoding)
    if vectors.ndim != 2 or len(vectors) != len(listed) or vectors.dtype.kind not in "iuf":
        found = f"{vectors.shape} of {vectors.dtype}"
        cause = f"expected a row of numbers for each of {len(listed):,} names, got {found}"
        raise InputError(path, cause)
    if not 0 < vectors.shape[1] <= MOST_DIMENSIONS:
        cause = f"expected 1 to {MOST_DIMENSIONS:,} numbers in a vector, got {vectors.shape[1]:,}"
        raise InputError(path, cause)
    for start in range(0, len(vectors), step := _AT_ONCE // vectors.shape[1]):
        usable = abs(vectors[start : start + step]) <= np.float64(LARGEST)
        if not usable.all():
            name = listed[start + int(usable.all(axis=1).argmin())]
            cause = f"has a cell that is no number, or is beyond ±{LARGEST:g}"
            raise InputError(path, f"the vector of {name!r:.200} {cause}")
    return OwnVectors(vectors, _rows(listed, items, os.fspath(names or path)))


def _array(path: AnyPath, names: AnyPath, encoding: str | None) -> tuple[Floats, list[str]]:
    stat_input(path)
    try:
        vectors = np.lib.format.open_memmap(path, "r")
    except Exception as error:  # its header is parsed as Python, with errors of every kind
        raise InputError(path, f"not a readable .npy file ({cause_of(error):.200})") from None
    lines = tables.decode(os.fspath(names), tables.read_bytes(names), encoding).splitlines()
    if not (listed := [name for line in lines if (name := line.strip().strip('"'))]):
        raise InputError(names, "it names no image")
    return vectors, listed


def _table(path: AnyPath, encoding: str | None) -> tuple[Floats, list[str]]:
    table = tables.read_table(path, _NAME_COLUMNS, "vectors", encoding)
    unnamed = table.find("image", [*_NAME_COLUMNS, "(column 1)"])  # as pandas writes its index
    column = unnamed or table.require("image", _NAME_COLUMNS)
    listed = table.filled(column).to_list()
    if not (rest := table.value_columns([column])):
        raise table.error(f"it has no numbers beside {column!r}")
    if len(rest) == 1 and (cells := table.rows[rest[0]]).dtype.is_nested():
        try:
            width = len(cells.drop_nulls()[0])
            return cells.cast(pl.Array(pl.Float32, width)).to_numpy(), listed
        except pl.exceptions.PolarsError:
            raise table.error(
                f"{rest[0]!r} must hold lists of numbers, all of one length"
            ) from None
    vectors = np.empty((len(listed), len(rest)), np.float32)
    for number, name in enumerate(rest):
        if (values := table.floats(name)).has_nulls():
            raise table.error_at(values.is_null(), name, "is not a number")
        vectors[:, number] = values.cast(pl.Float32)
    return vectors, listed


def _rows(listed: list[str], items: list[Item], source: str) -> dict[str, int]:
    exact, endings, rows = {item.name for item in items}, None, dict[str, int]()
    by_path = {item.path: item.name for item in items}
    for row, name in enumerate(listed):
        if name not in exact:
            endings = endings or Endings(by_path)
            name = by_path.get(endings.find_moved(name, source) or "", "")
        if name and rows.setdefault(name, row) != row:
            raise InputError(source, f"{name!r} is listed twice")
    if not rows:
        cause = f"none of its names, such as {listed[0]!r:.200}, is an image in the folder"
        raise InputError(source, cause)
    return rows
