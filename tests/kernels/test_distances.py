import signal
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from salfast import kernels
from salfast.errors import OutputError

import naive

few = settings(max_examples=35)
rngs = st.integers(0, 10**6).map(np.random.default_rng)
windows = st.sampled_from([None, None, 0, 1, 3, 9, 10**12])
dtypes = st.sampled_from(["float64", "float32"])
TABLES = ["small", "medium", "large", "real", "asymmetric", "unreachable", "unreachable real"]


def table(rng, kind):
    """Small whole costs run in 16-bit lanes, medium ones in float32, the rest as asked."""
    side = rng.choice([1, 5, 40])
    costs = rng.integers(1, {"medium": 20_000, "large": 10**9}.get(kind, 9), (side, side)).astype(
        float
    )
    if "real" in kind:
        costs *= rng.random(costs.shape)
    if "unreachable" in kind:
        costs[rng.random(costs.shape) < 0.15] = np.inf
    return costs if kind == "asymmetric" else np.triu(costs, 1) + np.triu(costs, 1).T


def sets(rng, make, shortest=1):
    """xs and perhaps ys: more or fewer than the lanes, even or uneven, with repeats."""

    def one(count):
        lengths = rng.integers(shortest, rng.choice([3, 10, 20]), count)
        lengths[0] += rng.choice([0, 0, 120])
        sequences = [make(length) for length in lengths]
        return [sequences[i] for i in rng.integers(0, count, count + 2)]

    if rng.random() < 0.5:
        return one(rng.choice([1, 3, 24])), None
    return tuple(one(count) for count in rng.permutation([rng.choice([1, 4]), rng.choice([2, 60])]))


def assert_close(found, expected, dtype):
    assert found.dtype == dtype
    np.testing.assert_allclose(
        found, expected, *((1e-12, 0) if dtype == "float64" else (1e-4, 1e-5))
    )


@few
@given(
    rng=rngs,
    point=st.sampled_from([(), (1,), (2,), (5,)]),
    cost=st.sampled_from(["euclidean", "sqeuclidean"]),
    window=windows,
    dtype=dtypes,
)
def test_numbers(isa, rng, point, cost, window, dtype):
    xs, ys = sets(rng, lambda length: rng.normal(size=(length, *point)))
    expected = naive.matrix(naive.dtw, xs, ys, cost=cost, window=window)
    assert_close(kernels.dtw_matrix(xs, ys, cost, window, dtype), expected, dtype)
    expected = naive.matrix(naive.hausdorff, xs, ys, cost=cost)
    assert_close(kernels.hausdorff_matrix(xs, ys, cost, dtype), expected, dtype)


@few
@given(rng=rngs, kind=st.sampled_from(TABLES), window=windows, dtype=dtypes)
def test_tables(isa, rng, kind, window, dtype):
    cost = table(rng, kind)
    xs, ys = sets(rng, lambda length: rng.integers(0, len(cost), length))
    expected = naive.matrix(naive.dtw, xs, ys, cost=cost, window=window)
    assert_close(kernels.dtw_matrix(xs, ys, cost, window, dtype), expected, dtype)
    expected = naive.matrix(naive.hausdorff, xs, ys, cost=cost)
    assert_close(kernels.hausdorff_matrix(xs, ys, cost, dtype), expected, dtype)


@few
@given(
    rng=rngs,
    kind=st.sampled_from(TABLES),
    indel=st.sampled_from([0, 1, 3, 0.7, 70_000]),
    dtype=dtypes,
)
def test_optimal_matching(isa, rng, kind, indel, dtype):
    cost = table(rng, kind)
    xs, ys = sets(rng, lambda length: rng.integers(0, len(cost), length), shortest=0)
    expected = naive.matrix(naive.edit, xs, ys, cost=cost, indel=indel)
    assert_close(kernels.edit_matrix(xs, ys, cost, indel, dtype), expected, dtype)


@pytest.mark.parametrize("length", [600, 655, 656, 700, 3000])
@pytest.mark.parametrize("cost", [1, 50, 100, 65535, 2**24 + 1])
def test_whole_costs_never_overflow(isa, length, cost):
    xs, costs = [[0] * length, [1] * (length - 7)], [[0, cost], [cost, 0]]
    for window in (None, 2, length - 1):
        assert kernels.dtw_matrix(xs, cost=costs, window=window)[0, 1] == length * cost
    assert kernels.edit_matrix(xs, cost=costs, indel=cost)[0, 1] == length * cost
    assert kernels.hausdorff_matrix(xs, cost=costs)[0, 1] == cost


