"""One recording's result: what was seen, joined with its timeline, task and blacklist."""

import functools
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from salfast.batch import Job
from salfast.batch.pieces import Pieces
from salfast.errors import InputError
from salfast.io import browsing, tables
from salfast.io.folder import Draft
from salfast.io.results import parts_of, write_part
from salfast.io.video import Recording
from salfast.nets import ImageTypeNet, LayoutNet
from salfast.report import clock
from salfast.screen import clocks, seeing
from salfast.screen.blacklist import matching
from salfast.screen.manifest import Session
from salfast.screen.measures import as_spans, combined
from salfast.screen.previews import previews

#: A time of more seconds than this is a date.
_DATED = 3e8


@dataclass(frozen=True)
class Work:
    nets: Callable[[int], tuple[LayoutNet, ImageTypeNet]]
    """For a number of threads."""
    seen: dict[str, Any]
    """The parameters that decide what the pixels tell."""
    blacklist: Sequence[str]
    keep_damaged: bool
    date_order: str | None
    encoding: str | None

    def pieces(self) -> Pieces:
        return Pieces(
            lambda item: self.seen | {"crop": item.own.crop},
            lambda job: Recording(
                job.path, seeing.MOTION_RATE, threads=job.threads, keep_damaged=self.keep_damaged
            ),
            lambda job, stretch, draft: seeing.watch(
                job.path,
                stretch,
                job.input.own.crop,
                self.nets(job.threads),
                self.seen["skip"],
                draft,
            ),
            lead=seeing.MOTION_RATE,
        )


def process(job: Job, work: Work) -> dict[str, Any]:
    session: Session = job.input.own
    notes: list[str] = []
    # First, since a bad timeline should not cost a pass over the recording.
    timeline = None if session.timeline is None else _timeline(job, work, notes)
    pieces = work.pieces()

    def see(draft: Draft) -> None:
        found = pieces.gather(job, draft)
        facts = {name: found[name] for name in ("status", "note")}
        facts |= {name: found["facts"][0][name] for name in ("width", "height")}
        facts["frames_analysed"] = sum(stretch["analysed"] for stretch in found["facts"])
        draft.write("record.json", json.dumps(facts).encode())

    stage = job.stage(pieces.parameters(job.input), see)
    facts = json.loads((stage / "record.json").read_bytes())
    frames, images = (
        pl.read_parquet(parts_of(stage, name), glob=False) for name in ("frames", "images")
    )

    timing = _timing(job.path, session, timeline, frames, notes)
    frames = _labelled(job.path, frames, session, timeline, timing["offset"], work.blacklist)
    learning = frames.filter(use="learning")
    if learning.is_empty():
        notes.append("no learning frame is left")
    spans = as_spans(frames.filter(pl.col("visit").is_not_null()))
    visits = spans.group_by("visit", maintain_order=True).agg(
        pl.col("url", "use").first(),
        pl.col("time").first().alias("start"),
        (pl.col("time").last() + 1).alias("end"),
        *combined(spans),
    )
    # The screen lags behind the timeline, so a frame next to a switch may still show private mail.
    reach = 2 * int(clocks.WINDOW) + 1
    safe = (frames["use"] == "learning").cast(pl.Int8).rolling_min(
        reach, center=True, min_samples=1
    ) > 0
    first, last = (images[edge].cast(pl.Int64).to_numpy() for edge in ("start", "end"))
    learned, certain = (
        np.append(0, marks.cum_sum()) for marks in (frames["use"] == "learning", safe)
    )
    images = images.with_columns(certain=certain[last] > certain[first]).filter(
        learned[last] > learned[first]
    )
    size, net = (facts["height"], facts["width"]), work.nets(job.threads)[0]
    written = {
        "frames": frames,
        "visits": visits,
        "images": images,
        "previews": previews(job.path, frames["time"].filter(safe), session.crop, size, net),
    }
    filtered = timeline is not None and bool(work.blacklist)
    for name, rows in written.items():
        who = pl.lit(session.participant, pl.String).alias("participant")
        marks = {"filtered": pl.lit(filtered)} if name in ("frames", "visits") else {}
        write_part(
            job.draft,
            name,
            0,
            rows.with_columns(who, **marks).select("participant", pl.exclude("participant")),
        )
    summary = facts | {
        "note": "; ".join(filter(None, [facts["note"], *notes])) or None,
        "frames": len(frames),
        "participant": session.participant,
        "filtered": filtered,
        **timing,
        "visits": len(visits.filter(use="learning")),
        "navigation_seconds": len(frames.filter(use="navigation")),
        **as_spans(learning).select(combined(spans)).row(0, named=True),
    }
    urls = frames["url"].drop_nulls().unique()
    matched = sorted({piece for url in urls for piece in matching(url, work.blacklist)})
    return {"summary": summary, "crop": session.crop, "matched": matched}


@functools.lru_cache(1)
def _log(path: str, checksum: str, **reading: Any) -> browsing.Browsing:
    """One log may hold the timelines of all recordings."""
    return browsing.load_browsing(path, **reading)


