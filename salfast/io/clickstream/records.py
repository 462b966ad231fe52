"""Open edX, xAPI and Caliper records, as rows of one shape."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import polars as pl

from salfast.io import xapi
from salfast.io.times import ISO

#: Each format's names for what the learner did, without any namespace, in lower case.
ACTIONS = {
    name: action
    for action, names in {
        "play": "play_video edx.video.played played resumed play resume",
        "pause": "pause_video edx.video.paused paused pause",
        "seek": "seek_video edx.video.position.changed seeked jumpedto "
        "forwardedto rewound seek jump",
        "stop": "stop_video edx.video.stopped terminated ended stop end",
        "load": "load_video edx.video.loaded initialized started load",
        "complete": "complete_video edx.video.completed completed complete",
        "speed": "speed_change_video changedspeed ratechange playback_rate_change speed",
        "heartbeat": "heartbeat progress timeupdate",
    }.items()
    for name in names.split()
}
_TEXT = "user", "course", "video", "time", "action"
_NUMBERS = "position", "target", "length", "rate"
_VIDEO_PROFILE = "https://w3id.org/xapi/video/"
_SPEED = "https://w3id.org/xapi/openedx/extension/speed"
_DURATION = re.compile(r"P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")

Row = tuple[Any, ...]
#: Rows laid end to end: millions of tuples would keep the garbage collector busy.
Rows = list[Any]
WIDTH = len(_TEXT + _NUMBERS)
_Number = float | str | None


class _Payload(msgspec.Struct, gc=False):
    id: Any = None
    module_id: Any = None
    currentTime: _Number = None
    current_time: _Number = None
    old_time: _Number = None
    new_time: _Number = None
    duration: _Number = None
    new_speed: _Number = None
    requested_skip_interval: _Number = None


class _Context(msgspec.Struct, gc=False):
    username: Any = None
    user_id: Any = None
    course_id: Any = None
    session: Any = None
    application: Any = None


class _Event(msgspec.Struct, gc=False):
    """What matters of an Open edX event, in a tracking log or on the event bus."""

    event_type: str | None = None
    name: str | None = None
    username: Any = None
    session: Any = None
    time: str | None = None
    timestamp: str | None = None
    context: _Context | None = None
    event: _Payload | str | list[Any] | None = None
    data: _Payload | str | list[Any] | None = None


_event, _payload = msgspec.json.Decoder(_Event).decode, msgspec.json.Decoder(_Payload).decode
_NO_CONTEXT = _Context()
_UNREADABLE = (
    msgspec.MsgspecError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    OverflowError,
    RecursionError,
)


def rows_of_lines(text: bytes, dropped: Counter[str]) -> Rows:
    """Most of a tracking log is about other things, and is passed over without being parsed."""
    rows: Rows = []
    options: dict[str, Any] = {"separator": "\x1f", "quote_char": None, "has_header": False}
    lines = pl.read_csv(
        text.replace(b"\x1f", b" "),
        schema={"line": pl.String},
        encoding="utf8-lossy",
        **options,
    )["line"]
    likely = lines.filter(lines.str.contains("video|Video|MediaEvent")).to_list()
    dropped["empty row"] += lines.null_count() - 1
    dropped["not a video event"] += lines.count() - len(likely)
    for line in likely:
        try:
            event = _event(line)
            if event.event_type or event.name:
                _add(_edx(event), rows, dropped)
                continue
        except _UNREADABLE:
            pass  # another format, NaN, or a logger's prefix
        rows += rows_of_records([xapi.loads(line[max(line.find("{"), 0) :])], dropped)
    return rows


def rows_of_records(records: Iterable[Any], dropped: Counter[str]) -> Rows:
    rows: Rows = []
    for record in _unwrapped(records):
        try:
            _add(_any(record), rows, dropped)
        except _UNREADABLE:
            dropped["unreadable"] += 1
    return rows


def frame(rows: Rows) -> pl.DataFrame:
    table = pl.DataFrame([_column(name, rows[i::WIDTH]) for i, name in enumerate(_TEXT + _NUMBERS)])
    text = table["time"].str.replace(" ", "T", literal=True)
    times = (
        text.str.strip_suffix("+00:00")
        .str.strip_suffix("Z")
        .str.to_datetime(ISO, time_unit="us", strict=False, cache=False)
    )
    if times.null_count() > text.null_count():
        zoned = text.str.to_datetime(f"{ISO}%#z", time_unit="us", strict=False)
        times = times.fill_null(zoned.dt.replace_time_zone(None))
    return table.with_columns(times)


def _column(name: str, values: list[Any]) -> pl.Series:
    kind = pl.String if name in _TEXT else pl.Float64
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if (column := pl.Series(name, values, kind)).dtype == kind:
            return column
    return pl.Series(name, list(map(xapi.text_at, values)), pl.String).cast(kind, strict=False)


def _add(row: Row | None, rows: Rows, dropped: Counter[str]) -> None:
    if row:
        rows += row
    else:
        dropped["not a video event"] += 1


def _unwrapped(records: Iterable[Any]) -> Iterator[Any]:
    for record in records:
        if isinstance(record, dict) and "sensor" in record and isinstance(record.get("data"), list):
            yield from record["data"]  # Caliper's envelope
        else:
            yield record.get("statement", record) if isinstance(record, dict) else record


def _any(record: dict[str, Any]) -> Row | None:
    if "verb" in record:
        return _xapi(record)
    if "eventTime" in record:
        return _caliper(record)
    if (record.get("event_type") or record.get("name")) not in ACTIONS:
        return None
    for key in ("event", "data"):
        if isinstance(record.get(key), str):
            record[key] = json.loads(record[key])
    return _edx(msgspec.convert(record, _Event))


def _edx(event: _Event) -> Row | None:
    action = ACTIONS.get(event.event_type or event.name or "")
    if action is None:
        return None
    data, context = event.event or event.data, event.context or _NO_CONTEXT
    if isinstance(data, str):
        data = _payload(data)
    if not isinstance(data, _Payload):
        raise ValueError
    user = event.username or context.username or context.user_id
    if not user and (session := event.session or context.session):
        user = f"anonymous {session}"
    position, target = data.old_time, data.new_time
    if position is None:
        position = data.current_time if data.currentTime is None else data.currentTime
    if (skip := data.requested_skip_interval) is not None and isinstance(position, float):
        app = [xapi.text_at(context.application, key) for key in ("name", "version")]
        mistaken = skip == 30 and app == ["edx.mobileapp.iOS", "1.0.02"]  # logs -30 as +30
        if target is None or (mistaken and float(target) > position):
            target = max(position + (-30 if mistaken else float(skip)), 0)
    video = data.id or data.module_id
    return (
        user,
        context.course_id,
        video,
        event.time or event.timestamp,
        action,
        position,
        target,
        data.duration,
        data.new_speed,
    )


def _xapi(statement: dict[str, Any]) -> Row | None:
    context = statement.get("context") or {}
    extensions = {
        **(context.get("extensions") or {}),
        **((statement.get("result") or {}).get("extensions") or {}),
    }
    found = {
        key.rpartition("/")[2]: value
        for key, value in extensions.items()
        if key.startswith((_VIDEO_PROFILE, _SPEED))
    }
    verb, kind = (
        statement["verb"]["id"],
        xapi.text_at(statement, "object", "definition", "type") or "",
    )
    name = verb.rpartition("/")[2]
    speed = found.get("speed-to", found.get("speed"))
    action = "speed" if name == "interacted" and speed else ACTIONS.get(name)
    if action is None or not (found or verb.startswith(_VIDEO_PROFILE) or kind.endswith("video")):
        return None
    activities = context.get("contextActivities") or {}
    parents = activities.get("parent") or activities.get("grouping") or [{}]
    course = xapi.text_at(parents[0] if isinstance(parents, list) else parents, "id")
    row, position = xapi.row_of(statement), found.get("time-from", found.get("time"))
    rate = speed and str(speed).removesuffix("x")
    return (
        row["user"],
        course,
        row["page"],
        row["time"],
        action,
        position,
        found.get("time-to"),
        found.get("length"),
        rate,
    )


def _caliper(event: dict[str, Any]) -> Row | None:
    def identifier(entity: Any) -> str | None:
        return (
            entity
            if isinstance(entity, str)
            else xapi.text_at(entity, "id") or xapi.text_at(entity, "@id")
        )

    action = ACTIONS.get(re.split("[#/]", event["action"])[-1].lower())
    if action is None or not str(event.get("type") or event.get("@type")).endswith("MediaEvent"):
        return None
    media = event["object"]
    position = _seconds(xapi.text_at(event, "target", "currentTime"))
    target = _seconds(xapi.text_at(event, "target", "extensions", "newTime"))
    if action == "seek" and target is None:  # plain Caliper gives only the destination
        position, target = None, position
    if event["action"].endswith("Started") and position is not None:
        action = "play"
    course = xapi.text_at(media, "extensions", "isPartOf", "id") or identifier(event.get("group"))
    length, rate = (
        _seconds(xapi.text_at(media, "duration")),
        xapi.text_at(event, "extensions", "newSpeed"),
    )
    return (
        identifier(event.get("actor")),
        course,
        identifier(media),
        event["eventTime"],
        action,
        position,
        target,
        length,
        rate,
    )


def _seconds(duration: str | None) -> float | str | None:
    match = _DURATION.fullmatch(duration or "")
    if match is None:
        return duration  # Caliper 1.0 has plain seconds
    return sum(
        float(part or 0) * unit
        for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True)
    )