def timeline(rng, pages, length, clock=False):
    dwells = rng.integers(0, 5, length)
    dwells[rng.integers(length)] += 1
    return rng.integers(0, pages, length), dwells, rng.integers(0, 30) * clock


@given(rng=rngs, kind=st.sampled_from(TABLES), clock=st.booleans())
def test_delta(rng, kind, clock):
    cost = table(rng, kind)
    xs, ys = sets(rng, lambda length: timeline(rng, len(cost), length, clock))
    paths, dwells, starts = zip(*xs, strict=True)
    names = ("other_paths", "other_dwells", "other_starts")
    others = dict(zip(names, zip(*ys, strict=True), strict=True)) if ys else {}
    found = kernels.delta_matrix(paths, dwells, cost, starts=starts, **others)
    assert_close(found, naive.matrix(naive.delta, xs, ys, cost=cost), "float64")


@given(rng=rngs, factor=st.floats(1e-3, 1e3), cycles=st.integers(2, 5))
def test_the_papers_three_properties_of_delta(rng, factor, cycles):
    cost = table(rng, "real")
    x, y, tail = (rng.integers(0, len(cost), rng.integers(1, 15)) for _ in range(3))
    a, b = (rng.dirichlet(np.ones(len(path))) for path in (x, y))  # equally long

    def delta(x, y, a, b):
        return pytest.approx(kernels.delta_matrix([x, y], [a, b], cost)[0, 1], abs=1e-9)

    value = kernels.delta_matrix([x, y], [a, b], cost)[0, 1]
    assert value == delta(x, np.r_[y, tail], a, np.r_[b, np.ones(len(tail))])  # any durations
    assert value == delta(x, y, a * factor, b * factor)  # any speed
    assert value == delta(*(np.tile(part, cycles) for part in (x, y, a, b)))  # any repetition


@given(rng=rngs, kind=st.sampled_from(["euclidean", "sqeuclidean", *TABLES]), window=windows)
def test_path(rng, kind, window):
    n, m = rng.integers(1, 25, 2)
    if "euclid" in kind:
        cost, point = kind, [(), (3,)][rng.integers(2)]
        x, y = rng.normal(size=(n, *point)), rng.normal(size=(m, *point))
    else:
        cost = table(rng, kind)
        x, y = rng.integers(0, len(cost), n), rng.integers(0, len(cost), m)
    distance, path = kernels.dtw_path(x, y, cost, window)
    assert distance == pytest.approx(naive.dtw(x, y, cost, window))
    assert distance == pytest.approx(naive.costs_between(x, y, cost)[*path.T].sum())
    assert (path[0].tolist(), path[-1].tolist()) == ([0, 0], [n - 1, m - 1])
    assert {tuple(step) for step in np.diff(path, axis=0)} <= {(0, 1), (1, 0), (1, 1)}
    assert window is None or np.abs(np.diff(path)).max() <= window + abs(n - m)


@pytest.mark.native
def test_a_cost_function_of_ones_own():
    import numba

    rng = np.random.default_rng(0)
    cost = table(rng, "asymmetric")
    xs, ys = ([rng.integers(0, len(cost), rng.integers(1, 20)) for _ in range(n)] for n in (9, 2))
    lookup = numba.njit(lambda a, b: cost[int(a), int(b)])
    for others, window in [(None, None), (ys, 0), (None, 2)]:
        expected = naive.matrix(naive.dtw, xs, others, cost=cost, window=window)
        assert_close(kernels.dtw_matrix(xs, others, lookup, window), expected, "float64")
    np.testing.assert_equal(kernels.dtw_path(*ys, lookup), kernels.dtw_path(*ys, cost))

    points = rng.normal(size=(4, 6, 3))
    found = kernels.dtw_matrix(points, cost=lambda a, b: ((a - b) ** 2).sum())
    assert_close(found, kernels.dtw_matrix(points, cost="sqeuclidean"), "float64")
    with pytest.raises(ValueError, match="raised an exception"):
        kernels.dtw_matrix([[0.0], [1.0]], cost=lambda a, b: a / b)
    with pytest.raises(TypeError, match="two floats that Numba can compile"):
        kernels.dtw_matrix([[0.0], [1.0]], cost=lambda a, b: a[0])


