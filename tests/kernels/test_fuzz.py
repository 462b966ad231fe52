"""Valid calls with an argument or two spoilt. Each gives a result or a refusal, and never a crash.

`make sanitize` runs these too. SALFAST_FUZZ=20000 tries that many calls of each kernel.
"""

import os
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from salfast import _core, kernels
from salfast.errors import SalfastError
from salfast.kernels import fm, regions, runtime, vectors

RNG = np.random.default_rng(0)
GRAY, RGB = RNG.integers(0, 256, (3, 35, 70), np.uint8), RNG.integers(0, 256, (9, 70, 3), np.uint8)
PATHS = [RNG.integers(0, 4, length) for length in (1, 9, 30)]
DWELLS, TABLE = [path + 0.5 for path in PATHS], RNG.random((4, 4)).round(1)
CSR = {
    "indptr": np.int32([0, 2, 2, 5]),
    "indices": np.int32([0, 3, 3, 1, 1]),
    "data": RNG.random(5),
}
MACHINE = {"w0": 0.5, "w": RNG.random(6), "V": RNG.random((6, 19))}
CODES = vectors.Codes.of(RNG.random((40, 7)))
NUMBERS = [
    *(-1, 0, 1, 2, 255, 256, 257, 65536, 2**31 - 1, 2**31, -(2**31), 2**63, -(2**63), 2**200),
    *(0.5, -0.0, 1e-320, 1e30, 1e308, np.nan, np.inf, -np.inf, np.uint8(3), np.array(2)),
]
OTHERS = [
    None,
    True,
    "",
    "a",
    b"ab",
    {},
    [],
    [[]],
    [None],
    [[1], [[2]]],
    (1,),
    (0, 0),
    object(),
    1j,
]
DTYPES = "? u1 i1 u2 i4 u4 i8 u8 f2 f4 f8 g >i4 >f8 c16 O U3 m8[s]".split()


def sparse(kernel, name):
    """With a matrix that is unchecked, as scipy's is once its arrays have been assigned to."""

    def call(indptr, indices, data, **rest):
        X = SimpleNamespace(indptr=indptr, indices=indices, data=data, shape=(3, 6))
        X.tocsr = lambda: X
        return kernel(**{name: X}, **rest)

    return call


def descend(indptr, indices, data, columns, **arrays):
    rows = fm.TrainingRows((indptr, indices, data), columns)
    rows.descend(*arrays.values(), True, True, 0.1, 1, 1)


def sweep(indptr, indices, data, rows, **arrays):
    fm.TrainingColumns((indptr, indices, data), rows).sweep(*arrays.values())


def calls():
    """Anew each time, since some write to their arguments."""
    pair, run = {"before": GRAY[0], "after": GRAY[1]}, {"threads": 2}
    sets = {"xs": PATHS, "ys": PATHS[:2], "cost": TABLE} | run
    numbers = {"xs": RNG.random((5, 11, 2)), "ys": None, "cost": "euclidean"} | run
    matrix = {"dtype": "float32", "condensed": False, "out": None}
    timed = {"dwells": DWELLS, "starts": np.arange(3.0), "cost": TABLE} | run
    return {
        "frame_difference": {"frames": GRAY, "limited_range": True} | run,
        "changed_pixels": {"frames": GRAY, "threshold": 9} | run,
        "compare_frames": pair | {"threshold": 9, "limited_range": False} | run,
        "hsv_histogram": {"rgb": RGB, "bins": (8, 4, 4)} | run,
        "cooccurrence": {"gray": GRAY, "levels": 8, "offset": (1, -2)} | run,
        "texture_statistics": {"counts": TABLE},
        "cell_differences": pair | {"rows": np.array([0, 9, 35]), "columns": np.array([1, 70])},
        "block_motion": pair | {"radius": 3, "still": 2},
        "resize_area": {"rgb": RGB, "size": (4, 90), "gain": np.ones(3), "offset": 0},
        "dtw_matrix": numbers | matrix | {"window": 2},
        "dtw_matrix on a table": sets | {"window": 2, "out": np.empty((3, 2))},
        "hausdorff_matrix": numbers | matrix,
        "hausdorff_matrix on a table": sets,
        "edit_matrix": sets | matrix | {"cost": TABLE * 10, "indel": 2},
        "delta_matrix": {"paths": PATHS} | timed | matrix,
        "nearest_neighbours": {"xs": PATHS, "k": 2, "distance": "delta"} | timed,
        "dtw_path": {"x": DWELLS[1], "y": DWELLS[2], "cost": "sqeuclidean", "window": 1},
        "dtw_path on a table": {"x": PATHS[2], "y": PATHS[1], "cost": TABLE, "window": None},
        "fm_score": {"X": RNG.random((4, 6))} | MACHINE | run,
        "score_sparse": CSR | MACHINE | run,
        "rank_sparse": CSR | {"contexts": np.eye(6)[4:], "k": 2} | MACHINE | run,
        "descend": {
            **CSR,
            "data": np.float32(CSR["data"]),
            "columns": 6,
            "targets": np.ones(3, "f4"),
            "weights": np.ones(3, "f4"),
            "order": np.int32([2, 0, 1]),
            "against": np.int32([0, 1, 1]),
            "features": np.ones((7, 4), "f4"),
            "factors": fm.aligned((6, fm.FACTOR_PADDING), "f4", 0.1),
        },
        "sweep": {
            **CSR,
            "rows": 6,
            "state": np.ones((6, 4)),
            "parameters": np.ones((3, 3)),
            "penalties": np.ones(3),
            "noise": np.ones((3, 3)),
        },
        "scan": {
            "codes": CODES.codes,
            "scales": CODES.scales,
            "offsets": CODES.squares,
            "queries": np.ones((5, 8), np.int8),
            "terms": np.ones((3, 5), "f4"),
            "exponential": True,
        }
        | run,
    }


