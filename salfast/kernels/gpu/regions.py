"""Two pictures compared cell by cell, and block by block."""

from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from salfast import _core, _cuda
from salfast.kernels.gpu.session import Array, Gpu, upload

#: The most of a cell that one warp takes, down and across.
_PIECE = 16, 128
# The CPU's kernels check the other arguments on these.
_NO_CELLS, _NO_BLOCKS = np.zeros(1, np.int64), np.zeros((1, 1), np.uint8)


def cell_differences(
    gpu: Gpu, before: Any, after: Any, *bounds: NDArray[np.int64]
) -> NDArray[np.int64]:
    with gpu:
        before, after = _pictures(gpu, before, after)
        for name, edges, side in zip(("rows", "columns"), bounds, before.shape, strict=True):
            _core.check_bounds(name, edges, side)
        sums = cp.zeros(tuple(len(edges) - 1 for edges in bounds), np.int64)
        pieces = map(upload, map(_pieces, bounds, _PIECE))
        gpu.launch(_cuda.cell_differences, upload(before)[None], upload(after)[None], *pieces, sums)
        return gpu.give(sums if gpu.resident else sums.get())


def block_motion(
    gpu: Gpu, before: Any, after: Any, radius: int, still: float
) -> NDArray[np.float32]:
    with gpu:
        before, after = _pictures(gpu, before, after)
        _core.block_motion(_NO_BLOCKS, _NO_BLOCKS, radius, still)
        found = cp.empty((*(side // _cuda.BLOCK for side in before.shape), 4), np.float32)
        pair = upload(before)[None], upload(after)[None]
        gpu.launch(_cuda.block_motion, *pair, int(radius), still, found)
        return gpu.give(found if gpu.resident else found.get())


def _pictures(gpu: Gpu, before: Any, after: Any) -> tuple[Array, Array]:
    pair = gpu.adopt("before", before), gpu.adopt("after", after)
    # Unlike `stand_in`'s, these have adjacent pixels.
    a, b = (np.broadcast_to(np.zeros(one.shape[-1:], one.dtype), one.shape) for one in pair)
    _core.cell_differences(a, b, _NO_CELLS, _NO_CELLS)
    return pair


def _pieces(edges: NDArray[np.int64], most: int) -> NDArray[np.int64]:
    """Cells along one axis, cut to at most this size: each piece's beginning, size and cell."""
    cuts = np.union1d(edges, np.arange(edges[0], edges[-1], most))
    return np.column_stack(
        [cuts[:-1], np.diff(cuts), np.searchsorted(edges, cuts[:-1], "right") - 1]
    )
