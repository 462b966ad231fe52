import json
import os
import pty
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from salfast import io
from salfast.cli import output
from salfast.scan import scan

import clips


def command(*arguments):
    return [sys.executable, "-m", "salfast", *map(str, arguments)]


def salfast(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def complaints(done):
    return [line for line in done.stderr.splitlines() if " inputs, " not in line]


def test_doctor():
    done = salfast("doctor")
    assert done.returncode == 0
    for word in ("instruction set", "threads", "H.264", "GPU", "check baseline   ok"):
        assert word in done.stdout
    found = json.loads(
        salfast("doctor", "--json", env=os.environ | {"SALFAST_ISA": "baseline"}).stdout
    )
    assert (found["isa"], found["healthy"]) == ("baseline", True)


def test_help_loads_no_heavy_library():
    code = "import sys, salfast.cli; print(*{'numpy', 'av', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
    assert "--shard" in salfast("scan", "--help").stdout


def test_bad_inputs_get_a_line_each_and_the_rest_finish(archive, out):
    (archive / "empty.mp4").touch()
    (archive / "words.mp4").write_text("words " * 100)
    (archive / "notes.txt").touch()
    clips.cut(archive / "bob/Camera.MKV", 0.7)
    done = salfast("scan", archive, archive / "gone.mp4", "--out", out, "--fps", 5)
    assert done.returncode == 1
    assert done.stdout.splitlines()[0] == "3 done, 3 failed, 1 other file skipped"
    assert [line.split(": ")[:2] for line in sorted(complaints(done))] == [
        *(["error", str(archive / name)] for name in ("empty.mp4", "gone.mp4", "words.mp4")),
        ["warning", str(archive / "bob/Camera.MKV")],
    ]


def test_output_is_valid_whatever_the_values_and_the_code_page(capsys):
    output.print_json({"table": pl.DataFrame({"x": [float("nan")]}), "path": Path("a")})
    output.complain("error", "a\x1b[2J\nb")
    assert capsys.readouterr() == (
        '{"table": [{"x": null}], "path": "a"}\n',
        "error: a\\x1b[2J\\nb\n",
    )
    done = salfast("trajectories", "--help", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, "--workers" in done.stdout) == (0, True)


def test_json(archive, out):
    done = salfast("scan", archive / "*/screen.mp4", "--out", out, "--json")
    outcome = json.loads(done.stdout)
    assert (done.returncode, len(outcome["done"]), outcome["failed"]) == (0, 2, {})
    assert Path(outcome["report"]).is_file()


@pytest.mark.parametrize(
    "option", ["--fps=0", "--features=hue", "--shard=2/2", "--workers=0", "--format=xls"]
)
def test_bad_options_are_one_line(archive, out, option):
    done = salfast("scan", archive, "--out", out, option)
    assert (done.returncode, len(done.stderr.splitlines()), out.exists()) == (2, 1, False)


def test_an_unwritable_folder(archive):
    done = salfast("scan", archive, "--out", archive / "ann/screen.mp4/out")
    assert done.returncode == 1
    assert (
        done.stderr
        == f"error: {archive}/ann/screen.mp4/out: cannot write results: not a directory\n"
    )


@pytest.mark.filterwarnings("ignore::salfast.errors.SalfastWarning")
@pytest.mark.parametrize(("limit", "format"), [(3000, "csv"), (40_000, "csv"), (15_000, "parquet")])
def test_a_full_disk_leaves_nothing_half_written(archive, out, limit, format):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = salfast("scan", archive, "--out", out, "--format", format, preexec_fn=fill_up)
    assert (done.returncode, len(complaints(done))) == (1, 1), done.stderr
    assert "cannot write results" in done.stderr
    assert not (out / f"frames.{format}").exists()
    assert not [path for path in (out / ".drafts").rglob("*") if path.stat().st_size == limit]
    assert len(io.read_results(out)) in (0, 30, 40, 50, 70, 80, 90, 120)
    assert salfast("scan", archive, "--out", out).returncode == 0
    assert len(io.read_results(out)) == 120


@pytest.fixture
def long_archive(tmp_path):
    (tmp_path / "long").mkdir()
    first = clips.write(tmp_path / "long/0.mp4", clips.moving(250, 192, 256))
    for number in range(1, 12):
        os.link(first, tmp_path / f"long/{number}.mp4")
    return tmp_path / "long"


def start(source, out, results):
    """A running scan that has committed at least this many results."""
    process = subprocess.Popen(
        command("scan", source, "--out", out),
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(list(out.glob("results/*/*"))) < results and process.poll() is None:
        time.sleep(0.002)
    return process


@pytest.mark.parametrize("kills", [4, pytest.param(40, marks=pytest.mark.slow)])
def test_kill_9_at_any_moment(long_archive, tmp_path, kills):
    scan(long_archive, tmp_path / "undisturbed")
    rng = random.Random(0)
    for turn in range(kills):
        out = tmp_path / f"out{turn}"
        process = start(long_archive, out, results=turn * 4 % 13)
        time.sleep(rng.uniform(0, 0.05 if turn * 4 % 13 else 0.6))
        process.kill()
        process.communicate(timeout=10)  # returns once the workers too have let go of the pipe
        finished = len(list(out.glob("results/*/*")))
        outcome = scan(long_archive, out)
        assert (len(outcome.skipped), len(outcome.done)) == (finished, 12 - finished)
        for table in ("frames", "segments", "recordings"):
            assert_frame_equal(
                io.read_results(out, table), io.read_results(tmp_path / "undisturbed", table)
            )
        assert outcome.report.read_bytes() == (tmp_path / "undisturbed/report.html").read_bytes()
        assert [path for path in (out / ".drafts").iterdir() if path.is_dir()] == []


def test_ctrl_c(long_archive, out):
    process = start(long_archive, out, results=1)
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=10)
    assert (process.returncode, b"Traceback" in errors) == (130, False)


def test_two_jobs_on_the_same_work_both_succeed(long_archive, out):
    jobs = [start(long_archive, out, results=0) for _ in range(2)]
    assert [job.communicate(timeout=120) and job.returncode for job in jobs] == [0, 0]
    assert len(io.read_results(out)) == 12 * 250


def test_a_terminal_gets_a_bar_with_time_left(long_archive, out):
    (long_archive / "[bold]x.mp4").touch()
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command("scan", long_archive, "--out", out), stderr=terminal, env=environment
    ):
        os.close(terminal)
        shown = b""
        with (
            open(screen, "rb", buffering=0) as pipe,
            pytest.raises(OSError),
        ):  # the end of a terminal
            while True:
                shown += pipe.read(4096)
    assert b" left" in shown
    assert b"[bold]x.mp4: the file is empty" in shown
