"""From files to one table of video events, with an account of every line."""

import codecs
import functools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from salfast.errors import InputError
from salfast.io import tables, workbooks, xapi
from salfast.io.accounting import drop_rows, warn_of_dropped
from salfast.io.clickstream import records
from salfast.io.clickstream.repairs import VIEWING, repair
from salfast.io.files import AnyPath
from salfast.io.navigation import SESSION, TIME, USER
from salfast.io.tables import Source, Table
from salfast.io.times import TimeOptions, parse_times, trend

VIDEO = "video", "video id", "lecture", "lecture id", "media id", "item id"
COURSE = "course", "course id", "course name"
LENGTH = "length", "video length", "duration", "video duration", "seconds"
_ACTION = "action", "event type", "event", "event name", "verb", "type"
_ORIGIN = "old time", "from", "time from", "seek from", "prev time"
_CURRENT = "position", "current time", "video time"
_POSITION = *_ORIGIN, *_CURRENT
_TARGET = "target", "new time", "to", "time to", "seek to"
_RATE = "rate", "playback rate", "speed", "new speed"
_COLUMNS = [*VIEWING, "time", "action", "position", "target"]
_ONE_DOCUMENT = re.compile(rb'\[\s*\{|\{\s*\n|\{\s*"statements"')
_JSON_LINES = re.compile(rb'\A\{|^[^"\n]{0,200}\{".*\}$', re.MULTILINE)  # perhaps after a prefix
_SUFFIXES = {".log", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".xlsx"}
_CHUNK_BYTES, _LONGEST_LINE, _BATCH_ROWS = 4 << 20, 64 << 20, 30_000


@dataclass(frozen=True)
class Clickstream:
    events: pl.DataFrame
    """user, course, video, time, action, position, target: by viewing, and oldest first."""
    lengths: pl.DataFrame
    """video and length, where the log states it."""
    dropped: dict[str, int]
    repaired: dict[str, int]


def read_clickstream(path: Source | Sequence[Source], **options: str | None) -> pl.DataFrame:
    """The events of `load_clickstream`. Video events that were dropped are a `SalfastWarning`."""
    found = load_clickstream(path, **options)
    warn_of_dropped(tables.name_of(path, "log"), found.dropped, ("empty row", "not a video event"))
    return found.events


def load_clickstream(
    path: Source | Sequence[Source], *, date_order: str | None = None, encoding: str | None = None
) -> Clickstream:
    """Reads Open edX events, xAPI, Caliper or plain tables: a file, a folder, or several.

    `action` is play, pause, seek, stop, load, complete, speed or heartbeat. A seek goes from
    `position` to `target`, in seconds. Times are in UTC, if they state a zone.
    """
    dropped, parts, times = Counter[str](), [], TimeOptions(date_order)
    for source in _sources(path):
        for part in _parts(source, times, encoding, dropped):
            parts.append(
                _usable(part, dropped).cast(dict.fromkeys([*VIEWING, "action"], pl.Categorical))
            )
    count = sum(map(len, parts))
    if not count:
        lines = ", ".join(f"{n:,} {why}" for why, n in dropped.items() if n) or "nothing"
        raise InputError(tables.name_of(path, "log"), f"no video events; it has {lines}")

    events = pl.concat(parts)
    parts.clear()
    # Sorting the few distinct viewings by name, and the events by number, is far quicker.
    viewings = events.select(VIEWING).unique()
    names = {f"{name} name": _name(viewings[name]) for name in VIEWING}
    viewings = viewings.with_columns(**names).sort(*names)
    viewings = viewings.with_columns(number=pl.struct(*names).rle_id()).cast(
        dict.fromkeys(names, pl.Categorical)
    )
    events = events.join(viewings, VIEWING, nulls_equal=True, maintain_order="left")
    events = events.drop(VIEWING).rename(dict(zip(names, VIEWING, strict=True)))
    events = _without_repeats(events.sort("number", "time", maintain_order=True)).drop("number")
    dropped["repeated"] = count - len(events)
    events, repaired = repair(events)
    lengths = events.group_by("video").agg(pl.col("length").median()).drop_nulls()
    as_text: dict[Any, Any] = {pl.Categorical: pl.String}
    return Clickstream(
        events.select(_COLUMNS).cast(as_text),
        lengths.cast(as_text).sort("video"),
        dict(+dropped),
        repaired,
    )


def _name(ids: pl.Series) -> pl.Series:
    """As a table would give it, so that it matches those in side files."""
    return tables.normalised(ids.cast(pl.String)).str.strip_chars()


def _without_repeats(events: pl.DataFrame) -> pl.DataFrame:
    """Rotated logs overlap, and clients send again. Repeats are among the events that tie."""
    ties = (events["number"].diff() == 0) & (events["time"].to_physical().diff() == 0)
    tied = (ties | ties.shift(-1)).arg_true()
    rows = events[tied].select("number", "time", "action", "position", "target").to_struct()
    kept = pl.repeat(True, len(events), eager=True)
    return events.filter(kept.scatter(tied, rows.is_first_distinct()))


def _sources(path: Source | Sequence[Source]) -> Iterator[Source]:
    for source in path if isinstance(path, list | tuple) else [path]:
        if not (isinstance(source, str | os.PathLike) and os.path.isdir(source)):
            yield source
            continue
        for file in sorted(Path(source).rglob("*")):
            is_log = _SUFFIXES & {suffix.lower().split("-")[0] for suffix in file.suffixes}
            hidden = file.name.startswith((".", "~$"))
            if is_log and not hidden and file.is_file() and file.stat().st_size:
                yield file


