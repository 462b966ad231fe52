"""Ranking vectors from labels: the one engine of all three systems."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from salfast.errors import OptionError
from salfast.imagesearch import distances
from salfast.kernels.device import choose_gpu, real_array, to_host
from salfast.kernels.vectors import Codes, Floats, best

Rows = NDArray[np.int64]
Ranking = tuple[Rows, NDArray[np.float64]]
#: A plane that had to fit one wrong label would turn away from all the others.
C = {"rbf": 10, "linear": 1}
MOST_LABELS = 5000
#: Two images are near-duplicates within this share of the usual squared distance between two.
DUPLICATE = 0.11
_VARIETY = 0.3
_POOL = 5


@dataclass(frozen=True)
class Model:
    """score(x) = bias + Σ weight × kernel(point, x), with x·point if gamma is None."""

    points: Floats
    weights: Floats
    bias: float
    gamma: float | None
    separates: bool
    """Whether it learned from labels of both kinds, so that a score of 0 is its boundary."""

    def __call__(self, vectors: Floats) -> Floats:
        vectors = np.asarray(vectors, float)
        if self.gamma is None:
            return np.asarray(vectors @ (self.weights @ self.points) + self.bias)
        return np.asarray(
            np.exp(-self.gamma * _squared(vectors, self.points)) @ self.weights + self.bias
        )


class Index:
    """Rows of vectors. `threads` is for the scan, and may be set."""

    def __init__(self, vectors: Floats, codes: Codes, threads: int | None = None) -> None:
        self.vectors, self.codes, self.threads = vectors, codes, threads
        self._metrics: dict[str, distances.Quadratic] = {}

    @classmethod
    def from_vectors(
        cls, vectors: ArrayLike, *, threads: int | None = None, device: str | None = None
    ) -> Self:
        """(n, dimensions), which is not copied and may be memory-mapped.

        With `device`, or vectors on a GPU, their codes are kept and scanned there. The best are
        scored again on the host, which gets a copy of such vectors.
        """
        gpu, array = choose_gpu(device, vectors), real_array("vectors", vectors)
        return cls(array, Codes.of(array, device=gpu.name if gpu else "cpu"), threads)

    def __len__(self) -> int:
        return len(self.vectors)

    @cached_property
    def gamma(self) -> float:
        """Of the RBF kernel: one over the mean squared distance from the centre."""
        return 1 / (float(self.codes.squares[: len(self)].mean(dtype=float)) or 1)

    def rank(
        self,
        relevant: Iterable[int],
        irrelevant: Iterable[int] = (),
        k: int = 20,
        *,
        kernel: str = "rbf",
    ) -> Ranking:
        """The `k` unlabelled rows with the best scores, and those scores.

        >>> index = Index.from_vectors([[0.0], [1.0], [2.0], [8.0], [9.0]])
        >>> index.rank([0], [4], k=2)[0].tolist()
        [1, 2]
        """
        yes, no = self._rows("relevant", relevant), self._rows("irrelevant", irrelevant)
        return self.top(self.fit(yes, no, kernel=kernel), k, np.union1d(yes, no))

    def fit(
        self,
        relevant: Iterable[int],
        irrelevant: Iterable[int] = (),
        *,
        kernel: str = "rbf",
        examples: Floats | None = None,
    ) -> Model:
        """An SVM; with labels of one kind, the mean likeness to them. `examples` are further
        relevant vectors. A row with both labels has none, unless no relevant one would be left.
        """
        if kernel not in C:
            raise OptionError(f"kernel: expected rbf or linear, got {kernel!r}")
        yes, no = self._rows("relevant", relevant), self._rows("irrelevant", irrelevant)
        own = np.empty((0, self.vectors.shape[1])) if examples is None else to_host(examples)
        sure = np.setdiff1d(yes, no)
        yes, no = sure if len(sure) + len(own) else yes, np.setdiff1d(no, yes)
        points = np.vstack([own, self.vectors[yes], self.vectors[no]], dtype=float)
        signs = np.repeat([1, -1], [len(own) + len(yes), len(no)])
        if not 0 < len(points) <= MOST_LABELS:
            raise OptionError(f"expected 1 to {MOST_LABELS:,} labels, got {len(points):,}")
        gamma, centred = self.gamma if kernel == "rbf" else None, points - self.codes.centre
        separates = bool(signs[0] != signs[-1])
        weights, bias = signs / len(signs), 0.0
        if separates:
            from sklearn.svm import SVC

            gram = (
                np.exp(-gamma * _squared(points, points))
                if gamma
                else self.gamma * centred @ centred.T
            )
            svm = SVC(C=C[kernel], kernel="precomputed", class_weight="balanced").fit(gram, signs)
            points, centred = points[svm.support_], centred[svm.support_]
            weights, bias = svm.dual_coef_[0], float(svm.intercept_[0])
        if gamma:
            return Model(points, weights, bias, gamma, separates)
        normal = self.gamma * weights @ centred
        return Model(normal[None], np.ones(1), bias - normal @ self.codes.centre, None, separates)

    def top(self, model: Model, k: int = 20, exclude: Iterable[int] = ()) -> Ranking:
        rough, shift = self._scan(model)
        rows, scores = self._best(rough, lambda rows: model(self.vectors[rows]) - shift, k, exclude)
        return rows, scores + shift

    def uncertain(self, model: Model, count: int, exclude: Iterable[int] = ()) -> Rows:
        """Rows that the model is least sure of, and that differ from each other.

        A model without a boundary knows least about the rows that it ranks best.
        """
        rough, shift = self._scan(model)
        doubt: Callable[[Floats], Floats] = (
            (lambda s: -abs(s)) if model.separates else (lambda s: s)
        )
        rough = doubt(rough + np.float32(shift))
        found = self._best(
            rough, lambda rows: doubt(model(self.vectors[rows])), 2 * _POOL * count, exclude
        )
        return self.varied(*found, count, 2 * _VARIETY)[0]

    def results(self, model: Model, k: int, exclude: Iterable[int] = ()) -> Ranking:
        """`top`, varied and without near-duplicates."""
        pool, exclude = _POOL * k, list(exclude)
        while True:
            rows, scores = self.top(model, pool, exclude)
            found = self.varied(rows, scores, k)
            if len(found[0]) == k or len(rows) < pool or pool > 5000:
                return found
            pool *= 8

    def varied(self, rows: Rows, scores: Floats, k: int, variety: float = _VARIETY) -> Ranking:
        """Maximal marginal relevance: each next row trades score for being unlike those before."""
        if not len(rows):
            return rows, scores
        points = np.asarray(self.vectors[rows], float) - self.codes.centre
        squares = np.einsum("ij,ij->i", points, points)
        merit = (scores - scores.min()) / (np.ptp(scores) or 1)
        nearest, chosen = np.full(len(rows), np.inf), list[int]()
        while len(chosen) < k and (open_ := nearest > DUPLICATE).any():
            chosen.append(
                int(np.where(open_, merit - variety * np.exp(-2 * nearest), -np.inf).argmax())
            )
            apart = squares + squares[chosen[-1]] - 2 * points @ points[chosen[-1]]
            nearest = np.minimum(nearest, apart * self.gamma / 2)
        return rows[chosen], scores[chosen]

    def nearest(
        self,
        query: ArrayLike,
        k: int = 20,
        metric: str = "euclidean",
        *,
        p: float = 3,
        exclude: Iterable[int] = (),
    ) -> Ranking:
        """The rows closest to a vector by one of `distances.METRICS`, and their distances."""
        point, metric = np.asarray(to_host(query), float), distances.named(metric)
        if point.shape != self.vectors.shape[1:] or not np.isfinite(point).all():
            raise OptionError(
                f"query: expected {self.vectors.shape[1]} finite numbers, got {point.shape}"
            )
        if metric in distances.QUADRATIC:
            if metric not in self._metrics:
                self._metrics[metric] = distances.Quadratic(metric, self.vectors, self.codes)
            rough, exact, finish = self._metrics[metric].scores(point, self.threads)
            rows, scores = self._best(rough, exact, k, exclude)
            return rows, finish(scores)
        closeness = -distances.plain(self.vectors, point, metric, p)
        rows, scores = self._best(closeness, closeness.__getitem__, k, exclude)
        return rows, -scores

    def _scan(self, model: Model) -> tuple[Floats, float]:
        """Rough scores, and a constant to add, which could drown them in float32."""
        if model.gamma is None:
            return self.codes.dot(model.points[0], threads=self.threads), float(
                model(self.codes.centre)
            )
        return self.codes.kernel_sum(
            model.points, model.weights, model.gamma, threads=self.threads
        ), model.bias

    def _best(
        self, rough: Floats, exact: Callable[[Rows], Floats], k: int, exclude: Iterable[int]
    ) -> Ranking:
        if not isinstance(k, int | np.integer) or k < 1:
            raise OptionError(f"k: expected a whole number from 1, got {k!r}")
        rough[self._rows("exclude", exclude)] = -np.inf
        return best(rough, exact, int(k))

    def _rows(self, name: str, given: Iterable[Any] | None) -> Rows:
        rows = np.array([] if given is None else list(to_host(given)))
        if rows.size and (
            rows.ndim != 1
            or rows.dtype.kind not in "iu"
            or not 0 <= rows.min() <= rows.max() < len(self)
        ):
            raise OptionError(
                f"{name}: expected row numbers from 0 to {len(self) - 1}, got {given!r:.80}"
            )
        return np.unique(rows.astype(np.int64))


def _squared(a: Floats, b: Floats) -> Floats:
    a, b = a - b[0], b - b[0]  # far from the origin, the sum below would lose its digits
    return np.asarray(
        (np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * a @ b.T).clip(0)
    )
