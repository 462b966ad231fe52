"""The report of a trajectories analysis. It names no learner: pupils appear by number."""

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


def write_report(folder: ResultFolder, findings: Findings) -> Path:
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
    if "lessons" not in figures:  # from an earlier run
        (folder.path / "report/lessons.svg").unlink(missing_ok=True)
    return folder.write_report(page, figures)
