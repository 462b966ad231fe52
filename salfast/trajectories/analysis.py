"""`analyse`, which is what `salfast trajectories` calls."""

import dataclasses
import logging
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from salfast import kernels
from salfast.errors import InputError, OptionError
from salfast.io import results
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.io.navigation import Navigation, load_navigation
from salfast.io.tables import Source, name_of
from salfast.io.times import TimeOptions
from salfast.learn import MarkovMixture
from salfast.trajectories import clustering, indicators, paths, side_files
from salfast.trajectories import graph as graphs
from salfast.trajectories.findings import Findings
from salfast.trajectories.settings import DISTANCES, Settings

#: Raise this when the same inputs and settings give other tables.
ALGORITHM = 1
#: One session this long would take longer to compare than all the others together.
MAX_SESSION_PAGES = 20_000


def analyse(
    log: Source,
    out: AnyPath | None = None,
    *,
    graph: Source | None = None,
    roster: Source | None = None,
    timetable: Source | None = None,
    scores: Source | None = None,
    groups: Source | None = None,
    format: str = "parquet",
    threads: int | None = None,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Findings:
    """Cluster the sessions of a navigation log, and relate pupils' straying to their scores.

    Each input is a path or a data frame; docs/trajectories.md gives their columns. `options` are
    the fields of `Settings`. With `out`, the tables and a report are written to that folder.
    `progress` is told the name of each stage. Notes also go to the logger "salfast".
    """
    settings, stage = Settings(**options), progress or (lambda name: None)
    results.check_export_format(format)
    if threads is not None and threads < 1:
        raise OptionError(f"threads: expected at least 1, got {threads}")
    if timetable is not None and settings.lesson_window:
        raise OptionError("give a timetable or a lesson window, not both")
    sources = {"log": log, "graph": graph, "roster": roster, "timetable": timetable}
    sources |= {"scores": scores, "groups": groups}

    stage("reading")
    study = _Study(sources, settings)
    folder = None if out is None else ResultFolder.create(out, "trajectories")
    with threadpool_limits(1):  # sums over several threads would depend on their number
        findings = _find(study, threads or kernels.default_threads(), stage)
    for note in findings.notes:
        logging.getLogger("salfast").warning("%s", note)
    if folder:
        from salfast.trajectories.report import write_report

        stage("writing")
        parameters = {"algorithm": ALGORITHM, **dataclasses.asdict(settings)}
        files = {k: v for k, v in sources.items() if isinstance(v, str | os.PathLike)}
        summary = findings.summary | {"notes": findings.notes}
        results.write_study(folder, findings.tables, files, parameters, summary, format)
        findings.report = write_report(folder, findings)
    return findings


class _Study:
    """All inputs, read and matched, so that a bad one is met before any long work."""

    def __init__(self, sources: dict[str, Source | None], settings: Settings) -> None:
        self.settings, self._sources, encoding = settings, sources, settings.encoding
        reading = "user session page time session_gap date_order year timezone encoding".split()
        self.log: Navigation = load_navigation(
            sources["log"], **{k: getattr(settings, k) for k in reading}
        )
        self.notes, self.dropped = list(self.log.notes), dict(self.log.dropped)
        self.unmatched: list[tuple[str, str, str]] = []
        events = self.log.events

        self.members = events.select(
            "user", pl.lit("all").alias("class"), teacher=pl.lit(None, pl.String)
        ).unique()
        if sources["roster"] is not None:
            roster = side_files.read_roster(sources["roster"], encoding)
            self._match("roster", roster["user"], events["user"])
            staff = pl.concat([roster.filter("is_staff")["user"], roster["teacher"].drop_nulls()])
            events = events.filter(~pl.col("user").is_in(staff.implode()))
            self.dropped["staff"] = len(self.log.events) - len(events)
            self.members = roster.filter(~pl.col("is_staff")).drop("is_staff").drop_nulls("class")
        self.timetable = self.scores = self.groups = None
        if sources["timetable"] is not None:
            times = TimeOptions(settings.date_order, settings.year, settings.timezone)
            self.timetable = side_files.read_timetable(sources["timetable"], times, encoding)
            if self.timetable["class"].count():
                if sources["roster"] is None:
                    raise self.error("timetable", "it names classes, so it needs a --roster")
                self._match("timetable", self.timetable["class"], self.members["class"], "roster")
        if sources["scores"] is not None:
            self.scores = side_files.read_scores(sources["scores"], encoding)
            self._match("scores", self.scores["user"], events["user"])
        if sources["groups"] is not None:
            self.groups = side_files.read_groups(sources["groups"], encoding)
            self._match("groups", self.groups[:, 0], events[self.groups.columns[0]])
        else:  # the paper's hypothesis is that classmates belong together
            self.groups = self.members.unique("user", keep="none").select("user", group="class")

        self.pages: list[str] = events["page"].unique().sort().to_list()
        if len(self.pages) > graphs.MAX_PAGES:
            cause = f"{len(self.pages):,} pages are over the limit of {graphs.MAX_PAGES:,}"
            raise self.error("log", f"{cause}: choose a coarser --page, or strip the URLs' queries")
        self.graph = (
            None
            if sources["graph"] is None
            else graphs.from_file(sources["graph"], self.pages, encoding)
        )
        if self.graph:
            self._list("graph", self.graph.apart, "pages of the log are not in the graph")
        self.events = events.with_columns(code=pl.col("page").rank("dense").cast(pl.Int64) - 1)

    def error(self, source: str, cause: str) -> InputError:
        return InputError(name_of(self._sources[source], source), cause)

    def _match(self, source: str, ids: pl.Series, known: pl.Series, other: str = "log") -> None:
        own, theirs = set(ids.unique()), set(known.unique())
        if theirs and not own & theirs:
            raise self.error(
                source,
                f"none of its ids, such as {min(own)!r}, is in the {other}, which has {min(theirs)!r}",
            )
        self._list(source, sorted(own - theirs), f"ids in the {source} are not in the {other}")
        self._list(source, sorted(theirs - own), f"ids in the {other} are not in the {source}")

    def _list(self, source: str, ids: list[str], problem: str) -> None:
        self.unmatched += [(source, problem, name) for name in ids]
        if ids:
            self.notes.append(f"{len(ids):,} {problem}; the table 'unmatched' lists them.")


def _find(study: _Study, threads: int, stage: Callable[[str], None]) -> Findings:
    settings, notes = study.settings, study.notes
    events, tied_share = paths.spread_ties(study.events, study.log.resolution)
    gaps = events.select(paths.gaps("session")).to_series()
    dwells = gaps.clip(upper_bound=settings.dwell_cap)
    usual: Any = dwells.filter(dwells > 0).median()
    last_dwell = settings.last_dwell or usual or 1.0
    every = paths.build(
        events.with_columns(dwell=dwells.fill_null(last_dwell)), ["user", "session"]
    )
    kept = every.take((every.table["pages"] >= settings.min_pages).arg_true().to_numpy())
    if len(kept) < 3:
        raise study.error(
            "log",
            f"only {len(kept)} sessions have {settings.min_pages} pages or more; clustering needs 3",
        )
    if (longest := kept.table.sort("pages").row(-1, named=True))["pages"] > MAX_SESSION_PAGES:
        cause = f"session {longest['session']!r} has {longest['pages']:,} pages"
        raise study.error(
            "log", f"{cause}, over the limit of {MAX_SESSION_PAGES:,}: is it a robot?"
        )

    stage("page graph")
    graph = study.graph or graphs.observed(every.pages, study.pages, settings.hubs)
    assert study.groups is not None
    sessions = kept.table.join(study.groups, study.groups.columns[0], "left", maintain_order="left")
    clusterings, comparison = {}, []
    for name in settings.distances:
        stage(f"clustering by {DISTANCES[name]}")
        found = clusterings[name] = clustering.cluster(
            name, kept, graph.distances, settings, threads
        )
        row = {"distance": name} | found.chosen | {"clusters": len(found.medoids)}
        comparison.append(row | clustering.assess(found.labels, sessions, settings.seed))
        sessions = sessions.with_columns(pl.Series(f"cluster_{name}", found.labels + 1))
        if (share := comparison[-1]["length_explained"]) > clustering.FOLLOWS_LENGTH:
            notes.append(
                f"The {DISTANCES[name]} clusters merely follow session length: they explain {share:.0%} of its variance."
            )
        brief = np.median(sessions["seconds"].to_numpy()[found.medoids])
        if name == "delta" and brief < np.mean(sessions["seconds"].to_numpy()) / 3:
            notes.append(
                f"Δ stops when the shorter session ends, and the medoids last about {brief:.0f} s, "
                "so its clusters describe only how sessions begin. A higher --min-pages looks further."
            )
        if not row["silhouette"] >= 0.25:
            notes.append(
                f"The {DISTANCES[name]} clusters are barely distinct: their silhouette is under 0.25."
            )

    stage("Markov mixture")
    mixture = MarkovMixture(
        min(settings.components, len(kept)) if settings.components else "auto",
        max_components=settings.max_components,
        criterion=settings.criterion,
        random_state=settings.seed,
    ).fit(kept.pages, groups=sessions["user"].rank("dense").to_numpy())
    row = {"distance": "markov", "clusters": mixture.n_components_}
    comparison.append(row | clustering.assess(mixture.labels_, sessions, settings.seed))
    if len(mixture.selection_) > 1 and mixture.n_components_ == settings.max_components:
        notes.append(
            "The Markov mixture has as many components as --max-components allows; more may fit better."
        )

    stage("indicators")
    timetable = indicators.no_lessons() if study.timetable is None else study.timetable
    if settings.lesson_window:
        timetable = indicators.lessons_in_windows(
            every.table, study.members, settings.lesson_window
        )
    lessons, present = indicators.attendance(
        events,
        study.members,
        timetable,
        graph.distances,
        last_dwell,
        settings.clock == "wall",
        threads,
    )
    if study.timetable is not None and present.is_empty():
        raise study.error(
            "timetable", "no event of the log falls in its lessons: check --timezone and --year"
        )
    if settings.lesson_window and lessons.is_empty():
        notes.append(
            "No class has enough pupils starting within one window, so there are no lessons."
        )
    elif empty := (lessons["pupils"] < 2).sum():
        notes.append(
            f"{empty:,} of {len(lessons):,} lessons have fewer than two pupils, and so no Ψ."
        )
    pupils = indicators.pupils(every.table, study.members, lessons, present)
    teachers, teacher_test = indicators.teachers(lessons)

    names = dict(enumerate(study.pages))
    sessions = sessions.with_columns(component=pl.Series(mixture.labels_ + 1))
    tables = {
        "sessions": every.table.join(
            sessions.drop(kept.table.columns[2:]),
            ["user", "session"],
            "left",
            maintain_order="left",
        ),
        "comparison": pl.DataFrame(comparison).cast({pl.Null: pl.Float64}).fill_nan(None),
        "quality": pl.concat(
            c.quality.select(pl.lit(name).alias("distance"), pl.all())
            for name, c in clusterings.items()
        ),
        "medoids": _medoids(clusterings, kept, study.pages),
        "transitions": pl.DataFrame(mixture.transitions()).with_columns(
            pl.col("component") + 1, pl.col("source", "target").replace_strict(names, default=None)
        ),
        "lessons": lessons,
        "attendance": present,
        "pupils": pupils.with_columns(
            number=pl.col("user").hash(settings.seed).rank("dense").cast(pl.Int64)
        ),
        "teachers": teachers,
        "correlations": indicators.correlations(pupils, study.scores),
        "unmatched": pl.DataFrame(
            study.unmatched, dict.fromkeys(("file", "problem", "id"), pl.String), orient="row"
        ),
    }
    summary = {
        "rows": study.log.rows,
        "dropped": {why: count for why, count in study.dropped.items() if count},
        "columns": study.log.columns,
        "events": len(events),
        "users": events["user"].n_unique(),
        "sessions": len(every),
        "sessions_clustered": len(kept),
        "pages": len(study.pages),
        "resolution": study.log.resolution,
        "tied_share": tied_share,
        "capped_share": (gaps > settings.dwell_cap).mean() or 0.0,
        "last_dwell": last_dwell,
        "graph": {"kind": graph.kind, "hubs": graph.hubs, "unreachable_share": graph.unreachable},
        "teacher_test": teacher_test,
    }
    return Findings(
        tables, summary, notes, settings, study.pages, kept, graph, clusterings, mixture
    )


def _medoids(
    clusterings: dict[str, clustering.Clustering], kept: paths.Paths, pages: list[str]
) -> pl.DataFrame:
    rows = []
    for name, found in clusterings.items():
        for label, index in enumerate(found.medoids.tolist()):
            members = kept.table.filter(found.labels == label)
            rows.append(
                {
                    "distance": name,
                    "cluster": label + 1,
                    "sessions": len(members),
                    "median_pages": members["pages"].median(),
                    "median_seconds": members["seconds"].median(),
                    "session": kept.table["session"][index],
                    "path": " → ".join(pages[page] for page in kept.pages[index]),
                }
            )
    return pl.DataFrame(rows)
