"""A long recording that is split gives the tables of one that is not."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from salfast import io
from salfast.batch import Analysis, inputs, planning
from salfast.classroom import classroom
from salfast.io.video import Recording
from salfast.scan import Feature, scan
from salfast.screen import screen

import clips
import toy_nets

SECONDS = 1330


def long_recording(path, rate=2, **options):
    """Stillness, cuts and minutes of unbroken movement, across the joins too."""
    rng, count = np.random.default_rng(0), SECONDS * rate
    moving, frames = list(clips.moving(90, 32, 48)), []
    while len(frames) < count:
        length = int(rng.integers(2, 150 * rate))
        frames += (
            [moving[i % 90] for i in range(length)]
            if rng.random() < 0.5
            else [moving[length % 90]] * length
        )
    times = (
        np.cumsum(rng.integers(1, 2000 // rate, count)).tolist()
        if options.pop("uneven", False)
        else None
    )
    return clips.write(path, frames[:count], rate=rate, times=times, **options)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return long_recording(tmp_path_factory.mktemp("long") / "a.mp4", options={"g": "37"})


def assert_same(run, path, folder, tables, monkeypatch, joined=True):
    run(path, folder / "whole", workers=1)
    with monkeypatch.context() as patch:
        patch.setattr("salfast.batch.processing.in_workers", here)
        if joined:
            patch.setattr(Recording, "__iter__", only_the_first_frame(Recording.__iter__))
        outcomes = [run(path, folder / "split", shard=(index, 3)) for index in (2, 0, 1)]
    assert [len(outcome.done) for outcome in outcomes] == [0, 0, 1], outcomes
    for table in tables:
        assert_frame_equal(
            *(io.read_results(folder / name, table) for name in ("split", "whole")),
            check_exact=True,
        )
    assert len(list(folder.glob("split/results/*/*"))) == len(
        list(folder.glob("whole/results/*/*"))
    )


def here(work, units, cores):
    return ((unit, work(unit, 1, lambda _: None)) for unit in units)


def only_the_first_frame(iterate):
    def limited(recording):
        yield next(iterate(recording))
        pytest.fail("the recording was read from its start")

    return limited


SCAN = "recordings", "frames", "segments", "key_frames"


@pytest.mark.parametrize("fps", [None, 0.3, 1 / 700])
def test_scan(recording, tmp_path, monkeypatch, fps):
    assert_same(lambda *a, **k: scan(*a, fps=fps, **k), recording, tmp_path, SCAN, monkeypatch)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("open.mp4", {"options": {"x264-params": "open-gop=1:keyint=41"}}),
        ("uneven.mkv", {"uneven": True, "options": {"g": "50"}}),
        ("a.webm", {"codec": "libvpx", "options": {"g": "60"}}),
    ],
)
@pytest.mark.parametrize("fps", [None, 1])
def test_other_streams(tmp_path, monkeypatch, name, options, fps):
    path = long_recording(tmp_path / name, 1, **options)
    assert_same(
        lambda *a, **k: scan(*a, fps=fps, features="difference", **k),
        path,
        tmp_path,
        SCAN,
        monkeypatch,
    )


def test_damage_is_reported_as_by_one_pass(tmp_path, monkeypatch):
    path = clips.scramble(long_recording(tmp_path / "a.mkv", 1), length=1500)
    assert_same(
        lambda *a, **k: scan(*a, keep_damaged=True, **k),
        path,
        tmp_path,
        SCAN,
        monkeypatch,
        joined=False,
    )
    assert io.read_results(tmp_path / "split", "recordings")["status"][0] == "damaged"


def test_screen(recording, tmp_path, monkeypatch):
    nets = {
        "layout_net": toy_nets.nearest(
            tmp_path / "l.onnx", toy_nets.REGIONS, pool=4, classes=[*toy_nets.REGIONS], area=1024
        )
    }
    nets["type_net"] = toy_nets.both(tmp_path)["type_net"]
    tables = "participants", "recordings", "frames", "visits", "images", "previews"
    assert_same(lambda *a, **k: screen(*a, **nets, **k), recording, tmp_path, tables, monkeypatch)
    assert io.read_results(tmp_path / "split")["time"].to_list() == list(range(SECONDS))


def test_classroom(recording, tmp_path, monkeypatch):
    tables = "recordings", "micro_clips", "shots", "previews"
    assert_same(
        lambda *a, **k: classroom(*a, features="visual", **k),
        recording,
        tmp_path,
        tables,
        monkeypatch,
    )
    assert len(io.read_results(tmp_path / "split", "micro_clips")) == SECONDS // 10


def test_a_feature_with_state_is_never_split(recording, out):
    own = Feature("own", {"x": int}, lambda frame: [0])
    assert [len(scan(recording, out, features=[own], shard=(i, 2)).done) for i in (0, 1)] == [1, 0]


def test_shards_are_balanced_by_pixels_and_not_by_bytes(tmp_path):
    """A long still recording is a small file, and as much work as all the short noisy ones."""
    clips.write(tmp_path / "still.mp4", [clips.flat(9)] * 400)
    for seed in range(4):
        noise = np.random.default_rng(seed).integers(0, 256, (100, 64, 96, 3), np.uint8)
        clips.write(tmp_path / f"noise{seed}.mp4", noise, options={"preset": "ultrafast"})
    items = inputs.find(tmp_path, {".mp4"}, tmp_path / "out").inputs
    shares = planning.balanced(planning.units_of(Analysis("", (), {}, {}, dict), items, 2, None), 2)
    assert [[unit.item.name[:5] for unit in share] for share in shares] == [
        ["still"],
        ["noise"] * 4,
    ]
