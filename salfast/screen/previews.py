"""A few frames from all over a recording, with their regions drawn on."""

import io

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

from salfast.io.video.frame import Pixels
from salfast.kernels.regions import resize_area
from salfast.nets import Layout
from salfast.report.colours import PALETTE
from salfast.report.spacing import Spaced

MOST = 12
_SIDE = 520


def region_colour(index: int) -> str:
    """The first class is the background, and stays clear."""
    return PALETTE[(index - 1) % len(PALETTE)] if index else "#eceff2"


def _overlay(rgb: Pixels, cells: Pixels, boxes: NDArray[np.float64]) -> bytes:
    """A JPEG of the picture, tinted by class, with a box around each image."""
    picture = Image.fromarray(rgb)
    size = picture.size
    tints = [(*ImageColor.getrgb(region_colour(i)), 95 * (i > 0)) for i in range(cells.max() + 1)]
    tint = Image.fromarray(np.array(tints, np.uint8)[cells]).resize(size, Image.Resampling.NEAREST)
    picture.paste(tint, mask=tint)
    for box in boxes.tolist():
        ImageDraw.Draw(picture).rectangle(box, outline="#d6008f", width=2)
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=70)
    return jpeg.getvalue()


class Previews:
    def __init__(self) -> None:
        self._frames = Spaced[tuple[Pixels, Pixels, NDArray[np.float64]]](MOST)

    def show(self, rgb: Pixels, layout: Layout, boxes: NDArray[np.int64]) -> None:
        self._current = rgb, layout.cells, boxes

    def stay(self, time: float) -> None:
        if self._frames.wants(time):
            rgb, cells, boxes = self._current
            scale = min(_SIDE / max(rgb.shape[:2]), 1)
            height, width = (max(round(side * scale), 1) for side in rgb.shape[:2])
            small = resize_area(rgb, (height, width), 1, 0.499).astype(np.uint8).transpose(1, 2, 0)
            self._frames.keep(time, (small, cells, boxes * scale))

    def table(self) -> pl.DataFrame:
        rows = [(time, _overlay(*shown)) for time, shown in self._frames.kept]
        return pl.DataFrame(rows, {"time": float, "jpeg": bytes}, orient="row")
