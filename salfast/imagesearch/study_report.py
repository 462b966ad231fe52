"""What a study's participants found and said, by task and system."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import salfast
from salfast.errors import InputError
from salfast.imagesearch.collection import Collection
from salfast.imagesearch.search import database_of
from salfast.imagesearch.study import AFTER_TASK, stored_tasks
from salfast.imagesearch.systems import SYSTEMS
from salfast.io import results
from salfast.io.database import Database
from salfast.io.files import AnyPath
from salfast.learn import anova
from salfast.learn.statistics import mean_interval
from salfast.report import render
from salfast.report.figures import label, svg

COUNTS = "relevant", "useful"
ONE_WAY, REPEATED = "one-way", "repeated measures"


@dataclass(frozen=True)
class StudyFindings:
    trials: pl.DataFrame
    """A row for each finished task. Participants are numbered in order of arrival."""
    means: pl.DataFrame
    tests: pl.DataFrame
    pairs: pl.DataFrame
    report: Path


def analyse_study(folder: AnyPath) -> StudyFindings:
    """Writes study.html, and as CSV the trials, events, participants, means, tests and pairs."""
    collection = Collection(folder)
    database = database_of(collection)
    trials, notes = _trials(database), []
    if trials.is_empty():
        raise InputError(folder, "no participant has finished a task")
    tasks = stored_tasks(database)
    complete = trials.filter(pl.len().over("participant") == 3 * len(tasks))
    everyone = database.rows("SELECT number + 1, name FROM participants")
    if left := sorted({number for number, _ in everyone} - set(complete["participant"])):
        notes.append(
            f"Not finished, and so in the means but in no test: participant "
            f"{', '.join(map(str, left))}."
        )
    if complete["participant"].n_unique() % 3:
        notes.append(
            "The order of systems is balanced only when a multiple of three have finished."
        )

    measures = [*COUNTS, "found", "seconds", *AFTER_TASK, "again"]
    means = pl.DataFrame(
        [
            (measure, task, system, len(values), *mean_interval(values))
            for (task, system), rows in trials.sort("task", "system").group_by(
                "task", "system", maintain_order=True
            )
            for measure in measures
            if len(values := rows[measure].drop_nulls())
        ],
        ["measure", "task", "system", "n", "mean", "low", "high"],
        orient="row",
    )
    tables = {"trials": trials, "means": means.fill_nan(None), **_tests(complete, measures)}
    events = database.rows(
        "SELECT participant + 1, trials.number + 1, system, task, time - started, stage, action, "
        "arguments "
        "FROM events JOIN trials USING (search) ORDER BY 1, 2, events.number"
    )
    logs = {
        "events": pl.DataFrame(
            events,
            "participant trial system task seconds stage action arguments".split(),
            orient="row",
        ),
        "participants": pl.DataFrame(everyone, ["participant", "name"], orient="row"),
    }
    database.close()
    for name, table in (tables | logs).items():
        results.write_total(collection.folder, name, table)
    results.export(collection.folder, [*tables, *logs], "csv")

    plots = {
        "images": svg(lambda figure: _counts(figure, means), 3),
        "answers": svg(lambda figure: _answers(figure, trials), 3),
    }
    page = render(
        __package__,
        "study.html",
        title="Three ways to search for images",
        contents="",
        systems=SYSTEMS,
        plots=plots,
        notes=notes,
        people=complete["participant"].n_unique(),
        tasks=tasks,
        version=salfast.__version__,
        pl=pl,
        **tables,
    )
    report = collection.folder.write_report(page, plots, "study.html")
    return StudyFindings(**tables, report=report)


def _trials(database: Database) -> pl.DataFrame:
    again = dict(
        database.rows(
            "SELECT participant, answers FROM trials WHERE task IS NULL AND answers IS NOT NULL"
        )
    )
    rows = []
    for who, number, system, task, kind, target, seconds, answers, text in database.rows(
        "SELECT participant, trials.number, system, task, kind, target, ended - started, answers, "
        "(SELECT state FROM events WHERE search = trials.search ORDER BY number DESC LIMIT 1) "
        "FROM trials JOIN tasks USING (task) WHERE answers IS NOT NULL ORDER BY 1, 2"
    ):
        state = json.loads(text)
        relevant = {*state["assessed"], *state["useful"]}
        row: dict[str, Any] = {
            "participant": who + 1,
            "trial": number + 1,
            "system": system,
            "task": task,
            "kind": kind,
        }
        row |= {"relevant": len(relevant), "useful": len(state["useful"]), "seconds": seconds}
        row["found"] = (
            int(target in (*relevant, *state["relevant"], *state["examples"]))
            if kind == "lookup"
            else None
        )
        rows.append(
            row | json.loads(answers) | {"again": json.loads(again.get(who, "{}")).get(system)}
        )
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Int64})


def _tests(trials: pl.DataFrame, measures: list[str]) -> dict[str, pl.DataFrame]:
    tests, pairs = [], []
    for (kind,), rows in trials.sort("kind", "task", "system").group_by(
        "kind", maintain_order=True
    ):
        for measure in measures:
            if len(known := rows.drop_nulls(measure).cast({measure: float})):
                by_system = known.pivot(
                    "system", index="participant", values=measure, aggregate_function="mean"
                ).drop("participant")
                found = {
                    REPEATED: anova.repeated_measures(
                        by_system.to_numpy(), [SYSTEMS[s] for s in by_system.columns]
                    )
                }
                if measure in COUNTS:
                    cells = known.group_by("task", "system", maintain_order=True)
                    found[ONE_WAY] = anova.one_way(
                        {
                            f"{task}, {SYSTEMS[str(s)]}": cell[measure].to_numpy()
                            for (task, s), cell in cells
                        }
                    )
                for name, (test, compared) in found.items():
                    tests.append((kind, measure, name, *test))
                    pairs += [(kind, measure, name, *pair) for pair in compared]
    keys: dict[str, type] = dict.fromkeys(["kind", "measure", "test"], str)
    return {
        "tests": pl.DataFrame(
            tests, keys | dict.fromkeys(anova.Test._fields, float), orient="row"
        ).fill_nan(None),
        "pairs": pl.DataFrame(pairs, keys | anova.Pair.__annotations__, orient="row").fill_nan(
            None
        ),
    }


def _bars(
    axes: Any, groups: list[str], values: dict[str, list[tuple[float, float, float]]]
) -> None:
    for place, (system, name) in enumerate(SYSTEMS.items()):
        mean, low, high = np.array(values[system], float).T
        axes.bar(
            np.arange(len(groups)) + 0.27 * (place - 1),
            mean,
            0.27,
            yerr=[mean - low, high - mean],
            label=name,
            error_kw={"linewidth": 0.8},
        )
    axes.set_xticks(range(len(groups)), [label(group, 16) for group in groups])


def _counts(figure: Figure, means: pl.DataFrame) -> None:
    tasks = means["task"].unique(maintain_order=True).to_list()
    cells = {row[:3]: row[4:] for row in means.rows()}
    for axes, measure in zip(figure.subplots(1, 2, sharey=True), COUNTS, strict=True):
        _bars(
            axes,
            tasks,
            {s: [cells.get((measure, task, s), (np.nan,) * 3) for task in tasks] for s in SYSTEMS},
        )
        axes.set(title=f"{measure} images", ylim=(0, None))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _answers(figure: Figure, trials: pl.DataFrame) -> None:
    people, axes = (
        trials.group_by("participant", "system").agg(pl.col(*AFTER_TASK).mean()),
        figure.subplots(),
    )
    values = {
        s: [mean_interval(rows[item]) if len(rows) else (np.nan,) * 3 for item in AFTER_TASK]
        for s in SYSTEMS
        for rows in [people.filter(system=s)]
    }
    _bars(axes, list(AFTER_TASK), values)
    axes.set(ylim=(1, 5), ylabel="agreement")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
