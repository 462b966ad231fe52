"""A batch run: plan, skip what is done, do the rest."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from salfast import kernels
from salfast.batch import inputs as finding
from salfast.batch.job import Analysis, Ending, carry_out, entry_for
from salfast.batch.workers import Work, in_workers, throttled
from salfast.errors import InputError, OptionError, printable
from salfast.io.files import AnyPath
from salfast.io.folder import Entry, ResultFolder

logger = logging.getLogger("salfast")


@dataclass
class Outcome:
    """What a run did. Inputs are given by absolute path."""

    folder: Path
    done: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Inputs whose results were there already."""
    failed: dict[str, str] = field(default_factory=dict)
    """The cause of each failure."""
    notes: dict[str, str] = field(default_factory=dict)
    """Inputs among `done` that are flawed, such as by being cut off."""
    other_files: int = 0
    """Files of other kinds in the folders that were searched."""
    report: Path | None = None
    """None while other shards have yet to finish."""


@dataclass(frozen=True)
class Progress:
    finished: int
    total: int
    share: float
    """Of the bytes that this run has to read."""
    seconds_left: float | None


def run(
    analysis: Analysis,
    sources: finding.Inputs,
    out: AnyPath,
    *,
    finish: Callable[[ResultFolder], Path],
    workers: int | None = None,
    shard: finding.Shard = None,
    progress: Callable[[Progress], None] | None = None,
) -> Outcome:
    """Brings the results in `out` up to date. Whichever shard ends last calls `finish`.

    Each failure and note is also one line on the logger "salfast".
    """
    cores = cores_for(workers)
    index, shards = finding.parse_shard(shard)
    found = finding.find(sources, analysis.suffixes, out)
    outcome = Outcome(Path(os.path.abspath(out)), other_files=found.other_files)
    for error in found.errors:
        fail(outcome, error.path, error.cause)
    if not found.inputs:
        return outcome

    if analysis.particulars:
        own = analysis.particulars([item.path for item in found.inputs])
        found.inputs = [item._replace(particulars=own[item.path]) for item in found.inputs]
    folder = ResultFolder.create(out, analysis.name)
    mine = {item.path: item for item in finding.share(found.inputs, index, shards)}
    pending = _plan(analysis, folder, mine, outcome)
    sent = replace(analysis, particulars=None)  # workers need only what it gave
    work = partial(carry_out, sent, folder, {e.path: mine[e.path] for e in pending})
    try:
        for entry, ending in process(work, pending, cores, progress):
            if ending.error:
                fail(outcome, entry.path, ending.error)
            else:
                outcome.done.append(entry.path)
            if ending.note:
                outcome.notes[entry.path] = ending.note
                logger.warning("%s: %s", printable(entry.path), ending.note)
    finally:
        failed = [
            replace(e, error=outcome.failed[e.path]) for e in pending if e.path in outcome.failed
        ]
        folder.log(analysis.record, failed)
    outcome.done.sort()
    folder.sweep()
    if shards == 1 or _all_ended(folder, found.inputs, analysis):
        outcome.report = finish(folder)
    return outcome


def cores_for(workers: int | None) -> int:
    if workers is not None and workers < 1:
        raise OptionError(f"workers: expected at least 1, got {workers}")
    return min(workers or kernels.default_threads(), kernels.default_threads())


def fail(outcome: Outcome, path: str, cause: str) -> None:
    outcome.failed[path] = cause
    logger.error("%s: %s", printable(path), cause)


def _is_current(entry: Entry | None, item: finding.Input, settings: str) -> bool:
    known = entry and (entry.size, entry.mtime_ns, entry.settings)
    return known == (item.size, item.mtime_ns, settings)


def _plan(
    analysis: Analysis, folder: ResultFolder, items: dict[str, finding.Input], outcome: Outcome
) -> list[Entry]:
    """Enters the inputs in the catalogue, and returns those that have no result."""
    catalogue, committed = folder.catalogue(), folder.committed()
    entries = []
    for item in items.values():
        known, settings = catalogue.get(item.path), analysis.settings(item)
        try:
            if known and known.key and _is_current(known, item, settings):
                entries.append(replace(known, error=None) if known.error else known)
            else:
                entries.append(entry_for(item, settings))
        except InputError as error:
            fail(outcome, error.path, error.cause)

    # An input that cannot be opened is listed as failed, unless that would hide an earlier result.
    unread = []
    for path, cause in outcome.failed.items():
        if os.path.isfile(path) and catalogue.get(path, Entry(path)).key not in committed:
            item = items.get(path, finding.Input(path, "", 0, 0))
            unread.append(
                Entry(path, None, item.size, item.mtime_ns, analysis.settings(item), cause)
            )
    gone = [
        e.path for e in catalogue.values() if e.key not in committed and not os.path.lexists(e.path)
    ]
    folder.log(analysis.record, [e for e in entries + unread if e != catalogue.get(e.path)], gone)
    outcome.skipped = sorted(entry.path for entry in entries if entry.key in committed)
    return [entry for entry in entries if entry.key not in committed]


def process(
    work: Work, pending: list[Entry], cores: int, progress: Callable[[Progress], None] | None
) -> Iterator[tuple[Entry, Ending]]:
    """Each entry's ending, as it comes."""
    started, total_bytes = time.monotonic(), sum(entry.size for entry in pending)
    finished, finished_bytes = 0, 0
    running: dict[str, float] = {}

    def note(entry: Entry, event: float | Ending) -> None:
        nonlocal finished, finished_bytes
        if isinstance(event, Ending):
            running.pop(entry.path, None)
            finished, finished_bytes = finished + 1, finished_bytes + entry.size
        else:
            running[entry.path] = event * entry.size
        if progress:
            share = (finished_bytes + sum(running.values())) / total_bytes
            left = (time.monotonic() - started) * (1 - share) / share if share else None
            progress(Progress(finished, len(pending), share, left))

    if len(pending) == 1:  # no other input to shield from a crash, and no start-up to pay
        ending = work(pending[0], cores, throttled(partial(note, pending[0])))
        yield pending[0], ending
        note(pending[0], ending)
    elif pending:
        with contextlib.closing(in_workers(work, pending, cores)) as events:
            for entry, event in events:
                if isinstance(event, Ending):
                    yield entry, event
                note(entry, event)


def _all_ended(folder: ResultFolder, items: list[finding.Input], analysis: Analysis) -> bool:
    catalogue, committed = folder.catalogue(), folder.committed()
    return all(
        (entry := catalogue.get(item.path)) is not None
        and _is_current(entry, item, analysis.settings(item))
        and (entry.key in committed or entry.error)
        for item in items
    )
