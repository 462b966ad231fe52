"""What is measured in each frame."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from salfast import kernels
from salfast.errors import OptionError
from salfast.io.video import Frame
from salfast.kernels.device import to_host

ColumnType = pl.DataType | type[pl.DataType] | type[float] | type[int] | type[str] | type[bool]

COLOUR_BINS = 8, 4, 4
TEXTURE_LEVELS = 32


@dataclass(frozen=True)
class Feature:
    """Columns of the frames table, and how to fill them from the one decode that all share.

    >>> centre = Feature("centre", {"centre_red": float}, lambda frame: [frame.rgb[40, 60, 0]])
    """

    name: str
    columns: Mapping[str, ColumnType]
    measure: Callable[[Frame], Sequence[Any]]
    """Gives one value for each column, or None where there is none. If it is an object with state,
    each recording gets a fresh copy."""
    version: str = "1"
    """Part of each result's key. Change it when `measure`, or a file that it uses, changes."""
    every_frame: bool = False
    """By default, a frame that repeats the one before gets the same values without a call."""


def _colour(frame: Frame) -> Sequence[Any]:
    counts = to_host(kernels.hsv_histogram(frame.resident_rgb, COLOUR_BINS, threads=frame.threads))
    return [(counts.ravel() / math.prod(frame.shape)).astype(np.float32)]


def _texture(frame: Frame) -> Sequence[Any]:
    counts = kernels.cooccurrence(
        frame.resident_luma,
        TEXTURE_LEVELS,
        limited_range=frame.limited_range,
        threads=frame.threads,
    )
    return [None if math.isnan(value) else value for value in kernels.texture_statistics(counts)]


BOX_COLUMNS = "changed_top", "changed_left", "changed_bottom", "changed_right"
#: Segments need the comparison with the previous frame, so these are measured in any case.
_CHANGE = {"difference": ("difference",), "changed": ("changed", *BOX_COLUMNS)}
_BUILT_IN = {
    "colour": Feature("colour", {"colour": pl.Array(pl.Float32, math.prod(COLOUR_BINS))}, _colour),
    "texture": Feature(
        "texture", {f"texture_{s}": float for s in kernels.Texture._fields}, _texture
    ),
}
FEATURES = (*_CHANGE, *_BUILT_IN)


@dataclass(frozen=True)
class Selection:
    versions: dict[str, str]
    change_columns: tuple[str, ...]
    measured: tuple[Feature, ...]
    built_in: bool


def select(features: str | Iterable[str | Feature] | None) -> Selection:
    """Checks the user's choice. Built-in features come first, in a fixed order."""
    features = FEATURES if features is None else features
    items = list(features.split(",") if isinstance(features, str) else features)
    names = {item.strip().lower() for item in items if isinstance(item, str)} - {""}
    names = {"colour" if name == "color" else name for name in names}
    own = [item for item in items if not isinstance(item, str)]
    if names.difference(FEATURES) or not (names or own):
        raise OptionError(f"features: expected some of {', '.join(FEATURES)}, got {features!r}")
    if not all(isinstance(item, Feature) for item in own):
        raise TypeError(f"features: expected names or Feature objects, got {own!r}")

    measured = [feature for name, feature in _BUILT_IN.items() if name in names] + own
    change = [column for name, columns in _CHANGE.items() if name in names for column in columns]
    reserved = ["recording", "time", *_CHANGE["difference"], *_CHANGE["changed"]]
    columns = reserved + [column for feature in measured for column in feature.columns]
    for used in (columns, [*_CHANGE, *(feature.name for feature in measured)]):
        if twice := {name for name in used if used.count(name) > 1}:
            raise OptionError(f"features: the name {min(twice)!r} is taken")
    versions = {name: "1" for name in _CHANGE if name in names}
    return Selection(
        versions | {f.name: f.version for f in measured}, tuple(change), tuple(measured), not own
    )
