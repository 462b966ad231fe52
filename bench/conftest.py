"""Times each contender with pytest-benchmark, and ends with the table of ratios."""

import json
import os
from pathlib import Path

import pytest

import race as racing

TIMES = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--ratios", default="build/bench/ratios.json", help="where the JSON goes")


def pytest_configure(config):
    config.stash[TIMES] = []


@pytest.fixture
def race(benchmark, request):
    """Times one contender on one core, and returns its answer. `target` is for peer / salfast."""

    def run(work, subject, contender, call, *, target=None, cores=1, rounds=None, setup=None):
        if cores > len(os.sched_getaffinity(0)):
            pytest.skip(f"needs {cores} cores")
        benchmark.group = f"{work}: {subject}"
        with racing.pinned(cores):
            if rounds:
                answer = benchmark.pedantic(call, setup=setup, rounds=rounds)
            else:
                call()  # compiles, where there is something to compile
                answer = benchmark(call)
        timing = racing.Timing(work, subject, contender, benchmark.stats["min"], target)
        request.config.stash[TIMES].append(timing)
        return answer

    return run


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    rows = racing.ratios(config.stash[TIMES])
    if exitstatus or not rows:  # a ratio means nothing if the answers differ
        return
    terminalreporter.section("ratios: peer's time over salfast's")
    terminalreporter.write_line(racing.table(rows))
    path = Path(config.getoption("--ratios"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"machine": racing.machine(), "ratios": rows}, indent=1))
    terminalreporter.write_line(f"\nAlso in {path}")
