"""Where a kernel runs."""

import ctypes
import functools
import os
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from salfast.errors import DeviceError, OptionError

_DLPACK_CUDA = (2, 13)  # kDLCUDA, kDLCUDAManaged
_NO_KERNELS = "this build of salfast has no GPU kernels"


def parse_device(device: str | None) -> int | None:
    """The number of the GPU that `device` names, or None for the CPU. Only the name is checked."""
    if device is None or (isinstance(device, str) and device == "cpu"):
        return None
    if not isinstance(device, str) or not (
        match := re.fullmatch(r"cuda(?::([0-9]{1,4}))?", device)
    ):
        raise OptionError(f"device: expected 'cpu', 'cuda' or 'cuda:N', got {device!r}")
    return int(match[1] or 0)


def cuda_ordinal(device: str | None) -> int | None:
    """`parse_device`, and a `DeviceError` if the driver, that GPU or CuPy is missing."""
    ordinal = parse_device(device)
    if ordinal is None:
        return None
    try:
        if ordinal >= (count := len(gpu_names())):
            raise DeviceError(f"the driver shows {count} GPU{'s' * (count > 1)}, counted from 0")
        import_cupy()
    except DeviceError as error:
        raise DeviceError(f"device {device!r} cannot be used: {error}") from None
    return ordinal


def import_cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        if error.name != "cupy":
            raise DeviceError(f"CuPy does not load: {' '.join(str(error).split()):.300}") from None
        raise DeviceError("CuPy is not installed: add salfast[cuda12] or salfast[cuda13]") from None
    return cupy


def check_device(device: str | None) -> None:
    if parse_device(device) is not None:
        raise DeviceError(f"device {device!r} cannot be used: {gpu_status()}")


def host_array(name: str, value: ArrayLike, device: str | None) -> NDArray[Any]:
    """Checks that the CPU is meant, and gives `value` as a NumPy array. An array is not copied."""
    check_device(device)
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _DLPACK_CUDA:
        raise DeviceError(f"{name} is on a GPU, and {_NO_KERNELS}: copy it to the host first")
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name}: expected a plain array, got a masked one")
    return np.asarray(value)


def real_array(name: str, value: Any) -> NDArray[Any]:
    """`host_array` of real numbers, of any precision."""
    array = host_array(name, value, None)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name}: expected an array of numbers, got {value!r:.80}")
    return array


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


def gpu_status() -> str:
    """One line on the GPUs that the driver shows, or on why there is none."""
    try:
        return f"found {', '.join(gpu_names())}, but {_NO_KERNELS}"
    except DeviceError as error:
        return f"{error}, and {_NO_KERNELS}"
