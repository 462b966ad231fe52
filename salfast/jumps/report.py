"""The report of a jumps analysis. It names no learner."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

import salfast
from salfast.io.folder import ResultFolder
from salfast.jumps import evaluation
from salfast.jumps.analysis import Findings
from salfast.jumps.suggester import FM
from salfast.report import render
from salfast.report.figures import BLUE, GREY, ORANGE, label, svg

_VIDEOS, _COURSES, _POINTS = 12, 10, 20_000


def write_report(folder: ResultFolder, findings: Findings, parameters: dict[str, Any]) -> Path:
    tables = findings.tables
    busiest = tables["videos"].filter(pl.col("jumps") > 0).head(_VIDEOS)
    plots = {
        "start-and-end": svg(lambda figure: _start_and_end(figure, tables), 3.6),
        "spans": svg(lambda figure: _spans(figure, tables), 3.2),
        "hot-spots": svg(
            lambda figure: _hot_spots(figure, busiest, tables["segments"]),
            1.6 * math.ceil(len(busiest) / 3) + 0.4,
        ),
    }

    def wide(table: pl.DataFrame, index: str, on: str, value: str) -> pl.DataFrame:
        cells = [
            f"{v:.1%}" + ("" if low is None else f" ({low * 100:.1f}–{high * 100:.1f})")
            for v, low, high in table.select(value, "low", "high").rows()
        ]
        return table.with_columns(cell=pl.Series(cells, dtype=pl.String)).pivot(
            on, index=index, values="cell"
        )

    page = render(
        __package__,
        "jumps.html",
        title="Jumping back",
        contents="",
        version=salfast.__version__,
        summary=findings.summary,
        found=findings.summary["evaluation"],
        won=findings.suggester.method == FM,
        limits=evaluation,
        notes=findings.notes,
        parameters=parameters,
        plots=plots,
        estimated=(tables["videos"]["length_from"] == "estimated").sum(),
        tables=tables
        | {
            "ranking": wide(tables["ranking"], "method", "n", "hits"),
            "prediction": wide(tables["prediction"], "model", "measure", "value"),
            "segments": tables["segments"]
            .filter("hot_spot")
            .sort("jumps_to", descending=True, maintain_order=True),
        },
    )
    return folder.write_report(page, plots)


def _log_scale(axis: Any) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _start_and_end(figure: Figure, tables: dict[str, pl.DataFrame]) -> None:
    left, right = figure.subplots(1, 2)
    jumps = tables["jumps"].sample(min(len(tables["jumps"]), _POINTS), seed=0)
    reach = float(np.quantile(jumps["start"], 0.99)) * 1.05
    near = float(np.quantile(tables["jumps"]["start"] - tables["jumps"]["end"], 0.9))
    left.fill_between(
        [0, reach], [-near, reach - near], [0, reach], color=GREY, alpha=0.5, linewidth=0
    )
    left.plot(
        jumps["start"],
        jumps["end"],
        ".",
        color=BLUE,
        markersize=2 if len(jumps) > 1000 else 5,
        alpha=0.25 if len(jumps) > 1000 else 0.7,
        markeredgewidth=0,
        rasterized=True,
    )
    left.set(
        xlim=(0, reach),
        ylim=(0, reach),
        xlabel="start (s)",
        ylabel="end (s)",
        title=f"90% go back {near:.0f} s or less",
    )
    videos = tables["videos"].filter(pl.col("jumps") > 0).head(2000)
    sizes = 6 + 60 * np.sqrt(videos["jumps"] / videos["jumps"][0])
    colours = np.where(videos["length_from"] == "estimated", ORANGE, BLUE)
    right.scatter(videos["length"], videos["span_p50"], sizes, colours, alpha=0.6, linewidths=0)
    right.set(
        xlabel="video length (s)",
        ylabel="median span (s)",
        yscale="log",
        ylim=np.quantile(videos["span_p50"], [0, 1]) * (0.6, 1.6),
        title="Span by video length",
    )
    _log_scale(right.yaxis)


def _spans(figure: Figure, tables: dict[str, pl.DataFrame]) -> None:
    left, right = figure.subplots(1, 2)
    courses = tables["courses"].filter(pl.col("jumps") > 0).head(_COURSES)
    rows = np.arange(len(courses))
    left.hlines(rows, courses["span_p25"], courses["span_p75"], color=BLUE, linewidth=5, alpha=0.35)
    left.plot(courses["span_p50"], rows, "o", color=BLUE)
    left.set_yticks(
        rows,
        [
            f"{label(name or 'no course', 34)} ({n:,})"
            for name, n in courses.select("course", "jumps").rows()
        ],
    )
    left.set(
        xlabel="span (s): median and quartiles",
        xlim=(0, None),
        ylim=(len(rows) - 0.4, -0.6),
        title="By course",
    )
    medians = tables["users"]["span_p50"].drop_nulls().clip(1).to_numpy()
    right.hist(medians, np.geomspace(1, max(medians.max() * 1.01, 100), 40), color=BLUE)
    right.set(xscale="log", xlabel="the user's median span (s)", ylabel="users", title="By user")
    _log_scale(right.xaxis)


def _hot_spots(figure: Figure, videos: pl.DataFrame, segments: pl.DataFrame) -> None:
    for number, (video, jumps) in enumerate(videos.select("video", "jumps").rows(), 1):
        ax, own = (
            figure.add_subplot(math.ceil(len(videos) / 3), 3, number),
            segments.filter(video=video),
        )
        colours = np.where(own["hot_spot"], ORANGE, BLUE)
        ax.bar(
            own["start"] / 60,
            own["jumps_to"],
            (own["end"] - own["start"]) / 60,
            align="edge",
            color=colours,
        )
        ax.set(title=f"{label(video, 34)} ({jumps:,})", xlim=(0, own["end"][-1] / 60))
    figure.supxlabel("minutes into the video", fontsize=9)
    figure.supylabel("jumps that end here", fontsize=9)
