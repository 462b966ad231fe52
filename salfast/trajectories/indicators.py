"""Lessons, the indicators ψ and Ψ, and how they go with scores and teachers."""

import bisect
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from salfast.learn import statistics
from salfast.trajectories import paths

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
        starts, users = own["start"].to_physical().to_numpy(), own["user"].to_numpy()
        ends = np.searchsorted(starts, starts + width)
        present = np.array([len(set(users[i:end])) for i, end in enumerate(ends)])
        enough, taken = max(min(len(set(users)) / 4, 5), 2), list[int]()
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

    by_class = (
        events.join(members, "user", maintain_order="left")
        .sort("time", maintain_order=True)
        .partition_by("class", as_dict=True)
    )
    parts = [events.clear().with_columns(lesson=pl.lit(0, pl.Int64), end=pl.col("time"))]
    for lesson, name, _, start, end in lessons.rows():
        if (own := by_class.get((name,))) is not None:
            first, last = own["time"].search_sorted(pl.Series([start, end]), "left")
            parts.append(
                own[first:last].select(*events.columns, lesson=pl.lit(lesson, pl.Int64), end=end)
            )
    # No cap here: a page that is left open is still what the pupil has while the class moves on.
    rest = pl.min_horizontal(paths.seconds_until(pl.col("end")), last_dwell)
    inside = pl.concat(parts).sort("lesson", "user", maintain_order=True)
    found = paths.build(
        inside.with_columns(dwell=paths.gaps("lesson", "user").fill_null(rest)), ["lesson", "user"]
    )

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
