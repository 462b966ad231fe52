"""Small simulated recordings, and a plain decode to compare readers with."""

import json
import os
import shutil
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffprobe"), reason="FFmpeg is not installed")


def moving(count, height=64, width=96, seed=0):
    """RGB frames that all differ: a smooth texture that drifts, under a square that crosses it."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    waves = rng.uniform(0.05, 0.3, (3, 2))
    for i in range(count):
        planes = [128 + 100 * np.sin(a * (x + i) + b * y) for a, b in waves]
        frame = np.stack(planes, axis=-1).astype(np.uint8)
        frame[8:24, 3 * i % width :][:, :16] = (i * 37) % 256
        yield frame


def flat(colour, height=64, width=96):
    return np.full((height, width, 3), colour, np.uint8)


def write(
    path,
    frames,
    codec="libx264",
    *,
    rate=25,
    times=None,
    pix_fmt="yuv420p",
    options=None,
    muxer=None,
    prepare=None,
    convert=None,
):
    """Encodes RGB frames at a constant rate, or at `times` in milliseconds."""
    frames = list(frames)
    unit = Fraction(1, 1000) if times else 1 / Fraction(rate)
    options = dict(options or {})
    if codec == "libx264":
        options.setdefault("mbtree", "0")  # with it, the bytes differ from run to run
    if codec == "libx265":
        options["x265-params"] = "log-level=none:" + options.get("x265-params", "")
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=rate, options=options)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pix_fmt
        stream.codec_context.time_base = unit
        stream.codec_context.thread_count = 1
        if prepare:
            prepare(stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            if convert:
                frame = frame.reformat(format=pix_fmt, **convert)
            frame.pts, frame.time_base = times[index] if times else index, unit
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if codec == "libsvtav1" and hasattr(os, "sched_setscheduler"):
        # Run as root, that encoder leaves its caller at real-time priority, starving other threads.
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return path


def decode(path):
    """Every frame as (exact seconds since the first, RGB), the plain way."""
    with av.open(str(path)) as container:
        frames = [
            (frame.pts * Fraction(frame.time_base), frame.to_ndarray(format="rgb24", threads=1))
            for frame in container.decode(video=0)
        ]
    return [(time - frames[0][0], rgb) for time, rgb in frames]


def sample(frames, fps):
    """The definition of sampling: at each k / fps, the last frame that is not later."""
    times = [k / Fraction(fps) for k in range(int(frames[-1][0] * Fraction(fps)) + 1)]
    return [(time, [rgb for shown, rgb in frames if shown <= time][-1]) for time in times]


def assert_same_frames(got, expected):
    got = list(got)
    assert [time for time, _ in got] == [float(time) for time, _ in expected]
    wrong = [a for (a, x), (_, y) in zip(got, expected, strict=True) if not np.array_equal(x, y)]
    assert wrong == []


def ffmpeg(*arguments):
    command = ["ffmpeg", "-nostdin", "-y", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def ffprobe_times(path):
    """Frame times since the first frame; None where ffprobe has none."""
    command = "ffprobe -v error -select_streams V:0 -of json -show_entries"
    found = subprocess.run(
        [*command.split(), "frame=best_effort_timestamp_time", path],
        check=True,
        capture_output=True,
    )
    times = [f.get("best_effort_timestamp_time") for f in json.loads(found.stdout)["frames"]]
    return [time and float(time) - float(times[0]) for time in times]


def cut(path, share):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    return path


def scramble(path, share=0.5, length=600):
    data = bytearray(path.read_bytes())
    start = int(len(data) * share)
    data[start : start + length] = np.random.default_rng(1).bytes(length)
    path.write_bytes(data)
    return path
