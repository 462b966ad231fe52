"""Commands over many inputs: their options for a cluster, running them, and their outcome."""

import dataclasses
import functools
import inspect
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from salfast.cli.options import given, option
from salfast.cli.output import print_json, progress_display
from salfast.errors import OptionError, printable

if TYPE_CHECKING:
    from salfast.batch import Outcome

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


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `_OPTIONS` to a command that ends in `run`, which finds them in its context."""

    @functools.wraps(command)
    def extended(**values: Any) -> None:
        command(**{name: value for name, value in values.items() if name not in _OPTIONS})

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


def run(
    context: typer.Context, analysis: Callable[..., "Outcome"], product: str = "Report"
) -> None:
    """Calls an analysis of many inputs with the command's options, and concludes."""
    from salfast.batch import Slurm, signals

    options = given(context)
    if "inputs" in context.params:  # a manifest may list them
        options.setdefault("inputs", None)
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
        print_json(outcome)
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
