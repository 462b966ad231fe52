"""The all-users distribution: where jumps from each segment end."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from salfast.jumps.segments import MOST_SEGMENTS, Floats, Integers, Segments

_SPANS = np.r_[0, np.geomspace(0.5, 1e5, 120)]


class Pairs(NamedTuple):
    """A jump's origin with one segment that it might end in."""

    origins: Integers
    candidates: Integers
    positions: Floats


@dataclass(frozen=True)
class Crowd:
    """Counts, smoothed towards the spans of all videos and each segment's pull as a destination.

    Unsmoothed counts would be a weaker baseline, and would flatter the model.
    """

    counts: NDArray[np.float32]
    """[segment, how many segments back]"""
    totals: Floats
    shorter: Floats
    """The share of jumps no longer than each of _SPANS."""
    pulls: Floats
    smoothing: float = 20.0

    @classmethod
    def of(cls, segments: Segments, origins: Integers, targets: Integers, spans: Floats) -> "Crowd":
        size = len(segments.starts)
        counts = np.zeros((size, MOST_SEGMENTS), np.float32)
        np.add.at(counts.reshape(-1), origins * MOST_SEGMENTS + origins - targets, np.float32(1))
        totals = np.bincount(origins, minlength=size).astype(float)
        # One imagined jump of any length keeps every candidate possible.
        shorter = (np.sort(spans).searchsorted(_SPANS, "right") + _SPANS / (_SPANS + 20)) / (
            len(spans) + 1
        )
        flat = cls(counts, totals, shorter, np.ones(size))
        used = np.flatnonzero(totals)
        row, pairs = all_pairs(
            segments, segments.videos[used], used, (segments.starts + segments.ends)[used] / 2
        )
        expected = np.bincount(
            pairs.candidates, flat.prior(segments, pairs) * totals[used][row], size
        )
        return cls(
            counts,
            totals,
            shorter,
            (np.bincount(targets, minlength=size) + 3) / (expected + 3),
        )

    def prior(self, segments: Segments, pairs: Pairs) -> Floats:
        _, candidates, positions = pairs
        longest = np.interp(positions - segments.starts[candidates], _SPANS, self.shorter)
        shortest = np.interp(positions - segments.ends[candidates], _SPANS, self.shorter)
        possible = np.interp(positions, _SPANS, self.shorter) + 1e-6
        return np.asarray((longest - shortest + 1e-6) / possible * self.pulls[candidates])

    def log_share(self, segments: Segments, pairs: Pairs) -> Floats:
        seen = self.counts[pairs.origins, pairs.origins - pairs.candidates]
        smoothed = seen + self.smoothing * self.prior(segments, pairs)
        return np.asarray(np.log(smoothed / (self.totals[pairs.origins] + self.smoothing)))


def all_pairs(
    segments: Segments, videos: Integers, origins: Integers, positions: Floats
) -> tuple[Integers, Pairs]:
    """Every candidate of each jump, nearest first, and the jump that each belongs to."""
    sizes = origins - segments.firsts[videos] + 1
    row = np.repeat(np.arange(len(origins)), sizes)
    back = np.arange(len(row)) - (np.cumsum(sizes) - sizes)[row]
    return row, Pairs(origins[row], origins[row] - back, positions[row])
