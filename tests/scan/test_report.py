import os
import re
import xml.dom.minidom

import polars as pl

from salfast import io
from salfast.scan import Feature, report, scan

import clips


def names(page):
    return page.locator("#rows td:first-child").all_inner_texts()


def test_the_report_shows_every_recording(archive, out, browse):
    (archive / "empty.mp4").touch()
    clips.cut(archive / "bob/Camera.MKV", 0.7)
    page = browse(scan(archive, out, names=True).report)
    assert names(page) == ["ann/screen.mp4", "bob/Camera.MKV", "bob/screen.mp4", "empty.mp4"]
    assert page.locator("#rows .flaw").all_inner_texts() == ["cut off", "failed"]
    assert page.locator("section").count() == 3
    assert page.evaluate("[...document.images].filter(i => i.naturalWidth > 0).length") >= 6
    assert "taking every frame" in page.inner_text("body")
    assert str(archive) not in page.content()

    page.get_by_role("button", name="Frames").press("Enter")
    page.get_by_role("button", name="Frames").press("Enter")
    assert (names(page)[0], names(page)[-1]) == ("bob/screen.mp4", "empty.mp4")
    page.fill("#filter", "BOB cut")
    assert names(page) == ["bob/Camera.MKV"]
    with page.expect_download() as download:
        page.get_by_text("plot as SVG").first.click()
    saved = download.value.path().read_bytes()
    assert saved == (out / "report" / download.value.suggested_filename).read_bytes()
    assert xml.dom.minidom.parseString(saved).documentElement.tagName == "svg"


def test_pseudonyms_are_the_default_and_stay(archive, out):
    def shared():
        files = [out / "report.html", *(out / "report").iterdir()]
        return "".join(path.name + path.read_text("utf-8") for path in files)

    scan(archive, out, names=True)
    assert "bob/screen" in shared()
    scan(archive, out)
    assert not re.search("screen.mp4|Camera|screen-", shared())
    before = dict(pl.read_csv(out / "pseudonyms.csv").rows())
    assert list(before) == ["Recording 1", "Recording 2", "Recording 3"]
    assert str(archive / "ann/screen.mp4") in before.values()
    clips.write(archive / "aaron.mp4", clips.moving(5))
    scan(archive, out)
    after = dict(io.read_results(out, "pseudonyms").rows())
    assert after == before | {"Recording 4": str(archive / "aaron.mp4")}


def test_neither_the_order_nor_a_failure_gives_a_name_away(archive, out, browse):
    def fail(frame):
        raise OSError(f"{archive}/pupil00.mp4 is away")

    for number in range(20):
        os.link(archive / "ann/screen.mp4", archive / f"pupil{number:02d}.mp4")
    page = browse(scan(archive, out, features=[Feature("f", {"f": float}, fail)]).report)
    assert names(page) == [f"Recording {number}" for number in range(1, 24)]
    assert "pupil" not in page.content()
    assert not io.read_results(out, "pseudonyms")["name"].is_sorted()


def test_names_stay_text(archive, out, browse):
    folder = archive / "<"
    folder.mkdir()
    name = "script><img src=x onerror=alert(1)>\"'{{7*7}}&amp;.mp4"
    (archive / "ann/screen.mp4").rename(folder / name)
    page = browse(scan(archive, out, names=True).report)
    assert names(page)[0] == page.locator("h3").first.inner_text() == f"</{name}"


def test_many_recordings_go_on_pages(archive, out, browse, monkeypatch):
    monkeypatch.setattr(report, "PAGE_RECORDINGS", 25)
    scan(archive, out, features="difference")
    for number in range(57):
        os.link(archive / "ann/screen.mp4", archive / f"copy{number:02d}.mp4")
    page = browse(scan(archive, out, features="difference", names=True).report)
    assert [path.suffix for path in (out / "report").iterdir()] == [".html"] * 3
    assert (len(names(page)), page.locator("section").count()) == (50, 0)
    page.click("#next")
    assert page.inner_text("#shown") == "51–60 of 60"
    page.get_by_role("link", name="copy56.mp4").click()
    assert page.inner_text(":target h3") == "copy56.mp4"
    page.get_by_role("link", name="Back to the overview").click()
    assert page.inner_text("h1") == "Scan of recordings"
