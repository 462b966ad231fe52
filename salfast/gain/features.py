"""The groups of features, each as a table with a row for each participant."""

import functools
import itertools
import os
import tempfile
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from salfast.errors import InputError, OptionError, SalfastWarning, printable
from salfast.gain.behaviour import measure_logs
from salfast.gain.pages import check_language, measure_pages
from salfast.gain.study import Study, load_study
from salfast.io import browsing, results
from salfast.io.files import AnyPath
from salfast.io.tables import Source
from salfast.screen.blacklist import MARK, as_items

GROUPS = "multimedia", "text", "behaviour", "own"
Logs = Source | Sequence[Source] | None


@dataclass(frozen=True)
class Extraction:
    weighting: str = "pages"
    """Or "time": how a participant's pages are averaged."""
    language: str | None = None
    screen_out: AnyPath | None = None
    """Where `salfast screen` keeps its results. Without it they are not kept."""
    workers: int | None = None
    device: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    names: bool = False

    def __post_init__(self) -> None:
        check_language(self.language)
        if self.weighting not in ("pages", "time"):
            raise OptionError(f"weighting: expected pages or time, got {self.weighting!r}")


def behaviour_features(logs: Logs, **options: Any) -> pl.DataFrame:
    """From browsing logs: files, a folder or a data frame. `options` are those of `load_study`."""
    return _alone(load_study(logs=logs, **options), "behaviour", Extraction())


def text_features(
    pages: AnyPath,
    logs: Logs = None,
    *,
    weighting: str = "pages",
    language: str | None = None,
    **options: Any,
) -> pl.DataFrame:
    """From a folder of saved pages. `options`, such as `dictionary`, are those of `load_study`."""
    how = Extraction(weighting, language)
    return _alone(load_study(pages=pages, logs=logs, **options), "text", how)


def multimedia_features(
    recordings: AnyPath | None,
    logs: Logs = None,
    *,
    out: AnyPath | None = None,
    workers: int | None = None,
    device: str | None = None,
    **options: Any,
) -> pl.DataFrame:
    """From screen recordings, by `salfast screen` into `out`. `options` are `load_study`'s."""
    reading = options.get("date_order"), options.get("encoding")
    how = Extraction("pages", None, out, workers, device, *reading)
    return _alone(load_study(recordings=recordings, logs=logs, **options), "multimedia", how)


def available(study: Study) -> list[str]:
    own = study.scores and study.scores.own.width > 1
    there = study.recordings, study.pages is not None, len(study.events), own
    return [group for group, is_there in zip(GROUPS, there, strict=True) if is_there]


def extract(
    study: Study,
    groups: Collection[str],
    how: Extraction,
    stage: Callable[[str], None] = lambda name: None,
) -> dict[str, pl.DataFrame]:
    """Each group's table, and with text also "pages". Problems are added to the study's."""
    found = {}
    if "behaviour" in groups:
        stage("measuring the logs")
        found["behaviour"] = measure_logs(study.events, study.urls)
    if "text" in groups:
        stage("measuring the pages")
        found["text"], found["pages"] = _text(study, how)
    if "multimedia" in groups:
        found["multimedia"] = _multimedia(study, how, stage)
    if "own" in groups and study.scores:
        found["own"] = study.scores.own
    return {name: found[name] for name in (*GROUPS, "pages") if name in found}


def joined(participants: Sequence[str], tables: Collection[pl.DataFrame]) -> pl.DataFrame:
    whole = pl.DataFrame({"participant": participants}, {"participant": pl.String})
    for table in tables:
        if taken := set(whole.columns[1:]) & set(table.columns):
            raise OptionError(f"columns: {min(taken)!r} is a measured feature's name: rename it")
        whole = whole.join(table, "participant", "left", maintain_order="left")
    return whole


def _alone(study: Study, group: str, how: Extraction) -> pl.DataFrame:
    table = joined(study.participants, [extract(study, [group], how)[group]])
    for line in study.problems.lines:
        warnings.warn(line, SalfastWarning, 3)
    return table


