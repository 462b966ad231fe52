"""What an analysis returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from salfast.learn import MarkovMixture
from salfast.trajectories.clustering import Clustering
from salfast.trajectories.graph import PageGraph
from salfast.trajectories.paths import Paths
from salfast.trajectories.settings import Settings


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
