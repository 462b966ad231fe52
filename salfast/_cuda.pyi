from collections.abc import Sequence
from typing import Any

from salfast.kernels.gpu.distances import Measure, Output
from salfast.kernels.gpu.sequences import Panels, Set

_Queue = tuple[int, int]  # the GPU's number, and the stream's address
_Array = Any  # with __cuda_array_interface__
_Span = tuple[int, int]

BLOCK: int
BUILD: str
QUERIES_AT_ONCE: int
STRIP: int
WARP: int

class Failure(RuntimeError): ...

def compare(
    queue: _Queue,
    first: _Array,
    later: _Array,
    threshold: int,
    limited: bool,
    totals: _Array,
    differences: _Array,
    shares: _Array | None,
    boxes: _Array | None,
    /,
) -> None: ...
def hsv_histogram(queue: _Queue, rgb: _Array, counts: _Array, /) -> None: ...
def cooccurrence(
    queue: _Queue, own: _Array, other: _Array, levels: int, limited: bool, counts: _Array, /
) -> None: ...
def nv12_to_rgb(
    queue: _Queue, luma: _Array, chroma: _Array, matrix: Sequence[int], rgb: _Array, /
) -> None: ...
def cell_differences(
    queue: _Queue, before: _Array, after: _Array, down: _Array, across: _Array, sums: _Array, /
) -> None: ...
def block_motion(
    queue: _Queue, before: _Array, after: _Array, radius: int, still: float, found: _Array, /
) -> None: ...
def scan_codes(
    queue: _Queue,
    codes: _Array,
    scales: _Array,
    squares: _Array,
    queries: _Array,
    terms: _Array,
    rate: float | None,
    scores: _Array,
    /,
) -> None: ...
def lay_out(queue: _Queue, ys: Set, panels: Panels, /) -> None: ...
def state_size(tiles_down: int, tiles_across: int, /) -> int: ...
def align(
    queue: _Queue,
    measure: Measure,
    x: Set,
    y: Panels,
    out: Output,
    xs: _Span,
    ys: _Span,
    state: _Array | None,
    tiles: tuple[int, int],
    diagonal: int,
    /,
) -> None: ...
def make_steps(
    queue: _Queue, paths: Set, dwells: _Array, starts: _Array, steps: _Array, counts: _Array, /
) -> None: ...
def delta(queue: _Queue, table: _Array, x: Set, y: Set, out: Output, xs: _Span, /) -> None: ...
def select(
    queue: _Queue,
    matrix: _Array,
    k: int,
    greatest: bool,
    skipped: int,
    indices: _Array,
    chosen: _Array,
    /,
) -> None: ...
def fm_score(
    queue: _Queue,
    parts: tuple[_Array, _Array, _Array],
    first_entry: int,
    bias: float,
    w: _Array,
    V: _Array,
    scores: _Array,
    sums: _Array | None,
    irregular: _Array,
    /,
) -> None: ...
