"""The end of a run: what its jobs did, and the report."""

import contextlib
import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import salfast
from salfast.batch import planning
from salfast.batch.inputs import Input
from salfast.batch.job import Analysis
from salfast.batch.outcome import Outcome
from salfast.io.folder import Entry, ResultFolder

_FINISHED = ".finished"


def collect(folder: ResultFolder, entries: dict[str, Entry], outcome: Outcome) -> None:
    """What the jobs did, by what they left in the folder."""
    catalogue, committed = folder.catalogue(), folder.committed()
    for path, entry in entries.items():
        if entry.key in committed:
            outcome.succeed(path, folder.record(entry.key)["summary"].get("note"))
        else:
            outcome.fail(
                path, catalogue.get(path, entry).error or "its job ended early; a rerun goes on"
            )


def finish_if_due(
    analysis: Analysis,
    folder: ResultFolder,
    finish: Callable[[ResultFolder], Path],
    awaited: list[Input] | None,
) -> Path | None:
    """Calls `finish`, unless some of `awaited` have yet to end, or it has nothing new to do."""
    folder.sweep()
    catalogue, committed = folder.catalogue(), folder.committed()
    for item in awaited or ():
        entry = catalogue.get(item.path)
        if not (
            entry
            and planning.is_current(entry, item, analysis.settings(item))
            and (entry.key in committed or entry.error)
        ):
            return None
    state = [(e.path, e.key in committed and e.key, e.error) for e in catalogue.values()]
    stamp = hashlib.sha256(
        json.dumps([salfast.__version__, state, [*analysis.exports]]).encode()
    ).hexdigest()
    report = folder.path / "report.html"
    with contextlib.suppress(OSError):
        there = all(
            path.exists() for path in (report, *map(folder.path.joinpath, analysis.exports))
        )
        if there and (folder.path / _FINISHED).read_text() == stamp:
            return report
    report = finish(folder)
    with folder.replacing(_FINISHED) as draft:
        draft.write_text(stamp)
    return report
