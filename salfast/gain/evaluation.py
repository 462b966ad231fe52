"""Can these features predict who learns? Every score beside its baselines and its uncertainty."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.model_selection import ParameterGrid
from threadpoolctl import threadpool_limits

from salfast.errors import InputError
from salfast.gain import measures
from salfast.gain.matrix import Encoding, Features, as_table, refuse_leaks
from salfast.gain.model import GainModel
from salfast.gain.outcome import CLASSES, TARGETS, Maximum, Outcome, outcome_of
from salfast.gain.validation import Design, Settings, Validated
from salfast.learn import forest
from salfast.learn.forest import Array
from salfast.learn.statistics import Bootstrap

ALPHA = 0.05
#: No measure of a session is this close to a test score. The study's own columns get less trust.
COPY_LIMIT = 0.99
#: The final forest has this many times the trees, so that its importances settle.
FINAL_SIZE = 5
_IN_WORDS = {
    "majority class": "always guessing the largest class",
    "mean": "always guessing the mean",
    "pre-test only": "knowing only the pre-test",
    "topic only": "knowing only the topic",
}


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Scores are fractions. Those of the other kind, classes or regression, are None."""

    name: str
    measure: str
    """"accuracy", or "R2" for a regression: what the next fields hold."""
    score: float
    interval: tuple[float, float]
    baselines: dict[str, float]
    margins: dict[str, tuple[float, float, float]]
    """Over each baseline, with the 95% interval of the difference."""
    optimistic: float
    """By the paper's procedure."""
    p_value: float
    p_adjusted: float
    """For all the feature sets that were compared."""
    beats_baselines: bool
    verdict: str
    scores: pl.DataFrame
    """model, measure, value, low, high and p: every measure, for the baselines too."""
    confusion: Array | None
    """(true, predicted), the mean over the repetitions."""
    importances: pl.DataFrame
    """feature, impurity and permutation, the most important first."""
    predictions: Array
    """(repeats, participants), each made without that participant."""
    outcome: Outcome
    folds: int
    parameters: dict[str, Any]
    """Of the final forest."""
    model: GainModel

    @property
    def accuracy(self) -> float | None:
        return None if self.confusion is None else self.score

    @property
    def r2(self) -> float | None:
        return self.score if self.confusion is None else None

    @property
    def majority(self) -> float | None:
        return self.baselines.get("majority class")

    @property
    def pre_test(self) -> float:
        return self.baselines["pre-test only"]

    @property
    def class_sizes(self) -> dict[str, int]:
        sizes = np.bincount(self.outcome.classes, minlength=len(CLASSES))
        return dict(zip(CLASSES, sizes.tolist(), strict=True))

    def __repr__(self) -> str:
        return f"<Evaluation: {self.verdict}>"


def evaluate(
    features: Features,
    pre: ArrayLike,
    post: ArrayLike,
    *,
    target: str = "gain",
    topics: Iterable[Any] | None = None,
    max_score: Maximum = None,
    **settings: Any,
) -> Evaluation:
    """Tests whether a random forest can predict knowledge gain from `features`, and fits one.

    Args:
        features: A table or an array with a row for each participant. Text is a category, missing
            values get the training median, and a column `participant` is no feature.
        pre, post: The test scores, in the same order.
        target: "gain", "normalised" or "post".
        topics: Each participant's, if the study has several.
        max_score: The test's; or one for each participant, or a mapping from topic.
        settings: Those of `Settings`, such as `regression`, `repeats`, `procedure` and `seed`.
    """
    sets = {"features": features}
    found = compare(sets, pre, post, target=target, topics=topics, max_score=max_score, **settings)
    return found["features"]


def compare(
    sets: Mapping[str, Features],
    pre: ArrayLike,
    post: ArrayLike,
    *,
    target: str = "gain",
    topics: Iterable[Any] | None = None,
    max_score: Maximum = None,
    progress: Callable[[str], None] | None = None,
    **settings: Any,
) -> dict[str, Evaluation]:
    """`evaluate` for several named sets of features, allowing for the luck of the best one."""
    stage = progress or (lambda name: None)
    design = Design(outcome_of(pre, post, target, topics, max_score), Settings(**settings))
    inputs = {name: _checked(features, design.outcome) for name, features in sets.items()}
    if not inputs:
        raise InputError("features", "there is no set to evaluate")
    with threadpool_limits(1):
        stage("evaluating the baselines")
        baselines = design.baselines()
        validated, nulls = {}, {}
        for number, (name, (_, X)) in enumerate(inputs.items(), 1):
            stage(f"evaluating {name} ({number} of {len(inputs)})")
            validated[name] = design.cross_validate(X)
            nulls[name] = _statistics(design, design.permuted(X))
        stage("fitting")
        luckiest = np.max([null[:, 0] for null in nulls.values()], axis=0)
        common = _Common(design, baselines, luckiest, len(inputs))
        return {
            name: common.conclude(name, *inputs[name], validated[name], nulls[name])
            for name in inputs
        }


def best_of(evaluations: Iterable[Evaluation]) -> Evaluation:
    """The one with the best score, among those that beat the baselines if any does."""
    return max(evaluations, key=lambda found: (found.beats_baselines, found.score))


