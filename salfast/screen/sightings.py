"""The images on screen, each classified once for as long as it stays in view."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from salfast import kernels
from salfast.io.video.frame import Pixels
from salfast.nets import ImageTypeNet

#: Images with a side under this many pixels are left out, on a screen of this size.
LEAST_SIDE, USUAL_SCREEN = 100, (800, 1280)
_SLACK = 0.03  # of a side: how far the net's box for one image wanders
_MOST_CHANGED, _MOST_DIFFERENCE = 0.03, 4


@dataclass
class Sighting:
    start: float
    end: float
    box: NDArray[np.int64]
    """Left, top, right and bottom in the whole frame, when first seen."""
    types: NDArray[np.float32]


@dataclass
class _InView:
    sighting: Sighting
    box: NDArray[np.int64]
    luma: Pixels


def large_enough(boxes: NDArray[np.int64], screen: tuple[int, ...]) -> NDArray[np.int64]:
    """
    >>> large_enough(np.array([[0, 0, 300, 199], [0, 0, 200, 200]]), (1600, 2560)).tolist()
    [[0, 0, 200, 200]]
    """
    least = LEAST_SIDE * math.sqrt(screen[0] * screen[1] / math.prod(USUAL_SCREEN))
    return np.asarray(boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= least])


def same_place(boxes: NDArray[np.int64], box: NDArray[np.int64], slack: float) -> NDArray[np.bool_]:
    sides = np.tile(box[2:] - box[:2], 2)
    return np.asarray((abs(boxes - box) <= slack * sides).all(axis=-1))


class Tracker:
    def __init__(self, net: ImageTypeNet, reuse: bool) -> None:
        self.sightings: list[Sighting] = []
        self._net, self._reuse = net, reuse
        self._in_view: list[_InView] = []

    @property
    def types(self) -> list[NDArray[np.float32]]:
        """The probabilities of each image in view."""
        return [image.sighting.types for image in self._in_view]

    def look(
        self,
        time: float,
        rgb: Pixels,
        luma: Pixels,
        boxes: NDArray[np.int64],
        shift: int,
        window: tuple[slice, slice],
    ) -> None:
        """Takes the images of a changed frame, whose content may have moved up by `shift`."""
        kept, fresh = [], []
        for box in boxes:
            known = self._recognised(box, luma, shift) if self._reuse else None
            kept.append(known) if known else fresh.append(box)
        crops = [_cut(rgb, box) for box in fresh]
        self._in_view = kept
        corner = np.tile([side.start or 0 for side in window[::-1]], 2)
        for box, types in zip(fresh, self._net.predict_proba(crops), strict=True):
            self.sightings.append(Sighting(time, time, box + corner, types))
            self._in_view.append(_InView(self.sightings[-1], box, _cut(luma, box).copy()))

    def stay(self, time: float) -> None:
        """The images in view are still there at `time`."""
        for image in self._in_view:
            image.sighting.end = time + 1

    def _recognised(self, box: NDArray[np.int64], luma: Pixels, shift: int) -> _InView | None:
        for index, image in enumerate(self._in_view):
            for moved in {0, shift}:
                place = image.box - (0, moved, 0, moved)
                now = _cut(luma, place.clip(0))
                if same_place(box, place, _SLACK) and now.shape == image.luma.shape:
                    difference, changed, *_ = kernels.compare_frames(image.luma, now)
                    if changed <= _MOST_CHANGED and difference <= _MOST_DIFFERENCE:
                        image.box = place
                        return self._in_view.pop(index)
        return None


def _cut(picture: Pixels, box: NDArray[np.int64]) -> Pixels:
    return picture[box[1] : box[3], box[0] : box[2]]
