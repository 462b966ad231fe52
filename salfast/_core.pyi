from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]
_Floats = NDArray[np.float64]
_Counts = NDArray[np.int64]

LEVELS: tuple[str, ...]

def level() -> int: ...
def use_level(level: int, /) -> None: ...
def check_integer(name: str, value: object, low: int, high: int, /) -> int: ...
def check_pictures(name: str, pictures: _Bytes, channels: int, stacking: int, /) -> None: ...
def frame_difference(frames: _Bytes, limited: bool, threads: int, /) -> _Floats: ...
def changed_pixels(
    frames: _Bytes, threshold: int, limited: bool, threads: int, /
) -> tuple[_Floats, _Counts]: ...
def compare_frames(
    before: _Bytes, after: _Bytes, threshold: int, limited: bool, threads: int, /
) -> tuple[float, float, int, int, int, int]: ...
def hsv_histogram(rgb: _Bytes, bins: Sequence[int], threads: int, /) -> _Counts: ...
def cooccurrence(
    gray: _Bytes, levels: int, offset: Sequence[int], limited: bool, threads: int, /
) -> _Counts: ...
def texture_statistics(counts: NDArray[Any], /) -> _Floats: ...
def check_bounds(name: str, bounds: _Counts, most: int, /) -> None: ...
def cell_differences(before: _Bytes, after: _Bytes, /, *bounds: _Counts) -> _Counts: ...
def scan_codes(
    codes: _Bytes,
    scales: NDArray[np.float32],
    offsets: NDArray[np.float32],
    queries: NDArray[np.int8],
    terms: NDArray[np.float32],
    exponential: bool,
    threads: int,
    /,
) -> NDArray[np.float32]: ...
def block_motion(
    before: _Bytes, after: _Bytes, radius: int, still: float, /
) -> NDArray[np.float32]: ...
def resample(rgb: _Bytes, /, *taps_gain_and_offset: NDArray[Any]) -> NDArray[np.float32]: ...

_Sequences = Iterable[Any]
_Cost = str | _Floats

class Distances:
    @property
    def rows(self) -> int: ...
    @property
    def columns(self) -> int: ...
    @property
    def within(self) -> bool: ...
    def fill(self, out: NDArray[Any], threads: int, /) -> None: ...
    def nearest(self, k: int, threads: int, /) -> tuple[_Counts, _Floats]: ...

def dtw(
    xs: _Sequences, ys: _Sequences | None, cost: _Cost, window: int | None, single: bool, /
) -> Distances: ...
def edit(
    xs: _Sequences, ys: _Sequences | None, cost: _Cost, indel: float, single: bool, /
) -> Distances: ...
def hausdorff(xs: _Sequences, ys: _Sequences | None, cost: _Cost, single: bool, /) -> Distances: ...
def delta(
    paths: _Sequences,
    dwells: _Sequences,
    starts: _Floats,
    other_paths: _Sequences | None,
    other_dwells: _Sequences | None,
    other_starts: _Floats | None,
    cost: _Cost,
    /,
) -> Distances: ...
def dtw_by_function(
    xs: _Sequences, ys: _Sequences | None, compiled: object, window: int | None, /
) -> Distances: ...
def dtw_path(x: object, y: object, cost: _Cost, window: int | None, /) -> tuple[float, _Counts]: ...

_Array = NDArray[Any]
_Parts = tuple[_Array, _Array, _Array]
_Packed = tuple[_Array, _Counts, int]

def pack_numbers(name: str, xs: _Sequences, dims: int, single: bool, /) -> _Packed: ...
def pack_symbols(name: str, xs: _Sequences, side: int, allow_empty: bool, /) -> _Packed: ...
def pack_timelines(
    name: str,
    paths: _Sequences,
    dwells_name: str,
    dwells: _Sequences,
    starts: _Floats,
    side: int,
    /,
) -> tuple[_Packed, _Floats]: ...
def describe_costs(
    table: _Floats, rows: _Counts, columns: _Counts | None, threads: int, /
) -> tuple[bool, bool, float]: ...

CANDIDATE_BLOCK: int
FACTOR_PADDING: int
MOST_RANK: int

def fm_score(
    parts: _Parts, bias: float, w: _Array, V: _Array, sums: _Array | None, threads: int, /
) -> _Array: ...
def fm_rank(
    contexts: _Array, blocks: _Array, candidates: int, k: int, threads: int, /
) -> tuple[_Counts, _Floats]: ...

class FmRows:
    def __init__(self, parts: _Parts, columns: int, /) -> None: ...
    def descend(
        self,
        targets: _Array,
        weights: _Array,
        order: _Array,
        against: _Array | None,
        features: _Array,
        factors: _Array,
        logistic: bool,
        adaptive: bool,
        rate: float,
        weight_penalty: float,
        factor_penalty: float,
        /,
    ) -> None: ...

class FmColumns:
    def __init__(self, parts: _Parts, rows: int, /) -> None: ...
    def sweep(
        self, state: _Floats, parameters: _Floats, penalties: _Floats, noise: _Floats | None, /
    ) -> None: ...
