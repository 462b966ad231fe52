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
