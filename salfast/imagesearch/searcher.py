"""A simulated searcher, who wants one folder's images and never errs, tries the three systems."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

from salfast.errors import InputError, OptionError
from salfast.imagesearch import distances, systems
from salfast.imagesearch.collection import Collection
from salfast.imagesearch.systems import SYSTEMS, State, Steps
from salfast.io import results
from salfast.io.files import AnyPath
from salfast.learn.statistics import mean_interval
from salfast.report import render
from salfast.report.figures import svg

K = 20
#: For Search Strategy: the images to label in a round, and the rounds.
_BUDGETS = (5, 2), (10, 2), (20, 2), (20, 3)
_MOST_CLASSES, _LEAST_IMAGES = 100, 5


@dataclass(frozen=True)
class Comparison:
    table: pl.DataFrame
    """system, method, labels, then precision and diversity, each with its _low and _high."""
    chance: float
    report: Path


def compare_systems(folder: AnyPath, *, queries: int = 5, seed: int = 0) -> Comparison:
    """On an index whose images lie in a folder for each class. Writes comparison.html.

    Each of `queries` searches for a class starts from one of its images, the same for all systems.
    """
    if not 1 <= queries <= 1000 or seed < 0:
        raise OptionError(
            f"expected 1 to 1,000 queries and a seed from 0, got {queries} and {seed}"
        )
    collection, rng = Collection(folder), np.random.default_rng(seed)
    classes = collection.names.str.extract(r"^(.*)/").fill_null("")
    members = (
        classes.to_frame("class")
        .with_row_index()
        .group_by("class", maintain_order=True)
        .agg("index")
    )
    members = members.filter(pl.col("index").list.len() >= _LEAST_IMAGES, pl.col("class") != "")
    if len(members) < 2:
        raise InputError(folder, f"expected at least two folders of {_LEAST_IMAGES} images or more")
    members = members[np.sort(rng.permutation(len(members))[:_MOST_CLASSES])]
    rows, vectors = [], collection.index.vectors
    for wanted, images in members.rows():
        usual = pdist(vectors[np.sort(rng.permutation(images)[:200])]).mean() or 1
        for example in rng.permutation(images)[:queries].tolist():
            for *system, shown in _searches(collection, collection.names[example], f"{wanted}/"):
                hits = [collection.row(name) for name in shown if _is_in(name, f"{wanted}/")]
                rows.append(
                    (
                        *system,
                        wanted,
                        len(hits) / K,
                        pdist(vectors[hits]).mean() / usual if len(hits) > 1 else None,
                    )
                )
    schema = {
        "system": str,
        "method": str,
        "labels": int,
        "class": str,
        "precision": float,
        "diversity": float,
    }
    searches, keys = pl.DataFrame(rows, schema, orient="row"), ["system", "method", "labels"]
    by_class = searches.group_by(*keys, "class", maintain_order=True).mean()
    table = pl.DataFrame(
        [
            (
                *key,
                *(
                    value
                    for name in ("precision", "diversity")
                    for value in mean_interval(group[name].drop_nulls().to_list() or [np.nan])
                ),
            )
            for key, group in by_class.group_by(keys, maintain_order=True)
        ],
        [
            *keys,
            *(name + end for name in ("precision", "diversity") for end in ("", "_low", "_high")),
        ],
        orient="row",
    ).fill_nan(None)
    table = table.with_columns(pl.col("precision_low", "precision_high").clip(0, 1))
    sizes = members["index"].list.len().to_numpy()
    chance, ceiling = (
        float((sizes - 1).mean() / (len(collection) - 1)),
        float(np.minimum(sizes - 1, K).mean() / K),
    )
    results.write_total(collection.folder, "comparison", table)
    plots = {"comparison": svg(lambda figure: _plot(figure, table), 3.2)}
    page = render(
        __package__,
        "comparison.html",
        title="A simulated searcher",
        contents="",
        rows=table,
        plots=plots,
        systems=SYSTEMS,
        chance=chance,
        ceiling=ceiling,
        classes=len(members),
        images=len(collection),
        queries=queries,
    )
    return Comparison(table, chance, collection.folder.write_report(page, plots, "comparison.html"))


def _is_in(name: str, folder: str) -> bool:
    return name.rpartition("/")[0] + "/" == folder


def _searches(
    collection: Collection, example: str, folder: str
) -> Iterator[tuple[str, str, int, list[str]]]:
    """Each system's results after so many labels."""

    def begun(system: str, **settings: Any) -> Steps:
        steps = Steps(
            collection, State(system, examples=[example], results=K, **settings), np.asarray
        )
        steps.start()
        return steps

    def judge(steps: Steps) -> None:
        for name in steps.state.shown:
            if _is_in(name, folder):
                steps.mark(name)
        steps.submit()

    for count, rounds in _BUDGETS:
        steps = begun("strategy", to_label=count)
        for done in range(rounds):
            if done >= systems.ROUNDS["strategy"]:
                steps.refine()
            if steps.state.stage == systems.FOCUS:
                judge(steps)
        yield "strategy", "svm", count * rounds, steps.state.shown
    steps = begun("goal")
    for done in range(systems.ROUNDS["goal"] + 1):
        if done:
            judge(steps)
        yield "goal", "svm", K * done, steps.state.shown
    for method in ("svm", *distances.METRICS):
        yield "customised", method, 0, begun("customised", method=method).state.shown


def _plot(figure: Figure, table: pl.DataFrame) -> None:
    titles = {"precision": f"precision at {K}", "diversity": "diversity of the relevant results"}
    for axes, (measure, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for place, (system, name) in enumerate(SYSTEMS.items()):
            rows = table.filter(system=system, method="svm")
            mean, low, high = (
                rows[measure + end].cast(float).to_numpy() for end in ("", "_low", "_high")
            )
            axes.errorbar(
                rows["labels"] + 0.6 * (place - 1),
                mean,
                [mean - low, high - mean],
                marker="o",
                markersize=4,
                elinewidth=0.7,
                label=name,
            )
        axes.set(title=title, xlabel="images judged")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
