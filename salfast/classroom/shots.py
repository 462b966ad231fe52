"""From micro-clips to clips, and to the principal shots that make a clip a bag."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from salfast.classroom import columns

#: Raise this when shots or their vectors come out differently: old ones are then redone.
VERSION = 1
CLIP_SECONDS = 180
MOST_SHOTS = 6
#: Micro-clips of one shot lie this close to its centre, by root mean square.
RADIUS = 0.3
_SCALES = columns.VISUAL | columns.TEACHER | columns.SPEECH
Vectors = NDArray[np.float32]


def vectors(micro_clips: pl.DataFrame) -> Vectors:
    """Each micro-clip on the fixed scales. What is null takes its usual value."""
    colour = micro_clips["colour"].to_numpy().reshape(-1, *columns.COLOUR_BINS)
    margins = [np.sqrt(colour.sum(axis=others)) / 2 for others in ((2, 3), (1, 3), (1, 2))]
    usual, units = np.array(list(_SCALES.values())).T
    values = np.nan_to_num((micro_clips.select(*_SCALES).to_numpy() - usual) / units).clip(-2, 2)
    events = micro_clips.select(
        pl.col("event").eq_missing(name).alias(name) for name in columns.EVENTS
    )
    return np.hstack([*margins, values, 0.5 * events.to_numpy()]).astype(np.float32)


def clip_bounds(duration: float, seconds: float) -> list[tuple[float, float]]:
    """A remainder of under a sixth of a clip joins the clip before it.

    >>> clip_bounds(370.0, 180.0), clip_bounds(400.0, 180.0)[-1], clip_bounds(8.0, 180.0)
    ([(0.0, 180.0), (180.0, 370.0)], (360.0, 400.0), [(0.0, 8.0)])
    """
    starts = np.arange(0, max(duration - seconds / 6, 1e-9), seconds).tolist()
    return list(zip(starts, [*starts[1:], round(duration, 3)], strict=True))


def principal_shots(points: Vectors) -> NDArray[np.int64]:
    """Each micro-clip's shot, numbered as they first appear.

    k-means gets one more centre, at the worst-fitted micro-clip, until all shots are tight.

    >>> principal_shots(np.float32([[5], [0], [5.2], [0.1], [9]])).tolist()
    [0, 1, 0, 1, 2]
    """
    centres = points.mean(axis=0, keepdims=True)
    while True:
        labels = np.full(len(points), -1)
        for _ in range(50):
            distances = ((points[:, None] - centres) ** 2).sum(axis=2)
            before, labels = labels, np.unique(distances.argmin(axis=1), return_inverse=True)[1]
            centres = np.array(
                [points[labels == shot].mean(axis=0) for shot in range(labels.max() + 1)]
            )
            if (labels == before).all():
                break
        errors = ((points - centres[labels]) ** 2).sum(axis=1)
        tight = (np.bincount(labels, errors) / np.bincount(labels)).max() <= RADIUS**2
        # One micro-clip that is unlike the rest may be just what a coder is after.
        if (
            distances.shape[1] >= MOST_SHOTS
            or len(centres) < distances.shape[1]
            or (tight and errors.max() <= 4 * RADIUS**2)
        ):
            order = np.argsort(np.unique(labels, return_index=True)[1])
            return np.asarray(np.argsort(order)[labels])
        centres = np.vstack([centres, points[errors.argmax()]])


def shots_of(micro_clips: pl.DataFrame, bounds: list[tuple[float, float]]) -> pl.DataFrame:
    """start and end of the clip, shot, seconds, times (of its micro-clips) and vector."""
    points = vectors(micro_clips)
    starts, ends = micro_clips["start"].to_numpy(), micro_clips["end"].to_numpy()
    rows, centres = [], []
    for start, end in bounds:
        overlap = np.minimum(ends, end) - np.maximum(starts, start)
        # The last sliver of a lesson has too few frames to stand for a shot.
        members = np.flatnonzero(overlap >= min(overlap.max(), columns.MICRO_SECONDS / 3))
        labels = principal_shots(points[members])
        for shot in range(labels.max() + 1):
            own = members[labels == shot]
            rows.append((start, end, shot, float(overlap[own].sum()), starts[own].tolist()))
            centres.append(points[own].mean(axis=0))
    schema: dict[str, Any] = {
        "start": pl.Float64,
        "end": pl.Float64,
        "shot": pl.Int64,
        "seconds": pl.Float64,
        "times": pl.List(pl.Float64),
    }
    return pl.DataFrame(rows, schema, orient="row").with_columns(vector=np.array(centres))
