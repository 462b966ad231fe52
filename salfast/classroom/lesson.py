"""The pass over one lesson: the features of each micro-clip."""

import hashlib
import io
import json
import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

from salfast.batch import Job
from salfast.classroom import columns, visual, voices
from salfast.classroom.columns import MICRO_SECONDS
from salfast.classroom.spacing import Spaced
from salfast.classroom.tracking import Sight, Track, Tracker
from salfast.errors import InputError
from salfast.io.folder import Draft
from salfast.io.results import parts_of, write_part
from salfast.io.streams import frames_from
from salfast.io.video import Frame
from salfast.io.video.stretches import Stretch
from salfast.nets.pose import ELBOWS, HIPS, KNEES, SHOULDERS, WRISTS, PersonDetector, Pose, PoseNet
from salfast.nets.speech import SpeakerNet

#: The colour in which the teacher is drawn on a preview.
FIGURE = 255, 176, 0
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


def watch(path: str, stretch: Stretch, hints: Hints, nets: Nets, draft: Draft) -> dict[str, Any]:
    """What can be seen in a stretch that is sampled at `visual.RATE`.

    People are found anew in each, so that stretches can be measured apart.
    """
    tracker = _tracker(path, hints, nets)
    motion, looks, previews = visual.Motion(), visual.Looks(), Spaced[_Preview](8)
    for frame in stretch.lead:
        motion.see(frame)
    rows: list[dict[str, Any]] = []
    moved = motion.moving
    for index, frame in enumerate(stretch.frames):
        motion.see(frame)
        if index % (visual.RATE * MICRO_SECONDS) == 0:
            before = motion.take()  # the step to a micro-clip's first frame lies before it
            rows += [looks.take() | before] if index else []
        moved = moved | motion.moving if moved.shape == motion.moving.shape else motion.moving
        if index % visual.RATE == 0:
            looks.see(frame)
            if tracker:
                tracker.see(frame.time, frame.rgb, moved)
            moved = np.zeros_like(moved)
            if previews.wants(frame.time):
                previews.keep(frame.time, _preview(frame, tracker))
    rows.append(looks.take() | motion.take())

    teacher = tracker.teacher() if tracker else {}
    drawn = [(time, _drawn(shown, teacher.get(time))) for time, shown in previews.kept]
    colours = pl.Series("colour", np.array([row.pop("colour") for row in rows], np.float32))
    tables = {
        "seen": pl.DataFrame(rows, dict.fromkeys(columns.VISUAL, float)).with_columns(colours),
        "teacher": pl.DataFrame([teacher[t][1] for t in sorted(teacher)], _SIGHTS, orient="row"),
        "previews": pl.DataFrame(drawn, {"time": float, "jpeg": bytes}, orient="row"),
    }
    for name, table in tables.items():
        write_part(draft, name, stretch.number, table)
    return {"last_sample": frame.time}


def finish(job: Job, seen: dict[str, Any], hints: Hints, nets: Nets, draft: Draft) -> None:
    """Adds the sound to what `watch` has left in `draft`, and writes the lesson's facts."""
    last = seen["facts"][-1]["last_sample"]
    duration = max(seen["last_time"], last + 1 / visual.RATE)
    table, sights = (
        pl.read_parquet(parts_of(draft.path, name), glob=False) for name in ("seen", "teacher")
    )
    for part in parts_of(draft.path, "seen"):
        os.unlink(part)
    heard: list[dict[str, Any]] = [{}] * len(table)
    turns: list[voices.Turn] = []
    voice_at = None
    if nets.speech:
        heard, turns, voice_at = voices.listen(
            job.path, len(table), nets.speech, hints.teacher_voice, lambda: job.progress(1)
        )
    speech = {name: [row.get(name) for row in heard] for name in columns.SPEECH}
    table = table.hstack(pl.DataFrame(speech, dict.fromkeys(speech, float), strict=False))
    table = _micro_clips(table.fill_nan(None), sights if nets.body else None, duration)
    write_part(draft, "micro_clips", 0, table)
    write_part(draft, "turns", 0, pl.DataFrame(turns, _TURNS, orient="row"))
    facts = {
        "status": seen["status"],
        "note": seen["note"],
        "lesson": _fingerprint(job.path),
        "duration": duration,
        "teacher_seen": len(sights) / (math.floor(last) + 1) if nets.body else None,
        "has_sound": bool(table["speech"].count()) if nets.speech else None,
        "teacher_voice": voice_at,
    }
    draft.write("record.json", json.dumps(facts).encode())


_TURNS = {"start": float, "end": float, "speaker": str}
_SIGHTS = dict(zip(Sight._fields, (float, float, float, str, str), strict=True))


def _tracker(path: str, hints: Hints, nets: Nets) -> Tracker | None:
    if not nets.body:
        return None
    tracker = Tracker(*nets.body, "away" if hints.camera == "back" else "camera")
    if hints.teacher:
        time, x, y = hints.teacher
        frame = next(frames_from(path, time))
        if frame.time < time - 5 or not tracker.enrol(frame.rgb, x, y):
            cause = f"nobody is found at {x:g}, {y:g} at {time:g} s"
            raise InputError(path, f"{cause}: point at the teacher at another time")
    return tracker


def _micro_clips(table: pl.DataFrame, sights: pl.DataFrame | None, duration: float) -> pl.DataFrame:
    starts = np.arange(len(table)) * float(MICRO_SECONDS)
    table = table.with_columns(start=starts, end=np.minimum(starts + MICRO_SECONDS, duration))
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
    return f"L{digest.hexdigest()[:15]}"  # with a letter, no spreadsheet takes it for a number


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
                ImageDraw.Draw(image).line((pose.points[line] * scale).ravel().tolist(), FIGURE, 3)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=72)
    return jpeg.getvalue()
