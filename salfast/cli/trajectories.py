import json
from pathlib import Path
from typing import Annotated, Any

import typer

from salfast.cli import batching
from salfast.errors import printable


def _option(metavar: str, text: str, default: str = "") -> Any:
    return typer.Option(metavar=metavar, help=f"{text} [default: {default}]" if default else text)


def trajectories(
    context: typer.Context,
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A Moodle export, xAPI or a table.")],
    out: Annotated[Path, _option("DIR", "The result folder.")],
    graph: Annotated[
        Path | None, _option("FILE", "Edge list or table of contents.", "observed")
    ] = None,
    roster: Annotated[Path | None, _option("FILE", "user, class, teacher, role.")] = None,
    timetable: Annotated[Path | None, _option("FILE", "class, start, end.")] = None,
    scores: Annotated[Path | None, _option("FILE", "user, and columns of numbers.")] = None,
    groups: Annotated[Path | None, _option("FILE", "session or user, and its known group.")] = None,
    user: Annotated[str | None, _option("COLUMN", "The log's users.")] = None,
    session: Annotated[str | None, _option("COLUMN", "The log's sessions.")] = None,
    page: Annotated[str | None, _option("COLUMN", "The log's pages.")] = None,
    time: Annotated[str | None, _option("COLUMN", "The log's times.")] = None,
    date_order: Annotated[
        str | None, _option("dmy|mdy|ymd", "For dates that leave it open.")
    ] = None,
    year: Annotated[int | None, _option("YEAR", "Of dates that have none.")] = None,
    timezone: Annotated[str | None, _option("ZONE", "For times that carry a zone.", "UTC")] = None,
    encoding: Annotated[str | None, _option("NAME", "Of text files.", "UTF-8")] = None,
    session_gap: Annotated[
        float | None, _option("SECONDS", "The pause that ends a session.", "1800")
    ] = None,
    dwell_cap: Annotated[float | None, _option("SECONDS", "The longest dwell.", "600")] = None,
    last_dwell: Annotated[
        float | None, _option("SECONDS", "Of a last event.", "the median")
    ] = None,
    min_pages: Annotated[
        int | None, _option("N", "Shorter sessions are not clustered.", "2")
    ] = None,
    hubs: Annotated[
        list[str] | None,
        typer.Option("--hub", metavar="PAGE", help="A hub; '' for none. [default: detected]"),
    ] = None,
    distances: Annotated[
        str | None, _option("NAMES", "Of delta, dtw, hausdorff, edit.", "the first three")
    ] = None,
    method: Annotated[str | None, _option("kmedoids|kmeans", "How to cluster.", "kmedoids")] = None,
    clusters: Annotated[int | None, _option("K", "The number of clusters.", "chosen")] = None,
    max_clusters: Annotated[int | None, _option("K", "The most to try.", "20")] = None,
    index: Annotated[
        str | None, _option("NAME", "silhouette, pseudo_f or point_biserial.", "silhouette")
    ] = None,
    sample: Annotated[int | None, _option("N", "Sessions to fit clusters on.", "5000")] = None,
    components: Annotated[
        int | None, _option("K", "The number of Markov chains.", "chosen")
    ] = None,
    max_components: Annotated[int | None, _option("K", "The most to try.", "10")] = None,
    criterion: Annotated[
        str | None, _option("heldout|bic", "What chooses that number.", "heldout")
    ] = None,
    lesson_window: Annotated[
        float | None, _option("SECONDS", "Find lessons of this length.")
    ] = None,
    clock: Annotated[
        str | None, _option("wall|start", "Where Δ starts within a lesson.", "wall")
    ] = None,
    seed: Annotated[int | None, _option("N", "For samples and starts.", "0")] = None,
    threads: Annotated[int | None, _option("N", "Cores to use.", "all allowed")] = None,
    format: Annotated[str | None, _option("csv|parquet", "Of the tables.", "parquet")] = None,
    as_json: batching.Json = False,
) -> None:
    """Find the kinds of use in a navigation log, and who strays from their class."""
    from salfast.trajectories import analyse

    given = {name: value for name, value in context.params.items() if value not in (None, ())}
    del given["as_json"]
    with batching.stage_display() as progress:
        findings = analyse(progress=progress, **given)
    summary = findings.summary
    if as_json:
        rest = {"comparison": findings.tables["comparison"].to_dicts(), "notes": findings.notes}
        print(json.dumps(summary | rest | {"report": str(findings.report)}))
        return
    dropped = "".join(f", {count:,} dropped ({why})" for why, count in summary["dropped"].items())
    print(f"{summary['rows']:,} rows{dropped}")
    print(", ".join(f"{summary[name]:,} {name}" for name in ("users", "sessions", "pages")))
    print(
        "Clusters:",
        ", ".join(f"{k} by {name}" for name, k, *_ in findings.tables["comparison"].rows()),
    )
    print(f"Report: {printable(str(findings.report))}")
