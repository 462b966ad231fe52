"""From events to paths: the pages visited, and the time spent on each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from salfast import kernels


@dataclass(frozen=True)
class Paths:
    table: pl.DataFrame
    """A row for each path: its keys, start, seconds, pages and events."""
    pages: list[NDArray[np.int64]]
    dwells: list[NDArray[np.float64]]

    def __len__(self) -> int:
        return len(self.pages)

    def take(self, rows: NDArray[Any]) -> "Paths":
        return Paths(
            self.table[rows], [self.pages[i] for i in rows], [self.dwells[i] for i in rows]
        )


def spread_ties(events: pl.DataFrame, resolution: float) -> tuple[pl.DataFrame, float]:
    """Spaces a session's events evenly within each tick of the log's clock, and gives their share.

    With times to the minute most dwells would be zero, and Δ would not see those pages.
    """
    tied = ("session", "time")
    offset = pl.int_range(pl.len()).over(tied) * int(resolution * 1e6) // pl.len().over(tied)
    share = events.select((pl.len().over(tied) > 1).mean()).item()
    return events.with_columns(pl.col("time") + pl.duration(microseconds=offset)), share


def seconds_until(later: pl.Expr) -> pl.Expr:
    return (later - pl.col("time")).dt.total_microseconds() / 1e6


def gaps(*keys: str) -> pl.Expr:
    """Seconds to the next event with the same keys; null for the last."""
    return seconds_until(pl.col("time").shift(-1).over(keys))


def build(events: pl.DataFrame, keys: list[str]) -> Paths:
    """From ordered events with `code` and `dwell`. Events in a row on one page are one visit."""
    visits = events.group_by(visit=pl.struct(*keys, "code").rle_id(), maintain_order=True).agg(
        pl.col(*keys, "code", "time").first(), pl.col("dwell").sum(), events=pl.len()
    )
    table = visits.group_by(keys, maintain_order=True).agg(
        start=pl.col("time").first(),
        seconds=pl.col("dwell").sum(),
        pages=pl.len().cast(pl.Int64),
        events=pl.col("events").sum().cast(pl.Int64),
    )
    ends = table["pages"].cum_sum().to_numpy()
    pages, dwells = (np.split(visits[name].to_numpy(), ends)[:-1] for name in ("code", "dwell"))
    return Paths(table, pages, dwells)


def distances(
    name: str, paths: Paths, others: Paths | None, cost: NDArray[np.float64], **options: Any
) -> NDArray[np.float64]:
    """The matrix of one of the four distances."""
    if name == "delta":
        if others:
            options |= {"other_paths": others.pages, "other_dwells": others.dwells}
        return kernels.delta_matrix(paths.pages, paths.dwells, cost, **options)
    if name == "edit":  # so that no substitution costs more than a deletion and an insertion
        options["indel"] = np.ceil(cost.max() / 2)
    matrix = getattr(kernels, f"{name}_matrix")
    return np.asarray(matrix(paths.pages, others.pages if others else None, cost, **options))
