import json
import secrets
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import typer
from typer.core import TyperGroup

from salfast.cli import batching
from salfast.cli.batching import option
from salfast.errors import OptionError, printable


class _FitByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        implied = args and args[0] not in (*self.commands, "--help")
        return super().parse_args(ctx, ["fit", *args] if implied else args)


app = typer.Typer(
    cls=_FitByDefault,
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Where do learners jump back to in a video? `jumps LOG --out DIR` means `jumps fit`.",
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
    folder: Folder,
    media: Annotated[
        Path | None, option("DIR", "MP4 or WebM files, named after the videos.")
    ] = None,
    host: Annotated[str, option("ADDRESS", "Where to listen.")] = "127.0.0.1",
    port: Annotated[int, option("N", "0 takes any that is free.")] = 8750,
    allow_host: Annotated[list[str] | None, option("NAME", "Another name to answer to.")] = None,
    allow_origin: Annotated[list[str] | None, option("URL", "A site whose pages may ask.")] = None,
    token: Annotated[
        str | None, typer.Option(envvar="SALFAST_TOKEN", help="[default: random]")
    ] = None,
) -> None:
    """Serve suggestions as JSON, and a player that shows them."""
    from salfast.jumps import Suggester, create_app
    from salfast.report import server

    token, hosts = token or secrets.token_urlsafe(24), [host, *(allow_host or [])]
    site = create_app(
        Suggester.load(folder), token, media=media, hosts=hosts, origins=allow_origin or []
    )
    query = urlencode({"token": token})
    server.serve(
        site, host, port, lambda port: print(f"Player: http://{host}:{port}/?{query}", flush=True)
    )
