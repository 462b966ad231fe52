"""What players log wrongly or not at all, put right from each viewing's own sequence of events."""

import polars as pl

VIEWING = ["user", "course", "video"]
#: After a longer silence, nothing is known of where playback has got to.
LONGEST_SILENCE = 1800
_STALE_WITHIN = 5


def repair(events: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, int]]:
    """Takes events sorted by viewing and time, and gives them with a count of each repair."""
    action, position, target = pl.col("action"), pl.col("position"), pl.col("target")
    viewing, is_seek = pl.col("viewing"), action == "seek"
    events = events.with_columns(
        viewing=pl.struct(VIEWING).rle_id(), seconds=pl.col("time").to_physical() / 1e6
    )

    def earlier(value: pl.Expr) -> pl.Expr:
        """The latest value before this event in the same viewing."""
        source = pl.when(value.is_not_null()).then(viewing).forward_fill().shift()
        return pl.when(source == viewing).then(value.forward_fill().shift())

    def elapsed(since: pl.Expr) -> pl.Expr:
        return pl.col("seconds") - earlier(pl.when(since).then("seconds"))

    # A play or pause just after a seek may still report the place that was left.
    left, reached = earlier(pl.when(is_seek).then(position)), earlier(pl.when(is_seek).then(target))
    stale = (
        action.is_in(["play", "pause"])
        & (elapsed(is_seek) <= _STALE_WITHIN)
        & (earlier(action.cast(pl.String)).is_in(["seek", "pause"]))
    )
    stale &= ((position - reached).abs() > 2 * _STALE_WITHIN) | (
        (position - left).abs() < (position - reached).abs()
    )
    events = events.with_columns(stale=stale.fill_null(False), reached=reached)
    events = events.with_columns(position=pl.when("stale").then("reached").otherwise(position))

    # Some players log the destination twice. Among other seeks, an equal pair is just a short one.
    equal = (is_seek & (position == target)).fill_null(False)
    day = pl.col("time").dt.date()
    doubled = equal & (equal.sum().over("user", day) * 2 > is_seek.sum().over("user", day))
    unknown = is_seek & position.is_null()
    if events.select(equal.any()).item():  # most logs have none, and are spared the windows
        unknown |= doubled
    events = events.with_columns(unknown=unknown)
    counts = {"stale position after a seek": int(events["stale"].sum())}
    if events["unknown"].any():
        after = pl.when(is_seek).then(target).otherwise(position)
        runs = (
            pl.when(action.is_in(["play", "heartbeat"]))
            .then(True)
            .when(~action.is_in(["seek", "speed"]))
            .then(False)
        )
        moved = (
            pl.when(earlier(runs).fill_null(True))
            .then(earlier(pl.col("rate")).fill_null(1))
            .otherwise(0)
        )
        silence = elapsed(after.is_not_null())
        inferred = pl.when(silence <= LONGEST_SILENCE).then(
            (earlier(after) + silence * moved).clip(
                upper_bound=pl.col("length").max().over("video").fill_null(float("inf"))
            )
        )
        events = events.with_columns(position=pl.when("unknown").then(inferred).otherwise(position))
        lost = int((events["unknown"] & events["position"].is_null()).sum())
        counts |= {
            "origin of a seek inferred": int(events["unknown"].sum()) - lost,
            "origin of a seek unknown": lost,
        }
    return events.drop("viewing", "seconds", "stale", "reached", "unknown"), {
        k: n for k, n in counts.items() if n
    }
