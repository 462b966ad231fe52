"""Every reader accounts for each row that it drops."""

import warnings
from collections.abc import Collection, Mapping, MutableMapping

import polars as pl

from salfast.errors import SalfastWarning, printable
from salfast.io.tables import Table

_MOST_UNREADABLE = 0.1


def unreadable_times(table: Table, column: str, times: pl.Series, cause: str) -> pl.Series:
    """Which filled cells gave no time. A few may be dropped; more are an error with `cause`."""
    unreadable = times.is_null() & table.rows[column].is_not_null()
    if unreadable.sum() > max(_MOST_UNREADABLE * len(times), 1) or unreadable.all():
        raise table.error_at(unreadable, column, cause)
    return unreadable


def drop_rows(
    rows: pl.DataFrame, reasons: Mapping[str, pl.Expr], dropped: MutableMapping[str, int]
) -> pl.DataFrame:
    """Counts each row in `dropped` under the first reason that holds for it, and keeps the rest."""
    first = pl.coalesce(pl.when(holds).then(pl.lit(why)) for why, holds in reasons.items())
    found = rows.select(why=first).to_series()
    for why, count in found.drop_nulls().value_counts().sort("why").rows():
        dropped[why] = dropped.get(why, 0) + count
    return rows.filter(found.is_null())


def warn_of_dropped(name: str, dropped: Mapping[str, int], harmless: Collection[str]) -> None:
    if lost := [f"{count} ({why})" for why, count in dropped.items() if why not in harmless]:
        warnings.warn(f"{printable(name)}: dropped rows: {', '.join(lost)}", SalfastWarning, 3)
