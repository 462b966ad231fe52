"""The `salfast` command. Each subcommand imports what it needs when it runs."""

import io
import os
import sys
from typing import Annotated

import typer

import salfast
from salfast._allocation import THREAD_VARIABLES, default_threads
from salfast.cli import (
    classroom,
    distances,
    doctor,
    gain,
    images,
    jumps,
    models,
    scan,
    screen,
    status,
    trajectories,
)
from salfast.cli.output import complain
from salfast.errors import OptionError, SalfastError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(scan.scan)
app.command()(screen.screen)
app.add_typer(gain.app, name="gain")
app.add_typer(classroom.app, name="classroom")
app.command()(trajectories.trajectories)
app.add_typer(jumps.app, name="jumps")
app.add_typer(images.app, name="images")
app.command()(distances.distances)
app.command()(status.status)
app.add_typer(models.app, name="models")
app.command()(doctor.doctor)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"salfast {salfast.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fast analyses of screen recordings, classroom video and click logs."""


def main() -> None:
    # Commands keep BLAS to one thread, and idle BLAS threads spin when they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("OMP_NUM_THREADS", *THREAD_VARIABLES):  # libraries count the machine's cores
        os.environ.setdefault(name, str(default_threads()))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit a Windows code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="salfast")
    except (SalfastError, MemoryError) as error:
        complain("error", error)
        sys.exit(2 if isinstance(error, OptionError) else 1)
