"""How many cores this process has been given."""

import contextlib
import functools
import math
import os
from pathlib import Path

#: What the libraries that salfast loads read, besides OMP_NUM_THREADS.
THREAD_VARIABLES = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
)
# Schedulers set these even where they do not bind a job to its cores.
_CAPS = (
    "OMP_NUM_THREADS",
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NCPUS",
    "NSLOTS",
    "LSB_DJOB_NUMPROC",
)


def default_threads() -> int:
    """The cores that this process may run on, capped by `OMP_NUM_THREADS`, by what Slurm, PBS, SGE
    or LSF allocated, and by a container's quota.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # OpenMP allows a list, whose first entry is the outermost level.
    caps = [
        int(cap)
        for name in _CAPS
        if (text := os.environ.get(name)) and (cap := text.split(",")[0].strip()).isdecimal()
    ]
    return min(filter(None, [cores or 1, _quota(), *caps]))


@functools.cache
def _quota() -> int | None:
    with contextlib.suppress(OSError, ValueError):  # absent, or "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(quota) / int(period))
    return None
