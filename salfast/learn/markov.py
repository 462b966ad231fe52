"""A mixture of first-order Markov chains, fitted by EM."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
#: The origin of each sequence's first step.
START = -1


class MarkovMixture(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters sequences of states (integers from 0) by how they move from one to the next.

    Args:
        n_components: A number, or "auto" to choose up to `max_components` by `criterion`.
        criterion: "heldout" takes the fewest components whose likelihood on a quarter of the
            sequences, held out, is within one standard error of the best. "bic" takes the lowest
            BIC, counting the transitions that a component uses as its parameters.
        smoothing: Pseudo-counts for each distinct successor that a state has (Witten and Bell's
            rule). A component shares them out as all sequences together do, and those share
            theirs evenly. So an unseen transition is unlikely, but possible.
        n_init: Starts of EM; the likeliest result is kept.

    Attributes: `n_components_`, `weights_` (largest first), `labels_`, `log_likelihood_`,
    `n_iter_`, `converged_`, and `selection_`, the criterion for each number tried.

    >>> up, down = [0, 1, 2, 0, 1, 2], [0, 2, 1, 0, 2, 1]
    >>> MarkovMixture(random_state=0).fit([up] * 30 + [down] * 20).predict([down, up]).tolist()
    [1, 0]
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        max_components: int = 10,
        criterion: str = "heldout",
        smoothing: float = 1.0,
        n_init: int = 3,
        max_iter: int = 100,
        tol: float = 1e-3,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.criterion = criterion
        self.smoothing = smoothing
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(
        self, X: Iterable[ArrayLike], y: object = None, groups: ArrayLike | None = None
    ) -> Self:
        """`groups` gives each sequence's person, whose sequences are then held out together."""
        if self.criterion not in ("heldout", "bic"):
            raise ValueError(f"criterion: expected 'heldout' or 'bic', got {self.criterion!r}")
        for name in ("max_components", "n_init", "max_iter"):
            check_scalar(getattr(self, name), name, (int, np.integer), min_val=1)
        if not 0 < check_scalar(self.smoothing, "smoothing", Real) < np.inf:
            raise ValueError(f"smoothing: expected a positive number, got {self.smoothing}")
        check_scalar(self.tol, "tol", Real, min_val=0)
        rng, steps = check_random_state(self.random_state), _Steps.of(X)
        self.n_states_ = int(steps.targets.max()) + 1
        self.selection_: dict[int, float] = {}
        with threadpool_limits(1):  # in steps this small, threads only wait for each other
            asked = self.n_components
            asked = self._choose(steps, groups, rng) if asked == "auto" else asked
            k = check_scalar(
                asked, "n_components", (int, np.integer), min_val=1, max_val=len(steps)
            )
            found = self._best_fit(steps, k, steps.sketch(rng), rng)
        self.chains_, self.n_iter_, self.converged_ = found
        self.n_components_, self.weights_ = k, self.chains_.weights
        joint = self.chains_.log_joint(steps)
        self.labels_, self.log_likelihood_ = (
            joint.argmax(axis=1),
            float(logsumexp(joint, axis=1).sum()),
        )
        return self

    def predict(self, X: Iterable[ArrayLike]) -> Integers:
        return np.asarray(self._log_joint(X).argmax(axis=1))

    def predict_proba(self, X: Iterable[ArrayLike]) -> Floats:
        return _posterior(self._log_joint(X))[0]

    def score_samples(self, X: Iterable[ArrayLike]) -> Floats:
        """The log-likelihood of each sequence."""
        return _posterior(self._log_joint(X))[1]

    def score(self, X: Iterable[ArrayLike], y: object = None) -> float:
        return float(self.score_samples(X).mean())

    def transitions(self) -> dict[str, NDArray[Any]]:
        """Columns component, source (-1 at the start), target, expected count and probability."""
        check_is_fitted(self)
        chains = self.chains_
        probabilities = np.exp(chains.log_probabilities(chains.sources, chains.targets))
        component, step = np.nonzero(chains.counts.T >= 0.5)
        return {
            "component": component,
            "source": chains.sources[step],
            "target": chains.targets[step],
            "count": chains.counts[step, component],
            "probability": probabilities[step, component],
        }

    def _log_joint(self, X: Iterable[ArrayLike]) -> Floats:
        check_is_fitted(self)
        return self.chains_.log_joint(_Steps.of(X))

    def _choose(self, steps: "_Steps", groups: ArrayLike | None, rng: np.random.RandomState) -> int:
        train, test = steps, steps
        if self.criterion == "heldout":
            _, people = np.unique(
                np.arange(len(steps)) if groups is None else groups, return_inverse=True
            )
            if people.shape != (len(steps),):
                raise ValueError(f"groups: expected one for each of the {len(steps)} sequences")
            people = people if people.max() >= 7 else np.arange(len(steps))  # too few to split
            held = rng.permutation(people.max() + 1)[people] % 4 == 3
            if held.sum() < 2:
                return 1
            train, test, people = steps.select(~held), steps.select(held), people[held]

        sketch, scores = train.sketch(rng), {}
        for k in range(1, min(self.max_components, len(train)) + 1):
            chains = self._best_fit(train, k, sketch, rng)[0]
            scores[k] = logsumexp(chains.log_joint(test), axis=1)
            bic = chains.parameters * np.log(len(train)) - 2 * scores[k].sum()
            self.selection_[k] = float(bic if self.criterion == "bic" else scores[k].mean())
        if self.criterion == "bic":
            return min(scores, key=self.selection_.__getitem__)
        best = scores[max(scores, key=self.selection_.__getitem__)]
        _, people = np.unique(people, return_inverse=True)
        shortfalls = {k: np.bincount(people, best - found) for k, found in scores.items()}
        # The floor of a hundredth for each person stops gains that are sure but trifling.
        return next(
            k for k, s in shortfalls.items() if s.mean() <= s.std() / np.sqrt(len(s)) + 0.01
        )

    def _best_fit(
        self, steps: "_Steps", k: int, sketch: Floats, rng: np.random.RandomState
    ) -> tuple["_Chains", int, bool]:
        fits = []
        for _ in range(self.n_init if k > 1 else 1):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                labels = KMeans(k, n_init=1, max_iter=20, random_state=rng).fit_predict(sketch)
            shares, before, rounds, converged = np.eye(k)[labels], -np.inf, 0, False
            while rounds < self.max_iter and not converged:
                chains = _Chains.estimate(steps, shares, self.smoothing, self.n_states_)
                shares, likelihoods = _posterior(chains.log_joint(steps))
                converged, before, rounds = (
                    abs(likelihoods.mean() - before) < self.tol,
                    likelihoods.mean(),
                    rounds + 1,
                )
            fits.append((before, rounds, converged, shares))
        _, rounds, converged, shares = max(fits, key=lambda fit: fit[0])
        shares = shares[:, np.argsort(-shares.sum(axis=0), kind="stable")]
        return (
            _Chains.estimate(steps, shares, self.smoothing, self.n_states_),
            rounds,
            bool(converged),
        )


