"""Clips in a form that browsers play."""

import os
import tempfile
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from salfast.classroom.collection import Span
from salfast.errors import InputError
from salfast.io.files import stat_input
from salfast.io.streams import frames_from, read_sound
from salfast.io.video.container import open_video
from salfast.kernels.outputs import replacing

#: By a container's suffix: its media type, and the video and audio codecs that all browsers play.
_MP4 = "video/mp4", {"h264"}, {"aac", "mp3", "mp3float"}
_PLAYED = {".mp4": _MP4, ".m4v": _MP4, ".webm": ("video/webm", {"vp8", "vp9"}, {"opus", "vorbis"})}
_HEIGHT, _RATE, _SOUND_RATE = 480, 15, 32_000
_KEPT = 40


def media_type(path: str) -> str | None:
    """If browsers play the file as it is, on our clock, and can seek in it."""
    stat_input(path)
    suffix = os.path.splitext(path)[1].lower()
    kind, videos, sounds = _PLAYED.get(suffix, (None, (), ()))
    with open_video(path, 1) as video:
        container, decoder = video.container, video.codec_context
        assert isinstance(container, av.container.InputContainer)
        audio = [stream.codec_context for stream in container.streams.audio]
        plays = (
            ("webm" if suffix == ".webm" else "mp4") in container.format.name
            and decoder.name in videos
            and decoder.pix_fmt in ("yuv420p", "yuvj420p")
            and all(sound and sound.name in sounds for sound in audio)
            and container.duration
            and abs((video.start_time or 0) * float(video.time_base or 0)) < 0.1
        )
    return kind if plays else None


def convert(path: str, start: float, end: float, target: Path, stop: threading.Event) -> None:
    """Writes a stretch as MP4, at no more than 480 lines and 15 frames a second."""
    pieces = list(read_sound(path, _SOUND_RATE, start, end))
    with (
        replacing(target) as draft,
        av.open(draft, "w", "mp4", options={"movflags": "faststart"}) as out,
    ):
        video = out.add_stream(
            "libx264", _RATE, options={"preset": "ultrafast", "crf": "27", "g": "30"}
        )
        audio = (
            out.add_stream("aac", _SOUND_RATE, layout="mono", options={"aac_coder": "fast"})
            if pieces
            else None
        )
        frames = frames_from(path, start, 2)
        shown, coming = next(frames), next(frames, None)
        scale = min(_HEIGHT / min(shown.luma.shape), 1)
        video.height, video.width = shape = [
            max(round(side * scale / 2), 1) * 2 for side in shown.luma.shape
        ]
        for index in range(max(round((end - start) * _RATE), 1)):
            if stop.is_set():
                raise InputError(path, "the server is stopping")
            while coming and coming.time <= start + index / _RATE + 1e-6:
                shown, coming = coming, next(frames, None)
            rgb = np.ascontiguousarray(shown.resized((shape[0], shape[1])))
            picture = av.VideoFrame.from_ndarray(rgb, "rgb24")
            picture.pts, picture.time_base = index, Fraction(1, _RATE)
            out.mux(video.encode(picture))
        out.mux(video.encode())
        if audio:
            sound = np.zeros((1, pieces[-1][0] + len(pieces[-1][1])), np.float32)
            for first, samples in pieces:
                sound[0, first : first + len(samples)] = samples
            whole = av.AudioFrame.from_ndarray(sound, "fltp", "mono")
            whole.sample_rate, whole.pts = _SOUND_RATE, 0
            out.mux([*audio.encode(whole), *audio.encode()])


class Converter:
    """Keeps the latest clips in a private temporary folder, so that no footage is left behind."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="salfast-", ignore_cleanup_errors=True)
        self._jobs: dict[Span, Future[None]] = {}
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._pool = ThreadPoolExecutor(4)

    def file(self, path: str, span: Span) -> Path:
        self._start(path, span).result()
        return self._path(span)

    def prepare(self, path: str, span: Span) -> None:
        """Converts a clip that is likely to be asked for next, unless another is under way."""
        with self._lock:
            busy = not all(job.done() for job in self._jobs.values())
        if not busy:
            self._start(path, span)

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown(cancel_futures=True)
        self._folder.cleanup()

    def _start(self, path: str, span: Span) -> Future[None]:
        with self._lock:
            job = self._jobs.pop(span, None)
            if job is None or (job.done() and job.exception()):
                job = self._pool.submit(
                    convert, path, span.start / 1000, span.end / 1000, self._path(span), self._stop
                )
            self._jobs[span] = job
            for old in [span for span, job in self._jobs.items() if job.done()][:-_KEPT]:
                del self._jobs[old]
                self._path(old).unlink(missing_ok=True)
            return job

    def _path(self, span: Span) -> Path:
        return Path(self._folder.name, f"{span.id}.mp4")
