"""The work on one input, from its key to its committed result."""

import functools
import hashlib
import json
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from salfast.batch.inputs import Input, Particulars
from salfast.errors import InputError, OutputError, cause_of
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
        key = entry_for(self.input, _digest(json.dumps(parameters, sort_keys=True).encode())).key
        assert key
        if not self.folder.result(key).is_dir():
            with self.folder.drafting(key) as draft:
                write(draft)
                _check_unchanged(self.input)
        return self.folder.result(key)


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


def carry_out(
    analysis: Analysis,
    folder: ResultFolder,
    items: Mapping[str, Input],
    entry: Entry,
    threads: int,
    progress: Callable[[float], None],
) -> Ending:
    """Processes one input. Whatever goes wrong with it fails it alone; a full disk is raised."""
    assert entry.key
    note = None
    try:
        with folder.drafting(entry.key) as draft:
            item = items[entry.path]
            record = analysis.process(Job(entry.path, draft, threads, progress, folder, item))
            _check_unchanged(item)
            source = {"name": os.path.basename(entry.path), "size": entry.size}
            source["mtime"] = entry.mtime_ns // 10**9
            note = record["summary"].get("note")
            draft.write(
                "record.json", json.dumps(analysis.record | {"input": source} | record).encode()
            )
    except InputError as error:
        return Ending(error=error.cause if error.path == entry.path else str(error))
    except OutputError:
        raise
    except Exception as error:
        return Ending(error=" ".join(f"{type(error).__name__}: {error}".split()))
    return Ending(note=note)


def _check_unchanged(item: Input) -> None:
    status = stat_input(item.path)
    if (status.st_size, status.st_mtime_ns) != (item.size, item.mtime_ns):
        raise InputError(item.path, "it changed while it was being read")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