def _posterior(log_joint: Floats) -> tuple[Floats, Floats]:
    top = log_joint.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(log_joint - top, -200))  # denormal numbers would be slow
    totals = shares.sum(axis=1, keepdims=True)
    return shares / totals, (top + np.log(totals))[:, 0]


@dataclass(frozen=True)
class _Steps:
    """How often each sequence takes each transition. Transitions are sorted."""

    counts: Any
    sources: Integers
    targets: Integers

    @classmethod
    def of(cls, sequences: Iterable[ArrayLike]) -> "_Steps":
        arrays = [np.asarray(sequence) for sequence in sequences]
        for index, array in enumerate(arrays):
            if array.ndim != 1 or not array.size or array.dtype.kind not in "iu":
                raise ValueError(f"X[{index}]: expected a sequence of at least one integer")
        if not arrays:
            raise ValueError("X: expected at least one sequence")
        states, lengths = np.concatenate(arrays, dtype=np.int64), np.array([len(a) for a in arrays])
        if states.min() < 0 or states.max() >= 2**31:
            raise ValueError("X: expected states from 0 to 2**31 - 1")
        before = np.roll(states, 1)
        before[np.cumsum(lengths) - lengths] = START
        codes, columns = np.unique(before << 32 | states, return_inverse=True)
        rows = np.repeat(np.arange(len(arrays)), lengths)
        return cls(
            sparse.csr_array((np.ones(len(rows)), (rows, columns))), codes >> 32, codes & 0xFFFFFFFF
        )

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    def select(self, mask: NDArray[np.bool_]) -> "_Steps":
        counts = self.counts[mask]
        used = np.unique(counts.indices)
        return _Steps(counts[:, used], self.sources[used], self.targets[used])

    def sketch(self, rng: np.random.RandomState) -> Floats:
        """A few numbers for each sequence, in which k-means finds a start for EM."""
        rows = normalize(self.counts.sqrt())
        left, values, _ = randomized_svd(rows, min(24, *rows.shape), n_iter=3, random_state=rng)
        return np.asarray(left * values)


@dataclass(frozen=True)
class _Chains:
    weights: Floats
    sources: Integers
    targets: Integers
    counts: Floats
    """(transitions, components)"""
    smoothing: float
    states: int

    @classmethod
    def estimate(cls, steps: _Steps, shares: Floats, smoothing: float, states: int) -> "_Chains":
        counts = steps.counts.T @ shares
        return cls(shares.mean(axis=0), steps.sources, steps.targets, counts, smoothing, states)

    @property
    def parameters(self) -> int:
        used = self.counts >= 0.5
        rows = np.logical_or.reduceat(used, np.unique(self.sources, return_index=True)[1])
        return int(used.sum() - rows.sum()) + len(self.weights) - 1

    def log_probabilities(self, sources: Integers, targets: Integers) -> Floats:
        firsts = np.flatnonzero(np.diff(self.sources, prepend=START - 1))
        own = sources is self.sources

        def smoothed(counts: Floats, prior: Floats | float) -> Floats:
            codes = self.sources << 32 | self.targets, sources << 32 | targets
            taken = counts if own else _look_up(codes[0], counts, codes[1])
            leaving, successors = (
                _look_up(self.sources[firsts], np.add.reduceat(part, firsts), sources)
                for part in (counts, np.minimum(counts, 1))
            )
            pseudo = self.smoothing * np.maximum(successors, 1)
            return (taken + pseudo * prior) / (leaving + pseudo)

        pooled = smoothed(self.counts.sum(axis=1, keepdims=True), 1 / self.states)
        return np.log(smoothed(self.counts, pooled))

    def log_joint(self, steps: _Steps) -> Floats:
        logs = self.log_probabilities(steps.sources, steps.targets)
        return np.asarray(steps.counts @ logs + np.log(np.maximum(self.weights, 1e-300)))


def _look_up(keys: Integers, rows: Floats, wanted: Integers) -> Floats:
    """The row of each wanted key, or zeros."""
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.asarray(rows[at] * (keys[at] == wanted)[:, None])
