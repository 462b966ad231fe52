"""Indexing some hundred images into one part: a table, and a file of their thumbnails."""

import functools
import io
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from salfast.batch.job import Ending
from salfast.errors import InputError
from salfast.imagesearch import descriptors
from salfast.imagesearch.sources import Item
from salfast.io import images
from salfast.io.folder import ResultFolder
from salfast.io.results import write_table
from salfast.nets import EmbeddingNet

_AT_ONCE = 16
SCHEMA = {"key": pl.String, "offset": pl.Int64, "length": pl.Int64, "error": pl.String}


@dataclass(frozen=True)
class Embedder:
    """What makes vectors. With the user's own, nothing does, and parts have thumbnails alone."""

    model: str | None
    description: str | None
    device: str | None
    own: bool

    def net(self, threads: int | None = None) -> EmbeddingNet | None:
        return (
            None if self.own else EmbeddingNet(self.model, self.description, self.device, threads)
        )


_loaded = functools.lru_cache(maxsize=1)(lambda embedder, threads, _settings: embedder.net(threads))


class Chunk(NamedTuple):
    items: list[Item]
    size: int
    """Their bytes."""


def make_part(
    folder: ResultFolder,
    embedder: Embedder,
    settings: str,
    chunk: Chunk,
    threads: int,
    progress: Callable[[float], None],
) -> Ending:
    """The work of a batch worker."""
    net, items = _loaded(embedder, threads, settings), chunk.items
    side = max(descriptors.SIDE, *(net.size if net else (0,)))
    table = functools.lru_cache(1)(
        lambda path: pl.read_parquet(path, columns=["jpeg"], glob=False)["jpeg"]
    )
    rows: list[tuple[Any, ...]] = []
    thumbnails, vectors = io.BytesIO(), []
    for start in range(0, len(items), _AT_ONCE):
        pictures = []
        for item in items[start : start + _AT_ONCE]:
            try:
                if item.row is None:
                    pictures.append(images.read_image(item.path, side))
                    jpeg = images.thumbnail(pictures[-1], descriptors.SIDE)
                else:
                    jpeg = table(item.path)[item.row]
                    pictures.append(images.decode_image(io.BytesIO(jpeg), item.name))
                rows.append((item.key, thumbnails.tell(), thumbnails.write(jpeg), None))
            except InputError as error:
                rows.append((item.key, 0, 0, error.cause))
        if net and pictures:
            vectors.append(descriptors.vectors_of(pictures, net))
        progress(len(rows) / len(items))
    found = pl.DataFrame(rows, SCHEMA, orient="row")
    if vectors:
        found = (
            found.filter(pl.col("error").is_null())
            .with_columns(vector=np.concatenate(vectors))
            .pipe(
                lambda good: pl.concat(
                    [good, found.filter(pl.col("error").is_not_null())], how="diagonal"
                )
            )
        )
    write_part(folder, settings, found, thumbnails.getvalue())
    return Ending()


def write_part(folder: ResultFolder, settings: str, rows: pl.DataFrame, thumbnails: bytes) -> None:
    """The table comes last, and commits both."""
    name = f"parts/{settings}-{secrets.token_hex(8)}"
    with folder.replacing(f"{name}.jpegs") as draft:
        draft.write_bytes(thumbnails)
    with folder.replacing(f"{name}.parquet") as draft, open(draft, "wb") as file:
        write_table(rows.lazy(), file, "parquet")


def read_parts(folder: ResultFolder, settings: str) -> pl.DataFrame:
    """Each key's row, with its `part` and its `place` in that. A success outranks a failure."""
    found = [
        pl.scan_parquet(path, glob=False)
        .select(*SCHEMA)
        .with_row_index("place")
        .with_columns(part=pl.lit(path.stem))
        for path in sorted(folder.path.glob(f"parts/{settings}-*.parquet"))
    ]
    none = pl.LazyFrame(schema={"place": pl.UInt32} | SCHEMA | {"part": pl.String})
    rows = pl.concat([none, *found]).collect()
    return rows.sort(pl.col("error").is_not_null(), maintain_order=True).unique("key", keep="first")