def _timeline(job: Job, work: Work, notes: list[str]) -> pl.DataFrame:
    assert job.input.particulars
    session, key = job.input.particulars
    name = tables.name_of(session.timeline, "timeline")
    reading: dict[str, Any] = {"date_order": work.date_order, "encoding": work.encoding}
    if isinstance(session.timeline, str):
        log = _log(session.timeline, key["timeline"], **reading)
    else:
        log = browsing.load_browsing(session.timeline, **reading)
    events, people = log.events, log.events["participant"].drop_nulls().unique()
    if len(people) > 1 or (len(people) and session.participant):
        who = session.participant or Path(job.path).stem
        folded = people.filter(people.str.to_lowercase() == who.lower())
        events = events.filter(participant=folded[0] if len(folded) == 1 else who)
        if events.is_empty():
            raise InputError(name, f"no row is of the participant {who!r}")
    if dropped := [f"{n:,} ({why})" for why, n in log.dropped.items() if why != "empty row"]:
        notes.append(f"rows dropped from its timeline: {', '.join(dropped)}")
    timeline = browsing.focus_timeline(events)
    if not timeline["url"].count():
        raise InputError(name, "no page has the focus at any time")
    return timeline


def _timing(
    path: str,
    session: Session,
    timeline: pl.DataFrame | None,
    frames: pl.DataFrame,
    notes: list[str],
) -> dict[str, Any]:
    """The offset to use, where it comes from, and the one that the video suggests."""
    offset, source, match = session.offset, "given", None
    if timeline is not None:
        changes = frames.filter("page_change")["time"].to_numpy()
        match = clocks.estimate(timeline["start"].to_numpy(), changes, len(frames))
        if offset is None and match:
            offset, source = match.offset, "estimated"
        elif offset is None and timeline["start"][0] > _DATED:
            cause = "too few page changes match its timeline to set the clock"
            raise InputError(path, f"{cause}: give the time of its first frame as `offset`")
        elif offset is None:
            offset, source = 0.0, "assumed"
            notes.append("the clock offset could not be estimated, and 0 was assumed")
        elif match and abs(match.offset - offset) > clocks.WINDOW:
            source = "contradicted"
            notes.append(
                f"{match.switches} page changes say that the offset given should be changed by "
                f"{match.offset - offset:+.1f} s"
            )
        elif match:
            source = "confirmed"
    return {
        "offset": offset,
        "offset_source": None if offset is None else source,
        "offset_estimate": match and match.offset,
    }


def _labelled(
    path: str,
    frames: pl.DataFrame,
    session: Session,
    timeline: pl.DataFrame | None,
    offset: float | None,
    blacklist: Sequence[str],
) -> pl.DataFrame:
    """Frames with their visit, URL and use."""
    start, end = _task(path, session, offset, len(frames))
    if timeline is None:
        frames = frames.with_columns(
            url=pl.lit(None, pl.String), span=pl.col("page_change").cum_sum()
        )
        use = pl.lit("learning")
    else:
        spans = timeline.select(pl.col("start", "end") - offset, "url").with_row_index("span")
        frames = frames.join_asof(spans.set_sorted("start"), left_on="time", right_on="start")
        within = pl.col("time") < pl.col("end").fill_null(math.inf)
        frames = frames.with_columns(pl.when(within).then(pl.col("url", "span")).name.keep())
        if not frames["span"].count():
            first = spans["start"][0]
            where = f"{clock(abs(first))} {'after' if first > 0 else 'before'} its first frame"
            raise InputError(path, f"its timeline does not overlap it, and starts {where}")
        barred = [u for u in frames["url"].drop_nulls().unique() if any(matching(u, blacklist))]
        use = (
            pl.when(pl.col("url").is_null())
            .then(pl.lit("no page"))
            .when(pl.col("url").is_in(barred))
            .then(pl.lit("navigation"))
            .otherwise(pl.lit("learning"))
        )
        frames = frames.drop("start", "end")
    in_task = pl.col("time").is_between(start, end, closed="left")
    frames = frames.with_columns(
        use=pl.when(in_task).then(use).otherwise(pl.lit("outside task")),
        url=pl.when(in_task).then("url"),
    )
    visit = pl.when(pl.col("use").is_in(["learning", "navigation"])).then("span").rank("dense")
    labels = "time", "url", "use"
    return frames.select(
        "time", visit.cast(pl.Int64).alias("visit"), *labels[1:], pl.exclude("span", *labels)
    )


def _task(path: str, session: Session, offset: float | None, duration: int) -> tuple[float, float]:
    """The task's interval, in seconds of the recording. Dates are on the timeline's clock."""
    edges = []
    for edge, default in ((session.start, 0.0), (session.end, math.inf)):
        if edge is not None and edge > _DATED:
            if offset is None or offset < _DATED:
                cause = (
                    "its task is given by dates, so `offset` must be the date of its first frame"
                )
                raise InputError(path, cause)
            edge -= offset
        edges.append(default if edge is None else edge)
    start, end = edges
    if start >= min(end, duration) or end <= 0:
        cause = f"its task, from {start:g} s to {end:g} s, holds none of its {duration} s"
        raise InputError(path, cause)
    return start, end
