import colorsys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfast import kernels
from salfast.kernels import selfcheck

import naive

VIEWS = {
    "plain": lambda a: a,
    "padded": lambda a: np.pad(a, [(0, 0), (1, 2), (3, 9)] + [(0, 0)] * (a.ndim - 3))[
        :, 1:-2, 3:-9
    ],
    "upside down": lambda a: a[:, ::-1],
    "mirrored": lambda a: a[:, :, ::-1],
    "turned left": lambda a: np.rot90(a, 1, (1, 2)),
    "turned right": lambda a: np.rot90(a, -1, (1, 2)),
    "thinned": lambda a: a[:, ::2, ::3],
    "last axis reversed": lambda a: a[..., ::-1],
    "interleaved": lambda a: np.concatenate([a, a[..., :1]], -1)[..., :-1],
    "Fortran order": np.asfortranarray,
    "backwards": lambda a: a[::-1],
    "one row repeated": lambda a: np.broadcast_to(a[:, :1], a.shape),
}


def pictures(rng, shape, busy):
    """Flat pictures in which a share of the pixels is noise."""
    flat = np.broadcast_to(rng.integers(0, 256, shape[3:], np.uint8), shape)
    noisy = (rng.random(shape[:3]) < busy).reshape(shape[:3] + (1,) * len(shape[3:]))
    return np.where(noisy, rng.integers(0, 256, shape, np.uint8), flat)


@st.composite
def stacks(draw, *channels):
    shape = draw(st.integers(1, 3)), draw(st.integers(1, 5)), draw(st.integers(1, 200)), *channels
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    stack = pictures(rng, shape, draw(st.sampled_from([0, 0.003, 0.1, 1])))
    return VIEWS[draw(st.sampled_from(list(VIEWS)))](stack)


def check_changes(frames, threshold, limited, **options):
    options["limited_range"] = limited
    differences = naive.frame_difference(frames, limited)
    np.testing.assert_allclose(kernels.frame_difference(frames, **options), differences, 1e-11)
    shares, boxes = naive.changed_pixels(frames, threshold, limited)
    found = kernels.changed_pixels(frames, threshold, **options)
    assert (found.share.tolist(), found.box.tolist()) == (shares, boxes)
    for i in range(len(frames) - 1):
        pair = kernels.compare_frames(frames[i].copy(), frames[i + 1], threshold, **options)
        assert pair == pytest.approx((differences[i], shares[i], *boxes[i]), 1e-11)


@given(frames=stacks(), threshold=st.integers(0, 255), limited=st.booleans())
def test_changes(isa, frames, threshold, limited):
    check_changes(frames, threshold, limited)


@given(rgb=stacks(3), bins=st.tuples(*[st.integers(1, 40)] * 3))
def test_hsv_histogram(isa, rgb, bins):
    expected = [naive.hsv_histogram(picture, bins) for picture in rgb]
    np.testing.assert_array_equal(kernels.hsv_histogram(rgb, bins), expected)
    np.testing.assert_array_equal(kernels.hsv_histogram(rgb[0], bins), expected[0])


@given(
    gray=stacks(),
    levels=st.sampled_from([1, 2, 7, 32, 33, 255, 256]),
    offset=st.tuples(st.integers(-3, 3), st.integers(-4, 4)),
    limited=st.booleans(),
)
def test_cooccurrence(isa, gray, levels, offset, limited):
    expected = [naive.cooccurrence(picture, levels, offset, limited) for picture in gray]
    found = kernels.cooccurrence(gray, levels, offset, limited_range=limited)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("shape", [(3, 150, 2100), (2, 2, 140_000)], ids=["tall", "wide"])
def test_pictures_of_several_tiles(isa, shape, view):
    rng = np.random.default_rng(0)
    gray, rgb = (VIEWS[view](pictures(rng, s, 2e-5)) for s in (shape, (*shape, 3)))
    check_changes(gray, 16, True, threads=3)
    expected = [naive.cooccurrence(picture, 32, (1, -1)) for picture in gray]
    np.testing.assert_array_equal(kernels.cooccurrence(gray, 32, (1, -1), threads=3), expected)
    expected = [selfcheck.hsv_reference(picture, (8, 4, 4)) for picture in rgb]
    np.testing.assert_array_equal(kernels.hsv_histogram(rgb, threads=3), expected)


def test_a_long_stack_at_any_thread_count(isa):
    frames = pictures(np.random.default_rng(0), (100, 250, 300), 0.001)
    for threads in (1, 2, 7):
        check_changes(frames, 40, False, threads=threads)


