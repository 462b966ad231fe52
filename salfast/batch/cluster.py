"""Handing work to Slurm, or to any executor. The scheduling is theirs."""

import getpass
import logging
import pickle
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import cloudpickle

from salfast.batch import signals
from salfast.batch.journal import Journal, journals
from salfast.batch.outcome import Progress
from salfast.batch.processing import Reporter
from salfast.errors import OptionError, SalfastError
from salfast.io.folder import ResultFolder
from salfast.kernels.device import cuda_ordinal, parse_device

Task = Callable[[], object]
_EXECUTOR_TASKS = 256


@dataclass(frozen=True)
class Slurm:
    """A job array. Each of its jobs gets as many CPUs as the run has `workers`, by default one."""

    partition: str | None = None
    time: str | int = "4:00:00"
    """For each job, as Slurm writes it. A job that nears its limit requeues itself."""
    memory: str | None = None
    """For each job, such as "8G"."""
    gpus: str | int | None = None
    """For each job, such as 1 or "a100:1"."""
    account: str | None = None
    jobs: int = 100
    """The most that the array has."""
    wait: bool = False
    """Whether to return only when all have ended."""

    def __post_init__(self) -> None:
        for name in ("partition", "time", "memory", "gpus", "account"):
            if (value := getattr(self, name)) is not None and not re.fullmatch(
                r"[\w.,:+@-]+", str(value)
            ):
                raise OptionError(f"{name}: Slurm would not take {value!r}")
        if not 1 <= self.jobs <= 1000:
            raise OptionError(f"jobs: expected 1 to 1000, got {self.jobs}")


def check_device(
    device: str | None, executor: Executor | Slurm | None, *, kernels: bool = False
) -> bool:
    """Whether `device` is a GPU. It must be here, unless the work is done elsewhere."""
    if isinstance(executor, Slurm) and bool(executor.gpus) != (parse_device(device) is not None):
        raise OptionError(
            "--gpus and --device cuda go together: one alone would waste GPUs, or find none"
        )
    return (parse_device(device) if executor else cuda_ordinal(device, kernels=kernels)) is not None


def tasks_for(executor: Executor | Slurm | None) -> int:
    return executor.jobs if isinstance(executor, Slurm) else _EXECUTOR_TASKS


def cores_of_task(executor: Executor | Slurm, workers: int | None) -> int | None:
    """A Slurm job uses what it is given. An executor's task shares its machine."""
    return workers if isinstance(executor, Slurm) else workers or 1


def execute(
    tasks: Sequence[Task],
    last_step: Task,
    executor: Executor | Slurm,
    folder: ResultFolder,
    workers: int | None,
    progress: Reporter,
) -> list[str]:
    """Runs tasks, which leave their results in `folder`. Gives the ids of any jobs left running.

    Slurm runs `last_step` as a job after them. With an executor, that is for the caller.
    """
    try:
        payloads = [cloudpickle.dumps(task) for task in (*tasks, last_step)]
    except Exception as error:
        raise OptionError(f"the analysis cannot be sent to other machines: {error}") from error
    if isinstance(executor, Slurm):
        ids = _submit(payloads, executor, folder, workers or 1)
        pause = 0.25
        while executor.wait and queued(ids) != []:
            time.sleep(pause := min(1.3 * pause, 30))
        return [] if executor.wait else ids
    futures = [executor.submit(_call, payload) for payload in payloads[:-1]]
    try:
        for number, future in enumerate(futures, 1):
            try:
                future.result()
            except SalfastError:
                raise
            except Exception as error:  # the executor lost a worker: the rest may yet succeed
                logging.getLogger("salfast").error("a task failed: %r", error)
            if progress:
                progress(Progress(number, len(futures), number / len(futures), None))
    finally:
        for future in futures:
            future.cancel()
    return []


def queued(ids: Sequence[str]) -> list[str] | None:
    """Those of the jobs that Slurm still has, or None if it does not answer."""
    if not ids or not shutil.which("squeue"):
        return []
    command = ["squeue", "--noheader", "--format=%F", "--user", getpass.getuser()]
    done = subprocess.run(command, capture_output=True, text=True)
    return None if done.returncode else sorted(set(ids).intersection(done.stdout.split()))


def submitted(folder: ResultFolder) -> list[str]:
    """The jobs for this folder that are waiting or running."""
    return queued([id for job in journals(folder) for id in job.get("submitted", ())]) or []


def _submit(payloads: list[bytes], slurm: Slurm, folder: ResultFolder, cpus: int) -> list[str]:
    try:
        import submitit
    except ImportError:
        raise OptionError("--slurm needs submitit: add salfast[slurm]") from None
    if not shutil.which("sbatch"):
        raise OptionError("--slurm needs Slurm's sbatch, which is not on the PATH")
    if re.search(r"[%\\\n\"']", str(folder.path)):
        raise OptionError("--slurm: Slurm cannot log to a folder whose path has %, \\ or quotes")
    if earlier := submitted(folder):
        raise OptionError(
            f"Slurm still has job {earlier[0]} for this folder: wait for it, or scancel it"
        )
    options: dict[str, Any] = {
        "partition": slurm.partition,
        "account": slurm.account,
        "mem": slurm.memory,
    }
    options = {name: value for name, value in options.items() if value}
    options |= {"time": slurm.time, "job_name": f"salfast-{folder.analysis}", "signal_delay_s": 60}
    array, after = (submitit.SlurmExecutor(folder.path / "slurm") for _ in range(2))
    # Since Slurm 22.05, srun does not inherit the job's CPUs.
    steps = {"cpus_per_task": cpus, "srun_args": [f"--cpus-per-task={cpus}"]}
    gpus = {"gpus_per_node": slurm.gpus} if slurm.gpus else {}
    array.update_parameters(
        **options | steps | gpus,
        array_parallelism=slurm.jobs,
        additional_parameters={"requeue": True},
    )
    journal = Journal(folder)
    try:
        ids = [array.map_array(_job, payloads[:-1])[0].job_id.partition("_")[0]]
        journal.facts["submitted"] = ids
        journal.write("submitted")
        after.update_parameters(**options, dependency=f"afterany:{ids[0]}")
        ids.append(after.submit(_job, payloads[-1]).job_id)
    except submitit.core.utils.FailedJobError as error:
        raise SalfastError(f"Slurm refused the job: {' '.join(str(error).split())}") from None
    journal.write("submitted")
    return ids


def _call(payload: bytes) -> None:
    pickle.loads(payload)()


def _job(payload: bytes) -> None:
    with signals.stopping():
        _call(payload)
