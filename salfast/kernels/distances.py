"""Distances between sequences.

`xs` is a list of sequences of any lengths, or one array with a sequence in each row. With the cost
"euclidean" or "sqeuclidean", a sequence is (length,) or (length, dims). With a square table, it
holds indices, and `cost[a, b]` compares a of an x with b of a y. An infinite cost means that there
is no way between two pages, and makes a distance infinite if it cannot be avoided.

Each `*_matrix` gives all pairs of `xs`, or with `ys` a (len(xs), len(ys)) matrix, and takes:

dtype
    "float64" or "float32", for the result and for arithmetic that is not exact in integers.
condensed
    Only the part right of the diagonal, as one row in the order of `scipy.spatial.distance.pdist`.
out
    An array or memory map to fill, or the path of a .npy file to make. It is written block by
    block, so it can be larger than memory.
device
    "cuda" or "cuda:N" for a GPU. Arrays that are on one need not say so. See docs/gpu.md.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, ValuesView
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from salfast import _core
from salfast.errors import DeviceError
from salfast.kernels import outputs
from salfast.kernels.device import choose_gpu, host_array, on_gpu, real_array
from salfast.kernels.runtime import thread_count

if TYPE_CHECKING:
    from salfast.kernels.gpu.distances import Backend, Request

    _Request = _core.Distances | Request

Sequences = Iterable[ArrayLike] | ArrayLike
Cost = str | ArrayLike
CostFunction = Callable[[Any, Any], float]
Out = NDArray[Any] | str | os.PathLike[str] | None


class Neighbours(NamedTuple):
    indices: NDArray[np.int64]
    """(n, k), nearest first. Ties go to the lower index."""
    distances: NDArray[np.float64]


def dtw_matrix(
    xs: Sequences,
    ys: Sequences | None = None,
    cost: Cost | CostFunction = "euclidean",
    window: int | None = None,
    dtype: DTypeLike = "float64",
    *,
    condensed: bool = False,
    out: Out = None,
    threads: int | None = None,
    device: str | None = None,
) -> NDArray[Any]:
    """Dynamic time warping: the sum of the costs along the best path, with no root taken.

    `window` is the Sakoe-Chiba radius, widened by the difference in lengths. `cost` can also be a
    function of two points (floats, or 1-D arrays) that Numba can compile.

    >>> dtw_matrix([[0, 1, 2], [0, 0, 1, 2, 4]]).tolist()
    [[0.0, 2.0], [2.0, 0.0]]
    """
    return _matrix(_dtw(xs, ys, cost, window, dtype, device), dtype, condensed, out, threads)


def hausdorff_matrix(
    xs: Sequences,
    ys: Sequences | None = None,
    cost: Cost = "euclidean",
    dtype: DTypeLike = "float64",
    *,
    condensed: bool = False,
    out: Out = None,
    threads: int | None = None,
    device: str | None = None,
) -> NDArray[Any]:
    """The greatest cost from a point of either sequence to the nearest point of the other.

    >>> hausdorff_matrix([[0, 1, 2]], [[2, 0, 7]]).tolist()
    [[5.0]]
    """
    return _matrix(_hausdorff(xs, ys, cost, dtype, device), dtype, condensed, out, threads)


def edit_matrix(
    xs: Sequences,
    ys: Sequences | None = None,
    cost: ArrayLike | None = None,
    indel: float = 1,
    dtype: DTypeLike = "float64",
    *,
    condensed: bool = False,
    out: Out = None,
    threads: int | None = None,
    device: str | None = None,
) -> NDArray[Any]:
    """Optimal matching: the cheapest substitutions (from the table), insertions and deletions.

    >>> edit_matrix([[0, 1, 1], [1, 1], []], cost=[[0, 2], [2, 0]], condensed=True).tolist()
    [1.0, 3.0, 2.0]
    """
    return _matrix(_edit(xs, ys, cost, indel, dtype, device), dtype, condensed, out, threads)


def delta_matrix(
    paths: Sequences,
    dwells: Sequences,
    cost: ArrayLike,
    dtype: DTypeLike = "float64",
    *,
    starts: ArrayLike | None = None,
    other_paths: Sequences | None = None,
    other_dwells: Sequences | None = None,
    other_starts: ArrayLike | None = None,
    condensed: bool = False,
    out: Out = None,
    threads: int | None = None,
    device: str | None = None,
) -> NDArray[Any]:
    """Δ (Boubekki, Jain and Brefeld): the mean cost between the pages open at the same time.

    `dwells[i][k]` is the time spent on `paths[i][k]`. Paths start together, and are compared until
    the shorter ends. With `starts`, they follow a common clock and are compared while both last;
    two that never overlap give NaN. The `other_` arguments are a second set, like `ys`. Δ is not a
    metric. Its arithmetic is always float64.

    >>> delta_matrix([[0, 1], [1]], [[1, 9], [4]], [[0, 2], [2, 0]], condensed=True).tolist()
    [0.5]
    """
    request = _delta(paths, other_paths, cost, dwells, starts, other_dwells, other_starts, device)
    return _matrix(request, dtype, condensed, out, threads)


def nearest_neighbours(
    xs: Sequences,
    ys: Sequences | None = None,
    *,
    k: int,
    distance: Literal["dtw", "hausdorff", "edit", "delta"] = "dtw",
    threads: int | None = None,
    **options: Any,
) -> Neighbours:
    """For each of `xs`, its k nearest among `ys`, or among the other `xs`. No matrix is held.

    `options` are those of the distance's `*_matrix`, such as `cost`, `window` or `dwells`.

    >>> nearest_neighbours([[0, 0], [5], [1, 1]], k=1).indices.tolist()
    [[2], [2], [0]]
    """
    if distance not in _REQUESTS:
        raise ValueError(f"distance: expected one of {', '.join(_REQUESTS)}, got {distance!r}")
    request = _REQUESTS[distance](xs, ys, **options)
    if isinstance(k, int | np.integer) and k <= request.columns:
        outputs.require_memory(request.rows * int(k) * 40, "the neighbours", "ask for fewer")
    return Neighbours(*request.nearest(k, thread_count(threads)))


def dtw_path(
    x: ArrayLike, y: ArrayLike, cost: Cost | CostFunction = "euclidean", window: int | None = None
) -> tuple[float, NDArray[np.int64]]:
    """The DTW distance of two sequences, and its path as (k, 2) index pairs. Ties go diagonally.

    >>> distance, path = dtw_path([0, 1, 2], [0, 0, 1, 3])
    >>> distance, path.tolist()
    (1.0, [[0, 0], [0, 1], [1, 2], [2, 3]])
    """
    x, y = host_array("x", x), host_array("y", y)
    n, m = (len(np.atleast_1d(sequence)) for sequence in (x, y))
    if callable(cost):
        from salfast.kernels import own_cost

        _core.dtw([x], [y], "euclidean", window, False)  # checks both
        outputs.require_memory(8 * max(n, m) ** 2, "a table of the costs", "use shorter sequences")
        cost = own_cost.cost_table(cost, *(np.ascontiguousarray(s, np.float64) for s in (x, y)))
        x, y = np.arange(n), np.arange(m)
    width = min(m, abs(n - m) + 2 * int(window) + 1) if isinstance(window, int | np.integer) else m
    outputs.require_memory(
        n * width, "the path", "set a window, or use dtw_matrix for the distance"
    )
    return _core.dtw_path(x, y, _cost(cost), window)


def _dtw(
    xs: Sequences,
    ys: Sequences | None,
    cost: Cost | CostFunction = "euclidean",
    window: int | None = None,
    dtype: DTypeLike = "float64",
    device: str | None = None,
) -> "_Request":
    xs, ys = _sets(xs, ys)
    backend = _backend(device, xs, ys, cost)
    if not callable(cost):
        return backend.dtw(xs, ys, _cost(cost), window, _is_single(dtype))
    if backend is not _core:  # type: ignore[comparison-overlap]
        raise DeviceError("a cost function of your own runs on the CPU only")
    from salfast.kernels import own_cost

    compiled = own_cost.compiled_dtw(cost, len(xs) > 0 and np.ndim(xs[0]) == 2)
    return _core.dtw_by_function(xs, ys, compiled, window)


def _hausdorff(
    xs: Sequences,
    ys: Sequences | None,
    cost: Cost = "euclidean",
    dtype: DTypeLike = "float64",
    device: str | None = None,
) -> "_Request":
    xs, ys = _sets(xs, ys)
    return _backend(device, xs, ys, cost).hausdorff(xs, ys, _cost(cost), _is_single(dtype))


def _edit(
    xs: Sequences,
    ys: Sequences | None,
    cost: ArrayLike | None = None,
    indel: float = 1,
    dtype: DTypeLike = "float64",
    device: str | None = None,
) -> "_Request":
    if not isinstance(indel, int | float | np.integer | np.floating):
        raise TypeError(f"indel: expected a number, got {indel!r}")
    xs, ys = _sets(xs, ys)
    return _backend(device, xs, ys, cost).edit(
        xs, ys, _table(cost), float(indel), _is_single(dtype)
    )


def _delta(
    xs: Sequences,
    ys: Sequences | None,
    cost: ArrayLike,
    dwells: Sequences,
    starts: ArrayLike | None = None,
    other_dwells: Sequences | None = None,
    other_starts: ArrayLike | None = None,
    device: str | None = None,
) -> "_Request":
    if (ys is None) != (other_dwells is None) or (other_starts is None) != (
        ys is None or starts is None
    ):
        raise ValueError(
            "other_paths, other_dwells, other_starts: expected one for each of the first set's"
        )
    xs, ys = _sets(xs, ys)
    dwells, other_dwells = _sets(dwells, other_dwells)
    backend = _backend(device, xs, dwells, ys, other_dwells, cost, starts, other_starts)
    first = np.zeros(len(xs)) if starts is None else _real("starts", starts)
    second = (
        np.zeros(0 if ys is None else len(ys))
        if other_starts is None
        else _real("other_starts", other_starts)
    )
    origin = min(first.min(initial=math.inf), second.min(initial=math.inf))  # keeps precision
    return backend.delta(
        xs, dwells, first - origin, ys, other_dwells, second - origin, _table(cost)
    )


_REQUESTS: dict[str, Callable[..., "_Request"]] = {
    "dtw": _dtw,
    "hausdorff": _hausdorff,
    "edit": _edit,
    "delta": _delta,
}


def _backend(device: str | None, *arguments: Any) -> "Backend":
    if not (gpu := choose_gpu(device, *arguments)):
        return _core  # type: ignore[return-value]
    from salfast.kernels.gpu.distances import Backend

    return Backend(gpu)


def _sets(xs: Sequences, ys: Sequences | None) -> tuple[Any, Any]:
    return _set("xs", xs), None if ys is None else _set("ys", ys)


_LISTS = list, Sequence, Iterator, ValuesView


def _set(name: str, sequences: Any) -> Any:
    if type(sequences) is not np.ndarray and isinstance(sequences, _LISTS):
        listed = list(sequences)
        for kind in set(map(type, listed)):
            if kind is not np.ndarray and hasattr(kind, "filled"):
                raise TypeError(f"{name}: expected plain arrays, got a masked one")
        return listed
    if on_gpu(sequences):
        return sequences
    array = host_array(name, sequences)
    if array.ndim == 0:
        raise TypeError(f"{name}: expected a list of sequences or an array, got {type(sequences)}")
    return array


def _real(name: str, value: ArrayLike | None) -> NDArray[np.float64]:
    return real_array(name, value).astype(np.float64, copy=False)


def _table(cost: ArrayLike | None) -> NDArray[np.float64]:
    return _real("cost", cost)


def _cost(cost: Cost) -> str | NDArray[np.float64]:
    return cost if isinstance(cost, str) else _table(cost)


def _is_single(dtype: DTypeLike) -> bool:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype: expected float32 or float64, got {dtype!r}")
    return np.dtype(dtype).itemsize == 4


def _matrix(
    request: "_Request", dtype: DTypeLike, condensed: bool, out: Out, threads: int | None
) -> NDArray[Any]:
    if condensed and not request.within:
        raise ValueError("condensed: expected one set of sequences, got two")
    n, kind = request.rows, np.dtype(np.float32 if _is_single(dtype) else np.float64)
    shape = (n * (n - 1) // 2,) if condensed else (n, request.columns)
    if isinstance(out, str | os.PathLike):
        with outputs.mapped_file(out, shape, kind) as array:
            request.fill(array, thread_count(threads))
        return np.lib.format.open_memmap(out, "r+")
    if out is None and not isinstance(request, _core.Distances) and request.resident:
        return request.matrix(shape, kind)
    if out is None:
        advice = "use float32, condensed=True, out= with a file, or nearest_neighbours"
        outputs.require_memory(math.prod(shape) * kind.itemsize, "the matrix", advice)
        out = np.empty(shape, kind)
    elif np.shape(out) != shape:
        raise ValueError(f"out: expected shape {shape}, got {np.shape(out)}")
    request.fill(out, thread_count(threads))
    return out
