"""Simulated web pages, and pictures of any pages as Chromium renders them."""

import io
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from salfast.errors import SalfastError
from salfast.io.images import read_image
from salfast.io.video.frame import Pixels
from salfast.report import data_url
from salfast.report import render as fill
from salfast.scan.simulate import picture

#: Left, top, width and height of the player on a video page.
PLAYER = 32, 72, 800, 450
_WORDS = (
    "warm air rises and cools until the water in it condenses into a cloud where ice crystals "
    "collide with hail so that charge builds up between its top and the ground and a channel of "
    "lightning forms which heats the air to thunder during a summer storm over open fields"
).split()
_THEMES = [
    ("#ffffff", "#202122", "#f1f3f5", "#3366cc", "serif"),
    ("#fdfaf3", "#33302b", "#27496d", "#b3541e", "sans-serif"),
    ("#181a1f", "#d8dbe0", "#2b2f38", "#7db4f5", "sans-serif"),
]
_AT_ONCE = 12_000  # pixels of height in one screenshot


def page(
    kind: str,
    seed: int,
    *,
    paragraphs: Sequence[str] | None = None,
    pictures: Sequence[Pixels] | None = None,
) -> str:
    """The HTML of an "article", a "search" or a "video" page, with invented text and pictures."""
    rng = np.random.default_rng(seed)

    def words(least: int, most: int) -> str:
        return " ".join(rng.choice(_WORDS, rng.integers(least, most + 1))).capitalize()

    if paragraphs is None:
        paragraphs = [
            " ".join(f"{words(7, 18)}." for _ in range(rng.integers(3, 8))) for _ in range(18)
        ]
    if pictures is None:
        pictures = [picture(rng, 360, 240) for _ in range(5)]
    sources = []
    for pixels in pictures:
        Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=85)
        sources.append(data_url(jpeg.getvalue(), "image/jpeg"))
    theme = _THEMES[0 if kind == "search" else rng.integers(len(_THEMES))]
    values = {"paragraphs": paragraphs, "pictures": sources, "theme": theme, "player": PLAYER}
    return fill(__package__, "simulated.html", kind=kind, words=words, **values)


def browser() -> str | None:
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)


def render(files: Sequence[Path], width: int = 1280, height: int = 2400) -> list[Pixels]:
    """The top `height` pixels of each HTML file. The browser can reach no network."""
    if not (chromium := browser()):
        raise SalfastError("simulated pages are rendered in Chromium, which is not on the PATH")
    flags = "headless disable-gpu disable-quic disable-sync no-first-run hide-scrollbars"
    flags += " disable-background-networking disable-component-update"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    pictures, step = [], max(_AT_ONCE // height, 1)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        sheet, shot = Path(folder, "sheet.html"), Path(folder, "sheet.png")
        for group in (files[start : start + step] for start in range(0, len(files), step)):
            style = f"display:block;border:0;width:{width}px;height:{height}px"
            frames = (
                f'<iframe style="{style}" src="{f.resolve().as_uri()}"></iframe>' for f in group
            )
            sheet.write_text(f'<body style="margin:0">{"".join(frames)}')
            command = [chromium, *(f"--{flag}" for flag in flags.split())]
            command += [
                "--host-resolver-rules=MAP * ~NOTFOUND",
                f"--user-data-dir={folder}/profile",
            ]
            command += [
                f"--window-size={width},{height * len(group) + 200}",
                f"--screenshot={shot}",
            ]
            subprocess.run([*command, sheet.as_uri()], check=True, capture_output=True, timeout=300)
            pictures += np.split(read_image(shot)[: height * len(group), :width], len(group))
    return pictures
