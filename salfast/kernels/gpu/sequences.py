"""Sets of sequences: checked where they are, and then laid out for the kernels.

Of a set on the GPU, the CPU's checks see the shapes and the extreme values. Only if they object is
the set copied to the host, so that the message can name the sequence.
"""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from salfast import _core, _cuda
from salfast.kernels.device import on_gpu
from salfast.kernels.gpu.session import Array, Gpu, download, namespace, stand_in, upload

PANEL = _cuda.STRIP * _cuda.WARP
Integers = NDArray[np.int64]
_Pack = Callable[[Any], tuple[Array, Integers, int]]


class Packed(NamedTuple):
    """Sequences end to end, on the host or on the GPU. The offsets count points."""

    values: Array
    offsets: Integers
    dims: int
    dwells: Array = None
    starts: Array = None

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def part(self, begin: int, end: int) -> "Packed":
        first, last = int(self.offsets[begin]), int(self.offsets[end])
        values = self.values[first * self.dims : last * self.dims]
        times = () if self.dwells is None else (self.dwells[first:last], self.starts[begin:end])
        return Packed(values, self.offsets[begin : end + 1] - first, self.dims, *times)


class Set(NamedTuple):
    """As in csrc/cuda/jobs.hpp, with the order and the lengths in that order on the host too."""

    values: Array
    offsets: Array
    order: Array
    dims: int
    indices: NDArray[np.int32]
    lengths: Integers
    counts: Array = None


class Panels(NamedTuple):
    lanes: Array
    values: Array
    firsts: Array
    """The first panel of each y that needs several. These come first."""
    short: tuple[int, int]
    """The panels of the others."""
    lengths: Integers


def numbers(gpu: Gpu, name: str, xs: Any, dims: int, single: bool) -> Packed:
    def pack(sequences: Any, dims: int = dims) -> tuple[Array, Integers, int]:
        return _core.pack_numbers(name, sequences, dims, single)

    kind = np.float32 if single else np.float64
    return _packed(gpu, name, xs, pack, lambda extremes: pack([extremes], 0), kind)


def symbols(gpu: Gpu, name: str, xs: Any, side: int, allow_empty: bool) -> Packed:
    def pack(sequences: Any) -> tuple[Array, Integers, int]:
        return _core.pack_symbols(name, sequences, side, allow_empty)

    return _packed(gpu, name, xs, pack, lambda extremes: pack([extremes]), np.int32)


def timelines(
    gpu: Gpu, names: tuple[str, str], paths: Any, dwells: Any, starts: Array, side: int
) -> Packed:
    def pack(paths: Any, dwells: Any, starts: Array) -> Packed:
        pages, times = _core.pack_timelines(names[0], paths, names[1], dwells, starts, side)
        return Packed(*pages, times, starts + 0.0)

    if _is_resident(paths) or _is_resident(dwells):
        with contextlib.suppress(TypeError, ValueError):
            pages = symbols(gpu, names[0], paths, side, False)
            times = numbers(gpu, names[1], dwells, 1, False)
            if np.array_equal(pages.offsets, times.offsets) and starts.shape == (pages.size,):
                spent = upload(times.values)
                busy = download(cp.cumsum(spent > 0)[upload(times.offsets[1:] - 1)])
                pack([[0, 0]] * 2, [_extremes(spent)] * 2, _extremes(starts))
                if np.diff(busy, prepend=0).all():
                    return pages._replace(dwells=spent, starts=starts + 0.0)
        paths, dwells = _on_host(gpu, names[0], paths), _on_host(gpu, names[1], dwells)
    return pack(paths, dwells, starts)


def renumbered(packed: Packed, side: int) -> tuple[Packed, Integers]:
    """With its symbols counted from 0, and what each of them was."""
    xp, values = namespace(packed.values), packed.values
    present = xp.zeros(side, bool)
    present[values if values.size else 0] = True  # idle lanes need some symbol
    number = download(present).cumsum(dtype=np.int32) - 1
    used = np.flatnonzero(np.diff(number, prepend=-1))
    return packed._replace(values=xp.asarray(number)[values] if values.size else values), used


