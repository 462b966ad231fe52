import json
from pathlib import Path
from typing import Annotated

import typer

from salfast.cli import batching
from salfast.cli.batching import option
from salfast.errors import printable


def trajectories(
    context: typer.Context,
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A Moodle export, xAPI or a table.")],
    out: Annotated[Path, option("DIR", "The result folder.")],
    graph: Annotated[
        Path | None, option("FILE", "Edge list or table of contents.", "observed")
    ] = None,
    roster: Annotated[Path | None, option("FILE", "user, class, teacher, role.")] = None,
    timetable: Annotated[Path | None, option("FILE", "class, start, end.")] = None,
    scores: Annotated[Path | None, option("FILE", "user, and columns of numbers.")] = None,
    groups: Annotated[Path | None, option("FILE", "session or user, and its known group.")] = None,
    user: Annotated[str | None, option("COLUMN", "The log's users.")] = None,
    session: Annotated[str | None, option("COLUMN", "The log's sessions.")] = None,
    page: Annotated[str | None, option("COLUMN", "The log's pages.")] = None,
    time: Annotated[str | None, option("COLUMN", "The log's times.")] = None,
    date_order: batching.DateOrder = None,
    year: Annotated[int | None, option("YEAR", "Of dates that have none.")] = None,
    timezone: Annotated[str | None, option("ZONE", "For times that carry a zone.", "UTC")] = None,
    encoding: batching.Encoding = None,
    session_gap: Annotated[
        float | None, option("SECONDS", "The pause that ends a session.", "1800")
    ] = None,
    dwell_cap: Annotated[float | None, option("SECONDS", "The longest dwell.", "600")] = None,
    last_dwell: Annotated[float | None, option("SECONDS", "Of a last event.", "the median")] = None,
    min_pages: Annotated[
        int | None, option("N", "Shorter sessions are not clustered.", "2")
    ] = None,
    hubs: Annotated[
        list[str] | None,
        typer.Option("--hub", metavar="PAGE", help="A hub; '' for none. [default: detected]"),
    ] = None,
    distances: Annotated[
        str | None, option("NAMES", "Of delta, dtw, hausdorff, edit.", "the first three")
    ] = None,
    method: Annotated[str | None, option("kmedoids|kmeans", "How to cluster.", "kmedoids")] = None,
    clusters: Annotated[int | None, option("K", "The number of clusters.", "chosen")] = None,
    max_clusters: Annotated[int | None, option("K", "The most to try.", "20")] = None,
    index: Annotated[
        str | None, option("NAME", "silhouette, pseudo_f or point_biserial.", "silhouette")
    ] = None,
    sample: Annotated[int | None, option("N", "Sessions to fit clusters on.", "5000")] = None,
    components: Annotated[int | None, option("K", "The number of Markov chains.", "chosen")] = None,
    max_components: Annotated[int | None, option("K", "The most to try.", "10")] = None,
    criterion: Annotated[
        str | None, option("heldout|bic", "What chooses that number.", "heldout")
    ] = None,
    lesson_window: Annotated[
        float | None, option("SECONDS", "Find lessons of this length.")
    ] = None,
    clock: Annotated[
        str | None, option("wall|start", "Where Δ starts within a lesson.", "wall")
    ] = None,
    seed: batching.Seed = None,
    threads: Annotated[int | None, option("N", "Cores to use.", "all allowed")] = None,
    format: batching.TableFormat = None,
    device: batching.Device = "cpu",
    as_json: batching.Json = False,
) -> None:
    """Find the kinds of use in a navigation log, and who strays from their class."""
    from salfast.trajectories import analyse

    with batching.stage_display() as progress:
        findings = analyse(progress=progress, **batching.given(context))
    summary = findings.summary
    if as_json:
        rest = {"comparison": findings.tables["comparison"].to_dicts(), "notes": findings.notes}
        print(json.dumps(summary | rest | {"report": str(findings.report)}))
        return
    print(f"{summary['rows']:,} rows{batching.dropped(summary['dropped'])}")
    print(", ".join(f"{summary[name]:,} {name}" for name in ("users", "sessions", "pages")))
    print(
        "Clusters:",
        ", ".join(f"{k} by {name}" for name, k, *_ in findings.tables["comparison"].rows()),
    )
    print(f"Report: {printable(str(findings.report))}")
