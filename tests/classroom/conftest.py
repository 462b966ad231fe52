import shutil

import pytest

from salfast.classroom import classroom, simulate
from salfast.nets import models


@pytest.fixture(scope="session")
def fetched():
    if any(model.state() != "ready" for model in models().values() if model.source):
        pytest.skip("run `salfast models fetch`")


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Five simulated lessons of ten clips, with labels.csv, and their results in out/."""
    folder = tmp_path_factory.mktemp("lessons")
    simulate.write_study(folder, lessons=5, seed=1)
    assert not classroom(folder, folder / "out", features="visual").failed
    return folder


@pytest.fixture
def results(study, out):
    return shutil.copytree(study / "out", out)
