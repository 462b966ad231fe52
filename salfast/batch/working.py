"""One job's share of a run."""

import contextlib
from dataclasses import replace
from functools import partial

from salfast.batch.job import Analysis, Unit, carry_out, stage_key
from salfast.batch.journal import Journal
from salfast.batch.outcome import Outcome
from salfast.batch.processing import Reporter, process
from salfast.errors import InputError
from salfast.io.folder import Entry, ResultFolder
from salfast.kernels.runtime import cores_for


def do_units(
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
