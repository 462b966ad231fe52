"""Room for large results: in memory if they fit, or in a file."""

import contextlib
import math
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from salfast.errors import OutputError, writing


def memory_limit() -> float:
    """The bytes that this process could use at most: the machine's, or its job's or container's."""
    limits = [math.inf]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
            for level in (Path(group), *Path(group).parents) if name else ():
                with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                    limits.append(
                        int(Path(f"/sys/fs/cgroup/{controller}{level}/{name}").read_text())
                    )
    return min(limits)


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuses now what the system would grant, and then kill the process for using."""
    if size > 1 << 28 and size > 0.9 * (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs {size / 1e9:,.1f} GB, and there are {limit / 1e9:,.1f}: {advice}"
        )


def require_disk(size: int, path: str | os.PathLike[str]) -> None:
    """Refuses now a file that would fill the disk."""
    with writing(path):
        disk = shutil.disk_usage(Path(path).absolute().parent)
    if disk.total and size > disk.free:  # some network file systems give no sizes
        raise OutputError(
            path, f"it needs {size / 1e9:,.1f} GB, and {disk.free / 1e9:,.1f} are free"
        )


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], draft: Path | None = None) -> Iterator[Path]:
    """A path to write to, by default beside `path`. When the block ends well, it becomes that."""
    draft = draft or Path(f"{os.fspath(path)}.{secrets.token_hex(4)}.part")
    try:
        with writing(path):
            yield draft
            with open(draft, "r+b") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def mapped_file(
    path: str | os.PathLike[str], shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Iterator[NDArray[Any]]:
    """An array in a .npy file, which gets its name only when the block ends well.

    The array must not be used after the block.
    """
    require_disk(math.prod(shape) * dtype.itemsize, path)
    with replacing(path) as draft:
        array = np.lib.format.open_memmap(draft, "w+", dtype, shape)
        if hasattr(os, "posix_fallocate"):  # a full disk under a map would kill the process
            with open(draft, "r+b") as file:
                os.posix_fallocate(file.fileno(), 0, draft.stat().st_size)
        yield array
        array.flush()
        if os.name == "nt":  # which renames no file that is mapped
            array._mmap.close()  # type: ignore[attr-defined]
