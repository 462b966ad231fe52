"""The report of a scan: an overview of all recordings, and each one's timeline and key frames."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from salfast.io.folder import ResultFolder
from salfast.io.results import parts_of
from salfast.kernels.pixels import CHANGE_THRESHOLD
from salfast.report import clock, render
from salfast.report.recordings import Item, counted, write_pages
from salfast.scan import features, segments
from salfast.scan.timeline import timeline

#: Up to this many recordings, the report is one file. More go on pages of this many, in report/.
PAGE_RECORDINGS = 100
STRIP_FRAMES = 8


def write_report(folder: ResultFolder, names: bool) -> Path:
    """Brings report.html, and the pages and plots in report/, up to date."""
    return write_pages(
        folder,
        partial(render, __package__, "scan.html"),
        "Scan of recordings",
        partial(_overview, folder),
        partial(_details, folder),
        PAGE_RECORDINGS,
        names,
    )


def _overview(folder: ResultFolder, items: list[Item], links: dict[int, str]) -> dict[str, Any]:
    rows: list[list[object]] = []
    statuses, settings = Counter[str](), Counter[str]()
    seconds, frames = 0.0, 0
    for item in items:  # the order of each row's fields is that in overview.js
        if not item.key:
            status = "failed" if item.entry.error else "unfinished"
            rows.append([item.name, status, *[None] * 8, item.cause])
        else:
            record = folder.record(item.key)
            summary = record["summary"]
            status = summary["status"]
            numbers = [
                summary[n] for n in ("duration", "frames", "mean_difference", "still_share", "cuts")
            ]
            numbers = [number and round(number, 3) for number in numbers]
            link = f"{links.get(item.number, '')}#r{item.number}"
            spark = _sparkline(record["activity"]["peaks"])
            rows.append([item.name, status, *numbers, spark, link, clock(summary["duration"])])
            settings[json.dumps([record["parameters"], record["versions"]])] += 1
            seconds, frames = seconds + summary["duration"], frames + summary["frames"]
        statuses[status] += 1
    totals = f"{counted(settings.total(), 'recording')}, {clock(seconds)} in all; "
    totals += f"{counted(frames, 'frame')} measured."
    if flawed := [f"{n:,} {status}" for status, n in statuses.items() if status != "done"]:
        totals += f" To look into: {', '.join(flawed)}."
    methods = [_methods(count, *json.loads(text)) for text, count in settings.most_common()]
    return {"rows": rows, "totals": totals, "notes": [], "pages": [], "methods": methods}


def _sparkline(peaks: list[float]) -> str:
    """Up to 64 heights as base-36 digits, on one scale for all recordings."""
    starts = np.unique(np.arange(64) * len(peaks) // 64)
    means = np.add.reduceat(peaks, starts) / np.diff(starts, append=len(peaks))
    heights = np.ceil(np.sqrt(means / 36).clip(0, 1) * 35)
    return bytes(np.where(heights < 10, heights + 48, heights + 87).astype(np.uint8)).decode()


def _details(folder: ResultFolder, items: list[Item]) -> list[dict[str, Any]]:
    details = []
    for item in items:
        if not item.key:
            continue
        record = folder.record(item.key)
        summary, activity = record["summary"], record["activity"]
        table, pictures = (
            pl.read_parquet(parts_of(folder.result(item.key), name), glob=False)
            for name in ("segments", "key_frames")
        )
        strip = pictures[_strip(table)]
        facts = [
            clock(summary["duration"]),
            f"{summary['width']}×{summary['height']} {summary['codec']}",
        ]
        facts += [counted(summary[f"{noun}s"], noun) for noun in ("frame", "segment", "cut")]
        plot = timeline(
            activity["peaks"],
            activity["seconds"],
            summary["duration"],
            table,
            strip["time"].to_list(),
        )
        details.append(
            {
                "number": item.number,
                "name": item.name,
                "facts": " · ".join(facts),
                "note": summary["note"],
                "plot": plot,
                "plot_name": item.plot_name,
                "legends": {},
                "frames": [(time, jpeg, "") for time, jpeg in strip.rows()],
            }
        )
    return details


def _strip(table: pl.DataFrame) -> list[int]:
    """Rows for the strip: of each of STRIP_FRAMES runs of segments, the longest."""
    lengths = (table["end"] - table["start"]).to_numpy()
    groups = np.array_split(np.arange(len(table)), min(STRIP_FRAMES, len(table)))
    return [int(group[lengths[group].argmax()]) for group in groups]


def _methods(count: int, parameters: dict[str, Any], versions: dict[str, str]) -> str:
    fps, chosen = parameters["fps"], parameters["features"]
    step = 1.5 / fps if fps else 0
    text = [
        f"{counted(count, 'recording')} {'was' if count == 1 else 'were'} scanned with "
        f"salfast {versions['salfast']} (PyAV {versions['PyAV']}, FFmpeg {versions['FFmpeg']}),",
        f"taking the frame on screen every {1 / fps:.4g} s." if fps else "taking every frame.",
        "Times come from the frames' timestamps. Difference is the mean absolute change in luma "
        "since the previous frame taken, on the full-range scale of 0 to 255. A pixel counts as "
        f"changed if it moves by more than {CHANGE_THRESHOLD}, and a frame as moving if at least "
        f"{segments.MOVING_SHARE:.1%} of its pixels change. A stretch of more than "
        f"{max(segments.STILL_SECONDS, step):.4g} s without a moving frame is a still segment. A "
        f"cut is a frame in which at least {segments.CUT_SHARE:.0%} of the pixels change, and "
        f"whose difference is at least {segments.CUT_RATIO:g} times that of any other moving "
        f"frame within {max(segments.CUT_SECONDS, step):.4g} s. A segment's key frame is its last.",
    ]
    if "colour" in chosen:
        bins = " × ".join(map(str, features.COLOUR_BINS))
        text.append(f"Colour is a histogram with {bins} equal bins of hue, saturation and value.")
    if "texture" in chosen:
        text.append(
            "Texture is the entropy, energy and contrast of the co-occurrence of "
            f"{features.TEXTURE_LEVELS} grey levels in horizontally adjacent pixels."
        )
    if own := [
        f"{name} (version {v})" for name, v in chosen.items() if name not in features.FEATURES
    ]:
        text.append(f"Further features: {', '.join(own)}.")
    return " ".join(text)
