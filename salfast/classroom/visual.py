"""Colour, texture, motion and salient regions."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from salfast import kernels
from salfast.classroom.columns import COLOUR_BINS
from salfast.io.video import Frame
from salfast.io.video.frame import Pixels
from salfast.kernels.regions import block_motion, resize_area
from salfast.scan.features import TEXTURE_LEVELS

#: Frames looked at for motion in each second.
RATE = 5
_MOTION_WIDTH, _RADIUS = 320, 24
_STILL, _LEAST_STEP = 2, 0.4  # grey levels, and pixels at that width
_CELLS = 36, 64
_LEAST_REGION = 0.01


class Motion:
    """Follows the frames of a recording, and sums them up for each micro-clip."""

    def __init__(self) -> None:
        self.moving: NDArray[np.bool_] = np.zeros((1, 1), bool)
        """The blocks that moved in the latest step."""
        self._last: tuple[Frame, Pixels] | None = None
        self._steps: list[tuple[float, float, float, float]] = []

    def see(self, frame: Frame) -> None:
        if self._last and np.may_share_memory(frame.luma, self._last[0].luma):
            return  # the recording has fewer frames than are sampled
        height, width = frame.luma.shape
        rows = min(max(round(height * _MOTION_WIDTH / width), 16), 4 * _MOTION_WIDTH)
        last, self._last = (
            self._last,
            (frame, small := frame.resized((rows, _MOTION_WIDTH), gray=True)),
        )
        if last is None or last[0].layout is not frame.layout:
            return
        difference = kernels.compare_frames(
            last[0].luma, frame.luma, limited_range=frame.limited_range
        )[0]
        right, down, in_place, moved = np.moveaxis(
            block_motion(last[1], small, _RADIUS, _STILL), 2, 0
        )
        steps = np.hypot(right, down)
        self.moving = _together(
            (steps >= _LEAST_STEP) & (moved < 0.6 * in_place), right + 1j * down
        )
        changed = in_place > 4 * _STILL
        if changed.mean() > 0.5 and (moved < 0.3 * in_place)[changed].mean() < 0.5:
            self.moving[:] = False  # a cut, or a change of light: no move explains most of it
        step = np.median(steps[self.moving]) if self.moving.any() else np.nan
        speed = float(step / _MOTION_WIDTH / (frame.time - last[0].time))
        self._steps.append((difference, float(self.moving.mean()), speed, math.ceil(frame.time)))

    def take(self) -> dict[str, float]:
        """The measures since the last call. There are none without two frames to compare."""
        if not self._steps:
            return {}
        differences, shares, steps, seconds = np.array(self._steps).T
        steps, seconds = steps[shares > 0], seconds[shares > 0]
        speeds = np.array([np.median(steps[seconds == s]) for s in np.unique(seconds)] or [0])
        self._steps.clear()
        return {
            "motion": differences.mean(),
            "moving_share": shares.mean(),
            "velocity_mean": speeds.mean(),
            "velocity_max": speeds.max(),
            "velocity_min": speeds.min(),
        }


def _together(moved: NDArray[np.bool_], ways: NDArray[Any]) -> NDArray[np.bool_]:
    """The blocks with a neighbour that moved the same way. One alone may have matched by chance."""
    found = np.zeros_like(moved)
    for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        alike = moved[a] & moved[b] & (abs(ways[a] - ways[b]) < 1 + 0.3 * abs(ways[a]))
        found[a] |= alike
        found[b] |= alike
    return found


class Looks:
    """Colour and texture of each second, and the regions of a micro-clip's first frame."""

    def __init__(self) -> None:
        self._values: dict[str, list[Any]] = defaultdict(list)
        self._regions: dict[str, float] = {}

    def see(self, frame: Frame) -> None:
        self._regions = self._regions or salient_regions(frame.rgb)
        counts = kernels.hsv_histogram(frame.rgb, COLOUR_BINS, threads=frame.threads)
        self._values["colour"].append(counts.ravel() / frame.luma.size)
        pairs = kernels.cooccurrence(
            frame.luma, TEXTURE_LEVELS, limited_range=frame.limited_range, threads=frame.threads
        )
        for name, value in kernels.texture_statistics(pairs)._asdict().items():
            self._values[f"texture_{name}"].append(value)

    def take(self) -> dict[str, Any]:
        found = {
            name: np.mean(values, axis=0) for name, values in self._values.items()
        } | self._regions
        self._values, self._regions = defaultdict(list), {}
        return found


def salient_regions(rgb: Pixels) -> dict[str, float]:
    """Regions of like colour and texture, and the one that stands out most from the picture.

    >>> rgb = np.zeros((360, 640, 3), np.uint8); rgb[:180, 320:] = 200, 30, 30
    >>> [round(value, 2) for value in salient_regions(rgb).values()]  # count, share, area, x, y
    [2, 1.0, 0.25, 0.75, 0.25]
    """
    from scipy import ndimage

    rows, columns = _CELLS
    fine = resize_area(rgb, (4 * rows, 4 * columns)).reshape(3, rows, 4, columns, 4)
    fine = fine.transpose(2, 4, 0, 1, 3).reshape(16, 3, rows, columns)
    colour, roughness = fine.mean(axis=0), fine.mean(axis=1).std(axis=0)
    # Cells lie at the even places of a finer grid, joined where the place between them is set.
    joined = np.zeros((2 * rows - 1, 2 * columns - 1), bool)
    joined[::2, ::2] = True
    for axis, links in enumerate([joined[1::2, ::2], joined[::2, 1::2]]):
        apart = np.linalg.norm(np.diff(colour, axis=axis + 1), axis=0)
        rougher = np.diff(np.log(roughness + 4), axis=axis)
        smoother = np.minimum(np.delete(roughness, 0, axis), np.delete(roughness, -1, axis))
        links[...] = (apart < 12 + 0.5 * smoother) & (abs(rougher) < 0.5)
    labels = ndimage.label(joined)[0][::2, ::2].ravel() - 1
    sizes = np.bincount(labels)
    large = sizes >= _LEAST_REGION * labels.size
    found = {
        "salient_count": int(large.sum()),
        "salient_share": float(sizes[large].sum() / labels.size),
    }
    if large.any():
        y, x = (np.indices(_CELLS) + 0.5) / np.reshape(_CELLS, (2, 1, 1))
        means = np.array(
            [np.bincount(labels, values.ravel()) / sizes for values in (*colour, x, y)]
        )
        contrast = np.linalg.norm(means[:3].T - colour.mean(axis=(1, 2)), axis=1)
        best = np.where(large, contrast * np.sqrt(sizes), -1).argmax()
        found["salient_area"] = float(sizes[best] / labels.size)
        found["salient_x"], found["salient_y"] = means[3:, best].tolist()
    return found
