"""Multiple instance learning: a label belongs to a bag, and not to any one instance in it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import pdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from salfast.kernels.outputs import require_memory
from salfast.learn import bags as core
from salfast.learn import storage
from salfast.learn.bags import Bags, Floats

_GAMMA_SAMPLE = 1500


class MILClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of bags. Each bag is an array of (instances, features).

    Args:
        method: "set_kernel" compares whole bags; "instance" describes a bag, as MILES does, by
            its nearest instance to each training instance; "both" averages their kernels.
        gamma: Of the RBF kernel between instances. By default 4 over the median squared distance.
        alpha: The strength of regularisation.
        scale: Whether features are standardised first.

    >>> bags = [[[0.0], [9.0]], [[1.0], [8.5]], [[0.5], [1.0]], [[0.0]]]
    >>> model = MILClassifier().fit(bags, ["yes", "yes", "no", "no"])
    >>> model.predict([[[0.2], [8.8], [0.7]]]).tolist()
    ['yes']
    >>> model.key_instances([[[0.2], [8.8], [0.7]]]).tolist()
    [1]
    """

    def __init__(
        self,
        method: str = "both",
        gamma: float | None = None,
        alpha: float = 0.03,
        scale: bool = True,
    ) -> None:
        self.method, self.gamma, self.alpha, self.scale = method, gamma, alpha, scale

    def fit(self, X: Sequence[ArrayLike], y: ArrayLike) -> Self:
        if self.method not in core.METHODS:
            raise ValueError(f"method: expected {', '.join(core.METHODS)}, got {self.method!r}")
        if not (0 < self.alpha < np.inf and (self.gamma is None or 0 < self.gamma < np.inf)):
            raise ValueError(f"alpha and gamma must be positive, got {self.alpha}, {self.gamma}")
        bags, labels = _checked(X, None), column_or_1d(y, warn=True)
        check_classification_targets(labels)
        if len(labels) != len(bags):
            raise ValueError(f"y: expected a label for each of {len(bags)} bags, got {len(labels)}")
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y: expected at least two classes, got 1 class")
        instances = np.concatenate(bags)
        require_memory(
            24 * len(bags) * (len(instances) + 3 * len(bags)), "fitting", "use fewer bags"
        )
        self.classes_, self.n_features_in_ = classes, instances.shape[1]
        self.mean_, spread = instances.mean(axis=0), instances.std(axis=0)
        varies = (np.ptp(instances, axis=0) > 1e-12 * abs(self.mean_)) & (spread > 0)
        self.scale_ = np.where(varies, spread, np.inf) if self.scale else np.ones_like(spread)
        self.instances_ = (instances - self.mean_) / self.scale_
        self.sizes_ = np.array([len(bag) for bag in bags])
        distances = pdist(self.instances_[:: 1 + len(instances) // _GAMMA_SAMPLE], "sqeuclidean")
        usual = np.median(distances[distances > 0]) if distances.any() else 1
        self.gamma_ = float(self.gamma or 4 / usual)

        training = self._bags(bags)
        targets = np.where(codes[:, None] == np.arange(len(classes)), 1.0, -1.0)
        targets = targets[:, 1:] if len(classes) == 2 else targets
        likenesses = list(map(training.likeness, self._training_bags()))
        model = core.fit(likenesses, training.extremes, targets, self.method, self.alpha)
        self.weights_, self.coef_, self.intercept_ = (
            np.hstack(model.weights),
            model.linear,
            model.bias,
        )
        return self

    def decision_function(self, X: Sequence[ArrayLike]) -> Floats:
        """(bags,), positive for the second class; or (bags, classes) if there are more."""
        check_is_fitted(self)
        bags = self._bags(_checked(X, self.n_features_in_))
        weights = np.split(self.weights_, np.cumsum(self.sizes_ + 1)[:-1], axis=1)
        model = core.Model(weights, self.coef_, self.intercept_)
        scores = model.scores(map(bags.likeness, self._training_bags()), bags.extremes)
        return np.asarray(scores[0] if len(scores) == 1 else scores.T)

    def predict(self, X: Sequence[ArrayLike]) -> NDArray[Any]:
        scores = self.decision_function(X)
        return np.asarray(
            self.classes_[scores.argmax(axis=1) if scores.ndim > 1 else 1 * (scores > 0)]
        )

    def instance_scores(self, X: Sequence[ArrayLike]) -> list[Floats]:
        """For each bag, the `decision_function` of each of its instances as a bag by itself."""
        bags = _checked(X, None)
        scores = self.decision_function(list(np.concatenate(bags)[:, None]))
        return np.split(scores, np.cumsum([len(bag) for bag in bags])[:-1])

    def key_instances(self, X: Sequence[ArrayLike]) -> NDArray[np.int64]:
        """In each bag, the instance that speaks most for the second class, or the predicted one."""
        scores = self.instance_scores(X)
        if len(self.classes_) > 2:
            best = self.decision_function(X).argmax(axis=1)
            scores = [each[:, column] for each, column in zip(scores, best, strict=True)]
        return np.array([each.argmax() for each in scores])

    def save(self, path: storage.AnyPath) -> None:
        """Writes one .npz file of plain arrays and JSON. It holds the training instances."""
        check_is_fitted(self)
        storage.save(self, path, {})

    @classmethod
    def load(cls, path: storage.AnyPath) -> Self:
        return storage.load(cls, path, {})

    def _bags(self, bags: list[Floats]) -> Bags:
        return Bags.of([(bag - self.mean_) / self.scale_ for bag in bags], self.gamma_)

    def _training_bags(self) -> list[Floats]:
        return np.split(self.instances_, np.cumsum(self.sizes_)[:-1])


def _checked(X: Sequence[ArrayLike], features: int | None) -> list[Floats]:
    bags = [np.asarray(bag, float) for bag in X]
    if not bags:
        raise ValueError("X: expected at least one bag")
    for number, bag in enumerate(bags):
        features = features or (bag.shape[1] if bag.ndim == 2 else None)
        if bag.ndim != 2 or not bag.size or bag.shape[1] != features:
            shape = f"(instances, {features or 'features'})"
            raise ValueError(f"bag {number}: expected the shape {shape}, got {bag.shape}")
        if not abs(bag).max() <= 1e100:
            raise ValueError(f"bag {number}: it holds NaN, or a number beyond ±1e100")
    return bags
