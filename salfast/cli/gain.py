import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from salfast.cli import options, output, serving
from salfast.cli.options import option
from salfast.errors import OptionError, printable, writing

app = serving.group(
    "Can knowledge gain be predicted from a session? `gain STUDY --out DIR` means `gain fit`.",
    "fit",
)
Study = Annotated[
    Path | None,
    typer.Argument(metavar="STUDY", help="A folder of scores.csv, logs, pages and recordings."),
]
Scores = Annotated[Path | None, option("FILE", "participant, pre, post; perhaps topic, max.")]
Logs = Annotated[list[Path] | None, option("FILE|DIR", "Browsing logs. Repeat for several.")]
Pages = Annotated[Path | None, option("DIR", "Saved HTML pages.")]
Recordings = Annotated[Path | None, option("DIR", "Screen recordings.")]
Manifest = Annotated[Path | None, option("FILE", "As for `salfast screen`.")]
Dictionary = Annotated[Path | None, option("FILE", "A LIWC .dic file.", "open lexicons")]
Blacklist = Annotated[list[str] | None, option("TEXT|FILE", "Pieces of URLs to leave out.")]
ResultPages = Annotated[list[str] | None, option("TEXT", "A piece of your search engine's URLs.")]
Columns = Annotated[list[str] | None, option("A,B", "Columns of the scores to use as features.")]
Column = Annotated[str | None, option("COLUMN", "If it is not found by itself.")]
MaxScore = Annotated[
    list[str] | None, option("[TOPIC=]N", "The test's maximum. Repeat for topics.")
]


@app.command()
def fit(
    context: typer.Context,
    out: options.StudyOut,
    study: Study = None,
    scores: Scores = None,
    logs: Logs = None,
    pages: Pages = None,
    recordings: Recordings = None,
    manifest: Manifest = None,
    dictionary: Dictionary = None,
    blacklist: Blacklist = None,
    result_pages: ResultPages = None,
    columns: Columns = None,
    pre: Column = None,
    post: Column = None,
    topic: Column = None,
    max_score: MaxScore = None,
    features: Annotated[
        list[str] | None, option("A,A+B", "Of multimedia, text, behaviour, own.", "every set")
    ] = None,
    target: Annotated[
        str | None, option("gain|normalised|post", "What to predict.", "gain")
    ] = None,
    regression: Annotated[
        bool, typer.Option("--regression", help="Predict the quantity, not its class.")
    ] = False,
    procedure: Annotated[
        str | None, option("nested|paper", "The paper's tuning is optimistic.", "nested")
    ] = None,
    weighting: Annotated[str | None, option("pages|time", "Of text features.", "pages")] = None,
    language: Annotated[str | None, option("en|de", "Of the pages.", "each page's own")] = None,
    folds: Annotated[int | None, option("K", "Of the cross-validation.", "10")] = None,
    repeats: Annotated[int | None, option("N", "Of the cross-validation.", "10")] = None,
    permutations: Annotated[int | None, option("N", "For the p-value.", "199")] = None,
    trees: Annotated[int | None, option("N", "In a forest.", "100")] = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    device: options.Device = "cpu",
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
    format: options.TableFormat = None,
    names: options.Names = False,
    as_json: options.Json = False,
) -> None:
    """From a study to a report, tables and a model."""
    from salfast.gain import analyse

    with output.stage_display() as progress:
        findings = analyse(progress=progress, **_given(context))
    summary = findings.summary
    output.print_findings(
        findings,
        as_json,
        f"{summary['evaluated']:,} of {summary['participants']:,} participants evaluated",
        "Features: " + ", ".join(f"{n} {group}" for group, n in summary["features"].items()),
        summary["verdict"],
    )
    raise typer.Exit(1 if summary["failed_files"] else 0)


@app.command()
def check(
    context: typer.Context,
    study: Study = None,
    scores: Scores = None,
    logs: Logs = None,
    pages: Pages = None,
    recordings: Recordings = None,
    manifest: Manifest = None,
    dictionary: Dictionary = None,
    blacklist: Blacklist = None,
    result_pages: ResultPages = None,
    columns: Columns = None,
    pre: Column = None,
    post: Column = None,
    topic: Column = None,
    max_score: MaxScore = None,
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Name everyone with something missing, without measuring anything."""
    from salfast.gain import load_study

    with output.stage_display():
        found = load_study(**_given(context))
    counts = {part: len(names) for part, names in found.having.items()}
    problems = found.problems.table
    if as_json:
        summary = {"participants": len(found.participants), "having": counts}
        output.print_json(summary | {"problems": problems, "unused": found.unused})
    else:
        having = ", ".join(f"{count:,} with {part}" for part, count in counts.items())
        print(f"{len(found.participants):,} participants: {having}")
        print("\n".join(found.problems.lines) or "Nothing is missing.")
        if found.unused:
            print(f"Not part of the study: {', '.join(map(printable, found.unused))}")
    raise typer.Exit(1 if len(problems) else 0)


@app.command()
def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="DIR", help="The result folder of `gain fit`.")],
    sessions: Annotated[
        Path | None,
        typer.Argument(metavar="SESSIONS", help="A study folder, or a table of features."),
    ] = None,
    scores: Annotated[Path | None, option("FILE", "participant, and the own columns.")] = None,
    logs: Logs = None,
    pages: Pages = None,
    recordings: Recordings = None,
    manifest: Manifest = None,
    dictionary: Dictionary = None,
    screen_out: Annotated[Path | None, option("DIR", "Keep the recordings' results here.")] = None,
    workers: options.Workers = None,
    device: options.Device = "cpu",
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Print predictions for new sessions, which need no scores, as CSV."""
    from salfast import gain
    from salfast.io.results import write_table

    with output.stage_display() as progress:
        found = gain.predict(progress=progress, **_given(context))
    if as_json:
        print(found.write_json())
    else:
        with writing("standard output"):
            write_table(found.lazy(), sys.stdout.buffer, "csv")  # type: ignore[arg-type]


def _given(context: typer.Context) -> dict[str, Any]:
    given = options.given(context)
    if "columns" in given:
        names = (name.strip() for item in given["columns"] for name in item.split(","))
        given["columns"] = [name for name in names if name]
    if "max_score" in given:
        pairs = [item.rpartition("=") for item in given["max_score"]]
        try:
            given["max_score"] = {topic.strip() or None: float(n) for topic, _, n in pairs}
        except ValueError as error:
            raise OptionError(f"max score: expected N or TOPIC=N ({error})") from None
    return given
