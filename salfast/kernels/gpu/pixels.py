"""Features of pictures. A stack on the host goes over in tiles."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from salfast import _core, _cuda
from salfast.kernels.gpu.session import Array, Gpu, stand_in, upload

_ONE, _STACK, _EITHER = 1, 2, 3
# The CPU's kernels check the other arguments on these.
_NO_GRAY, _NO_RGB = np.zeros((0, 1, 1), np.uint8), np.zeros((0, 1, 1, 3), np.uint8)


def changes(gpu: Gpu, frames: Any, limited: bool, *threshold: int) -> list[NDArray[Any]]:
    """Differences, and with a threshold also shares and boxes."""
    with gpu:
        frames = _pictures(gpu, "frames", frames, 1, _STACK)

        def compute(begin: int, end: int) -> Sequence[Array]:
            tile = upload(frames[begin : end + 1])
            return _compare(gpu, tile[:1], tile[1:], limited, *threshold)

        found = gpu.gather(max(len(frames) - 1, 0), _bytes_to_upload(frames), compute)
        return [gpu.give(part) for part in found]


def compare_frames(
    gpu: Gpu, before: Any, after: Any, threshold: int, limited: bool
) -> tuple[Any, ...]:
    with gpu:
        before = _pictures(gpu, "before", before, 1, _ONE)
        after = _pictures(gpu, "after", after, 1, _ONE)
        if before.shape != after.shape:
            _core.compare_frames(stand_in(before), stand_in(after), threshold, limited, 1)
        found = _compare(gpu, upload(before)[None], upload(after)[None], limited, threshold)
        return tuple(value for part in found for value in part.get().ravel().tolist())


def hsv_histogram(gpu: Gpu, rgb: Any, bins: Sequence[int]) -> NDArray[np.int64]:
    with gpu:
        rgb = _pictures(gpu, "rgb", rgb, 3, _EITHER)
        shape = _core.hsv_histogram(_NO_RGB, bins, 1).shape[1:]
        return _counts(
            gpu, rgb, rgb.ndim == 4, shape, lambda *both: gpu.launch(_cuda.hsv_histogram, *both)
        )


def cooccurrence(
    gpu: Gpu, gray: Any, levels: int, offset: Sequence[int], limited: bool
) -> NDArray[np.int64]:
    with gpu:
        gray = _pictures(gpu, "gray", gray, 1, _EITHER)
        shape = _core.cooccurrence(_NO_GRAY, levels, offset, limited, 1).shape[1:]
        moves = list(zip(map(operator.index, offset), gray.shape[-2:], strict=True))

        def count(tile: Array, counts: Array) -> None:
            if all(abs(step) < size for step, size in moves):
                own = [slice(max(-step, 0), size - max(step, 0)) for step, size in moves]
                other = [slice(max(step, 0), size - max(-step, 0)) for step, size in moves]
                pair = tile[:, own[0], own[1]], tile[:, other[0], other[1]]
                gpu.launch(_cuda.cooccurrence, *pair, shape[0], limited, counts)

        return _counts(gpu, gray, gray.ndim == 3, shape, count)


def nv12_to_rgb(gpu: Gpu, luma: Array, chroma: Array, matrix: Sequence[int]) -> Array:
    """(h, w) and (h / 2, w / 2, 2) → (h, w, 3). `matrix` is a YuvMatrix of csrc/math/pixels.hpp."""
    with gpu:
        rgb = cp.empty((*luma.shape, 3), np.uint8)
        gpu.launch(_cuda.nv12_to_rgb, luma[None], chroma[None], matrix, rgb)
        return rgb


def _pictures(gpu: Gpu, name: str, value: Any, channels: int, stacking: int) -> Array:
    pictures = gpu.adopt(name, value)
    _core.check_pictures(name, stand_in(pictures), channels, stacking)
    return pictures


def _bytes_to_upload(stack: Array) -> int:
    return math.prod(stack.shape[1:]) if isinstance(stack, np.ndarray) else 0


def _compare(gpu: Gpu, first: Array, later: Array, limited: bool, *threshold: int) -> list[Array]:
    pairs, limit = len(later), -1
    found = [cp.empty(pairs, np.float64)]
    if threshold:
        limit = _core.check_integer("threshold", threshold[0], 0, 255)
        found += [cp.empty(pairs, np.float64), cp.empty((pairs, 4), np.int64)]
    if pairs:
        totals = cp.zeros((pairs, 6), np.int64)
        gpu.launch(_cuda.compare, first, later, limit, limited, totals, *[*found, None, None][:3])
    return found


def _counts(
    gpu: Gpu,
    pictures: Array,
    stacked: bool,
    shape: tuple[int, ...],
    count: Callable[[Array, Array], None],
) -> NDArray[np.int64]:
    stack = pictures if stacked else pictures[None]

    def compute(begin: int, end: int) -> Sequence[Array]:
        counts = cp.zeros((end - begin, *shape), np.int64)
        count(upload(stack[begin:end]), counts)
        return [counts]

    row_bytes = _bytes_to_upload(stack) + (0 if gpu.resident else 8 * math.prod(shape))
    (counts,) = gpu.gather(len(stack), row_bytes, compute)
    return gpu.give(counts if stacked else counts[0])
