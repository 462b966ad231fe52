"""Whether a container is all there.

FFmpeg's demuxers end quietly where a file was cut off, and Matroska's steps quietly over damage.
The sizes that the containers declare give both away, without decoding anything.
"""

import os
import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO, Literal

Condition = Literal["whole", "cut off", "damaged", "unknown"]


def condition_of(path: str, format_name: str) -> Condition:
    """The condition of a file that FFmpeg knows as `format_name`."""
    check = _CHECKS.get(format_name.split(",")[0])
    if check is None:
        return "unknown"
    with open(path, "rb") as file:
        return check(file, os.fstat(file.fileno()).st_size)


def indexed_length(path: str) -> int | None:
    """For an MP4 whose index is incomplete, the bytes before the missing part; otherwise None.

    That is 0 without the main index, and the start of the last fragment if that one's is cut.
    """
    with open(path, "rb") as file:
        if _read(file, 4, 4) != b"ftyp":
            return None
        size = os.fstat(file.fileno()).st_size
        boxes = list(_boxes(file, size))
    if not any(kind == b"moov" and end <= size for kind, end in boxes):
        return 0
    return boxes[-2][1] if boxes[-1][0] == b"moof" else None


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(max(position, 0))
    return file.read(count).ljust(count, b"\0")


def _broken(file: BinaryIO, size: int, head: bytes) -> Condition:
    """What it means that `head` is no header. A crash can leave reserved space as zeros."""
    unwritten = not any(head) and not any(_read(file, size - 64, 64))
    return "cut off" if unwritten else "damaged"


def _boxes(file: BinaryIO, size: int) -> Iterator[tuple[bytes, int]]:
    """The kind and declared end of each top-level MP4 box."""
    position = 0
    while position + 8 <= size:
        length, kind, long_length = struct.unpack(">I4sQ", _read(file, position, 16))
        length = {0: size - position, 1: long_length}.get(length, length)
        if length < 8:
            return
        position += length
        yield kind, position


def _mp4(file: BinaryIO, size: int) -> Condition:
    # Phones append trailers that are not boxes, so only the boxes of the recording count.
    boxes = [box for box in _boxes(file, size) if box[0] in (b"moov", b"moof", b"mdat")]
    return "cut off" if boxes and (boxes[-1][1] > size or boxes[-1][0] == b"moof") else "whole"


_LARGEST_FRAME = 1 << 26
_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
# The EBML header, and all that may stand directly in a segment or a cluster (RFC 9559).
_ELEMENTS = {
    *(0x1A45DFA3, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1043A770, 0x1254C367),
    *(0x1941A469, 0xEC, 0xBF, 0xE7, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF, 0x5854),
}


def _matroska(file: BinaryIO, size: int) -> Condition:
    position, declared, end, closed = 0, 0, size, False
    while position < end:
        head = _read(file, position, 18)
        # An element is an id and a length, each as wide as its leading zero bits say.
        id_width = 9 - head[0].bit_length()
        width = 9 - head[id_width].bit_length()
        element = int.from_bytes(head[:id_width])
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(head[id_width : id_width + width]) & unknown
        position += id_width + width
        if element in (_SEGMENT, _CLUSTER):
            if 0 < length < unknown:  # a browser leaves both open-ended
                declared = max(declared, position + length)
                if element == _SEGMENT:
                    end, closed = min(declared, size), True
        elif element in _ELEMENTS:
            position += length
        elif position <= size:
            return _broken(file, size, head)
    if declared > size or position <= end:
        return "cut off" if declared > size else "whole"
    # The last element overruns: by a frame or so if it was cut, or else its length is garbage.
    return "damaged" if closed or position - size > _LARGEST_FRAME else "cut off"


def _avi(file: BinaryIO, size: int) -> Condition:
    position = 0
    while (head := _read(file, position, 8)).startswith(b"RIFF"):
        length = int.from_bytes(head[4:], "little")
        if not length or position + 8 + length > size:  # written when the recording ends
            return "cut off"
        position += 8 + length + length % 2
    return "whole"


def _asf(file: BinaryIO, size: int) -> Condition:
    # The data object follows the header object. Each starts with a GUID and its length.
    data = int.from_bytes(_read(file, 16, 8), "little")
    length = int.from_bytes(_read(file, min(data, size) + 16, 8), "little")
    return "cut off" if data + length > size else "unknown"


def _flv(file: BinaryIO, size: int) -> Condition:
    # Each tag has a header of 11 bytes, and is followed by 4 that repeat its length.
    position = int.from_bytes(_read(file, 5, 4)) + 4
    while position < size:
        head = _read(file, position, 11)
        if head[0] & 31 not in (8, 9, 18):  # audio, video, script
            return _broken(file, size, head)
        position += 15 + int.from_bytes(head[1:4])
    if position == size:
        return "whole"
    length = int.from_bytes(_read(file, size - 4, 4))
    last = _read(file, size - 4 - length, 4)
    return "damaged" if length == 11 + int.from_bytes(last[1:]) else "cut off"


def _gif(file: BinaryIO, size: int) -> Condition:
    return "whole" if b"\0;" in _read(file, size - 16, 16) else "cut off"


def _transport_stream(file: BinaryIO, size: int) -> Condition:
    return "unknown" if any(size % packet == 0 for packet in (188, 192, 204)) else "cut off"


_CHECKS: dict[str, Callable[[BinaryIO, int], Condition]] = {
    "asf": _asf,
    "avi": _avi,
    "flv": _flv,
    "gif": _gif,
    "matroska": _matroska,
    "mov": _mp4,
    "mpegts": _transport_stream,
}
