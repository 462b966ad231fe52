"""Navigation logs: who opened which page, and when."""

import logging
import os
import re
from dataclasses import dataclass, field

import polars as pl

from salfast.errors import OptionError, printable
from salfast.io import tables, xapi
from salfast.io.accounting import drop_rows, unreadable_times, warn_of_dropped
from salfast.io.tables import Source, Table
from salfast.io.times import TimeOptions, parse_times, trend

#: The usual names of each column, likeliest first. Case, spaces and punctuation do not count.
USER = (
    "user, user id, userid, learner, learner id, student, student id, id student, pupil, pupil id, "
    "participant, participant id, anon student id, uid, username, actor, visitor, visitor id, "
    "benutzer, nutzer, utilisateur, usuario, utente, gebruiker, email, user full name, "
    "vollständiger name, nom complet, nom complet de l'utilisateur, nombre completo del usuario, "
    "nome completo, nome completo dell'utente, volledige naam gebruiker, полное имя пользователя"
).split(", ")
SESSION = "session, session id, case id, case, case concept name, visit, visit id, sitzung".split(
    ", "
)
PAGE = (
    "page, page id, event context, page name, activity, concept name, page url, url, page path, "
    "path, resource, resource id, page title, item, item id, object, object id, screen, location, "
    "seite, pagina, página, ereigniskontext, contexte de l'événement, contexto del evento, "
    "contesto dell'evento, contexto do evento, gebeurteniscontext, контекст события"
).split(", ")
TIME = (
    "time, timestamp, datetime, event time, complete timestamp, time timestamp, start timestamp, "
    "start time, time created, created at, created, last update, ts, zeit, zeitstempel, uhrzeit, "
    "heure, hora, ora, data ora, tijd, время, време, date, datum, fecha, data"
).split(", ")
_DESCRIPTION = (
    "description beschreibung descripción descrizione descrição beschrijving описание".split()
)
_PROFILE = "User Nutzer/in Utilisateur Usuario Utente Usuário Gebruiker Пользователь".split()
_ORIGIN = "origin", "herkunft", "origine", "origen", "origem"
# Moodle does not translate these sentences.
_MOODLE_USER = r"(?i)^the user with (?:the )?id '?(-?[^'\s]+)'?"

#: Above this share of unreadable times, the column has been misunderstood.


@dataclass(frozen=True)
class Navigation:
    events: pl.DataFrame
    """user, session, page, time: by session, and in their true order within each."""
    rows: int
    """In the log: the events and all that were dropped."""
    dropped: dict[str, int]
    columns: dict[str, str | None]
    """Where the user, session, page and time came from."""
    resolution: float
    """60 if the times are to the minute, 1 if to the second, else 0."""
    notes: list[str] = field(default_factory=list)


def read_navigation(
    path: Source,
    user: str | None = None,
    session: str | None = None,
    page: str | None = None,
    time: str | None = None,
    **options: object,
) -> pl.DataFrame:
    """The events of a log as user, session, page and time. See `load_navigation` for the options.

    Dropped rows are a `SalfastWarning`. What was chosen or assumed goes to the logger "salfast".
    """
    log = load_navigation(path, user, session, page, time, **options)  # type: ignore[arg-type]
    name = printable(tables.name_of(path, "log"))
    for note in log.notes:
        logging.getLogger("salfast").warning("%s: %s", name, note)
    warn_of_dropped(name, log.dropped, ["empty row"])
    return log.events


def load_navigation(
    path: Source,
    user: str | None = None,
    session: str | None = None,
    page: str | None = None,
    time: str | None = None,
    *,
    session_gap: float = 1800,
    date_order: str | None = None,
    year: int | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
) -> Navigation:
    """Reads a Moodle export, xAPI statements, or any table, with an account of every row.

    `user`, `session`, `page` and `time` name columns that are not found by themselves. Without a
    session column, a pause of more than `session_gap` seconds starts a new session. Without a user
    column, the user is the session.
    """
    if not session_gap > 0:
        raise OptionError(f"session gap: expected a positive number of seconds, got {session_gap}")
    time_options = TimeOptions(date_order, year, timezone)
    usual = [*USER, *SESSION, *PAGE, *TIME, *filter(None, (user, session, page, time))]
    table, dropped = _table(path, usual, encoding)
    total = len(table.rows) + table.empty_rows + sum(dropped.values())
    dropped["empty row"], notes = table.empty_rows, []

    page_column = table.find("page", PAGE, page) or table.require("page", PAGE, "--page")
    others = [repr(column) for column in table.candidates(PAGE) if column != page_column]
    if others and page is None:
        notes.append(f"Pages come from {page_column!r}, not {' or '.join(others)}; --page chooses.")
    time_column = table.find("time", TIME, time) or table.require("time", TIME, "--time")
    times = parse_times(table, time_column, time_options)
    cause = "is not a date and time; --time names another column"
    unreadable = unreadable_times(table, time_column, times.values, cause)

    session_column = table.find("session", SESSION, session)
    user_column, users, is_moodle = _users(table, user)
    if users is None and session_column is None:
        raise table.error(f"no user or session column among {table.listing}: name one with --user")
    sessions = table.text(session_column) if session_column else None
    events = pl.DataFrame(
        {
            "user": sessions if users is None else users,
            "session": sessions if session_column else pl.repeat("", len(table.rows), eager=True),
            "page": _without_names(table, page_column) if is_moodle else table.text(page_column),
            "time": times.values,
        }
    )
    events = drop_rows(events, _reasons(table, unreadable, is_moodle, users is not None), dropped)
    if events.is_empty():
        raise table.error(
            f"no row is left: {', '.join(f'{n} {why}' for why, n in dropped.items() if n)}"
        )
    events = _in_sessions(_oldest_first(events, is_moodle), None if session_column else session_gap)

    resolution = _resolution(events["time"].to_physical())
    columns = {
        "user": user_column,
        "session": session_column,
        "page": page_column,
        "time": time_column,
    }
    dropped = {why: count for why, count in dropped.items() if count}
    return Navigation(events, total, dropped, columns, resolution, notes + times.notes)


