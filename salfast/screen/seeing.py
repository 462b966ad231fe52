"""The pass over one recording: all that the pixels tell, whatever the timeline says."""

import itertools
from typing import Any

import numpy as np
import polars as pl

from salfast.errors import InputError
from salfast.io.folder import Draft
from salfast.io.results import write_part
from salfast.io.video import Frame
from salfast.io.video.frame import Pixels
from salfast.io.video.stretches import SECONDS, Stretch
from salfast.nets import ImageTypeNet, Layout, LayoutNet
from salfast.nets.layout import enlarged
from salfast.screen import grid
from salfast.screen.manifest import Crop
from salfast.screen.motion import Second, Watcher
from salfast.screen.sightings import Tracker, large_enough, same_place

#: Frames looked at for motion in each second. The nets see the one on the full second.
MOTION_RATE = 4
#: A still frame counts as reading if this share of it is text.
READING_SHARE = 0.02
_BOX = "left", "top", "right", "bottom"
_TEXT_CLASSES = ("heading", "list", "text")
_STILL = 2  # a cell's mean difference, in grey levels, that the nets are not run again for


class _Viewer:
    """The layout and images of one frame after another. The nets run only on what has changed."""

    def __init__(self, layout: LayoutNet, types: ImageTypeNet, skip: bool) -> None:
        self.watcher, self.tracker = Watcher(), Tracker(types, skip)
        self.rows: list[list[float]] = []
        self.analysed = 0
        self._net, self._skip, self._types = layout, skip, len(types.classes)
        names = [name.casefold() for name in layout.classes]
        self._is_text = np.isin(names, _TEXT_CLASSES)
        self._judged: Pixels | None = None
        self._boxes = np.empty((0, 4), np.int64)
        self._text = np.zeros((grid.ROWS, grid.COLUMNS), bool)
        self._layout: Layout

    def prime(self, frame: Frame, window: tuple[slice, slice]) -> None:
        """Notes where the images were a second before the first frame."""
        self._boxes = large_enough(self._net.analyse(frame.rgb[window]).boxes, frame.luma.shape)

    def see(self, frame: Frame, window: tuple[slice, slice], pictures: list[Pixels]) -> None:
        """`pictures` are the luma of the second that ends with `frame`, within `window`."""
        luma, before = pictures[-1], self._boxes
        rgb = frame.rgb[window] if self._differs(luma) else None
        if rgb is not None:
            self._layout, self._judged = self._net.analyse(rgb), luma
            self._boxes = large_enough(self._layout.boxes, frame.luma.shape)
            self._text = self._is_text[enlarged(self._layout.cells, self._text.shape, np)]
            self.analysed += 1
        if len(pictures) > 1:
            fixed = [same_place(before, box, 0.08).any() for box in self._boxes]
            self.watcher.step(pictures, self._boxes[np.array(fixed, bool)], self._text)
        else:
            self.watcher.restart()
        if rgb is not None:
            self.tracker.look(
                frame.time, rgb, luma, self._boxes, self.watcher.seconds[-1].shift, window
            )
            areas = (self._boxes[:, 2:] - self._boxes[:, :2]).prod(axis=1) / luma.size
            types = np.mean(self.tracker.types, axis=0) if len(areas) else [np.nan] * self._types
            shares = self._layout.shares
            text = shares[self._is_text].sum() if self._is_text.any() else 1
            self._row = [
                len(luma),
                text,
                len(areas),
                *shares,
                areas.sum() / max(len(areas), 1),
                *types,
            ]
        self.tracker.stay(frame.time)
        self.rows.append(self._row)

    def _differs(self, luma: Pixels) -> bool:
        # Compared with the frame that was judged, not the last one, so that slow changes add up.
        if not self._skip or self._judged is None or self._judged.shape != luma.shape:
            return True
        changed = grid.differences(self._judged, luma) > _STILL
        return int(changed.sum()) > grid.POINTER_CELLS


def watch(
    path: str,
    stretch: Stretch,
    crop: Crop | None,
    nets: tuple[LayoutNet, ImageTypeNet],
    skip: bool,
    draft: Draft,
) -> dict[str, Any]:
    """Measures a stretch that is sampled at MOTION_RATE, and gives its facts.

    Nothing but the second before it carries over, so that stretches can be measured apart.
    """
    viewer, pictures, screen = _Viewer(*nets, skip), list[Pixels](), stretch.first_shape
    for index, frame in enumerate(
        itertools.chain(stretch.lead, stretch.frames), -len(stretch.lead)
    ):
        window = window_of(path, crop, screen, frame.luma.shape)
        luma = frame.luma[window]
        pictures = [*pictures, luma] if pictures and pictures[0].shape == luma.shape else [luma]
        if index % MOTION_RATE == 0:
            viewer.see(frame, window, pictures) if index >= 0 else viewer.prime(frame, window)
            pictures = [luma]

    frames = _frames(viewer, *(net.classes for net in nets))
    write_part(
        draft,
        "frames",
        stretch.number,
        frames.with_columns(pl.col("time") + stretch.number * SECONDS),
    )
    write_part(draft, "images", stretch.number, _images(viewer.tracker, nets[1].classes))
    return {"width": screen[1], "height": screen[0], "analysed": viewer.analysed}


def window_of(
    path: str, crop: Crop | None, first: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[slice, slice]:
    """A crop is in pixels of the first frame, and keeps its proportions if the size changes."""
    if crop is None:
        return slice(None), slice(None)
    left, top, width, height = crop
    if left + width > first[1] or top + height > first[0]:
        cause = f"the crop {width}x{height}+{left}+{top} does not fit its {first[1]}x{first[0]}"
        raise InputError(path, cause)
    rows, columns = (
        slice(start * now // then, -(-(start + length) * now // then))
        for start, length, then, now in zip((top, left), (height, width), first, shape, strict=True)
    )
    return rows, columns


def _activity(second: Second, text: float) -> str:
    if second.page_change:
        return "page change"
    if second.scrolled or second.video_area:
        return "scrolling" if second.scrolled else "video"
    if second.changed:
        return "other"
    return "reading" if text >= READING_SHARE else "still"


def _frames(viewer: _Viewer, regions: tuple[str, ...], types: tuple[str, ...]) -> pl.DataFrame:
    heights, text, counts, *measures = np.array(viewer.rows).T
    seconds = viewer.watcher.seconds
    # A page that takes a moment to load changes in two seconds running, and counts once.
    for earlier, second in itertools.pairwise(seconds):
        second.page_change &= not earlier.page_change
    names = [*(f"share_{n}" for n in regions), "image_size", *(f"type_{n}" for n in types)]
    columns: dict[str, Any] = {
        "time": np.arange(len(seconds), dtype=float),
        **dict(zip(names, measures, strict=True)),
        "images": counts.astype(np.int64),
        "activity": list(map(_activity, seconds, text)),
        "scroll": np.array([second.shift for second in seconds]) / heights,
        "video_area": [second.video_area for second in seconds],
        "page_change": [second.page_change for second in seconds],
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _images(tracker: Tracker, types: tuple[str, ...]) -> pl.DataFrame:
    rows = [
        (s.start, s.end, *s.box.tolist(), types[s.types.argmax()], float(s.types.max()))
        for s in tracker.sightings
    ]
    schema = dict.fromkeys(["start", "end"], float) | dict.fromkeys(_BOX, int)
    return pl.DataFrame(rows, schema | {"type": str, "probability": float}, orient="row")
