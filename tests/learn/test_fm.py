import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from salfast import kernels
from salfast.errors import InputError
from salfast.learn import FMClassifier, FMRanker, FMRegressor

from ratings import ratings, rmse

SOLVERS = "sgd", "adagrad", "als", "mcmc"
X, y, X_test, y_test = ratings()
solvers = pytest.mark.parametrize("solver", SOLVERS)


def stochastic(estimator):
    """As for scikit-learn's own SGD estimators, a weight is not quite a repeated row."""
    kinds = ("dense", "sparse") if estimator.solver in SOLVERS[:2] else ()
    return {f"check_sample_weight_equivalence_on_{kind}_data": "stochastic" for kind in kinds}


@parametrize_with_checks(
    [kind(solver=solver) for kind in (FMRegressor, FMClassifier) for solver in SOLVERS]
    + [FMRanker()],
    expected_failed_checks=stochastic,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@solvers
def test_untuned_regression_beats_biases_alone(solver):
    model = FMRegressor(solver=solver, random_state=0).fit(X, y)
    predicted = model.predict(X_test)
    assert 0.58 < rmse(predicted, y_test) < rmse(Ridge(3).fit(X, y).predict(X_test), y_test) - 0.08
    assert model.V_.shape == (700, 8)
    assert np.array_equal(kernels.fm_score(X_test, model.w0_, model.w_, model.V_), predicted)
    assert np.array_equal(FMRegressor(solver=solver, random_state=0).fit(X, y).V_, model.V_)


@solvers
def test_untuned_classification_beats_logistic_regression(solver):
    model = FMClassifier(solver=solver, random_state=0).fit(X, np.where(y > 3.5, "yes", "no"))
    linear = LogisticRegression().fit(X, y > 3.5)
    ours, theirs = (log_loss(y_test > 3.5, m.predict_proba(X_test)) for m in (model, linear))
    assert ours < theirs - 0.01
    assert np.array_equal(model.predict(X_test) == "yes", model.decision_function(X_test) > 0)


@solvers
def test_unscaled_features_are_fitted_as_well_as_scaled_ones(solver):
    plain = np.random.default_rng(0).normal(size=(3000, 4))
    target = plain[:, 0] * plain[:, 1] + plain[:, 2]
    wild = plain * [1e9, 1e-7, 10, 1] + [0, 0, 2000, 0]
    assert (
        FMRegressor(solver=solver, random_state=0)
        .fit(wild, 1e12 * target)
        .score(wild, 1e12 * target)
        > 0.9
    )


@pytest.mark.parametrize("solver", SOLVERS[:2])
def test_a_wild_learning_rate_does_not_diverge(solver):
    dense = np.random.default_rng(0).random((300, 200))
    model = FMRegressor(solver=solver, learning_rate=1e6, random_state=0).fit(dense, dense[:, 0])
    assert np.abs(model.predict(dense)).max() < 10


@solvers
def test_weights_decide_between_conflicting_rows(solver):
    rows, targets = np.tile(np.eye(2), (200, 1)), np.repeat([0.0, 1.0], 200)
    model = FMRegressor(solver=solver, random_state=0).fit(rows, targets, 1 + 2 * targets)
    assert model.predict(np.eye(2)) == pytest.approx(0.75, abs=0.06)


@solvers
def test_early_stopping(solver):
    model = FMRegressor(
        16, solver, alpha=0.01, max_iter=200, early_stopping=True, random_state=0
    ).fit(X[:6000], y[:6000])
    assert len(model.validation_losses_) == model.n_iter_ < 200


@pytest.mark.parametrize("solver", SOLVERS[:2])
def test_partial_fit_learns_from_batches_and_resumes_from_a_file(tmp_path, solver):
    model = FMRegressor(solver=solver, alpha=1, random_state=0)
    for start in list(range(0, 24_000, 4000)) * 15:
        model.partial_fit(X[start : start + 4000], y[start : start + 4000])
    assert rmse(model.predict(X_test), y_test) < rmse(Ridge(3).fit(X, y).predict(X_test), y_test)
    model.save(tmp_path / "m")
    assert np.array_equal(
        FMRegressor.load(tmp_path / "m").partial_fit(X, y).V_, model.partial_fit(X, y).V_
    )
    assert not hasattr(FMRegressor(solver="als"), "partial_fit")


def test_partial_fit_after_fit_knows_a_zero_in_a_centred_column():
    rows = np.random.default_rng(0).uniform(1, 3, (500, 1))
    model = FMRegressor(solver="sgd", alpha_linear=0, random_state=0).fit(rows, 2 * rows[:, 0])
    model.partial_fit(sparse.csr_array((200, 1)), np.zeros(200))
    assert model.predict([[0], [2]]) == pytest.approx([0, 4], abs=0.1)


@solvers
def test_saving(tmp_path, solver):
    labels = np.where(y[:2000] > 3.5, "yes", "no").astype(object)
    model = FMClassifier(solver=solver, max_iter=10).fit(X[:2000], labels)
    model.save(tmp_path / "m.npz")
    again = FMClassifier.load(tmp_path / "m.npz")
    assert again.get_params() == model.get_params()
    assert np.array_equal(again.predict_proba(X_test), model.predict_proba(X_test))
    assert np.array_equal(again.predict(X_test), model.predict(X_test))
    with pytest.raises(InputError, match="holds FMClassifier"):
        FMRegressor.load(tmp_path / "m.npz")
    (tmp_path / "m.npz").write_bytes(b"junk")
    with pytest.raises(InputError, match="not a readable"):
        FMClassifier.load(tmp_path / "m.npz")


@pytest.mark.parametrize("options", [{}, {"solver": "sgd"}, {"early_stopping": True}])
def test_ranking_learns_each_users_order(options):
    users, test_users = X.indices[::2], X_test.indices[::2]

    def auc(scores):
        own = [test_users == user for user in np.argsort(-np.bincount(test_users))[:40]]
        return np.mean(
            [roc_auc_score(y_test[rows] > np.median(y_test[rows]), scores[rows]) for rows in own]
        )

    model = FMRanker(random_state=0, **options).fit(X, y, users)
    assert auc(model.predict(X_test)) > auc(Ridge(3).fit(X, y).predict(X_test)) + 0.04


@pytest.mark.parametrize(("form", "indices"), [("csc", "indices"), ("coo", "row")])
def test_a_sparse_matrix_with_a_wild_index(form, indices):
    X, y = sparse.csr_array(np.eye(4)).asformat(form), range(4)
    model = FMRegressor(max_iter=1).fit(X, y)
    getattr(X, indices)[1] = 2**30
    for call in (
        model.predict,
        lambda X: model.fit(X, y),
        lambda X: kernels.fm_score(X, 0, y, np.eye(4)),
    ):
        with pytest.raises(ValueError, match=r"ind(ex|ices)"):
            call(X)


def test_a_machine_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="fewer columns"):
        FMRegressor(rank=512).fit(sparse.csr_array((2, 2**31 - 1)), [0, 1])
