"""A recording's activity over time, as SVG."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from salfast.report.time_axis import LEFT, TOP, WIDTH, TimeAxis

_HEIGHT = 84
_BASE = TOP + _HEIGHT


def timeline(
    peaks: Sequence[float],
    bin_seconds: float,
    duration: float,
    segments: pl.DataFrame,
    key_times: Sequence[float],
) -> bytes:
    x = TimeAxis(duration)

    def y(values: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(_BASE - np.sqrt(np.asarray(values) / top) * _HEIGHT).round(1)

    top = next(limit for limit in (4, 16, 36, 64, 100, 144, 256) if limit >= max(peaks))
    parts = []
    for level in (0, top // 4, top):
        parts.append(f'<path d="M{LEFT} {y(level)}h{WIDTH}" stroke="#dde2e8"/>')
        parts.append(f'<text x="{LEFT - 5}" y="{y(level) + 4}" text-anchor="end">{level}</text>')
    parts.append(
        f'<text transform="translate(11 {_BASE - _HEIGHT / 2})rotate(-90)">difference</text>'
    )

    # A sample's difference arose since the sample before, so the last one too has room for a bar.
    edges = x((np.arange(len(peaks) + 1) - 0.5).clip(0) * bin_seconds)
    bars = "".join(f"V{a}H{b}" for a, b in zip(y(peaks).tolist(), edges[1:].tolist(), strict=True))
    parts.append(f'<path d="M{LEFT} {_BASE}{bars}V{_BASE}z" fill="#1f6bb0"/>')

    # Rounding to the plot's resolution bounds its size, however many segments there are.
    moving = segments["kind"].to_numpy() == "moving"
    starts, ends = x(segments["start"]).round(), x(segments["end"]).round()
    stretches = sorted(set(zip(starts[moving].tolist(), ends[moving].tolist(), strict=True)))
    band = "".join(f"M{a:g} {_BASE + 7}H{max(b, a + 1):g}" for a, b in stretches)
    cuts = "".join(f"M{a:g} {_BASE + 1}v12" for a in np.unique(starts[segments["cut"].to_numpy()]))
    parts.append(f'<path d="M{LEFT} {_BASE + 7}h{WIDTH}" stroke="#d3d9df" stroke-width="6"/>')
    parts.append(f'<path d="{band}" stroke="#6ba3d6" stroke-width="6"/>')
    parts.append(f'<path d="{cuts}" stroke="#e0701a" stroke-width="2"/>')

    return x.plot(parts, _BASE + 13, key_times)
