from pathlib import Path
from typing import Annotated

import typer

from salfast.cli import batching, cluster
from salfast.cli.batching import option


@cluster.with_options
def distances(
    context: typer.Context,
    sequences: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="sequence, and numbers; or sequence, page, dwell."),
    ],
    out: batching.Out,
    measure: Annotated[str, option("NAME", "dtw, hausdorff, edit or delta.")] = "dtw",
    cost: Annotated[
        str | None, option("NAME|FILE", "sqeuclidean, or a square table of pages.", "euclidean")
    ] = None,
    window: Annotated[int | None, option("N", "For dtw: the Sakoe-Chiba radius.")] = None,
    indel: Annotated[float | None, option("COST", "For edit.", "1")] = None,
    dtype: Annotated[str, option("float32|float64", "Of the matrix.")] = "float32",
    device: batching.Device = "cpu",
    workers: batching.Workers = None,
    shard: batching.Shard = None,
    encoding: batching.Encoding = None,
    as_json: batching.Json = False,
) -> None:
    """Compute the distances between all pairs of many sequences, in blocks that resume."""
    from salfast.matrices import distance_matrix

    batching.run(context, distance_matrix, "Matrix")
