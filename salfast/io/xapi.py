"""JSON logs, xAPI statements among them, as tables."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from salfast.errors import InputError
from salfast.io.tables import Table, tidy

_VOIDED = "http://adlnet.gov/expapi/verbs/voided"


def parse_json(path: str, text: str) -> tuple[Table, dict[str, int]]:
    """A table of the records, and how many were dropped for each reason.

    Statements become the columns user, page and time. Other records keep their keys.
    """
    records = list(records_in(text))
    objects = [record for record in records if isinstance(record, dict)]
    dropped = {"not a JSON object": len(records) - len(objects)}
    if not objects:
        raise InputError(path, "not valid JSON, or it holds no records")
    if any("actor" in record and "verb" in record for record in objects[:100]):
        voided = {
            text_at(s, "object", "id") for s in objects if text_at(s, "verb", "id") == _VOIDED
        } - {None}
        kept, seen = [], set[str | None]()
        for statement in objects:
            identifier, reason = text_at(statement, "id"), None
            if identifier in voided or text_at(statement, "verb", "id") == _VOIDED:
                reason = "voided"
            elif identifier and identifier in seen:
                reason = "repeated statement"
            elif text_at(statement, "object", "objectType") not in (None, "Activity"):
                reason = "not about an activity"
            seen.add(identifier)
            if reason:
                dropped[reason] = dropped.get(reason, 0) + 1
            else:
                kept.append(row_of(statement))
        objects = kept
    names = list(dict.fromkeys(key for record in objects for key in record))[:1000]
    columns = [
        pl.Series(name, [text_at(record, name) for record in objects], pl.String) for name in names
    ]
    return tidy(path, pl.DataFrame(columns), first_row=1), dropped


def records_in(text: str) -> Iterator[Any]:
    """From one document, or from one on each line. A line that is not JSON gives None."""
    try:
        documents = [json.loads(text)]
    except (ValueError, RecursionError):
        documents = [_loads(line) for line in re.split("[\r\n]", text) if line.strip()]
    for document in documents:
        if isinstance(document, dict):
            document = document.get("statements", document)
        for record in document if isinstance(document, list) else [document]:
            # Some record stores export each statement inside a record of their own.
            yield record.get("statement", record) if isinstance(record, dict) else record


def _loads(line: str) -> Any:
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
    return str(value).encode(errors="replace").decode()  # JSON can hold half a character
