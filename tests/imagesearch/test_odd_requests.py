import contextlib
import io

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from salfast.errors import InputError
from salfast.imagesearch import create_app, distances, systems
from salfast.imagesearch.own_vectors import read_vectors
from salfast.imagesearch.search import ActionName
from salfast.imagesearch.sources import Item

NAMES = ["bars/00.jpg", "lines/01.jpg", "method", "results", "to_label", "p", "", "/upload/x"]
ACTIONS = st.fixed_dictionaries(
    {
        "action": st.sampled_from(ActionName.__args__),
        "name": st.sampled_from(NAMES) | st.text(max_size=3),
        "value": st.sampled_from([True, False, 2, 100, -1, 10**30, 1.5, "svm", *distances.METRICS]),
    }
)


@pytest.fixture
def client(collection):
    headers = {"authorization": f"Bearer {'t' * 16}"}
    return TestClient(create_app(collection, "t" * 16), "http://localhost", headers=headers)


@settings(max_examples=20)
@given(system=st.sampled_from(list(systems.SYSTEMS)), actions=st.lists(ACTIONS, max_size=12))
def test_any_actions_are_done_or_refused(client, system, actions):
    state = client.post("/search", params={"system": system}).json()
    for action in [{"action": "pick", "name": NAMES[0]}, {"action": "start"}, *actions]:
        answer = client.post("/act", params={"id": state["id"]}, json=action)
        assert answer.status_code in (200, 400)
        state = answer.json() if answer.is_success else state
    assert client.get("/search", params={"id": state["id"]}).json() == state


@pytest.mark.filterwarnings("ignore")
@given(
    changes=st.dictionaries(st.integers(0, 159), st.sampled_from(b"09-,()'OUcf\0\xff"), max_size=2),
    length=st.just(160) | st.integers(0, 160),
)
def test_a_mutated_array_is_read_or_named(tmp_path, changes, length):
    np.save(file := io.BytesIO(), np.ones((2, 2)))
    for place, byte in changes.items():
        file.getbuffer()[place] = byte
    (tmp_path / "v.npy").write_bytes(file.getvalue()[:length])
    (tmp_path / "names.txt").write_text('"a.jpg"\nb.jpg')
    items = [Item("a.jpg", "", "/a.jpg", None, 1)]
    with contextlib.suppress(InputError) if changes or length < 160 else contextlib.nullcontext():
        vectors, rows = read_vectors(tmp_path / "v.npy", tmp_path / "names.txt", items, None)
        assert np.isfinite(vectors).all() and rows == {"a.jpg": 0}
