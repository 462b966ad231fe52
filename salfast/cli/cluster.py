"""The options with which commands run on a cluster, and `status`."""

import dataclasses
import functools
import inspect
import json
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from salfast.cli import batching
from salfast.cli.batching import option
from salfast.errors import printable

_OPTIONS = {
    "dry_run": Annotated[bool, typer.Option("--dry-run", help="Only estimate the core hours.")],
    "slurm": Annotated[
        bool, typer.Option("--slurm", help="Submit a job array, with --workers CPUs a job.")
    ],
    "partition": Annotated[str | None, option("NAME", "With --slurm.")],
    "time": Annotated[str | None, option("H:MM:SS", "With --slurm: for each job.", "4:00:00")],
    "memory": Annotated[str | None, option("SIZE", "With --slurm: for each job, such as 8G.")],
    "gpus": Annotated[str | None, option("[TYPE:]N", "With --slurm: for each job.")],
    "account": Annotated[str | None, option("NAME", "With --slurm.")],
    "jobs": Annotated[int | None, option("N", "With --slurm: the most in the array.", "100")],
    "wait": Annotated[bool, typer.Option("--wait", help="With --slurm: until the jobs end.")],
}
_MOST_LINES = 20


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds them to a command that ends in `batching.run`, which finds them in its context."""

    @functools.wraps(command)
    def extended(**given: Any) -> None:
        command(**{name: value for name, value in given.items() if name not in _OPTIONS})

    signature, flags = inspect.signature(command), ("dry_run", "slurm", "wait")
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if name in flags else None,
            annotation=kind,
        )
        for name, kind in _OPTIONS.items()
    ]
    vars(extended)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), *added]
    )
    extended.__annotations__ = command.__annotations__ | _OPTIONS
    return extended


def status(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")],
    as_json: batching.Json = False,
) -> None:
    """Show what is done, running, failed and missing, and how long the rest will take."""
    from salfast.state import status

    found = status(folder)
    if as_json:
        print(json.dumps(dataclasses.asdict(found)))
        return
    print(
        f"{found.analysis}: {found.done:,} of {found.total:,} {found.unit} done, "
        f"{len(found.running):,} running, {len(found.failed):,} failed, {found.missing:,} missing"
    )
    if found.jobs or found.queued:
        queued = [f"Slurm has {', '.join(found.queued)}"] * bool(found.queued)
        print("jobs:", ", ".join([*(f"{n:,} {state}" for state, n in found.jobs.items()), *queued]))
    pace = [f"{found.per_hour:,.0f} {found.unit} an hour"] if found.per_hour else []
    if found.seconds_left is not None:
        pace.append(f"about {timedelta(seconds=round(found.seconds_left))} left")
    lines = {
        "pace": [", ".join(pace)] * bool(pace),
        "running": found.running,
        "failed": [f"{path}: {cause}" for path, cause in found.failed.items()],
        "made in different ways": found.mixed,
    }
    for label, items in lines.items():
        for item in items[:_MOST_LINES]:
            print(f"{label}: {printable(item)}")
        if len(items) > _MOST_LINES:
            print(f"{label}: {len(items) - _MOST_LINES:,} more; --json has all")
