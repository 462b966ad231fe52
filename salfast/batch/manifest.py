"""A table in which the user says something of each recording."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any, Generic, TypeVar

import polars as pl

from salfast.errors import InputError, OptionError, printable
from salfast.io import tables
from salfast.io.tables import Names, Source, Table

Row = TypeVar("Row")
RECORDING = "recording, video, file, path, file name, screen recording, aufnahme".split(", ")
logger = logging.getLogger("salfast")


class Endings:
    """Finds paths by any of their endings, in any letter case, with or without the suffix."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = defaultdict(list)
        for path in paths:
            parts = _folded(path).parts
            for ending in (str(PurePosixPath(*parts[start:])) for start in range(len(parts))):
                for name in {ending, os.path.splitext(ending)[0]}:
                    self._paths[name].append(path)

    def find(self, name: str, source: str) -> str | None:
        """The one path that ends in `name`, which stands in the file `source`."""
        matches = self._paths.get(str(_folded(name)), [])
        if len(matches) > 1:
            both = " and ".join(map(printable, matches[:2]))
            raise InputError(source, f"{name!r} could be {both}: add its folder")
        return matches[0] if matches else None

    def find_moved(self, name: str, source: str, by_name: bool = False) -> str | None:
        """`find` for a path from another machine. Its last folder must agree, unless `by_name`."""
        parts = re.split(r"[/\\]", name)
        tried = range(len(parts) if by_name else max(len(parts) - 1, 1))
        return next(filter(None, (self.find("/".join(parts[n:]), source) for n in tried)), None)


class Manifest(Generic[Row]):
    def __init__(
        self, source: Source | None, default: Row, columns: Names, encoding: str | None
    ) -> None:
        """`columns` has the usual names of each role. A recording without a row gets `default`."""
        self._default, self._columns, self._rows = default, columns, dict[str, Row]()
        self._name = tables.name_of(source, "manifest")
        usual = [*RECORDING, *(name for names in columns.values() for name in names)]
        self._table = (
            None if source is None else tables.read_table(source, usual, "manifest", encoding)
        )

    def parse(
        self,
        readers: Mapping[str, Callable[[Table, str], pl.Series]],
        make: Callable[[dict[str, Any]], Row],
    ) -> None:
        """Reads each role's column, by default as text, and makes rows of the filled cells."""
        if table := self._table:
            recording = table.require("recording", RECORDING)
            rows = table.filled(recording).to_frame("recording")
            known = {
                recording,
                *table.candidates(n for usual in self._columns.values() for n in usual),
            }
            for role, usual in self._columns.items():
                column = table.find(role, usual)
                like = [
                    c
                    for c in table.rows.columns
                    if c not in known and re.search(rf"(?i)(?<![a-z]){role}(?![a-z])", c)
                ]
                if like and not column:
                    raise table.error(
                        f"is {like[0]!r} the {role}? Call it {role!r}, or something else"
                    )
                if column:
                    rows = rows.with_columns(
                        readers.get(role, Table.text)(table, column).alias(role)
                    )
            for row in table.one_each(rows, recording).iter_rows(named=True):
                name = row.pop("recording")
                try:
                    self._rows[name] = make({k: v for k, v in row.items() if v is not None})
                except OptionError as error:
                    raise table.error(f"the row of {name!r}: {error}") from None

    @property
    def recordings(self) -> list[str]:
        return [self.located(name) for name in self._rows]

    def located(self, name: str) -> str:
        """Paths start from the manifest's folder, and may have been written on Windows."""
        return os.path.abspath(os.path.join(os.path.dirname(self._name), name.replace("\\", "/")))

    def match(self, paths: list[str]) -> dict[str, Row]:
        """Each input's row. A row names a file by its path, or else by the end of its path."""
        if not self._rows:
            return dict.fromkeys(paths, self._default)
        real, endings = defaultdict(list), None
        for path in paths:
            real[os.path.realpath(path)].append(path)
        names: dict[str, str] = {}
        for name in self._rows:
            if os.path.isfile(located := self.located(name)):
                matches = real[os.path.realpath(located)]
            else:
                endings = endings or Endings(paths)
                if not (matches := list(filter(None, [endings.find(name, self._name)]))):
                    logger.warning(
                        "%s: %r is not among the recordings", printable(self._name), name
                    )
            for path in matches:
                if self._rows[names.setdefault(path, name)] != self._rows[name]:
                    raise InputError(self._name, f"{names[path]!r} and {name!r} are one recording")
        for path in paths:
            if path not in names:
                logger.warning("%s: not in the manifest", printable(path))
        return {path: self._rows[names[path]] if path in names else self._default for path in paths}


def _folded(path: str) -> PurePosixPath:
    return PurePosixPath(tables.folded(path).replace("\\", "/"))
