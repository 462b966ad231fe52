"""Labels and clips to and from CSV and ELAN."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from salfast.batch.manifest import RECORDING, Endings
from salfast.classroom.coding import Coding
from salfast.classroom.collection import Span
from salfast.classroom.labels import Label
from salfast.errors import InputError, OptionError, OutputError, writing
from salfast.io import elan, tables
from salfast.io.database import name_of
from salfast.io.files import AnyPath
from salfast.io.results import write_table
from salfast.io.times import seconds_of
from salfast.kernels.outputs import replacing

_COLUMNS = {
    "lesson": ["lesson"],
    "recording": RECORDING,
    "coder": ["coder", "rater", "annotator"],
    "concept": ["concept", "dimension"],
    "label": ["label", "value", "useful"],
    "start": ["start", "begin", "begin time", "from", "start ms"],
    "end": ["end", "end time", "to", "end ms"],
}
_VALUES = dict.fromkeys("yes y 1 1.0 true positive useful ja wahr".split(), True)
_VALUES |= dict.fromkeys("no n 0 0.0 -1 false negative notuseful nein falsch".split(), False)
_UNLABELLED: list[Any] = [(None, None, None)]
_CLIPS_TIER, _LESSON = "clips", "salfast lesson"
_SAME_CLIP = 500  # milliseconds by which a spreadsheet may have rounded a clip's bounds


@dataclass(frozen=True)
class Imported:
    labels: int
    changed: int
    """Labels among those that replace another value. The old ones stay in the database."""
    clips: int
    """Stretches that were no clip before."""
    other_tiers: list[str]
    """ELAN tiers that were left out."""


class _Row(NamedTuple):
    place: str
    lesson: str | None
    recording: str | None
    coder: str | None
    concept: str | None
    label: str | None
    start: float | None
    end: float | None


def export_labels(folder: AnyPath, out: AnyPath, *, format: str | None = None) -> list[Path]:
    """Writes all clips and labels: as one CSV file, or as a folder with an ELAN file a lesson.

    `format` is "csv" or "elan"; by default "csv" if `out` ends in .csv. Nothing is overwritten,
    since an earlier export may have been worked on.
    """
    format = format or ("csv" if Path(out).suffix.lower() == ".csv" else "elan")
    if format not in ("csv", "elan"):
        raise OptionError(f"format: expected csv or elan, got {format!r}")
    with Coding(folder) as coding:
        lessons, labels = coding.collection.lessons, defaultdict(list)
        for label in coding.store.current():
            labels[label.span].append(label)
        spans = sorted({*coding.collection.spans, *labels})
    if format == "csv":
        rows = [
            (lesson and lesson.name, span.lesson, span.start / 1000, span.end / 1000, *cells)
            for span in spans
            for lesson in [lessons.get(span.lesson)]
            for cells in [(x.coder, x.concept, _word(x)) for x in labels[span]] or _UNLABELLED
        ]
        schema = {
            "recording": str,
            "lesson": str,
            "start": float,
            "end": float,
            "coder": str,
            "concept": str,
            "label": str,
        }
        table = pl.DataFrame(rows, schema, orient="row").sort(
            "recording", "start", maintain_order=True
        )
        with replacing(_new(Path(out))) as draft, open(draft, "wb") as file:
            write_table(table.lazy(), file, "csv")
        return [Path(out)]

    annotations = defaultdict[str, list[elan.Annotation]](list)
    for span in spans:
        found = [
            (_CLIPS_TIER, "", ""),
            *((f"{x.concept}@{x.coder}", x.coder, _word(x)) for x in labels[span]),
        ]
        annotations[span.lesson] += [
            elan.Annotation(tier, who, *span[1:], value) for tier, who, value in found
        ]
    paths = {id: _new(Path(out, f"{lesson.name}.eaf")) for id, lesson in lessons.items()}
    for id, path in paths.items():
        with writing(out):
            path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(elan.to_bytes(Path(lessons[id].path), {_LESSON: id}, annotations[id]))
    return list(paths.values())


def import_labels(
    folder: AnyPath,
    sources: AnyPath | Iterable[AnyPath],
    *,
    coder: str | None = None,
    concept: str = "useful",
    encoding: str | None = None,
) -> Imported:
    """Reads tables, ELAN files and folders of those. If any row is wrong, nothing is imported.

    `coder` and `concept` are for rows that name none. A row without a label only adds a clip.
    """
    named = [Path(sources)] if isinstance(sources, str | Path) else map(Path, sources)  # type: ignore[arg-type]
    files = [
        file
        for path in named
        for file in (sorted(path.rglob("*.[eE][aA][fF]")) or [path] if path.is_dir() else [path])
    ]
    other_tiers: set[str] = set()
    with Coding(folder) as coding:
        finder = _Finder(coding)
        spans, labels = list[Span](), dict[tuple[str, str, Span], bool]()
        for file in files:
            is_elan = file.suffix.lower() == ".eaf"
            for row in (
                _elan_rows(file, concept, other_tiers) if is_elan else _table_rows(file, encoding)
            ):
                try:
                    spans.append(span := finder.span(row, str(file)))
                    if row.label:
                        who = row.coder or coder
                        if not who:
                            raise OptionError("it names no coder: add a column, or --coder")
                        key = (
                            name_of("coder", who),
                            name_of("concept", row.concept or concept),
                            span,
                        )
                        value = _VALUES.get(row.label.lower().replace(" ", ""))
                        if value is None:
                            raise OptionError(f"expected yes or no, got {row.label!r:.60}")
                        if labels.setdefault(key, value) != value:
                            raise OptionError(
                                "this coder has the opposite label for this clip above"
                            )
                except OptionError as error:
                    raise InputError(file, f"{row.place}: {error}") from None
        before = {label[:3]: label.value for label in coding.store.current()}
        new = {key: value for key, value in labels.items() if before.get(key) != value}
        clips = set(spans).difference(coding.collection.spans)
        coding.store.add((Label(*key, value, "import") for key, value in new.items()), clips)
    return Imported(len(new), sum(key in before for key in new), len(clips), sorted(other_tiers))


class _Finder:
    def __init__(self, coding: Coding) -> None:
        self._lessons = coding.collection.lessons
        self._ids = {lesson.path: id for id, lesson in self._lessons.items()}
        self._endings, self._spans = Endings(self._ids), defaultdict(list)
        for span in coding.collection.spans:
            self._spans[span.lesson].append(span)

    def span(self, row: _Row, file: str) -> Span:
        id = row.lesson if row.lesson in self._lessons else None
        parts = re.split(r"[/\\]", row.recording or row.lesson or "")
        for start in range(len(parts) if id is None else 0):  # it may have lain elsewhere
            if path := self._endings.find("/".join(parts[start:]), file):
                id = self._ids[path]
                break
        if id is None:
            raise OptionError(f"{row.recording or row.lesson!r} is not among the lessons")
        length = self._lessons[id].duration
        if (
            row.start is None
            or row.end is None
            or not 0 <= row.start < min(row.end, length)
            or row.end > length + 60
        ):
            raise OptionError(
                f"from {row.start} to {row.end} s is no stretch of a lesson of {length:.0f} s"
            )
        span = Span(id, round(row.start * 1000), round(min(row.end, length) * 1000))
        near = min(
            self._spans[id],
            key=lambda other: abs(other.start - span.start) + abs(other.end - span.end),
        )
        return (
            near
            if max(abs(near.start - span.start), abs(near.end - span.end)) <= _SAME_CLIP
            else span
        )


def _table_rows(path: Path, encoding: str | None) -> Iterator[_Row]:
    table = tables.read_table(
        path, [name for usual in _COLUMNS.values() for name in usual], "labels", encoding
    )
    if not table.find("lesson", _COLUMNS["lesson"]):
        table.require("recording", RECORDING)
    cells = []
    for role, usual in _COLUMNS.items():
        if role in ("start", "end"):
            cells.append(seconds_of(table, table.require(role, usual)))
        elif column := table.find(role, usual):  # an export guards against formulas with a quote
            cells.append(table.text(column).str.replace(r"^'([=+\-@])", "$1"))
        else:
            cells.append(table.numbers.clear(len(table.numbers)))
    for number, *values in zip(table.numbers, *cells, strict=True):
        yield _Row(f"row {number}", *values)


def _elan_rows(path: Path, concept: str, other_tiers: set[str]) -> Iterator[_Row]:
    """Tiers named "clips", "CONCEPT@CODER" or as `concept` count."""
    document = elan.read_elan(path)
    source = document.properties.get(_LESSON), next(iter(document.media), path.stem)
    for item in document.annotations:
        tier = re.sub(r" #\d+$", "", item.tier)
        suffix = f"@{item.annotator}"
        named, _, who = (
            (tier.removesuffix(suffix), "", item.annotator)
            if tier.endswith(suffix)
            else tier.partition("@")
        )
        if not who and tier.lower() not in (_CLIPS_TIER, concept.lower()):
            other_tiers.add(tier)
            continue
        place, label = (
            f"tier {item.tier!r} at {item.start / 1000:g} s",
            None if tier.lower() == _CLIPS_TIER else item.value,
        )
        yield _Row(
            place, *source, who or item.annotator, named, label, item.start / 1000, item.end / 1000
        )


def _word(label: Label) -> str:
    return "yes" if label.value else "no"


def _new(path: Path) -> Path:
    if path.exists():
        raise OutputError(
            path, "exists, and may hold work that has not been imported: choose another name"
        )
    return path
