from typing import Annotated

import typer

from salfast.cli import batching, cluster


@cluster.with_options
def scan(
    context: typer.Context,
    inputs: batching.Inputs,
    out: batching.Out,
    fps: Annotated[
        float | None, typer.Option(metavar="F", help="Samples a second. [default: every frame]")
    ] = None,
    features: Annotated[
        str, typer.Option(metavar="NAMES", help="What to measure, separated by commas.")
    ] = "difference,changed,colour,texture",
    workers: batching.Workers = None,
    shard: batching.Shard = None,
    format: batching.Format = None,
    names: batching.Names = False,
    keep_damaged: batching.KeepDamaged = False,
    device: batching.Device = "cpu",
    as_json: batching.Json = False,
) -> None:
    """Measure the frames of recordings, and find still stretches and cuts."""
    from salfast.scan import scan

    batching.run(context, scan)
