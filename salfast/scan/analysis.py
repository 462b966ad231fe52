"""`scan`, which is what `salfast scan` calls."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from pathlib import Path

from salfast import batch
from salfast.io import results, video
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.scan.features import Feature, select
from salfast.scan.recording import Scan

#: Raise this when times, differences or segments come out differently: old results are then redone.
ALGORITHM = 1
#: Each worker holds some hundred megabytes of the GPU's memory.
GPU_WORKERS = 4
TABLES = "recordings", "frames", "segments"


def scan(
    inputs: batch.Inputs,
    out: AnyPath,
    *,
    fps: float | Fraction | None = None,
    features: str | Iterable[str | Feature] | None = None,
    workers: int | None = None,
    shard: batch.Shard = None,
    executor: batch.Executor | batch.Slurm | None = None,
    dry_run: bool = False,
    format: str | None = None,
    names: bool = False,
    keep_damaged: bool = False,
    device: str | None = None,
    progress: Callable[[batch.Progress], None] | None = None,
) -> batch.Outcome:
    """Measure recordings, and write their tables and a report into the folder `out`.

    Args:
        inputs: Files, folders or glob patterns.
        out: The result folder. What it already has for these inputs and parameters is not redone.
        fps: Samples a second; by default, every frame.
        features: Names from `FEATURES` (by default all), and any `Feature` of your own.
        workers: How many cores to use; at most all that are allowed, which is the default. With a
            GPU, the default is `GPU_WORKERS`.
        shard: "I/N" or (I, N), to do only part I of N, counted from 0.
        executor: Any `concurrent.futures` executor, or `batch.Slurm(...)`, to do the work there.
        dry_run: Only put an `estimate` of the cost into the outcome, from a sample.
        format: "csv" or "parquet", to write each table as one file as well.
        names: Show file names in the report, in place of pseudonyms.
        keep_damaged: Read what can be read of a damaged recording, and mark it.
        device: "cuda" or "cuda:N", to decode and measure on that GPU. The results are the same.
        progress: Called a few times a second.

    A bad input does not raise: it is logged, and is in `.failed` of the outcome. Read the tables
    with `salfast.io.read_results(out, table)`.
    """
    rate, selection = video.sampling_rate(fps), select(features)
    results.check_export_format(format)
    on_gpu = batch.check_device(device, executor, kernels=True)
    workers = GPU_WORKERS if on_gpu and workers is None else workers
    parameters = {
        "algorithm": ALGORITHM,
        "fps": float(rate) if rate else None,
        "features": selection.versions,
    }
    work = Scan(rate, selection, keep_damaged, device)
    # A feature of the user's may carry state from frame to frame.
    pieces = work.pieces(parameters, apart=not on_gpu and selection.built_in)
    analysis = batch.Analysis(
        name="scan",
        suffixes=video.SUFFIXES,
        parameters=parameters,
        versions=video.VERSIONS,
        process=partial(work.process, pieces),
        pieces=pieces,
        exports=results.export_names(TABLES, format, names),
    )

    def finish(folder: ResultFolder) -> Path:
        from salfast.scan.report import write_report  # workers need none of what it imports

        if format:
            results.export(folder, TABLES, format)
        return write_report(folder, names)

    return batch.run(
        analysis,
        inputs,
        out,
        finish=finish,
        workers=workers,
        shard=shard,
        executor=executor,
        dry_run=dry_run,
        progress=progress,
    )
