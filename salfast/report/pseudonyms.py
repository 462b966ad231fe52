"""Reports get shared, so people and their recordings appear in them by number."""

import hashlib
from collections.abc import Iterable

import polars as pl

from salfast.errors import printable
from salfast.io import results
from salfast.io.folder import PSEUDONYMS, ResultFolder


def assign(folder: ResultFolder, kind: str, names: Iterable[str]) -> dict[str, str]:
    """A pseudonym for each name, such as "Recording 3", which it keeps as others come and go.

    They come in order of number. Show them so, since the names' order would give them away. The
    key is the table "pseudonyms", and the file pseudonyms.csv.
    """
    schema = dict.fromkeys(("pseudonym", "name"), pl.String)
    stored = results.read_total(folder, "pseudonyms")
    stored = pl.DataFrame(schema=schema) if stored is None else stored
    ours, current = pl.col("pseudonym").str.starts_with(f"{kind} "), set(names)
    known = {name: alias for alias, name in stored.filter(ours).rows() if name in current}
    last = max((int(alias.split()[-1]) for alias in known.values()), default=0)
    new = _shuffled(folder, current.difference(known))
    known = known | {name: f"{kind} {number}" for number, name in enumerate(new, last + 1)}
    rows = pl.DataFrame([list(known.values()), list(known)], schema, orient="col")
    rows = pl.concat([stored.filter(~ours), rows])
    results.write_total(folder, "pseudonyms", rows)
    with folder.replacing(PSEUDONYMS) as draft, open(draft, "wb") as file:
        results.write_table(rows.lazy(), file, "csv")
    return known


def _shuffled(folder: ResultFolder, names: set[str]) -> list[str]:
    """An order that all jobs agree on, and that a reader with a class list cannot work out."""
    keys = {printable(path): e.key for path, e in folder.catalogue().items() if e.key}
    secret = hashlib.sha256("".join(sorted(keys.values())).encode()).hexdigest()
    return sorted(
        names, key=lambda name: hashlib.sha256(f"{secret}{keys.get(name, name)}".encode()).digest()
    )
