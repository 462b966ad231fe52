"""The paper's evaluation, on jumps that are later than all that the models were fitted on."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from sklearn.svm import LinearSVC

from salfast.jumps.features import FIELDS
from salfast.jumps.segments import Floats, Integers
from salfast.jumps.suggester import ALL_USERS, FM, PREVIOUS, previous_first
from salfast.jumps.training import Basis, Rows, Setup
from salfast.learn.statistics import Bootstrap

HITS = 1, 2, 3, 5
#: Shares of the jumps, in order of time, up to which they train and validate. The rest test.
TRAIN, VALIDATE = 0.7, 0.8
#: With more jumps than this, a random set of users is evaluated, each with all their jumps.
MOST_JUMPS = 120_000
LEAST_JUMPS = 50
_FAR = 1000.0  # beyond any score


@dataclass(frozen=True)
class Evaluation:
    tables: dict[str, pl.DataFrame]
    summary: dict[str, Any]
    """With "winner", and the "smoothing" and "curve" that calibrate it."""


def evaluate(jumps: pl.DataFrame, setup: Setup) -> Evaluation:
    counts = np.bincount(jumps["u"].to_numpy())
    order = np.random.default_rng(setup.seed).permutation(len(counts))
    some = order[np.cumsum(counts[order]) - counts[order] < MOST_JUMPS]
    jumps = jumps.filter(pl.col("u").is_in(pl.Series(some).implode())).sort(
        "time", maintain_order=True
    )
    first, second = (int(len(jumps) * share) for share in (TRAIN, VALIDATE))
    train, validation, test = jumps[:first], jumps[first:second], jumps[second:]
    basis = Basis.of(train, setup)
    if (
        min(len(basis.sampled(part, False).jump) for part in (train, validation, test)) == 0
        or len(jumps) < LEAST_JUMPS
    ):
        return _unevaluated()

    pairs = basis.every_candidate(validation)

    def surprise(smoothing: float) -> float:
        return _surprise(
            basis.smoothed(smoothing).crowd.log_share(basis.segments, pairs.pairs), pairs
        )

    basis = basis.smoothed(min((2.0, 5.0, 20.0, 50.0, 200.0, 1000.0), key=surprise))
    training = basis.sampled(train, training=True)
    machine = basis.fit(training)
    rows = basis.every_candidate(test)

    def scorer(model: Any, without: str | None = None) -> Callable[[Rows], Floats]:
        return lambda rows: model.decision_function(
            basis.encoder.matrix(rows.columns, rows.values, without)
        )

    scorers: dict[str, Callable[[Rows], Floats]] = {
        FM: scorer(machine),
        ALL_USERS: lambda rows: basis.crowd.log_share(basis.segments, rows.pairs),
        PREVIOUS: lambda rows: previous_first(rows.pairs),
    }
    ranks = {name: _ranks(score(rows), rows) for name, score in scorers.items()}
    users = Bootstrap(test["u"].to_numpy(), setup.seed)
    ranking = [(name, n, *users.mean(found < n)) for name, found in ranks.items() for n in HITS]
    best_simple = max((ALL_USERS, PREVIOUS), key=lambda name: (ranks[name] < 1).mean())
    margin = users.mean((ranks[FM] < 1) * 1.0 - (ranks[best_simple] < 1))
    winner = FM if margin[1] > 0 else best_simple

    ablation = []
    for group in dict.fromkeys(FIELDS.values()):
        if group != "end position":  # without it there would be nothing to choose between
            found = _ranks(scorer(basis.fit(training, group), group)(rows), rows)
            ablation.append(
                (group, float((found < 1).mean()), *users.mean((found < 1) * 1.0 - (ranks[FM] < 1)))
            )

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        X = basis.encoder.matrix(training.columns, training.values)
        models = {
            "logistic regression": LogisticRegression(C=0.1, max_iter=100).fit(X, training.chosen),
            "SVM": LinearSVC(C=0.01, dual=False, tol=1e-3).fit(X, training.chosen),
            FM: machine,
        }
    held, sampled = basis.sampled(validation, False), basis.sampled(test, False)
    prediction = [
        (name, *row)
        for name, model in models.items()
        for row in _classification(scorer(model), held, sampled, setup.seed)
    ]

    validated = scorers[winner](basis.every_candidate(validation))
    curve = _curve(validated, pairs)
    tables = _tables(
        ranking,
        prediction,
        ablation,
        _calibration(np.interp(scorers[winner](rows), curve[0], curve[1]), rows),
    )
    summary = {
        "winner": winner,
        "against": best_simple,
        "margin": [None if np.isnan(m) else m for m in margin],
        "smoothing": basis.crowd.smoothing,
        "curve": curve,
    }
    return Evaluation(
        tables,
        summary
        | {
            "train": len(train),
            "validation": len(validation),
            "test": len(test),
            "test_users": users.groups,
        },
    )


def _unevaluated() -> Evaluation:
    return Evaluation(
        _tables([], [], [], []),
        {"winner": ALL_USERS, "smoothing": 20.0, "curve": [[-_FAR, _FAR]] * 2, "test": 0},
    )


def _tables(*rows: list[Any]) -> dict[str, pl.DataFrame]:
    interval = dict.fromkeys(("low", "high"), float)
    schemas: dict[str, dict[str, Any]] = {
        "ranking": {"method": str, "n": int, "hits": float, **interval},
        "prediction": {"model": str, "measure": str, "value": float, **interval},
        "ablation": {"without": str, "hits": float, "change": float, **interval},
        "calibration": {"predicted": float, "observed": float, "candidates": int},
    }
    return {
        name: pl.DataFrame(part, schema, orient="row").fill_nan(None)
        for (name, schema), part in zip(schemas.items(), rows, strict=True)
    }


def _log_probabilities(scores: Floats, rows: Rows) -> Floats:
    firsts = np.flatnonzero(np.diff(rows.jump, prepend=-1))
    shifted = scores - np.maximum.reduceat(scores, firsts)[rows.jump]
    return np.asarray(shifted - np.log(np.add.reduceat(np.exp(shifted), firsts))[rows.jump])


def _surprise(scores: Floats, rows: Rows) -> float:
    return float(-_log_probabilities(scores, rows)[rows.chosen].mean())


def _curve(scores: Floats, rows: Rows) -> list[list[float]]:
    """A rising polyline that turns scores into log-odds among a jump's candidates.

    One slope leaves the likeliest candidates too sure, so it bends where there are jumps enough.
    """
    bends = np.quantile(scores[rows.chosen], [0.1, 0.4, 0.7] if rows.chosen.sum() >= 300 else [])
    knots = np.unique(np.r_[-_FAR, bends, _FAR])

    def heights(slopes: Floats) -> Floats:
        return np.asarray(np.r_[0, np.cumsum(slopes * np.diff(knots))])

    start = np.ones(len(knots) - 1)
    best = minimize(
        lambda slopes: _surprise(np.interp(scores, knots, heights(slopes)), rows),
        start,
        bounds=[(0.05, 3)] * len(start),
        options={"eps": 1e-5, "ftol": 1e-6},
    )
    return [knots.tolist(), heights(best.x).tolist()]


def _ranks(scores: Floats, rows: Rows) -> Integers:
    """How many candidates come before the true one. Among equals, the nearer does."""
    own, place = scores[rows.chosen][rows.jump], np.flatnonzero(rows.chosen)[rows.jump]
    return np.bincount(
        rows.jump, (scores > own) | ((scores == own) & (np.arange(len(own)) < place))
    ).astype(int)


def _calibration(scores: Floats, rows: Rows) -> list[tuple[float, float, int]]:
    predicted = np.exp(_log_probabilities(scores, rows))
    bins = np.digitize(predicted, [0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7])
    return [
        (predicted[bins == b].mean(), rows.chosen[bins == b].mean(), (bins == b).sum())
        for b in np.unique(bins)
    ]


def _classification(
    score: Callable[[Rows], Floats], held: Rows, test: Rows, seed: int
) -> list[tuple[str, float, float, float]]:
    """True ends against sampled ones, at the threshold that was best for F1 in validation."""
    precision, recall, thresholds = precision_recall_curve(held.chosen, score(held))
    threshold = thresholds[
        (precision * recall / np.maximum(precision + recall, 1e-12))[:-1].argmax()
    ]
    scores, true = score(test), test.chosen
    said, levels = scores >= threshold, np.unique(scores, return_inverse=True)[1]

    def measures(weights: Floats) -> list[float]:
        positive, negative = (
            np.bincount(levels, weights * true),
            np.bincount(levels, weights * ~true),
        )
        area = positive @ (negative.cumsum() - negative / 2) / (positive.sum() * negative.sum())
        right, claimed, real = weights @ (said & true), weights @ said, positive.sum()
        return [area, right / max(claimed, 1), right / real, 2 * right / (claimed + real)]

    found = Bootstrap(test.columns[:, 0], seed, 200).of(measures)  # the first field is the user
    return [
        (name, *row) for name, row in zip(("AUC", "precision", "recall", "F1"), found, strict=True)
    ]
