"""Builds salfast for this machine's GPU, checks it, times it, and writes the table of docs/gpu.md.

It needs NumPy, CuPy, CMake, pybind11 and the CUDA toolkit, and no network. Every stage runs even if
another has failed, so that one visit to a GPU shows all that is wrong.
"""

import argparse
import contextlib
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SECONDS = 560
TABLE = re.compile(r"(?<=<!-- measured -->\n).*(?=<!-- end -->)", re.S)
#: It runs first in each child, and keeps an editable install from standing in for this build.
SITE = """
import sys
sys.meta_path[:] = [f for f in sys.meta_path if "salfast" not in type(f).__module__]
"""
EMULATE = """
sys.path.append({tests!r})
import emulated, pytest
emulated.install(pytest.MonkeyPatch())
"""


class Stages:
    def __init__(self, out, site):
        self.out, self.deadline, self.outcomes = out, time.monotonic() + SECONDS, {}
        self.site = site
        shutil.rmtree(site, ignore_errors=True)
        site.mkdir(parents=True)
        paths = filter(None, [str(site), os.environ.get("PYTHONPATH")])
        self.environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        self.environment |= {"PYTHONUNBUFFERED": "1", "SALFAST_EMULATED": str(site / "salfast")}
        (out / "log.txt").write_text("")

    def run(self, name, *command, seconds=SECONDS):
        started = time.monotonic()
        child = subprocess.Popen(
            list(map(str, command)),
            env=self.environment,
            cwd=self.site.parent,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            process_group=0,
        )
        try:
            text = child.communicate(timeout=max(min(seconds, self.deadline - started), 1))[0]
            outcome = "failed" if child.returncode else "passed"
        except subprocess.TimeoutExpired:
            outcome = "ran out of time"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        if outcome == "ran out of time":
            text = child.communicate()[0]
        self.outcomes[name] = outcome
        head = f"== {name}: {outcome} after {time.monotonic() - started:.0f} s"
        with open(self.out / "log.txt", "a") as log:
            log.write(f"{head}\n{text}\n")
        print(head, *([] if outcome == "passed" else [text[-1500:]]), sep="\n", flush=True)
        return outcome == "passed"


def tool(name):
    beside = [
        Path(sys.executable).parent,
        Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin"),
    ]
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, beside)))


def build(stages, folder, emulate):
    import pybind11

    options = {"CMAKE_BUILD_TYPE": "Release", "Python_EXECUTABLE": sys.executable}
    options |= {
        "pybind11_DIR": pybind11.get_cmake_dir(),
        "SALFAST_CUDA": "HOST" if emulate else "ON",
    }
    if not emulate:
        import cupy

        options["CMAKE_CUDA_ARCHITECTURES"] = f"{cupy.cuda.Device().compute_capability}-real"
        options |= {"CMAKE_CUDA_COMPILER": tool("nvcc"), "CMAKE_CUDA_FLAGS": "-lineinfo"}
    generator = []
    if ninja := tool("ninja"):
        generator, options["CMAKE_MAKE_PROGRAM"] = ["-G", "Ninja"], ninja
    cmake, defines = tool("cmake"), [f"-D{name}={value}" for name, value in options.items()]
    jobs = len(os.sched_getaffinity(0))
    if not (
        stages.run("configure", cmake, "-S", ROOT, "-B", folder, *generator, *defines)
        and stages.run("build", cmake, "--build", folder, "--parallel", jobs)
    ):
        sys.exit(1)
    site = stages.site
    shutil.copytree(ROOT / "salfast", site / "salfast", ignore=shutil.ignore_patterns("*.so"))
    for module in folder.glob("_c*.so"):
        shutil.copy(module, site / "salfast")
    start = SITE + (EMULATE.format(tests=str(ROOT / "tests")) if emulate else "")
    (site / "sitecustomize.py").write_text(start)


def examinations(emulate):
    """The commands that can run side by side, or why one cannot run."""
    commands = {}
    sanitizer = None if emulate else tool("compute-sanitizer")
    for name in ("memcheck", "racecheck", "initcheck", "synccheck"):
        # initcheck must also see what CuPy's kernels write.
        ours = [] if name == "initcheck" else ["--kernel-name", "kns=salfast"]
        options = ["--tool", name, "--error-exitcode", "1", "--report-api-errors", "no", *ours]
        check = [sys.executable, HERE / "checks.py", "--small"]
        commands[name] = [sanitizer, *options, *check] if sanitizer else "not run"
    ready = all(map(importlib.util.find_spec, ("pytest", "hypothesis")))
    for name in ("distances", "fm", "gpu", "pixels", "regions", "vectors"):
        options = [ROOT / f"tests/kernels/test_{name}.py", "-m", "gpu", "-q", "--tb=short"]
        pytest = [sys.executable, "-P", "-m", "pytest", "-p", "no:cacheprovider"]
        commands[f"test_{name}"] = [*pytest, *options] if ready else "not run"
    return commands


def main():
    parser = argparse.ArgumentParser("python3 bench/gpu", description=__doc__)
    parser.add_argument(
        "--out",
        type=Path,
        default=ROOT / "build/gpu/out",
        help="for the log and a copy of the page",
    )
    parser.add_argument(
        "--emulate", action="store_true", help="rehearse without a GPU; the docs stay as they are"
    )
    arguments = parser.parse_args()
    out, emulate = arguments.out.resolve(), arguments.emulate
    absent = [name for name in ("cmake", "nvcc")[: 2 - emulate] if not tool(name)]
    absent += [
        n for n in ("numpy", "pybind11", "cupy")[: 3 - emulate] if not importlib.util.find_spec(n)
    ]
    if absent:
        sys.exit(f"missing: {', '.join(absent)}")
    out.mkdir(parents=True, exist_ok=True)
    folder, table = ROOT / "build/gpu" / ("host" if emulate else "device"), out / "table.md"
    table.unlink(missing_ok=True)

    stages, small = Stages(out, folder / "site"), ["--small"] * emulate
    build(stages, folder, emulate)
    stages.run("CPU against GPU", sys.executable, HERE / "checks.py", *small, seconds=120)
    stages.run("benchmarks", sys.executable, HERE / "races.py", table, *small, seconds=220)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for name, command in examinations(emulate).items():
            stages.outcomes[name] = command if isinstance(command, str) else "failed"
            if not isinstance(command, str):
                pool.submit(stages.run, name, *command)

    outcomes = ", ".join(f"{name} {how}" for name, how in list(stages.outcomes.items())[2:])
    text = table.read_text("utf-8") if table.exists() else ""
    text += f"\nChecks: {outcomes}.\n"
    page = TABLE.sub(lambda _: text, (ROOT / "docs/gpu.md").read_text("utf-8"))
    for path in [out / "gpu.md", ROOT / "docs/gpu.md"][: 2 - emulate]:
        path.write_text(page, "utf-8")
    print(text)
    sys.exit(not set(stages.outcomes.values()) <= {"passed", "not run"})


main()
