"""What each job is at, for `salfast status`: one small file a job, replaced twice a minute."""

import contextlib
import json
import os
import secrets
import socket
import threading
import time
from typing import Any, Self

from salfast.errors import OutputError
from salfast.io.folder import ResultFolder

BEAT_SECONDS = 30


class Journal:
    def __init__(self, folder: ResultFolder, **facts: Any) -> None:
        self._folder, self._name = folder, f"jobs/{secrets.token_hex(8)}.json"
        self._ended = threading.Event()
        self.running: dict[int, str] = {}
        self.failed: dict[str, str] = {}
        self.facts: dict[str, Any] = {
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "started": time.time(),
        }
        self.facts |= {"slurm": os.environ.get("SLURM_JOB_ID"), "done": 0, "share": 0.0} | facts

    def __enter__(self) -> Self:
        self._beating = threading.Thread(target=self._beat, daemon=True)
        self._beating.start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._ended.set()
        self._beating.join()
        self.running.clear()
        self.write("stopped" if kind else "ended")

    def write(self, state: str) -> None:
        record = self.facts | {"state": state, "updated": time.time(), "failed": dict(self.failed)}
        record["running"] = sorted(set(self.running.copy().values()))
        # A full disk is for the work itself to report.
        with contextlib.suppress(OutputError), self._folder.replacing(self._name) as draft:
            draft.write_text(json.dumps(record))

    def _beat(self) -> None:
        wait = 0.5
        while not self._ended.wait(wait):
            self.write("running")
            wait = min(2 * wait, BEAT_SECONDS)


def journals(folder: ResultFolder) -> list[dict[str, Any]]:
    """Oldest first. A job that has fallen silent has the state "lost"."""
    found = []
    for path in folder.path.glob("jobs/*.json"):
        with contextlib.suppress(OSError, ValueError):
            job = json.loads(path.read_bytes())
            if job["state"] == "running" and (
                time.time() - job["updated"] > 4 * BEAT_SECONDS or _has_died(job)
            ):
                job |= {"state": "lost", "running": []}
            found.append(job)
    return sorted(found, key=lambda job: job["started"])


def _has_died(job: dict[str, Any]) -> bool:
    # Containers on one host have process ids of their own, so only a job outside Slurm is checked.
    here = job["host"] == socket.gethostname() and not job["slurm"] and os.path.isdir("/proc/self")
    return here and not os.path.exists(f"/proc/{job['pid']}")
