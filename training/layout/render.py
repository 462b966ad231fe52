"""Render pages in Chromium and label them from the DOM. No request leaves this program."""

import argparse
import base64
import contextlib
import functools
import random
import re
import shutil
import time
import zlib
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import cv2
import frames
import numpy as np
import pages
from design import SANS, SERIF, chance, read_words
from gather import read_sites
from playwright.sync_api import Error, sync_playwright

ORIGIN = "http://pages.test"
LABEL = Path(__file__).with_name("label.js").read_text()
# In CSS pixels: the net sees a fixed area, so a small window is a zoomed page.
WINDOWS = [(1280, 800)] * 5 + [(1366, 768)] * 2 + [(1440, 900), (1536, 864), (1920, 1080)]
WINDOWS += [(1024, 640), (1024, 768), (854, 534), (390, 844), (360, 800)]
STORED_AREA = 1.3 * frames.AREA  # training needs no more
SETTLE = """() => {
  const sheet = document.head.appendChild(document.createElement("style"));
  sheet.textContent = `*, ::before, ::after {transition: none !important;
    animation: none !important; scroll-behavior: auto !important}`;
  document.body.classList.remove("is-preload", "is-loading");
  return document.documentElement.scrollHeight;
}"""
SCROLL = "y => { scrollTo(0, y); return new Promise(requestAnimationFrame); }"


