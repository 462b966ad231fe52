"""The back end for GPUs: fp16 engines with dynamic batches, built from ONNX files and cached."""

import contextlib
import hashlib
import json
import logging
import math
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from salfast.errors import DeviceError, InputError, OutputError
from salfast.kernels.device import import_cupy
from salfast.kernels.outputs import replacing
from salfast.nets import onnx_runtime
from salfast.nets.catalogue import model_folder

#: Raise this when engines are built differently.
RECIPE = 1
_BATCH_VALUES = 1 << 23
_DIGEST = hashlib.sha256().digest_size


def library() -> Any:
    """TensorRT. Call it only once a GPU is known to exist: without one it can crash."""
    try:
        import tensorrt
    except ImportError as error:
        raise DeviceError(f"nets on a GPU need salfast[tensorrt] ({error})") from None
    return tensorrt


def largest_batch(item: Sequence[int]) -> int:
    """The most items of this shape that one call takes. Engines reserve memory for that many."""
    return min(max(_BATCH_VALUES // math.prod(item), 1), 64)


def half_precision(content: bytes) -> bytes:
    """The same net computing in fp16, between inputs and outputs that keep their types."""
    import onnx

    onnx_runtime.library()
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = convert_float_to_float16(onnx.load_from_string(content), keep_io_types=True)
    OnnxModel.graph_topological_sort(model.graph)  # the casts were appended
    return bytes(model.SerializeToString())


def build(trt: Any, path: str, content: bytes, item: Sequence[int], batch: int | None) -> bytes:
    """An engine for batches of `item`s: of any size, unless the net has a fixed `batch`."""
    logger = _logger(trt)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(half_precision(content)):
        raise InputError(path, f"TensorRT cannot read it: {parser.get_error(0).desc()}")
    most = largest_batch(item)
    profile, config = builder.create_optimization_profile(), builder.create_builder_config()
    shapes = [(batch or size, *item) for size in (1, min(4, most), most)]
    profile.set_shape(network.get_input(0).name, *shapes)
    config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise InputError(path, f"TensorRT cannot build an engine for inputs of {tuple(item)}")
    return bytes(plan)


def cached(key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, kept on disk for other jobs.

    Locks fail on cluster file systems, so jobs that start together each build, and the last rename
    wins. A file that fails its checksum is built again, and a read-only folder only costs time.
    """
    name = hashlib.sha256(json.dumps([RECIPE, key]).encode()).hexdigest()[:32]
    path = Path(model_folder(), "engines", f"{name}.engine")
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST] == hashlib.sha256(stored[_DIGEST:]).digest():
            return stored[_DIGEST:]
    plan = make()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(hashlib.sha256(plan).digest() + plan)
    except (OSError, OutputError):
        message = "%s is not writable, so each job builds its own engines: set SALFAST_MODELS"
        logging.getLogger("salfast").warning(message, path.parent)
    return plan


class Engine:
    """A net on one GPU, for items of one shape. It takes and gives CuPy arrays."""

    def __init__(
        self, path: str, content: bytes, item: Sequence[int], batch: int | None, ordinal: int
    ) -> None:
        self._cupy, self._trt = cupy, trt = import_cupy(), library()
        self._device, self._lock = cupy.cuda.Device(ordinal), threading.Lock()
        with self._device:
            gpu = cupy.cuda.runtime.getDeviceProperties(ordinal)["name"].decode()
            model = hashlib.sha256(content).hexdigest()
            key = [model, list(item), gpu, self._device.compute_capability, trt.__version__]
            plan = cached(key, lambda: build(trt, path, content, item, batch))
            self._runtime = trt.Runtime(_logger(trt))  # it must outlive the engine
            self._engine = self._runtime.deserialize_cuda_engine(plan)
            self._context = self._engine and self._engine.create_execution_context()
            self._stream = cupy.cuda.Stream(non_blocking=True)
        if not self._context:
            raise DeviceError(f"TensorRT cannot load its engine on {gpu}: is the memory full?")

    def run(self, source: str, batch: Any, outputs: Sequence[str]) -> list[Any]:
        """Runs in the order of the caller's stream, and does not wait for the GPU."""
        cupy, context = self._cupy, self._context
        with self._lock, self._device:
            batch = cupy.ascontiguousarray(batch)
            if batch.data.ptr % 256:  # the alignment that TensorRT asks for
                batch = batch.copy()
            ready = context.set_input_shape(source, batch.shape)
            results = [
                cupy.empty(
                    tuple(context.get_tensor_shape(name)),
                    self._trt.nptype(self._engine.get_tensor_dtype(name)),
                )
                for name in (outputs if ready else ())
            ]
            for name, array in zip([source, *outputs], [batch, *results], strict=False):
                ready = ready and context.set_tensor_address(name, array.data.ptr)
            # A context may be at work on one stream only, whichever streams its callers use.
            callers = cupy.cuda.get_current_stream()
            self._stream.wait_event(callers.record())
            if not (ready and context.execute_async_v3(self._stream.ptr)):
                raise DeviceError(f"TensorRT failed on a batch of {batch.shape}")
            callers.wait_event(self._stream.record())
        return results


_LOGGERS: dict[str, Any] = {}


def _logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, for as long as the process lives."""
    return _LOGGERS.setdefault(trt.__name__, trt.Logger(trt.Logger.ERROR))
