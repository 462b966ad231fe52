"""Browsing logs and focus timelines: which page was in front of whom, and what they did there."""

import json
from dataclasses import dataclass
from typing import Any

import polars as pl

from salfast.errors import InputError
from salfast.io import navigation, tables, xapi
from salfast.io.accounting import drop_rows, unreadable_times, warn_of_dropped
from salfast.io.tables import Source, Table, plain
from salfast.io.times import seconds_of, trend


def _names(text: str) -> list[str]:
    return text.split(", ")


#: The usual names of each column, likeliest first. Case, spaces and punctuation do not count.
PARTICIPANT = [
    *_names("participant, participant id, subject, subject id, pid, teilnehmer, proband, vp"),
    *navigation.USER,
]
TIME = [
    *_names("time, timestamp, start, from, begin, onset, seconds, time s, time ms, timestamp ms"),
    *_names("start s, start ms, elapsed, t, visit time, beginn"),
    *navigation.TIME,
]
URL = _names("url, page url, uri, href, address, link, location, page, adresse, seite")
FILE = _names("file, saved page, saved as, html, html file, file name, datei")
_END = _names("end, end time, end s, end ms, stop, to, until, ende")
_DURATION = _names("duration, duration s, duration ms, dwell, dwell time, dauer")
_TEXT = {
    "event": _names("event, event type, event name, action, type, ereignis, aktion"),
    "url": URL,
    "tab": _names("tab, tab id"),
    "query": _names("query, query text, search query, search terms, suchanfrage"),
    "file": FILE,
}
_NUMBERS = {
    "rank": _names("rank, position, result rank, result position, rang"),
    "x": _names("x, mouse x, client x, page x"),
    "y": _names("y, mouse y, client y, page y"),
    "scroll": _names("scroll, scroll y, scroll top, scroll position, page y offset"),
}
_ACTIVE = _names("active, focused, foreground, in focus, visible")

#: Each event's other names. Any other event keeps its own, in lower case.
EVENTS = {
    "focus": "focused tabfocus windowfocus pagefocus focusin activate activated tabactivate "
    "tabactivated select tabselect switch tabswitch switchtab tabchange visible show fokus",
    "load": "loaded pageload pageloaded navigate navigation navigated visit pagevisit view "
    "pageview page urlchange back forward reload",
    "open": "opened opentab tabopen tabopened newtab tabcreate tabcreated",
    "background": "openbackground backgroundopen backgroundtab openinbackground backgroundload",
    "blur": "windowblur tabblur focusout focuslost unfocus deactivate hidden hide",
    "close": "closed closetab tabclose tabclosed tabremoved",
    "end": "stop quit exit sessionend endsession taskend",
    "query": "queries search searches querysubmit submitquery suche",
    "click": "clicks mouseclick resultclick serpclick klick",
    "mouse": "mousemove mousemovement move pointermove",
    "scroll": "scrolls scrolling wheel",
}
_KNOWN = {name: event for event, names in EVENTS.items() for name in (event, *names.split())}
#: A rank or a position beyond this is a logger's mark for "none".
MAX_NUMBER = 1e9
SCHEMA = {
    "participant": pl.String,
    "time": pl.Float64,
    **dict.fromkeys(_TEXT, pl.String),
    **dict.fromkeys([*_NUMBERS, "end"], pl.Float64),
}


@dataclass(frozen=True)
class Browsing:
    events: pl.DataFrame
    """participant, time, event, url, tab, query, file, rank, x, y, scroll and end, by time."""
    dropped: dict[str, int]


