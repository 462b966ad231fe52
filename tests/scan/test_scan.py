import io as bytes_io
import itertools
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from PIL import Image
from polars.testing import assert_frame_equal

from salfast import io
from salfast.errors import OptionError
from salfast.scan import Feature, recording, scan, tables

import clips
import naive


@pytest.mark.parametrize("fps", [None, 4, 60])
@pytest.mark.parametrize("turn", [0, 90])
def test_every_column_against_the_naive_kernels(tmp_path, out, fps, turn):
    path = clips.write(
        tmp_path / "a.mp4", clips.moving(12), prepare=lambda s: s.set_display_rotation(turn)
    )
    scan(path, out, fps=fps)
    table = io.read_results(out)
    luma = np.stack([frame.luma for frame in io.Recording(path, fps)])
    times, pictures = zip(*io.read_frames(path, fps), strict=True)
    assert table["recording"].unique().to_list() == [str(path)]
    assert table["time"].to_list() == list(times)
    assert table.row(0)[2:8] == (None,) * 6
    np.testing.assert_allclose(table["difference"][1:], naive.frame_difference(luma, True))
    shares, boxes = naive.changed_pixels(luma, 16, True)
    assert table["changed"][1:].to_list() == shares
    assert table[1:].select("^changed_.*$").fill_null(0).to_numpy().tolist() == boxes
    for row in (0, 1, len(table) - 1):
        colour = naive.hsv_histogram(pictures[row], (8, 4, 4)).ravel() / luma[0].size
        np.testing.assert_allclose(table["colour"][row], colour, 1e-6)
        p = naive.cooccurrence(luma[row], 32, (0, 1), True)
        p, (i, j) = p / p.sum(), np.indices(p.shape)
        texture = -(p[p > 0] * np.log2(p[p > 0])).sum(), (p**2).sum(), (p * (i - j) ** 2).sum()
        assert table.select("^texture_.*$").row(row) == pytest.approx(texture)


@pytest.mark.parametrize(
    ("codec", "pix_fmt"),
    [("libx264", "yuv420p"), ("libx264", "yuvj420p"), ("libx264", "yuv444p10le"), ("png", "rgb24")],
)
def test_difference_is_on_the_full_range_scale(tmp_path, out, codec, pix_fmt):
    frames = map(clips.flat, [0, 255, 155])
    scan(clips.write(tmp_path / "a.mov", frames, codec, pix_fmt=pix_fmt), out)
    assert io.read_results(out)["difference"][1:].to_list() == pytest.approx([255, 100], abs=1.1)


def test_a_change_of_colour_alone_is_not_taken_for_a_repeat(tmp_path, out):
    frames = map(clips.flat, [(255, 0, 0), (0, 129, 0)])  # equally bright
    scan(clips.write(tmp_path / "a.mp4", frames, options={"qp": "0"}), out)
    table = io.read_results(out)
    assert table["difference"][1] == 0
    assert table["colour"].arr.arg_max().to_list() == [15, 46]


def test_segments_and_key_frames(tmp_path, out):
    frames = [clips.flat(30)] * 50 + [clips.flat(200)] * 40 + list(clips.moving(30))
    scan(clips.write(tmp_path / "a.mp4", frames), out, features="difference")
    assert io.read_results(out, "segments").drop("recording").rows() == [
        (0, 2, "still", False, 1.96),
        (2, 3.6, "still", True, 3.56),
        (3.6, pytest.approx(4.8), "moving", True, 4.76),
    ]
    pictures = io.read_results(out, "key_frames")
    assert pictures["time"].to_list() == [1.96, 3.56, 4.76]
    shades = [np.mean(Image.open(bytes_io.BytesIO(jpeg))) for jpeg in pictures["jpeg"][:2]]
    assert shades == pytest.approx([30, 200], abs=2)
    summary = io.read_results(out, "recordings").row(0, named=True)
    assert (summary["frames"], summary["cuts"], summary["still_share"]) == (
        120,
        2,
        pytest.approx(0.75),
    )


