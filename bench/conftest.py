"""Times each contender with pytest-benchmark, and ends with the table of ratios."""

import json
import os
import time
from pathlib import Path

import pytest

import race as racing


def pytest_addoption(parser):
    parser.addoption("--ratios", default="build/bench/ratios.json", help="where the JSON goes")


@pytest.fixture
def race(benchmark, record_property):
    """Times one contender on one core, and returns its answer. `target` is for peer / salfast."""

    def run(work, subject, contender, call, *, target=None, cores=1, rounds=None, setup=None):
        if cores > len(os.sched_getaffinity(0)):
            pytest.skip(f"needs {cores} cores")
        benchmark.group = f"{work}: {subject}"
        with racing.pinned(cores):
            if not rounds:
                call()  # compiles, where there is something to compile
                started = time.perf_counter()
                call()
                rounds = 2 if time.perf_counter() - started > 0.4 else None
            if rounds:
                answer = benchmark.pedantic(call, setup=setup, rounds=rounds)
            else:
                answer = benchmark(call)
        timing = racing.Timing(work, subject, contender, benchmark.stats["min"], target)
        record_property("timing", timing)
        return answer

    return run


def pytest_terminal_summary(terminalreporter, config):
    passed = terminalreporter.stats.get("passed", [])  # a ratio means nothing if the answers differ
    rows = racing.ratios([timing for test in passed for _, timing in test.user_properties])
    if not rows:
        return
    terminalreporter.section("ratios: peer's time over salfast's")
    terminalreporter.write_line(racing.table(rows))
    path = Path(config.getoption("--ratios"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"machine": racing.machine(), "ratios": rows}, indent=1))
    terminalreporter.write_line(f"\nAlso in {path}")