def read_browsing(
    path: Source, *, date_order: str | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """The events of a browsing log or focus timeline, by time, as in docs/browsing.md.

    Times are seconds: since 1970 if the file has dates, else as written. A column that the file
    lacks is null. Dropped rows are a `SalfastWarning`.
    """
    log = load_browsing(path, date_order=date_order, encoding=encoding)
    warn_of_dropped(tables.name_of(path, "log"), log.dropped, ["empty row"])
    return log.events


def load_browsing(
    path: Source, *, date_order: str | None = None, encoding: str | None = None, timed: bool = True
) -> Browsing:
    """`read_browsing`, with an account of every row.

    Unless `timed`, a list of queries or clicks may lack times.
    """
    table, dropped = _table(path, encoding)
    dropped["empty row"] = table.empty_rows
    found = {
        role: table.find(role, usual)
        for role, usual in {"participant": PARTICIPANT, **_TEXT, **_NUMBERS}.items()
    }
    if not found["query"]:
        table.require("URL", URL)
    columns = {role: pl.lit(None, pl.Float64 if role in _NUMBERS else pl.String) for role in found}
    for role, column in found.items():
        if column and role in _NUMBERS:
            numbers = pl.lit(table.floats(column))
            columns[role] = pl.when(numbers.abs() <= MAX_NUMBER).then(numbers)
        elif column:
            columns[role] = pl.lit(table.text(column))
    time = table.find("time", TIME)
    times, ends = _times(table, time, date_order)
    events = times.to_frame("time").with_columns(**columns, end=ends)
    events = events.with_columns(event=_events(table, events, bool(found["event"])))
    if timed or not events["event"].is_in(["query", "click"]).all():
        table.require("time", TIME)

    reasons = {"no event": pl.col("event").is_null()}
    if time:
        reasons["no time, or an unreadable one"] = pl.col("time").is_null()
    if found["participant"]:
        reasons["no participant"] = pl.col("participant").is_null()
    events = drop_rows(events, reasons, dropped)
    dropped = {why: count for why, count in dropped.items() if count}
    if events.is_empty():
        raise table.error(f"no row is left: {', '.join(f'{n} {w}' for w, n in dropped.items())}")
    # Only the file's direction tells the order of events that have the same time.
    events = events.reverse() if time and trend(events, "participant") < 0 else events
    return Browsing(events.select(*SCHEMA).sort("time", maintain_order=True), dropped)


def focus_timeline(log: pl.DataFrame) -> pl.DataFrame:
    """start, end and url: what had the focus, from one participant's rows of `read_browsing`.

    Pages in background tabs do not have it, and url is null while no page has. The last end is
    null unless the log tells it.
    """
    if log["participant"].n_unique() > 1:
        raise ValueError("log: expected the rows of one participant")
    moves = ["focus", "load", "open", "background", "blur", "close", "end"]
    log = log.filter(pl.col("event").is_in(moves), pl.col("time").is_not_null())
    changes = pl.DataFrame(
        _changes(log), schema={"start": pl.Float64, "url": pl.String}, orient="row"
    )
    spans = changes.unique("start", keep="last", maintain_order=True)
    spans = spans.filter(pl.col("url").ne_missing(pl.col("url").shift()))
    spans = spans.select("start", pl.col("start").shift(-1).alias("end"), "url")
    # What follows the last page is outside the timeline, unless the browser only lost the focus.
    ended = len(log) and (log["event"][-1] != "blur")
    return spans.head(-1) if len(spans) and spans["url"][-1] is None and ended else spans


def _changes(log: pl.DataFrame) -> list[tuple[float, str | None]]:
    """Each time at which the page in front may have changed, and that page."""
    focused = log.filter(event="focus")
    loads = log.filter(event="load")["url"]
    # Without tabs, a load is in front, except in a log that announces the focus page by page.
    announced = len(loads) and loads.is_in(focused["url"].implode()).sum() > 0.75 * len(loads)
    changes: list[tuple[float, str | None]] = []
    pages: dict[str | None, str | None] = {}
    front, shown, away = None, None, False
    for time, event, url, tab, end in log.select("time", "event", "url", "tab", "end").rows():
        if event in ("blur", "close", "end"):
            # A tab may report that it has lost the focus after the next has reported gaining it.
            if event == "end" or (tab == front if tab else url in (None, shown)):
                away = event == "blur"
                changes.append((time, None))
            continue
        pages[tab] = url = url or (pages.get(tab) if tab else shown if away else None)
        if event == "focus":
            front, away = tab or front, False
        elif event == "background" or url is None:
            continue
        elif len(focused) and changes:
            behind = tab != front or away if tab else event == "open" or announced
            if behind:
                shown = url if tab and tab == front else shown
                continue
        else:
            front = tab
        shown = url
        while changes and changes[-1][0] > time:  # the end of a span that this one overlaps
            changes.pop()
        changes.append((time, url))
        if end is not None:
            changes.append((end, None))
    return sorted(changes, key=lambda change: change[0])


def _table(source: Source, encoding: str | None) -> tuple[Table, dict[str, int]]:
    path = tables.name_of(source, "")
    if not path.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson")):
        usual = [*PARTICIPANT, *TIME, *_END, *(name for u in _TEXT.values() for name in u)]
        return tables.read_table(source, usual, "log", encoding), {}
    content = tables.read_bytes(path, xapi.MAX_BYTES)
    records = list(xapi.records_in(tables.decode(path, content, encoding)))
    rows = [row for record in records if isinstance(record, dict) for row in _unnested(record)]
    if not rows:
        raise InputError(path, "not valid JSON, or it holds no records")
    broken = sum(not isinstance(record, dict) for record in records)
    return xapi.parse_json(path, json.dumps(rows))[0], {"not a JSON object": broken}


def _unnested(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A participant's record may hold lists of events, such as "clicks"."""
    who = {key: value for key, value in record.items() if plain(key) in map(plain, PARTICIPANT)}
    lists = {key: value for key, value in record.items() if isinstance(value, list)}
    rows = [
        who | ({"event": key} if plain(key) in _KNOWN else {}) | item
        for key, items in lists.items()
        for item in items
        if isinstance(item, dict)
    ]
    return rows if rows or any(plain(key) in _KNOWN for key in lists) else [record]


def _times(table: Table, column: str | None, date_order: str | None) -> tuple[pl.Series, pl.Series]:
    """When each row begins and, if the file says, ends."""
    times = ends = pl.repeat(None, len(table.rows), dtype=pl.Float64, eager=True)
    if column is None:
        return times, ends
    times = seconds_of(table, column, date_order, lenient=True)
    unreadable_times(table, column, times, "is not a time")
    if last := table.find("end", _END):
        ends = seconds_of(table, last, date_order)
    elif last := table.find("duration", _DURATION):
        ends = times + seconds_of(table, last)
    if last and (backwards := (ends < times).fill_null(False)).any():
        raise table.error_at(backwards, last, "ends before it starts")
    return times, ends


def _events(table: Table, events: pl.DataFrame, named: bool) -> pl.Series:
    if named:
        names = {
            name: _KNOWN.get(plain(name), name.lower())
            for name in events["event"].drop_nulls().unique()
        }
        if not set(names.values()) & set(EVENTS):
            column = table.require("event", _TEXT["event"])
            cause = "is no known event: use focus, load, blur, query, click, mouse or scroll"
            raise table.error_at(events["event"].is_not_null(), column, cause)
        event = pl.col("event").replace(names)
    else:
        asked = pl.col("url").is_null() & pl.col("query").is_not_null()
        event = pl.when(pl.col("rank").is_null()).then(pl.lit("focus")).otherwise(pl.lit("click"))
        event = pl.when(asked).then(pl.lit("query")).otherwise(event)
    if active := table.find("active", _ACTIVE):
        behind = table.text(active).str.contains(r"(?i)^(0|false|no|falsch|nein)$")
        is_page = event.is_in(["focus", "load", "open"])
        event = pl.when(is_page & behind).then(pl.lit("background")).otherwise(event)
    return events.select(event).to_series()
