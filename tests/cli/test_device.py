"""--device, on a GPU or its emulation, and where there is none."""

import json
import sys

import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from salfast import io
from salfast.cli import app
from salfast.errors import DeviceError
from salfast.jumps import simulate as online
from salfast.trajectories import simulate

import emulated


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("command", ["scan", "trajectories", "jumps"])
def test_a_missing_gpu_is_refused_before_any_work(command, monkeypatch, out):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(DeviceError, match="CuPy is not installed"):
        run(command, "unread", "--out", out, "--device", "cuda")
    assert not out.exists()


def test_trajectories(cupy, tmp_path):
    simulate.textbook(1, 2).write(tmp_path)
    options = "--distances", "delta,dtw,hausdorff,edit", "--clusters", 3, "--components", 2
    for device in ("cpu", "cuda"):
        run(
            "trajectories",
            tmp_path / "log.csv",
            "--out",
            tmp_path / device,
            "--device",
            device,
            *options,
        )
    assert_frame_equal(*(io.read_results(tmp_path / side, "sessions") for side in ("cpu", "cuda")))
    assert cupy is not emulated.cupy or {"align", "delta"} <= dict(emulated.state.log).keys()


def test_jumps(cupy, tmp_path):
    online.tracking_log(online.course(users=30)["log"]).write_ndjson(tmp_path / "a.log")
    for device in ("cpu", "cuda"):
        run("jumps", tmp_path / "a.log", "--out", tmp_path / device, "--device", device)
    assert_frame_equal(*(io.read_results(tmp_path / side, "ranking") for side in ("cpu", "cuda")))
    assert cupy is not emulated.cupy or "fm_score" in dict(emulated.state.log)


def test_doctor_checks_each_gpu(cupy):
    assert json.loads(run("doctor", "--json").stdout)["problems"]["cuda:0"] is None
