import subprocess

import numpy as np
import pytest

from salfast.io import read_frames, streams
from salfast.io.streams import frames_from, read_sound

import clips

pytestmark = clips.needs_ffmpeg


def flash_and_beep(path, *options, sound_late=0.0):
    """Six seconds, white and loud from 3.0 to 3.4 s."""
    flash = "color=black:64x48:25:d=6,drawbox=c=white:t=fill:enable='between(t,2.99,3.39)'"
    at = 3 - sound_late
    beep = f"aevalsrc='sin(2000*t)*0.5*between(t,{at},{at + 0.4})':s=44100:d={6 - sound_late}"
    inputs = ["-f", "lavfi", "-i", flash, "-itsoffset", str(sound_late), "-f", "lavfi", "-i", beep]
    subprocess.run(["ffmpeg", "-v", "error", *inputs, "-g", "12", *options, path], check=True)
    return str(path)


def loud_times(path, *span):
    pieces = list(read_sound(path, 8000, *span))
    places = np.concatenate([first + np.arange(len(piece)) for first, piece in pieces])
    assert places[0] >= 0 and (np.diff(places) > 0).all()
    return places[abs(np.concatenate([piece for _, piece in pieces])) > 0.25] / 8000


@pytest.mark.parametrize(
    ("name", "options", "late"),
    [
        ("a.mp4", [], 0),
        ("a.mkv", [], 1.5),
        ("a.ts", ["-output_ts_offset", "500"], 0.7),
        ("a.mov", ["-c:a", "pcm_s16le", "-ac", "6"], 0),
    ],
)
def test_sound_and_picture_share_a_clock(tmp_path, name, options, late):
    path = flash_and_beep(tmp_path / name, *options, sound_late=late)
    flash = next(time for time, rgb in read_frames(path) if rgb.mean() > 128)
    assert loud_times(path)[[0, -1]] == pytest.approx([flash, flash + 0.4], abs=0.03)
    assert loud_times(path, 2.5, 3.2)[[0, -1]] == pytest.approx([flash - 2.5, 0.7], abs=0.03)


def test_joined_files(tmp_path):
    flash_and_beep(tmp_path / "a.ts")
    (path := tmp_path / "joined.ts").write_bytes((tmp_path / "a.ts").read_bytes() * 2)
    flash = next(time for time, rgb in read_frames(path) if time > 5 and rgb.mean() > 128)
    assert loud_times(str(path), 8)[0] + 8 == pytest.approx(flash, abs=0.06)
    assert next(f.time for f in frames_from(str(path), 8) if f.rgb.mean() > 128) == pytest.approx(
        flash
    )


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_late_start_reads_only_the_end(tmp_path, name, monkeypatch):
    path, packets, times = flash_and_beep(tmp_path / name), streams._packets, []

    def watched(stream, origin, start):
        for shift, packet in packets(stream, origin, -np.inf):
            times.extend([packet.pts * packet.time_base] if packet and start > 0 else [])
            yield shift, packet

    monkeypatch.setattr(streams, "_packets", watched)
    assert next(frames_from(path, 5)).time == pytest.approx(5)
    assert next(read_sound(path, 8000, 5))[0] == 0
    assert min(times) > 2


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
@pytest.mark.parametrize("start", [0, 1.5, 3.0, 3.7])
def test_frames_from(tmp_path, name, start):
    path = str(clips.write(tmp_path / name, clips.moving(100), options={"g": "10"}))
    plain = list(read_frames(path))
    first = max(index for index, (time, _) in enumerate(plain) if time <= start)
    np.testing.assert_array_equal(next(frames_from(path, start)).rgb, plain[first][1])
    assert sum(1 for _ in frames_from(path, start)) == len(plain) - first
    assert list(read_sound(path, 8000)) == []
