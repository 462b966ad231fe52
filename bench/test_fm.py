"""A million rows with 12 of 100,000 features each, in float32."""

import functools
import os
import time

import myfm
import numba
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from salfast import kernels
from salfast.learn import FMRegressor
from salfast.learn.fm.descent import Descent, Epochs
from salfast.learn.fm.problem import Problem

import race as racing
from ratings import ratings, rmse

ROWS, FIELDS, FEATURES = 1_000_000, 12, 100_000


@functools.cache
def data(rank, rows=ROWS):
    rng, size = np.random.default_rng(0), FEATURES // FIELDS
    indices = (
        (np.arange(FIELDS) * size + rng.integers(0, size, (rows, FIELDS))).ravel().astype(np.int32)
    )
    starts = np.arange(0, len(indices) + 1, FIELDS, dtype=np.int32)
    X = sparse.csr_array((np.ones(len(indices), np.float32), indices, starts), (rows, FEATURES))
    w, V = (
        rng.normal(0, 0.3, FEATURES).astype(np.float32),
        rng.normal(0, 0.03, (FEATURES, rank)).astype(np.float32),
    )
    return X, X @ w + rng.normal(0, 0.1, rows).astype(np.float32), w, V


@numba.njit(fastmath=True, inline="always")
def numba_row(starts, indices, values, row, w, V, sums):
    sums[:] = 0
    score = np.float32(0)
    for at in range(starts[row], starts[row + 1]):
        j, x = indices[at], values[at]
        score += w[j] * x
        for f in range(V.shape[1]):
            term = V[j, f] * x
            score += sums[f] * term
            sums[f] += term
    return score


@numba.njit(fastmath=True)
def numba_scores(starts, indices, values, w, V):
    scores, sums = np.empty(len(starts) - 1, np.float32), np.empty(V.shape[1], np.float32)
    for row in range(len(scores)):
        scores[row] = numba_row(starts, indices, values, row, w, V, sums)
    return scores


@numba.njit(fastmath=True)
def numba_epoch(starts, indices, values, y, w, V, rate, penalty):
    sums = np.empty(V.shape[1], np.float32)
    for row in range(len(y)):
        slope = numba_row(starts, indices, values, row, w, V, sums) - y[row]
        for at in range(starts[row], starts[row + 1]):
            j, x = indices[at], values[at]
            w[j] -= rate * (slope * x + penalty * w[j])
            for f in range(V.shape[1]):
                V[j, f] -= rate * (slope * x * (sums[f] - V[j, f] * x) + penalty * V[j, f])


@pytest.mark.parametrize("contender", ["salfast", "Numba"])
@pytest.mark.parametrize(("rank", "target"), [(16, 4), (64, 3)])
def test_scoring(race, rank, target, contender):
    X, _, w, V = data(rank)
    ours = functools.partial(kernels.fm_score, X, 0, w, V)
    call = (
        ours if contender == "salfast" else lambda: numba_scores(X.indptr, X.indices, X.data, w, V)
    )
    np.testing.assert_allclose(
        race("FM scoring", f"rank {rank}", contender, call, target=target), ours(), atol=1e-4
    )


@pytest.mark.parametrize("contender", ["salfast", "Numba"])
@pytest.mark.parametrize(("rank", "target"), [(16, 3), (64, 2)])
def test_sgd_epoch(race, rank, target, contender):
    """The epoch alone, on both sides: no checks, scaling or first shuffle."""
    X, y, w, V = data(rank)
    if contender == "salfast":
        problem, rng = Problem(X, y, np.ones(ROWS)), np.random.default_rng(0)
        epochs = Epochs(Descent.start(V), problem, False, False, 0.01, (0.1, 0.1), rng)
        race("FM SGD epoch", f"rank {rank}", contender, epochs.step, rounds=5)
        model = epochs.machine()
    else:
        model, rates = (0, np.zeros_like(w), V.copy()), np.float32([0.01, 0.001])
        race(
            "FM SGD epoch",
            f"rank {rank}",
            contender,
            lambda: numba_epoch(X.indptr, X.indices, X.data, y, *model[1:], *rates),
            target=target,
            rounds=5,
        )
    assert rmse(kernels.fm_score(X, *model), y) < 0.15


