"""One analysis over many inputs: finding them, shards, workers and resume."""

from salfast.batch.inputs import Inputs, Particulars, Shard
from salfast.batch.job import Analysis, Job
from salfast.batch.running import Outcome, Progress, run

__all__ = ["Analysis", "Inputs", "Job", "Outcome", "Particulars", "Progress", "Shard", "run"]
