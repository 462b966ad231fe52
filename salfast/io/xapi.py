"""JSON logs, xAPI statements among them, as tables."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from salfast.errors import InputError
from salfast.io.tables import Table, check_bytes, check_cells, tidy

#: Of JSON that is read whole, which takes about eight times its size in memory.
MAX_BYTES = 1 << 30
_MOST_KEYS = 200
_VOIDED = "http://adlnet.gov/expapi/verbs/voided"


def parse_json(path: str, text: str) -> tuple[Table, dict[str, int]]:
    """A table of the records, and how many were dropped for each reason.

    Statements become the columns user, page and time. Other records keep their keys.
    """
    check_bytes(path, len(text), MAX_BYTES)
    dropped = Counter[str]()

    def objects() -> Iterator[dict[str, Any]]:
        for record in records_in(text):
            if isinstance(record, dict):
                yield record
            else:
                dropped["not a JSON object"] += 1

    rest = objects()
    if not (first := list(itertools.islice(rest, 100))):
        raise InputError(path, "not valid JSON, or it holds no records")
    if any("actor" in record and "verb" in record for record in first):
        rows = _statements(itertools.chain(first, rest), dropped)
    else:
        rows = [*first, *rest]
    names = list(dict.fromkeys(key for row in rows for key in row))[:_MOST_KEYS]
    check_cells(path, len(rows), len(names))
    cells: dict[str, list[str | None]] = {name: [None] * len(rows) for name in names}
    for number, row in enumerate(rows):
        for name in row.keys() & cells.keys():
            cells[name][number] = text_at(row, name)
    columns = {_whole(name): pl.Series(values, dtype=pl.String) for name, values in cells.items()}
    return tidy(path, pl.DataFrame(columns), first_row=1), dict(dropped)


def _statements(statements: Iterable[Any], dropped: Counter[str]) -> list[dict[str, Any]]:
    kept, voided, seen = [], set[str | None](), set[str | None]()
    for statement in statements:
        identifier = text_at(statement, "id")
        if text_at(statement, "verb", "id") == _VOIDED:
            voided.add(text_at(statement, "object", "id"))
            dropped["voided"] += 1
        elif identifier and identifier in seen:
            dropped["repeated statement"] += 1
        elif text_at(statement, "object", "objectType") not in (None, "Activity"):
            dropped["not about an activity"] += 1
        else:
            kept.append((identifier, row_of(statement)))
        seen.add(identifier)
    rows = [row for identifier, row in kept if identifier is None or identifier not in voided]
    dropped["voided"] += len(kept) - len(rows)
    return rows


def records_in(text: str) -> Iterator[Any]:
    """From one document, or from one on each line. A line that is not JSON gives None."""
    try:
        documents: Iterable[Any] = [json.loads(text)]
    except (ValueError, RecursionError):
        documents = (loads(line[0]) for line in re.finditer(r"\S[^\r\n]*", text))
    for document in documents:
        if isinstance(document, dict):
            document = document.get("statements", document)
        for record in document if isinstance(document, list) else [document]:
            # Some record stores export each statement inside a record of their own.
            yield record.get("statement", record) if isinstance(record, dict) else record


def loads(line: str) -> Any:
    """One line's value, or None."""
    try:
        return json.loads(line.strip().removesuffix(","))
    except (ValueError, RecursionError):
        return None


def row_of(statement: dict[str, Any]) -> dict[str, Any]:
    identifiers = ("account", "name"), ("mbox",), ("mbox_sha1sum",), ("openid",)
    user = next(filter(None, (text_at(statement, "actor", *keys) for keys in identifiers)), None)
    return {
        "user": user and user.removeprefix("mailto:"),
        "page": text_at(statement, "object", "id"),
        "time": text_at(statement, "timestamp") or text_at(statement, "stored"),
    }


def text_at(value: Any, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    if value is None or isinstance(value, dict | list):
        return None
    return _whole(str(value))


def _whole(text: str) -> str:
    """JSON can hold half a character."""
    return text if text.isascii() else text.encode(errors="replace").decode()