@pytest.mark.parametrize("fps", [None, 1])
def test_a_single_tiny_frame(tmp_path, out, fps):
    path = clips.write(tmp_path / "a.mov", [clips.flat(9, 1, 1)], "png", pix_fmt="rgb24")
    assert scan(path, out, fps=fps).done == [str(path)]
    assert io.read_results(out).select("time", "difference", "texture_energy").rows() == [
        (0, None, None)
    ]
    assert len(io.read_results(out, "segments")) == 1


def test_long_tables_come_in_parts_that_join_up(tmp_path, monkeypatch):
    frames = [clips.flat(40 * (i // 32)) for i in range(192)]
    path = clips.write(tmp_path / "a.mp4", frames)
    scan(path, tmp_path / "whole")
    monkeypatch.setattr(recording, "PART_ROWS", 64)
    monkeypatch.setattr(tables, "PART_ROWS", 16)
    scan(path, tmp_path / "parts")
    assert len(list(tmp_path.glob("parts/results/*/*/*.parquet"))) == 9
    for table in ("frames", "segments", "key_frames", "recordings"):
        assert_frame_equal(
            *(io.read_results(tmp_path / name, table) for name in ("whole", "parts"))
        )
    assert len({path.read_bytes() for path in tmp_path.glob("*/report/*.svg")}) == 1


def test_choosing_features(archive, out):
    scan(archive, out, features=" Texture, difference")
    columns = [
        "recording",
        "time",
        "difference",
        "texture_entropy",
        "texture_energy",
        "texture_contrast",
    ]
    assert io.read_results(out).columns == columns
    assert len(scan(archive, out, features=["difference", "texture"]).skipped) == 3
    for bad in (
        "hue",
        "",
        [],
        [Feature("mine", {"time": float}, len)],
        [Feature("changed", {}, len)],
    ):
        with pytest.raises(OptionError, match="features"):
            scan(archive, out, features=bad)


def test_own_features_run_in_workers_with_fresh_state(archive, out):
    class Counter:
        count = 0

        def __call__(self, frame):
            print("this must not disturb the worker's pipe")
            self.count += 1
            return self.count, frame.rgb[0, 0, 0] if self.count > 1 else None

    mine = Feature("mine", {"number": int, "red": pl.UInt8}, Counter(), every_frame=True)
    scan(archive, out, features=[mine], fps=50, workers=1)
    for (path,), table in io.read_results(out).group_by("recording"):
        assert table["number"].to_list() == list(range(1, len(table) + 1))
        reds = [rgb[0, 0, 0] for _, rgb in io.read_frames(path, 50)]
        assert table["red"].to_list() == [None, *reds[1:]]


def test_a_script_needs_no_main_guard(archive, out, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"import salfast\nprint(len(salfast.scan.scan({str(archive)!r}, {str(out)!r}).done))"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "3\n"


def test_real_recordings(data, real_recordings, tmp_path):
    outcome = scan(data / "video", tmp_path / "all")
    assert (outcome.done, outcome.other_files) == (sorted(map(str, real_recordings)), 3)
    frames, segments = (io.read_results(tmp_path / "all", name) for name in ("frames", "segments"))

    def of(table, name):
        return table.filter(pl.col("recording").str.ends_with(name))

    counts = {
        "chrome.mp4": 318,
        "android.mp4": 120,
        "nightly.webm": 240,
        "_5.mp4": 4361,
        ".gif": 45,
    }
    assert {name: len(of(frames, name)) for name in counts} == counts
    assert of(segments, "_5.mp4").filter("cut")["start"].to_list() == [
        pytest.approx(114.381, abs=1e-3)
    ]
    assert not of(segments, "detection.mp4")["cut"].any()
    assert of(segments, "chrome.mp4")["kind"][-1] == "still"
    assert of(frames, "reschange.webm")["difference"][20] < 3  # a new size is no new picture

    # One input alone gets all the cores as threads.
    for path in itertools.islice(real_recordings, 4):
        scan(path, tmp_path / path.name)
        assert_frame_equal(
            io.read_results(tmp_path / path.name), of(frames, path.name), check_exact=True
        )
