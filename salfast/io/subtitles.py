"""Where sentences start, from SRT and WebVTT files."""

import itertools
import os
import re

from salfast.errors import InputError
from salfast.io import tables
from salfast.io.files import AnyPath

MAX_BYTES = 64 << 20
_STAMP = r"(?:(\d{1,4}):)?(\d\d?):(\d\d(?:[.,]\d+)?)"
_CUE = re.compile(rf"^{_STAMP} ?--> ?{_STAMP}.*\n?((?:(?!.*-->).+\n?)*)", re.MULTILINE)
_ENDS = re.compile(r"[.!?…。！？][\"'”’»)\s]*$")  # noqa: RUF001
_PAUSE_SECONDS = 1.5


def sentence_starts(path: AnyPath, encoding: str | None = None) -> list[float]:
    """The times of the cues that follow a full stop or a pause; without any full stop, of all."""
    text = tables.decode(os.fspath(path), tables.read_bytes(path, MAX_BYTES), encoding)
    text = "\n".join(" ".join(line.split()) for line in text.splitlines())
    cues = sorted(
        (
            _seconds(*cue[:3]),
            _seconds(*cue[3:6]),
            bool(_ENDS.search(re.sub(r"<[^<>]*>|\n\d+\n$", "", cue[6]))),
        )
        for cue in _CUE.findall(text)
    )
    if not cues:
        raise InputError(path, "no SRT or WebVTT cues were found")
    punctuated = any(closes for *_, closes in cues[:-1])
    return [cues[0][0]] + [
        start
        for (_, end, closes), (start, *_) in itertools.pairwise(cues)
        if closes or not punctuated or start - end >= _PAUSE_SECONDS
    ]


def _seconds(hours: str, minutes: str, seconds: str) -> float:
    return int(hours or 0) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))
