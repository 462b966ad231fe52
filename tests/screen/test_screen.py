import json
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from salfast import imagesearch, io
from salfast.errors import InputError, OptionError, OutputError
from salfast.io.images import decode_image
from salfast.nets import LayoutNet
from salfast.screen import (
    MOTION_MEASURES,
    PAPER_MEASURES,
    blacklist,
    pages,
    screen,
    seeing,
    simulate,
)

import clips
import toy_nets

near = lambda value: pytest.approx(value, abs=2e-3)  # noqa: E731


def only(out, table="participants"):
    (row,) = io.read_results(out, table).to_dicts()
    return row


def test_measures_by_hand(run, study, out):
    outcome = run(study, timeline=study / "timeline.csv", blacklist="google")
    assert (outcome.failed, outcome.notes) == ({}, {})
    row = only(out)
    assert (row["participant"], row["filtered"], row["visits"]) == ("p1", True, 3)
    assert (row["seconds"], row["navigation_seconds"]) == (7 + 9 + 5, 7)
    assert row["share_text"] == near((7 * 0.5 + 5 * 0.5) / 21)
    assert row["share_heading"] == near(5 * 0.25 / 21)
    assert row["share_list"] == near(0)
    # The narrow image counts for the share, and not for size or type.
    assert row["share_image"] == near((7 * 0.2 + 9 * 0.225) / 21)
    assert row["image_size"] == near((7 * 0.2 + 9 * 0.1) / 21)
    assert (row["type_red"], row["type_green"]) == (near(16 / 25), near(9 / 25))
    assert (row["image_seconds"], row["reading_seconds"], row["video_seconds"]) == (25, 10, 0)

    visits = io.read_results(out, "visits")
    assert visits["start"].to_list() == [0, 4, 11, 14, 23]
    assert visits["use"].to_list() == ["navigation", "learning"] * 2 + ["learning"]
    assert visits["type_red"].to_list() == [None, near(1), None, near(0.5), None]
    images = io.read_results(out, "images").select("start", "end", "left", "type")
    assert images.rows() == [(4, 11, 192, "red"), (14, 23, 0, "green"), (14, 23, 96, "red")]
    recording = only(out, "recordings")
    assert (recording["offset"], recording["offset_source"]) == (1000, "estimated")
    assert recording["frames_analysed"] == 5


def test_without_a_timeline_visits_come_from_the_video(run, study, out):
    run(study, blacklist="google")
    assert (only(out)["filtered"], only(out)["seconds"], only(out)["page_changes"]) == (
        False,
        28,
        4,
    )
    assert io.read_results(out, "visits")["start"].to_list() == [0, 4, 11, 14, 23]
    assert "Unfiltered" in (out / "report.html").read_text()


def test_other_settings_do_not_run_the_nets_again(run, study, out, monkeypatch):
    options = {"timeline": study / "timeline.csv", "blacklist": ["google"]}
    run(study, **options)
    assert run(study, **options).skipped
    monkeypatch.setattr(seeing, "watch", None)
    assert run(study, **options | {"blacklist": ["google", "C.example"]}).done
    assert only(out)["seconds"] == 16
    text = (study / "timeline.csv").read_text()
    (study / "timeline.csv").write_text(text.replace("a.example", "google.de"))
    assert run(study, **options).done
    assert only(out)["seconds"] == 14
    assert run(study, **options, crop="0,0,160,192").failed  # this does need them


@pytest.mark.parametrize(("offset", "source"), [(1000.4, "confirmed"), (995, "contradicted")])
def test_a_given_offset_is_checked(run, study, out, offset, source):
    outcome = run(study, timeline=study / "timeline.csv", offset=offset)
    row = only(out, "recordings")
    assert (row["offset"], row["offset_source"], row["offset_estimate"]) == (offset, source, 1000)
    assert ("changed by +5.0 s" in str(outcome.notes)) == (source == "contradicted")


def test_a_clock_that_cannot_be_set(run, study, out):
    def with_times(*times, **options):
        timeline = pl.DataFrame({"time": times, "url": ["a", "b"]})
        outcome = run(study, timeline=timeline, **options)
        return str(outcome.failed or outcome.notes)

    assert "0 was assumed" in with_times(2, 9)
    assert io.read_results(out)["use"].to_list() == ["no page"] * 2 + ["learning"] * 26
    assert "does not overlap it, and starts 1:40 after" in with_times(100, 109)
    assert "give the time of its first frame" in with_times(1.7e9, 1.7e9 + 9)
    assert with_times(1.7e9, 1.7e9 + 9, offset=1.7e9) == "{}"


