"""`classroom`, which is what `salfast classroom` calls."""

import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from salfast import batch, nets
from salfast.batch.manifest import Manifest
from salfast.batch.pieces import Pieces
from salfast.classroom import columns, lesson, shots, visual
from salfast.classroom.lesson import Hints
from salfast.errors import OptionError
from salfast.io import results, video
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.io.tables import Source, Table
from salfast.io.times import seconds_of
from salfast.nets.catalogue import locate
from salfast.nets.net import back_end

#: Raise this when features come out differently: old results are then redone.
MEASURING = 1
TABLES = "recordings", "clips", "micro_clips", "teacher", "turns"
_MODELS = {"teacher": ("person-detector", "pose"), "speech": ("speaker-turns",)}
_COLUMNS = {
    "course": ["course", "course name", "class", "kurs"],
    "camera": ["camera"],
    "teacher_time": ["teacher time"],
    "teacher_x": ["teacher x"],
    "teacher_y": ["teacher y"],
    "teacher_voice": ["teacher voice", "voice"],
}


@dataclass(frozen=True)
class _Row:
    hints: Hints
    course: str | None = None


def classroom(
    inputs: batch.Inputs | None,
    out: AnyPath,
    *,
    manifest: Source | None = None,
    features: str | Iterable[str] | None = None,
    clip_seconds: int = shots.CLIP_SECONDS,
    teacher: str | Sequence[float] | None = None,
    teacher_voice: float | None = None,
    camera: str = "back",
    device: str | None = None,
    workers: int | None = None,
    shard: batch.Shard = None,
    executor: batch.Executor | batch.Slurm | None = None,
    dry_run: bool = False,
    format: str | None = None,
    names: bool = False,
    keep_damaged: bool = False,
    encoding: str | None = None,
    progress: Callable[[batch.Progress], None] | None = None,
) -> batch.Outcome:
    """Measure lessons and cut them into clips, ready for `Coding` in the folder `out`.

    Args:
        inputs: Files, folders or glob patterns; None for those of the manifest.
        manifest: A table of recording and any of course, camera, teacher_time, teacher_x,
            teacher_y and teacher_voice. A course is by default the recording's folder.
        features: Some of "visual", "teacher" and "speech". The first is always measured, and
            the others need `salfast models fetch`.
        clip_seconds: A multiple of 10.
        teacher: A time and the teacher's place then, as shares of the width and height.
        teacher_voice: A time from which the teacher speaks alone for three seconds.
        camera: "back" of the room, looking at the board, or "front".
        device: "cuda" or "cuda:N" runs the nets on TensorRT.

    The others, and the outcome, are as in `salfast.scan.scan`.
    """
    results.check_export_format(format)
    groups = _groups(features)
    if clip_seconds % columns.MICRO_SECONDS or not 0 < clip_seconds <= 3600:
        raise OptionError(f"clip_seconds: expected a multiple of 10 up to 3600, got {clip_seconds}")
    batch.check_device(device, executor)
    models = {
        name: nets.models()[name].sha256 for group in groups for name in _MODELS.get(group, ())
    }
    for name in models:
        locate(name)
    lessons = _read(manifest, _Row(_hints(teacher, teacher_voice, camera)), encoding)

    def particulars(paths: list[str]) -> dict[str, batch.Particulars]:
        rows = {
            path: replace(row, course=row.course or os.path.basename(os.path.dirname(path)))
            for path, row in lessons.match(paths).items()
        }
        return {path: batch.Particulars(row, asdict(row)) for path, row in rows.items()}

    measuring = {"measuring": MEASURING, "features": groups, "models": models}
    parameters = measuring | {"grouping": shots.VERSION, "clip_seconds": int(clip_seconds)}

    def loaded(job: batch.Job) -> lesson.Nets:
        return _nets(tuple(groups), device, job.threads)

    pieces = Pieces(
        lambda item: measuring | asdict(item.own.hints),
        lambda job: video.Recording(
            job.path, visual.RATE, threads=job.threads, keep_damaged=keep_damaged
        ),
        lambda job, stretch, draft: lesson.watch(
            job.path, stretch, job.input.own.hints, loaded(job), draft
        ),
    )
    analysis = batch.Analysis(
        name="classroom",
        suffixes=video.SUFFIXES,
        parameters=parameters,
        versions=video.VERSIONS | back_end(device),
        process=functools.partial(_process, pieces, loaded, int(clip_seconds)),
        particulars=particulars,
        pieces=pieces,
        exports=results.export_names(TABLES, format, names),
    )

    def finish(folder: ResultFolder) -> Path:
        from salfast.classroom.report import write_report  # workers need none of what it imports

        if format:
            results.export(folder, TABLES, format)
        return write_report(folder, names)

    inputs = lessons.recordings if inputs is None else inputs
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


