"""`scan`, which is what `salfast scan` calls."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from pathlib import Path

from salfast import batch
from salfast.io import results, video
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.kernels.device import cuda_ordinal
from salfast.scan.features import Feature, select
from salfast.scan.recording import scan_recording

#: Raise this when times, differences or segments come out differently: old results are then redone.
ALGORITHM = 1
#: Each worker holds some hundred megabytes of the GPU's memory.
GPU_WORKERS = 4


def scan(
    inputs: batch.Inputs,
    out: AnyPath,
    *,
    fps: float | Fraction | None = None,
    features: str | Iterable[str | Feature] | None = None,
    workers: int | None = None,
    shard: batch.Shard = None,
    format: str | None = None,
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
        format: "csv" or "parquet", to write each table as one file as well.
        keep_damaged: Read what can be read of a damaged recording, and mark it.
        device: "cuda" or "cuda:N", to decode and measure on that GPU. The results are the same.
        progress: Called a few times a second.

    A bad input does not raise: it is logged, and is in `.failed` of the outcome. Read the tables
    with `salfast.io.read_results(out, table)`.
    """
    rate, selection = video.sampling_rate(fps), select(features)
    results.check_export_format(format)
    if cuda_ordinal(device, kernels=True) is not None and workers is None:
        workers = GPU_WORKERS
    analysis = batch.Analysis(
        name="scan",
        suffixes=video.SUFFIXES,
        parameters={
            "algorithm": ALGORITHM,
            "fps": float(rate) if rate else None,
            "features": selection.versions,
        },
        versions=video.VERSIONS,
        process=partial(
            scan_recording, fps=rate, selection=selection, keep_damaged=keep_damaged, device=device
        ),
    )

    def finish(folder: ResultFolder) -> Path:
        from salfast.scan.report import write_report  # workers need none of what it imports

        if format:
            results.export(folder, ["recordings", "frames", "segments"], format)
        return write_report(folder)

    return batch.run(
        analysis, inputs, out, finish=finish, workers=workers, shard=shard, progress=progress
    )
