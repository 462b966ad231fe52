"""From recordings to participants."""

import os

import polars as pl

from salfast.screen.measures import combined


def participants(recordings: pl.DataFrame) -> pl.DataFrame:
    """The measures of each participant's learning frames, from the table "recordings".

    A recording without a participant is one of its own, named by as much of its path as it needs.
    """
    if "seconds" not in recordings:
        return pl.DataFrame(schema={"participant": pl.String})
    paths = recordings["recording"].to_list()
    root = len(os.path.commonpath([os.path.dirname(path) for path in paths]))
    names = pl.Series([path[root:].lstrip(os.sep) for path in paths])
    stems, given = names.str.replace(r"\.[^./\\]*$", ""), recordings["participant"].cast(pl.String)
    given = given.to_frame().select(pl.all().first().over(pl.all().str.to_lowercase())).to_series()
    taken = stems.is_duplicated() | stems.is_in(given.drop_nulls().implode())
    done = recordings.with_columns(participant=given.fill_null(names.zip_with(taken, stems)))
    done = done.filter(pl.col("result").is_not_null())
    grouped = done.group_by("participant").agg(
        pl.len().cast(pl.Int64).alias("recordings"),
        pl.col("filtered").all(),
        pl.col("visits", "navigation_seconds").sum(),
        *combined(done),
    )
    return grouped.sort("participant")
