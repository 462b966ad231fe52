import importlib
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from salfast.kernels import device

import emulated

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


@pytest.fixture
def archive(tmp_path):
    """A folder of three short simulated recordings, two of which share a name."""
    import clips  # needs PyAV, which the kernels' tests run without

    for seed, name in enumerate(["ann/screen.mp4", "bob/screen.mp4", "bob/Camera.MKV"]):
        (tmp_path / "archive" / name).parent.mkdir(parents=True, exist_ok=True)
        clips.write(tmp_path / "archive" / name, clips.moving(30 + 10 * seed, seed=seed))
    return tmp_path / "archive"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def browse():
    """Opens a local page in Chromium. A script error or a request to elsewhere fails the test."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        context, problems = browser.new_context(), []
        local = ("file:", "data:", "http://127.0.0.1:")
        context.on("weberror", lambda event: problems.append(event.error))
        context.on("console", lambda message: message.type == "error" and problems.append(message))
        context.on("request", lambda r: r.url.startswith(local) or problems.append(r))

        def opened(path):
            page = context.new_page()
            page.goto(path if isinstance(path, str) else path.as_uri())
            return page

        expect.set_options(timeout=30_000)  # as long as Playwright's other waits
        yield opened
        browser.close()
    assert problems == []


@pytest.fixture
def cupy(monkeypatch):
    """CuPy with a GPU that salfast can use, or else their emulation on the host."""
    emulated.state.log.clear()
    if device.missing():
        return emulated.install(monkeypatch)
    return importlib.import_module("cupy")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: runs on a GPU, or on the host's emulation of one")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "cupy" in getattr(item, "fixturenames", ()):
            item.add_marker("gpu")
