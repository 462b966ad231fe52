"""Suggestions for one learner at one place in a video."""

import functools
import math
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from salfast import kernels
from salfast.errors import InputError
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.jumps.crowd import Crowd, Pairs
from salfast.jumps.features import LAST_ACTIONS, Context, Encoder, bucket
from salfast.jumps.segments import Floats, Segments
from salfast.learn import storage

FM, ALL_USERS, PREVIOUS = "factorization machine", "all users", "previous segment"
MODEL_FILE = "model.npz"
_PARTS = {"segments": Segments, "crowd": Crowd, "encoder": Encoder}


class Suggestion(NamedTuple):
    position: float
    """Where to seek to, in seconds."""
    probability: float
    """That a jump from here ends between `start` and `end`."""
    start: float
    end: float


class _Rows(NamedTuple):
    """Enough of a CSR matrix for the kernel. Making scipy's would take longer than the scoring."""

    indptr: NDArray[np.int32]
    indices: NDArray[np.int32]
    data: Floats
    shape: tuple[int, int]

    def tocsr(self) -> "_Rows":
        return self


@dataclass
class Suggester:
    method: str
    curve: list[list[float]]
    """The points of a polyline from scores to log-odds."""
    users: list[str]
    videos: list[str]
    segments: Segments
    landings: Floats
    """The place to seek to in each segment."""
    crowd: Crowd
    encoder: Encoder
    w: Floats
    V: Floats

    @classmethod
    def load(cls, folder: AnyPath) -> "Suggester":
        """From the result folder of `salfast jumps`."""
        results = ResultFolder(folder)
        keys = [entry.key for entry in results.catalogue().values() if entry.key]
        if results.analysis != "jumps" or not keys:
            raise InputError(folder, "it holds no result of `salfast jumps`")
        return storage.load(cls, os.path.join(results.result(keys[0]), MODEL_FILE), _PARTS)

    def to_bytes(self) -> bytes:
        return storage.to_bytes(
            type(self)(**{name: getattr(self, name) for name in self.__dataclass_fields__}), _PARTS
        )

    def suggest(
        self,
        user: str | None,
        video: str,
        position: float,
        k: int = 3,
        *,
        last_action: str | None = None,
        last_jump: tuple[float, float] | None = None,
    ) -> list[Suggestion]:
        """Up to k places to jump back to from `position`, likeliest first.

        An unknown user or video gets what holds in general. `last_action` is "play", "pause" or
        "seek". `last_jump` is the start and end of a jump in this video in the last five minutes.
        """
        if not all(0 <= time <= 1e6 for time in (position, *(last_jump or ()))):
            raise ValueError(
                f"position: expected seconds from 0 to 1e6, got {position} and {last_jump}"
            )
        if k < 1:
            raise ValueError(f"k: expected at least 1, got {k}")
        if position == 0:
            return []
        segments, (users, videos) = self.segments, self._numbers
        v, shift = videos.get(str(video), len(videos)), 0.0
        if (
            v == len(videos)
            or position > segments.ends[segments.firsts[v + 1] - 1] + segments.widths[v]
        ):
            # Past all that is known of the video, the stand-in's segments slide along.
            v, width = len(videos), segments.widths[-1]
            shift = max(math.ceil((position - segments.ends[-1]) / width), 0) * width
        position -= shift
        origin = int(segments.locate(v, position - 1e-6))
        candidates = np.arange(max(origin, segments.firsts[v]), segments.firsts[v] - 1, -1)
        pairs = Pairs(candidates[0], candidates, position)  # type: ignore[arg-type]

        scores = (
            previous_first(pairs)
            if self.method == PREVIOUS
            else self.crowd.log_share(segments, pairs)
        )
        if self.method == FM:
            last = (
                (bucket(last_jump[0] - last_jump[1]), segments.locate(v, last_jump[1] - shift))
                if last_jump
                else (0, -1)
            )
            context = Context(
                users.get(str(user), len(users)), LAST_ACTIONS.get(last_action, 0), *last
            )
            columns, values = self.encoder.fields(segments, pairs, context, scores)
            starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
            rows = _Rows(starts, columns.ravel(), values.ravel(), (len(columns), len(self.w)))
            scores = kernels.fm_score(rows, 0, self.w, self.V, threads=1)
        scores = np.interp(scores, self.curve[0], self.curve[1])
        odds = np.exp(scores - scores.max())
        best = np.argsort(-odds, kind="stable")[:k]
        chosen = candidates[best]
        found = zip(
            self.landings[chosen].tolist(),
            (odds[best] / odds.sum()).tolist(),
            segments.starts[chosen].tolist(),
            segments.ends[chosen].tolist(),
            strict=True,
        )
        return [
            Suggestion(
                float(shift + (landing if landing < position - 1 else start)),
                p,
                float(shift + start),
                float(shift + min(end, position)),
            )
            for landing, p, start, end in found
        ]

    def length_of(self, video: str) -> float:
        return float(self.segments.ends[self.segments.firsts[self._numbers[1][video] + 1] - 1])

    @functools.cached_property
    def _numbers(self) -> tuple[dict[str, int], dict[str, int]]:
        users, videos = (
            {name: i for i, name in enumerate(names)} for names in (self.users, self.videos)
        )
        return users, videos


def previous_first(pairs: Pairs) -> Floats:
    """Scores that put the previous segment first, then the current one, then those further back."""
    back = pairs.origins - pairs.candidates
    return np.asarray(-np.where(back == 0, 1.5, back))


def landings(jumps: pl.DataFrame, segments: Segments) -> Floats:
    """A segment's opening sentence; without one, where its jumps land, if it has several."""
    places = segments.starts.copy()
    found: Any = (
        jumps.group_by("target").agg(pl.col("end").median(), pl.len()).filter(pl.col("len") >= 3)
    )
    places[found["target"].to_numpy()] = found["end"].to_numpy()
    return np.where(segments.on_sentence, segments.starts, places)
