"""The SQLite files that hold what people do in a page."""

import contextlib
import sqlite3
import threading
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from salfast.errors import InputError, OptionError, OutputError


def name_of(role: str, text: str) -> str:
    """Names are the same in any letter case and spacing, so that nobody splits into two."""
    name = " ".join(unicodedata.normalize("NFC", text).lower().split())
    if not 0 < len(name) <= 100 or not name.isprintable():
        raise OptionError(
            f"{role}: expected a name of 1 to 100 printable characters, got {text!r:.120}"
        )
    return name


class Database:
    """Any thread or process may use it, and a change is on disk when its block has ended."""

    def __init__(self, path: Path, version: int, schema: str) -> None:
        self.path, self._lock = path, threading.RLock()
        try:
            self._connection = sqlite3.connect(
                path, 30, isolation_level=None, check_same_thread=False
            )
            found = self._connection.execute("PRAGMA user_version").fetchone()[0]
            if found > version:
                self.close()
                raise InputError(path, f"format {found} needs a newer salfast")
            # A write-ahead log would need shared memory, which network file systems lack.
            self._connection.execute("PRAGMA synchronous = EXTRA")
            if not found:
                self._connection.executescript(
                    f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT"
                )
        except sqlite3.Error as error:
            raise InputError(path, f"cannot be opened: {error}") from None

    def rows(self, query: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise InputError(self.path, f"cannot be read: {error}") from None

    @contextlib.contextmanager
    def changing(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield self._connection
        except sqlite3.Error as error:
            raise OutputError(self.path, f"cannot be written: {error}") from None

    def close(self) -> None:
        self._connection.close()
