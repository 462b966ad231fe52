"""The work on one input, from its key to its committed result."""

import functools
import hashlib
import json
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from salfast.batch.inputs import Input, Particulars
from salfast.batch.pieces import Pieces
from salfast.errors import DeviceError, InputError, OutputError, cause_of
from salfast.io.files import stat_input
from salfast.io.folder import Draft, Entry, ResultFolder


@dataclass(frozen=True)
class Job:
    """What an analysis is handed for one input."""

    path: str
    draft: Draft
    threads: int
    progress: Callable[[float], None]
    """Takes the share done so far. It is cheap to call often."""
    folder: ResultFolder
    input: Input

    def stage(self, parameters: Mapping[str, Any], write: Callable[[Draft], None]) -> Path:
        """The folder of a costly step that only `parameters` decide, so that it is done once.

        It is a result of its own, which stays when a later step fails or has other parameters.
        """
        path = self.staged(parameters)
        if not path.is_dir():
            with self.folder.drafting(path.name) as draft:
                write(draft)
                _check_unchanged(self.input)
        return path

    def staged(self, parameters: Mapping[str, Any]) -> Path:
        return self.folder.result(stage_key(self.input, parameters))


@dataclass(frozen=True)
class Analysis:
    name: str
    suffixes: Collection[str]
    parameters: Mapping[str, Any]
    """All that decides a result besides its input, versions of algorithms included, as JSON."""
    versions: Mapping[str, str]
    """Libraries, for the record. A change of these does not redo any work."""
    process: Callable[[Job], dict[str, Any]]
    """Writes the tables, and returns the rest of the record: "summary", and whatever it likes."""
    particulars: Callable[[list[str]], Mapping[str, Particulars]] | None = None
    """Given the paths of all inputs, what sets each apart. `Job.input` hands it on."""
    pieces: Pieces | None = None
    exports: Collection[str] = ()
    """The files besides the report that a finished run leaves at the top of the folder."""
    sums_up: bool = False
    """Whether inputs' results are added together, so that a renamed input must not count twice."""
    planned: int = 0
    """The inputs of all shards, once `run` has found them."""

    def settings(self, item: Input) -> str:
        if item.particulars is None:
            return self._settings
        return f"{self._settings}:{_digest(json.dumps(item.particulars.key).encode())}"

    @functools.cached_property
    def _settings(self) -> str:
        return _digest(json.dumps([self.name, self.parameters], sort_keys=True).encode())

    @property
    def record(self) -> dict[str, Any]:
        return {"analysis": self.name, "parameters": self.parameters, "versions": self.versions}


class Ending(NamedTuple):
    error: str | None = None
    note: str | None = None


def entry_for(item: Input, settings: str) -> Entry:
    """An input with the key of its result, which does not depend on where the archive is mounted.

    Copying can round times to the second. Three samples of the content tell apart the files that
    different runs know by one name.
    """
    content = json.dumps([item.name, item.size, item.mtime_ns // 10**9, settings]).encode()
    try:
        with open(item.path, "rb", buffering=0) as file:
            for position in (0, item.size // 2, max(item.size - 4096, 0)):
                file.seek(position)
                content += file.read(4096)
    except OSError as error:
        raise InputError(item.path, cause_of(error)) from None
    return Entry(item.path, _digest(content), item.size, item.mtime_ns, settings)


def stage_key(item: Input, parameters: Mapping[str, Any]) -> str:
    return entry_for(item, _digest(json.dumps(parameters, sort_keys=True).encode())).key or ""


class Unit(NamedTuple):
    """An input, or one piece of it."""

    item: Input
    entry: Entry
    piece: int | None
    size: float
    """The amount of work."""


def carry_out(
    analysis: Analysis,
    folder: ResultFolder,
    unit: Unit,
    threads: int,
    progress: Callable[[float], None],
) -> Ending:
    """Whatever goes wrong with an input fails it alone; a full disk is raised."""
    (item, entry, piece, _), pieces = unit, analysis.pieces
    assert entry.key
    # A piece writes to its stage alone.
    job = Job(
        entry.path, Draft(folder.path, folder.path / ".drafts"), threads, progress, folder, item
    )
    note = None
    try:
        _check_unchanged(item)
        if pieces and piece is not None:
            job.stage(pieces.of(item, piece), functools.partial(pieces.write, job, piece))
            return Ending()
        with folder.drafting(entry.key) as draft:
            record = analysis.process(replace(job, draft=draft))
            _check_unchanged(item)
            source = {
                "name": os.path.basename(entry.path),
                "size": entry.size,
                "mtime": entry.mtime_ns // 10**9,
            }
            note = record["summary"].get("note")
            draft.write(
                "record.json", json.dumps(analysis.record | {"input": source} | record).encode()
            )
        for number in range(item.pieces if pieces else 0):
            assert pieces
            folder.discard(stage_key(item, pieces.of(item, number)))
    except Exception as error:
        if folder.result(entry.key).is_dir():  # a twin job was first, and has cleared up
            return Ending(note=note)
        if isinstance(error, OutputError | DeviceError):
            raise
        if isinstance(error, InputError):
            return Ending(error=error.cause if error.path == entry.path else str(error))
        return Ending(error=" ".join(f"{type(error).__name__}: {error}".split()))
    return Ending(note=note)


def _check_unchanged(item: Input) -> None:
    status = stat_input(item.path)
    if (status.st_size, status.st_mtime_ns) != (item.size, item.mtime_ns):
        raise InputError(item.path, "it changed while it was being read")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
