import datetime as dt
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from salfast import io
from salfast.errors import InputError, SalfastWarning
from salfast.io.tables import read_table
from salfast.io.times import seconds_of

NOON = dt.datetime(2024, 3, 25, 12, tzinfo=dt.UTC).timestamp()


def saved(tmp_path, text, name="log.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def timeline(tmp_path, text):
    return io.focus_timeline(io.read_browsing(saved(tmp_path, text))).rows()


@pytest.mark.parametrize(
    ("column", "cells", "seconds"),
    [
        ("t", ["0", "1,5", "-2", None], [0, 1.5, -2, None]),
        ("t", ["0:01:23.5", "1:30", "90", "-0:05"], [83.5, 90, 90, -5]),
        ("t", ["2:03:04 PM", "12:10 am"], [50584, 600]),
        ("t", ["1899-12-31 00:01:23"], [83]),
        ("t", ["50000.5", "50100.25"], [50000.5, 50100.25]),  # since midnight
        ("t", ["45376.5", "45376.500115740741"], [NOON, NOON + 10]),  # a spreadsheet's days
        ("t", ["2024-03-25T13:00:01.5+01:00", "25.03.2024 12:00", "5"], [NOON + 1.5, NOON, 5]),
        ("t", [str(int(NOON * 1000) + 250)], [NOON + 0.25]),
        ("t", [NOON], [NOON]),
        ("t", [dt.datetime(2024, 3, 25, 12)], [NOON]),
        ("t", [dt.timedelta(seconds=2.5)], [2.5]),
        ("t", [dt.time(0, 1, 2)], [62]),
        ("time_ms", [1500, 2000], [1.5, 2]),
        ("t", [None, None], [None, None]),
    ],
)
def test_seconds(column, cells, seconds):
    table = read_table(pl.DataFrame({column: cells}).with_row_index(), [], "table")
    assert seconds_of(table, column).to_list() == pytest.approx(seconds, abs=1e-3)


def test_a_cell_that_is_no_time_is_named():
    with pytest.raises(InputError, match="row 2: 'soon' in 't'"):
        seconds_of(read_table(pl.DataFrame({"t": ["1", "soon"]}), [], "table"), "t")


def test_a_bare_timeline(tmp_path):
    log = io.read_browsing(saved(tmp_path, "My study\n\nZeit;URL\n0:09;b\n0:05;a\n0:00;a\n"))
    assert log.select("participant", "time", "event", "url").row(0) == (None, 0, "focus", "a")
    assert io.focus_timeline(log).rows() == [(0, 9, "a"), (9, None, "b")]


def test_spans_may_leave_gaps_and_overlap(tmp_path):
    assert timeline(tmp_path, "start,end,url\n0,4,a\n5,9,b\n8,10,c\n10,12,c\n") == [
        (0, 4, "a"),
        (4, 5, None),
        (5, 8, "b"),
        (8, 12, "c"),
    ]


def test_background_tabs_do_not_have_the_focus(tmp_path):
    text = """time,event,tab,url
0,load,1,results
2,load,2,a
3,load,3,b
4,scroll,1,results
5,tab-activated,2,
5.1,blur,1,results
7,load,2,a2
8,blur,,
9,focus,,
10,close,3,
11,close,2,
11,focus,1,
15,end,,
"""
    assert timeline(tmp_path, text) == [
        (0, 5, "results"),
        (5, 7, "a"),
        (7, 8, "a2"),
        (8, 9, None),
        (9, 11, "a2"),
        (11, 15, "results"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "time,event,url\n0,focus,s\n1,open,a\n2,open,b\n5,focus,a\n",
        "time,event,url\n0,load,s\n1,background,b\n5,load,a\n",
        "time,event,url\n0,load,s\n0,focus,s\n1,load,a\n5,focus,a\n",
        "time,event,url\n0,open,s\n5,open,a\n",
        "time,url,active\n0,s,TRUE\n1,b,FALSE\n5,a,TRUE\n",
    ],
)
def test_background_pages_without_tab_ids(tmp_path, text):
    assert timeline(tmp_path, text) == [(0, 5, "s"), (5, None, "a")]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["focus", "load"]), st.integers(0, 2)), max_size=12))
def test_against_a_browser(steps):
    rows = [(0, "load", str(tab), f"home{tab}") for tab in range(3)] + [(0, "focus", "0", None)]
    tabs, front, truth = [f"home{tab}" for tab in range(3)], 0, ["home0"]
    for time, (event, tab) in enumerate(steps, 1):
        if event == "load":
            tabs[tab] = f"page{time}"
        else:
            front = tab
        rows.append((time, event, str(tab), tabs[tab] if event == "load" else None))
        truth.append(tabs[front])
    log = io.read_browsing(pl.DataFrame(rows, ["time", "event", "tab", "url"], orient="row"))
    spans = io.focus_timeline(log)
    assert [spans.filter(pl.col("start") <= t)["url"][-1] for t in range(len(truth))] == truth


def test_lists_of_events_in_json(tmp_path):
    records = [
        {"userID": "p1", "score": 3, "clicks": [{"url": "a", "position": 2}]},
        {"userID": "p2", "clicks": []},
    ]
    path = saved(tmp_path, json.dumps(records), "log.json")
    events = io.load_browsing(path, timed=False).events
    assert events.select("participant", "event", "url", "rank").rows() == [("p1", "click", "a", 2)]
    with pytest.raises(InputError, match="no time column"):
        io.read_browsing(path)


def test_dropped_rows_are_counted(tmp_path):
    with pytest.warns(SalfastWarning, match=r"1 \(no participant\), 1 \(no time"):
        log = io.read_browsing(saved(tmp_path, "user,time,url\np,1,a\n,2,b\np,?,c\nq,3,d\n"))
    with pytest.raises(ValueError, match="one participant"):
        io.focus_timeline(log)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("when,url\n1,a\n", "no time column"),
        ("time,title\n1,a\n", "no URL column"),
        ("time,url\nx,a\ny,b\n", "row 2: 'x' in 'time' is not a time"),
        ("start,end,url\n5,4,a\n", "ends before it starts"),
        ("time,event,url\n5,E17,a\n", "'E17' in 'event' is no known event"),
    ],
)
def test_bad_logs(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        io.load_browsing(saved(tmp_path, text), timed=False)
