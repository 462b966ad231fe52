"""What a rerun skips and redoes, through `scan`."""

import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

from salfast import io, kernels
from salfast.errors import OptionError
from salfast.scan import Feature, scan

import clips


def counts(out):
    table = io.read_results(out).group_by("recording", maintain_order=True).len()
    return {"/".join(Path(path).parts[-3:]): count for path, count in table.rows()}


COUNTS = {"archive/ann/screen.mp4": 30, "archive/bob/Camera.MKV": 50, "archive/bob/screen.mp4": 40}


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_rerun_does_and_writes_nothing(archive, out):
    assert len(scan(archive, out).done) == 3
    before = snapshot(out)
    for source, skipped in [(archive, 3), (archive / "bob", 2), (archive / "ann/screen.mp4", 1)]:
        outcome = scan(source, out)
        assert (outcome.done, len(outcome.skipped)) == ([], skipped)
    assert (snapshot(out), counts(out)) == (before, COUNTS)


def test_a_changed_input_is_redone_and_replaces_its_rows(archive, out):
    scan(archive, out)
    path = clips.write(archive / "ann/screen.mp4", clips.moving(7))
    assert scan(archive, out).done == [str(path)]
    assert counts(out) == COUNTS | {"archive/ann/screen.mp4": 7}


def test_the_latest_parameters_count_and_earlier_results_are_kept(archive, out):
    scan(archive, out)
    assert len(scan(archive / "bob", out, fps=1, features="difference").done) == 2
    assert list(counts(out).values()) == [30, 2, 2]
    assert io.read_results(out)["colour"].null_count() == 4
    assert scan(archive, out).done == []
    assert counts(out) == COUNTS


@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_results_survive_a_move(archive, out, tmp_path, transfer):
    scan(archive, out)
    moved = Path(transfer(archive, tmp_path / "mount"))
    for path in moved.rglob("*.*"):  # some file systems keep whole seconds only
        os.utime(path, (0, int(path.stat().st_mtime)))
    elsewhere = out.rename(tmp_path / "results [2]")
    assert scan(moved, elsewhere).done == []
    assert counts(elsewhere) == {k.replace("archive", "mount"): n for k, n in COUNTS.items()}


@pytest.mark.parametrize("together", [True, False])
def test_one_name_size_and_time_do_not_collide(tmp_path, out, together):
    paths = []
    for step in (10, 20):
        (tmp_path / str(step)).mkdir()
        frames = map(clips.flat, (100, 100 + step))
        paths.append(clips.write(tmp_path / str(step) / "a.y4m", frames, "rawvideo"))
        os.utime(paths[-1], (0, 0))
    for sources in [paths] if together else paths:
        scan(sources, out)
    assert io.read_results(out)["difference"].drop_nulls().to_list() == pytest.approx(
        [10, 20], abs=1
    )


def test_exact_copies_in_one_run_are_both_listed(archive, out):
    shutil.copy2(archive / "ann/screen.mp4", archive / "bob/screen.mp4")
    scan(archive, out)
    assert list(counts(out).values()) == [30, 50, 30]


def test_results_outlive_their_inputs_and_failures_do_not(archive, out):
    (archive / "bad.mp4").write_text("not a video")
    assert list(scan(archive, out).failed) == [str(archive / "bad.mp4")]
    assert io.read_results(out, "recordings")["status"].to_list() == [
        "done",
        "failed",
        "done",
        "done",
    ]
    (archive / "bad.mp4").unlink()
    (archive / "ann/screen.mp4").unlink()
    assert len(scan([archive / "ann/screen.mp4", archive], out).failed) == 1
    assert io.read_results(out, "recordings")["status"].to_list() == ["done"] * 3


def test_shards_add_up_and_the_last_writes_the_report(archive, tmp_path):
    outcomes = [scan(archive, tmp_path / "shards", shard=(index, 2)) for index in (1, 0)]
    assert sorted(len(outcome.done) for outcome in outcomes) == [1, 2]
    assert [outcome.report is None for outcome in outcomes] == [True, False]
    scan(archive, tmp_path / "whole", workers=1)
    assert_frame_equal(io.read_results(tmp_path / "shards"), io.read_results(tmp_path / "whole"))


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "its worker died (killed)"),
        (lambda: 1 / 0, "ZeroDivisionError: division by zero"),
    ],
)
def test_one_input_fails_alone(archive, out, mishap, cause):
    fragile = Feature("f", {"x": int}, lambda frame: [mishap() if frame.time > 1.8 else 0])
    outcome = scan(archive, out, features=[fragile], workers=1)
    assert (outcome.failed, len(outcome.done)) == ({str(archive / "bob/Camera.MKV"): cause}, 2)
    outcome = scan(archive, out, features=[Feature("f", {"x": int}, lambda frame: [0])])
    assert (len(outcome.done), counts(out)) == (1, COUNTS)


def test_an_input_that_changes_while_it_is_read(archive, out):
    path = archive / "ann/screen.mp4"
    meddling = Feature("f", {"x": int}, lambda frame: [os.utime(path, (0, 0))])
    assert scan(path, out, features=[meddling]).failed == {
        str(path): "it changed while it was being read"
    }
    assert io.read_results(out).is_empty()


def test_damaged_recordings_can_be_kept(tmp_path, out):
    path = clips.scramble(clips.write(tmp_path / "a.mkv", clips.moving(100)), length=1500)
    assert "damaged" in scan(path, out).failed[str(path)]
    assert "damaged" in scan(path, out, keep_damaged=True).notes[str(path)]
    assert io.read_results(out, "recordings")["status"].to_list() == ["damaged"]


def test_threads_stay_within_the_allocation(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(kernels.runtime, "default_threads", lambda: 4)
    spy = Feature("spy", {"threads": int, "pid": int}, lambda frame: [frame.threads, os.getpid()])

    def usage(source, **options):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        scan(source, tmp_path / "out", features=[spy], **options)
        table = io.read_results(tmp_path / "out").unique("recording")
        return table["threads"].sum(), table["pid"].n_unique()

    assert usage(archive / "ann") == (4, 1)
    assert usage(archive, workers=64) == (4, 3)
    assert usage(archive, workers=1) == (3, 1)
    with pytest.raises(OptionError, match="workers"):
        scan(archive, tmp_path / "out", workers=0)


def test_progress_ends_at_one(archive, out):
    seen = []
    scan(archive, out, progress=seen.append)
    assert [p.share for p in seen] == sorted(p.share for p in seen)
    assert (seen[-1].finished, seen[-1].total, seen[-1].share, seen[-1].seconds_left) == (
        3,
        3,
        1,
        0,
    )


def test_from_inside_another_process_pool(archive, out):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert len(pool.apply(scan, (archive, out)).done) == 3
