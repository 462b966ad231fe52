import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from salfast.learn import KMedoids, MarkovMixture, cluster_quality

rngs = st.integers(0, 10**6).map(np.random.default_rng)


@given(rng=rngs, k=st.integers(1, 5), dtype=st.sampled_from([np.float32, np.float64]))
def test_no_swap_improves_the_medoids(rng, k, dtype):
    points = rng.integers(0, rng.choice([2, 50]), (rng.integers(5, 80), 2))  # perhaps many ties
    matrix = squareform(pdist(points, "cityblock")).astype(dtype)
    model = KMedoids(k, random_state=0).fit(matrix)
    medoids = model.medoid_indices_.tolist()
    assert model.labels_[medoids].tolist() == list(range(k))
    assert model.inertia_ == matrix[medoids].min(axis=0).sum()
    assert model.inertia_ == matrix[model.medoid_indices_[model.labels_], range(len(matrix))].sum()
    for out, new in itertools.product(range(k), range(len(matrix))):
        assert (
            matrix[[*medoids[:out], new, *medoids[out + 1 :]]].min(axis=0).sum() >= model.inertia_
        )


@parametrize_with_checks(
    [KMedoids(2, random_state=0)],
    expected_failed_checks=lambda _: {"check_clustering": "it passes points, not distances"},
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@given(rng=rngs)
def test_quality_against_scikit_learn_and_scipy(rng):
    points, labels = rng.normal(size=(30, 2)), np.r_[0, 1, 7, rng.integers(0, 3, 27)]
    distances = pdist(points)
    found = cluster_quality(squareform(distances), labels)
    assert found["silhouette"] == pytest.approx(metrics.silhouette_score(points, labels))
    apart = pdist(labels[:, None]) > 0
    assert found["point_biserial"] == pytest.approx(stats.pointbiserialr(apart, distances)[0])
    squared = cluster_quality(squareform(distances**2), labels)
    assert squared["pseudo_f"] == pytest.approx(metrics.calinski_harabasz_score(points, labels))


def walks(chains, seed, count=600, length=25):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, len(chains), count)
    states = [np.zeros(count, int)]
    for _ in range(length):
        states.append(
            (chains[truth, states[-1]].cumsum(axis=1) < rng.random((count, 1))).sum(axis=1)
        )
    return list(np.transpose(states)), truth


@pytest.mark.parametrize("criterion", ["heldout", "bic"])
@pytest.mark.parametrize("k", [1, 2, 4])
def test_the_mixture_recovers_planted_chains_and_their_number(k, criterion):
    chains = np.random.default_rng(k).dirichlet(np.ones(8) / 2, (k, 8))
    sequences, truth = walks(chains, 0)
    model = MarkovMixture(max_components=6, criterion=criterion, random_state=0).fit(sequences)
    assert model.n_components_ == k
    assert metrics.adjusted_rand_score(truth, model.labels_) > 0.95
    found = model.transitions()
    planted = np.array([np.bincount(truth[model.labels_ == c]).argmax() for c in range(k)])
    busy = (found["source"] >= 0) & (found["count"] > 50)
    right = chains[planted[found["component"]], found["source"], found["target"]]
    assert np.abs(found["probability"] - right)[busy].mean() < 0.03


def test_the_likelihood_is_a_distribution_over_sequences():
    model = MarkovMixture(2, random_state=0).fit([[0, 1, 0], [2, 2], [0, 1], [1]])
    every = list(itertools.product(range(3), repeat=4))
    assert np.exp(model.score_samples(every)).sum() == pytest.approx(1)
    assert model.predict_proba(every).sum(axis=1) == pytest.approx(1)
    assert np.isfinite(model.score([[9, 9]]))


def test_one_chain_without_smoothing_is_plain_counting():
    model = MarkovMixture(1, smoothing=1e-9).fit([[0, 1, 0, 0], [1, 0]])
    # Starts are even; 0 goes on to 1 or 0; 1 always goes to 0.
    assert np.exp(model.score_samples([[0, 1, 0, 0]])) == pytest.approx(1 / 8)


def test_the_mixture_is_repeatable_and_works_in_a_search():
    sequences, _ = walks(np.random.default_rng(0).dirichlet(np.ones(5) / 2, (2, 5)), 0, 150)
    model = MarkovMixture(3, random_state=1)
    assert clone(model).fit(sequences).log_likelihood_ == model.fit(sequences).log_likelihood_
    search = GridSearchCV(model, {"n_components": [1, 2]}, cv=3).fit(sequences)
    assert search.best_params_ == {"n_components": 2}


@pytest.mark.parametrize("sequences", [[], [[]], [[0.5]], [[-1]], [1, 2]])
def test_bad_sequences(sequences):
    with pytest.raises(ValueError, match="X"):
        MarkovMixture().fit(sequences)


def test_quality_is_unknown_where_a_distance_is():
    matrix = np.ones((4, 4)) - np.eye(4)
    matrix[0, 3] = matrix[3, 0] = np.nan
    assert np.isnan(list(cluster_quality(matrix, [0, 0, 1, 1]).values())).all()
    assert cluster_quality(np.zeros((4, 4)), [0, 0, 1, 1])["silhouette"] == 0
