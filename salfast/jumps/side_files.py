"""What goes with a clickstream: videos' lengths, groups of courses, subtitles and media."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from salfast.errors import InputError
from salfast.io.clickstream import Clickstream
from salfast.io.clickstream.reading import COURSE, LENGTH, VIDEO
from salfast.io.files import AnyPath
from salfast.io.subtitles import sentence_starts
from salfast.io.tables import Source, read_table

#: A position beyond this says nothing of a video's length: some player has logged nonsense.
LONGEST_VIDEO = 12 * 3600
_GROUP = "group", "category", "kind", "type", "field"


def video_lengths(
    stream: Clickstream,
    jumps: pl.DataFrame,
    source: Source | None,
    encoding: str | None,
    notes: list[str],
) -> pl.DataFrame:
    """video, length and length_from, for the videos that have a jump."""
    furthest = pl.max_horizontal(
        pl.col(name).filter(pl.col(name) <= LONGEST_VIDEO).max() for name in ("position", "target")
    ).fill_null(LONGEST_VIDEO)
    videos = stream.events.group_by("video").agg(estimated=furthest).join(jumps, "video", "semi")
    videos = videos.join(stream.lengths.rename({"length": "log"}), "video", "left")
    given = videos.select("video", table=pl.lit(None, pl.Float64))
    if source is not None:
        table = read_table(source, [*VIDEO, *LENGTH], "lengths", encoding)
        ids, column = table.require("video", [*VIDEO, "id"]), table.require("length", LENGTH)
        seconds = table.floats(column)
        if (
            bad := ~seconds.is_between(0, 1e6, "right").fill_null(False) & ~table.absent(column)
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


def course_groups(
    source: Source, viewings: pl.DataFrame, encoding: str | None, notes: list[str]
) -> pl.DataFrame:
    table = read_table(source, [*COURSE, *_GROUP], "courses", encoding)
    ids = table.require("course", COURSE)
    groups = table.one_each(
        pl.DataFrame(
            {"course": table.filled(ids), "group": table.labels(table.require("group", _GROUP))}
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


def subtitle_starts(
    folder: AnyPath, videos: list[str], encoding: str | None
) -> dict[int, list[float]]:
    files = files_by_video(folder, videos, {".srt", ".vtt"})
    return {
        number: sentence_starts(files[video], encoding)
        for number, video in enumerate(videos)
        if video in files
    }


def files_by_video(
    folder: AnyPath, videos: Sequence[str], suffixes: Collection[str]
) -> dict[str, Path]:
    """A file is named after its video's id or its last part, and perhaps a language."""
    files: dict[str, Path] = {}
    for path in sorted(Path(folder).rglob("*")):
        if path.suffix.lower() in suffixes and path.is_file():
            stem = unicodedata.normalize("NFC", path.stem)
            for name in (stem.rpartition(".")[0], stem.partition(".")[0]):
                files.setdefault(name, path)
            files[stem] = path
    files.pop("", None)
    found = {video: files.get(video) or files.get(re.split("[/@]", video)[-1]) for video in videos}
    if not any(found.values()):
        raise InputError(
            folder, f"no file is named after a video, such as {videos[0] + min(suffixes)!r}"
        )
    return {video: path for video, path in found.items() if path}
