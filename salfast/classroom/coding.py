"""Labelling clips, and the queue that follows each coder's labels."""

import threading
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from salfast.classroom.collection import Collection, Span
from salfast.classroom.labels import Label, Labels
from salfast.classroom.ranking import Fit, Ranker
from salfast.errors import OptionError
from salfast.io.database import name_of
from salfast.io.files import AnyPath

#: Every so many clips, a coder gets one of a random sample that all coders see.
SAMPLE_SIZE, SAMPLE_EVERY = 40, 4
CLASS_DIMENSIONS = (
    "positive climate, negative climate, teacher sensitivity, regard for student perspectives, "
    "behavior management, productivity, instructional learning formats, concept development, "
    "quality of feedback, language modeling"
).split(", ")


class Coding:
    """The clips and labels of a result folder of `classroom`. Clips are known by their ids."""

    def __init__(self, folder: AnyPath) -> None:
        self.collection = Collection(folder)
        self.store = Labels(self.collection.folder.path)
        self._lock = threading.RLock()
        self._fits: dict[tuple[str, str], tuple[dict[int, bool], Fit]] = {}
        self.ranker = Ranker(self.collection.bags)
        self.include(self.store.spans())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    @property
    def sample(self) -> NDArray[np.int64]:
        return self.collection.shuffled[:SAMPLE_SIZE]

    def include(self, spans: list[Span]) -> None:
        with self._lock:
            self.collection.add(spans)
            if self.ranker.bags is not self.collection.bags:
                self.ranker, self._fits = Ranker(self.collection.bags), {}

    def clips(self) -> pl.DataFrame:
        """clip, recording, course, start and end."""
        return self._table(np.arange(len(self.collection.spans)))

    def label(self, coder: str, clip: str, value: bool, concept: str = "useful") -> None:
        """The label is on disk when this returns."""
        if value not in (True, False):
            raise OptionError(f"value: expected True or False, got {value!r}")
        number = self.number(clip)
        source = "sample" if number in self.sample else "queue"
        self.store.add(
            [Label(*_names(coder, concept), self.collection.spans[number], bool(value), source)]
        )

    def undo(self, coder: str, concept: str = "useful") -> str | None:
        """Takes back the coder's last label, and gives its clip."""
        span = self.store.undo(*_names(coder, concept))
        return span.id if span else None

    def labels(self, coder: str, concept: str = "useful") -> dict[int, bool]:
        """By the clips' numbers, oldest first."""
        labels = self.store.current(*_names(coder, concept))
        self.include([label.span for label in labels])  # another process may have imported some
        numbers = self.collection.numbers
        return {numbers[label.span]: label.value for label in labels if label.span in numbers}

    def queue(self, coder: str, concept: str = "useful", count: int | None = 20) -> pl.DataFrame:
        """The clips that the coder has not labelled, best first, with `score` and `sample`.

        Without labels the order is random. Where `sample` is true, a clip is there by chance.
        """
        with self._lock:
            labels, fit = self._fit(coder, concept)
            scores, shuffled = fit.scores(), self.collection.shuffled
        left = shuffled[~np.isin(shuffled, list(labels))]
        order = left[np.argsort(-scores[left], kind="stable")][:count].tolist()
        due = [clip for clip in self.sample.tolist() if clip not in labels]
        drawn = set()
        if labels and len(shuffled) > SAMPLE_SIZE:
            for place in range(-(len(labels) + 1) % SAMPLE_EVERY, len(order), SAMPLE_EVERY):
                if due := [clip for clip in due if clip not in order[:place]]:
                    drawn.add(due[0])
                    order[place:] = [due[0], *(clip for clip in order[place:] if clip != due[0])]
        chosen = np.array(order[:count], np.int64)
        return self._table(chosen).with_columns(
            score=pl.Series(scores[chosen], dtype=pl.Float64)
            if labels
            else pl.lit(None, pl.Float64),
            sample=np.isin(chosen, list(drawn)),
        )

    def similar(self, clip: str, count: int = 20) -> pl.DataFrame:
        """The clips most like this one, with `score` from 0 to 1. It needs no labels."""
        number = self.number(clip)
        with self._lock:
            scores = self.ranker.likeness(number)[0]
        order = np.argsort(-scores, kind="stable")
        chosen = order[order != number][:count]
        return self._table(chosen).with_columns(score=scores[chosen].astype(float))

    def shots(
        self, clip: str, coder: str | None = None, concept: str = "useful"
    ) -> list[dict[str, Any]]:
        """Each shot's micro-clips (`times`), and with a model its `score` and whether the model
        `relied` on it: whether it is in the top quarter of the range of the shots' scores.
        """
        number = self.number(clip)
        shots = [
            {"times": times, "score": None, "relied": False}
            for times in self.collection.shot_times(number)
        ]
        with self._lock:
            labels, fit = self._fit(coder, concept) if coder else ({}, None)
            if fit and any(labels.values()):
                scores = fit.shot_scores(number).tolist()
                for shot, score in zip(shots, scores, strict=True):
                    shot |= {
                        "score": score,
                        "relied": score >= 0.75 * max(scores) + 0.25 * min(scores),
                    }
        return shots

    def number(self, clip: str) -> int:
        try:
            lesson, start, end = clip.split("-")
            return self.collection.numbers[Span(lesson, int(start), int(end))]
        except (AttributeError, KeyError, ValueError):
            raise OptionError(f"clip: there is none with the id {clip!r:.80}") from None

    def _fit(self, coder: str, concept: str) -> tuple[dict[int, bool], Fit]:
        labels, key = self.labels(coder, concept), _names(coder, concept)
        if key not in self._fits or self._fits[key][0] != labels:
            if len(self._fits) > 100:
                self._fits.clear()
            self._fits[key] = labels, self.ranker.fit(labels)
        return self._fits[key]

    def _table(self, clips: NDArray[np.int64]) -> pl.DataFrame:
        rows = [
            (span.id, lesson.name, lesson.course, span.start / 1000, span.end / 1000)
            for span in map(self.collection.spans.__getitem__, clips.tolist())
            for lesson in [self.collection.lessons[span.lesson]]
        ]
        schema = {"clip": str, "recording": str, "course": str, "start": float, "end": float}
        return pl.DataFrame(rows, schema, orient="row")


def _names(coder: str, concept: str) -> tuple[str, str]:
    return name_of("coder", coder), name_of("concept", concept)
