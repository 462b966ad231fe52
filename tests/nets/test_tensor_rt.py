"""As much of the GPU back end as runs without a GPU, and all of it where there is one."""

import contextlib
import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from salfast.errors import DeviceError, InputError
from salfast.kernels import regions
from salfast.kernels.device import cuda_ordinal
from salfast.nets import ImageTypeNet, LayoutNet, models, net, onnx_runtime, selfcheck, tensor_rt

import toy_nets

SHAPES = {"layout": (3, 320, 512), "image-types": None}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SALFAST_MODELS", str(tmp_path / "models"))
    return tmp_path / "models/engines"


@pytest.mark.parametrize("name", SHAPES)
def test_real_engines_are_built(name):
    """TensorRT for RTX has the same builder interface, and needs no GPU to build."""
    trt, path = pytest.importorskip("tensorrt_rtx"), models()[name].path()
    item = SHAPES[name] or net.Net(path).shape[1:]
    plan = tensor_rt.build(trt, str(path), path.read_bytes(), item, None)
    assert len(plan) > 1e6


def test_a_net_that_tensor_rt_cannot_build_is_named(tmp_path):
    trt = pytest.importorskip("tensorrt_rtx")
    path = toy_nets.nearest(tmp_path / "toy.onnx", toy_nets.TYPES, shape=("n", 3, 8, 8))
    with pytest.raises(InputError, match=r"toy\.onnx: TensorRT cannot build"):
        tensor_rt.build(trt, str(path), path.read_bytes(), (3, 9, 9), None)


def test_the_cache_survives_crowds_damage_and_a_bad_folder(folder, monkeypatch, caplog):
    with ThreadPoolExecutor(8) as pool:
        plans = set(
            pool.map(lambda n: tensor_rt.cached("k", lambda: bytes([n]) * 99999), range(32))
        )
    assert all(plan == plan[:1] * 99999 for plan in plans)
    (file,) = folder.iterdir()
    assert tensor_rt.cached("k", pytest.fail) in plans
    assert tensor_rt.cached("other", lambda: b"other") == b"other"
    file.write_bytes(file.read_bytes()[:-1])
    assert tensor_rt.cached("k", lambda: b"new") == tensor_rt.cached("k", pytest.fail) == b"new"
    monkeypatch.setenv("SALFAST_MODELS", str(file))
    assert tensor_rt.cached("k", lambda: b"unsaved") == b"unsaved"
    assert "not writable" in caplog.text


class OnDevice(np.ndarray):
    __cuda_array_interface__ = True
    __dlpack_device__ = staticmethod(lambda: (2, 0))
    data = property(lambda self: SimpleNamespace(ptr=self.ctypes.data))

    def get(self):
        return np.array(self)


class Context:
    """TensorRT's calls by address, answered by ONNX Runtime on the fp16 net."""

    def __init__(self, plan):
        self.session, self.addresses = onnx_runtime.session("plan", plan, 1), {}
        self.names = [output.name for output in self.session.get_outputs()]

    def set_input_shape(self, name, shape):
        self.source, self.shapes = name, {name: shape}
        outputs = self.session.run(None, {name: np.zeros(shape, np.float32)})
        self.shapes |= {name: out.shape for name, out in zip(self.names, outputs, strict=True)}
        return shape[0] <= tensor_rt.largest_batch(shape[1:])

    def get_tensor_shape(self, name):
        return self.shapes[name]

    def set_tensor_address(self, name, address):
        pointer = ctypes.cast(address, ctypes.POINTER(ctypes.c_float))
        self.addresses[name] = np.ctypeslib.as_array(pointer, self.shapes[name])
        return True

    def execute_async_v3(self, stream):
        outputs = self.session.run(None, {self.source: self.addresses[self.source]})
        for name, output in zip(self.names, outputs, strict=True):
            self.addresses[name][...] = output
        return True


@pytest.fixture
def mock_gpu(monkeypatch):
    """Stand-ins for CuPy and TensorRT. Gives the shapes for which engines were built."""

    class Device(contextlib.nullcontext):
        compute_capability = "90"

    stream = SimpleNamespace(ptr=1, record=lambda: None, wait_event=lambda event: None)
    cuda = SimpleNamespace(
        Device=Device, Stream=lambda **_: stream, get_current_stream=lambda: stream
    )
    cuda.runtime = SimpleNamespace(getDeviceProperties=lambda _: {"name": b"mock"})
    made = "arange asarray ascontiguousarray concatenate empty pad stack zeros".split()
    cupy = SimpleNamespace(
        cuda=cuda, **{n: lambda *a, n=n: getattr(np, n)(*a).view(OnDevice) for n in made}
    )
    runtime = SimpleNamespace(
        deserialize_cuda_engine=lambda plan: SimpleNamespace(
            create_execution_context=lambda: Context(plan), get_tensor_dtype=lambda _: np.float32
        )
    )
    trt = SimpleNamespace(__version__="0", Runtime=lambda _: runtime, nptype=lambda kind: kind)
    built = []

    def build(trt, path, content, item, batch):
        built.append(item)
        return tensor_rt.half_precision(content)

    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    monkeypatch.setattr(tensor_rt, "build", build)
    monkeypatch.setattr(tensor_rt, "_logger", lambda _: None)
    monkeypatch.setattr(net, "cuda_ordinal", lambda device: 0 if device == "cuda" else None)
    for module in (net, tensor_rt, regions):
        monkeypatch.setattr(module, "import_cupy", lambda: cupy)
    return built


def test_the_device_path_in_half_precision_on_a_mock(mock_gpu):
    assert selfcheck.problem("cuda") is None
    assert len(mock_gpu) == 2
    rgb = selfcheck.picture()
    layout = LayoutNet(device="cuda")
    assert type(layout.predict(rgb)) is np.ndarray
    assert type(layout.predict(rgb.view(OnDevice))) is OnDevice
    np.testing.assert_allclose(
        layout.analyse(rgb).shares, LayoutNet().analyse(rgb).shares, atol=5e-3
    )
    assert len(mock_gpu) == 2  # from the cache
    layout.predict(rgb[:, :400])
    assert len(mock_gpu) == 3


def test_doctor_notices_a_wrong_engine(mock_gpu, monkeypatch):
    monkeypatch.setattr(
        Context, "execute_async_v3", lambda self, _: [a.fill(0) for a in self.addresses.values()]
    )
    assert "disagree" in selfcheck.problem("cuda")
    monkeypatch.setattr(Context, "execute_async_v3", lambda *_: False)
    with pytest.raises(DeviceError, match="TensorRT failed"):
        ImageTypeNet(device="cuda").predict([toy_nets.page()])


def test_on_a_real_gpu():
    try:
        cuda_ordinal("cuda")
        tensor_rt.library()
    except DeviceError as error:
        pytest.skip(str(error))
    assert selfcheck.problem("cuda") is None
