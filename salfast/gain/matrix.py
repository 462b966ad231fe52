"""From a table of features to numbers, and the refusal of those that give the answer away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from salfast.errors import InputError
from salfast.gain.outcome import TARGETS, Outcome
from salfast.io.tables import as_frame
from salfast.learn.forest import Array

#: A polars or pandas DataFrame, a mapping of columns, or an array with a row for each participant.
Features = Any
MAX_FEATURES, MAX_CATEGORIES = 5000, 30


@dataclass(frozen=True)
class Encoding:
    columns: dict[str, list[str] | None]
    """For a column of text, its categories: each becomes a feature that is 0 or 1."""

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Encoding":
        columns: dict[str, list[str] | None] = {}
        for column in table.drop("participant", strict=False):
            columns[column.name] = None
            if not _is_numeric(column):
                categories = column.cast(pl.String).drop_nulls().unique().sort().to_list()
                if len(categories) > min(MAX_CATEGORIES, max(len(table) // 2, 2)):
                    cause = f"{column.name!r} has {len(categories)} different texts, such as"
                    raise InputError("features", f"{cause} {categories[0][:40]!r}: leave it out")
                columns[column.name] = categories
        if not 0 < len(columns) <= MAX_FEATURES:
            raise InputError("features", f"expected 1 to {MAX_FEATURES:,}, got {len(columns):,}")
        return cls(columns)

    @property
    def names(self) -> list[str]:
        return [
            name
            for column, categories in self.columns.items()
            for name in ([column] if categories is None else [f"{column}={c}" for c in categories])
        ]

    def apply(self, table: pl.DataFrame) -> Array:
        """(participants, names), with NaN for what is missing."""
        if lacking := [repr(name) for name in self.columns if name not in table.columns]:
            more = f" and {len(lacking) - 8} more" * (len(lacking) > 8)
            raise InputError("features", f"the model needs {', '.join(lacking[:8])}{more}")
        parts = []
        for name, categories in self.columns.items():
            if categories is None and not _is_numeric(table[name]):
                raise InputError("features", f"{name!r} holds text, not numbers")
            parts += [table[name]] if categories is None else _indicators(table[name], categories)
        X = np.column_stack([part.cast(pl.Float64).to_numpy() for part in parts])
        if (huge := np.argwhere(np.abs(X) > 1e38)).size:
            row, column = huge[0]
            raise InputError("features", f"{self.names[column]!r} is {X[row, column]} in row {row}")
        return X


def as_table(features: Features, names: Sequence[str] = ()) -> pl.DataFrame:
    """An array's columns get the `names`, or else x0, x1 and so on."""
    if isinstance(features, Mapping):
        return pl.DataFrame(dict(features), strict=False)
    if hasattr(features, "columns"):
        return as_frame(features, "features")
    try:
        X = np.asarray(features, float)
    except (TypeError, ValueError) as error:
        raise InputError("features", f"expected a table or an array of numbers: {error}") from None
    if X.ndim == 1:  # one feature, or one participant
        X = X[None] if len(names) > 1 else X[:, None]
    if X.ndim != 2 or (names and X.shape[1] != len(names)):
        expected = f"(participants, {len(names) or 'features'})"
        raise InputError("features", f"expected the shape {expected}, got {X.shape}")
    return pl.DataFrame(X, list(names) or [f"x{i}" for i in range(X.shape[1])], orient="row")


def refuse_leaks(table: pl.DataFrame, outcome: Outcome, limit: float, source: str) -> None:
    """Refuses columns whose multiple correlation with the target reaches `limit`.

    Each is tried alone, by value and by rank, against the target and its classes, and then with
    the pre-test known, since a post-test under another name gives the gain away only so.
    """
    leaks = []
    for name, categories in Encoding.of(table).columns.items():
        r = closeness(Encoding({name: categories}).apply(table), outcome)
        leaks += [f"{name!r} (r = {r:.3f})"] * (r >= limit)
    if leaks:
        cause = f"nearly reproduce{'s' * (len(leaks) == 1)} the {TARGETS[outcome.target]}"
        raise InputError(source, f"{', '.join(leaks)} {cause}: a model would only read it back")


def closeness(X: Array, outcome: Outcome) -> float:
    rows = ~np.isnan(X).any(axis=1)
    X, values, pre = X[rows], outcome.values[rows], outcome.pre[rows, None]
    if len(X) < max(10, 2 * X.shape[1]):  # a handful of rows correlate by chance
        return 0
    topics = np.eye(outcome.topics.max() + 1)[outcome.topics[rows]]
    nothing = np.ones((len(X), 1))
    return max(
        _correlation(X, values, nothing),
        _correlation(stats.rankdata(X, axis=0), stats.rankdata(values), nothing),
        _correlation(X, outcome.classes[rows], nothing),
        _correlation(X, values, np.hstack([pre, topics])),
    )


def _correlation(X: Array, y: Array, controls: Array) -> float:
    """The root of the share of y's variance, beyond the controls', that X explains; adjusted."""

    def unexplained(design: Array) -> float:
        fit, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-9)
        return float(((y - design @ fit) ** 2).sum() / (len(y) - rank)) if rank < len(y) else np.inf

    spread = X.std(axis=0)
    scaled = (X - X.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    before, after = unexplained(controls), unexplained(np.hstack([controls, scaled]))
    return float(np.sqrt(1 - after / before)) if 1e-12 * y.var() < before > after and y.var() else 0


def _indicators(column: pl.Series, categories: list[str]) -> list[pl.Series]:
    """New sessions may spell a category with other capitals."""
    text, spelling = column.cast(pl.String), {c.lower(): c for c in categories}
    text = text.zip_with(text.is_in(categories), text.str.to_lowercase().replace(spelling))
    return [text == category for category in categories]


def _is_numeric(column: pl.Series) -> bool:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError("features", f"{column.name!r} holds {column.dtype}, not numbers or text")
    return column.dtype.is_numeric() or column.dtype == pl.Boolean or not column.count()
