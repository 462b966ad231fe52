"""Each peer's answer is converted to salfast's convention, as docs/distances.md describes."""

import contextlib
import functools
import io
import itertools

import aeon.distances
import dtaidistance.dtw
import dtaidistance.dtw_ndim
import numpy as np
import pandas as pd
import pytest
import scipy.sparse.csgraph
import sequenzo
import tsdistances
import tslearn.metrics
from scipy.spatial.distance import directed_hausdorff, squareform

from salfast import kernels
from salfast.trajectories import simulate

import numba_peers

WIDE = kernels.isa() == "avx512"


def walks(lengths, dims=(), seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(length, *dims)).cumsum(axis=0) for length in lengths]


def lengths(count, low, high):
    return np.random.default_rng(1).integers(low, high, count)


SERIES = {
    "96 of length 256": lambda: (np.array(walks([256] * 96)), None),
    "128 ragged, 2-D": lambda: (walks(lengths(128, 50, 200), (2,)), None),
    "one long pair": lambda: (walks([6000]), walks([6000], seed=1)),
    "one against 2,000": lambda: (np.array(walks([128])), np.array(walks([128] * 2000, seed=1))),
    "ten of length 10": lambda: (np.array(walks([10] * 10)), None),
    "very uneven lengths": lambda: (walks([6000, 3000, 900, *lengths(150, 2, 40)]), None),
    "24 of 64 dimensions": lambda: (np.array(walks([100] * 24, (64,))), None),
    "one pair of 64 dimensions": lambda: (walks([800], (64,)), walks([800], (64,), seed=1)),
}


def pair_by_pair(distance, xs, ys=None):
    if ys is None:
        return lambda: squareform([distance(x, y) for x, y in itertools.combinations(xs, 2)])
    return lambda: np.array([[distance(x, y) for y in ys] for x in xs])


def with_aeon(xs, ys):
    def channels_first(series):
        turned = [np.ascontiguousarray(s.reshape(len(s), -1).T) for s in series]
        return np.array(turned) if len({s.shape for s in turned}) == 1 else turned

    xs, ys = channels_first(xs), ys if ys is None else channels_first(ys)
    return lambda: aeon.distances.dtw_pairwise_distance(xs, ys)


def with_tslearn(xs, ys):
    if isinstance(xs, list):  # cdist_dtw would pad to the longest, and strip that for each pair
        return pair_by_pair(lambda x, y: tslearn.metrics.dtw(x, y) ** 2, xs, ys)
    return lambda: tslearn.metrics.cdist_dtw(xs, ys) ** 2


def with_dtaidistance(xs, ys):
    module = dtaidistance.dtw_ndim if xs[0].ndim == 2 else dtaidistance.dtw
    call = functools.partial(module.distance_matrix_fast, parallel=False, compact=True)
    if ys is None:
        return lambda: squareform(np.square(call(xs)))
    both, block = [*xs, *ys], ((0, len(xs)), (len(xs), len(xs) + len(ys)))
    return lambda: np.square(call(both, block=block)).reshape(len(xs), -1)


def with_tsdistances(xs, ys):
    if xs[0].ndim == 2:
        pytest.skip("tsdistances takes one dimension only")
    if isinstance(xs, list):  # it takes no ragged sets
        return pair_by_pair(functools.partial(tsdistances.dtw_distance, par=False), xs, ys)
    return lambda: np.array(tsdistances.dtw_distance(xs, ys, par=False))


def with_salfast(xs, ys, dtype="float64"):
    return lambda: kernels.dtw_matrix(xs, ys, "sqeuclidean", dtype=dtype)


NUMERIC = {
    "salfast": with_salfast,
    "aeon": with_aeon,
    "tslearn": with_tslearn,
    "dtaidistance": with_dtaidistance,
    "tsdistances": with_tsdistances,
}


@pytest.mark.parametrize("contender", NUMERIC)
@pytest.mark.parametrize(
    ("case", "dtype"), [("96 of length 256", "float32")] + [(case, "float64") for case in SERIES]
)
def test_dtw_of_numbers(race, case, dtype, contender):
    xs, ys = SERIES[case]()
    call = with_salfast(xs, ys, dtype) if contender == "salfast" else NUMERIC[contender](xs, ys)
    target = (
        (20 if WIDE else 15) * (2 if dtype == "float32" else 1) if case in list(SERIES)[:2] else 1
    )
    answer = race(f"DTW, {dtype}", case, contender, call, target=target)
    np.testing.assert_allclose(answer, with_salfast(xs, ys)(), 1e-4 if dtype == "float32" else 1e-9)