def to_set(gpu: Gpu, packed: Packed) -> Set:
    lengths = np.diff(packed.offsets)
    order = np.argsort(-lengths, kind="stable").astype(np.int32)
    arrays = upload(packed.values), upload(packed.offsets), upload(order)
    made = Set(*arrays, packed.dims, order, lengths[order])
    if packed.dwells is None:
        return made
    steps = cp.empty((len(packed.values) + 2 * packed.size, 2), np.int64)
    counts = cp.empty(packed.size, np.int32)
    gpu.launch(_cuda.make_steps, made, upload(packed.dwells), upload(packed.starts), steps, counts)
    return made._replace(values=steps, counts=counts)


def to_panels(gpu: Gpu, ys: Set) -> Panels:
    warp, long = _cuda.WARP, int((ys.lengths > PANEL).sum())
    widths = np.maximum(-(-ys.lengths // _cuda.STRIP), 1)  # in lanes
    widths[:long] = -(-widths[:long] // warp) * warp
    before = widths.cumsum() - widths
    starts = before.copy()
    first_short = count = int(widths[:long].sum()) // warp
    for width in np.unique(widths[long:])[::-1].tolist():
        places = long + np.flatnonzero(widths[long:] == width)
        panel, slot = np.divmod(np.arange(len(places)), warp // width)
        starts[places] = (count + panel) * warp + slot * width
        count += int(panel[-1]) + 1

    place = np.repeat(np.arange(len(widths)), widths)
    lag = np.arange(len(place)) - before[place]
    lanes = np.zeros((count * warp, 4), np.int32)
    lanes[:, 0] = -1
    lanes[starts[place] + lag] = np.c_[
        ys.indices[place], place, lag * _cuda.STRIP, ys.lengths[place]
    ]
    lanes[:, 1] = np.maximum.accumulate(lanes[:, 1])
    values = cp.empty(count * ys.dims * PANEL, ys.values.dtype)
    firsts = upload(starts[:long] // warp)
    panels = Panels(upload(lanes), values, firsts, (first_short, count), ys.lengths)
    gpu.launch(_cuda.lay_out, ys, panels)
    return panels


def _is_resident(xs: Any) -> bool:
    return bool(xs) and on_gpu(xs[0]) if isinstance(xs, list) else on_gpu(xs)


def _on_host(gpu: Gpu, name: str, xs: Any) -> Any:
    if isinstance(xs, list):
        return [download(gpu.adopt(name, x)) if on_gpu(x) else x for x in xs]
    return download(gpu.adopt(name, xs))


def _extremes(values: Array) -> NDArray[Any]:
    return download(namespace(values).stack([values.min(), values.max()]))


def _packed(gpu: Gpu, name: str, xs: Any, pack: _Pack, check: _Pack, kind: Any) -> Packed:
    if not _is_resident(xs):
        return Packed(*pack(xs))
    with contextlib.suppress(TypeError, ValueError, IndexError):
        if isinstance(xs, list):
            arrays = [gpu.adopt(name, x) for x in xs]
            dims = pack([stand_in(x) for x in {(x.shape, x.dtype): x for x in arrays}.values()])[2]
            lengths = np.array([len(x) for x in arrays])
            values = cp.concatenate(
                [upload(x.ravel() if x.ndim > 1 else x) for x in arrays if x.size]
            )
        else:
            array = gpu.adopt(name, xs)
            dims = pack(stand_in(array)[:1])[2]
            lengths, values = np.full(len(array), array.shape[1:2]), array.ravel()
        check(_extremes(values))
        return Packed(values.astype(kind, order="C", copy=False), np.r_[0, lengths.cumsum()], dims)
    return Packed(*pack(_on_host(gpu, name, xs)))