@pytest.mark.native
@pytest.mark.parametrize("bins", [(8, 4, 4), (256, 256, 1), (180, 3, 85), (1, 255, 255)])
def test_every_colour_lands_in_its_exact_bin(bins):
    colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(256, 256, 256, 4)[..., :3]
    expected = sum(selfcheck.hsv_reference(plane, bins) for plane in colours)
    for name in kernels.available_isas():
        with kernels.runtime.using_isa(name):
            found = kernels.hsv_histogram(colours.reshape(4096, 4096, 3), bins)
        np.testing.assert_array_equal(found, expected)


def test_the_references_mean_the_usual_hsv():
    rgb = np.random.default_rng(0).integers(0, 256, (1, 500, 3), np.uint8)
    for colour in rgb[0].tolist():
        usual = colorsys.rgb_to_hsv(*np.divide(colour, 255))
        assert [float(x) for x in naive.hsv(*colour)] == pytest.approx(usual)
    expected = naive.hsv_histogram(rgb, (9, 5, 3))
    np.testing.assert_array_equal(selfcheck.hsv_reference(rgb, (9, 5, 3)), expected)


def test_every_limited_luma_is_stretched_exactly(isa):
    gray = np.arange(256, dtype=np.uint8)[None]
    found = kernels.cooccurrence(gray, 256, (0, 0), limited_range=True)
    np.testing.assert_array_equal(found, naive.cooccurrence(gray, 256, (0, 0), True))


def test_sums_beyond_32_bits(isa):
    frames = np.broadcast_to(np.repeat(np.uint8([0, 255]), 5000).reshape(2, 1, -1), (2, 5000, 5000))
    assert kernels.frame_difference(frames).tolist() == [255]


def test_texture_statistics():
    # p is 1/2, 1/4 and 1/4, at distances 0, 2 and 1 from the diagonal.
    counts = [[2, 0, 1], [0, 0, 0], [0, 1, 0]]
    assert kernels.texture_statistics(counts) == (1.5, 0.375, 1.25)
    entropy, energy, contrast = kernels.texture_statistics([counts, np.zeros((3, 3))])
    np.testing.assert_equal(
        [entropy, energy, contrast], [[1.5, np.nan], [0.375, np.nan], [1.25, np.nan]]
    )


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_frames_for_a_pair(count):
    frames = np.zeros((count, 4, 4), np.uint8)
    assert kernels.frame_difference(frames).shape == (0,)
    assert kernels.changed_pixels(frames).box.shape == (0, 4)
    assert kernels.cooccurrence(frames).shape == (count, 32, 32)


GRAY, RGB = np.zeros((4, 4), np.uint8), np.zeros((4, 4, 3), np.uint8)


@pytest.mark.parametrize(
    ("kernel", "arguments", "error", "message"),
    [
        (
            "frame_difference",
            [GRAY],
            ValueError,
            r"frames: expected shape \(n, h, w\), got \(4, 4\)",
        ),
        ("frame_difference", [RGB.astype(float)], TypeError, "uint8, got .*float64"),
        ("frame_difference", [RGB.view(np.int8)], TypeError, "uint8, got .*int8"),
        ("frame_difference", [None], TypeError, "frames"),
        ("frame_difference", [RGB[:, :0]], ValueError, "at least 1 pixel"),
        ("frame_difference", [np.ma.array(RGB)], TypeError, "masked"),
        ("changed_pixels", [RGB, 256], ValueError, "threshold: .*0 to 255, got 256"),
        ("changed_pixels", [RGB, 0.5], TypeError, "threshold"),
        ("compare_frames", [GRAY, GRAY[1:]], ValueError, r"after: expected shape \(4, 4\)"),
        ("compare_frames", [GRAY, [[1]]], TypeError, "after"),
        ("hsv_histogram", [GRAY], ValueError, "rgb"),
        ("hsv_histogram", [np.zeros((4, 4, 4), np.uint8)], ValueError, r"\(h, w, 3\)"),
        ("hsv_histogram", [RGB, 8], TypeError, "bins"),
        ("hsv_histogram", [RGB, (8, 4)], ValueError, "bins"),
        ("hsv_histogram", [RGB, (8, 0, 4)], ValueError, "bins"),
        ("hsv_histogram", [RGB, (256, 256, 2)], ValueError, "65536"),
        ("cooccurrence", [GRAY, 257], ValueError, "levels"),
        ("cooccurrence", [GRAY, 32, (0, 2**70)], ValueError, "offset"),
        ("cooccurrence", [GRAY, 32, "ab"], TypeError, "offset"),
        ("cooccurrence", [np.broadcast_to(np.uint8(0), (2**30, 2**30))], ValueError, "2\\*\\*48"),
        ("texture_statistics", [np.ones((2, 3))], ValueError, "counts"),
        ("texture_statistics", [[[-1]]], ValueError, "negative"),
        ("texture_statistics", [[["a"]]], TypeError, "numbers"),
    ],
)
def test_bad_arguments(kernel, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(kernels, kernel)(*arguments)
