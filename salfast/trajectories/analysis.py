"""`analyse`, which is what `salfast trajectories` calls."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from salfast.errors import OptionError
from salfast.io import results
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.io.tables import Source
from salfast.kernels.device import cuda_ordinal
from salfast.kernels.runtime import cores_for
from salfast.learn import MarkovMixture
from salfast.trajectories import clustering, indicators, paths
from salfast.trajectories import graph as graphs
from salfast.trajectories.findings import Findings, cautions
from salfast.trajectories.settings import DISTANCES, Settings
from salfast.trajectories.study import Study

#: Raise this when the same inputs and settings give other tables.
ALGORITHM = 1
#: One session this long would take longer to compare than all the others together.
MAX_SESSION_PAGES = 20_000
_SESSION = ["user", "session"]


def analyse(
    log: Source,
    out: AnyPath | None = None,
    *,
    graph: Source | None = None,
    roster: Source | None = None,
    timetable: Source | None = None,
    scores: Source | None = None,
    groups: Source | None = None,
    names: bool = False,
    format: str = "parquet",
    workers: int | None = None,
    device: str | None = None,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Findings:
    """Cluster the sessions of a navigation log, and relate pupils' straying to their scores.

    Each input is a path or a data frame; docs/trajectories.md gives their columns. `options` are
    the fields of `Settings`. With `out`, the tables and a report are written to that folder.
    The report shows learners' ids only with `names`.
    With `device="cuda"`, a GPU computes the distances for clustering.
    `progress` is told the name of each stage. Notes also go to the logger "salfast".
    """
    settings, stage = Settings(**options), progress or (lambda name: None)
    results.check_export_format(format)
    cuda_ordinal(device, kernels=True)
    cores = cores_for(workers)
    if timetable is not None and settings.lesson_window:
        raise OptionError("give a timetable or a lesson window, not both")
    sources = {"log": log, "graph": graph, "roster": roster, "timetable": timetable}
    sources |= {"scores": scores, "groups": groups}

    stage("reading")
    study = Study(sources, settings)
    folder = None if out is None else ResultFolder.create(out, "trajectories")
    with threadpool_limits(1):  # sums over several threads would depend on their number
        findings = _find(study, settings, cores, device, stage)
    for note in findings.notes:
        logging.getLogger("salfast").warning("%s", note)
    if folder:
        from salfast.trajectories.report import write_report

        stage("writing")
        parameters = {"algorithm": ALGORITHM, **dataclasses.asdict(settings)}
        summary = findings.summary | {"notes": findings.notes}
        results.write_study(folder, findings.tables, sources, parameters, summary, format)
        findings.report = write_report(
            folder, findings, None if names else study.log.events["user"]
        )
    return findings


def _find(
    study: Study, settings: Settings, threads: int, device: str | None, stage: Callable[[str], None]
) -> Findings:
    events, tied_share = paths.spread_ties(study.events, study.log.resolution)
    gaps = events.select(paths.gaps("session")).to_series()
    dwells = gaps.clip(upper_bound=settings.dwell_cap)
    usual: Any = dwells.filter(dwells > 0).median()
    last_dwell = settings.last_dwell or usual or 1.0
    every = paths.build(events.with_columns(dwell=dwells.fill_null(last_dwell)), _SESSION)
    kept = _to_cluster(study, every, settings.min_pages)

    stage("page graph")
    graph = study.graph or graphs.observed(every.pages, study.pages, settings.hubs)

    stage("indicators")  # before the long work, since a timetable may yet be refused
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
        raise study.error("timetable", "no event falls in its lessons: check --timezone and --year")
    pupils = indicators.pupils(every.table, study.members, lessons, present)
    teachers, teacher_test = indicators.teachers(lessons)

    clusterings = {}
    for name in settings.distances:
        stage(f"clustering by {DISTANCES[name]}")
        clusterings[name] = clustering.cluster(
            name, kept, graph.distances, settings, threads, device
        )

    stage("Markov mixture")
    mixture = MarkovMixture(
        min(settings.components, len(kept)) if settings.components else "auto",
        max_components=settings.max_components,
        criterion=settings.criterion,
        random_state=settings.seed,
    ).fit(kept.pages, groups=kept.table["user"].rank("dense").to_numpy())

    tables = _cluster_tables(study, every, kept, clusterings, mixture, settings.seed) | {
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
    findings = Findings(
        tables, summary, study.notes, settings, study.pages, kept, graph, clusterings, mixture
    )
    findings.notes += cautions(findings)
    return findings


def _to_cluster(study: Study, every: paths.Paths, least: int) -> paths.Paths:
    kept = every.take((every.table["pages"] >= least).arg_true().to_numpy())
    if len(kept) < 3:
        raise study.error(
            "log", f"{len(kept)} sessions have {least} pages or more; clustering needs 3"
        )
    longest = kept.table.sort("pages").row(-1, named=True)
    if longest["pages"] > MAX_SESSION_PAGES:
        cause = f"session {longest['session']!r} has {longest['pages']:,} pages"
        raise study.error(
            "log", f"{cause}, over the limit of {MAX_SESSION_PAGES:,}: is it a robot?"
        )
    return kept


def _cluster_tables(
    study: Study,
    every: paths.Paths,
    kept: paths.Paths,
    clusterings: dict[str, clustering.Clustering],
    mixture: MarkovMixture,
    seed: int,
) -> dict[str, pl.DataFrame]:
    sessions = kept.table.join(study.groups, study.groups.columns[0], "left", maintain_order="left")
    rows: list[dict[str, Any]] = [
        {
            "distance": name,
            **found.chosen,
            "clusters": len(found.medoids),
            **clustering.assess(found.labels, sessions, seed),
        }
        for name, found in clusterings.items()
    ]
    rows.append(
        {
            "distance": "markov",
            "clusters": mixture.n_components_,
            **clustering.assess(mixture.labels_, sessions, seed),
        }
    )
    labels = {f"cluster_{name}": found.labels + 1 for name, found in clusterings.items()}
    labelled = sessions.select(*_SESSION, "group", **labels, component=mixture.labels_ + 1)
    names = pl.col("source", "target").replace_strict(dict(enumerate(study.pages)), default=None)
    return {
        "sessions": every.table.join(labelled, _SESSION, "left", maintain_order="left"),
        "comparison": pl.DataFrame(rows).cast({pl.Null: pl.Float64}).fill_nan(None),
        "quality": pl.concat(
            c.quality.select(pl.lit(name).alias("distance"), pl.all())
            for name, c in clusterings.items()
        ),
        "medoids": clustering.medoid_table(clusterings, kept, study.pages),
        "transitions": pl.DataFrame(mixture.transitions()).with_columns(
            pl.col("component") + 1, names
        ),
    }
