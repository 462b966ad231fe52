"""The search page, and what it asks of the server."""

import io
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, Response
from pydantic import BaseModel
from starlette.background import BackgroundTask

from salfast.errors import OptionError
from salfast.imagesearch import distances, systems
from salfast.imagesearch.collection import Collection
from salfast.imagesearch.search import ActionName, Search, database_of
from salfast.imagesearch.study import Study
from salfast.io import images
from salfast.report import render
from salfast.report.server import guarded_app, private_page

MAX_UPLOAD = 64 << 20
_LARGE = 1400
_KEEP = {"Cache-Control": "private, max-age=3600"}


class Action(BaseModel):
    action: ActionName
    name: str = ""
    value: bool | int | float | str = True

    @property
    def arguments(self) -> dict[str, Any]:
        if self.action in ("pick", "mark", "save"):
            return {"name": self.name, "on": bool(self.value)}
        if self.action == "configure":
            return {"name": self.name, "value": self.value}
        return {"name": self.name[:1000]} if self.action == "view" else {}


class Answers(BaseModel):
    trial: int
    answers: dict[str, int] | None = None


def create_app(
    collection: Collection,
    token: str,
    *,
    study: Study | None = None,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = (),
) -> FastAPI:
    """An ASGI app. With a `study`, it serves that study's tasks and no other searches."""
    app = guarded_app(token, hosts, origins)
    database = study.database if study else database_of(collection)
    if len(collection) > 1:  # so that the first click waits for neither imports nor the disk
        collection.index.rank([0], [1])
    page = render(
        __package__,
        "search.html",
        title="Search images",
        contents="",
        study=bool(study),
        systems=systems.SYSTEMS,
        rounds=systems.ROUNDS,
        methods=["svm", *distances.METRICS],
        count=len(collection),
        uploads=bool(collection.record["parameters"]["net"]),
        version=collection.version,
    )

    def opened(id: str) -> Search:
        if study and not study.is_open(id):
            raise OptionError("this task has ended")
        return Search(collection, id=id, database=database)

    def shown(search: Search) -> dict[str, Any]:
        return vars(search.state) | {"id": search.id, "can_undo": search.can_undo}

    @app.get("/")
    def home() -> Response:
        return private_page(page)

    @app.get("/search")
    def state(id: str) -> dict[str, Any]:
        return shown(opened(id))

    @app.post("/act")
    def act(id: str, action: Action) -> dict[str, Any]:
        return shown(opened(id).act(action.action, **action.arguments))

    @app.post("/upload")
    async def upload(id: str, request: Request) -> dict[str, Any]:
        content = io.BytesIO()
        async for piece in request.stream():
            if content.tell() + content.write(piece) > MAX_UPLOAD:
                raise HTTPException(413, f"an upload may have up to {MAX_UPLOAD >> 20} MB")
        return await run_in_threadpool(lambda: shown(opened(id).upload(content)))

    @app.get("/thumbnail")
    def thumbnail(name: str) -> Response:
        uploaded = name.startswith(systems.UPLOAD) and database.rows(
            "SELECT jpeg FROM uploads WHERE name = ?", name
        )
        return Response(
            uploaded[0][0] if uploaded else collection.thumbnail(name), 200, _KEEP, "image/jpeg"
        )

    @app.get("/large")
    def large(name: str) -> Response:
        """Encoded anew, so that any format shows, and no file's own bytes reach the page."""
        if (
            name.startswith(systems.UPLOAD)
            or not (file := collection.file(name))
            or not file.is_file()
        ):
            return thumbnail(name)
        return Response(
            images.thumbnail(images.read_image(file, _LARGE // 2), _LARGE), 200, _KEEP, "image/jpeg"
        )

    @app.get("/export")
    def export(id: str) -> Response:
        folder = tempfile.TemporaryDirectory()
        path = opened(id).export(Path(folder.name, "images.zip"))
        return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))

    if not study:

        @app.post("/search")
        def begin(system: str) -> dict[str, Any]:
            return shown(Search(collection, system, database=database))

        @app.get("/latest")
        def latest() -> dict[str, Any]:
            query = (
                "SELECT search FROM events WHERE search NOT IN (SELECT search FROM "
                "trials WHERE search NOT NULL) ORDER BY rowid DESC LIMIT 1"
            )
            return {"id": next((row[0] for row in database.rows(query)), None)}

        return app

    @app.post("/study")
    def step(participant: str, done: Answers | None = None) -> dict[str, Any]:
        if done and done.answers is None:
            study.finish(participant, done.trial)
        elif done and done.answers is not None:
            study.answer(participant, done.trial, done.answers)
        return study.step(participant)

    return app
