"""The roster, timetable, scores and known groups. In these, a doubtful row is an error."""

import polars as pl

from salfast.io.navigation import SESSION, USER
from salfast.io.tables import Source, Table, plain, read_table
from salfast.io.times import TimeOptions, parse_times

_ID = *USER, *SESSION, "id"
_CLASS = "class", "class id", "class name", "klasse", "classe", "course", "cohort", "group"
_TEACHER = "teacher", "teacher id", "instructor", "lehrer", "lehrkraft", "tutor"
_ROLE = "role", "roles", "rolle", "rôle"
_START, _END = (
    ("start", "start time", "begin", "from", "beginn"),
    ("end", "end time", "to", "until", "ende"),
)
_GROUP = "group", "label", *_CLASS
_PUPILS = {
    "pupil",
    "student",
    "learner",
    "participant",
    "schüler",
    "schülerin",
    "élève",
    "étudiant",
}
_STAFF = (
    "teach staff admin tutor instructor manager lecturer professor assistant researcher guest "
    "creator observer test lehr trainer enseignant"
).split()


def read_roster(source: Source, encoding: str | None) -> pl.DataFrame:
    """user, class, teacher and is_staff. A user can be in several classes."""
    table = read_table(source, [*_ID, *_CLASS, *_TEACHER, *_ROLE], "roster", encoding)
    roster = pl.DataFrame(
        {
            "user": table.filled(table.require("user", _ID)),
            "class": _optional(table, table.find("class", _CLASS)),
            "teacher": _optional(table, table.find("teacher", _TEACHER)),
            "is_staff": _is_staff(table),
        }
    )
    if roster["class"].is_null().all():
        roster = roster.with_columns(pl.lit("all").alias("class"))
    teaches = pl.col("user").is_in(pl.col("teacher").drop_nulls().implode())
    teacher = pl.col("teacher").drop_nulls()
    return roster.with_columns(
        is_staff=(pl.col("is_staff") | teaches).any().over("user"),
        teacher=pl.when(teacher.len() > 0)
        .then(teacher.unique().sort().str.join(", "))
        .over("class"),
    ).unique(maintain_order=True)


def read_timetable(source: Source, times: TimeOptions, encoding: str | None) -> pl.DataFrame:
    """class (null for every class), teacher, start and end."""
    table = read_table(source, [*_CLASS, *_START, *_END], "timetable", encoding)
    classes = table.find("class", _CLASS)
    lessons = {"class": table.filled(classes) if classes else _optional(table, None)}
    lessons["teacher"] = _optional(table, table.find("teacher", _TEACHER))
    for name, usual in (("start", _START), ("end", _END)):
        column = table.require(name, usual)
        lessons[name] = parse_times(table, column, times).values
        if (unread := lessons[name].is_null()).any():
            raise table.error_at(unread, column, "is not a date and time")
    if (backwards := lessons["end"] <= lessons["start"]).any():
        raise table.error_at(backwards, column, "is not after the lesson's start")
    return pl.DataFrame(lessons).unique(maintain_order=True)


def read_scores(source: Source, encoding: str | None) -> pl.DataFrame:
    """user, and each column that is mostly numbers."""
    table = read_table(source, _ID, "scores", encoding)
    ids = table.require("user", _ID)
    labels = table.candidates([*_ID, *_CLASS, *_TEACHER, *_ROLE])
    scores = [table.filled(ids).alias("user")]
    for column in table.value_columns(labels):
        if column.startswith("(column"):
            continue
        if (numbers := table.measures(column)) is not None:
            scores.append(numbers)
    if len(scores) == 1:
        raise table.error(f"no column of numbers among {table.listing}")
    return table.one_each(pl.DataFrame(scores), ids)


def read_groups(source: Source, encoding: str | None) -> pl.DataFrame:
    """session or user, and group."""
    table = read_table(source, [*_ID, *_GROUP], "groups", encoding)
    sessions = table.find("session", SESSION)
    ids = sessions or table.require("session or user", _ID)
    groups = {"session" if sessions else "user": table.filled(ids)}
    return table.one_each(
        pl.DataFrame(groups | {"group": table.labels(table.require("group", _GROUP))}), ids
    )


def _optional(table: Table, column: str | None) -> pl.Series:
    return (
        table.labels(column)
        if column
        else pl.repeat(None, len(table.rows), dtype=pl.String, eager=True)
    )


def _is_staff(table: Table) -> pl.Series:
    column = table.find("role", _ROLE)
    roles = _optional(table, column).fill_null("pupil")
    kinds = {role: any(word in plain(role) for word in _STAFF) for role in roles.unique()}
    unknown = [
        role
        for role, staff in kinds.items()
        if not staff and plain(role).removesuffix("s") not in _PUPILS
    ]
    if unknown and column:
        raise table.error_at(roles.is_in(unknown), column, "is no known role: use pupil or teacher")
    return roles.replace_strict(kinds)
