"""Prints whether each kind of pool agrees with this process, and a pipeline's accuracy."""

import json
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import joblib
import numpy as np

from salfast import kernels

from warping import accuracy, best_items, distances


def main() -> None:
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 2
    phases = np.linspace(0, 6, 200) * (1 + labels[:, None]) + rng.random((120, 1))
    series = np.sin(phases) + rng.normal(0, 0.1, phases.shape)
    items = kernels.FMCandidates(np.eye(200)[100:], 0, np.zeros(200), rng.normal(size=(200, 4)))
    jobs: list[Callable[[], Any]] = [partial(best_items, items, np.eye(200)[:100])]
    jobs += [partial(distances, part, series) for part in np.split(series, 3)]
    here = [job() for job in jobs]  # so that there are threads before the fork

    found = {"joblib": joblib.Parallel(2)(joblib.delayed(job)() for job in jobs)}
    for method in multiprocessing.get_all_start_methods():
        with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
            found[method] = [future.result() for future in [pool.submit(job) for job in jobs]]
    agree = {name: all(map(np.array_equal, results, here)) for name, results in found.items()}
    print(json.dumps({"agree": agree, "accuracy": accuracy(series, labels, jobs=2)}))


if __name__ == "__main__":
    main()