@pytest.mark.parametrize("contender", ["salfast", "NumPy"])
@pytest.mark.parametrize(
    ("contexts", "count", "rank"),
    [(1000, 10_000, 16), (1000, 10_000, 64), (1, 10_000, 16), (10_000, 64, 16)],
)
def test_ranking(race, contexts, count, rank, contender):
    """Both sides have worked out the candidates' own scores and sums beforehand."""
    X, _, w, V = data(rank)
    first = np.arange(FEATURES) < FEATURES // FIELDS * 6
    left, right = X[:contexts].multiply(first).tocsr(), X[-count:].multiply(~first).tocsr()
    left.eliminate_zeros()
    candidates = kernels.FMCandidates(right, 0, w, V)
    own, sums = kernels.fm_score(right, 0, w, V), np.ascontiguousarray((right @ V).T)

    def theirs():
        scores = left @ V @ sums
        scores += own
        best = np.argpartition(scores, -10)[:, -10:]
        return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)

    def ours():
        return candidates.rank(left, 10).indices

    subject = f"{contexts:,} × {count:,} candidates, rank {rank}"
    assert (
        race("FM top 10", subject, contender, ours if contender == "salfast" else theirs, target=3)
        == ours()
    ).mean() > 0.999


@pytest.mark.parametrize("contender", ["salfast", "myfm"])
@pytest.mark.parametrize(
    "case", ["100,000 ratings, 100 iterations", "200,000 rows of 12, 10 iterations"]
)
def test_mcmc(race, case, contender):
    """Whole fits at rank 16."""
    if "ratings" in case:
        (X, y, X_test, y_test), iterations = ratings(125_000, 943, 1682, 8, 0.85), 100
    else:
        (X, y, _, _), iterations = data(16, 200_000), 10
        X = X_test = sparse.csr_matrix(X, dtype=float)
        y = y_test = y.astype(float)

    def ours():
        return FMRegressor(16, max_iter=iterations, random_state=0).fit(X, y)

    def theirs():
        return myfm.MyFMRegressor(rank=16).fit(
            X,
            y,
            n_iter=iterations,
            n_kept_samples=iterations * 4 // 5,
            callback=lambda *_: (False, None),
        )

    model = race(
        "FM MCMC", case, contender, ours if contender == "salfast" else theirs, target=2, rounds=1
    )
    if "ratings" in case and contender == "myfm":
        errors = [rmse(found.predict(X_test), y_test) for found in (ours(), model)]
        print("RMSE with MCMC: salfast {:.4f}, myfm {:.4f}".format(*errors))
        assert errors[0] < errors[1] + 0.002


def xlearn_fit(folder, **parameters):
    os.environ.setdefault("USER", "salfast")  # it aborts without one
    model = pytest.importorskip("xlearn").create_fm()
    model.setTrain(str(folder / "train"))
    model.setQuiet()
    model.disableNorm()
    model.fit({"task": "reg", "nthread": 1, **parameters}, str(folder / "model"))
    return model


@pytest.mark.parametrize(("rank", "target"), [(16, 3), (64, 2)])
def test_xlearn_epoch(record_property, tmp_path, rank, target):
    """xLearn reads and writes files, so an epoch is the difference between two fits."""
    X, y, _, _ = data(rank)
    dump_svmlight_file(X, y, str(tmp_path / "train"))
    seconds = []
    for epochs in (1, 1, 5):  # the first also makes its binary cache
        with racing.pinned(1):
            started = time.perf_counter()
            xlearn_fit(tmp_path, opt="sgd", lr=0.01, k=rank, epoch=epochs)
            seconds.append(time.perf_counter() - started)
    assert seconds[2] > seconds[1]
    record_property(
        "timing",
        racing.Timing(
            "FM SGD epoch", f"rank {rank}", "xLearn", (seconds[2] - seconds[1]) / 4, target
        ),
    )


@pytest.mark.parametrize(("solver", "rate"), [("sgd", 0.02), ("adagrad", 0.2)])
def test_untuned_accuracy_against_xlearn_tuned_on_the_test_set(tmp_path, solver, rate):
    X, y, X_test, y_test = ratings(125_000, 943, 1682, 8, 0.85, seed=7)
    dump_svmlight_file(X, y, str(tmp_path / "train"))
    dump_svmlight_file(X_test, y_test, str(tmp_path / "test"))
    errors = []
    for penalty in (0.00002, 0.01, 0.03, 0.1):
        model = xlearn_fit(tmp_path, opt=solver, lr=rate, k=16, epoch=30, **{"lambda": penalty})
        model.setTest(str(tmp_path / "test"))
        model.predict(str(tmp_path / "model"), str(tmp_path / "out"))
        errors.append(rmse(np.loadtxt(tmp_path / "out"), y_test))
    ours = rmse(FMRegressor(16, solver, random_state=0).fit(X, y).predict(X_test), y_test)
    print(f"RMSE with {solver}: salfast {ours:.4f}, xLearn {min(errors):.4f}")
    assert ours < min(errors) * 1.005
