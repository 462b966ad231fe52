"""When each frame is shown, and which frame each sample takes.

Times are whole ticks of the stream's time base since the first frame shown, and rates are
fractions, so that no rounding decides between two frames.
"""

import numbers
from collections.abc import Iterable, Iterator
from fractions import Fraction

from av.video.frame import VideoFrame

from salfast.errors import OptionError

MIN_FPS, MAX_FPS = 1e-5, 1000
#: A longer gap between two frames is a broken timestamp, and would be sampled almost for ever.
MAX_GAP_SECONDS = 24 * 3600

Timed = tuple[int, VideoFrame]


class TimingError(Exception):
    """The timestamps cannot be used. The message says why."""


def sampling_rate(fps: float | Fraction | None) -> Fraction | None:
    """`fps` as the fraction that was meant: 0.1 is 1/10, and 30000 / 1001 is just that."""
    if fps is None:
        return None
    if isinstance(fps, bool) or not isinstance(fps, numbers.Real):
        raise TypeError(f"fps: expected a number, got {fps!r}")
    if not MIN_FPS <= float(fps) <= MAX_FPS:
        raise OptionError(f"fps: expected a number from {MIN_FPS:.5f} to {MAX_FPS}, got {fps}")
    return Fraction(float(fps)).limit_denominator(1_000_000)


def first_sample_from(ticks: int, samples_per_tick: Fraction) -> int:
    """The number of the first sample that is not earlier than `ticks`."""
    return -(-ticks * samples_per_tick.numerator // samples_per_tick.denominator)


def in_time(pictures: Iterable[VideoFrame], time_base: Fraction) -> Iterator[Timed]:
    """Decoded pictures with times that start at zero and never decrease."""
    origin: int | None = None
    now = gap = 0
    last_pts = last_dts = -(2**63)
    # As in FFmpeg's best-effort timestamp: of the two clocks, follow the one that has stepped
    # back less often. AVI has only the decoding clock, and careless muxers copy it to the other.
    pts_faults = 0
    for picture in pictures:
        stamp, dts = picture.pts, picture.dts
        if dts is not None:
            pts_faults -= dts <= last_dts
            last_dts = dts
        if stamp is not None:
            pts_faults += stamp <= last_pts
            last_pts = stamp
        if stamp is None or (pts_faults > 0 and dts is not None):
            stamp = dts

        if origin is None:
            if stamp is None:
                raise TimingError("its frames have no timestamps: put the stream in a container")
            origin = stamp
        elif stamp is None or (pts_faults > 0 and dts is None):  # drained from the decoder
            now += gap
        elif stamp - origin > now:
            gap, now = stamp - origin - now, stamp - origin
        elif (now - (stamp - origin)) * time_base > 1:  # the clock restarted, as in joined files
            now += gap
            origin = stamp - now
        yield now, picture


def as_stamped(pictures: Iterable[VideoFrame], origin: int) -> Iterator[Timed]:
    """`in_time` after a seek, which can know a frame's time only if its stamp needs no repair."""
    latest = origin - 1
    for picture in pictures:
        if picture.pts is None or picture.pts <= latest:
            raise TimingError("its timestamps are out of order")
        latest = picture.pts
        yield latest - origin, picture


def samples(
    frames: Iterable[Timed], time_base: Fraction, fps: Fraction
) -> Iterator[tuple[int, VideoFrame]]:
    """Each k with the picture on screen at k / fps, up to the time of the last frame."""
    rate = time_base * fps
    longest = (MAX_GAP_SECONDS + 1 / fps) / time_base
    taken, ticks, shown = 0, 0, None
    for next_ticks, picture in frames:
        due = first_sample_from(next_ticks, rate)
        if shown is not None and due > taken:
            if next_ticks - ticks > longest:
                at = float(ticks * time_base)
                raise TimingError(f"damaged: its clock jumps by more than a day at {at:.1f} s")
            for k in range(taken, due):
                yield k, shown
        taken, ticks, shown = due, next_ticks, picture
    if shown is not None and ticks * rate == taken:
        yield taken, shown
