import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import ParameterGrid

from salfast.learn import forest

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(80, 6)), rng.normal(size=(30, 6))
QUANTITY = 2 * X[:, 2] + rng.normal(size=80)
CLASS = np.digitize(QUANTITY, [-1, 1])


def test_classes_as_in_scikit_learn():
    theirs = RandomForestClassifier(30, random_state=1, oob_score=True).fit(X, CLASS)
    ours = forest.grow(X, CLASS, 30, 1).forest
    assert ours.predict(NEW) == pytest.approx(theirs.predict_proba(NEW))
    assert forest.out_of_bag(X, CLASS, 30, 1) == pytest.approx(theirs.oob_decision_function_)


def test_quantities_as_in_scikit_learn():
    theirs = RandomForestRegressor(30, random_state=1, oob_score=True).fit(X, QUANTITY)
    assert forest.grow(X, QUANTITY, 30, 1).forest.predict(NEW)[:, 0] == pytest.approx(
        theirs.predict(NEW)
    )
    assert forest.out_of_bag(X, QUANTITY, 30, 1)[:, 0] == pytest.approx(theirs.oob_prediction_)


def test_the_top_of_a_deep_forest_is_a_shallow_one():
    """With one feature, no random choice among features sets the two apart."""
    x, new, grid = X[:, 2:3], NEW[:, 2:3], {"max_depth": [1, 2, 4, None]}
    theirs = [
        RandomForestRegressor(30, random_state=1, oob_score=True, **candidate).fit(x, QUANTITY)
        for candidate in ParameterGrid(grid)
    ]
    ours = forest.tune(x, QUANTITY, new, grid, 30, 1)
    assert ours.predictions == pytest.approx(np.array([each.predict(new) for each in theirs]))
    assert ours.best == np.argmax([each.oob_score_ for each in theirs])


def test_an_absent_class_and_missing_values():
    holed = X.copy()
    holed[:5, 2], holed[:, 0] = np.nan, np.nan
    grown = forest.grow(holed, 2 * (QUANTITY > 0), 10, 0).forest
    assert grown.medians[[0, 2]] == pytest.approx([0, np.median(X[5:, 2])])
    filled = np.where(np.isnan(holed), grown.medians, holed)
    assert (grown.predict(holed) == grown.predict(filled)).all()
    assert grown.predict(NEW).shape == (30, 3)
    assert not grown.predict(NEW)[:, 1].any()


def test_permutation_importance_against_a_loop_over_trees():
    grown, naive = forest.grow(X, CLASS, 150, 0), np.zeros(6)
    for tree, unseen in zip(grown.estimator.estimators_, grown.unseen, strict=True):
        for j in range(6):
            shuffled = X[unseen].copy()
            shuffled[:, j] = rng.permutation(shuffled[:, j])
            right = [(tree.predict(x) == CLASS[unseen]).sum() for x in (X[unseen], shuffled)]
            naive[j] += (right[0] - right[1]) / grown.unseen.sum()
    assert naive[2] > 0.1
    assert forest.permutation_importance(grown, X, CLASS, 0) == pytest.approx(naive, abs=0.025)
