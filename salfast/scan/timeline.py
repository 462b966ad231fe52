"""A recording's activity over time, as SVG.

The plot is written directly: a plotting library takes 50 ms or more for each, and a report may
have many thousands. It holds no text of the user's.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from salfast.report import clock

_LEFT, _WIDTH, _TOP, _HEIGHT = 46, 970, 20, 84
_BASE = _TOP + _HEIGHT
_TIME_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)


def timeline(
    peaks: Sequence[float],
    bin_seconds: float,
    duration: float,
    segments: pl.DataFrame,
    key_times: Sequence[float],
) -> bytes:
    span = max(duration, 0.1)

    def x(times: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.interp(np.asarray(times), (0, span), (_LEFT, _LEFT + _WIDTH))).round(1)

    def y(values: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(_BASE - np.sqrt(np.asarray(values) / top) * _HEIGHT).round(1)

    top = next(limit for limit in (4, 16, 36, 64, 100, 144, 256) if limit >= max(peaks))
    parts = []
    for level in (0, top // 4, top):
        parts.append(f'<path d="M{_LEFT} {y(level)}h{_WIDTH}" stroke="#dde2e8"/>')
        parts.append(f'<text x="{_LEFT - 5}" y="{y(level) + 4}" text-anchor="end">{level}</text>')
    parts.append(
        f'<text transform="translate(11 {_BASE - _HEIGHT / 2})rotate(-90)">difference</text>'
    )

    # A sample's difference arose since the sample before, so the last one too has room for a bar.
    edges = x((np.arange(len(peaks) + 1) - 0.5).clip(0) * bin_seconds)
    bars = "".join(f"V{a}H{b}" for a, b in zip(y(peaks).tolist(), edges[1:].tolist(), strict=True))
    parts.append(f'<path d="M{_LEFT} {_BASE}{bars}V{_BASE}z" fill="#1f6bb0"/>')

    # Rounding to the plot's resolution bounds its size, however many segments there are.
    moving = segments["kind"].to_numpy() == "moving"
    starts, ends = x(segments["start"]).round(), x(segments["end"]).round()
    stretches = sorted(set(zip(starts[moving].tolist(), ends[moving].tolist(), strict=True)))
    band = "".join(f"M{a:g} {_BASE + 7}H{max(b, a + 1):g}" for a, b in stretches)
    cuts = "".join(f"M{a:g} {_BASE + 1}v12" for a in np.unique(starts[segments["cut"].to_numpy()]))
    parts.append(f'<path d="M{_LEFT} {_BASE + 7}h{_WIDTH}" stroke="#d3d9df" stroke-width="6"/>')
    parts.append(f'<path d="{band}" stroke="#6ba3d6" stroke-width="6"/>')
    parts.append(f'<path d="{cuts}" stroke="#e0701a" stroke-width="2"/>')

    step = next((step for step in _TIME_STEPS if span / step <= 10), 86400 * (span // 864000 + 1))
    for time in np.arange(0, span + 1e-9, step):
        parts.append(f'<path d="M{x(time)} {_BASE + 13}v4" stroke="#5a6673"/>')
        parts.append(f'<text x="{x(time)}" y="{_BASE + 29}">{clock(time)}</text>')
    label = -np.inf
    for number, at in enumerate(x(key_times).tolist(), 1):
        label = min(max(at, label + 11), _LEFT + _WIDTH + 11 * (number + 1 - len(key_times)))
        parts.append(f'<path d="M{label} 13L{at} {_TOP}" stroke="#5a6673"/>')
        parts.append(f'<text x="{label}" y="11" font-weight="bold">{number}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1040 {_BASE + 34}" fill="#5a6673" '
        f'font-family="sans-serif" font-size="11" text-anchor="middle">{"".join(parts)}</svg>'
    ).encode()
