import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from salfast.errors import InputError
from salfast.io.images import decode_image, read_image

RGB = np.zeros((32, 48, 3), np.uint8)
RGB[:16], RGB[16:, :24] = (200, 30, 30), (30, 30, 200)
RAMP = np.arange(256).reshape(16, 16)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = [
        RGB,
        RGB[:, ::-1],
        RGB[::-1, ::-1],
        RGB[::-1],
        RGB.swapaxes(0, 1),
        np.rot90(RGB),
        RGB[::-1, ::-1].swapaxes(0, 1),
        np.rot90(RGB, -1),
    ]
    Image.fromarray(stored[orientation - 1]).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert abs(read_image(path).astype(int) - RGB).mean() < 8


@pytest.mark.parametrize(("mode", "suffix"), [("CMYK", "jpg"), ("CMYK", "tif"), ("P", "gif")])
def test_colour_modes(tmp_path, mode, suffix):
    image = Image.fromarray(RGB).convert(mode, palette=Image.Palette.ADAPTIVE)
    image.save(path := tmp_path / f"a.{suffix}")
    assert abs(read_image(path).astype(int) - RGB).mean() < 4


def test_transparency_is_white(tmp_path):
    Image.fromarray(np.uint8([[[0, 0, 0, 0], [0, 0, 0, 255], [0, 0, 0, 128]]])).save(
        tmp_path / "a.png"
    )
    assert read_image(tmp_path / "a.png")[0, :, 0].tolist() == [255, 0, 127]


@pytest.mark.parametrize(
    "values",
    [
        (RAMP * 257).astype(np.uint16),
        (RAMP * 16).astype(np.int32),
        (RAMP / 255).astype(np.float32),
    ],
)
def test_deep_grey_is_scaled_not_clipped(tmp_path, values):
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert abs(read_image(tmp_path / "a.tif")[..., 1] - RAMP).max() <= 1


def test_large_images_can_come_smaller(tmp_path):
    for name in ("a.jpg", "a.png"):
        Image.new("RGB", (3000, 2000)).save(tmp_path / name)
        assert 200 <= min(read_image(tmp_path / name, at_least=200).shape[:2]) < 400


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "GIF", "WEBP"])
@given(changes=st.dictionaries(st.integers(0, 200), st.integers(0, 255), max_size=3))
def test_a_mutated_image_is_read_or_named(format, changes):
    Image.fromarray(RGB).save(file := io.BytesIO(), format)
    for place, byte in changes.items():
        file.getbuffer()[place % file.tell()] = byte
    with contextlib.suppress(InputError):
        rgb = decode_image(file, "a", 16)
        assert (rgb.dtype, rgb.shape[2:]) == (np.uint8, (3,))


def test_bad_files_are_named(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (99, 99, 3), np.uint8)).save(
        tmp_path / "cut.jpg"
    )
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:2000])
    (tmp_path / "script.png").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    Image.new("1", (14000, 14000)).save(tmp_path / "huge.png")
    Image.new("1", (1, 70000)).save(tmp_path / "long.png")
    for name, cause in {
        "long.png": "larger",
        "cut.jpg": "a damaged",
        "script.png": "not an image",
        "huge.png": "larger",
    }.items():
        with pytest.raises(InputError, match=f"{name}: {cause}"):
            read_image(tmp_path / name)
