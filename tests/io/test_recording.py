import os
import warnings
import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

from salfast import io
from salfast.errors import InputError, SalfastWarning

import clips


def times_of(path, fps=None, **options):
    return [time for time, _ in io.read_frames(path, fps, **options)]


def test_times_come_from_timestamps_and_start_at_zero(tmp_path):
    path = clips.write(tmp_path / "a.mkv", clips.moving(5), times=[5000, 5010, 5500, 8500, 8533])
    assert times_of(path) == [0, 0.01, 0.5, 3.5, 3.533]


def test_a_sample_is_the_frame_on_screen(tmp_path):
    greys = [0, 50, 100, 150, 200]
    path = clips.write(tmp_path / "a.mkv", map(clips.flat, greys), times=[0, 999, 1000, 1001, 4000])
    got = [(time, round(rgb.mean() / 50)) for time, rgb in io.read_frames(path, 1)]
    assert got == [(0, 0), (1, 2), (2, 3), (3, 3), (4, 4)]
    assert times_of(path, 0.3) == [0, 10 / 3]
    assert times_of(path, 0.1) == [0]


def test_sampling_at_the_frame_rate_takes_each_frame_once(tmp_path):
    path = clips.write(tmp_path / "a.mp4", clips.moving(40), rate=Fraction(30000, 1001))
    clips.assert_same_frames(io.read_frames(path, 30000 / 1001), clips.decode(path))


@pytest.mark.parametrize("fps", [0, -1, float("nan"), float("inf"), 1e9])
def test_bad_rates(tmp_path, fps):
    with pytest.raises(ValueError, match="fps"):
        io.read_frames(tmp_path, fps)


@clips.needs_ffmpeg
def test_real_recordings_agree_with_ffprobe(real_recordings):
    for path in real_recordings:
        recording = io.Recording(path)
        times = [frame.time for frame in recording]
        assert times == pytest.approx(clips.ffprobe_times(path), abs=2e-6), path
        assert recording.condition == "whole", path


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        ("avi", "libx264", {}),
        ("avi", "mpeg4", {"bf": "2"}),
        ("mpg", "mpeg2video", {"bf": "2"}),
        ("wmv", "wmv2", {}),
        ("flv", "flv", {}),
        ("ts", "libx264", {}),
        ("y4m", "rawvideo", {}),
    ],
)
def test_other_containers(tmp_path, suffix, codec, options):
    path = clips.write(tmp_path / f"a.{suffix}", clips.moving(60), codec, options=options)
    assert times_of(path) == pytest.approx(np.arange(60) / 25)
    every = [(Fraction(i, 25), rgb) for i, (_, rgb) in enumerate(io.read_frames(path))]
    clips.assert_same_frames(io.read_frames(path, 3), clips.sample(every, 3))


def test_joined_files_whose_clock_restarts(tmp_path):
    part = clips.write(tmp_path / "a.ts", clips.moving(50), options={"bf": "0"}).read_bytes()
    (tmp_path / "b.ts").write_bytes(part * 2)
    assert times_of(tmp_path / "b.ts") == pytest.approx(np.arange(100) / 25)
    assert times_of(tmp_path / "b.ts", 1) == [0, 1, 2, 3]


def test_a_capture_that_starts_between_key_frames(tmp_path):
    options = {"g": "25", "sc_threshold": "0"}
    path = clips.write(tmp_path / "a.ts", clips.moving(100), options=options)
    whole = clips.decode(path)
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 188 // 8 * 188 :])
    expected = [(time - 1, rgb) for time, rgb in whole[25:]]
    clips.assert_same_frames(io.read_frames(path), expected)
    clips.assert_same_frames(io.read_frames(path, 2), clips.sample(expected, 2))


def test_a_broken_timestamp_is_not_sampled_for_ever(tmp_path):
    path = clips.write(
        tmp_path / "a.mkv", clips.moving(3), times=[0, 40, 10**9], options={"bf": "0"}
    )
    with pytest.raises(InputError, match="more than a day"):
        times_of(path, 30)


