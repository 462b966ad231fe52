import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "salfast",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("salfast")
os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder's banner


@pytest.fixture(scope="session")
def data():
    """The folder of real files, which are not part of the project."""
    if not os.environ.get("SALFAST_DATA"):
        pytest.skip("SALFAST_DATA is not set")
    return Path(os.environ["SALFAST_DATA"]).resolve()


@pytest.fixture(scope="session")
def real_recordings(data):
    found = [p for p in (data / "video").rglob("*") if p.suffix in (".mp4", ".webm", ".gif")]
    assert len(found) >= 10
    return sorted(found)
