"""All pairs of sequences. `Backend` and `Request` answer to the same calls as `_core` does."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from salfast import _core, _cuda
from salfast.kernels.gpu import sequences
from salfast.kernels.gpu.sequences import PANEL, Integers, Packed, Panels, Set
from salfast.kernels.gpu.session import Array, Gpu, Span, select, spans, steps, upload
from salfast.kernels.runtime import default_threads

#: At most about a tenth of a second, so that Ctrl-C is heard and no display's watchdog steps in.
LAUNCH_CELLS = 1 << 35
Table = NDArray[np.float64]


class Measure(NamedTuple):
    rule: str
    cost: str | Array
    single: bool
    radius: int = -1
    indel: float = 0


class Output(NamedTuple):
    data: Array
    first_row: int
    columns: int
    mirrored: bool


class Backend:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    def dtw(self, xs: Any, ys: Any, cost: str | Table, window: Any, single: bool) -> "Request":
        _core.dtw([], None, cost, window, single)  # checks the options
        radius = -1 if window is None else min(int(window), 1 << 22)
        return self._align(xs, ys, Measure("dtw", cost, single, radius))

    def hausdorff(self, xs: Any, ys: Any, cost: str | Table, single: bool) -> "Request":
        _core.hausdorff([], None, cost, single)
        return self._align(xs, ys, Measure("hausdorff", cost, single))

    def edit(self, xs: Any, ys: Any, cost: Table, indel: float, single: bool) -> "Request":
        _core.edit([], None, cost, indel, single)
        return self._align(xs, ys, Measure("edit", cost, single, indel=indel + 0.0))

    def delta(
        self, xs: Any, dwells: Any, starts: Any, ys: Any, y_dwells: Any, y_starts: Any, cost: Table
    ) -> "Request":
        _core.edit([], None, cost, 0, False)
        with self._gpu as gpu:
            x, y = (
                sequences.timelines(gpu, ("paths", "dwells"), xs, dwells, starts, len(cost)),
                None,
            )
            if ys is not None:
                names = "other_paths", "other_dwells"
                y = sequences.timelines(gpu, names, ys, y_dwells, y_starts, len(cost))
            return self._with_table(x, y, Measure("delta", cost, False))

    def _align(self, xs: Any, ys: Any, measure: Measure) -> "Request":
        with self._gpu as gpu:
            if isinstance(measure.cost, str):
                x = sequences.numbers(gpu, "xs", xs, 0, measure.single)
                dims = x.dims if x.size else 0
                y = None if ys is None else sequences.numbers(gpu, "ys", ys, dims, measure.single)
                return Request(gpu, x, y, measure, y is None)
            limits = len(measure.cost), measure.rule == "edit"
            x = sequences.symbols(gpu, "xs", xs, *limits)
            y = None if ys is None else sequences.symbols(gpu, "ys", ys, *limits)
            return self._with_table(x, y, measure)

    def _with_table(self, x: Packed, y: Packed | None, measure: Measure) -> "Request":
        """Cuts the table down to the symbols that occur."""
        table = np.asarray(measure.cost)
        if not x.size or (y and not y.size):
            return Request(self._gpu, x, y, measure, False)
        x, rows = sequences.renumbered(x, len(table))
        y, columns = sequences.renumbered(y, len(table)) if y else (None, rows)
        symmetric, whole, largest = _core.describe_costs(
            table, rows, columns if y else None, default_threads()
        )
        # A path has fewer steps than the two lengths together, and float32 counts to 2**24.
        longest = sum(int(np.diff(side.offsets).max()) for side in (x, y or x))
        exact = whole and measure.indel % 1 == 0 and longest * max(largest, measure.indel) < 1 << 24
        single = measure.rule != "delta" and (measure.single or exact)
        cost = (table[np.ix_(rows, columns)] + 0.0).astype(np.float32 if single else np.float64)
        measure = measure._replace(cost=upload(cost), single=single)
        return Request(self._gpu, x, y, measure, symmetric)


class Request:
    def __init__(
        self, gpu: Gpu, x: Packed, y: Packed | None, measure: Measure, symmetric: bool
    ) -> None:
        self.rows, self.columns, self.within = x.size, (y or x).size, y is None
        self.resident = gpu.resident
        self._gpu, self._x, self._y = gpu, x, y or x
        self._measure, self._symmetric = measure, symmetric

    def matrix(self, shape: tuple[int, ...], kind: np.dtype[Any]) -> NDArray[Any]:
        """The result as a new array on the GPU."""
        with self._gpu as gpu:
            out = cp.empty(shape, kind)
            self.fill(out, 1)
            return gpu.give(out)

    def fill(self, out: Any, threads: int) -> None:
        with self._gpu as gpu:
            out = out if isinstance(out, np.ndarray | list | tuple) else gpu.adopt("out", out)
            if getattr(out, "dtype", None) not in (np.float32, np.float64):
                raise TypeError(f"out: expected an array of float32 or float64, got {out!r:.80}")
            on_host = isinstance(out, np.ndarray)
            if not out.flags.c_contiguous or (on_host and not out.flags.writeable):
                raise ValueError("out: expected an aligned, C-contiguous, writable array")
            if not out.size:
                return
            band = self._bands()
            if not on_host:
                band(0, self.rows, out)
            elif self._symmetric and out.nbytes + self._x_bytes().sum() < gpu.free_bytes() // 2:
                whole = band(0, self.rows, cp.empty(out.shape, out.dtype))  # half the work
                gpu.gather(len(out), out.nbytes // len(out), lambda a, b: [whole[a:b]], [out])
            else:

                def compute(begin: int, end: int) -> Sequence[Array]:
                    triangle = (end - begin) * (2 * self.columns - begin - end - 1) // 2
                    shape = (triangle,) if out.ndim == 1 else (end - begin, self.columns)
                    return [band(begin, end, cp.empty(shape, out.dtype))]

                gpu.gather(self.rows, self._x_bytes() + self.columns * out.itemsize, compute, [out])

    def nearest(self, k: int, threads: int) -> tuple[Any, Any]:
        k = _core.check_integer("k", k, 1, self.columns - self.within)
        with self._gpu as gpu:
            band = self._bands() if self.rows else lambda begin, end, data: data

            def compute(begin: int, end: int) -> Sequence[Array]:
                matrix = band(begin, end, cp.empty((end - begin, self.columns), np.float64))
                return select(gpu, matrix, k, False, begin if self.within else -1)

            found = gpu.gather(self.rows, self._x_bytes() + 8 * self.columns + 16 * k, compute)
            return gpu.give(found[0]), gpu.give(found[1])

    def _x_bytes(self) -> Integers:
        """At most what each x takes on the GPU: Δ has pages, dwells and steps."""
        return np.asarray((np.diff(self._x.offsets) + 2) * max(8 * self._x.dims, 32))

    def _bands(self) -> Callable[[int, int, Array], Array]:
        """Lays out the ys, and gives the function that fills some rows of the result."""
        gpu, measure = self._gpu, self._measure
        y = sequences.to_set(gpu, self._y)
        panels = None if measure.rule == "delta" else sequences.to_panels(gpu, y)

        def band(begin: int, end: int, data: Array) -> Array:
            whole = self.within and end - begin == self.rows
            x = y if whole else sequences.to_set(gpu, self._x.part(begin, end))
            out = Output(data, begin, self.columns, whole and self._symmetric)
            if panels is None:
                _merge(gpu, measure.cost, x, y, out)
            else:
                windowed = measure.radius < max(x.lengths[0], y.lengths[0])
                own = measure if windowed else measure._replace(radius=-1)
                _align_short(gpu, own, x, panels, out)
                _align_long(gpu, own, x, panels, out)
            return data

        return band


def _merge(gpu: Gpu, table: Array, x: Set, y: Set, out: Output) -> None:
    step_costs = 8  # cells
    weights = (x.lengths * len(y.lengths) + y.lengths.sum()) * step_costs
    for xs in spans(np.maximum(weights, 1 << 10), LAUNCH_CELLS):
        gpu.launch(_cuda.delta, table, x, y, out, xs)
        gpu.pace()


def _align_short(gpu: Gpu, measure: Measure, x: Set, y: Panels, out: Output) -> None:
    """Against the ys that fit in one panel."""
    first, last = y.short
    cells = (x.lengths + _cuda.WARP) * PANEL * x.dims  # for each panel
    for xs in spans(cells, LAUNCH_CELLS / (last - first)) if last > first else ():
        for ys in steps(first, last, LAUNCH_CELLS // int(cells[slice(*xs)].sum())):
            gpu.launch(_cuda.align, measure, x, y, out, xs, ys, None, (0, 0), 0)
            gpu.pace()


def _align_long(gpu: Gpu, measure: Measure, x: Set, y: Panels, out: Output) -> None:
    """Against the longer ys, with as many pairs at a time as there is room to keep state for."""
    if not len(y.firsts):
        return
    kind, room = np.dtype(np.float32 if measure.single else np.float64), gpu.tile_bytes() // x.dims
    groups = itertools.product(_alike(x.lengths), _alike(y.lengths[: len(y.firsts)]))
    for (x_group, down), (y_group, across) in groups:
        size, (rows, columns) = (
            _cuda.state_size(down, across),
            (b - a for a, b in (x_group, y_group)),
        )
        pairs = max(room // (size * kind.itemsize), 1)
        height = min(rows, max(math.isqrt(pairs), pairs // columns))
        width = min(columns, pairs // height)
        state = cp.empty(height * width * size, kind)
        for xs, ys in itertools.product(steps(*x_group, height), steps(*y_group, width)):
            for diagonal in range(0 if out.mirrored and ys[1] <= xs[0] else down + across - 1):
                gpu.launch(_cuda.align, measure, x, y, out, xs, ys, state, (down, across), diagonal)
                gpu.pace()


def _alike(lengths: Integers) -> Iterator[tuple[Span, int]]:
    """Runs of falling lengths that need over half as many tiles as their first, and that number."""
    tiles, begin = np.maximum(-(-lengths // PANEL), 1), 0
    while begin < len(tiles):
        end = int((2 * tiles > tiles[begin]).sum())
        yield (begin, end), int(tiles[begin])
        begin = end
