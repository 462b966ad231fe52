"""Planned skipping gives, frame for frame, what a full decode gives."""

from fractions import Fraction

import av
import numpy as np
import pytest

from salfast import io
from salfast.io.video import recording, skipping, timing

import clips


def x264(params, suffix="mp4", **more):
    return suffix, "libx264", {"options": {"x264-params": f"scenecut=0:{params}"}, **more}


def x265(params, suffix="mp4"):
    return suffix, "libx265", {"options": {"x265-params": f"scenecut=0:{params}"}}


def vpx(codec, **options):
    return "webm", codec, {"options": {"g": "30", "cpu-used": "4", **options}}


UNEVEN = np.cumsum(np.random.default_rng(0).choice([7, 20, 33, 40, 700], 130)).tolist()
PYRAMID = "keyint=30:bframes=3:b-adapt=0"
STREAMS = {
    "h264 pyramid": x264(PYRAMID),
    "h264 strict pyramid": x264(f"{PYRAMID}:b-pyramid=strict"),
    "h264 flat B": x264(f"{PYRAMID}:b-pyramid=none"),
    "h264 16 B, 16 references": x264("keyint=60:bframes=16:b-adapt=0:ref=16"),
    "h264 temporal direct": x264(f"{PYRAMID}:direct=temporal:weightp=2"),
    "h264 no B": x264("keyint=30:bframes=0:cabac=0"),
    "h264 one group": x264("keyint=infinite:bframes=3:b-adapt=0"),
    "h264 open groups": x264(f"{PYRAMID}:open-gop=1"),
    "h264 intra refresh": x264("keyint=30:intra-refresh=1:bframes=2:b-adapt=0"),
    "h264 all intra": x264("keyint=1"),
    "h264 slices": x264(f"{PYRAMID}:slices=3"),
    "h264 10-bit 4:4:4": x264(PYRAMID, pix_fmt="yuv444p10le"),
    "h264 variable rate": x264(PYRAMID, times=UNEVEN),
    "h264 Matroska": x264(PYRAMID, "mkv"),
    "h264 transport stream": x264(PYRAMID, "ts"),
    "h264 FLV": x264(PYRAMID, "flv"),
    "h264 fragmented": x264(PYRAMID, muxer={"movflags": "frag_keyframe+empty_moov"}),
    "hevc open groups": x265(f"{PYRAMID}:open-gop=1"),
    "hevc closed groups": x265(f"{PYRAMID}:open-gop=0"),
    "hevc decodable leading": x265(f"{PYRAMID}:min-keyint=30:open-gop=0:radl=2"),
    "hevc no B": x265("keyint=30:bframes=0"),
    "hevc two layers": x265(f"{PYRAMID}:temporal-layers=2"),
    "hevc three layers": x265(f"{PYRAMID}:temporal-layers=3"),
    "hevc transport stream": x265(PYRAMID, "ts"),
    "vp8": vpx("libvpx"),
    "vp8 error resilient": vpx("libvpx", **{"error-resilient": "default"}),
    "vp9": vpx("libvpx-vp9", **{"auto-alt-ref": "0"}),
    "vp9 hidden frames": vpx("libvpx-vp9", **{"auto-alt-ref": "6", "lag-in-frames": "25"}),
    "av1": ("mp4", "libsvtav1", {"options": {"g": "32", "preset": "10"}}),
    "av1 WebM": ("webm", "libsvtav1", {"options": {"g": "32", "preset": "10"}}),
    "mjpeg": ("avi", "mjpeg", {"pix_fmt": "yuvj420p"}),
    "prores": ("mov", "prores", {"pix_fmt": "yuv422p10le"}),
}
RATES = [Fraction(1, 4), Fraction(2, 5), Fraction(5, 6), 1, Fraction(17, 20), 3, 7, 25, 60]


def encode(folder, suffix, codec, more):
    return clips.write(folder / f"clip.{suffix}", clips.moving(130), codec, **more)


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.setattr(timing, "in_time", lambda *_: pytest.fail("fell back to a full decode"))


def check(path, rates=RATES):
    every = clips.decode(path)
    for fps in rates:
        for threads in (1, 3):
            got = io.read_frames(path, fps, threads=threads)
            clips.assert_same_frames(got, clips.sample(every, fps))


@pytest.mark.parametrize("name", STREAMS)
def test_equals_a_full_decode(tmp_path, no_fallback, name):
    check(encode(tmp_path, *STREAMS[name]))


