import contextlib
import http.client
import json
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from salfast.classroom import Coding, classroom

import clips
from servers import serving, visiting


def ask(url, route, body=None, **headers):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(
        url.replace("/?", f"/{route}"), data, {"content-type": "application/json"} | headers
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def test_a_coders_session(results, browse):
    with visiting(browse, "classroom", results) as page:
        name = "<img src=x onerror=alert(1)>"
        page.fill("#coder", name)
        page.keyboard.press("Enter")
        page.wait_for_function("() => video.played.length")
        assert page.evaluate("video.played.start(0) - clip.start") == pytest.approx(0, abs=1)
        assert page.locator("#timeline .shot").count() == 18
        first = page.inner_text("#title")
        for key in "ynn":
            page.keyboard.press(key)
        expect(page.locator("#counts")).to_have_text("3 of 50 clips labelled, 1 yes")
        page.evaluate("lastAction")  # the next clip opens after the count has changed
        expect(page.locator("#timeline .relied").first).to_be_visible()
        page.wait_for_function("() => source && video.readyState > 1")
        page.keyboard.press("ArrowRight")
        assert page.evaluate("now() - clip.start") >= 9.9
        page.keyboard.press("m")
        expect(page.locator("#heading")).to_have_text("Similar clips")
        for key in "quu":
            page.keyboard.press(key)
        expect(page.locator("#counts")).to_have_text("1 of 50 clips labelled, 1 yes")
        page.reload()
        expect(page.locator("#counts")).to_have_text("1 of 50 clips labelled, 1 yes")
        assert page.get_attribute("#coders option", "value") == name
        page.keyboard.press("u")
        expect(page.locator("#title")).to_have_text(first)


@clips.needs_ffmpeg
def test_other_formats_are_converted(tmp_path, out, browse):
    sources = [
        "-f",
        "lavfi",
        "-i",
        "color=red:65x49:10:d=20,drawbox=c=blue:t=fill:enable='gte(t,10)'",
        "-f",
        "lavfi",
        "-i",
        "sine=d=20",
    ]
    subprocess.run(
        ["ffmpeg", "-v", "error", *sources, "-c:v", "mpeg4", tmp_path / "a.avi"], check=True
    )
    classroom(tmp_path / "a.avi", out, features="visual", clip_seconds=10)
    with visiting(browse, "classroom", out, fragment="#coder=a") as page:
        page.click("#list button:has-text('0:10')")
        page.evaluate("lastAction")
        page.wait_for_function("() => clip.start == 10 && source && video.readyState > 1")
        page.evaluate("() => { video.muted = true; video.play(); }")
        page.wait_for_function("() => video.currentTime > 0.2 && video.webkitAudioDecodedByteCount")
        assert page.evaluate("video.duration") == pytest.approx(10, abs=0.2)
        red, _, blue, _ = page.evaluate(
            """() => { const pen = document.createElement("canvas").getContext("2d");
            pen.drawImage(video, 0, 0); return [...pen.getImageData(9, 9, 1, 1).data]; }"""
        )
        assert blue > 200 > 50 > red


def test_acknowledged_labels_of_several_coders_survive_a_kill(results):
    acknowledged = set()

    def code(coder):
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
            queue = ask(url, f"queue?coder={coder}&")
            while True:
                clip = queue["clips"][0]["clip"]
                queue = ask(
                    url,
                    "label?",
                    {"coder": coder, "clip": clip, "value": queue["labelled"] % 3 == 0},
                )
                acknowledged.add((coder, clip))
                if len(acknowledged) >= 40:
                    server.kill()

    with serving("classroom", results) as (server, url), ThreadPoolExecutor(3) as pool:
        list(pool.map(code, "abc"))
    with Coding(results) as coding:
        stored = {(label.coder, label.span.id) for label in coding.store.current()}
    assert len(acknowledged) >= 40
    assert acknowledged <= stored


def test_guards(results):
    with serving("classroom", results) as (_, url):
        for call, code in [
            (lambda: ask(url[:-1], "queue?coder=a&"), 401),
            (lambda: ask(url, "queue?coder=a&", Host="other.example"), 400),
            (lambda: ask(url, "lesson?lesson=../labels.sqlite&"), 404),
            (lambda: ask(url, "converted?clip=../labels.sqlite&"), 400),
            (lambda: ask(url, "queue?coder=&"), 400),
        ]:
            with pytest.raises(urllib.error.HTTPError, match=str(code)):
                call()
