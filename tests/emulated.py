"""Two GPUs on the host: as much of CuPy as salfast uses, around its kernels built for tests/simt.

It is strict where a mistake would go unseen in NumPy. Host and device arrays do not mix. New memory
holds rubbish, and there is only so much. A copy that does not block arrives when its stream is
waited for. An array may be used on a stream only if that has waited for whatever wrote it.
"""

import contextlib
import functools
import importlib.util
import itertools
import operator
import os
import sys
import weakref
from collections import Counter
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import salfast
from salfast.kernels import device

BUILD = Path(os.environ.get("SALFAST_EMULATED", Path(__file__).parents[1] / "build/emulated"))
#: `known` holds each stream's last step that the host has waited for, and `log` the traffic.
state = SimpleNamespace(device=0, stream=None, used=0, limit=0, known=Counter(), log=[])


class OutOfMemoryError(MemoryError):
    pass


class CUDARuntimeError(RuntimeError):
    pass


class Event:
    def __init__(self, stream):
        self.stream, self.seen = stream, stream.seen.copy()

    def synchronize(self):
        state.known |= self.seen
        for stream in Stream.all.values():
            while stream.copies and stream.copies[0][0] <= state.known[stream.ptr]:
                _, out, values = stream.copies.pop(0)
                out[...] = values


class Stream:
    all, addresses = {}, itertools.count(1000)

    def __init__(self, null=False, non_blocking=False):
        self.ptr, self.device = (0, None) if null else (next(self.addresses), state.device)
        self.seen, self.copies, self._outer = Counter(), [], []
        self.all[self.ptr] = self

    @classmethod
    def from_external(cls, obj):
        return cls.all[obj.__cuda_stream__()[1]]

    def __enter__(self):
        assert self.device in (None, state.device), "the stream is another GPU's"
        self._outer.append(state.stream)
        state.stream = self
        return self

    def __exit__(self, *_):
        state.stream = self._outer.pop()

    def record(self):
        return Event(self)

    def wait_event(self, event):
        self.seen |= event.seen

    def synchronize(self):
        state.log.append(("wait", self.ptr))
        self.record().synchronize()

    def step(self):
        self.seen[self.ptr] += 1
        return self.ptr, self.seen[self.ptr]


Stream.null = state.stream = Stream(null=True)


@contextlib.contextmanager
def Device(device):
    before, state.device = state.device, device
    try:
        yield
    finally:
        state.device = before


class Memory:
    def __init__(self, size):
        if state.used + size > (state.limit or 1 << 32):
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        state.used += size
        weakref.finalize(self, lambda: setattr(state, "used", state.used - size))
        self.device, self.written = state.device, state.stream.step()

    def use(self):
        stream, step = self.written
        assert self.device == state.device, "the array is on another GPU"
        assert step <= max(state.stream.seen[stream], state.known[stream]), "a race between streams"


def _unwrap(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, ndarray):
        value.memory.use()
        return value.host
    return value


def _lifted(function):
    def call(*arguments, **options):
        result = function(*_unwrap(arguments), **{k: _unwrap(v) for k, v in options.items()})
        source = arguments[0] if arguments and isinstance(arguments[0], ndarray) else None
        if source is not None and result is source.host:
            return source
        if isinstance(result, tuple):
            return tuple(map(ndarray, result))
        shared = source is not None and np.may_share_memory(result, source.host)
        return ndarray(result, source.memory if shared else None)

    return call


