"""scikit-learn's random forest as plain arrays, tuned on its out-of-bag rows.

A tree that is limited to a depth is the top of one that is not. So one forest, read at several
depths, stands for all of them, and its out-of-bag rows stand for the inner folds.

Targets are class numbers from 0 if their type is integer, and quantities if it is not.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import ParameterGrid

Array = NDArray[Any]
Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees. A leaf is its own left and right child."""

    roots: Array
    feature: Array
    threshold: Array
    left: Array
    right: Array
    value: Array
    """(nodes, classes) shares, or (nodes, 1) means."""
    depth: int
    medians: Array
    """Of the training rows; they stand in for missing values."""

    def predict(self, X: Array) -> Array:
        """(rows, classes) probabilities, or (rows, 1) quantities."""
        blocks = np.array_split(X, len(X) // 1000 + 1)
        return np.concatenate([self.at_depths(block, [None])[0] for block in blocks])

    def at_depths(
        self, X: Array, depths: Sequence[int | None], voters: Array | None = None
    ) -> list[Array]:
        """`predict` with the trees cut at each depth. `voters` (trees, rows) picks the trees."""
        voters = np.ones((len(self.roots), len(X)), bool) if voters is None else voters
        trees, rows = np.nonzero(voters)
        counts = voters.sum(axis=0)[:, None]
        levels = [self.depth if depth is None else min(depth, self.depth) for depth in depths]
        found = {}
        for level, nodes in enumerate(self.descend(_filled(X, self.medians), trees, rows)):
            if level in levels:
                sums = np.transpose([np.bincount(rows, v, len(X)) for v in self.value[nodes].T])
                prior = self.value[self.roots].mean(axis=0)
                found[level] = np.where(counts, sums / counts.clip(1), prior)
        return [found[level] for level in levels]

    def descend(
        self, X: Array, trees: Array, rows: Array, swap: tuple[int, Array] | None = None
    ) -> Iterator[Array]:
        """Where each pair of tree and row is at each depth.

        `swap` is a feature, and for each pair the row from which to take its value.
        """
        nodes = self.roots[trees]
        yield nodes
        for _ in range(self.depth):
            feature = self.feature[nodes]
            source = rows if swap is None else np.where(feature == swap[0], swap[1], rows)
            goes_left = X[source, feature] <= self.threshold[nodes]
            nodes = np.where(goes_left, self.left[nodes], self.right[nodes])
            yield nodes


class Grown(NamedTuple):
    forest: Forest
    unseen: Array
    """(trees, rows): which rows each tree did not draw."""
    estimator: Any


def grow(X: Array, y: Array, trees: int, seed: int, **parameters: Any) -> Grown:
    """Fits scikit-learn's forest with these `parameters`. X may hold NaN."""
    known = np.where(np.isnan(X).all(axis=0), 0, X)
    medians = (np.nanmedian if np.isnan(known).any() else np.median)(known, axis=0)
    kind = RandomForestClassifier if is_classes(y) else RandomForestRegressor
    estimator = kind(trees, random_state=seed, **parameters)
    with sklearn.config_context(assume_finite=True):
        estimator.fit(_filled(X, medians), y)
    unseen = np.ones((trees, len(X)), bool)
    unseen[np.arange(trees)[:, None], estimator.estimators_samples_] = False

    parts = [tree.tree_ for tree in estimator.estimators_]
    sizes = [part.node_count for part in parts]
    roots = np.cumsum([0, *sizes[:-1]])
    feature, threshold, left, right, value = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("feature", "threshold", "children_left", "children_right", "value")
    )
    value = value[:, 0]
    if is_classes(y):  # a class may be absent
        value = value @ np.eye(y.max() + 1)[estimator.classes_]
    own, offsets = np.arange(len(left)), np.repeat(roots, sizes)
    left, right = (np.where(c < 0, own, c + offsets).astype(np.int32) for c in (left, right))
    depth = max(part.max_depth for part in parts)
    feature = feature.clip(0).astype(np.int32)
    forest = Forest(roots, feature, threshold, left, right, value, depth, medians)
    return Grown(forest, unseen, estimator)


