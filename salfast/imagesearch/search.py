"""A search that is kept on disk, action by action."""

import hashlib
import io
import json
import secrets
import sqlite3
import time
import zipfile
from pathlib import Path
from typing import IO, Any, Literal, Self, get_args

import numpy as np
import polars as pl

from salfast.errors import OptionError
from salfast.imagesearch.collection import Collection
from salfast.imagesearch.systems import SYSTEMS, UPLOAD, State, Steps
from salfast.io.database import Database
from salfast.io.files import AnyPath
from salfast.io.results import write_table
from salfast.kernels.outputs import replacing
from salfast.kernels.vectors import Floats

FORMAT = 1
ActionName = Literal[
    "browse", "pick", "configure", "start", "mark", "submit", "refine", "save", "view", "restart",
    "undo",
]  # fmt: skip
_SCHEMA = """
CREATE TABLE IF NOT EXISTS events (
    search TEXT, number INTEGER, time REAL NOT NULL, stage TEXT NOT NULL, action TEXT NOT NULL,
    arguments TEXT NOT NULL, state TEXT NOT NULL, before INTEGER, PRIMARY KEY (search, number)
);
CREATE TABLE IF NOT EXISTS uploads (name TEXT PRIMARY KEY, net TEXT, vector BLOB, jpeg BLOB);
CREATE TABLE IF NOT EXISTS tasks (
    number INTEGER PRIMARY KEY, task TEXT, kind TEXT, text TEXT, target TEXT
);
CREATE TABLE IF NOT EXISTS participants (number INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS trials (
    participant INTEGER, number INTEGER, system TEXT, task TEXT, search TEXT UNIQUE,
    started REAL, ended REAL, answers TEXT, PRIMARY KEY (participant, number)
)
"""


def database_of(collection: Collection) -> Database:
    return Database(collection.folder.path / "searches.sqlite", FORMAT, _SCHEMA)


