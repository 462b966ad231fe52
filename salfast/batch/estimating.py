"""A dry run: what the work would cost, from some seconds of a few recordings."""

import tempfile
import time
from pathlib import Path

import numpy as np

from salfast.batch.inputs import Input
from salfast.batch.job import Analysis, Job
from salfast.batch.outcome import Estimate
from salfast.errors import InputError
from salfast.io.folder import Draft, ResultFolder
from salfast.io.video import stretches

_HEADERS, _TIMED, _SECONDS = 200, 5, 40


def estimate(analysis: Analysis, items: list[Input]) -> Estimate:
    """`items` are largest first. Each that is timed stands for an equal share of the hours."""
    if not items:
        return Estimate(0, 0, 0)
    sample = items[:: -(-len(items) // _HEADERS)]
    known = [(item, header) for item in sample if (header := stretches.header(item.path))]
    known.sort(key=lambda pair: pair[1].pixel_rate)
    ends = np.cumsum([header.seconds for _, header in known])
    rates: dict[int, float | None] = {}
    places = (
        np.searchsorted(ends, (np.arange(_TIMED) + 0.5) / _TIMED * ends[-1]).tolist()
        if known
        else []
    )
    for place in places:
        if place not in rates:
            if not rates:
                _rate(analysis, known[place], 1)  # loads the nets
            rates[place] = _rate(analysis, known[place], _SECONDS)
    measured = [rate for place in places if (rate := rates[place])]
    if not measured:
        raise InputError(
            items[0].path, "no recording of the sample states its length and can be read"
        )
    hours = float(ends[-1]) / 3600 * sum(i.size for i in items) / sum(i.size for i, _ in known)
    return Estimate(len(items), hours * float(np.mean(measured)), hours)


def _rate(
    analysis: Analysis, sampled: tuple[Input, stretches.Header], seconds: float
) -> float | None:
    """The time that one core takes for each second of the recording."""
    assert analysis.pieces
    item, header = sampled
    # From the middle, since a beginning is seldom typical.
    start = (
        (header.seconds - seconds) // 20 * 10 if header.seekable and header.seconds > seconds else 0
    )
    with tempfile.TemporaryDirectory() as scratch:
        draft = Draft(Path(scratch), Path(scratch))
        job = Job(
            item.path, draft, 1, lambda _: None, ResultFolder.create(scratch, analysis.name), item
        )
        try:
            for stretch in stretches.Alone(
                analysis.pieces.open(job), 0, analysis.pieces.lead, start, start + seconds
            ):
                began = time.perf_counter()
                analysis.pieces.measure(job, stretch, draft)
                return (time.perf_counter() - began) / min(seconds, header.seconds)
        except InputError:
            pass
    return None
