"""Each kernel the slow way, short enough to check by eye."""

from fractions import Fraction

import numpy as np


def stretched(luma, limited_range):
    """Luma on the 0..255 scale, unrounded."""
    luma = np.asarray(luma, float)
    return (luma.clip(16, 235) - 16) * 255 / 219 if limited_range else luma


def frame_difference(frames, limited_range=False):
    return np.abs(np.diff(stretched(frames, limited_range), axis=0)).mean(axis=(1, 2))


def changed_pixels(frames, threshold, limited_range=False):
    shares, boxes = [], []
    for moved in np.abs(np.diff(stretched(frames, limited_range), axis=0)) > threshold + 1e-9:
        y, x = np.nonzero(moved)
        shares.append(moved.mean())
        boxes.append([y.min(), x.min(), y.max() + 1, x.max() + 1] if len(y) else [0, 0, 0, 0])
    return shares, boxes


def hsv(r, g, b):
    high, chroma = max(r, g, b), max(r, g, b) - min(r, g, b)
    if chroma == 0:
        return 0, 0, Fraction(high, 255)
    if high == r:
        sixths = Fraction(g - b, chroma) % 6
    elif high == g:
        sixths = 2 + Fraction(b - r, chroma)
    else:
        sixths = 4 + Fraction(r - g, chroma)
    return sixths / 6, Fraction(chroma, high), Fraction(high, 255)


def hsv_histogram(rgb, bins):
    counts = np.zeros(bins, int)
    colours, repeats = np.unique(rgb.reshape(-1, 3), axis=0, return_counts=True)
    for colour, repeat in zip(colours.tolist(), repeats, strict=True):
        where = [min(int(x * n), n - 1) for x, n in zip(hsv(*colour), bins, strict=True)]
        counts[tuple(where)] += repeat
    return counts


def cooccurrence(gray, levels, offset, limited_range=False):
    level = np.rint(stretched(gray, limited_range)).astype(int) * levels // 256
    y, x = np.indices(gray.shape)
    v, u = y + offset[0], x + offset[1]
    inside = (v >= 0) & (v < gray.shape[0]) & (u >= 0) & (u < gray.shape[1])
    counts = np.zeros((levels, levels), int)
    np.add.at(counts, (level[inside], level[v[inside], u[inside]]), 1)
    return counts


def costs_between(x, y, cost):
    if not isinstance(cost, str):
        return np.asarray(cost, float)[np.ix_(np.asarray(x, int), np.asarray(y, int))]
    x, y = (np.reshape(s, (len(s), -1)).astype(float) for s in (x, y))
    squares = ((x[:, None] - y[None]) ** 2).sum(axis=2)
    return squares if cost == "sqeuclidean" else np.sqrt(squares)


def dtw(x, y, cost="euclidean", window=None):
    costs, n, m = costs_between(x, y, cost).tolist(), len(x), len(y)
    best = {(-1, -1): 0}
    for i in range(n):
        for j in range(m):
            if window is None or min(m - n, 0) - window <= j - i <= max(m - n, 0) + window:
                before = [(i - 1, j - 1), (i - 1, j), (i, j - 1)]
                best[i, j] = costs[i][j] + min(best.get(cell, np.inf) for cell in before)
    return best[n - 1, m - 1]


def edit(x, y, cost, indel=1):
    row = [j * indel for j in range(len(y) + 1)]
    for i, costs in enumerate(costs_between(x, y, cost).tolist(), 1):
        above, row = row, [i * indel]
        for j, substitution in enumerate(costs):
            row.append(min(above[j] + substitution, above[j + 1] + indel, row[j] + indel))
    return row[-1]


def hausdorff(x, y, cost="euclidean"):
    costs = costs_between(x, y, cost)
    return max(costs.min(axis=0).max(), costs.min(axis=1).max())


def delta(x, y, cost):
    """Of two (path, dwells, start) with whole times: the mean over each second that both have."""
    a, b = (dict(enumerate(np.repeat(path, dwells), start)) for path, dwells, start in (x, y))
    costs = [cost[a[second]][b[second]] for second in a if second in b]
    return np.mean(costs) if costs else np.nan


def matrix(distance, xs, ys, **options):
    ys = xs if ys is None else ys
    return np.array([[distance(x, y, **options) for y in ys] for x in xs]).reshape(len(xs), len(ys))


def fm_score(X, w0, w, V):
    pairs = np.triu(V @ V.T, 1)
    return np.array([w0 + x @ w + x @ pairs @ x for x in np.asarray(X, float)])
