import datetime as dt
import gzip
import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from salfast import io
from salfast.errors import InputError, SalfastWarning
from salfast.io.clickstream import reading
from salfast.io.subtitles import sentence_starts
from salfast.jumps import simulate


def edx(second, kind, as_text=True, user="ann", context=None, **event):
    event = {"id": "v"} | event
    record = {
        "username": user,
        "event_type": kind,
        "time": f"2024-03-25T09:{second // 60:02d}:{second % 60:02d}+00:00",
        "context": {"course_id": "c"} | (context or {}),
        "event": json.dumps(event) if as_text else event,
    }
    return json.dumps(record)


@pytest.fixture
def load(tmp_path):
    def load(*lines):
        (tmp_path / "log").write_text("\n".join(lines))
        return io.load_clickstream(tmp_path / "log")

    return load


def moves(found):
    return found.events.select("action", "position", "target").rows()


def test_a_messy_tracking_log(load, tmp_path):
    lines = [
        edx(9, "seek_video", as_text=False, old_time=50, new_time="20.5"),
        edx(0, "play_video", currentTime=float("nan")),
        edx(0, "play_video", currentTime=float("nan")),
        "Mar 25 host tracking: " + edx(30, "pause_video", currentTime=-1),
        edx(40, "seek_video", old_time=3, new_time=None),
        edx(41, "play_video", user="", currentTime=1),
        edx(42, "problem_check", id=["a video"]),
        edx(43, "page_close"),
        edx(44, "play_video", currentTime=1)[:-30],
        edx(45, "stop_video").replace("2024-03-25T", "soon"),
    ]
    found = load(*lines)
    assert moves(found) == [("play", None, None), ("seek", 50, 20.5), ("pause", None, None)]
    assert found.events.row(0)[:4] == ("ann", "c", "v", dt.datetime(2024, 3, 25, 9))
    reasons = ["repeated", "seek without a destination", "no user", "unreadable", "no time"]
    assert found.dropped == dict.fromkeys(reasons, 1) | {"not a video event": 2}
    with pytest.warns(SalfastWarning, match=r"1 \(unreadable\)"):
        io.read_clickstream(tmp_path / "log")


def test_a_stale_play_after_a_seek(load):
    found = load(
        edx(0, "seek_video", old_time=90, new_time=30),
        edx(1, "play_video", currentTime=90),
        edx(4, "pause_video", currentTime=33),
    )
    assert moves(found)[1:] == [("play", 30, None), ("pause", 33, None)]


def test_seeks_that_log_their_destination_twice(load):
    found = load(
        edx(0, "seek_video", old_time=7, new_time=7),
        edx(10, "play_video", currentTime=100),
        edx(20, "speed_change_video", current_time=110, new_speed="2.0"),
        edx(30, "seek_video", old_time=60, new_time=60),
        edx(40, "pause_video", currentTime=80),
        edx(99, "seek_video", old_time=5, new_time=5),
    )
    assert [row[1:] for row in moves(found) if row[0] == "seek"] == [(None, 7), (130, 60), (80, 5)]


@pytest.mark.parametrize(
    ("version", "logged", "target"),
    [
        ("1.0.02", {}, 70),
        ("1.0.02", {"new_time": 130}, 70),
        ("1.0.02", {"new_time": 70}, 70),
        ("2.3.0", {}, 130),
    ],
)
def test_the_ios_skip(load, version, logged, target):
    context = {"application": {"version": version, "name": "edx.mobileapp.iOS"}}
    line = edx(
        0,
        "edx.video.position.changed",
        context=context,
        old_time=100,
        requested_skip_interval=30,
        **logged,
    )
    assert moves(load(line)) == [("seek", 100, target)]


def test_xapi_with_extensions_in_the_context_as_one_document(load):
    profile = "https://w3id.org/xapi/video"
    statement = {
        "actor": {"mbox": "mailto:a@example.org"},
        "verb": {"id": f"{profile}/verbs/seeked"},
        "object": {"id": "v"},
        "timestamp": "2024-03-25T10:00:00+01:00",
        "context": {
            "extensions": {f"{profile}/extensions/time-from": 9, f"{profile}/extensions/time-to": 2}
        },
        "result": {"extensions": {f"{profile}/extensions/played-segments": "9[.]2"}},
    }
    for text in (json.dumps([statement], indent=1), json.dumps({"statements": [statement]})):
        assert load(text).events.rows() == [
            ("a@example.org", None, "v", dt.datetime(2024, 3, 25, 9), "seek", 9, 2)
        ]


def test_plain_caliper_in_an_envelope(load):
    def event(second, action, position):
        time = f"2024-03-25T09:00:{second}.000Z"
        return {
            "type": "MediaEvent",
            "actor": "a",
            "object": "v",
            "action": action,
            "eventTime": time,
            "target": {"currentTime": position},
        }

    data = [event(10, "Started", "PT1H1M"), event(20, "JumpedTo", "PT30.5S")]
    assert moves(load(json.dumps({"sensor": "s", "data": data}))) == [
        ("play", 3660, None),
        ("seek", 3670, 30.5),
    ]


def test_a_table_of_destinations_only(load):
    rows = [
        "User ID;Lecture ID;Timestamp;Event;Current time;Playback rate",
        "a;1;1700000000;heartbeat;10,5;1,5",
        "a;1;1700000004;SEEK;3;1,5",
        "a;1;1700000005;quiz;;",
    ]
    found = load(*rows)
    assert (moves(found)[1], found.dropped) == (("seek", 16.5, 3), {"unknown action 'quiz'": 1})
    header = "user,video,time,event,current_time,prev_time"
    assert moves(load(header, "a,1,5,Video seek,3,40")) == [("seek", 40, 3)]


