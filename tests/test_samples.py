"""Models that were stored in each format still open, and say what they said then."""

from pathlib import Path

import pytest

from salfast import io
from salfast.jumps import Suggester
from salfast.learn import FMRegressor, MILClassifier

SAMPLES = Path(__file__).parent / "samples"


def test_a_factorization_machine_of_format_1():
    model = FMRegressor.load(SAMPLES / "fm-1.npz")
    assert model.predict([[1, 0], [1, 1]]) == pytest.approx([1.14057, 2.85976], abs=1e-4)
    assert model.partial_fit([[1, 1]], [3]).n_iter_ == 31


def test_a_classifier_of_bags_of_format_1():
    model, bags = MILClassifier.load(SAMPLES / "mil-1.npz"), [[[0.2, 1], [8.8, 1]], [[0.3, 1]]]
    assert model.decision_function(bags) == pytest.approx([0.85916, -0.88663], abs=1e-4)
    assert model.predict(bags).tolist() == ["yes", "no"]


def test_suggestions_of_format_1():
    first = Suggester.load(SAMPLES / "jumps-1").suggest("user1", "video0", 200, last_action="play")[
        0
    ]
    assert first == pytest.approx((163.335, 0.45981, 160.0, 170.0), abs=1e-4)
    assert len(io.read_results(SAMPLES / "jumps-1", "jumps")) == 1955
