"""The pass over one lesson: the features of each micro-clip."""

import hashlib
import io
import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

from salfast.classroom import columns, visual, voices
from salfast.classroom.columns import MICRO_SECONDS
from salfast.classroom.tracking import Sight, Track, Tracker
from salfast.errors import InputError
from salfast.io.folder import Draft
from salfast.io.results import write_part
from salfast.io.streams import frames_from
from salfast.io.video import Frame, Recording
from salfast.nets.pose import ELBOWS, HIPS, KNEES, SHOULDERS, WRISTS, PersonDetector, Pose, PoseNet
from salfast.nets.speech import SpeakerNet
from salfast.report.spacing import Spaced

_PREVIEW_WIDTH = 400
_Preview = tuple[Image.Image, float, list[tuple[Track, Pose]]]


@dataclass(frozen=True)
class Hints:
    """What the user says of a lesson, of which features depend."""

    teacher: tuple[float, ...] | None = None
    """A time, and the teacher's place then, in shares of the picture's width and height."""
    teacher_voice: float | None = None
    camera: str = "back"


@dataclass(frozen=True)
class Nets:
    body: tuple[PersonDetector, PoseNet] | None
    speech: SpeakerNet | None


def measure(
    recording: Recording, hints: Hints, nets: Nets, progress: Callable[[float], None], draft: Draft
) -> None:
    """Reads a recording that is sampled at `visual.RATE`, and writes its tables and facts."""
    tracker = _tracker(recording.path, hints, nets)
    motion, looks, previews = visual.Motion(), visual.Looks(), Spaced[_Preview](8)
    rows: list[dict[str, Any]] = []
    moved = motion.moving
    for index, frame in enumerate(recording):
        motion.see(frame)
        moved = moved | motion.moving if moved.shape == motion.moving.shape else motion.moving
        if index % visual.RATE:
            continue
        if index and frame.time % MICRO_SECONDS == 0:
            rows.append(looks.take() | motion.take())
        looks.see(frame)
        if tracker:
            tracker.see(frame.time, frame.rgb, moved)
        moved = np.zeros_like(moved)
        if previews.wants(frame.time):
            previews.keep(frame.time, _preview(frame, tracker))
        progress(0.9 * recording.progress)
    rows.append(looks.take() | motion.take())
    duration = max(recording.last_time, frame.time + 1 / visual.RATE)

    teacher = tracker.teacher() if tracker else {}
    sights = pl.DataFrame([teacher[time][1] for time in sorted(teacher)], _SIGHTS, orient="row")
    turns: list[voices.Turn] = []
    voice_at = None
    if nets.speech:
        heard, turns, voice_at = voices.listen(
            recording.path, len(rows), nets.speech, hints.teacher_voice
        )
        rows = [seen | sound for seen, sound in zip(rows, heard, strict=True)]
    table = _micro_clips(rows, sights if tracker else None, duration)
    write_part(draft, "micro_clips", 0, table)
    write_part(draft, "teacher", 0, sights)
    write_part(
        draft,
        "turns",
        0,
        pl.DataFrame(turns, {"start": float, "end": float, "speaker": str}, orient="row"),
    )
    drawn = [(time, _drawn(shown, teacher.get(time))) for time, shown in previews.kept]
    write_part(
        draft, "previews", 0, pl.DataFrame(drawn, {"time": float, "jpeg": bytes}, orient="row")
    )
    used = [*(nets.body or ()), *filter(None, [nets.speech])]
    facts = {
        "status": "done" if recording.condition == "whole" else recording.condition,
        "note": recording.flaw,
        "lesson": _fingerprint(recording.path),
        "duration": duration,
        "teacher_seen": len(sights) / (math.floor(frame.time) + 1) if tracker else None,
        "has_sound": bool(table["speech"].count()) if nets.speech else None,
        "teacher_voice": voice_at,
        "back_end": used[0].net.back_end if used else None,
    }
    draft.write("record.json", json.dumps(facts).encode())


_SIGHTS = dict(zip(Sight._fields, (float, float, float, str, str), strict=True))


def _tracker(path: str, hints: Hints, nets: Nets) -> Tracker | None:
    if not nets.body:
        return None
    tracker = Tracker(*nets.body, "away" if hints.camera == "back" else "camera")
    if hints.teacher:
        time, x, y = hints.teacher
        frame = next(frames_from(path, time))
        if frame.time < time - 5 or not tracker.enrol(frame.rgb, x, y):
            raise InputError(
                path,
                f"nobody is found at {x:g}, {y:g} at {time:g} s: point at the teacher at "
                f"another time",
            )
    return tracker


