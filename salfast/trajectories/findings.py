"""What an analysis returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from salfast.learn import MarkovMixture
from salfast.trajectories.clustering import FOLLOWS_LENGTH, Clustering
from salfast.trajectories.graph import PageGraph
from salfast.trajectories.paths import Paths
from salfast.trajectories.settings import DISTANCES, Settings


@dataclass
class Findings:
    tables: dict[str, pl.DataFrame]
    """As in docs/trajectories.md. A table that does not apply is empty."""
    summary: dict[str, Any]
    """Counts, the account of dropped rows, and the values that were chosen from the data."""
    notes: list[str]
    """What was assumed, and what deserves a second look."""
    settings: Settings
    pages: list[str]
    """The name of each page number in `paths`, `graph` and `mixture`."""
    paths: Paths
    graph: PageGraph
    clusterings: dict[str, Clustering]
    mixture: MarkovMixture
    report: Path | None = None


def cautions(findings: Findings) -> Iterator[str]:
    """Reasons not to take a result at face value."""
    settings, lessons = findings.settings, findings.tables["lessons"]
    for row in findings.tables["comparison"].head(len(settings.distances)).to_dicts():
        clusters = f"The {DISTANCES[row['distance']]} clusters"
        if row["length_explained"] > FOLLOWS_LENGTH:
            share = f"{row['length_explained']:.0%} of its variance"
            yield f"{clusters} merely follow session length: they explain {share}."
        if (row["silhouette"] or 0) < 0.25:
            yield f"{clusters} are barely distinct: their silhouette is under 0.25."
    if delta := findings.clusterings.get("delta"):
        seconds = findings.paths.table["seconds"].to_numpy()
        if (brief := np.median(seconds[delta.medoids])) < seconds.mean() / 3:
            yield (
                f"Δ stops when the shorter session ends, and its medoids last about {brief:.0f} s, "
                "so its clusters describe only how sessions begin. "
                "A higher --min-pages looks further."
            )
    if not settings.components and findings.mixture.n_components_ == settings.max_components > 1:
        yield "The Markov mixture has as many components as --max-components allows."
    if settings.lesson_window and lessons.is_empty():
        yield "No class has enough pupils starting within one window, so there are no lessons."
    elif empty := (lessons["pupils"] < 2).sum():
        yield f"{empty:,} of {len(lessons):,} lessons have fewer than two pupils, and so no Ψ."
