"""What `salfast status` shows of a result folder, while jobs are at work on it or after."""

import json
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from salfast.batch import cluster
from salfast.batch.journal import journals
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder


@dataclass(frozen=True)
class Status:
    analysis: str
    unit: str
    """What is counted: inputs, images or blocks."""
    total: int
    done: int
    running: list[str]
    failed: dict[str, str]
    missing: int
    jobs: dict[str, int]
    """How many are running, have ended, were stopped by a signal or error, or are lost."""
    queued: list[str]
    """Slurm's ids of the jobs that were submitted for this folder and have not ended."""
    per_hour: float | None
    """Of the jobs that are running; if none is, of the latest ones."""
    seconds_left: float | None
    mixed: list[str]
    """Where results were made in different ways."""


def status(folder: AnyPath) -> Status:
    store = ResultFolder(folder)
    jobs = [job for job in journals(store) if job["state"] != "submitted"]
    alive = [job for job in jobs if job["state"] == "running"]
    running = sorted({name for job in alive for name in job["running"]})
    mixed: list[str] = []
    if store.analysis == "images":
        from salfast.imagesearch.indexing import counts

        unit, (done, total, failed) = "images", counts(store)
        mixed = _mixed(store, Counter(job["settings"] for job in jobs[-1:]), jobs)
    elif store.analysis == "distances":
        from salfast import matrices

        unit, (done, total, failed) = "blocks", matrices.counts(store)
    else:
        entries, committed = store.catalogue(), store.committed()
        waiting = {path: entry for path, entry in entries.items() if entry.key not in committed}
        failed = {
            path: cause for job in alive for path, cause in job["failed"].items() if path in waiting
        }
        failed |= {path: entry.error for path, entry in waiting.items() if entry.error}
        running = [path for path in running if path in waiting and path not in failed]
        unit, done, total = "inputs", len(entries) - len(waiting), len(entries)
        # A shard that has not started has entered nothing.
        total = max(total, jobs[-1].get("planned", 0) if jobs else 0)
        settings = Counter(
            e.settings.partition(":")[0] for e in entries.values() if e.key in committed
        )
        mixed = _mixed(store, settings, jobs)

    left = total - done - len(failed)
    # Jobs that ended while the latest ones were at work belong to the same wave.
    since = min((job["started"] for job in alive or jobs[-1:]), default=0)
    wave = [job for job in jobs if job["updated"] >= since]
    seconds = max((job["updated"] for job in wave), default=0) - min(
        (job["started"] for job in wave), default=0
    )
    finished = sum(job["done"] * job.get("each", 1) for job in wave)
    per_hour = finished / seconds * 3600 if finished and seconds else None
    queued = cluster.submitted(store)
    own = [
        (job["updated"] - job["started"]) * (1 / job["share"] - 1) - (time.time() - job["updated"])
        for job in alive
        if job["share"]
    ]
    # A job knows its own share of work; for inputs that no job has taken, only the rate speaks.
    estimates = [*own, *([left / per_hour * 3600] if per_hour and alive else [])]
    return Status(
        store.analysis,
        unit,
        total,
        done,
        running,
        failed,
        max(left - len(running) * (unit != "images"), 0),
        dict(Counter(job["state"] for job in jobs)),
        queued,
        per_hour,
        max(0, *estimates) if estimates else None,
        mixed,
    )


def _mixed(folder: ResultFolder, settings: Counter[str], jobs: list[dict[str, Any]]) -> list[str]:
    lines = []
    if len(settings) > 1:
        parameters = {
            e["settings"].partition(":")[0]: run["parameters"]
            for run in folder.runs()
            for e in run["inputs"][:1]
        }
        known = [
            (parameters[key], count) for key, count in settings.most_common() if key in parameters
        ]
        for name in dict.fromkeys(name for values, _ in known for name in values):
            counts = Counter[str]()
            for values, count in known:
                counts[_short(values.get(name))] += count
            if len(counts) > 1:
                lines.append(
                    f"{name}: {'; '.join(f'{n:,} with {value}' for value, n in counts.items())}"
                )
    versions = [
        job.get("versions", {}) for job in jobs if job["done"] and job.get("settings") in settings
    ]
    for name in dict.fromkeys(name for each in versions for name in each):
        if len(found := dict.fromkeys(each.get(name) for each in versions)) > 1:
            lines.append(f"{name}: {' and '.join(map(str, found))}")
    return lines


def _short(value: Any) -> str:
    if isinstance(value, dict) and "checksum" in value:
        return f"the net {str(value.get('taught', value['checksum']))[:12]}"
    return json.dumps(value)[:400]
