"""`index`, which is what `salfast images index` calls."""

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from salfast import batch
from salfast.batch import cluster, planning
from salfast.batch.inputs import parse_shard
from salfast.batch.journal import Journal
from salfast.batch.processing import Reporter, process
from salfast.errors import InputError, OptionError
from salfast.imagesearch import descriptors, parts
from salfast.imagesearch.own_vectors import OwnVectors, read_vectors
from salfast.imagesearch.sources import Item, list_images
from salfast.io import results
from salfast.io.files import AnyPath
from salfast.io.folder import Draft, Entry, ResultFolder
from salfast.kernels.outputs import mapped_file
from salfast.kernels.runtime import cores_for
from salfast.kernels.vectors import Codes, Floats
from salfast.nets.net import back_end

_CHUNK, _CHUNK_BYTES = 500, 200 << 20
_WANTED = "parts/wanted.parquet"


def index(
    folder: AnyPath,
    out: AnyPath,
    *,
    model: AnyPath | None = None,
    description: AnyPath | None = None,
    vectors: AnyPath | None = None,
    rows: AnyPath | None = None,
    device: str | None = None,
    workers: int | None = None,
    shard: batch.Shard = None,
    executor: batch.Executor | batch.Slurm | None = None,
    dry_run: bool = False,
    encoding: str | None = None,
    progress: Callable[[batch.Progress], None] | None = None,
) -> batch.Outcome:
    """Index the images under `folder`, or those in a result folder of `scan` or `screen`.

    Args:
        out: The index. Only images that are new or have changed are read again.
        model, description: An ONNX net in place of the shipped one, as for `nets.EmbeddingNet`.
        vectors, rows: Your own vectors: a table with a column of file names; or a .npy file,
            and a text file with the name of each row.
        encoding: Of that table or text file, if it is not UTF-8.

    The others are as in `salfast.scan.scan`. The outcome names images by their paths under
    `folder`, and `failed` has those that could not be read.
    """
    if (vectors and (model or description)) or (rows and not vectors):
        raise OptionError("give either a model, or vectors and perhaps their rows")
    files = (None if path is None else os.path.abspath(path) for path in (model, description))
    embedder = parts.Embedder(next(files), next(files), device, vectors is not None)
    batch.check_device(device, executor)
    net = replace(embedder, device=None).net(1)  # a login node has no GPU
    cores_for(workers)
    parameters = {"descriptors": descriptors.VERSION, "net": net and net.identity}
    settings = _digest(parameters)[:12]
    number, shards = parse_shard(shard)
    listing = list_images(folder, out)
    outcome = batch.Outcome(Path(os.path.abspath(out)), other_files=listing.other_files)
    if not listing.items:
        raise InputError(folder, "it holds no readable image")
    own = None if vectors is None else read_vectors(vectors, rows, listing.items, encoding)
    store = ResultFolder.existing(out) if dry_run else ResultFolder.create(out, "images")

    # Files that failed are tried again, since a permission or a mount may have been the cause.
    known = set(
        parts.read_parts(store, settings).filter(pl.col("error").is_null())["key"] if store else ()
    )
    mine = [item for item in listing.items if int(item.key, 16) % shards == number]
    pending = [item for item in mine if item.key not in known]
    outcome.skipped = [item.name for item in mine if item.key in known]
    if dry_run or not store:
        outcome.estimate = _estimate(embedder, pending)
        return outcome

    record: dict[str, Any] = {"analysis": "images", "parameters": parameters}
    record |= {"root": os.path.abspath(folder)}
    record |= {"model": embedder.model, "description": embedder.description}
    table = _table(listing.items)
    with store.replacing(_WANTED) as draft, open(draft, "wb") as file:
        wanted = table.lazy().select("name", "key", settings=pl.lit(settings))
        results.write_table(wanted, file, "parquet")
    work = partial(_process, store, embedder, settings)
    chunks = _chunks(sorted(pending, key=lambda item: (item.path, item.region)))
    last_step = partial(_finish, store, settings, table, listing.errors, own, record)
    if executor and chunks:
        shares = planning.balanced(chunks, cluster.tasks_for(executor))
        tasks = [
            partial(work, share, cluster.cores_of_task(executor, workers), True) for share in shares
        ]
        outcome.jobs = cluster.execute(tasks, last_step, executor, store, workers, progress)
        if outcome.jobs:
            return outcome
    elif chunks:
        work(chunks, workers, shard is not None, progress)
    outcome.report, errors, unread = last_step()
    errors |= {
        item.name: "its job ended early; a rerun goes on" for item in pending if item.key in unread
    }
    for name, cause in errors.items():
        outcome.fail(name, cause)
    outcome.done = [item.name for item in pending if item.name not in errors]
    outcome.skipped = [name for name in outcome.skipped if name not in errors]
    return outcome


