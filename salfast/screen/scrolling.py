"""How far a page has scrolled between two pictures."""

import numpy as np
from numpy.typing import NDArray

from salfast.io.video.frame import Pixels
from salfast.kernels.regions import cell_differences
from salfast.screen import grid

_STRIPS = 32
_CANDIDATES = 5
_LEAST_CELLS = 20
_LEAST_LIKENESS = 0.6


def shift_between(
    before: Pixels, after: Pixels, plain: grid.Levels, cells: grid.Cells, share: float
) -> int:
    """The pixels by which content moved up, or 0 if no shift explains `share` of these `cells`.

    `plain` is the difference without a shift. Cells that did not change are left out, so that a
    browser's bars and a page's fixed menus do not count against a shift.
    """
    cells = cells & (plain > grid.STIRRED)
    if np.count_nonzero(cells) < _LEAST_CELLS:
        return 0
    telling = cells & grid.detailed(after)
    for shift in _candidates(_profile(before, cells), _profile(after, cells)):
        left = grid.differences(before, after, shift)
        # Half a pixel off, as in a scaled recording, leaves about a third of the difference.
        matched = np.count_nonzero(telling & (left < 0.45 * plain))
        if matched >= max(share * np.count_nonzero(telling & (left >= 0)), _LEAST_CELLS):
            return shift
    return 0


def _profile(luma: Pixels, cells: grid.Cells) -> NDArray[np.float32]:
    """(strips, h-1): how much each row differs from the next, within `cells`."""
    height, width = luma.shape
    steps = cell_differences(luma[:-1], luma[1:], np.arange(height), grid.bounds(width, _STRIPS))
    wanted = cells.reshape(grid.ROWS, _STRIPS, -1).any(axis=2)
    wanted = wanted.repeat(np.diff(grid.bounds(height, grid.ROWS)), axis=0)[:-1]
    return np.asarray(np.sqrt(steps.astype(np.float32) * wanted).T)


def _candidates(before: NDArray[np.float32], after: NDArray[np.float32]) -> list[int]:
    """The shifts at which the profiles correlate best where they overlap."""
    count = before.shape[1]
    size = 1 << (2 * count).bit_length()
    spectrum = (np.fft.rfft(before, size) * np.fft.rfft(after, size).conj()).sum(axis=0)
    shifts = np.arange(1 - count, count)
    products = np.fft.irfft(spectrum, size)[shifts]
    a, b = (np.append(0, (p * p).sum(axis=0).cumsum(dtype=float)) for p in (before, after))
    down, up = shifts.clip(0), (-shifts).clip(0)
    energy = np.sqrt((a[count - up] - a[down]) * (b[count - down] - b[up]))
    likeness = products / (energy + 0.01 * np.sqrt(a[-1] * b[-1]) + 1)  # slivers match by chance
    likeness[count - 1] = 0
    found: list[int] = []
    while len(found) < _CANDIDATES and likeness[best := int(likeness.argmax())] > _LEAST_LIKENESS:
        found.append(int(shifts[best]))
        likeness[max(best - 2, 0) : best + 3] = 0
    return found
