from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from salfast.cli import batching, options, output, serving
from salfast.cli.options import option
from salfast.errors import printable

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Search images by teaching what you mean."
)
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of `images index`.")]


@app.command()
@batching.with_options
def index(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Of images, or of results of scan or screen.")
    ],
    out: options.Out,
    model: Annotated[
        Path | None, option("FILE", "An ONNX net for embeddings.", "salfast's")
    ] = None,
    description: Annotated[
        Path | None, option("FILE", "JSON with that net's mean and std.")
    ] = None,
    vectors: Annotated[Path | None, option("FILE", "Your own vectors: a table, or .npy.")] = None,
    rows: Annotated[Path | None, option("FILE", "The image of each row of the .npy file.")] = None,
    device: options.Device = "cpu",
    workers: options.Workers = None,
    shard: options.Shard = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Describe each image. A rerun reads only what is new or has changed."""
    from salfast.imagesearch import index

    batching.run(context, index, "Index")


@app.command()
def serve(
    context: typer.Context,
    folder: Folder,
    study: Annotated[
        Path | None, option("FILE", "Run a study with these tasks: task, kind, text, target.")
    ] = None,
    encoding: options.Encoding = None,
    device: options.Device = "cpu",
    host: serving.Host = "127.0.0.1",
    port: serving.Port = 8752,
    allow_host: serving.AllowHost = None,
    token: serving.Token = None,
) -> None:
    """Serve the search page."""
    from salfast.imagesearch import Collection, Study, create_app

    collection = Collection(folder, device=device)
    tasks = Study(collection, study, encoding=encoding) if study else None
    serving.serve(context, "Search page", partial(create_app, collection, study=tasks))


@app.command()
def report(folder: Folder, as_json: options.Json = False) -> None:
    """Analyse a study: relevant and useful images, questionnaires, and the tests."""
    from salfast.imagesearch import analyse_study

    found = analyse_study(folder)
    if as_json:
        output.print_json(found)
        return
    print(f"{len(found.trials):,} finished tasks\nReport: {printable(str(found.report))}")


@app.command()
def compare(
    context: typer.Context,
    folder: Folder,
    queries: Annotated[int, option("N", "Searches for each class.")] = 5,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Compare the three systems with a simulated searcher, taking folders for classes."""
    from salfast.imagesearch import compare_systems

    found = compare_systems(**options.given(context))
    if as_json:
        output.print_json(found)
        return
    for system, method, labels, precision, *_ in found.table.rows():
        print(f"{system:<12}{method:<13}{labels:>3} judged  precision at 20: {precision:.1%}")
    print(f"Report: {printable(str(found.report))}")
