"""Distance matrices too large for one machine or one sitting, in blocks that resume."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, DTypeLike, NDArray

from salfast import batch, kernels
from salfast.batch import cluster, planning
from salfast.batch.inputs import parse_shard
from salfast.batch.job import Ending
from salfast.batch.journal import Journal, journals
from salfast.batch.processing import process
from salfast.errors import InputError, OptionError, OutputError
from salfast.io import results, tables
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.io.times import seconds_of
from salfast.kernels.outputs import mapped_file, require_disk
from salfast.kernels.runtime import cores_for

__all__ = ["distance_matrix"]

MEASURES = "dtw", "hausdorff", "edit", "delta"
#: A block has at most this many rows and columns, and about this many cells of dynamic programme.
BLOCK, _BLOCK_WORK = 4096, 2e11
MOST_SEQUENCES = 1_000_000
_PLAN = "matrix.json"
_SEQUENCE = ["sequence", "session", "series"]
_ORDER = r"(?i)^(t|step|order|date|datetime|timestamp|time)(\W.*|_m?s)?$"
_PAGE, _DWELL = ["page", "state", "value"], ["dwell", "duration", "seconds"]


class Block(NamedTuple):
    rows: range
    columns: range
    size: float

    @property
    def name(self) -> str:
        return f"{self.rows.start}-{self.columns.start}"


@dataclass(frozen=True)
class _Matrix:
    folder: ResultFolder
    key: str
    measure: str
    options: dict[str, Any]
    device: str | None

    def path(self, name: str) -> str:
        return f"blocks/{self.key}/{name}"

    def has(self, block: Block) -> bool:
        return (self.folder.path / self.path(f"{block.name}.npy")).exists()


def distance_matrix(
    sequences: Sequence[ArrayLike] | AnyPath,
    out: AnyPath,
    measure: str = "dtw",
    *,
    cost: str | ArrayLike | AnyPath | None = None,
    dwells: Sequence[ArrayLike] | None = None,
    window: int | None = None,
    indel: float | None = None,
    dtype: DTypeLike = "float32",
    device: str | None = None,
    workers: int | None = None,
    shard: batch.Shard = None,
    executor: batch.Executor | batch.Slurm | None = None,
    dry_run: bool = False,
    encoding: str | None = None,
    progress: Callable[[batch.Progress], None] | None = None,
) -> batch.Outcome:
    """All pairs' distances, as `kernels.*_matrix` gives them, in matrix.npy of the folder `out`.

    `sequences` may be a table with a row for each point: `sequence`, and then columns of numbers;
    or with a `cost` table, `page` and for Δ `dwell`. Its order of sequences is in sequences.csv.
    The other options are those of the kernels and of `salfast.scan.scan`. The outcome counts
    blocks, and its `report` is the matrix.
    """
    if measure not in MEASURES:
        raise OptionError(f"measure: expected one of {', '.join(MEASURES)}, got {measure!r}")
    batch.check_device(device, executor, kernels=True)
    (index, shards), names, pages = parse_shard(shard), None, None
    cores_for(workers)
    if isinstance(cost, str | os.PathLike) and cost not in ("euclidean", "sqeuclidean"):
        pages, cost = _read_cost(cost, encoding)
    source = sequences
    if isinstance(sequences, str | os.PathLike):
        names, sequences, dwells = _read_sequences(sequences, pages, measure == "delta", encoding)
    for name, value, user in (("window", window, "dtw"), ("indel", indel, "edit")):
        if value is not None and measure != user:
            raise OptionError(f"{name}: only {user} has one")
    if measure in ("edit", "delta") and isinstance(cost, str | None):
        raise OptionError(f"cost: {measure} needs a square table")
    given = {"window": window, "indel": indel, "cost": cost if isinstance(cost, str) else None}
    try:
        options = {k: v for k, v in given.items() if v is not None} | {
            "dtype": np.dtype(dtype).name
        }
        arrays = _packed(sequences, dwells, None if isinstance(cost, str | None) else cost)
        _distances(arrays, measure, options, range(len(sequences)), range(1), None, None)
    except (TypeError, ValueError) as error:
        if names and (bad := re.fullmatch(r"\w+\[(\d+)\]: (.*)", str(error))):
            raise InputError(str(source), f"sequence {names[int(bad[1])]!r}: {bad[2]}") from None
        raise OptionError(str(error)) from None
    options = {k: v.item() if isinstance(v, np.generic) else v for k, v in options.items()}
    digest = hashlib.sha256(json.dumps([measure, options, names]).encode())
    for array in arrays.values():
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    blocks, outcome = _blocks(arrays["starts"]), batch.Outcome(Path(out).absolute())
    if dry_run:
        outcome.estimate = _estimate(arrays, measure, options, blocks)
        return outcome

    folder = ResultFolder.create(out, "distances")
    folder.claim(["matrix.npy", "sequences.csv", _PLAN])
    matrix = _Matrix(folder, digest.hexdigest()[:32], measure, options, device)
    shares = planning.balanced(blocks, shards)
    mine = shares[index] if index < len(shares) else []
    last_step = partial(_assemble, matrix, blocks, names or list(map(str, range(len(sequences)))))
    pending = [] if _is_assembled(matrix) else [block for block in mine if not matrix.has(block)]
    outcome.skipped = sorted({block.name for block in mine} - {block.name for block in pending})
    if pending:
        whole = len(sequences) ** 2 * np.dtype(dtype).itemsize
        require_disk(whole, folder.path / "matrix.npy")
        _note(matrix, len(blocks), assembled=False)
        (folder.path / "matrix.npy").unlink(missing_ok=True)  # that of other sequences
        if not (folder.path / matrix.path("sequences.npz")).exists():
            np.savez(content := BytesIO(), **arrays)  # type: ignore[arg-type]
            with folder.replacing(matrix.path("sequences.npz")) as draft:
                draft.write_bytes(content.getvalue())
    if executor and pending:
        shares = planning.balanced(pending, cluster.tasks_for(executor))
        tasks = [
            partial(_work, matrix, share, cluster.cores_of_task(executor, workers))
            for share in shares
        ]
        outcome.jobs = cluster.execute(tasks, last_step, executor, folder, workers, progress)
    elif pending:
        _work(matrix, pending, workers, progress)
    if not outcome.jobs:
        outcome.report = last_step()
        for block in pending:
            if outcome.report or matrix.has(block):
                outcome.succeed(block.name, None)
            else:
                outcome.fail(f"block {block.name}", "its worker ended early; a rerun goes on")
    return outcome


def counts(folder: ResultFolder) -> tuple[int, int, dict[str, str]]:
    """For `status`: the blocks that are done, all blocks, and failures."""
    plan = _plan(folder)
    found = {path.name for path in folder.path.glob(f"blocks/{plan.get('key')}/*.npy")}
    failed = {
        name: cause
        for job in journals(folder)
        for name, cause in job["failed"].items()
        if f"{name.removeprefix('block ')}.npy" not in found
    }
    return (
        (plan["blocks"], plan["blocks"], {})
        if plan.get("assembled")
        else (len(found), plan.get("blocks", 0), failed)
    )


def _packed(
    sequences: Sequence[Any], dwells: Sequence[Any] | None, table: Any
) -> dict[str, NDArray[Any]]:
    if not 0 < len(sequences) <= MOST_SEQUENCES or not any(map(len, sequences)):
        raise ValueError(f"sequences: expected 1 to {MOST_SEQUENCES:,}, and not all empty")
    lengths = [len(sequence) for sequence in sequences]
    arrays = {
        "points": np.concatenate([s for s in sequences if len(s)]),
        "starts": np.cumsum([0, *lengths]),
    }
    if dwells is not None:
        if [len(times) for times in dwells] != lengths:
            raise ValueError("dwells: expected one for each point")
        arrays["dwells"] = np.concatenate(dwells, dtype=float)
    if table is not None:
        arrays["cost"] = np.asarray(table, float)
        if not (arrays["cost"] >= 0).all():
            raise ValueError("cost: expected no negative number, and no NaN")
        if not np.array_equal(arrays["cost"], arrays["cost"].T):
            raise ValueError("cost: expected a symmetric table, since each pair is computed once")
    return arrays


def _distances(
    arrays: Any,
    measure: str,
    options: dict[str, Any],
    rows: range,
    columns: range,
    threads: int | None,
    device: str | None,
) -> NDArray[Any]:
    def part(name: str, numbers: range) -> list[NDArray[Any]]:
        bounds = arrays["starts"][numbers.start : numbers.stop + 1]
        return np.split(arrays[name][bounds[0] : bounds[-1]], bounds[1:-1] - bounds[0])

    more: dict[str, Any] = (
        options
        | {"threads": threads, "device": device}
        | {k: arrays[k] for k in ("cost",) if k in arrays}
    )
    others = None if rows == columns else part("points", columns)
    if measure != "delta":
        return np.asarray(
            getattr(kernels, f"{measure}_matrix")(part("points", rows), others, **more)
        )
    if "dwells" not in arrays:
        raise ValueError("delta needs dwells")
    more |= {"other_paths": others, "other_dwells": others and part("dwells", columns)}
    return kernels.delta_matrix(part("points", rows), part("dwells", rows), **more)


def _blocks(starts: NDArray[np.int64]) -> list[Block]:
    """Those on and above the diagonal, largest first. All four measures are symmetric."""
    count = len(starts) - 1
    side = int(np.clip(_BLOCK_WORK**0.5 / max(starts[-1] / count, 1), 32, BLOCK))
    spans = [range(start, min(start + side, count)) for start in range(0, count, side)]
    points = [float(starts[span.stop] - starts[span.start] + len(span)) for span in spans]
    blocks = [
        Block(spans[i], spans[j], points[i] * points[j] / (1 + (i == j)))
        for i in range(len(spans))
        for j in range(i, len(spans))
    ]
    return sorted(blocks, key=lambda block: -block.size)


@lru_cache(maxsize=1)
def _stored(path: Path) -> dict[str, NDArray[Any]]:
    with np.load(path) as file:
        return dict(file)


def _block(
    matrix: _Matrix, block: Block, threads: int, progress: Callable[[float], None]
) -> Ending:
    if not _is_assembled(matrix):  # else a twin job has cleared up
        arrays = _stored(matrix.folder.path / matrix.path("sequences.npz"))
        found = _distances(
            arrays,
            matrix.measure,
            matrix.options,
            block.rows,
            block.columns,
            threads,
            matrix.device,
        )
        with (
            matrix.folder.replacing(matrix.path(f"{block.name}.npy")) as draft,
            open(draft, "wb") as file,
        ):
            np.save(file, found)
    return Ending()


def _work(matrix: _Matrix, blocks: list[Block], workers: int | None, progress: Any = None) -> None:
    due, work = [block for block in blocks if not matrix.has(block)], partial(_block, matrix)
    with Journal(matrix.folder) as journal:
        list(
            process(
                work,
                due,
                lambda block: f"block {block.name}",
                cores_for(workers),
                journal,
                progress,
            )
        )


def _assemble(matrix: _Matrix, blocks: list[Block], names: list[str]) -> Path | None:
    try:
        return _assembled(matrix, blocks, names)
    except OutputError:
        if not _is_assembled(matrix):  # else a twin job was first, and has cleared up
            raise
        return matrix.folder.path / "matrix.npy"


def _assembled(matrix: _Matrix, blocks: list[Block], names: list[str]) -> Path | None:
    folder, path = matrix.folder, matrix.folder.path / "matrix.npy"
    if not _is_assembled(matrix):
        if not all(map(matrix.has, blocks)):
            return None
        with mapped_file(path, (len(names),) * 2, np.dtype(matrix.options["dtype"])) as whole:
            for block in sorted(blocks, key=lambda block: (block.rows.start, block.columns.start)):
                rows, columns = (slice(span.start, span.stop) for span in block[:2])
                whole[rows, columns] = found = np.load(
                    folder.path / matrix.path(f"{block.name}.npy")
                )
                whole[columns, rows] = found.T
        with folder.replacing("sequences.csv") as draft, open(draft, "wb") as file:
            results.write_table(
                pl.LazyFrame({"sequence": names}).with_row_index("row"), file, "csv"
            )
        _note(matrix, len(blocks), assembled=True)
        shutil.rmtree(folder.path / matrix.path(""), ignore_errors=True)
    return path


def _plan(folder: ResultFolder) -> dict[str, Any]:
    path = folder.path / _PLAN
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def _is_assembled(matrix: _Matrix) -> bool:
    plan = _plan(matrix.folder)
    return (
        plan.get("key") == matrix.key
        and plan["assembled"]
        and (matrix.folder.path / "matrix.npy").exists()
    )


def _note(matrix: _Matrix, blocks: int, assembled: bool) -> None:
    plan = {
        "key": matrix.key,
        "measure": matrix.measure,
        **matrix.options,
        "blocks": blocks,
        "assembled": assembled,
    }
    if plan != _plan(matrix.folder):
        with matrix.folder.replacing(_PLAN) as draft:
            draft.write_text(json.dumps(plan))


def _estimate(
    arrays: Any, measure: str, options: dict[str, Any], blocks: list[Block]
) -> batch.Estimate:
    count = len(arrays["starts"]) - 1
    side = max(len(blocks[0].rows) // 8, min(count, 32))
    rows, columns = range(side), range(count - side, count)
    began = time.perf_counter()
    _distances(arrays, measure, options, rows, columns, 1, None)
    seconds = (time.perf_counter() - began) * (count / side) ** 2 / (1 if rows == columns else 2)
    return batch.Estimate(len(blocks), seconds / 3600)


def _read_cost(path: AnyPath, encoding: str | None) -> tuple[list[str], NDArray[np.float64]]:
    """A square table, with the pages in its first column and as its headings."""
    table = tables.read_table(path, _PAGE, "cost", encoding)
    first, *rest = (column for column in table.rows.columns if table.rows[column].count())
    pages, across = table.filled(first).to_list(), {name.casefold(): name for name in rest}
    if sorted(across) != (down := sorted(page.casefold() for page in pages)):
        odd = set(across) ^ set(down)
        cause = f"{min(odd)!r} is not in both" if odd else "a page is repeated"
        raise InputError(path, f"expected the same pages down the first column and across: {cause}")
    return pages, np.transpose([_numbers(table, across[page.casefold()]) for page in pages])


def _numbers(table: tables.Table, column: str) -> NDArray[np.float64]:
    if (values := table.floats(column)).has_nulls():
        raise table.error_at(values.is_null(), column, "is not a number")
    return values.to_numpy()


def _read_sequences(
    path: AnyPath, pages: list[str] | None, timed: bool, encoding: str | None
) -> tuple[list[str], list[Any], list[Any] | None]:
    table = tables.read_table(path, [*_SEQUENCE, *_PAGE, *_DWELL], "sequences", encoding)
    if len(keys := table.candidates(_SEQUENCE)) > 1:
        raise table.error(f"either {keys[0]!r} or {keys[1]!r} could name the sequences: rename one")
    key = table.require("sequence", [*_SEQUENCE, "id"])
    order = next((column for column in table.rows.columns if re.search(_ORDER, column)), None)
    if pages is None:
        if not (columns := table.value_columns([key, order])):
            raise table.error(f"it has no column of numbers besides {table.listing}")
        points = np.transpose([_numbers(table, column) for column in columns])
    else:
        columns = [table.require("page", _PAGE)]
        if (unknown := ~table.filled(columns[0]).is_in(pages)).any():
            raise table.error_at(unknown, columns[0], "is not in the cost table")
        points = table.text(columns[0]).replace_strict(pages, range(len(pages))).to_numpy()
    rows = table.filled(key).to_frame("name").with_row_index()
    if order:
        table.filled(order)
        rows = rows.with_columns(when=seconds_of(table, order))
    index = pl.col("index").sort_by("when", maintain_order=True) if order else pl.col("index")
    groups = rows.group_by("name", maintain_order=True).agg(index)
    if not 0 < len(groups) <= MOST_SEQUENCES:
        raise table.error(f"it has {len(groups):,} sequences; expected 1 to {MOST_SEQUENCES:,}")
    members = [rows.to_numpy() for rows in groups["index"]]
    dwells = _numbers(table, table.require("dwell", _DWELL)) if timed else None
    return (
        groups["name"].to_list(),
        [points[m] for m in members],
        None if dwells is None else [dwells[m] for m in members],
    )
