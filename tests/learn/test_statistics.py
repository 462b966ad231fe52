import numpy as np
import pytest
from scipy import stats

from salfast.learn import statistics


def test_correlation_against_scipy():
    x, y = np.random.default_rng(0).normal(size=(2, 30)).cumsum(axis=0)
    theirs = stats.pearsonr(x, y)
    expected = 30, theirs.statistic, *theirs.confidence_interval(), theirs.pvalue
    assert statistics.correlation(np.r_[x, np.nan], np.r_[y, 1]) == pytest.approx(expected)


def test_partial_correlation_against_the_formula():
    z, x, y = np.random.default_rng(0).normal(size=(3, 40)).cumsum(axis=0)
    (_, xy, xz), (_, _, yz), _ = np.corrcoef([x, y, z])
    r = (xy - xz * yz) / np.sqrt((1 - xz**2) * (1 - yz**2))
    found = statistics.correlation(x, y, [z])
    assert (found.r, found.p) == pytest.approx(
        (r, 2 * stats.t.sf(r * np.sqrt(37 / (1 - r * r)), 37))
    )
    # A control that repeats another, or is constant, costs no degree of freedom.
    assert statistics.correlation(x, y, [z, 2 * z, np.ones(40)]) == pytest.approx(found)


@pytest.mark.parametrize(("x", "y"), [([1, 2, 3], [1, 3, 2]), ([0.1] * 9, range(9))])
def test_what_cannot_be_correlated(x, y):
    assert np.isnan(statistics.correlation(x, y)[1:]).all()
