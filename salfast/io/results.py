"""Tables in and out of a result folder."""

import hashlib
import io
import json
import os
import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

import salfast
from salfast.errors import InputError, OptionError, SalfastWarning, printable
from salfast.io.files import AnyPath
from salfast.io.folder import PSEUDONYMS, Draft, Entry, ResultFolder

EXPORT_FORMATS = ("csv", "parquet")
_FORMULA = r"^[=+\-@\t\r]"
STUDY = ""  # in the catalogue, the path of a result that belongs to no single input


def read_results(folder: AnyPath, table: str = "frames") -> pl.DataFrame:
    """One table of a result folder, for all its inputs in order of path.

    In a scan's tables the first column, `recording`, is the input's absolute path when it was last
    seen. Its table "recordings" has a row for each input, and tells which failed or are unfinished.
    """
    try:
        return scan_results(folder, table).collect()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(folder, f"{table} cannot be read: {str(error).splitlines()[0]}") from None


def scan_results(
    folder: AnyPath, table: str = "frames", *, recordings: Iterable[AnyPath] | None = None
) -> pl.LazyFrame:
    """`read_results` as a lazy query, for results that do not fit in memory.

    With `recordings`, the files of all others are not even opened.
    """
    results = ResultFolder(folder)
    entries, done = results.catalogue().values(), results.committed()
    if recordings is not None:
        wanted = {os.path.abspath(path) for path in recordings}
        chosen = {e.path: e for e in entries if e.path in wanted or printable(e.path) in wanted}
        if lacking := wanted.difference(chosen, map(printable, chosen)):
            raise InputError(folder, f"has no input {printable(min(lacking))}")
        entries = chosen.values()
    unfinished = sum(entry.key not in done and not entry.error for entry in entries)
    if unfinished and table != "recordings":
        count = f"{unfinished} of {len(entries)} inputs"
        message = f"{printable(os.fspath(folder))}: no results yet for {count}"
        warnings.warn(message, SalfastWarning, 2)
    return _table(results, table, entries, done)


def write_part(draft: Draft, table: str, number: int, rows: pl.DataFrame) -> None:
    """Adds rows to a table. Long tables come in numbered parts, so that none is held whole."""
    buffer = io.BytesIO()
    rows.write_parquet(buffer)
    draft.write(f"{table}-{number:05d}.parquet", buffer.getvalue())


def write_total(folder: ResultFolder, table: str, rows: pl.DataFrame) -> None:
    """Replaces a table that sums up the results of all inputs."""
    with folder.replacing(f"totals/{table}.parquet") as draft, open(draft, "wb") as file:
        write_table(rows.lazy(), file, "parquet")


def read_total(folder: ResultFolder, table: str) -> pl.DataFrame | None:
    path = folder.path / f"totals/{table}.parquet"
    return pl.read_parquet(path, glob=False) if path.exists() else None


def table_of(folder: ResultFolder, table: str) -> pl.LazyFrame:
    """`scan_results`, without a word of unfinished inputs."""
    return _table(folder, table, folder.catalogue().values(), folder.committed())


def write_study(
    folder: ResultFolder,
    tables: Mapping[str, pl.DataFrame],
    sources: Mapping[str, object],
    parameters: Mapping[str, Any],
    summary: Mapping[str, Any],
    format: str,
    files: Mapping[str, bytes] | None = None,
) -> None:
    """Commits the tables of an analysis of a whole study as the folder's one current result."""
    paths = {role: path for role, path in sources.items() if isinstance(path, str | os.PathLike)}
    inputs = {}
    for role, path in paths.items():
        status = os.stat(path)
        inputs[role] = {
            "name": os.path.basename(path),
            "size": status.st_size,
            "mtime": int(status.st_mtime),
        }
    run = {
        "analysis": folder.analysis,
        "parameters": parameters,
        "versions": {"salfast": salfast.__version__},
    }
    record = json.dumps(run | {"input": inputs, "summary": summary}, default=float).encode()
    # A data frame has no name or time to know it by, so the key covers the tables themselves.
    digest = hashlib.sha256(record)
    for table in tables.values():
        digest.update(table.write_csv().encode())
    key = digest.hexdigest()[:32]
    before = folder.catalogue().get(STUDY)
    with folder.drafting(key) as draft:
        for name, table in tables.items():
            write_part(draft, name, 0, table)
        for name, content in {"record.json": record, **(files or {})}.items():
            draft.write(name, content)
    folder.log(json.loads(json.dumps(run, default=float)), [Entry(STUDY, key)])
    folder.sweep()
    export(folder, tables, format)
    # No file of an earlier run may pass for this one's.
    earlier = _table_names(folder.result(before.key)) if before and before.key else set()
    for other in set(EXPORT_FORMATS) - {format}:
        export(folder, [name for name in tables if folder.owns(f"{name}.{other}")], other)
    for name in (f"{old}.{kind}" for old in earlier - {*tables} for kind in EXPORT_FORMATS):
        if folder.owns(name):
            (folder.path / name).unlink()


