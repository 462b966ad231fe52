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
from salfast.io.clickstream import Clickstream, load_clickstream
from salfast.io.clickstream.reading import COURSE, LENGTH, VIDEO
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.io.subtitles import sentence_starts
from salfast.io.tables import Source, name_of, read_table
from salfast.jumps import observations
from salfast.jumps.automaton import complete_jumps
from salfast.jumps.evaluation import LEAST_JUMPS, evaluate
from salfast.jumps.media import files_by_video
from salfast.jumps.suggester import FM, MODEL_FILE, Suggester, landings
from salfast.jumps.training import Basis, Setup, located
from salfast.kernels.device import cuda_ordinal

#: Raise this when the same inputs and settings give other tables.
ALGORITHM = 1
_GROUP = "group", "category", "kind", "type", "field"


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
    if not (1 <= negatives <= 50 and 0 <= seed < 2**32 and 0 <= gap < 1e6):
        raise OptionError("expected 1 to 50 negatives, and a gap and a seed that are not negative")

    stage("reading")
    stream = load_clickstream(log, date_order=date_order, encoding=encoding)
    jumps = complete_jumps(stream.events, gap)
    if jumps.is_empty():
        raise InputError(
            name_of(log, "log"), f"none of its {len(stream.events):,} video events is a jump back"
        )
    viewings, notes = stream.events.select("user", "course", "video").unique(), list[str]()
    videos = _videos(stream, jumps, lengths, encoding, notes)
    groups = None if courses is None else _groups(courses, viewings, encoding, notes)
    names, users = videos["video"].to_list(), jumps["user"].unique().sort().to_list()
    sentences = {} if subtitles is None else _sentences(subtitles, names, encoding)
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


def _videos(
    stream: Clickstream,
    jumps: pl.DataFrame,
    source: Source | None,
    encoding: str | None,
    notes: list[str],
) -> pl.DataFrame:
    """video, length and length_from, for the videos that have a jump."""
    furthest = pl.max_horizontal(pl.col("position").max(), pl.col("target").max())
    videos = stream.events.group_by("video").agg(estimated=furthest).join(jumps, "video", "semi")
    videos = videos.join(stream.lengths.rename({"length": "log"}), "video", "left")
    given = videos.select("video", table=pl.lit(None, pl.Float64))
    if source is not None:
        table = read_table(source, [*VIDEO, *LENGTH], "lengths", encoding)
        ids, column = table.require("video", [*VIDEO, "id"]), table.require("length", LENGTH)
        seconds = table.floats(column)
        if (
            bad := ~seconds.is_between(0, 1e6, "right").fill_null(False)
            & table.rows[column].is_not_null()
        ).any():
            raise table.error_at(bad, column, "is not a length in seconds")
        given = table.one_each(pl.DataFrame({"video": table.filled(ids), "table": seconds}), ids)
        if given.join(videos, "video", "semi").is_empty():
            raise table.error(
                f"none of its videos is one of the log's, such as {videos['video'].min()!r}"
            )
    videos, origins = (
        videos.join(given, "video", "left").sort("video"),
        ("table", "log", "estimated"),
    )
    if short := (videos["table"] * 2 < videos["estimated"]).sum():
        notes.append(
            f"{short:,} videos were watched to over twice their given length: is it in seconds?"
        )
    return videos.select(
        "video",
        length=pl.coalesce(origins).clip(1),
        length_from=pl.coalesce(
            pl.when(pl.col(name).is_not_null()).then(pl.lit(name)) for name in origins
        ),
    )


def _groups(
    source: Source, viewings: pl.DataFrame, encoding: str | None, notes: list[str]
) -> pl.DataFrame:
    table = read_table(source, [*COURSE, *_GROUP], "courses", encoding)
    ids = table.require("course", COURSE)
    groups = table.one_each(
        pl.DataFrame(
            {"course": table.filled(ids), "group": table.text(table.require("group", _GROUP))}
        ),
        ids,
    )
    seen = set(viewings["course"].drop_nulls().unique())
    missing = sorted(seen.difference(groups["course"]))
    if len(missing) == len(seen):
        example = f", such as {missing[0]!r}" if missing else ""
        raise table.error(f"none of its courses is one of the log's{example}")
    if missing:
        notes.append(f"{len(missing):,} courses, such as {missing[0]!r}, are in no group.")
    return groups


def _sentences(folder: AnyPath, videos: list[str], encoding: str | None) -> dict[int, list[float]]:
    files = files_by_video(folder, videos, {".srt", ".vtt"})
    return {
        number: sentence_starts(files[video], encoding)
        for number, video in enumerate(videos)
        if video in files
    }
