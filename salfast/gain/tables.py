"""Evaluations as the tables and the summary of a result folder."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from salfast.gain.evaluation import Evaluation, best_of
from salfast.gain.outcome import CLASSES
from salfast.gain.study import Study

Columns = Mapping[str, list[str]]


def of_evaluations(
    evaluations: dict[str, Evaluation], tests: pl.DataFrame, columns: Columns
) -> dict[str, pl.DataFrame]:
    def stacked(table: Callable[[Evaluation], pl.DataFrame]) -> pl.DataFrame:
        named = (
            table(found).select(pl.lit(name).alias("features"), pl.all())
            for name, found in evaluations.items()
        )
        return pl.concat(named)

    first, people = next(iter(evaluations.values())), tests["participant"]
    scores = pl.concat(found.scores for found in evaluations.values())
    group_of = {name: group for group, names in columns.items() for name in names}
    group = pl.col("feature").replace_strict(group_of, default="own")  # or one of its categories
    tables = {
        "sets": stacked(_overview),
        "scores": scores.unique(["model", "measure"], maintain_order=True).sort(
            pl.col("p").is_null(), maintain_order=True
        ),
        "margins": stacked(_margins),
        "importances": stacked(lambda found: found.importances.with_columns(group=group)),
        "predictions": stacked(lambda found: _predictions(found, people)),
        "participants": tests.with_columns(
            pl.Series("target", first.outcome.values),
            pl.Series("class", np.array(CLASSES)[first.outcome.classes]),
        ),
    }
    return tables if first.confusion is None else tables | {"confusion": stacked(_confusion)}


def summary_of(
    evaluations: dict[str, Evaluation], tests: pl.DataFrame | None, study: Study, columns: Columns
) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "participants": len(study.participants),
        "evaluated": 0,
        "features": {group: len(names) for group, names in columns.items()},
        "failed_files": study.problems.table["failed"].sum(),
        "verdict": "The study has no scores, so its features were measured and nothing predicted.",
    }
    if tests is None:
        return summary
    best = best_of(evaluations.values())
    return summary | {
        "evaluated": len(tests),
        "topics": tests["topic"].n_unique(),
        "classes": best.class_sizes,
        "cuts": best.outcome.cuts,
        "verdict": best.verdict,
        "best": best.name,
        "measure": best.measure,
        "baselines": best.baselines,
        "sets": {name: _overview(found).row(0, named=True) for name, found in evaluations.items()},
    }


def _overview(found: Evaluation) -> pl.DataFrame:
    row = {"count": len(found.importances), "score": found.score}
    row |= dict(zip(("low", "high"), found.interval, strict=True))
    names = "p_value", "p_adjusted", "beats_baselines", "optimistic"
    return pl.DataFrame([row | {name: getattr(found, name) for name in names}])


def _margins(found: Evaluation) -> pl.DataFrame:
    rows = [(baseline, *margin) for baseline, margin in found.margins.items()]
    return pl.DataFrame(rows, ["baseline", "margin", "low", "high"], orient="row")


def _predictions(found: Evaluation, people: pl.Series) -> pl.DataFrame:
    """Over the repetitions: the mean, or the share of each class."""
    if found.confusion is None:
        return pl.DataFrame({"participant": people, "predicted": found.predictions.mean(axis=0)})
    shares = {name: (found.predictions == i).mean(axis=0) for i, name in enumerate(CLASSES)}
    return pl.DataFrame({"participant": people, **shares})


def _confusion(found: Evaluation) -> pl.DataFrame:
    counts = pl.DataFrame(found.confusion, CLASSES, orient="row")
    return counts.insert_column(0, pl.Series("true", CLASSES))
