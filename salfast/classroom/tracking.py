"""Following people from second to second, and deciding which of them is the teacher."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from salfast.classroom import posture
from salfast.io.video.frame import Pixels
from salfast.nets.pose import PersonDetector, Pose, PoseNet, Square

_MOST_TRACKS = 2
_PATIENCE = 4  # seconds that a track may be unseen, or show no sign of being the teacher
_LEFT_ALONE = 45  # seconds for which someone who is not the teacher is not looked at again
_SAME_CLOTHES = 1.5


class Sight(NamedTuple):
    time: float
    x: float
    y: float
    facing: str
    gesture: str | None


@dataclass(eq=False)
class Track:
    pose: Pose
    clothes: posture.Point
    born: posture.Point
    sights: list[Sight] = field(default_factory=list)
    standing: int = 0
    walked: bool = False
    stirred: bool = False
    """Whether its pixels have ever moved, unlike those of a poster or a coat on a hook."""


class Tracker:
    """At most two people are followed at a time, which bounds the cost in a full room."""

    def __init__(self, detector: PersonDetector, poses: PoseNet, board_side: str) -> None:
        """The teacher faces the board when facing `board_side`: "away" or "camera"."""
        self._detector, self._poses, self._board_side = detector, poses, board_side
        self._active: list[Track] = []
        self._ended: list[Track] = []
        self._passed_over: list[tuple[float, Square]] = []
        self._wanted: posture.Point | None = None
        self._looks = 0

    def enrol(self, rgb: Pixels, x: float, y: float) -> bool:
        """Takes the person at this place, in shares of the picture, for the teacher."""
        place = np.array([x * rgb.shape[1], y * rgb.shape[0]])
        found = []
        for side in (2, 1, 0.5, 0.3):
            for square in self._detector.detect(
                rgb, Square(place[0], place[1], side * rgb.shape[0]), 0.3
            ):
                if pose := self._settled(rgb, square):
                    across, down = abs(posture.chest(pose) - place) / posture.torso(pose)
                    found += [(across + down / 3, pose)] * bool(across < 0.8 and down < 2.2)
        if found:
            self._wanted = posture.clothing(min(found, key=lambda item: item[0])[1], rgb)
        return bool(found)

    def see(self, time: float, rgb: Pixels, moving: NDArray[np.bool_]) -> None:
        """`moving` marks the blocks of the picture that have moved within the last second."""
        for track in list(self._active):
            self._follow(track, time, rgb, moving)
        self._passed_over = [
            (until, square)
            for until, square in self._passed_over
            # Where most of a body's worth of the picture moves, someone else may have come.
            if until > time
            and 2 * (moving & (there := _within(square, moving.shape, rgb.shape))).sum()
            <= there.sum()
        ]
        has_teacher = any(t.sights[-1].time == time and self._eligible(t) for t in self._active)
        if len(self._active) < _MOST_TRACKS and not (has_teacher and time % 3):
            self._search(time, rgb, moving, 1 if has_teacher else 2)

    def poses(self, time: float) -> list[tuple[Track, Pose]]:
        return [(t, t.pose) for t in self._active if t.sights[-1].time == time]

    def teacher(self) -> dict[float, tuple[Track, Sight]]:
        """Where several could be the teacher, the one whose clothes were seen the longest."""
        tracks = [track for track in self._ended + self._active if self._eligible(track)]
        clothes, lengths = (
            np.array([t.clothes for t in tracks]),
            np.array([len(t.sights) for t in tracks]),
        )
        tracks.sort(
            key=lambda t: (lengths[_alike(clothes, t.clothes)].sum(), posture.torso(t.pose))
        )
        return {sight.time: (track, sight) for track in tracks for sight in track.sights}

    def _eligible(self, track: Track) -> bool:
        if self._wanted is not None:
            return bool(_alike(track.clothes, self._wanted))
        on_foot = track.walked or 2 * track.standing > len(track.sights)
        return on_foot and track.stirred and len(track.sights) > 1

    def _follow(self, track: Track, time: float, rgb: Pixels, moving: NDArray[np.bool_]) -> None:
        def squares() -> Iterator[Square]:
            yield (last := track.pose.square)
            near = self._detector.detect(
                rgb, Square(last.x, last.y - last.side / 5, 1.6 * last.side)
            )
            yield from sorted(near, key=lambda square: abs(square.x - last.x))[:1]

        for square in squares():
            pose = self._settled(rgb, square)
            if (
                pose
                and _alike(posture.clothing(pose, rgb), track.clothes, 1.5)
                and not self._followed(pose, time)
            ):
                self._note(track, pose, time, rgb, moving)
                break
        lost = time - track.sights[-1].time >= _PATIENCE / 2
        # Someone who stands stock-still gets longer to move than someone who sits.
        waited = len(track.sights) >= _PATIENCE * (4 if track.standing else 1)
        if lost or (waited and not self._eligible(track)):
            self._active.remove(track)
            if self._eligible(track):
                self._ended.append(track)
            elif not lost:
                self._passed_over.append((time + _LEFT_ALONE, track.pose.square))

    def _search(self, time: float, rgb: Pixels, moving: NDArray[np.bool_], looks: int) -> None:
        height, width = rgb.shape[:2]
        known = [track.pose.square for track in self._active]
        stir = _stir(moving, rgb.shape, known)
        tiles = list(_tiles(height, width))
        places = [stir] if stir and (looks > 1 or time % 2) else []
        while len(places) < looks:
            places.append(tiles[self._looks % len(tiles)])
            self._looks += 1
        known += [square for _, square in self._passed_over]
        found = (square for place in places for square in self._detector.detect(rgb, place))
        for square in itertools.islice((s for s in found if not any(map(s.overlaps, known))), 2):
            known.append(square)
            pose = self._settled(rgb, square)
            if pose and not self._followed(pose, time):
                track = Track(pose, posture.clothing(pose, rgb), posture.chest(pose))
                if self._wanted is None or self._eligible(track):
                    self._note(track, pose, time, rgb, moving)
                    self._active.append(track)
                    return
            self._passed_over.append((time + (_LEFT_ALONE / 3 if pose else 0), square))

    def _followed(self, pose: Pose, time: float) -> bool:
        return any(pose.square.overlaps(other.square) for _, other in self.poses(time))

    def _settled(self, rgb: Pixels, square: Square) -> Pose | None:
        """The pose in a square, estimated again if the person was not in its middle."""
        pose = self._poses.estimate(rgb, square)
        if (
            pose.presence > 0.3
            and abs(np.subtract(pose.square, square) * (2, 2, 1)).max() > 0.2 * square.side
        ):
            pose = self._poses.estimate(rgb, pose.square)
        return pose if posture.is_person(pose, rgb.shape) else None

    def _note(
        self, track: Track, pose: Pose, time: float, rgb: Pixels, moving: NDArray[np.bool_]
    ) -> None:
        before = track.pose if track.sights and track.sights[-1].time == time - 1 else None
        way, centre = posture.facing(pose), posture.chest(pose)
        facing = way if way == "side" else "board" if way == self._board_side else "class"
        x, y = centre / rgb.shape[1::-1]
        track.sights.append(
            Sight(time, x, y, facing, posture.gesture(pose, facing == "board", before))
        )
        track.pose = pose
        track.clothes += (posture.clothing(pose, rgb) - track.clothes) / len(track.sights)
        track.standing += posture.looks_standing(pose, rgb.shape)
        stirs = bool((moving & _within(pose.square, moving.shape, rgb.shape)).any())
        track.stirred |= stirs
        track.walked |= stirs and math.dist(centre, track.born) > 1.2 * posture.torso(pose)


def _alike(clothes: posture.Point, other: posture.Point, slack: float = 1) -> NDArray[np.bool_]:
    return np.asarray(np.linalg.norm(clothes - other, axis=-1) < slack * _SAME_CLOTHES)


def _tiles(height: int, width: int) -> Iterator[Square]:
    """The whole picture, and between such looks smaller squares, for people who are far away."""
    whole = Square(width / 2, height / 2, max(height, width))
    for side, rows in ((1, [0.5]), (0.55, [0.3, 0.6])):
        side *= min(height, width)
        columns = np.linspace(side / 2, width - side / 2, min(int(1.3 * width / side) + 1, 8))
        for y in rows:
            yield whole
            yield from (Square(x, y * height, side) for x in columns)


def _within(square: Square, blocks: tuple[int, ...], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The blocks on which a person in this square may lie."""
    sizes = np.divide(shape[:2], blocks)
    y, x = (np.indices(blocks) + 0.5) * sizes[:, None, None]
    near = abs(x - square.x) < 0.2 * square.side + sizes[1] / 2
    return np.asarray(near & (abs(y - square.y) < 0.45 * square.side))


def _stir(moving: NDArray[np.bool_], shape: tuple[int, ...], known: list[Square]) -> Square | None:
    """A square around the largest patch of movement that nobody who is followed explains."""
    from scipy import ndimage

    for square in known:
        moving = moving & ~_within(square, moving.shape, shape)
    patches, count = ndimage.label(moving, np.ones((3, 3)))
    if not count:
        return None
    rows, columns = ndimage.find_objects(patches)[np.bincount(patches.ravel())[1:].argmax()]
    tall, wide = np.divide(shape[:2], moving.shape)
    side = max(1.6 * (rows.stop - rows.start) * tall, 0.5 * shape[0])
    return Square(
        (columns.start + columns.stop) * wide / 2, (rows.start + rows.stop) * tall / 2, side
    )
