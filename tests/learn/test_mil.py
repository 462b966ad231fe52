import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score
from sklearn.preprocessing import KernelCenterer
from sklearn.utils import estimator_checks

from salfast.learn import MILClassifier


def planted(count, seed=0, classes=2):
    """Bags of noise. Each of a class above 0 has one instance from that class's own corner."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(size=(rng.integers(2, 8), 6)) for _ in range(count)]
    y, keys = np.arange(count) % classes, [rng.integers(len(bag)) for bag in bags]
    for bag, label, key in zip(bags, y, keys, strict=True):
        bag[key, label : label + 2] += 5 * (label > 0)
    return bags, y, np.array(keys)


def test_against_kernels_written_out():
    (train, y, _), (test, _, _) = planted(20), planted(7, 1)
    total = lambda a, b: rbf_kernel(a, b, gamma=0.2).sum()  # noqa: E731
    sets = [[total(a, b) / np.sqrt(total(a, a) * total(b, b)) for b in train] for a in train + test]
    nearest = np.array(
        [
            np.concatenate([rbf_kernel(b, a, gamma=0.2).max(axis=1) / len(b) ** 0.5 for b in train])
            for a in train + test
        ]
    )
    ends = np.array([[*a.min(axis=0), *a.max(axis=0)] for a in train + test])
    gram = 0
    for kernel in (np.array(sets), nearest @ nearest[:20].T, ends @ ends[:20].T):
        kernel = KernelCenterer().fit(kernel[:20]).transform(kernel)
        gram = gram + kernel / kernel[:20].diagonal().mean() / 3
    right = KernelRidge(0.03, kernel="precomputed").fit(gram[:20], 2 * y - 1).predict(gram[20:])
    model = MILClassifier(gamma=0.2, scale=False).fit(train, y)
    np.testing.assert_allclose(model.decision_function(test), right, atol=1e-9)


@pytest.mark.parametrize("method", ["both", "set_kernel", "instance"])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_planted_instance_is_found(method, classes):
    model = MILClassifier(method).fit(*planted(120, classes=classes)[:2])
    bags, y, keys = planted(90, 1, classes)
    assert model.score(bags, y) > (0.85 if method == "instance" else 0.9)
    found = (y > 0) & (model.predict(bags) == y)  # the key is that of the predicted class
    assert (model.key_instances(bags) == keys)[found].mean() > 0.95


def test_order_units_and_constant_features_do_not_matter():
    bags, y, _ = planted(30)
    other = [np.c_[bag[::-1] * 1e4 + 1e6, np.full(len(bag), 0.1)] for bag in bags]
    scores = [MILClassifier().fit(x[:20], y[:20]).decision_function(x[20:]) for x in (bags, other)]
    np.testing.assert_allclose(*scores, atol=1e-6)
    assert MILClassifier().fit([[[1.0]]] * 3, [0, 1, 1]).predict([[[2.0]]]) == [1]


def test_as_a_scikit_learn_estimator(tmp_path):
    bags, y, _ = planted(30)
    for check in (
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "parameters_default_constructible",
    ):
        getattr(estimator_checks, f"check_{check}")("MILClassifier", MILClassifier())
    model = GridSearchCV(MILClassifier(), {"alpha": [0.03, 1]}, cv=3).fit(bags, y).best_estimator_
    model.save(tmp_path / "mil.npz")
    again = MILClassifier.load(tmp_path / "mil.npz")
    np.testing.assert_array_equal(again.decision_function(bags), model.decision_function(bags))
    with pytest.raises(NotFittedError):
        clone(model).predict(bags)
    for bad in ([], [np.empty((0, 6))], [np.ones((2, 5))], [np.ones(6)], [np.full((1, 6), np.nan)]):
        with pytest.raises(ValueError, match="bag"):
            model.predict(bad)
    with pytest.raises(ValueError, match="two classes"):
        model.fit(bags, 0 * y)


@pytest.mark.parametrize(
    ("name", "least"),
    [("musk1", 0.87), ("elephant", 0.84), pytest.param("musk2", 0.89, marks=pytest.mark.slow)],
)
def test_benchmarks_with_default_settings(data, name, least):
    found = np.load(data / f"mil/{name}.npz")
    bags = np.split(found["X"], np.flatnonzero(np.diff(found["bag"])) + 1)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=2027)
    accuracy = cross_val_score(MILClassifier(), bags, found["y"], cv=folds).mean()
    print(f"{name}: {accuracy:.1%}")
    assert accuracy >= least


def test_large_bags_go_in_parts(monkeypatch):
    bags, y, _ = planted(20)
    whole = MILClassifier().fit(bags, y).decision_function(bags)
    monkeypatch.setattr("salfast.learn.bags._AT_ONCE", 9)
    np.testing.assert_allclose(MILClassifier().fit(bags, y).decision_function(bags), whole)
