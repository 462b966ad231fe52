"""The little that planned skipping must know about H.264 and HEVC packets."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_START_CODE = re.compile(b"\0\0\1")


class Picture(NamedTuple):
    is_entry: bool
    """Whether all that is shown from here on decodes without earlier packets."""
    layer: int
    """The temporal layer; always 0 in H.264."""
    parameter_sets: bytes


def describe(packet: memoryview, hevc: bool, extradata: bytes | None) -> Picture:
    """Reads the units of a packet up to its first slice."""
    parameter_sets = b""
    for unit in _units(packet, hevc, extradata):
        if len(unit) < 2:
            continue
        if hevc:
            kind = unit[0] >> 1 & 63
            if kind < 32:
                return Picture(16 <= kind <= 21, (unit[1] & 7) - 1, parameter_sets)
        elif 1 <= (kind := unit[0] & 31) <= 5:
            # Only IDR: the other key frames of H.264 may be refreshed gradually or approximately.
            return Picture(kind == 5, 0, parameter_sets)
        if kind in ((32, 33, 34) if hevc else (7, 8)):
            parameter_sets += unit
    return Picture(False, 0, parameter_sets)


def _units(packet: memoryview, hevc: bool, extradata: bytes | None) -> Iterator[memoryview]:
    # MP4 and Matroska put a length before each unit, whose width is in the configuration record.
    field = 21 if hevc else 4
    if extradata and extradata[0] == 1 and len(extradata) > field:
        width, position = (extradata[field] & 3) + 1, 0
        while position < len(packet):
            start = position + width
            position = start + int.from_bytes(packet[position:start])
            yield packet[start:position]
    else:
        code = _START_CODE.search(packet)
        while code:
            start = code.end()
            # Parameter sets are short, and of a slice only the head is needed.
            following = _START_CODE.search(packet, start, start + 1024)
            yield packet[start : following.start() if following else start + 1024]
            code = following or _START_CODE.search(packet, start)
