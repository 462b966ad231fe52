"""Lessons, the indicators ψ and Ψ, and how they go with scores and teachers."""

import bisect
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from salfast.errors import OptionError
from salfast.learn import statistics
from salfast.trajectories import paths

#: In one lesson, where every pair is compared; and of lessons that hold the same event.
MAX_PUPILS, MAX_OVERLAP = 10_000, 10
ACTIVITY = "pages_per_minute", "events_per_minute"
_RATES = {
    rate: pl.col(rate.split("_")[0]).sum() / pl.col("seconds").sum() * 60 for rate in ACTIVITY
}
_LESSON = {
    "class": pl.String(),
    "teacher": pl.String(),
    "start": pl.Datetime("us"),
    "end": pl.Datetime("us"),
}


def lessons_in_windows(
    sessions: pl.DataFrame, members: pl.DataFrame, seconds: float
) -> pl.DataFrame:
    """The fullest spans in which a quarter of a class, or five of its pupils, start sessions."""
    width, rows = int(seconds * 1e6), []
    for (name,), own in sessions.join(members, "user").sort("start", "user").group_by("class"):
        starts = own["start"].to_physical().to_numpy()
        # A session counts in the windows that hold it, but not the same pupil's one before.
        after_previous = own.select((pl.int_range(pl.len()) + 1).alias("i"), "user").select(
            pl.col("i").shift(fill_value=0).over("user")
        )
        first = np.maximum(starts.searchsorted(starts - width, "right"), after_previous["i"])
        present = np.bincount(first, minlength=len(starts)).cumsum() - np.arange(len(starts))
        enough, taken = max(min(own["user"].n_unique() / 4, 5), 2), list[int]()
        for i in np.argsort(-present, kind="stable")[: np.count_nonzero(present >= enough)]:
            at = bisect.bisect(taken, starts[i])
            if all(abs(other - starts[i]) >= width for other in taken[max(at - 1, 0) : at + 1]):
                taken.insert(at, int(starts[i]))
        rows += [(name, None, start, start + width) for start in taken]
    return pl.DataFrame(rows, _LESSON, orient="row")


def no_lessons() -> pl.DataFrame:
    return pl.DataFrame(schema=_LESSON)