def test_every_decoder_that_skips_is_covered(tmp_path):
    one_each = {stream[1]: stream for stream in STREAMS.values()}
    used = set()
    for stream in one_each.values():
        with av.open(encode(tmp_path, *stream)) as container:
            used.add(container.streams.video[0].codec_context.name)
    assert used == skipping.DECODERS


@pytest.mark.parametrize(
    ("name", "most"), [("h264 pyramid", 45), ("hevc open groups", 60), ("vp9", 85), ("mjpeg", 12)]
)
def test_it_does_skip(tmp_path, monkeypatch, name, most):
    decoded, follow = [], skipping._follow_plan
    monkeypatch.setattr(
        skipping, "_follow_plan", lambda *a: (decoded.append(1) or p for p in follow(*a))
    )
    assert len(list(io.read_frames(encode(tmp_path, *STREAMS[name]), 0.5))) == 3
    assert 3 <= len(decoded) <= most


def test_a_group_too_long_to_hold(tmp_path, monkeypatch, no_fallback):
    monkeypatch.setattr(skipping, "_MAX_PACKETS", 7)
    check(encode(tmp_path, *STREAMS["h264 pyramid"]))
    check(encode(tmp_path, *STREAMS["hevc open groups"]))


def test_size_changes_in_a_group_that_nobody_needs(tmp_path, no_fallback):
    parts = [
        clips.write(
            tmp_path / f"{index}.ts",
            clips.moving(50, height, 96),
            times=[2000 * index + 40 * i for i in range(50)],
            options={"g": "10", "bf": "0"},
        ).read_bytes()
        for index, height in enumerate((64, 48, 80))
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    check(tmp_path / "joined.ts", [Fraction(1, 5), Fraction(2, 7), 1])


@pytest.mark.parametrize(
    "stream",
    [
        x264(f"{PYRAMID}:interlaced=1"),
        ("mp4", "mpeg4", {"options": {"bf": "2"}}),
        ("ts", "mpeg2video", {"options": {"bf": "2"}}),
        ("gif", "gif", {"pix_fmt": "rgb8"}),
    ],
    ids=["interlaced", "mpeg4", "mpeg2", "gif"],
)
def test_other_streams_are_decoded_in_full(tmp_path, stream):
    check(encode(tmp_path, *stream), [1, 7])


@clips.needs_ffmpeg
def test_vp8_with_hidden_frames_in_packets_of_their_own(tmp_path):
    source = encode(tmp_path, *STREAMS["h264 no B"])
    options = ["-c:v", "libvpx", "-auto-alt-ref", 1, "-lag-in-frames", 16, "-g", 40]
    options += ["-passlogfile", tmp_path / "log"]
    for turn in (1, 2):
        clips.ffmpeg("-i", source, *options, "-pass", turn, tmp_path / "hidden.webm")
    with av.open(tmp_path / "hidden.webm") as container:
        assert sum(packet.size > 0 for packet in container.demux()) > 130
    check(tmp_path / "hidden.webm")


@clips.needs_ffmpeg
@pytest.mark.parametrize("name", ["h264 pyramid", "h264 open groups", "hevc open groups"])
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_trimmed_without_re_encoding(tmp_path, name, suffix):
    trimmed = tmp_path / f"trimmed.{suffix}"
    clips.ffmpeg("-ss", 1.7, "-i", encode(tmp_path, *STREAMS[name]), "-c", "copy", trimmed)
    check(trimmed)


def test_a_plan_that_fails_halfway_repeats_and_loses_nothing(tmp_path, monkeypatch):
    follow = skipping._follow_plan

    def losing(*arguments):
        return (p for p in follow(*arguments) if p.time != 3.0)

    monkeypatch.setattr(skipping, "_follow_plan", losing)
    full, decode_all = [], recording.Recording._decode_all
    monkeypatch.setattr(
        recording.Recording, "_decode_all", lambda *a: full.append(1) or decode_all(*a)
    )
    check(encode(tmp_path, *STREAMS["h264 pyramid"]), [1])
    assert full


def test_real_recordings(real_recordings):
    for path in real_recordings:
        every = [(f.time, hash(f.luma.tobytes())) for f in io.Recording(path)]
        times = np.array([time for time, _ in every])
        for fps in (0.2, 1):
            wanted = np.arange(int(times[-1] * fps) + 1) / fps
            expected = [every[i][1] for i in np.searchsorted(times, wanted + 1e-9) - 1]
            assert [hash(f.luma.tobytes()) for f in io.Recording(path, fps)] == expected, path
