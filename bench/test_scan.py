"""salfast's times include writing its tables, key frames and report. The peers write nothing."""

import functools
import itertools
import os
import shutil
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
import scenedetect

from salfast import io
from salfast.scan import scan

import inputs

ROUNDS = 3
cv2.setNumThreads(1)


def capture(path):
    return cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])


def differences(grays):
    return [cv2.norm(a, b, cv2.NORM_L1) / a.size for a, b in itertools.pairwise(grays)]


def decode_alone(path):
    with av.open(path) as container:
        container.streams.video[0].thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def opencv_loop(path):
    video = capture(path)
    frames = itertools.takewhile(lambda read: read[0], iter(video.read, None))
    return differences(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY) for _, bgr in frames)


def pyscenedetect(path):
    manager = scenedetect.SceneManager()
    manager.add_detector(scenedetect.ContentDetector())
    return manager.detect_scenes(scenedetect.open_video(str(path)))


def opencv_grab(path):
    """Takes the last frame that is not later than each second, which a constant rate foretells."""

    def grays():
        video, second = capture(path), 0
        rate = video.get(cv2.CAP_PROP_FPS)
        for index in itertools.count():
            if not video.grab():
                return
            if (index + 1) / rate > second + 1e-6:
                second += 1
                yield cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2GRAY)

    return differences(grays())


@functools.cache
def expected(name, fps):
    out = inputs.CACHE.parent / "expected"
    shutil.rmtree(out, ignore_errors=True)
    scan(inputs.recording(name), out, fps=fps, features="difference")
    return io.read_results(out)["difference"].to_numpy()[1:]


def check(answer, name, fps):
    ours = expected(name, fps)
    if isinstance(answer, int):  # it measures something else, so only the count can agree
        assert answer == len(ours) + 1
    else:  # grey from rounded and clipped RGB is not quite the decoder's luma
        np.testing.assert_allclose(answer[: len(ours)], ours, rtol=0.06, atol=1)
        assert np.mean(answer) == pytest.approx(ours.mean(), rel=0.05, abs=0.02)


def race_scan(race, out, work, name, **options):
    path = inputs.recording(name)
    outcome = race(
        work,
        name,
        "salfast",
        lambda: scan(path, out, **options),
        rounds=ROUNDS,
        setup=lambda: shutil.rmtree(out, ignore_errors=True),
    )
    assert outcome.done == [str(path)]


EVERY_FRAME = {
    "PyAV decoding alone": (decode_alone, 1 / 1.15),
    "OpenCV loop": (opencv_loop, 2),
    "PySceneDetect": (pyscenedetect, 2),
}


@pytest.mark.parametrize("contender", ["salfast", *EVERY_FRAME])
@pytest.mark.parametrize("name", inputs.RECORDINGS)
def test_every_frame(race, tmp_path, name, contender):
    work = "Difference of every frame"
    if contender == "salfast":
        return race_scan(race, tmp_path / "out", work, name, features="difference")
    (peer, target), path = EVERY_FRAME[contender], inputs.recording(name)
    return check(
        race(work, name, contender, lambda: peer(path), target=target, rounds=ROUNDS), name, None
    )


@pytest.mark.parametrize("contender", ["salfast", "OpenCV grab/retrieve"])
@pytest.mark.parametrize("name", inputs.RECORDINGS)
def test_one_frame_a_second(race, tmp_path, name, contender):
    work = "One frame a second"
    if contender == "salfast":
        return race_scan(race, tmp_path / "out", work, name, features="difference", fps=1)
    path = inputs.recording(name)
    return check(
        race(work, name, contender, lambda: opencv_grab(path), target=2, rounds=ROUNDS), name, 1
    )


@pytest.mark.parametrize("workers", [2, 1])
@pytest.mark.parametrize(("name", "copies"), [("screen 1280x800", 8), ("camera 1920x1080", 1)])
def test_two_workers(race, tmp_path, name, copies, workers):
    """The whole command with all features, start-up included."""
    folder, out = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    for number in range(copies):
        os.symlink(inputs.recording(name), folder / f"{number}.mp4")
    command = [
        sys.executable,
        "-m",
        "salfast",
        "scan",
        folder,
        "--out",
        out,
        f"--workers={workers}",
    ]
    race(
        "salfast scan, two workers",
        f"{copies} × {name}",
        "salfast" if workers == 2 else "one worker",
        lambda: subprocess.run(command, check=True, capture_output=True),
        target=1.8,
        cores=2,
        rounds=2,
        setup=lambda: shutil.rmtree(out, ignore_errors=True),
    )
    np.testing.assert_array_equal(
        io.read_results(out)["difference"].drop_nulls(), np.tile(expected(name, None), copies)
    )
