"""Pictures cell by cell: their differences on a grid, motion, and resizing for nets."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from salfast import _core
from salfast.kernels.device import choose_gpu, import_cupy, real_array

_Taps = tuple[NDArray[np.int64], NDArray[np.float32]]


def cell_differences(
    before: NDArray[np.uint8],
    after: NDArray[np.uint8],
    rows: ArrayLike,
    columns: ArrayLike,
    *,
    device: str | None = None,
) -> NDArray[np.int64]:
    """The sum of absolute differences in each cell, between rising bounds, of two (h, w) arrays.

    >>> after = np.array([[1, 2, 3], [4, 5, 6]], np.uint8)
    >>> cell_differences(0 * after, after, [0, 2], [0, 1, 3]).tolist()
    [[5, 16]]
    """
    bounds = (
        np.array(real_array(name, edges), np.int64)
        for name, edges in (("rows", rows), ("columns", columns))
    )
    if gpu := choose_gpu(device, before, after, rows, columns):
        from salfast.kernels.gpu import regions

        return regions.cell_differences(gpu, before, after, *bounds)
    return _core.cell_differences(_adjacent(before), _adjacent(after), *bounds)


def block_motion(
    before: NDArray[np.uint8],
    after: NDArray[np.uint8],
    radius: int = 24,
    still: float = 2,
    *,
    device: str | None = None,
) -> NDArray[np.float32]:
    """(h // 16, w // 16, 4) for each block of `after`, by a full search within `radius` pixels.

    The four are how far right and down it has moved, to a fraction of a pixel, and its mean
    difference in place and from where it was. If the first is at most `still`, it has not moved.
    """
    if gpu := choose_gpu(device, before, after):
        from salfast.kernels.gpu import regions

        return regions.block_motion(gpu, before, after, radius, still)
    return _core.block_motion(_adjacent(before), _adjacent(after), radius, still)


def resize_area(rgb: Any, size: tuple[int, int], gain: ArrayLike = 1, offset: ArrayLike = 0) -> Any:
    """uint8 (h, w, 3) → float32 planes (3, *size), times `gain` plus `offset` for each channel.

    Each value is the mean over the area that it covers, but over no less than one pixel's, so that
    enlarging interpolates. A CuPy array gives a CuPy array.

    >>> resize_area(np.array([[[0] * 3, [30] * 3, [90] * 3]], np.uint8), (1, 2))[0].round().tolist()
    [[10.0, 70.0]]
    """
    if len(shape := np.shape(rgb)) != 3 or 0 in shape or len(size) != 2:
        raise ValueError(f"expected (h, w, 3) and a (height, width), got {shape} and {size}")
    down, across = (
        _taps(old, _core.check_integer("size", new, 1, 1 << 16))
        for old, new in zip(shape[:2], size, strict=True)
    )
    gains, offsets = (
        np.full(3, real_array(name, value), np.float32)
        for name, value in (("gain", gain), ("offset", offset))
    )
    if hasattr(rgb, "__cuda_array_interface__"):
        return resample_with(import_cupy(), rgb, down, across, gains, offsets)
    return _core.resample(_adjacent(rgb), *down, *across, gains, offsets)


def resample_with(xp: Any, rgb: Any, down: _Taps, across: _Taps, gain: Any, offset: Any) -> Any:
    """The core's `resample` in the operations of an array library."""
    planes = xp.asarray(rgb).transpose(2, 0, 1)
    for first, weights in (down, across):
        places = xp.asarray(first[:, None] + np.arange(weights.shape[1]))
        planes = (planes[:, places] * xp.asarray(weights)[:, :, None]).sum(axis=2).swapaxes(1, 2)
    return planes * xp.asarray(gain)[:, None, None] + xp.asarray(offset)[:, None, None]


@functools.lru_cache(maxsize=256)
def _taps(old: int, new: int) -> _Taps:
    """For each new place along an axis: its first old place, and the weights from there on."""
    width = max(old / new, 1)
    start = ((np.arange(new) + 0.5) * old / new - width / 2).clip(0, old - width)[:, None]
    count = min(math.ceil(width) + 1, old)
    places = np.minimum(start.astype(np.int64), old - count) + np.arange(count)
    overlap = np.minimum(places + 1, start + width) - np.maximum(places, start)
    return places[:, 0].copy(), (overlap.clip(0) / width).astype(np.float32)


def _adjacent(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Crops are read where they lie. Turned views are copied."""
    picture = np.asarray(picture)
    return picture if picture.strides[1:] == (3, 1)[3 - picture.ndim :] else picture.copy()
