"""The URLs that are navigation and not learning."""

import os
import re
from collections.abc import Iterable

from salfast.errors import InputError
from salfast.io import tables
from salfast.io.files import AnyPath

_HEADINGS = "url, urls, pattern, domain, site, blacklist".split(", ")
_TABLES, _LISTS = (".csv", ".tsv", ".xlsx"), (".txt", ".lst", ".list")


def read_blacklist(items: AnyPath | Iterable[AnyPath] | None, encoding: str | None) -> list[str]:
    """Each item is pieces of URLs, or a file with one on each line or in a column `url`.

    >>> read_blacklist(["Google, *adblock*", "maps/@52.3,9.7,5"], None)
    ['adblock', 'google', 'maps/@52.3,9.7,5']
    """
    lines = []
    for item in [items] if isinstance(items, str | os.PathLike) else items or ():
        name = os.fspath(item)
        is_file = os.path.isfile(name) or os.path.isdir(os.path.dirname(name).rstrip("/"))
        if isinstance(item, os.PathLike) or is_file or name.lower().endswith(_TABLES + _LISTS):
            lines += _lines(name, encoding)
        else:
            lines.append(name)
    pieces = []
    for line in lines:
        line = re.sub(r"(^|\s)#.*", "", line).strip(" \t,;")
        # A URL's path may hold commas.
        pieces += re.split(
            r"[,;]?\s+|[,;](?=[\w-]+\.[a-z]{2})" if "/" in line else r"[,;\s]+", line
        )
    return sorted({piece.strip("\"'*").lower() for piece in pieces} - {""})


def pattern(piece: str) -> str:
    """A regular expression for lower-case URLs, in which * stands for anything."""
    return ".*".join(re.sub(r"([\\.+?()|\[\]{}^$])", r"\\\1", part) for part in piece.split("*"))


def _lines(path: str, encoding: str | None) -> list[str]:
    content = tables.read_bytes(path)
    if path.lower().endswith(".xlsx"):
        table = tables.parse_table(path, content, _HEADINGS, encoding)
        return table.text(table.require("URL", _HEADINGS)).drop_nulls().to_list()
    lines = [
        line for line in tables.decode(path, content, encoding).splitlines() if line.strip(" \t,;")
    ]
    cells = [
        [tables.plain(cell) for cell in re.split(r"[,;\t]", line.strip(" \t,;"))] for line in lines
    ]
    if path.lower().endswith(_TABLES):
        if any(set(row).intersection(_HEADINGS) for row in cells[:5]):
            table = tables.parse_table(path, content, _HEADINGS, encoding)
            return table.text(table.require("URL", _HEADINGS)).drop_nulls().to_list()
        if len(cells) > 1 and min(map(len, cells)) > 1:
            raise InputError(path, "it has several columns: head the one to use with `url`")
    return lines
