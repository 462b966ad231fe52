"""A simulated study, for the demo and the tests: `python -m salfast.gain.simulate DIR`.

Its learners gain more the more of their screen is pictures or video, and the more they ask.
"""

import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from salfast.io.files import AnyPath
from salfast.io.video.frame import Pixels
from salfast.scan import simulate as clips
from salfast.screen import pages
from salfast.screen import simulate as browsing

_SEARCH, _RATE, _START = "https://search.example/search?q=", 4, 1_700_000_000
_TERMS = "thunder lightning cloud charge hail storm ice why how".split()
_KINDS = "illustrated", "plain", "video"


def write_study(
    folder: AnyPath,
    participants: int = 40,
    seconds: float = 30,
    seed: int = 0,
    recordings: bool = True,
) -> Path:
    """scores.csv, logs, pages and, with the pages rendered in Chromium, recordings."""
    folder, rng = Path(folder), np.random.default_rng(seed)
    site, scores = _site(folder / "pages", rng, recordings), []
    (folder / "logs").mkdir(exist_ok=True)
    for number in range(1, participants + 1):
        name, start = f"p{number:02d}", _START + 3600 * number
        visits = _session(site, seconds, rng)
        _log(visits, start, rng).write_csv(folder / "logs" / f"{name}.csv")
        if recordings:
            path = folder / "recordings" / f"{name}.mp4"
            clips.encode(path, browsing.frames(visits, _RATE), _RATE, preset="ultrafast", crf="28")
        looked = sum(visit.seconds for visit in visits if "illustrated" in visit.url) / seconds
        looked += 3 * sum(visit.seconds for visit in visits if visit.video) / seconds  # by area
        asked = sum(visit.url.startswith(_SEARCH) for visit in visits)
        pre = rng.binomial(10, 0.3)
        post = np.clip(round(pre + 5 * looked + 0.2 * asked + rng.normal(-1, 0.5)), 0, 10)
        scores.append((name, pre, post, 10, rng.integers(19, 30), start))
    names = ["participant", "pre", "post", "max", "age", "offset"]
    table = pl.DataFrame(scores, names, orient="row")
    if recordings:
        manifest = table.select(
            recording=pl.format("recordings/{}.mp4", "participant"), offset="offset"
        )
        manifest.write_csv(folder / "manifest.csv")
    table.drop("offset").write_csv(folder / "scores.csv")
    return folder


def _site(folder: Path, rng: np.random.Generator, rendered: bool) -> dict[str, Pixels]:
    """Writes the pages and their index, and gives each one's picture by its URL."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {_SEARCH: folder / "search.html"}
    files[_SEARCH].write_text(pages.page("search", 0), "utf-8")
    # The same text comes with large pictures and with small ones, so that only these differ.
    for seed, kind in [*itertools.product(range(1, 6), _KINDS[:2]), (6, "video"), (7, "video")]:
        size = (520, 380) if kind == "illustrated" else (48, 32)
        pictures = [clips.picture(rng, *size) for _ in range(6)]
        files[f"https://{kind}.example/{seed}"] = file = folder / f"{kind}-{seed}.html"
        html = pages.page("video" if kind == "video" else "article", seed, pictures=pictures)
        file.write_text(html, "utf-8")
    index = {"url": [_SEARCH + "x", *list(files)[1:]], "file": [f.name for f in files.values()]}
    pl.DataFrame(index).write_csv(folder / "index.csv")
    blanks = [np.empty((2400, 0, 3), np.uint8)] * len(files)
    return dict(zip(files, pages.render([*files.values()]) if rendered else blanks, strict=True))


def _session(
    site: dict[str, Pixels], seconds: float, rng: np.random.Generator
) -> list[browsing.Visit]:
    liking, curiosity, visits = rng.uniform(0.1, 0.9), rng.uniform(0.1, 0.6), list[browsing.Visit]()
    while seconds > 0:
        previous = visits[-1].url if visits else ""
        if not previous.startswith(_SEARCH) and (not visits or rng.random() < curiosity):
            url = _SEARCH + "+".join(rng.choice(_TERMS, rng.integers(1, 5), replace=False))
            visits.append(browsing.Visit(url, site[_SEARCH], min(2, seconds)))
        else:
            kind = rng.choice(_KINDS, p=[liking, 0.8 * (1 - liking), 0.2 * (1 - liking)])
            url = str(rng.choice([url for url in site if kind in url and url != previous]))
            stay = min(int(rng.integers(4, 9)), seconds)
            if kind == "video":
                visits.append(browsing.watching(url, site[url], stay, len(visits), _RATE))
            else:
                visits.append(browsing.reading(url, site[url], stay, rng))
        seconds -= visits[-1].seconds
    return visits


def _log(visits: list[browsing.Visit], time: float, rng: np.random.Generator) -> pl.DataFrame:
    rows: list[dict[str, Any]] = []
    for previous, visit in zip([None, *visits], visits, strict=False):
        if previous and previous.url.startswith(_SEARCH):
            rows.append(
                {"time": time, "event": "click", "url": visit.url, "rank": rng.integers(1, 9)}
            )
        rows.append({"time": time, "event": "focus", "url": visit.url})
        position = 0
        for at, step in visit.scrolls:
            position += step
            rows.append({"time": time + at, "event": "scroll", "scroll": position})
        for at in rng.uniform(0, visit.seconds, rng.integers(1, 8)):
            x, y = rng.integers(0, browsing.SIZE)
            rows.append({"time": time + at, "event": "mouse", "x": x, "y": y})
        time += visit.seconds
    rows.append({"time": time, "event": "end"})
    log = pl.DataFrame(rows, infer_schema_length=None)
    return log.with_columns(pl.col("time").round(3)).sort("time", maintain_order=True)


if __name__ == "__main__":
    if not Path(sys.argv[1], "scores.csv").exists():
        write_study(sys.argv[1], recordings=bool(pages.browser()))
