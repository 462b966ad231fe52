import functools
from pathlib import Path
from typing import Annotated

import typer

from salfast.cli import options, output, serving
from salfast.cli.options import option
from salfast.errors import OptionError

app = serving.group(
    "Where do learners jump back to in a video? `jumps LOG --out DIR` means `jumps fit`.", "fit"
)
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The result folder of `jumps fit`.")]


@app.command()
def fit(
    context: typer.Context,
    log: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Files or folders.")],
    out: options.StudyOut,
    lengths: Annotated[
        Path | None, option("FILE", "video, length in seconds.", "estimated")
    ] = None,
    subtitles: Annotated[
        Path | None, option("DIR", "SRT or WebVTT, named after the videos.")
    ] = None,
    courses: Annotated[Path | None, option("FILE", "course, group.")] = None,
    gap: Annotated[float | None, option("SECONDS", "Seeks this close are one jump.", "5")] = None,
    negatives: Annotated[int | None, option("M", "Wrong ends sampled for each jump.", "4")] = None,
    seed: options.Seed = None,
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
    format: options.TableFormat = None,
    device: options.Device = "cpu",
    as_json: options.Json = False,
) -> None:
    """From a clickstream to a report, tables and suggestions."""
    from salfast.jumps import analyse

    with output.stage_display() as progress:
        findings = analyse(progress=progress, **options.given(context))
    summary = findings.summary
    output.print_findings(
        findings,
        as_json,
        f"{summary['events']:,} events{output.dropped(summary['dropped'])}",
        ", ".join(f"{summary[name]:,} {name}" for name in ("jumps", "users", "videos")),
        f"Suggestions use: {findings.suggester.method}",
    )


@app.command()
def suggest(
    folder: Folder,
    video: Annotated[str, option("ID", "The video.")],
    position: Annotated[float, option("SECONDS", "Where the learner is.")],
    user: Annotated[str | None, option("ID", "The learner.", "anyone")] = None,
    top: Annotated[int, option("K", "How many.")] = 3,
) -> None:
    """Print the suggestions for one place, as JSON."""
    from salfast.jumps import Suggester

    suggester = Suggester.load(folder)
    try:
        output.print_json([s._asdict() for s in suggester.suggest(user, video, position, top)])
    except ValueError as error:
        raise OptionError(str(error)) from None


@app.command()
def serve(
    context: typer.Context,
    folder: Folder,
    media: Annotated[
        Path | None, option("DIR", "MP4 or WebM files, named after the videos.")
    ] = None,
    host: serving.Host = "127.0.0.1",
    port: serving.Port = 8750,
    allow_host: serving.AllowHost = None,
    allow_origin: serving.AllowOrigin = None,
    token: serving.Token = None,
) -> None:
    """Serve suggestions as JSON, and a player that shows them."""
    from salfast.jumps import Suggester, create_app

    site = functools.partial(create_app, Suggester.load(folder), media=media)
    serving.serve(context, "Player", site)
