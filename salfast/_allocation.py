"""How many cores this process has been given."""

import contextlib
import functools
import math
import os
import sys
from pathlib import Path

#: What the libraries that salfast loads read, besides OMP_NUM_THREADS.
THREAD_VARIABLES = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
)
# Schedulers set these even where they do not bind a job to its cores.
_CAPS = "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NCPUS", "NSLOTS", "LSB_DJOB_NUMPROC"


def default_threads() -> int:
    """The cores that this process may run on, capped by `OMP_NUM_THREADS`, by what Slurm, PBS, SGE
    or LSF allocated, and by a container's quota.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _allocated(), _cap("OMP_NUM_THREADS"))


@functools.cache  # looking would take longer than a small kernel does
def _allocated() -> int:
    caps = [_cap(name) for name in _CAPS]
    with contextlib.suppress(OSError, ValueError):  # absent, or "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        caps.append(math.ceil(int(quota) / int(period)))
    return min(caps)


def _cap(name: str) -> int:
    # OpenMP allows a list, whose first entry is the outermost level.
    text = os.environ.get(name, "").partition(",")[0].strip()
    return (text.isdecimal() and int(text)) or sys.maxsize