def _parts(
    source: Source, times: TimeOptions, encoding: str | None, dropped: Counter[str]
) -> Iterator[pl.DataFrame]:
    if isinstance(source, str | os.PathLike):
        head = _head(source, encoding)
        if _ONE_DOCUMENT.match(head):
            content = tables.read_bytes(source, xapi.MAX_BYTES)
            text = tables.decode(os.fspath(source), content, encoding)
            yield records.frame(records.rows_of_records(xapi.records_in(text), dropped))
            return
        if _JSON_LINES.search(head):
            rows: records.Rows = []
            for lines in _whole_lines(source, encoding):
                rows += records.rows_of_lines(lines, dropped)
                if len(rows) > _BATCH_ROWS * records.WIDTH:
                    yield records.frame(rows)
                    rows = []
            yield records.frame(rows)
            return
    usual = [*USER, *VIDEO, *COURSE, *TIME, *_ACTION, *_POSITION, *_TARGET]
    yield _plain(tables.read_table(source, usual, "log", encoding), times, dropped)


def _head(path: AnyPath, encoding: str | None) -> bytes:
    with tables.opened(path) as file, tables.decoding(path, encoding) as codec:
        head = file.read(1 << 16)
        if head.startswith((b"PAR1", *workbooks.SIGNATURES)):
            return b""
        return tables.with_newlines(head.decode(codec, "replace").lstrip("\ufeff \r\n\t").encode())


def _whole_lines(path: AnyPath, encoding: str | None) -> Iterator[bytes]:
    """The file as UTF-8, in pieces that end where a line does.

    Each starts with an empty line, so that polars takes none for empty or compressed.
    """
    # Having freed a block this large, glibc keeps the chunks' memory: else each is faulted in anew.
    bytes(6 * _CHUNK_BYTES)
    chunks, rest = tables.chunks(path, _CHUNK_BYTES), b"\n"
    with tables.decoding(path, encoding) as codec:
        if encoding:
            chunks = (text.encode() for text in codecs.iterdecode(chunks, codec))
        for chunk in chunks:
            if end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
                yield tables.with_newlines(rest + memoryview(chunk)[:end])
                rest = b"\n"
            if len(rest := rest + chunk[end:]) > _LONGEST_LINE:
                raise InputError(path, f"a line is over the limit of {_LONGEST_LINE >> 20} MB")
    yield tables.with_newlines(rest)


def _plain(table: Table, times: TimeOptions, dropped: Counter[str]) -> pl.DataFrame:
    floats = functools.cache(table.floats)

    def numbers(usual: Sequence[str]) -> pl.Expr:
        """Where a table has several such columns, each kind of event fills its own."""
        return pl.coalesce(*map(floats, table.candidates(usual)), pl.lit(None, pl.Float64))

    table.require("position", [*_CURRENT, *_ORIGIN, *_TARGET])
    course, names = table.find("course", COURSE), table.text(table.require("action", _ACTION))
    known = {tables.plain(name): action for name, action in records.ACTIONS.items()}
    actions = {
        name: known.get(tables.plain(name).removeprefix("video"))
        for name in names.drop_nulls().unique()
    }
    action = pl.lit(names.replace_strict(actions, default=None, return_dtype=pl.String))
    # Without a column of targets, a seek's position is where it went.
    has_targets, is_seek = bool(table.candidates(_TARGET)), action == "seek"
    events = pl.select(
        user=table.text(table.require("user", [*USER, *SESSION])),
        course=table.text(course) if course else pl.lit(None, pl.String),
        video=table.text(table.require("video", VIDEO)),
        time=parse_times(table, table.require("time", TIME), times).values,
        action=action,
        position=pl.when(is_seek)
        .then(numbers(_POSITION if has_targets else _ORIGIN))
        .otherwise(numbers([*_CURRENT, *_ORIGIN])),
        target=pl.when(is_seek).then(numbers(_TARGET if has_targets else _CURRENT)),
        length=numbers(["length", "video length", "video duration"]),
        rate=numbers(_RATE),
    )
    dropped["empty row"] += table.empty_rows
    # A table's own word for a seek must not vanish among the harmless drops.
    unknown = names.filter(events["action"].is_null()).drop_nulls().alias("name").value_counts()
    common = unknown.sort("count", "name", descending=[True, False])["name"][:5]
    reasons = {f"unknown action {name[:40]!r}": pl.lit(names == name) for name in common}
    reasons["unknown action"] = pl.col("action").is_null()
    for column in table.candidates([*_POSITION, *_TARGET]):
        if floats(column).count() < table.rows[column].count():
            unread = floats(column).is_null() & ~table.absent(column)
            reasons[f"no number in {column[:40]!r}"] = pl.lit(unread)
    events = drop_rows(events, reasons, dropped)
    return events.reverse() if trend(events, "user") < 0 else events


def _usable(events: pl.DataFrame, dropped: Counter[str]) -> pl.DataFrame:
    seconds, positive, text = (
        pl.col("position", "target"),
        pl.col("length", "rate"),
        pl.col(VIEWING),
    )
    events = events.with_columns(
        pl.when(seconds.is_between(0, 1e6)).then(seconds).name.keep(),
        pl.when(positive.is_between(0, 1e6, "right")).then(positive).name.keep(),
        pl.when(text != "").then(text).name.keep(),
    )
    reasons = {f"no {name}": pl.col(name).is_null() for name in ("user", "video", "time")}
    reasons["seek without a destination"] = (pl.col("action") == "seek") & pl.col(
        "target"
    ).is_null()
    return drop_rows(events, reasons, dropped)