class Renderer:
    """A browser tab whose every request is answered from files, or refused."""

    def __init__(self, browser, work, split, words):
        self.work, self.split, self.words = work, split, words
        self.bars, self.swap_photos = defaultdict(list), False
        self.pictures = sorted(
            (work / "pictures" / ("train" if split == "train" else "test")).iterdir()
        )
        self.slides = sorted((work / split).glob("slide-*"))
        self.page = browser.new_context(no_viewport=True, service_workers="block").new_page()
        self.page.set_default_timeout(8000)
        self.page.route("**/*", self.answer)
        self.devtools = self.page.context.new_cdp_session(self.page)

    def answer(self, route):
        url = urlsplit(route.request.url)
        local, name = route.request.url.startswith(f"{ORIGIN}/"), unquote(url.path)
        if local and name == "/":
            return route.fulfill(
                body="<!doctype html><meta charset=utf-8>", content_type="text/html"
            )
        if local and (size := re.match(r"/picture/(\d+)x(\d+)", name)):
            return self.send_picture(route, int(size[1]), int(size[2]))
        if local and name.startswith("/picture/"):
            slides = self.slides if "/slide/" in name else []
            return route.fulfill(path=random.choice(slides or self.pictures))
        path = locate(self.work / "sites", name) if local else None
        if path is None:
            return route.abort()
        if self.swap_photos and path.suffix == ".jpg" and "assets" not in path.parts:
            return self.send_picture(route, *size_of(path))
        return route.fulfill(path=path)

    def send_picture(self, route, width, height):
        bgr = cv2.imread(random.choice(self.pictures))
        scale = min(bgr.shape[1] / width, len(bgr) / height)
        cut = bgr[: max(1, int(height * scale)), : max(1, int(width * scale))]
        jpeg = cv2.imencode(".jpg", cv2.resize(cut, (width, height)))[1]
        route.fulfill(body=jpeg.tobytes(), content_type="image/jpeg")

    def window(self, width, height):
        """Size the tab, less the browser's bars that some training frames get."""
        self.bar, self.density = None, 2 if width < 600 or chance(0.04) else 1
        if self.split == "train" and chance(0.45):
            if len(self.bars[width]) < 2 or chance(0.2):
                self.bars[width].append(self.draw_bars(width))
            self.bar = random.choice(self.bars[width])
            height -= len(self.bar)
        self.resize(width, height, self.density)
        return height

    def resize(self, width, height, density):
        metrics = {"width": width, "height": height, "deviceScaleFactor": density, "mobile": False}
        self.devtools.send("Emulation.setDeviceMetricsOverride", metrics)

    def draw_bars(self, width):
        self.resize(width, 200, 1)
        self.show(pages.browser_bars(self.words, width))
        return self.screenshot()[: self.page.evaluate("bars.offsetHeight")]

    def show(self, markup):
        if self.page.url != f"{ORIGIN}/":
            self.page.goto(ORIGIN)
        self.page.set_content(f"<!doctype html>{markup}")

    def screenshot(self):
        how = {"format": "jpeg", "quality": 95} if self.split == "train" else {"format": "png"}
        shot = self.devtools.send("Page.captureScreenshot", how | {"optimizeForSpeed": True})
        return cv2.imdecode(
            np.frombuffer(base64.b64decode(shot["data"]), np.uint8), cv2.IMREAD_COLOR_RGB
        )

    def capture(self, name, height, most):
        """Save the open page at up to `most` scroll positions."""
        spare = self.page.evaluate(SETTLE) - height
        stops = [0] if spare < height / 3 or chance(0.7) else []
        places = range(height // 3, spare + 1, int(0.7 * height))
        stops += sorted(random.sample(places, min(len(places), most - len(stops))))
        for y in stops:
            self.page.evaluate(SCROLL, y)
            regions, rgb = self.page.evaluate(LABEL), self.screenshot()
            if regions != self.page.evaluate(LABEL):
                continue  # the page was still moving
            self.save(
                f"{name}-{random.getrandbits(32):08x}", rgb, *paint(regions, rgb, self.density)
            )

    def save(self, name, rgb, mask, boxes):
        if self.bar is not None:
            bar = cv2.resize(self.bar, (rgb.shape[1], len(self.bar) * self.density))
            rgb = np.vstack([bar, rgb])
            mask = np.vstack([np.full(bar.shape[:2], frames.MENU, np.uint8), mask])
            boxes[:, 1::2] += len(bar)
        if self.split != "train":
            return frames.write(self.work / self.split / f"{name}.png", rgb, mask, boxes)
        if chance(0.4):
            rgb = frames.compress(rgb, random.randint(24, 40))
        stored = frames.shrink(rgb, mask, boxes, STORED_AREA)
        return frames.write(self.work / "train" / f"{name}.jpg", *stored)

    def real_page(self, site, path):
        height = self.window(*random.choice(WINDOWS))
        self.swap_photos = site.swap_photos
        self.page.goto(f"{ORIGIN}/{quote(str(path.relative_to(self.work / 'sites')))}")
        if self.split == "train" and chance(0.5):
            self.page.add_style_tag(content=restyle())
        self.capture(site.name, height, 4 if self.split == "train" else 3)

    def generated_page(self, kinds):
        width, height = random.choice(WINDOWS)
        height = self.window(width, height)
        kind, markup = pages.page(self.words, width, kinds)
        self.show(markup)
        self.capture(kind, height, 2 if kind in ("video", "search") else 3)


def locate(sites, name):
    """The file at an address. Debian's pages link to scripts that other packages install."""
    path = (sites / name.lstrip("/")).resolve()
    _, usr, rest = str(path).rpartition("/usr/share/")
    places = [path] * path.is_relative_to(sites) + [Path(usr + rest)] * bool(usr)
    return next((place for place in places if place.is_file()), None)


@functools.cache
def size_of(path):
    return cv2.imread(path).shape[1::-1]


def restyle():
    font = random.choice(SANS + SERIF)
    rules = [
        f"body, p, li, td, h1, h2, h3, h4 {{font-family: '{font}' !important}}",
        f"p, li {{line-height: {random.uniform(1.2, 1.8)} !important}}",
        f"a {{text-decoration: {random.choice(['none', 'underline'])} !important}}",
        f"body {{max-width: {random.randint(750, 1200)}px; margin: auto !important}}",
    ]
    return "\n".join(rule for rule in rules if chance(0.5)) + " "


def paint(regions, rgb, density):
    """The class map and image boxes of label.js's regions."""
    mask, owner = np.zeros(rgb.shape[:2], np.uint8), np.full(rgb.shape[:2], -1, np.int16)
    images = []
    for label, *box in regions:
        x0, y0, x1, y1 = (round(density * value) for value in box)
        area = np.s_[y0:y1, x0:x1]
        blank = not rgb[area].size or cv2.meanStdDev(rgb[area])[1].max() < 2
        if label < 0 or (blank and label != frames.BACKGROUND):
            continue
        mask[area] = label
        if label in (frames.IMAGE, frames.BACKGROUND):
            owner[area] = len(images) if label else -1
        if label == frames.IMAGE:
            images.append(area)
    boxes = []
    for number, (rows, columns) in enumerate(images):
        seen = owner[rows, columns] == number
        if seen.mean() > 0.2:
            x, y, width, height = cv2.boundingRect(seen.view(np.uint8))
            x, y = x + columns.start, y + rows.start
            boxes.append((x, y, x + width, y + height))
    return mask, np.array(boxes, float).reshape(-1, 4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder that gather.py filled")
    parser.add_argument("split", choices=["train", "val", "test"])
    parser.add_argument("--pages", type=int, required=True, help="how many pages to open")
    parser.add_argument("--generated", type=float, default=0, help="the share that is generated")
    parser.add_argument("--kinds", nargs="+", choices=[kind.__name__ for kind in pages.KINDS])
    parser.add_argument("--seed", default="0")
    args = parser.parse_args()
    random.seed(zlib.crc32(f"{args.split} {args.seed}".encode()))
    cv2.setNumThreads(1)
    work = args.work.resolve()
    words = read_words(work / "sites/debian-handbook/usr/share/doc/debian-handbook/html")
    sites = [site for site in read_sites() if site.split == args.split]
    turns = [(site, paths) for site in sites for paths in [site.pages(work)] * site.weight if paths]
    random.shuffle(turns)
    flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        renderer, start = Renderer(browser, work, args.split, words), time.monotonic()
        for number in range(args.pages):
            site, paths = turns[number % len(turns)]
            try:
                if chance(args.generated):
                    renderer.generated_page(args.kinds)
                else:
                    renderer.real_page(site, random.choice(paths))
            except Error as error:
                print(f"left out {renderer.page.url}: {error.message.splitlines()[0]}", flush=True)
                with contextlib.suppress(Error):
                    renderer.page.goto(ORIGIN)
            if number % 100 == 99:
                print(f"{number + 1} pages in {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
