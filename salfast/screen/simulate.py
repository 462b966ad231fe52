"""Simulated browsing, for the demo and benchmarks: `python -m salfast.screen.simulate DIR`."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageFont

from salfast.io.video.frame import Pixels
from salfast.scan import simulate as clips
from salfast.screen import pages

SIZE = 1280, 800
#: The height of the browser's own bars.
BARS = 80
_POINTER = np.tri(18, 12, dtype=bool)
_SCROLL_SECONDS = 0.7


@dataclass(frozen=True)
class Visit:
    url: str
    page: Pixels
    """From `pages.render`."""
    seconds: float
    scrolls: Sequence[tuple[float, int]] = ()
    """When each begins, in seconds of the visit, and by how many pixels."""
    video: Iterable[Pixels] | None = None
    """Frames of the size of `pages.PLAYER`, which play in it."""


def reading(url: str, page: Pixels, seconds: float, rng: np.random.Generator) -> Visit:
    """A visit in which the reader scrolls on every five seconds or so."""
    times = np.cumsum(rng.uniform(2, 8, int(seconds)))
    scrolls, position, room = [], 0, len(page) - SIZE[1] + BARS
    for time in times[times < seconds - 1.5].tolist():
        step = int(rng.integers(100, 520))
        step = step if position + step <= room else -min(2 * step, position)
        scrolls.append((time, step))
        position += step
    return Visit(url, page, seconds, scrolls)


def watching(url: str, page: Pixels, seconds: float, seed: int, rate: int = clips.RATE) -> Visit:
    footage = clips.camera(seconds + 1, pages.PLAYER[2:], seed)
    return Visit(
        url, page, seconds, video=itertools.islice(footage, None, None, clips.RATE // rate)
    )


def frames(visits: Iterable[Visit], rate: int = clips.RATE) -> Iterator[Pixels]:
    """The screen, with the browser's bars and a pointer that wanders."""
    (width, height), (left, top, across, down) = SIZE, pages.PLAYER
    index, start = 0, 0.0
    for visit in visits:
        bars, page = _bars(visit.url), visit.page.copy() if visit.video else visit.page
        footage = iter(visit.video or ())
        while (time := index / rate - start) < visit.seconds - 1e-9:
            if (shown := next(footage, None)) is not None:
                page[top : top + down, left : left + across] = shown
            done = (np.clip((time - at) / _SCROLL_SECONDS, 0, 1) * by for at, by in visit.scrolls)
            frame = np.vstack([bars, page[round(sum(done)) :][: height - BARS]])
            phase = (index / rate) // 4 + min(index / rate % 4, 1.5) / 1.5  # it moves, then rests
            x, y = (
                int((0.5 + 0.4 * np.sin(phase * 2.1)) * width),
                int((0.55 + 0.3 * np.cos(phase)) * height),
            )
            frame[y : y + 18, x : x + 12][_POINTER] = 90
            yield frame
            index += 1
        start += visit.seconds


def timeline(visits: Sequence[Visit], offset: float = 0) -> pl.DataFrame:
    """time and url of each visit, on a clock that reads `offset` at the first frame."""
    starts = np.cumsum([offset, *(visit.seconds for visit in visits[:-1])]).round(3)
    return pl.DataFrame({"time": starts, "url": [visit.url for visit in visits]})


def site(folder: Path, count: int, pictures: Sequence[Pixels] | None = None) -> dict[str, Pixels]:
    """Writes pages, of which one in five is a search and one a video. Gives each by its URL."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, files = np.random.default_rng(0), {}
    for seed, kind in zip(
        range(count), itertools.cycle(["search", "article", "video", "article", "article"])
    ):
        own = pictures and [pictures[i] for i in rng.choice(len(pictures), 5)]
        files[f"https://{kind}.example/{seed}"] = file = folder / f"{kind}-{seed}.html"
        file.write_text(pages.page(kind, seed, pictures=own), "utf-8")
    return dict(zip(files, pages.render(list(files.values())), strict=True))


def session(
    site: dict[str, Pixels], seconds: float, seed: int, pace: float = 1, rate: int = clips.RATE
) -> list[Visit]:
    """Searching, reading and watching by turns. At `pace` 1, a page lasts 25 s on average."""
    rng, visits = np.random.default_rng(seed), list[Visit]()
    while seconds > 0:
        others = [url for url in site if not visits or url != visits[-1].url]
        url = others[rng.integers(len(others))]
        usual = 10 if "search" in url else 35 if "video" in url else 27
        stay = min(round(max(rng.uniform(0.4, 1.6) * usual / pace, 3), 1), seconds)
        if "video" in url:
            visits.append(watching(url, site[url], stay, seed + len(visits), rate))
        else:
            visits.append(reading(url, site[url], stay, rng))
        seconds = round(seconds - stay, 1)
    return visits


def _bars(url: str) -> Pixels:
    image = Image.new("RGB", (SIZE[0], BARS), "#dee1e6")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    draw.rounded_rectangle((8, 6, 240, 44), 8, "white")
    draw.rectangle((0, 38, SIZE[0], BARS - 2), "white")
    draw.rounded_rectangle((110, 44, SIZE[0] - 90, 72), 14, "#f1f3f4")
    for place, text in (
        ((24, 14), "Simulated page"),
        ((130, 50), url),
        ((20, 50), "<     >     C"),
    ):
        draw.text(place, text, "#3c4043", font)
    return np.asarray(image)


def write_study(folder: Path, participants: int = 2, seconds: float = 60, rate: int = 5) -> None:
    """Recordings, timelines whose clocks are off, and manifest.csv."""
    rendered, rows = site(folder / "pages", 10), []
    for number in range(1, participants + 1):
        name, visits = f"p{number:02d}", session(rendered, seconds, number, pace=4, rate=rate)
        clips.encode(folder / f"{name}.mp4", frames(visits, rate), rate, preset="veryfast")
        timeline(visits, 1_700_000_000 + 977.3 * number).write_csv(folder / f"{name}.csv")
        rows.append({"recording": f"{name}.mp4", "participant": name, "timeline": f"{name}.csv"})
    pl.DataFrame(rows).write_csv(folder / "manifest.csv")


if __name__ == "__main__":
    if not Path(sys.argv[1], "manifest.csv").exists():
        write_study(Path(sys.argv[1]))
