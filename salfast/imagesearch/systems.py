"""The three systems, as steps from one state of a search to the next."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from salfast.errors import OptionError
from salfast.imagesearch import distances
from salfast.imagesearch.engine import Index, Model, Ranking
from salfast.kernels.vectors import Floats

SYSTEMS = {"strategy": "Search Strategy", "goal": "Information Goal", "customised": "Customised"}
PRE_FOCUS, FOCUS, POST_FOCUS = "pre-focus", "focus-formulation", "post-focus"
ROUNDS = {"strategy": 2, "goal": 3, "customised": 0}
BROWSED = 24
UPLOAD = "/upload/"  # no name in a folder begins with a slash
_BACKGROUND = 40
_RANGES = {"to_label": (2, 100), "results": (1, 100), "p": (1, 50)}


class Images(Protocol):
    index: Index
    names: Any

    def find(self, name: str) -> int | None: ...


@dataclass
class State:
    system: str = "strategy"
    stage: str = PRE_FOCUS
    round: int = 0
    """The rounds of labelling or feedback that are done."""
    shown: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    examples: list[str] = field(default_factory=list)
    relevant: list[str] = field(default_factory=list)
    irrelevant: list[str] = field(default_factory=list)
    useful: list[str] = field(default_factory=list)
    assessed: list[str] = field(default_factory=list)
    """The results, of any query, that stood marked as relevant."""
    to_label: int = 12
    results: int = 20
    method: str = "svm"
    p: float = 3
    seed: int = 0


class Steps:
    """Each public method is an action on `state`, which `after` leaves as it was."""

    def __init__(self, images: Images, state: State, upload: Callable[[str], Floats]) -> None:
        self._images, self._index, self._upload = images, images.index, upload
        self.state = state

    def after(self, action: str, arguments: dict[str, Any]) -> State:
        steps = Steps(self._images, copy.deepcopy(self.state), self._upload)
        getattr(steps, action)(**arguments)
        state = steps.state
        for name in state.shown if state.stage == POST_FOCUS else ():
            if name in state.relevant:
                _switch(state.assessed, name, True)
        return state

    def browse(self) -> None:
        """Other random images to pick examples from. What has been learned is kept."""
        state = self.state
        state.stage, state.scores = PRE_FOCUS, {}
        self._show(self._random(BROWSED))

    def restart(self) -> None:
        """A new query. What was saved as useful stays."""
        self.state.examples, self.state.relevant, self.state.irrelevant = [], [], []
        self.state.round = 0
        self.browse()

    def configure(self, name: str, value: Any) -> None:
        if name == "method" and isinstance(value, str):
            value = "svm" if value.lower() == "svm" else distances.named(value)
        elif name not in _RANGES:
            raise OptionError(f"expected method or one of {', '.join(_RANGES)}, got {name!r:.40}")
        elif (
            not isinstance(value, int | float if name == "p" else int)
            or not _RANGES[name][0] <= value <= _RANGES[name][1]
        ):
            raise OptionError(
                f"{name}: expected a number from {_RANGES[name][0]} to {_RANGES[name][1]}, got "
                f"{value!r:.40}"
            )
        setattr(self.state, name, value)
        if self.state.stage == POST_FOCUS and name != "to_label":
            self._results()

    def pick(self, name: str, on: bool = True) -> None:
        self._upload(name) if name.startswith(UPLOAD) else self._known(name)
        _switch(self.state.examples, name, on)
        _switch(self.state.irrelevant, name, False)

    def mark(self, name: str, on: bool = True) -> None:
        _switch(self.state.relevant, self._known(name), on)
        _switch(self.state.irrelevant, name, False)
        if not on:
            _switch(self.state.useful, name, False)
            _switch(self.state.assessed, name, False)

    def save(self, name: str, on: bool = True) -> None:
        if on:
            self.mark(name)
        _switch(self.state.useful, name, on)

    def start(self) -> None:
        """Issues the query."""
        state = self.state
        if state.system == "strategy":
            self.refine()
        else:
            self._results()

    def refine(self) -> None:
        """Shows a round of images to label, which are random while nothing is relevant."""
        state = self.state
        if state.system != "strategy":
            raise OptionError("only Search Strategy has rounds of labelling")
        judged = self._rows([*state.examples, *state.relevant, *state.irrelevant])
        taught = self._taught()
        rows = (
            self._index.uncertain(self._model(), state.to_label, judged)
            if taught
            else self._random(state.to_label, judged)
        )
        if not len(rows) and taught:
            return self._results()
        state.stage, state.scores = FOCUS, {}
        return self._show(rows)

    def submit(self) -> None:
        """Ends a round: of the images shown, those that are not marked are irrelevant."""
        state = self.state
        if state.stage != {"strategy": FOCUS, "goal": POST_FOCUS}.get(state.system):
            raise OptionError("there is no round to end now")
        if state.system == "goal" and state.round >= ROUNDS["goal"]:
            raise OptionError(f"Information Goal has {ROUNDS['goal']} rounds of feedback")
        state.irrelevant += [
            name for name in state.shown if name not in (*state.relevant, *state.irrelevant)
        ]
        state.round += 1
        if state.system == "strategy" and (state.round < ROUNDS["strategy"] or not self._taught()):
            self.refine()
        else:
            self._results()

    def _results(self) -> None:
        state, index = self.state, self._index
        if not (self._taught() if state.system == "strategy" else len(self._examples())):
            raise OptionError("pick or upload an example first")
        exclude = self._rows([*state.examples, *state.irrelevant])
        found: Ranking
        if state.system == "strategy":
            found = index.results(self._model(), state.results, exclude)
        elif state.system == "goal":
            model = self._model() if state.round else index.fit([], examples=self._examples())
            found = index.top(model, state.results, exclude)
        elif state.method == "svm":  # the system, and not the user, picks the other training images
            background = np.random.default_rng(0).choice(
                len(index), min(_BACKGROUND, len(index) // 5), replace=False
            )
            found = index.top(
                index.fit([], np.setdiff1d(background, exclude), examples=self._examples()),
                state.results,
                exclude,
            )
        else:
            found = index.nearest(
                self._examples().mean(axis=0),
                state.results,
                state.method,
                p=state.p,
                exclude=exclude,
            )
        state.stage = POST_FOCUS
        self._show(found[0])
        state.scores |= zip(state.shown, found[1].tolist(), strict=True)
        state.scores = {
            name: score
            for name, score in state.scores.items()
            if name in (*state.shown, *state.useful)
        }

    def _taught(self) -> bool:
        return bool(len(self._examples()) or self._rows(self.state.relevant))

    def _model(self) -> Model:
        state = self.state
        relevant = self._rows(name for name in state.relevant if name not in state.examples)
        return self._index.fit(relevant, self._rows(state.irrelevant), examples=self._examples())

    def _examples(self) -> Floats:
        uploads = [self._upload(name) for name in self.state.examples if name.startswith(UPLOAD)]
        return np.vstack(
            [self._index.vectors[self._rows(self.state.examples)], *uploads], dtype=float
        )

    def _random(self, count: int, exclude: Sequence[int] = ()) -> list[int]:
        self.state.seed += 1
        size, barred = len(self._index), set(exclude)
        drawn = np.random.default_rng(self.state.seed).choice(
            size, min(count + len(barred), size), replace=False
        )
        return [row for row in drawn.tolist() if row not in barred][:count]

    def _show(self, rows: Iterable[Any]) -> None:
        self.state.shown = [self._images.names[int(row)] for row in rows]

    def _rows(self, names: Iterable[str]) -> list[int]:
        """Images that have left the index since they were labelled are passed over."""
        return [row for row in map(self._images.find, names) if row is not None]

    def _known(self, name: str) -> str:
        state = self.state
        if (
            name not in (*state.examples, *state.relevant, *state.useful)
            and self._images.find(name) is None
        ):
            raise OptionError(f"there is no image {name!r:.200} in the index")
        return name


def _switch(names: list[str], name: str, on: bool) -> None:
    if on and name not in names:
        names.append(name)
    elif not on and name in names:
        names.remove(name)
