import functools
import itertools

import cv2
import numpy as np
import pytest
from skimage.feature import graycomatrix

from salfast import io, kernels

import inputs

cv2.setNumThreads(1)


@functools.cache
def pictures(name, count):
    """RGB frames from five seconds into a recording, past any blank opening."""
    frames = (rgb for time, rgb in io.read_frames(inputs.recording(name)) if time >= 5)
    return list(itertools.islice(frames, count))


def opencv_norm(frames):
    return (
        np.array([cv2.norm(a, b, cv2.NORM_L1) for a, b in itertools.pairwise(frames)])
        / frames[0].size
    )


def numpy_difference(frames):
    # Faster than widening first, and the sum of a frame fits 32 bits.
    gaps = (np.maximum(a, b) - np.minimum(a, b) for a, b in itertools.pairwise(frames))
    return np.array([gap.sum(dtype=np.uint32) for gap in gaps]) / frames[0].size


def numpy_plain(frames):
    return np.array([np.abs(a.astype(np.int16) - b).mean() for a, b in itertools.pairwise(frames)])


DIFFERENCES = {
    "salfast": (kernels.frame_difference, None),
    "cv2.norm": (opencv_norm, 1),
    "NumPy, max - min in bytes": (numpy_difference, 10),
    "NumPy, abs in int16": (numpy_plain, 10),
}


@pytest.mark.parametrize("contender", DIFFERENCES)
@pytest.mark.parametrize(
    ("name", "count"), [("screen 1280x800", 2), ("screen 1280x800", 16), ("camera 1920x1080", 100)]
)
def test_frame_difference(race, name, count, contender):
    frames = np.stack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in pictures(name, count)])
    function, target = DIFFERENCES[contender]
    answer = race(
        "frame_difference",
        f"{name}, {count} frames",
        contender,
        lambda: function(frames),
        target=target,
    )
    np.testing.assert_allclose(answer, kernels.frame_difference(frames))


def our_features(rgb, gray):
    return kernels.hsv_histogram(rgb), kernels.cooccurrence(gray)


def peer_features(rgb, gray):
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL)
    colour = cv2.calcHist([hsv], [0, 1, 2], None, [8, 4, 4], [0, 256] * 3)
    return colour, graycomatrix(gray >> 3, [1], [0], 32)[:, :, 0, 0]


@pytest.mark.parametrize("contender", ["salfast", "OpenCV + scikit-image"])
@pytest.mark.parametrize("name", inputs.RECORDINGS)
def test_colour_and_texture(race, name, contender):
    rgb = pictures(name, 1)[0]
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    function = our_features if contender == "salfast" else peer_features
    colour, texture = race(
        "HSV histogram + co-occurrence", name, contender, lambda: function(rgb, gray), target=3
    )
    np.testing.assert_array_equal(texture, kernels.cooccurrence(gray))
    # OpenCV rounds H and S to bytes first, so only pixels next to a bin's edge may differ.
    hue, saturation, _ = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL))
    near_edge = np.isin(hue % 32, (0, 31)) & (saturation > 0) | np.isin(
        saturation, (63, 64, 127, 128, 191, 192)
    )
    assert np.abs(colour - kernels.hsv_histogram(rgb)).sum() / 2 <= near_edge.sum()