def _resolution(microseconds: pl.Series) -> int:
    return next((s for s in (60, 1) if (microseconds % (s * 1_000_000) == 0).all()), 0)


def _table(source: Source, usual: list[str], encoding: str | None) -> tuple[Table, dict[str, int]]:
    if not isinstance(source, str | os.PathLike):
        return tables.read_table(source, usual, "log"), {}
    path, content = os.fspath(source), tables.read_bytes(source)
    named = path.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))
    if named or re.match(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"', content[:1000]):
        return xapi.parse_json(path, tables.decode(path, content, encoding))
    return tables.parse_table(path, content, usual, encoding), {}


def _users(table: Table, chosen: str | None) -> tuple[str | None, pl.Series | None, bool]:
    """The column, the ids, and whether this is Moodle's export."""
    column, description = table.find("user", USER, chosen), table.find("description", _DESCRIPTION)
    names = table.text(column) if column else None
    ids = table.text(description).str.extract(_MOODLE_USER) if description else None
    is_moodle = ids is not None and ids.count() * 2 > len(ids)
    if ids is None or not is_moodle or chosen not in (None, description):
        return column, names, is_moodle
    # Names are not unique, so the id wins, unless it has been masked.
    if not ids.str.contains(r"^-?\d+$").all() and column != description and names is not None:
        return column, names, True
    if names is not None and column != description:
        pairs = pl.DataFrame({"name": names, "id": ids})
        if ids.n_unique() * 2 < names.n_unique():
            return column, names, True
        # A few sentences have no id. The name gives it, if it belongs to one id only.
        own = pl.col("id").drop_nulls()
        ids = pairs.select(
            pl.col("id").fill_null(pl.when(own.n_unique() == 1).then(own.first()).over("name"))
        ).to_series()
    return description, ids, True


def _without_names(table: Table, column: str) -> pl.Series:
    """Moodle calls a profile "User: Sam Lee". They are all one page, which names nobody."""
    pages = table.text(column)
    distinct = pages.drop_nulls().unique().to_frame("page")
    parts = distinct.with_columns(
        kind=pl.col("page").str.extract(r"^([^:]+?)\s?: "),
        name=pl.col("page").str.extract(r"^[^:]+: (.*)"),
    )
    people = [name for c in table.candidates(USER) for name in table.text(c).drop_nulls().unique()]
    is_person = pl.col("name").is_in(people)
    # The word for a profile is one that mostly stands before people who are in the log.
    profiles = parts.filter(pl.col("kind").is_in(_PROFILE) | (is_person.mean().over("kind") > 0.5))
    return pages.replace(profiles["page"], profiles["kind"]) if len(profiles) else pages


def _reasons(
    table: Table, unreadable: pl.Series, is_moodle: bool, has_user: bool
) -> dict[str, pl.Expr]:
    reasons = {
        "unreadable time": pl.lit(unreadable),
        "no time": pl.col("time").is_null(),
        "no user" if has_user else "no session": pl.col("user").is_null(),
        "no page": pl.col("page").is_null(),
    }
    reasons.setdefault("no session", pl.col("session").is_null())
    if not is_moodle:
        reasons["no user" if has_user else "no session"] |= pl.col("user") == "-"
    else:
        automatic = pl.col("user").is_in(["-", "0", "-1"])
        if origin := table.find("origin", _ORIGIN):
            automatic |= pl.lit(table.text(origin).is_in(["cli", "restore"]).fill_null(False))
        reasons["done by Moodle itself"] = automatic
    return reasons


def _oldest_first(events: pl.DataFrame, is_moodle: bool) -> pl.DataFrame:
    """Only the file's direction tells the order of events that have the same time."""
    steps = trend(events, "user", "session")
    return events.reverse() if steps < 0 or (steps == 0 and is_moodle) else events


def _in_sessions(events: pl.DataFrame, gap: float | None) -> pl.DataFrame:
    events = events.sort("user", "session", "time", maintain_order=True)
    if gap is not None:
        pause = pl.col("time").to_physical().diff() > gap * 1_000_000
        number = pause.fill_null(True).cum_sum().over("user")
        return events.with_columns(session=pl.format("{}#{}", "user", number))
    if (events.group_by("session").agg(pl.col("user").n_unique())["user"] > 1).any():
        # Sessions are numbered for each user, or a computer was shared.
        return events.with_columns(session=pl.format("{}#{}", "user", "session"))
    return events
