"""Each video divided into the segments that a jump can end in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
MOST_SEGMENTS = 120
#: The lengths tried, in seconds. The shortest is about a sentence.
WIDTHS = 10, 12, 15, 20, 25, 30, 40, 50, 60, 90, 120
_APART = 4e6  # more than any position, so that all videos lie along one axis


@dataclass(frozen=True)
class Segments:
    """The segments of all videos in one series. The last video stands for unknown ones."""

    firsts: Integers
    """Each video's first segment, and then the number of segments."""
    starts: Floats
    ends: Floats
    axis: Floats
    widths: Floats
    """Of each video's segments, before they were moved to sentence starts."""
    on_sentence: NDArray[np.bool_]

    @property
    def videos(self) -> Integers:
        return np.repeat(np.arange(len(self.widths)), np.diff(self.firsts))

    def locate(self, videos: Any, positions: Any) -> Integers:
        """A position past the end is in the last segment."""
        return np.asarray(
            self.axis.searchsorted(videos * _APART + np.minimum(positions, _APART / 2), "right") - 1
        )


def divide(
    jumps: pl.DataFrame, lengths: Floats, sentences: Mapping[int, Sequence[float]]
) -> Segments:
    """`jumps` has `v`, each video's number. A video with no jump gets the median width."""
    videos, starts, ends = (jumps[name].to_numpy() for name in ("v", "start", "end"))
    counts = np.bincount(videos, minlength=len(lengths))
    widths, best = np.zeros(len(lengths)), np.full(len(lengths), -1.0)
    for tried in WIDTHS:
        width = np.maximum(tried, lengths / MOST_SEGMENTS)
        score = harmonic_mean_of_rates(videos, starts, ends, lengths, width)
        widths, best = np.where(score > best, width, widths), np.maximum(score, best)
    usual = float(np.median(widths[counts > 0])) if counts.any() else 20.0
    widths = np.r_[np.where(counts > 0, widths, np.maximum(usual, lengths / MOST_SEGMENTS)), usual]
    lengths = np.r_[lengths, usual * MOST_SEGMENTS]

    cuts, snapped = [], []
    for video, (length, width) in enumerate(zip(lengths, widths, strict=True)):
        own = np.arange(_count(length, width)) * width
        spoken = np.array([time for time in sentences.get(video, ()) if time < length])
        if len(spoken):
            nearest = spoken[np.abs(spoken - own[:, None]).argmin(axis=1)]
            own = np.unique(
                np.where((np.abs(nearest - own) <= width / 2) & (own > 0), nearest, own)
            )
        cuts.append(own)
        snapped.append(np.isin(own, spoken))
    sizes = [len(own) for own in cuts]
    begins = np.concatenate(cuts)
    closes = np.concatenate(
        [np.r_[own[1:], length] for own, length in zip(cuts, lengths, strict=True)]
    )
    axis = np.repeat(np.arange(len(cuts)), sizes) * _APART + begins
    return Segments(
        np.r_[0, np.cumsum(sizes)], begins, closes, axis, widths, np.concatenate(snapped)
    )


def harmonic_mean_of_rates(
    videos: Integers, starts: Floats, ends: Floats, lengths: Floats, widths: Floats
) -> Floats:
    """Of the jumps that leave their segment, and of the segments in which a jump starts or ends."""
    sizes = _count(lengths, widths)
    a, b = (
        np.minimum(times // widths[videos], sizes[videos] - 1).astype(int)
        for times in (starts, ends)
    )
    effective = np.bincount(videos, a != b, len(lengths)) / np.maximum(
        np.bincount(videos, minlength=len(lengths)), 1
    )
    touched = np.zeros((len(lengths), MOST_SEGMENTS), bool)
    touched[videos, a] = touched[videos, b] = True
    filled = touched.sum(axis=1) / sizes
    return np.asarray(2 * effective * filled / np.maximum(effective + filled, 1e-12))


def _count(length: Any, width: Any) -> Any:
    return np.ceil(length / width - 1e-9).clip(1, MOST_SEGMENTS)
