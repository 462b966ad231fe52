"""Doing units of work on this machine's cores."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial

from salfast.batch.job import Ending
from salfast.batch.journal import Journal
from salfast.batch.outcome import Progress
from salfast.batch.workers import U, Work, in_workers, throttled

Reporter = Callable[[Progress], None] | None


def process(
    work: Work[U],
    pending: list[U],
    name: Callable[[U], str],
    cores: int,
    journal: Journal,
    progress: Reporter = None,
    *,
    shielded: bool = False,
) -> Iterator[tuple[U, Ending]]:
    """Each unit's ending, as it comes. A lone one runs in this process, unless `shielded`."""
    started, total = time.monotonic(), sum(unit.size for unit in pending) or 1
    finished, finished_size = 0, 0.0
    running: dict[int, float] = {}

    def note(unit: U, event: float | Ending) -> None:
        nonlocal finished, finished_size
        if isinstance(event, Ending):
            running.pop(id(unit), None)
            journal.running.pop(id(unit), None)
            finished, finished_size = finished + 1, finished_size + unit.size
            journal.facts["done"] += not event.error
            if event.error:
                journal.failed[name(unit)] = event.error
        else:
            running[id(unit)] = max(event * unit.size, running.get(id(unit), 0))
            journal.running[id(unit)] = name(unit)
        share = 1 if finished == len(pending) else (finished_size + sum(running.values())) / total
        journal.facts["share"] = share
        if progress:
            left = (time.monotonic() - started) * (1 - share) / share if share else None
            progress(Progress(finished, len(pending), share, left))

    if len(pending) == 1 and not shielded:  # no other input to spare, and no start-up to pay
        note(pending[0], 0.0)
        ending = work(pending[0], cores, throttled(partial(note, pending[0])))
        yield pending[0], ending
        note(pending[0], ending)
    elif pending:
        with contextlib.closing(in_workers(work, pending, cores)) as events:
            for unit, event in events:
                if isinstance(event, Ending):
                    yield unit, event
                note(unit, event)
