"""k-medoids by eager swaps: FasterPAM (Schubert and Rousseeuw), with a branch-free inner loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])


def _compiled(function: F) -> F:
    options = {"nogil": True, "fastmath": {"reassoc", "nsz", "nnan"}}  # the caller rules out NaN
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable
        return cast(F, numba.njit(**options)(function))


def swap_medoids(
    distances: NDArray[Any], start: NDArray[np.int64], max_passes: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], float, int]:
    """Swaps medoids for other points while that lowers the sum of distances to the nearest one.

    `distances` is square, C-contiguous and finite; [m, i] is the cost of giving point i to medoid
    m. Returns the medoids, each point's cluster, the sum, and the passes over the data.
    """
    n, medoids = len(distances), np.array(start, np.int64)
    if distances.shape != (n, n) or not 0 < len(np.unique(medoids)) == len(medoids):
        raise ValueError("expected a square matrix and distinct medoids")
    if medoids.min() < 0 or medoids.max() >= n:
        raise ValueError("start: expected row numbers of the matrix")
    if len(medoids) == 1:
        sums = distances.sum(axis=1, dtype=np.float64)
        return np.array([sums.argmin()]), np.zeros(n, np.int64), float(sums.min()), 1

    nearest, second = np.empty((2, n), distances.dtype)
    labels, runners_up = np.empty((2, n), np.int64)
    _assign_all(distances, medoids, nearest, second, labels, runners_up)
    tried, unchanged = 0, 0
    while unchanged < n and tried < max_passes * n:  # short calls leave room for Ctrl-C
        count = min(max((1 << 25) // n, 1), max_passes * n - tried)
        tried, unchanged = _try_swaps(
            distances, medoids, nearest, second, labels, runners_up, tried, count, unchanged
        )
    labels[medoids] = np.arange(len(medoids))  # among equal points, each medoid keeps itself
    return medoids, labels, float(nearest.sum(dtype=np.float64)), -(-tried // n)


@_compiled
def _assign(
    distances: Any, medoids: Any, nearest: Any, second: Any, labels: Any, runners_up: Any, i: int
) -> None:
    best, other = (0, 1) if distances[medoids[0], i] <= distances[medoids[1], i] else (1, 0)
    for m in range(2, len(medoids)):
        if distances[medoids[m], i] < distances[medoids[best], i]:
            best, other = m, best
        elif distances[medoids[m], i] < distances[medoids[other], i]:
            other = m
    nearest[i], second[i] = distances[medoids[best], i], distances[medoids[other], i]
    labels[i], runners_up[i] = best, other


@_compiled
def _assign_all(
    distances: Any, medoids: Any, nearest: Any, second: Any, labels: Any, runners_up: Any
) -> None:
    for i in range(len(labels)):
        _assign(distances, medoids, nearest, second, labels, runners_up, i)


@_compiled
def _group(labels: Any, order: Any, bounds: Any) -> None:
    """Sorts the points by cluster, so that each cluster's sum needs no scattered writes."""
    bounds[:] = 0
    for label in labels:
        bounds[label + 2] += 1
    for m in range(2, len(bounds)):
        bounds[m] += bounds[m - 1]
    for i in range(len(labels)):
        order[bounds[labels[i] + 1]] = i
        bounds[labels[i] + 1] += 1


@_compiled
def _try_swaps(
    distances: Any, medoids: Any, nearest: Any, second: Any, labels: Any, runners_up: Any,
    tried: int, count: int, unchanged: int,
) -> tuple[int, int]:  # fmt: skip
    n, k = len(labels), len(medoids)
    order, bounds, losses = (
        np.empty(n, np.uint32),
        np.empty(k + 2, np.uint32),
        np.empty_like(nearest),
    )
    _group(labels, order, bounds)
    for _ in range(count):
        if unchanged >= n:
            break
        candidate, tried, unchanged = tried % n, tried + 1, unchanged + 1
        row, gain = distances[candidate], 0.0
        # What each point gains by the candidate, and what it loses if its own medoid goes.
        for i in range(n):
            gain += nearest[i] - min(row[i], nearest[i])
            losses[i] = min(max(row[i], nearest[i]), second[i]) - nearest[i]
        leaving, least = -1, gain * (1 - 1e-6)  # rounding must not swap back and forth
        for m in range(k):
            loss, at = 0.0, bounds[m]
            while at < bounds[m + 1] and loss < least:  # most clusters are out after a few points
                end = min(at + np.uint32(32), bounds[m + 1])
                for j in range(at, end):
                    loss += losses[order[j]]
                at = end
            if loss < least:
                leaving, least = m, loss
        if leaving < 0:
            continue
        medoids[leaving], unchanged = candidate, 0
        for i in range(n):
            if leaving in (labels[i], runners_up[i]) or row[i] < second[i]:
                _assign(distances, medoids, nearest, second, labels, runners_up, i)
        _group(labels, order, bounds)
    return tried, unchanged
