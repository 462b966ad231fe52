"""Reports get shared, so people and their recordings appear in them by number."""

from collections.abc import Iterable

import polars as pl

from salfast.io import results
from salfast.io.folder import PSEUDONYMS, ResultFolder


def assign(folder: ResultFolder, kind: str, names: Iterable[str]) -> dict[str, str]:
    """A pseudonym for each name, such as "Recording 3", which it keeps as others come and go.

    The key is the table "pseudonyms", and the file pseudonyms.csv.
    """
    schema = dict.fromkeys(("pseudonym", "name"), pl.String)
    stored = results.read_total(folder, "pseudonyms")
    stored = pl.DataFrame(schema=schema) if stored is None else stored
    ours, current = pl.col("pseudonym").str.starts_with(f"{kind} "), dict.fromkeys(names)
    known = {name: alias for alias, name in stored.filter(ours).rows() if name in current}
    last = max((int(alias.split()[-1]) for alias in known.values()), default=0)
    new = (name for name in current if name not in known)
    known = known | {name: f"{kind} {number}" for number, name in enumerate(new, last + 1)}
    rows = pl.DataFrame([list(known.values()), list(known)], schema, orient="col")
    rows = pl.concat([stored.filter(~ours), rows])
    results.write_total(folder, "pseudonyms", rows)
    with folder.replacing(PSEUDONYMS) as draft, open(draft, "wb") as file:
        results.write_table(rows.lazy(), file, "csv")
    return known
