"""The study folder: finding its parts, matching their participants, and naming what is missing."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from salfast.batch.inputs import find
from salfast.errors import InputError, OptionError, cause_of
from salfast.gain import saved
from salfast.gain.dictionary import Dictionary, read_dictionary
from salfast.gain.ids import Ids
from salfast.gain.outcome import Maximum
from salfast.gain.problems import Problems
from salfast.gain.scores import Scores, read_scores
from salfast.gain.urls import Urls
from salfast.io import browsing, video
from salfast.io.files import AnyPath
from salfast.io.tables import Source, name_of
from salfast.screen.blacklist import read_blacklist
from salfast.screen.manifest import Session, read_sessions

_TABLES = ".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet"
_LOGS = *_TABLES, ".json", ".jsonl", ".ndjson", ".txt", ".log"
#: For each part: words of which its name has one, and its suffixes. "" is a folder.
_PARTS = {
    "manifest": ("manifest", _TABLES),
    "blacklist": ("blacklist", (".txt", ".csv", ".xlsx")),
    "logs": ("log logs browsing timeline timelines events queries clicks sessions", ("", *_LOGS)),
    "scores": ("scores score participants users", _TABLES),
    "pages": ("pages html", ("",)),
    "recordings": ("recordings videos", ("",)),
}
Pieces = AnyPath | Iterable[AnyPath] | None


@dataclass
class Study:
    participants: list[str]
    """Everyone whom any part names."""
    scores: Scores | None
    events: pl.DataFrame
    """Of all logs, as from `io.read_browsing`."""
    pages: pl.DataFrame | None
    """participant, path as bytes, and seconds in focus."""
    recordings: dict[str, Session] | None
    """By path."""
    dictionary: Dictionary | None
    urls: Urls
    sources: dict[str, Any]
    problems: Problems
    unused: list[str]
    """What the folder holds besides."""

    @property
    def having(self) -> dict[str, set[str]]:
        """Who has each of the parts that are there."""
        parts: dict[str, Iterable[Any] | None] = {
            "scores": self.scores.tests["participant"] if self.scores else None,
            "log": self.events["participant"].unique() if len(self.events) else None,
            "saved pages": None if self.pages is None else self.pages["participant"],
            "recording": self.recordings and [s.participant for s in self.recordings.values()],
        }
        return {part: set(names) for part, names in parts.items() if names is not None}


def load_study(
    study: AnyPath | None = None,
    *,
    scores: Source | None = None,
    logs: Source | Sequence[Source] | None = None,
    pages: AnyPath | None = None,
    recordings: AnyPath | None = None,
    manifest: Source | None = None,
    dictionary: AnyPath | None = None,
    blacklist: Pieces = None,
    result_pages: Pieces = None,
    columns: str | Sequence[str] = (),
    pre: str | None = None,
    post: str | None = None,
    topic: str | None = None,
    max_score: Maximum = None,
    date_order: str | None = None,
    encoding: str | None = None,
    tested: bool = True,
) -> Study:
    """Reads and checks a study, without measuring anything. docs/gain.md has the folder's layout.

    Args:
        scores, logs, pages, recordings, manifest, dictionary: In place of the folder's.
        blacklist: Pieces of the URLs that are not for learning, or files that list them.
        result_pages: Pieces of the URLs of the study's own search engine.
        columns: Those of the scores' table that are to be features.
        pre, post, topic: Columns of that table that are not found by themselves.
        max_score: The test's, or a mapping from topic, in which None stands for the rest.
        tested: False for new sessions, which need no scores.
    """
    given = {"scores": scores, "logs": logs, "pages": pages, "recordings": recordings}
    given |= {"manifest": manifest, "dictionary": dictionary, "blacklist": blacklist}
    parts, unused = _parts(study, {k: v for k, v in given.items() if v is not None})
    columns, problems = [columns] if isinstance(columns, str) else columns, Problems()
    urls = Urls(*(read_blacklist(p, encoding) for p in (parts.get("blacklist"), result_pages)))
    table = None
    if "scores" in parts:
        named: dict[str, Any] = {"pre": pre, "post": post, "topic": topic, "max_score": max_score}
        table = read_scores(
            parts["scores"], problems, columns=columns, encoding=encoding, tested=tested, **named
        )
    elif columns:
        raise OptionError(f"columns: there is no table of scores to take {columns[0]!r} from")

    ids = Ids([] if table is None else table.tests["participant"].to_list(), problems)
    log_files = _log_sources(parts.get("logs", []))
    events = _events(log_files, ids, date_order, encoding, problems)
    sessions = None
    if "recordings" in parts or "manifest" in parts:
        sessions = _recordings(parts, ids, date_order, encoding, problems)
    seen = None
    if "pages" in parts:
        who = ids.known if ids.names else ids.add
        seen = saved.find_pages(Path(parts["pages"]), events, who, urls, encoding, problems)
    words = read_dictionary(parts["dictionary"], encoding) if "dictionary" in parts else None
    sources = {k: v for k, v in parts.items() if k not in ("logs", "blacklist")}
    sources |= {f"log {number}": log for number, (log, _) in enumerate(log_files, 1)}
    found = Study(
        sorted(ids.names), table, events, seen, sessions, words, urls, sources, problems, unused
    )
    _check(found, tested)
    return found


def _parts(folder: AnyPath | None, given: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    try:
        entries = [] if folder is None else sorted(Path(folder).iterdir())
    except OSError as error:
        raise InputError(folder or "", f"not a study folder: {cause_of(error)}") from None
    found, unused = defaultdict(list), []
    for entry in (entry for entry in entries if not entry.name.startswith((".", "~$"))):
        name = entry.name.lower().removesuffix(".gz")
        suffix, words = (
            "" if entry.is_dir() else Path(name).suffix or "?",
            re.split(r"[\W_]+", name),
        )
        matches = (
            p for p, (w, ends) in _PARTS.items() if suffix in ends and {*w.split()} & {*words}
        )
        part = "dictionary" if suffix == ".dic" else next(matches, None)
        found[part].append(entry) if part else unused.append(entry.name)
    parts = dict(given)
    for part, paths in found.items():
        if part not in given:
            if len(paths) > 1 and part not in ("logs", "blacklist"):
                both = " and ".join(repr(path.name) for path in paths[:2])
                raise InputError(folder or "", f"{both} could be the {part}: choose with --{part}")
            parts[part] = paths if part in ("logs", "blacklist") else paths[0]
    if not parts.keys() - {"dictionary", "blacklist"}:
        if folder is None:
            raise OptionError("expected a study folder, or some of its parts")
        raise InputError(folder, "holds none of scores.csv, logs, pages and recordings")
    return parts, unused


def _log_sources(logs: Any) -> list[tuple[Source, str | None]]:
    """Each with the folder in which it was found."""
    found: list[tuple[Source, str | None]] = []
    for log in logs if isinstance(logs, list | tuple) else [logs]:
        if not os.path.isdir(name_of(log, "")):
            found.append((log, None))
            continue
        files = [
            path
            for path in sorted(Path(log).rglob("[!.~]*"))
            if path.name.lower().removesuffix(".gz").endswith(_LOGS) and path.is_file()
        ]
        if not files:
            raise InputError(log, "holds no log")
        found += [(path, os.fspath(log)) for path in files]
    return found


def _events(
    logs: list[tuple[Source, str | None]],
    ids: Ids,
    date_order: str | None,
    encoding: str | None,
    problems: Problems,
) -> pl.DataFrame:
    parts, errors = [], []
    for source, folder in logs:
        name = name_of(source, "log")
        try:
            log = browsing.load_browsing(
                source, date_order=date_order, encoding=encoding, timed=False
            )
        except InputError as error:
            errors.append(error)
            problems.add(error.cause, file=name, failed=True)
            continue
        problems.add_dropped(log.dropped, name)
        people = log.events["participant"].drop_nulls().unique().sort()
        who = pl.col("participant").replace(ids.add_all(people))
        who = who if len(people) else pl.lit(ids.of_file(name, folder))
        parts.append(log.events.with_columns(participant=who))
    if errors and not parts:
        raise errors[0]
    if not parts:
        return pl.DataFrame(schema=browsing.SCHEMA)
    # A log that is there twice, as a copy or in two formats, counts once.
    events = pl.concat(parts)
    hashes = pl.concat(
        part.hash_rows().to_frame("row").with_columns(nth=pl.col("row").cum_count().over("row"))
        for part in parts
    )
    events = events.filter(hashes.hash_rows().is_first_distinct())
    return events.sort("time", maintain_order=True)


def _recordings(
    parts: dict[str, Any],
    ids: Ids,
    date_order: str | None,
    encoding: str | None,
    problems: Problems,
) -> dict[str, Session]:
    manifest = read_sessions(parts.get("manifest"), Session(), date_order, encoding)
    folder = os.path.abspath(parts["recordings"]) if "recordings" in parts else None
    found = find(folder or manifest.recordings, video.SUFFIXES, os.devnull)
    if not found.inputs:
        raise found.errors[0]
    for error in found.errors:
        problems.add(error.cause, file=error.path, failed=True)
    sessions = {}
    for path, session in manifest.match(sorted(i.path for i in found.inputs)).items():
        name = session.participant
        who = ids.add(name) if name else ids.of_file(path, folder if folder != path else None)
        sessions[path] = replace(session, participant=who)
    return sessions


def _check(study: Study, tested: bool) -> None:
    having, add = study.having, study.problems.add
    scored = having.pop("scores", set())
    expected = scored if scored and tested else set(study.participants)
    for part, names in having.items():
        if study.scores and not names & scored:
            theirs = f"theirs are like {min(names)!r}"
            cause = f"its ids, like {min(scored)!r}, match no {part}: {theirs}"
            raise InputError(study.scores.name, cause)
        for name in sorted(expected - names):
            add(f"no {part}", name)
    if not study.scores:
        return
    for name in sorted(set(study.participants) - scored):
        add(f"not in the scores{', so left out' * tested}", name)
    tests, own = study.scores.tests, study.scores.own
    roles = {"pre": "pre-test score", "post": "post-test score"} if tested else {}
    for role, what in (roles | ({"topic": "topic"} if tests["topic"].count() else {})).items():
        for name in tests.filter(pl.col(role).is_null())["participant"]:
            add(f"no {what}, so left out", name)
    for name in tests.drop_nulls("topic").filter(pl.col("topic").is_unique())["participant"]:
        add("alone in their topic: is it misspelt?", name)
    for column in own.drop("participant"):
        for name in own["participant"].filter(column.is_null()):
            add(f"no value of {column.name!r}", name)
