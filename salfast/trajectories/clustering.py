"""The global approach: clusters of whole trajectories."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn import config_context, metrics
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from salfast.kernels.outputs import require_memory
from salfast.learn import KMedoids, cluster_quality
from salfast.trajectories.paths import Paths, distances
from salfast.trajectories.settings import Settings

#: k-means takes each session's distances to at most this many others as its features.
LANDMARKS = 1000
#: Clusters that explain more of the variance in log length than this merely follow length.
FOLLOWS_LENGTH = 0.5
_HEAT_MAP_SESSIONS = 400


@dataclass(frozen=True)
class Clustering:
    labels: NDArray[np.int64]
    """For every session, from 0 and in order of size."""
    medoids: NDArray[np.int64]
    quality: pl.DataFrame
    """The indices for each number of clusters tried."""
    chosen: dict[str, Any]
    """That table's row for the number chosen."""
    excerpt: NDArray[np.float64]
    """Distances among some sessions, ordered by cluster, and the cluster of each."""
    excerpt_labels: NDArray[np.int64]


def cluster(
    name: str,
    paths: Paths,
    cost: NDArray[np.float64],
    settings: Settings,
    threads: int,
    device: str | None = None,
) -> Clustering:
    """Fits a random sample of the sessions, and gives each of the others to its nearest cluster."""
    shuffled = np.random.default_rng(settings.seed).permutation(len(paths))
    fitted, rest = np.split(shuffled, [settings.sample])
    sample = paths.take(fitted)
    require_memory(8 * len(sample) ** 2, "the sample's distances", "lower --sample")
    matrix = distances(name, sample, None, cost, threads=threads, device=device)

    most = max(min(settings.max_clusters, len(sample) - 1), 1)
    counts = (
        [min(settings.clusters, len(sample))]
        if settings.clusters
        else range(min(2, most), most + 1)
    )

    def tried(k: int) -> tuple[Any, dict[str, float]]:
        model = _fit(matrix, k, settings)
        return model, {"clusters": k, **cluster_quality(matrix, model.labels_)}

    with ThreadPoolExecutor(threads) as pool:  # k-means is held to one thread only in this one
        each = pool.map if settings.method == "kmedoids" else map
        models, rows = zip(*each(tried, counts), strict=True)
    best = int(np.argmax(np.nan_to_num([row[settings.index] for row in rows], nan=-np.inf)))
    model = models[best]

    labels = np.empty(len(paths), np.int64)
    labels[fitted] = model.labels_
    references = (
        model.medoid_indices_ if isinstance(model, KMedoids) else np.arange(len(sample))[:LANDMARKS]
    )
    for start in range(0, len(rest), 20_000):
        part = rest[start : start + 20_000]
        to = distances(
            name, paths.take(part), sample.take(references), cost, threads=threads, device=device
        )
        labels[part] = to.argmin(axis=1) if isinstance(model, KMedoids) else model.predict(to)
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    labels = np.argsort(np.argsort(-sizes, kind="stable"))[labels]

    own = labels[fitted]
    inside = np.eye(len(sizes))[own]
    medoids = np.where(inside > 0, matrix @ inside, np.inf).argmin(axis=0)
    shown = np.arange(len(sample))[:_HEAT_MAP_SESSIONS]
    shown = shown[np.lexsort((matrix[shown, medoids[own[shown]]], own[shown]))]
    excerpt = matrix[np.ix_(shown, shown)]
    return Clustering(
        labels,
        fitted[medoids],
        pl.DataFrame(list(rows)).fill_nan(None),
        rows[best],
        excerpt,
        own[shown],
    )


def _fit(matrix: NDArray[np.float64], k: int, settings: Settings) -> Any:
    if settings.method == "kmeans":
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # repeats
            return KMeans(k, n_init=3, random_state=settings.seed).fit(matrix[:, :LANDMARKS])
    rng = np.random.RandomState(settings.seed)
    with config_context(assume_finite=True):  # as a graph's distances are
        starts = (KMedoids(k, random_state=rng).fit(matrix) for _ in range(3))
        return min(starts, key=lambda model: model.inertia_)


def medoid_table(clusterings: dict[str, Clustering], kept: Paths, pages: list[str]) -> pl.DataFrame:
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


def assess(labels: NDArray[np.int64], sessions: pl.DataFrame, seed: int) -> dict[str, float | None]:
    """How far clusters follow session length, and how far the known groups, if there are any."""
    explained = [0.0]
    for column in ("pages", "seconds"):
        length = np.log(sessions[column].to_numpy())
        means = np.bincount(labels, length) / np.maximum(np.bincount(labels), 1)
        if length.std() > 0.1:  # lengths that hardly differ cannot be what drives the clusters
            explained.append(float(means[labels].var() / length.var()))
    found: dict[str, float | None] = {"length_explained": max(explained)}
    found |= dict.fromkeys(("homogeneity", "chance_homogeneity", "adjusted_rand"))
    known = sessions["group"].is_not_null().to_numpy()
    if sessions["group"].drop_nulls().n_unique() > 1:
        truth, labels = sessions["group"].drop_nulls().rank("dense").to_numpy(), labels[known]
        rng = np.random.default_rng(seed)
        shuffles = [metrics.homogeneity_score(truth, rng.permutation(labels)) for _ in range(20)]
        found["homogeneity"] = float(metrics.homogeneity_score(truth, labels))
        found["chance_homogeneity"] = float(np.mean(shuffles))
        found["adjusted_rand"] = float(metrics.adjusted_rand_score(truth, labels))
    return found
