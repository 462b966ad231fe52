"""The report of `evaluate`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import salfast
from salfast.classroom import evaluation, shots
from salfast.classroom.evaluation import Evaluation
from salfast.io.folder import ResultFolder
from salfast.report import pseudonyms, render
from salfast.report.figures import BLUE, GREY, label, svg

_MOST_CODERS = 12


def write_report(folder: ResultFolder, found: Evaluation, hidden: set[str]) -> Path:
    """The courses in `hidden` appear by pseudonym, since a folder may have a person's name."""
    if hidden:
        shown = pseudonyms.assign(folder, "Course", hidden) | {evaluation.ALL: evaluation.ALL}
        course = pl.col("course").replace_strict(shown, return_dtype=pl.Enum(shown.values()))
        found = replace(
            found,
            accuracy=found.accuracy.with_columns(course).sort("coder", "course"),
            agreement=found.agreement.with_columns(course).sort("course"),
        )
    overall = found.accuracy.filter(course=evaluation.ALL)
    first = found.productivity.filter(minutes=evaluation.MINUTES[0])
    plots = {}
    if len(found.curve):
        plots["curve"] = svg(lambda figure: _curve(figure, found.curve), 3.2)
    if len(found.productivity):
        plots["productivity"] = svg(lambda figure: _productivity(figure, found.productivity), 3)
    page = render(
        __package__,
        "evaluation.html",
        title=f"Learning what is “{found.concept}”",
        contents="",
        found=found,
        plots=plots,
        means=overall.select("accuracy", "majority", "held_out", "held_out_majority")
        .mean()
        .row(0, named=True),
        gain=first["gain"].mean(),
        version=salfast.__version__,
        most_shots=shots.MOST_SHOTS,
        viewing=evaluation.VIEWING_MINUTES,
    )
    return folder.write_report(page, plots, "evaluation.html")


def _curve(figure: Figure, curve: pl.DataFrame) -> None:
    axes, lines, names = figure.subplots(), list[Line2D](), list[str]()
    for (coder,), rows in list(curve.group_by("coder", maintain_order=True))[:_MOST_CODERS]:
        (line,) = axes.plot(rows["labels"], rows["accuracy"], marker="o", markersize=3)
        low, high = ((rows["accuracy"] + sign * rows["sd"]).clip(0, 1) for sign in (-1, 1))
        axes.fill_between(
            rows["labels"], low, high, color=line.get_color(), alpha=0.08, linewidth=0
        )
        axes.plot(rows["labels"], rows["majority"], color=line.get_color(), linestyle=":")
        lines, names = [*lines, line], [*names, label(str(coder), 24)]
    axes.set(xlabel="labelled clips", ylabel="accuracy")
    axes.locator_params("x", integer=True)
    axes.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5))


def _productivity(figure: Figure, table: pl.DataFrame) -> None:
    groups = list(table.sort("minutes", "coder").group_by("minutes", maintain_order=True))
    for axes, ((minutes,), rows) in zip(
        figure.subplots(1, len(groups), sharey=True, squeeze=False)[0], groups, strict=True
    ):
        rows = rows.head(_MOST_CODERS)
        places = np.arange(len(rows))
        axes.bar(places - 0.2, rows["random"], 0.4, color=GREY, label="random order")
        axes.bar(places + 0.2, rows["reordered"], 0.4, color=BLUE, label="reordered")
        axes.set_xticks(
            places, [label(name, 12) for name in rows["coder"]], rotation=45 * (len(rows) > 4)
        )
        axes.set_title(f"after {minutes} minutes of labelling")
    figure.axes[0].set_ylabel(f"useful clips in {evaluation.VIEWING_MINUTES} minutes")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
