"""salfast as users get it: in an environment of its own, away from the checkout.

`make test-wheel` runs the tests of the wheel, and `make check-all` all of them.
"""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

import salfast

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
PIP = "-m", "pip", "--quiet", "--disable-pip-version-check"
# The wheel has the optimised core, so the builds from source need not wait for one.
QUICKLY = "-Ccmake.build-type=None"


def run(*command, cwd, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Installed:
    def __init__(self, folder, *arguments, **variables):
        self.folder, self.bin = folder, folder / "venv/bin"
        venv.create(folder / "venv", symlinks=True)
        self.add(*arguments, **variables)

    def add(self, *arguments, **variables):
        install = "--python", self.bin / "python", "install", "--no-compile"
        run(sys.executable, *PIP, *install, *arguments, cwd=self.folder, **variables)

    def run(self, line):
        program, *arguments = line.split()
        return run(self.bin / program, *arguments, cwd=self.folder, PYTHONDONTWRITEBYTECODE="")

    def has_gpu_kernels(self):
        doctor = json.loads(self.run("salfast doctor --json"))
        assert doctor["healthy"]
        return "no GPU kernels" not in doctor["gpu"]


def files(folder):
    found = (path for path in (ROOT / folder).rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(ROOT).as_posix() for path in found if path.is_file()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """From the objects that the editable install has compiled."""
    folder = tmp_path_factory.mktemp("dist")
    options = "--no-build-isolation -Cbuild-dir=build/editable -Ccmake.define.SALFAST_CUDA=OFF"
    run(sys.executable, *PIP, "wheel", "--no-deps", *options.split(), "-w", folder, ".", cwd=ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    installed = Installed(folder := tmp_path_factory.mktemp("wheel"), wheel)
    yield installed
    shutil.rmtree(folder / "venv")


def test_the_wheel_holds_the_package_and_no_more(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    [core] = [name for name in names if name.endswith(".so")]
    assert core.startswith("salfast/_core.")
    assert names - {core} == files("salfast")
    assert wheel.stat().st_size < 20e6


def test_every_command_runs_from_the_wheel(from_wheel):
    run_here, folder = from_wheel.run, from_wheel.folder
    assert not from_wheel.has_gpu_kernels()
    run_here("python -m salfast.demo .")
    links = re.findall(r'href="([^"#:]+\.html)"', (folder / "index.html").read_text("utf-8"))
    assert len(links) >= 7
    assert all((folder / link).stat().st_size for link in links)
    assert "3 of 3" in run_here("salfast status scan")
    models = json.loads(run_here("salfast models list --json"))
    assert {model["state"] for model in models if not model["source"]} == {"ready"}
    run_here("salfast screen inputs/recordings/simulated-lecture.mp4 --out seen")
    assert (folder / "seen/report.html").exists()
    (folder / "series.csv").write_text("sequence,x\na,0\na,1\nb,2\n")
    run_here("salfast distances series.csv --out distances")
    assert (folder / "distances/matrix.npy").exists()


def test_every_module_of_the_wheel_finds_its_libraries(from_wheel):
    """Those that need an extra import it when it is used, except the GPU's."""
    code = """import importlib, pkgutil, salfast
for module in pkgutil.walk_packages(salfast.__path__, "salfast."):
    try:
        "__main__" in module.name or importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        print(error.name)"""
    lacking = run(from_wheel.bin / "python", "-c", code, cwd=from_wheel.folder).split()
    assert set(lacking) <= {"cupy", "tensorrt", "salfast._cuda"}


def test_a_package_builds_on_the_wheel(from_wheel):
    source = shutil.copytree(Path(__file__).with_name("downstream"), from_wheel.folder / "source")
    from_wheel.add(source)
    found = json.loads(from_wheel.run("python -m warping"))
    assert found["agree"] == dict.fromkeys(["joblib", "fork", "spawn", "forkserver"], True)
    assert found["accuracy"] > 0.95

    names = [
        f"salfast.{package}.{name}"
        for package in salfast.__all__
        for name in getattr(importlib.import_module(f"salfast.{package}"), "__all__", [])
    ]
    (source / "names.py").write_text(
        "import salfast\n" + "".join(f"reveal_type({name})\n" for name in names)
    )
    mypy = sys.executable, "-m", "mypy", "--python-executable", from_wheel.bin / "python"
    types = re.findall(r'Revealed type is "(.*)"', run(*mypy, "warping", "names.py", cwd=source))
    assert len(names) > 100
    assert [name for name, kind in zip(names, types, strict=True) if kind == "Any"] == []


def test_the_sdist_with_nvcc(tmp_path):
    if not (os.environ.get("CUDACXX") or shutil.which("nvcc")):
        pytest.skip("needs nvcc")
    code = "import sys, scikit_build_core.build as backend; backend.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", code, tmp_path, cwd=ROOT)
    [sdist] = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names > files("salfast") | files("csrc") | files("tests") | {"LICENSE"}
    assert Installed(tmp_path, sdist, QUICKLY, CUDAARCHS="90-real").has_gpu_kernels()
    shutil.rmtree(tmp_path / "venv")


def test_a_git_url_without_nvcc(tmp_path):
    installed = Installed(tmp_path, f"git+{ROOT.as_uri()}", QUICKLY, CUDACXX="false")
    assert not installed.has_gpu_kernels()
    shutil.rmtree(tmp_path / "venv")