@pytest.mark.parametrize("window", [None, 0, 7])
def test_conventions_for_windows_and_paths(window):
    x, y = walks([60, 45], (2,))
    limit = (
        {} if window is None else {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": window}
    )
    steps, root = tslearn.metrics.dtw_path(x, y, **limit)
    distance, path = kernels.dtw_path(x, y, "sqeuclidean", window)
    assert (distance, path.tolist()) == (pytest.approx(root**2), np.array(steps).tolist())
    theirs = dtaidistance.dtw_ndim.distance(x, y, window=None if window is None else window + 1)
    assert distance == pytest.approx(theirs**2)
    share = None if window is None else (window + 0.5) / 45
    theirs = aeon.distances.dtw_distance(x[:45].T, y.T, window=share)
    assert kernels.dtw_path(x[:45], y, "sqeuclidean", window)[0] == pytest.approx(theirs)


@functools.cache
def book(case):
    """Paths, dwells and shortest-path lengths in the simulated textbook."""
    study = simulate.textbook(classes=12, lessons=10, stretches=30)
    names, ends = np.unique(study.graph.to_numpy(), return_inverse=True)
    links = scipy.sparse.coo_array((np.ones(len(ends)), ends.T), shape=(len(names),) * 2)
    hops = scipy.sparse.csgraph.shortest_path(links.tocsr(), directed=False)
    sessions = study.log.group_by("session", maintain_order=True).agg("page")["page"].to_list()
    paths = [np.searchsorted(names, pages) for pages in sessions]
    rng = np.random.default_rng(0)
    if case == SHORT:  # as uneven as real sessions are
        paths = [
            np.r_[a, b, paths[0]][: int(rng.lognormal(2.85, 0.6)) + 1]
            for a, b in itertools.pairwise(paths[:2001])
        ]
    else:
        paths = [np.concatenate(paths[i::300]) for i in range(300)]
    return paths, [rng.lognormal(3, 1, len(path)) for path in paths], hops


SHORT, LONG = "2,000 sessions of about 20 pages", "300 sessions of about 210 pages"


def real_costs(hops):
    noise = np.random.default_rng(0).uniform(0.5, 1, hops.shape)
    return hops * (noise + noise.T)


@pytest.mark.parametrize("contender", ["salfast", "Numba"])
@pytest.mark.parametrize("costs", ["real", "whole"])
@pytest.mark.parametrize("case", [SHORT, LONG])
def test_dtw_with_a_table(race, case, costs, contender):
    paths, _, cost = book(case)
    cost, flat = real_costs(cost) if costs == "real" else cost, numba_peers.packed(paths)
    ours = functools.partial(kernels.dtw_matrix, paths, cost=cost)
    call = ours if contender == "salfast" else lambda: numba_peers.dtw(*flat, cost)
    answer = race(f"DTW, {costs} costs", case, contender, call, target=6 if costs == "real" else 20)
    np.testing.assert_allclose(answer, ours())


@pytest.mark.parametrize("contender", ["salfast", "sequenzo"])
def test_optimal_matching(race, contender):
    rng = np.random.default_rng(0)
    xs, states = rng.integers(0, 12, (500, 72)), list(range(1, 13))
    cost = np.triu(rng.integers(2, 5, (12, 12)), 1)
    cost = (cost + cost.T).astype(float)
    times = [f"t{i}" for i in range(72)]
    with contextlib.redirect_stdout(io.StringIO()):
        data = sequenzo.SequenceData(pd.DataFrame(xs + 1, columns=times), time=times, states=states)
        ours = functools.partial(kernels.edit_matrix, xs, cost=cost, indel=2)
        theirs = functools.partial(sequenzo.get_distance_matrix, data, "OM", sm=cost, indel=2)
        answer = race(
            "Optimal matching",
            "500 of length 72",
            contender,
            ours if contender == "salfast" else theirs,
            target=50,
        )
    np.testing.assert_allclose(answer, ours())


@pytest.mark.parametrize("contender", ["salfast", "Numba"])
@pytest.mark.parametrize("case", [SHORT, LONG])
def test_hausdorff_with_a_table(race, case, contender):
    paths, _, cost = book(case)
    ours = functools.partial(kernels.hausdorff_matrix, paths, cost=cost)

    def theirs():
        return numba_peers.hausdorff(*numba_peers.packed([np.unique(p) for p in paths]), cost)

    answer = race(
        "Hausdorff", case, contender, ours if contender == "salfast" else theirs, target=2
    )
    np.testing.assert_allclose(answer, ours())


@pytest.mark.parametrize("contender", ["salfast", "scipy"])
@pytest.mark.parametrize("case", ["pages placed in a plane", "ragged 2-D series"])
def test_hausdorff_against_scipy(race, case, contender):
    """scipy takes no table, so for pages both get the same distances as points and as a table."""
    if case.startswith("pages"):
        paths, places = book(SHORT)[0][:200], np.random.default_rng(0).random((725, 2))
        xs, cost = [places[path] for path in paths], scipy.spatial.distance_matrix(places, places)
        ours = functools.partial(kernels.hausdorff_matrix, paths, cost=cost)
    else:
        xs = walks(lengths(100, 50, 200), (2,))
        ours = functools.partial(kernels.hausdorff_matrix, xs)

    theirs = pair_by_pair(
        lambda x, y: max(directed_hausdorff(x, y)[0], directed_hausdorff(y, x)[0]), xs
    )
    answer = race(
        "Hausdorff", case, contender, ours if contender == "salfast" else theirs, target=100
    )
    np.testing.assert_allclose(answer, ours())


@pytest.mark.parametrize("contender", ["salfast", "Numba"])
@pytest.mark.parametrize("case", [SHORT, LONG])
def test_delta(race, case, contender):
    paths, dwells, cost = book(case)
    flat, ends = numba_peers.packed(paths), np.concatenate([np.cumsum(d) for d in dwells])
    ours = functools.partial(kernels.delta_matrix, paths, dwells, cost)
    call = ours if contender == "salfast" else lambda: numba_peers.delta(*flat, ends, cost)
    np.testing.assert_allclose(race("Δ", case, contender, call, target=2), ours())


@pytest.mark.parametrize("threads", [2, 1])
@pytest.mark.parametrize("work", ["DTW of numbers", "DTW of sessions", "Δ"])
def test_two_threads(race, work, threads):
    paths, dwells, cost = book(SHORT)
    series = SERIES["96 of length 256"]()[0]
    call = {
        "DTW of numbers": lambda: kernels.dtw_matrix(series),
        "DTW of sessions": lambda: kernels.dtw_matrix(paths, cost=cost),
        "Δ": lambda: kernels.delta_matrix(paths, dwells, cost),
    }[work]
    answer = race(
        "Two threads",
        work,
        "salfast" if threads == 2 else "one thread",
        call,
        target=1.8,
        cores=threads,
    )
    np.testing.assert_array_equal(answer, call())
