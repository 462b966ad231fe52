"""Labels and clips to and from CSV and ELAN."""

import bisect
import os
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
    "label": ["label", "value", "rating", "answer"],
    "start": ["start", "start time", "begin", "begin time", "from", "start s", "start ms"],
    "end": ["end", "end time", "to", "end s", "end ms"],
}
# As spreadsheets in several languages write a truth value, too.
_YES = "yes y 1 1.0 1,0 true positive useful ja wahr waar oui vrai sí si verdadero vero"
_NO = "no n 0 0.0 0,0 -1 false negative notuseful nein falsch nee onwaar non faux falso"
_VALUES = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
#: Clips that the analysis did not cut are grouped into shots whenever the folder is opened.
MOST_ADDED, LONGEST_ADDED = 100_000, 7200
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
        schema = {"recording": str, "lesson": str, "start": float, "end": float}
        schema |= dict.fromkeys(["coder", "concept", "label"], str)
        table = pl.DataFrame(rows, schema, orient="row")
        table = table.sort("recording", "start", maintain_order=True)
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
    replace: bool = False,
    by_name: bool = False,
    encoding: str | None = None,
) -> Imported:
    """Reads tables, ELAN files and folders of those. If any row is wrong, nothing is imported.

    `coder` and `concept` are for rows that name none. A row without a label only adds a clip.
    A label may contradict a stored one only with `replace`, and with `by_name` a recording's
    folder need not agree with the lesson's.
    """
    other_tiers: set[str] = set()
    with Coding(folder) as coding:
        finder = _Finder(coding, by_name)
        before = {label[:3]: label.value for label in coding.store.current()}
        clips, labels = set[Span](), dict[tuple[str, str, Span], bool]()
        room = MOST_ADDED - coding.collection.added

        def take(row: _Row, file: Path) -> None:
            span = finder.span(row, str(file))
            if span not in coding.collection.numbers:
                clips.add(span)
                if len(clips) > room:
                    raise OptionError(f"more than the limit of {MOST_ADDED:,} added clips")
            if not row.label:
                return
            if not (who := row.coder or coder):
                raise OptionError("it names no coder: add a column, or --coder")
            key = name_of("coder", who), name_of("concept", row.concept or concept), span
            if (value := _value(row.label)) is None:
                raise OptionError(f"expected yes or no, got {row.label!r:.60}")
            if before.get(key, value) != value and not replace:
                raise OptionError(
                    "the opposite label is stored, perhaps a newer one: --replace overrides it"
                )
            if labels.setdefault(key, value) != value:
                raise OptionError("this coder has the opposite label for this clip above")

        for file in _files(sources):
            if file.suffix.lower() == ".eaf":
                rows = _elan_rows(file, concept, other_tiers)
            else:
                rows = _table_rows(file, coder, concept, encoding)
            for row in rows:
                try:
                    take(row, file)
                except OptionError as error:
                    raise InputError(file, f"{row.place}: {error}") from None
        new = {key: value for key, value in labels.items() if before.get(key) != value}
        coding.store.add((Label(*key, value, "import") for key, value in new.items()), clips)
    return Imported(len(new), sum(key in before for key in new), len(clips), sorted(other_tiers))


def _files(sources: AnyPath | Iterable[AnyPath]) -> Iterator[Path]:
    for path in map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources):
        if not path.is_dir():
            yield path
        # macOS leaves a "._" companion beside each file on a foreign disk.
        elif files := [f for f in path.rglob("*.[eE][aA][fF]") if not f.name.startswith("._")]:
            yield from sorted(files)
        else:
            raise InputError(path, "the folder holds no ELAN file")


