"""Alternating least squares and Gibbs sampling, one coordinate at a time, in float64.

Both sweep under a weighted squared loss. A classifier's logistic loss becomes one through
Pólya-Gamma weights (Polson, Scott and Windle): ALS takes their mean, and MCMC draws them from the
gamma distribution with the same mean and variance.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from salfast.kernels import fm
from salfast.learn.fm.problem import Floats, Machine, Problem


class Alternating:
    def __init__(
        self, factors: Floats, problem: Problem, logistic: bool, penalties: tuple[float, float]
    ) -> None:
        self._problem, self._logistic = problem, logistic
        X = problem.X.tocsc()
        self._columns = fm.TrainingColumns((X.indptr, X.indices, X.data), X.shape[0])
        self._seen = np.diff(X.indptr) > 0
        self._bias, self._parameters = 0.0, np.c_[np.zeros(len(factors)), factors].copy()
        self._penalties = np.repeat(penalties, [1, factors.shape[1]]).astype(float)
        # For each row: its residual, its weight, and its factor sums. Sweeps keep the sums current.
        self._scores, sums = fm.fm_sums(problem.X, *self._current(), threads=1)
        self._state = np.empty((X.shape[0], factors.shape[1] + 2))
        self._state[:, 2:] = sums

    def step(self) -> None:
        y, weights = self._problem.y, self._problem.weights
        if self._logistic:
            mean = _polya_gamma(self._scores)[0]
            y, weights = (y - 0.5) / mean, weights * mean
        self._sweep(y, weights, 0.0, None)

    def machine(self) -> Machine:
        return self._current()

    def _current(self) -> Machine:
        parameters = self._parameters * self._seen[:, None]
        return Machine(self._bias, parameters[:, 0], parameters[:, 1:])

    def _sweep(self, y: Floats, weights: Floats, bias_noise: float, noise: Floats | None) -> None:
        residuals, total = y - self._scores, weights.sum()
        move = weights @ residuals / total + bias_noise / np.sqrt(total)
        self._bias += float(move)
        self._state[:, 0], self._state[:, 1] = residuals - move, weights
        self._columns.sweep(self._state, self._parameters, self._penalties, noise)
        self._scores = y - self._state[:, 0]


class Gibbs(Alternating):
    """Draws the penalties and the noise level too, so nothing needs tuning.

    The mean of many machines is a machine with all their factors side by side. Its strongest
    directions are kept as the draws come in, so the result is one ordinary machine.
    """

    def __init__(
        self,
        factors: Floats,
        problem: Problem,
        logistic: bool,
        penalties: tuple[float, float],
        burn_in: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(factors, _merged(problem), logistic, penalties)
        self._to_warm = burn_in // 2
        self._rng, self._to_burn, self._rank, self._draws = rng, burn_in, factors.shape[1], 0
        self._bias_sum, self._weight_sum, self._factor_sum = (
            0.0,
            np.zeros(len(factors)),
            [factors[:, :0]],
        )
        self._probability_sum = np.zeros(len(self._scores))

    def step(self) -> None:
        rng, y, counts = self._rng, self._problem.y, self._problem.weights
        if self._logistic:
            mean, variance = _polya_gamma(self._scores)
            weights = np.maximum(
                rng.gamma(counts * mean**2 / variance, variance / mean), 1e-3 * counts * mean
            )
            y = counts * (y - 0.5) / weights
        else:
            errors = counts @ (y - self._scores) ** 2
            weights = counts * rng.gamma((1 + counts.sum()) / 2, 2 / (1e-3 + errors))
        # Penalties drawn from the small starting factors would keep them small for a long time.
        self._to_warm -= 1
        if self._to_warm < 0:
            squares = self._seen @ self._parameters**2
            self._penalties = rng.gamma((1 + self._seen.sum()) / 2, 2 / (1 + squares))
        self._sweep(y, weights, rng.standard_normal(), rng.standard_normal(self._parameters.shape))

        self._to_burn -= 1
        if self._to_burn < 0:
            draw, self._draws = self._current(), self._draws + 1
            self._bias_sum += draw.w0
            self._weight_sum += draw.w
            self._factor_sum.append(draw.V)
            if len(self._factor_sum) > 3:
                self._factor_sum = [_strongest(self._factor_sum, 3 * self._rank)]
            if self._logistic:
                self._probability_sum += expit(self._scores)

    def machine(self) -> Machine:
        if not self._draws:
            return self._current()
        V = _strongest(self._factor_sum, self._rank) / np.sqrt(self._draws)
        mean = Machine(self._bias_sum / self._draws, self._weight_sum / self._draws, V)
        if not self._logistic:
            return mean
        # The mean score is surer than the mean probability, so it is shrunk to match that.
        scores, wanted = fm.fm_score(self._problem.X, *mean), self._probability_sum / self._draws

        def mismatch(scale: float) -> float:
            return float(
                self._problem.weights @ (np.logaddexp(0, scale * scores) - wanted * scale * scores)
            )

        scale = round(minimize_scalar(mismatch, bounds=(0.1, 1)).x, 3)
        return Machine(mean.w0 * scale, mean.w * scale, mean.V * np.sqrt(scale))


def _strongest(blocks: list[Floats], count: int) -> Floats:
    """The `count` columns whose inner products best match those of all the blocks side by side."""
    factors = np.hstack(blocks)
    if factors.shape[1] <= count:
        return factors
    return np.asarray(factors @ np.linalg.eigh(factors.T @ factors)[1][:, ::-1][:, :count])


def _polya_gamma(scores: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of PG(1, score)."""
    z = np.abs(scores).clip(1e-2, 1e4)
    slope = np.tanh(z / 2)
    return slope / (2 * z), (2 * slope - z * (1 - slope**2)) / (4 * z**3)


def _merged(problem: Problem) -> Problem:
    """Equal rows as one with their weights added, in an order that depends only on the contents."""
    direction = np.random.default_rng(0).standard_normal(problem.X.shape[1] + 1)
    keys = problem.X @ direction[1:] + problem.y * direction[0]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return Problem(
        problem.X[first], problem.y[first], np.bincount(inverse, problem.weights).astype(float)
    )