MANIFESTS = [
    'recording,participant,timeline,offset,start,end,crop\np1.mp4,007,timeline.csv,1000,4,14,"0,0,160,192"',
    "\ufeffMy study\r\n\r\nVideo;Subject;Log;Clock offset;Task start;Task end;Crop\r\n"
    "P1.MP4;007;.\\timeline.csv;1000,0;0:04;0:00:14;160x192+0+0\r\n;;;;;;\r\n",
    "file\tid\ttimeline\tstart\tend\tcrop\nstudy/p1\t007\ttimeline.csv\t4\t14\t160:192:0:0",
]


@pytest.mark.parametrize("text", MANIFESTS)
def test_manifests_as_people_save_them(run, study, out, text):
    (study / "manifest.csv").write_text(text, "utf-8", newline="")
    (study / "barred.txt").write_text('# navigation\r\n"GOOGLE",\r\n\r\n*adblock*\r\n')
    run(study, manifest=study / "manifest.csv", blacklist=str(study / "barred.txt"))
    row = only(out)
    assert (row["participant"], row["seconds"], row["navigation_seconds"]) == ("007", 7, 3)
    assert (row["share_text"], row["type_red"], row["image_size"]) == (near(1), None, 0)


def test_dates_and_a_log_of_several_people(run, study, out):
    shutil.copy(study / "p1.mp4", study / "p2.mp4")
    log = pl.read_csv(study / "timeline.csv").with_columns(
        time=pl.from_epoch((pl.col("time") + 1.7e9) * 1000, "ms")
    )
    pl.concat(
        [log.with_columns(user=pl.lit("P1")), log[:2].with_columns(user=pl.lit("p2"))]
    ).write_csv(study / "log.csv")
    first, start = (
        datetime.fromtimestamp(1.7e9 + s, UTC).replace(tzinfo=None) for s in (1000, 1014)
    )
    manifest = pd.DataFrame(
        {"recording": [study / "p1.mp4", study / "p2.mp4"], "offset": [None, first], "start": start}
    )
    manifest["recording"] = manifest["recording"].astype(str)
    outcome = run(None, manifest=manifest, timeline=study / "log.csv")
    assert outcome.failed == {}
    assert io.read_results(out, "participants").select("seconds", "visits").rows() == [
        (14, 2),
        (14, 1),
    ]


def test_recordings_of_one_participant_add_up_and_namesakes_do_not(run, study, out, caplog):
    for name in ("a", "b", "c"):
        (study / name).mkdir()
        shutil.copy(study / "p1.mp4", study / name / "screen.mp4")
    manifest = study / "manifest.csv"
    manifest.write_text(
        "recording,participant,start,end\np1.mp4,x,4,11\na/screen.mp4,x,14,17\nlost.mp4,y,,"
    )
    run(study, manifest=manifest)
    assert "'lost.mp4' is not among" in caplog.text
    rows = io.read_results(out, "participants")
    assert rows["participant"].to_list() == ["b/screen", "c/screen", "x"]
    assert rows.select("recordings", "seconds", "share_text", "type_red").row(2) == (
        2,
        10,
        near(0.35),
        near(10 / 13),
    )
    manifest.write_text("recording,participant\nscreen.mp4,x")
    with pytest.raises(InputError, match=r"'screen\.mp4' could be .* add its folder"):
        run(study, manifest=manifest)


