import functools
import hashlib
import http.server
import threading

import pytest

from salfast.errors import InputError, OptionError
from salfast.nets import catalogue, fetch
from salfast.nets.sources import OnHub

CONTENT = b"weights" * 1000


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mirror on loopback, and a catalogue of one model. Gives the file that it serves."""
    digest = hashlib.sha256(CONTENT).hexdigest()
    model = catalogue.Model(
        "toy", "", "MIT", "toy.onnx", len(CONTENT), digest, OnHub("served.onnx")
    )
    monkeypatch.setattr(catalogue, "_MODELS", [model])
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SALFAST_MODELS", str(tmp_path / "models"))
        (tmp_path / "served.onnx").write_bytes(CONTENT)
        yield tmp_path / "served.onnx"
        server.shutdown()


def test_fetch_once_and_repair(hub, tmp_path):
    with pytest.raises(InputError, match="missing: run `salfast models fetch toy`"):
        catalogue.locate("toy")
    path = tmp_path / "models/toy.onnx"
    assert fetch() == [path] == [catalogue.locate("toy")]
    assert fetch("toy", tmp_path / "other")[0].read_bytes() == CONTENT
    path.write_bytes(CONTENT[:-1])
    with pytest.raises(InputError, match="damaged"):
        catalogue.locate("toy")
    fetch()
    hub.unlink()
    assert fetch()[0].read_bytes() == CONTENT


@pytest.mark.parametrize("served", [None, CONTENT[:-1], CONTENT + b"!", CONTENT.upper()])
def test_nothing_else_is_kept(hub, tmp_path, served):
    hub.write_bytes(served) if served else hub.unlink()
    with pytest.raises(InputError, match="pinned checksum" if served else "404"):
        fetch()
    assert list((tmp_path / "models").iterdir()) == []


def test_unknown_name():
    with pytest.raises(OptionError, match="one of layout, image-types"):
        fetch("../x")
