"""A recording in stretches of ten minutes, which can be read in a row or each by itself."""

import itertools
import math
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np

from salfast.errors import InputError
from salfast.io.video.container import open_video
from salfast.io.video.frame import Frame
from salfast.io.video.recording import Recording

SECONDS = 600
# These have an index, and their clocks cannot restart.
SEEKABLE = ("mov,mp4", "matroska")


class Header(NamedTuple):
    """What a file says of itself, which may be wrong."""

    seconds: float
    pixel_rate: float
    seekable: bool


@dataclass
class Stretch:
    number: int
    lead: list[Frame]
    """The frames just before it."""
    frames: Iterator[Frame]
    """At least one."""
    first_shape: tuple[int, ...]
    """Of the recording's first frame."""


def header(path: str) -> Header | None:
    try:
        with open_video(path, 1) as stream:
            container = stream.container
            assert isinstance(container, av.container.InputContainer)
            seconds = (container.duration or 0) / av.time_base
            rate = min(float(stream.average_rate or 30), 240)
            seekable = container.format.name.startswith(SEEKABLE)
            return (
                Header(seconds, stream.width * stream.height * rate, seekable)
                if 0 < seconds < 1e7
                else None
            )
    except (InputError, OSError):
        return None


def in_a_row(recording: Recording, lead: int) -> Iterator[Stretch]:
    recent: deque[Frame] = deque(maxlen=lead)
    shape: tuple[int, ...] = ()
    for number, frames in itertools.groupby(recording, lambda frame: int(frame.time // SECONDS)):
        first = next(rest := iter(frames))
        shape = shape or first.shape
        yield Stretch(number, list(recent), _noting(itertools.chain([first], rest), recent), shape)


class Alone:
    """One stretch, decoded from the key frame before it. Iterating gives it, unless it is empty.

    `joints` then identify the frame before it and its last, so that neighbours can be checked.
    """

    def __init__(
        self, recording: Recording, number: int, lead: int, start: float, end: float
    ) -> None:
        self._recording, self._number, self._lead, self._span = (
            recording,
            number,
            lead,
            (start, end),
        )
        self.joints: list[tuple[float, int] | None] = []

    def __iter__(self) -> Iterator[Stretch]:
        (start, end), recent = self._span, deque[Frame](maxlen=self._lead)
        frames = itertools.takewhile(
            lambda f: f.time < end, self._recording.near(start, self._lead)
        )
        first = None
        for frame in frames:
            if frame.time >= start:
                first = frame
                break
            recent.append(frame)
        self.joints.append(_fingerprint(recent))
        if first:
            own = _noting(itertools.chain([first], frames), recent)
            yield Stretch(self._number, list(recent), own, self._recording.first_shape)
        self.joints.append(_fingerprint(recent))


def span(number: int, count: int) -> tuple[float, float]:
    """The last of `count` stretches is open, since a file may be longer than it says."""
    return number * SECONDS, (number + 1) * SECONDS if number + 1 < count else math.inf


def _noting(frames: Iterable[Frame], recent: deque[Frame]) -> Iterator[Frame]:
    for frame in frames:
        recent.append(frame)
        yield frame


def _fingerprint(recent: deque[Frame]) -> tuple[float, int] | None:
    return (
        (recent[-1].time, zlib.crc32(np.ascontiguousarray(recent[-1].luma).data))
        if recent
        else None
    )
