"""Coders' labels. None is ever overwritten: the latest that has not been undone counts."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from salfast.classroom.collection import Span
from salfast.io.database import Database

FORMAT = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS labels (
    number INTEGER PRIMARY KEY, coder TEXT NOT NULL, concept TEXT NOT NULL, lesson TEXT NOT NULL,
    start INTEGER NOT NULL, end INTEGER NOT NULL, value INTEGER NOT NULL, source TEXT NOT NULL,
    time REAL NOT NULL, undone REAL
);
CREATE INDEX IF NOT EXISTS by_coder ON labels (coder, concept);
CREATE TABLE IF NOT EXISTS clips (
    lesson TEXT, start INTEGER, end INTEGER, PRIMARY KEY (lesson, start, end)
)
"""


class Label(NamedTuple):
    coder: str
    concept: str
    span: Span
    value: bool
    source: str
    """"queue", "sample" for a clip of the random sample, or "import"."""


class Labels:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / "labels.sqlite", FORMAT, _SCHEMA)

    def add(self, labels: Iterable[Label], clips: Iterable[Span] = ()) -> None:
        """All or none. `clips` are those that the analysis did not cut."""
        rows = [(x.coder, x.concept, *x.span, x.value, x.source, time.time()) for x in labels]
        with self._database.changing() as database:
            database.executemany("INSERT OR IGNORE INTO clips VALUES (?, ?, ?)", clips)
            database.executemany(
                "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", rows
            )

    def undo(self, coder: str, concept: str) -> Span | None:
        """Takes back the last label that was not imported, and gives its clip."""
        with self._database.changing() as database:
            row = database.execute(
                "SELECT number, lesson, start, end FROM labels WHERE coder = ? AND concept = ? "
                "AND undone IS NULL AND source != 'import' ORDER BY number DESC LIMIT 1",
                (coder, concept),
            ).fetchone()
            if row:
                database.execute(
                    "UPDATE labels SET undone = ? WHERE number = ?", (time.time(), row[0])
                )
        return Span(*row[1:]) if row else None

    def current(self, coder: str | None = None, concept: str | None = None) -> list[Label]:
        """Oldest first."""
        chosen = {name: value for name, value in (("coder", coder), ("concept", concept)) if value}
        # With max(), SQLite takes the other columns from the row that has the maximum.
        rows = self._database.rows(
            "SELECT coder, concept, lesson, start, end, value, source, max(number) AS latest "
            "FROM labels "
            f"WHERE undone IS NULL {''.join(f'AND {name} = ? ' for name in chosen)}"
            "GROUP BY coder, concept, lesson, start, end ORDER BY latest",
            *chosen.values(),
        )
        return [Label(row[0], row[1], Span(*row[2:5]), bool(row[5]), row[6]) for row in rows]

    def spans(self) -> list[Span]:
        """Those of added clips and of labels, which outlive a change of the clips' length."""
        query = (
            "SELECT * FROM clips UNION SELECT lesson, start, end FROM labels WHERE undone IS NULL"
        )
        return [Span(*row) for row in self._database.rows(query)]

    def close(self) -> None:
        self._database.close()
