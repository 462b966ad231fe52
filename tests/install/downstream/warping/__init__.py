"""Somebody else's package, which builds on salfast."""

from typing import assert_type

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import salfast
from salfast import kernels
from salfast.learn import FMClassifier

Floats = NDArray[np.float64]


def distances(series: Floats, landmarks: Floats) -> Floats:
    return kernels.dtw_matrix(series, landmarks, window=8, threads=2)


def best_items(items: kernels.FMCandidates, users: Floats) -> NDArray[np.int64]:
    return assert_type(items.rank(users, k=3).indices, NDArray[np.int64])


def accuracy(series: Floats, labels: NDArray[np.int64], jobs: int) -> float:
    """The worse of two classifiers of the distances to a few of the series."""
    machine = assert_type(salfast.learn.FMClassifier(rank=2, random_state=0), FMClassifier)
    pipeline = make_pipeline(
        FunctionTransformer(distances, kw_args={"landmarks": series[:6]}), StandardScaler(), machine
    )
    grid = {"fmclassifier": [machine, KNeighborsClassifier()]}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=jobs, error_score="raise")
    return float(search.fit(series, labels).cv_results_["mean_test_score"].min())
