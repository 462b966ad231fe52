"""Which saved page is which URL, and whose it is."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from salfast.errors import InputError, printable
from salfast.gain.behaviour import spans_of
from salfast.gain.pages import read_page
from salfast.gain.problems import Problems
from salfast.gain.urls import Urls, page_of
from salfast.io import browsing
from salfast.io.tables import folded, read_table

SUFFIXES = ".html", ".htm", ".xhtml"
#: Where browsers and SingleFile, WebScrapBook and the site itself leave a page's address.
#: They also write "about:internet" and relative links there, which tell nothing.
_ADDRESSES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rb"<!-- saved from url=\(\d+\)(https?:\S+) ",
        rb"saved with SingleFile\s+url: (https?:\S+)",
        rb"data-scrapbook-source=\"(https?:[^\"]+)",
        rb"<link(?=[^<>]*rel=[\"']?canonical)[^<>]*href=[\"']?(https?:[^\"'\s>]+)",
        rb"<meta(?=[^<>]*og:url)[^<>]*content=[\"']?(https?:[^\"'\s>]+)",
    )
]
_RESOURCES = "_files", "-dateien"
SCHEMA = {"participant": pl.String, "path": pl.Binary, "seconds": pl.Float64}


def find_pages(
    folder: Path,
    events: pl.DataFrame,
    who: Callable[[str], str | None],
    urls: Urls,
    encoding: str | None,
    problems: Problems,
) -> pl.DataFrame:
    """participant, path (as bytes), and seconds in focus (null if unknown), for pages of content.

    A page in a participant's folder is theirs. Any other belongs to those whose logs visit it.
    `who` gives the participant that a folder's name stands for, if any.
    """
    files = list(_walk(folder, problems))
    if not files:
        raise InputError(folder, f"holds no saved page ({', '.join(SUFFIXES)})")
    addresses = _listed(folder, files, events, encoding, problems)
    owned: dict[str | None, list[tuple[str, str | None]]] = defaultdict(list)
    for file in files:
        top, *rest = file.relative_to(folder).parts
        owner, found = who(printable(top)) if rest else None, _address(file, problems)
        for url in addresses.get(file) or [found] if found != "" else []:
            if url is None or urls.kind(url) == "content":
                owned[owner].append((str(file), url and page_of(url)))

    common = owned.pop(None, [])
    shared = {page: path for path, page in reversed(common) if page}
    logs = {key[0]: own for key, own in events.partition_by("participant", as_dict=True).items()}
    rows: list[tuple[str, str, float | None]] = []
    for name in sorted({*logs, *map(str, owned)}):
        seconds = _seconds(logs[name], urls) if name in logs else {}
        # The same URL saved twice is one page.
        own = {page or path: path for path, page in reversed(owned.get(name, []))}
        own |= {page: shared[page] for page in seconds if page in shared and page not in own}
        unknown = [page for page, path in own.items() if page == path]
        lacking = len(seconds.keys() - own.keys()) - len(unknown)
        if own and lacking > 0:
            problems.add("visited pages that were not saved, which the text features omit", name)
        rows += [(name, path, seconds.get(page)) for page, path in sorted(own.items())]

    if not rows:
        example = printable(str(files[0].relative_to(folder)))
        cause = "no readable page is in a participant's folder, or has a URL that a log visits"
        raise InputError(folder, f"{cause}: it holds pages such as {example!r}")
    used = {path for _, path, _ in rows}
    tops = {path: str(folder / Path(path).relative_to(folder).parts[0]) for path, _ in common}
    claimed = {top for path, top in tops.items() if path in used}
    for path, page in common:
        if tops[path] not in claimed and (page is None or tops[path] != path):
            problems.add("neither a participant's nor visited in any log", file=tops[path])
    # An archive from Windows may unpack to names that are not valid text.
    return pl.DataFrame([(n, os.fsencode(p), s) for n, p, s in rows], SCHEMA, orient="row")


def _seconds(own: pl.DataFrame, urls: Urls) -> dict[str, float | None]:
    """Time in focus for each page of content that was visited. Without a timeline it is None."""
    spans = spans_of(own, urls)
    if spans.is_empty():
        clicked = own.filter(event="click")["url"].drop_nulls()
        return {page_of(url): None for url in clicked if urls.kind(url) == "content"}
    return dict(spans.filter(kind="content").group_by("page").agg(pl.col("seconds").sum()).rows())


def _walk(folder: Path, problems: Problems) -> Iterable[Path]:
    """Pages, without the frames and advertisements that are saved along with them."""
    for parent, children, names in os.walk(folder):
        kept = (c for c in children if c[0] != "." and not c.lower().endswith(_RESOURCES))
        children[:] = sorted(kept)
        for name in ["index.html"] if {"index.dat", "index.html"} <= set(names) else sorted(names):
            if name.lower().endswith(SUFFIXES) and name[0] != ".":
                yield Path(parent, name)
            elif name.lower().endswith((".mht", ".mhtml", ".webarchive", ".maff")):
                file = os.path.join(parent, name)
                problems.add("a web archive: save it as HTML", file=file, failed=True)


def _address(file: Path, problems: Problems) -> str | None:
    """The URL that the page names, or "" if it cannot be read."""
    try:
        content = read_page(str(file))
        if file.name == "index.html" and (about := file.with_suffix(".dat")).exists():  # ScrapBook
            match = re.search(rb"(?m)^source\t(\S+)", read_page(str(about)))
        else:
            match = next(filter(None, (each.search(content) for each in _ADDRESSES)), None)
    except InputError as error:
        problems.add(error.cause, file=str(file), failed=True)
        return ""
    return html.unescape(match[1].decode(errors="replace")) if match else None


def _listed(
    folder: Path, files: list[Path], events: pl.DataFrame, encoding: str | None, problems: Problems
) -> dict[Path, list[str | None]]:
    """The URLs of the files that the logs, or a table called index, name."""
    pairs = events.select("participant", "file", "url").drop_nulls(["file", "url"]).unique().rows()
    for index in sorted(folder.glob("[iI]ndex.*")):
        if index.suffix.lower() in (".csv", ".tsv", ".xlsx", ".ods", ".parquet"):
            table = read_table(index, [*browsing.URL, *browsing.FILE], "index", encoding)
            names = table.filled(table.require("file", [*browsing.FILE, "path"]))
            links = table.filled(table.require("URL", browsing.URL))
            pairs += [("", name, url) for name, url in zip(names, links, strict=True)]
    known = {folded(file.relative_to(folder).as_posix()): file for file in files}
    found: dict[Path, list[str | None]] = defaultdict(list)
    for participant, name, url in sorted(pairs):
        # A name may start from the participant's folder, or from anywhere above the pages.
        parts = folded(name).replace("\\", "/").split("/")
        tries = [f"{folded(participant)}/{'/'.join(parts)}"]
        tries += ["/".join(parts[start:]) for start in range(len(parts))]
        if file := next((known[each] for each in tries if each in known), None):
            found[file] += [url] * (url not in found[file])
        else:
            problems.add("named as a saved page, but not there", file=name)
    return found
