"""Searching many vectors: 8-bit codes are scanned, and the best are scored again exactly."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from salfast import _core
from salfast.kernels.device import choose_gpu, to_host
from salfast.kernels.runtime import thread_count

if TYPE_CHECKING:
    from salfast.kernels.gpu.session import Gpu
    from salfast.kernels.gpu.vectors import ResidentCodes

Floats = NDArray[Any]
GROUP = 32
MOST_DIMENSIONS = 65_536
_ROWS_AT_ONCE = 16 * GROUP
_LEAST_SHORTLIST = 1000
_SAFETY = 3


@dataclass(frozen=True)
class Codes:
    """Vectors less their mean, each scaled to fill a byte."""

    codes: NDArray[np.uint8]
    """(groups of 32 vectors, dimensions / 4, 32, 4), with 128 for zero."""
    scales: NDArray[np.float32]
    squares: NDArray[np.float32]
    """Each vector's squared distance from `centre`. Like `scales`, padded to whole groups."""
    centre: NDArray[np.float64]
    count: int
    resident: "ResidentCodes | None" = None
    """A copy on a GPU, which is then the one that is scanned."""

    @staticmethod
    def shape(vectors: Floats) -> tuple[int, int, int, int]:
        return -(-len(vectors) // GROUP), -(-vectors.shape[1] // 4), GROUP, 4

    @classmethod
    def of(
        cls, vectors: Floats, out: NDArray[np.uint8] | None = None, *, device: str | None = None
    ) -> "Codes":
        """Codes for finite (n, dimensions), written to `out` if that is given.

        They are made on the host, and kept on `device`, or on the GPU that the vectors are on.
        """
        gpu, vectors = choose_gpu(device, vectors), to_host(vectors)
        if vectors.ndim != 2 or not len(vectors) or not 0 < vectors.shape[1] <= MOST_DIMENSIONS:
            limits = f"(n, dimensions) with 1 to {MOST_DIMENSIONS:,} dimensions"
            raise ValueError(f"vectors: expected {limits}, got {vectors.shape}")
        (count, width), shape = vectors.shape, cls.shape(vectors)
        codes = np.empty(shape, np.uint8) if out is None else out
        scales, squares = np.zeros((2, shape[0] * GROUP), np.float32)
        with np.errstate(all="ignore"):
            centre = np.nan_to_num(
                vectors[:: 1 + count // 20_000].mean(axis=0, dtype=float), posinf=0, neginf=0
            )
            centre = centre.astype(np.float32)
            for start in range(0, count, _ROWS_AT_ONCE):
                rows = vectors[start : start + _ROWS_AT_ONCE]
                part = np.zeros((len(rows) + -len(rows) % GROUP, 4 * shape[1]), np.float32)
                np.subtract(rows, centre, out=part[: len(rows), :width], casting="unsafe")
                place = slice(start, start + len(part))
                squares[place] = np.einsum("ij,ij->i", part, part)
                if not (usable := squares[place] < 1e30).all():
                    raise ValueError(
                        f"vectors: row {start + usable.argmin()} holds NaN, or values over 1e15"
                    )
                scales[place] = np.maximum(part.max(axis=1), -part.min(axis=1)).clip(1e-30) / 127
                part *= 1 / scales[place, None]
                part += 128.5
                quads = part.astype(np.uint8).view(np.uint32).reshape(-1, GROUP, shape[1])
                codes[start // GROUP :][: len(quads)].view(np.uint32)[..., 0] = quads.swapaxes(1, 2)
        return cls(codes, scales, squares, centre.astype(float), count)._kept_on(gpu)

    def on(self, device: str | None) -> "Codes":
        """The same codes, to be scanned on this device. Scores are the same to the bit."""
        return self._kept_on(choose_gpu(device))

    def _kept_on(self, gpu: "Gpu | None") -> "Codes":
        if not gpu:
            return replace(self, resident=None)
        from salfast.kernels.gpu.vectors import ResidentCodes

        return replace(self, resident=ResidentCodes(gpu, self.codes, self.scales, self.squares))

    def dot(self, weights: Floats, *, threads: int | None = None) -> NDArray[np.float32]:
        """About (vectors - centre) @ weights. With weights on the GPU, the scores stay there."""
        gpu = self._gpu(weights)
        return self._scan(gpu, to_host(weights)[None], 1, np.zeros(1), np.ones(1), None, threads)

    def kernel_sum(
        self, points: Floats, weights: Floats, gamma: float, *, threads: int | None = None
    ) -> NDArray[np.float32]:
        """About the sum over `points` of weight × exp(-gamma × squared distance)."""
        gpu = self._gpu(points, weights)
        points, rate = to_host(points) - self.centre, gamma / math.log(2)
        offsets = -rate * np.einsum("ij,ij->i", points, points)
        return self._scan(gpu, points, 2 * rate, offsets, to_host(weights), -rate, threads)

    def _gpu(self, *arguments: Floats) -> "Gpu | None":
        return choose_gpu(self.resident.device if self.resident else "cpu", *arguments)

    def _scan(
        self,
        gpu: "Gpu | None",
        queries: Floats,
        gain: float,
        offsets: Floats,
        weights: Floats,
        rate: float | None,
        threads: int | None,
    ) -> NDArray[np.float32]:
        steps = abs(queries).max(axis=1, initial=1e-30) / 63
        rounded = np.zeros((len(queries), 4 * self.codes.shape[1]), np.int8)
        rounded[:, : queries.shape[1]] = np.rint(queries / steps[:, None])
        terms = np.array([gain * steps, offsets, weights], np.float32)
        if gpu and self.resident:
            return self.resident.scan(gpu, self.count, rounded, terms, rate)
        own = np.zeros_like(self.scales) if rate is None else np.float32(rate) * self.squares
        found = _core.scan_codes(
            self.codes, self.scales, own, rounded, terms, rate is not None, thread_count(threads)
        )
        return found[: self.count]


def best(
    rough: Floats, exact: Callable[[NDArray[np.int64]], Floats], k: int
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The `k` rows with the greatest `exact` scores, and those. A `rough` score of -inf bars a row.

    The shortlist grows until what it leaves out is below the k-th score by three times the largest
    error seen in it. Ties go to the lower row.
    """
    size = max(_LEAST_SHORTLIST, 4 * k)
    while True:
        # A bound from every so many rows spares sorting them all.
        sample = rough[:: max(size // 50, 1)]
        place = len(sample) - 1 - size // max(size // 50, 1)
        cut = np.partition(sample, place)[place] if place > 0 else -np.inf
        rows = np.flatnonzero(rough >= cut if cut > -np.inf else rough > cut)
        parts = [exact(rows[start : start + 2048]) for start in range(0, len(rows), 2048)]
        scores = np.concatenate(parts or [np.empty(0)])
        order = np.argsort(-scores, kind="stable")[:k]
        if cut == -np.inf or (
            len(rows) >= k and scores[order[-1]] - cut > _SAFETY * abs(scores - rough[rows]).max()
        ):
            return rows[order], scores[order].astype(float)
        size = 4 * max(size, len(rows))
