"""One analysis over many inputs: finding them, shards, workers, clusters and resume."""

from concurrent.futures import Executor

from salfast.batch.cluster import Slurm, check_device
from salfast.batch.inputs import Inputs, Particulars, Shard
from salfast.batch.job import Analysis, Job
from salfast.batch.outcome import Estimate, Outcome, Progress
from salfast.batch.running import run

__all__ = [
    "Analysis",
    "Estimate",
    "Executor",
    "Inputs",
    "Job",
    "Outcome",
    "Particulars",
    "Progress",
    "Shard",
    "Slurm",
    "check_device",
    "run",
]
