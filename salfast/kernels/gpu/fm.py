"""Scores and rankings of factorization machines. Rows on the host go over in tiles."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from salfast import _core, _cuda
from salfast.kernels.gpu.session import Array, Gpu, download, namespace, select, upload

Parts = tuple[Array, Array, Array]


class Sparse(NamedTuple):
    indptr: Array
    indices: Array
    data: Array
    shape: tuple[int, ...]


def sparse(gpu: Gpu, name: str, X: Any) -> Sparse:
    """The arrays of a CSR matrix of either kind, or of a dense one on the GPU."""
    if hasattr(X, "tocsr"):
        starts, indices, values = (gpu.adopt(name, a) for a in (X.indptr, X.indices, X.data))
        return Sparse(starts, indices, values, X.shape)
    table = gpu.adopt(name, X)
    if table.ndim != 2:  # which the caller refuses
        return Sparse(table, table, table, table.shape)
    rows, columns = cp.nonzero(table)
    starts = cp.searchsorted(cp.ascontiguousarray(rows), cp.arange(len(table) + 1))
    return Sparse(starts, columns, table[rows, columns], table.shape)


def score(gpu: Gpu, parts: Parts, bias: float, w: Array, V: Array, sums: bool) -> Sequence[Array]:
    """Scores, and with `sums` also X @ V. Arrays can be of either kind."""
    if w.shape != V.shape[:1] or any(part.ndim != 1 for part in parts) or not len(parts[0]):
        _refuse(parts, w, V)
    w, V, flags = upload(w), upload(V), []
    starts, indices, values = parts
    tiled = isinstance(starts, np.ndarray)

    def compute(begin: int, end: int) -> Sequence[Array]:
        first, last = (int(starts[begin]) if begin else 0, int(starts[end])) if tiled else (0, None)
        first = max(first, 0)
        tile = starts[begin : end + 1], indices[first:last], values[first:last]
        found = [cp.empty(end - begin, V.dtype)]
        found += [cp.empty((end - begin, V.shape[1]), V.dtype)] if sums else []
        flags.append(cp.zeros(1, np.int32))
        tile = upload(tile[0]), upload(tile[1]), upload(tile[2])
        gpu.launch(_cuda.fm_score, tile, first, bias, w, V, *[*found, None][:2], flags[-1])
        return found

    row_bytes: Any = 0
    if tiled:
        row_bytes = np.diff(starts).clip(0).astype(np.int64) * (indices.itemsize + values.itemsize)
        row_bytes += 16 + sums * V.shape[1] * V.itemsize
    found = gpu.gather(len(starts) - 1, row_bytes, compute)
    if any(flag.get()[0] for flag in flags):
        return score(gpu, _in_order(parts, w, V), bias, w, V, sums)
    return found


def columns_used(parts: Parts, count: int) -> NDArray[np.bool_]:
    starts, indices, values = parts
    used, end = namespace(indices).zeros(count, bool), int(starts[-1])
    used[indices[:end][values[:end] != 0]] = True
    return download(used)


class Candidates:
    """Each candidate's own score and factor sums. A matrix product then scores all pairs."""

    def __init__(self, gpu: Gpu, parts: Parts, bias: float, w: Array, V: Array) -> None:
        self.w, self.V = (a.copy() if isinstance(a, cp.ndarray) else upload(a) for a in (w, V))
        own, sums = map(upload, score(gpu, parts, bias, self.w, self.V, sums=True))
        self._rows = cp.concatenate([own[:, None], sums], axis=1)
        gpu.wait()  # later calls may be on other streams

    def rank(self, gpu: Gpu, own: Array, sums: Array, k: int) -> Sequence[Any]:
        count = _core.check_integer("candidates", len(self._rows), 1, 2**31 - 1)
        k = _core.check_integer("k", k, 1, count)

        def compute(begin: int, end: int) -> Sequence[Array]:
            contexts = cp.ones((end - begin, self._rows.shape[1]), self._rows.dtype)
            contexts[:, 1:] = upload(sums[begin:end])
            indices, scores = select(gpu, contexts @ self._rows.T, k, greatest=True)
            return indices, scores + upload(own[begin:end])[:, None]

        found = gpu.gather(len(own), count * self._rows.itemsize + 24 * k, compute)
        gpu.wait()  # so that the candidates can be dropped
        return [gpu.give(part) for part in found]


def _refuse(parts: Parts, w: Array, V: Array) -> None:
    """The CPU's kernel says what is wrong."""
    starts, indices, values, w, V = map(download, (*parts, w, V))
    _core.fm_score((starts, indices, values), 0, w, V, None, 1)


def _in_order(parts: Parts, w: Array, V: Array) -> Parts:
    """With each row's indices rising, and repeats added up."""
    xp, (starts, indices, values), width = namespace(parts[1]), parts, len(V)
    offsets = download(starts)
    end = int(offsets[-1])
    if offsets[0] or (np.diff(offsets) < 0).any() or end > min(len(indices), len(values)):
        _refuse(parts, w, V)
    if int(indices[:end].min()) < 0 or int(indices[:end].max()) >= width:
        _refuse(parts, w, V)
    rows = xp.searchsorted(xp.asarray(offsets, np.int64), xp.arange(end), side="right") - 1
    keys, inverse = xp.unique(rows * width + indices[:end], return_inverse=True)
    totals = xp.bincount(inverse, weights=values[:end]).astype(values.dtype)
    return xp.searchsorted(keys, xp.arange(len(offsets)) * width), keys % width, totals
