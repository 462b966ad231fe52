"""What the user says of each recording: participant, timeline, clock offset, task and crop."""

import hashlib
import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import polars as pl

from salfast.batch import Particulars
from salfast.errors import InputError, OptionError, printable
from salfast.io import browsing, tables
from salfast.io.files import AnyPath
from salfast.io.tables import Source, Table
from salfast.io.times import seconds_of

_COLUMNS = {
    "recording": "recording, video, file, path, file name, screen recording, aufnahme".split(", "),
    "participant": [*browsing.PARTICIPANT, "id"],
    "timeline": "timeline, focus timeline, log, browsing log".split(", "),
    "offset": "offset, clock offset, offset s, offset ms, recording start".split(", "),
    "start": "start, task start, start s, start ms, begin, from".split(", "),
    "end": "end, task end, end s, end ms, stop, to".split(", "),
    "crop": ["crop", "window"],
}


class Crop(NamedTuple):
    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Session:
    """One recording's row. Whatever is not given is None."""

    participant: str | None = None
    timeline: Source | None = None
    offset: float | None = None
    start: float | None = None
    end: float | None = None
    crop: Crop | None = None


def parse_crop(value: str | Sequence[int]) -> Crop:
    """Left, top, width and height; also as ImageMagick and FFmpeg write them.

    >>> {parse_crop(text) for text in ("0, 80, 1280, 720", "1280x720+0+80", "1280:720:0:80")}
    {Crop(left=0, top=80, width=1280, height=720)}
    """
    text = value if isinstance(value, str) else " ".join(map(str, value))
    text = text.strip("()[] ").lower()
    numbers = [int(number) for number in re.findall(r"[0-9]{1,6}", text)]
    if re.fullmatch(r"\d+ *[x×] *\d+ *\+ *\d+ *\+ *\d+|\d+(:\d+){3}", text):
        numbers = numbers[2:] + numbers[:2]
    elif not re.fullmatch(r"\d+([,; ]+\d+){3}", text):
        numbers = []
    if len(numbers) != 4 or not all(numbers[2:]):
        raise OptionError(f"crop: expected left, top, width and height in pixels, got {value!r}")
    return Crop(*numbers)


def read_blacklist(items: AnyPath | Iterable[AnyPath] | None, encoding: str | None) -> list[str]:
    """Each item is a piece of a URL, or a file with one on each line."""
    pieces = []
    for item in [items] if isinstance(items, str | os.PathLike) else items or ():
        name = os.fspath(item)
        if isinstance(item, os.PathLike) or os.path.isfile(name) or _is_list_name(name):
            lines = tables.decode(name, tables.read_bytes(name), encoding).splitlines()
            pieces += [line for line in lines if not line.lstrip().startswith("#")]
        else:
            pieces.append(name)
    # A list may be separated by commas, and a spreadsheet adds quotes and empty cells.
    pieces = [part for piece in pieces for part in re.split(r"[,;\t]", piece)]
    return sorted({piece.strip(" \"'*").lower() for piece in pieces} - {""})


def _is_list_name(name: str) -> bool:
    return name.lower().endswith((".txt", ".csv", ".tsv"))


class Manifest:
    def __init__(
        self, source: Source | None, default: Session, date_order: str | None, encoding: str | None
    ) -> None:
        self._default, self._rows = default, dict[str, Session]()
        self._name = tables.name_of(source, "manifest")
        self._folder = os.path.dirname(self._name)
        if source is not None:
            usual = [name for names in _COLUMNS.values() for name in names]
            self._read(tables.read_table(source, usual, "manifest", encoding), date_order)

    @property
    def recordings(self) -> list[str]:
        return [self._located(name) for name in self._rows]

    def particulars(self, paths: list[str]) -> dict[str, Particulars]:
        """Each input's session. A row names a file by its path, or by the end of its path."""
        real, endings = defaultdict(list), defaultdict(list)
        for path in paths if self._rows else ():
            real[os.path.realpath(path)].append(path)
            parts = _folded(path).parts
            for ending in ("/".join(parts[start:]) for start in range(1, len(parts))):
                for name in {ending, os.path.splitext(ending)[0]}:
                    endings[name].append(path)
        rows: dict[str, str] = {}
        for name in self._rows:
            located = self._located(name)
            if os.path.isfile(located):
                matches = real[os.path.realpath(located)]
            elif len(matches := endings[str(_folded(name))]) > 1:
                both = " and ".join(map(printable, matches[:2]))
                raise InputError(self._name, f"{name!r} could be {both}: add its folder")
            elif not matches:
                _warn(f"{printable(self._name)}: {name!r} is not among the recordings")
            for path in matches:
                if self._rows[rows.setdefault(path, name)] != self._rows[name]:
                    raise InputError(self._name, f"{rows[path]!r} and {name!r} are one recording")
        checksums: dict[object, str | None] = {}
        found = {}
        for path in paths:
            if self._rows and path not in rows:
                _warn(f"{printable(path)}: not in the manifest")
            session = self._rows[rows[path]] if path in rows else self._default
            timeline = session.timeline
            known = timeline if isinstance(timeline, str) else id(timeline)
            if known not in checksums:
                checksums[known] = _checksum(timeline)
            found[path] = Particulars(session, vars(replace(session, timeline=checksums[known])))
        return found

    def _read(self, table: Table, date_order: str | None) -> None:
        recording = table.require("recording", _COLUMNS["recording"])
        rows = table.filled(recording).to_frame("recording")
        for role, usual in list(_COLUMNS.items())[1:]:
            if column := table.find(role, usual):
                timed = role in ("offset", "start", "end")
                values = seconds_of(table, column, date_order) if timed else table.text(column)
                rows = rows.with_columns(values.alias(role))
        for text in rows["crop"].drop_nulls().unique(maintain_order=True) if "crop" in rows else ():
            try:
                parse_crop(text)
            except OptionError:
                column = table.require("crop", _COLUMNS["crop"])
                cause = "is not left, top, width and height in pixels"
                raise table.error_at(rows["crop"] == text, column, cause) from None
        for row in table.one_each(rows, recording).iter_rows(named=True):
            given: dict[str, Any] = {k: v for k, v in row.items() if v is not None}
            for role, convert in (("timeline", self._located), ("crop", parse_crop)):
                if role in given:
                    given[role] = convert(given[role])
            name = given.pop("recording")
            self._rows[name] = replace(self._default, **given)

    def _located(self, name: str) -> str:
        """Paths start from the manifest's folder, and may have been written on Windows."""
        return os.path.abspath(os.path.join(self._folder, name.replace("\\", "/")))


def _folded(path: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/").casefold())


def _checksum(timeline: Source | None) -> str | None:
    if timeline is None:
        return None
    if isinstance(timeline, pl.DataFrame):
        return hashlib.sha256(timeline.write_ndjson().encode()).hexdigest()
    try:
        return hashlib.sha256(tables.read_bytes(timeline)).hexdigest()
    except InputError:
        return "unreadable"  # its recording will fail, and say why


def _warn(message: str) -> None:
    logging.getLogger("salfast").warning("%s", message)