def _text(study: Study, how: Extraction) -> tuple[pl.DataFrame, pl.DataFrame]:
    assert study.pages is not None
    paths = study.pages["path"].unique().sort()
    files = [os.fsdecode(path) for path in paths]
    pages = measure_pages(files, study.dictionary, how.language)
    names = pages.columns[3:]
    for path, problem, links in zip(files, pages["problem"], pages["h_link"], strict=True):
        if problem:
            study.problems.add(problem, file=path, failed=links is None)
    seen = study.pages.join(pages.with_columns(path=paths), "path", maintain_order="left")
    seen = seen.drop_nulls("h_link").with_columns(weight=1.0)
    if how.weighting == "time":
        if not seen["seconds"].count():
            raise OptionError("weighting by time needs logs that tell when the pages had the focus")
        for name in seen.filter(pl.col("seconds").is_null())["participant"]:
            study.problems.add("saved pages that never have the focus, and so no weight", name)
        seen = seen.with_columns(weight="seconds").filter(pl.col("weight") > 0)
    for name in sorted({*study.pages["participant"]} - {*seen["participant"]}):
        study.problems.add("no page that can be used", name)
    weight = pl.col("weight")
    means = (
        ((values * weight).sum() / (values.is_not_null() * weight).sum()).fill_nan(None)
        for values in (pl.nth(seen.get_column_index(name)) for name in names)
    )
    # Sums in another order differ in the last bit, which can change a forest.
    table = seen.group_by("participant", maintain_order=True).agg(mean.round(12) for mean in means)
    return table, pages


def _multimedia(study: Study, how: Extraction, stage: Callable[[str], None]) -> pl.DataFrame:
    from salfast import screen
    from salfast.screen.participants import attributed, participants

    assert study.recordings
    logs = study.events.partition_by("participant", as_dict=True)
    tell = functools.cache(lambda percent: stage(f"measuring the recordings ({percent}%)"))
    with tempfile.TemporaryDirectory() as scratch:
        rows, files = [], (os.path.join(scratch, f"{number}.csv") for number in itertools.count())
        given = functools.cache(lambda path: _given_timeline(path, study, how, next(files)))
        for path, session in study.recordings.items():
            row = asdict(session) | {"recording": path}
            row["crop"] = session.crop and " ".join(map(str, session.crop))
            own = logs.get((session.participant,))
            if session.timeline:
                row["timeline"] = given(str(session.timeline))
            elif own is not None:
                spans = browsing.focus_timeline(own).drop_nulls("url")
                row["timeline"] = _marked(spans, study, next(files))
            if not row["timeline"]:
                cause = "no timeline, so the recording is unfiltered: navigation counts too"
                study.problems.add(cause, session.participant)
            rows.append(row)
        outcome = screen.screen(
            list(study.recordings),
            how.screen_out or os.path.join(scratch, "screen"),
            manifest=pl.DataFrame(rows, infer_schema_length=None),
            blacklist=as_items([MARK, *study.urls.blacklist, *study.urls.result_pages]),
            names=how.names,
            workers=how.workers,
            device=how.device,
            date_order=how.date_order,
            encoding=how.encoding,
            progress=lambda now: tell(int(now.share * 20) * 5),
        )
        recordings = results.read_results(outcome.folder, "recordings")
    for path, cause in outcome.failed.items():
        study.problems.add(cause, study.recordings[path].participant, path, failed=True)
    # The folder may also hold the results of recordings that have since been taken away.
    recordings = recordings.filter(pl.col("recording").is_in([*map(printable, study.recordings)]))
    for path, note in recordings.drop_nulls(["result", "note"]).select("recording", "note").rows():
        study.problems.add(note, file=path)
    table = participants(attributed(recordings))
    names = [name for name in (*screen.PAPER_MEASURES, *screen.MOTION_MEASURES) if name in table]
    return table.select("participant", pl.col(names).cast(pl.Float64).round(12))


def _given_timeline(path: str, study: Study, how: Extraction, copy: str) -> str:
    try:
        log = browsing.load_browsing(path, date_order=how.date_order, encoding=how.encoding)
    except InputError:
        return path  # its recordings will fail, and say why
    study.problems.add_dropped(log.dropped, path)
    return _marked(log.events, study, copy) or path


def _marked(timeline: pl.DataFrame, study: Study, path: str) -> str | None:
    """Writes a timeline with all navigation marked, result pages included."""
    urls = timeline["url"].drop_nulls().unique()
    if urls.is_empty():
        return None
    marks = {url: f"{MARK} {url}" for url in urls if study.urls.kind(url) != "content"}
    timeline.with_columns(pl.col("url").replace(marks)).write_csv(path, float_precision=3)
    return path