def test_one_bad_input_fails_alone(run, study, out):
    for name in ("crop", "log", "task"):
        shutil.copy(study / "p1.mp4", study / f"{name}.mp4")
    (study / "junk.mp4").write_text("junk")
    (study / "m.csv").write_text(
        "recording,crop,timeline,start\ncrop.mp4,9 9 320 9,,\nlog.mp4,,no.csv,\ntask.mp4,,,99\n"
    )
    outcome = run(study, manifest=study / "m.csv")
    assert outcome.done == [str(study / "p1.mp4")]
    causes = {path.rpartition("/")[2]: cause for path, cause in outcome.failed.items()}
    assert "does not fit its 320x192" in causes["crop.mp4"]
    assert causes["log.mp4"] == f"{study / 'no.csv'}: no such file or directory"
    assert "holds none of its 28 s" in causes["task.mp4"]
    assert len(causes) == 4
    assert str(study) not in outcome.report.read_text()
    assert run(study / "junk.mp4", out=out / "other").failed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("recording,crop\np1.mp4,top half", "the row of 'p1.mp4': crop: expected left"),
        ("recording,start\np1.mp4,soon", "row 2: 'soon' in 'start' is not seconds"),
        ("recording,participant\np1.mp4,a\np1.mp4,b", "differ in 'participant'"),
        ("recording,participant\np1.mp4,a\n./p1.mp4,b", "are one recording"),
        ("recording,start_sec\np1.mp4,4", "is 'start_sec' the start"),
        ('recording,end\np1.mp4,"1,250"', "a decimal or a thousands comma"),
        ("who,what\na,b", "no recording column"),
    ],
)
def test_bad_manifests(run, study, out, text, cause):
    (study / "m.csv").write_text(text)
    with pytest.raises(InputError, match=f"m.csv: .*{cause}"):
        run(study, manifest=study / "m.csv")
    assert not out.exists()


def test_nothing_outside_the_task_is_stored(run, study, out):
    manifest = pl.DataFrame({"recording": "p1.mp4", "start time": 4, "end time": 11})
    run(study, manifest=manifest, timeline=study / "timeline.csv")
    tables = [pl.read_parquet(path) for path in out.rglob("*.parquet")]
    assert {time for t in tables if "jpeg" in t for time in t["time"]} == {6, 7, 8}
    assert {url for t in tables if "url" in t for url in t["url"]} == {None, "https://a.example/"}


def test_the_users_own_files_are_not_overwritten(run, study):
    (study / "participants.csv").write_text("scores")
    with pytest.raises(OutputError, match=r"participants\.csv: is not salfast's"):
        run(study, out=study, format="csv")
    assert (study / "participants.csv").read_text() == "scores"


