"""Simulated ratings with popular and rare users and items, and a known amount of noise."""

import numpy as np
from scipy import sparse


def ratings(count=30_000, users=300, items=400, rank=4, noise=0.6, seed=0):
    """Training X and y, then test X and y."""
    rng = np.random.default_rng(seed)
    popularity = [rng.lognormal(0, 1, size) for size in (users, items)]
    user, item = (rng.choice(len(p), count, p=p / p.sum()) for p in popularity)
    item = item + users
    w, V = (
        rng.normal(0, 0.4, users + items),
        rng.normal(0, (0.3 / rank) ** 0.25, (users + items, rank)),
    )
    y = 3.5 + w[user] + w[item] + (V[user] * V[item]).sum(axis=1) + rng.normal(0, noise, count)
    indices, starts = (
        np.c_[user, item].ravel().astype(np.int32),
        np.arange(0, 2 * count + 1, 2, dtype=np.int32),
    )
    X, cut = (
        sparse.csr_matrix((np.ones(2 * count), indices, starts), (count, users + items)),
        count * 4 // 5,
    )
    return X[:cut], y[:cut], X[cut:], y[cut:]


def rmse(predicted, y):
    return float(np.sqrt(np.mean((predicted - y) ** 2)))
