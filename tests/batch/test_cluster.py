"""Executors, Slurm, faults and status. After a fault, a rerun gives undisturbed tables."""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from salfast import io
from salfast.batch import Slurm
from salfast.classroom import classroom
from salfast.errors import InputError, OptionError
from salfast.imagesearch import Collection, index, simulate
from salfast.scan import Feature, scan
from salfast.screen import screen
from salfast.state import status

import clips
import toy_nets

SALFAST = [sys.executable, "-m", "salfast"]


def salfast(*arguments, **options):
    return subprocess.run(
        [*SALFAST, *map(str, arguments)], capture_output=True, text=True, **options
    )


def assert_undisturbed(archive, out, **options):
    """A rerun, and then the comparison."""
    assert scan(archive, out, **options).failed == {}
    scan(archive, out.with_name("undisturbed"), **options)
    for table in ("recordings", "frames", "segments", "key_frames"):
        assert_frame_equal(
            io.read_results(out, table), io.read_results(out.with_name("undisturbed"), table)
        )


def gated(gate):
    """A feature that, in the longest recording, notes its process and waits while `gate` exists."""

    def measure(frame):
        if frame.time > 1.9 and gate.exists():
            gate.with_name("pid").write_text(f"{os.getpid()} {os.getppid()} ")
            while gate.exists():
                time.sleep(0.05)
        return [0]

    gate.touch()
    return [Feature("gated", {"x": int}, measure)]


def waiting(gate):
    path = gate.with_name("pid")
    return path.exists() and list(map(int, path.read_text().split()))


@pytest.mark.parametrize("kind", ["threads", "processes", "dask"])
def test_any_executor(archive, out, kind):
    (archive / "bad.mp4").write_text("junk")
    if kind == "dask":
        import distributed

        options = {
            "n_workers": 1,
            "threads_per_worker": 2,
            "host": "127.0.0.1",
            "dashboard_address": None,
        }
        with (
            distributed.LocalCluster(
                **options, scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}
            ) as pool,
            distributed.Client(pool) as client,
        ):
            outcome = scan(archive, out, executor=client.get_executor())
    else:
        with (
            ThreadPoolExecutor(2)
            if kind == "threads"
            else ProcessPoolExecutor(2, get_context("spawn")) as pool
        ):
            outcome = scan(archive, out, executor=pool)
    assert (len(outcome.done), outcome.report) == (3, out / "report.html")
    assert "not a video" in outcome.failed[str(archive / "bad.mp4")]
    (archive / "bad.mp4").unlink()
    assert_undisturbed(archive, out)


def test_status_while_a_worker_hangs_and_after(archive, out, tmp_path, until, monkeypatch):
    monkeypatch.setenv("SALFAST_TIMEOUT", "6")
    (archive / "bad.mp4").write_text("junk")
    features = gated(gate := tmp_path / "gate")
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(scan, archive, out, features=features, workers=2)
        until(lambda: waiting(gate))
        during = until(
            lambda: (found := status(out)).running == [str(archive / "bob/Camera.MKV")] and found
        )
        assert (during.total, during.jobs) == (4, {"running": 1})
        assert run.result().failed[str(archive / "bob/Camera.MKV")] == "it made no progress for 6 s"
    text = salfast("status", out).stdout
    assert "scan: 2 of 4 inputs done, 0 running, 2 failed, 0 missing" in text
    assert "bad.mp4: not a video" in text and "inputs an hour" in text
    for path in (gate, archive / "bad.mp4"):
        path.unlink()
    assert scan(archive, out, features=features).done == [str(archive / "bob/Camera.MKV")]
    assert_undisturbed(archive, out, features=features)


@pytest.mark.parametrize("fault", ["killed", "crash", "replaced"])
def test_a_fault_in_the_middle_of_an_input(archive, out, tmp_path, until, fault):
    features, path = gated(gate := tmp_path / "gate"), archive / "bob/Camera.MKV"
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(scan, path, out, features=features, shard="0/1")
        worker, _ = until(lambda: waiting(gate))
        if fault == "replaced":
            clips.write(tmp_path / "new.mkv", clips.moving(9)).replace(path)
        else:
            os.kill(worker, signal.SIGKILL if fault == "killed" else signal.SIGSEGV)
        gate.unlink()
        assert re.search("worker died|changed while", run.result().failed[str(path)])
    assert_undisturbed(archive, out, features=features)


def test_the_same_shard_twice_at_once(archive, out):
    jobs = [
        subprocess.Popen([*SALFAST, "scan", archive, "--out", out, "--shard", shard, "--workers=1"])
        for shard in ("0/2", "0/2", "1/2", "1/2")
    ]
    assert [job.wait() for job in jobs] == [0] * 4
    assert status(out).done == 3
    assert_undisturbed(archive, out)


