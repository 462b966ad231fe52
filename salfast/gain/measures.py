"""How good predictions are. Each measure is taken in every repetition, and then averaged."""

import numpy as np

from salfast.gain.outcome import CLASSES
from salfast.learn.forest import Array, is_classes

BY_CLASS = "precision", "recall", "F1"
#: The first measure of each kind is the one that decides.
OF_CLASSES = ("accuracy", *(f"{c} {m}" for c in (*CLASSES, "macro") for m in BY_CLASS))
OF_QUANTITIES = "R2", "RMSE", "MAE"
SMALLER_IS_BETTER = "RMSE", "MAE"


def names_for(y: Array) -> tuple[str, ...]:
    return OF_CLASSES if is_classes(y) else OF_QUANTITIES


def measure(predicted: Array, y: Array, weights: Array | None = None) -> Array:
    """(repetitions, measures), from predictions of shape (repetitions, participants)."""
    weights = np.ones(len(y)) if weights is None else weights
    if not is_classes(y):
        errors, shares = predicted - y, weights / weights.sum()
        squared, variance = errors**2 @ shares, (y - y @ shares) ** 2 @ shares
        explained = 1 - _ratio(squared, variance)
        return np.column_stack([explained, np.sqrt(squared), np.abs(errors) @ shares])
    counts = confusion(predicted, y, weights)
    right, said, true = np.diagonal(counts, axis1=1, axis2=2), counts.sum(1), counts.sum(2)
    each = np.stack([_ratio(right, said), _ratio(right, true), _ratio(2 * right, said + true)], 2)
    accuracy = right.sum(axis=1) / weights.sum()
    return np.column_stack([accuracy, each.reshape(len(each), -1), each.mean(axis=1)])


def confusion(predicted: Array, y: Array, weights: Array) -> Array:
    """(repetitions, true class, predicted class)."""
    k, repetitions = len(CLASSES), len(predicted)
    cells = (np.arange(repetitions)[:, None] * k + y) * k + predicted
    counts = np.bincount(cells.ravel(), np.tile(weights, repetitions), repetitions * k * k)
    return counts.reshape(-1, k, k)


def _ratio(a: Array, b: Array) -> Array:
    """A class that is never predicted has a precision of 0."""
    return np.divide(a, b, out=np.zeros(np.shape(a)), where=b > 0)
