"""How learners jump back: by video, course, user and group of courses."""

from typing import Any

import numpy as np
import polars as pl

from salfast.jumps.segments import Segments
from salfast.learn import statistics

_SPAN = pl.col("start") - pl.col("end")
_SUMMARY = {
    "jumps": pl.len().cast(pl.Int64),
    **{f"span_p{q}": _SPAN.quantile(q / 100, "linear") for q in (25, 50, 75, 90)},
}
_MEASURES = "jumps per viewing", "position", "span"


def by(key: str, jumps: pl.DataFrame, viewings: pl.DataFrame) -> pl.DataFrame:
    """Viewings, jumps and span percentiles for each video, course or user, busiest first."""
    counts = viewings.group_by(key).agg(viewings=pl.len().cast(pl.Int64))
    table = counts.join(jumps.group_by(key).agg(**_SUMMARY), key, "left", nulls_equal=True)
    return table.with_columns(pl.col("jumps").fill_null(0)).sort(
        "jumps", key, descending=[True, False]
    )


def segment_table(jumps: pl.DataFrame, segments: Segments, videos: list[str]) -> pl.DataFrame:
    """Each segment's jumps. In a hot spot, twice the video's mean land, by three users or more."""
    size = int(segments.firsts[-2])
    owners = segments.videos[:size]
    ends, starts = (
        np.bincount(jumps[name].to_numpy(), minlength=size) for name in ("target", "origin")
    )
    users = np.bincount(jumps.unique(["target", "u"])["target"].to_numpy(), minlength=size)
    table = pl.DataFrame(
        {
            "video": pl.Series(videos).gather(owners),
            "start": segments.starts[:size],
            "end": segments.ends[:size],
            "jumps_from": starts,
            "jumps_to": ends,
            "users_to": users,
        }
    )
    rate = pl.col("jumps_to") / (pl.col("end") - pl.col("start")).clip(1)
    usual = (pl.col("jumps_to").sum() / pl.col("end").max()).over("video")
    return table.with_columns(hot_spot=(rate >= 2 * usual) & (pl.col("users_to") >= 3))


def between_groups(
    jumps: pl.DataFrame, viewings: pl.DataFrame, groups: pl.DataFrame | None
) -> pl.DataFrame:
    """Frequency, position and span in each group of courses. Users are the units."""
    rows: list[tuple[Any, ...]] = []
    if groups is not None:
        keys = ["group", "user"]
        own = (
            jumps.join(groups, "course")
            .group_by(keys)
            .agg(
                pl.len(), position=(pl.col("start") / pl.col("length")).mean(), span=_SPAN.median()
            )
        )
        users = (
            viewings.join(groups, "course")
            .drop_nulls("group")
            .group_by(keys)
            .agg(viewings=pl.len())
            .join(own, keys, "left")
            .sort(keys)
        )
        users = users.with_columns(
            (pl.col("len").fill_null(0) / pl.col("viewings")).alias(_MEASURES[0])
        )
        for measure in _MEASURES:
            parts = users.drop_nulls(measure).group_by("group", maintain_order=True)
            samples = {name: part[measure].to_numpy() for (name,), part in parts}
            usable = [sample for sample in samples.values() if np.ptp(sample) > 0]
            p = statistics.compare_means(usable)[2] if len(usable) > 1 else None
            rows += [
                (measure, name, len(s), *statistics.mean_interval(s), p)
                for name, s in samples.items()
            ]
    schema = {
        "measure": str,
        "group": str,
        "users": int,
        "mean": float,
        "low": float,
        "high": float,
        "p": float,
    }
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)
