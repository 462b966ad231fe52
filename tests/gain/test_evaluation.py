import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from salfast import gain
from salfast.errors import InputError, OptionError, SalfastWarning
from salfast.gain import measures
from salfast.gain.matrix import as_table
from salfast.gain.outcome import outcome_of
from salfast.gain.validation import Design

QUICK = {"trees": 12, "repeats": 1, "folds": 4, "permutations": 39, "workers": 1}
LEAST = QUICK | {"trees": 5, "folds": 2, "permutations": 19}


def study(seed, n=113, features=8, signal=0.0):
    """The paper's scores, and noise. The feature x3 holds the signal."""
    rng = np.random.default_rng(seed)
    X, pre = rng.normal(size=(n, features)), rng.integers(2, 6, n)
    change = signal * X[:, 3] + np.sqrt(1 - signal**2) * rng.normal(size=n)
    return X, pre, np.clip(pre + np.round(2.15 + 1.84 * change), 0, 10)


@pytest.fixture(scope="module")
def planted():
    return gain.evaluate(*study(0, signal=0.92), **QUICK)


def test_classes_are_half_a_deviation_from_the_mean():
    # Mean 2 and deviation 2: the cuts are 1 and 3, and a gain on a cut is moderate.
    outcome = outcome_of([1] * 9, np.add([-1, 0, 1, 2, 2, 2, 3, 3, 6], 1))
    assert outcome.cuts == pytest.approx((1, 3))
    assert outcome.classes.tolist() == [0, 0, 1, 1, 1, 1, 1, 1, 2]


def test_each_topic_has_its_own_maximum():
    def values(target):
        return outcome_of([0, 2, 10], [11, 8, 20], target, "abb", {"a": 22, None: 20}).values

    assert values("gain") == pytest.approx([11 / 22, 6 / 20, 10 / 20])
    assert values("normalised") == pytest.approx([11 / 22, 6 / 18, 1])
    assert values("post") == pytest.approx([11 / 22, 8 / 20, 1])


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 2, st.integers(1, 3)), min_size=1, max_size=20))
def test_measures_as_in_scikit_learn(rows):
    y, predicted, weights = np.transpose(rows)
    each = metrics.precision_recall_fscore_support(
        y, predicted, labels=[0, 1, 2], sample_weight=weights, zero_division=0
    )
    each = np.transpose(each[:3])
    accuracy = metrics.accuracy_score(y, predicted, sample_weight=weights)
    expected = [accuracy, *each.ravel(), *each.mean(axis=0)]
    assert measures.measure(predicted[None], y, weights)[0] == pytest.approx(expected)


def test_a_planted_signal_is_found_and_ranked_first(planted):
    assert planted.beats_baselines
    assert planted.p_value == planted.p_adjusted == 1 / 40
    assert planted.majority == max(planted.class_sizes.values()) / 113
    assert planted.interval[0] < planted.accuracy < planted.interval[1]
    assert planted.accuracy > planted.majority + 0.2
    assert planted.accuracy == pytest.approx(np.trace(planted.confusion) / 113)
    assert planted.importances["feature"][0] == "x3"
    assert planted.importances["permutation"].arg_max() == 0
    assert planted.verdict.startswith("Prediction of knowledge gain beats the baselines")


def test_noise_claims_nothing():
    found = gain.evaluate(*study(1), **QUICK)
    assert found.p_value > 0.05
    assert not found.beats_baselines
    assert "does not" in found.verdict


def test_regression():
    X, pre, post = study(2, signal=0.9)
    found = gain.evaluate(X, pre, post, regression=True, **QUICK)
    truth, predicted = post - pre, found.predictions[0]
    assert found.scores["value"][:3].to_list() == pytest.approx(
        [
            measure(truth, predicted)
            for measure in (
                metrics.r2_score,
                metrics.root_mean_squared_error,
                metrics.mean_absolute_error,
            )
        ]
    )
    assert found.r2 > 0.3
    assert found.scores["p"][:3].to_list() == [1 / 40] * 3
    assert (found.accuracy, found.majority, found.beats_baselines) == (None, None, True)
    assert np.corrcoef(found.model.predict(X)["predicted"], truth)[0, 1] > 0.8


def test_features_that_only_tell_the_topic_claim_nothing():
    X, pre, post = study(3, n=120)
    topics = np.arange(120) % 3
    X[:, 0] = topics
    found = gain.evaluate(X, pre, post + 4 * topics, topics=topics, **QUICK)
    assert found.accuracy > found.majority + 0.2
    assert found.baselines["topic only"] > found.majority + 0.2
    assert found.p_value > 0.05
    assert not found.beats_baselines


def test_features_that_only_tell_the_pre_test_claim_nothing():
    rng = np.random.default_rng(4)
    pre, post = rng.integers(0, 8, 100), rng.integers(7, 11, 100)
    found = gain.evaluate(pre + rng.normal(0, 0.3, 100), pre, post, **QUICK)
    assert found.p_value < 0.05
    assert found.pre_test > found.majority + 0.2
    assert not found.beats_baselines


def test_permutations_stay_within_topics():
    _, pre, post = study(0)
    topics = np.random.default_rng(0).integers(0, 5, 113)
    orders = Design(outcome_of(pre, post, topics=topics), gain.Settings()).orders
    assert (topics[orders] == topics).all()
    assert (np.sort(orders) == orders[0]).all()
    assert len(np.unique(orders, axis=0)) == 200


