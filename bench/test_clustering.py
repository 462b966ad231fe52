import functools

import kmedoids
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from salfast.learn import KMedoids


@functools.cache
def matrix(count):
    rng = np.random.default_rng(0)
    return squareform(
        pdist(rng.normal(size=(count, 8)) + 2 * rng.normal(size=(12, 8))[np.arange(count) % 12])
    )


@pytest.mark.parametrize("contender", ["salfast", "kmedoids (FasterPAM)"])
@pytest.mark.parametrize(("count", "k"), [(500, 8), (5000, 3), (5000, 20)])
def test_k_medoids(race, count, k, contender):
    """Both start from the same medoids and try candidates in the same order."""
    distances, start = matrix(count), np.arange(k) * 12

    def ours():
        return KMedoids(k, init=start).fit(distances).inertia_

    def theirs():
        return kmedoids.fasterpam(distances.T, start.copy(), n_cpu=1).loss

    loss = race(
        "k-medoids",
        f"{count:,} points, k = {k}",
        contender,
        ours if contender == "salfast" else theirs,
        target=1,
    )
    assert loss == pytest.approx(ours(), rel=0.01)
