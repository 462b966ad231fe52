"""The options that commands share, so that each has one name and one meaning."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, default: str = "") -> Any:
    return typer.Option(metavar=metavar, help=f"{text} [default: {default}]" if default else text)


Seed = Annotated[int | None, option("N", "For samples and starts.", "0")]
DateOrder = Annotated[str | None, option("dmy|mdy|ymd", "For dates that leave it open.")]
Encoding = Annotated[str | None, option("NAME", "Of text files.", "UTF-8")]
TableFormat = Annotated[str | None, option("csv|parquet", "Of the tables.", "parquet")]
Inputs = Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files, folders or globs.")]
ListedInputs = Annotated[
    list[str] | None,
    typer.Argument(metavar="INPUT...", help="Files, folders or globs. [default: the manifest's]"),
]
Out = Annotated[Path, option("DIR", "The result folder. A rerun resumes.")]
StudyOut = Annotated[Path, option("DIR", "The result folder.")]
Workers = Annotated[int | None, option("N", "Cores to use.", "all allowed")]
Shard = Annotated[str | None, option("I/N", "Do only part I of N, counted from 0.")]
Format = Annotated[str | None, option("csv|parquet", "Also write each table as one file.")]
Device = Annotated[str, option("cpu|cuda|cuda:N", "Where to compute.")]
Json = Annotated[bool, typer.Option("--json", help="Print the outcome as JSON.")]
Names = Annotated[bool, typer.Option("--names", help="In the report, in place of pseudonyms.")]
KeepDamaged = Annotated[
    bool, typer.Option("--keep-damaged", help="Read what can be read of damaged files.")
]


def given(context: typer.Context) -> dict[str, Any]:
    """The options that the user set. The Python call has the defaults of the others."""
    return {k: v for k, v in context.params.items() if v not in (None, ()) and k != "as_json"}