def test_a_renamed_recording_counts_once(run, study, out):
    for name in ("p1.mp4", "new.mp4"):
        (study / "p1.mp4").rename(study / name)
        run(study, manifest=pl.DataFrame({"recording": name, "participant": "a"}))
    assert only(out)["seconds"] == 28


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "bing.com  # search\nmaps/@52.3,9.7,5\n*google.*/search*"),
        ("a.lst", "bing.com maps/@52.3,9.7,5, google.*/search"),
        ("a.csv", 'Barred\nkind;URL;n\nx;bing.com;1\ny;"maps/@52.3,9.7,5";2\nz;google.*/search;3'),
    ],
)
def test_blacklists(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    pieces = blacklist.read_blacklist(str(tmp_path / name), None)
    assert pieces == ["bing.com", "google.*/search", "maps/@52.3,9.7,5"]
    urls = "Google.de/search?q=a", "googlexde/search"
    assert [[*blacklist.matching(url, pieces)] for url in urls] == [[pieces[1]], []]
    assert blacklist.read_blacklist(blacklist.as_items(pieces), None) == pieces


def test_image_search_takes_the_regions(run, study, out, tmp_path):
    run(study, crop="64,0,256,192")
    name = imagesearch.index(out, tmp_path / "index").done
    (name,) = (each for each in name if " 4 s" in each)
    jpeg = imagesearch.Collection(tmp_path / "index").thumbnail(name)
    colour = np.median(decode_image(BytesIO(jpeg), ""), axis=(0, 1))
    assert colour == pytest.approx(toy_nets.TYPES["red"], abs=6)


def test_bad_options(run, study):
    for options in (
        {"crop": "1,2,3"},
        {"crop": (0, 0, 0, 5)},
        {"offset": np.nan},
        {"device": "gpu"},
    ):
        with pytest.raises(OptionError, match=next(iter(options))):
            run(study, **options)
    with pytest.raises(InputError, match=r"blacklist\.txt: no such file"):
        run(study, blacklist="blacklist.txt")


def test_shards_workers_and_the_command_agree(run, study, out, tmp_path):
    for seed in range(2):
        clips.write(study / f"other{seed}.mp4", clips.moving(40, seed=seed), rate=10)
    assert run(study, shard="1/2").report is None
    assert run(study, shard="0/2").report
    nets = [f"--{k.replace('_', '-')}={v}" for k, v in toy_nets.both(tmp_path).items()]
    command = [
        "-m",
        "salfast",
        "screen",
        study,
        "--out",
        out / "b",
        "--format=csv",
        "--json",
        *nets,
    ]
    done = subprocess.run([sys.executable, *command], capture_output=True, check=True)
    assert len(json.loads(done.stdout)["done"]) == 3
    for table in ("frames", "visits", "participants"):
        assert_frame_equal(io.read_results(out, table), io.read_results(out / "b", table))
        assert len(pl.read_csv(out / "b" / f"{table}.csv")) == len(io.read_results(out, table))


def test_report(run, study, out, browse):
    hostile = "=<img src=x onerror=alert(1)>"
    manifest = pl.DataFrame({"recording": "p1.mp4", "participant": hostile})
    options = {"timeline": study / "timeline.csv", "blacklist": ["google", "</p>"]}
    options |= {"manifest": manifest, "type_classes": ["<b>", "&"]}
    page = browse(run(study, **options).report)
    assert page.locator("td").first.inner_text() == "Participant 1"
    assert "onerror" not in page.content()
    assert "p1.mp4" not in page.content()
    page = browse(run(study, names=True, format="csv", **options).report)
    assert pl.read_csv(out / "participants.csv")["participant"][0] == f"'{hostile}"
    assert page.locator("td").first.inner_text() == hostile
    assert page.locator("th", has_text="<b>").count() == 1
    assert "none of: </p>, google." in page.inner_text("body")
    assert page.locator(".frames img").count() == 6
    assert "No URL contains these pieces of the blacklist: </p>." in page.inner_text(".notes")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    times = [int(text.split(" · ")[1][2:]) for text in page.locator("figcaption").all_inner_texts()]
    assert not {*range(6), *range(9, 16)}.intersection(times)  # navigation, or next to it


def test_participants_are_listed_by_pseudonym(run, tmp_path):
    files = [clips.write(tmp_path / f"{name}.mp4", [toy_nets.page()]) for name in "abcdef"]
    numbers = re.findall(r">Participant (\d)</td>", run(files, workers=1).report.read_text("utf-8"))
    assert numbers == [*"123456"] * 3


def test_results_of_format_1():
    folder = Path(__file__).parents[1] / "samples" / "screen-1"
    assert only(folder)["share_text"] == near(0.5)
    assert io.read_results(folder, "visits")["use"].to_list() == ["navigation", "learning"]
    assert io.read_results(folder, "images")["type"].to_list() == ["red"]
    assert len(io.read_results(folder)) == only(folder, "recordings")["frames"] == 4


def test_odd_recordings(run, data, out):
    assert run(data / "video/derived", crop="0,0,200,180").failed == {}
    assert io.read_results(out, "participants")["seconds"].to_list() == [4, 4, 4]


def test_real_recordings_with_the_shipped_nets(data, out):
    path = data / "video/wikipedia_chrome.mp4"
    screen(path, out)
    assert {*PAPER_MEASURES, *MOTION_MEASURES} < set(only(out))
    net, frames = LayoutNet(), io.read_results(out)
    plain = [
        np.bincount(net.predict(rgb).ravel(), minlength=6) / rgb[..., 0].size
        for _, rgb in io.read_frames(path, 1)
    ]
    np.testing.assert_allclose(frames.select(PAPER_MEASURES[:6]).to_numpy(), plain, atol=0.005)
    assert frames["share_text"][-1] > 0.02
    assert frames["activity"][-1] == "reading"
    assert only(out)["video_seconds"] == 0


@pytest.mark.skipif(not pages.browser(), reason="Chromium is not installed")
def test_simulated_browsing_from_pages_to_measures(tmp_path, out):
    site = simulate.site(tmp_path, 5)
    visits = simulate.session(site, 70, seed=3, pace=3, rate=5)
    path = clips.write(
        tmp_path / "a.mp4", simulate.frames(visits, 5), rate=5, options={"preset": "veryfast"}
    )
    screen(path, out, timeline=simulate.timeline(visits, 1.7e9))
    assert only(out, "recordings")["offset"] == pytest.approx(1.7e9, abs=0.6)
    row, watched = only(out), sum(visit.seconds for visit in visits if visit.video)
    assert row["visits"] == len(visits) == row["page_changes"] + 1
    assert watched > 8
    assert row["video_seconds"] == pytest.approx(watched, abs=4)
    scrolled = sum(abs(step) for visit in visits for _, step in visit.scrolls) / 800
    assert row["scroll_distance"] == pytest.approx(scrolled, rel=0.1)
