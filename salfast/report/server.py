"""The local web server's guards: a token, the Host header, and named origins only."""

import secrets
import socket
from collections.abc import Callable, Sequence

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse

from salfast.errors import OptionError, SalfastError, cause_of


def guarded_app(token: str, hosts: Sequence[str], origins: Sequence[str]) -> FastAPI:
    """Every route needs the token, as a bearer token or as `?token=`."""
    if len(token) < 16:
        raise OptionError("token: expected at least 16 characters")
    if any("*" in name for name in (*hosts, *origins)):
        raise OptionError("hosts and origins must be named in full, without *")

    async def authorised(request: Request) -> None:
        given = request.query_params.get("token") or request.headers.get(
            "authorization", ""
        ).removeprefix("Bearer ")
        if not secrets.compare_digest(given.encode(), token.encode()):
            raise HTTPException(401, "a valid token is needed")

    app = FastAPI(dependencies=[Depends(authorised)], openapi_url=None)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=[o.rstrip("/") for o in origins],
        allow_headers=["authorization"],
    )
    app.add_middleware(
        TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1", *hosts], www_redirect=False
    )

    @app.exception_handler(SalfastError)
    async def explain(request: Request, error: SalfastError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 400 if isinstance(error, ValueError) else 500)

    return app


def private_page(html: str) -> HTMLResponse:
    """A page whose address, with its token, goes nowhere else, and that no site can frame."""
    return HTMLResponse(html, headers={"Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY"})


def serve(app: FastAPI, host: str, port: int, announce: Callable[[int], None]) -> None:
    """Runs until interrupted. `announce` gets the port once it is open; 0 is any free one."""
    try:
        listener = socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        raise OptionError(f"cannot listen on {host}:{port}: {cause_of(error)}") from None
    # Connections inherit this. Without it, each answer on an open one waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    announce(listener.getsockname()[1])
    # Requests name learners and carry the token, so they are not logged.
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
