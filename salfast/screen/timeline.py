"""What was on screen over time, as SVG."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from salfast.report.time_axis import LEFT, TOP, WIDTH, TimeAxis
from salfast.screen.previews import region_colour

ACTIVITIES = {
    "reading": "#b9d3ec",
    "scrolling": "#1b4f80",
    "video": "#d6008f",
    "page change": "#111111",
    "still": "#e3e7eb",
    "other": "#a9b1ba",
}
USES = {
    "learning": "#7cc596",
    "navigation": "#e3c12e",
    "no page": "#a9b1ba",
    "outside task": "#eceff2",
}
_HEIGHT, _BAND = 90, 15


def timeline(frames: pl.DataFrame, regions: Sequence[str], marked: Sequence[float]) -> bytes:
    """The shares of the columns `regions` stacked, over bands of activity and use."""
    x, base = TimeAxis(len(frames)), TOP + _HEIGHT
    starts = np.unique(np.arange(WIDTH // 2) * len(frames) // (WIDTH // 2))
    shares = np.add.reduceat(frames.select(regions).to_numpy(), starts)
    shares /= np.diff(starts, append=len(frames))[:, None]
    tops = (base - _HEIGHT * shares[:, 1:].cumsum(axis=1)).round(1)
    ends = x([*starts[1:], len(frames)]).tolist()
    parts = [f'<path d="M{LEFT} {TOP}h{WIDTH}V{base}H{LEFT}z" fill="{region_colour(0)}"/>']
    for index in reversed(range(1, len(regions))):
        steps = "".join(f"V{y}H{to}" for y, to in zip(tops[:, index - 1], ends, strict=True))
        parts.append(f'<path d="M{LEFT} {base}{steps}V{base}z" fill="{region_colour(index)}"/>')
    for label, y in (("100%", TOP + 6), ("0", base), ("doing", base + 14), ("use", base + 29)):
        parts.append(f'<text x="{LEFT - 5}" y="{y}" text-anchor="end">{label}</text>')
    parts += _band(x, frames["activity"], ACTIVITIES, base + 10)
    parts += _band(x, frames["use"], USES, base + 10 + _BAND)
    return x.plot(parts, base + 2 * _BAND + 2, marked)


def _band(x: TimeAxis, values: pl.Series, colours: Mapping[str, str], y: int) -> list[str]:
    runs = values.rle().struct.unnest()
    edges = x(np.append(0, runs["len"].cum_sum()))
    parts = []
    for value, colour in colours.items():
        places = np.flatnonzero(runs["value"] == value)
        spans = sorted(set(zip(edges[places].tolist(), edges[places + 1].tolist(), strict=True)))
        path = "".join(f"M{start:g} {y}H{end:g}" for start, end in spans)
        parts.append(f'<path d="{path}" stroke="{colour}" stroke-width="{_BAND - 4}"/>')
    return parts
