"""Where a kernel runs."""

import contextlib
import ctypes
import functools
import importlib
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from salfast.errors import DeviceError, OptionError

if TYPE_CHECKING:
    from salfast.kernels.gpu.session import Gpu

_DLPACK_CUDA = (2, 13)  # kDLCUDA, kDLCUDAManaged
_default: str | None = None


def parse_device(device: str | None) -> int | None:
    """The number of the GPU that `device` names, or None for the CPU. Only the name is checked."""
    if device is None or (isinstance(device, str) and device == "cpu"):
        return None
    match = isinstance(device, str) and re.fullmatch(r"cuda(?::([0-9]{1,4}))?", device)
    if not match:
        raise OptionError(f"device: expected 'cpu', 'cuda' or 'cuda:N', got {device!r}")
    return int(match[1] or 0)


def cuda_ordinal(device: str | None, *, kernels: bool = False) -> int | None:
    """`parse_device`, and a `DeviceError` if the driver, that GPU or CuPy is missing.

    With `kernels`, salfast's own GPU kernels must be there too.
    """
    ordinal = parse_device(device)
    if ordinal is not None and (lacks := missing(ordinal, kernels)):
        raise DeviceError(f"device {device!r} cannot be used: {'; '.join(lacks)}")
    return ordinal


def missing(ordinal: int = 0, kernels: bool = True) -> list[str]:
    """What keeps this GPU from being used."""
    lacks = []
    try:
        if ordinal >= (count := len(gpu_names())):
            lacks.append(f"the driver shows {count} GPU{'s' * (count > 1)}, counted from 0")
    except DeviceError as error:
        lacks.append(str(error))
    for load in (import_cupy, _import_kernels)[: 1 + kernels]:
        try:
            load()
        except DeviceError as error:
            lacks.append(str(error))
    return lacks


def import_cupy() -> Any:
    return _imported("cupy", "CuPy is not installed (add salfast[cuda12] or salfast[cuda13])")


def _import_kernels() -> Any:
    return _imported("salfast._cuda", "this build has no GPU kernels (reinstall with nvcc at hand)")


def _imported(name: str, absent: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        broken = f"{name} does not load: {' '.join(str(error).split()):.300}"
        raise DeviceError(absent if error.name == name else broken) from None


def gpu_status() -> str:
    """One line on the GPUs that the driver shows, and on whatever is missing."""
    found = []
    with contextlib.suppress(DeviceError):
        found.append(", ".join(gpu_names()))
    if lacks := missing():
        return "; ".join(found + lacks)
    return f"{found[0]}; CuPy {import_cupy().__version__}; kernels for {_import_kernels().BUILD}"


@functools.cache
def gpu_names() -> tuple[str, ...]:
    """The GPUs that the driver shows, or a `DeviceError` if there is none."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        raise DeviceError("no NVIDIA driver is installed") from None
    count = ctypes.c_int()
    code = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if code or not count.value:
        raise DeviceError(f"the NVIDIA driver shows no usable GPU (CUDA error {code})")
    names = []
    for index in range(count.value):
        handle, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        driver.cuDeviceGet(ctypes.byref(handle), index)
        driver.cuDeviceGetName(name, len(name), handle)
        names.append(name.value.decode())
    return tuple(names)


@contextlib.contextmanager
def using_device(device: str | None) -> Iterator[None]:
    """Send the whole process's NumPy input to a GPU for a while, in order to check it."""
    global _default
    before, _default = _default, device
    try:
        yield
    finally:
        _default = before


def on_gpu(value: Any) -> bool:
    if type(value) is np.ndarray:
        return False
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] in _DLPACK_CUDA
    return hasattr(value, "__cuda_array_interface__")


def choose_gpu(device: str | None, *arguments: Any) -> "Gpu | None":
    """The GPU that `device` names or that the arguments are on; None for the CPU.

    A list of sequences is judged by its first, and a sparse matrix by its values.
    """
    resident = []
    for value in arguments:
        if value is None or type(value) is np.ndarray:
            continue
        if isinstance(value, list | tuple) and value and not hasattr(value, "tocsr"):
            value = value[0]
        elif hasattr(value, "tocsr"):
            value = getattr(value, "data", None)
        if on_gpu(value):
            resident.append(value)
    if not resident:
        device = _default if device is None else device
        if device is None or parse_device(device) is None:
            return None
    elif device is not None and parse_device(device) is None:
        raise DeviceError("device is 'cpu', but an argument is on a GPU: copy it to the host first")
    cuda_ordinal(device or "cuda", kernels=True)
    from salfast.kernels.gpu.session import Gpu

    return Gpu(device, resident)


def to_host(value: Any) -> Any:
    """A GPU's array as a NumPy copy, and anything else as it is."""
    if not on_gpu(value) or not (gpu := choose_gpu(None, value)):
        return value
    with gpu:
        return gpu.adopt("array", value).get()


def host_array(name: str, value: ArrayLike) -> NDArray[Any]:
    """`value` as a NumPy array. One on the host is not copied."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name}: expected a plain array, got a masked one")
    return np.asarray(to_host(value))


def real_array(name: str, value: Any, gpu: "Gpu | None" = None) -> NDArray[Any]:
    """An array of real numbers, of any precision. With `gpu`, one that is there stays there."""
    array: NDArray[Any] = gpu.adopt(name, value) if gpu else host_array(name, value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name}: expected an array of numbers, got {value!r:.80}")
    return array
