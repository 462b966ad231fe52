from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfast import kernels
from salfast.kernels import fm

import naive

rngs = st.integers(0, 10**6).map(np.random.default_rng)
ranks = st.sampled_from([0, 1, 3, 4, 8, 16, 17, 32, 64, 100, 128])
dtypes = st.sampled_from([np.float32, np.float64])


def csr(starts, indices, values, columns):
    """As much of scipy's matrix as the kernels use. These tests run without scipy."""
    X = SimpleNamespace(
        indptr=np.asarray(starts), indices=np.asarray(indices), data=np.asarray(values)
    )
    X.shape, X.tocsr = (len(starts) - 1, columns), lambda: X
    return X


def machine(rng, p, rank, dtype=np.float64):
    return 0.3, rng.normal(size=p).astype(dtype), rng.normal(0, 0.3, (p, rank)).astype(dtype)


@given(rng=rngs, rank=ranks, dtype=dtypes, index=st.sampled_from([np.int32, np.int64]))
def test_scores_with_unsorted_and_repeated_indices(isa, rng, rank, dtype, index):
    sizes = rng.integers(0, 7, rng.integers(0, 30))
    rows = [rng.integers(0, 20, size) for size in sizes]
    indices = np.concatenate(
        [[], *(np.sort(row) if rng.random() < 0.5 else row for row in rows)]
    ).astype(index)
    values = rng.normal(size=len(indices)).astype(dtype)
    dense = np.zeros((len(sizes), 20))
    np.add.at(dense, (np.repeat(np.arange(len(sizes)), sizes), indices), values)
    X, model = (
        csr(np.r_[0, sizes.cumsum()].astype(index), indices, values, 20),
        machine(rng, 20, rank, dtype),
    )
    scores, sums = fm.fm_sums(X, *model)
    tolerance = 1e-4 if dtype == np.float32 else 1e-11
    assert scores.dtype == dtype
    np.testing.assert_allclose(scores, naive.fm_score(dense, *model), atol=tolerance)
    np.testing.assert_allclose(sums, dense @ model[2], atol=tolerance)
    np.testing.assert_allclose(kernels.fm_score(dense, *model), scores, atol=tolerance)


def test_threads_alignment_and_strides_change_nothing():
    rng = np.random.default_rng(0)
    indices = (np.arange(4) * 1250 + rng.integers(0, 1250, (50_000, 4))).ravel()
    X = csr(np.arange(0, len(indices) + 1, 4), indices, rng.random(len(indices)), 5000)
    w0, w, V = machine(rng, 5000, 16)
    expected = kernels.fm_score(X, w0, w, fm.aligned(V.shape, float, V), threads=1)
    shifted = fm.aligned((V.size + 1,), float, np.r_[0, V.ravel()])[1:].reshape(V.shape)
    for factors in (shifted, np.asfortranarray(V)):
        assert np.array_equal(kernels.fm_score(X, w0, w, factors, threads=3), expected)


def test_a_large_feature_does_not_cancel():
    X, V = np.float32([[1e6, 1]]), np.float32([[1], [1e-3]])
    assert kernels.fm_score(X, 0, np.float32([0, 0]), V)[0] == pytest.approx(1000)


@given(
    rng=rngs,
    rank=ranks,
    dtype=dtypes,
    count=st.sampled_from([1, 5, 64, 65, 700]),
    k=st.integers(1, 70),
)
def test_ranking(isa, rng, rank, dtype, count, k):
    contexts = np.c_[rng.normal(size=(3, 4)), np.zeros((3, 6))]
    candidates = np.c_[np.zeros((count, 4)), rng.normal(size=(count, 6))]
    model = machine(rng, 10, rank, dtype)
    indices, scores = kernels.fm_rank(contexts, candidates, *model, k)
    expected = np.array([kernels.fm_score(context + candidates, *model) for context in contexts])
    np.testing.assert_allclose(scores, -np.sort(-expected)[:, :k], atol=1e-4)
    np.testing.assert_allclose(scores, np.take_along_axis(expected, indices, 1), atol=1e-4)
    assert all(len(set(row)) == min(k, count) for row in indices.tolist())


