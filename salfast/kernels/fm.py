"""Second-order factorization machines (Rendle): w0 + Σ w[i] x[i] + Σ_{i<j} (V[i] · V[j]) x[i] x[j].

A matrix is a dense array, or one of scipy's sparse ones, best CSR. Indices may be 32- or 64-bit,
unsorted or repeated; repeats add up. Arithmetic is float32 if both the matrix and V are, and
otherwise float64. The last bits of a score depend on the instruction set, but not on the threads.
"""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from salfast import _core
from salfast.kernels.device import choose_gpu, on_gpu, real_array
from salfast.kernels.outputs import require_memory
from salfast.kernels.runtime import thread_count

if TYPE_CHECKING:
    from salfast.kernels.gpu.session import Gpu

Matrix = Any
Parts = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]

#: The training steps, for `salfast.learn`. csrc/cpu/fm.hpp describes their arrays.
TrainingRows, TrainingColumns = _core.FmRows, _core.FmColumns
FACTOR_PADDING, MOST_RANK = _core.FACTOR_PADDING, _core.MOST_RANK


class Ranking(NamedTuple):
    indices: NDArray[np.int64]
    """(contexts, k) rows of the candidates, best first. Ties go to the lower row."""
    scores: NDArray[np.float64]


def fm_score(
    X: Matrix,
    w0: float,
    w: ArrayLike,
    V: ArrayLike,
    *,
    threads: int | None = None,
    device: str | None = None,
) -> NDArray[Any]:
    """The score of each row: (n, p), a scalar, (p,), (p, rank) → (n,).

    >>> fm_score([[1, 2, 0]], 0.5, [1, 1, 1], [[1, 0], [3, 1], [9, 9]]).tolist()
    [9.5]
    """
    if gpu := choose_gpu(device, X, w, V):
        return _score_on(gpu, X, w0, w, V, sums=False)[0]
    parts, w, V = _operands("X", X, w, V)
    if V.ctypes.data % 64 and len(parts[1]) > 16 * len(V) > 1 << 16:
        V = aligned(V.shape, V.dtype, V)  # so that fewer rows straddle two cache lines
    return _core.fm_score(parts, _scalar(w0), w, V, None, thread_count(threads))


