"""The tables of one recording, written in parts so that memory does not grow with its length."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from salfast.io.folder import Draft
from salfast.io.results import write_part
from salfast.scan.features import BOX_COLUMNS, ColumnType, Selection
from salfast.scan.segments import Segment

PART_ROWS = 16384
THUMBNAIL_SIDE = 192


class Activity:
    """The largest difference in each of at most BINS equal spans. They widen as time goes on."""

    BINS = 480

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._peaks = np.zeros(self.BINS)
        self._used = 0

    def add(self, times: NDArray[np.float64], differences: NDArray[np.float64]) -> None:
        bins = (times / self.seconds + 1e-6).astype(np.int64)
        while bins[-1] >= self.BINS:
            self._peaks = np.pad(self._peaks.reshape(-1, 2).max(axis=1), (0, self.BINS // 2))
            self.seconds *= 2
            bins //= 2
        np.fmax.at(self._peaks, bins, differences)
        self._used = int(bins[-1]) + 1

    def record(self) -> dict[str, Any]:
        return {"seconds": self.seconds, "peaks": self._peaks[: self._used].round(2).tolist()}


class Totals:
    def __init__(self, step: float) -> None:
        self.rows, self.difference, self.activity = 0, 0.0, Activity(step)

    def add(self, times: NDArray[np.float64], differences: NDArray[np.float64]) -> None:
        self.activity.add(times, differences)
        self.rows += len(times)
        self.difference += float(np.nansum(differences))


class FrameTable:
    """The scan appends to the lists itself: on small video, a call for each frame would show."""

    def __init__(
        self, draft: Draft, selection: Selection, seen: Callable[[NDArray[np.float64]], None]
    ) -> None:
        """`seen` gets the times, differences and changed shares of each part."""
        self.changes: list[float] = []
        """For each frame, its time and then the six values of `compare_frames`."""
        self.values: list[Sequence[Sequence[Any]]] = []
        """For each frame, the values of each measured feature."""
        self._draft, self._selection, self._seen = draft, selection, seen
        self._parts = 0

    def flush(self) -> None:
        if not self.changes:
            return
        times, differences, shares, *box = np.array(self.changes).reshape(-1, 7).T
        found = {"difference": differences, "changed": shares}
        columns = [pl.Series("time", times)]
        for name in self._selection.change_columns:
            if name in found:
                columns.append(pl.Series(name, found[name], nan_to_null=True))
            else:
                edge = np.where(shares > 0, box[BOX_COLUMNS.index(name)], np.nan)
                columns.append(pl.Series(name, edge, nan_to_null=True).cast(pl.Int32))
        for index, feature in enumerate(self._selection.measured):
            by_column = zip(*(row[index] for row in self.values), strict=True)
            for (name, kind), values in zip(feature.columns.items(), by_column, strict=True):
                columns.append(_series(name, values, kind))
        write_part(self._draft, "frames", self._parts, pl.DataFrame(columns))
        self._seen(np.array([times, differences, shares]))
        self._parts += 1
        self.changes.clear()
        self.values.clear()


class SegmentTable:
    """Segments, and a picture of each one's key frame."""

    def __init__(self, draft: Draft) -> None:
        self.rows, self.cuts, self.still_seconds = 0, 0, 0.0
        self._draft = draft
        self._waiting: list[tuple[float, float, str, bool, float, bytes]] = []

    def add(self, segment: Segment[Any], key_time: float, jpeg: bytes) -> None:
        if len(self._waiting) == PART_ROWS // 8:
            self.flush()
        start, end, moving, cut, _ = segment
        kind = "moving" if moving else "still"
        self._waiting.append((start, end, kind, cut, key_time, jpeg))
        self.cuts += cut
        self.still_seconds += 0 if moving else end - start

    def flush(self) -> None:
        names = ["start", "end", "kind", "cut", "key_frame", "jpeg"]
        rows, part = pl.DataFrame(self._waiting, names, orient="row"), self.rows // (PART_ROWS // 8)
        write_part(self._draft, "segments", part, rows.drop("jpeg"))
        write_part(self._draft, "key_frames", part, rows.select(time="key_frame", jpeg="jpeg"))
        self.rows += len(rows)
        self._waiting.clear()


def _series(name: str, values: Sequence[Any], kind: ColumnType) -> pl.Series:
    if isinstance(kind, pl.Array) and not any(value is None for value in values):
        return pl.Series(name, np.array(values)).cast(kind)  # far faster than row by row
    plain = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in values]
    return pl.Series(name, plain, kind)  # type: ignore[arg-type]
