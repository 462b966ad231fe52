"""The features of a jump and a candidate end. Each field sets one column of a sparse matrix."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from salfast.jumps.crowd import Pairs
from salfast.jumps.segments import MOST_SEGMENTS, Floats, Integers, Segments

#: Each field, in the order of the columns, with its group for the ablation.
FIELDS = {
    **dict.fromkeys(("user id", "user category", "user's jumps"), "user"),
    **dict.fromkeys(
        ("video id", "video length", "span p25", "span p50", "span p75", "span p90"), "video"
    ),
    **dict.fromkeys(
        ("start segment", "start position", "jumps from there", "span entropy"), "start position"
    ),
    **dict.fromkeys(("end segment", "end position", "segments back", "span"), "end position"),
    **dict.fromkeys(("last action", "last span", "ends as the last jump"), "just before"),
    "all-users share": "all users",
}
LAST_ACTIONS = {None: 0, "play": 1, "heartbeat": 1, "pause": 2, "seek": 3, "stop": 4}
_SECONDS = np.geomspace(3, 600, 23)
_BUCKETS, _CATEGORIES = len(_SECONDS) + 2, 6


class Context(NamedTuple):
    """For each pair, as numbers: user, last action, and the last jump's span and end."""

    users: Any
    last_actions: Any
    last_spans: Any
    last_targets: Any


@dataclass(frozen=True)
class Encoder:
    """What training says of each user and segment. The last user stands for unknown ones."""

    users: NDArray[np.int32]
    origins: NDArray[np.int32]
    targets: NDArray[np.int32]
    offsets: NDArray[np.int32]
    """Each field's first column, and then the number of columns."""

    @classmethod
    def of(cls, jumps: pl.DataFrame, segments: Segments, users: int, seed: int) -> "Encoder":
        """`jumps` has the numbers `u`, `v` and `origin`."""
        u, origin = jumps["u"].to_numpy(), jumps["origin"].to_numpy()
        spans = (jumps["start"] - jumps["end"]).to_numpy()
        size, videos = len(segments.starts), segments.videos
        lengths = segments.ends[segments.firsts[1:] - 1]

        percentiles = np.zeros((len(lengths), 4), int)
        span = pl.col("start") - pl.col("end")
        found = jumps.group_by("v").agg(
            span.quantile(q).alias(str(q)) for q in (0.25, 0.5, 0.75, 0.9)
        )
        percentiles[found["v"].to_numpy()] = bucket(found.drop("v").to_numpy())
        shares = _histograms(origin, bucket(spans) // 2, size)
        entropy = -(shares * np.log2(np.maximum(shares, 1e-12))).sum(axis=1)
        tenths = (10 * segments.starts / lengths[videos]).astype(int)

        by_user = np.c_[
            np.arange(users + 1),
            _categories(u, spans, users + 1, seed),
            _octave(np.bincount(u, minlength=users + 1)),
        ]
        by_origin = np.c_[
            videos,
            _octave(lengths / 30)[videos],
            percentiles[videos],
            np.arange(size),
            tenths,
            _octave(np.bincount(origin, minlength=size)),
            (2 * entropy).astype(int),
        ]
        sizes = [
            users + 1,
            _CATEGORIES + 1,
            16,
            len(lengths),
            16,
            *[_BUCKETS] * 4,
            size,
            10,
            16,
            10,
        ]
        sizes += [size, 10, MOST_SEGMENTS, _BUCKETS, 5, _BUCKETS, 2, 1]
        tables = by_user, by_origin, np.c_[np.arange(size), tenths], np.r_[0, np.cumsum(sizes)]
        return cls(*(table.astype(np.int32) for table in tables))

    def fields(
        self, segments: Segments, pairs: Pairs, context: Context, log_shares: Floats
    ) -> tuple[NDArray[np.int32], Floats]:
        """The column and value of each field: (pairs, fields)."""
        origins, candidates, positions = pairs
        columns = np.empty((len(candidates), len(FIELDS)), np.int32)
        columns[:, :3] = self.users[context.users]
        columns[:, 3:13] = self.origins[origins]
        columns[:, 13:15] = self.targets[candidates]
        columns[:, 15] = origins - candidates
        middles = (
            segments.starts[candidates] + np.minimum(segments.ends[candidates], positions)
        ) / 2
        columns[:, 16] = bucket(positions - middles)
        columns[:, 17], columns[:, 18] = context.last_actions, context.last_spans
        columns[:, 19], columns[:, 20] = candidates == context.last_targets, 0
        columns += self.offsets[:-1]
        values = np.ones(columns.shape)
        values[:, -1] = np.maximum(log_shares, -9) + 3
        return columns, values

    def matrix(self, columns: NDArray[np.int32], values: Floats, without: str | None = None) -> Any:
        if without:
            kept = [group != without for group in FIELDS.values()]
            columns, values = columns[:, kept], values[:, kept]
        starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
        return sparse.csr_array(
            (values.ravel(), columns.ravel(), starts), (len(columns), int(self.offsets[-1]))
        )


def bucket(seconds: Any) -> Any:
    """From 1; 0 is for a span that is not known."""
    return _SECONDS.searchsorted(seconds) + 1


def _octave(counts: NDArray[Any]) -> Integers:
    """0 and 1 go together: in training a jump counts itself, and later it does not."""
    return np.asarray(np.log2(np.maximum(counts, 1)).astype(int).clip(max=15))


def _histograms(owners: Integers, buckets: Integers, count: int) -> Floats:
    counts = np.bincount(owners * _BUCKETS + buckets, minlength=count * _BUCKETS).reshape(count, -1)
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def _categories(users: Integers, spans: Floats, count: int, seed: int) -> Integers:
    """k-means on the distribution of each user's spans; 0 for users with under five jumps."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    categories, known = np.zeros(count, int), np.bincount(users, minlength=count) >= 5
    if known.sum() >= 3 * _CATEGORIES:
        shapes = _histograms(users, bucket(spans), count)[known].cumsum(axis=1)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            categories[known] = 1 + KMeans(_CATEGORIES, n_init=3, random_state=seed).fit_predict(
                shapes
            )
    return categories
