"""The report of a trajectories analysis. Unless asked, it names no learner."""

import dataclasses
import re
from collections import Counter
from pathlib import Path

import polars as pl

import salfast
from salfast.io.folder import ResultFolder
from salfast.report import render
from salfast.trajectories import clustering, plots
from salfast.trajectories.findings import Findings
from salfast.trajectories.settings import DISTANCES

_INDICATORS = {
    "psi": "ψ",
    "psi_given_activity": "ψ, controlling for activity",
    "pages_per_minute": "pages a minute",
    "events_per_minute": "events a minute",
}
_NUMBER_IN_URL = r"(?i)(\b(?:user|student|learner)s?_?(?:id)?[=/]|/user/\w+\.php\?id=)\d+"


def write_report(folder: ResultFolder, findings: Findings, hidden: pl.Series | None) -> Path:
    """With the `hidden` users left out of pages' names, and pupils shown by number."""
    if hidden is not None:
        findings = _renamed(findings, _public_names(findings.pages, hidden))
    figures, tables = plots.all_plots(findings), findings.tables
    main = findings.settings.distances[0]
    page = render(
        __package__,
        "trajectories.html",
        title="Trajectories",
        contents="",
        version=salfast.__version__,
        summary=findings.summary,
        notes=findings.notes,
        settings=findings.settings,
        components=findings.mixture.n_components_,
        main=DISTANCES[main],
        pupil=("Pupil", "user", "text") if hidden is None else ("Pupil", "number", "d"),
        names=DISTANCES | _INDICATORS | {"markov": "Markov mixture"},
        plots=figures,
        drawn=plots,
        landmarks=clustering.LANDMARKS,
        tables=tables
        | {
            "medoids": tables["medoids"].filter(pl.col("distance") == main),
            "pupils": tables["pupils"].sort(
                "psi", "number", descending=[True, False], nulls_last=True
            ),
            "correlations": tables["correlations"].sort(
                "p_holm", "p", nulls_last=True, maintain_order=True
            ),
        },
    )
    return folder.write_report(page, figures)


def _public_names(pages: list[str], users: pl.Series) -> dict[str, str]:
    """A profile or portfolio is named after its learner. A bare number is likelier a page's own."""
    users = users.unique()
    users = users.filter(users.str.contains(r"\p{L}") & (users.str.len_chars() > 2))
    inside = pl.DataFrame({"page": pages}).select(
        pl.col("page").str.extract_many(pl.lit(users).implode(), overlapping=True)
    )
    names, taken = {}, Counter[str]()
    for page, ids in zip(pages, inside["page"].to_list(), strict=True):
        name = re.sub(_NUMBER_IN_URL, r"\1[learner]", page)
        if ids:
            either = "|".join(map(re.escape, sorted(set(ids), key=len, reverse=True)))
            name = re.sub(rf"(?<![^\W_])(?:{either})(?![^\W_])", "[learner]", name)
        taken[name] += 1
        names[page] = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return names


def _renamed(findings: Findings, names: dict[str, str]) -> Findings:
    pages, tables = list(names.values()), dict(findings.tables)
    tables["transitions"] = tables["transitions"].with_columns(
        pl.col("source", "target").replace(names)
    )
    tables["medoids"] = clustering.medoid_table(findings.clusterings, findings.paths, pages)
    graph = findings.summary["graph"] | {"hubs": [names[hub] for hub in findings.graph.hubs]}
    summary = findings.summary | {"graph": graph}
    return dataclasses.replace(findings, pages=pages, tables=tables, summary=summary)
