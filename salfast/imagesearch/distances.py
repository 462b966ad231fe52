"""The distances of the Customised system, as SciPy defines them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from salfast.errors import OptionError
from salfast.io.tables import plain as plain_name
from salfast.kernels.vectors import Codes, Floats

QUADRATIC = "euclidean", "seuclidean", "mahalanobis", "cosine", "correlation", "spearman"
METRICS = (*QUADRATIC, "cityblock", "minkowski", "chebyshev")
MOST_WHITENED = 8192
_OTHER_NAMES = {"manhattan": "cityblock", "chebychev": "chebyshev"}
_OTHER_NAMES |= dict.fromkeys(["standardisedeuclidean", "standardizedeuclidean"], "seuclidean")
_SAMPLE, _AT_ONCE = 20_000, 1024
Function = Callable[[Any], Floats]


def named(metric: str) -> str:
    name = _OTHER_NAMES.get(plain_name(metric), plain_name(metric))
    if name not in METRICS:
        raise OptionError(f"metric: expected one of {', '.join(METRICS)}, got {metric!r:.60}")
    return name


def plain(vectors: Floats, point: Floats, metric: str, p: float) -> Floats:
    """Every row's distance, for the metrics that no dot product gives."""
    from scipy.spatial.distance import cdist

    if not 1 <= p <= 50:
        raise OptionError(f"p: expected a number from 1 to 50, got {p}")
    if metric == "minkowski":  # SciPy calls pow for each element
        return _each(vectors, lambda rows: _norms(rows - point, p), (1 << 15) // len(point) + 1)
    return _each(vectors, lambda rows: cdist(point[None], rows, metric)[0], (1 << 18) // len(point))


class Quadratic:
    """A metric that takes one dot product for each row, once each row's own length is known."""

    def __init__(self, metric: str, vectors: Floats, codes: Codes) -> None:
        self._vectors, self._codes = vectors, codes
        self._angular = metric in ("cosine", "correlation", "spearman")
        self._map: Function = lambda x: x
        """After it the metric is the cosine; or Euclidean, and then it is linear and symmetric."""
        if metric == "mahalanobis" and vectors.shape[1] > MOST_WHITENED:
            raise OptionError(f"mahalanobis: it takes up to {MOST_WHITENED:,} dimensions")
        if metric in ("seuclidean", "mahalanobis"):
            sample = np.asarray(vectors[:: 1 + len(vectors) // _SAMPLE], float)
            spread = sample.std(axis=0, ddof=len(sample) > 1)
            scales = np.divide(
                1, spread, out=np.zeros_like(spread), where=spread > 1e-9 * spread.max()
            )
            whitening = _whitening(sample) if metric == "mahalanobis" else None
            self._map = lambda x: x * scales if whitening is None else x @ whitening
        elif metric == "correlation":
            self._map = lambda x: x - x.mean(axis=-1, keepdims=True)
        origin = 0 if self._angular else codes.centre
        if metric == "euclidean":
            self._squares = codes.squares[: codes.count]
        elif metric == "spearman":  # the ranks get codes of their own
            self._map, self._squares = _ranks, np.ones(1, np.float32)
            self._codes = Codes.of(_each(vectors, lambda rows: _ranks(rows).astype(np.float16)))
        else:
            self._squares = _each(
                vectors, lambda rows: (self._map(rows - origin) ** 2).sum(axis=1)
            ).astype(np.float32)

    def scores(self, point: Floats, threads: int | None) -> tuple[Floats, Function, Function]:
        """Rough scores of all rows, exact ones of some, and the way from scores to distances."""
        codes, mapped = self._codes, self._map
        if self._angular:
            way = _unit(mapped(point))
            dots = codes.dot(way, threads=threads) + np.float32(codes.centre @ way)
            return (
                dots / np.sqrt(self._squares).clip(1e-30),
                lambda rows: _unit(mapped(np.asarray(self._vectors[rows], float))) @ way,
                lambda s: 1 - s,
            )
        way = mapped(point - codes.centre)
        rough = codes.dot(2 * mapped(way), threads=threads) - self._squares - np.float32(way @ way)
        return (
            rough,
            lambda rows: -(mapped(self._vectors[rows] - point) ** 2).sum(axis=1),
            lambda s: np.sqrt(-s),
        )


def _whitening(sample: Floats) -> Floats:
    """With fewer images than dimensions the covariance has no inverse, so it is shrunk."""
    from sklearn.covariance import ledoit_wolf

    values, axes = np.linalg.eigh(
        ledoit_wolf(sample)[0] if len(sample) > 2 else np.eye(sample.shape[1])
    )
    return np.asarray(axes / np.sqrt(values.clip(1e-9 * values.max() or 1)) @ axes.T)


def _norms(gaps: Floats, p: float) -> Floats:
    np.abs(gaps, out=gaps)
    if p == 3:  # the default
        return np.asarray(np.cbrt(np.einsum("ij,ij,ij->i", gaps, gaps, gaps)))
    largest = gaps.max(axis=1).clip(1e-300)  # so that no power overflows
    return np.asarray(largest * np.linalg.norm(gaps / largest[:, None], p, axis=1))


def _ranks(x: Floats) -> Floats:
    from scipy.stats import rankdata

    return _unit(rankdata(x, axis=-1) - (x.shape[-1] + 1) / 2)


def _unit(x: Floats) -> Floats:
    return np.asarray(x / np.linalg.norm(x, axis=-1, keepdims=True).clip(1e-300))


def _each(vectors: Floats, measure: Function, step: int = _AT_ONCE) -> Floats:
    parts = (
        np.asarray(vectors[start : start + step], float) for start in range(0, len(vectors), step)
    )
    return np.concatenate([measure(part) for part in parts])