def test_ranking_ties_and_overlap():
    model = 0, np.zeros(2), np.ones((2, 1))
    assert kernels.fm_rank([[1, 0]], [[0, 1]] * 200, *model, k=3).indices.tolist() == [[0, 1, 2]]
    with pytest.raises(ValueError, match="other columns"):
        kernels.fm_rank([[1, 1]], [[0, 1]], *model)


W, V = np.ones(3), np.ones((3, 2))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([csr([0, 1], [3], [1.0], 3), 0, W, V], ValueError, "row 0 has 3"),
        ([csr([0, 2], [0, -1], [1.0, 1], 3), 0, W, V], ValueError, "has -1"),
        ([csr([0, 2], [0, 2**62], [1.0, 1], 3), 0, W, V], ValueError, "indices below 3"),
        ([csr([0, 9], [0], [1.0], 3), 0, W, V], ValueError, "indptr"),
        ([csr([0, 1, 0], [0], [1.0], 3), 0, W, V], ValueError, "indptr"),
        ([np.ones((2, 4)), 0, W, V], ValueError, r"X: expected shape \(n, 3\)"),
        ([np.ones(3), 0, W, V], ValueError, "X: expected shape"),
        ([np.ones((2, 3)), W, W, V], ValueError, "w0"),
        ([np.ones((2, 3)), 0, W[:2], V], ValueError, "V: expected shape"),
        ([np.ones((2, 3)), 0, W, W], ValueError, "V: expected shape"),
        ([[["a"] * 3], 0, W, V], TypeError, "X"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        kernels.fm_score(*arguments)


def parts(dense, dtype):
    rows, columns = np.nonzero(dense)
    return (
        np.searchsorted(rows, np.arange(len(dense) + 1)).astype(np.int32),
        columns.astype(np.int32),
        dense[rows, columns].astype(dtype),
    )


@pytest.mark.parametrize("rank", [16, 48, 64])
def test_a_step_of_descent_follows_the_numerical_gradient(isa, rank):
    rng = np.random.default_rng(0)
    x, (_, w, V) = rng.normal(size=(1, 5)) * [1, 0, 1, 1, 1], machine(rng, 5, rank)
    features, factors = np.zeros((6, 4), np.float32), fm.aligned(V.shape, np.float32, V)
    features[:5, 0], features[:, 2:] = w, 1
    one = np.ones(1, np.float32)
    rows = fm.TrainingRows(parts(x, np.float32), 5)
    rows.descend(2 * one, one, np.int32([0]), None, features, factors, False, False, 1e-3, 0, 0)

    def loss(V):
        return (naive.fm_score(x, 0, w, V)[0] - 2) ** 2 / 2

    nudges = np.eye(V.size).reshape(-1, *V.shape) * 1e-5
    gradient = np.reshape([(loss(V + nudge) - loss(V - nudge)) / 2e-5 for nudge in nudges], V.shape)
    np.testing.assert_allclose((V - factors) / 1e-3, gradient, atol=1e-3)


@pytest.mark.parametrize("rank", [0, 3])
def test_sweeps_reach_a_minimum_of_the_penalised_loss(isa, rank):
    rng = np.random.default_rng(0)
    X, y, weights = (
        rng.normal(size=(45, 6)) * (rng.random((45, 6)) < 0.5),
        rng.normal(size=45),
        rng.random(45),
    )
    X[:, 5] = 0
    parameters, penalties = rng.normal(0, 0.3, (6, rank + 1)), np.full(rank + 1, 0.5)

    def residuals(parameters):
        return y - naive.fm_score(X, 0, parameters[:, 0], parameters[:, 1:])

    def loss(parameters):
        return weights @ residuals(parameters) ** 2 + 0.5 * (parameters**2).sum()

    state = np.c_[residuals(parameters), weights, X @ parameters[:, 1:]].copy()
    columns = fm.TrainingColumns(parts(X.T, np.float64), 45)
    for _ in range(2000):
        columns.sweep(state, parameters, penalties, None)
    np.testing.assert_allclose(state[:, 0], residuals(parameters), atol=1e-9)
    for nudge in np.eye(parameters.size).reshape(-1, *parameters.shape) * 1e-3:
        assert min(loss(parameters + nudge), loss(parameters - nudge)) > loss(parameters)