class _Finder:
    def __init__(self, coding: Coding, by_name: bool) -> None:
        self._lessons, self._by_name = coding.collection.lessons, by_name
        self._ids = {lesson.path: id for id, lesson in self._lessons.items()}
        self._endings, self._spans = Endings(self._ids), defaultdict(list)
        for span in sorted(coding.collection.spans):
            self._spans[span.lesson].append(span)

    def span(self, row: _Row, file: str) -> Span:
        id, name = row.lesson, row.recording or row.lesson or ""
        if not re.fullmatch(r"L[0-9a-f]{15}", id or ""):  # then it is a name, and no fingerprint
            id = self._ids.get(self._endings.find_moved(name, file, self._by_name) or "")
        if id not in self._lessons:
            moved = id is None and self._endings.find_moved(name, file, True)
            raise OptionError(
                f"{name!r} is not among the lessons{'; --by-name ignores its folder' * bool(moved)}"
            )
        if row.start is None or row.end is None:
            raise OptionError("its start or its end is empty")
        length, stretch = self._lessons[id].duration, f"from {row.start:g} to {row.end:g} s"
        if not 0 <= row.start < (end := min(row.end, length)) - 0.001 or row.end > length + 60:
            raise OptionError(f"{stretch} is no stretch of a lesson of {length:.0f} s")
        span = Span(id, round(row.start * 1000), round(end * 1000))
        if span.end - span.start > 1000 * LONGEST_ADDED:
            raise OptionError(f"{stretch} is over the limit of {LONGEST_ADDED:,} s for a clip")
        known = self._spans[id]
        first, last = (
            bisect.bisect_left(known, (id, span.start + step))
            for step in (-_SAME_CLIP, _SAME_CLIP + 1)
        )
        return min(
            (other for other in known[first:last] if abs(other.end - span.end) <= _SAME_CLIP),
            key=lambda other: abs(other.start - span.start) + abs(other.end - span.end),
            default=span,
        )


def _table_rows(
    path: Path, coder: str | None, concept: str, encoding: str | None
) -> Iterator[_Row]:
    table = tables.read_table(
        path, [name for usual in _COLUMNS.values() for name in usual], "labels", encoding
    )
    if not table.find("lesson", _COLUMNS["lesson"]):
        table.require("recording", RECORDING)
    cells, columns = [], _COLUMNS | {"label": [concept, f"is {concept}", *_COLUMNS["label"]]}
    if (coder or table.find("coder", columns["coder"])) and not table.candidates(columns["label"]):
        table.require("label", _COLUMNS["label"])
    for role, usual in columns.items():
        if role in ("start", "end"):
            cells.append(seconds_of(table, table.require(role, usual)))
        elif column := table.find(role, usual):  # an export guards against formulas with a quote
            cells.append(table.text(column).str.replace(r"^'([=+\-@])", "$1"))
        else:
            cells.append(table.numbers.clear(len(table.numbers)))
    for number, *values in zip(table.numbers, *cells, strict=True):
        yield _Row(f"row {number}", *values)


def _elan_rows(path: Path, concept: str, other_tiers: set[str]) -> Iterator[_Row]:
    """The tiers "clips" and `concept`, and any "CONCEPT@CODER" that holds a yes or no."""
    document = elan.read_elan(path)
    source = document.properties.get(_LESSON), next(iter(document.media), path.stem)
    judging = {item.tier for item in document.annotations if _value(item.value) is not None}
    for item in document.annotations:
        tier, suffix = re.sub(r" #\d+$", "", item.tier), f"@{item.annotator}"
        named, _, who = (
            (tier.removesuffix(suffix), "", item.annotator)
            if tier.endswith(suffix)
            else tier.partition("@")
        )
        if tier.lower() == _CLIPS_TIER:
            named = concept
        elif named.lower() != concept.lower() and not (who and item.tier in judging):
            other_tiers.add(tier)
            continue
        place = f"tier {item.tier!r} at {item.start / 1000:g} s"
        times = item.start / 1000, item.end / 1000
        yield _Row(place, *source, who or item.annotator, named, item.value, *times)


def _value(text: str) -> bool | None:
    return _VALUES.get("".join(text.lower().split()).rstrip(".!"))


def _word(label: Label) -> str:
    return "yes" if label.value else "no"


def _new(path: Path) -> Path:
    if path.exists():
        raise OutputError(
            path, "exists, and may hold work that has not been imported: choose another name"
        )
    return path
