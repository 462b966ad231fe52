"""How well a partition fits a matrix of distances. For every index, more is better."""

import numpy as np
from numpy.typing import ArrayLike

INDICES = "silhouette", "pseudo_f", "point_biserial"
_AT_ONCE = 1 << 18


def cluster_quality(distances: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """Three indices from one pass over a symmetric matrix; NaN where one is undefined.

    silhouette
        The mean silhouette width, from -1 to 1.
    pseudo_f
        Calinski and Harabasz's ratio, with the distances in place of squared Euclidean ones.
    point_biserial
        The correlation, over pairs, of the distance with being in different clusters.
    """
    matrix = np.asarray(distances)
    _, own, sizes = np.unique(np.asarray(labels), return_inverse=True, return_counts=True)
    n, k = len(own), len(sizes)
    if matrix.shape != (n, n):
        raise ValueError(f"distances: expected shape {(n, n)}, got {matrix.shape}")
    if not 1 < k < n:
        return dict.fromkeys(INDICES, np.nan)
    members, sums, squares = own[:, None] == np.arange(k), np.empty((n, k)), 0.0
    ones, step = members.astype(float), max(_AT_ONCE // n, k)
    for start in range(0, n, step):
        rows = np.asarray(matrix[start : start + step], np.float64)
        sums[start : start + step], squares = rows @ ones, squares + np.vdot(rows, rows)
    inside = sums[np.arange(n), own]
    a = inside / np.maximum(sizes[own] - 1, 1)
    b = np.where(members, np.inf, sums / sizes).min(axis=1)
    pairs, pairs_inside, total = n * (n - 1), (sizes * (sizes - 1)).sum(), sums.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        widths = np.where((a == b) | (sizes[own] == 1), 0, (b - a) / np.maximum(a, b))
        within = (inside / sizes[own]).sum()
        pseudo_f = (total / n - within) / (k - 1) / (within / (n - k))
        share, spread = (
            pairs_inside / pairs,
            np.sqrt(squares / pairs - (total / pairs) ** 2),
        )
        gap = (total - inside.sum()) / (pairs - pairs_inside) - inside.sum() / pairs_inside
        biserial = gap * np.sqrt(share * (1 - share)) / spread
    return dict(zip(INDICES, map(float, (widths.mean(), pseudo_f, biserial)), strict=True))
