"""What only a GPU has: lanes, panels and tiles, arrays that stay there, streams and memory."""

import gc
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from salfast import kernels
from salfast.errors import DeviceError
from salfast.kernels import regions, selfcheck
from salfast.kernels.vectors import Codes

import emulated
import naive

RNG = np.random.default_rng(0)
FRAMES = RNG.integers(0, 256, (70, 40, 48), np.uint8)
RGB = RNG.integers(0, 256, (9, 20, 30, 3), np.uint8)
SERIES = RNG.normal(size=(40, 18))
PATHS = [RNG.integers(0, 12, length) for length in RNG.integers(1, 25, 40)]
DWELLS = [RNG.integers(0, 4, len(path)) + 0.25 * (path == path[0]) for path in PATHS]
STARTS = RNG.integers(0, 20, 40) * 0.5
ASKEW = RNG.random((14, 14))
EVEN = (ASKEW + ASKEW.T) * (1 - np.eye(14))
X = RNG.normal(size=(300, 10)) * (RNG.random((300, 10)) < 0.4)
MODEL = 0.5, RNG.normal(size=10), RNG.normal(size=(10, 8))
USERS, ITEMS = X[:30] * (np.arange(10) < 4), X * (np.arange(10) >= 4)

CALLS = {
    "difference": (kernels.frame_difference, [FRAMES], {}),
    "changed": (kernels.changed_pixels, [FRAMES, 250], {"limited_range": False}),
    "colours": (kernels.hsv_histogram, [RGB], {}),
    "texture": (kernels.cooccurrence, [FRAMES[:9], 8, (-1, 2)], {}),
    "cells": (regions.cell_differences, [*FRAMES[:2], np.r_[1, 1, 38, 40], range(0, 48, 9)], {}),
    "motion": (regions.block_motion, [*FRAMES[:2], 5], {}),
    "dtw": (kernels.dtw_matrix, [SERIES], {"dtype": "float32"}),
    "dtw of points": (kernels.dtw_matrix, [SERIES.reshape(40, 6, 3)], {"condensed": True}),
    "dtw of two sets": (kernels.dtw_matrix, [PATHS, PATHS[:7], ASKEW, 2], {}),
    "hausdorff": (kernels.hausdorff_matrix, [PATHS, None, EVEN], {"condensed": True}),
    "edit": (kernels.edit_matrix, [[*PATHS, PATHS[0][:0]], None, ASKEW], {"condensed": True}),
    "delta": (kernels.delta_matrix, [PATHS, DWELLS, EVEN], {"starts": STARTS}),
    "delta askew": (kernels.delta_matrix, [PATHS, DWELLS, ASKEW], {"condensed": True}),
    "neighbours": (kernels.nearest_neighbours, [PATHS], {"k": 6, "cost": EVEN.round()}),
    "score": (kernels.fm_score, [X, *MODEL], {}),
    "rank": (kernels.fm_rank, [USERS, ITEMS, *MODEL], {"k": 3}),
}


@pytest.fixture
def on_host(cupy):
    if cupy is not emulated.cupy:
        pytest.skip("watches the emulation")
    return emulated.state


@pytest.fixture
def small_tiles(cupy, monkeypatch):
    from salfast.kernels.gpu import distances, session

    monkeypatch.setattr(session, "TILE_BYTES", 6000)
    monkeypatch.setattr(session.Gpu, "free_bytes", lambda self: 1 << 15)
    monkeypatch.setattr(distances, "LAUNCH_CELLS", 30_000)


def moved(value, convert):
    if isinstance(value, list):
        return [moved(item, convert) for item in value]
    return convert(value) if isinstance(value, np.ndarray) else value


def check(name, convert=lambda array: array, kind=np.ndarray, fetch=np.asarray, **extra):
    function, arguments, options = CALLS[name]
    expected = function(*arguments, **options)
    options = {key: moved(value, convert) for key, value in options.items()}
    found = function(*moved(arguments, convert), **options, **extra)
    several = isinstance(expected, tuple)
    for got, right in zip(*((found, expected) if several else ([found], [expected])), strict=True):
        assert isinstance(got, kind)
        exact = name not in ("score", "rank")
        np.testing.assert_allclose(fetch(got), right, 0, 0 if exact else 1e-12, strict=True)


