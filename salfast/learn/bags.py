"""Bags of instances: how alike they are, and the model that is fitted to those likenesses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

Floats = NDArray[Any]
METHODS = {"both": (1, 1, 1), "set_kernel": (1, 0, 1), "instance": (0, 1, 0)}
_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Bags:
    instances: Floats
    """(all instances, features), bag after bag."""
    starts: NDArray[np.int64]
    gamma: float
    """Two instances are alike by exp(-gamma × their squared distance)."""

    @classmethod
    def of(cls, bags: Sequence[Floats], gamma: float) -> "Bags":
        return cls(np.concatenate(bags), np.cumsum([0, *map(len, bags)])[:-1], gamma)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> Floats:
        return self.instances[self.starts[index] :][: self.sizes[index]]

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.starts, append=len(self.instances))

    @cached_property
    def extremes(self) -> Floats:
        """(bags, 2 × features): each feature's least and greatest value."""
        ends = (np.minimum, np.maximum)
        return np.hstack([end.reduceat(self.instances, self.starts) for end in ends])

    @cached_property
    def norms(self) -> Floats:
        """Of each bag's mean in the kernel's space."""
        found = np.empty(len(self))
        for size in np.unique(self.sizes):  # bags of one size go together
            members = np.flatnonzero(self.sizes == size)
            parts = min(1 + len(members) * size**2 // _AT_ONCE, len(members))
            for part in np.array_split(members, parts):
                x = self.instances[self.starts[part, None] + np.arange(size)]
                found[part] = _norm(x, self.gamma)
        return found

    def likeness(self, bag: Floats) -> Floats:
        """(1 + instances of `bag`, bags): the normalised set kernel between `bag` and each of
        these, and then how alike each of its instances is to its nearest in each of these.
        """
        rows = np.zeros((1 + len(bag), len(self)), self.instances.dtype)
        step = max(_AT_ONCE // len(self.instances), 1)
        for start in range(0, len(bag), step):
            alike = _likeness(bag[start : start + step], self.instances, self.gamma, self._squares)
            rows[0] += np.add.reduceat(alike.sum(axis=0), self.starts)
            rows[1 + start :][:step] = np.maximum.reduceat(alike, self.starts, axis=1)
        rows[0] /= self.norms * _norm(bag, self.gamma)
        rows[1:] /= np.sqrt(len(bag))  # so that a large bag does not outvote a small one
        return rows

    @cached_property
    def _squares(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.instances, self.instances))


@dataclass(frozen=True)
class Model:
    weights: list[Floats]
    """For each training bag, (targets, rows of its `likeness`)."""
    linear: Floats
    """(targets, 2 × features), for `extremes`."""
    bias: Floats

    def scores(self, likenesses: Any, extremes: Floats) -> Floats:
        """(targets, bags), from each training bag's `likeness` to those bags, in order."""
        total = self.linear.astype(extremes.dtype) @ extremes.T
        for weights, rows in zip(self.weights, likenesses, strict=True):
            total += weights.astype(rows.dtype) @ rows
        return np.asarray(total + self.bias[:, None])


def fit(
    likenesses: Sequence[Floats], extremes: Floats, targets: Floats, method: str, alpha: float
) -> Model:
    """A least-squares SVM for (bags, targets) of ±1, on the mean of up to three kernels.

    They are the normalised set kernel and the minimax kernel of Gärtner et al., and the linear
    kernel on the instance embedding of MILES (Chen et al.), each scaled to variance 1.
    """
    sets = np.array([rows[0] for rows in likenesses], float)
    nearest = np.concatenate([rows[1:] for rows in likenesses])
    nearest -= nearest.mean(axis=1, keepdims=True)
    ends = extremes.T - extremes.mean(axis=0, dtype=float)[:, None]
    sets = sets - sets.mean(axis=0) - sets.mean(axis=1, keepdims=True) + sets.mean()
    kernels = sets, (nearest.T @ nearest).astype(float), ends.T @ ends
    variances = np.array([kernel.diagonal().mean() for kernel in kernels])
    used = np.array(METHODS[method]) * (variances > 1e-10)
    scales = used / max(used.sum(), 1) / variances.clip(1e-10)
    gram = sum(scale * kernel for scale, kernel in zip(scales, kernels, strict=True))
    centred = targets - targets.mean(axis=0)
    dual = linalg.solve(
        gram + alpha * np.eye(len(sets)), centred, assume_a="pos", check_finite=False
    )

    splits = np.cumsum([len(rows) - 1 for rows in likenesses])[:-1]
    of_instances = np.split(scales[1] * (nearest @ dual.astype(nearest.dtype)), splits)
    weights = [np.vstack([scales[0] * a, w]).T for a, w in zip(dual, of_instances, strict=True)]
    model = Model(weights, scales[2] * (ends @ dual).T, np.zeros(targets.shape[1]))
    model.bias[:] = targets.mean(axis=0) - model.scores(likenesses, extremes).mean(axis=1)
    return model


def _norm(bag: Floats, gamma: float) -> Floats:
    """Of one bag, or of each in a stack."""
    size = bag.shape[-2]
    step = max(_AT_ONCE // size, 1)
    parts = (_likeness(bag[..., at : at + step, :], bag, gamma) for at in range(0, size, step))
    return np.asarray(np.sqrt(sum(part.sum(axis=(-2, -1)) for part in parts)))


def _likeness(a: Floats, b: Floats, gamma: float, squares: Floats | None = None) -> Floats:
    squares = (b * b).sum(axis=-1) if squares is None else squares
    exponent = (2 * gamma * a) @ b.swapaxes(-1, -2)
    exponent -= gamma * (a * a).sum(axis=-1)[..., None]
    exponent -= gamma * squares[..., None, :]
    return np.asarray(np.exp(exponent.clip(-60, 0, out=exponent), out=exponent))
