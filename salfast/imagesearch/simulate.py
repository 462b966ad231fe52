"""Simulated images in four kinds: `python -m salfast.imagesearch.simulate DIR`."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from salfast.io.files import AnyPath
from salfast.scan.simulate import picture

KINDS = "bars", "bubbles", "lines", "networks"
_SIZE = 240, 180


def image(kind: str, rng: np.random.Generator) -> Image.Image:
    if kind == "bubbles":
        return Image.fromarray(picture(rng, *_SIZE))
    drawn = Image.new("RGB", _SIZE, tuple(rng.integers(200, 256, 3).tolist()))
    draw, count = ImageDraw.Draw(drawn), int(rng.integers(5, 12))
    colours = [tuple(colour) for colour in rng.integers(0, 200, (count, 3)).tolist()]
    xs, points = (
        np.linspace(20, 220, count + 1),
        rng.uniform(20, np.subtract(_SIZE, 20), (count, 2)),
    )
    if kind == "networks":
        draw.line(points.ravel().tolist(), "black")
    else:
        draw.line((15, 10, 15, 165, 230, 165), "black")
    for number, ((x, y), colour) in enumerate(zip(points.tolist(), colours, strict=True)):
        if kind == "bars":
            draw.rectangle((xs[number], y, xs[number + 1] - 4, 164), colour)
        elif kind == "networks":
            draw.rectangle((x - 16, y - 9, x + 16, y + 9), "white", colour, 2)
        elif number < 3:
            draw.line(np.c_[xs, y + rng.normal(0, 9, count + 1)].ravel().tolist(), colour, 2)
    return drawn


def write_images(folder: AnyPath, each: int = 30, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    for kind in KINDS:
        Path(folder, kind).mkdir(parents=True, exist_ok=True)
        for number in range(each):
            image(kind, rng).save(Path(folder, kind, f"{number:02d}.jpg"))


if __name__ == "__main__":
    if not Path(sys.argv[1], KINDS[-1]).exists():
        write_images(Path(sys.argv[1]))
