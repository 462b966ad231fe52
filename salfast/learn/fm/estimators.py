"""The three estimators, and the fitting that they share."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, check_scalar
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from salfast.kernels import fm
from salfast.kernels.device import cuda_ordinal
from salfast.kernels.outputs import require_memory
from salfast.learn import storage
from salfast.learn.fm.coordinates import Alternating, Gibbs
from salfast.learn.fm.descent import Descent, Epochs, Pairs
from salfast.learn.fm.problem import Floats, Machine, Problem, Scaling, canonical

_ITERATIONS = {"sgd": 30, "adagrad": 30, "als": 30, "mcmc": 100}
_RATES = {"sgd": 0.03, "adagrad": 0.1}
_SCALES = {"sgd": 0.015, "adagrad": 0.015, "als": 0.1, "mcmc": 0.1}
_PARTS = {"_scaling": Scaling, "_descent": Descent}
_INTEGER, _REAL = (int, np.integer), (int, float, np.integer, np.floating)


_blas = functools.cache(ThreadpoolController)


def _descends(estimator: "_FactorizationMachine") -> bool:
    return estimator.solver in _RATES


class _FactorizationMachine(BaseEstimator):  # type: ignore[misc]
    _logistic = True

    def __init__(
        self,
        rank: int = 8,
        solver: str = "mcmc",
        *,
        max_iter: int | None = None,
        alpha: float = 8.0,
        alpha_linear: float = 2.0,
        learning_rate: float | None = None,
        init_scale: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        random_state: int | np.random.RandomState | None = None,
        device: str | None = None,
    ) -> None:
        self.rank = rank
        self.solver = solver
        self.max_iter = max_iter
        self.alpha = alpha
        self.alpha_linear = alpha_linear
        self.learning_rate = learning_rate
        self.init_scale = init_scale
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state
        self.device = device

    def save(self, path: storage.AnyPath) -> None:
        """Writes the parameters and the fitted model as plain arrays and JSON, in one .npz file."""
        check_is_fitted(self)
        storage.save(self, path, _PARTS)

    @classmethod
    def load(cls, path: storage.AnyPath) -> Self:
        """A model that `save` wrote. It predicts as before, and `partial_fit` carries on.

        Its `device` is None, since this machine may have no GPU.
        """
        model = storage.load(cls, path, _PARTS)
        model.device = None
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, fm.by_rows(X), accept_sparse="csr", reset=False, dtype=np.float64)
        return fm.fm_score(X, self.w0_, self.w_, self.V_, device=self.device)

    def _checked(
        self, X: ArrayLike, y: ArrayLike, reset: bool, **options: bool
    ) -> tuple[Any, NDArray[Any]]:
        if self.solver not in _ITERATIONS:
            raise ValueError(
                f"solver: expected one of {', '.join(_ITERATIONS)}, got {self.solver!r}"
            )
        cuda_ordinal(self.device, kernels=True)
        check_scalar(self.rank, "rank", _INTEGER, min_val=0, max_val=fm.MOST_RANK)
        for name in (
            "max_iter",
            "n_iter_no_change",
            "alpha",
            "alpha_linear",
            "learning_rate",
            "init_scale",
            "validation_fraction",
        ):
            value, kind = getattr(self, name), _INTEGER if "iter" in name else _REAL
            if value is None and name in ("max_iter", "learning_rate", "init_scale"):
                continue
            most = 1 if name == "validation_fraction" else np.inf
            if not 0 <= check_scalar(value, name, kind) < most or not (value or "alpha" in name):
                raise ValueError(f"{name}: expected a number between 0 and {most}, got {value}")
        X, y = validate_data(
            self, fm.by_rows(X), y, accept_sparse="csr", reset=reset, dtype=np.float64, **options
        )
        least = 32 * self.n_features_in_ * (self.rank + 1)
        require_memory(least, "fitting", "use fewer columns or factors")
        return canonical(X), np.asarray(y)

    def _fit(self, problem: Problem) -> Self:
        with _blas().limit(limits=1):  # its sums would depend on the number of threads
            return self._iterate(problem)

    def _iterate(self, problem: Problem) -> Self:
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        rng = np.random.default_rng(self._seed)
        self._scaling = Scaling.of(problem, not self._logistic, centre=True)
        problem, held = self._scaling.apply(problem), None
        if self.early_stopping:
            problem, held = _split(problem, self.validation_fraction, rng)
        iterations = self.max_iter or _ITERATIONS[self.solver]
        solver = self._solver(problem, iterations, rng, resume=False)

        self.validation_losses_: list[float] = []
        best, best_at = None, 0
        for self.n_iter_ in range(1, iterations + 1):
            solver.step()
            if held:
                machine = solver.machine()
                self.validation_losses_.append(_loss(machine, held, self._logistic))
                if self.validation_losses_[-1] <= min(self.validation_losses_):
                    best, best_at = machine, self.n_iter_
                burning = (
                    self.solver == "mcmc" and self.n_iter_ < iterations // 5 + self.n_iter_no_change
                )
                if self.n_iter_ - best_at >= self.n_iter_no_change and not burning:
                    break
        return self._publish(best or solver.machine())

    def _partial_fit(self, problem: Problem) -> Self:
        resume = getattr(self, "_descent", None) is not None
        if not resume:
            self._seed, self.n_iter_ = int(check_random_state(self.random_state).randint(2**31)), 0
            self._scaling = Scaling.of(problem, not self._logistic, centre=False)
        elif self._scaling.centres.any():  # after `fit`: a zero in a centred column is a value
            zeros = (problem.X[:, self._scaling.centres != 0].toarray() == 0).nonzero()
            columns = np.flatnonzero(self._scaling.centres)[zeros[1]]
            tiny = type(problem.X)(
                (np.full(len(columns), 1e-300), (zeros[0], columns)), problem.X.shape
            )
            problem = dataclasses.replace(problem, X=canonical(problem.X + tiny))
        rng = np.random.default_rng([self._seed, self.n_iter_])
        solver = self._solver(self._scaling.apply(problem), 1, rng, resume)
        solver.step()
        self.n_iter_ += 1
        return self._publish(solver.machine())

    def _solver(
        self, problem: Problem, iterations: int, rng: np.random.Generator, resume: bool
    ) -> Epochs | Alternating:
        penalties = max(self.alpha_linear, 1e-9), max(self.alpha, 1e-9)
        if not resume:
            # With many features to a row, factors start smaller, or their pairs would swamp all.
            squares = np.average(problem.X.power(2).sum(axis=1), weights=problem.weights)
            spread = (self.init_scale or _SCALES[self.solver]) / np.sqrt(max(squares / 2, 1))
            factors = rng.normal(0, spread, (problem.X.shape[1], self.rank))
            self._descent = Descent.start(factors) if _descends(self) else None
        if self._descent:
            rate = self.learning_rate or _RATES[self.solver]
            return Epochs(
                self._descent,
                problem,
                self._logistic,
                self.solver == "adagrad",
                rate,
                penalties,
                rng,
            )
        if self.solver == "als":
            return Alternating(factors, problem, self._logistic, penalties)
        return Gibbs(factors, problem, self._logistic, penalties, iterations // 5, rng)

    def _publish(self, machine: Machine) -> Self:
        machine = self._scaling.undo(machine)
        if not all(np.isfinite(part).all() for part in machine):
            raise FloatingPointError(
                "training overflowed: rescale the features, targets or weights"
            )
        self.w0_, self.w_, self.V_ = machine.w0, machine.w, np.ascontiguousarray(machine.V)
        return self


class FMRegressor(RegressorMixin, _FactorizationMachine):  # type: ignore[misc]
    """A factorization machine with squared loss. docs/fm.md describes the parameters and solvers.

    After fitting, `kernels.fm_score(X, w0_, w_, V_)` is `predict(X)`.

    >>> X = np.random.default_rng(0).normal(size=(300, 4))
    >>> model = FMRegressor(random_state=0).fit(X, X[:, 0] * X[:, 1])
    >>> model.predict([[1, 2, 0, 0]]).round().tolist()
    [2.0]
    """

    _logistic = False

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._fit(_problem(*self._checked(X, y, True, y_numeric=True), sample_weight))

    @available_if(_descends)  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """One pass over a batch. The first batch sets the scale of features and target."""
        first = not hasattr(self, "V_")
        return self._partial_fit(
            _problem(*self._checked(X, y, first, y_numeric=True), sample_weight)
        )

    def predict(self, X: ArrayLike) -> Floats:
        return self._scores(X)


class FMClassifier(ClassifierMixin, _FactorizationMachine):  # type: ignore[misc]
    """A factorization machine for two classes, with logistic loss. See docs/fm.md.

    After fitting, `kernels.fm_score(X, w0_, w_, V_)` is the log-odds of `classes_[1]`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, y = self._checked(X, y, True)
        self._set_classes(y)
        problem = _problem(X, y == self.classes_[1], sample_weight)
        if not np.ptp(problem.y):
            raise ValueError("sample_weight leaves only one class")
        return self._fit(problem)

    @available_if(_descends)  # type: ignore[untyped-decorator]
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """One pass over a batch. If the first batch lacks one of the two `classes`, name them."""
        first = not hasattr(self, "V_")
        X, y = self._checked(X, y, first)
        if first:
            self._set_classes(y if classes is None else np.asarray(classes))
        if not np.isin(y, self.classes_).all():
            raise ValueError(f"y: expected only the classes {self.classes_.tolist()}")
        return self._partial_fit(_problem(X, y == self.classes_[1], sample_weight))

    def decision_function(self, X: ArrayLike) -> Floats:
        return self._scores(X)

    def predict_proba(self, X: ArrayLike) -> Floats:
        return np.asarray(expit(self._scores(X)[:, None] * [-1, 1]))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        positive = self._scores(X) > 0
        return np.asarray(self.classes_[positive.astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _set_classes(self, y: NDArray[Any]) -> None:
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) > 2:
            raise ValueError("Only binary classification is supported. Use OneVsRestClassifier.")
        if len(classes) < 2:
            raise ValueError("y: expected two classes, got one class")
        self.classes_ = classes


class FMRanker(_FactorizationMachine):
    """A factorization machine with a pairwise logistic loss (BPR), by "sgd" or "adagrad".

    Within each of `groups`, such as a user or a query, a higher `y` learns to score higher.
    In each pass, every row meets one random row of its group with a lower `y`.
    """

    def __init__(
        self,
        rank: int = 8,
        solver: str = "adagrad",
        *,
        max_iter: int | None = None,
        alpha: float = 2.0,
        alpha_linear: float = 2.0,
        learning_rate: float | None = None,
        init_scale: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        random_state: int | np.random.RandomState | None = None,
        device: str | None = None,
    ) -> None:
        super().__init__(
            **{name: value for name, value in locals().items() if name not in ("self", "__class__")}
        )

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        return self._fit(self._ranking(X, y, groups, sample_weight, True))

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        return self._partial_fit(
            self._ranking(X, y, groups, sample_weight, not hasattr(self, "V_"))
        )

    def predict(self, X: ArrayLike) -> Floats:
        """Scores, which mean something only in comparison with others of the same group."""
        return self._scores(X)

    def _ranking(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None,
        weights: ArrayLike | None,
        reset: bool,
    ) -> Problem:
        if not _descends(self):
            raise ValueError(f"solver: expected sgd or adagrad, got {self.solver!r}")
        X, y = self._checked(X, y, reset, y_numeric=True)
        check_consistent_length(y, groups)
        codes = (
            np.zeros(len(y), np.int64)
            if groups is None
            else np.unique(groups, return_inverse=True)[1]
        )
        problem = _problem(X, y, weights, codes.ravel())
        if not len(Pairs(problem).better):
            raise ValueError("y: no group has two different values; it may have 1 sample")
        return problem


def _problem(
    X: Any,
    y: NDArray[Any],
    sample_weight: ArrayLike | None,
    groups: NDArray[np.int64] | None = None,
) -> Problem:
    weights = np.ones(len(y))
    if sample_weight is not None:
        weights = check_array(
            sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
        if weights.shape != y.shape or weights.min() < 0 or not weights.any():
            raise ValueError(
                f"sample_weight: expected {len(y)} weights, none negative and not all zero"
            )
    problem = Problem(X, y.astype(float), weights, groups)
    return problem if weights.all() else problem.take(np.flatnonzero(weights))


def _split(problem: Problem, share: float, rng: np.random.Generator) -> tuple[Problem, Problem]:
    """Training and validation rows. Groups stay whole, unless there are too few of them."""
    units = (
        problem.groups
        if problem.groups is not None and problem.groups.max() > 9
        else np.arange(len(problem.y))
    )
    held = rng.permutation(units.max() + 1)[units] < max(round(share * (units.max() + 1)), 1)
    if held.all() or not held.any():
        raise ValueError("validation_fraction: too few rows to hold some out")
    return problem.take(np.flatnonzero(~held)), problem.take(np.flatnonzero(held))


def _loss(machine: Machine, problem: Problem, logistic: bool) -> float:
    scores, y, weights = fm.fm_score(problem.X, *machine), problem.y, problem.weights
    if problem.groups is not None:
        better, worse = Pairs(problem).draw(np.random.default_rng(0))
        if not len(better):
            raise ValueError("validation_fraction: the rows held out have no pair to compare")
        scores, y, weights = scores[better] - scores[worse], np.ones(len(better)), weights[better]
    losses = np.logaddexp(0, scores) - y * scores if logistic else (scores - y) ** 2
    return float(np.average(losses, weights=weights))
