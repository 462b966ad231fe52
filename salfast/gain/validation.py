"""The folds, the permutations and the baselines that all feature sets of a study share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import ParameterGrid, RepeatedKFold, RepeatedStratifiedKFold

from salfast.errors import InputError, OptionError
from salfast.gain.outcome import CLASSES, Outcome
from salfast.kernels.runtime import thread_count
from salfast.learn import forest
from salfast.learn.forest import Array, Grid

GRID: Grid = {"max_depth": (2, 4, 8, None), "max_features": ("sqrt", 0.3)}
#: The permutation test's forest. It finds a few telling features among many more often than
#: scikit-learn's default does.
FIXED = {"max_depth": 4, "max_features": 0.3}
LEAST_IN_CLASS, LEAST_PARTICIPANTS, MAX_PARTICIPANTS = 5, 10, 20_000
#: Fewer trees than this take less time than worker processes take to start.
_WORTH_WORKERS = 5000


@dataclass(frozen=True)
class Settings:
    regression: bool = False
    """Predict the quantity, not its class."""
    procedure: str = "nested"
    """Or "paper": tune on everyone, then cross-validate, which is optimistic."""
    folds: int = 10
    repeats: int = 10
    permutations: int = 199
    trees: int = 100
    grid: Grid = field(default_factory=lambda: GRID)
    """Of the parameters of scikit-learn's forest."""
    seed: int = 0
    workers: int | None = None

    def __post_init__(self) -> None:
        limits = {
            "folds": (2, 100),
            "repeats": (1, 1000),
            "permutations": (19, 100_000),
            "trees": (5, 10_000),
            "seed": (0, 2**31),
            "workers": (1, 4096),
        }
        for name, (least, most) in limits.items():
            value = thread_count(self.workers) if name == "workers" else getattr(self, name)
            if not (isinstance(value, int | np.integer) and least <= value <= most):
                raise OptionError(f"{name}: expected {least} to {most:,}, got {value!r}")
        if self.procedure not in ("nested", "paper"):
            raise OptionError(f"procedure: expected nested or paper, got {self.procedure!r}")
        own = {"n_estimators", "random_state", "bootstrap", "oob_score", "n_jobs", "warm_start"}
        if odd := set(self.grid) - (set(RandomForestClassifier().get_params()) - own):
            raise OptionError(f"grid: {min(odd)!r} is not a parameter that can be searched")
        if any(depth is not None and depth < 1 for depth in self.grid.get("max_depth", ())):
            raise OptionError("grid: max_depth must be None, or 1 or more")


class Validated(NamedTuple):
    nested: Array
    """(repeats, participants): each prediction from a forest tuned without that participant."""
    paper: Array
    """The same from the one candidate that does best on everyone, in the first repetition."""
    paper_choice: int


class Design:
    """Every model gets the same folds and permutations, so that their scores can be paired."""

    def __init__(self, outcome: Outcome, settings: Settings) -> None:
        self.outcome, self.settings = outcome, settings
        self.y = outcome.values if settings.regression else outcome.classes
        if not LEAST_PARTICIPANTS <= len(self.y) <= MAX_PARTICIPANTS:
            expected = f"{LEAST_PARTICIPANTS} to {MAX_PARTICIPANTS:,} participants"
            raise InputError("scores", f"expected {expected}, got {len(self.y):,}")
        self.folds = min(settings.folds, len(self.y) if settings.regression else self._smallest())
        kind = RepeatedKFold if settings.regression else RepeatedStratifiedKFold
        splitter = kind(n_splits=self.folds, n_repeats=settings.repeats, random_state=settings.seed)
        self.splits = list(splitter.split(self.y, self.y))

        # The first order is the true one. The others move people only within their topic.
        rng, by_topic = np.random.default_rng(settings.seed), outcome.topics.argsort(kind="stable")
        self.orders = np.tile(np.arange(len(self.y)), (settings.permutations + 1, 1))
        for order in self.orders[1:]:
            order[by_topic] = np.lexsort((rng.random(len(order)), outcome.topics))

    def cross_validate(self, X: Array) -> Validated:
        settings, y = self.settings, self.y
        tunings = self._each(
            forest.tune,
            (
                (X[train], y[train], X[test], settings.grid, settings.trees, settings.seed + number)
                for number, (train, test) in enumerate(self.splits)
            ),
        )
        nested = np.empty((settings.repeats, len(y)), y.dtype)
        every = np.empty((len(ParameterGrid(settings.grid)), *nested.shape), y.dtype)
        for number, ((_, test), tuning) in enumerate(zip(self.splits, tunings, strict=True)):
            every[:, number // self.folds, test] = tuning.predictions
            nested[number // self.folds, test] = tuning.predictions[tuning.best]
        choice = int(forest.merit(every[:, 0], y).mean(axis=1).argmax())
        return Validated(nested, every[choice], choice)

    def permuted(self, X: Array) -> Array:
        """(orders, participants, outputs): one fixed forest out of bag, for each order of y."""
        fixed = self.settings.trees, self.settings.seed
        jobs = ((X, self.y[order], *fixed) for order in self.orders)
        return np.array(self._each(forest.out_of_bag, jobs, **FIXED))

    def baselines(self) -> dict[str, Array]:
        """The predictions of each baseline, by its name."""
        y, topics = self.y, self.outcome.topics
        constant = np.full((self.settings.repeats, len(y)), _typical(y, y))
        found = {
            "mean" if self.settings.regression else "majority class": constant,
            "pre-test only": self.cross_validate(self.outcome.pre[:, None]).nested,
        }
        if topics.any():
            found["topic only"] = predicted = np.empty_like(constant)
            for number, (train, test) in enumerate(self.splits):
                for topic in np.unique(topics[test]):
                    guess = _typical(y[train][topics[train] == topic], y[train])
                    predicted[number // self.folds, test[topics[test] == topic]] = guess
        return found

    def _smallest(self) -> int:
        sizes = np.bincount(self.y, minlength=len(CLASSES))
        if sizes.min() < (least := min(self.settings.folds, LEAST_IN_CLASS)):
            counts = ", ".join(f"{n} {name}" for n, name in zip(sizes, CLASSES, strict=True))
            cause = f"the class {CLASSES[sizes.argmin()]!r} is too small to split ({counts})"
            raise InputError("scores", f"{cause}: each needs {least}; --regression needs none")
        return int(sizes.min())

    def _each(self, work: Callable[..., Any], jobs: Iterable[Any], **options: Any) -> list[Any]:
        # Most of a small tree's time is spent in Python, so threads would not help.
        fits = 2 * len(self.splits) + len(self.orders)
        workers = thread_count(self.settings.workers)
        parallel = Parallel(workers if fits * self.settings.trees >= _WORTH_WORKERS else 1)
        return list(parallel(delayed(work)(*job, **options) for job in jobs))


def _typical(some: Array, everyone: Array) -> Any:
    """The commonest class or the mean of `some`. Where that is open, `everyone` decides."""
    if not forest.is_classes(everyone):
        return (some if len(some) else everyone).mean()
    own, overall = (np.bincount(y, minlength=len(CLASSES)) for y in (some, everyone))
    return (own + overall / (len(everyone) + 1)).argmax()
