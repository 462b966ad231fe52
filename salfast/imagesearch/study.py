"""Study mode: each participant does each task on all three systems, in a balanced order."""

import json
import time
from typing import Any, NamedTuple

import polars as pl

from salfast.batch.manifest import Endings
from salfast.errors import InputError, OptionError
from salfast.imagesearch.collection import Collection
from salfast.imagesearch.search import Search, database_of
from salfast.imagesearch.systems import SYSTEMS
from salfast.io import tables
from salfast.io.database import Database, name_of
from salfast.io.tables import Source

KINDS = "lookup", "exploratory"
MOST_TASKS = 30
AFTER_TASK = {
    "effectiveness": "I completed the task.",
    "efficiency": "I had enough time for the task.",
    "satisfaction": "I am satisfied with the images that I found.",
    "ease": "The system was easy to use.",
    "usefulness": "The system was useful for this task.",
    "control": "I felt in control of the search.",
    "confidence": "I felt confident while searching.",
}
AT_THE_END = {system: f"I would use {name} again." for system, name in SYSTEMS.items()}
_COLUMNS = {
    "task": ["task", "name", "id"],
    "kind": ["kind", "type"],
    "text": ["text", "description", "instructions"],
    "target": ["target", "image"],
}


class Task(NamedTuple):
    task: str
    kind: str
    text: str
    target: str | None
    """The image that a lookup task asks for."""


