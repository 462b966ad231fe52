"""`screen`, which is what `salfast screen` calls."""

import functools
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from salfast import batch
from salfast.errors import InputError, OptionError
from salfast.io import results, tables, video
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.io.tables import Source
from salfast.kernels.device import parse_device
from salfast.nets import ImageTypeNet, LayoutNet
from salfast.nets.net import back_end
from salfast.nets.vision import Classes
from salfast.screen.blacklist import read_blacklist
from salfast.screen.manifest import Session, parse_crop, particulars, read_sessions
from salfast.screen.sessions import Work, process

#: Raise these when pixels, or timelines, come out differently: old results are then redone.
SEEING, JOINING = 1, 2
TABLES = "participants", "recordings", "visits", "frames", "images"


def screen(
    inputs: batch.Inputs | None,
    out: AnyPath,
    *,
    manifest: Source | None = None,
    blacklist: AnyPath | Iterable[AnyPath] | None = None,
    timeline: Source | None = None,
    offset: float | None = None,
    crop: str | Sequence[int] | None = None,
    layout_net: AnyPath | None = None,
    layout_classes: Classes = None,
    type_net: AnyPath | None = None,
    type_classes: Classes = None,
    skip: bool = True,
    device: str | None = None,
    workers: int | None = None,
    shard: batch.Shard = None,
    executor: batch.Executor | batch.Slurm | None = None,
    dry_run: bool = False,
    format: str | None = None,
    names: bool = False,
    keep_damaged: bool = False,
    date_order: str | None = None,
    encoding: str | None = None,
    progress: Callable[[batch.Progress], None] | None = None,
) -> batch.Outcome:
    """Measure what screen recordings show, and write tables and a report into the folder `out`.

    Args:
        inputs: Files, folders or glob patterns; None for those of the manifest.
        manifest: A table of recording and any of participant, timeline, offset, start, end, crop.
        blacklist: Pieces of the URLs that are navigation, or files that list them.
        timeline, offset, crop: For recordings that have none in the manifest.
        layout_net, layout_classes: Your own ONNX net, as for `nets.LayoutNet`.
        type_net, type_classes: Your own, or what `nets.teach` saved, as for `nets.ImageTypeNet`.
        skip: Whether the nets leave out frames and images that have not changed.
        device: "cuda" or "cuda:N" runs the nets on TensorRT.
        date_order, encoding: Of the manifest, timelines and blacklist.

    The others, and the outcome, are as in `salfast.scan.scan`. Read the tables with
    `salfast.io.read_results(out, table)`.
    """
    results.check_export_format(format)
    if offset is not None and not abs(offset) < 1e11:
        raise OptionError(f"offset: expected seconds, got {offset}")
    if isinstance(timeline, str | os.PathLike):
        timeline = os.path.abspath(timeline)
    elif timeline is not None:
        timeline = tables.as_frame(timeline, "timeline")
    default = Session(timeline=timeline, offset=offset, crop=parse_crop(crop) if crop else None)
    sessions = read_sessions(manifest, default, date_order, encoding)
    pieces = read_blacklist(blacklist, encoding)

    batch.check_device(device, executor)
    nets = _Nets((layout_net, layout_classes), (type_net, type_classes), device)
    seen = {"seeing": SEEING, "skip": bool(skip), **nets.identity}
    reading = {"date_order": date_order, "encoding": encoding}
    work = Work(nets, seen, pieces, keep_damaged, **reading)
    analysis = batch.Analysis(
        name="screen",
        suffixes=video.SUFFIXES,
        parameters=seen | reading | {"joining": JOINING, "blacklist": pieces},
        versions=video.VERSIONS | back_end(device),
        process=functools.partial(process, work=work),
        pieces=work.pieces(),
        sums_up=True,
        exports=results.export_names(TABLES, format, names),
        particulars=functools.partial(particulars, sessions),
    )

    def finish(folder: ResultFolder) -> Path:
        from salfast.screen.participants import attributed, participants
        from salfast.screen.report import write_report  # workers need none of what it imports

        done = attributed(results.table_of(folder, "recordings").collect())
        table = participants(done)
        results.write_total(folder, "participants", table)
        if format:
            results.export(folder, TABLES, format)
        return write_report(
            folder, table, dict(done.select("recording", "participant").rows()), names
        )

    inputs = sessions.recordings if inputs is None else inputs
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


class _Nets:
    """The nets, checked before any work starts, and loaded once in each worker."""

    def __init__(
        self, layout: tuple[Any, Classes], types: tuple[Any, Classes], device: str | None
    ) -> None:
        self._arguments = layout, types, device
        self._loaded: dict[tuple[int, int | None], tuple[LayoutNet, ImageTypeNet]] = {}
        self.identity: dict[str, Any] = {}
        self._load(1, None)  # a login node has no GPU

    def __call__(self, threads: int) -> tuple[LayoutNet, ImageTypeNet]:
        return self._load(threads, self._arguments[2])

    def _load(self, threads: int, device: str | None) -> tuple[LayoutNet, ImageTypeNet]:
        if (key := (threads, parse_device(device))) not in self._loaded:
            layout, types, _ = self._arguments
            nets = (
                LayoutNet(*layout, device=device, threads=threads),
                ImageTypeNet(*types, device=device, threads=threads),
            )
            for name, net in zip(("layout_net", "type_net"), nets, strict=True):
                identity = json.loads(json.dumps(net.identity))
                if self.identity.setdefault(name, identity) != identity:
                    raise InputError(net.net.path, "it changed during the run")
            self._loaded = {key: nets}
        return self._loaded[key]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": {}}
