"""What `salfast doctor` checks of the nets."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from salfast.nets.catalogue import models
from salfast.nets.image_types import ImageTypeNet
from salfast.nets.layout import LayoutNet

#: How far fp16 on a GPU may stray from fp32: in the share of pixels, and in probability.
MOST_PIXELS = 0.02
MOST_PROBABILITY = 0.03


def picture() -> NDArray[np.uint8]:
    """Something like a web page."""
    image = Image.new("RGB", (1280, 800), "white")
    draw = ImageDraw.Draw(image)
    draw.text((60, 40), "How lightning forms", "black", font_size=40)
    line = "Warm air rises and cools, and charge builds up where ice and hail collide in a cloud.\n"
    draw.text((60, 130), line * 22, "black", font_size=17, spacing=9)
    bands = [Image.effect_mandelbrot((400, 300), (-2, -1, 1, 1), depth) for depth in (9, 20, 50)]
    image.paste(Image.merge("RGB", bands), (820, 130))
    return np.asarray(image)


def problem(device: str = "cpu") -> str | None:
    """What is wrong with the shipped nets on `device`, judged against ONNX Runtime."""
    rgb = picture()
    for model in models().values():
        if not model.source and (state := model.state()) != "ready":
            return f"the net {model.name} is {state}: install salfast again"
    answers = [
        (
            LayoutNet(device=where).predict(rgb),
            ImageTypeNet(device=where).predict_proba([rgb, rgb[130:430, 820:1220]]),
        )
        for where in dict.fromkeys(["cpu", device])
    ]
    (labels, types), (other_labels, other_types) = answers[0], answers[-1]
    if len(np.unique(labels)) < 2 or not np.isfinite([types, other_types]).all():
        return "the nets' outputs make no sense"
    pixels, probability = (labels != other_labels).mean(), abs(types - other_types).max()
    if pixels > MOST_PIXELS or probability > MOST_PROBABILITY:
        return (
            f"TensorRT and ONNX Runtime disagree on {pixels:.1%} of the pixels, "
            f"and by {probability:.3f} in probability"
        )
    return None
