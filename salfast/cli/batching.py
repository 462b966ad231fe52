"""The options, progress and output that commands share."""

import contextlib
import dataclasses
import json
import logging
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from salfast.errors import OptionError, printable

if TYPE_CHECKING:
    from salfast.batch import Outcome, Progress


def option(metavar: str, text: str, default: str = "") -> Any:
    return typer.Option(metavar=metavar, help=f"{text} [default: {default}]" if default else text)


Seed = Annotated[int | None, option("N", "For samples and starts.", "0")]
DateOrder = Annotated[str | None, option("dmy|mdy|ymd", "For dates that leave it open.")]
Encoding = Annotated[str | None, option("NAME", "Of text files.", "UTF-8")]
TableFormat = Annotated[str | None, option("csv|parquet", "Of the tables.", "parquet")]
Inputs = Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files, folders or globs.")]
ListedInputs = Annotated[
    list[str] | None,
    typer.Argument(metavar="INPUT...", help="Files, folders or globs. [default: the manifest's]"),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The result folder. A rerun resumes.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Cores to use. [default: all allowed]")
]
Shard = Annotated[
    str | None, typer.Option(metavar="I/N", help="Do only part I of N, counted from 0.")
]
Format = Annotated[
    str | None, typer.Option(metavar="csv|parquet", help="Also write each table as one file.")
]
Device = Annotated[str, typer.Option(metavar="cpu|cuda|cuda:N", help="Where to compute.")]
Json = Annotated[bool, typer.Option("--json", help="Print the outcome as JSON.")]
Names = Annotated[bool, typer.Option("--names", help="In the report, in place of pseudonyms.")]
KeepDamaged = Annotated[
    bool, typer.Option("--keep-damaged", help="Read what can be read of damaged files.")
]

LOG_SECONDS = 10


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar redirects it.
        print(f"{record.levelname.lower()}: {record.getMessage()}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[["Progress"], None]]:
    """A bar on a terminal, and a line now and then in a job log. Both go to standard error."""
    logging.getLogger("salfast").handlers = [_Lines()]
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn
        from rich.progress import Progress as Bar

        console = Console(stderr=True, soft_wrap=True)
        with Bar(BarColumn(), "{task.description}", console=console, transient=True) as bar:
            task = bar.add_task("starting", total=1)
            yield lambda now: bar.update(task, completed=now.share, description=_describe(now))
        return
    due = time.monotonic() + 2

    def line(now: "Progress") -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + LOG_SECONDS
            print(_describe(now), file=sys.stderr, flush=True)

    yield line


@contextlib.contextmanager
def stage_display() -> Iterator[Callable[[str], None]]:
    """For work in stages: a spinner on a terminal, and in a job log a line for each late stage."""
    logging.getLogger("salfast").handlers = [_Lines()]
    if sys.stderr.isatty():
        from rich.console import Console

        with Console(stderr=True, soft_wrap=True).status("starting") as status:
            yield status.update
        return
    due = time.monotonic() + LOG_SECONDS
    yield lambda name: print(f"{name}...", file=sys.stderr) if time.monotonic() > due else None


def given(context: typer.Context) -> dict[str, Any]:
    """The options that the user set. The Python call has the defaults of the others."""
    return {k: v for k, v in context.params.items() if v not in (None, ()) and k != "as_json"}


def dropped(counts: dict[str, int]) -> str:
    return "".join(f", {count:,} dropped ({why})" for why, count in counts.items())


def _describe(now: "Progress") -> str:
    left = (
        "" if now.seconds_left is None else f", {timedelta(seconds=round(now.seconds_left))} left"
    )
    return f"{now.share:.0%}, {now.finished:,} of {now.total:,} inputs{left}"


def run(
    context: typer.Context, analysis: Callable[..., "Outcome"], product: str = "Report"
) -> None:
    """Calls an analysis of many inputs with the command's options, and concludes."""
    from salfast.batch import Slurm, signals

    options: dict[str, Any] = dict.fromkeys({"inputs"}.intersection(context.params)) | given(
        context
    )
    own = {f.name: options.pop(f.name) for f in dataclasses.fields(Slurm) if f.name in options}
    if options.pop("slurm"):
        options["executor"] = Slurm(**own)
    elif stray := [name for name, value in own.items() if value]:
        raise OptionError(f"--{stray[0]} is for --slurm")
    with signals.stopping(), progress_display() as progress:
        outcome = analysis(progress=progress, **options)
    conclude(outcome, context.params["as_json"], product)


def conclude(outcome: "Outcome", as_json: bool, product: str = "Report") -> None:
    """Prints the outcome, and exits with 1 if any input failed."""
    if as_json:
        print(json.dumps(dataclasses.asdict(outcome), default=str))
    elif found := outcome.estimate:
        hours = f" ({found.hours:,.1f} hours of recordings)" if found.hours else ""
        print(f"{found.inputs:,} to do{hours}, {len(outcome.skipped):,} already done")
        print(
            f"About {found.core_hours:,.{2 if found.core_hours < 10 else 0}f} core hours on a "
            f"core like this one"
        )
    elif outcome.jobs:
        print(f"Submitted as Slurm job {outcome.jobs[0]}; {len(outcome.skipped):,} already done")
        print(f"Follow it with: salfast status {shlex.quote(printable(str(outcome.folder)))}")
    else:
        counts = {
            "done": len(outcome.done),
            "already done": len(outcome.skipped),
            "failed": len(outcome.failed),
            f"other file{'s' * (outcome.other_files > 1)} skipped": outcome.other_files,
        }
        print(", ".join(f"{n:,} {label}" for label, n in counts.items() if n or label == "done"))
        if outcome.report:
            print(f"{product}: {printable(str(outcome.report))}")
        elif not outcome.failed:
            print(f"The shard that finishes last writes the {product.lower()}.")
    raise typer.Exit(1 if outcome.failed else 0)
