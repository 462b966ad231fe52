from typing import Annotated

import typer

from salfast.cli import batching, options


@batching.with_options
def scan(
    context: typer.Context,
    inputs: options.Inputs,
    out: options.Out,
    fps: Annotated[
        float | None, typer.Option(metavar="F", help="Samples a second. [default: every frame]")
    ] = None,
    features: Annotated[
        str, typer.Option(metavar="NAMES", help="What to measure, separated by commas.")
    ] = "difference,changed,colour,texture",
    workers: options.Workers = None,
    shard: options.Shard = None,
    format: options.Format = None,
    names: options.Names = False,
    keep_damaged: options.KeepDamaged = False,
    device: options.Device = "cpu",
    as_json: options.Json = False,
) -> None:
    """Measure the frames of recordings, and find still stretches and cuts."""
    from salfast.scan import scan

    batching.run(context, scan)
