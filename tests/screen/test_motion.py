import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from salfast.scan.simulate import _page, camera
from salfast.screen import clocks, grid
from salfast.screen.motion import Watcher

NO_BOXES = np.empty((0, 4), np.int64)
PAGES = [_page(np.random.default_rng(seed), 640, 3000)[..., 1].copy() for seed in range(5)]
FOOTAGE = [frame[..., 1] for frame in camera(10, (240, 140))][::30]


def window(position, page=0):
    """A page under a browser's bars, beside a menu that stays."""
    luma = PAGES[page][position : position + 400].copy()
    luma[:40], luma[:, :70] = PAGES[4][100:140], PAGES[4][:400, 70:140]
    return luma


def watched(pictures, boxes=NO_BOXES, text=False, step=1):
    watcher = Watcher()
    for start in range(0, len(pictures) - 1, step):
        watcher.step(
            pictures[start : start + step + 1], boxes, np.full((grid.ROWS, grid.COLUMNS), text)
        )
    return watcher.seconds


@given(st.integers(300, 2000), st.integers(-290, 290).filter(bool))
def test_scrolling_is_measured_exactly(position, shift):
    (second,) = watched([window(position), window(position + shift)])
    assert (second.shift, second.page_change) == (shift, False)


@pytest.mark.parametrize("shift", [7, 101, -150])
def test_scrolling_in_a_scaled_recording(shift):
    pictures = [
        np.asarray(Image.fromarray(window(p)).resize((427, 267))) for p in (500, 500 + shift)
    ]
    assert watched(pictures)[0].shift == pytest.approx(shift * 2 / 3, abs=1)


def test_fast_scrolling_shows_in_the_pictures_between():
    (second,) = watched([window(220 * i) for i in range(5)], step=4)
    assert (second.shift, second.page_change) == (880, False)


@given(st.integers(0, 2000), st.integers(0, 2000))
def test_another_page_of_the_same_design_is_no_scroll(a, b):
    (second,) = watched([window(a), window(b, 1)])
    assert (second.scrolled, second.page_change) == (False, True)


def test_a_pointer_and_noise_are_stillness():
    rng, pictures = np.random.default_rng(0), []
    for step in range(10):
        pictures.append((window(0) + rng.integers(-2, 3, (400, 640))).clip(0, 255).astype(np.uint8))
        pictures[-1][30 * step :, 50 * step :][:9, :6] = 0
    assert not any(second.changed for second in watched(pictures))


@pytest.mark.parametrize("boxes", [NO_BOXES, np.array([[100, 100, 340, 240]])])
def test_a_video_counts_from_its_first_second_and_its_cuts_are_no_new_pages(boxes):
    pictures = [np.full((400, 640), 255, np.uint8) for _ in range(16)]
    for index, picture in enumerate(pictures):
        picture[100:240, 100:340] = FOOTAGE[np.clip(index - 3, 0, 9)]
    seconds = watched(pictures, boxes)
    assert [bool(second.video_area) for second in seconds] == [False] * 3 + [True] * 9 + [False] * 3
    assert not any(second.page_change or second.scrolled for second in seconds)


def test_a_pan_inside_a_player_is_no_scroll():
    pictures = [window(0) for _ in range(7)]
    for index, picture in enumerate(pictures):
        picture[100:300, 100:500] = PAGES[2][20 * index :][:200, 200:600]
    seconds = watched(pictures, np.array([[100, 100, 500, 300]]), step=2)
    assert all(second.video_area and not second.scrolled for second in seconds)


def test_a_page_that_loads_in_steps_and_a_small_animation_are_no_video():
    loading = [np.full((400, 640), 40 * (index // 4), np.uint8) for index in range(21)]
    assert not any(second.video_area for second in watched(loading, step=4))
    pictures = [window(0) for _ in range(41)]
    for index, picture in enumerate(pictures):
        picture[100:160, 100:160] = 6 * index
    assert not any(s.video_area or s.changed for s in watched(pictures, step=4))


def test_leafing_through_text_is_no_video():
    seconds = watched([window(0, page) for page in (0, 1, 2, 3, 0, 0)], text=True)
    assert [(s.page_change, s.video_area) for s in seconds] == [(True, 0)] * 4 + [(False, 0)]


def browsing(rng, count):
    return np.cumsum(1 + rng.exponential(25, count))


@pytest.mark.parametrize("seed", range(20))
def test_the_offset_is_found_despite_misses_and_extras(seed):
    rng = np.random.default_rng(seed)
    switches = browsing(rng, 45)
    shown = (switches + rng.uniform(0, 1, 45))[rng.random(45) < 0.7]
    changes = np.unique(np.ceil([*shown, *rng.uniform(0, switches[-1], 25)]))
    day = np.concatenate(
        [switches[0] - browsing(rng, 300)[::-1], switches]
    )  # the log began earlier
    assert clocks.estimate(day + 1.7e9, changes, switches[-1] + 5).offset == pytest.approx(
        1.7e9 - 0.5, abs=0.6
    )


def test_unrelated_times_give_no_offset():
    rng, found = np.random.default_rng(0), 0
    for count in [4, 8, 20, 60] * 100:
        changes = np.unique(np.ceil(browsing(rng, count)))
        found += clocks.estimate(browsing(rng, count), changes, changes[-1] + 9) is not None
    assert found <= 4  # one in a hundred


def test_evenly_spaced_pages_are_ambiguous_unless_all_match():
    switches = np.arange(0.0, 200, 10)
    assert clocks.estimate(switches, np.arange(10.0, 100, 10), 100) is None
    assert clocks.estimate(switches + 50, switches[1:], 200).offset == pytest.approx(50.5)
