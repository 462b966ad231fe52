"""The figures of the trajectories report."""

import math
from typing import Any

import numpy as np
import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from salfast.report.figures import BLUE, GREY, ORANGE, PALETTE, label, svg
from salfast.trajectories.findings import Findings
from salfast.trajectories.settings import DISTANCES

LINES, STRIPS, SHARES = 40, 150, 2000  # sessions drawn for each cluster
_TICKS = 240
_STATES = len(PALETTE)


def all_plots(findings: Findings) -> dict[str, bytes]:
    view = _View(findings)
    height = 2.3 * math.ceil(len(view.members) / _columns(len(view.members))) + 0.4
    legend = 0.2 * math.ceil(len(view.state_names) / 3)
    components = findings.mixture.n_components_
    plots = {
        "quality": svg(lambda figure: _quality(figure, findings), 2.4),
        "trajectories": svg(view.trajectories, height + 0.6),
        "sequence-index": svg(view.sequence_index, height + legend),
        "state-distribution": svg(view.state_distribution, height + legend),
        "distances": svg(view.heat_map, 5, 6.2),
        "markov": svg(lambda figure: _markov(figure, findings), 3.3 * math.ceil(components / 2)),
    }
    if findings.tables["lessons"]["mean_psi"].count():
        plots["lessons"] = svg(lambda figure: _lessons(figure, findings.tables["lessons"]), 2.6)
    return plots


def _columns(count: int) -> int:
    return 2 if count in (2, 4) else min(count, 3 if count <= 9 else 4)


def _panels(figure: Figure, count: int, columns: int, **options: Any) -> list[Any]:
    axes = list(figure.subplots(math.ceil(count / columns), columns, squeeze=False, **options).flat)
    for unused in axes[count:]:
        unused.remove()
    return axes[:count]


