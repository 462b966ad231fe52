"""The pass over one recording, or over one stretch of it."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from salfast.batch import Job
from salfast.batch.pieces import Facts, Pieces, ending
from salfast.io.folder import Draft
from salfast.io.results import parts_of, write_part
from salfast.io.video import Frame, Recording
from salfast.io.video.stretches import Stretch
from salfast.kernels.pixels import CHANGE_THRESHOLD, compare_frames
from salfast.scan.features import Feature, Selection
from salfast.scan.segments import MOVING_SHARE, Segment, Segmenter
from salfast.scan.tables import PART_ROWS, THUMBNAIL_SIDE, FrameTable, SegmentTable, Totals

_NOTHING_BEFORE = (math.nan, math.nan, 0, 0, 0, 0)


@dataclass(frozen=True)
class Scan:
    fps: Fraction | None
    selection: Selection
    keep_damaged: bool
    device: str | None

    def pieces(self, parameters: dict[str, Any], apart: bool) -> Pieces:
        return Pieces(lambda _: parameters, self._open, self._stretch, apart=apart)

    def process(self, pieces: Pieces, job: Job) -> dict[str, Any]:
        """Decodes the recording once, unless its pieces are there, and returns its record."""
        totals, segments = Totals(self._step or 1 / 64), SegmentTable(job.draft)
        found = pieces.joined(job)
        facts = (
            self._join(job, *found, totals, segments)
            if found
            else self._whole(job, totals, segments)
        )
        segments.flush()
        end = facts["duration"]
        summary = {
            **{
                name: facts[name]
                for name in ("status", "note", "codec", "width", "height", "duration")
            },
            "fps": float(self.fps) if self.fps else None,
            "frames": totals.rows,
            "mean_difference": totals.difference / (totals.rows - 1) if totals.rows > 1 else None,
            "still_share": min(segments.still_seconds / end, 1.0) if end else None,
            "segments": segments.rows,
            "cuts": segments.cuts,
        }
        return {"summary": summary, "activity": totals.activity.record()}

    @property
    def _step(self) -> float:
        return float(1 / self.fps) if self.fps else 0.0

    def _open(self, job: Job) -> Recording:
        return Recording(
            job.path,
            self.fps,
            threads=job.threads,
            keep_damaged=self.keep_damaged,
            device=self.device,
        )

    def _end(self, last_time: float, rows: int) -> float:
        """Containers are often wrong about how long the last frame lasts: give it the mean."""
        return last_time + (0 if self.fps else last_time / max(rows - 1, 1))

    def _whole(self, job: Job, totals: Totals, segments: SegmentTable) -> Facts:
        recording = self._open(job)
        table = FrameTable(job.draft, self.selection, lambda changes: totals.add(*changes[:2]))
        segmenter = Segmenter[Frame](
            self._step, lambda s: segments.add(s, s.key_frame.time, _picture(s.key_frame))
        )
        shape, last = self._follow(
            job, None, iter(recording), table, segmenter, lambda: recording.progress
        )
        segmenter.finish(end := self._end(recording.last_time, totals.rows), last)
        return ending(recording) | {"height": shape[0], "width": shape[1], "duration": end}

    def _stretch(self, job: Job, stretch: Stretch, draft: Draft) -> Facts:
        """Segments depend on all that came before. Its own guess at them finds most key frames."""
        changes: list[Any] = []
        pictures: dict[float, bytes] = {}

        def keep(segment: Segment[Frame]) -> None:
            pictures[segment.key_frame.time] = _picture(segment.key_frame)

        table, segmenter = (
            FrameTable(draft, self.selection, changes.append),
            Segmenter(self._step, keep),
        )
        _, last = self._follow(
            job, next(iter(stretch.lead), None), stretch.frames, table, segmenter, None
        )
        segmenter.finish(last.time, last)
        write_part(
            draft,
            "changes",
            0,
            pl.DataFrame(np.hstack(changes), ["time", "difference", "share"], orient="col"),
        )
        write_part(
            draft,
            "pictures",
            0,
            pl.DataFrame(list(pictures.items()), ["time", "jpeg"], orient="row"),
        )
        return {"height": stretch.first_shape[0], "width": stretch.first_shape[1]}

    def _join(
        self, job: Job, folders: list[Path], facts: Facts, totals: Totals, segments: SegmentTable
    ) -> Facts:
        def parts(table: str) -> list[str]:
            return [part for folder in folders for part in parts_of(folder, table)]

        for number, part in enumerate(parts("frames")):
            job.draft.write(f"frames-{number:05d}.parquet", Path(part).read_bytes())
        times, differences, shares = (
            pl.read_parquet(parts("changes"), glob=False).to_numpy().T.copy()
        )
        for start in range(0, len(times), PART_ROWS):  # summed in the same order as in one pass
            totals.add(times[start : start + PART_ROWS], differences[start : start + PART_ROWS])
        pictures = dict(pl.read_parquet(parts("pictures"), glob=False).rows())

        def add(segment: Segment[float]) -> None:
            time = segment.key_frame
            job.progress(time / (times[-1] or 1))
            frames = () if time in pictures else self._open(job).near(time)
            segments.add(
                segment,
                time,
                pictures.get(time) or next(_picture(f) for f in frames if f.time >= time),
            )

        segmenter = Segmenter(self._step, add)
        for row in np.flatnonzero(shares >= MOVING_SHARE):
            segmenter.moved(
                *map(float, (times[row], differences[row], shares[row], times[row - 1]))
            )
        segmenter.finish(end := self._end(facts["last_time"], totals.rows), float(times[-1]))
        return facts | facts["facts"][0] | {"duration": end}  # type: ignore[no-any-return]

    def _follow(
        self,
        job: Job,
        previous: Frame | None,
        pictures: Iterator[Frame],
        frames: FrameTable,
        segmenter: Segmenter[Frame],
        share: Callable[[], float] | None,
    ) -> tuple[tuple[int, ...], Frame]:
        """Measures `pictures`, which come after `previous`. Gives a shape, and the last one."""
        features: list[Feature] = copy.deepcopy(list(self.selection.measured))
        first = previous or next(pictures)
        values = [feature.measure(first) for feature in features]
        if previous is None:
            frames.changes += (first.time, *_NOTHING_BEFORE)
            frames.values.append(values)
        previous, shape, every = first, first.shape, 1 if self.fps else 32
        changes, threads = frames.changes, job.threads
        for count, frame in enumerate(pictures, 2):
            if frame.layout is previous.layout:
                change = compare_frames(
                    previous.resident_luma,
                    frame.resident_luma,
                    CHANGE_THRESHOLD,
                    frame.limited_range,
                    threads,
                )
            else:  # the size or format has changed, which is no change of content
                luma = (f.resized(frame.shape, gray=True) for f in (previous, frame))
                change = compare_frames(next(luma), next(luma))
            changes.append(frame.time)
            changes += change
            if change[1] >= MOVING_SHARE:
                segmenter.moved(frame.time, change[0], change[1], previous)
            if features:
                values = _measure(
                    features, frame, values, not change[0] and frame.repeats(previous)
                )
                frames.values.append(values)
                frame.release()
            previous = frame
            if not count % every:
                if share:
                    job.progress(share())
                if not count % PART_ROWS:
                    frames.flush()
        frames.flush()
        return shape, previous


def _picture(frame: Frame) -> bytes:
    return frame.thumbnail(THUMBNAIL_SIDE)


def _measure(
    features: list[Feature], frame: Frame, before: list[Sequence[Any]], repeats: bool
) -> list[Sequence[Any]]:
    return [
        values if repeats and not feature.every_frame else feature.measure(frame)
        for feature, values in zip(features, before, strict=True)
    ]