class Search:
    """One search of a collection. `Search(collection, id=search.id)` takes it up again.

    Its actions are those of the page, and each is on disk when it returns.
    """

    def __init__(
        self,
        collection: Collection | AnyPath,
        system: str = "strategy",
        *,
        id: str | None = None,
        seed: int | None = None,
        database: Database | None = None,
    ) -> None:
        self.collection = (
            collection if isinstance(collection, Collection) else Collection(collection)
        )
        self._database = database or database_of(self.collection)
        self.id = secrets.token_hex(8) if id is None else id
        if id is None:
            if system not in SYSTEMS:
                names = ", ".join(SYSTEMS)
                raise OptionError(f"system: expected one of {names}, got {system!r:.40}")
            if seed is not None and seed < 0:
                raise OptionError(f"seed: expected a whole number from 0, got {seed}")
            state = State(system, seed=secrets.randbits(40) if seed is None else int(seed) << 20)
            state = self._steps(state).after("browse", {})
            with self._database.changing() as connection:
                self._append(connection, state.stage, "open", {}, state, None)

    @property
    def state(self) -> State:
        return self._event()[1]

    @property
    def can_undo(self) -> bool:
        return self._event()[2] is not None

    def act(self, action: str, **arguments: Any) -> Self:
        """Any of the methods below, by its name."""
        if action not in get_args(ActionName):
            raise OptionError(f"there is no action {action!r:.40}")
        with self._database.changing() as connection:
            number, state, before = self._event()
            stage = state.stage
            if action == "undo":
                if before is None:
                    raise OptionError("there is nothing to undo")
                _, state, before = self._event(before)
            elif action != "view":
                state, before = self._steps(state).after(action, arguments), number
            self._append(connection, stage, action, arguments, state, before)
        return self

    def browse(self) -> Self:
        """Shows other random images."""
        return self.act("browse")

    def pick(self, name: str, on: bool = True) -> Self:
        """Takes an image of the collection as an example."""
        return self.act("pick", name=name, on=on)

    def upload(self, image: AnyPath | IO[bytes]) -> Self:
        """Takes any image as an example."""
        vector, jpeg = self.collection.describe(image)
        name = UPLOAD + hashlib.sha256(vector.tobytes()).hexdigest()[:16]
        with self._database.changing() as connection:
            connection.execute(
                "INSERT OR IGNORE INTO uploads VALUES (?, ?, ?, ?)",
                (name, self._net, vector.tobytes(), jpeg),
            )
        return self.pick(name)

    def configure(self, **settings: Any) -> Self:
        """`to_label` in a round, `results`, and for Customised the `method` and Minkowski's `p`."""
        for name, value in settings.items():
            self.act("configure", name=name, value=value)
        return self

    def start(self) -> Self:
        """Issues the query."""
        return self.act("start")

    def mark(self, name: str, on: bool = True) -> Self:
        """Marks an image as relevant."""
        return self.act("mark", name=name, on=on)

    def submit(self) -> Self:
        """Ends a round. The images shown that are not marked count as irrelevant."""
        return self.act("submit")

    def refine(self) -> Self:
        """One more round of labelling, in Search Strategy."""
        return self.act("refine")

    def save(self, name: str, on: bool = True) -> Self:
        """Saves an image as useful, and so as relevant."""
        return self.act("save", name=name, on=on)

    def restart(self) -> Self:
        return self.act("restart")

    def undo(self) -> Self:
        return self.act("undo")

    def results(self) -> pl.DataFrame:
        """image, score, relevant and useful: the results in order, then any others that are marked.

        A score is a distance if the method is one.
        """
        state = self.state
        ranked = [name for name in state.shown if name in state.scores]
        relevant, useful = {*state.relevant, *state.useful}, set(state.useful)
        rows = [
            (name, state.scores.get(name), name in relevant, name in useful)
            for name in dict.fromkeys([*ranked, *state.useful, *state.relevant])
        ]
        schema = {"image": str, "score": float, "relevant": bool, "useful": bool}
        return pl.DataFrame(rows, schema, orient="row")

    def export(self, path: AnyPath) -> Path:
        """Writes a ZIP file of scores.csv and the useful images, or all if none is saved."""
        table = self.results()
        with (
            replacing(path) as draft,
            zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive,
        ):
            with archive.open("scores.csv", "w") as file:
                write_table(table.lazy(), file, "csv")  # type: ignore[arg-type]
            gone = []
            for name in (table.filter("useful") if table["useful"].any() else table)["image"]:
                inside = name.replace("\\", "%")  # Windows would take it for a folder's end
                if self.collection.find(name) is None:
                    gone.append(name)
                elif (original := self.collection.file(name)) and original.is_file():
                    archive.write(original, f"images/{inside}")
                else:
                    gone += [name] * bool(original)
                    archive.writestr(
                        f"thumbnails/{inside}.jpg" if original else f"images/{inside}",
                        self.collection.thumbnail(name),
                    )
            if gone:
                archive.writestr("files-not-found.txt", "\n".join(gone))
        return Path(path)

    @property
    def _net(self) -> str:
        return json.dumps(self.collection.record["parameters"], sort_keys=True)

    def _steps(self, state: State) -> Steps:
        def upload(name: str) -> Floats:
            rows = self._database.rows("SELECT net, vector, jpeg FROM uploads WHERE name = ?", name)
            if not rows:
                raise OptionError(f"there is no upload {name!r:.80}")
            net, vector, jpeg = rows[0]
            return (
                np.frombuffer(vector, np.float32)
                if net == self._net
                else self.collection.describe(io.BytesIO(jpeg))[0]
            )

        return Steps(self.collection, state, upload)

    def _event(self, number: int | None = None) -> tuple[int, State, int | None]:
        rows = self._database.rows(
            "SELECT number, state, before FROM events WHERE search = ? AND number <= ? ORDER BY "
            "number DESC LIMIT 1",
            self.id,
            2**62 if number is None else number,
        )
        if not rows:
            raise OptionError(f"there is no search {self.id!r:.40}")
        return rows[0][0], State(**json.loads(rows[0][1])), rows[0][2]

    def _append(
        self,
        connection: sqlite3.Connection,
        stage: str,
        action: str,
        arguments: dict[str, Any],
        state: State,
        before: int | None,
    ) -> None:
        query = "SELECT coalesce(max(number) + 1, 0) FROM events WHERE search = ?"
        number = connection.execute(query, (self.id,)).fetchone()[0]
        texts = json.dumps(arguments), json.dumps(vars(state))
        connection.execute(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (self.id, number, time.time(), stage, action, *texts, before),
        )
