"""Reports on many recordings: an overview, and each one's details on as many pages as they need."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import salfast
from salfast.errors import printable
from salfast.io.folder import Entry, ResultFolder
from salfast.report import pseudonyms


@dataclass(frozen=True)
class Item:
    number: int
    name: str
    entry: Entry
    key: str | None
    """Of its result, if that exists."""

    @property
    def cause(self) -> str | None:
        """Why it failed, unless that has a path in it, which may name a person."""
        cause = self.entry.error
        return "the table of recordings says why" if re.search(r"[/\\]", cause or "") else cause

    @property
    def plot_name(self) -> str:
        stem = re.sub(r"\W+", "-", Path(self.name).stem, flags=re.ASCII)[:60].strip("-") or "plot"
        return f"{stem}-{(self.key or '')[:8]}.svg"


def write_pages(
    folder: ResultFolder,
    render: Callable[..., str],
    title: str,
    overview: Callable[[list[Item], dict[int, str]], dict[str, Any]],
    details: Callable[[list[Item]], list[dict[str, Any]]],
    per_page: int,
    names: bool,
) -> Path:
    """Brings report.html up to date, and any further pages and the plots in report/.

    `overview` also gets the page of each item's number, if there are several. Each of `details`
    has a "plot" and a "plot_name". Without `names`, items have pseudonyms.
    """
    entries, done = list(folder.catalogue().values()), folder.committed()
    if names:  # reports get shared, so they leave out where the archive is
        root = os.path.commonpath([os.path.dirname(entry.path) for entry in entries] or [""])
        named = [(printable(entry.path[len(root) :].lstrip(os.sep)), entry) for entry in entries]
    else:
        by_path = {printable(entry.path): entry for entry in entries}
        aliases = pseudonyms.assign(folder, "Recording", by_path)
        named = [(alias, by_path[path]) for path, alias in aliases.items()]
    items = [
        Item(number, name, entry, entry.key if entry.key in done else None)
        for number, (name, entry) in enumerate(named, 1)
    ]
    path, contents = folder.path / "report.html", _digest(items)
    if path.is_file():
        with open(path, "rb") as file:
            if contents.encode() in file.read(200):
                return path

    def write(name: str, content: bytes) -> None:
        with folder.replacing(name) as draft:
            draft.write_bytes(content)

    pages = [items[i : i + per_page] for i in range(0, len(items), per_page)]
    links: dict[int, str] = {}
    shown, current = [], set()
    if len(pages) == 1:
        shown = details(items)
        for detail in shown:
            current.add(detail["plot_name"])
            write(f"report/{detail['plot_name']}", detail["plot"])
    else:
        for page in pages:
            name = f"page-{_digest(page)}.html"
            current.add(name)
            links |= {item.number: f"report/{name}" for item in page}
            if not (folder.path / "report" / name).exists():
                heading = f"Recordings {page[0].number:,} to {page[-1].number:,}"
                text = render(title=heading, contents="", overview=None, details=details(page))
                write(f"report/{name}", text.encode())
    text = render(title=title, contents=contents, overview=overview(items, links), details=shown)
    write(path.name, text.encode())
    for old in folder.path.glob("report/*"):
        if old.name not in current and re.fullmatch(r"page-\w{16}\.html|.*-\w{8}\.svg", old.name):
            old.unlink(missing_ok=True)
    return path


def page_links(links: dict[int, str]) -> list[tuple[str, int, int]]:
    """Each page, with the numbers of its first and last item."""
    pages: dict[str, list[int]] = {}
    for number, link in links.items():
        pages.setdefault(link, []).append(number)
    return [(link, numbers[0], numbers[-1]) for link, numbers in pages.items()]


def problems(items: list[Item], records: dict[int, dict[str, Any]], most: int = 20) -> list[str]:
    """A line for each item that has a note, or has no record under its number."""
    lines = []
    for item in items:
        if not item.key:  # a cause may name a file by its path, and reports get shared
            status = "failed" if item.entry.error else "is unfinished"
            lines.append(f"{item.name} {status}; the table of recordings says more.")
        elif note := records[item.number]["summary"]["note"]:
            lines.append(f"{item.name}: {note}.")
    return lines[:most] + [f"And {len(lines) - most:,} more."] * (len(lines) > most)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _digest(items: Iterable[Item]) -> str:
    state = [(item.number, item.name, item.key, item.entry.error) for item in items]
    return hashlib.sha256(json.dumps([salfast.__version__, state]).encode()).hexdigest()[:16]
