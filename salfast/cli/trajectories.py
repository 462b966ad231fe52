from pathlib import Path
from typing import Annotated

import typer

from salfast.cli import options, output
from salfast.cli.options import option


def trajectories(
    context: typer.Context,
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A Moodle export, xAPI or a table.")],
    out: options.StudyOut,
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
    date_order: options.DateOrder = None,
    year: Annotated[int | None, option("YEAR", "Of dates that have none.")] = None,
    timezone: Annotated[str | None, option("ZONE", "For times that carry a zone.", "UTC")] = None,
    encoding: options.Encoding = None,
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
    seed: options.Seed = None,
    workers: options.Workers = None,
    format: options.TableFormat = None,
    names: options.Names = False,
    device: options.Device = "cpu",
    as_json: options.Json = False,
) -> None:
    """Find the kinds of use in a navigation log, and who strays from their class."""
    from salfast.trajectories import analyse

    with output.stage_display() as progress:
        findings = analyse(progress=progress, **options.given(context))
    summary, comparison = findings.summary, findings.tables["comparison"]
    output.print_findings(
        findings,
        as_json,
        f"{summary['rows']:,} rows{output.dropped(summary['dropped'])}",
        ", ".join(f"{summary[name]:,} {name}" for name in ("users", "sessions", "pages")),
        "Clusters: " + ", ".join(f"{k} by {name}" for name, k, *_ in comparison.rows()),
        comparison=comparison,
    )
