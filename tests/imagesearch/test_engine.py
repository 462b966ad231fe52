import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.covariance import ledoit_wolf
from sklearn.svm import SVC

from salfast.cli import images, serving
from salfast.errors import DeviceError, OptionError
from salfast.imagesearch import Index, distances


def clusters(count=6000, width=48, seed=0):
    """Row i belongs to cluster i % 20."""
    rng = np.random.default_rng(seed)
    return np.float32(
        rng.normal(size=(20, width))[np.arange(count) % 20] + 0.7 * rng.normal(size=(count, width))
    )


VECTORS = clusters()
INDEX = Index.from_vectors(VECTORS)
FORMS = {
    "plain": lambda x: x,
    "far from the origin": lambda x: x + 300,
    "tiny": lambda x: x * 1e-6,
    "one loud dimension": lambda x: x * np.where(np.arange(48), 1, 500),
    "counts": lambda x: np.rint(x * 9).astype(np.int16),
    "strided": lambda x: np.asfortranarray(x)[:, :45],
}


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("form", FORMS)
def test_the_top_is_scikit_learns(kernel, form):
    vectors, labelled = FORMS[form](VECTORS), np.r_[0:120:20, 1:19]
    centred = vectors - vectors.mean(axis=0, dtype=float)
    scaled = centred / np.sqrt((centred**2).sum(axis=1).mean())
    svm = SVC(C=10 if kernel == "rbf" else 1, kernel=kernel, gamma=1, class_weight="balanced").fit(
        scaled[labelled], labelled % 20 == 0
    )
    right = svm.decision_function(scaled)
    right[labelled] = -np.inf
    rows, scores = Index.from_vectors(vectors).rank(labelled[:6], labelled[6:], kernel=kernel)
    np.testing.assert_allclose(scores, np.sort(right)[::-1][:20], atol=5e-3)  # libsvm's tolerance
    np.testing.assert_allclose(scores, right[rows], atol=5e-3)


@given(
    st.sets(st.integers(0, 5999), max_size=30),
    st.sets(st.integers(0, 5999), min_size=1, max_size=30),
    st.sampled_from(["rbf", "linear"]),
)
def test_the_top_is_exact(yes, no, kernel):
    scores = INDEX.fit(yes, no, kernel=kernel)(VECTORS)
    scores[list(yes | no)] = -np.inf
    assert INDEX.rank(yes, no, kernel=kernel)[0].tolist() == np.argsort(-scores)[:20].tolist()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    ("yes", "no"),
    [([3], []), ([3, 23, 43], []), ([3], [3]), ([3, 5], [5, 6]), ([3, 23, 43, 63], [83, 1, 2])],
)
def test_odd_labels_give_sensible_results(kernel, yes, no):
    assert (INDEX.rank(yes, no, kernel=kernel)[0] % 20 == 3).all()


def test_edges():
    assert not (INDEX.rank([], [3])[0] % 20 == 3).any()
    same = Index.from_vectors(np.ones((5, 3)))
    assert same.rank([0], [1], k=9)[0].tolist() == [2, 3, 4]
    assert same.rank(range(5))[0].size == 0
    assert len(same.results(same.fit([0]), 3)[0]) == 1
    for arguments in (([], []), ([6000], []), ([-1], []), ([0.5], []), ([True], []), ([0], [], 0)):
        with pytest.raises(OptionError):
            INDEX.rank(*arguments)


def test_uncertain_rows_are_near_the_boundary_and_apart():
    model = INDEX.fit([0, 20], range(1, 6))
    rows, doubt = INDEX.uncertain(model, 10, range(21)), abs(model(VECTORS))
    assert len(set(rows) - set(range(21))) == 10
    assert doubt[rows].max() <= np.sort(doubt)[110]
    assert pdist(VECTORS[rows]).mean() > pdist(VECTORS[np.argsort(doubt)[:10]]).mean()


def test_results_have_no_near_duplicates_however_many_there_are():
    copies = VECTORS[20] + np.random.default_rng(0).normal(0, 0.02, (500, 48))
    index = Index.from_vectors(np.vstack([VECTORS, copies]))
    rows = index.results(index.fit([20]), 20)[0]
    assert (len(rows), (rows >= 6000).sum() + (rows == 20).sum()) == (20, 1)
    assert (rows[rows < 6000] % 20 == 0).all()


@pytest.mark.parametrize("metric", [*distances.METRICS, "Manhattan", "standardised Euclidean"])
def test_distances_are_scipys(metric):
    vectors = VECTORS[:3000] * np.linspace(0.2, 3, 48) + 1
    query, name = vectors[[3, 23]].mean(axis=0), distances.named(metric)
    options = {
        "minkowski": {"p": 1.5},
        "seuclidean": {"V": vectors.var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(ledoit_wolf(vectors)[0])},
    }
    if name == "spearman":
        right = 1 - spearmanr(query[None], vectors, axis=1).statistic[0, 1:]
    else:
        right = cdist([query], vectors, name, **options.get(name, {}))[0]
    rows, found = Index.from_vectors(vectors).nearest(query, 20, metric, p=1.5)
    np.testing.assert_allclose(found, np.sort(right)[:20], rtol=1e-6)
    np.testing.assert_allclose(found, right[rows], rtol=1e-6)


@pytest.mark.parametrize("p", [1, 3, 50])
def test_minkowski_is_scipys(p):
    right = cdist(VECTORS[:1], VECTORS[:900], "minkowski", p=p)[0]
    _, found = Index.from_vectors(VECTORS[:900]).nearest(VECTORS[0], 20, "minkowski", p=p)
    np.testing.assert_allclose(found, np.sort(right)[:20], rtol=1e-9)


@pytest.mark.parametrize("resident", [False, True])
def test_a_gpu_gives_the_same_rows_and_scores(cupy, monkeypatch, resident):
    given = cupy.asarray if resident else np.asarray
    there = Index.from_vectors(given(VECTORS), device=None if resident else "cuda")
    asks = [
        lambda index, put: index.rank(put(np.r_[0:400:20]), range(1, 20)),
        lambda index, put: index.rank([0, 20], [1, 2], kernel="linear"),
        lambda index, put: index.results(index.fit([3], examples=put(VECTORS[23:24])), 10),
        lambda index, put: index.uncertain(index.fit([0, 20], [1, 2]), 10),
        lambda index, put: index.nearest(put(VECTORS[5])),
        lambda index, put: index.nearest(put(VECTORS[5]), metric="cosine"),
    ]
    right = [ask(INDEX, np.asarray) for ask in asks]
    monkeypatch.delattr("salfast._core.scan_codes")
    np.testing.assert_equal([ask(there, given) for ask in asks], right)
    with pytest.raises(DeviceError, match="is on a GPU"):
        Index.from_vectors(cupy.asarray(VECTORS), device="cpu")


def test_the_page_is_served_from_a_gpu(cupy, monkeypatch, collection):
    right, served = collection.index.rank([0], [30]), []
    monkeypatch.delattr("salfast._core.scan_codes")
    monkeypatch.setattr(serving, "serve", lambda *given: served.append(given[2].args[0]))
    images.app(["serve", str(collection.folder.path), "--device", "cuda"], standalone_mode=False)
    np.testing.assert_equal(served[0].index.rank([0], [30]), right)
