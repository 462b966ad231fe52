"""Opening a recording and finding its video."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import av
from av.codec.hwaccel import HWAccel
from av.stream import Discard, Disposition
from av.video.stream import VideoStream

import salfast
from salfast.errors import InputError, cause_of
from salfast.io.video.integrity import indexed_length

#: What counts as a recording inside a folder. A file that is named directly can have any suffix.
SUFFIXES = {
    *(".3g2", ".3gp", ".asf", ".avi", ".dv", ".f4v", ".flv", ".gif", ".m2t", ".m2ts", ".m4v"),
    *(".mkv", ".mod", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".tod"),
    *(".ts", ".vob", ".webm", ".wmv", ".y4m"),
}
VERSIONS = {
    "salfast": salfast.__version__,
    "PyAV": av.__version__,
    "FFmpeg": av.ffmpeg_version_info,
}
MAX_PIXELS = 8192 * 8192
_SIZE_LIMIT = {"max_pixels": str(MAX_PIXELS)}

# FFmpeg also plays text, pictures, and lists of other files.
_TEXT = {"tty", "bin", "xbin", "adf", "idf"}
_PLAYLISTS = {"concat", "dash", "hls", "imf", "sdp"}
_COVER = Disposition.attached_pic | Disposition.timed_thumbnails
_PICTURE_CODECS = {"bmp", "mjpeg", "png", "webp"}


def decoders() -> dict[str, bool]:
    """Whether each common codec can be decoded."""
    names = {"H.264": "h264", "HEVC": "hevc", "VP8": "vp8", "VP9": "vp9", "AV1": "libdav1d"}
    names |= {"MPEG-4": "mpeg4", "MJPEG": "mjpeg", "ProRes": "prores", "GIF": "gif"}
    return {label: name in av.codecs_available for label, name in names.items()}


@contextmanager
def open_video(
    path: str, threads: int, accelerator: HWAccel | None = None
) -> Iterator[VideoStream]:
    """The main video stream of a file, ready to decode."""
    with _open(path, accelerator) as container:
        stream = _main_stream(path, container)
        for other in container.streams:
            if other.index != stream.index:
                other.discard = Discard.all
        decoder = stream.codec_context
        decoder.options = dict(_SIZE_LIMIT)
        decoder.thread_type = "AUTO"
        decoder.thread_count = min(threads, 16)  # FFmpeg advises against more
        yield stream


def _open(path: str, accelerator: HWAccel | None) -> av.container.InputContainer:
    source, protocols = os.path.abspath(path), "file"  # an absolute path is never taken for a URL
    length = indexed_length(path)
    if length == 0:
        raise InputError(path, "cut off or damaged: the MP4 index is missing, so no frame is found")
    if length:  # FFmpeg would refuse the whole file
        source, protocols = f"subfile,,start,0,end,{length},,:{source}", "file,subfile"
    # Guessed timestamps would hide that the real ones are missing.
    options = {"fflags": "-genpts", "protocol_whitelist": protocols, **_SIZE_LIMIT}
    try:
        return av.open(source, options=options, metadata_errors="replace", hwaccel=accelerator)
    except av.FFmpegError as error:
        cause = f"not a video, or its header is damaged ({cause_of(error)})"
        raise InputError(path, cause) from None


def _main_stream(path: str, container: av.container.InputContainer) -> VideoStream:
    kind = container.format.name
    if kind in _TEXT or kind in _PLAYLISTS:
        raise InputError(path, f"not a video, but {'text' if kind in _TEXT else 'a playlist'}")
    if kind == "image2" or kind.endswith("_pipe"):
        raise InputError(path, "not a video, but a still picture")
    streams = [stream for stream in container.streams.video if not stream.disposition & _COVER]
    if not streams:
        raise InputError(path, "audio only, no video" if container.streams.audio else "no video")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise InputError(path, "there is no decoder for its video codec")
    # Matroska can hold a cover as an ordinary track.
    stream = max(
        streams,
        key=lambda s: (s.codec_context.name not in _PICTURE_CODECS, s.width * s.height, -s.index),
    )
    if stream.width * stream.height > MAX_PIXELS:
        size = f"{stream.width}x{stream.height}"
        raise InputError(path, f"frames of {size} are over the limit of {MAX_PIXELS:,} pixels")
    return stream