def order(participant: int, tasks: list[Task]) -> list[tuple[str, Task]]:
    """Each three participants form a Latin square of systems. The next three have it reversed, so
    that each system follows each other equally often. Lookups come first, and tasks rotate.

    >>> ["".join(s[0] for s, _ in order(n, [Task("t", "lookup", "", None)])) for n in range(6)]
    ['sgc', 'gcs', 'csg', 'cgs', 'scg', 'gsc']
    """
    systems = [list(SYSTEMS)[(participant + place) % 3] for place in range(3)]
    if participant // 3 % 2:
        systems.reverse()
    groups = [[task for task in tasks if task.kind == kind] for kind in KINDS]
    return [
        (system, group[(participant // 3 + block + place) % len(group)])
        for block, system in enumerate(systems)
        for group in groups
        for place in range(len(group))
    ]


class Study:
    """The tasks are stored with the index, and cannot change once someone has begun."""

    def __init__(
        self, collection: Collection, tasks: Source | None = None, *, encoding: str | None = None
    ) -> None:
        self.collection, self.database = collection, database_of(collection)
        self.tasks = stored_tasks(self.database)
        if tasks is not None and (given := _read(tasks, collection, encoding)) != self.tasks:
            with self.database.changing() as connection:
                if connection.execute("SELECT 1 FROM participants").fetchone():
                    cause = (
                        "its tasks differ from those of the study that has begun: copy "
                        "the index for another"
                    )
                    raise InputError(tables.name_of(tasks, "tasks"), cause)
                connection.execute("DELETE FROM tasks")
                connection.executemany("INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?)", given)
            self.tasks = given
        if not self.tasks:
            raise InputError(collection.folder.path, "it has no study yet: give the tasks")

    def step(self, participant: str) -> dict[str, Any]:
        """What a participant has to do now: a "search", its "questions", or nothing ("done")."""
        number, trial, system, task, search, ended = self._current(participant)
        if trial is None:
            return {"step": "done"}
        found = {"trial": trial, "trials": 3 * len(self.tasks), "system": system}
        if not task or ended:
            return found | {"step": "questions", "questions": AFTER_TASK if task else AT_THE_END}
        if not search:  # all participants browse the same images for a task
            fresh = Search(
                self.collection,
                system,
                seed=[t.task for t in self.tasks].index(task),
                database=self.database,
            )
            with self.database.changing() as connection:
                query = (
                    "UPDATE trials SET search = ?, started = ? WHERE participant = ? "
                    "AND number = ? AND search IS NULL"
                )
                connection.execute(query, (fresh.id, time.time(), number, trial))
            return self.step(participant)
        return found | {
            "step": "search",
            "search": search,
            **next(t for t in self.tasks if t.task == task)._asdict(),
        }

    def finish(self, participant: str, trial: int) -> None:
        """Ends the search of a trial. Doing so twice does no harm."""
        number, current, _, _, search, ended = self._current(participant)
        if current == trial and search and not ended:
            with self.database.changing() as connection:
                connection.execute(
                    "UPDATE trials SET ended = ? WHERE participant = ? AND number = ?",
                    (time.time(), number, trial),
                )

    def answer(self, participant: str, trial: int, answers: dict[str, int]) -> None:
        step = self.step(participant)
        if step["step"] != "questions" or step["trial"] != trial:
            raise OptionError("these questions are not the ones that are due")
        if set(answers) != set(step["questions"]) or not all(
            value in range(1, 6) for value in answers.values()
        ):
            raise OptionError("please answer every question, from 1 to 5")
        number = self._current(participant)[0]
        with self.database.changing() as connection:
            connection.execute(
                "UPDATE trials SET answers = ? WHERE participant = ? AND number = ?",
                (json.dumps(answers), number, trial),
            )

    def is_open(self, search: str) -> bool:
        """Whether this is the search of a trial that has not ended."""
        return bool(
            self.database.rows("SELECT 1 FROM trials WHERE search = ? AND ended IS NULL", search)
        )

    def _current(self, participant: str) -> tuple[Any, ...]:
        name = name_of("participant", participant)
        with self.database.changing() as connection:
            if not (
                row := connection.execute(
                    "SELECT number FROM participants WHERE name = ?", (name,)
                ).fetchone()
            ):
                row = connection.execute("SELECT count(*) FROM participants").fetchone()
                connection.execute("INSERT INTO participants VALUES (?, ?)", (row[0], name))
                trials = [(system, task.task) for system, task in order(row[0], self.tasks)]
                connection.executemany(
                    "INSERT INTO trials (participant, number, system, task) VALUES (?, ?, ?, ?)",
                    [
                        (row[0], number, *trial)
                        for number, trial in enumerate([*trials, (None, None)])
                    ],
                )
            query = (
                "SELECT number, system, task, search, ended FROM trials WHERE "
                "participant = ? AND answers IS NULL ORDER BY number"
            )
            return (row[0], *(connection.execute(query, row).fetchone() or [None] * 5))


def stored_tasks(database: Database) -> list[Task]:
    return [
        Task(*row)
        for row in database.rows("SELECT task, kind, text, target FROM tasks ORDER BY number")
    ]


def _read(source: Source, collection: Collection, encoding: str | None) -> list[Task]:
    table = tables.read_table(
        source, [name for usual in _COLUMNS.values() for name in usual], "tasks", encoding
    )
    name, kind, text = (table.require(role, _COLUMNS[role]) for role in ("task", "kind", "text"))
    if len(table.rows) > MOST_TASKS:
        raise table.error(f"{len(table.rows):,} tasks are over the limit of {MOST_TASKS}")
    names, texts = table.filled(name), table.filled(text)
    kinds = pl.Series(map(tables.plain, table.filled(kind)))
    column = table.find("target", _COLUMNS["target"])
    given = table.text(column) if column else names.clear(len(names))
    targets = pl.Series([t and _target(t, collection, table.name) for t in given], dtype=pl.String)
    for wrong, where, cause in (
        (names.is_duplicated(), name, "names several tasks"),
        (~kinds.is_in(KINDS), kind, "is neither lookup nor exploratory"),
        ((kinds == "lookup") & given.is_null(), kind, "needs a target image"),
        (given.is_not_null() & targets.is_null(), column or name, "is not in the index"),
    ):
        if wrong.any():
            raise table.error_at(wrong, where, cause)
    return [Task(*row) for row in zip(names, kinds, texts, targets, strict=True)]


def _target(name: str, collection: Collection, source: str) -> str | None:
    """As the index spells it. It may have been typed in another case, or pasted as a whole path."""
    if collection.find(name) is not None:
        return name
    paths = {f"{collection.record['root']}/{known}": known for known in collection.names}
    return paths.get(Endings(paths).find_moved(name, source) or "")
