"""Segments, counts and training rows, all from the jumps that `Basis.of` is given."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from salfast.jumps.crowd import Crowd, Pairs, all_pairs
from salfast.jumps.features import LAST_ACTIONS, Context, Encoder, bucket
from salfast.jumps.segments import Floats, Integers, Segments, divide
from salfast.learn import FMClassifier

_FOLDS = 5
#: Beyond this many rows, the machine trains on each user's latest jumps. Counts still use all.
MOST_ROWS = 4_000_000


@dataclass(frozen=True)
class Setup:
    users: int
    lengths: Floats
    sentences: Mapping[int, Sequence[float]]
    negatives: int
    seed: int
    device: str | None = None


class Rows(NamedTuple):
    jump: Integers
    chosen: NDArray[np.bool_]
    """Whether the jump really ended in the row's candidate."""
    pairs: Pairs
    columns: NDArray[np.int32]
    values: Floats


@dataclass(frozen=True)
class Basis:
    setup: Setup
    segments: Segments
    crowd: Crowd
    encoder: Encoder

    @classmethod
    def of(cls, jumps: pl.DataFrame, setup: Setup) -> "Basis":
        segments = divide(jumps, setup.lengths, setup.sentences)
        jumps = located(jumps, segments)
        return cls(
            setup,
            segments,
            _crowd(jumps, segments),
            Encoder.of(jumps, segments, setup.users, setup.seed),
        )

    def smoothed(self, smoothing: float) -> "Basis":
        return dataclasses.replace(self, crowd=dataclasses.replace(self.crowd, smoothing=smoothing))

    def every_candidate(self, jumps: pl.DataFrame) -> Rows:
        jumps = located(jumps, self.segments)
        row, pairs = all_pairs(
            self.segments, *(jumps[name].to_numpy() for name in ("v", "origin", "start"))
        )
        return self._rows(jumps, row, pairs, self.crowd.log_share(self.segments, pairs))

    def sampled(self, jumps: pl.DataFrame, training: bool) -> Rows:
        """Each jump's true end and m others, drawn at random from its candidates."""
        rng, m = np.random.default_rng(self.setup.seed), self.setup.negatives
        located_jumps = located(jumps, self.segments)
        firsts = self.segments.firsts[jumps["v"].to_numpy()]
        jumps = located_jumps.filter(
            located_jumps["origin"].to_numpy() > firsts
        )  # else there is no choice
        if training and len(jumps) * (m + 1) > MOST_ROWS:
            age = jumps.select(
                pl.col("time").rank("ordinal", descending=True).over("u")
            ).to_series()
            jumps = jumps[np.argsort(age.to_numpy(), kind="stable")[: MOST_ROWS // (m + 1)]]
        origins, targets, firsts = (
            jumps["origin"].to_numpy(),
            jumps["target"].to_numpy(),
            self.segments.firsts[jumps["v"].to_numpy()],
        )
        others = firsts[:, None] + rng.integers(0, (origins - firsts)[:, None], (len(jumps), m))
        candidates = np.c_[targets, others + (others >= targets[:, None])].ravel()
        row = np.repeat(np.arange(len(jumps)), m + 1)
        pairs = Pairs(origins[row], candidates, jumps["start"].to_numpy()[row])
        if not training:
            return self._rows(jumps, row, pairs, self.crowd.log_share(self.segments, pairs))

        # A jump must not be among the counts that are its own feature.
        shares, folds = np.empty(len(row)), jumps["u"].to_numpy()[row] % _FOLDS
        for fold in range(_FOLDS):
            crowd = _crowd(
                located_jumps.filter(pl.col("u") % _FOLDS != fold),
                self.segments,
                self.crowd.smoothing,
            )
            own = folds == fold
            shares[own] = crowd.log_share(self.segments, Pairs(*(part[own] for part in pairs)))
        # Some jumps hide their user or last action, as a request for suggestions may.
        jumps = jumps.with_columns(
            u=np.where(rng.random(len(jumps)) < 0.05, self.setup.users, jumps["u"]),
            last_action=pl.when(pl.Series(rng.random(len(jumps)) > 0.3)).then("last_action"),
        )
        return self._rows(jumps, row, pairs, shares)

    def fit(self, rows: Rows, without: str | None = None) -> Any:
        model = FMClassifier(
            8,
            "adagrad",
            max_iter=12,
            alpha=15,
            alpha_linear=30,
            learning_rate=0.2,
            init_scale=0.1,
            random_state=self.setup.seed,
            device=self.setup.device,
        )
        return model.fit(self.encoder.matrix(rows.columns, rows.values, without), rows.chosen)

    def _rows(self, jumps: pl.DataFrame, row: Integers, pairs: Pairs, shares: Floats) -> Rows:
        videos, last_ends = jumps["v"].to_numpy(), jumps["last_end"].fill_null(-1).to_numpy()
        last_spans = jumps["last_start"].fill_null(0).to_numpy() - last_ends
        context = Context(
            jumps["u"].to_numpy()[row],
            jumps["last_action"]
            .replace_strict(LAST_ACTIONS, default=0, return_dtype=pl.Int32)
            .to_numpy()[row],
            (bucket(last_spans) * (last_ends >= 0))[row],
            np.where(last_ends >= 0, self.segments.locate(videos, last_ends), -1)[row],
        )
        chosen = pairs.candidates == jumps["target"].to_numpy()[row]
        return Rows(row, chosen, pairs, *self.encoder.fields(self.segments, pairs, context, shares))


def located(jumps: pl.DataFrame, segments: Segments) -> pl.DataFrame:
    """With the segments of the start and end, as `origin` and `target`."""
    videos = jumps["v"].to_numpy()
    return jumps.with_columns(
        origin=segments.locate(videos, jumps["start"].to_numpy()),
        target=segments.locate(videos, jumps["end"].to_numpy()),
    )


def _crowd(jumps: pl.DataFrame, segments: Segments, smoothing: float = Crowd.smoothing) -> Crowd:
    spans = (jumps["start"] - jumps["end"]).to_numpy()
    crowd = Crowd.of(segments, jumps["origin"].to_numpy(), jumps["target"].to_numpy(), spans)
    return dataclasses.replace(crowd, smoothing=smoothing)
