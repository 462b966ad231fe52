"""The report of `classroom`: each lesson's measures, and who was taken for the teacher."""

import io
import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image, ImageFilter

from salfast.classroom import shots, tracks, visual
from salfast.classroom.lesson import FIGURE
from salfast.io.folder import ResultFolder
from salfast.io.images import thumbnail
from salfast.io.results import parts_of
from salfast.report import clock, render
from salfast.report.recordings import Item, counted, page_links, problems, write_pages

PAGE_RECORDINGS = 40


def write_report(folder: ResultFolder, names: bool) -> Path:
    page = partial(render, __package__, "classroom.html")
    return write_pages(
        folder,
        page,
        "Lessons",
        partial(_overview, folder),
        partial(_details, folder, names),
        PAGE_RECORDINGS,
        names,
    )


def _overview(folder: ResultFolder, items: list[Item], links: dict[int, str]) -> dict[str, Any]:
    records = {item.number: folder.record(item.key) for item in items if item.key}
    summaries = [record["summary"] for record in records.values()]
    settings = Counter(json.dumps([r["parameters"], r["versions"]]) for r in records.values())
    notes = problems(items, records)
    for name, text in (
        ("teacher_seen", "no teacher was found"),
        ("has_sound", "there is no sound"),
    ):
        if count := sum(summary[name] == 0 for summary in summaries):
            notes.append(f"In {counted(count, 'lesson')} {text}, so those features are null.")
    return {
        "totals": f"{counted(len(summaries), 'lesson')} of "
        f"{counted(len({s['course'] for s in summaries}), 'course')}, "
        f"{clock(sum(s['duration'] for s in summaries))} in all, in "
        f"{counted(sum(s['clips'] for s in summaries), 'clip')}.",
        "notes": notes,
        "pages": page_links(links),
        "methods": [_methods(n, *json.loads(text)) for text, n in settings.most_common()],
    }


def _details(folder: ResultFolder, names: bool, items: list[Item]) -> list[dict[str, Any]]:
    details = []
    for item in items:
        if not item.key:
            continue
        summary = folder.record(item.key)["summary"]
        micro_clips, previews = (
            pl.read_parquet(parts_of(folder.result(item.key), name), glob=False)
            for name in ("micro_clips", "previews")
        )
        previews = previews.gather_every(-(-len(previews) // 8))
        seen, voice = summary["teacher_seen"], summary["teacher_voice"]
        facts: list[Any] = [
            names and f"course {summary['course']}",  # a folder may have a person's name
            clock(summary["duration"]),
            counted(summary["clips"], "clip"),
            seen is not None and f"teacher in view {seen:.0%} of the time",
            voice is not None and f"the teacher's voice is the one at {clock(voice)}",
            summary["has_sound"] is False and "no sound",
        ]
        details.append(
            {
                "number": item.number,
                "name": item.name,
                "facts": " · ".join(filter(None, facts)),
                "note": summary["note"],
                "plot": tracks.plot(micro_clips, previews["time"].to_list()),
                "plot_name": item.plot_name,
                "legends": {"Events": tracks.EVENT_COLOURS} if summary["has_sound"] else {},
                "frames": [
                    (time, jpeg if names else _blurred(jpeg), "") for time, jpeg in previews.rows()
                ],
            }
        )
    return details


def _blurred(jpeg: bytes) -> bytes:
    """Without faces or writing, but with the figure that was drawn on it."""
    image = Image.open(io.BytesIO(jpeg))
    rgb = np.array(image.filter(ImageFilter.GaussianBlur(max(image.size) / 50)))
    rgb[np.linalg.norm(np.asarray(image) - np.array(FIGURE), axis=2) < 80] = FIGURE
    return thumbnail(rgb, max(image.size))


def _methods(count: int, parameters: dict[str, Any], versions: dict[str, str]) -> str:
    text: list[Any] = [
        f"{counted(count, 'lesson')} {'was' if count == 1 else 'were'} analysed with salfast "
        f"{versions['salfast']} and {versions['nets']}, in micro-clips of 10 s. Colour and texture "
        f"were measured once a second, motion {visual.RATE} times a second by block matching, and "
        "salient regions once a micro-clip.",
        "teacher" in parameters["features"]
        and "The teacher was found and followed once a second with MediaPipe's BlazePose nets; "
        "orientation and gestures come from rules on the keypoints.",
        "speech" in parameters["features"]
        and "Speech was attributed with pyannote's segmentation 3.0 net and a sample of the "
        "teacher's voice, and pitch was measured by autocorrelation.",
        f"Clips last {parameters['clip_seconds']} s, and have up to {shots.MOST_SHOTS} "
        "principal shots.",
    ]
    return " ".join(filter(None, text))
