"""What the user says of each recording: participant, timeline, clock offset, task and crop."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from salfast.batch import Particulars
from salfast.batch.manifest import Manifest
from salfast.errors import InputError, OptionError
from salfast.io import browsing, tables
from salfast.io.tables import Source
from salfast.io.times import seconds_of

_COLUMNS = {
    "participant": [*browsing.PARTICIPANT, "id"],
    "timeline": "timeline, focus timeline, log, browsing log".split(", "),
    "offset": "offset, clock offset, offset s, offset ms, recording start".split(", "),
    "start": "start, task start, start time, start s, start ms, begin, from".split(", "),
    "end": "end, task end, end time, end s, end ms, stop, to".split(", "),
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


def read_sessions(
    source: Source | None, default: Session, date_order: str | None, encoding: str | None
) -> Manifest[Session]:
    manifest = Manifest(source, default, _COLUMNS, encoding)

    def session(given: dict[str, Any]) -> Session:
        converters: dict[str, Any] = {"timeline": manifest.located, "crop": parse_crop}
        return replace(
            default, **given | {k: f(given[k]) for k, f in converters.items() if k in given}
        )

    times = dict.fromkeys(["offset", "start", "end"], partial(seconds_of, date_order=date_order))
    manifest.parse(times, session)
    return manifest


def particulars(manifest: Manifest[Session], paths: list[str]) -> dict[str, Particulars]:
    checksums: dict[object, str | None] = {}
    found = {}
    for path, session in manifest.match(paths).items():
        known = session.timeline if isinstance(session.timeline, str) else id(session.timeline)
        if known not in checksums:
            checksums[known] = _checksum(session.timeline)
        found[path] = Particulars(session, vars(replace(session, timeline=checksums[known])))
    return found


def _checksum(timeline: Source | None) -> str | None:
    if timeline is None:
        return None
    if isinstance(timeline, pl.DataFrame):
        return hashlib.sha256(timeline.write_ndjson().encode()).hexdigest()
    try:
        return hashlib.sha256(tables.read_bytes(timeline)).hexdigest()
    except InputError:
        return "unreadable"  # its recording will fail, and say why
