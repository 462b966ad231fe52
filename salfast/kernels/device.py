"""Where a kernel runs."""

import ctypes
import os
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from salfast.errors import DeviceError

_DLPACK_CUDA = (2, 13)  # kDLCUDA, kDLCUDAManaged
_NO_KERNELS = "this build of salfast has no GPU kernels"


def check_device(device: str | None) -> None:
    if device not in (None, "cpu"):
        if not isinstance(device, str) or not re.fullmatch(r"cuda(:\d+)?", device):
            raise ValueError(f"device: expected 'cpu', 'cuda' or 'cuda:N', got {device!r}")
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


def gpu_status() -> str:
    """One line on the GPUs that the driver shows, or on why there is none."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return f"no NVIDIA driver is installed, and {_NO_KERNELS}"
    count = ctypes.c_int()
    if code := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return f"the NVIDIA driver shows no usable GPU (CUDA error {code}), and {_NO_KERNELS}"
    names = []
    for index in range(count.value):
        handle, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        driver.cuDeviceGet(ctypes.byref(handle), index)
        driver.cuDeviceGetName(name, len(name), handle)
        names.append(name.value.decode())
    return f"found {', '.join(names)}, but {_NO_KERNELS}"
