"""The frames of a recording: all of them, or a fixed number a second."""

import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from typing import Literal

import av
import numpy as np
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from salfast import kernels
from salfast.errors import InputError, OptionError, SalfastWarning, cause_of, printable
from salfast.io.files import AnyPath, stat_input
from salfast.io.video import nvdec, skipping, timing
from salfast.io.video.container import open_video
from salfast.io.video.frame import Frame, Layout, Pixels
from salfast.io.video.integrity import Condition, condition_of
from salfast.kernels.device import cuda_ordinal

# Frames are stored out of order, and those that open a group may lack what they refer to.
_SEEK_EARLY = 2


def read_frames(
    path: AnyPath,
    fps: float | Fraction | None = None,
    *,
    threads: int | None = None,
    keep_damaged: bool = False,
) -> Iterator[tuple[float, Pixels]]:
    """Yield (seconds, RGB uint8 array of (h, w, 3)), upright. The arrays are the caller's to keep.

    Times count from the first frame shown. With `fps`, sample k is the frame on screen at k / fps,
    and is yielded with that time, for every such time up to the last frame's.

    A recording that is cut off yields the frames that it has, and then a `SalfastWarning`. Damage
    elsewhere is an `InputError`; with `keep_damaged`, it is treated like being cut off.
    """
    recording = Recording(path, fps, threads=threads, keep_damaged=keep_damaged)

    def frames() -> Iterator[tuple[float, Pixels]]:
        for frame in recording:
            yield frame.time, np.ascontiguousarray(frame.rgb)
        if recording.flaw:
            warnings.warn(f"{printable(recording.path)}: {recording.flaw}", SalfastWarning, 2)

    return frames()


