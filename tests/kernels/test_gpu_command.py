"""`python3 bench/gpu`, as far as it goes without a GPU."""

import ctypes
import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from salfast import kernels

ROOT = Path(__file__).parents[2]


def test_its_checks_pass_and_can_fail(cupy, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench/gpu")
    checks = importlib.import_module("checks")
    for name in checks.WORKLOADS:
        checks.check(name, small=True)
    with pytest.raises(AssertionError):
        checks.assert_same("DTW", cupy.asarray(np.ones(2)), np.nextafter(np.ones(2), 2))


@pytest.mark.native
def test_the_baseline_is_dtw(tmp_path):
    (tmp_path / "host.cpp").write_text(
        "#include <math.h>\n#define __global__\n"
        "struct { int x, y; } blockIdx, blockDim, threadIdx;\n"
        f'#include "{ROOT}/bench/gpu/baseline.cu"\n'
    )
    options = "-shared", "-fPIC", "-DLENGTH=32", "-DROWS=4", "-o", "host.so"
    subprocess.run(["c++", "host.cpp", *options], cwd=tmp_path, check=True)
    x, y, out = np.random.default_rng(0).random((3, 1, 32), np.float32)
    ctypes.CDLL(tmp_path / "host.so").dtw(x.ctypes, y.ctypes, out.ctypes, 1)
    assert out[0, 0] == kernels.dtw_matrix(x, y, dtype="float32")[0, 0]


@pytest.mark.slow
def test_a_rehearsal_builds_checks_and_writes_the_page(tmp_path):
    subprocess.run([sys.executable, ROOT / "bench/gpu", "--emulate", "--out", tmp_path], check=True)
    page = (tmp_path / "gpu.md").read_text("utf-8")
    assert "| Δ of sessions | 20 sessions |" in page
    assert "test_gpu passed" in page
