"""Divides a recording into still and moving segments, and finds its cuts, as the frames go by."""

from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

#: A frame moves if this share of its pixels changed. A pointer, a pen or a spinner stays below it.
MOVING_SHARE = 0.005
#: A stretch without movement is a still segment if it is longer than this.
STILL_SECONDS = 1.0
#: A cut changes CUT_SHARE of the pixels, and differs CUT_RATIO times as much as any other moving
#: frame within CUT_SECONDS. Scrolling and camera motion have neighbours like themselves.
CUT_SHARE, CUT_RATIO, CUT_SECONDS = 0.03, 3.0, 0.5
#: Unbroken movement is divided this often, so that it has key frames too.
LONGEST_MOVING_SECONDS = 30.0

F = TypeVar("F")


class Segment(NamedTuple, Generic[F]):
    start: float
    end: float
    moving: bool
    cut: bool
    """Whether it starts with a cut."""
    key_frame: F
    """Its last frame, in which a slide has all its annotations and a page has loaded."""


class _Move(NamedTuple, Generic[F]):
    number: int
    time: float
    difference: float
    before: F


class Segmenter(Generic[F]):
    """Hears only of the frames that move, and holds at most two frames."""

    def __init__(self, sample_seconds: float, emit: Callable[[Segment[F]], None]) -> None:
        # Between samples nothing is seen, so both spans must reach past the next one.
        self._reach = max(CUT_SECONDS, 1.5 * sample_seconds)
        self._pause = max(STILL_SECONDS, 1.5 * sample_seconds)
        self._emit = emit
        self._start, self._start_number, self._starts_with_cut = 0.0, 0, False
        self._recent: deque[tuple[float, float]] = deque()
        self._latest: _Move[F] | None = None
        self._possible_cut: _Move[F] | None = None

    def moved(self, time: float, difference: float, share: float, before: F) -> None:
        """The frame at `time` has moved. `before` is the frame before it."""
        move = self._next_move(time, difference, before)
        if self._possible_cut and time - self._possible_cut.time > self._reach:
            self._confirm_cut()
        if self._possible_cut and difference * CUT_RATIO > self._possible_cut.difference:
            self._possible_cut = None
        if self._follows_pause(move) or (
            time - self._start >= LONGEST_MOVING_SECONDS and not self._possible_cut
        ):
            self._divide(move)

        recent = self._recent
        while recent and time - recent[0][0] > self._reach:
            recent.popleft()
        if share >= CUT_SHARE and all(difference >= CUT_RATIO * other for _, other in recent):
            self._possible_cut = move
        recent.append((time, difference))
        self._latest = move

    def finish(self, end: float, last: F) -> None:
        move = self._next_move(end, 0.0, last)
        self._confirm_cut()
        self._follows_pause(move)
        self._end_segment(move)

    def _next_move(self, time: float, difference: float, before: F) -> _Move[F]:
        return _Move(self._latest.number + 1 if self._latest else 1, time, difference, before)

    def _confirm_cut(self) -> None:
        if self._possible_cut:
            self._divide(self._possible_cut)
            self._starts_with_cut, self._possible_cut = True, None

    def _follows_pause(self, move: _Move[F]) -> bool:
        """Whether a still stretch ends at `move`. If so, it is made to start a segment."""
        if move.time - (self._latest.time if self._latest else 0.0) <= self._pause:
            return False
        if self._latest:
            self._divide(self._latest)
        return True

    def _divide(self, at: _Move[F]) -> None:
        if at.time > self._start:
            self._end_segment(at)
            self._start, self._starts_with_cut = at.time, False
        self._start_number = at.number

    def _end_segment(self, at: _Move[F]) -> None:
        moving = at.number > self._start_number + 1
        self._emit(Segment(self._start, at.time, moving, self._starts_with_cut, at.before))
