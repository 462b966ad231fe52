"""Times the public functions, commands and pages on tiny, usual and ten-times inputs (Linux).

    python bench/growth [PATTERN] [--cpu]

Each measurement has a process of its own. The tiny one starts with an empty Numba cache, so its
time includes compilation, and the imports that wait for first use. A function's other times are
those of its second call, unless the first takes over 5 s.
"""

import argparse
import importlib
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from cases import CASES

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[1] / "tests"))
for module in sorted(HERE.glob("of_*.py")):
    importlib.import_module(module.stem)

# A child's peak memory starts at its parent's, so a small process stands between.
LAUNCHER = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"""


def run_command(arguments, folder):
    command = [Path(sys.executable).with_name("salfast"), *map(str, arguments)]
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *command], capture_output=True, text=True, cwd=folder
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return tuple(map(float, done.stdout.split()))


def run_function(work):
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return wall, cpu, int(peak[1]) / 1024


def measure(name, size, cold):
    """Wall seconds, processor seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        if cold:
            os.environ["NUMBA_CACHE_DIR"] = cache
        with CASES[name].prepare(size, Path(folder)) as work:
            if not callable(work):
                return run_command(work, folder)
            first = run_function(work)
            return first if cold or first[0] > 5 else run_function(work)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the cases' names")
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    options = parser.parse_args()
    print("| What | Usual size | Tiny, first use | Usual | Ten times | Growth | Peak MB |")
    print("|---|---|--:|--:|--:|--:|--:|")
    context = multiprocessing.get_context("fork")  # nothing heavy has run in this process
    for name, (_, sizes, unit) in CASES.items():
        if not re.search(options.pattern, name):
            continue
        runs = []
        for size in sizes:
            with ProcessPoolExecutor(1, context) as fresh:
                runs.append(fresh.submit(measure, name, size, size == sizes[0]).result())
        seconds = [run[1 if options.cpu else 0] for run in runs]
        times = " | ".join(f"{s * 1000:.3g} ms" if s < 1 else f"{s:.1f} s" for s in seconds)
        print(
            f"| {name} | {sizes[1]:,} {unit} | {times} | {seconds[2] / seconds[1]:.1f}x "
            f"| {runs[1][2]:.0f} → {runs[2][2]:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
