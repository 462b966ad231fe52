"""Times each kernel on the GPU and on the CPU, and writes the table after each."""

import itertools
import sys
import time
import traceback
from pathlib import Path

import cupy as cp
import numpy as np
import workloads
from workloads import WORKLOADS, converted

from salfast import kernels

HEAD = """{status}. The CPU has {threads} threads ({isa}).

| Work | Size | On the GPU | With transfers | CPU | The CPU wins |
|---|---|---|---|---|---|
"""
TARGETS = "\n| Target | Wanted | Measured | |\n|---|---|---|---|\n"


def seconds(call):
    """The best of as many calls as fit in 0.3 s, after a first that may have to compile."""
    times = []
    while len(times) < 2 or (sum(times[1:]) < 0.3 and len(times) < 20):
        cp.cuda.runtime.deviceSynchronize()
        started = time.perf_counter()
        call()
        cp.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - started)
        if times[0] > 3:  # then compiling is not what took the time
            break
    return min(times)


def duration(time):
    return f"{time:.3g} s" if time >= 1 else f"{time * 1e3:.3g} ms"


def with_transfers_and_on_cpu(work, arguments):
    return [seconds(lambda d=d: work.function(*arguments, device=d)) for d in ("cuda", "cpu")]


def where_the_cpu_wins(work, size, gpu, cpu):
    """Goes down by factors of four until it does."""
    if cpu <= gpu:
        return "at this size"
    while size // 4 >= 4:
        gpu, cpu = with_transfers_and_on_cpu(work, work.arguments(size // 4))
        if cpu <= gpu:
            return f"at {size // 4:,}, not at {size:,}"
        size //= 4
    return f"not at {size:,}"


def dtw_baseline(xs, ys):
    """Its time and its distances, with the fastest settings."""
    source = Path(__file__).with_name("baseline.cu").read_text()
    out, across = cp.empty((len(xs), len(ys)), np.float32), cp.ascontiguousarray(ys.T)

    def run(rows, threads, count):
        grid = -(-len(ys) // threads), count
        built[rows](grid, (threads,), (xs, across, out, np.int32(len(ys))))

    length = f"-DLENGTH={xs.shape[1]}"
    built = {n: cp.RawKernel(source, "dtw", (length, f"-DROWS={n}")) for n in (1, 2, 4, 8)}
    settings = itertools.product(built, (64, 128, 256))
    best = min(settings, key=lambda setting: seconds(lambda: run(*setting, len(xs) // 8)))
    return seconds(lambda: run(*best, len(xs))), out


def sparse_formulation(X, w0, w, V):
    """What does not depend on the other operand is made before the clock starts."""
    from cupyx.scipy.sparse import csr_matrix

    squares = csr_matrix((X.data * X.data, X.indices, X.indptr), X.shape)
    X = csr_matrix((X.data, X.indices, X.indptr), X.shape)
    V, norms = cp.asfortranarray(V), (V * V).sum(axis=1)

    def score():
        sums = X @ V
        return w0 + X @ w + 0.5 * ((sums * sums).sum(axis=1) - squares @ norms)

    return seconds(score), score()


def targets(name, resident, own):
    """Yields what is measured, the least that is wanted, and the value."""
    if name == workloads.DTW32:
        xs, ys = resident[:2]
        yield f"{name}: trillion cells a second", 2, xs.size * ys.size / own / 1e12
        theirs, distances = dtw_baseline(xs, ys)
        np.testing.assert_array_equal(distances.get(), kernels.dtw_matrix(*resident).get())
        yield f"{name}: times as fast as the baseline ({duration(theirs)})", 2, theirs / own
    elif name == workloads.DIFFERENCE:
        frames, copy = resident[0], cp.empty_like(resident[0])
        copying = seconds(lambda: copy.data.copy_from_device_async(frames.data, frames.nbytes))
        bandwidth = f"{2 * frames.nbytes / copying / 1e12:.2f} TB/s"
        yield f"{name}: % of the copy bandwidth ({bandwidth})", 80, 100 * copying / 2 / own
    elif name in workloads.SCORES:
        theirs, scores = sparse_formulation(*resident)
        np.testing.assert_allclose(scores.get(), kernels.fm_score(*resident).get(), atol=1e-3)
        yield f"{name}: times as fast as CuPy's sparse form ({duration(theirs)})", 3, theirs / own


def main(path, small):
    head = HEAD.format(
        status=kernels.gpu_status(), threads=kernels.default_threads(), isa=kernels.isa()
    )
    rows, goals, failed = [], [], False
    first = [workloads.DTW32, workloads.DIFFERENCE, *workloads.SCORES, *workloads.SESSIONS]
    for name in dict.fromkeys([*first, *WORKLOADS]):
        work = WORKLOADS[name]
        size = work.small if small else work.timed
        try:
            arguments = work.arguments(size)
            resident = converted(arguments, cp.asarray)
            own = seconds(lambda work=work, resident=resident: work.function(*resident))
            times = with_transfers_and_on_cpu(work, arguments)
            cells = [name, f"{size:,} {work.unit}", *map(duration, [own, *times])]
            rows.append([*cells, "" if small else where_the_cpu_wins(work, size, *times)])
            if name in workloads.SESSIONS:
                goals.append([f"{name}: seconds", "under 2", f"{own:.3g}", own < 2])
            for what, least, value in [] if small else targets(name, resident, own):
                goals.append([what, str(least), f"{value:.3g}", value >= least])
        except Exception:
            failed = True
            print(f"{name}: {traceback.format_exc(-4)}")
        lines = [[*goal[:3], "met" if goal[3] else "missed"] for goal in goals]
        body = ["".join(f"| {' | '.join(row)} |\n" for row in part) for part in (rows, lines)]
        Path(path).write_text(head + body[0] + TARGETS + body[1], "utf-8")
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], "--small" in sys.argv))