def _checked(features: Features, outcome: Outcome) -> tuple[Encoding, Array]:
    table = as_table(features)
    if len(table) != len(outcome.values):
        raise InputError("features", f"{len(table)} rows for {len(outcome.values)} pairs of scores")
    if "participant" in table.columns and (twice := table["participant"].is_duplicated()).any():
        names = ", ".join(map(str, table["participant"].filter(twice).unique().sort()))
        raise InputError("features", f"several rows for one participant: {names}")
    refuse_leaks(table, outcome, COPY_LIMIT, "features")
    encoding = Encoding.of(table)
    return encoding, encoding.apply(table)


def _statistics(design: Design, outputs: Array) -> Array:
    """(orders, measures), with larger always better."""
    rows = []
    for output, y in zip(outputs, design.y[design.orders], strict=True):
        row = measures.measure(forest.decide(output, y)[None], y)[0]
        if forest.is_classes(y):
            # Accuracies often tie, which would make p too large. The probabilities settle it.
            row += 1e-9 * output[np.arange(len(y)), y].mean()
        rows.append(row)
    signs = [-1 if name in measures.SMALLER_IS_BETTER else 1 for name in measures.names_for(y)]
    return np.asarray(np.multiply(rows, signs))


class _Common:
    """What the evaluations of one comparison share."""

    def __init__(
        self, design: Design, baselines: dict[str, Array], luckiest: Array, sets: int
    ) -> None:
        self.design, self.baselines, self.luckiest, self.sets = design, baselines, luckiest, sets
        self.bootstrap = Bootstrap(np.arange(len(design.y)), design.settings.seed)
        self.tables = [self._scores(name, predicted) for name, predicted in baselines.items()]

    def conclude(
        self, name: str, encoding: Encoding, X: Array, validated: Validated, null: Array
    ) -> Evaluation:
        settings, y, outcome = self.design.settings, self.design.y, self.design.outcome
        predicted = validated.paper if settings.procedure == "paper" else validated.nested
        p = (null >= null[0]).mean(axis=0)
        p_adjusted = float((self.luckiest >= null[0, 0]).mean())
        scores = self._scores(name, predicted).with_columns(p=p)
        _, measure, score, low, high, _ = scores.row(0)
        baselines = {table["model"][0]: table["value"][0] for table in self.tables}
        margins = self._margins(predicted)
        beats = p_adjusted < ALPHA and all(margin[1] > 0 for margin in margins.values())
        verdict = self._verdict(name, score, baselines, p_adjusted, beats)

        choice = validated.paper_choice
        if settings.procedure == "nested":
            choice = forest.tune(X, y, X[:0], settings.grid, settings.trees, settings.seed).best
        parameters = ParameterGrid(settings.grid)[choice]
        grown = forest.grow(X, y, FINAL_SIZE * settings.trees, settings.seed, **parameters)
        shuffled = forest.permutation_importance(grown, X, y, settings.seed)
        importances = {
            "feature": encoding.names,
            "impurity": grown.estimator.feature_importances_,
            "permutation": shuffled / y.var() if settings.regression else shuffled,
        }
        cuts, confusion = None, None
        if not settings.regression:
            cuts = list(outcome.cuts)
            confusion = measures.confusion(predicted, y, np.ones(len(y))).mean(axis=0)
        return Evaluation(
            name=name,
            measure=measure,
            score=score,
            interval=(low, high),
            baselines=baselines,
            margins=margins,
            optimistic=float(measures.measure(validated.paper, y)[:, 0].mean()),
            p_value=float(p[0]),
            p_adjusted=p_adjusted,
            beats_baselines=beats,
            verdict=verdict,
            scores=pl.concat([scores, *self.tables], how="diagonal"),
            confusion=confusion,
            importances=pl.DataFrame(importances).sort(
                "impurity", descending=True, maintain_order=True
            ),
            predictions=predicted,
            outcome=outcome,
            folds=self.design.folds,
            parameters=parameters,
            model=GainModel(grown.forest, encoding, outcome.target, cuts, beats, verdict),
        )

    def _scores(self, model: str, predicted: Array) -> pl.DataFrame:
        y = self.design.y
        found = self.bootstrap.of(lambda weights: measures.measure(predicted, y, weights).mean(0))
        rows = [(model, m, *each) for m, each in zip(measures.names_for(y), found, strict=True)]
        return pl.DataFrame(rows, ["model", "measure", "value", "low", "high"], orient="row")

    def _margins(self, predicted: Array) -> dict[str, tuple[float, float, float]]:
        y = self.design.y
        unit = y.var() if self.design.settings.regression else 1
        return {
            name: self.bootstrap.mean(
                (forest.merit(predicted, y) - forest.merit(other, y)).mean(axis=0) / unit
            )
            for name, other in self.baselines.items()
        }

    def _verdict(
        self, name: str, score: float, baselines: dict[str, float], p: float, beats: bool
    ) -> str:
        settings, rival = self.design.settings, max(baselines, key=baselines.__getitem__)
        subject = "Prediction"
        if settings.procedure == "paper":
            subject = "By the paper's optimistic procedure, prediction"
        fails = "does not clearly beat" if score > baselines[rival] else "does not beat"
        model = "the forest" if name == "features" else f"the forest on {name}"
        figures = f"is right for {score:.1%} of participants, against {baselines[rival]:.1%}"
        if settings.regression:
            figures = f"reaches an R² of {score:z.2f}, against {baselines[rival]:z.2f}"
        allowance = f", allowing for {self.sets} sets of features" * (self.sets > 1)
        return (
            f"{subject} of {TARGETS[self.design.outcome.target]} {'beats' if beats else fails} the "
            f"baselines: {model} {figures} for {_IN_WORDS[rival]} (p = {p:.2g}{allowance})."
        )
