"""What there is to do, and each shard's part of it."""

import heapq
import os
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from salfast.batch import pieces
from salfast.batch.inputs import Input
from salfast.batch.job import Analysis, Unit, entry_for
from salfast.batch.outcome import Outcome
from salfast.batch.workers import Sized
from salfast.errors import InputError
from salfast.io.folder import Entry, ResultFolder
from salfast.io.video import stretches

U = TypeVar("U", bound=Sized)
#: Headers are read for this many of the largest inputs. Among more, sizes even out.
MOST_HEADERS = 1000
#: On a cluster, recordings of this many pieces are always split, so that pre-emption costs little.
LONG = 13


def units_of(analysis: Analysis, items: list[Input], shards: int, cores: int | None) -> list[Unit]:
    """All the work, largest first, as yet without keys. `cores` is None on a cluster.

    There only names, sizes and headers count, so that every node agrees. The work of a recording
    is its pixels; without a header, it is its bytes at the others' usual rate.
    """
    total = sum(item.size for item in items)
    probed = items[:MOST_HEADERS] if cores is None else [i for i in items if i.size * cores > total]
    headers = {item.path: found for item in probed if (found := stretches.header(item.path))}
    pixels = {
        path: h.seconds * h.pixel_rate
        for path, h in headers.items()
        if cores is None and h.pixel_rate
    }
    usual = statistics.median([pixels[i.path] / i.size for i in probed if i.path in pixels] or [1])
    sizes = [pixels.get(item.path, usual * item.size) for item in items]
    fair, units = sum(sizes) / (cores or 2 * shards), []
    for item, size in zip(items, sizes, strict=True):
        header, count = headers.get(item.path), 0
        if header and header.seekable and analysis.pieces and analysis.pieces.apart:
            count = pieces.count(header.seconds)
        # On one machine a lone input has all threads, so a few pieces would gain nothing.
        if (
            (count >= 4 and size > fair)
            if cores
            else (count >= LONG or (count > 2 and size > fair))
        ):
            assert header
            lengths = [
                max(min(header.seconds - n * stretches.SECONDS, stretches.SECONDS), 1)
                for n in range(count)
            ]
            item = item._replace(pieces=count)
            units += [
                Unit(item, Entry(""), n, size * s / header.seconds) for n, s in enumerate(lengths)
            ]
        else:
            units.append(Unit(item, Entry(""), None, size))
    return sorted(units, key=lambda unit: -unit.size)


def balanced(units: Sequence[U], count: int) -> list[list[U]]:
    """At most `count` shares. Each unit, in order, goes to the one with the least work so far."""
    shares: list[list[U]] = [[] for _ in range(min(count, len(units)))]
    loads = [(0.0, number) for number in range(len(shares))]
    for unit in units:
        load, number = loads[0]
        heapq.heapreplace(loads, (load + unit.size, number))
        shares[number].append(unit)
    return shares


def is_current(entry: Entry | None, item: Input, settings: str) -> bool:
    known = entry and (entry.size, entry.mtime_ns, entry.settings)
    return known == (item.size, item.mtime_ns, settings)


def pending(
    analysis: Analysis,
    folder: ResultFolder | None,
    items: list[Input],
    outcome: Outcome,
    enter: bool = True,
) -> dict[str, Entry]:
    """The entries of the inputs that have no result. With `enter`, all go into the catalogue."""
    catalogue, committed = (folder.catalogue(), folder.committed()) if folder else ({}, set())
    entries = []
    for item in items:
        known, settings = catalogue.get(item.path), analysis.settings(item)
        try:
            if known and known.key and is_current(known, item, settings):
                entries.append(replace(known, error=None) if known.error else known)
            else:
                entries.append(entry_for(item, settings))
        except InputError as error:
            outcome.fail(error.path, error.cause)

    # An input that cannot be opened is listed as failed, unless that would hide an earlier result.
    unread, by_path = [], {item.path: item for item in items if item.path in outcome.failed}
    for path, cause in outcome.failed.items():
        if os.path.isfile(path) and catalogue.get(path, Entry(path)).key not in committed:
            item = by_path.get(path, Input(path, "", 0, 0))
            unread.append(
                Entry(path, None, item.size, item.mtime_ns, analysis.settings(item), cause)
            )
    if folder and enter:
        listed = {item.path for item in items}
        gone = [
            path
            for path, e in catalogue.items()
            if e.key not in committed and path not in listed and not os.path.lexists(path)
        ]
        if analysis.sums_up:
            stamps = {(item.size, item.mtime_ns) for item in items}
            gone += [
                path
                for path, e in catalogue.items()
                if (e.size, e.mtime_ns) in stamps
                and path not in listed
                and not os.path.lexists(path)
            ]
        changed = [
            e for e in entries + unread if e is not (known := catalogue.get(e.path)) and e != known
        ]
        folder.log(analysis.record, changed, gone)
    outcome.skipped = sorted(entry.path for entry in entries if entry.key in committed)
    return {entry.path: entry for entry in entries if entry.key not in committed}