class ndarray:
    __array_ufunc__ = None

    def __init__(self, host, memory=None):
        self.host = np.asarray(host)
        self.memory = memory or Memory(self.host.nbytes)
        for name in "shape dtype ndim size nbytes itemsize".split():
            setattr(self, name, getattr(self.host, name))
        self.flags = SimpleNamespace(c_contiguous=self.host.flags.c_contiguous)
        self.device = SimpleNamespace(id=self.memory.device)

    @property
    def __cuda_array_interface__(self):
        return self.host.__array_interface__ | {"stream": state.stream.ptr or None}

    def __dlpack_device__(self):
        return 2, self.device.id

    def __dlpack__(self, *, stream=None, **_):
        Stream.all[stream or 0].wait_event(state.stream.record())
        return self

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __len__(self):
        return len(self.host)

    def __int__(self):
        return int(self.get())

    def __bool__(self):
        return bool(self.get())

    def __getitem__(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        if any(isinstance(part, ndarray) for part in parts):
            return _lifted(operator.getitem)(self, index)
        return ndarray(self.host[parts if ... in parts else (*parts, ...)], self.memory)

    def __setitem__(self, index, value):
        _unwrap(self)[_unwrap(index)] = _unwrap(value)
        self.memory.written = state.stream.step()

    @property
    def T(self):
        return self.swapaxes(0, 1)

    def swapaxes(self, axis1, axis2):
        return ndarray(self.host.swapaxes(axis1, axis2), self.memory)

    def get(self, stream=None, order="C", out=None, blocking=True):
        with Device(self.device.id):
            values = _unwrap(self).copy()
        state.log.append(("down", values.nbytes))
        out = np.empty_like(values) if out is None else out
        assert (out.shape, out.dtype) == (values.shape, values.dtype)
        out.reshape(-1).view(np.uint8)[:] = 0xAB
        state.stream.copies.append((state.stream.step()[1], out, values))
        if blocking:
            state.stream.synchronize()
        return out


for _name in "astype copy max min ravel".split():
    setattr(ndarray, _name, _lifted(getattr(np.ndarray, _name)))
for _name in "add sub mul mod matmul gt ne".split():
    setattr(ndarray, f"__{_name}__", _lifted(getattr(operator, _name)))


def asarray(a, dtype=None, order=None):
    if hasattr(a, "__cuda_array_interface__"):
        return getattr(a, "array", a)  # the tests' foreign arrays wrap one
    made = ndarray(np.array(a, dtype, order=order or "K"))
    state.log.append(("up", made.nbytes))
    return made


def from_dlpack(array):
    if hasattr(array, "__dlpack__"):
        return array.__dlpack__(stream=state.stream.ptr)
    capsule = SimpleNamespace(__dlpack__=lambda **_: array)
    return ndarray(np.from_dlpack(capsule))


def empty(shape, dtype):
    memory = Memory(int(np.prod(shape)) * np.dtype(dtype).itemsize)
    host = np.empty(shape, dtype)
    host.reshape(-1).view(np.uint8)[:] = 0xC1
    return ndarray(host, memory)


def _arrays(value):
    if isinstance(value, tuple):
        return [array for item in value for array in _arrays(item)]
    return [value] if isinstance(value, ndarray) else []


def _checked(kernel):
    def launch(queue, *arguments):
        assert queue == (state.device, state.stream.ptr)
        arrays = _arrays(arguments)
        before = [_unwrap(array).tobytes() for array in arrays]
        state.log.append((kernel.__name__, queue[1]))
        kernel(queue, *arguments)
        for array, old in zip(arrays, before, strict=True):
            if array.host.tobytes() != old:
                array.memory.written = state.stream.step()

    return launch


def _module(name, **names):
    module = ModuleType(name)
    vars(module).update(names, __spec__=importlib.util.spec_from_loader(name, None))
    return module


_NUMPY = (
    "arange ascontiguousarray bincount concatenate cumsum nonzero ones searchsorted stack unique"
)
_pool = SimpleNamespace(
    free_bytes=lambda: 0,
    used_bytes=lambda: state.used,
    get_limit=lambda: state.limit,
    set_limit=lambda size: setattr(state, "limit", size),
    free_all_blocks=lambda: None,
)
_runtime = SimpleNamespace(
    CUDARuntimeError=CUDARuntimeError,
    memGetInfo=lambda: ((1 << 32) - state.used, 1 << 32),
    free=lambda ptr: None,
    deviceSynchronize=lambda: [stream.synchronize() for stream in Stream.all.values()],
)
cupy = _module(
    "cupy",
    __version__="on the host",
    cuda=SimpleNamespace(
        Device=Device, Stream=Stream, runtime=_runtime, get_current_stream=lambda: state.stream
    ),
    get_default_memory_pool=lambda: _pool,
    **{thing.__name__: thing for thing in (ndarray, asarray, empty, from_dlpack)},
    **{name: _lifted(getattr(np, name)) for name in [*_NUMPY.split(), "zeros"]},
)
cupyx = _module("cupyx", empty_pinned=np.empty)


@functools.cache
def _kernels():
    path = next(BUILD.glob("_cuda*.so"), None) or pytest.skip("run `make emulated` first")
    built = importlib.util.module_from_spec(importlib.util.spec_from_file_location("_cuda", path))
    built.__spec__.loader.exec_module(built)
    names = {name: value for name, value in vars(built).items() if name[0] != "_"}
    launches = {n: _checked(k) for n, k in names.items() if n.islower() and n != "state_size"}
    return _module("salfast._cuda", **names | launches)


def install(monkeypatch):
    for module in (cupy, cupyx, _kernels()):
        monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(vars(salfast), "_cuda", _kernels())
    monkeypatch.setattr(device, "gpu_names", lambda: ("emulated", "emulated"))
    return cupy
