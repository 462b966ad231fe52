"""From an image to its vector: a net's embedding, and its colour, texture and shape."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from salfast import kernels
from salfast.io.video.frame import Pixels
from salfast.kernels.regions import resize_area
from salfast.nets import EmbeddingNet

#: Raise this when vectors come out differently: images are then indexed again.
VERSION = 1
#: Images are read at no less than this size, and thumbnails have it.
SIDE = 224
#: The length of each part of a vector.
WEIGHTS = {"embedding": 1, "colour": 0.25, "texture": 0.25, "shape": 0.25}
_SMALL, _CELLS, _DIRECTIONS, _LEVELS = 64, 3, 8, 8
Vectors = NDArray[np.float32]


def vectors_of(images: Sequence[Pixels], net: EmbeddingNet) -> Vectors:
    rows = [
        [embedding, *describe(rgb).values()]
        for embedding, rgb in zip(net.embed(images), images, strict=True)
    ]
    return np.array(
        [
            np.concatenate([w * part for w, part in zip(WEIGHTS.values(), row, strict=True)])
            for row in rows
        ],
        np.float32,
    )


def describe(rgb: Pixels) -> dict[str, Vectors]:
    """Roots of histograms, each of length 1: of HSV; of grey levels side by side and one above
    the other; and of the directions of edges in each ninth of the image.
    """
    planes = resize_area(rgb, (_SMALL, _SMALL))
    grey = planes.mean(axis=0)
    pairs = [
        kernels.cooccurrence(grey.astype(np.uint8), _LEVELS, way, threads=1)
        for way in ((0, 1), (1, 0))
    ]
    down, across = grey[2:, 1:-1] - grey[:-2, 1:-1], grey[1:-1, 2:] - grey[1:-1, :-2]
    direction = (
        np.rint(np.arctan2(down, across) * (_DIRECTIONS / np.pi)).astype(np.int64) % _DIRECTIONS
    )
    cell = np.arange(_SMALL - 2) * _CELLS // (_SMALL - 2)
    bins = (cell[:, None] * _CELLS + cell) * _DIRECTIONS + direction
    counts = {
        "colour": kernels.hsv_histogram(
            planes.astype(np.uint8).transpose(1, 2, 0), (6, 3, 4), threads=1
        ),
        "texture": np.array([(table + table.T)[np.triu_indices(_LEVELS)] for table in pairs]),
        "shape": np.bincount(bins.ravel(), np.hypot(down, across).ravel(), _CELLS**2 * _DIRECTIONS)
        + 1e-2,
    }
    return {name: np.sqrt(c.ravel() / c.sum()).astype(np.float32) for name, c in counts.items()}
