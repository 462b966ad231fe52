import itertools
import subprocess
import wave

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from salfast import io, kernels
from salfast.classroom import Coding, classroom, columns, lesson, posture, shots, visual
from salfast.classroom.pitch import RATE, pitch
from salfast.errors import InputError, OptionError
from salfast.nets import Pose, models
from salfast.nets.pose import ELBOWS, HIPS, SHOULDERS, WRISTS, Square
from salfast.scan.simulate import picture

import clips


def micro_clips(path, out, **options):
    assert classroom(path, out, **options).failed == {}
    return io.read_results(out, "micro_clips")


@pytest.mark.parametrize("rate", [2, 10])
def test_velocity_of_a_constructed_walk(tmp_path, out, rate):
    """For ten seconds each: 0.02 and then 0.08 widths a second, stillness, and a light going on."""
    room, figure = (
        picture(np.random.default_rng(s), *size) for s, size in enumerate([(480, 270), (70, 150)])
    )

    def frames():
        for time in np.arange(30 * rate) / rate:
            left = round(480 * np.interp(time, [0, 5, 10], [0.1, 0.2, 0.6]))
            frame = room.copy()
            frame[60:210, left : left + 70] = figure
            yield frame // 2 if time > 25 else frame

    rows = micro_clips(clips.write(tmp_path / "a.mp4", frames(), rate=rate), out, features="visual")
    walk, still, light = rows.select("^velocity.*$").rows()
    assert walk == pytest.approx((0.05, 0.08, 0.02), rel=0.2)
    assert still == light == (0, 0, 0)
    assert rows["motion"][1] < 0.05 < rows["motion"][0]
    assert rows.select(*columns.TEACHER, *columns.SPEECH, "event").count().sum_horizontal()[0] == 0


def test_colour_texture_and_motion_against_the_frames(data, out):
    path = data / "video/whiteboard_teacher.mp4"
    row = micro_clips(path, out, features="visual").row(0, named=True)
    frames = [rgb for _, rgb in io.read_frames(path, 5)]
    grey = np.array([np.asarray(Image.fromarray(rgb).convert("L")) for rgb in frames])
    colour = kernels.hsv_histogram(np.array(frames[::5])).mean(axis=0).ravel() / grey[0].size
    np.testing.assert_allclose(row["colour"], colour, atol=1e-6)
    texture = np.mean(kernels.texture_statistics(kernels.cooccurrence(grey[::5])), axis=1)
    assert [row[f"texture_{n}"] for n in kernels.Texture._fields] == pytest.approx(texture, rel=0.1)
    assert row["motion"] == pytest.approx(abs(np.diff(grey.astype(int), axis=0)).mean(), rel=0.05)


def test_a_region_of_texture_is_one_region():
    rgb = np.full((360, 640, 3), 128, np.uint8)
    rgb[90:270, 160:480] = (
        np.kron(np.indices((36, 64)).sum(axis=0) % 2, np.ones((5, 5)))[..., None] * 255
    )
    assert visual.salient_regions(rgb)["salient_count"] == 2


def test_the_teacher_in_a_real_clip(fetched, data, out):
    """The seconds with someone in view are model-labelled, and x is from the empty room."""
    path = data / "video/one-by-one-person-detection.mp4"
    rows, sights = micro_clips(path, out), io.read_results(out, "teacher")
    spans = (7, 19), (24, 44), (51, 69), (76, 86), (94, 119), (125, 135)
    present, found = {t for a, b in spans for t in range(a, b + 1)}, set(sights["time"].cast(int))
    assert not found - present - {23, 75, 93, 124}  # half in view
    assert len(found & present) >= 0.9 * len(present)
    bands = np.array([rgb[130:230:2, ::2, 1] for _, rgb in io.read_frames(path, 1)], int)
    darker = (bands[0] - bands > 50).sum(axis=1)[sights["time"].cast(int)]
    errors = abs(
        darker @ np.linspace(0, 1, 384) / darker.sum(axis=1).clip(1) - sights["x"].to_numpy()
    )
    print(
        f"{len(found & present)} of {len(present)} s, x off by {np.median(errors):.3f}",
        sights["facing"].value_counts().rows(),
        sights["gesture"].value_counts().rows(),
    )
    assert np.median(errors) < 0.02
    assert (sights["facing"] == "board").mean() > 0.9
    assert rows["speech"].count() == 0


