"""What the commands with a page, and those with subcommands, share."""

import secrets
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import urlencode

import typer
from typer.core import TyperGroup

from salfast.cli.options import option

Host = Annotated[str, option("ADDRESS", "Where to listen.")]
Port = Annotated[int, option("N", "0 takes any that is free.")]
AllowHost = Annotated[list[str] | None, option("NAME", "Another name to answer to.")]
AllowOrigin = Annotated[list[str] | None, option("URL", "A site whose pages may ask.")]
Token = Annotated[str | None, typer.Option(envvar="SALFAST_TOKEN", help="[default: random]")]


def group(text: str, implied: str) -> typer.Typer:
    """Subcommands, of which `implied` is meant when none is named."""

    class Group(TyperGroup):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            unnamed = args and args[0] not in (*self.commands, "--help")
            return super().parse_args(ctx, [implied, *args] if unnamed else args)

    return typer.Typer(cls=Group, no_args_is_help=True, rich_markup_mode=None, help=text)


def serve(context: typer.Context, label: str, create_app: Callable[..., Any]) -> None:
    """Serves `create_app(token, hosts=, origins=)` as the command's options say."""
    from salfast.report import server

    options = context.params
    token, host = options["token"] or secrets.token_urlsafe(24), options["host"]
    hosts, origins = [host, *(options["allow_host"] or [])], options.get("allow_origin") or []
    query = urlencode({"token": token})
    server.serve(
        create_app(token, hosts=hosts, origins=origins),
        host,
        options["port"],
        lambda port: print(f"{label}: http://{host}:{port}/?{query}", flush=True),
    )
