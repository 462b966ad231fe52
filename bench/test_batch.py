"""What a run costs besides the analysis itself."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from salfast.batch import inputs as finding
from salfast.batch.job import entry_for
from salfast.io.folder import ResultFolder
from salfast.scan import scan, simulate
from salfast.state import status

COUNT = 100_000


def copies(folder, count):
    simulate.encode(folder / "0/0.mp4", [np.zeros((16, 16, 3), np.uint8)] * 2)
    for number in range(1, count):
        path = folder / f"{number // 1000}/{number}.mp4"
        path.parent.mkdir(exist_ok=True)
        shutil.copyfile(folder / "0/0.mp4", path)
    return folder


def test_overhead(race, tmp_path):
    archive, out = copies(tmp_path / "archive", 500), tmp_path / "out"
    outcome = race(
        "scan, with its report", "500 tiny inputs", "salfast", lambda: scan(archive, out), rounds=1
    )
    assert len(outcome.done) == 500


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return copies(tmp_path_factory.mktemp("archive"), COUNT)


def salfast(*words):
    return subprocess.run(
        [sys.executable, "-m", "salfast", *words], capture_output=True, text=True, check=True
    ).stdout


def test_planning(race, archive, tmp_path):
    """Up to the moment at which the work would be handed out."""

    class Planned(BaseException):
        pass

    class Refusing:
        def submit(self, *_):
            raise Planned

    def call():
        with pytest.raises(Planned):
            scan(archive, tmp_path, executor=Refusing())

    race("planning", "100,000 inputs", "salfast", call, rounds=1)
    assert status(tmp_path).missing == COUNT


@pytest.fixture(scope="module")
def finished(archive, tmp_path_factory):
    """Every input's result is a link to the first one's, and the report has been written."""
    out = tmp_path_factory.mktemp("out")
    scan(archive / "0/0.mp4", out)
    folder = ResultFolder(out)
    (first,) = folder.catalogue().values()
    for item in finding.find(archive, {".mp4"}, out).inputs:
        if not (target := folder.result(entry_for(item, first.settings).key)).exists():
            target.parent.mkdir(exist_ok=True)
            target.symlink_to(folder.result(first.key))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("salfast.scan.report.write_report", lambda *_: out / "report.html")
        assert len(scan(archive, out).skipped) == COUNT
    return out


def test_status(race, finished):
    text = race(
        "salfast status", "100,000 inputs", "salfast", lambda: salfast("status", finished), rounds=1
    )
    assert "100,000 of 100,000" in text


def test_a_rerun(race, archive, finished):
    text = race(
        "a rerun with nothing to do",
        "100,000 inputs",
        "salfast",
        lambda: salfast("scan", archive, "--out", finished),
        rounds=1,
    )
    assert "100,000 already done" in text
