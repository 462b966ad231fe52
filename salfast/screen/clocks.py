"""Setting a timeline's clock by the page changes that the video shows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: A change shows in the sample after it, and pages take different times to appear.
WINDOW = 2.0
_MOST_PAIRS = 4_000_000
_LEAST_MATCHES = 3
_CHANCE = 0.01


class Match(NamedTuple):
    offset: float
    """What the timeline's clock read at the recording's first frame."""
    switches: int
    """How many of the timeline's switches then fall on a page change."""


def estimate(
    switches: NDArray[np.float64], changes: NDArray[np.float64], duration: float
) -> Match | None:
    """The offset at which most switches meet a change, unless chance or a rival could do as well.

    >>> estimate(np.array([107.2, 119.9, 124.5, 151.1, 160.4]), np.array([8, 20, 25, 52, 61]), 70)
    Match(offset=99.9, switches=5)
    """
    from scipy.special import bdtrc

    # Switches in quick succession show as one change, and would be counted twice.
    switches = switches[np.diff(switches, prepend=-np.inf) > WINDOW]
    changes = np.union1d([0], changes)  # a log often begins with its recording
    if min(len(switches), len(changes)) < _LEAST_MATCHES:
        return None
    density = min(WINDOW * len(changes) / duration, 1)
    changes = changes[: max(_MOST_PAIRS // len(switches), 20)]
    gaps = np.sort(np.subtract.outer(switches, changes), axis=None)
    counts = np.searchsorted(gaps, gaps + WINDOW) - np.arange(len(gaps))
    best = int(counts.argmax())
    count = int(counts[best])
    offset = float(np.median(gaps[best : best + count])) + 0.5
    rival = int(counts[abs(gaps - gaps[best]) > 1.5 * WINDOW].max(initial=0))

    span = min(changes[-1] + WINDOW, duration)
    during = int(((switches > offset - 1) & (switches < offset + span)).sum())
    # Any pair can be made to meet, so chance has to supply one match fewer.
    tries = min(len(gaps), (np.ptp(switches) + duration) / WINDOW)
    chance = bdtrc(count - 2, max(during, count) - 1, density)
    # A short session cannot rule out chance, and is trusted if next to nothing is left over.
    left_over = max(len(switches), len(changes)) - count
    likely = tries * chance < _CHANCE or left_over <= (count > _LEAST_MATCHES)
    lead = max(2, math.isqrt(rival)) if left_over else 1
    if count >= _LEAST_MATCHES and likely and count - rival >= lead:
        return Match(round(offset, 1), count)
    return None
