import functools
import json
from pathlib import Path
from typing import Annotated

import typer

from salfast.cli import batching, serving
from salfast.cli.batching import option
from salfast.errors import OptionError, printable

app = serving.group(
    "Where do learners jump back to in a video? `jumps LOG --out DIR` means `jumps fit`.", "fit"
)
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The result folder of `jumps fit`.")]


@app.command()
def fit(
    context: typer.Context,
    log: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Files or folders.")],
    out: Annotated[Path, option("DIR", "The result folder.")],
    lengths: Annotated[
        Path | None, option("FILE", "video, length in seconds.", "estimated")
    ] = None,
    subtitles: Annotated[
        Path | None, option("DIR", "SRT or WebVTT, named after the videos.")
    ] = None,
    courses: Annotated[Path | None, option("FILE", "course, group.")] = None,
    gap: Annotated[float | None, option("SECONDS", "Seeks this close are one jump.", "5")] = None,
    negatives: Annotated[int | None, option("M", "Wrong ends sampled for each jump.", "4")] = None,
    seed: batching.Seed = None,
    date_order: batching.DateOrder = None,
    encoding: batching.Encoding = None,
    format: batching.TableFormat = None,
    device: batching.Device = "cpu",
    as_json: batching.Json = False,
) -> None:
    """From a clickstream to a report, tables and suggestions."""
    from salfast.jumps import analyse

    with batching.stage_display() as progress:
        findings = analyse(progress=progress, **batching.given(context))
    summary = findings.summary
    if as_json:
        print(json.dumps(summary | {"notes": findings.notes, "report": str(findings.report)}))
        return
    print(f"{summary['events']:,} events{batching.dropped(summary['dropped'])}")
    print(", ".join(f"{summary[name]:,} {name}" for name in ("jumps", "users", "videos")))
    print(f"Suggestions use: {findings.suggester.method}")
    print(f"Report: {printable(str(findings.report))}")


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
        print(
            json.dumps([item._asdict() for item in suggester.suggest(user, video, position, top)])
        )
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
