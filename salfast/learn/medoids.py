"""k-medoids on a matrix of distances."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data


class KMedoids(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters around `n_clusters` of the points themselves, by FasterPAM.

    `fit` takes a symmetric matrix of distances, which need not be a metric.
    `predict` takes the distances of new points to those that were
    fitted. `init` is "random" or the rows of the first medoids.

    Attributes: `medoid_indices_`, `labels_`, `inertia_` (the sum of the distances to the medoids)
    and `n_iter_` (passes over the data).

    >>> line = np.array([0, 1, 2, 10, 11, 12])
    >>> sorted(KMedoids(2).fit(np.abs(line[:, None] - line)).medoid_indices_.tolist())
    [1, 4]
    """

    metric = "precomputed"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "random",
        max_iter: int = 100,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        from salfast.kernels.medoids import swap_medoids

        matrix = self._checked(X, reset=True)
        n = len(matrix)
        if matrix.shape != (n, n):
            raise ValueError(f"X: expected a square matrix of distances, got shape {matrix.shape}")
        check_scalar(self.n_clusters, "n_clusters", (int, np.integer), min_val=1)
        check_scalar(self.max_iter, "max_iter", (int, np.integer), min_val=1)
        if self.n_clusters > n:
            raise ValueError(f"n_clusters={self.n_clusters} is more than n_samples={n}")
        if isinstance(self.init, str) and self.init == "random":
            start = check_random_state(self.random_state).choice(n, self.n_clusters, replace=False)
        elif (
            np.shape(start := np.asarray(self.init)) != (self.n_clusters,)
            or start.dtype.kind not in "iu"
        ):
            raise ValueError(
                f"init: expected 'random' or {self.n_clusters} rows, got {self.init!r}"
            )
        found = swap_medoids(np.ascontiguousarray(matrix), start, self.max_iter)
        self.medoid_indices_, self.labels_, self.inertia_, self.n_iter_ = found
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        check_is_fitted(self)
        return np.asarray(self._checked(X, reset=False)[:, self.medoid_indices_].argmin(axis=1))

    def _checked(self, X: ArrayLike, reset: bool) -> NDArray[Any]:
        return np.asarray(validate_data(self, X, dtype=[np.float64, np.float32], reset=reset))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = True
        return tags
