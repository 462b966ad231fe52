"""A few learning frames from all over a recording, with their regions drawn on."""

import io

import numpy as np
import polars as pl
from PIL import Image, ImageColor, ImageDraw

from salfast.io.streams import effort, frames_from
from salfast.io.video.frame import Pixels
from salfast.kernels.regions import resize_area
from salfast.nets import Layout, LayoutNet
from salfast.report.colours import PALETTE
from salfast.screen.manifest import Crop
from salfast.screen.seeing import window_of
from salfast.screen.sightings import large_enough

COUNT = 6
_SIDE = 520


def region_colour(index: int) -> str:
    """The first class is the background, and stays clear."""
    return PALETTE[(index - 1) % len(PALETTE)] if index else "#eceff2"


def previews(
    path: str, times: pl.Series, crop: Crop | None, first: tuple[int, int], net: LayoutNet
) -> pl.DataFrame:
    """Of some of `times`. They are decoded anew, so no other frame's pixels are stored."""
    rows, count = [], min(COUNT, len(times))
    costs = effort(path, times.to_numpy())
    for part in np.array_split(np.arange(len(times)), count) if count else ():
        time = times[int(part[costs[part].argmin()])]
        frame = next(frames_from(path, time))
        rgb = frame.rgb[window_of(path, crop, first, frame.shape)]
        rows.append((time, _overlay(rgb, net.analyse(rgb), frame.shape)))
    return pl.DataFrame(rows, {"time": float, "jpeg": bytes}, orient="row")


def _overlay(rgb: Pixels, layout: Layout, screen: tuple[int, ...]) -> bytes:
    """A JPEG of the picture, tinted by class, with a box around each image that counts."""
    scale = min(_SIDE / max(rgb.shape[:2]), 1)
    height, width = (max(round(side * scale), 1) for side in rgb.shape[:2])
    picture = Image.fromarray(
        resize_area(rgb, (height, width), 1, 0.499).astype(np.uint8).transpose(1, 2, 0)
    )
    tints = [
        (*ImageColor.getrgb(region_colour(i)), 95 * (i > 0)) for i in range(len(layout.shares))
    ]
    tint = Image.fromarray(np.array(tints, np.uint8)[layout.cells]).resize(
        picture.size, Image.Resampling.NEAREST
    )
    picture.paste(tint, mask=tint)
    for box in (large_enough(layout.boxes, screen) * scale).tolist():
        ImageDraw.Draw(picture).rectangle(box, outline="#d6008f", width=2)
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=70)
    return jpeg.getvalue()
