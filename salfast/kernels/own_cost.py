"""DTW with a user's own cost function, which Numba compiles into one plain loop."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted
from numpy.typing import NDArray

Function = Callable[[Any, Any], float]


@functools.lru_cache(maxsize=32)
def compiled_dtw(function: Function, points_are_arrays: bool) -> object:
    """A C function of two sequences, for the core to call. It gives NaN if `function` fails."""
    cost = _on_rows(function, points_are_arrays)

    @numba.njit
    def dtw(x: NDArray[np.float64], y: NDArray[np.float64], radius: int) -> float:
        n, m = len(x), len(y)
        totals = np.full(m + 1, np.inf)
        totals[0] = 0.0
        for i in range(n):
            first = max(i + min(m - n, 0) - radius, 0)
            diagonal, left = totals[first], np.inf
            totals[first] = left
            for j in range(first, min(i + max(m - n, 0) + radius + 1, m)):
                step, up = cost(x, i, y, j), totals[j + 1]
                if np.isnan(step):
                    return np.nan
                totals[j + 1] = left = step + min(min(diagonal, up), left)
                diagonal = up
        return float(totals[m])

    def entry(x: Any, n: int, y: Any, m: int, dims: int, radius: int) -> float:
        try:  # an exception cannot cross into C
            return float(dtw(numba.carray(x, (n, dims)), numba.carray(y, (m, dims)), radius))
        except Exception:
            return np.nan

    return numba.cfunc("f8(CPointer(f8), i8, CPointer(f8), i8, i8, i8)")(entry)


def cost_table(
    function: Function, x: NDArray[np.float64], y: NDArray[np.float64]
) -> NDArray[np.float64]:
    """A square table whose [i, j] is the cost of x[i] and y[j]."""
    table = np.zeros((max(len(x), len(y)),) * 2)
    _fill(_on_rows(function, x.ndim == 2), x.reshape(len(x), -1), y.reshape(len(y), -1), table)
    return table


@numba.njit
def _fill(cost: Any, x: Any, y: Any, table: Any) -> None:
    for i in range(len(x)):
        for j in range(len(y)):
            table[i, j] = cost(x, i, y, j)


@functools.lru_cache(maxsize=32)
def _on_rows(function: Function, points_are_arrays: bool) -> Any:
    signature = "f8(f8[:, ::1], i8, f8[:, ::1], i8)"
    try:
        cost = function if is_jitted(function) else numba.njit(function)
        if points_are_arrays:
            return numba.njit(signature)(lambda x, i, y, j: cost(x[i], y[j]))
        return numba.njit(signature)(lambda x, i, y, j: cost(x[i, 0], y[j, 0]))
    except (NumbaError, TypeError) as error:
        points = "1-D float64 arrays" if points_are_arrays else "floats"
        raise TypeError(
            f"cost: expected a function of two {points} that Numba can compile"
        ) from error
