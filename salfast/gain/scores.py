"""The study's table: participant, the two test scores, and perhaps topic, maximum and more."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from salfast.errors import OptionError
from salfast.gain.outcome import Maximum, maxima
from salfast.gain.problems import Problems
from salfast.io.browsing import PARTICIPANT
from salfast.io.tables import Source, Table, read_table

ID = *PARTICIPANT, "id"
_FORMS = "{}", "{} test", "{} score", "{} test score", "{} ks", "score {}", "{} knowledge"
_PRE = *(form.format("pre") for form in _FORMS), "before", "vortest", "prätest", "vorher"
_POST = *(form.format("post") for form in _FORMS), "after", "nachtest", "nachher"
_TOPIC = "topic", "topic title", "topic name", "topic id", "thema"
_MAX = "max", "max score", "maximum", "maximum score", "max points", "out of"
_TOTAL = r"(?i)^(totals?|sum|mean|average|median|std ?dev|summe|gesamt|mittelwert|durchschnitt):?$"


@dataclass(frozen=True)
class Scores:
    name: str
    tests: pl.DataFrame
    """participant, pre, post, topic and max, of which all but the first may be null."""
    own: pl.DataFrame
    """participant, and the columns that were asked for."""


def read_scores(
    source: Source,
    problems: Problems,
    *,
    pre: str | None = None,
    post: str | None = None,
    topic: str | None = None,
    max_score: Maximum = None,
    columns: Sequence[str] = (),
    encoding: str | None = None,
    tested: bool = True,
) -> Scores:
    """A score that is wrong is an error, and one that is missing a problem.

    Unless `tested`, only the participants and their own columns are read.
    """
    chosen = [name for name in (pre, post, topic, *columns) if name]
    table = read_table(source, [*ID, *_PRE, *_POST, *_TOPIC, *_MAX, *chosen], "scores", encoding)
    table = _without_totals(table, problems)
    ids = table.filled(table.require("participant", ID)).alias("participant")
    own = pl.DataFrame([ids, *(own_column(table, name) for name in dict.fromkeys(columns))])
    schema = {"pre": pl.Float64, "post": pl.Float64, "topic": pl.String, "max": pl.Float64}
    tests = ids.to_frame().with_columns(pl.lit(None, t).alias(n) for n, t in schema.items())
    if tested:
        found = {
            "pre": table.find("pre-test", _PRE, pre) or table.require("pre-test", _PRE, "--pre"),
            "post": table.find("post-test", _POST, post)
            or table.require("post-test", _POST, "--post"),
            "max": table.find("maximum", _MAX) if max_score is None else None,
        }
        if found["pre"] == found["post"]:
            raise OptionError(f"the pre-test and the post-test are both {found['pre']!r}")
        for role, column in found.items():
            if column:
                numbers = table.floats(column)
                odd = ~numbers.is_finite().fill_null(False) & ~table.absent(column)
                _refuse(table, ids, odd, f"{column!r} is not a number", table.text(column))
                tests = tests.with_columns(numbers.alias(role))
        if column := table.find("topic", _TOPIC, topic):
            tests = tests.with_columns(topic=_one_spelling(table, column))
        tests = _with_maxima(table, tests, max_score)
        for role in ("pre", "post"):
            outside = (tests[role] < 0) | (tests[role] > tests["max"])
            values = tests[role].cast(pl.String).str.strip_suffix(".0")
            cause = f"{found[role]!r} is below 0 or above the test's maximum"
            _refuse(table, ids, outside.fill_null(False), cause, values)

    whole = tests.hstack(own.drop("participant").select(pl.all().name.prefix("own ")))
    differ = ids.is_in(_repeated(whole.unique()["participant"]).implode())
    _refuse(table, ids, differ, "several rows that differ")
    for name in _repeated(ids):
        problems.add("has the same row of scores twice, which counts once", name)
    first = ids.is_first_distinct()
    return Scores(table.name, tests.filter(first), own.filter(first))


def own_column(table: Table, name: str) -> pl.Series:
    """Numbers, or else categories."""
    column = table.find("features", (), name)
    assert column
    if name == "participant" or column == table.find("participant", ID):
        raise OptionError(f"columns: {name!r} names the participants, and is no feature")
    numbers = table.measures(column)
    return (_one_spelling(table, column) if numbers is None else numbers).alias(name)


def _without_totals(table: Table, problems: Problems) -> Table:
    ids = table.text(table.require("participant", ID))
    totals = ids.str.contains(_TOTAL).fill_null(False)
    for name in ids.filter(totals):
        problems.add(f"the row {name!r} is taken for a summary, and left out", file=table.name)
    return Table(table.name, table.rows.filter(~totals), table.numbers.filter(~totals))


def _one_spelling(table: Table, column: str) -> pl.Series:
    """Names that differ only in letter case are one. "none" may be a name, and "NA" is not."""
    missing = table.text(column).str.contains(r"^(NA|#?N/A)$")
    return pl.select(pl.when(~missing).then(table.labels(column))).to_series()


def _with_maxima(table: Table, tests: pl.DataFrame, max_score: Maximum) -> pl.DataFrame:
    if max_score is not None:
        known = tests["topic"].is_not_null() | (not tests["topic"].count())
        top = maxima(max_score, tests["topic"].filter(known).to_list())
        return tests.with_columns(max=tests["max"].scatter(known.arg_true(), top))
    # A table may give a topic's maximum only once.
    given = pl.col("max").drop_nulls()
    tests = tests.with_columns(
        pl.col("max").fill_null(pl.when(given.n_unique() == 1).then(given.first()).over("topic"))
    )
    if tests["max"].count():
        lacking = ~(tests["max"] > 0).fill_null(False) & tests["post"].is_not_null()
        _refuse(table, tests["participant"], lacking, "no maximum above 0")
    return tests


def _repeated(ids: pl.Series) -> pl.Series:
    return ids.filter(ids.is_duplicated()).unique(maintain_order=True)


def _refuse(
    table: Table, ids: pl.Series, bad: pl.Series, cause: str, values: pl.Series | None = None
) -> None:
    """Names every participant concerned, so that one look at the table mends them all."""
    if bad.any():
        cases = [
            f"{ids[i]!r} (row {table.numbers[i]}{'' if values is None else f': {values[i]:.30}'})"
            for i in bad.arg_true()
        ]
        raise table.error(f"{cause}: {', '.join(cases)}")
