from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from salfast.cli import batching, options, output, serving
from salfast.cli.options import option
from salfast.errors import printable

app = serving.group(
    "Find the lesson clips worth a coder's time. `classroom INPUT... --out DIR` means `classroom "
    "measure`.",
    "measure",
)
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The result folder of `classroom`.")]
Concept = Annotated[str, option("NAME", "What was labelled.")]


@app.command()
@batching.with_options
def measure(
    context: typer.Context,
    out: options.Out,
    inputs: options.ListedInputs = None,
    manifest: Annotated[
        Path | None, option("FILE", "recording, course, camera, teacher_time, _x, _y, _voice.")
    ] = None,
    features: Annotated[
        str | None, option("NAMES", "What to measure.", "visual,teacher,speech")
    ] = None,
    clip_seconds: Annotated[int | None, option("N", "The length of a clip.", "180")] = None,
    teacher: Annotated[
        str | None,
        option("SECONDS,X,Y", "Where the teacher is then, from 0 to 1.", "who is on foot"),
    ] = None,
    teacher_voice: Annotated[
        float | None, option("SECONDS", "When the teacher speaks alone.", "who speaks most")
    ] = None,
    camera: Annotated[
        str | None, option("back|front", "Where in the room it stands.", "back")
    ] = None,
    device: options.Device = "cpu",
    workers: options.Workers = None,
    shard: options.Shard = None,
    format: options.Format = None,
    names: options.Names = False,
    keep_damaged: options.KeepDamaged = False,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Measure lessons, and cut them into clips."""
    from salfast.classroom import classroom

    batching.run(context, classroom)


@app.command()
def serve(
    context: typer.Context,
    folder: Folder,
    host: serving.Host = "127.0.0.1",
    port: serving.Port = 8751,
    allow_host: serving.AllowHost = None,
    token: serving.Token = None,
) -> None:
    """Serve the page on which coders watch and label clips."""
    from salfast.classroom import Coding, create_app

    with Coding(folder) as coding:
        serving.serve(context, "Coder's page", partial(create_app, coding))


@app.command()
def queue(
    folder: Folder,
    coder: Annotated[str, option("NAME", "Whose queue.")],
    concept: Concept = "useful",
    top: Annotated[int, typer.Option(metavar="K", min=1, help="How many.")] = 20,
    like: Annotated[
        str | None, option("CLIP", "Show the clips most like this one instead.")
    ] = None,
) -> None:
    """Print the clips that a coder should see next, as JSON."""
    from salfast.classroom import Coding

    with Coding(folder) as coding:
        print(
            (coding.similar(like, top) if like else coding.queue(coder, concept, top)).write_json()
        )


@app.command()
def evaluate(
    context: typer.Context,
    folder: Folder,
    concept: Concept = "useful",
    splits: Annotated[int, option("N", "Random splits.")] = 100,
    seed: options.Seed = None,
    names: options.Names = False,
    as_json: options.Json = False,
) -> None:
    """Report accuracy, agreement, the learning curve and productivity."""
    from salfast.classroom import evaluate

    found = evaluate(**options.given(context))
    if as_json:
        output.print_json(found)
        return
    for row in found.accuracy.to_dicts():
        print(
            f"{printable(row['coder'])}, {printable(row['course'])}: {row['accuracy']:.1%} "
            f"against a majority of {row['majority']:.1%}"
        )
    print(*found.notes, f"Report: {printable(str(found.report))}", sep="\n")


@app.command("export")
def export_labels(
    context: typer.Context,
    folder: Folder,
    out: Annotated[Path, option("FILE.csv|DIR", "A table, or a folder for ELAN files.")],
    format: Annotated[str | None, option("csv|elan", "Which of them.", "by the name")] = None,
) -> None:
    """Write all clips and labels as CSV or ELAN."""
    from salfast.classroom import export_labels

    files = export_labels(**options.given(context))
    print(printable(str(files[0])) + f" and {len(files) - 1:,} more" * (len(files) > 1))


@app.command("import")
def import_labels(
    context: typer.Context,
    folder: Folder,
    sources: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Tables, ELAN files or folders.")
    ],
    coder: Annotated[str | None, option("NAME", "For rows that name none.")] = None,
    concept: Concept = "useful",
    replace: Annotated[bool, typer.Option("--replace", help="Override stored labels.")] = False,
    by_name: Annotated[bool, typer.Option("--by-name", help="Ignore recordings' folders.")] = False,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Read clips and labels from CSV or ELAN."""
    from salfast.classroom import import_labels

    found = import_labels(**options.given(context))
    if as_json:
        output.print_json(found)
        return
    print(
        f"{found.labels:,} labels, of which {found.changed:,} replace another; {found.clips:,} "
        f"new clips"
    )
    if found.other_tiers:
        print(f"Tiers left out: {printable(', '.join(found.other_tiers))}")
