"""Analysis of variance between conditions."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from salfast.learn.statistics import holm, mean_interval


class Test(NamedTuple):
    f: float
    df1: float
    df2: float
    p: float


class Pair(NamedTuple):
    first: str
    second: str
    difference: float
    low: float
    high: float
    p: float


def one_way(groups: Mapping[str, NDArray[np.float64]]) -> tuple[Test, list[Pair]]:
    """For independent groups, with Tukey's comparisons. NaN if nothing varies within them."""
    names, samples = list(groups), list(groups.values())
    freedom = len(samples) - 1, sum(map(len, samples)) - len(samples)
    if min(map(len, samples)) < 2 or not any(map(np.ptp, samples)):
        return Test(np.nan, *freedom, np.nan), []
    found, tukey = stats.f_oneway(*samples), stats.tukey_hsd(*samples)
    interval = tukey.confidence_interval()
    pairs = [
        Pair(
            names[i],
            names[j],
            *(float(table[i, j]) for table in (tukey.statistic, *interval, tukey.pvalue)),
        )
        for i, j in itertools.combinations(range(len(names)), 2)
    ]
    return Test(float(found.statistic), *freedom, float(found.pvalue)), pairs


def repeated_measures(values: NDArray[np.float64], names: list[str]) -> tuple[Test, list[Pair]]:
    """For (people, conditions), with the Greenhouse-Geisser correction, and paired t-tests with
    Holm's.
    """
    people, count = values.shape
    residuals = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
    if people < 2 or abs(residuals).max() < 1e-12:
        return Test(np.nan, count - 1, (people - 1) * (count - 1), np.nan), []
    scatter = residuals.T @ residuals
    f = people * values.mean(axis=0).var(ddof=1) / (np.trace(scatter) / (people - 1) / (count - 1))
    df1 = np.trace(scatter) ** 2 / (scatter**2).sum()
    places = list(itertools.combinations(range(count), 2))
    gaps = [values[:, i] - values[:, j] for i, j in places]
    ps = holm([stats.ttest_1samp(gap, 0).pvalue if np.ptp(gap) > 1e-12 else np.nan for gap in gaps])
    pairs = [
        Pair(names[i], names[j], *mean_interval(gap), float(p))
        for (i, j), gap, p in zip(places, gaps, ps, strict=True)
    ]
    return Test(
        float(f),
        float(df1),
        float(df1 * (people - 1)),
        float(stats.f.sf(f, df1, df1 * (people - 1))),
    ), pairs