def counts(store: ResultFolder) -> tuple[int, int, dict[str, str]]:
    """For `status`: the images that are done, all images, and the cause of each failure."""
    if not (store.path / _WANTED).exists():
        return 0, 0, {}
    wanted = pl.read_parquet(store.path / _WANTED, glob=False)
    found = wanted.join(parts.read_parts(store, wanted["settings"][0]), "key")
    return (
        found["error"].null_count(),
        len(wanted),
        dict(found.drop_nulls("error").select("name", "error").rows()),
    )


def _table(items: list[Item]) -> pl.DataFrame:
    rows = [(item.name, item.key, item.row is None and not item.region) for item in items]
    return pl.DataFrame(rows, {"name": str, "key": str, "is_file": bool}, orient="row")


def _chunks(items: list[Item], most: int | None = None) -> list[parts.Chunk]:
    chunks, start, size = [], 0, 0
    for end, item in enumerate(items, 1):
        size += item.size
        if end - start >= (most or _CHUNK) or size >= _CHUNK_BYTES or end == len(items):
            chunks.append(parts.Chunk(items[start:end], size))
            start, size = end, 0
    return chunks


def _estimate(embedder: parts.Embedder, items: list[Item]) -> batch.Estimate:
    sample = items[:: 1 + len(items) // 40]
    with tempfile.TemporaryDirectory() as scratch:
        work = partial(parts.make_part, ResultFolder.create(scratch, "images"), embedder, "")
        work(parts.Chunk(sample[:1], 0), 1, lambda _: None)  # loads the net
        began = time.perf_counter()
        work(parts.Chunk(sample, 0), 1, lambda _: None)
    return batch.Estimate(
        len(items), (time.perf_counter() - began) * len(items) / max(len(sample), 1) / 3600
    )


def _process(
    store: ResultFolder,
    embedder: parts.Embedder,
    settings: str,
    chunks: list[parts.Chunk],
    workers: int | None,
    shielded: bool,
    progress: Reporter = None,
) -> None:
    """If a decoder takes its worker down, that chunk's images are tried one by one."""
    work = partial(parts.make_part, store, embedder, settings)
    if os.environ.get("SLURM_RESTART_COUNT"):
        known = set(parts.read_parts(store, settings)["key"])
        chunks = [c for c in chunks if not known.issuperset(item.key for item in c.items)]
    count, cores = sum(len(chunk.items) for chunk in chunks), cores_for(workers)

    def in_images(now: batch.Progress) -> None:
        if progress:
            progress(replace(now, finished=int(now.share * count), total=count))

    def name(chunk: parts.Chunk) -> str:
        return chunk.items[0].name

    each, versions = count / max(len(chunks), 1), back_end(embedder.device)
    with Journal(store, each=each, settings=settings, versions=versions) as journal:
        while chunks:
            endings = process(work, chunks, name, cores, journal, in_images, shielded=shielded)
            lost = [(chunk.items, ending.error) for chunk, ending in endings if ending.error]
            if rows := [(items[0].key, 0, 0, error) for items, error in lost if len(items) == 1]:
                failed = pl.DataFrame(rows, parts.SCHEMA, orient="row")
                parts.write_part(store, settings, failed, b"")
            chunks = _chunks([item for items, _ in lost if len(items) > 1 for item in items], 1)
            shielded = True


def _finish(
    store: ResultFolder,
    settings: str,
    table: pl.DataFrame,
    unlisted: dict[str, str],
    own: OwnVectors | None,
    record: dict[str, Any],
) -> tuple[Path | None, dict[str, str], set[str]]:
    """The index if it is whole, the cause of each failure, and the keys that are yet to be read."""
    table = table.join(parts.read_parts(store, settings), "key", "left", maintain_order="left")
    if own:
        table = table.with_columns(own=pl.col("name").replace_strict(own.rows, default=None))
        lacking = pl.when(pl.col("own").is_null(), pl.col("part").is_not_null())
        table = table.with_columns(
            pl.col("error").fill_null(lacking.then(pl.lit("it has no vector")))
        )
    errors = unlisted | dict(table.drop_nulls("error").select("name", "error").rows())
    good = table.filter(pl.col("error").is_null())
    unread = set(table.filter(pl.col("part").is_null())["key"])
    if unread or good.is_empty():
        return None, errors, unread
    parts.scrub(store, table)
    return _merge(store, good, errors, own.vectors if own else None, record), errors, unread


def _merge(
    store: ResultFolder,
    table: pl.DataFrame,
    errors: dict[str, str],
    own: Floats | None,
    record: dict[str, Any],
) -> Path:
    """Commits the one table and the arrays that searches map into memory."""
    digest = hashlib.sha256("".join(table["key"]).encode())
    for start in range(0, len(table) if own is not None else 0, 4096):
        assert own is not None
        digest.update(own[table["own"][start : start + 4096].to_numpy()].tobytes())
    key = _digest([record, errors, digest.hexdigest()])
    if not store.result(key).is_dir():
        with store.drafting(key) as draft:
            _write_arrays(store, draft, table, own)
            images = table.select("name", "is_file", "part", "offset", "length")
            bad = pl.DataFrame(list(errors.items()), {"name": str, "cause": str}, orient="row")
            results.write_part(draft, "images", 0, images)
            results.write_part(draft, "unreadable", 0, bad)
            summary = {"summary": {"images": len(table)}}
            draft.write("record.json", json.dumps(record | summary).encode())
    if store.catalogue().get(results.STUDY, Entry("")).key != key:
        store.log(record, [Entry(results.STUDY, key)])
    for old in store.committed() - {key}:  # all of it can be made again from the parts
        store.discard(old)
    store.sweep()
    return store.path


def _write_arrays(
    store: ResultFolder, draft: Draft, table: pl.DataFrame, own: Floats | None
) -> None:
    def of_part(part: object, rows: pl.DataFrame) -> Floats:
        if own is not None:
            return np.asarray(own[rows["own"].to_numpy()])
        column = pl.read_parquet(
            store.path / f"parts/{part}.parquet", columns=["vector"], glob=False
        )
        return column["vector"].gather(rows["place"]).to_numpy()

    width = of_part(table["part"][0], table[:1]).shape[1]
    with mapped_file(
        draft.path / "vectors.npy", (len(table), width), np.dtype(np.float32)
    ) as vectors:
        for (part,), rows in table.with_row_index().group_by("part"):
            vectors[rows["index"].to_numpy()] = of_part(part, rows)
        with mapped_file(
            draft.path / "codes.npy", Codes.shape(vectors), np.dtype(np.uint8)
        ) as target:
            try:
                codes = Codes.of(vectors, target)
            except ValueError as error:
                raise InputError(store.path, f"the images' {error}") from None
    for name in ("scales", "squares", "centre"):
        values = getattr(codes, name)
        with mapped_file(draft.path / f"{name}.npy", values.shape, values.dtype) as target:
            target[:] = values


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
