"""Training data on a standard scale, and the way from a model of it back to the user's scale."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from salfast import kernels

Floats = NDArray[np.float64]


class Machine(NamedTuple):
    w0: float
    w: Floats
    V: Floats


@dataclass(frozen=True)
class Problem:
    X: Any
    """CSR, with sorted 32-bit indices."""
    y: Floats
    weights: Floats
    groups: NDArray[np.int64] | None = None
    """For ranking: rows are compared within these."""

    def take(self, rows: NDArray[Any]) -> "Problem":
        groups = None if self.groups is None else self.groups[rows]
        return Problem(self.X[rows], self.y[rows], self.weights[rows], groups)


def canonical(X: Any) -> Any:
    """A CSR copy without repeats or stored zeros, so that sparse and dense input train alike."""
    X = sparse.csr_array(X, dtype=np.float64, copy=True)
    X.check_format()
    X.sum_duplicates()
    X.eliminate_zeros()
    if max(X.nnz, *X.shape) >= 2**31:
        raise ValueError("X: expected fewer than 2**31 rows, columns and non-zeros")
    X.indices, X.indptr = (
        X.indices.astype(np.int32, copy=False),
        X.indptr.astype(np.int32, copy=False),
    )
    return X


@dataclass(frozen=True)
class Scaling:
    """Brings each column within ±1, and a regression's target to unit variance.

    Columns that have no zero are centred first. The result is folded back into the parameters,
    which is exact: a machine on shifted and scaled features is a machine on the original ones.
    """

    centres: Floats
    sizes: Floats
    y_centre: float
    y_size: float

    @classmethod
    def of(cls, problem: Problem, scale_y: bool, centre: bool) -> "Scaling":
        X, weights = problem.X, problem.weights / problem.weights.sum()
        full = centre & (np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0])
        centres = (weights @ X) * full if full.any() else np.zeros(X.shape[1])
        sizes = np.zeros(X.shape[1])
        np.maximum.at(
            sizes, X.indices, np.abs(X.data - centres[X.indices] if full.any() else X.data)
        )
        constant = sizes <= 1e-12 * np.abs(centres)
        sizes[constant] = np.where(centres != 0, np.abs(centres), 1)[constant]
        centres[constant] = 0
        y_centre = float(weights @ problem.y) if scale_y else 0.0
        y_size = float(np.sqrt(weights @ (problem.y - y_centre) ** 2)) if scale_y else 1.0
        return cls(centres, sizes, y_centre, y_size if y_size > 1e-12 * abs(y_centre) else 1.0)

    def apply(self, problem: Problem) -> Problem:
        """Changes `problem.X` in place. Centring needs columns that were full to be full again."""
        X = problem.X
        if self.centres.any() or (self.sizes != 1).any():
            X.data -= self.centres[X.indices]
            X.data /= self.sizes[X.indices]
        return Problem(
            X, (problem.y - self.y_centre) / self.y_size, problem.weights, problem.groups
        )

    def undo(self, machine: Machine) -> Machine:
        w = machine.w * self.y_size / self.sizes
        V = machine.V * (np.sqrt(self.y_size) / self.sizes)[:, None]
        w0 = machine.w0 * self.y_size + self.y_centre
        if self.centres.any():
            w0 = kernels.fm_score(-self.centres[None], w0, w, V)[0]
            w = w - V @ (self.centres @ V) + self.centres * (V * V).sum(axis=1)
        return Machine(float(w0), w, V)
