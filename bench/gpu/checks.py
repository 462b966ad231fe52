"""Every kernel on the GPU against the CPU, from host arrays and from CuPy's on another stream."""

import sys
import traceback

import cupy as cp
import numpy as np
from workloads import WORKLOADS, assert_same, converted

from salfast import kernels
from salfast.kernels import selfcheck


def check(name, small):
    work = WORKLOADS[name]
    arguments = work.arguments(work.small if small else work.checked)
    expected = work.function(*arguments)
    assert_same(name, work.function(*arguments, device="cuda"), expected)
    with cp.cuda.Stream(non_blocking=True):
        assert_same(name, work.function(*converted(arguments, cp.asarray)), expected)


def check_the_rest():
    """Odd strides, large histograms, and the conversion that NVDEC's frames go through."""
    from salfast.kernels.device import choose_gpu
    from salfast.kernels.gpu.pixels import nv12_to_rgb

    assert selfcheck.failing_kernels(kernels.isa(), "cuda") == []
    frames = np.random.default_rng(0).integers(0, 256, (35, 21, 50), np.uint8)
    resident, view = cp.asarray(frames), np.s_[::-1, 1:, ::-3]
    for function in (kernels.changed_pixels, lambda gray: kernels.cooccurrence(gray[:2], 256)):
        assert_same("views", function(resident[view]), function(frames[view]))
    grey, neutral = frames[0, :20], cp.asarray(np.full((10, 25, 2), 128, np.uint8))
    rgb = nv12_to_rgb(choose_gpu("cuda"), resident[0, :20], neutral, [0, 8192, 1, 1, 1, 1])
    assert_same("NV12", rgb, np.dstack([grey] * 3))


def main(small):
    if small and hasattr(cp.cuda, "set_allocator"):
        cp.cuda.set_allocator(None)  # a pool would hide the ends of arrays from a sanitizer
    failed = False
    for name in [*WORKLOADS, "the rest"]:
        try:
            check(name, small) if name in WORKLOADS else check_the_rest()
        except Exception:
            failed = True
            print(f"{name}: {traceback.format_exc(-4)}")
    return failed


if __name__ == "__main__":
    sys.exit(main("--small" in sys.argv))