def test_every_container_gives_the_same_events(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_CHUNK_BYTES", 1000)
    monkeypatch.setattr(reading, "_BATCH_ROWS", 100)
    log = simulate.course(users=5)["log"]
    expected = log.sort("user", "course", "video", "time")
    lines = simulate.tracking_log(log).write_ndjson().encode().splitlines(keepends=True)
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/tracking.log-20170327.gz").write_bytes(gzip.compress(b"".join(lines[:300])))
    (tmp_path / "logs/tracking.log").write_bytes(
        b"\xef\xbb\xbf" + b"".join(lines[300:]).replace(b"\n", b"\r\n")
    )
    log.reverse().write_csv(tmp_path / "log.csv")
    for source in (tmp_path / "logs", tmp_path / "log.csv", log):
        assert_frame_equal(io.read_clickstream(source), expected)
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"".join(lines))[:-500])
    with pytest.raises(InputError, match=r"cut\.gz"):
        io.read_clickstream(tmp_path / "cut.gz")


def test_a_log_without_video(load):
    with pytest.raises(InputError, match="no video events; it has 1 not a video event"):
        load(edx(0, "page_close"))


@pytest.mark.parametrize(("name", "lines"), [("edx_bus", 11), ("xapi", 9), ("caliper", 9)])
def test_the_seek_that_open_edxs_examples_share(data, name, lines):
    found = io.load_clickstream(data / f"clickstream/{name}.ndjson")
    assert ("seek", pytest.approx(194.381), 10) in moves(found)
    assert len(found.events) + sum(found.dropped.values()) == lines
    assert set(found.dropped) <= {"repeated"}
    assert set(found.lengths["length"]) == {195}


def test_the_real_tracking_log(data):
    found = io.load_clickstream(data / "clickstream/openedx_real_2017.ndjson")
    assert len(found.events) + sum(found.dropped.values()) == 8012
    seeks = found.events.filter(action="seek")
    assert (len(seeks), len(seeks.filter(pl.col("target") < pl.col("position")))) == (1130, 337)


def test_subtitles(tmp_path):
    cues = [
        ("00:00:01,000", "00:00:03,000", "First we"),
        ("00:00:03,000", "00:00:05,000", "<i>add.</i>"),
        ("00:00:05,500", "00:00:07,000", "Then"),
        ("01:00:09,000", "01:00:10,000", "rest"),
    ]
    srt = "\r\n\r\n".join(f"{i}\r\n{a} --> {b}\r\n{text}" for i, (a, b, text) in enumerate(cues))
    for name, text in [
        ("a.srt", srt),
        ("a.vtt", "WEBVTT\n\n" + srt.replace(",", ".").replace("\n00:", "\n")),
    ]:
        (tmp_path / name).write_bytes(text.encode())
        assert sentence_starts(tmp_path / name) == [1, 5.5, 3609]


@pytest.mark.parametrize(
    ("end", "encoding"), [("\r", None), (",\n", None), ("\r\n", "utf-16"), ("\n", "cp1252")]
)
def test_lines_as_other_systems_save_them(tmp_path, monkeypatch, end, encoding):
    monkeypatch.setattr(reading, "_CHUNK_BYTES", 7)
    lines = [edx(i, "play_video", user="X", currentTime=i).replace("X", "Jörg") for i in range(3)]
    (tmp_path / "log").write_bytes(end.join(lines).encode(encoding or "utf-8"))
    found = io.load_clickstream(tmp_path / "log", encoding=encoding)
    assert found.events.select("user", "position").rows() == [("Jörg", i) for i in range(3)]
    assert not found.dropped


def test_ids_are_spelled_as_in_a_table(load):
    users = ["Jörg", "Jo\u0308rg", " Jörg", 17]
    found = load(*(edx(i, "play_video", user=user) for i, user in enumerate(users)))
    assert found.events["user"].to_list() == ["17", "Jörg", "Jörg", "Jörg"]


def test_logs_that_overlap_within_a_second(load):
    lines = [edx(0, "seek_video", old_time=a, new_time=b) for a, b in ((90, 60), (60, 30))]
    found = load(*lines, *lines)
    assert (moves(found), found.dropped) == ([("seek", 90, 60), ("seek", 60, 30)], {"repeated": 2})


@pytest.mark.parametrize(
    "line",
    [
        edx(1, "play_video", user=[[], 0.0]),
        edx(1, "play_video", user="\ud800"),
        edx(1, "play_video", as_text=False, currentTime=10**400),
        '{"event_type": "play_video", "event": ' + "[" * 100_000,
        "\x1f{",
    ],
    ids=["list", "half a character", "huge", "deep", "separator"],
)
def test_one_odd_line_fails_alone(load, line):
    found = load(line, edx(0, "stop_video", currentTime=7))
    assert ("stop", 7, None) in moves(found)
    assert len(found.events) + sum(found.dropped.values()) == 2


def test_a_position_that_is_no_number_is_not_guessed(load):
    rows = ["a,v,1,play,NA,", "a,v,2,seek,about 9,2", "a,v,3,seek,9,2"]
    found = load("user,video,time,action,position,target", *rows)
    assert (len(found.events), found.dropped) == (2, {"no number in 'position'": 1})
