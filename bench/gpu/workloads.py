"""Simulated inputs for each kernel, at any size. They need NumPy alone."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from salfast import kernels
from salfast.kernels import regions
from salfast.kernels.device import on_gpu
from salfast.kernels.vectors import GROUP, Codes

PAGES = 725


class Csr(NamedTuple):
    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    shape: tuple[int, int]

    def tocsr(self):
        return self


class Workload(NamedTuple):
    function: Callable
    arguments: Callable[[int], tuple]
    unit: str
    small: int
    """Enough to reach every path under a sanitizer."""
    checked: int
    timed: int


def series(count, length=256, dims=(), dtype=np.float64, seed=0):
    steps = np.random.default_rng(seed).normal(size=(count, length, *dims))
    return steps.cumsum(axis=1).astype(dtype)


@functools.cache
def page_costs():
    """Clicks between the pages of a book of chapters and sections."""
    page = np.arange(PAGES)
    return sum(2.0 * np.not_equal.outer(page // size, page // size) for size in (1, 12, 120))


def sessions(count):
    """About 21 pages each, with a long tail. Most clicks go on a page or two, and some anywhere."""
    rng = np.random.default_rng(0)
    ends = np.ceil(rng.lognormal(2.7, 0.8, count)).astype(int).cumsum()
    moves = np.where(rng.random(ends[-1]) < 0.2, rng.integers(0, PAGES, ends[-1]), 1)
    pages, dwells = moves.cumsum() % PAGES, rng.exponential(30, ends[-1])
    return np.split(pages, ends[:-1]), np.split(dwells, ends[:-1])


def frames(count, *channels):
    """Half noise and half flat, as the fastest and slowest cases differ between devices."""
    height, width = (1080, 1920) if count > 3 else (54, 96)  # so that emulation stays short
    some = np.random.default_rng(0).integers(0, 256, (7, height, width, *channels), np.uint8)
    some[:, height // 2 :] = 200
    return some[np.arange(count) % 7]


def two_pictures(height):
    """Noise, of which the upper half has moved."""
    before = np.random.default_rng(0).integers(0, 256, (height, height * 16 // 9), np.uint8)
    after = before.copy()
    after[: height // 2] = np.roll(before, (2, -5), (0, 1))[: height // 2]
    return before, after


def cells(height):
    before, after = two_pictures(height)
    return before, after, *(range(0, side + 1, min(side, 16)) for side in before.shape)


@functools.lru_cache(maxsize=2)
def codes(count, device):
    rng, groups = np.random.default_rng(0), -(-count // GROUP)
    values = rng.integers(1, 256, (groups, 128, GROUP, 4), np.uint8)
    scales, squares = rng.uniform(0.9, 1.1, (2, groups * GROUP)).astype(np.float32)
    return Codes(values, scales / 73, squares * 512, np.zeros(512), count).on(device)


def scan(count, points, weights, device="cpu"):
    """As in a search, the codes are on their device before the clock starts."""
    return codes(count, "cuda" if on_gpu(points) else device).kernel_sum(points, weights, 1 / 512)


def support(count):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, 512)), rng.normal(size=count)


def rows(count, first=0, fields=12, width=8333):
    rng = np.random.default_rng(first)
    columns = (first + np.arange(fields)) * width + rng.integers(0, width, (count, fields))
    starts = np.arange(count + 1, dtype=np.int32) * fields
    values = rng.random(columns.size, np.float32)
    return Csr(starts, columns.ravel().astype(np.int32), values, (count, 100_000))


@functools.cache
def machine(rank):
    rng = np.random.default_rng(0)
    return 0.5, *(rng.normal(0, 0.1, (100_000, *more)).astype(np.float32) for more in ((), (rank,)))


def two_sets(count, dtype):
    return series(count, dtype=dtype), series(count, dtype=dtype, seed=1), "euclidean", None, dtype


def by_table(count):
    return sessions(count)[0], None, page_costs()


DTW32, DIFFERENCE = "DTW, float32, length 256", "Frame difference, 1080p"
SESSIONS = "DTW of sessions", "Δ of sessions"
SCORES = {f"FM score, rank {rank}": rank for rank in (16, 64)}
EACH, AMONG = "series against as many", "series, all pairs"
_ALL = {
    DTW32: (kernels.dtw_matrix, lambda n: two_sets(n, "float32"), EACH, 3, 200, 4096),
    "DTW, float64, length 256": (
        kernels.dtw_matrix,
        lambda n: two_sets(n, "float64"),
        EACH,
        3,
        200,
        2048,
    ),
    "DTW, window 25, length 256": (
        kernels.dtw_matrix,
        lambda n: (series(n), None, "sqeuclidean", 25),
        AMONG,
        3,
        200,
        2048,
    ),
    "DTW, 3-D, length 100": (
        kernels.dtw_matrix,
        lambda n: (series(n, 100, (3,)),),
        AMONG,
        5,
        200,
        2048,
    ),
    "DTW, long": (
        kernels.dtw_matrix,
        lambda n: (series(2, n),),
        "points, one pair",
        1100,
        9000,
        50_000,
    ),
    "DTW, long, window 100": (
        kernels.dtw_matrix,
        lambda n: (series(2, n), None, "euclidean", 100),
        "points, one pair",
        1600,
        9000,
        200_000,
    ),
    "Hausdorff, 2-D, length 600": (
        kernels.hausdorff_matrix,
        lambda n: (series(n, 600, (2,)),),
        AMONG,
        2,
        60,
        512,
    ),
    SESSIONS[0]: (kernels.dtw_matrix, by_table, "sessions", 20, 1500, 37_000),
    SESSIONS[1]: (
        kernels.delta_matrix,
        lambda n: (*sessions(n), page_costs()),
        "sessions",
        20,
        1500,
        37_000,
    ),
    "Hausdorff of sessions": (kernels.hausdorff_matrix, by_table, "sessions", 20, 1500, 10_000),
    "Optimal matching of sessions": (kernels.edit_matrix, by_table, "sessions", 20, 1500, 10_000),
    "10 nearest by DTW, length 32": (
        functools.partial(kernels.nearest_neighbours, k=10),
        lambda n: (series(n + 10, 32), series(n + 10, 32, seed=1)),
        EACH,
        2,
        500,
        8192,
    ),
    DIFFERENCE: (kernels.frame_difference, lambda n: (frames(n),), "frames", 3, 80, 2000),
    "Changed pixels, 1080p": (
        functools.partial(kernels.changed_pixels, limited_range=True),
        lambda n: (frames(n),),
        "frames",
        3,
        40,
        250,
    ),
    "HSV histogram, 1080p": (kernels.hsv_histogram, lambda n: (frames(n, 3),), "frames", 3, 8, 100),
    "Co-occurrence, 1080p": (kernels.cooccurrence, lambda n: (frames(n),), "frames", 3, 8, 250),
    "Cell differences, 16 by 16": (
        regions.cell_differences,
        cells,
        "rows, one pair",
        50,
        1080,
        2160,
    ),
    "Block motion, radius 24": (
        regions.block_motion,
        two_pictures,
        "rows, one pair",
        50,
        1080,
        1080,
    ),
    **{
        f"Vector scan, 512-D, against {count}": (
            scan,
            lambda n, c=count: (n, *support(c)),
            "vectors",
            150,
            50_000,
            10**6,
        )
        for count in (1, 40)
    },
    **{
        name: (
            kernels.fm_score,
            lambda n, r=rank: (rows(n), *machine(r)),
            "rows",
            70,
            50_000,
            10**6,
        )
        for name, rank in SCORES.items()
    },
    "FM best 10 of 20,000, rank 64": (
        kernels.fm_rank,
        lambda n: (rows(n, 0, 6), rows(20_000 if n > 3 else 200, 6, 6), *machine(64)),
        "contexts",
        3,
        100,
        10_000,
    ),
}
WORKLOADS = {name: Workload(*fields) for name, fields in _ALL.items()}


def converted(value, convert):
    """With `convert` applied to each array inside."""
    if isinstance(value, Csr):
        return Csr(*map(convert, value[:3]), value.shape)
    if isinstance(value, list | tuple):
        return [converted(item, convert) for item in value]
    return convert(value) if hasattr(value, "dtype") and value.ndim else value


def assert_same(name, found, expected):
    """To the bit, except for factorization machines, whose sums have another order."""
    pairs = (
        zip(found, expected, strict=True) if isinstance(expected, tuple) else [(found, expected)]
    )
    for got, right in pairs:
        got = got if isinstance(got, np.ndarray) else got.get()
        if "FM" not in name:
            np.testing.assert_array_equal(got, right, name, strict=True)
        elif right.dtype.kind == "f":
            np.testing.assert_allclose(got, right, atol=1e-4, err_msg=name)
        else:  # near ties may swap
            assert (got == right).mean() > 0.98, name
