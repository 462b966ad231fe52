"""A check of the compiled kernels on the user's own machine, against plain NumPy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from salfast.kernels import distances, fm, pixels, regions, runtime
from salfast.kernels.device import using_device
from salfast.kernels.vectors import GROUP, Codes


def failing_kernels(isa: str, device: str | None = None) -> list[str]:
    """The kernels that give a wrong answer with this instruction set, or on this GPU."""
    rng = np.random.default_rng(0)
    rgb = rng.integers(0, 256, (600, 1001, 3), np.uint8)
    rgb[:, 300:700] = rgb[:, :1]  # flat stretches take other paths than noise
    frames = np.ascontiguousarray(np.moveaxis(rgb, -1, 0))
    gaps = np.abs(np.diff(frames.astype(int), axis=0))
    level = frames[0].astype(int) // 8
    pairs = np.bincount((level[:, :-1] * 32 + level[:, 1:]).ravel(), minlength=1024)
    # Between constant sequences, every distance has a closed form.
    values, lengths = rng.integers(0, 9, 70), rng.integers(1, 30, 70)
    constant = [np.full(length, value) for value, length in zip(values, lengths, strict=True)]
    table = np.abs(np.subtract.outer(np.arange(9), np.arange(9)))
    apart = table[np.ix_(values, values)]
    longer, shorter = np.maximum.outer(lengths, lengths), np.minimum.outer(lengths, lengths)
    edits = shorter * np.minimum(apart, 4) + (longer - shorter) * 2
    X, w, V = rng.random((9, 30)), rng.random(30), rng.random((30, 19))
    scores = 1 + X @ w + ((X @ V) ** 2 - X**2 @ V**2).sum(axis=1) / 2
    cells = gaps[0, :40, :1000].reshape(2, 20, 5, 200).sum(axis=(1, 3))
    before, after = frames[0, 2:50, 5:53], frames[0, 4:52, 2:50]  # 3 to the right and 2 up
    in_place = np.abs(before.astype(int) - after)[16:32, 16:32].mean()
    # Whole numbers that reach 63 lose nothing as codes or queries.
    point = np.r_[63.0, rng.integers(-60, 60, 11)]
    moves = rng.integers(-1, 2, (3 * GROUP, 12))
    near, ones = point + moves, np.ones(len(moves), np.float32)
    packed = (near + 128).astype(np.uint8).reshape(3, GROUP, 3, 4).swapaxes(1, 2).copy()
    codes = Codes(packed, ones, (near**2).sum(axis=1, dtype=np.float32), 0 * point, len(near))
    with runtime.using_isa(isa), using_device(device):
        codes = codes.on(device)
        results: dict[str, tuple[NDArray[Any], NDArray[Any]]] = {
            "dtw_matrix": (distances.dtw_matrix(constant), apart * longer),
            "dtw_matrix in float32": (
                distances.dtw_matrix(constant, window=2, dtype="float32"),
                apart * longer,
            ),
            "fm_score": (fm.fm_score(X, 1, w, V), scores),
            "edit_matrix": (distances.edit_matrix(constant, cost=table, indel=2), edits),
            "delta_matrix": (
                distances.delta_matrix(constant, [x + 1 for x in constant], table),
                apart,
            ),
            "hausdorff_matrix": (distances.hausdorff_matrix(constant, cost=table), apart),
            "frame_difference": (pixels.frame_difference(frames), gaps.mean((1, 2))),
            "changed_pixels": (pixels.changed_pixels(frames, 16).share, (gaps > 16).mean((1, 2))),
            "hsv_histogram": (pixels.hsv_histogram(rgb), hsv_reference(rgb, (8, 4, 4))),
            "cooccurrence": (pixels.cooccurrence(frames[0]).ravel(), pairs),
            "cell_differences": (
                regions.cell_differences(frames[0], frames[1], [0, 20, 40], range(0, 1001, 200)),
                cells,
            ),
            "block_motion": (
                regions.block_motion(before, after, 5)[1, 1],
                np.array([3, -2, in_place, 0]),
            ),
            "vector scan": (codes.dot(point), near @ point),
            "vector scan with a kernel": (
                codes.kernel_sum(point[None], np.ones(1), math.log(2)),
                0.5 ** (moves**2).sum(axis=1),
            ),
        }
    return [name for name, (got, right) in results.items() if not np.allclose(got, right, 1e-9, 0)]


def hsv_reference(rgb: NDArray[np.uint8], bins: Sequence[int]) -> NDArray[np.int64]:
    """`hsv_histogram` in integer arithmetic."""
    r, g, b = np.moveaxis(rgb, -1, 0).astype(np.int32)
    high = np.maximum(np.maximum(r, g), b)
    chroma = high - np.minimum(np.minimum(r, g), b)
    turn = np.maximum(6 * chroma, 1)
    angle = (
        np.select([r == high, g == high], [g - b, 2 * chroma + b - r], 4 * chroma + r - g) % turn
    )
    axes = angle * bins[0] // turn, chroma * bins[1] // np.maximum(high, 1), high * bins[2] // 255
    codes = np.ravel_multi_index(axes, bins, mode="clip")
    return np.bincount(codes.ravel(), minlength=int(np.prod(bins))).reshape(bins)
