"""The recordings to race on: simulated ones, made once, and real ones if SALFAST_DATA is set."""

import os
from pathlib import Path

import av
import pytest

from salfast.scan import simulate

CACHE = Path("build/bench/inputs").resolve()
SIMULATED = {
    "screen 1280x800": lambda: simulate.screen(60),
    "lecture 1280x720": lambda: simulate.lecture(60),
    "camera 1920x1080": lambda: simulate.camera(12),
}
# Each is repeated, without re-encoding, until decoding it takes a second or two.
REAL = {
    "real screen 2732x1536": ("wikipedia_chrome.mp4", 2),
    "real lecture 480x270": ("lecture_input_5.mp4", 8),
    "real camera 768x432": ("one-by-one-person-detection.mp4", 3),
}
RECORDINGS = [*SIMULATED, *REAL]


def recording(name):
    path = CACHE / f"{name.replace(' ', '-')}.mp4"
    if name in REAL and not os.environ.get("SALFAST_DATA"):
        pytest.skip("SALFAST_DATA is not set")
    if not path.exists():
        if name in REAL:
            repeat(Path(os.environ["SALFAST_DATA"], "video", REAL[name][0]), path, REAL[name][1])
        else:  # a camera keeps its noise, at some megabits a second
            simulate.encode(path, SIMULATED[name](), crf="18" if "camera" in name else "23")
    return path


def repeat(source, path, times):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(source, options={"ignore_editlist": "1"}) as short:
        stream = short.streams.video[0]
        packets = [(p, bytes(p)) for p in short.demux(stream) if p.size]
        span = sum(packet.duration for packet, _ in packets)
        with av.open(path.with_suffix(".part"), "w", format="mp4") as long:
            target = long.add_stream_from_template(stream)
            for offset in range(0, times * span, span):
                for packet, content in packets:
                    copy = av.Packet(content)
                    copy.pts, copy.dts = packet.pts + offset, packet.dts + offset
                    copy.time_base, copy.duration = packet.time_base, packet.duration
                    copy.is_keyframe, copy.stream = packet.is_keyframe, target
                    long.mux(copy)
    path.with_suffix(".part").replace(path)
