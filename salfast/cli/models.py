import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

from salfast.cli import options, output, screen
from salfast.cli.options import option
from salfast.errors import printable

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="List, fetch, teach and check nets."
)
Folder = Annotated[
    Path | None, option("DIR", "Where fetched models lie.", "$SALFAST_MODELS, or your cache")
]


@app.command("list")
def list_models(folder: Folder = None, as_json: options.Json = False) -> None:
    """Show each model, and whether it is ready."""
    from salfast.nets import models

    rows: list[dict[str, Any]] = [
        dataclasses.asdict(model) | {"state": model.state(folder), "path": str(model.path(folder))}
        for model in models().values()
    ]
    if as_json:
        output.print_json(rows)
        return
    for row in rows:
        facts = f"{row['size'] / 1e6:.1f} MB, {row['licence']}"
        place = printable(row["path"]) if row["source"] else "comes with salfast"
        print(f"{row['name']:<17}{row['state']:<9}{row['purpose']}; {facts}; {place}")


@app.command()
def fetch(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME...", help="[default: all]")
    ] = None,
    folder: Folder = None,
) -> None:
    """Download models from their publishers. Nothing else in salfast uses the network."""
    from salfast import nets

    for path in nets.fetch(names, folder):
        print(printable(str(path)))
    if folder:
        print(f"To use them, set SALFAST_MODELS={printable(str(folder.absolute()))}")


@app.command()
def teach(
    examples: Annotated[Path, typer.Argument(metavar="DIR", help="A folder for each class.")],
    out: Annotated[Path, option("FILE.npz", "The classifier, for `screen --type-net`.")],
    device: options.Device = "cpu",
    as_json: options.Json = False,
) -> None:
    """Make a classifier of your own image types from examples."""
    from salfast import nets

    with output.stage_display():
        types = nets.teach(examples, out, device=device)
    rows = list(zip(types.classes, types.examples, types.recall, strict=True))
    if as_json:
        output.print_json(
            [dict(zip(("class", "examples", "recall"), r, strict=True)) for r in rows]
        )
        return
    for name, count, recall in rows:
        print(f"{printable(name)}: {count:,} examples, {recall:.0%} recognised when held out")
    mean, chance = sum(types.recall) / len(rows), 1 / len(rows)
    print(f"Mean {mean:.0%}, against {chance:.0%} by chance. Saved as {printable(str(out))}")


@app.command()
def sample(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="The result folder of `screen`.")],
    out: Annotated[Path, option("DIR", "A new folder for the frames.")],
    count: Annotated[int, option("N", "How many.")] = 50,
    seed: options.Seed = None,
) -> None:
    """Export random learning frames, to be labelled in the VGG Image Annotator."""
    from salfast.report.recordings import counted
    from salfast.screen import sample_frames

    with output.stage_display():
        frames = sample_frames(results, out, count=count, seed=seed or 0)
    project = printable(str(out / "via_project.json"))
    print(f"{counted(len(frames), 'frame')}. Load {project} in VIA 2.")


@app.command()
def check(
    context: typer.Context,
    frames: Annotated[Path, typer.Argument(metavar="DIR", help="The frames that were labelled.")],
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="VIA's JSON or CSV.")],
    layout_net: Annotated[Path | None, option("FILE", "An ONNX net.", "salfast's")] = None,
    layout_classes: screen.Classes = None,
    device: options.Device = "cpu",
    as_json: options.Json = False,
) -> None:
    """Score the layout net against your labels, and write masks to fine-tune it on."""
    from salfast.report.recordings import counted
    from salfast.screen import check_layout

    with output.stage_display():
        found = check_layout(**options.given(context))
    if as_json:
        output.print_json(found)
        return
    heads = "IoU", "true share", "found share", "mean error", "correlation"
    print(f"{'class':<14}" + "".join(f"{head:>13}" for head in heads))
    for name, *values in found.classes.rows():
        forms = ".2f", ".1%", ".1%", ".1%", ".2f"
        cells = ("" if v is None else format(v, f) for v, f in zip(values, forms, strict=True))
        print(f"{printable(name):<14}" + "".join(f"{cell:>13}" for cell in cells))
    interval = " (95% interval {:.2f} to {:.2f})".format(*found.interval) if found.interval else ""
    print(
        f"Mean IoU {found.mean_iou:.2f}{interval} on {counted(found.frames, 'frame')}; "
        f"calling everything background gives {found.baseline:.2f}."
    )
    if found.unlabelled:
        print(f"Left out: {counted(len(found.unlabelled), 'frame')} without any region.")
