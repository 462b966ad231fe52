"""The conventions that all kernels share."""

import os
import platform
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from salfast import kernels
from salfast.errors import DeviceError
from salfast.kernels import device, selfcheck

FRAMES = np.random.default_rng(0).integers(0, 256, (40, 400, 500), np.uint8)


def python(code, *prefix, **environment):
    return subprocess.run(
        [*prefix, sys.executable, "-P", "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


def test_selfcheck_passes_and_can_fail(isa, monkeypatch):
    assert selfcheck.failing_kernels(isa) == []
    monkeypatch.setattr(selfcheck.pixels, "frame_difference", lambda frames: np.zeros(2))
    assert selfcheck.failing_kernels(isa) == ["frame_difference"]


def test_the_environment_chooses_the_instruction_set():
    code = "from salfast import kernels; print(kernels.isa())"
    assert python(code, SALFAST_ISA="").stdout.split() == [kernels.available_isas()[-1]]
    assert python(code, SALFAST_ISA="Baseline").stdout.split() == ["baseline"]
    assert "SALFAST_ISA is 'sse9'" in python(code, SALFAST_ISA="sse9").stderr


@pytest.mark.native
@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
@pytest.mark.parametrize(("cpu", "level"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
def test_older_processors_never_meet_a_newer_instruction(cpu, level):
    code = (
        "from salfast.kernels import isa, selfcheck; print(isa(), selfcheck.failing_kernels(isa()))"
    )
    done = python(code, "qemu-x86_64", "-cpu", cpu, SALFAST_ISA="", OPENBLAS_CORETYPE="Nehalem")
    assert done.stdout.strip() == f"{level} []", done.stderr


@pytest.mark.native
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("nm"), reason="needs binutils")
def test_no_level_defines_a_symbol_that_the_linker_could_share(pytestconfig):
    objects = list(pytestconfig.rootpath.glob("build/editable/CMakeFiles/*/csrc/cpu/*.o"))
    if not objects:
        pytest.skip("needs the editable build")
    for path in objects:
        level = path.parents[2].stem
        listing = subprocess.check_output(["nm", "-Cg", "--defined-only", path], text=True)
        assert listing
        assert [line for line in listing.splitlines() if f"salfast::{level}::" not in line] == []


def test_importing_kernels_needs_numpy_alone():
    code = (
        "import sys, numpy; before = set(sys.modules); import salfast.kernels;"
        "print(*{m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert set(python(code).stdout.split()) - {"numpy"} == {"salfast"}


@pytest.mark.parametrize(("value", "threads"), [("3", 3), ("2,1", 2), ("64", 5), ("0", 5), ("", 5)])
def test_default_threads(monkeypatch, value, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {1, 2, 3, 8, 9}, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert kernels.default_threads() == threads


@pytest.mark.parametrize(
    ("threads", "error"), [(0, ValueError), (1.5, TypeError), (True, TypeError)]
)
def test_bad_thread_counts(threads, error):
    with pytest.raises(error, match="threads"):
        kernels.frame_difference(FRAMES, threads=threads)


def test_callers_on_several_threads_share_the_pool():
    expected = kernels.cooccurrence(FRAMES, threads=1)
    with ThreadPoolExecutor(4) as callers:
        for found in callers.map(lambda n: kernels.cooccurrence(FRAMES, threads=n), [2, 3, 5] * 6):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.native
@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_forked_child_gets_threads_of_its_own():
    code = """
import os, numpy as np
from salfast import kernels
frames = np.random.default_rng(0).integers(0, 256, (40, 400, 500), np.uint8)
expected = kernels.frame_difference(frames, threads=3)
if not os.fork():
    same = (kernels.frame_difference(frames, threads=3) == expected).all()
    print(same, len(os.listdir("/proc/self/task")), flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code).stdout.split() == ["True", "3"]


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_kernel_that_would_run_for_hours(threads):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start without it
    endless = np.broadcast_to(FRAMES[0, 0], (1 << 36, 500))
    # The timer can only fire if the kernel has let go of the GIL.
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        kernels.cooccurrence(endless, threads=threads)
    assert kernels.cooccurrence(FRAMES[0], threads=threads).sum() == 400 * 499


def test_a_missing_device_is_an_error_that_says_why(monkeypatch):
    class OnGpu:
        def __dlpack_device__(self):
            return 2, 0

    monkeypatch.setattr(device, "gpu_names", lambda: ("one",))
    for name in ("cupy", "salfast._cuda"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(DeviceError, match=r"cuda:1.*shows 1 GPU,.*CuPy is not.*no GPU kernels"):
        kernels.frame_difference(FRAMES, device="cuda:1")
    with pytest.raises(DeviceError, match="CuPy is not installed"):
        kernels.frame_difference(OnGpu())
    with pytest.raises(DeviceError, match="an argument is on a GPU"):
        kernels.frame_difference(OnGpu(), device="cpu")
    with pytest.raises(ValueError, match="device"):
        kernels.frame_difference(FRAMES, device="tpu")
    assert kernels.gpu_status().startswith("one; CuPy is not installed")
    assert len(kernels.frame_difference(FRAMES, device="cpu")) == 39
