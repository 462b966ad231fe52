"""What a run tells its caller."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from salfast.errors import printable

logger = logging.getLogger("salfast")


@dataclass(frozen=True)
class Estimate:
    inputs: int
    """That have no result yet."""
    core_hours: float
    hours: float | None = None
    """Of recordings."""


@dataclass
class Outcome:
    """What a run did. Inputs are given by absolute path."""

    folder: Path
    done: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Inputs whose results were there already."""
    failed: dict[str, str] = field(default_factory=dict)
    """The cause of each failure."""
    notes: dict[str, str] = field(default_factory=dict)
    """Inputs among `done` that are flawed, such as by being cut off."""
    other_files: int = 0
    """Files of other kinds in the folders that were searched."""
    report: Path | None = None
    """None while other shards or jobs have yet to finish."""
    jobs: list[str] = field(default_factory=list)
    """The ids of the Slurm jobs that were left running."""
    estimate: Estimate | None = None
    """Of a dry run."""

    def fail(self, path: str, cause: str) -> None:
        self.failed[path] = cause
        logger.error("%s: %s", printable(path), cause)

    def succeed(self, path: str, note: str | None) -> None:
        self.done.append(path)
        if note:
            self.notes[path] = note
            logger.warning("%s: %s", printable(path), note)


@dataclass(frozen=True)
class Progress:
    finished: int
    total: int
    share: float
    """Of the work that this run has to do."""
    seconds_left: float | None
