"""A batch run: plan, skip what is done, do the rest."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

import salfast
from salfast.batch import cluster, estimating, planning
from salfast.batch import inputs as finding
from salfast.batch.job import Analysis, Unit, carry_out, stage_key
from salfast.batch.journal import Journal
from salfast.batch.outcome import Outcome
from salfast.batch.processing import Reporter, cores_for, process
from salfast.errors import InputError
from salfast.io.files import AnyPath
from salfast.io.folder import Entry, ResultFolder

_FINISHED = ".finished"


def run(
    analysis: Analysis,
    sources: finding.Inputs,
    out: AnyPath,
    *,
    finish: Callable[[ResultFolder], Path],
    workers: int | None = None,
    shard: finding.Shard = None,
    executor: Executor | cluster.Slurm | None = None,
    dry_run: bool = False,
    progress: Reporter = None,
) -> Outcome:
    """Brings the results in `out` up to date. Whichever shard or job ends last calls `finish`.

    Each failure and note is also one line on the logger "salfast".
    """
    cores, (index, shards) = cores_for(workers), finding.parse_shard(shard)
    found = finding.find(sources, analysis.suffixes, out)
    outcome, items = (
        Outcome(Path(os.path.abspath(out)), other_files=found.other_files),
        found.inputs,
    )
    for error in found.errors:
        outcome.fail(error.path, error.cause)
    if not items:
        return outcome
    if analysis.particulars:
        own = analysis.particulars([item.path for item in items])
        items = [item._replace(particulars=own[item.path]) for item in items]
    analysis = replace(analysis, particulars=None)  # workers need only what it gave

    units: list[Unit] = []
    mine = items
    if shards > 1:
        shares = planning.balanced(planning.units_of(analysis, items, shards, None), shards)
        units = shares[index] if index < len(shares) else []
        mine = list({unit.item.path: unit.item for unit in units}.values())
    if dry_run:
        entries = planning.pending(analysis, ResultFolder.existing(out), mine, outcome, enter=False)
        outcome.estimate = estimating.estimate(
            analysis, [item for item in mine if item.path in entries]
        )
        return outcome
    folder = ResultFolder.create(out, analysis.name)
    folder.claim(analysis.exports)
    entries = planning.pending(analysis, folder, mine, outcome)
    analysis = replace(analysis, planned=len(items))
    if shards == 1:
        waiting = [item for item in items if item.path in entries]
        units = planning.units_of(
            analysis, waiting, cluster.tasks_for(executor), None if executor else cores
        )
    units = [u._replace(entry=entries[u.item.path]) for u in units if u.item.path in entries]

    last_step = partial(
        _finish, analysis, folder, finish, None if shards == 1 and not executor else items
    )
    if executor and units:
        shares = planning.balanced(units, cluster.tasks_for(executor))
        task = partial(_work, analysis, folder, outcome=Outcome(outcome.folder), shielded=True)
        tasks = [partial(task, share, cluster.cores_of_task(executor, workers)) for share in shares]
        outcome.jobs = cluster.execute(tasks, last_step, executor, folder, workers, progress)
        if outcome.jobs:
            return outcome
        _collect(folder, entries, outcome)
    else:
        _work(analysis, folder, units, workers, outcome, progress, shielded=shard is not None)
    outcome.done.sort()
    outcome.report = last_step()
    return outcome


def _work(
    analysis: Analysis,
    folder: ResultFolder,
    units: list[Unit],
    workers: int | None,
    outcome: Outcome,
    progress: Reporter = None,
    *,
    shielded: bool,
) -> None:
    """Does the units, and then joins the pieces of any input whose last piece is there."""
    if not units:
        return

    def is_due(unit: Unit) -> bool:
        """A job that was requeued, or that has a twin, finds some of its work done."""
        if folder.result(unit.entry.key or "").is_dir():
            return False
        if unit.piece is None or not analysis.pieces:
            return True
        stages = analysis.pieces.parameters(unit.item), analysis.pieces.of(unit.item, unit.piece)
        with contextlib.suppress(InputError):  # the work itself will report it
            return not any(folder.result(stage_key(unit.item, stage)).is_dir() for stage in stages)
        return True

    def carry(due: list[Unit], progress: Reporter) -> None:
        work, cores = partial(carry_out, analysis, folder), cores_for(workers)
        for unit, ending in process(
            work, due, lambda u: u.item.path, cores, journal, progress, shielded=shielded
        ):
            if ending.error and unit.item.path not in failed:
                failed[unit.item.path] = replace(unit.entry, error=ending.error)
                outcome.fail(unit.item.path, ending.error)
            elif not ending.error and unit.piece is None:
                outcome.succeed(unit.item.path, ending.note)

    failed: dict[str, Entry] = {}
    settings = analysis.settings(units[0].item).partition(":")[0]
    with Journal(
        folder, settings=settings, versions=analysis.versions, planned=analysis.planned
    ) as journal:
        try:
            carry(list(filter(is_due, units)), progress)
            split = {unit.item.path: unit for unit in units if unit.piece is not None}
            whole = [
                unit._replace(piece=None)
                for path, unit in split.items()
                if path not in failed
                and not any(is_due(unit._replace(piece=n)) for n in range(unit.item.pieces))
            ]
            carry(list(filter(is_due, whole)), None)
        finally:
            folder.log(analysis.record, failed.values())


def _collect(folder: ResultFolder, entries: dict[str, Entry], outcome: Outcome) -> None:
    """What the jobs did, by what they left in the folder."""
    catalogue, committed = folder.catalogue(), folder.committed()
    for path, entry in entries.items():
        if entry.key in committed:
            outcome.succeed(path, folder.record(entry.key)["summary"].get("note"))
        else:
            outcome.fail(
                path, catalogue.get(path, entry).error or "its job ended early; a rerun goes on"
            )


def _finish(
    analysis: Analysis,
    folder: ResultFolder,
    finish: Callable[[ResultFolder], Path],
    awaited: list[finding.Input] | None,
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
