from typing import Annotated

import typer

from salfast.cli import batching


def scan(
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
    keep_damaged: Annotated[
        bool, typer.Option("--keep-damaged", help="Read what can be read of damaged files.")
    ] = False,
    device: batching.Device = "cpu",
    as_json: batching.Json = False,
) -> None:
    """Measure the frames of recordings, and find still stretches and cuts."""
    import salfast.scan

    with batching.progress_display() as progress:
        outcome = salfast.scan.scan(
            inputs,
            out,
            fps=fps,
            features=features,
            workers=workers,
            shard=shard,
            format=format,
            keep_damaged=keep_damaged,
            device=device,
            progress=progress,
        )
    batching.conclude(outcome, as_json)
