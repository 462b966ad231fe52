"""Still images as users have them, as upright 8-bit RGB."""

import io
import os
import warnings
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from salfast.errors import InputError, cause_of
from salfast.io.files import AnyPath, stat_input

SUFFIXES = frozenset(".avif .bmp .gif .jfif .jpe .jpeg .jpg .png .tif .tiff .webp".split())
MAX_SIDE = 65_535
# Pillow would hand some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
# ImageOps.exif_transpose would also write the tags back, and fail on one that is malformed.
_TURNS = dict(enumerate(map(Image.Transpose, (0, 3, 1, 5, 4, 6, 2)), 2))


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a file manager's or an archiver's own."""
    return name.startswith(".") or name == "__MACOSX"


def images_under(folder: AnyPath) -> list[Path]:
    found = []
    for parent, children, names in os.walk(folder):
        children[:] = [name for name in children if not is_hidden(name)]
        found += [Path(parent, name) for name in names if not is_hidden(name)]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES)


def read_image(path: AnyPath, at_least: int | None = None) -> NDArray[np.uint8]:
    """uint8 (h, w, 3), turned as its EXIF says, with transparency on white.

    With `at_least`, a large image may come back smaller, with no side under that many pixels.
    The limits are `MAX_SIDE`, and Pillow's of about 179 megapixels.
    """
    stat_input(path)
    return decode_image(path, os.fspath(path), at_least)


def decode_image(
    source: AnyPath | IO[bytes], name: str, at_least: int | None = None
) -> NDArray[np.uint8]:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(source, formats=_FORMATS) as file:
            if max(file.size) > MAX_SIDE:
                raise Image.DecompressionBombError
            if at_least:
                file.draft("RGB", (at_least, at_least))
            file.load()  # a TIFF is turned on loading, and loses its tag
            turn = _TURNS.get(file.getexif().get(ExifTags.Base.Orientation, 1))
            image = _eight_bit(file)
            if image.has_transparency_data:
                clear = image if image.mode == "RGBA" else image.convert("RGBA")
                image = Image.new("RGB", image.size, "white")
                image.paste(clear, mask=clear)
            image = image if image.mode == "RGB" else image.convert("RGB")
            if at_least and (factor := min(image.size) // at_least) > 1:
                image = image.reduce(factor)
            return np.asarray(image if turn is None else image.transpose(turn))
    except UnidentifiedImageError:
        raise InputError(name, "not an image of a known format") from None
    except Image.DecompressionBombError:
        limit = f"{2 * (Image.MAX_IMAGE_PIXELS or 0) / 1e6:.0f} megapixels, or {MAX_SIDE:,} a side"
        raise InputError(name, f"larger than the limit of {limit}") from None
    except Exception as error:  # its decoders raise errors of every kind
        raise InputError(name, f"a damaged image ({cause_of(error)})") from None


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip 16-bit and floating-point grey to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    # Floats and 32-bit integers have no usual range, so theirs is that of the bits in use.
    top = float(values.max())
    scale = 1 if image.mode == "F" and top <= 1 else 2 ** max(int(top).bit_length(), 8) - 1
    scale = 65535 if image.mode.startswith("I;16") else scale
    values *= 255 / scale
    return Image.fromarray(values.clip(0, 255, out=values).round(out=values).astype(np.uint8))


def thumbnail(rgb: NDArray[np.uint8], side: int) -> bytes:
    """A JPEG whose longer side is at most `side`."""
    image, jpeg = Image.fromarray(rgb), io.BytesIO()
    image.thumbnail((side, side), Image.Resampling.BILINEAR, reducing_gap=1)
    image.save(jpeg, "JPEG", quality=80)
    return jpeg.getvalue()
