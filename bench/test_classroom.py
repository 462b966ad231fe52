"""A lesson of 720p at 30 frames a second, from a real clip of people and a real lecture's sound."""

import functools
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import av
import cv2
import librosa
import numpy as np
import parselmouth
import polars as pl
import pytest
from fastapi.testclient import TestClient
from skimage.feature import graycomatrix
from skimage.segmentation import felzenszwalb

from salfast import io
from salfast.classroom import Coding, classroom, create_app, pitch
from salfast.classroom.labels import Label

import inputs

cv2.setNumThreads(1)
SECONDS, TIMES = 130, 5
SUBJECT = f"{SECONDS * TIMES / 60:.0f} min of 720p"


def real(name):
    if not os.environ.get("SALFAST_DATA"):
        pytest.skip("SALFAST_DATA is not set")
    return Path(os.environ["SALFAST_DATA"], "video", name)


def lesson():
    """With a camera's noise, at its usual 4 Mbit/s."""
    path = inputs.CACHE / "lesson.mp4"
    if not path.exists():
        sources = ["-i", real("one-by-one-person-detection.mp4"), "-i", real("lecture_input_5.mp4")]
        options = f"-map 0:v -map 1:a -t {SECONDS} -vf scale=1280:720,fps=30,noise=alls=4:allf=t"
        options += " -preset veryfast -b:v 4M -c:a copy -f mp4"
        subprocess.run(
            ["ffmpeg", "-v", "error", "-y", *sources, *options.split(), f"{path}.part"], check=True
        )
        Path(f"{path}.part").replace(path)
    repeated = path.with_stem("long-lesson")
    if not repeated.exists():
        command = ["ffmpeg", "-v", "error", "-y", "-stream_loop", str(TIMES - 1), "-i", path]
        subprocess.run([*command, "-c", "copy", "-f", "mp4", f"{path}.part"], check=True)
        Path(f"{path}.part").replace(repeated)
    return repeated


def plain_script(path):
    """Colour, texture, motion, velocity, regions, silence and pitch, at the same rates as ours."""
    video = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    flow, before, motion = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST), None, []
    for index in itertools.takewhile(lambda _: video.grab(), itertools.count()):
        if index % 6:
            continue
        bgr = video.retrieve()[1]
        grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        small = cv2.resize(grey, (320, 180), interpolation=cv2.INTER_AREA)
        if before:
            motion.append(cv2.norm(before[0], grey, cv2.NORM_L1) / grey.size)
            speeds = cv2.magnitude(*cv2.split(flow.calc(before[1], small, None)))
            speeds[speeds > 0.4].sum()
        before = grey, small
        if index % 30 == 0:
            cv2.calcHist(
                [cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV)],
                [0, 1, 2],
                None,
                [8, 4, 4],
                [0, 180, 0, 256, 0, 256],
            )
            graycomatrix(grey >> 3, [1], [0], 32)
        if index % 300 == 0:
            felzenszwalb(cv2.resize(bgr, (64, 36), interpolation=cv2.INTER_AREA), scale=100)
    with av.open(path) as container:
        resampler = av.AudioResampler("fltp", "mono", 16_000)
        sound = np.hstack(
            [p.to_ndarray() for f in container.decode(audio=0) for p in resampler.resample(f)]
        )[0]
    librosa.effects.split(sound, top_db=30)
    librosa.yin(sound, fmin=75, fmax=500, sr=16_000, frame_length=640, hop_length=320)
    return np.mean(motion)


def ours(race, work, features, out):
    call = functools.partial(classroom, lesson(), out, features=features)
    race(
        work,
        SUBJECT,
        "salfast",
        call,
        rounds=1,
        setup=lambda: shutil.rmtree(out, ignore_errors=True),
    )
    return io.read_results(out, "micro_clips")


def test_all_features(race, tmp_path):
    rows = ours(race, "classroom, all features", None, tmp_path / "out")
    assert rows["teacher_seen"].mean() > 0.5 and rows["pitch"].count() == len(rows)


def test_without_the_teacher(race, tmp_path):
    rows = ours(race, "classroom, no teacher", "visual,speech", tmp_path / "out")
    assert rows["pitch"].count() == len(rows)


def test_plain_script(race, tmp_path):
    call = functools.partial(plain_script, lesson())
    librosa.yin(np.ones(16_000, np.float32), fmin=75, fmax=500)  # loads and compiles
    librosa.effects.split(np.ones(16_000, np.float32))
    motion = race(
        "classroom, no teacher",
        SUBJECT,
        "OpenCV, scikit-image, librosa",
        call,
        target=3,
        rounds=1,
    )
    classroom(lesson(), tmp_path, features="visual")
    assert motion == pytest.approx(
        io.read_results(tmp_path, "micro_clips")["motion"].mean(), rel=0.1
    )


@pytest.mark.parametrize("name", ["pyannote_sample.wav", "lecture_input_5.mp4"])
def test_pitch_against_praat(name):
    with av.open(real(name)) as container:
        resampler = av.AudioResampler("fltp", "mono", pitch.RATE)
        sound = np.hstack(
            [p.to_ndarray() for f in container.decode(audio=0) for p in resampler.resample(f)]
        )[0]
    parts = sound[: len(sound) // 160_000 * 160_000].reshape(-1, 160_000)
    found = np.array([pitch.pitch(part, np.ones(500, bool)) for part in parts])
    praat = parselmouth.Sound(sound.astype(float), pitch.RATE).to_pitch_ac(
        pitch_floor=75, pitch_ceiling=500
    )
    right = np.array(
        [praat.get_value_at_time((i + 0.5) * 0.02) for i in range(found.size)]
    ).reshape(found.shape)
    both = ~np.isnan(found + right)
    close = (abs(found / right - 1)[both] < 0.05).mean()
    medians = abs(np.nanmedian(found, axis=1) / np.nanmedian(right, axis=1) - 1)
    print(
        f"\n{name}: {close:.1%} of frames within 5%; medians off by {np.median(medians):.1%}, at "
        f"most {medians.max():.1%}"
    )
    assert close > 0.9


@pytest.mark.parametrize("labels", [50, 300, 1000])
def test_a_label_with_20000_clips(race, labels, tmp_path):
    """One real result, with its shots replaced by simulated ones."""
    classroom(real("classroom.gif"), out := tmp_path / "out", features="visual")
    (part,) = out.glob("results/*/*/shots-*.parquet")
    rng, clips = np.random.default_rng(0), np.repeat(np.arange(20_000), 6)
    width = pl.read_parquet(part)["vector"].dtype.size
    columns = {
        "start": clips * 180.0,
        "end": clips * 180.0 + 180,
        "shot": np.arange(len(clips)) % 6,
        "seconds": 30.0,
    }
    pl.DataFrame(
        columns | {"vector": rng.normal(0, 0.2, (len(clips), width)).astype(np.float32)}
    ).with_columns(times=[0.0]).write_parquet(part)
    with Coding(out) as coding:
        coding.store.add(
            Label("a", "useful", span, n % 4 == 0, "queue")
            for n, span in enumerate(coding.collection.spans[:labels])
        )
        client = TestClient(
            create_app(coding, "t" * 16),
            "http://localhost",
            headers={"authorization": "Bearer " + "t" * 16},
        )
        fresh = iter(coding.collection.spans[labels:])
        answer = race(
            "a label, over HTTP",
            f"20,000 clips, {labels} labels",
            "salfast",
            lambda: client.post(
                "/label", json={"coder": "a", "clip": next(fresh).id, "value": True}
            ),
            rounds=10,
        )
    assert len(answer.json()["clips"]) == 12
