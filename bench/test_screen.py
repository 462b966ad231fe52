"""salfast's times include loading the nets, and writing its tables, pictures and report."""

import functools
import itertools
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from salfast import io
from salfast.io.images import images_under, read_image
from salfast.io.video import Recording
from salfast.nets import models, onnx_runtime
from salfast.scan import simulate as clips
from salfast.screen import screen, simulate

import inputs

cv2.setNumThreads(1)
#: Seconds, and whether a third or so of them are spent on video pages.
SESSIONS = {"browsing, 10 min": (600, True), "reading alone, 3 min": (180, False)}


def recording(name):
    """Pages from Chromium, with real pictures if SALFAST_DATA is set, as OBS would encode them."""
    path = inputs.CACHE / f"{name.split(',')[0].replace(' ', '-')}.mp4"
    if not path.exists():
        real = os.environ.get("SALFAST_DATA")
        pictures = real and [read_image(file) for file in images_under(Path(real, "images"))]
        site = simulate.site(inputs.CACHE / "pages", 15, pictures)
        seconds, video = SESSIONS[name]
        site = {url: page for url, page in site.items() if video or "video" not in url}
        visits = simulate.session(site, seconds, seed=0)
        clips.encode(path, simulate.frames(visits), preset="veryfast")
        simulate.timeline(visits).write_csv(path.with_suffix(".csv"))
    return path


def plain_script(path):
    """The same nets on every sampled frame, with OpenCV and ONNX Runtime in their fastest form."""
    layout, types = (
        onnx_runtime.session(name, models()[name].path().read_bytes(), 1)
        for name in ("layout", "image-types")
    )
    area = float(layout.get_modelmeta().custom_metadata_map["area"])
    size = [
        round(side * (area / np.prod(simulate.SIZE)) ** 0.5 / 32) * 32 for side in simulate.SIZE
    ]

    def blob(bgr, size):
        small = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
        return {"pixels": cv2.dnn.blobFromImage(small, 1 / 255, swapRB=True)}

    video, rows = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]), []
    for index in itertools.takewhile(lambda _: video.grab(), itertools.count()):
        if index % clips.RATE == 0:
            bgr = video.retrieve()[1]
            scores, edges = layout.run(["scores", "edges"], blob(bgr, size))
            cells = scores[0].argmax(axis=0)
            rows.append(np.bincount(cells.ravel(), minlength=6) / cells.size)
            inner = ((cells == 5) & (edges[0, 0] <= 0)).astype(np.uint8)
            boxes = cv2.connectedComponentsWithStats(inner, connectivity=4)[2][1:, :4]
            for x, y, w, h in (boxes * bgr.shape[0] / len(cells)).astype(int):
                if min(w, h) >= 100:
                    crop = bgr[y : y + h, x : x + w]
                    types.run(["scores"], blob(crop, types.get_inputs()[0].shape[2:]))
    return np.array(rows)


def shares(out):
    return io.read_results(out).select("^share_.*$").to_numpy()


@functools.cache
def on_every_frame(name):
    out = inputs.CACHE.parent / "expected"
    shutil.rmtree(out, ignore_errors=True)
    screen(recording(name), out, skip=False)
    return shares(out)


@pytest.mark.parametrize("name", SESSIONS)
class TestScreen:
    def test_salfast(self, race, name, tmp_path):
        path, out = recording(name), tmp_path / "out"
        race(
            "screen",
            name,
            "salfast",
            lambda: screen(path, out, timeline=path.with_suffix(".csv"), blacklist="search"),
            rounds=2,
            setup=lambda: shutil.rmtree(out, ignore_errors=True),
        )
        moved = abs(shares(out) - on_every_frame(name))
        print(f"skipping moved a frame's share by {moved.max():.2%} at most")
        assert abs(shares(out).mean(axis=0) - on_every_frame(name).mean(axis=0)).max() < 0.005

    def test_plain_script(self, race, name):
        call = functools.partial(plain_script, recording(name))
        answer = race("screen", name, "OpenCV and the same nets", call, target=3, rounds=1)
        np.testing.assert_allclose(
            answer.mean(axis=0), on_every_frame(name).mean(axis=0), atol=5e-3
        )

    def test_decoding_alone(self, race, name):
        def call():
            return sum(1 for _ in Recording(recording(name), 1, threads=1))

        count = race("screen", name, "decoding those frames alone", call, target=0.5, rounds=2)
        assert count == SESSIONS[name][0]
