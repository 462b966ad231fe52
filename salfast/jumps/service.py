"""Suggestions over HTTP, and a page to try them on."""

from collections.abc import Sequence
from importlib import resources
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query
from fastapi.responses import FileResponse, Response

from salfast.io.files import AnyPath
from salfast.jumps.side_files import files_by_video
from salfast.jumps.suggester import Suggester
from salfast.report import render
from salfast.report.server import guarded_app, private_page

_Seconds = Query(ge=0, le=1e6)


def create_app(
    suggester: Suggester,
    token: str,
    *,
    media: AnyPath | None = None,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = (),
) -> FastAPI:
    """An ASGI app. It also answers to the names `hosts`, and lets the sites `origins` ask."""
    app = guarded_app(token, hosts, origins)
    files = (
        {} if media is None else files_by_video(media, suggester.videos, {".mp4", ".m4v", ".webm"})
    )
    script = (resources.files(__package__) / "templates/smartjump.js").read_text("utf-8")
    jumps = [
        suggester.crowd.totals[a:b].sum()
        for a, b in zip(suggester.segments.firsts, suggester.segments.firsts[1:-1], strict=False)
    ]
    videos: list[dict[str, Any]] = [
        {
            "id": video,
            "length": suggester.length_of(video),
            "jumps": int(count),
            "file": video in files,
        }
        for video, count in zip(suggester.videos, jumps, strict=True)
    ]
    videos.sort(key=lambda video: (not video["file"], -video["jumps"]))
    page = render(
        __package__,
        "player.html",
        title="Jump-back suggestions",
        contents="",
        videos=videos,
        method=suggester.method,
    )

    @app.get("/suggest")
    async def suggest(
        video: str,
        position: Annotated[float, _Seconds],
        user: str | None = None,
        k: Annotated[int, Query(ge=1, le=120)] = 3,
        last_action: str | None = None,
        last_start: Annotated[float | None, _Seconds] = None,
        last_end: Annotated[float | None, _Seconds] = None,
    ) -> dict[str, Any]:
        last = None if last_start is None or last_end is None else (last_start, last_end)
        found = suggester.suggest(user, video, position, k, last_action=last_action, last_jump=last)
        return {"method": suggester.method, "suggestions": [item._asdict() for item in found]}

    @app.get("/")
    async def player() -> Response:
        return private_page(page)

    @app.get("/smartjump.js")
    async def player_script() -> Response:
        return Response(script, media_type="text/javascript")

    @app.get("/media")
    async def recording(video: str) -> Response:
        if video not in files:
            raise HTTPException(404, "there is no file for this video")
        return FileResponse(files[video])

    return app
