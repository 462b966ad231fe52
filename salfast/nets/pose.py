"""People and their body keypoints, from MediaPipe's BlazePose nets."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from salfast.kernels.regions import resize_area
from salfast.nets.catalogue import locate
from salfast.nets.net import Net, to_host
from salfast.nets.vision import check_picture

#: Keypoints, the person's own left first.
NOSE = 0
SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = ([n, n + 1] for n in (11, 13, 15, 23, 25, 27))
_BODY = 33
_MARGIN = 1.25  # the keypoint net was trained on squares this much larger than the body


class Square(NamedTuple):
    """A part of a picture, in pixels. It may reach over the edges."""

    x: float
    y: float
    side: float

    def overlaps(self, other: "Square") -> bool:
        """Whether both are likely to be about the same person."""
        reach = max(self.side, other.side)
        near = abs(self.x - other.x) < 0.15 * reach and abs(self.y - other.y) < 0.25 * reach
        return near and min(self.side, other.side) > 0.5 * reach


@dataclass(frozen=True)
class Pose:
    points: NDArray[np.float64]
    """(33, 2) x and y in the picture's pixels. Hidden points are guessed."""
    visible: NDArray[np.bool_]
    world: NDArray[np.float64]
    """(33, 3) metres from the hips: to the picture's right, down, and away from the camera."""
    presence: float
    """The net's confidence that there is a person."""
    square: Square
    """Where to look for this person next."""


class PersonDetector:
    """Finds people by their heads, which must span about a twenty-fifth of the square looked at."""

    def __init__(self, *, device: str | None = None, threads: int | None = None) -> None:
        self.net = Net(locate("person-detector"), device=device, threads=threads)
        self._anchors = np.concatenate(
            [
                (np.indices((n, n))[::-1].reshape(2, -1).T.repeat(count, axis=0) + 0.5) / n
                for n, count in ((28, 2), (14, 2), (7, 6))
            ]
        )

    def detect(self, rgb: Any, within: Square | None = None, least: float = 0.4) -> list[Square]:
        """A square for each person whose score is over `least`, likeliest first."""
        height, width = check_picture("rgb", rgb).shape[:2]
        within = within or Square(width / 2, height / 2, max(height, width))
        outputs = _run(self.net, rgb, within, 2 / 255, -1)
        logits, found = outputs["scores"][:, 0], list[Square]()
        likely = np.flatnonzero(logits > np.log(least / (1 - least)))
        for index in likely[np.argsort(-logits[likely])]:
            places = outputs["boxes"][index, 4:8].reshape(2, 2) / 224 + self._anchors[index]
            square = _around(*((places - 0.5) * within.side + within[:2]))
            if not any(map(square.overlaps, found)):
                found.append(square)
        return found


class PoseNet:
    def __init__(self, *, device: str | None = None, threads: int | None = None) -> None:
        self.net = Net(locate("pose"), device=device, threads=threads)

    def estimate(self, rgb: Any, within: Square) -> Pose:
        """The pose of the person who stands in the middle of the square and about fills it."""
        outputs = _run(self.net, check_picture("rgb", rgb), within, 1 / 255, 0)
        marks = outputs["points"].reshape(-1, 5).astype(float)
        points = (marks[:, :2] / 256 - 0.5) * within.side + within[:2]
        return Pose(
            points[:_BODY],
            marks[:_BODY, 3:].min(axis=1) > 0,
            outputs["world"].reshape(-1, 3)[:_BODY].astype(float),
            float(outputs["presence"][0]),
            _around(*points[_BODY : _BODY + 2]),
        )


def _around(hips: NDArray[np.float64], top: NDArray[np.float64]) -> Square:
    return Square(float(hips[0]), float(hips[1]), 2 * _MARGIN * float(np.hypot(*(top - hips))))


def _run(net: Net, rgb: Any, square: Square, gain: float, black: float) -> dict[str, NDArray[Any]]:
    """The net's outputs for a square of the picture, which is black beyond its edges."""
    size, side = net.shape[-1] or 0, max(square.side, 1)
    source, target = [], []
    for centre, length in zip((square.y, square.x), rgb.shape[:2], strict=True):
        start = centre - side / 2
        edges = np.rint([start, start + side]).clip(0, length)
        source.append(slice(*edges.astype(int)))
        target.append(slice(*np.rint((edges - start) * size / side).clip(0, size).astype(int)))
    with net.on_device():
        planes = net.xp.full((1, 3, size, size), black, np.float32)
        part = planes[0][:, target[0], target[1]]
        if part.size:
            part[...] = resize_area(net.array(rgb[tuple(source)]), part.shape[1:], gain, black)
        return {name: to_host(output)[0] for name, output in net.run(planes).items()}
