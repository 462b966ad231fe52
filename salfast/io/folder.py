"""The result folder on disk. docs/results.md describes the format.

Nothing is locked and no file is ever changed: each is written under a unique name, synced and
renamed. So any number of jobs can share a folder, and any of them can be killed at any moment.
"""

import contextlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from salfast.errors import InputError, OutputError, writing
from salfast.io.files import AnyPath
from salfast.kernels.outputs import replacing

FORMAT = 1
PSEUDONYMS = "pseudonyms.csv"
_MARKER = "salfast.json"
_OWN_NAMES = ("results", "runs", "report", "report.html")
_ABANDONED_AFTER = 7 * 24 * 3600


@dataclass(frozen=True, slots=True)
class Entry:
    """What a run knew of one input."""

    path: str
    key: str | None = None
    """The name of its result, which may not exist yet. None if the input could not be read."""
    size: int = 0
    mtime_ns: int = 0
    settings: str = ""
    """A digest of the parameters; then, after a colon, one of any that are this input's own."""
    error: str | None = None


class ResultFolder:
    def __init__(self, path: AnyPath) -> None:
        """Opens a folder that exists."""
        self.path = Path(os.path.abspath(path))
        if not os.path.isfile(self.path / _MARKER):
            raise InputError(path, f"not a result folder: it has no {_MARKER}")
        marker = _read_json(self.path / _MARKER, "format")
        if marker["format"] != FORMAT:
            raise InputError(path, f"result format {marker['format']!r} needs a newer salfast")
        self.analysis: str = marker.get("analysis", "")
        self._marks = marker.get("marks", False)

    @classmethod
    def existing(cls, path: AnyPath) -> "ResultFolder | None":
        return cls(path) if os.path.isfile(os.path.join(path, _MARKER)) else None

    @classmethod
    def create(cls, path: AnyPath, analysis: str) -> "ResultFolder":
        """Opens the folder for writing, and makes it if need be."""
        root = Path(path)
        with writing(path):
            # Another job writes the marker first, so it is looked for last.
            taken = [name for name in _OWN_NAMES if (root / name).exists()]
            if not (root / _MARKER).exists():
                if taken:
                    raise OutputError(
                        path, f"not a result folder, and its {taken[0]} is in the way"
                    )
                with _replacing(root, _MARKER) as draft:
                    draft.write_text(
                        json.dumps({"format": FORMAT, "analysis": analysis, "marks": True})
                    )
        folder = cls(path)
        if folder.analysis != analysis:
            raise OutputError(path, f"holds results of `{folder.analysis}`: use another folder")
        return folder

    def replacing(self, name: str) -> contextlib.AbstractContextManager[Path]:
        """A path to write to. When the block ends well, it becomes the file `name` in one step."""
        if "/" not in name:
            self.claim([name])
        return _replacing(self.path, name)

    def claim(self, names: Iterable[str]) -> None:
        """Refuses to go on if files at the top of the folder are the user's own, such as inputs."""
        # A folder that was made without marks has tables and a report that lack them.
        for name in names if self._marks else {PSEUDONYMS}.intersection(names):
            with writing(self.path):
                taken, mark = os.path.lexists(self.path / name), self.path / ".own" / name
                if not mark.exists():
                    if taken:
                        raise OutputError(
                            self.path / name,
                            "is not salfast's, and would be overwritten: use another folder",
                        )
                    mark.parent.mkdir(exist_ok=True)
                    mark.touch()

    def owns(self, name: str) -> bool:
        """Whether a file of this name is at the top of the folder, and salfast wrote it."""
        return (self.path / ".own" / name).exists() and (self.path / name).exists()

    def write_report(
        self, page: str, plots: Mapping[str, bytes], file: str = "report.html"
    ) -> Path:
        """Writes a page, and its plots into report/, in place of those that it had before."""
        files = {f"report/{name}.svg": svg for name, svg in plots.items()}
        listing = f".own/{file}.plots"
        before = _read_json(self.path / listing) if (self.path / listing).exists() else {}
        index = json.dumps(dict.fromkeys(files)).encode()
        for name, content in (files | {file: page.encode(), listing: index}).items():
            with self.replacing(name) as draft:
                draft.write_bytes(content)
        for old in self.path.glob("report/*.svg"):
            if (name := f"report/{old.name}") in before and name not in files:
                old.unlink(missing_ok=True)
        return self.path / file

    def runs(self) -> Iterator[dict[str, Any]]:
        """What each run has added to the catalogue, in order."""
        for name in _listing(self.path / "runs", ".json"):
            yield _read_json(self.path / "runs" / name, "inputs", "forget")

    def catalogue(self) -> dict[str, Entry]:
        """The latest entry of each input, in order of path."""
        entries: dict[str, Entry] = {}
        holder: dict[str, str] = {}
        for run in self.runs():
            for path in run["forget"]:
                entries.pop(path, None)
            for entry in (Entry(**fields) for fields in run["inputs"]):
                if entry.key:
                    # The same result under a new path: the input has moved.
                    old = entries.get(holder.get(entry.key, ""))
                    if old and old.key == entry.key:
                        del entries[old.path]
                    holder[entry.key] = entry.path
                entries[entry.path] = entry
        return dict(sorted(entries.items()))

    def log(
        self, run: Mapping[str, Any], entries: Iterable[Entry], forget: Iterable[str] = ()
    ) -> None:
        """Adds to the catalogue. Files are numbered, since the clocks of a cluster disagree."""
        inputs = [{name: getattr(entry, name) for name in Entry.__slots__} for entry in entries]
        record = {**run, "inputs": inputs, "forget": list(forget)}
        if inputs or record["forget"]:
            number = len(_listing(self.path / "runs", ".json"))
            with self.replacing(f"runs/{number:08d}-{secrets.token_hex(6)}.json") as draft:
                draft.write_text(json.dumps(record))

    def result(self, key: str) -> Path:
        return self.path / "results" / key[:2] / key

    def record(self, key: str) -> dict[str, Any]:
        return _read_json(self.result(key) / "record.json")

    def committed(self) -> set[str]:
        """The keys of all finished results."""
        root = self.path / "results"
        return {key for group in _listing(root) for key in _listing(root / group)}

    @contextlib.contextmanager
    def drafting(self, key: str) -> Iterator["Draft"]:
        """A result in the making. One rename commits it when the block ends well."""
        target = self.result(key)
        draft = Draft(self.path, self.path / ".drafts" / f"{key}.{secrets.token_hex(6)}")
        try:
            with writing(self.path):
                draft.path.mkdir(parents=True)
            yield draft
            with writing(self.path):
                _sync(draft.path)
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.path.rename(target)
                _sync(target.parent)
        except OutputError:
            if not target.is_dir():  # else another job did the same work, and was first
                raise
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)

    def discard(self, key: str) -> None:
        """Removes a result in one step, so that no job sees a part of it."""
        with contextlib.suppress(OSError):
            gone = self.result(key).rename(self.path / ".drafts" / f"old.{secrets.token_hex(8)}")
            shutil.rmtree(gone)

    def sweep(self) -> None:
        """Removes what killed jobs left: drafts of results that now exist, and very old ones."""
        for name in _listing(self.path / ".drafts"):
            path = self.path / ".drafts" / name
            with contextlib.suppress(OSError):
                abandoned = time.time() - path.stat().st_mtime > _ABANDONED_AFTER
                if abandoned or self.result(name.split(".")[0]).is_dir():
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


@dataclass(frozen=True)
class Draft:
    folder: Path
    path: Path

    def write(self, name: str, content: bytes) -> None:
        with writing(self.folder), open(self.path / name, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _replacing(root: Path, name: str) -> contextlib.AbstractContextManager[Path]:
    with writing(root):
        for folder in (root / ".drafts", (root / name).parent):
            folder.mkdir(parents=True, exist_ok=True)
    return replacing(root / name, root / ".drafts" / f"file.{secrets.token_hex(8)}")


def _sync(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _listing(path: Path, suffix: str = "") -> list[str]:
    """Sorted names, without those that file managers add."""
    names = os.listdir(path) if path.is_dir() else []
    return sorted(name for name in names if name.endswith(suffix) and not name.startswith("."))


def _read_json(path: Path, *needed: str) -> dict[str, Any]:
    try:
        content = dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(path, f"cannot be read: {error}") from None
    if lacking := [name for name in needed if name not in content]:
        raise InputError(path, f"is not salfast's, or is damaged: it has no {lacking[0]!r}")
    return content