def test_saying_who_the_teacher_is(fetched, data, tmp_path, out):
    """Two people from the real clip, side by side; the second paces at 0.02 widths a second."""
    shown = dict(
        itertools.islice(io.read_frames(data / "video/one-by-one-person-detection.mp4", 1), 31)
    )

    def frames():
        for time in np.arange(50) / 5:
            frame, left = np.full((432, 768, 3), 215, np.uint8), round(380 + 15.36 * time)
            frame[:, 60:260], frame[:, left : left + 200] = (
                shown[12][:, 360:560],
                shown[30][:, 360:560],
            )
            yield frame

    path = clips.write(tmp_path / "two.mp4", frames(), rate=5, options={"preset": "ultrafast"})
    (walker,) = micro_clips(path, out).to_dicts()
    assert walker["teacher_x"] == pytest.approx((380 + 97) / 768 + 0.09, abs=0.03)
    assert walker["teacher_speed"] == pytest.approx(0.02, abs=0.004)
    (other,) = micro_clips(path, out, teacher="3,0.2,0.3", camera="front").to_dicts()
    assert other["teacher_x"] == pytest.approx((60 + 92) / 768, abs=0.02)
    assert other["facing_class"] == 1
    assert "nobody is found at 0.97, 0.1" in str(
        classroom(path, out, teacher=(0, 0.97, 0.1)).failed
    )


def test_real_clips_from_files_to_a_queue(fetched, data, out):
    names = "whiteboard_teacher.mp4", "classroom.gif", "firefox55nightly.webm", "derived"
    rows = micro_clips([data / "video" / name for name in names], out, workers=1)
    sights = io.read_results(out, "teacher").filter(pl.col("recording").str.contains("whiteboard"))
    assert sights["facing"].to_list() == ["board"] * 5 + ["class"] + ["board"] * 3
    assert sights["gesture"][7] == "writing"
    empty = rows.filter(pl.col("recording").str.contains("classroom.gif|firefox"))
    assert (
        empty.select("teacher_seen", "teacher_x", "facing_class", "pitch").rows()
        == [(0, None, None, None)] * 2
    )
    assert empty["event"].to_list() == [None, "quiet"]
    with Coding(out) as coding:
        ids = dict(coding.clips().select("recording", "clip").rows())
        coding.label("a", ids["derived/reschange.webm"], True)
        coding.label("a", ids["classroom.gif"], False)
        assert coding.queue("a")["recording"][:2].str.starts_with("derived/").all()


def with_sound(path, sound, seconds, *options):
    picture = ["-f", "lavfi", "-i", f"color=gray:32x32:1:d={seconds}"]
    subprocess.run(
        ["ffmpeg", "-v", "error", *picture, *options, "-i", sound, "-c:a", "flac", path], check=True
    )
    return path


@clips.needs_ffmpeg
@pytest.mark.parametrize(("voice", "teacher"), [(None, 0), (11.2, 0), (23, 1)])
def test_speaker_turns_against_the_reference(fetched, data, tmp_path, out, voice, teacher):
    """The two speak equally long. Without a hint, the first is taken for the teacher."""
    path = with_sound(tmp_path / "a.mkv", data / "video/pyannote_sample.wav", 30)
    rows = micro_clips(path, out, features="speech", teacher_voice=voice)
    right, found = np.zeros((2, 3000, 2), bool)
    for line in (data / "video/pyannote_sample.rttm").read_text().splitlines():
        start, length, who = (line.split()[i] for i in (3, 4, 7))
        right[round(100 * float(start)) :][
            : round(100 * float(length)), int(int(who[-1]) != teacher)
        ] = True
    for _, start, end, who in io.read_results(out, "turns").rows():
        found[round(100 * start) : round(100 * end), int(who != "teacher")] = True
    error = (np.maximum(found.sum(1), right.sum(1)) - (found & right).sum(1)).sum() / right.sum()
    print(f"diarization error {error:.1%}", rows.select("turns", "exchanges").sum().row(0))
    assert error < 0.12
    silence = 1 - right[:, 0].reshape(3, -1).mean(axis=1)
    assert rows["teacher_silence"].to_list() == pytest.approx(silence, abs=0.12)
    assert rows["turns"].sum() == pytest.approx(8, abs=2)
    assert rows["exchanges"].sum() == pytest.approx(4, abs=1)
    assert rows["event"].to_list()[1] == "question and answer"