def test_a_participants_own_score_does_not_reach_their_prediction():
    X, pre, post = study(5, n=40)
    settings = gain.Settings(regression=True, **LEAST)
    before = Design(outcome_of(pre, post), settings).cross_validate(X).nested
    post[7] += 50
    after = Design(outcome_of(pre, post), settings).cross_validate(X).nested
    assert before[0, 7] == after[0, 7]
    assert (before != after).any()


def test_the_papers_procedure_is_labelled_and_luck_is_allowed_for():
    X, pre, post = study(6, n=60)
    sets = {f"set {i}": X[:, i : i + 2] for i in range(3)}
    found = gain.compare(sets, pre, post, procedure="paper", **LEAST).values()
    assert all("optimistic" in each.verdict and each.accuracy == each.optimistic for each in found)
    assert all(each.p_adjusted >= each.p_value for each in found)
    assert any(each.p_adjusted > each.p_value for each in found)


def test_a_saved_model_predicts_from_features_alone(tmp_path):
    X, pre, post = study(7, n=60, features=4, signal=0.9)
    table = pd.DataFrame(X, columns=list("abcd")).assign(group=["x", "y", None] * 20)
    model = gain.evaluate(table, pd.Series(pre), pl.Series(post), **LEAST).model
    model.save(tmp_path / "model.npz")
    loaded = gain.GainModel.load(tmp_path / "model.npz")
    assert loaded.predict(table[table.columns[::-1]]).equals(model.predict(table))
    shouted = table.assign(group=table["group"].str.upper())
    np.testing.assert_array_equal(*(model.encoding.apply(as_table(t)) for t in (table, shouted)))
    new = {"participant": ["u", "v", "w"], "d": [-2, 2, None], "group": ["z", "x", None]}
    with pytest.warns(SalfastWarning, match="no prediction: w"):
        found = loaded.predict(new | {name: [None] * 3 for name in "abc"})
    assert found["predicted"].to_list() == ["low", "high", None]
    with pytest.raises(InputError, match="the model needs 'a', 'b', 'c'"):
        loaded.predict(new)
    with np.load(tmp_path / "model.npz", allow_pickle=False) as archive:
        assert json.loads(archive["json"].tobytes())["format"] == 1


def test_a_model_of_format_1():
    model = gain.GainModel.load(Path(__file__).parents[1] / "samples" / "gain-1.npz")
    found = model.predict({"reading": [-2, 2], "group": ["a", "b"]})
    assert found["predicted"].to_list() == ["low", "high"]
    assert found["high"].to_list() == pytest.approx([0.0, 0.96867], abs=1e-4)


X, PRE, POST = study(8, n=40)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((X, PRE, np.where(np.arange(40) % 20 == 3, np.nan, POST)), {}, "missing: rows 3, 23"),
        ((X, PRE, POST), {"max_score": 6}, "not between 0 and the maximum: rows"),
        ((X, PRE, POST * 1e100), {}, "over the limit of 1,000,000,000"),
        ((X, PRE, POST[1:]), {}, "the lengths differ"),
        ((X[1:], PRE, POST), {}, "39 rows for 40"),
        ((X, PRE, PRE + 1), {}, "does not vary"),
        ((X, PRE, PRE + (np.arange(40) < 2)), {}, "the class 'low' is too small"),
        ((X[:6], PRE[:6], POST[:6]), {}, "expected 10 to"),
        ((np.where(X > 2, np.inf, X), PRE, POST), {}, "is inf in row"),
        (({"after": POST * 10, "x": X[:, 0]}, PRE, POST), {}, "'after' .* nearly reproduces"),
        (({"id": [f"p{i}" for i in range(40)]}, PRE, POST), {}, "40 different texts"),
        (({"participant": [1, *range(1, 40)], "x": X[:, 0]}, PRE, POST), {}, "one participant: 1"),
        ((X, PRE, POST), {"target": "normalised"}, "needs the test's maximum"),
        ((X, PRE, POST), {"target": "height"}, "target: expected"),
        ((X, PRE, POST), {"repeats": 0}, "repeats: expected 1 to"),
        ((X, PRE, POST), {"grid": {"depth": [1]}}, "'depth' is not a parameter"),
        ((X, PRE, POST), {"topics": "ab" * 20, "max_score": {"a": 10}}, "for the topic 'b'"),
    ],
)
def test_bad_input(arguments, options, cause):
    with pytest.raises((InputError, OptionError), match=cause):
        gain.evaluate(*arguments, **options)


@pytest.mark.slow
def test_on_noise_p_is_under_five_per_cent_one_time_in_twenty():
    options = LEAST | {"permutations": 20}  # the least p is 1 / 21
    found = [gain.evaluate(*study(seed, n=60), **options) for seed in range(160)]
    p = np.array([each.p_value for each in found])
    assert 2 <= (p < 0.05).sum() <= 16  # binomial: outside this once in 200
    assert p.mean() == pytest.approx(0.525, abs=0.07)


@pytest.mark.slow
def test_any_number_of_workers_gives_the_same():
    options = {"trees": 30, "repeats": 1, "permutations": 159}
    one, two = (gain.evaluate(*study(9, n=50), workers=n, **options) for n in (1, 2))
    assert one.scores.equals(two.scores)
