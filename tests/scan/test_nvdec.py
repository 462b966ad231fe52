"""`scan` on a GPU. Without one, software frames pose as NVDEC's: NV12 planes behind DLPack."""

import contextlib
import platform
from types import SimpleNamespace

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from salfast import io
from salfast.errors import InputError
from salfast.io.video import Recording, container, nvdec
from salfast.kernels.device import to_host
from salfast.scan import Feature, scan

import clips
import emulated

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="FFmpeg rounds colours otherwise on other processors"
)


class Posing:
    """The object that it wraps, but for some attributes."""

    def __init__(self, inner, **own):
        vars(self).update(own, inner=inner)

    __class__ = property(lambda self: type(self.inner))

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def __setattr__(self, name, value):
        setattr(self.inner, name, value)


def hardware_frame(picture):
    y, u, v = (np.from_dlpack(plane) for plane in picture.planes)
    planes = np.pad(y, [(0, 0), (0, 32)])[:, :-32], np.dstack([u, v])
    return Posing(
        picture,
        format=SimpleNamespace(name="cuda", is_rgb=False),
        sw_format=SimpleNamespace(name="nv12"),
        planes=[SimpleNamespace(__dlpack__=plane.__dlpack__) for plane in planes],
    )


@pytest.fixture
def gpu_decoder(cupy, monkeypatch, tmp_path):
    if cupy is not emulated.cupy:
        if why := nvdec.obstacle(str(clips.write(tmp_path / "a.mp4", clips.moving(2))), "cuda"):
            pytest.skip(why)
        return

    @contextlib.contextmanager
    def open_video(path, threads, accelerator=None):
        with container.open_video(path, threads) as stream:
            if accelerator is None:
                yield stream
                return
            assert accelerator.is_hw_owned
            file = Posing(
                stream.container,
                demux=lambda _: stream.container.demux(stream),
                decode=lambda _: map(hardware_frame, stream.container.decode(stream)),
            )
            real = stream.codec_context
            decoder = Posing(
                real, decode=lambda packet: [*map(hardware_frame, real.decode(packet))]
            )
            yield Posing(stream, codec_context=decoder, container=file)

    monkeypatch.setattr(nvdec, "open_video", open_video)


def slides():
    """Still stretches, a change of colour alone, and movement."""
    return [*[clips.flat((200, 30, 30))] * 30, *[clips.flat((30, 116, 30))] * 30, *clips.moving(20)]


def tagged(matrix, full):
    def prepare(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, 1 + full

    return prepare


@pytest.mark.parametrize(
    ("name", "codec", "prepare", "fps"),
    [
        ("a.mp4", "libx264", None, None),
        ("a.mp4", "libx264", tagged(1, True), 3),
        ("a.mkv", "libx264", tagged(9, False), 40),
        ("a.mp4", "libx264", lambda stream: stream.set_display_rotation(90), None),
    ],
)
def test_the_results_are_the_cpus(gpu_decoder, tmp_path, caplog, name, codec, prepare, fps):
    path = clips.write(tmp_path / name, slides(), codec, prepare=prepare)
    own = Feature("own", {"red": int, "luma": int}, lambda f: [f.rgb[9, 5, 0], f.luma[9, 5]])
    features = ["difference", "changed", "colour", "texture", own]
    for device in ("cpu", "cuda"):
        assert scan(path, tmp_path / device, fps=fps, features=features, device=device).done
    assert not caplog.records
    for table in ("frames", "segments", "key_frames"):
        found, expected = (io.read_results(tmp_path / side, table) for side in ("cuda", "cpu"))
        assert_frame_equal(found, expected, check_exact=True)


def test_only_key_frames_cross_the_bus(gpu_decoder, cupy, tmp_path, out):
    if cupy is not emulated.cupy:
        pytest.skip("watches the emulation")
    scan(clips.write(tmp_path / "a.mp4", clips.moving(30, 128, 192)), out, device="cuda")
    log = emulated.state.log
    assert sum(what == "compare" for what, _ in log) == 29
    assert not any(what == "up" for what, _ in log)
    assert log.count(("down", 128 * 192)) == len(io.read_results(out, "key_frames")) == 1


def test_frames_are_on_the_gpu_until_asked_for(gpu_decoder, cupy, tmp_path):
    path = clips.write(tmp_path / "a.mp4", clips.moving(3))
    for frame, same in zip(Recording(path, device="cuda"), Recording(path), strict=True):
        assert isinstance(frame.resident_luma, cupy.ndarray)
        np.testing.assert_array_equal(to_host(frame.resident_rgb), same.rgb)
        np.testing.assert_array_equal(frame.luma, same.luma)


def test_what_nvdec_cannot_decode_goes_to_the_cpu_with_the_reason(cupy, tmp_path, caplog):
    path = clips.write(tmp_path / "a.mp4", clips.moving(3), pix_fmt="yuv444p")
    assert len(list(Recording(path, device="cuda"))) == 3
    assert "on the CPU, since it is not 8-bit 4:2:0" in caplog.text
    if cupy is emulated.cupy:  # the real FFmpeg, which finds no driver
        assert len(list(Recording(clips.write(path, clips.moving(3)), device="cuda"))) == 3
        assert "on the CPU, since NVDEC failed" in caplog.text
    path.write_text("nothing")
    with pytest.raises(InputError, match="not a video"):
        list(Recording(path, device="cuda"))
