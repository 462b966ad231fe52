"""Worker processes, each a fresh interpreter with a pipe of its own.

Unlike multiprocessing's pools, these do not import the user's script again, can be started from
within another pool, cost one input when they crash, and end at once when their parent is killed.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import IO, Any, Protocol, TypeVar

import cloudpickle

from salfast._allocation import THREAD_VARIABLES
from salfast.batch.job import Ending
from salfast.errors import OptionError, SalfastError


class Sized(Protocol):
    @property
    def size(self) -> float:
        """The amount of work."""


U = TypeVar("U", bound=Sized)
Work = Callable[[U, int, Callable[[float], None]], Ending]

# Kernels and decoders are told their threads input by input. Other libraries get one.
_ONE_THREAD = ("OMP_NUM_THREADS", *THREAD_VARIABLES)
_START = "import sys; sys.path[:] = sys.argv[1:]; from salfast.batch.workers import serve; serve()"


def in_workers(
    work: Work[U], entries: list[U], cores: int
) -> Generator[tuple[U, float | Ending], None, None]:
    """Runs `work` on entries, largest first, and yields their progress and endings.

    At most `cores` threads are at work. An input gets several if it is most of what is left to do.
    """
    try:
        payload = cloudpickle.dumps(work)
    except Exception as error:
        raise OptionError(f"the analysis cannot be sent to worker processes: {error}") from error
    waiting, unfinished = deque(entries), sum(entry.size for entry in entries)
    messages: queue.Queue[tuple[_Worker, object]] = queue.Queue()
    patience = _patience()
    idle: list[_Worker] = []
    busy: dict[_Worker, tuple[U, int]] = {}
    try:
        while waiting or busy:
            while waiting and (free := cores - sum(threads for _, threads in busy.values())):
                fair = round(cores * waiting[0].size / max(unfinished, 1e-9))
                threads = min(max(fair, free // len(waiting), 1), free)
                worker = idle.pop() if idle else _Worker(messages, payload)
                busy[worker] = waiting.popleft(), threads
                worker.send(cloudpickle.dumps(busy[worker]))
                yield busy[worker][0], 0.0

            quietest = min(busy, key=lambda worker: worker.heard)
            try:
                left = quietest.heard + patience - time.monotonic()
                worker, message = messages.get(timeout=max(left, 0))
            except queue.Empty:
                worker, message = quietest, Ending(error=f"it made no progress for {patience:g} s")
                worker.hung = True
            if isinstance(message, SalfastError):
                raise message
            if worker not in busy:  # it died with nothing to do
                idle = [other for other in idle if other is not worker]
                worker.stop()
                continue
            entry = busy[worker][0]
            if isinstance(message, float):
                yield entry, message
                continue
            del busy[worker]
            unfinished -= entry.size
            if isinstance(message, Ending):
                worker.stop() if worker.hung else idle.append(worker)
                yield entry, message
            else:
                yield entry, Ending(error=f"its worker died ({worker.stop()})")
    finally:
        for worker in [*idle, *busy]:
            worker.stop()


def _patience() -> float:
    """The seconds for which a worker may report nothing."""
    text = os.environ.get("SALFAST_TIMEOUT") or "1800"
    if not text.isdecimal() or not int(text):
        raise OptionError(f"SALFAST_TIMEOUT: expected whole seconds, got {text!r}")
    return min(int(text), 10**6)


class _Worker:
    heard, hung = 0.0, False

    def __init__(self, messages: "queue.Queue[tuple[_Worker, object]]", payload: bytes) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_ONE_THREAD, "1"),
        )

        def listen() -> None:
            assert self._process.stdout
            for message in _received(self._process.stdout):
                self.heard = time.monotonic()
                messages.put((self, message))
            messages.put((self, None))

        threading.Thread(target=listen, daemon=True).start()
        self.send(pickle.dumps(payload))

    def send(self, message: bytes) -> None:
        assert self._process.stdin
        self.heard = time.monotonic()
        with contextlib.suppress(OSError):  # the listener reports a dead worker
            self._process.stdin.write(message)
            self._process.stdin.flush()

    def stop(self) -> str:
        """Ends the process, and says how it ended."""
        assert self._process.stdin
        self._process.kill()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        code = self._process.wait()
        return (signal.strsignal(-code) or "").lower() if code < 0 else f"exit status {code}"


def serve() -> None:
    """The life of a worker. Its pipes join it to its own parent only, so they can carry pickles."""
    for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2"):  # the parent decides
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a feature prints must not end up in the pipe
    orders: queue.Queue[Any] = queue.Queue()

    def listen() -> None:
        for order in _received(os.fdopen(0, "rb")):
            orders.put(order)
        os._exit(0)  # the parent has gone

    def reply(message: object) -> None:
        sys.stdout.flush()
        try:
            pickle.dump(message, replies)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    work: Work[Any] = pickle.loads(orders.get())
    while True:
        entry, threads = orders.get()
        try:
            reply(work(entry, threads, throttled(reply)))
        except SalfastError as error:
            reply(error)


def throttled(report: Callable[[float], None]) -> Callable[[float], None]:
    """Passes on progress at most four times a second."""
    due = time.monotonic() + 0.25

    def progress(share: float) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + 0.25
            report(float(share))

    return progress


def _received(pipe: IO[bytes]) -> Iterator[object]:
    with pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
