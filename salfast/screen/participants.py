"""From recordings to participants."""

import os

import polars as pl

from salfast.screen.measures import combined


def attributed(recordings: pl.DataFrame) -> pl.DataFrame:
    """The finished rows of the table "recordings", each with a participant.

    A recording without one is one of its own, named by as much of its path as it needs.
    """
    if "seconds" not in recordings:
        return pl.DataFrame(schema=dict.fromkeys(("recording", "participant"), pl.String))
    paths = recordings["recording"].to_list()
    root = len(os.path.commonpath([os.path.dirname(path) for path in paths]))
    names = pl.Series([path[root:].lstrip(os.sep) for path in paths])
    stems, given = names.str.replace(r"\.[^./\\]*$", ""), recordings["participant"].cast(pl.String)
    given = given.to_frame().select(pl.all().first().over(pl.all().str.to_lowercase())).to_series()
    taken = stems.is_duplicated() | stems.is_in(given.drop_nulls().implode())
    done = recordings.with_columns(participant=given.fill_null(names.zip_with(taken, stems)))
    return done.filter(pl.col("result").is_not_null())


def participants(done: pl.DataFrame) -> pl.DataFrame:
    """The measures of each participant's learning frames, from what `attributed` gives."""
    if "seconds" not in done:
        return done.select("participant")
    grouped = done.group_by("participant").agg(
        pl.len().cast(pl.Int64).alias("recordings"),
        pl.col("filtered").all(),
        pl.col("visits", "navigation_seconds").sum(),
        *combined(done),
    )
    return grouped.sort("participant")
