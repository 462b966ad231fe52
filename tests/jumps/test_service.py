import json
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request

import polars as pl
import pytest
from playwright.sync_api import expect

from salfast.jumps import Suggester, analyse, simulate

import clips

HOSTILE = "</script><img src=x>"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The player's address with its token, and the suggester behind it."""
    folder = tmp_path_factory.mktemp("served")
    log = simulate.course(users=40, videos=3)["log"]
    analyse(log.with_columns(pl.col("video").replace("video2", HOSTILE)), folder / "out")
    clips.write(folder / "video0.webm", [clips.flat(90)] * 300, "libvpx", rate=1)
    (folder / "private.webm").write_text("not one of the videos")
    options = ["--port=0", f"--media={folder}", "--allow-origin=https://course.example"]
    command = [sys.executable, "-m", "salfast", "jumps", "serve", folder / "out", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1], Suggester.load(folder / "out")
        finally:
            server.terminate()


def get(address, path, headers=None, **query):
    base, _, token = address.partition("/?token=")
    url = f"{base}{path}?{urllib.parse.urlencode({'token': token} | query)}"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(urllib.request.Request(url, headers=headers or {}))
    except urllib.error.HTTPError as error:
        return error


def test_the_endpoint(served):
    address, suggester = served
    assert address.startswith("http://127.0.0.1:")
    found = json.load(get(address, "/suggest", user="user1", video="video1", position=200, k=2))
    assert found["suggestions"] == [
        s._asdict() for s in suggester.suggest("user1", "video1", 200, 2)
    ]
    assert [
        get(address, "/suggest", video="v", position=bad).status for bad in (-1, "nan", "x")
    ] == [422] * 3


def test_the_guards(served):
    address = served[0]
    for path in ("/", "/suggest", "/media", "/smartjump.js"):
        assert get(address, path, token="wröng", video="video0", position=1).status == 401
    assert get(address, "/", {"Host": "other.example"}).status == 400
    for origin, allowed in [("https://course.example", True), ("https://other.example", False)]:
        assert (
            "access-control-allow-origin" in get(address, "/", {"Origin": origin}).headers
        ) == allowed
    assert get(address, "/media", {"Range": "bytes=0-9"}, video="video0").status == 206
    assert [
        get(address, "/media", video=name).status for name in ("private", "../private.webm")
    ] == [404] * 2


@pytest.mark.parametrize("video", ["video0", HOSTILE], ids=["with a file", "without"])
def test_the_player(served, browse, video):
    address, suggester = served
    page = browse(address)
    page.select_option(
        "#video",
        index=[text.startswith(video) for text in page.locator("option").all_inner_texts()].index(
            True
        ),
    )
    page.wait_for_function("() => media.duration > 0")
    page.locator("#play").focus()

    def offered(position, **more):
        found = suggester.suggest(None, video, position, last_action="pause", **more)
        first = found[0].position
        expect(page.locator("#timeline button").first).to_contain_text(
            f"{first // 60:.0f}:{int(first % 60):02d} ({found[0].probability:.0%})"
        )
        return found

    for _ in range(20):
        page.keyboard.press("ArrowRight")
    second = offered(200)[1].position
    page.keyboard.press("2")
    assert page.evaluate("media.currentTime") == pytest.approx(second, abs=0.01)
    first = offered(second, last_jump=(200, second))[0].position
    page.locator("#timeline button").first.click()
    assert page.evaluate("media.currentTime") == pytest.approx(first, abs=0.01)
