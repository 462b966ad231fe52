"""What happened in each second: scrolling, a playing video, or a change of page."""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from salfast.io.video.frame import Pixels
from salfast.screen import grid
from salfast.screen.grid import Cells
from salfast.screen.scrolling import shift_between

#: A video is this share of the picture, moving in each of so many seconds. It takes more if it
#: shows text or moves only once a second, as do pages that load or that someone leafs through.
VIDEO_AREA, VIDEO_SECONDS, DOUBTFUL_SECONDS = 0.03, 3, 8
#: A new page replaces this share of what is not blank, and at least this share of the picture.
PAGE_CONTENT, PAGE_AREA = 0.35, 0.015
_NONE = np.zeros((grid.ROWS, grid.COLUMNS), bool)


@dataclass
class Second:
    """The second that leads up to a sample."""

    changed: bool = False
    """By more than a pointer or a small animation."""
    shift: int = 0
    """The pixels by which the page's content moved up."""
    scrolled: bool = False
    video_area: float = 0.0
    page_change: bool = False


class Watcher:
    """Fills `seconds`. A video is known only after a while, so the last few may yet be revised."""

    def __init__(self) -> None:
        self.seconds: list[Second] = []
        self._runs = np.zeros((2, *_NONE.shape), np.int64)
        self._recent: deque[tuple[Cells, Cells]] = deque(maxlen=DOUBTFUL_SECONDS)
        self._player, self._idle = _NONE, 0

    def step(self, pictures: Sequence[Pixels], fixed: NDArray[np.int64], text: Cells) -> Second:
        """Adds the second from the first of `pictures` to the last.

        `fixed` are the boxes of images that have kept their place: what changes inside one is
        neither scrolling nor a new page. `text` are the cells that show text in the end.
        """
        before, after = pictures[0], pictures[-1]
        plain = grid.differences(before, after)
        moving = plain > grid.STIRRED
        second = Second(changed=bool(moving.mean() >= VIDEO_AREA))
        self.seconds.append(second)
        replaced = content = _NONE
        motion = np.zeros(self._runs.shape, bool)
        if np.count_nonzero(moving) > grid.POINTER_CELLS:
            framed, boxes = _NONE.copy(), [grid.covered(box, after.shape) for box in fixed]
            for cells in boxes:
                framed[cells] = True
            replaced, content = self._explain(second, pictures, plain, framed)
            if not second.scrolled:
                steps = [grid.differences(*pair) for pair in itertools.pairwise(pictures)]
                motion[0], motion[1] = moving, (np.array(steps) > grid.STIRRED / 2).sum(axis=0) > 1
                motion[1] &= moving
                for kind, cells in itertools.product(motion, boxes):  # a player moves as a whole
                    kind[cells] |= np.count_nonzero(kind[cells]) > grid.POINTER_CELLS
        self._recent.append((replaced, content))
        second.page_change = _is_new_page(replaced & ~self._player, content & ~self._player)
        self._follow(motion, text)
        return second

    def restart(self) -> None:
        """Adds a second that has no picture before it to compare with."""
        self.seconds.append(Second())
        self._recent.append((_NONE, _NONE))
        self._follow(_NONE, _NONE)

    def _explain(
        self, second: Second, pictures: Sequence[Pixels], plain: grid.Levels, framed: Cells
    ) -> tuple[Cells, Cells]:
        """Notes any scrolling. Gives the cells replaced otherwise, and those that are not blank."""
        before, after = pictures[0], pictures[-1]
        free = ~(framed | self._player)
        second.shift = shift_between(before, after, plain, free, 0.4)
        if not second.shift and framed.any(axis=1).mean() > 0.75:  # an image taller than the window
            second.shift = shift_between(before, after, plain, framed & ~self._player, 0.85)
        second.scrolled = bool(second.shift)
        replaced = (plain > grid.REPLACED) & ~framed
        if second.scrolled or (replaced & free).mean() < PAGE_AREA:
            return _NONE, _NONE
        content = (grid.detailed(before) | grid.detailed(after)) & ~framed
        if len(pictures) > 2:  # fast scrolling leaves no overlap, except in the pictures between
            unexplained = _NONE
            for a, b in itertools.pairwise(pictures):
                plain = grid.differences(a, b)
                shift = shift_between(a, b, plain, free, 0.4)
                second.shift += shift
                second.scrolled |= bool(shift)
                unexplained = unexplained if shift else unexplained | (plain > grid.REPLACED)
            replaced = replaced & unexplained if second.scrolled else replaced
        return replaced, content

    def _follow(self, moving: Cells, text: Cells) -> None:
        """Marks the latest seconds as video, if a region has moved throughout them.

        `moving` has the cells that moved in the latest, and those that did so more than once.
        """
        self._runs = (self._runs + 1) * moving
        self._idle += 1
        for runs, seconds in zip(self._runs, (DOUBTFUL_SECONDS, VIDEO_SECONDS), strict=True):
            region = runs >= seconds
            if region.mean() >= VIDEO_AREA and (
                seconds > VIDEO_SECONDS or text[region].mean() < 0.3
            ):
                self._player, self._idle = _hull(region), 0
                recent = list(self._recent)[-seconds:]
                for second, (replaced, content) in zip(
                    self.seconds[-seconds:], recent, strict=True
                ):
                    second.video_area = second.video_area or float(region.mean())
                    second.page_change &= _is_new_page(
                        replaced & ~self._player, content & ~self._player
                    )
                return
        latest = self.seconds[-1]
        if self._idle >= VIDEO_SECONDS or latest.scrolled or latest.page_change:
            self._player = _NONE


def _is_new_page(replaced: Cells, content: Cells) -> bool:
    return bool(replaced.mean() >= max(PAGE_CONTENT * (content | replaced).mean(), PAGE_AREA))


def _hull(cells: Cells) -> Cells:
    rows, columns = (np.flatnonzero(cells.any(axis=axis)) for axis in (1, 0))
    hull = _NONE.copy()
    hull[max(rows[0] - 1, 0) : rows[-1] + 2, max(columns[0] - 1, 0) : columns[-1] + 2] = True
    return hull
