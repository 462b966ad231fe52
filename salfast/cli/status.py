from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from salfast.cli import options, output
from salfast.errors import printable

_MOST_LINES = 20


def status(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")],
    as_json: options.Json = False,
) -> None:
    """Show what is done, running, failed and missing, and how long the rest will take."""
    from salfast.state import status

    found = status(folder)
    if as_json:
        output.print_json(found)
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
