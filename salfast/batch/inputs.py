"""From the user's files, folders and patterns to a list of inputs."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from salfast.errors import InputError, OptionError, cause_of
from salfast.io.files import AnyPath, stat_input

Inputs = AnyPath | Iterable[AnyPath]
Shard = str | tuple[int, int] | None


class Particulars(NamedTuple):
    """What the user says of one input alone, such as its row in a manifest."""

    value: Any
    key: Any
    """All of it that decides the result, as JSON, and free of where files are mounted."""


class Input(NamedTuple):
    path: str
    """Absolute."""
    name: str
    """The file name, with as many of its folders as tell it from other inputs of the same size."""
    size: int
    mtime_ns: int
    particulars: Particulars | None = None
    pieces: int = 0
    """Into how many it is split, if it is."""

    @property
    def own(self) -> Any:
        return self.particulars and self.particulars.value


@dataclass
class Found:
    inputs: list[Input] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    other_files: int = 0


def find(
    sources: Inputs, suffixes: Collection[str], out: AnyPath, kind: str = "recording"
) -> Found:
    """Files named directly are inputs. In folders and patterns, only those with `suffixes` are."""
    sources = [sources] if isinstance(sources, str | os.PathLike) else sources
    named = [os.fspath(source) for source in sources]
    if not named:
        raise OptionError("no inputs were given")
    found, paths, others = Found(), set[str](), set[str]()
    for source in named:
        is_pattern = not os.path.lexists(source) and re.search(r"[*?[]", source)
        if not is_pattern and not os.path.isdir(source):
            paths.add(os.path.abspath(source))
            continue
        matches = sorted(glob.glob(source, recursive=True)) if is_pattern else [source]
        files = set(_walk(map(os.path.abspath, matches), os.path.realpath(out), found.errors))
        wanted = {path for path in files if _is_wanted(os.path.basename(path), suffixes)}
        if not wanted:
            cause = f"no {kind} matches" if is_pattern else f"the folder holds no {kind}"
            found.errors.append(InputError(source, cause))
        paths |= wanted
        others |= files - wanted
    found.other_files = len(others - paths)

    namesakes = defaultdict(list)
    for path in sorted(paths):
        try:
            status = stat_input(path)
            namesakes[os.path.basename(path), status.st_size].append((path, status.st_mtime_ns))
        except InputError as error:
            found.errors.append(error)
    for (name, size), group in namesakes.items():
        common = os.path.commonpath([path for path, _ in group]) if len(group) > 1 else None
        for path, mtime_ns in group:
            unique = os.path.relpath(path, common).replace(os.sep, "/") if common else name
            found.inputs.append(Input(path, unique, size, mtime_ns))
    found.inputs.sort(key=lambda item: (-item.size, item.name))
    return found


def parse_shard(shard: Shard) -> tuple[int, int]:
    text = (
        "0/1" if shard is None else shard if isinstance(shard, str) else "/".join(map(str, shard))
    )
    match = re.fullmatch(r"(\d{1,7})/(\d{1,7})", text.replace(" ", ""))
    if not match or int(match[1]) >= int(match[2]):
        raise OptionError(f"shard: expected I/N with I from 0 to N-1, got {text!r}")
    return int(match[1]), int(match[2])


def _is_wanted(name: str, suffixes: Collection[str]) -> bool:
    # macOS leaves a "._" companion beside each file on a foreign disk.
    return os.path.splitext(name)[1].lower() in suffixes and not name.startswith("._")


def _walk(paths: Iterable[str], out: str, errors: list[InputError]) -> Iterator[str]:
    """All files at or under `paths`. Links are followed, but no folder is entered twice."""
    seen = set[str]()
    for top in paths:
        if not os.path.isdir(top):
            yield top
            continue

        def unreadable(error: OSError) -> None:
            errors.append(InputError(error.filename, cause_of(error)))

        for folder, children, names in os.walk(top, onerror=unreadable, followlinks=True):
            real = os.path.realpath(folder)
            if real in seen:
                children.clear()
                continue
            seen.add(real)
            # Hidden folders hold trash and snapshots, and the result folder holds no inputs.
            own = ("results", "runs", "report", "parts") if real == out else ()
            children[:] = sorted(c for c in children if not c.startswith(".") and c not in own)
            yield from (os.path.join(folder, name) for name in names)
