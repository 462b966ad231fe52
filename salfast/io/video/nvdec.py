"""Decoding on a GPU. Frames stay there, and come to the host only if their pixels are asked for."""

import contextlib
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange
from av.video.stream import VideoStream

from salfast.errors import InputError, cause_of
from salfast.io.video.container import open_video
from salfast.io.video.frame import Frame, Layout, Pixels
from salfast.kernels.device import choose_gpu

#: Their standards fix every decoded pixel, so that results do not depend on the device.
CODECS = {"h264": "H.264", "hevc": "HEVC", "vp8": "VP8", "vp9": "VP9"}
# Red's and blue's share of luma, by H.273 matrix. Others count as BT.601, as in `Layout`.
_SHARES, _BT601, _FCC = (
    {1: (0.2126, 0.0722), 7: (0.212, 0.087), 9: (0.2627, 0.0593)},
    (0.299, 0.114),
    4,
)
_AS_ON_CPU = {"nv12": "yuv420p", "p010le": "yuv420p10le", "p016le": "yuv420p12le"}


def obstacle(path: str, device: str) -> str | None:
    """Why NVDEC cannot decode this recording, found by trying its first frame; or None."""
    with open_video(path, 1) as stream:
        decoder = stream.codec_context
        if decoder.name not in CODECS or decoder.pix_fmt not in ("yuv420p", "yuvj420p"):
            return f"it is not 8-bit 4:2:0 in one of {', '.join(CODECS.values())}"
    if "cuda" not in hwdevices_available():
        return "this PyAV was built without CUDA"
    try:
        with opened(path, device) as stream:
            assert isinstance(stream.container, av.container.InputContainer)
            first = next(stream.container.decode(stream), None)
    except (InputError, av.FFmpegError) as error:
        return f"NVDEC failed: {error.cause if isinstance(error, InputError) else cause_of(error)}"
    if first is None or first.format.name != "cuda":
        return "this GPU or its driver has no decoder for it"
    return None if _can_stay(first) else "its sides are odd, or its colour matrix is FCC"


@contextlib.contextmanager
def opened(path: str, device: str) -> Iterator[VideoStream]:
    """`open_video` with a decoder that works in CuPy's context."""
    import cupy

    gpu = choose_gpu(device)
    assert gpu
    # FFmpeg refuses to retain the primary context once CuPy has started it with other flags.
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    accelerator = HWAccel("cuda", str(gpu.ordinal), options=options, is_hw_owned=True)
    with contextlib.ExitStack() as stack:
        with gpu:
            cupy.cuda.runtime.free(0)  # starts the context, and makes it this thread's
            # Each further thread would need one of the GPU's few surfaces.
            stream = stack.enter_context(open_video(path, 1, accelerator))
        yield stream


def settled(picture: VideoFrame) -> VideoFrame:
    """The picture, on the host if the recording has changed to a kind that cannot stay."""
    if picture.format.name != "cuda" or _can_stay(picture):
        return picture
    name = _stored_as(picture)
    return picture.reformat(format=_AS_ON_CPU.get(name, name))


def _stored_as(picture: VideoFrame) -> str:
    return picture.sw_format.name if picture.sw_format else ""


def _can_stay(picture: VideoFrame) -> bool:
    even = not (picture.width % 2 or picture.height % 2)
    return even and _stored_as(picture) == "nv12" and picture.colorspace != _FCC


class GpuLayout(Layout):
    def __init__(self, picture: VideoFrame, threads: int, device: str) -> None:
        super().__init__(picture, threads)
        self.device = device
        self.planar, self.planes = True, 3  # as it is on the host
        self.limited_range = picture.color_range != ColorRange.JPEG

    def frame(self, time: float, picture: VideoFrame) -> Frame:
        return GpuFrame(time, picture, self)


class GpuFrame(Frame):
    __slots__ = ("_device", "_planes", "_resident_rgb", "_source")

    def __init__(self, time: float, picture: VideoFrame, layout: GpuLayout) -> None:
        import cupy

        self.time, self.layout, self.limited_range = time, layout, layout.limited_range
        self._source, self._device = picture, layout.device
        self._rgb = self._resident_rgb = None
        with self._gpu():
            # FFmpeg copies the frame on the default stream, and PyAV cannot make another wait.
            cupy.cuda.Stream.null.synchronize()
            self._planes = [cupy.from_dlpack(plane.__dlpack__()) for plane in picture.planes]

    def _gpu(self) -> Any:
        return choose_gpu(self._device)

    def __getattr__(self, name: str) -> Any:
        """Fetches the picture, as the CPU's decoder would have given it."""
        if name not in ("luma", "_picture"):
            raise AttributeError(name)
        with self._gpu():
            luma, chroma = (plane.get() for plane in self._planes)
        planes = np.concatenate([luma.ravel(), np.moveaxis(chroma, -1, 0).ravel()])
        picture = VideoFrame.from_ndarray(planes.reshape(-1, luma.shape[1]), "yuv420p")
        picture.colorspace, picture.color_range = self._source.colorspace, self._source.color_range
        super().__init__(self.time, picture, self.layout)
        return getattr(self, name)

    @property
    def resident_luma(self) -> Pixels:
        return self.layout.upright(self._planes[0])

    @property
    def resident_rgb(self) -> Pixels:
        from salfast.kernels.gpu.pixels import nv12_to_rgb

        if self._resident_rgb is None:
            matrix = _matrix(self._source.colorspace, self.limited_range)
            self._resident_rgb = nv12_to_rgb(self._gpu(), self._planes[0], self._planes[1], matrix)
        return self.layout.upright(self._resident_rgb)

    def release(self) -> None:
        self._rgb = self._resident_rgb = None

    def repeats(self, other: Frame) -> bool:
        if not isinstance(other, GpuFrame):
            return False
        return self._source is other._source or (
            self.layout is other.layout and self._same_planes(other)
        )

    def _plane(self, index: int) -> Any:
        return self._planes[1][:, :, index - 1] if index else self._planes[0]


def _matrix(colorspace: int, limited: bool) -> list[int]:
    red, blue = _SHARES.get(colorspace, _BT601)
    from_v, from_u, green = 2 * (1 - red), 2 * (1 - blue), 1 - red - blue
    factors = from_v, -from_u * blue / green, -from_v * red / green, from_u
    black, luma, chroma = (16, 255 / 219, 255 / 224) if limited else (0, 1, 1)
    return [black, round(8192 * luma), *(round(8192 * chroma * factor) for factor in factors)]
