"""What commands print: progress to standard error, and results to standard output."""

import contextlib
import dataclasses
import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from salfast.errors import printable

if TYPE_CHECKING:
    from salfast.batch import Progress

LOG_SECONDS = 10


def complain(level: str, message: object) -> None:
    """One line, in which a file's content cannot steer the terminal."""
    print(f"{level}: {printable(str(message))}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    """Tables become lists of rows, and NaN, which JSON lacks, becomes null."""

    def plain(item: Any) -> object:
        if dataclasses.is_dataclass(item):
            return vars(item)
        return item.to_dicts() if hasattr(item, "to_dicts") else str(item)

    print(json.dumps(json.loads(json.dumps(value, default=plain), parse_constant=lambda _: None)))


def print_findings(findings: Any, as_json: bool, *lines: str, **more: object) -> None:
    """Of an analysis of a whole study: `lines`, or else as JSON its summary and `more`."""
    if as_json:
        print_json(findings.summary | more | {"notes": findings.notes, "report": findings.report})
    else:
        print(*lines, f"Report: {printable(str(findings.report))}", sep="\n")


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.levelname.lower(), record.getMessage())


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[["Progress"], None]]:
    """A bar on a terminal, and a line now and then in a job log. Both go to standard error."""
    logging.getLogger("salfast").handlers = [_Lines()]
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn
        from rich.progress import Progress as Bar

        console = Console(stderr=True, soft_wrap=True)
        with Bar(BarColumn(), "{task.description}", console=console, transient=True) as bar:
            task = bar.add_task("starting", total=1)
            yield lambda now: bar.update(task, completed=now.share, description=_describe(now))
        return
    due = time.monotonic() + 2

    def line(now: "Progress") -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + LOG_SECONDS
            print(_describe(now), file=sys.stderr, flush=True)

    yield line


@contextlib.contextmanager
def stage_display() -> Iterator[Callable[[str], None]]:
    """For work in stages: a spinner on a terminal, and in a job log a line for each late stage."""
    logging.getLogger("salfast").handlers = [_Lines()]
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True, soft_wrap=True).status("starting") as status:
            yield lambda name: status.update(Text(name))
        return
    due = time.monotonic() + LOG_SECONDS
    yield lambda name: print(f"{name}...", file=sys.stderr) if time.monotonic() > due else None


def dropped(counts: dict[str, int]) -> str:
    return "".join(f", {count:,} dropped ({why})" for why, count in counts.items())


def _describe(now: "Progress") -> str:
    left = (
        "" if now.seconds_left is None else f", {timedelta(seconds=round(now.seconds_left))} left"
    )
    return f"{now.share:.0%}, {now.finished:,} of {now.total:,} inputs{left}"
