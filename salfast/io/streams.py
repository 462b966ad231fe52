"""Sound, and stretches of video, on the clock of `read_frames`: zero is the first frame shown."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.stream import Discard
from av.video.frame import VideoFrame
from av.video.stream import VideoStream
from numpy.typing import NDArray

from salfast.errors import InputError
from salfast.io.video.container import open_video
from salfast.io.video.frame import Frame, Layout
from salfast.io.video.stretches import SEEKABLE

Sound = NDArray[np.float32]
#: Timestamps may be off by this many seconds before sound counts as having a gap.
_JITTER = 0.06
_LEAD = 1.0  # decoding starts this early, since frames are stored out of order


def read_sound(
    path: str, rate: int, start: float = 0, end: float = math.inf
) -> Iterator[tuple[int, Sound]]:
    """Pieces of mono sound, each with the number of its first sample, counted from `start`.

    Pieces never overlap. Where the recording has no sound, or its sound is damaged, there is none.
    """
    with open_video(path, 1) as video:
        origin = _origin(path, video)
    with open_video(path, 1) as video:
        assert isinstance(video.container, av.container.InputContainer)
        stream: Any = video.container.streams.best("audio")
        if stream is None or stream.codec_context is None:
            return
        _seek(video, origin, start)
        video.discard, stream.discard = Discard.all, Discard.default
        length = (end - start) * rate
        resampler, form, position, written = None, None, -math.inf, 0
        for shift, packet in _packets(stream, origin, start):
            try:
                frames = stream.codec_context.decode(packet)
            except av.FFmpegError:
                continue
            for frame in frames:
                if resampler is None or form != (frame.format.name, frame.layout.name, frame.rate):
                    form = frame.format.name, frame.layout.name, frame.rate
                    resampler = av.AudioResampler("fltp", "mono", rate)
                if frame.time is not None:
                    stated = round((frame.time + shift - start) * rate)
                    position = stated if abs(stated - position) > _JITTER * rate else position
                frame.pts = None
                for piece in resampler.resample(frame):
                    first = int(max(position, -(2**53)))
                    position, skip = position + piece.samples, max(written - first, 0)
                    samples = piece.to_ndarray()[0, skip : int(np.clip(length - first, 0, 2**31))]
                    if len(samples):
                        written = first + skip + len(samples)
                        yield first + skip, np.nan_to_num(samples).clip(-1, 1)
            if position >= length:
                return


def frames_from(path: str, start: float, threads: int = 1) -> Iterator[Frame]:
    """The frames from the one on screen at `start`. What comes well before it is not decoded."""
    with open_video(path, 1) as stream:
        origin = _origin(path, stream)
    with open_video(path, threads) as stream:
        _seek(stream, origin, start)
        held: Frame | None = None
        layout, known = None, None
        for shift, packet in _packets(stream, origin, start):
            stamp = None if packet is None else packet.pts
            early = (
                stamp is not None and float(stamp * (stream.time_base or 0)) + shift < start - _LEAD
            )
            # Only where frames are evenly spaced is an early one sure not to be the one on screen.
            spare = (
                early
                and stream.codec_context.name == "h264"
                and stream.average_rate == stream.base_rate
                and (stream.base_rate or 0) > 4
            )
            stream.codec_context.skip_frame = "NONREF" if spare else "DEFAULT"
            with contextlib.suppress(av.FFmpegError):
                for picture in stream.codec_context.decode(packet):
                    key = picture.width, picture.height, picture.format.name
                    if layout is None or key != known:
                        layout, known = Layout(picture, threads), key
                    time = _stamp(picture, stream)
                    if held and (time is None or time + shift < held.time):
                        time = held.time - shift
                    frame = Frame((time or 0) + shift, picture, layout)
                    if held and frame.time > start + 1e-6:
                        yield held
                    held = frame
        if held:
            yield held


def effort(path: str, times: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each time, about the seconds of video that `frames_from` decodes to get there."""
    with open_video(path, 1) as stream:
        keys = [
            shift + float(packet.dts * packet.time_base)
            for shift, packet in _packets(stream, 0, -math.inf)
            if packet is not None and packet.is_keyframe and packet.dts is not None
        ]
    starts = np.subtract(keys or [0], min(keys, default=0))
    return np.asarray(times - starts[(np.searchsorted(starts, times - _LEAD) - 1).clip(0)])


def _stamp(picture: VideoFrame, stream: VideoStream) -> float | None:
    # AVI has only the decoding clock, which a decoder hands on in the order of showing.
    by_decoding = picture.pts is None or stream.container.format.name == "avi"
    ticks = picture.dts if by_decoding else picture.pts
    return None if ticks is None else float(ticks * (stream.time_base or 1))


def _origin(path: str, stream: VideoStream) -> float:
    for _, packet in _packets(stream, 0, -math.inf):
        with contextlib.suppress(av.FFmpegError):
            for picture in stream.codec_context.decode(packet):
                return _stamp(picture, stream) or 0
    raise InputError(path, "damaged: no frame can be decoded")


def _seek(video: VideoStream, origin: float, start: float) -> None:
    """Skips ahead in a file with an index. Past its stated end, the clock may have restarted."""
    container = video.container
    assert isinstance(container, av.container.InputContainer)
    time, length = start - 2 * _LEAD, (container.duration or 0) / av.time_base
    if container.format.name.startswith(SEEKABLE) and video.time_base and 0 < time < length:
        with contextlib.suppress(av.FFmpegError):
            container.seek(int((origin + time) / video.time_base), stream=video)


def _packets(stream: Any, origin: float, start: float) -> Iterator[tuple[float, Any]]:
    """From a key frame well before `start`, each with what to add to its times; then None."""
    shift, last, gap = -origin, None, 0.0
    waiting: list[tuple[float, Any]] = []
    with contextlib.suppress(av.FFmpegError):  # a flaw is reported by the pass over the video
        for packet in stream.container.demux(stream):
            if not packet.size:
                continue
            if (ticks := packet.pts if packet.dts is None else packet.dts) is not None:
                now = float(ticks * stream.time_base)
                if last is not None and now < last - 1:  # the clock restarted, as in joined files
                    shift += last + gap - now
                elif last is not None:
                    gap = max(now - last, 0)
                last = now
            early = last is not None and last + shift < start - _LEAD
            if early and packet.is_keyframe:
                waiting.clear()
            waiting.append((shift, packet))
            if not early:
                yield from waiting
                waiting.clear()
    yield from waiting
    yield shift, None