@pytest.mark.parametrize("distance", ["dtw", "hausdorff", "edit", "delta"])
@pytest.mark.parametrize("kind", ["small", "asymmetric"])
def test_every_form_of_output_over_several_tiles(tmp_path, distance, kind):
    rng = np.random.default_rng(3)
    cost = rng.integers(1, 9, (30, 30))
    cost = cost if kind == "asymmetric" else np.triu(cost, 1) + np.triu(cost, 1).T
    lines = [timeline(rng, 30, rng.integers(2, 7)) for _ in range(1500)]
    lines = [lines[i] for i in rng.integers(0, 1500, 2300)]
    xs, dwells, _ = zip(*lines, strict=True)
    options = {"cost": cost} | ({"dwells": dwells} if distance == "delta" else {})
    function, reference = getattr(kernels, f"{distance}_matrix"), getattr(naive, distance)

    full = function(xs, threads=1, **options)
    items = lines if distance == "delta" else xs
    for i, j in rng.integers(0, 2300, (200, 2)):
        assert full[i, j] == pytest.approx(reference(items[i], items[j], cost))
    assert np.array_equal(function(xs, threads=3, **options), full)
    function(xs, condensed=True, out=tmp_path / "d.npy", **options)
    assert np.array_equal(np.load(tmp_path / "d.npy"), full[np.triu_indices(2300, 1)])
    assert [path.name for path in tmp_path.iterdir()] == ["d.npy"]
    mapped = np.memmap(tmp_path / "raw", np.float32, "w+", shape=full.shape)
    assert function(xs, out=mapped, **options) is mapped
    assert np.array_equal(mapped, full.astype(np.float32))

    indices, distances = kernels.nearest_neighbours(xs, k=5, distance=distance, **options)
    np.fill_diagonal(full, np.inf)
    assert np.array_equal(indices[:300], np.argsort(full[:300], kind="stable")[:, :5])
    assert np.array_equal(distances, np.take_along_axis(full, indices, 1))


def test_neighbours_in_another_set_and_without_overlap():
    found = kernels.nearest_neighbours([[0]], [[3], [0], [1]], k=3)
    assert (found.indices.tolist(), found.distances.tolist()) == ([[1, 2, 0]], [[0, 1, 3]])
    options = {"cost": [[0, np.inf], [np.inf, 0]], "dwells": [[1]] * 3, "starts": [0, 5, 0]}
    found = kernels.nearest_neighbours([[0], [0], [1]], k=2, distance="delta", **options)
    np.testing.assert_equal((found.indices[0], found.distances[0]), ([2, 1], [np.inf, np.nan]))


def test_identical_sequences_are_computed_once():
    # 4e13 cells, were they all computed.
    xs = np.tile(np.repeat([[0.0], [1.0]], 3000, axis=1), (1000, 1))
    assert kernels.dtw_matrix(xs)[-1, :3].tolist() == [3000, 0, 3000]


def test_forms_of_input():
    assert kernels.dtw_matrix({"a": [1], "b": [3]}.values())[0, 1] == 2
    with pytest.raises(TypeError, match="masked"):
        kernels.dtw_matrix([[1], np.ma.masked_array([1, 99], [False, True])])
    rows = np.arange(12).reshape(3, 4)
    expected = kernels.dtw_matrix(rows.tolist())
    for xs in (rows, np.asfortranarray(rows), rows[..., None], iter(rows), rows.astype(">f4")):
        assert np.array_equal(kernels.dtw_matrix(xs), expected)
    assert kernels.dtw_matrix([]).shape == (0, 0)
    assert kernels.dtw_matrix(rows, []).shape == (3, 0)
    assert kernels.dtw_matrix(rows[:1], condensed=True).shape == (0,)
    assert kernels.edit_matrix([[]], [[], [0]], [[0]]).tolist() == [[0, 1]]
    assert kernels.edit_matrix([[0]], [[]], [[0]]).tolist() == [[1]]


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_within_one_long_pair(threads):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    xs = np.random.default_rng(0).random((3, 2_000_000))
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        kernels.dtw_matrix(xs, threads=threads)


