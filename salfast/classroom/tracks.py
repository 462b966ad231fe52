"""The features that are drawn over time, in the report and on the coder's page."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from salfast.classroom.columns import EVENTS
from salfast.report.colours import BLUE, GREY, PALETTE
from salfast.report.time_axis import LEFT, TOP, WIDTH, TimeAxis

EVENT_COLOURS = dict(zip(EVENTS, [*PALETTE[:3], PALETTE[4], GREY], strict=True))
#: Each from 0 to 1.
TRACKS = {
    "motion": (pl.col("motion") / 6).sqrt().clip(0, 1),
    "teacher in view": pl.col("teacher_seen"),
    "left to right": pl.col("teacher_x"),
    "facing the board": pl.col("facing_board"),
    "gestures": pl.col("pointing") + pl.col("writing") + pl.col("raised_arm") + pl.col("gesturing"),
    "teacher speaks": 1 - pl.col("teacher_silence"),
    "others speak": pl.col("student_speech"),
    "pitch": ((pl.col("pitch") / 70).log(2) / 2.5).clip(0, 1),
}
_ROW = 19


def plot(micro_clips: pl.DataFrame, marked: Sequence[float]) -> bytes:
    """A row for each track that was measured. Where a row is white, it could not be."""
    edges = np.append(micro_clips["start"], micro_clips["end"][-1])
    x, parts, y = TimeAxis(edges[-1]), [], TOP
    places = x(edges).tolist()
    for name, values in micro_clips.select(**TRACKS).to_dict().items():
        if values.count():
            y += _ROW
            spans = [
                (a, b, v)
                for a, b, v in zip(places, places[1:], values, strict=False)
                if v is not None
            ]
            for colour, full in (("#eef1f4", True), (BLUE, False)):
                bars = "".join(
                    f"M{a} {y}v{-(_ROW - 4) * (full or v):.1f}H{b}V{y}z" for a, b, v in spans
                )
                parts.append(
                    f'<path d="{bars}" fill="{colour}" fill-opacity="{1 if full else 0.45}"/>'
                )
            parts.append(
                f'<text x="{LEFT + 4}" y="{y - 4}" text-anchor="start" fill="#1c2530">{name}</text>'
            )
    for event, colour in EVENT_COLOURS.items():
        chosen = np.flatnonzero(micro_clips["event"].eq_missing(event))
        band = "".join(f"M{places[i]} {y + 9}H{places[i + 1]}" for i in chosen)
        parts.append(f'<path d="{band}" stroke="{colour}" stroke-width="10"/>')
    parts.append(f'<path d="M{LEFT} {y + 16}h{WIDTH}" stroke="{GREY}"/>')
    return x.plot(parts, y + 16, marked)
