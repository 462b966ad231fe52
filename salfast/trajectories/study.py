"""A study's inputs, read and matched up, so that a bad one is met before any long work."""

from collections.abc import Mapping

import polars as pl

from salfast.errors import InputError
from salfast.io.navigation import load_navigation
from salfast.io.tables import Source, name_of
from salfast.io.times import TimeOptions
from salfast.trajectories import graph, side_files
from salfast.trajectories.settings import Settings

_READING = "user session page time session_gap date_order year timezone encoding".split()


class Study:
    events: pl.DataFrame
    """Without staff, and with each page's number as `code`."""
    members: pl.DataFrame
    """user, class and teacher. Without a roster, everyone is in one class."""

    def __init__(self, sources: Mapping[str, Source | None], settings: Settings) -> None:
        self._sources, encoding = sources, settings.encoding
        self.log = load_navigation(sources["log"], **{k: getattr(settings, k) for k in _READING})
        self.events, self.notes, self.dropped = (
            self.log.events,
            list(self.log.notes),
            dict(self.log.dropped),
        )
        self.unmatched: list[tuple[str, str, str]] = []
        self._enrol(sources["roster"], encoding)

        self.timetable = self.scores = self.graph = None
        if sources["timetable"] is not None:
            times = TimeOptions(settings.date_order, settings.year, settings.timezone)
            self.timetable = side_files.read_timetable(sources["timetable"], times, encoding)
            if self.timetable["class"].count():
                if sources["roster"] is None:
                    raise self.error("timetable", "it names classes, so it needs a --roster")
                self._match("timetable", self.timetable["class"], self.members["class"], "roster")
        if sources["scores"] is not None:
            self.scores = side_files.read_scores(sources["scores"], encoding)
            self._match("scores", self.scores["user"], self.events["user"])
        # The paper's hypothesis is that classmates belong together.
        self.groups = self.members.unique("user", keep="none").select("user", group="class")
        if sources["groups"] is not None:
            self.groups = side_files.read_groups(sources["groups"], encoding)
            self._match("groups", self.groups[:, 0], self.events[self.groups.columns[0]])

        self.pages: list[str] = self.events["page"].unique().sort().to_list()
        if len(self.pages) > graph.MAX_PAGES:
            cause = f"{len(self.pages):,} pages are over the limit of {graph.MAX_PAGES:,}"
            raise self.error("log", f"{cause}: choose a coarser --page, or strip the URLs' queries")
        self.events = self.events.with_columns(code=pl.col("page").rank("dense").cast(pl.Int64) - 1)
        if sources["graph"] is not None:
            self.graph = graph.from_file(sources["graph"], self.pages, encoding)
            self._list("graph", self.graph.apart, "pages of the log are not in the graph")

    def error(self, source: str, cause: str) -> InputError:
        return InputError(name_of(self._sources[source], source), cause)

    def _enrol(self, source: Source | None, encoding: str | None) -> None:
        if source is None:
            users = self.events.select("user").unique()
            self.members = users.with_columns(
                pl.lit("all").alias("class"), teacher=pl.lit(None, pl.String)
            )
            return
        roster = side_files.read_roster(source, encoding)
        self._match("roster", roster["user"], self.events["user"])
        staff = pl.concat([roster.filter("is_staff")["user"], roster["teacher"].drop_nulls()])
        self.events = self.events.filter(~pl.col("user").is_in(staff.implode()))
        if self.events.is_empty():
            raise self.error("roster", "it makes everyone in the log staff")
        self.dropped["staff"] = len(self.log.events) - len(self.events)
        self.members = roster.filter(~pl.col("is_staff")).drop("is_staff").drop_nulls("class")

    def _match(self, source: str, ids: pl.Series, known: pl.Series, other: str = "log") -> None:
        own, theirs = set(ids.unique()), set(known.unique())
        if theirs and not own & theirs:
            cause = f"none of its ids, such as {min(own)!r}, is in the {other}"
            raise self.error(source, f"{cause}, which has {min(theirs)!r}")
        self._list(source, sorted(own - theirs), f"ids in the {source} are not in the {other}")
        self._list(source, sorted(theirs - own), f"ids in the {other} are not in the {source}")

    def _list(self, source: str, ids: list[str], problem: str) -> None:
        self.unmatched += [(source, problem, name) for name in ids]
        if ids:
            self.notes.append(f"{len(ids):,} {problem}; the table 'unmatched' lists them.")
