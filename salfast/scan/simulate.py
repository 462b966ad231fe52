"""Simulated recordings, for the demo and the benchmarks: `python -m salfast.scan.simulate DIR`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from salfast.io.video.frame import Pixels

RATE = 30
_WORDS = "storm", "cloud", "charge", "ice", "air", "rises", "field", "ground", "current", "light"


def screen(seconds: float, size: tuple[int, int] = (1280, 800), seed: int = 0) -> Iterator[Pixels]:
    """Browsing: a new page every 12 s, read with a moving pointer and scrolled now and then."""
    rng, (width, height) = np.random.default_rng(seed), size
    for index in range(round(seconds * RATE)):
        time = index / RATE % 12
        if index % (12 * RATE) == 0:
            page = _page(rng, width, 3 * height)
        scrolled = sum(np.clip((time - start) / 0.7, 0, 1) for start in (3, 7.5)) * height * 0.6
        frame = page[int(scrolled) : int(scrolled) + height].copy()
        frame[: height // 14] = 222, 226, 232
        x, y = (np.array([np.sin(time), np.cos(time / 2)]) * 0.3 + 0.5) * size
        frame[int(y) : int(y) + height // 50, int(x) : int(x) + width // 130] = 0
        yield frame


def lecture(seconds: float, size: tuple[int, int] = (1280, 720), seed: int = 0) -> Iterator[Pixels]:
    """A new slide every 10 s, on which a pen draws."""
    rng, (width, height) = np.random.default_rng(seed), size
    for index in range(round(seconds * RATE)):
        time = index / RATE % 10
        if index % (10 * RATE) == 0:
            slide = _page(rng, width, height, letter=height // 16)
        x, y = int(width * (0.1 + time / 14)), int(height * (0.9 + 0.03 * np.sin(6 * time)))
        slide[y : y + 3, x : x + 3] = 200, 30, 30
        yield slide.copy()


def camera(seconds: float, size: tuple[int, int] = (1920, 1080), seed: int = 0) -> Iterator[Pixels]:
    """A panning camera with sensor noise, which cuts to another scene every 8 s."""
    rng, (width, height) = np.random.default_rng(seed), size
    noise = rng.integers(0, 6, (2 * height, width, 1), np.uint8)
    for index in range(round(seconds * RATE)):
        if index % (8 * RATE) == 0:
            scene = np.minimum(picture(rng, width * 3 // 2, height), 250)
        x = index % (8 * RATE) * width // (16 * RATE)
        yield scene[:, x : x + width] + noise[rng.integers(height) :][:height]


def encode(path: Path, frames: Iterable[Pixels], rate: int = RATE, **options: str) -> None:
    """Writes H.264 with the encoder's defaults, unless `options` say otherwise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    with av.open(draft, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=rate, options=options)
        stream.thread_type = "FRAME"  # slices would not be what recorders write
        for index, pixels in enumerate(frames):
            if index == 0:
                stream.height, stream.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    draft.replace(path)


def picture(rng: np.random.Generator, width: int, height: int) -> Pixels:
    image = Image.fromarray(rng.integers(40, 230, (3, 4, 3), np.uint8)).resize((width, height))
    draw = ImageDraw.Draw(image)
    for _ in range(120):
        x, y, radius = rng.random(3) * (width, height, height / 7)
        draw.ellipse((x, y, x + radius, y + radius), tuple(rng.integers(30, 240, 3).tolist()))
    return np.array(image.filter(ImageFilter.SMOOTH))


def _page(rng: np.random.Generator, width: int, height: int, letter: int | None = None) -> Pixels:
    letter = letter or width // 70
    image = Image.new("RGB", (width, height), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(letter)
    draw.rectangle((0, 0, width // 16, height), tuple(rng.integers(40, 200, 3).tolist()))
    for y in range(2 * letter, height - 3 * letter, letter * 8 // 5):
        words = rng.choice(_WORDS, rng.integers(2, width // letter // 5 + 3))
        draw.text((width // 10, y), " ".join(words), "#223", font)
    for y in range(width // 12, height - width // 4, width // 2):
        image.paste(Image.fromarray(picture(rng, width // 4, width // 5)), (width * 18 // 25, y))
    return np.array(image)


def write_samples(folder: Path) -> None:
    for name, frames in {
        "simulated-browsing": screen(36, (960, 600)),
        "simulated-lecture": lecture(40, (640, 360)),
        "simulated-camera": camera(24, (640, 360)),
    }.items():
        if not (folder / f"{name}.mp4").exists():
            encode(folder / f"{name}.mp4", frames, preset="veryfast")


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
