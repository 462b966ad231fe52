"""Ending cleanly when the scheduler says so."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator

#: A job whose time limit is too short for any progress would be requeued for ever.
MOST_RESTARTS = 30
_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)
]


class _Stop(BaseException):
    pass


@contextlib.contextmanager
def stopping() -> Iterator[None]:
    """For a process's main thread. A signal unwinds the block, and the process exits.

    A Slurm job is requeued after SIGUSR1 or SIGUSR2, and after SIGTERM if it is being pre-empted.
    """

    def stop(number: int, _: object) -> None:
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        raise _Stop(number)

    before = {number: signal.signal(number, stop) for number in _SIGNALS}
    try:
        yield
    except _Stop as stopped:
        number, job = stopped.args[0], os.environ.get("SLURM_JOB_ID")
        print(
            f"stopped by {signal.Signals(number).name}; what is done is kept",
            file=sys.stderr,
            flush=True,
        )
        if job and int(os.environ.get("SLURM_RESTART_COUNT", 0)) < MOST_RESTARTS:
            with contextlib.suppress(OSError):
                # The last job of an array has the array's id, which would requeue them all.
                task = os.environ.get("SLURM_ARRAY_TASK_ID")
                job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task}" if task else job
                facts = subprocess.run(
                    ["scontrol", "show", "job", job], capture_output=True, text=True
                ).stdout
                if "JobState=RUNNING" in facts and (
                    number != signal.SIGTERM or re.search(r"\bPreemptTime=\d", facts)
                ):
                    subprocess.run(["scontrol", "requeue", job])
        sys.exit(128 + number)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
