from pathlib import Path
from typing import Annotated

import typer

from salfast.cli import batching, options
from salfast.cli.options import option


@batching.with_options
def distances(
    context: typer.Context,
    sequences: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="sequence, and numbers; or sequence, page, dwell."),
    ],
    out: options.Out,
    measure: Annotated[str, option("NAME", "dtw, hausdorff, edit or delta.")] = "dtw",
    cost: Annotated[
        str | None, option("NAME|FILE", "sqeuclidean, or a square table of pages.", "euclidean")
    ] = None,
    window: Annotated[int | None, option("N", "For dtw: the Sakoe-Chiba radius.")] = None,
    indel: Annotated[float | None, option("COST", "For edit.", "1")] = None,
    dtype: Annotated[str, option("float32|float64", "Of the matrix.")] = "float32",
    device: options.Device = "cpu",
    workers: options.Workers = None,
    shard: options.Shard = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Compute the distances between all pairs of many sequences, in blocks that resume."""
    from salfast.matrices import distance_matrix

    batching.run(context, distance_matrix, "Matrix")