@clips.needs_ffmpeg
def test_where_there_is_no_sound_there_are_nulls(fetched, data, tmp_path, out):
    path = with_sound(
        tmp_path / "a.mkv", data / "video/pyannote_sample.wav", 60, "-itsoffset", "10"
    )
    speech = micro_clips(path, out, features="speech")["speech"]
    assert speech.is_null().to_list() == [True, False, False, False, True, True]
    with wave.open(str(tmp_path / "dead.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(160_000))
    assert (
        micro_clips(
            with_sound(tmp_path / "b.mkv", tmp_path / "dead.wav", 10), out / "b", features="speech"
        )["speech"][0]
        is None
    )
    assert "nobody speaks alone" in str(
        classroom(path, out, features="speech", teacher_voice=0).failed
    )


@given(st.floats(80, 480), st.booleans())
def test_pitch_of_a_known_voice(hertz, telephone):
    rng, time = np.random.default_rng(0), np.arange(RATE // 2) / RATE
    voice = sum(np.sin(2 * np.pi * n * hertz * time + n) / n for n in range(1 + telephone, 9))
    sound = np.float32([*(voice + rng.normal(0, 0.1, len(time))), *rng.normal(0, 0.5, len(time))])
    found = pitch(sound, np.ones(50, bool))
    assert np.median(found[1:24]) == pytest.approx(hertz, rel=0.005)
    assert np.isnan(found[26:]).all()


@pytest.mark.parametrize(
    ("elbow", "wrist", "to_board", "gesture"),
    [
        ((5, 55), (5, 105), False, None),
        ((5, 55), (5, 105), True, None),
        ((55, 0), (105, -10), False, "pointing"),
        ((20, -50), (20, -100), False, "raised_arm"),
        ((40, 30), (30, -20), True, "writing"),
        ((10, 55), (50, 40), False, "gesturing"),
    ],
)
def test_gestures_of_constructed_poses(elbow, wrist, to_board, gesture):
    def pose(elbow, wrist):
        points = np.zeros((33, 2))
        points[SHOULDERS], points[HIPS] = [(30, 0), (-30, 0)], [(20, 100), (-20, 100)]
        points[ELBOWS], points[WRISTS] = (
            points[SHOULDERS] + [joint, (0, rest)] for joint, rest in ((elbow, 55), (wrist, 105))
        )
        return Pose(points, np.ones(33, bool), np.zeros((33, 3)), 1, Square(0, 0, 1))

    assert posture.gesture(pose(elbow, wrist), to_board, pose((5, 55), (5, 105))) == gesture


def test_events():
    names = (
        "speech teacher_silence student_speech overlap student_voices moving_share teacher_seen"
    ).split()
    cases = {
        "lecture": (0.9, 0.1, 0, 0, 0, 0.3, 1),
        "student presentation": (0.8, 1, 0.8, 0, 1, 0.02, None),
        "group discussion": (0.9, 0.95, 0.9, 0.4, 2, 0.1, 1),
        "question and answer": (0.8, 0.5, 0.3, 0, 1, 0, 1),
        "quiet": (0.05, 0.95, 0, 0, 0, 0, 0),
        None: (None, None, None, None, None, 0.5, 1),
    }
    table = pl.DataFrame(list(cases.values()), dict.fromkeys(names, float), orient="row")
    assert table.select(lesson.event()).to_series().to_list() == list(cases)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=20), st.integers(0, 99))
def test_principal_shots_are_the_planted_kinds(kinds, seed):
    points = 3 * np.eye(6)[kinds] + np.random.default_rng(seed).normal(0, 0.05, (len(kinds), 6))
    order = list(dict.fromkeys(kinds))
    assert shots.principal_shots(points).tolist() == [order.index(kind) for kind in kinds]


def test_bad_input_and_resume(archive, out, monkeypatch):
    (archive / "junk.mp4").write_text("junk")
    (archive / "m.csv").write_text("Lessons\nFile;Course\nann/screen.mp4;Physik\n")
    outcome = classroom(archive, out, features="visual", workers=1)
    assert (len(outcome.done), list(outcome.failed)) == (3, [str(archive / "junk.mp4")])
    monkeypatch.setattr(lesson, "watch", None)
    assert classroom(
        archive / "ann", out, features="visual", manifest=archive / "m.csv", clip_seconds=20
    ).done
    assert io.read_results(out, "recordings")["course"].to_list() == ["Physik", "bob", "bob", None]
    for options in (
        {"features": "faces"},
        {"clip_seconds": 25},
        {"teacher": "1,300,200"},
        {"camera": "up"},
    ):
        with pytest.raises(OptionError, match=next(iter(options))):
            classroom(archive, out, **{"features": "visual"} | options)
    monkeypatch.setenv("SALFAST_MODELS", str(out / "none"))
    with pytest.raises(InputError, match="run `salfast models fetch"):
        classroom(archive, out)


@pytest.mark.parametrize("name", ["person-detector", "pose"])
def test_tensor_rt_builds_the_body_nets(fetched, name):
    from salfast.nets import Net, tensor_rt

    trt, path = pytest.importorskip("tensorrt_rtx"), models()[name].path()
    assert len(tensor_rt.build(trt, name, path.read_bytes(), Net(path).shape[1:], None)) > 1e6


@pytest.mark.slow
def test_tensor_rt_builds_the_speech_net(fetched):
    from salfast.nets import tensor_rt

    trt, path = pytest.importorskip("tensorrt_rtx"), models()["speaker-turns"].path()
    assert len(tensor_rt.build(trt, "speech", path.read_bytes(), (1, 204_800), None)) > 1e6