def test_a_full_disk(archive, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=48k", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("a small disk cannot be mounted")
    try:
        done = salfast("scan", archive, "--out", disk / "out")
        assert done.returncode == 1
        assert done.stderr.splitlines()[-1].endswith(
            "cannot write results: no space left on device"
        )
        subprocess.run(["mount", "-o", "remount,size=9m", disk], check=True)
        assert_undisturbed(archive, disk / "out")
    finally:
        subprocess.run(["umount", disk], check=True)


def test_a_signal_ends_a_job_cleanly(tmp_path, out, until):
    clips.write(tmp_path / "a.mp4", clips.moving(2), times=[0, 80_000_000])
    command = [*SALFAST, "scan", tmp_path / "a.mp4", "--out", out, "--fps=100", "--shard=0/1"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as job:
        until(lambda: list(out.glob(".drafts/*/*.parquet")))
        os.killpg(job.pid, signal.SIGTERM)
        assert "stopped by SIGTERM" in job.stderr.read()
    found = status(out)
    assert (job.returncode, found.jobs, found.failed, found.missing) == (143, {"stopped": 1}, {}, 1)


def test_results_of_different_nets_and_back_ends_are_flagged(archive, out, tmp_path, monkeypatch):
    nets = toy_nets.both(tmp_path)
    screen(archive / "ann", out, **nets)
    assert status(out).mixed == []
    monkeypatch.setattr("salfast.screen.analysis.back_end", lambda _: {"nets": "TensorRT 11"})
    screen(archive / "bob/screen.mp4", out, **nets, type_classes=["a", "b"], layout_classes=None)
    toy_nets.nearest(
        nets["layout_net"], toy_nets.REGIONS, pool=2, classes=[*toy_nets.REGIONS], area=1024
    )
    screen(archive / "bob/Camera.MKV", out, **nets)
    lines = status(out).mixed
    assert re.fullmatch(r"layout_net: 2 with the net \w+; 1 with the net \w+", lines[0])
    assert re.fullmatch(r"nets: ONNX Runtime [\d.]+ and TensorRT 11", lines[-1])


def test_a_dry_run_writes_nothing(archive, out, tmp_path):
    found = json.loads(salfast("scan", archive, "--out", out, "--dry-run", "--json").stdout)[
        "estimate"
    ]
    assert (found["inputs"], found["hours"]) == (3, pytest.approx(120 / 25 / 3600))
    assert found["core_hours"] > 0
    simulate.write_images(tmp_path / "images", 1)
    assert index(tmp_path / "images", out, dry_run=True).estimate.inputs == 4
    assert screen(archive, out, dry_run=True, **toy_nets.both(tmp_path)).estimate.core_hours > 0
    assert not out.exists()
    classroom(archive / "ann", out, features="visual")
    assert classroom(archive, out, features="visual", dry_run=True).estimate.inputs == 2


def test_status_counts_the_shards_that_have_not_started(archive, out):
    scan(archive, out, shard="0/3")
    assert (status(out).done, status(out).missing) == (1, 2)


def test_a_query_of_some_recordings(archive, out):
    scan(archive, out)
    assert io.scan_results(out, recordings=[archive / "ann/screen.mp4"]).collect().height == 30
    with pytest.raises(InputError, match="has no input"):
        io.scan_results(out, recordings=["other.mp4"])


def test_the_allocation_and_a_home_that_cannot_be_written(archive, out, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith("XDG_") and "THREADS" not in k
    }
    spy = "import polars as pl, salfast.kernels as k;"
    spy += "print(pl.thread_pool_size(), k.default_threads())"
    code = f"from salfast.cli import main\ntry: main()\nfinally: exec({spy!r})"
    command = [sys.executable, "-c", code, "screen", archive / "ann", "--out", out]
    done = subprocess.run(
        command, env=environment | {"HOME": "/dev/null"}, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.split()[-2:]) == (0, ["1", "1"])


def test_bad_cluster_options(archive, out):
    assert (
        "--partition is for --slurm"
        in salfast("scan", archive, "--out", out, "--partition=a").stderr
    )
    with pytest.raises(OptionError, match="account"):
        Slurm(account="a\n#SBATCH --exclusive")
    with pytest.raises(OptionError, match="go together"):
        scan(archive, out, executor=Slurm(gpus=1))


def test_slurm_from_the_command(slurm, archive, tmp_path, until):
    out = tmp_path / "with space"
    assert (
        "Slurm refused the job"
        in salfast("scan", archive, "--out", out, "--slurm", "--partition=none").stderr
    )
    done = salfast(
        "scan",
        archive,
        "--out",
        out,
        "--slurm",
        "--jobs=2",
        "--workers=2",
        "--partition=usual",
        "--time=10",
        "--memory=1G",
        "--account=lab",
    )
    job = re.match(r"Submitted as Slurm job (\d+)", done.stdout)[1]
    facts = slurm("scontrol", "show", "job", job)
    assert all(
        text in facts
        for text in ("TimeLimit=00:10:00", "MinMemoryNode=1G", "Account=lab", "CPUs/Task=2")
    )
    until(lambda: not status(out).queued)
    assert (status(out).done, status(out).jobs) == (3, {"ended": 2})
    assert (out / "report.html").exists()
    assert "0 done, 3 already done" in salfast("scan", archive, "--out", out, "--slurm").stdout
    assert_undisturbed(archive, out)


def test_slurm_with_a_killed_job(slurm, archive, out, tmp_path, until):
    features = gated(gate := tmp_path / "gate")
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(scan, archive, out, features=features, executor=Slurm(jobs=2, wait=True))
        _, job = until(lambda: waiting(gate))
        with pytest.raises(OptionError, match="Slurm still has job"):
            scan(archive, out, features=features, executor=Slurm())
        os.kill(job, signal.SIGKILL)
        assert "its job ended early" in run.result().failed[str(archive / "bob/Camera.MKV")]
    gate.unlink()
    assert_undisturbed(archive, out, features=features)


@pytest.mark.parametrize("cause", ["warned", pytest.param("pre-empted", marks=pytest.mark.slow)])
def test_a_slurm_job_requeues_itself(slurm, archive, out, tmp_path, until, cause):
    features = gated(gate := tmp_path / "gate")
    job = scan(archive, out, features=features, executor=Slurm(jobs=1)).jobs[0]
    until(lambda: waiting(gate))
    if cause == "warned":
        slurm("scancel", "--signal=USR2", job)
    else:
        slurm(
            "sbatch", "--partition=urgent", "--cpus-per-task=4", "--output=/dev/null", "--wrap=true"
        )
    until(lambda: status(out).jobs.get("stopped"))
    gate.unlink()
    until(lambda: not status(out).queued)
    assert (status(out).done, status(out).jobs) == (3, {"stopped": 1, "ended": 1})
    assert_undisturbed(archive, out, features=features)


@pytest.mark.slow
def test_every_command_on_slurm(slurm, archive, tmp_path):
    simulate.write_images(tmp_path / "images", 2)
    (tmp_path / "s.csv").write_text("sequence,x\na,0\na,1\nb,3\n")
    commands = {
        "screen": ["screen", archive],
        "classroom": ["classroom", archive, "--features=visual"],
        "index": ["images", "index", tmp_path / "images"],
        "matrix": ["distances", tmp_path / "s.csv"],
    }
    for name, command in commands.items():
        done = salfast(*command, "--out", tmp_path / name, "--slurm", "--jobs=2", "--wait")
        found = status(tmp_path / name)
        assert (done.returncode, found.done) == (0, found.total), done.stderr
    assert len(Collection(tmp_path / "index")) == 8
    assert np.load(tmp_path / "matrix/matrix.npy").tolist() == [[0, 5], [5, 0]]


@pytest.mark.slow
def test_the_job_script_of_the_docs(slurm, archive, tmp_path, until):
    page = (Path(__file__).parents[2] / "docs/cluster.md").read_text("utf-8")
    script = re.search(r"```sh\n(#!/bin/bash.*?)```", page, re.S)[1]
    (tmp_path / "job.sh").write_text(
        script.replace("salfast scan", f"{sys.executable} -m salfast scan")
    )
    subprocess.run(
        ["sbatch", "--array=0-1", "--cpus-per-task=1", "--mem=1G", "job.sh"],
        cwd=tmp_path,
        check=True,
    )
    until(lambda: not slurm("squeue", "--noheader"))
    assert status(tmp_path / "results").done == 3


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["submitter", "job", "worker"])
def test_kills_at_random_moments_on_slurm(slurm, archive, out, until, victim):
    for copy in range(4):
        shutil.copytree(archive / "bob", archive / f"copy{copy}")
    rng = random.Random(victim)
    for _ in range(3):
        with subprocess.Popen(
            [*SALFAST, "scan", archive, "--out", out, "--slurm", "--jobs=2", "--wait"]
        ) as submitter:
            time.sleep(rng.uniform(0.3, 3.5))
            listed = [line.split()[0] for line in slurm("scontrol", "listpids").splitlines()[1:]]
            marks = {"job": b"submitit.core", "worker": b"batch.workers", "submitter": b"\xff"}
            for pid in listed:
                with contextlib.suppress(OSError):
                    if marks[victim] in Path(f"/proc/{pid}/cmdline").read_bytes():
                        os.kill(int(pid), signal.SIGKILL)
            if victim == "submitter":
                submitter.kill()
        until(lambda: not slurm("squeue", "--noheader"))
    assert_undisturbed(archive, out)
