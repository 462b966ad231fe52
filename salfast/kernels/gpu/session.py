"""One call's use of a GPU: its stream, the arrays that come and go, and tiles."""

import contextlib
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self, cast

import cupy as cp
import cupyx
import numpy as np
from numpy.typing import NDArray

from salfast import _cuda
from salfast.errors import DeviceError
from salfast.kernels.device import host_array, on_gpu, parse_device

#: CuPy's, or where the docstring says so either CuPy's or NumPy's.
Array = Any
Span = tuple[int, int]

#: Large enough to hide a launch, and small enough for the first copy to be over soon.
TILE_BYTES = 128 << 20
#: Ctrl-C waits for at most this many launches.
_MOST_QUEUED = 4
_CUDA_OUT_OF_MEMORY = 2
_side_streams: dict[int, list[Any]] = {}  # kept, since CuPy pools memory by stream


class _ForeignStream(NamedTuple):
    address: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.address


class Gpu:
    """Within `with`, CuPy works on this GPU and on the caller's stream."""

    def __init__(self, device: str | None, resident: Sequence[Any]) -> None:
        self.resident = bool(resident)
        """Whether an argument is on the GPU, and so the results stay there."""
        named = [] if device in (None, "cuda") else [parse_device(device)]
        ordinals = {*named, *map(_ordinal_of, resident)} or {0}
        if len(ordinals) > 1:
            names = " and ".join(sorted(f"cuda:{ordinal}" for ordinal in ordinals))
            raise DeviceError(f"expected the device and the arguments on one GPU, got {names}")
        self.ordinal = int(ordinals.pop() or 0)
        self.name = f"cuda:{self.ordinal}"
        self._library, self._address = "cupy", None
        if resident and _library_of(resident[0]) == "torch":
            self._library = "torch"
            self._address = sys.modules["torch"].cuda.current_stream(self.ordinal).cuda_stream
        elif resident and not hasattr(resident[0], "__dlpack__"):
            self._address = resident[0].__cuda_array_interface__.get("stream")
        self._borrowed: list[Array] = []
        self._queued: deque[Any] = deque()
        self._scopes: list[contextlib.ExitStack] = []

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as scope:
            scope.enter_context(_plain_errors())
            scope.enter_context(cp.cuda.Device(self.ordinal))
            self._cupys_stream = None if self._address is None else cp.cuda.get_current_stream()
            if self._address == 0:
                scope.enter_context(cp.cuda.Stream.null)
            elif self._address:
                scope.enter_context(cp.cuda.Stream.from_external(_ForeignStream(self._address)))
            scope.callback(self._return_borrowed)
            self._scopes.append(scope.pop_all())
        return self

    def __exit__(self, *failure: Any) -> None:
        self._scopes.pop().__exit__(*failure)

    def _return_borrowed(self) -> None:
        if self._borrowed:  # their owner could reuse them on a stream that we know nothing of
            self.wait()

    def wait(self) -> None:
        cp.cuda.get_current_stream().synchronize()

    def launch(self, kernel: Callable[..., None], *arguments: Any) -> None:
        kernel((self.ordinal, cp.cuda.get_current_stream().ptr), *arguments)

    def pace(self) -> None:
        """Keeps a long run of launches from getting far ahead of the GPU."""
        self._queued.append(cp.cuda.get_current_stream().record())
        if len(self._queued) > _MOST_QUEUED:
            self._queued.popleft().synchronize()

    def adopt(self, name: str, value: Any) -> Array:
        """A GPU's array as CuPy's, and anything else as NumPy's. An array is not copied."""
        if isinstance(value, cp.ndarray):
            array = value
            if self._cupys_stream is not None:  # it was not made on the stream that we are on
                cp.cuda.get_current_stream().wait_event(self._cupys_stream.record())
                self._cupys_stream = None
                self._borrowed.append(array)
        elif not on_gpu(value):
            return host_array(name, value)
        elif hasattr(value, "__dlpack__"):
            array = cp.from_dlpack(value.detach() if _library_of(value) == "torch" else value)
        else:
            array = cp.asarray(value)
        if array.device.id != self.ordinal:
            raise DeviceError(f"{name} is on cuda:{array.device.id}, not cuda:{self.ordinal}")
        if ("cupy" if array is value else _library_of(value)) != self._library:
            self._borrowed.append(array)
        return array

    def give(self, array: Array) -> NDArray[Any]:
        """A result, as the caller's kind of array. To a type checker, every kind is NumPy's."""
        if self._library == "torch" and not isinstance(array, np.ndarray):
            array = sys.modules["torch"].from_dlpack(array)
        return cast(NDArray[Any], array)

    def free_bytes(self) -> int:
        pool = cp.get_default_memory_pool()
        free = cp.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        return int(min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free)

    def tile_bytes(self) -> int:
        """Two tiles are under way at a time, and each needs room to work in."""
        return min(TILE_BYTES, self.free_bytes() // 6)

    def gather(
        self,
        count: int,
        row_bytes: int | NDArray[np.int64],
        compute: Callable[[int, int], Sequence[Array]],
        outs: Sequence[Array] | None = None,
    ) -> Sequence[Array]:
        """Joins what compute(begin, end) gives for tiles of `count` rows, on the caller's side.

        `row_bytes` is the memory that a row needs only while it is computed. Without `outs` to
        fill, a result has one row for each.
        """
        if isinstance(row_bytes, int) and count * row_bytes <= TILE_BYTES >> 7:
            tiles = [(0, count)]
        elif isinstance(row_bytes, int):
            tiles = list(steps(0, count, self.tile_bytes() // row_bytes))
        else:
            tiles = list(spans(row_bytes, self.tile_bytes())) or [(0, 0)]
        stays = self.resident if outs is None else not isinstance(outs[0], np.ndarray)
        if len(tiles) == 1 and outs is None:
            return [part if stays else part.get() for part in compute(0, count)]

        joined, filled = list(outs or ()), 0
        results = (compute(*tile) for tile in tiles) if stays else self._overlapped(tiles, compute)
        with contextlib.closing(results):
            for parts in results:
                xp = cp if stays else np
                joined = joined or [xp.empty((count, *p.shape[1:]), p.dtype) for p in parts]
                for out, part in zip(joined, parts, strict=True):
                    out[filled : filled + len(part)] = part
                filled += len(parts[0])
                if stays:
                    self.pace()
        return joined

    def _overlapped(self, tiles: list[Span], compute: Callable[[int, int], Sequence[Array]]) -> Any:
        """Yields each tile's results on the host. Tiles take turns on two streams, so that one is
        copied while the other is computed."""
        if self.ordinal not in _side_streams:
            _side_streams[self.ordinal] = [cp.cuda.Stream(non_blocking=True) for _ in range(2)]
        streams, ready = _side_streams[self.ordinal], cp.cuda.get_current_stream().record()
        pending: deque[list[NDArray[Any]]] = deque()
        try:
            for turn in range(len(tiles) + 1):
                if turn < len(tiles):
                    with streams[turn % 2] as stream:
                        stream.wait_event(ready)
                        pending.append([])
                        pending[-1].extend(map(_start_download, compute(*tiles[turn])))
                if turn:
                    streams[(turn - 1) % 2].synchronize()
                    yield pending.popleft()
        finally:
            for stream in streams:  # nothing may be freed while they still use it
                stream.synchronize()


def upload(array: Array) -> Array:
    """Either kind as CuPy's. CuPy stages a copy in pinned memory, and does not wait for it."""
    return cp.asarray(array, order="C") if isinstance(array, np.ndarray) else array


def download(array: Array) -> NDArray[Any]:
    """Either kind as NumPy's."""
    return array if isinstance(array, np.ndarray) else np.asarray(array.get())


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else cp


def stand_in(array: Array) -> NDArray[Any]:
    """Zeros of this shape and type, which take no memory, for the CPU's checks."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def select(gpu: Gpu, matrix: Array, k: int, greatest: bool, skipped: int = -1) -> list[Array]:
    """The columns and values of each row's best k. Row r can leave out column r + skipped."""
    found = [cp.empty((len(matrix), k), kind) for kind in (np.int64, np.float64)]
    gpu.launch(_cuda.select, matrix, k, greatest, skipped, *found)
    return found


def steps(begin: int, end: int, size: int) -> Iterator[Span]:
    size = max(size, 1)
    return ((first, min(first + size, end)) for first in range(begin, end, size))


def spans(weights: NDArray[Any], most: float) -> Iterator[Span]:
    """Runs of items that weigh at most `most` together, or of one that weighs more."""
    totals, begin = np.r_[0, weights.cumsum(dtype=np.float64)], 0
    while begin < len(weights):
        end = max(int(np.searchsorted(totals, totals[begin] + most, "right")) - 1, begin + 1)
        yield begin, end
        begin = end


def _start_download(array: Array) -> NDArray[Any]:
    if not array.size:
        return np.empty(array.shape, array.dtype)
    pinned: NDArray[Any] = cupyx.empty_pinned(array.shape, array.dtype)
    array.get(out=pinned, blocking=False)
    return pinned


def _library_of(value: Any) -> str:
    torch = sys.modules.get("torch")
    return "torch" if torch and isinstance(value, torch.Tensor) else "other"


def _ordinal_of(value: Any) -> int:
    if hasattr(value, "__dlpack_device__"):
        return int(value.__dlpack_device__()[1])
    return int(cp.asarray(value).device.id)


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    """CuPy's own OutOfMemoryError is a MemoryError already."""
    try:
        yield
    except (_cuda.Failure, cp.cuda.runtime.CUDARuntimeError) as error:
        if getattr(error, "status", None) == _CUDA_OUT_OF_MEMORY:
            raise MemoryError(f"the GPU is out of memory ({error})") from None
        raise DeviceError(f"the GPU failed: {error} (kernels built for {_cuda.BUILD})") from None
