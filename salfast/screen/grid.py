"""A picture's luma, seen as a coarse grid of cells."""

import functools

import numpy as np
from numpy.typing import NDArray

from salfast.io.video.frame import Pixels
from salfast.kernels.regions import cell_differences

ROWS, COLUMNS = 48, 64
Cells = NDArray[np.bool_]
Levels = NDArray[np.float64]

#: Mean differences in a cell, in grey levels: more than a still picture's noise; new content.
STIRRED, REPLACED = 3, 8
#: A pointer that moves touches up to this many cells, which are 0.4% of the picture.
POINTER_CELLS = 12
_DETAILED = 1.5


@functools.lru_cache(maxsize=16)
def bounds(side: int, count: int) -> NDArray[np.int64]:
    return np.arange(count + 1) * side // count


def differences(before: Pixels, after: Pixels, shift: int = 0) -> Levels:
    """Each cell's mean difference from what stood `shift` pixels lower; NaN if that is outside."""
    height, width = after.shape
    top, bottom = max(-shift, 0), min(height - shift, height)
    rows, columns = bounds(height, ROWS).clip(top, bottom) - top, bounds(width, COLUMNS)
    if top >= bottom:
        return np.full((ROWS, COLUMNS), np.nan)
    sums = cell_differences(before[top + shift : bottom + shift], after[top:bottom], rows, columns)
    areas = np.outer(np.diff(rows), np.diff(columns))
    return np.asarray(np.divide(sums, areas, out=np.full(sums.shape, np.nan), where=areas > 0))


def detailed(luma: Pixels) -> Cells:
    """The cells that are not blank."""
    return differences(luma, luma, 2) > _DETAILED


def covered(box: NDArray[np.int64], shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The cells that a box of left, top, right and bottom touches."""
    left, top, right, bottom = box.tolist()
    return (
        slice(top * ROWS // shape[0], -(-bottom * ROWS // shape[0])),
        slice(left * COLUMNS // shape[1], -(-right * COLUMNS // shape[1])),
    )
