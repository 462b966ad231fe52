"""Codes of vectors that stay on a GPU, and their scan."""

from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from salfast import _cuda
from salfast.kernels.gpu.session import Array, Gpu, steps, upload


class ResidentCodes:
    def __init__(self, gpu: Gpu, *arrays: NDArray[Any]) -> None:
        """From the codes, scales and squares of `vectors.Codes`."""
        self.device = gpu.name
        with gpu:
            self._arrays = [_upload_in_tiles(gpu, array) for array in arrays]
            gpu.wait()  # later calls may be on other streams

    def scan(
        self,
        gpu: Gpu,
        count: int,
        queries: NDArray[np.int8],
        terms: NDArray[np.float32],
        rate: float | None,
    ) -> NDArray[np.float32]:
        """The first `count` scores. They are exponential if the squares have a `rate`."""
        padded = np.pad(queries, [(0, -len(queries) % _cuda.QUERIES_AT_ONCE), (0, 0)])
        with gpu:
            scores = cp.empty(count, np.float32)
            given = upload(padded.view(np.int32).T), upload(terms)
            gpu.launch(_cuda.scan_codes, *self._arrays, *given, rate, scores)
            gpu.wait()  # so that the codes can be dropped
            return gpu.give(scores if gpu.resident else scores.get())


def _upload_in_tiles(gpu: Gpu, array: NDArray[Any]) -> Array:
    """In one piece, a memory-mapped file would need as much pinned memory."""
    whole = cp.empty(array.shape, array.dtype)
    for begin, end in steps(0, len(array), gpu.tile_bytes() // max(array[:1].nbytes, 1)):
        whole[begin:end] = upload(array[begin:end])
        gpu.pace()
    return whole