KERNELS = (vars(regions) | vars(kernels)) | {
    "score_sparse": sparse(kernels.fm_score, "X"),
    "rank_sparse": sparse(kernels.fm_rank, "candidates"),
    "descend": descend,
    "sweep": sweep,
    "scan": lambda **arguments: _core.scan_codes(*arguments.values()),
}


def spoilt(value, rng):
    if isinstance(value, list | tuple) and value and rng.random() < 0.85:
        items, at = list(value), rng.randrange(len(value))
        items[at : at + 1] = rng.choice([[], [items[at]] * 2, *[[spoilt(items[at], rng)]] * 8])
        return type(value)(items)
    if not isinstance(value, np.ndarray) or not value.size or not value.ndim or rng.random() < 0.1:
        return rng.choice(NUMBERS + OTHERS)
    axis = rng.randrange(value.ndim)

    def poked():
        changed = value.copy()
        changed.flat[rng.randrange(value.size)] = np.array(rng.choice(NUMBERS)).astype(value.dtype)
        return changed

    def unaligned():
        return np.frombuffer(b"." + value.tobytes(), value.dtype, offset=1).reshape(value.shape)

    ways = [
        *[poked] * 5,
        unaligned,
        lambda: value.astype(rng.choice(DTYPES)),
        lambda: value.take(range(rng.randrange(value.shape[axis])), axis),
        lambda: value.repeat(2, axis),
        lambda: np.flip(value.repeat(2, axis), axis)[(slice(None),) * axis + (np.s_[::2],)],
        lambda: np.broadcast_to(value.take([0], axis), value.shape),
        lambda: np.expand_dims(value, axis),
        lambda: value.take(0, axis),
        lambda: value.T,
        lambda: np.asfortranarray(value),
        lambda: np.ma.masked_array(value),
        value.tolist,
    ]
    try:
        return rng.choice(ways)()
    except (TypeError, ValueError, OverflowError):  # NumPy cannot make such an array
        return value


@pytest.mark.parametrize("name", calls())
def test_spoilt_arguments(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # `out` may become a file's name
    kernel, valid = KERNELS[name.split()[0]], calls()[name]
    kernel(**valid)

    @settings(max_examples=int(os.environ.get("SALFAST_FUZZ", 200)) // 20)
    @given(st.randoms(use_true_random=True))
    def twenty_calls(rng):
        for _ in range(20):
            arguments = calls()[name]
            with warnings.catch_warnings(action="ignore"):
                for key in rng.choices(list(arguments), k=rng.choice([1, 1, 2])):
                    arguments[key] = spoilt(arguments[key], rng)
                try:
                    with runtime.using_isa(rng.choice(kernels.available_isas())):
                        kernel(**arguments)
                except (TypeError, ValueError, MemoryError, SalfastError):
                    pass

    twenty_calls()