@pytest.mark.parametrize("name", CALLS)
def test_host_arrays_in_tiles_give_the_cpus_bits(small_tiles, name):
    check(name, device="cuda")


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_arrays_stay_on_the_gpu_and_on_the_callers_stream(cupy, request, name, tiled):
    if tiled:
        request.getfixturevalue("small_tiles")
    with cupy.cuda.Stream(non_blocking=True):
        check(name, cupy.asarray, cupy.ndarray, cupy.ndarray.get)


@pytest.mark.parametrize("name", CALLS)
def test_the_second_gpu(on_host, small_tiles, name):
    check(name, device="cuda:1")
    with emulated.Device(1):
        frames = emulated.asarray(FRAMES)
    assert kernels.frame_difference(frames).device.id == 1
    with pytest.raises(DeviceError, match="cuda:0 and cuda:1"):
        kernels.frame_difference(frames, device="cuda:0")


class Interface:
    """Another library's array, known only by its __cuda_array_interface__."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


class Exported:
    """One known only by DLPack, whose library works on this stream."""

    def __init__(self, array, stream):
        self.array, self.stream, self.__dlpack_device__ = array, stream, array.__dlpack_device__

    def __dlpack__(self, **options):
        with self.stream:
            return self.array.__dlpack__(**options)

    def detach(self):
        return self


@pytest.mark.parametrize("protocol", ["interface", "dlpack"])
@pytest.mark.parametrize("name", CALLS)
def test_other_libraries_arrays(cupy, name, protocol):
    stream = cupy.cuda.Stream(non_blocking=True)

    def convert(array):
        with stream:
            array = cupy.asarray(array)
            return Interface(array) if protocol == "interface" else Exported(array, stream)

    check(name, convert, cupy.ndarray, cupy.ndarray.get)


@pytest.mark.parametrize("name", CALLS)
def test_pytorch_gets_tensors_on_its_current_stream(cupy, monkeypatch, name):
    if cupy is not emulated.cupy:
        torch = pytest.importorskip("torch")
        with torch.cuda.stream(torch.cuda.Stream()):
            check(name, lambda a: torch.tensor(a).cuda(), torch.Tensor, lambda t: t.cpu().numpy())
        return
    stream = cupy.cuda.Stream(non_blocking=True)
    torch = SimpleNamespace(Tensor=Exported, from_dlpack=lambda array: Exported(array, stream))
    torch.cuda = SimpleNamespace(current_stream=lambda _: SimpleNamespace(cuda_stream=stream.ptr))
    monkeypatch.setitem(sys.modules, "torch", torch)

    def on_stream(function):
        return lambda value: stream.__enter__() and (function(value), stream.__exit__())[0]

    tensor = on_stream(lambda array: Exported(cupy.asarray(array), stream))
    check(name, tensor, Exported, on_stream(lambda tensor: tensor.array.get()))
    assert {where for what, where in emulated.state.log if what not in ("up", "down")} == {
        stream.ptr
    }


def test_arrays_of_two_libraries_on_two_streams(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        xs = Interface(cupy.asarray(SERIES))
        with cupy.cuda.Stream(non_blocking=True):
            found = kernels.dtw_matrix(xs, cupy.asarray(SERIES[:3])).get()
    np.testing.assert_array_equal(found, kernels.dtw_matrix(SERIES, SERIES[:3]))


def test_nothing_is_copied_or_waited_for(on_host):
    frames, series = emulated.asarray(FRAMES), emulated.asarray(SERIES)
    on_host.log.clear()
    kernels.frame_difference(frames[::-1, 3:, ::2])
    kernels.cooccurrence(frames)
    regions.block_motion(frames[0].T, frames[1, ::-1].T, 2)
    assert [what for what, _ in on_host.log] == ["compare", "cooccurrence", "block_motion"]
    out = emulated.empty((40, 40), np.float64)
    assert kernels.dtw_matrix(series, out=out) is out
    assert [size for what, size in on_host.log if what == "down"] == [16]  # the extreme values
    np.testing.assert_array_equal(out.get(), kernels.dtw_matrix(SERIES))


def test_copies_overlap_compute(on_host, small_tiles):
    kernels.frame_difference(FRAMES, device="cuda")
    steps = [entry for entry in on_host.log if entry[0] in ("compare", "wait")]
    a, b = steps[0][1], steps[1][1]
    assert len({a, b, 0}) == 3
    assert steps[:5] == [("compare", a), ("compare", b), ("wait", a), ("compare", a), ("wait", b)]


def test_more_than_fits_is_tiled_or_refused_and_the_next_call_works(cupy):
    pool, points = cupy.get_default_memory_pool(), np.arange(400.0)[:, None]
    gc.collect()
    pool.free_all_blocks()
    frames, resident = np.tile(FRAMES, (10, 1, 1)), cupy.asarray(points)
    pool.set_limit(pool.used_bytes() + 500_000)
    try:
        for too_large in (
            lambda: kernels.dtw_matrix(resident),
            lambda: regions.block_motion(*frames.reshape(2, -1, 48), device="cuda"),
            lambda: Codes.of(frames.reshape(-1, 48), device="cuda"),
            lambda: kernels.frame_difference(frames.reshape(2, -1, 48), device="cuda"),
        ):
            with pytest.raises(MemoryError):
                too_large()
            found = kernels.frame_difference(frames, device="cuda")
            np.testing.assert_array_equal(found, kernels.frame_difference(frames))
        assert np.array_equal(kernels.dtw_matrix(points, device="cuda"), abs(points - points.T))
    finally:
        pool.set_limit(0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_width_of_a_pair_in_lanes(cupy, dtype):
    rng = np.random.default_rng(1)
    ys = [rng.normal(size=16 * lanes - rng.choice([0, 1, 15])) for lanes in range(1, 35)]
    xs = [rng.normal(size=length) for length in (1, 45)]
    for name, options in [("dtw", {}), ("dtw", {"window": 1}), ("hausdorff", {})]:
        found = getattr(kernels, f"{name}_matrix")(xs, ys, dtype=dtype, device="cuda", **options)
        expected = naive.matrix(getattr(naive, name), xs, ys, **options)
        np.testing.assert_allclose(found, expected, 1e-4 if dtype == "float32" else 1e-12)


@pytest.mark.parametrize("room", ["ample", "small"])
def test_long_pairs_in_tiles(cupy, request, room):
    """The CPU is the reference here, since the naive one would take minutes."""
    if room == "small":
        request.getfixturevalue("small_tiles")
    rng = np.random.default_rng(2)
    xs = [rng.integers(0, 14, length) for length in (513, 1024, 3, 1100, 1024, 1600)]
    walks = [rng.normal(size=(len(x), 2)).cumsum(axis=0) for x in xs[:4]]
    for function, arguments in [
        *((kernels.dtw_matrix, (xs, None, EVEN, window)) for window in (None, 0, 40)),
        (kernels.dtw_matrix, (xs[:3], xs[3:5], "sqeuclidean", 511, "float32")),
        (kernels.dtw_matrix, (walks[:2],)),
        (kernels.edit_matrix, ([[], *xs[:4]], None, ASKEW, 0.25)),
        (kernels.hausdorff_matrix, (walks,)),
        (kernels.hausdorff_matrix, ([walk[:, 0] for walk in walks], None, "sqeuclidean")),
    ]:
        np.testing.assert_array_equal(function(*arguments, device="cuda"), function(*arguments))


def test_one_long_pair_against_the_naive_reference(cupy):
    x, y = np.random.default_rng(3).normal(size=(2, 530))
    assert kernels.dtw_matrix([x], [y], device="cuda")[0, 0] == pytest.approx(naive.dtw(x, y))


def test_the_best_of_more_columns_than_a_block_has_threads_squared(cupy):
    items = np.c_[np.zeros(20_000), RNG.integers(-3000, 3000, 20_000)]
    items[[5, 5 + 128, 5 + 128 * 130], 1] = 4000  # one thread's
    found = kernels.fm_rank([[1, 0]], items, 0, [0, 0], [[1.0], [1.0]], k=40, device="cuda")
    assert found.indices[0].tolist() == np.argsort(-items[:, 1], kind="stable")[:40].tolist()


@pytest.mark.parametrize(("radius", "still"), [(0, 2), (7, -1), (24, 2), (64, 2)])
def test_motion_has_the_cpus_bits_with_ties_still_blocks_and_views(cupy, radius, still):
    y, x = np.mgrid[:150, :147]
    before = np.uint8(128 + 60 * np.sin(x / 9) + 60 * np.sin(y / 7))
    before[:, 100:] = 255 * (x[:, 100:] % 2)  # stripes match equally to the left and right
    after = before.copy()
    after[64:80] = np.roll(before, (-radius, 1), (0, 1))[64:80]
    after[:16, :16], after[128:, 128:] = 0, 255
    for view in (np.s_[:, :], np.s_[::-1, 3::2]):
        found = regions.block_motion(
            *(cupy.asarray(a)[view] for a in (before, after)), radius, still
        )
        right = regions.block_motion(before[view], after[view], radius, still)
        assert found.get().tobytes() == right.tobytes()


def test_cells_of_many_pieces_in_views(cupy):
    a, b = np.random.default_rng(4).integers(0, 256, (2, 700, 70), np.uint8)
    bounds = [0, 1, 1, 69], [5, 5, 133, 134, 700, 700]
    found = regions.cell_differences(cupy.asarray(a).T, cupy.asarray(b)[::-1].T, *bounds)
    np.testing.assert_array_equal(found.get(), regions.cell_differences(a.T, b[::-1].T, *bounds))


@pytest.mark.parametrize("queries", [0, 1, 4, 5, 16, 17, 32, 33, 70])
def test_scans_of_codes_have_the_cpus_bits(cupy, small_tiles, queries):
    rng = np.random.default_rng(queries)
    vectors, weights = rng.normal(size=(333, 37)), rng.normal(size=queries)
    host = Codes.of(vectors)
    with cupy.cuda.Stream(non_blocking=True):
        codes = Codes.of(cupy.asarray(vectors))
    for gamma in (0.02, 9):
        right = host.kernel_sum(vectors[:queries], weights, gamma)
        np.testing.assert_array_equal(
            codes.kernel_sum(vectors[:queries], weights, gamma), right, strict=True
        )
    with cupy.cuda.Stream(non_blocking=True):
        found = codes.dot(cupy.asarray(vectors[0])).get()
    np.testing.assert_array_equal(found, host.dot(vectors[0]), strict=True)


def test_codes_go_over_once_and_to_the_gpu_that_is_named(on_host):
    codes = Codes.of(X, device="cuda:1")
    on_host.log.clear()
    codes.dot(X[0])
    assert [what for what, _ in on_host.log].count("scan_codes") == 1
    assert sum(size for what, size in on_host.log if what == "up") < codes.codes.nbytes / 8
    with pytest.raises(DeviceError, match="cuda:0 and cuda:1"):
        codes.dot(emulated.asarray(X[0]))
    on_host.log.clear()
    codes.on("cpu").dot(X[0])
    assert not on_host.log


def sparse(cupy, starts, indices, values):
    parts = dict(zip(("indptr", "indices", "data"), (starts, indices, values), strict=True))
    X = SimpleNamespace(**{k: cupy.asarray(np.array(v)) for k, v in parts.items()})
    X.shape, X.tocsr = (len(starts) - 1, 10), lambda: X
    return X


def test_unsorted_and_repeated_indices_on_the_gpu(cupy):
    found = kernels.fm_score(sparse(cupy, [0, 3, 3, 5], [7, 2, 7, 1, 1], [1.0, 2, 3, 4, 5]), *MODEL)
    dense = np.zeros((3, 10))
    dense[[0, 0, 2], [2, 7, 1]] = 2, 4, 9
    np.testing.assert_allclose(found.get(), naive.fm_score(dense, *MODEL))


def test_bad_arrays_on_the_gpu_get_the_cpus_message(cupy):
    holed = SERIES.copy()
    holed[7, 3] = np.nan
    for function, arguments in [
        (kernels.dtw_matrix, [holed]),
        (kernels.dtw_matrix, [SERIES * 1e20, None, "euclidean", None, "float32"]),
        (kernels.dtw_matrix, [SERIES[0]]),
        (kernels.dtw_matrix, [SERIES, SERIES.reshape(40, 9, 2)]),
        (kernels.dtw_matrix, [[SERIES[0], SERIES[1, :0]]]),
        (kernels.dtw_matrix, [PATHS, None, EVEN[:11, :11]]),
        (kernels.edit_matrix, [[PATHS[0], SERIES[0]], None, EVEN]),
        (kernels.edit_matrix, [PATHS, None, -EVEN]),
        (kernels.delta_matrix, [PATHS, DWELLS[::-1], EVEN]),
        (kernels.delta_matrix, [PATHS, [*DWELLS[:-1], 0 * DWELLS[-1]], EVEN]),
        (kernels.delta_matrix, [PATHS, [dwell - 0.1 for dwell in DWELLS], EVEN]),
        (kernels.frame_difference, [SERIES]),
        (kernels.compare_frames, [FRAMES[0], FRAMES[1, 1:]]),
        (kernels.fm_score, [X[0], *MODEL]),
        (regions.block_motion, [FRAMES[0], FRAMES[1, 1:]]),
        (regions.block_motion, [FRAMES, FRAMES]),
        (regions.block_motion, [*FRAMES[:2], 65]),
        (regions.cell_differences, [SERIES, SERIES, [0, 1], [0, 1]]),
        (regions.cell_differences, [*FRAMES[:2], [0, 41], [0, 1]]),
        (regions.cell_differences, [*FRAMES[:2], [0, 1], np.array([2, 1])]),
        (Codes.of, [holed]),
    ]:
        with pytest.raises((TypeError, ValueError)) as on_cpu:
            function(*arguments)
        with pytest.raises(on_cpu.type) as on_gpu:
            function(*moved(arguments, cupy.asarray))
        assert str(on_gpu.value) == str(on_cpu.value)
    for starts, indices, message in [
        ([0, 1], [10], "row 0 has 10"),
        ([1, 1], [0], "indptr"),
        ([0, 2**40, 1], [0], "indptr"),
        ([0, -(2**63), 1], [0], "indptr"),
    ]:
        with pytest.raises(ValueError, match=message):
            kernels.fm_score(sparse(cupy, starts, indices, [1.0]), *MODEL)
    with pytest.raises(DeviceError, match="CPU only"):
        kernels.dtw_matrix(SERIES, cost=max, device="cuda")


def test_what_runs_on_the_cpu_takes_a_gpus_arrays(cupy):
    counts = kernels.cooccurrence(cupy.asarray(FRAMES[0]))
    assert kernels.texture_statistics(counts) == kernels.texture_statistics(counts.get())
    assert kernels.dtw_path(*moved(PATHS[:2], cupy.asarray))[0] == naive.dtw(*PATHS[:2])


def test_selfcheck_and_status(cupy):
    assert selfcheck.failing_kernels(kernels.isa(), "cuda") == []
    assert "; kernels for " in kernels.gpu_status()


def test_the_emulation_notices_a_race(on_host):
    with emulated.Stream(non_blocking=True):
        frames = emulated.asarray(FRAMES)
    with pytest.raises(AssertionError, match="race"):
        kernels.frame_difference(frames)
