"""Complete jumps: one attempt to get back to a place, however many clicks it takes.

For each user and video, the automaton has two states:

    Watching --- a seek -----------------------> Searching   start = where the seek left from
    Searching -- a seek, within `gap` seconds -> Searching   in either direction
    Searching -- `gap` seconds without a seek -> Watching    end = where the last seek went

Plays and pauses change neither, since players send them around every seek. A search whose end is
before its start is a complete jump. That covers both of the paper's patterns: going back step by
step, and going back too far and then forward.
"""

from typing import Any

import polars as pl

from salfast.errors import OptionError
from salfast.io.tables import as_frame

#: A jump this soon after the last one in the same video has that one as its context.
RECENT_SECONDS = 300
_NEEDED = "user", "video", "time", "action", "position", "target"


def complete_jumps(events: Any, gap: float = 5.0) -> pl.DataFrame:
    """user, video, start, end and clicks of each jump, from `io.read_clickstream`'s events.

    Then come course, time, and what went before: `last_action`, and `last_start` and `last_end` of
    a jump in the five minutes before.

    >>> seeks = {"time": [0, 2, 60], "position": [90, 40, 110], "target": [38, 50, 200]}
    >>> events = pl.DataFrame({"user": "ann", "video": "v", "action": "seek", **seeks})
    >>> complete_jumps(events).select("start", "end", "clicks").rows()
    [(90.0, 50.0, 2)]
    """
    if not 0 <= gap < float("inf"):
        raise OptionError(f"gap: expected a number of seconds, got {gap}")
    return _jumps(as_frame(events, "events"), gap)


def _jumps(events: pl.DataFrame, gap: float) -> pl.DataFrame:
    if missing := set(_NEEDED).difference(events.columns):
        raise ValueError(f"events: expected a column {min(missing)!r}")
    if "course" not in events.columns:
        events = events.with_columns(course=pl.lit(None, pl.String))
    time = pl.col("time")
    ticks = time.dt.epoch("us") if events["time"].dtype.is_temporal() else (time * 1e6).round()
    events = (
        events.select(*_NEEDED, "course")
        .with_row_index("row")
        .with_columns(
            pl.col("position", "target").cast(pl.Float64).fill_nan(None),
            ticks=ticks,
            viewing=pl.col("row").first().over("user", "course", "video"),
        )
        .sort("viewing", "ticks", maintain_order=True)
    )

    def just_before(name: str, seconds: float) -> pl.Expr:
        near = (pl.col("viewing").diff() == 0) & (pl.col("ticks").diff() <= seconds * 1e6)
        return pl.when(near).then(pl.col(name).shift())

    seeks = events.with_columns(last_action=just_before("action", 1e9)).filter(
        pl.col("action") == "seek", pl.col("target").is_not_null()
    )
    opens = seeks.select(just_before("ticks", gap).is_null()).to_series()
    first, last = opens.arg_true(), opens.shift(-1, fill_value=True).arg_true()
    searches = seeks[first].with_columns(
        start="position", end=seeks["target"][last], clicks=(last - first + 1).cast(pl.Int64)
    )
    return searches.filter(pl.col("end") < pl.col("start")).select(
        *("user", "video", "start", "end", "clicks", "course", "time", "last_action"),
        last_start=just_before("start", RECENT_SECONDS),
        last_end=just_before("end", RECENT_SECONDS),
    )
