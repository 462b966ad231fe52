"""Which instruction set the kernels use, and how many threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from salfast import _core
from salfast._allocation import default_threads as default_threads
from salfast.errors import OptionError


def isa() -> str:
    """The instruction set in use: the best available, unless `SALFAST_ISA` names another."""
    return _core.LEVELS[_core.level()]


def available_isas() -> tuple[str, ...]:
    """Those of "baseline", "avx2" and "avx512" that this machine can run, slowest first."""
    return _core.LEVELS


@contextmanager
def using_isa(name: str) -> Iterator[None]:
    """Switch the whole process to another instruction set for a while, in order to check it."""
    before = _core.level()
    _core.use_level(_core.LEVELS.index(name))
    try:
        yield
    finally:
        _core.use_level(before)


def thread_count(threads: int | None) -> int:
    return default_threads() if threads is None else threads


if _requested := os.environ.get("SALFAST_ISA", "").strip().lower():
    if _requested not in _core.LEVELS:
        raise OptionError(
            f"SALFAST_ISA is {_requested!r}, but this machine runs only {', '.join(_core.LEVELS)}"
        )
    _core.use_level(_core.LEVELS.index(_requested))


def cores_for(workers: int | None) -> int:
    """The cores that an analysis uses: as many as asked for, and never more than allowed."""
    if workers is not None and workers < 1:
        raise OptionError(f"workers: expected at least 1, got {workers}")
    return min(workers or default_threads(), default_threads())
