"""Stochastic gradient descent and Adagrad, in float32."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from salfast.kernels import fm
from salfast.learn.fm.problem import Floats, Machine, Problem

# The columns of `Descent.features`.
_WEIGHT, _SHARE = 0, 1
# Rows are shuffled once. After that, shuffling runs of them keeps the reads in sequence.
_RUN = 256


@dataclass
class Descent:
    """The state that lasts from one batch to the next."""

    features: NDArray[np.float32]
    factors: NDArray[np.float32]
    seen: Floats
    """The weight of the rows that have had each feature."""
    rank: int

    @classmethod
    def start(cls, factors: Floats) -> "Descent":
        p, rank = factors.shape
        padded = np.zeros(
            (p, max(-(-rank // fm.FACTOR_PADDING), 1) * fm.FACTOR_PADDING), np.float32
        )
        padded[:, :rank] = factors
        return cls(
            np.tile(np.array([0, 0, 1, 1], np.float32), (p + 1, 1)), padded, np.zeros(p), rank
        )

    def machine(self) -> Machine:
        w = self.features[:, _WEIGHT].astype(float)
        return Machine(
            w[-1], w[:-1], self.factors[:, : self.rank] * (self.seen > 0)[:, None].astype(float)
        )


class Epochs:
    """Passes over one batch."""

    def __init__(
        self,
        state: Descent,
        problem: Problem,
        logistic: bool,
        adaptive: bool,
        rate: float,
        penalties: tuple[float, float],
        rng: np.random.Generator,
    ) -> None:
        X = problem.X
        seen = problem.weights @ type(X)((np.ones(X.nnz), X.indices, X.indptr), X.shape)
        single = type(X)((X.data.astype(np.float32), X.indices, X.indptr), X.shape)
        problem = replace(problem, X=single).take(rng.permutation(len(problem.y)))
        del single
        X, self._state, self._rng = problem.X, state, rng
        self._rows = fm.TrainingRows((X.indptr, X.indices, X.data), X.shape[1])
        self._data = problem.y.astype(np.float32), problem.weights.astype(np.float32)
        self._pairs = None if problem.groups is None else Pairs(problem)
        self._logistic, self._adaptive, self._penalties, self._done = (
            logistic,
            adaptive,
            penalties,
            0,
        )
        self._rate = rate if adaptive else rate / problem.weights.mean()
        # A feature's penalty is shared among its rows, so that every solver has the same objective.
        state.seen = state.seen + seen
        state.features = np.array(state.features)
        state.features[:-1, _SHARE] = 1 / np.maximum(state.seen, 1e-30)
        state.factors = fm.aligned(state.factors.shape, np.float32, state.factors)

    def step(self) -> None:
        count = len(self._data[0]) if self._pairs is None else len(self._pairs.better)
        run = min(count // 2000 + 1, _RUN)
        runs = self._rng.permutation(-(-count // run)).astype(np.int32)
        order = (runs[:, None] * np.int32(run) + np.arange(run, dtype=np.int32)).ravel()
        order, against = order[order < count] if count % run else order, None
        if self._pairs:
            order, against = (rows[order] for rows in self._pairs.draw(self._rng))
        rate = self._rate if self._adaptive else self._rate / (1 + self._done / 8)
        state, self._done = self._state, self._done + 1
        self._rows.descend(
            *self._data,
            order,
            against,
            state.features,
            state.factors,
            self._logistic,
            self._adaptive,
            rate,
            *self._penalties,
        )

    def machine(self) -> Machine:
        return self._state.machine()


class Pairs:
    """For each row that has one, a random row of its group with a lower target."""

    def __init__(self, problem: Problem) -> None:
        assert problem.groups is not None
        self._sorted = np.lexsort((problem.y, problem.groups)).astype(np.int32)
        groups, y = problem.groups[self._sorted], problem.y[self._sorted]
        new_group = np.r_[True, groups[1:] != groups[:-1]]
        new_level = new_group | np.r_[True, y[1:] != y[:-1]]
        first, level = (
            np.maximum.accumulate(new * np.arange(len(y))) for new in (new_group, new_level)
        )
        keep = np.flatnonzero(level > first)
        keep = keep[np.argsort(self._sorted[keep])]
        self.better, self._first, self._level = self._sorted[keep], first[keep], level[keep]

    def draw(self, rng: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.better, self._sorted[rng.integers(self._first, self._level)]