def _process(
    pieces: Pieces, loaded: Callable[[batch.Job], lesson.Nets], clip_seconds: int, job: batch.Job
) -> dict[str, Any]:
    row: _Row = job.input.own
    stage = job.stage(
        pieces.parameters(job.input),
        lambda draft: lesson.finish(job, pieces.gather(job, draft), row.hints, loaded(job), draft),
    )
    facts = json.loads((stage / "record.json").read_bytes())
    for part in stage.glob("*.parquet"):
        job.draft.write(part.name, part.read_bytes())
    micro_clips = pl.read_parquet(results.parts_of(stage, "micro_clips"), glob=False)
    found = shots.shots_of(micro_clips, shots.clip_bounds(facts["duration"], float(clip_seconds)))
    clips = found.group_by("start", "end", maintain_order=True).agg(shots=pl.len().cast(pl.Int64))
    results.write_part(job.draft, "shots", 0, found)
    results.write_part(job.draft, "clips", 0, clips)
    return {
        "summary": facts | {"course": row.course, "clips": len(clips)},
        "hints": asdict(row.hints),
    }


@functools.lru_cache(maxsize=1)
def _nets(groups: tuple[str, ...], device: str | None, threads: int) -> lesson.Nets:
    options: dict[str, Any] = {"device": device, "threads": threads}
    return lesson.Nets(
        (nets.PersonDetector(**options), nets.PoseNet(**options)) if "teacher" in groups else None,
        nets.SpeakerNet(**options) if "speech" in groups else None,
    )


def _groups(features: str | Iterable[str] | None) -> list[str]:
    names = features.split(",") if isinstance(features, str) else features or columns.GROUPS
    wanted = {name.strip().lower() for name in names} - {""}
    if not wanted or wanted.difference(columns.GROUPS):
        raise OptionError(
            f"features: expected some of {', '.join(columns.GROUPS)}, got {features!r}"
        )
    return [group for group in columns.GROUPS if group in wanted or group == "visual"]


def _hints(teacher: str | Sequence[Any] | None, voice: float | None, camera: str) -> Hints:
    place = None
    if teacher is not None:
        try:
            time, x, y = place = tuple(
                map(float, re.split("[,; ]+", teacher) if isinstance(teacher, str) else teacher)
            )
            if not (0 <= time < 1e6 and 0 <= x <= 1 and 0 <= y <= 1):
                raise ValueError
        except (TypeError, ValueError):
            raise OptionError(
                f"teacher: expected seconds, and x and y from 0 to 1, got {teacher!r}"
            ) from None
    if voice is not None and not 0 <= voice < 1e6:
        raise OptionError(f"teacher_voice: expected seconds into the recording, got {voice}")
    if camera.lower() not in ("back", "front"):
        raise OptionError(f"camera: expected back or front, got {camera!r}")
    return Hints(place, None if voice is None else float(voice), camera.lower())


def _read(source: Source | None, default: _Row, encoding: str | None) -> Manifest[_Row]:
    def row(given: dict[str, Any]) -> _Row:
        place = [given.get(f"teacher_{name}") for name in ("time", "x", "y")]
        hints = _hints(
            default.hints.teacher if place == [None] * 3 else place,
            given.get("teacher_voice", default.hints.teacher_voice),
            given.get("camera", default.hints.camera),
        )
        return _Row(hints, given.get("course"))

    manifest = Manifest(source, default, _COLUMNS, encoding)
    readers: dict[str, Any] = dict.fromkeys(["teacher_time", "teacher_voice"], seconds_of)
    manifest.parse(readers | dict.fromkeys(["teacher_x", "teacher_y"], Table.floats), row)
    return manifest
