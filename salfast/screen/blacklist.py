"""The URLs that are navigation and not learning."""

import functools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from salfast.errors import InputError, OptionError
from salfast.io import tables
from salfast.io.files import AnyPath

MAX_BYTES, MAX_PIECES = 1 << 20, 10_000
#: Stands before the URLs of a timeline that are known to be navigation, as `gain` knows some.
MARK = "[navigation]"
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
    found = sorted({piece.strip("\"'*").lower() for piece in pieces} - {""})
    if len(found) > MAX_PIECES:
        raise OptionError(f"blacklist: {len(found):,} pieces are over the limit of {MAX_PIECES:,}")
    return found


def as_items(pieces: Iterable[str]) -> list[str]:
    """Pieces that were read, for reading again: one such as "a.org/robots.txt" is no file."""
    return [f"*{piece}*" for piece in pieces]


def matching(url: str, pieces: Iterable[str]) -> Iterator[str]:
    """The pieces that a URL holds. In a piece, * stands for anything.

    >>> list(matching("https://a.org/M%C3%BCnchen?q=1", ["münchen", "a.*q=", "q=*a.", "%c3%bc"]))
    ['münchen', 'a.*q=', '%c3%bc']
    """
    text = _folded(url)
    for piece in pieces:
        place = 0
        for part in _parts(piece):
            if (place := text.find(part, place)) < 0:
                break
            place += len(part)
        else:
            yield piece


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", unquote(text, errors="backslashreplace")).lower()


@functools.cache
def _parts(piece: str) -> list[str]:
    return _folded(piece).split("*")


def _lines(path: str, encoding: str | None) -> list[str]:
    content = tables.read_bytes(path, MAX_BYTES)
    if not path.lower().endswith(".xlsx"):
        text = tables.decode(path, content, encoding)
        lines = [bare for line in text.splitlines() if (bare := line.strip(" \t,;"))]
        if not path.lower().endswith(_TABLES):
            return lines
        rows = [re.split(r"[,;\t]", line) for line in lines]
        if not any(tables.plain(cell) in _HEADINGS for row in rows[:5] for cell in row):
            if len(rows) > 1 and min(map(len, rows)) > 1:
                raise InputError(path, "it has several columns: head the one to use with `url`")
            return lines
    table = tables.parse_table(path, content, _HEADINGS, encoding)
    return table.text(table.require("URL", _HEADINGS)).drop_nulls().to_list()
