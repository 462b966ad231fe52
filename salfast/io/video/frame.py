"""One decoded picture, seen upright as luma or RGB."""

import io
import struct
from collections.abc import Callable

import numpy as np
from av.video.frame import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from salfast import kernels

Pixels = NDArray[np.uint8]
_BYTE = np.dtype(np.uint8)
_view: Callable[..., Pixels] = np.ndarray  # NumPy's stubs do not know a plane for a buffer

# Formats whose planes are plain bytes, with luma first.
_PLANAR = {"gray"} | {
    f"yuv{kind}{chroma}p" for kind in ("", "j", "a") for chroma in (410, 411, 420, 422, 440, 444)
}
# The H.273 matrices that swscale converts. Others count as BT.601, as an unstated one does.
_MATRICES = {1, 2, 4, 5, 6, 7, 9}


class Layout:
    """What consecutive frames share: size, pixel format, range, orientation and converters."""

    def __init__(self, picture: VideoFrame, threads: int) -> None:
        self.threads = threads
        name = picture.format.name
        self.shape = picture.height, picture.width
        self.planes = len(picture.planes)
        self.planar = name in _PLANAR and picture.planes[0].line_size > 0
        self.limited_range = (
            self.planar
            and not name.startswith(("yuvj", "gray"))
            and picture.color_range != ColorRange.JPEG
        )
        # A stored point (x, y) is shown at (ax + cy, bx + dy). An angle alone would miss mirroring.
        matrix = picture.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        self.transposed = abs(b) > abs(a)
        down, across = (b, c) if self.transposed else (d, a)
        self.steps = -1 if down < 0 else 1, -1 if across < 0 else 1
        self.turned = self.transposed or self.steps != (1, 1)
        known = picture.format.is_rgb or picture.colorspace in _MATRICES
        self._matrix = None if known else Colorspace.ITU601
        self._converters: dict[tuple[str, tuple[int, int]], VideoReformatter] = {}

    def frame(self, time: float, picture: VideoFrame) -> "Frame":
        return Frame(time, picture, self)

    def upright(self, pixels: Pixels) -> Pixels:
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self.steps[0], :: self.steps[1]]

    def convert(self, picture: VideoFrame, to: str, shape: tuple[int, int]) -> Pixels:
        """Full-range "gray" or "rgb24" pixels, upright, and apart from the decoder's memory."""
        converter = self._converters.get((to, shape))
        if converter is None:
            converter = self._converters[to, shape] = VideoReformatter()
        height, width = shape[::-1] if self.transposed else shape
        converted = converter.reformat(
            picture,
            width,
            height,
            to,
            src_colorspace=self._matrix,
            dst_colorspace=self._matrix,
            dst_color_range=ColorRange.JPEG,
            interpolation=Interpolation.BILINEAR,
            threads=1,
        )
        pixels = np.asarray(converted.to_ndarray(), _BYTE)
        return self.upright(pixels.copy() if converted is picture else pixels)


class Frame:
    """A frame of a `Recording`. Its arrays may be the decoder's own: do not write to them."""

    __slots__ = ("_picture", "_rgb", "layout", "limited_range", "luma", "time")

    time: float
    """Seconds since the first frame shown."""
    luma: Pixels
    """(h, w), upright. For 8-bit YUV video this is a view of the decoder's plane."""
    limited_range: bool
    """Whether `luma` runs from 16 to 235. The kernels take this flag as it is."""

    def __init__(self, time: float, picture: VideoFrame, layout: Layout) -> None:
        self.time = time
        self.limited_range = layout.limited_range
        self._picture = picture
        self.layout = layout
        self._rgb: Pixels | None = None
        if layout.planar:
            plane = VideoPlane(picture, 0)
            luma = _view(layout.shape, _BYTE, plane, 0, (plane.line_size, 1))
            self.luma = layout.upright(luma) if layout.turned else luma
        else:
            self.luma = layout.convert(picture, "gray", self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        """(h, w), upright."""
        return self.layout.shape[::-1] if self.layout.transposed else self.layout.shape

    @property
    def resident_luma(self) -> Pixels:
        """`luma` where it was decoded: a CuPy array if that was a GPU. The kernels take either."""
        return self.luma

    @property
    def resident_rgb(self) -> Pixels:
        """The same for `rgb`."""
        return self.rgb

    @property
    def stamp(self) -> int | None:
        """The file's own timestamp of the picture."""
        return self._picture.pts

    @property
    def threads(self) -> int:
        """How many threads the work on this frame may use."""
        return self.layout.threads

    @property
    def rgb(self) -> Pixels:
        """(h, w, 3), upright and full-range. Converted on first use, once for all features."""
        if self._rgb is None:
            self._rgb = self.resized(self.shape)
        return self._rgb

    def release(self) -> None:
        """Lets go of `rgb`. The next frame reuses its memory, which saves the page faults."""
        self._rgb = None

    def resized(self, shape: tuple[int, int], *, gray: bool = False) -> Pixels:
        """A new full-range picture of (height, width): RGB, or luma."""
        return self.layout.convert(self._picture, "gray" if gray else "rgb24", shape)

    def thumbnail(self, side: int) -> bytes:
        """A JPEG whose longer side is at most `side`."""
        from PIL import Image

        height, width = self.shape
        scale = min(side / max(height, width), 1)
        pixels = self.resized((max(round(height * scale), 1), max(round(width * scale), 1)))
        jpeg = io.BytesIO()
        Image.fromarray(pixels).save(jpeg, "JPEG", quality=75)
        return jpeg.getvalue()

    def repeats(self, other: "Frame") -> bool:
        """Whether this is certain to be the same picture as `other`, colour included."""
        if self._picture is other._picture:
            return True
        return self.layout is other.layout and self.layout.planar and self._same_planes(other)

    def _same_planes(self, other: "Frame") -> bool:
        return not any(
            kernels.compare_frames(self._plane(index), other._plane(index))[0]
            for index in range(self.layout.planes)
        )

    def _plane(self, index: int) -> Pixels:
        plane = VideoPlane(self._picture, index)
        return _view((plane.height, plane.width), _BYTE, plane, 0, (plane.line_size, 1))
