"""From timings to ratios."""

import contextlib
import os
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from salfast import kernels

PACKAGES = "salfast numpy av opencv-python-headless scikit-image scenedetect numba scipy".split()
PACKAGES += "aeon tslearn dtaidistance tsdistances sequenzo kmedoids myfm orjson".split()
PACKAGES += "faiss-cpu librosa onnxruntime pillow praat-parselmouth scikit-learn".split()


class Timing(NamedTuple):
    work: str
    subject: str
    contender: str
    seconds: float
    target: float | None


@contextlib.contextmanager
def pinned(cores):
    """Confines this process, with every library's threads, to some of the allowed cores."""
    allowed = os.sched_getaffinity(0)
    _allow(sorted(allowed)[-cores:])
    try:
        with threadpool_limits(cores):  # BLAS threads that share a core spin against each other
            yield
    finally:
        _allow(allowed)


def _allow(cores):
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)


def ratios(timings):
    ours = {(t.work, t.subject): t.seconds for t in timings if t.contender == "salfast"}
    rows = [
        {
            "work": t.work,
            "input": t.subject,
            "peer": t.contender,
            "salfast_seconds": ours[t.work, t.subject],
            "peer_seconds": t.seconds,
            "ratio": t.seconds / ours[t.work, t.subject],
            "target": t.target,
        }
        for t in timings
        if t.contender != "salfast" and (t.work, t.subject) in ours
    ]
    raced = {(row["work"], row["input"]) for row in rows}
    alone = dict.fromkeys(("peer", "peer_seconds", "ratio", "target"))
    rows += [
        {"work": work, "input": subject, "salfast_seconds": seconds, **alone}
        for (work, subject), seconds in ours.items()
        if (work, subject) not in raced
    ]
    order = list(ours)
    return sorted(rows, key=lambda row: order.index((row["work"], row["input"])))


def table(rows):
    lines = ["| Work | Input | Peer | salfast | Peer | Ratio | Target |", "|---" * 7 + "|"]
    for row in rows:
        if not row["peer"]:
            lines.append(
                f"| {row['work']} | {row['input']} | | {duration(row['salfast_seconds'])} | | | |"
            )
            continue
        target = row["target"]
        verdict = f"{target:.3g}{' missed' if row['ratio'] < target else ''}" if target else ""
        cells = [row["work"], row["input"], row["peer"]]
        cells += [duration(row["salfast_seconds"]), duration(row["peer_seconds"])]
        lines.append(f"| {' | '.join(cells)} | {row['ratio']:.3g} | {verdict} |")
    return "\n".join(lines)


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": model[1] if model else platform.machine(),
        "isa": kernels.isa(),
        "python": platform.python_version(),
        "packages": {name: metadata.version(name) for name in PACKAGES},
    }
