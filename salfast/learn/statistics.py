"""Correlations and comparisons, each with its uncertainty."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats


class Correlation(NamedTuple):
    n: int
    r: float
    low: float
    high: float
    p: float


def correlation(x: ArrayLike, y: ArrayLike, controls: Sequence[ArrayLike] = ()) -> Correlation:
    """Pearson's r, partial if there are `controls`, with Fisher's 95% interval, on complete rows.

    The numbers are NaN if there are too few rows, or if x or y does not vary.
    """
    columns = np.column_stack([x, y, *controls]).astype(float)
    columns = columns[np.isfinite(columns).all(axis=1)]
    n = len(columns)
    if n < 4 + len(controls):
        return Correlation(n, *[np.nan] * 4)
    varies = np.ptp(columns, axis=0) > 1e-12 * np.abs(columns).max(axis=0)
    scaled = (columns - columns.mean(axis=0)) * varies / np.where(varies, columns.std(axis=0), 1)
    fit, _, rank, _ = np.linalg.lstsq(scaled[:, 2:], scaled[:, :2], rcond=1e-9)
    residuals = scaled[:, :2] - scaled[:, 2:] @ fit
    if residuals.std(axis=0).min() < 1e-9:
        return Correlation(n, *[np.nan] * 4)
    r, freedom = np.corrcoef(residuals.T)[0, 1].clip(-1 + 1e-15, 1 - 1e-15), n - 2 - rank
    low, high = np.tanh(np.arctanh(r) + stats.norm.ppf([0.025, 0.975]) / np.sqrt(freedom - 1))
    p = 2 * stats.t.sf(abs(r) * np.sqrt(freedom / (1 - r * r)), freedom)
    return Correlation(n, float(r), float(low), float(high), float(p))


def holm(p: ArrayLike) -> NDArray[np.float64]:
    """Holm's correction for the number of tests. NaN is no test.

    >>> holm([0.01, 0.04, np.nan, 0.03]).tolist()
    [0.03, 0.06, nan, 0.06]
    """
    corrected = np.array(p, float)
    order = np.argsort(corrected)[: np.count_nonzero(~np.isnan(corrected))]
    corrected[order] = np.maximum.accumulate(corrected[order] * np.arange(len(order), 0, -1)).clip(
        max=1
    )
    return corrected


def mean_interval(values: ArrayLike) -> tuple[float, float, float]:
    """The mean with its 95% t interval, which is NaN for one value."""
    sample = np.asarray(values, float)
    half = stats.t.ppf(0.975, len(sample) - 1) * stats.sem(sample) if len(sample) > 1 else np.nan
    return float(sample.mean()), float(sample.mean() - half), float(sample.mean() + half)


def compare_means(samples: Sequence[NDArray[np.float64]]) -> tuple[str, float, float]:
    """The test's name, statistic and p for equal means. Variances may differ."""
    if len(samples) == 2:
        name, found = "Welch's t", stats.ttest_ind(*samples, equal_var=False)
    else:
        name, found = "Alexander-Govern", stats.alexandergovern(*samples)
    return name, float(found.statistic), float(found.pvalue)


class Bootstrap:
    """95% intervals from resampling whole groups, such as people, whose rows go together."""

    def __init__(self, groups: ArrayLike, seed: int, rounds: int = 1000) -> None:
        self._codes = np.unique(np.asarray(groups), return_inverse=True)[1]
        self.groups = int(self._codes.max()) + 1
        rng = np.random.default_rng(seed)
        shares = np.full(self.groups, 1 / self.groups)
        self._counts = np.array(
            [rng.multinomial(self.groups, shares).astype(np.uint8) for _ in range(rounds)]
        )

    def mean(self, values: ArrayLike) -> tuple[float, float, float]:
        sums, sizes = np.bincount(self._codes, np.asarray(values, float)), np.bincount(self._codes)
        totals, rows = (np.einsum("ij,j", self._counts, each) for each in (sums, sizes))  # no copy
        return self._interval(sums.sum() / sizes.sum(), totals / rows)

    def of(
        self, measure: Callable[[NDArray[np.float64]], Sequence[float]]
    ) -> list[tuple[float, float, float]]:
        """For each of the numbers that `measure` gives from a weight for each row."""
        draws = np.transpose(
            [measure(counts.astype(float)[self._codes]) for counts in self._counts]
        )
        return list(map(self._interval, measure(np.ones(len(self._codes))), draws))

    def _interval(self, value: float, draws: NDArray[np.float64]) -> tuple[float, float, float]:
        """A handful of groups gives intervals that are far too narrow, so then there is none."""
        low, high = np.quantile(draws, [0.025, 0.975]) if self.groups >= 8 else (np.nan, np.nan)
        return float(value), float(low), float(high)
