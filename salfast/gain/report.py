"""The report of a knowledge-gain study. Only its notes can name participants."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

import salfast
from salfast.gain import measures
from salfast.gain.analysis import Findings
from salfast.gain.evaluation import FINAL_SIZE, Evaluation
from salfast.gain.features import GROUPS
from salfast.gain.outcome import CLASSES, TARGETS
from salfast.io.folder import ResultFolder
from salfast.report import render
from salfast.report.figures import BLUE, ORANGE, PALETTE, label, svg

_RANKS, _BARS = 10, 20


def write_report(
    folder: ResultFolder, findings: Findings, parameters: dict[str, Any], notes: list[str]
) -> Path:
    tables, best, plots, values = findings.tables, findings.best, {}, dict[str, Any]()
    if best:
        widest = max(findings.evaluations.values(), key=lambda found: len(found.importances))
        ranked = tables["importances"].filter(features=widest.name).with_row_index("rank", 1)
        plots = {
            "scores": svg(lambda f: _scores(f, findings), 1.2 + 0.26 * len(findings.evaluations)),
            "confusion": svg(lambda figure: _confusion(figure, best), 3.2, 4.4),
            "importances": svg(lambda f: _importances(f, ranked), 1 + 0.2 * len(ranked[:_BARS])),
        }
        scores = tables["scores"].partition_by("model", maintain_order=True, as_dict=True)
        values = {
            "widest": widest,
            "highest": ranked.head(_RANKS),
            "lowest": ranked[_RANKS:].filter(pl.col("impurity") > 0).tail(_RANKS),
            "scores": {model: rows.to_dicts() for (model,), rows in scores.items()},
        }
    page = render(
        __package__,
        "gain.html",
        title=TARGETS[parameters["target"]].capitalize(),
        contents="",
        version=salfast.__version__,
        summary=findings.summary,
        notes=notes,
        evaluations=findings.evaluations,
        best=best,
        parameters=parameters,
        plots=plots,
        tables=tables,
        final_size=FINAL_SIZE,
        classes=CLASSES,
        measures=measures,
        **values,
    )
    return folder.write_report(page, plots)


def _scores(figure: Figure, findings: Findings) -> None:
    ax, sets, best = figure.subplots(), findings.tables["sets"], findings.best
    assert best
    rows = np.arange(len(sets))
    ax.hlines(rows, sets["low"], sets["high"], color=BLUE, linewidth=5, alpha=0.3)
    ax.plot(sets["score"], rows, "o", color=BLUE)
    styles = zip(
        best.baselines.items(), (PALETTE[-1], ORANGE, PALETTE[2]), "- -- :".split(), strict=False
    )
    for (name, score), colour, style in styles:
        ax.axvline(score, color=colour, linestyle=style, linewidth=1.3, label=name)
    ax.set_yticks(rows, sets["features"])
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel=best.measure.replace("R2", "R²"))
    if best.confusion is not None:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=3)


def _confusion(figure: Figure, found: Evaluation) -> None:
    ax = figure.subplots()
    if found.confusion is None:
        ax.axline((found.outcome.values.mean(),) * 2, slope=1, color=ORANGE, linewidth=1)
        # The SVG keeps the order of the points, and that of the names would give people away.
        points = sorted(zip(found.predictions.mean(axis=0), found.outcome.values, strict=True))
        ax.plot(*np.transpose(points), "o", alpha=0.5, markersize=4)
    else:
        shares = found.confusion / found.confusion.sum(axis=1, keepdims=True)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), count in np.ndenumerate(found.confusion):
            colour = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, f"{count:.1f}", ha="center", va="center", color=colour, size=11)
        ax.set_xticks(range(len(CLASSES)), CLASSES)
        ax.set_yticks(range(len(CLASSES)), CLASSES)
    ax.set(xlabel="predicted", ylabel="true")


def _importances(figure: Figure, ranked: pl.DataFrame) -> None:
    top, colour_of = ranked.head(_BARS), dict(zip(GROUPS, PALETTE, strict=False))
    titles = {"impurity": "Mean decrease in impurity", "permutation": "Loss when shuffled"}
    for ax, (column, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        ax.barh(range(len(top)), top[column], color=[colour_of[group] for group in top["group"]])
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_yticks(range(len(top)), [label(name, 36) for name in top["feature"]])
        ax.set(title=title, ylim=(len(top) - 0.4, -0.6))
    shown = [Patch(color=colour_of[g], label=g) for g in GROUPS if g in top["group"]]
    figure.legend(handles=shown, loc="outside lower center", ncols=len(shown))
