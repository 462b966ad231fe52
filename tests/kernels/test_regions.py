import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfast import _core
from salfast.kernels import regions
from salfast.kernels.regions import block_motion, cell_differences, resize_area

VIEWS = [lambda a: a, lambda a: a[::-1], lambda a: a[:, ::-1], np.asfortranarray]
sides = st.integers(1, 150)


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@given(st.data(), sides, sides, st.sampled_from(VIEWS))
def test_cell_differences(isa, data, height, width, view):
    a, b = (view(noise(seed, height, width + 2)[:, 1:-1]) for seed in (0, 1))
    rows, columns = (
        sorted(data.draw(st.lists(st.integers(0, side), min_size=2, max_size=6)))
        for side in (height, width)
    )
    gaps = abs(a.astype(int) - b)
    assert cell_differences(a, b, rows, columns).tolist() == [
        [gaps[top:bottom, left:right].sum() for left, right in itertools.pairwise(columns)]
        for top, bottom in itertools.pairwise(rows)
    ]


@given(st.integers(1, 60), st.integers(1, 60), st.integers(0, 9), st.sampled_from(VIEWS))
def test_block_motion_against_a_plain_search(isa, height, width, radius, view):
    before, after = (view(noise(seed, height, width)) for seed in (0, 1))
    found = block_motion(before, after, radius)
    assert found.shape == (height // 16, width // 16, 4)
    for row, column in np.ndindex(found.shape[:2]):
        top, left = 16 * row, 16 * column
        block = after[top : top + 16, left : left + 16].astype(int)
        costs = {
            (left - x, top - y): abs(block - before[y : y + 16, x : x + 16]).sum()
            for x in range(max(left - radius, 0), min(left + radius, width - 16) + 1)
            for y in range(max(top - radius, 0), min(top + radius, height - 16) + 1)
        }
        way = min(costs, key=lambda way: costs[way] + 8 * abs(np.array(way)).sum())
        assert abs(found[row, column, :2] - way).max() <= 0.5
        assert found[row, column, 2:].tolist() == [costs[0, 0] / 256, costs[way] / 256]


def test_block_motion_finds_fractions_of_a_pixel(isa):
    def waves(right, down):
        y, x = np.mgrid[:64, :64]
        return np.uint8(128 + 60 * np.sin((x - right) / 4) + 60 * np.sin((y - down) / 5))

    found = block_motion(waves(0, 0), waves(3.3, -1.6), 8)[1:3, 1:3, :2]
    assert abs(found - (3.3, -1.6)).max() < 0.25


def exact_weights(old, new):
    """To shrink, repeat each pixel `new` times and average runs of `old`. Else interpolate."""
    if new <= old:
        return np.repeat(np.eye(old), new, axis=0).reshape(new, old, old).mean(axis=1)
    centres = [float(Fraction(2 * i + 1, 2 * new) * old) - 0.5 for i in range(new)]
    return np.array([np.interp(centres, range(old), one) for one in np.eye(old)]).T


@given(*[st.integers(1, 50)] * 4, st.sampled_from([*VIEWS, lambda a: a[..., ::-1]]))
def test_resize_area(isa, height, width, new_height, new_width, view):
    rgb = view(noise(2, height, width + 1, 3)[:, 1:])
    gain, offset = np.float32([1, 0.5, -2]), np.float32([0, 3, 1])
    planes = exact_weights(height, new_height) @ rgb.transpose(2, 0, 1)
    planes = planes @ exact_weights(width, new_width).T
    right = planes * gain[:, None, None] + offset[:, None, None]
    taps = regions._taps(height, new_height), regions._taps(width, new_width)
    for got in (
        resize_area(rgb, (new_height, new_width), gain, offset),
        regions.resample_with(np, rgb, *taps, gain, offset),  # what CuPy is given to do
    ):
        assert got.dtype == np.float32
        np.testing.assert_allclose(got, right, atol=2e-3)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: cell_differences(a, a[1:], [0, 1], [0, 1]),
        lambda a: cell_differences(a, a, [0, 5], [0, 1]),
        lambda a: cell_differences(a, a, [-1, 1], [0, 1]),
        lambda a: cell_differences(a, a, [0, 1], [2, 1]),
        lambda a: cell_differences(a, a, [], [0, 1]),
        lambda a: cell_differences(a[:0], a[:0], [0], [0]),
        lambda a: cell_differences(a / 2, a, [0, 1], [0, 1]),
        lambda a: _core.cell_differences(a.T, a.T, np.arange(2), np.arange(2)),
        lambda a: block_motion(a, a[1:]),
        lambda a: block_motion(a, a, 65),
        lambda a: resize_area(a, (2, 2)),
        lambda a: resize_area(a[..., None], (2, 2)),
        lambda a: resize_area(noise(0, 4, 4, 3), (0, 2)),
        lambda a: _core.resample(
            noise(0, 4, 4, 3), *regions._taps(9, 2) * 2, *np.ones((2, 3), np.float32)
        ),
    ],
)
def test_bad_arguments(call):
    with pytest.raises((ValueError, TypeError)):
        call(noise(0, 4, 4))
