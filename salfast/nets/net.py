"""One interface to both back ends."""

import contextlib
import hashlib
import math
import os
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from salfast.errors import InputError, OptionError
from salfast.io.files import AnyPath, stat_input
from salfast.kernels.device import cuda_ordinal, import_cupy, on_gpu, parse_device
from salfast.kernels.runtime import thread_count
from salfast.nets import onnx_runtime, tensor_rt

#: A NumPy array on the CPU, and a CuPy array on a GPU.
Array = Any
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}
_MAX_BYTES = 2 << 30  # the most that the format holds
#: In an input of fixed size.
MAX_VALUES = 1 << 27


class Net:
    """An ONNX file with one input, whose first axis is the batch."""

    def __init__(
        self, path: AnyPath, *, device: str | None = None, threads: int | None = None
    ) -> None:
        self.path, self.ordinal = os.fspath(path), cuda_ordinal(device)
        self.threads = thread_count(threads)
        if self.threads < 1:
            raise OptionError(f"threads: expected at least 1, got {threads}")
        if self.ordinal is not None:
            tensor_rt.library()
        self.xp: Any = np if self.ordinal is None else import_cupy()
        """The array library of the net's device."""
        if stat_input(path).st_size > _MAX_BYTES:
            raise InputError(path, "not an ONNX net: it is larger than 2 GB")
        try:
            with open(path, "rb") as file:
                self._content = file.read()
        except OSError as error:
            raise InputError(path, str(error.strerror).lower()) from None
        self.checksum = hashlib.sha256(self._content).hexdigest()
        self._session = onnx_runtime.session(self.path, self._content, self.threads)
        self._engines: dict[tuple[int, ...], tensor_rt.Engine] = {}

        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _TYPES or not inputs[0].shape:
            found = ", ".join(f"{item.name}: {item.type}" for item in inputs)
            raise InputError(path, f"expected a net with one input of floats or bytes, got {found}")
        self._input: str = inputs[0].name
        self.dtype = _TYPES[inputs[0].type]
        self.shape = tuple(n if isinstance(n, int) and n > 0 else None for n in inputs[0].shape)
        """Of the input; None where any size will do."""
        if math.prod(filter(None, self.shape)) > MAX_VALUES:
            cause = f"its input of {self.shape} is over the limit of {MAX_VALUES:,} values"
            raise InputError(path, cause)
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def on_device(self) -> contextlib.AbstractContextManager[Any]:
        """A block in which `xp` computes on this net's device."""
        if self.ordinal is None:
            return contextlib.nullcontext()
        device: contextlib.AbstractContextManager[Any] = self.xp.cuda.Device(self.ordinal)
        return device

    def array(self, value: Any) -> Array:
        """`value` on this net's device. What is there already is not copied."""
        if not on_gpu(value):
            value = np.asarray(value)
        elif self.ordinal is None:
            raise OptionError("the input is on a GPU: make the net with device='cuda'")
        with self.on_device():
            return self.xp.asarray(value)

    def run(self, batch: Any) -> dict[str, Array]:
        """The outputs by name, on the net's device. A batch may be of any length."""
        batch = self.array(batch)
        item, fixed = tuple(batch.shape[1:]), self.shape[0]
        fits = batch.ndim == len(self.shape) and batch.size
        if not fits or any(n not in (None, m) for n, m in zip(self.shape[1:], item, strict=True)):
            raise ValueError(f"batch: expected the shape {self.shape}, got {batch.shape}")
        # On a CPU, one large item at a time stays in the cache, and runs faster.
        step = fixed or (1 if self.ordinal is None else tensor_rt.largest_batch(item))
        parts = []
        with self.on_device():
            for start in range(0, len(batch), step):
                part = self.xp.asarray(batch[start : start + step], self.dtype)
                count = len(part)
                if fixed and count < fixed:
                    part = self.xp.pad(part, [(0, fixed - count)] + [(0, 0)] * len(item))
                outputs = self._run(part)
                if not all(getattr(output, "ndim", 0) for output in outputs):
                    raise InputError(self.path, "expected arrays as outputs, with the batch first")
                parts.append([output[:count] for output in outputs])
            return {
                name: self.xp.concatenate(pieces) if len(pieces) > 1 else pieces[0]
                for name, pieces in zip(self.outputs, zip(*parts, strict=True), strict=True)
            }

    def _run(self, batch: Array) -> list[Array]:
        if self.ordinal is None:
            try:
                return list(self._session.run(None, {self._input: batch}))
            except Exception as error:  # its errors have no common class
                cause = onnx_runtime.cause(error)
                raise InputError(
                    self.path, f"fails on an input of {batch.shape}: {cause}"
                ) from None
        item = tuple(batch.shape[1:])
        if item not in self._engines:
            self._engines[item] = tensor_rt.Engine(
                self.path, self._content, item, self.shape[0], self.ordinal
            )
        return self._engines[item].run(self._input, batch, self.outputs)


def back_end(device: str | None) -> dict[str, str]:
    """For a result's record of versions. TensorRT may be installed only where the GPU is."""
    package, name = (
        ("onnxruntime", "ONNX Runtime")
        if parse_device(device) is None
        else ("tensorrt", "TensorRT")
    )
    with contextlib.suppress(metadata.PackageNotFoundError):
        name += f" {metadata.version(package)}"
    return {"nets": name}


def to_host(array: Array) -> NDArray[Any]:
    """Of a net's output."""
    return np.asarray(array.get() if hasattr(array, "get") else array)