def test_too_large_for_memory_or_the_disk(tmp_path, monkeypatch):
    xs = np.zeros((600_000, 1))
    with pytest.raises(MemoryError, match=r"2,880\.0 GB.*nearest_neighbours"):
        kernels.dtw_matrix(xs)
    with pytest.raises(MemoryError, match="window"):
        kernels.dtw_path(np.zeros(2_000_000), np.zeros(2_000_000))
    with pytest.raises(OutputError, match="no such file"):
        kernels.dtw_matrix(xs[:2], out=tmp_path / "missing/d.npy")
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(total=2e9, free=1e9))
    with pytest.raises(OutputError, match=r"needs 2,880\.0 GB, and 1\.0 are free"):
        kernels.dtw_matrix(xs, out=tmp_path / "d.npy")


T = [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("kernel", "arguments", "error", "message"),
    [
        ("dtw_matrix", [[[1], []]], ValueError, r"xs\[1\]: .*empty"),
        ("dtw_matrix", [[[1]], [[2], [np.nan]]], ValueError, r"ys\[1\]: .*finite.*nan"),
        ("dtw_matrix", [[[1e20]], None, "euclidean", None, "float32"], ValueError, "float32"),
        ("dtw_matrix", [[1, 2, 3]], ValueError, r"xs\[0\]: .*shape"),
        ("dtw_matrix", [None], TypeError, "xs"),
        ("dtw_matrix", [[["a"]]], TypeError, "real numbers"),
        ("dtw_matrix", [[[[1, 2], [3]]]], ValueError, "one shape"),
        ("dtw_matrix", [[np.ones((2, 2))], [np.ones((2, 3))]], ValueError, "2 dimensions"),
        ("dtw_matrix", [[np.ones(2**21 + 1)]], ValueError, "2097152 points"),
        ("dtw_matrix", [[[1]], None, "cosine"], ValueError, "cost"),
        ("dtw_matrix", [[[1]], None, "euclidean", -1], ValueError, "window"),
        ("dtw_matrix", [[[1]], None, "euclidean", 0.1], TypeError, "window"),
        ("dtw_matrix", [[[1]], None, "euclidean", None, "int32"], ValueError, "dtype"),
        ("dtw_matrix", [[[0, 2]], None, T], ValueError, "from 0 to 1, got 2"),
        ("dtw_matrix", [[[-1]], None, T], ValueError, "got -1"),
        ("dtw_matrix", [[[0.5]], None, T], TypeError, "integer"),
        ("dtw_matrix", [[[0]], None, [[0, 1]]], ValueError, "cost: expected shape"),
        (
            "hausdorff_matrix",
            [[[0], [1]], None, [[0, np.nan], [1, 0]]],
            ValueError,
            r"cost\[0, 1\]",
        ),
        ("hausdorff_matrix", [[[0], []], None, T], ValueError, "empty"),
        ("edit_matrix", [[[0], [1]], None, [[0, -1], [1, 0]]], ValueError, "cost"),
        ("edit_matrix", [[[0]]], TypeError, "cost"),
        ("edit_matrix", [[[0]], None, T, -1], ValueError, "indel"),
        ("delta_matrix", [[[0, 1]], [[0, 0]], T], ValueError, r"dwells\[0\]: .*duration"),
        ("delta_matrix", [[[0, 1]], [[1]], T], ValueError, "one dwell for each"),
        ("delta_matrix", [[[0, 1]], [[1, -1]], T], ValueError, "dwells"),
        ("delta_matrix", [[[0]], [[np.nan]], T], ValueError, "nan"),
        ("delta_matrix", [[[0]], [[1], [1]], T], ValueError, "each of the 1 paths"),
        ("dtw_path", [[], [1]], ValueError, "x: .*empty"),
        ("dtw_path", [[0], [1], [[0, np.nan], [1, 0]]], ValueError, "cost"),
    ],
)
def test_bad_arguments(kernel, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(kernels, kernel)(*arguments)


@pytest.mark.parametrize(
    "out",
    [np.ones((2, 3)), np.ones((2, 2), int), np.ones((2, 4))[:, ::2], np.broadcast_to(0.0, (2, 2))],
)
def test_bad_outputs(out):
    with pytest.raises((TypeError, ValueError), match="out"):
        kernels.dtw_matrix([[0], [1]], out=out)