@clips.needs_ffmpeg
@pytest.mark.parametrize("angle", [0, 90, 180, -90])
@pytest.mark.parametrize("mirror", [False, True])
def test_frames_are_upright(tmp_path, angle, mirror):
    path = clips.write(
        tmp_path / "a.mp4",
        clips.moving(2),
        prepare=lambda stream: stream.set_display_rotation(angle, hflip=mirror),
    )
    frame = next(iter(io.Recording(path)))
    shown = clips.ffmpeg("-i", path, "-frames:v", 1, "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    assert frame.rgb.shape == ((96, 64, 3) if angle % 180 else (64, 96, 3))
    expected = np.frombuffer(shown, np.uint8).reshape(frame.rgb.shape).astype(int)
    assert np.abs(frame.rgb - expected).mean() < 2
    assert np.corrcoef(frame.luma.ravel(), (expected @ [3, 6, 1]).ravel())[0, 1] > 0.99


def test_real_rotation_and_sizes(data):
    def shapes(name):
        return [rgb.shape[:2] for _, rgb in io.read_frames(data / "video/derived" / name)]

    assert shapes("odd_321x181.webm") == [(181, 321)] * 40
    assert shapes("reschange.webm") == [(360, 640)] * 20 + [(180, 320)] * 20
    path = data / "video/derived/rotate90.mp4"
    turned = [(time, np.rot90(rgb)) for time, rgb in clips.decode(path)]
    clips.assert_same_frames(io.read_frames(path), turned)


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv444p", "yuv420p10le", "yuv444p10le"])
@pytest.mark.parametrize("span", [ColorRange.MPEG, ColorRange.JPEG])
@pytest.mark.parametrize(("matrix", "code"), [(Colorspace.ITU601, 6), (Colorspace.ITU709, 1)])
def test_colours_come_back(tmp_path, pix_fmt, span, matrix, code):
    def tag(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = code, span

    colours = [(200, 30, 40), (20, 220, 60), (0, 0, 0), (255, 255, 255)]
    path = clips.write(
        tmp_path / "a.mp4",
        map(clips.flat, colours),
        pix_fmt=pix_fmt,
        options={"qp": "0"},
        prepare=tag,
        convert={"dst_colorspace": matrix, "dst_color_range": span},
    )
    frames = list(io.Recording(path))
    assert np.abs([f.rgb.mean((0, 1)) for f in frames] - np.array(colours)).max() <= 3
    ends = [16, 235] if frames[0].limited_range else [0, 255]
    assert [f.luma.mean() for f in frames[2:]] == pytest.approx(ends, abs=0.5)


def test_a_reserved_colour_matrix_counts_as_unstated(tmp_path):
    path = clips.write(tmp_path / "a.ts", clips.moving(30))
    with av.open(path) as source, av.open(tmp_path / "b.ts", "w") as target:
        stream = source.streams.video[0]
        copy = target.add_stream_from_template(stream)
        tag = av.BitStreamFilterContext("h264_metadata=matrix_coefficients=3", stream)
        for packet in source.demux(stream):
            for tagged in tag.filter(packet if packet.size else None):
                tagged.stream = copy
                target.mux(tagged)
    clips.assert_same_frames(io.read_frames(tmp_path / "b.ts"), clips.decode(path))


@pytest.mark.parametrize(("codec", "pix_fmt"), [("qtrle", "rgb24"), ("libx264", "yuv420p")])
def test_arrays_are_the_callers(tmp_path, codec, pix_fmt):
    path = clips.write(tmp_path / "a.mov", [clips.flat(90)] * 4, codec, pix_fmt=pix_fmt)
    for _, rgb in io.read_frames(path, 50):
        assert rgb.flags.c_contiguous
        assert abs(rgb.mean() - 90) < 2
        rgb[:] = 0


@clips.needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_cover_art_and_late_video(tmp_path, suffix):
    video = clips.write(tmp_path / "v.mp4", clips.moving(20))
    Image.new("RGB", (300, 300)).save(tmp_path / "cover.png")
    path = tmp_path / f"a.{suffix}"
    clips.ffmpeg(
        *("-i", tmp_path / "cover.png", "-itsoffset", 1, "-i", video),
        *("-f", "lavfi", "-i", "sine=d=3", "-map", 0, "-map", 1, "-map", 2, "-c:v", "copy"),
        *("-disposition:0", "attached_pic", path),
    )
    clips.assert_same_frames(io.read_frames(path), clips.decode(video))


CONTAINERS = {
    "mp4": ("mp4", "libx264", {"muxer": {"movflags": "faststart"}}),
    "fragmented mp4": ("mp4", "libx264", {"muxer": {"movflags": "frag_every_frame+empty_moov"}}),
    "mkv": ("mkv", "libx264", {}),
    "webm": ("webm", "libvpx", {}),
    "browser webm": ("webm", "libvpx", {"muxer": {"live": "1"}}),
    "ts": ("ts", "libx264", {}),
    "flv": ("flv", "libx264", {}),
    "avi": ("avi", "mpeg4", {}),
    "wmv": ("wmv", "wmv2", {}),
    "gif": ("gif", "gif", {"pix_fmt": "rgb8"}),
}


def contained(folder, name):
    suffix, codec, more = CONTAINERS[name]
    return clips.write(folder / f"a.{suffix}", clips.moving(100), codec, **more)


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("share", [0.55, 0.803])
def test_a_cut_off_recording_gives_its_frames_and_says_so(tmp_path, name, share):
    path = contained(tmp_path, name)
    whole = dict(io.read_frames(path))
    clips.cut(path, share)
    counts = set()
    for fps, threads in [(None, 1), (None, 3), (5, 1)]:
        with pytest.warns(SalfastWarning, match=r"a\.\w+: cut off"):
            frames = list(io.read_frames(path, fps, threads=threads))
        if fps is None:
            counts.add(len(frames))
            assert all(np.array_equal(rgb, whole[time]) for time, rgb in frames)
    assert len(counts) == 1
    assert 15 < counts.pop() < 100


def test_a_real_browser_recording_cut_off(tmp_path, data):
    path = tmp_path / "a.webm"
    path.write_bytes((data / "video/firefox55nightly.webm").read_bytes()[:1_000_000])
    with pytest.warns(SalfastWarning, match="cut off"):
        assert len(times_of(path)) == len(clips.decode(path))


@pytest.mark.parametrize("name", ["mp4", "mkv", "webm", "browser webm", "flv"])
@pytest.mark.parametrize("threads", [1, 3])
def test_damage_is_an_error_unless_kept(tmp_path, name, threads):
    path = clips.scramble(contained(tmp_path, name), length=1500)
    with pytest.raises(InputError, match=r"a\.\w+: damaged"):
        times_of(path, threads=threads)
    with pytest.warns(SalfastWarning, match="damaged"):
        assert len(times_of(path, threads=threads, keep_damaged=True)) > 20


@pytest.mark.parametrize("name", CONTAINERS)
def test_random_damage_gives_frames_or_an_input_error(tmp_path, name):
    path = contained(tmp_path, name)
    whole, rng = path.read_bytes(), np.random.default_rng(2)
    for turn in range(30):
        data = np.frombuffer(whole, np.uint8)[: int(len(whole) * rng.uniform(0.01, 2))].copy()
        data[rng.integers(0, len(data) if turn % 2 else min(len(data), 700), 4)] = rng.integers(256)
        path.write_bytes(data.tobytes())
        try:
            with warnings.catch_warnings(action="ignore"):
                times = times_of(path, [None, None, 0.5][turn % 3], keep_damaged=turn % 4 == 1)
        except InputError as error:
            assert str(error).startswith(str(path))
        else:
            assert times[0] == 0
            assert times == sorted(times)


def write_wav(path):
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("gone.mp4", lambda path: None, "no such file"),
        ("empty.mp4", lambda path: path.touch(), "empty"),
        ("pipe.mp4", os.mkfifo, "not a regular file"),
        ("sound.mp4", write_wav, "audio only"),
        ("notes.mp4", lambda path: path.write_text("words\n" * 500), "not a video"),
        ("notes.txt", lambda path: path.write_text("words\n" * 500), "not a video"),
        ("photo.png", lambda path: Image.new("RGB", (9, 9)).save(path), "still picture"),
        ("raw.h264", lambda path: clips.write(path, clips.moving(9)), "no timestamps"),
        (
            "short.mp4",
            lambda p: clips.cut(clips.write(p, clips.moving(50)), 0.5),
            "index is missing",
        ),
    ],
)
def test_bad_files(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        times_of(tmp_path / name)


def test_a_playlist_does_not_open_other_files(tmp_path):
    clips.write(tmp_path / "private.mp4", clips.moving(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(InputError, match="playlist"):
        times_of(tmp_path / "list.mp4")


def test_a_name_that_looks_like_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clips.write(tmp_path / "concat:10%d:30.mp4", clips.moving(3))
    assert len(times_of("concat:10%d:30.mp4")) == 3


def test_oversized_frames_are_refused(tmp_path):
    path = tmp_path / "huge.y4m"
    path.write_bytes(b"YUV4MPEG2 W12000 H12000 F25:1 C420\nFRAME\n" + bytes(100))
    with pytest.raises(InputError, match="over the limit"):
        times_of(path)