def fm_sums(
    X: Matrix,
    w0: float,
    w: ArrayLike,
    V: ArrayLike,
    threads: int | None = None,
    device: str | None = None,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """`fm_score` and `X @ V`, in one pass."""
    if gpu := choose_gpu(device, X, w, V):
        scores, sums = _score_on(gpu, X, w0, w, V, sums=True)
        return scores, sums
    return _sums(*_operands("X", X, w, V), _scalar(w0), threads)


class FMCandidates:
    """Rows of candidates, laid out once for ranking against any contexts.

    A pair's score is that of its two rows added together. They must use different columns, as a
    user's features and an item's do. Arithmetic is in V's precision. Candidates on a GPU stay
    there, and a ranking does if its contexts are there.

    >>> items = FMCandidates([[0, 1, 0], [0, 0, 1]], 0, [0, 0, 0], [[1.0], [2.0], [3.0]])
    >>> indices, scores = items.rank([[1, 0, 0]], k=2)
    >>> indices.tolist(), scores.tolist()
    ([[1, 0]], [[3.0, 2.0]])
    """

    def __init__(
        self,
        candidates: Matrix,
        w0: float,
        w: ArrayLike,
        V: ArrayLike,
        *,
        threads: int | None = None,
        device: str | None = None,
    ) -> None:
        self._device: str | None = None
        if gpu := choose_gpu(device, candidates, w, V):
            from salfast.kernels.gpu import fm

            with gpu:
                parts, *machine = _operands("candidates", candidates, w, V, True, gpu)
                self._resident = fm.Candidates(gpu, parts, _scalar(w0), *machine)
                self._count, self._used = len(parts[0]) - 1, fm.columns_used(parts, len(machine[1]))
            self._device = f"cuda:{gpu.ordinal}"
            return
        parts, weights, factors = _operands("candidates", candidates, w, V, follow_V=True)
        self._machine = weights.copy(), factors.copy()
        own, sums = _sums(parts, *self._machine, _scalar(w0), threads)
        self._count, block = len(own), _core.CANDIDATE_BLOCK
        self._used = np.zeros(len(weights), bool)
        self._used[_nonzero_columns(parts)] = True
        rows = np.zeros((-(-len(own) // block) * block, factors.shape[1] + 1), factors.dtype)
        rows[: len(own), 0], rows[len(own) :, 0], rows[: len(own), 1:] = own, -np.inf, sums
        by_factor = rows.reshape(-1, block, rows.shape[1]).swapaxes(1, 2)
        self._blocks = aligned(by_factor.shape, rows.dtype, by_factor)

    def rank(self, contexts: Matrix, k: int = 10, *, threads: int | None = None) -> Ranking:
        """The best k candidates, or all if there are fewer, for each row of `contexts`."""
        if self._device and (gpu := choose_gpu(self._device, contexts)):
            from salfast.kernels.gpu import fm

            with gpu:
                w, V = self._resident.w, self._resident.V
                parts, _, _ = _operands("contexts", contexts, w, V, True, gpu)
                own, sums = fm.score(gpu, parts, 0.0, w, V, sums=True)
                k = self._checked(fm.columns_used(parts, len(V)), len(own), k)
                return Ranking(*self._resident.rank(gpu, own, sums, k))
        choose_gpu("cpu", contexts)  # refuses those on a GPU
        parts, _, _ = _operands("contexts", contexts, *self._machine, follow_V=True)
        own, sums = _sums(parts, *self._machine, 0.0, threads)
        k = self._checked(_nonzero_columns(parts), len(own), k)
        indices, negated = _core.fm_rank(sums, self._blocks, self._count, k, thread_count(threads))
        return Ranking(indices, own[:, None] - negated)

    def _checked(self, columns: NDArray[Any], contexts: int, k: int) -> int:
        if self._used[columns].any():
            raise ValueError("contexts: expected other columns than the candidates use")
        if isinstance(k, int | np.integer) and not isinstance(k, bool):
            k = min(int(k), self._count)
            require_memory(contexts * k * 40, "the ranking", "ask for fewer")
        return k


def fm_rank(
    contexts: Matrix,
    candidates: Matrix,
    w0: float,
    w: ArrayLike,
    V: ArrayLike,
    k: int = 10,
    *,
    threads: int | None = None,
    device: str | None = None,
) -> Ranking:
    """The best k candidates for each context. To ask more than once, keep an `FMCandidates`."""
    if gpu := choose_gpu(device, contexts, candidates, w, V):
        device = f"cuda:{gpu.ordinal}"
    items = FMCandidates(candidates, w0, w, V, threads=threads, device=device)
    return items.rank(contexts, k, threads=threads)


def aligned(shape: tuple[int, ...], dtype: DTypeLike, values: ArrayLike = 0) -> NDArray[Any]:
    """A new array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    array = memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
    array[...] = values
    return array


def by_rows(X: Matrix) -> Matrix:
    """A sparse matrix as CSR, and anything else as it is."""
    if not hasattr(X, "tocsr"):
        return X
    if getattr(X, "format", "csr") != "csr":  # scipy would convert it without checking its indices
        X = X.copy()  # which checks a COO
        if hasattr(X, "check_format"):
            X.check_format()
    return X.tocsr()


def _sums(
    parts: Parts, w: NDArray[Any], V: NDArray[Any], bias: float, threads: int | None
) -> tuple[NDArray[Any], NDArray[Any]]:
    sums = np.empty((len(parts[0]) - 1, V.shape[1]), V.dtype)
    return _core.fm_score(parts, bias, w, V, sums, thread_count(threads)), sums


def _score_on(
    gpu: "Gpu", X: Matrix, w0: float, w: ArrayLike, V: ArrayLike, sums: bool
) -> list[NDArray[Any]]:
    from salfast.kernels.gpu import fm

    with gpu:
        parts, w, V = _operands("X", X, w, V, gpu=gpu)
        return [gpu.give(part) for part in fm.score(gpu, parts, _scalar(w0), w, V, sums)]


def _nonzero_columns(parts: Parts) -> NDArray[Any]:
    starts, indices, values = parts
    return np.asarray(indices[: starts[-1]][values[: starts[-1]] != 0])


def _scalar(w0: float) -> float:
    bias = real_array("w0", w0)
    if bias.size != 1:
        raise ValueError(f"w0: expected one number, got shape {bias.shape}")
    return float(bias.item())


def _operands(
    name: str,
    X: Matrix,
    w: ArrayLike,
    V: ArrayLike,
    follow_V: bool = False,
    gpu: "Gpu | None" = None,
) -> tuple[Parts, NDArray[Any], NDArray[Any]]:
    X, w, V = by_rows(X), real_array("w", w, gpu), real_array("V", V, gpu)
    if gpu and (hasattr(X, "tocsr") or on_gpu(X)):
        from salfast.kernels.gpu import fm

        starts, indices, values, shape = fm.sparse(gpu, name, X)
        values = real_array(name, values, gpu)
    elif hasattr(X, "tocsr"):
        shape = X.shape
        starts, indices, values = (real_array(name, a) for a in (X.indptr, X.indices, X.data))
    else:
        table = real_array(name, X)
        shape, present = table.shape, np.atleast_2d(table != 0)
        starts, indices, values = (
            np.r_[0, present.sum(axis=-1).cumsum()],
            present.nonzero()[-1],
            table[table != 0],
        )
    if V.ndim != 2:
        raise ValueError(f"V: expected shape (p, rank), got {V.shape}")
    if len(shape) != 2 or shape[1] != len(V):
        raise ValueError(f"{name}: expected shape (n, {len(V)}), as V has, got {shape}")
    real = (
        np.float32
        if V.dtype == np.float32 and (follow_V or values.dtype == V.dtype)
        else np.float64
    )
    index = np.int32 if starts.dtype == indices.dtype == np.int32 else np.int64
    parts = _plain(starts, index), _plain(indices, index), _plain(values, real)
    return parts, _plain(w, real), _plain(V, real)


def _plain(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    if type(array) is not np.ndarray and on_gpu(array):
        return array.astype(dtype, order="C", copy=False)
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()
