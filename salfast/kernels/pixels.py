"""Features of 8-bit pictures.

Views with any strides are read where they lie. Results are the same at every instruction set and
thread count. With `limited_range`, luma is a decoder's own (black 16, white 235): it is clipped to
that span and measured as if stretched to 0..255.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from salfast import _core
from salfast.kernels.device import choose_gpu, host_array, real_array
from salfast.kernels.runtime import thread_count

#: Codec noise in a still picture stays below this many grey levels; text and edges exceed it.
CHANGE_THRESHOLD = 16


class ChangedPixels(NamedTuple):
    share: NDArray[np.float64]
    """(n-1,) fraction of the pixels that changed."""
    box: NDArray[np.int64]
    """(n-1, 4) top, left, bottom, right, as in `frame[top:bottom, left:right]`; zeros if none."""


class Texture(NamedTuple):
    """Numbers for one table of counts, or (n,) arrays for a stack. p is counts over their sum."""

    entropy: NDArray[np.float64]
    """-Σ p log2 p, in bits."""
    energy: NDArray[np.float64]
    """Σ p², Haralick's angular second moment."""
    contrast: NDArray[np.float64]
    """Σ (i - j)² p, in squared grey levels."""


def frame_difference(
    frames: ArrayLike,
    *,
    limited_range: bool = False,
    threads: int | None = None,
    device: str | None = None,
) -> NDArray[np.float64]:
    """Mean absolute difference, 0..255, between neighbours: uint8 (n, h, w) → (n-1,).

    >>> frame_difference(np.array([[[0, 0]], [[10, 0]], [[0, 255]]], np.uint8)).tolist()
    [5.0, 132.5]
    """
    if gpu := choose_gpu(device, frames):
        from salfast.kernels.gpu import pixels

        return pixels.changes(gpu, frames, bool(limited_range))[0]
    frames = host_array("frames", frames)
    return _core.frame_difference(frames, bool(limited_range), thread_count(threads))


def changed_pixels(
    frames: ArrayLike,
    threshold: int = CHANGE_THRESHOLD,
    *,
    limited_range: bool = False,
    threads: int | None = None,
    device: str | None = None,
) -> ChangedPixels:
    """Share and bounding box of the pixels that move by more than `threshold`: uint8 (n, h, w).

    >>> frames = np.zeros((2, 10, 10), np.uint8)
    >>> frames[1, 2:4, 5:8] = 200
    >>> share, box = changed_pixels(frames)
    >>> share.tolist(), box.tolist()
    ([0.06], [[2, 5, 4, 8]])
    """
    if gpu := choose_gpu(device, frames):
        from salfast.kernels.gpu import pixels

        return ChangedPixels(*pixels.changes(gpu, frames, bool(limited_range), threshold)[1:])
    frames = host_array("frames", frames)
    return ChangedPixels(
        *_core.changed_pixels(frames, threshold, bool(limited_range), thread_count(threads))
    )


def compare_frames(
    before: NDArray[np.uint8],
    after: NDArray[np.uint8],
    threshold: int = CHANGE_THRESHOLD,
    limited_range: bool = False,
    threads: int = 1,
    device: str | None = None,
) -> tuple[float, float, int, int, int, int]:
    """`frame_difference` and `changed_pixels` of two (h, w) arrays, in one pass.

    Returns difference, share, top, left, bottom, right. This is the form for a decode loop: the
    frames need not be stacked, and the call itself takes under a microsecond.

    >>> compare_frames(np.zeros((1, 4), np.uint8), np.array([[0, 100, 4, 0]], np.uint8))
    (26.0, 0.25, 0, 1, 1, 2)
    """
    plain = device is None and type(before) is type(after) is np.ndarray
    if not plain and (gpu := choose_gpu(device, before, after)):
        from salfast.kernels.gpu import pixels

        return pixels.compare_frames(gpu, before, after, threshold, bool(limited_range))
    return _core.compare_frames(before, after, threshold, limited_range, threads)


def hsv_histogram(
    rgb: ArrayLike,
    bins: Sequence[int] = (8, 4, 4),
    *,
    threads: int | None = None,
    device: str | None = None,
) -> NDArray[np.int64]:
    """Counts in equal bins of hue, saturation and value: uint8 (h, w, 3) → shape `bins`.

    A stack (n, h, w, 3) gives n such arrays. Hue starts at red, and grey has hue 0. H, S and V are
    not rounded on the way: a colour on an edge goes to the upper bin, and 1 to the last. An axis
    has at most 256 bins, and the histogram at most 65,536.

    >>> red_and_blue = np.array([[[255, 0, 0], [0, 0, 255]]], np.uint8)
    >>> np.argwhere(hsv_histogram(red_and_blue)).tolist()
    [[0, 3, 3], [5, 3, 3]]
    """
    if gpu := choose_gpu(device, rgb):
        from salfast.kernels.gpu import pixels

        return pixels.hsv_histogram(gpu, rgb, bins)
    return _core.hsv_histogram(host_array("rgb", rgb), bins, thread_count(threads))


def cooccurrence(
    gray: ArrayLike,
    levels: int = 32,
    offset: Sequence[int] = (0, 1),
    *,
    limited_range: bool = False,
    threads: int | None = None,
    device: str | None = None,
) -> NDArray[np.int64]:
    """Grey-level co-occurrence counts: uint8 (h, w) → (levels, levels), or a stack of each.

    Entry [i, j] counts the pixels of level i whose neighbour at `offset` (rows down, columns
    right) has level j, where a level is `gray * levels // 256`. It is not symmetrised.

    >>> cooccurrence(np.array([[0, 0, 255]], np.uint8), levels=2).tolist()
    [[1, 1], [0, 0]]
    """
    if gpu := choose_gpu(device, gray):
        from salfast.kernels.gpu import pixels

        return pixels.cooccurrence(gpu, gray, levels, offset, bool(limited_range))
    gray = host_array("gray", gray)
    return _core.cooccurrence(gray, levels, offset, bool(limited_range), thread_count(threads))


def texture_statistics(counts: ArrayLike) -> Texture:
    """Entropy, energy and contrast of co-occurrence counts; NaN where no pair was counted.

    >>> [float(value) for value in texture_statistics([[1, 1], [0, 0]])]
    [1.0, 0.5, 0.5]
    """
    counts = real_array("counts", counts)
    return Texture(*_core.texture_statistics(np.require(counts, np.float64, ["C", "A"])))