class Tuning(NamedTuple):
    best: int
    """The first of `ParameterGrid(grid)` that does best out of bag."""
    predictions: Array
    """(candidates, new rows): classes or quantities."""


def tune(X: Array, y: Array, new: Array, grid: Grid, trees: int, seed: int) -> Tuning:
    """Searches the grid on X and y alone, and predicts the `new` rows with every candidate."""
    candidates = list(ParameterGrid(grid))
    alike: dict[str, list[int]] = {}
    for number, candidate in enumerate(candidates):
        ignored = ("max_depth", "max_features") if X.shape[1] == 1 else ("max_depth",)
        alike.setdefault(repr(candidate | dict.fromkeys(ignored)), []).append(number)
    scores, predictions = np.empty(len(candidates)), np.empty((len(candidates), len(new)), y.dtype)
    for numbers in alike.values():
        depths = [candidates[number].get("max_depth") for number in numbers]
        deepest = None if None in depths else max(depths)
        parameters = candidates[numbers[0]] | {"max_depth": deepest}
        forest, unseen, _ = grow(X, y, trees, seed, **parameters)
        voters = np.hstack([unseen, np.ones((trees, len(new)), bool)])
        outputs = forest.at_depths(np.vstack([X, new]), depths, voters)
        for number, output in zip(numbers, outputs, strict=True):
            decided = decide(output, y)
            scores[number] = merit(decided[: len(X)], y).mean()
            predictions[number] = decided[len(X) :]
    return Tuning(int(scores.argmax()), predictions)


def out_of_bag(X: Array, y: Array, trees: int, seed: int, **parameters: Any) -> Array:
    """Each row's probabilities or quantity, from the trees that did not draw it."""
    forest, unseen, _ = grow(X, y, trees, seed, **parameters)
    return forest.at_depths(X, [None], unseen)[0]


def permutation_importance(grown: Grown, X: Array, y: Array, seed: int) -> Array:
    """Breiman's: the mean `merit` that a tree loses out of bag when a feature is shuffled."""
    forest, rng = grown.forest, np.random.default_rng(seed)
    X = _filled(X, forest.medians)
    trees, rows = np.nonzero(grown.unseen)
    donors = rows[np.lexsort((rng.random(len(rows)), trees))]
    splits = np.flatnonzero(forest.left != np.arange(len(forest.left)))
    uses = np.zeros((X.shape[1], len(forest.roots)), bool)
    uses[forest.feature[splits], np.searchsorted(forest.roots, splits, "right") - 1] = True

    def merits(pairs: Array, feature: int) -> Array:
        *_, leaves = forest.descend(X, trees[pairs], rows[pairs], (feature, donors[pairs]))
        return merit(decide(forest.value[leaves], y), y[rows[pairs]])

    intact = merits(np.arange(len(rows)), -1)
    losses = np.zeros(X.shape[1])
    for feature, used in enumerate(uses):
        pairs = np.flatnonzero(used[trees])
        losses[feature] = (intact[pairs] - merits(pairs, feature)).sum() / len(rows)
    return losses


def is_classes(y: Array) -> bool:
    return y.dtype.kind == "i"


def decide(output: Array, y: Array) -> Array:
    """The likeliest class, or the quantity, according to the kind of `y`."""
    return np.asarray(output.argmax(axis=-1) if is_classes(y) else output[..., 0])


def merit(predicted: Array, y: Array) -> Array:
    """For each row, 1 if the class is right, or the negative of the squared error."""
    return np.asarray(predicted == y if is_classes(y) else -((predicted - y) ** 2), float)


def _filled(X: Array, medians: Array) -> Array:
    return np.where(np.isnan(X), medians, X).astype(np.float32)  # as scikit-learn's trees see it
