"""The page graph, and the shortest paths in it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from salfast.errors import OptionError
from salfast.io.navigation import PAGE
from salfast.io.tables import Source, Table, read_table

MAX_PAGES, MAX_ROWS = 10_000, 1_000_000
_SOURCE, _TARGET = ("source", "from", "from page", "src"), ("target", "to", "to page", "dst")
_LENGTH = "length", "distance", "cost"
_PARENT = "parent", "parent page", "parent id"
_LEVELS = "book", "part", "unit", "module", "chapter", "lesson", "section", "subsection"
_ENTRY = *PAGE, "title", "name", "id"


@dataclass(frozen=True)
class PageGraph:
    distances: NDArray[np.float64]
    """Between the pages of the log. Finite and symmetric."""
    kind: str
    """"edge list", "table of contents" or "observed"."""
    hubs: list[str]
    apart: list[str]
    """Pages that the user's graph lacks."""
    unreachable: float
    """The share of pairs with no path, which are put one step beyond the longest."""
    order: NDArray[np.int64] | None = None
    """The pages in reading order, if that is known."""


def from_file(source: Source, pages: list[str], encoding: str | None) -> PageGraph:
    """From an edge list or a table of contents. Links go both ways."""
    table = read_table(source, [*_SOURCE, *_TARGET, *_PARENT, *_LEVELS, *_ENTRY], "graph", encoding)
    if len(table.rows) > MAX_ROWS:
        raise table.error(f"{len(table.rows):,} rows are over the limit of {MAX_ROWS:,}")
    listed: list[str] = []
    if table.find("source", _SOURCE):
        edges = _edge_list(table)
    else:
        listed, edges = _contents(table)
    known = {name for edge in edges for name in edge[:2]}.union(listed)
    apart = [page for page in pages if page not in known]
    if len(apart) * 2 > len(pages):
        raise table.error(
            f"it lacks {len(apart)} of the log's {len(pages)} pages, such as {apart[0]!r}"
        )

    number = {page: index for index, page in enumerate(pages)}
    shortest: dict[tuple[int, int], float] = {}
    for a, b, length in edges:
        link = number.setdefault(a, len(number)), number.setdefault(b, len(number))
        shortest[link] = min(length, shortest.get(link, length))
    ends = np.array(list(shortest), np.int32).reshape(-1, 2).T
    links = sparse.csr_array((list(shortest.values()), tuple(ends)), shape=(len(number),) * 2)
    batches = np.array_split(np.arange(len(pages)), len(pages) * len(number) // 10**7 + 1)
    lengths = np.vstack([dijkstra(links, False, batch)[:, : len(pages)] for batch in batches])
    place = {page: index for index, page in enumerate(dict.fromkeys(listed))}
    order = np.argsort([place.get(page, -1) for page in pages], kind="stable") if listed else None
    kind = "table of contents" if listed else "edge list"
    return PageGraph(lengths, kind, [], apart, _close_gaps(lengths), order)


def observed(
    paths: Sequence[NDArray[np.int64]], pages: list[str], hubs: Sequence[str] | None
) -> PageGraph:
    """From the moves that learners made.

    Counting each observed link as one step would put all pages within two of each other: through
    the course page, or through anyone's stray click. So hubs are left out, with a → hub → b taken
    as a → b, and a link is the longer, the smaller its share of the traffic at its two ends.
    """
    visits, owner = np.concatenate(paths), np.repeat(np.arange(len(paths)), [len(p) for p in paths])
    if hubs is None:
        counts = _moves(visits, owner, len(pages))
        through = counts.sum(axis=0)  # a hub is an end of a quarter of all moves, and stands out
        busy = through > max(through.sum() / 8, 3 * np.median(through))
        is_hub = busy & ((counts > 0).sum(axis=0) >= max(len(pages) / 2, 8))
    elif unknown := set(hubs).difference(pages, [""]):
        raise OptionError(f"hubs: the log has no page {min(unknown)!r}")
    else:
        is_hub = np.isin(pages, list(hubs))

    links = _moves(visits[~is_hub[visits]], owner[~is_hub[visits]], len(pages)).tocoo()
    traffic, weights = links.sum(axis=0), links.data
    links.data = (weights / np.sqrt(traffic[links.row] * traffic[links.col])) ** -0.5
    if len(weights):  # the usual move is one step long
        links.data /= np.quantile(links.data, 0.5, weights=weights, method="inverted_cdf")
    lengths = dijkstra(links.tocsr())
    ordinary = lengths[np.isfinite(lengths) & (lengths > 0)]
    lengths[is_hub] = lengths[:, is_hub] = np.median(ordinary) if len(ordinary) else 1
    np.fill_diagonal(lengths, 0)
    return PageGraph(
        lengths, "observed", list(itertools.compress(pages, is_hub)), [], _close_gaps(lengths)
    )


def _moves(visits: NDArray[np.int64], owner: NDArray[np.int64], pages: int) -> sparse.csr_array:
    moved = (owner[1:] == owner[:-1]) & (visits[1:] != visits[:-1])
    ends = visits[:-1][moved].astype(np.int32), visits[1:][moved].astype(np.int32)
    counts = sparse.csr_array((np.ones(moved.sum()), ends), shape=(pages, pages))
    return counts + counts.T


def _close_gaps(lengths: NDArray[np.float64]) -> float:
    """Makes the lengths finite and exactly symmetric, and gives the share that had no path."""
    np.minimum(lengths, lengths.T, out=lengths)
    missing = np.isinf(lengths)
    lengths[missing] = lengths.max(where=~missing, initial=0) + 1
    return float(missing.sum() / max(lengths.size - len(lengths), 1))


def _edge_list(table: Table) -> list[tuple[str, str, float]]:
    ends = [table.require("source", _SOURCE), table.require("target", _TARGET)]
    lengths = pl.repeat(1.0, len(table.rows), eager=True)
    if column_of_lengths := table.find("length", _LENGTH):
        lengths = table.floats(column_of_lengths)
        if (bad := ~lengths.is_between(1e-9, 1e9).fill_null(False)).any():
            raise table.error_at(bad, column_of_lengths, "is not a positive length")
    elif table.find("weight", ["weight"]):
        raise table.error(
            "a 'weight' could be a strength or a length: call it 'length', or remove it"
        )
    return list(zip(*map(table.filled, ends), lengths, strict=True))


def _contents(table: Table) -> tuple[list[str], list[tuple[str, str, float]]]:
    """Each entry is linked to the next, and to what holds it."""
    if not table.candidates(_ENTRY):
        raise table.error(
            f"expected the columns source and target, or page; it has {table.listing}"
        )
    column = table.require("page", _ENTRY)
    entries = table.text(column).to_list()
    listed = [entry for entry in entries if entry]
    links = list(itertools.pairwise(listed))
    if parent := table.find("parent", _PARENT):
        links += zip(entries, [name or "\0" for name in table.text(parent)], strict=True)
    elif levels := table.candidates(_LEVELS):
        above: list[str | None] = [None] * len(levels)
        for entry, *cells in zip(entries, *map(table.text, levels), strict=True):
            for depth, cell in enumerate(cells):  # an empty cell continues the heading above it
                if cell and cell != above[depth]:
                    above[depth:] = [cell] + [None] * (len(levels) - depth - 1)
            # Headings are named by their whole path, since each chapter may have its "Summary".
            chain = ["\0", *itertools.accumulate(filter(None, above), lambda a, b: f"{a}\0{b}")]
            links += itertools.pairwise([*chain, entry])
    return listed, [(a, b, 1.0) for a, b in links if a and b]
