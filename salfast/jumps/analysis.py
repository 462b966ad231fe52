"""`analyse`, which is what `salfast jumps` calls."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from salfast.errors import InputError, OptionError
from salfast.io import results
from salfast.io.clickstream import load_clickstream
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.io.tables import Source, name_of
from salfast.jumps import observations, side_files
from salfast.jumps.automaton import complete_jumps
from salfast.jumps.evaluation import LEAST_JUMPS, evaluate
from salfast.jumps.suggester import FM, MODEL_FILE, Suggester, landings
from salfast.jumps.training import Basis, Setup, located
from salfast.kernels.device import cuda_ordinal

#: Raise this when the same inputs and settings give other tables.
ALGORITHM = 1
#: With jumps. The counts between the segments of each take up to 60 kB.
MAX_VIDEOS = 20_000


@dataclass
class Findings:
    tables: dict[str, pl.DataFrame]
    """As in docs/jumps.md. A table that does not apply is empty."""
    summary: dict[str, Any]
    notes: list[str]
    suggester: Suggester
    report: Path | None = None


def analyse(
    log: Source | Sequence[Source],
    out: AnyPath | None = None,
    *,
    lengths: Source | None = None,
    subtitles: AnyPath | None = None,
    courses: Source | None = None,
    gap: float = 5.0,
    negatives: int = 4,
    seed: int = 0,
    date_order: str | None = None,
    encoding: str | None = None,
    format: str = "parquet",
    device: str | None = None,
    progress: Callable[[str], None] | None = None,
) -> Findings:
    """Find where learners jump back, test whether that can be foreseen, and fit suggestions.

    Args:
        log: Files, folders or a data frame, as for `io.read_clickstream`.
        out: A folder for the tables, the model and a report.
        lengths: A table of video and length in seconds.
        subtitles: A folder of SRT or WebVTT files, named after the videos.
        courses: A table of course and group, such as science or not.
        gap: Seeks at most this many seconds apart are one jump.
        negatives: Wrong ends to sample for each jump.
        device: "cuda" or "cuda:N", to score the evaluation's candidates on that GPU.
    """
    stage = progress or (lambda name: None)
    results.check_export_format(format)
    cuda_ordinal(device, kernels=True)
    for option, value, low, high in (
        ("negatives", negatives, 1, 50),
        ("seed", seed, 0, 2**32 - 1),
        ("gap", gap, 0, 1e6),
    ):
        if not low <= value <= high:
            raise OptionError(f"{option}: expected a number from {low:g} to {high:g}, got {value}")

    stage("reading")
    stream = load_clickstream(log, date_order=date_order, encoding=encoding)
    jumps = complete_jumps(stream.events, gap)
    _check(jumps, len(stream.events), name_of(log, "log"))
    viewings, notes = stream.events.select("user", "course", "video").unique(), list[str]()
    videos = side_files.video_lengths(stream, jumps, lengths, encoding, notes)
    groups = (
        None if courses is None else side_files.course_groups(courses, viewings, encoding, notes)
    )
    names, users = videos["video"].to_list(), jumps["user"].unique().sort().to_list()
    sentences = {} if subtitles is None else side_files.subtitle_starts(subtitles, names, encoding)
    folder = None if out is None else ResultFolder.create(out, "jumps")
    summary = {"events": len(stream.events), "dropped": stream.dropped, "repaired": stream.repaired}
    del stream  # the events are most of the memory

    jumps = jumps.join(
        videos.with_row_index("v").select("video", "length", pl.col("v").cast(pl.Int64)),
        "video",
        maintain_order="left",
    )
    jumps = jumps.with_columns(u=pl.col("user").rank("dense").cast(pl.Int64) - 1)
    setup = Setup(len(users), videos["length"].to_numpy(), sentences, negatives, seed, device)
    with threadpool_limits(1):  # sums over several threads would depend on their number
        stage("evaluating")
        found = evaluate(jumps, setup)
        stage("fitting")
        basis, method = (
            Basis.of(jumps, setup).smoothed(found.summary["smoothing"]),
            found.summary["winner"],
        )
        model = basis.fit(basis.sampled(jumps, training=True)) if method == FM else None
    jumps = located(jumps, basis.segments)
    w, V = (model.w_, model.V_) if model else (np.zeros(0), np.zeros((0, 0)))
    suggester = Suggester(
        method,
        found.summary["curve"],
        users,
        names,
        basis.segments,
        landings(jumps, basis.segments),
        basis.crowd,
        basis.encoder,
        w,
        V,
    )

    videos = videos.with_columns(segment_seconds=basis.segments.widths[:-1])
    tables = found.tables | {
        "jumps": jumps.drop("u", "v", "length", "origin", "target"),
        "videos": observations.by("video", jumps, viewings).join(
            videos, "video", "left", maintain_order="left"
        ),
        "courses": observations.by("course", jumps, viewings),
        "users": observations.by("user", jumps, viewings),
        "segments": observations.segment_table(jumps, basis.segments, names),
        "groups": observations.between_groups(jumps, viewings, groups),
    }
    summary |= {
        "jumps": len(jumps),
        "clicks_per_jump": jumps["clicks"].mean(),
        "users": len(users),
        "videos": len(names),
        "subtitled": len(sentences),
        "evaluation": found.summary,
    }
    if not found.summary["test"]:
        notes.append(
            f"There are too few jumps to test a model on ({LEAST_JUMPS} at least), "
            "so the probabilities are unchecked."
        )
    elif method != FM:
        notes.append(
            f"The {FM} does not clearly beat '{method}' on this log, so the suggestions use that."
        )
    for note in notes:
        logging.getLogger("salfast").warning("%s", note)

    findings = Findings(tables, summary, notes, suggester)
    if folder:
        from salfast.jumps.report import write_report

        stage("writing")
        parameters = {
            "algorithm": ALGORITHM,
            "gap": gap,
            "negatives": negatives,
            "seed": seed,
            "date_order": date_order,
        }
        sources = {
            f"log {i + 1}": item
            for i, item in enumerate(log if isinstance(log, list | tuple) else [log])
        }
        sources |= {"lengths": lengths, "courses": courses, "subtitles": subtitles}
        results.write_study(
            folder,
            tables,
            sources,
            parameters,
            summary | {"notes": notes},
            format,
            {MODEL_FILE: suggester.to_bytes()},
        )
        findings.report = write_report(folder, findings, parameters)
    return findings


def _check(jumps: pl.DataFrame, events: int, name: str) -> None:
    if jumps.is_empty():
        raise InputError(name, f"none of its {events:,} video events is a jump back")
    if (jumps["start"] > side_files.LONGEST_VIDEO).sum() * 2 > len(jumps):
        raise InputError(name, "most jumps start over 12 hours in: give positions in seconds")
    if (videos := jumps["video"].n_unique()) > MAX_VIDEOS:
        cause = f"{videos:,} videos with jumps are over the limit of {MAX_VIDEOS:,}"
        raise InputError(name, f"{cause}: analyse fewer courses at a time")