class Recording:
    """What `read_frames` reads, as an iterable of `Frame`s that convert nothing unasked.

    With a GPU as `device`, NVDEC decodes it there. If it cannot, the CPU does, and the logger
    "salfast" is told why.
    """

    condition: Literal["whole", "cut off", "damaged"] = "whole"
    """Known once the last frame has been read."""
    codec: str = ""
    first_shape: tuple[int, ...] = ()

    def __init__(
        self,
        path: AnyPath,
        fps: float | Fraction | None = None,
        *,
        threads: int | None = None,
        keep_damaged: bool = False,
        device: str | None = None,
    ) -> None:
        self.path = os.fspath(path)
        self._fps = timing.sampling_rate(fps)
        self._threads = kernels.default_threads() if threads is None else threads
        if self._threads < 1:
            raise OptionError(f"threads: expected at least 1, got {threads}")
        self._keep_damaged = keep_damaged
        self._size = stat_input(path).st_size
        self._packet: av.Packet[VideoStream] | None = None
        self._ticks, self._time_base = 0, Fraction(1)
        self._gpu = None if cuda_ordinal(device, kernels=True) is None else device

    @property
    def last_time(self) -> float:
        """The time of the latest frame decoded; in the end, of the last frame, sampled or not."""
        return float(self._ticks * self._time_base)

    @property
    def progress(self) -> float:
        """The share of the file that has been read. Unlike a duration, every file has a size."""
        position = None if self._packet is None else self._packet.pos
        return min((position or 0) / self._size, 1.0)

    @property
    def flaw(self) -> str | None:
        """What to tell the user if the recording is not whole."""
        return {
            "whole": None,
            "cut off": f"cut off; its frames up to {self.last_time:.1f} s were read",
            "damaged": "damaged; the frames that decode were read, and some may be smeared",
        }[self.condition]

    def __iter__(self) -> Iterator[Frame]:
        return self._read(None)

    def near(self, time: float, lead: int = 0) -> Iterator[Frame]:
        """The frames from a key frame that is at least `lead` of them before `time`.

        It needs a container with an index, and timestamps in order. This also sets `first_shape`.
        """
        first = next(iter(Recording(self.path, threads=1)))
        self.first_shape = first.shape
        if first.stamp is None:
            raise InputError(self.path, "its frames have no timestamps")
        early = time - _SEEK_EARLY - (lead / float(self._fps) if self._fps else 0)
        return self._read((first.stamp, early))

    def _read(self, seek: tuple[int, float] | None) -> Iterator[Frame]:
        self.condition = "whole"
        try:
            if self._gpu and (why := nvdec.obstacle(self.path, self._gpu)):
                note = "%s: decoded and measured on the CPU, since %s"
                logging.getLogger("salfast").warning(note, printable(self.path), why)
                self._gpu = None
            given = 0  # the number of the next sample
            if self._fps is not None:
                try:
                    for frame in self._frames(seek, planned=True):
                        yield frame
                        given = round(frame.time * self._fps) + 1
                    return
                except skipping.PlanFailed:
                    pass
            yield from self._frames(seek, planned=False, start=given)
        except timing.TimingError as error:
            raise InputError(self.path, str(error)) from None
        except (OSError, av.FFmpegError) as error:
            raise InputError(self.path, cause_of(error)) from None

    def _frames(
        self, seek: tuple[int, float] | None, planned: bool, start: int = 0
    ) -> Iterator[Frame]:
        gpu = self._gpu
        with (
            nvdec.opened(self.path, gpu) if gpu else open_video(self.path, self._threads) as stream
        ):
            decoder = stream.codec_context
            self.codec = decoder.codec.canonical_name
            self._time_base = time_base = Fraction(stream.time_base or 1)
            found = condition_of(self.path, stream.container.format.name)
            if found == "damaged":
                self._damaged("the container is broken part of the way through")
            elif found == "cut off":
                self.condition = found

            origin = seek[0] if seek else None
            if seek and seek[1] > 0:
                assert isinstance(stream.container, av.container.InputContainer)
                stream.container.seek(seek[0] + int(seek[1] / time_base), stream=stream)
            packets = self._packets(stream, found)
            if planned and self._fps and decoder.name in skipping.DECODERS:
                timed = skipping.decode_planned(decoder, packets, time_base * self._fps, origin)
            elif origin is not None:
                timed = timing.as_stamped(self._decode_all(stream, packets, found), origin)
            else:
                timed = timing.in_time(self._decode_all(stream, packets, found), time_base)
            timed, unit = self._noting_time(timed), time_base
            if self._fps:
                timed, unit = timing.samples(timed, time_base, self._fps), 1 / self._fps

            numerator, denominator = unit.as_integer_ratio()
            layout, known = None, None
            for count, picture in ((n, nvdec.settled(p)) for n, p in timed) if gpu else timed:
                if count < start:
                    continue
                key = picture.width, picture.height, picture.format.name, picture.color_range
                if key != known or layout is None:
                    layout, known = self._layout(picture), key
                yield layout.frame(count * numerator / denominator, picture)
            if layout is None and not start:
                cut = "cut off before its first frame" if self.condition == "cut off" else None
                raise InputError(self.path, cut or "damaged: no frame can be decoded")

    def _layout(self, picture: VideoFrame) -> Layout:
        if self._gpu and picture.format.name == "cuda":
            return nvdec.GpuLayout(picture, self._threads, self._gpu)
        return Layout(picture, self._threads)

    def _noting_time(self, timed: Iterable[timing.Timed]) -> Iterator[timing.Timed]:
        for item in timed:
            self._ticks = item[0]
            yield item

    def _packets(self, stream: VideoStream, found: Condition) -> Iterator["av.Packet[VideoStream]"]:
        """The stream's packets, less a last one that is incomplete."""
        assert isinstance(stream.container, av.container.InputContainer)
        held = None
        try:
            for packet in stream.container.demux(stream):
                if packet.size:
                    if held is not None:
                        yield held
                    self._packet = held = packet
        except av.FFmpegError as error:
            if isinstance(error, OSError) and found != "cut off":
                raise
            if found != "cut off":
                self._damaged(f"it cannot be read on ({cause_of(error)})")
        if held is not None:
            # These two do not say how long a packet should have been.
            doubtful = found == "cut off" and stream.container.format.name in ("mpegts", "gif")
            if held.is_corrupt or doubtful:
                self._cut_off()
            else:
                yield held

    def _decode_all(
        self, stream: VideoStream, packets: Iterable["av.Packet[VideoStream]"], found: Condition
    ) -> Iterator[VideoFrame]:
        decode = stream.codec_context.decode
        started = False  # a capture may begin between key frames, with packets that cannot decode

        def fault(packet: "av.Packet[VideoStream] | None", cause: str) -> None:
            if found != "whole" and (packet is None or packet is self._packet):  # at the very end
                self._cut_off()
            elif started:
                self._damaged(cause)

        for packet in chain(packets, [None]):
            started = started or packet is None or packet.is_keyframe
            try:
                pictures = decode(packet)
            except av.FFmpegError as error:
                fault(packet, f"a frame cannot be decoded ({cause_of(error)})")
                continue
            for picture in pictures:
                if picture.is_corrupt:
                    fault(packet, "a frame is corrupt")
                else:
                    yield picture

    def _cut_off(self) -> None:
        if self.condition == "whole":
            self.condition = "cut off"

    def _damaged(self, cause: str) -> None:
        if not self._keep_damaged:
            where = f" after {self.last_time:.1f} s" if self._ticks else ""
            raise InputError(self.path, f"damaged{where}: {cause}; --keep-damaged reads the rest")
        self.condition = "damaged"
