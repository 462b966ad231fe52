"""A batch run: plan, skip what is done, do the rest."""

import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

from salfast.batch import cluster, estimating, planning
from salfast.batch import inputs as finding
from salfast.batch.finishing import collect, finish_if_due
from salfast.batch.job import Analysis, Unit
from salfast.batch.outcome import Outcome
from salfast.batch.processing import Reporter
from salfast.batch.working import do_units
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.kernels.runtime import cores_for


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
    outcome = Outcome(Path(os.path.abspath(out)), other_files=found.other_files)
    items = found.inputs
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
        finish_if_due, analysis, folder, finish, None if shards == 1 and not executor else items
    )
    if executor and units:
        shares = planning.balanced(units, cluster.tasks_for(executor))
        task = partial(do_units, analysis, folder, outcome=Outcome(outcome.folder), shielded=True)
        tasks = [partial(task, share, cluster.cores_of_task(executor, workers)) for share in shares]
        outcome.jobs = cluster.execute(tasks, last_step, executor, folder, workers, progress)
        if outcome.jobs:
            return outcome
        collect(folder, entries, outcome)
    else:
        do_units(analysis, folder, units, workers, outcome, progress, shielded=shard is not None)
    outcome.done.sort()
    outcome.report = last_step()
    return outcome
