"""What a picture goes through between a web page and the net."""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

SIDE = 224


def vary(picture, random):
    """Another picture of the same class: a part of it, perhaps mirrored or in other colours."""
    kept = [random.uniform(0.65, 1) if random.random() < 0.6 else 1 for _ in range(2)]
    width, height = picture.width * kept[0], picture.height * kept[1]
    x, y = random.uniform(0, picture.width - width), random.uniform(0, picture.height - height)
    picture = picture.crop((x, y, x + width, y + height))
    if random.random() < 0.3:
        picture = ImageOps.mirror(picture)
    if random.random() < 0.4:
        picture = ImageEnhance.Color(picture).enhance(random.uniform(0.2, 1.4))
    return picture


def as_recorded(picture, random):
    """Shown at 100 px or more on a page, compressed, and cut out with a box a few pixels off."""
    scale = min(1, 100 * 3.5 ** random.random() / min(picture.size))
    size = round(picture.width * scale), round(picture.height * scale)
    page = random.choice(["white", "white", "#f2f2f2", "#181818"])
    shown = ImageOps.expand(picture.resize(size, Image.Resampling.BILINEAR), 8, page)
    shown.save(stream := io.BytesIO(), "JPEG", quality=random.randint(25, 90))
    box = [8 + edge + random.randint(-6, 6) for edge in (0, 0, *size)]
    return Image.open(stream).crop(box)


def to_pixels(picture):
    """(1, 3, SIDE, SIDE). Like salfast, it shrinks by area and enlarges by interpolation."""
    for size in (SIDE, picture.height), (SIDE, SIDE):
        shrinks = size[0] < picture.width or size[1] < picture.height
        picture = picture.resize(size, Image.BOX if shrinks else Image.BILINEAR)
    return np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 255
