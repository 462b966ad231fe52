"""The coder's page, and what it asks of the server."""

import functools
from collections.abc import Sequence
from typing import Any

import polars as pl
from fastapi import FastAPI
from fastapi.responses import FileResponse, Response
from pydantic import BaseModel

from salfast.classroom import media, tracks
from salfast.classroom.coding import CLASS_DIMENSIONS, Coding
from salfast.classroom.columns import MICRO_SECONDS
from salfast.report import render
from salfast.report.server import guarded_app, private_page

_QUEUE = 12


class Coder(BaseModel):
    coder: str
    concept: str = "useful"


class Verdict(Coder):
    clip: str
    value: bool


def create_app(
    coding: Coding, token: str, *, hosts: Sequence[str] = (), origins: Sequence[str] = ()
) -> FastAPI:
    """An ASGI app. It also answers to the names `hosts`, and lets the sites `origins` ask."""
    app, converter = guarded_app(token, hosts, origins), media.Converter()
    app.router.on_shutdown.append(converter.close)
    lessons = coding.collection.lessons
    media_type = functools.cache(media.media_type)
    for coder, concept in list(dict.fromkeys(x[:2] for x in reversed(coding.store.current())))[:4]:
        coding.queue(coder, concept)  # so that the latest coders' first label is as quick as any

    @app.get("/")
    def page() -> Response:
        known = coding.store.current()
        return private_page(
            render(
                __package__,
                "coder.html",
                title="Find the clips worth coding",
                contents="",
                coders=sorted({label.coder for label in known}),
                concepts=dict.fromkeys(
                    ["useful", *sorted({label.concept for label in known}), *CLASS_DIMENSIONS]
                ),
                events=tracks.EVENT_COLOURS,
            )
        )

    @app.get("/queue")
    def queue(coder: str, concept: str = "useful") -> dict[str, Any]:
        clips, labels = coding.queue(coder, concept, _QUEUE), coding.labels(coder, concept)
        counts = {
            "yes": sum(labels.values()),
            "labelled": len(labels),
            "all": len(coding.collection.spans),
        }
        return {"clips": clips.to_dicts(), **counts}

    @app.post("/label")
    def label(verdict: Verdict) -> dict[str, Any]:
        coding.label(verdict.coder, verdict.clip, verdict.value, verdict.concept)
        return queue(verdict.coder, verdict.concept)

    @app.post("/undo")
    def undo(who: Coder) -> dict[str, Any]:
        undone = coding.undo(who.coder, who.concept)
        return queue(who.coder, who.concept) | {"undone": undone}

    @app.get("/similar")
    def similar(clip: str) -> dict[str, Any]:
        return {"clips": coding.similar(clip, _QUEUE).to_dicts()}

    @app.get("/clip")
    def details(clip: str, coder: str, concept: str = "useful") -> dict[str, Any]:
        number = coding.number(clip)
        span = coding.collection.spans[number]
        start, end, lesson = span.start / 1000, span.end / 1000, lessons[span.lesson]
        rows = coding.collection.table(span.lesson, "micro_clips")
        rows = rows.filter(pl.col("end") > start, pl.col("start") < end)
        return {
            "clip": clip,
            "recording": lesson.name,
            "start": start,
            "end": end,
            "label": coding.labels(coder, concept).get(number),
            "shots": coding.shots(clip, coder, concept),
            "step": MICRO_SECONDS,
            "times": rows["start"].to_list(),
            "events": rows["event"].to_list(),
            "tracks": {
                name: v.to_list()
                for name, v in rows.select(**tracks.TRACKS).to_dict().items()
                if v.count()
            },
        }

    @app.get("/source")
    def source(clip: str, convert: bool = False) -> dict[str, Any]:
        """Waits until the clip can be played, and says where to find it and where it begins."""
        span = coding.collection.spans[coding.number(clip)]
        if media_type(path := lessons[span.lesson].path) and not convert:
            return {"route": "lesson", "query": {"lesson": span.lesson}, "start": span.start / 1000}
        converter.file(path, span)
        return {"route": "converted", "query": {"clip": clip}, "start": 0}

    @app.post("/prepare")
    def prepare(clip: str) -> None:
        span = coding.collection.spans[coding.number(clip)]
        if not media_type(path := lessons[span.lesson].path):
            converter.prepare(path, span)

    @app.get("/lesson")
    def whole(lesson: str) -> Response:
        kind = lesson in lessons and media_type(lessons[lesson].path)
        return (
            FileResponse(lessons[lesson].path, media_type=kind)
            if kind
            else Response(status_code=404)
        )

    @app.get("/converted")
    def converted(clip: str) -> Response:
        span = coding.collection.spans[coding.number(clip)]
        return FileResponse(converter.file(lessons[span.lesson].path, span), media_type="video/mp4")

    return app
