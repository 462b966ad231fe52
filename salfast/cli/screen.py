from pathlib import Path
from typing import Annotated

import typer

from salfast.cli import batching, options
from salfast.cli.options import option

Classes = Annotated[Path | None, option("FILE", "That net's classes, as lines or JSON.")]


@batching.with_options
def screen(
    context: typer.Context,
    out: options.Out,
    inputs: options.ListedInputs = None,
    manifest: Annotated[
        Path | None, option("FILE", "recording, participant, timeline, offset, start, end, crop.")
    ] = None,
    blacklist: Annotated[
        list[str] | None, option("TEXT|FILE", "Pieces of the URLs that are navigation.")
    ] = None,
    timeline: Annotated[Path | None, option("FILE", "time, url: which page had the focus.")] = None,
    offset: Annotated[
        float | None, option("SECONDS", "The timeline's time at the first frame.", "estimated")
    ] = None,
    crop: Annotated[str | None, option("X,Y,W,H", "The part to analyse, in pixels.")] = None,
    layout_net: Annotated[Path | None, option("FILE", "Your own ONNX net for regions.")] = None,
    layout_classes: Classes = None,
    type_net: Annotated[
        Path | None, option("FILE", "Your own for image types: ONNX, or from `models teach`.")
    ] = None,
    type_classes: Classes = None,
    skip: Annotated[
        bool, typer.Option(help="Leave out frames and images that have not changed.")
    ] = True,
    device: options.Device = "cpu",
    workers: options.Workers = None,
    shard: options.Shard = None,
    format: options.Format = None,
    names: options.Names = False,
    keep_damaged: options.KeepDamaged = False,
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Measure what learners saw: layout, image types, video, scrolling and reading."""
    from salfast.screen import screen

    batching.run(context, screen)
