import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfast import _core
from salfast.kernels import runtime
from salfast.kernels.vectors import Codes, best


def kernel_sum(vectors, points, weights, gamma):
    return np.exp(-gamma * ((vectors[:, None] - points) ** 2).sum(axis=2)) @ weights


@given(st.integers(0, 3), st.integers(0, 9), st.integers(0, 31), st.booleans())
def test_the_scan_is_exact_on_its_integers(isa, groups, quads, count, exponential):
    rng = np.random.default_rng(count)
    codes = rng.choice(np.uint8([0, 255, 255, 7, 128]), (groups, quads, 32, 4))
    queries = rng.choice(np.int8([-63, 63, 63, 0, 5]), (count, 4 * quads))
    scales, offsets = np.float32(rng.random((2, 32 * groups)) * [[1e-3], [-9]])
    terms = rng.random((3, count), np.float32)
    dots = (codes.swapaxes(1, 2).reshape(32 * groups, 4 * quads) - 128.0) @ queries.T
    t = scales[:, None] * terms[0] * dots + offsets[:, None] + terms[1]
    right = (2 ** t.clip(max=0) if exponential else t) @ terms[2]
    found = _core.scan_codes(codes, scales, offsets, queries, terms, exponential, 1)
    np.testing.assert_allclose(found, right, rtol=5e-5, atol=1e-20 if exponential else 1e-3)
    with runtime.using_isa("baseline"):
        assert (
            found == _core.scan_codes(codes, scales, offsets, queries, terms, exponential, 3)
        ).all()


@given(st.integers(2, 600), st.integers(1, 70), st.sampled_from([1e-6, 1, 1e6]))
def test_scores_are_close(isa, count, width, unit):
    rng = np.random.default_rng(width)
    vectors, weights = (rng.normal(size=(count, width)) + 50) * unit, rng.normal(size=width)
    codes = Codes.of(vectors)
    assert abs(
        codes.dot(weights) - (vectors - codes.centre) @ weights
    ).max() < 0.08 * unit * np.linalg.norm(weights)
    points, gamma = vectors[[0, -1]], 1 / width / unit**2
    right = kernel_sum(vectors, points, [1, -0.5], gamma)
    assert abs(codes.kernel_sum(points, np.array([1, -0.5]), gamma) - right).max() < 0.05


@pytest.mark.parametrize("noise", [0, 1e-3, 0.3, 10])
@pytest.mark.parametrize("count", [5, 999, 30_000])
def test_the_best_are_exact_however_rough_the_scan(noise, count):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=count).round(1)  # with ties
    rough = scores + noise * rng.normal(size=count)
    rough[scores.argmax()] = -np.inf
    right = np.argsort(-scores, kind="stable")[1:21]
    rows, found = best(rough, scores.__getitem__, 20)
    assert (rows.tolist(), found.tolist()) == (right.tolist(), scores[right].tolist())


@pytest.mark.parametrize(
    "vectors",
    [
        np.ones(3),
        np.ones((0, 3)),
        np.ones((3, 0)),
        np.array([[1], [np.nan]]),
        np.array([[0], [1e30]]),
    ],
)
def test_bad_vectors(vectors):
    with pytest.raises(ValueError, match="vectors: "):
        Codes.of(vectors)


def test_the_cores_scan_refuses_bad_arguments():
    codes = Codes.of(np.eye(5))
    good = [
        codes.codes,
        codes.scales,
        codes.squares,
        np.ones((2, 8), np.int8),
        np.ones((3, 2), np.float32),
    ]
    for index, array in enumerate(good):
        for bad in (array[..., 1:], array.astype(float), None):
            with pytest.raises((TypeError, ValueError)):
                _core.scan_codes(*good[:index], bad, *good[index + 1 :], True, 1)
