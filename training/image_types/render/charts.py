"""Charts of simulated data."""

import random

import matplotlib
import numpy as np

from render import style
from render.style import chance, words


def chart(work):
    background, ink = style.paper(white=0.65)
    inked = "text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"
    settings = dict.fromkeys(inked, ink) | {
        "axes.facecolor": "#ebebeb" if background == "#ffffff" and chance(0.2) else background,
        "axes.prop_cycle": matplotlib.cycler(color=style.palette()),
        "axes.grid": chance(0.5),
        "axes.axisbelow": True,
        "grid.alpha": 0.4,
        "font.size": random.randint(6, 11),
        "font.family": random.choice(["sans-serif", "sans-serif", "serif"]),
        "image.cmap": random.choice(style.RAMPS),
    }
    with matplotlib.rc_context(settings):
        figure, plot = style.figure(background), random.choice(_PLOTS)
        grid = random.choice([(1, 1)] * 12 + [(1, 2), (2, 1), (2, 2)])
        legend, bare = chance(0.4), chance(0.5)
        figure.subplots_adjust(0.11, 0.12, 0.8 if legend else 0.97, 0.92)
        for axes in figure.subplots(*grid, squeeze=False).flat:
            plot(axes, random.randint(1, 6))
            axes.spines[["top", "right"]].set_visible(not bare)
            axes.set(xlabel=words(2), ylabel=words(2))
        if legend:
            marks = [matplotlib.patches.Patch(color=f"C{k}", label=words(1)) for k in range(4)]
            figure.legend(handles=marks, loc="upper right", frameon=False)
        if chance(0.5):
            figure.suptitle(words(4), weight="bold")
        return style.to_picture(figure)


def _bars(axes, series):
    count, stacked, flat = random.randint(3, 18), chance(0.5), chance(0.35)
    base = np.zeros(count)
    for k in range(series):
        values = np.random.gamma(3, 10, count)
        place = np.arange(count) + (0 if stacked else 0.8 * k / series)
        width = 0.8 if stacked else 0.8 / series
        (axes.barh if flat else axes.bar)(place, values, width, base.copy())
        base += values * stacked


def _lines(axes, series):
    count, band = random.choice([8, 20, 60, 300]), chance(0.3)
    for walk in np.random.randn(series, count).cumsum(1):
        axes.plot(walk, marker="o" if count < 30 and band else "", lw=random.uniform(1, 2.5))
        if band:
            axes.fill_between(range(count), walk - 1, walk + 1, alpha=0.3)


def _areas(axes, series):
    values = np.abs(np.random.randn(series, random.randint(10, 80)).cumsum(1))
    axes.stackplot(range(values.shape[1]), values, baseline=random.choice(["zero", "wiggle"]))


def _points(axes, series):
    count, bubbles, hollow = random.randint(10, 150), chance(0.3), chance(0.3)
    for k in range(series):
        x, y = np.random.randn(2, count) + 2 * np.random.randn(2, 1)
        sizes = np.random.exponential(90, count) if bubbles else 14
        face = "none" if hollow else f"C{k}"
        axes.scatter(x, y + x * random.random(), sizes, fc=face, ec=f"C{k}", alpha=0.7)


def _histograms(axes, series):
    for k in range(min(series, 3)):
        axes.hist(np.random.gamma(2 + 3 * k, size=400), random.randint(8, 30), rwidth=0.93)


def _pie(axes, series):
    ring = {"width": random.choice([1, 1, 0.5, 0.3])}
    labels = [words(1) for _ in range(series + 2)] if chance(0.6) else None
    axes.pie(np.random.gamma(2, size=series + 2), labels=labels, wedgeprops=ring)


def _heat(axes, series):
    axes.grid(False)
    cells = np.random.randn(random.randint(4, 25), random.randint(4, 30)).cumsum(series % 2)
    axes.figure.colorbar(axes.imshow(cells, aspect="auto"))


def _spreads(axes, series):
    samples = [np.random.randn(60) * random.uniform(0.5, 2) + k % 3 for k in range(series + 2)]
    axes.violinplot(samples) if chance(0.4) else axes.boxplot(samples, patch_artist=True)


_PLOTS = [_bars] * 3 + [_lines, _points] * 2 + [_areas, _histograms, _pie, _heat, _spreads]