def parts_of(result: Path, table: str) -> list[str]:
    names = (name for name in os.listdir(result) if name.rpartition("-")[0] == table)
    return [os.path.join(result, name) for name in sorted(names)]


def _table_names(result: Path) -> set[str]:
    return {path.name.rpartition("-")[0] for path in result.glob("*-*.parquet")}


def check_export_format(format: str | None) -> None:
    if format not in (None, *EXPORT_FORMATS):
        raise OptionError(f"format: expected {' or '.join(EXPORT_FORMATS)}, got {format!r}")


def export_names(tables: Iterable[str], format: str | None, names: bool = True) -> list[str]:
    """The files beside a report, which needs a key unless it shows `names`."""
    return [f"{table}.{format}" for table in tables if format] + [PSEUDONYMS] * (not names)


def export(folder: ResultFolder, tables: Iterable[str], format: str) -> None:
    """Writes each table as one file at the top of the folder."""
    entries, done = folder.catalogue().values(), folder.committed()
    for table in tables:
        rows = _table(folder, table, entries, done)
        with folder.replacing(f"{table}.{format}") as draft, open(draft, "wb") as file:
            write_table(rows, file, format)


def write_table(rows: pl.LazyFrame, file: io.BufferedWriter, format: str) -> None:
    try:
        if format == "csv":
            _for_spreadsheets(rows).sink_csv(file, include_bom=True)  # Excel needs the mark
        else:
            rows.sink_parquet(file)
    except pl.exceptions.ComputeError as error:  # how the Parquet writer reports a full disk
        raise OSError(str(error).splitlines()[0]) from None


def _for_spreadsheets(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Arrays spread over numbered columns, and no text that would run as a formula."""

    def cells(column: pl.Expr, name: str, dtype: object) -> list[pl.Expr]:
        if isinstance(dtype, pl.Array):
            parts = (
                cells(column.arr.get(i), f"{name}_{i}", dtype.inner) for i in range(dtype.size)
            )
            return [cell for part in parts for cell in part]
        if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
            column = column.cast(pl.String).str.replace(_FORMULA, "'$0")
        return [column.alias(re.sub(_FORMULA, r"'\g<0>", name))]

    schema = enumerate(rows.collect_schema().items())
    return rows.select(
        cell for n, (name, dtype) in schema for cell in cells(pl.nth(n), name, dtype)
    )


def _table(
    folder: ResultFolder, table: str, entries: Collection[Entry], done: Collection[str]
) -> pl.LazyFrame:
    is_study = any(entry.path == STUDY for entry in entries)
    if table == "recordings" and not is_study:
        return _recordings(folder, entries, done).lazy()
    totals = {path.stem: path for path in folder.path.glob("totals/*.parquet")}
    if table in totals:
        return pl.scan_parquet(totals[table], glob=False)
    # Neighbours with the same settings have the same columns, and are read as one.
    runs: list[dict[str, str]] = []
    settings = None
    for entry in entries:
        if entry.key and entry.key in done:
            parts = parts_of(folder.result(entry.key), table)
            if not parts:
                names = _table_names(folder.result(entry.key))
                known = ", ".join(sorted(names if is_study else {"recordings", *names, *totals}))
                raise InputError(folder.path, f"has no table {table!r}, only {known}")
            if is_study:
                return pl.scan_parquet(parts, glob=False)
            if (common := entry.settings.partition(":")[0]) != settings:
                runs.append({})
            settings = common
            runs[-1] |= dict.fromkeys(parts, printable(entry.path))
    queries = [
        pl.scan_parquet(list(owners), glob=False, include_file_paths="recording").select(
            pl.col("recording").replace_strict(owners), pl.exclude("recording")
        )
        for owners in runs
    ]
    return pl.concat(
        queries or [pl.LazyFrame(schema={"recording": pl.String})], how="diagonal_relaxed"
    )


def _recordings(
    folder: ResultFolder, entries: Iterable[Entry], done: Collection[str]
) -> pl.DataFrame:
    schema = dict.fromkeys(("recording", "status", "note", "result"), pl.String)
    rows = []
    for entry in entries:
        row = {"recording": printable(entry.path), "note": entry.error, "result": None}
        row["status"] = "failed" if entry.error else "unfinished"
        if entry.key and entry.key in done:
            row |= folder.record(entry.key)["summary"]
            row["result"] = folder.result(entry.key).relative_to(folder.path).as_posix()
        rows.append(row)
    if not rows:
        return pl.DataFrame(schema=schema)
    table = pl.DataFrame(rows, schema_overrides=schema, infer_schema_length=None)
    table = table.cast({pl.Null: pl.Float64})  # a measure that no input has
    return table.select(*list(schema)[:3], pl.exclude(*schema), "result")
