"""Plots of a recording over time, as SVG.

They are written directly: a plotting library takes 50 ms or more for each, and a report may have
many thousands. They hold no text of the user's.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from salfast.report.page import clock

LEFT, WIDTH, TOP = 46, 970, 20
_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)


class TimeAxis:
    def __init__(self, duration: float) -> None:
        self._span = max(duration, 0.1)

    def __call__(self, times: ArrayLike) -> NDArray[np.float64]:
        """Where these times lie across the plot."""
        places = np.interp(np.asarray(times), (0, self._span), (LEFT, LEFT + WIDTH))
        return np.asarray(places).round(1)

    def plot(self, drawing: Sequence[str], bottom: int, marked: Sequence[float]) -> bytes:
        """SVG of `drawing`, with ticks under `bottom` and numbers over the `marked` times."""
        parts, span = list(drawing), self._span
        step = next((step for step in _STEPS if span / step <= 10), 86400 * (span // 864000 + 1))
        for time in np.arange(0, span + 1e-9, step):
            parts.append(f'<path d="M{self(time)} {bottom}v4" stroke="#5a6673"/>')
            parts.append(f'<text x="{self(time)}" y="{bottom + 16}">{clock(time)}</text>')
        label = -np.inf
        for number, at in enumerate(self(marked).tolist(), 1):
            label = min(max(at, label + 11), LEFT + WIDTH + 11 * (number + 1 - len(marked)))
            parts.append(f'<path d="M{label} 13L{at} {TOP}" stroke="#5a6673"/>')
            parts.append(f'<text x="{label}" y="11" font-weight="bold">{number}</text>')
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1040 {bottom + 21}" '
            'fill="#5a6673" font-family="sans-serif" font-size="11" text-anchor="middle">'
            f"{''.join(parts)}</svg>"
        ).encode()
