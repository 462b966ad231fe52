"""What a body's keypoints say: where it is, which way it faces, and what its arms do."""

import numpy as np
from numpy.typing import NDArray

from salfast.io.video.frame import Pixels
from salfast.nets.pose import ANKLES, ELBOWS, HIPS, KNEES, NOSE, SHOULDERS, WRISTS, Pose

Point = NDArray[np.float64]


def chest(pose: Pose) -> Point:
    """The middle of the torso."""
    return np.asarray(pose.points[SHOULDERS + HIPS].mean(axis=0))


def torso(pose: Pose) -> float:
    """The pixels by which the shoulders stand above the hips."""
    return float(pose.points[HIPS, 1].mean() - pose.points[SHOULDERS, 1].mean())


def is_person(pose: Pose, shape: tuple[int, ...]) -> bool:
    """The net also finds bodies in furniture, but seldom upright ones with a head on top."""
    x, y = chest(pose)
    upright = torso(pose) > max(0.14 * pose.square.side, 0.03 * shape[0])
    headed = pose.points[NOSE, 1] < y
    return bool(
        pose.presence > 0.7 and upright and headed and 0 <= x < shape[1] and 0 <= y < shape[0]
    )


def looks_standing(pose: Pose, shape: tuple[int, ...]) -> bool:
    """Legs that hang down in view; or, close to the camera, shoulders high in the picture."""
    for joints, least in ((KNEES, 0.55), (ANKLES, 0.8)):  # a camera high up shortens them
        drop = (pose.points[joints, 1] - pose.points[HIPS, 1]).mean()
        if pose.visible[joints].all() and drop > least * torso(pose):
            return True
    return bool(torso(pose) > 0.3 * shape[0] and pose.points[SHOULDERS, 1].mean() < 0.45 * shape[0])


def clothing(pose: Pose, rgb: Pixels) -> Point:
    """The median colour of the torso, on a scale on which shade matters little."""
    (x, y), reach = chest(pose).astype(int), max(int(torso(pose) / 5), 1)
    patch = rgb[max(y - reach, 0) : y + reach, max(x - reach // 2, 0) : x + reach // 2 + 1]
    step = 1 + reach // 8
    roots = np.sqrt(np.median(patch[::step, ::step].reshape(-1, 3), axis=0))
    return np.asarray(roots - 0.6 * roots.mean())


def facing(pose: Pose) -> str:
    """ "camera", "away" or "side"."""
    right, _, back = pose.world[SHOULDERS[0]] - pose.world[SHOULDERS[1]]
    turned = np.degrees(np.arctan2(abs(back), right))
    return "camera" if turned < 65 else "away" if turned > 115 else "side"


def gesture(pose: Pose, to_board: bool, before: Pose | None) -> str | None:
    """The first of columns.GESTURES that either arm shows. Lengths are in torsos."""
    shoulders, elbows, wrists = (
        pose.points[part] / torso(pose) for part in (SHOULDERS, ELBOWS, WRISTS)
    )
    seen = pose.visible[WRISTS]
    across, down = (wrists - shoulders).T
    reach = np.hypot(across, down)
    arm = np.hypot(*(elbows - shoulders).T) + np.hypot(*(wrists - elbows).T)
    if (seen & (abs(across) > 0.6) & (abs(down) < abs(across)) & (reach > 0.9 * arm)).any():
        return "pointing"
    # From behind, the body hides a writing hand, and it is the lifted elbow that shows.
    lifted = pose.visible[ELBOWS] & (elbows[:, 1] - shoulders[:, 1] < 0.45)
    if to_board and ((seen | lifted) & (down < 0.25)).any():
        return "writing"
    if (seen & (down < -0.35)).any():
        return "raised_arm"
    if before is not None and not to_board:
        was = (before.points[WRISTS] - before.points[SHOULDERS]) / torso(before)
        moved = np.hypot(*(wrists - shoulders - was).T) > 0.2
        if (seen & before.visible[WRISTS] & moved & (down < 0.8)).any():
            return "gesturing"
    return None
