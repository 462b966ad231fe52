"""The report of `screen`: each participant's measures, and evidence to judge them by."""

import json
import logging
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from salfast.errors import printable
from salfast.io.folder import ResultFolder
from salfast.io.results import parts_of
from salfast.nets import models
from salfast.report import clock, pseudonyms, render
from salfast.report.recordings import Item, counted, page_links, problems, write_pages
from salfast.screen import motion, seeing, sightings
from salfast.screen.blacklist import MARK
from salfast.screen.previews import region_colour
from salfast.screen.timeline import ACTIVITIES, USES, timeline

PAGE_RECORDINGS = 25
_OFFSETS = {
    "given": "clock offset given, too few page changes to check it",
    "confirmed": "clock offset given, and confirmed by page changes",
    "contradicted": "clock offset given, and contradicted by page changes",
    "estimated": "clock offset estimated from page changes",
    "assumed": "clock offset assumed to be 0",
}


def write_report(
    folder: ResultFolder, participants: pl.DataFrame, owners: dict[str, str], names: bool
) -> Path:
    """`owners` has the participant of each recording."""
    if not names:
        aliases = pseudonyms.assign(folder, "Participant", participants["participant"])
        in_order = pl.DataFrame({"participant": list(aliases)}, {"participant": pl.String})
        participants = in_order.join(participants, "participant", maintain_order="left")
        participants = participants.with_columns(pl.col("participant").replace(aliases))
        owners = {path: aliases[name] for path, name in owners.items()}
    page = partial(render, __package__, "screen.html")
    overview, details = partial(_overview, folder, participants), partial(_details, folder, owners)
    return write_pages(
        folder, page, "What was on screen", overview, details, PAGE_RECORDINGS, names
    )


def _overview(
    folder: ResultFolder, participants: pl.DataFrame, items: list[Item], links: dict[int, str]
) -> dict[str, Any]:
    records = {item.number: folder.record(item.key) for item in items if item.key}
    summaries = [record["summary"] for record in records.values()]
    settings = Counter(json.dumps([r["parameters"], r["versions"]]) for r in records.values())
    frames, learning = (sum(s[name] for s in summaries) for name in ("frames", "seconds"))
    notes, unfiltered = problems(items, records), sum(not s["filtered"] for s in summaries)
    if unfiltered:
        notes.insert(
            0,
            f"Unfiltered: {counted(unfiltered, 'recording')} lacked a timeline or a blacklist, so "
            "search pages and other navigation count as learning there.",
        )
    barred = {
        piece
        for r in records.values()
        if r["summary"]["filtered"]
        for piece in r["parameters"]["blacklist"]
    }
    if idle := sorted(barred.difference([MARK], *(r["matched"] for r in records.values()))):
        notes.insert(0, f"No URL contains these pieces of the blacklist: {', '.join(idle)}.")
        logging.getLogger("salfast").warning("%s", notes[0])
    if len(settings) > 1:
        notes.insert(0, "These results were made with different settings: see Methods.")

    def columns(prefix: str) -> list[tuple[str, str, str]]:
        names = [name for name in participants.columns if name.startswith(prefix)]
        return [(name.removeprefix(prefix).replace("_", " "), name, ".1%") for name in names]

    return {
        "totals": f"{counted(settings.total(), 'recording')} of "
        f"{counted(len(participants), 'participant')}, {clock(frames)} in all; "
        f"{counted(learning, 'learning frame')}, one for each second.",
        "notes": notes,
        "participants": participants,
        "shares": columns("share_"),
        "types": columns("type_"),
        "pages": page_links(links),
        "methods": [_methods(n, *json.loads(text)) for text, n in settings.most_common()],
    }


def _details(
    folder: ResultFolder, owners: dict[str, str], items: list[Item]
) -> list[dict[str, Any]]:
    details = []
    for item in items:
        if not item.key:
            continue
        record = folder.record(item.key)
        summary, regions = record["summary"], record["parameters"]["layout_net"]["classes"]
        frames, previews = (
            pl.read_parquet(parts_of(folder.result(item.key), name), glob=False)
            for name in ("frames", "previews")
        )
        previews = previews.join(frames, on="time", maintain_order="left")
        facts = [
            owners.get(printable(item.entry.path)),
            f"{clock(summary['frames'])}, of which {clock(summary['seconds'])} learning",
            f"{summary['width']}×{summary['height']}",
            counted(summary["visits"], "visit"),
            _OFFSETS.get(summary["offset_source"]),
            None if summary["filtered"] else "unfiltered",
        ]
        shares = [f"share_{name}" for name in regions]
        details.append(
            {
                "number": item.number,
                "name": item.name,
                "facts": " · ".join(filter(None, facts)),
                "note": summary["note"],
                "plot": timeline(frames, shares, previews["time"].to_list()),
                "plot_name": item.plot_name,
                "legends": {
                    "Regions": {name: region_colour(i) for i, name in enumerate(regions)},
                    "Doing": ACTIVITIES,
                    "Use": USES,
                },
                "frames": [
                    (row["time"], row["jpeg"], _caption(row)) for row in previews.to_dicts()
                ],
            }
        )
    return details


def _caption(frame: dict[str, Any]) -> str:
    if not frame["images"]:
        return str(frame["activity"])
    types = {k.removeprefix("type_"): v for k, v in frame.items() if k.startswith("type_")}
    likeliest = max(types, key=types.__getitem__).replace("_", " ")
    return f"{frame['activity']} · {counted(frame['images'], 'image')}, mostly {likeliest}"


def _methods(count: int, parameters: dict[str, Any], versions: dict[str, str]) -> str:
    def net(role: str, name: str) -> str:
        identity = parameters[role]
        shipped = identity["checksum"] == models()[name].sha256 and "taught" not in identity
        whose = f"salfast's {name} net" if shipped else "the study's own net"
        return f"{whose} (SHA-256 {identity.get('taught', identity['checksum'])[:12]})"

    barred = ", ".join(parameters["blacklist"])
    height, width = sightings.USUAL_SCREEN
    text = [
        f"{counted(count, 'recording')} {'was' if count == 1 else 'were'} analysed with salfast "
        f"{versions['salfast']} and {versions['nets']}, at one frame a second, after Otto et al., "
        "“Predicting Knowledge Gain during Web Search based on Multimedia Resource Consumption”.",
        "Where a recording had a timeline, frames counted as learning if a page had the focus"
        + (f" whose URL contained none of: {barred}." if barred else "."),
        f"Each frame was segmented by {net('layout_net', 'layout')}. Shares, and the mean size of "
        "a frame's images (0 if it has none), are fractions of the frame, averaged over learning "
        f"frames. Images were classified by {net('type_net', 'image-types')}, and a type's weight "
        "is its mean probability over all images in all learning frames. Images with a side under "
        f"{sightings.LEAST_SIDE} pixels (at {width}×{height}, and in proportion otherwise) count "
        "for neither size nor type.",
        "Frames and images that had not changed kept their results." * parameters["skip"],
        f"A second counted as video if at least {motion.VIDEO_AREA:.0%} of the frame kept moving "
        f"for {motion.VIDEO_SECONDS} s ({motion.DOUBTFUL_SECONDS} s if it showed text or moved "
        f"only once a second), as "
        "scrolling if a vertical shift explained the change, and as reading if nothing but a "
        f"pointer or a small animation moved and at least {seeing.READING_SHARE:.0%} of the "
        f"frame was text.",
    ]
    return " ".join(filter(None, text))
