import itertools

from hypothesis import given
from hypothesis import strategies as st

from salfast.scan.segments import MOVING_SHARE, Segmenter


def segment(differences, rate=10, sampled=False):
    """Segments of frames 1, 2, ... with these differences. A frame stands for its own number."""
    found = []
    segmenter = Segmenter(1 / rate if sampled else 0, found.append)
    for number, difference in enumerate(differences, 1):
        if difference / 100 >= MOVING_SHARE:
            segmenter.moved(number / rate, difference, difference / 100, number - 1)
    segmenter.finish((len(differences) + 1) / rate, len(differences))
    return [tuple(item) for item in found]


def test_slides():
    assert segment([0] * 19 + [40] + [0] * 7 + [9] + [0] * 21) == [
        (0, 2, False, False, 19),
        (2, 2.8, False, True, 27),
        (2.8, 5, False, True, 49),
    ]


def test_scrolling_is_movement_not_cuts_even_with_repeated_frames():
    assert segment([0] * 19 + [20, 0] * 5 + [0] * 20) == [
        (0, 2, False, False, 19),
        (2, 2.8, True, False, 27),
        (2.8, 5, False, False, 49),
    ]


def test_a_cut_between_two_moving_shots():
    assert segment([8] * 19 + [60] + [8] * 19) == [(0, 2, True, False, 19), (2, 4, True, True, 39)]


def test_a_flash_is_no_cut():
    assert segment([8] * 19 + [60, 60] + [8] * 18) == [(0, 4, True, False, 39)]


def test_samples_far_apart_are_not_still_for_that_reason():
    assert segment([20, 20, 20, 0, 0, 50, 0], rate=0.5, sampled=True) == [
        (0, 6, True, False, 2),
        (6, 12, False, False, 5),
        (12, 16, False, True, 7),
    ]


def test_unbroken_movement_is_divided():
    assert [start for start, *_ in segment([8] * 700)] == [0, 30, 60]


@given(st.lists(st.tuples(st.sampled_from([0, 0, 1, 5, 20, 90]), st.integers(1, 15)), max_size=40))
def test_segments_tile_the_recording(runs):
    differences = [value for value, length in runs for _ in range(length)]
    found = segment(differences)
    assert (found[0][0], found[-1][1]) == (0, (len(differences) + 1) / 10)
    assert all(a[1] == b[0] for a, b in itertools.pairwise(found))
    for start, end, moving, cut, key in found:
        first, last = round(start * 10), round(end * 10) - 1
        assert first <= key == last
        assert moving == any(differences[first:last])
        if cut:
            near = differences[max(first - 5, 0) : first - 1] + differences[first : first + 4]
            assert differences[first - 1] >= 3 * max(near, default=1)