class _View:
    """The main clustering, with pages in an order and in colours that keep near pages together."""

    def __init__(self, findings: Findings) -> None:
        self.name = findings.settings.distances[0]
        self.paths, self.clusters, self.pages = (
            findings.paths,
            findings.clusterings[self.name],
            findings.pages,
        )
        shuffled = np.random.default_rng(0).permutation(len(self.paths))
        self.members = [
            shuffled[self.clusters.labels[shuffled] == k] for k in range(len(self.clusters.medoids))
        ]
        self.minutes = float(np.quantile(self.paths.table["seconds"], 0.9)) / 60
        self.time_on = np.bincount(
            np.concatenate(self.paths.pages), np.concatenate(self.paths.dwells), len(self.pages)
        )

        order = findings.graph.order
        if order is None and len(self.pages) > 2:
            pairs = squareform(findings.graph.distances, checks=False)
            order = hierarchy.leaves_list(
                hierarchy.linkage(pairs, "average", optimal_ordering=len(self.pages) <= 1000)
            )
        order = np.arange(len(self.pages)) if order is None else order
        self.place = np.argsort(order)
        room = np.sqrt(self.time_on[order]) + 1  # busy pages get more of the axis
        self.height = ((np.cumsum(room) - room / 2) / room.sum())[self.place]

        busiest = np.argsort(-self.time_on, kind="stable")[:_STATES]
        if self.time_on[busiest].sum() > 0.6 * self.time_on.sum():
            busiest = busiest[np.argsort(self.place[busiest])]
            self.state = np.full(len(self.pages), len(busiest))
            self.state[busiest] = np.arange(len(busiest))
            self.state_names = [label(self.pages[page], 48) for page in busiest]
            self.state_names += ["other pages"] * (len(busiest) < len(self.pages))
        else:  # too many pages for a colour each: runs of neighbours with equal shares of the time
            shares = (np.cumsum(self.time_on[order]) - self.time_on[order] / 2) / self.time_on.sum()
            runs = np.minimum(shares * _STATES, _STATES - 1).astype(int)
            self.state = np.unique(runs, return_inverse=True)[1][self.place]
            areas = (np.flatnonzero(self.state == s) for s in range(self.state.max() + 1))
            self.state_names = [
                f"{label(self.pages[a[self.time_on[a].argmax()]], 34)} and {len(a) - 1} near it"
                for a in areas
            ]
        self.colours = [*PALETTE, GREY][: len(self.state_names)]

    def _axes(self, figure: Figure, y_label: str, **options: Any) -> list[Any]:
        axes = _panels(figure, len(self.members), _columns(len(self.members)), **options)
        for number, (ax, members) in enumerate(zip(axes, self.members, strict=True), 1):
            ax.set(title=f"Cluster {number} ({len(members):,})", xlim=(0, self.minutes))
        figure.supylabel(y_label, fontsize=9)
        return axes

    def _states(self, sessions: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each session's state at each tick; -1 once it has ended."""
        ticks = (np.arange(_TICKS) + 0.5) / _TICKS * self.minutes * 60
        visit = (np.searchsorted(np.cumsum(self.paths.dwells[i]), ticks) for i in sessions)
        return np.array(
            [
                np.append(self.state[self.paths.pages[i]], -1)[at]
                for i, at in zip(sessions, visit, strict=True)
            ]
        )

    def _legend(self, figure: Figure) -> None:
        handles = [Patch(color=colour) for colour in self.colours]
        figure.legend(
            handles, [f" {name}" for name in self.state_names], loc="outside upper center", ncols=3
        )
        figure.supxlabel("minutes into the session", fontsize=9)

    def trajectories(self, figure: Figure) -> None:
        def line(session: int) -> Any:
            edges = np.r_[0, np.cumsum(self.paths.dwells[session])] / 60
            return np.c_[
                np.repeat(edges, 2)[1:-1], np.repeat(self.height[self.paths.pages[session]], 2)
            ]

        named: list[int] = []
        for page in np.argsort(-self.time_on, kind="stable"):  # the busiest whose names have room
            if all(abs(self.height[page] - self.height[other]) >= 1 / 14 for other in named):
                named.append(page)
        for ax, members, medoid in zip(
            self._axes(figure, "", sharey=True), self.members, self.clusters.medoids, strict=True
        ):
            lines = [line(session) for session in members[:LINES]]
            stays = [part for points in lines for part in points.reshape(-1, 2, 2)[:400]]
            ax.add_collection(
                LineCollection(lines, colors=BLUE, linewidths=0.3, alpha=0.12, rasterized=True)
            )
            ax.add_collection(
                LineCollection(stays, colors=BLUE, linewidths=1.6, alpha=0.3, rasterized=True)
            )
            ax.plot(*line(medoid).T, color=ORANGE, linewidth=1.2)
            ax.set_yticks(
                self.height[named], [label(self.pages[page], 30) for page in named], fontsize=7
            )
            ax.set_ylim(1.02, -0.02)
        figure.supxlabel("minutes into the session", fontsize=9)

    def sequence_index(self, figure: Figure) -> None:
        colours = ListedColormap(["white", *self.colours])
        for ax, members in zip(self._axes(figure, "sessions"), self.members, strict=True):
            states = self._states(members[:STRIPS])
            states = states[np.argsort(-(states >= 0).sum(axis=1), kind="stable")]
            extent = 0, self.minutes, 0, len(states)
            ax.imshow(
                states + 1,
                colours,
                vmin=-0.5,
                vmax=colours.N - 0.5,
                aspect="auto",
                interpolation="nearest",
                extent=extent,
            )
            ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        self._legend(figure)

    def state_distribution(self, figure: Figure) -> None:
        for ax, members in zip(
            self._axes(figure, "share of sessions", sharey=True), self.members, strict=True
        ):
            states = self._states(members[:SHARES])
            shares = [(states == state).mean(axis=0) for state in range(len(self.colours))]
            ax.stackplot(
                np.linspace(0, self.minutes, _TICKS),
                shares,
                colors=self.colours,
                linewidth=0,
                rasterized=True,
            )
            ax.set_ylim(0, 1)
        self._legend(figure)

    def heat_map(self, figure: Figure) -> None:
        ax, matrix = figure.subplots(), self.clusters.excerpt
        image = ax.imshow(
            matrix, "viridis", vmin=0, vmax=np.quantile(matrix, 0.98) or 1, interpolation="none"
        )
        figure.colorbar(image, label=DISTANCES[self.name], extend="max")
        clusters, firsts, sizes = np.unique(
            self.clusters.excerpt_labels, return_index=True, return_counts=True
        )
        wide = sizes >= len(matrix) / 25
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks((firsts + sizes / 2 - 0.5)[wide], clusters[wide] + 1)
            axis.set_label_text("cluster")
        for edge in firsts[1:] - 0.5:
            ax.axhline(edge, color="white", linewidth=0.5)
            ax.axvline(edge, color="white", linewidth=0.5)


def _quality(figure: Figure, findings: Findings) -> None:
    titles = {
        "silhouette": "Silhouette",
        "pseudo_f": "Pseudo-F",
        "point_biserial": "Point-biserial correlation",
    }
    axes = figure.subplots(1, 4)
    for ax, (index, title) in zip(axes, titles.items(), strict=False):
        for name, found in findings.clusterings.items():
            (line,) = ax.plot(
                found.quality["clusters"],
                found.quality[index],
                ".-",
                markersize=3,
                label=DISTANCES[name],
            )
            ax.plot(found.chosen["clusters"], found.chosen[index], "o", color=line.get_color())
        ax.set(title=title, xlabel="clusters")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper left", ncols=4)
    mixture, last = findings.mixture, axes[-1]
    for ax in axes:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if not mixture.selection_:
        last.remove()
        return
    last.plot(
        list(mixture.selection_),
        list(mixture.selection_.values()),
        ".-",
        color=PALETTE[-1],
        markersize=3,
    )
    last.plot(
        mixture.n_components_, mixture.selection_[mixture.n_components_], "o", color=PALETTE[-1]
    )
    last.set(
        title="Markov: " + ("BIC" if mixture.criterion == "bic" else "held-out log-likelihood"),
        xlabel="components",
    )


def _markov(figure: Figure, findings: Findings) -> None:
    mixture = findings.mixture
    for number, ax in enumerate(_panels(figure, mixture.n_components_, 2), 1):
        own = findings.tables["transitions"].filter(pl.col("component") == number)
        names = _busiest_pages(own)
        visits = {name: float(own.filter(target=name)["count"].sum()) for name in names}
        angles = np.pi / 2 - 2 * np.pi * (np.arange(len(names)) + 0.5) / max(len(names), 1)
        at: dict[str, Any] = {
            name: np.array([np.cos(a), np.sin(a)]) for name, a in zip(names, angles, strict=True)
        }
        for name, count in visits.items():
            ax.plot(
                *at[name],
                "o",
                color=BLUE,
                markersize=4 + 10 * math.sqrt(count / max(1, *visits.values())),
            )
            ax.text(
                *at[name] * (1.1, 1.12) + (np.sign(at[name][0]) * 0.06, 0),
                label(name, 26),
                ha="left" if at[name][0] > 0 else "right",
                va="center",
                fontsize=7.5,
            )
        for source, target, probability in own.select("source", "target", "probability").rows():
            if source in at and target in at and probability >= 0.1:
                style = {
                    "linewidth": 0.3 + 2.6 * probability,
                    "alpha": 0.3 + 0.6 * probability,
                    "color": PALETTE[-1],
                }
                ax.add_patch(
                    FancyArrowPatch(
                        at[source],
                        at[target],
                        arrowstyle="-|>",
                        connectionstyle="arc3,rad=0.2",
                        mutation_scale=9,
                        shrinkA=8,
                        shrinkB=8,
                        **style,
                    )
                )
        share = mixture.weights_[number - 1]
        ax.set(
            title=f"Component {number} ({share:.0%} of sessions)",
            xlim=(-2.6, 2.6),
            ylim=(-1.25, 1.25),
        )
        ax.set_axis_off()


def _busiest_pages(transitions: pl.DataFrame) -> list[str]:
    """Up to ten pages, grown from the commonest transition by the commonest that adds one."""
    moves = transitions.drop_nulls().sort("count", descending=True, maintain_order=True)
    links = moves.select("source", "target").rows()
    names = list(dict.fromkeys(links[0])) if links else transitions["target"][:1].to_list()
    while len(names) < 10:
        new = (a if b in names else b for a, b in links if (a in names) != (b in names))
        if (name := next(new, None)) is None:
            break
        names.append(name)
    return sorted(names)


def _lessons(figure: Figure, lessons: pl.DataFrame) -> None:
    ax = figure.subplots()
    held = lessons.drop_nulls("mean_psi").sort("teacher", "start")
    groups = held.partition_by("teacher") if held["teacher"].n_unique() <= _STATES else [held]
    for own in groups:
        name = label(own["teacher"][0] or "no teacher", 30)
        ax.plot(
            own["start"].to_numpy(), own["mean_psi"], "o", markersize=4, alpha=0.8, label=f" {name}"
        )
    ax.set(ylabel="Ψ", ylim=(0, None))
    if len(groups) > 1:
        figure.legend(loc="outside right upper", title="teacher")
