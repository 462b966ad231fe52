"""A long recording's stretches as pieces of work, whose results join to those of one pass."""

import itertools
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from salfast.batch.inputs import Input
from salfast.errors import InputError
from salfast.io.folder import Draft
from salfast.io.video import Frame, Recording, stretches

if TYPE_CHECKING:
    from salfast.batch.job import Job

Facts = dict[str, Any]


@dataclass(frozen=True)
class Pieces:
    """How an analysis measures one stretch of a recording."""

    parameters: Callable[[Input], dict[str, Any]]
    """All that decides the measures. The same ones name the `Job.stage` that holds them all."""
    open: Callable[["Job"], Recording]
    measure: Callable[["Job", stretches.Stretch, Draft], Facts]
    """Writes tables whose parts have the stretch's number, and gives JSON."""
    lead: int = 1
    """How many of the frames before a stretch it needs."""
    apart: bool = True
    """Whether stretches may be measured apart."""

    def of(self, item: Input, number: int) -> dict[str, Any]:
        return self.parameters(item) | {"piece": [number, item.pieces]}

    def write(self, job: "Job", number: int, draft: Draft) -> None:
        """A piece that finds any flaw only says so. One pass over all then reports it."""
        recording, (start, end) = self.open(job), stretches.span(number, job.input.pieces)
        alone = stretches.Alone(recording, number, self.lead, start, end)
        try:
            share = lambda frame: min((frame.time - start) / stretches.SECONDS, 1)  # noqa: E731
            facts = [self._measured(job, stretch, draft, share) for stretch in alone]
            # A file that is much longer than it says has stretches that no piece stands for.
            whole = recording.condition == "whole" and (
                end < math.inf or recording.last_time < start + stretches.SECONDS
            )
            record = {"facts": facts, "joints": alone.joints, **ending(recording)} if whole else {}
        except InputError:
            record = {}
        draft.write("record.json", json.dumps(record).encode())

    def joined(self, job: "Job") -> tuple[list[Path], Facts] | None:
        """The folders of the input's pieces, and their `gather`ed facts, if they all fit."""
        folders = [job.staged(self.of(job.input, number)) for number in range(job.input.pieces)]
        try:
            records = [json.loads((folder / "record.json").read_bytes()) for folder in folders]
        except OSError:
            return None
        if not records or not all(records):
            return None
        if any(a["joints"][1] != b["joints"][0] for a, b in itertools.pairwise(records)):
            return None
        return folders, records[-1] | {"facts": [facts for r in records for facts in r["facts"]]}

    def gather(self, job: "Job", draft: Draft) -> Facts:
        """Puts all stretches' tables into `draft`. Gives their "facts", and the recording's."""
        if found := self.joined(job):
            for part in (part for folder in found[0] for part in folder.glob("*.parquet")):
                draft.write(part.name, part.read_bytes())
            return found[1]
        recording = self.open(job)
        facts = [
            self._measured(job, stretch, draft, lambda _: recording.progress)
            for stretch in stretches.in_a_row(recording, self.lead)
        ]
        return {"facts": facts, **ending(recording)}

    def _measured(
        self, job: "Job", stretch: stretches.Stretch, draft: Draft, share: Callable[[Frame], float]
    ) -> Facts:
        def reporting() -> Iterator[Frame]:
            for frame in stretch.frames:
                job.progress(share(frame))
                yield frame

        return self.measure(job, replace(stretch, frames=reporting()), draft)


def count(seconds: float) -> int:
    """The pieces of a recording that says it is this long."""
    return int(seconds + 1) // stretches.SECONDS + 1


def ending(recording: Recording) -> Facts:
    return {
        "status": "done" if recording.condition == "whole" else recording.condition,
        "note": recording.flaw,
        "codec": recording.codec,
        "last_time": recording.last_time,
    }
