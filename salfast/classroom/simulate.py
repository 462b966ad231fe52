"""Simulated lessons with a planted concept: `python -m salfast.classroom.simulate DIR`.

A figure stands at a board. In the useful clips, pupils move about for half a minute. Other
events are just as rare, so that being unusual does not make a clip useful.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

from salfast.classroom.shots import CLIP_SECONDS
from salfast.io.video.frame import Pixels
from salfast.scan.simulate import encode

_EPISODE = 30
#: What else happens: nothing, the figure paces, or slides are shown.
_OTHERS = "standing", "pacing", "slides"


def lesson(
    useful: list[bool], seed: int, size: tuple[int, int] = (160, 90), rate: int = 2
) -> Iterator[Pixels]:
    """One clip for each of `useful`, in a room with colours of its own."""
    rng, (width, height) = np.random.default_rng(seed), size
    wall, board, *clothes = (tuple(colour) for colour in rng.integers(40, 230, (11, 3)).tolist())
    seats = np.array([(x, y) for x in (0.15, 0.38, 0.62, 0.85) for y in (0.72, 0.88)])
    for planted in useful:
        episodes = rng.choice(_OTHERS, CLIP_SECONDS // _EPISODE).tolist()
        rare = {"group work": planted, "film": rng.random() < 0.2, "dark": rng.random() < 0.2}
        for (name, happens), place in zip(
            rare.items(), rng.permutation(len(episodes)), strict=False
        ):
            episodes[place] = name if happens else episodes[place]
        for episode in episodes:
            slide, phases, spot = (
                tuple(rng.integers(150, 255, 3).tolist()),
                rng.uniform(0, 7, seats.shape),
                rng.uniform(0.3, 0.7),
            )
            for time in np.arange(_EPISODE * rate) / rate:
                draw = ImageDraw.Draw(image := Image.new("RGB", size, wall))
                draw.rectangle((0, 0.6 * height, width, height), "#7a6248")
                draw.rectangle(
                    (0.2 * width, 0.1 * height, 0.8 * width, 0.45 * height),
                    {"slides": slide, "film": (int(time * 90) % 256,) * 3}.get(episode, board),
                )
                walk = 0.25 * np.sin(time / 3) * (episode == "pacing")
                pupils = seats + (0.04 if episode == "group work" else 0.002) * np.sin(
                    1.5 * time + phases
                )
                for (x, y), colour, tall in zip(
                    [(spot + walk, 0.35), *pupils], clothes, [0.3] + [0.1] * 8, strict=True
                ):
                    x, y, unit = x * width, y * height, height / 22
                    draw.ellipse((x - unit, y - 2 * unit, x + unit, y), "#e0b090")
                    draw.rectangle((x - 1.4 * unit, y, x + 1.4 * unit, y + tall * height), colour)
                yield np.asarray(image) // (3 if episode == "dark" else 1)


def write_study(folder: Path, lessons: int = 4, clips: int = 10, seed: int = 0) -> pl.DataFrame:
    """Lessons of two courses, and labels.csv from two simulated coders, of whom one errs."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(lessons):
        name = f"course-{'ab'[number % 2]}/lesson-{number + 1}.mp4"
        useful = (rng.permutation(clips) < round(0.2 * clips)).tolist()
        encode(folder / name, lesson(useful, 100 * seed + number), 2, preset="veryfast")
        for index, truth in enumerate(useful):
            for coder, value in (
                ("simulated exact", truth),
                ("simulated noisy", truth ^ (rng.random() < 0.1)),
            ):
                rows.append(
                    (name, index * CLIP_SECONDS, (index + 1) * CLIP_SECONDS, coder, bool(value))
                )
    labels = pl.DataFrame(rows, ["recording", "start", "end", "coder", "label"], orient="row")
    labels.write_csv(folder / "labels.csv")
    return labels


if __name__ == "__main__":
    if not Path(sys.argv[1], "labels.csv").exists():
        write_study(Path(sys.argv[1]))
