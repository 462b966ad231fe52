"""What is to be predicted: from two test scores to a quantity, and to low, moderate and high."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from salfast.errors import InputError, OptionError

Array = NDArray[Any]
MAX_SCORE, MAX_TOPICS = 1e9, 1000
CLASSES = "low", "moderate", "high"
TARGETS = {"gain": "knowledge gain", "normalised": "normalised gain", "post": "post-test knowledge"}
#: One number, one for each participant, or one for each topic, with the key None for the rest.
Maximum = ArrayLike | Mapping[Any, float] | None


@dataclass(frozen=True)
class Outcome:
    target: str
    values: Array
    pre: Array
    """As a share of the maximum if that differs between topics, as `values` then are."""
    topics: Array
    """Numbers from 0."""
    as_shares: bool

    @property
    def cuts(self) -> tuple[float, float]:
        mean, half = float(self.values.mean()), float(self.values.std(ddof=1)) / 2
        return mean - half, mean + half

    @property
    def classes(self) -> Array:
        """Indices into `CLASSES`. A value on a cut is moderate."""
        low, high = self.cuts
        slack = (high - low) * 1e-9
        return (self.values >= low - slack).astype(np.int64) + (self.values > high + slack)


def outcome_of(
    pre: ArrayLike,
    post: ArrayLike,
    target: str = "gain",
    topics: Iterable[Any] | None = None,
    max_score: Maximum = None,
) -> Outcome:
    target = target_named(target)
    before, after = _numbers(pre, "pre"), _numbers(post, "post")
    names = [""] * len(before) if topics is None else list(topics)
    if not len(before) == len(after) == len(names):
        lengths = f"{len(before)} pre, {len(after)} post" + f", {len(names)} topics" * any(names)
        raise InputError("scores", f"the lengths differ: {lengths}")
    _refuse(np.isnan(before) | np.isnan(after), "missing")
    _refuse(np.maximum(abs(before), abs(after)) > MAX_SCORE, f"over the limit of {MAX_SCORE:,.0f}")
    _refuse(np.array([name is None or name != name for name in names]), "without a topic")
    codes = np.unique([str(name) for name in names], return_inverse=True)[1]
    if codes.max(initial=0) >= MAX_TOPICS:
        raise InputError("scores", f"more topics than the limit of {MAX_TOPICS:,}")

    top = maxima(max_score, names)
    if top is not None:
        outside = (np.minimum(before, after) < 0) | (np.maximum(before, after) > top)
        _refuse(outside, "not between 0 and the maximum")
    values = after if target == "post" else after - before
    if target == "normalised":
        if top is None:
            raise OptionError("normalised gain needs the test's maximum: give --max-score")
        _refuse(before == top, "at the maximum before the task, so no normalised gain is defined")
        values = values / (top - before)
    as_shares = top is not None and bool(np.ptp(top))
    if top is not None and as_shares:
        values, before = values if target == "normalised" else values / top, before / top
    if len(values) < 2:
        raise InputError("scores", f"too few participants have both scores: {len(values)}")
    if np.ptp(values) <= 1e-12 * np.abs(values).max():
        raise InputError("scores", f"{TARGETS[target]} does not vary: there is nothing to predict")
    return Outcome(target, values, before, codes, as_shares and target != "normalised")


def target_named(name: str) -> str:
    if (target := name.replace("normalized", "normalised")) not in TARGETS:
        raise OptionError(f"target: expected {', '.join(TARGETS)}, got {name!r}")
    return target


def maxima(max_score: Maximum, topics: list[Any]) -> Array | None:
    """Each participant's maximum."""
    if max_score is None:
        return None
    if isinstance(max_score, Mapping):
        if unknown := [topic for topic in max_score if topic not in (None, *topics)]:
            raise OptionError(f"max score: nobody has the topic {unknown[0]!r}")
        if None not in max_score and (lacking := [t for t in topics if t not in max_score]):
            raise OptionError(f"max score: none is given for the topic {lacking[0]!r}")
        max_score = [max_score[topic if topic in max_score else None] for topic in topics]
    top = np.asarray(max_score, float)
    if top.shape not in ((), (len(topics),)) or not (np.isfinite(top) & (top > 0)).all():
        raise OptionError("max score: expected a positive number, or one for each participant")
    return np.broadcast_to(top, len(topics))


def _numbers(scores: ArrayLike, name: str) -> Array:
    try:
        values = np.asarray(scores, float)
    except (TypeError, ValueError) as error:
        raise InputError(name, f"expected numbers: {error}") from None
    if values.ndim != 1:
        raise InputError(name, f"expected one score for each participant, got {values.shape}")
    return values


def _refuse(bad: Array, cause: str) -> None:
    if bad.any():
        rows = ", ".join(map(str, np.flatnonzero(bad)))
        raise InputError("scores", f"{cause}: rows {rows} (counted from 0)")
