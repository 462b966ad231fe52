"""Indexing some hundred images into one part: a table, and a file of their thumbnails."""

import functools
import io
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from salfast.batch.job import Ending
from salfast.errors import InputError
from salfast.imagesearch import descriptors
from salfast.imagesearch.sources import Item
from salfast.io import images
from salfast.io.files import stat_input
from salfast.io.folder import ResultFolder
from salfast.io.results import write_table
from salfast.io.streams import frames_from
from salfast.io.video.frame import Frame, Pixels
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
            None
            if self.own
            else EmbeddingNet(self.model, self.description, device=self.device, threads=threads)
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
    frame = functools.lru_cache(1)(lambda path, time: next(frames_from(path, time)))
    rows: list[tuple[Any, ...]] = []
    thumbnails, vectors = io.BytesIO(), []
    for start in range(0, len(items), _AT_ONCE):
        pictures = []
        for item in items[start : start + _AT_ONCE]:
            try:
                if item.row is not None:
                    jpeg = table(item.path)[item.row]
                    pictures.append(images.decode_image(io.BytesIO(jpeg), item.name))
                else:
                    pictures.append(
                        _region(item, frame) if item.region else images.read_image(item.path, side)
                    )
                    jpeg = images.thumbnail(pictures[-1], descriptors.SIDE)
                rows.append((item.key, thumbnails.tell(), thumbnails.write(jpeg), None))
            except InputError as error:
                rows.append((item.key, 0, 0, error.cause))
        if net and pictures:
            vectors.append(descriptors.vectors_of(pictures, net))
        progress(len(rows) / len(items))
    found = pl.DataFrame(rows, SCHEMA, orient="row")
    if vectors:
        read = pl.col("error").is_null()
        good = found.filter(read).with_columns(vector=np.concatenate(vectors))
        found = pl.concat([good, found.filter(~read)], how="diagonal")
    write_part(folder, settings, found, thumbnails.getvalue())
    return Ending()


def _region(item: Item, frame: Callable[[str, float], Frame]) -> Pixels:
    stat_input(item.path)
    left, top, right, bottom = map(int, item.region[1:])
    return frame(item.path, item.region[0]).rgb[top:bottom, left:right].copy()


def scrub(folder: ResultFolder, wanted: pl.DataFrame) -> None:
    """Blanks the vectors and thumbnails of images that have gone. Rows keep their places."""
    used = set(wanted["part"])
    paths = [str(path) for path in folder.path.glob("parts/*-*.parquet")]
    columns = [pl.scan_parquet(p, glob=False).select("key", "error", path=pl.lit(p)) for p in paths]
    live = pl.col("key").is_in(wanted["key"].implode())
    found = (
        pl.concat(columns)
        .group_by("path")
        .agg(stale=(~live).any(), useful=(live & pl.col("error").is_null()).any())
    )
    for name, stale, useful in found.collect().rows():
        path = Path(name)
        if not useful and path.stem not in used:
            path.unlink(missing_ok=True)
            path.with_suffix(".jpegs").unlink(missing_ok=True)
        elif stale:
            rows = pl.read_parquet(path, glob=False)
            jpegs = bytearray(path.with_suffix(".jpegs").read_bytes())
            for offset, length in rows.filter(~live).select("offset", "length").rows():
                jpegs[offset : offset + length] = bytes(length)
            blanked = rows.select(pl.when(live).then(pl.all()).name.keep())
            _write(folder, path.stem, blanked, bytes(jpegs))


def write_part(folder: ResultFolder, settings: str, rows: pl.DataFrame, thumbnails: bytes) -> None:
    _write(folder, f"{settings}-{secrets.token_hex(8)}", rows, thumbnails)


def _write(folder: ResultFolder, stem: str, rows: pl.DataFrame, thumbnails: bytes) -> None:
    """The table comes last, and commits both."""
    name = f"parts/{stem}"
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
    rows = pl.concat([none, *found]).drop_nulls("key").collect()
    return rows.sort(pl.col("error").is_not_null(), maintain_order=True).unique("key", keep="first")
