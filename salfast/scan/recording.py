"""The pass over one recording."""

import copy
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from salfast.batch import Job
from salfast.io.video import Frame, Recording
from salfast.kernels.pixels import CHANGE_THRESHOLD, compare_frames
from salfast.scan.features import Feature, Selection
from salfast.scan.segments import MOVING_SHARE, Segmenter
from salfast.scan.tables import PART_ROWS, Activity, FrameTable, SegmentTable

_NOTHING_BEFORE = (math.nan, math.nan, 0, 0, 0, 0)


def scan_recording(
    job: Job,
    fps: Fraction | None,
    selection: Selection,
    keep_damaged: bool,
    device: str | None = None,
) -> dict[str, Any]:
    """Decodes the recording once, writes its tables, and returns its record."""
    recording = Recording(
        job.path, fps, threads=job.threads, keep_damaged=keep_damaged, device=device
    )
    step = float(1 / fps) if fps else 0.0
    activity = Activity(step or 1 / 64)
    frames, segments = FrameTable(job.draft, selection, activity), SegmentTable(job.draft)
    segmenter = Segmenter(step, segments.add)
    features: list[Feature] = copy.deepcopy(list(selection.measured))

    pictures = iter(recording)
    previous = next(pictures)
    height, width = previous.shape
    values = [feature.measure(previous) for feature in features]
    frames.changes += (previous.time, *_NOTHING_BEFORE)
    frames.values.append(values)
    changes, threads = frames.changes, job.threads
    for count, frame in enumerate(pictures, 2):
        if frame.layout is previous.layout:
            change = compare_frames(
                previous.resident_luma,
                frame.resident_luma,
                CHANGE_THRESHOLD,
                frame.limited_range,
                threads,
            )
        else:  # the size or format has changed, which is no change of content
            luma = (f.resized(frame.shape, gray=True) for f in (previous, frame))
            change = compare_frames(next(luma), next(luma))
        changes.append(frame.time)
        changes += change
        if change[1] >= MOVING_SHARE:
            segmenter.moved(frame.time, change[0], change[1], previous)
        if features:
            values = _measure(features, frame, values, not change[0] and frame.repeats(previous))
            frames.values.append(values)
            frame.release()
        previous = frame
        if not count % 32:
            job.progress(recording.progress)
            if not count % PART_ROWS:
                frames.flush()
    frames.flush()

    # Containers are often wrong about how long the last frame lasts: give it the mean.
    end = recording.last_time
    end += 0 if fps else end / max(frames.rows - 1, 1)
    segmenter.finish(end, previous)
    segments.flush()
    summary = {
        "status": "done" if recording.condition == "whole" else recording.condition,
        "note": recording.flaw,
        "codec": recording.codec,
        "width": width,
        "height": height,
        "duration": end,
        "fps": float(fps) if fps else None,
        "frames": frames.rows,
        "mean_difference": frames.difference_sum / (frames.rows - 1) if frames.rows > 1 else None,
        "still_share": min(segments.still_seconds / end, 1.0) if end else None,
        "segments": segments.rows,
        "cuts": segments.cuts,
    }
    return {"summary": summary, "activity": activity.record()}


def _measure(
    features: list[Feature], frame: Frame, before: list[Sequence[Any]], repeats: bool
) -> list[Sequence[Any]]:
    return [
        values if repeats and not feature.every_frame else feature.measure(frame)
        for feature, values in zip(features, before, strict=True)
    ]
