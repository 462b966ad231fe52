"""What a careful user would write in Numba. Sequences come packed, and each pair is done once."""

import numba
import numpy as np


def packed(sequences):
    return np.concatenate(sequences), np.r_[0, np.cumsum([len(s) for s in sequences])]


@numba.njit(fastmath={"nnan", "nsz"})
def dtw(values, offsets, cost):
    n = len(offsets) - 1
    out, row = np.zeros((n, n)), np.empty(np.diff(offsets).max())
    for a in range(n):
        for b in range(a + 1, n):
            y = values[offsets[b] : offsets[b + 1]]
            row[: len(y)] = np.inf
            for i in range(offsets[a], offsets[a + 1]):
                costs, left = cost[values[i]], np.inf
                diagonal = 0.0 if i == offsets[a] else np.inf
                for j in range(len(y)):
                    up = row[j]
                    row[j] = left = costs[y[j]] + min(min(diagonal, up), left)
                    diagonal = up
            out[a, b] = out[b, a] = row[len(y) - 1]
    return out


@numba.njit(fastmath={"nnan", "nsz"})
def hausdorff(values, offsets, cost):
    """On distinct pages, with each page's distance to each whole set worked out beforehand."""
    n = len(offsets) - 1
    out = np.zeros((n, n))
    for a in range(n):
        near = np.full(len(cost), np.inf)
        for page in values[offsets[a] : offsets[a + 1]]:
            for other in range(len(cost)):
                near[other] = min(near[other], cost[page, other])
        for b in range(n):
            farthest = 0.0
            for i in range(offsets[b], offsets[b + 1]):
                farthest = max(farthest, near[values[i]])
            out[a, b] = farthest
    return np.maximum(out, out.T)


@numba.njit
def delta(values, offsets, ends, cost):
    """A merge of the two timelines, without branches."""
    n = len(offsets) - 1
    out = np.zeros((n, n))
    for a in range(n):
        for b in range(a + 1, n):
            i, j, now, total = offsets[a], offsets[b], 0.0, 0.0
            stop = min(ends[offsets[a + 1] - 1], ends[offsets[b + 1] - 1])
            while now < stop:
                p, q = ends[i], ends[j]
                total += (min(p, q) - now) * cost[values[i], values[j]]
                now = min(p, q)
                i += p <= q
                j += q <= p
            out[a, b] = out[b, a] = total / stop
    return out