def attendance(
    events: pl.DataFrame,
    members: pl.DataFrame,
    timetable: pl.DataFrame,
    cost: NDArray[np.float64],
    last_dwell: float,
    wall_clock: bool,
    threads: int,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The lessons with their Ψ, and each pupil's ψ and activity in each lesson."""
    classes = members.select("class", usual="teacher").unique().sort("class")
    everywhere = timetable["class"].is_null().all()
    lessons = (
        timetable.drop("class").join(classes, how="cross")
        if everywhere
        else timetable.join(classes, "class", "left")
    )
    lessons = lessons.sort("class", "start", "end", "teacher").select(
        pl.int_range(1, pl.len() + 1).alias("lesson"),
        "class",
        pl.coalesce("teacher", "usual"),
        "start",
        "end",
    )

    inside = _events_in(lessons, events.join(members, "user", maintain_order="left"))
    # No cap here: a page that is left open is still what the pupil has while the class moves on.
    rest = pl.min_horizontal(paths.seconds_until(pl.col("end")), last_dwell)
    found = paths.build(
        inside.with_columns(dwell=paths.gaps("lesson", "user").fill_null(rest)), ["lesson", "user"]
    )

    if (most := found.table["lesson"].unique_counts().to_numpy().max(initial=0)) > MAX_PUPILS:
        cause = f"a lesson has {most:,} pupils, over the limit of {MAX_PUPILS:,}"
        raise OptionError(f"{cause}: divide them into classes with a --roster")
    psi, starts = np.full(len(found), np.nan), found.table["start"].to_physical().to_numpy() / 1e6
    for rows in np.split(
        np.arange(len(found)), np.flatnonzero(np.diff(found.table["lesson"].to_numpy())) + 1
    ):
        if len(rows) > 1:
            clock = starts[rows] if wall_clock else None
            matrix = paths.distances(
                "delta", found.take(rows), None, cost, starts=clock, threads=threads
            )
            np.fill_diagonal(matrix, np.nan)
            with np.errstate(invalid="ignore"):  # a pupil may overlap with nobody
                psi[rows] = np.nansum(matrix, axis=1) / np.isfinite(matrix).sum(axis=1)
    present = found.table.with_columns(psi=pl.Series(psi).fill_nan(None))
    means = present.group_by("lesson").agg(
        pupils=pl.len().cast(pl.Int64), mean_psi=pl.col("psi").mean(), **_RATES
    )
    lessons = lessons.join(means, "lesson", "left", maintain_order="left").with_columns(
        pl.col("pupils").fill_null(0)
    )
    present = present.with_columns(
        **{name: rate.over("lesson", "user") for name, rate in _RATES.items()}
    )
    return lessons, present


def _events_in(lessons: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Each lesson's events, by lesson, user and time, with the lesson's `end`."""
    events = events.sort("class", "time", maintain_order=True)
    times, firsts, lasts = (
        events["time"].to_physical().to_numpy(),
        *np.zeros((2, len(lessons)), int),
    )
    spans = events.with_row_index().group_by("class").agg(pl.col("index").first(), pl.len())
    starts, ends = (lessons[name].to_physical().to_numpy() for name in ("start", "end"))
    held = lessons.with_row_index("rows").group_by("class").agg("rows").join(spans, "class")
    for _, rows, offset, count in held.rows():
        own = times[offset : offset + count]
        firsts[rows], lasts[rows] = offset + own.searchsorted([starts[rows], ends[rows]])
    sizes = lasts - firsts
    if sizes.sum() > max(MAX_OVERLAP * len(events), 1e6):
        cause = f"events fall in over {MAX_OVERLAP} lessons each, which is the limit"
        raise OptionError(f"timetable: {cause}: check the lessons' ends")
    lesson = np.repeat(np.arange(len(lessons)), sizes)
    picked = np.arange(len(lesson)) + (firsts - sizes.cumsum() + sizes)[lesson]
    inside: pl.DataFrame = events.select("user", "time", "code")[picked]
    inside = inside.hstack(lessons.select("lesson", "end")[lesson])
    return inside.sort("lesson", "user", maintain_order=True)


def pupils(
    sessions: pl.DataFrame, members: pl.DataFrame, lessons: pl.DataFrame, present: pl.DataFrame
) -> pl.DataFrame:
    """A row for each pupil and teacher. Without lessons, activity is that of all sessions."""
    if lessons.is_empty():
        rows = sessions.join(members.select("user", "teacher").unique(), "user", "left")
        measures = {"lessons": pl.lit(0, pl.Int64), "psi": pl.lit(None, pl.Float64)}
    else:
        rows = present.join(lessons.select("lesson", "teacher"), "lesson")
        measures = {"lessons": pl.len().cast(pl.Int64), "psi": pl.col("psi").mean()}
    rows = rows.sort("user", "teacher", "start")
    return rows.group_by("user", "teacher", maintain_order=True).agg(**measures, **_RATES)


def correlations(pupil_rows: pl.DataFrame, scores: pl.DataFrame | None) -> pl.DataFrame:
    schema: dict[str, Any] = dict.fromkeys(("teacher", "indicator", "score"), pl.String) | {
        "n": pl.Int64
    }
    rows = []
    tests: dict[str, tuple[str, tuple[str, ...]]] = {
        name: (name, ()) for name in ("psi", *ACTIVITY)
    }
    tests["psi_given_activity"] = "psi", ACTIVITY
    for (teacher,), own in pupil_rows.sort("teacher", "user").group_by(
        "teacher", maintain_order=True
    ):
        if scores is None:
            break
        theirs = own.select("user").join(scores, "user", "left", maintain_order="left").drop("user")
        for name, (indicator, controls) in tests.items():
            for score in theirs if own[indicator].count() else ():
                found = statistics.correlation(own[indicator], score, [own[c] for c in controls])
                rows.append((teacher, name, score.name, *found))
    table = pl.DataFrame(
        rows, schema | dict.fromkeys(("r", "low", "high", "p"), pl.Float64), orient="row"
    )
    return table.with_columns(p_holm=statistics.holm(table["p"])).fill_nan(None)


def teachers(lessons: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, Any] | None]:
    """Each teacher's mean Ψ, and the test between them.

    One class's lessons are not independent. So classes are the units if two teachers or more have
    several, and lessons only otherwise.
    """
    held = lessons.drop_nulls(["teacher", "mean_psi"]).sort("teacher", "lesson")
    classes = held.group_by("teacher", "class", maintain_order=True).agg(pl.col("mean_psi").mean())
    by_class = (classes["teacher"].value_counts()["count"] > 1).sum() > 1
    unit, values = ("classes", classes) if by_class else ("lessons", held)
    samples = {
        name: own["mean_psi"].to_numpy()
        for (name,), own in values.group_by("teacher", maintain_order=True)
    }
    schema = {"teacher": pl.String, "unit": pl.String, "n": pl.Int64} | dict.fromkeys(
        ("mean_psi", "low", "high"), pl.Float64
    )
    rows = [
        (name, unit, len(sample), *statistics.mean_interval(sample))
        for name, sample in samples.items()
    ]
    table = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
    usable = [sample for sample in samples.values() if np.ptp(sample) > 0]
    if len(usable) < 2:
        return table, None
    test, statistic, p = statistics.compare_means(usable)
    return table, {
        "test": test,
        "statistic": statistic,
        "p": p,
        "unit": unit,
        "teachers": len(usable),
    }
