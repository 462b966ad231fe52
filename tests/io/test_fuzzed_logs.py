"""Whatever a file holds, a reader gives a result or one of salfast's errors."""

import contextlib
import copy
import io
import json
import os
import zipfile

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from salfast.errors import SalfastError
from salfast.io import load_clickstream, load_navigation
from salfast.io.subtitles import sentence_starts
from salfast.io.tables import read_table
from salfast.io.times import TimeOptions, parse_times, seconds_of
from salfast.trajectories import graph, side_files

fuzzed = settings(max_examples=int(os.environ.get("SALFAST_FUZZ", "30")))
WHEN = "2024-03-25T09:00:00Z"
PROFILE = "https://w3id.org/xapi/video"
ODD = [
    *'\0 \r \n " , ; \t \x1f \ufeff : - . { [ ٣ ² é ^.*$ * NaN inf 1e18 -1e300 1,200 (1)'.split(
        " "
    ),
    *("", " ", "9" * 30, "0000", "24:00", "29 Feb", "+99:99", "PM", "1899-12-31 ", "-->", "user"),
]
CLICKS = f"user,video,time,action,position,target\na,v,{WHEN},seek,9,2\na,v,{WHEN},play,2.5,\n"
FILES = {
    "navigation": (load_navigation, "user,page,time\na,p,25/03/24 09:00\nb,q,26/03/24 9:01 PM\n"),
    "clickstream": (load_clickstream, CLICKS),
    "edges": (
        lambda path: graph.from_file(path, ["a", "b"], None),
        "source,target,length\na,b,1\n",
    ),
    "contents": (lambda path: graph.from_file(path, ["a", "b"], None), "unit,page\nx,a\n,b\n"),
    "roster": (lambda path: side_files.read_roster(path, None), "user,class,role\na,1,pupil\n"),
    "timetable": (
        lambda path: side_files.read_timetable(path, TimeOptions(), None),
        "class,date,start,end\n7a,25.3.2024,9:00,9:45\n",
    ),
    "scores": (lambda path: side_files.read_scores(path, None), "user;x;y\na;1,5;2\nb;NA;3\n"),
    "groups": (lambda path: side_files.read_groups(path, None), "user,group\na,x\nb,y\n"),
    "subtitles": (sentence_starts, "1\n00:00:01,000 --> 00:00:03,000\nOne.\n\n00:04 --> 00:05\n"),
}
RECORDS = {
    "Open edX": {
        "username": "a",
        "event_type": "seek_video",
        "time": WHEN,
        "context": {"course_id": "c", "application": {"name": "app"}},
        "event": {"id": "v", "old_time": 9, "new_time": 2, "requested_skip_interval": 30},
    },
    "xAPI": {
        "id": "s",
        "actor": {"account": {"name": "a"}},
        "verb": {"id": f"{PROFILE}/verbs/seeked"},
        "object": {"id": "v"},
        "timestamp": WHEN,
        "context": {"contextActivities": {"parent": [{"id": "c"}]}},
        "result": {"extensions": {f"{PROFILE}/extensions/time-to": 2}},
    },
    "Caliper": {
        "type": "MediaEvent",
        "actor": "a",
        "object": {"id": "v", "duration": "PT9M"},
        "action": "JumpedTo",
        "eventTime": WHEN,
        "target": {"currentTime": "PT2S"},
    },
}
VALUES = st.recursive(
    st.sampled_from([None, True, 10**400, 2**63, -1, "\ud800", WHEN, *ODD]) | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("id"), inner),
    max_leaves=3,
)


@st.composite
def mutated(draw, content):
    pieces = st.sampled_from([text.encode() for text in ODD]) | st.binary(max_size=4)
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.sampled_from(range(len(content) + 1)))
        content = content[:at] + draw(pieces) + content[at + draw(st.integers(0, 6)) :]
    return content


def read_or_refused(read, path, content):
    path.write_bytes(content)
    try:
        assert read(path) is not None
    except SalfastError as error:
        assert str(error).startswith(str(path))
        assert "\n" not in str(error)


@pytest.mark.parametrize("kind", FILES)
@fuzzed
@given(st.data())
def test_text(tmp_path, kind, draws):
    read, text = FILES[kind]
    content = draws.draw(mutated(text.encode()) | st.binary(max_size=40))
    read_or_refused(read, tmp_path / "file", content)


@pytest.mark.parametrize("kind", RECORDS)
@fuzzed
@given(st.data())
def test_records(tmp_path, kind, draws):
    record = inner = copy.deepcopy(RECORDS[kind])
    key = draws.draw(st.sampled_from(list(inner)))
    while isinstance(inner[key], dict) and draws.draw(st.integers(0, 3)):
        inner = inner[key]
        key = draws.draw(st.sampled_from(list(inner)))
    inner[key] = draws.draw(VALUES)
    lines = f"{json.dumps(record)}\n{json.dumps(RECORDS[kind])}".encode()
    (tmp_path / "log").write_bytes(lines)
    found = load_clickstream(tmp_path / "log")  # one bad line fails alone
    assert len(found.events) + sum(found.dropped.values()) == 2
    for read in (load_navigation, load_clickstream):
        read_or_refused(read, tmp_path / "log", draws.draw(st.just(lines) | mutated(lines)))


@fuzzed
@given(st.data())
def test_workbooks_and_parquet(tmp_path, draws):
    frame, book, changed = pl.read_csv(CLICKS.encode()), io.BytesIO(), io.BytesIO()
    frame.write_excel(book)
    with zipfile.ZipFile(book) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            part = old.read(name)
            new.writestr(name, draws.draw(mutated(part)) if name.endswith("sheet1.xml") else part)
    read_or_refused(load_clickstream, tmp_path / "log", changed.getvalue())
    frame.write_parquet(tmp_path / "log")
    content = draws.draw(mutated((tmp_path / "log").read_bytes()))
    read_or_refused(load_clickstream, tmp_path / "log", content)


@fuzzed
@given(st.data())
def test_times_and_numbers(draws):
    usual = st.sampled_from([WHEN, "25 Mar, 9:00", "1:02:03,5", "1711375500", "45376.5", "1.200"])
    cell = usual | usual.map(str.encode).flatmap(mutated).map(lambda b: b.decode(errors="replace"))
    cells = draws.draw(st.lists(cell, min_size=1, max_size=3))
    table = read_table(pl.DataFrame({"x": cells, "other": 1}), [], "table")
    for read in (
        lambda: parse_times(table, "x", TimeOptions(timezone="Asia/Tokyo")).values,
        lambda: seconds_of(table, "x", lenient=True),
        lambda: table.floats("x"),
    ):
        with contextlib.suppress(SalfastError):
            assert len(read().to_list()) == len(cells)
