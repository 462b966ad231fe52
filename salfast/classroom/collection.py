"""All clips of a result folder, each a bag of shots."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from salfast.classroom import shots
from salfast.classroom.ranking import GAMMA
from salfast.errors import InputError, printable
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.io.results import parts_of
from salfast.learn.bags import Bags


class Span(NamedTuple):
    """What a label knows its clip by. Times are in milliseconds."""

    lesson: str
    start: int
    end: int

    @property
    def id(self) -> str:
        return "-".join(map(str, self))


@dataclass(frozen=True)
class Lesson:
    path: str
    name: str
    """As much of the path as tells it from the others."""
    course: str
    duration: float
    key: str


class Collection:
    def __init__(self, path: AnyPath) -> None:
        self.folder = folder = ResultFolder(path)
        if folder.analysis != "classroom":
            raise InputError(path, f"holds results of `{folder.analysis}`, not of `classroom`")
        done = folder.committed()
        entries = [entry for entry in folder.catalogue().values() if entry.key in done]
        if not entries:
            raise InputError(path, "no lesson has been analysed yet")
        root = len(os.path.commonpath([os.path.dirname(entry.path) for entry in entries]))
        self.lessons: dict[str, Lesson] = {}
        # Copies of one file are one lesson, and a copy that is still there is the one to play.
        for entry in sorted(entries, key=lambda entry: not os.path.exists(entry.path)):
            record = folder.record(key := entry.key or "")
            if (version := record["parameters"]["grouping"]) > shots.VERSION:
                raise InputError(path, f"shots of format {version} need a newer salfast")
            summary, name = record["summary"], printable(entry.path[root:].lstrip(os.sep))
            lesson = Lesson(entry.path, name, summary["course"], summary["duration"], key)
            self.lessons.setdefault(summary["lesson"], lesson)
        files = {
            parts_of(folder.result(lesson.key), "shots")[0]: id
            for id, lesson in self.lessons.items()
        }
        table = pl.scan_parquet(list(files), glob=False, include_file_paths="lesson")
        self._shots = table.with_columns(pl.col("lesson").replace_strict(files)).collect()
        self.added = 0
        """How many of the clips come from `add`."""
        self._index()

    def add(self, spans: Iterable[Span]) -> None:
        """Adds clips with other bounds, such as those of imported labels."""
        new: dict[str, list[tuple[float, float]]] = {}
        for span in dict.fromkeys(spans):
            if span not in self.numbers and span.lesson in self.lessons:
                new.setdefault(span.lesson, []).append((span.start / 1000, span.end / 1000))
        parts = [
            shots.shots_of(self.table(lesson, "micro_clips"), bounds).with_columns(
                lesson=pl.lit(lesson)
            )
            for lesson, bounds in new.items()
        ]
        if parts:
            self.added += sum(map(len, new.values()))
            self._shots = pl.concat([self._shots, *parts])
            self._index()

    def table(self, lesson: str, name: str) -> pl.DataFrame:
        return pl.read_parquet(
            parts_of(self.folder.result(self.lessons[lesson].key), name), glob=False
        )

    def shot_times(self, clip: int) -> list[list[float]]:
        """For each shot of a clip, the starts of its micro-clips."""
        return (
            self._shots["times"]
            .slice(int(self.bags.starts[clip]), int(self.bags.sizes[clip]))
            .to_list()
        )

    def _index(self) -> None:
        firsts = self._shots.with_row_index().filter(shot=0)
        bounds = firsts.select("lesson", (pl.col("start", "end") * 1000).round().cast(pl.Int64))
        self.spans = [Span(*row) for row in bounds.rows()]
        self.numbers = {span: number for number, span in enumerate(self.spans)}
        self.bags = Bags(
            self._shots["vector"].to_numpy(), firsts["index"].to_numpy().astype(np.int64), GAMMA
        )
        lots = [hashlib.sha256(span.id.encode()).digest()[:8] for span in self.spans]
        self.shuffled = np.frombuffer(b"".join(lots), ">u8").argsort()
        """The clips in a random order that is the same for everyone, and wherever they lie."""