def _micro_clips(
    rows: list[dict[str, Any]], sights: pl.DataFrame | None, duration: float
) -> pl.DataFrame:
    starts = np.arange(len(rows)) * float(MICRO_SECONDS)
    ends = np.minimum(starts + MICRO_SECONDS, duration)
    table = pl.DataFrame(
        {"start": starts, "end": ends, "colour": np.float32([row.pop("colour") for row in rows])}
    )
    table = table.hstack(
        pl.DataFrame(rows, dict.fromkeys(columns.VISUAL | columns.SPEECH, float)).fill_nan(None)
    )
    if sights is None:
        table = table.with_columns(**dict.fromkeys(columns.TEACHER, pl.lit(None, pl.Float64)))
    else:
        stride = pl.col("x").diff().abs() / pl.col("time").diff()
        seen = (
            sights.with_columns(speed=pl.when(pl.col("time").diff() <= 2).then(stride))
            .group_by(start=pl.col("time") // MICRO_SECONDS * MICRO_SECONDS)
            .agg(
                teacher_seen=pl.len(),
                teacher_x=pl.col("x").mean(),
                teacher_y=pl.col("y").mean(),
                teacher_speed=pl.col("speed").mean(),
                **{f"facing_{way}": (pl.col("facing") == way).mean() for way in ("class", "board")},
                **{name: pl.col("gesture").eq_missing(name).mean() for name in columns.GESTURES},
            )
        )
        share = pl.col("teacher_seen").fill_null(0) / (pl.col("end") - pl.col("start")).ceil()
        table = table.join(seen, "start", "left", maintain_order="left").with_columns(
            teacher_seen=share
        )
    return table.select(
        "start", "end", "colour", *columns.VISUAL, *columns.TEACHER, *columns.SPEECH, event=event()
    )


def event() -> pl.Expr:
    """Which of columns.EVENTS a micro-clip is. Null without sound."""
    teacher, students = 1 - pl.col("teacher_silence"), pl.col("student_speech")
    several = (pl.col("overlap") >= 0.15) | (pl.col("student_voices") > 1)
    bustle = (pl.col("moving_share") >= 0.15) & (pl.col("teacher_seen").fill_null(0) < 0.5)
    lecture, presentation, discussion, exchange, quiet = map(pl.lit, columns.EVENTS)
    return (
        pl.when(pl.col("speech") < 0.15).then(quiet)
        .when((students >= 0.3) & (students > 2 * teacher))
        .then(pl.when(several | bustle).then(discussion).otherwise(presentation))
        .when(students >= 0.08).then(pl.when(teacher >= 0.08).then(exchange).otherwise(quiet))
        .when(teacher >= 0).then(lecture)
    )  # fmt: skip


def _fingerprint(path: str) -> str:
    """What labels know a lesson by. It stays when the file is moved, renamed or analysed again."""
    size = os.path.getsize(path)
    digest = hashlib.sha256(str(size).encode())
    with open(path, "rb") as file:
        for part in range(64):
            file.seek(size * part // 64)
            digest.update(file.read(4096))
    return (
        f"L{digest.hexdigest()[:15]}"  # the letter keeps spreadsheets from taking it for a number
    )


def _preview(frame: Frame, tracker: Tracker | None) -> _Preview:
    height, width = frame.luma.shape
    scale = _PREVIEW_WIDTH / max(width, height)
    small = frame.resized((max(round(height * scale), 1), max(round(width * scale), 1)))
    return Image.fromarray(small), scale, tracker.poses(frame.time) if tracker else []


def _drawn(preview: _Preview, teacher: tuple[Track, Sight] | None) -> bytes:
    image, scale, poses = preview
    for track, pose in poses:
        if teacher and track is teacher[0]:
            limbs = np.transpose([WRISTS, ELBOWS, SHOULDERS, HIPS, KNEES]).tolist()
            for line in (*limbs, SHOULDERS, HIPS):
                ImageDraw.Draw(image).line(
                    (pose.points[line] * scale).ravel().tolist(), "#ffb000", 3
                )
    image.save(jpeg := io.BytesIO(), "JPEG", quality=72)
    return jpeg.getvalue()
