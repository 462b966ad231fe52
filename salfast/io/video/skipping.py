"""Planned skipping: decode only what the samples need.

Packet timestamps tell which frames will be on screen at a sample time. Of the other packets, those
that no frame refers to are skipped by the decoder, and those after the last wanted one in a group
of pictures are never sent. The plan assumes one frame per packet, at the packet's time. Each frame
is checked against it before it is yielded, and at the first surprise the caller decodes in full.
"""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction

import av
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from salfast.io.video import nal
from salfast.io.video.timing import Timed, first_sample_from

#: Decoders for which tests/io/test_skipping.py holds the result equal to a full decode.
DECODERS = frozenset({"h264", "hevc", "libdav1d", "mjpeg", "prores", "vp8", "vp9"})
# Two groups are held at a time. A longer one is planned in pieces.
_MAX_BYTES, _MAX_PACKETS = 32 << 20, 4096


class PlanFailed(Exception):
    """The stream broke an assumption. Frames yielded so far were right."""


@dataclass
class _Group:
    """Packets in decoding order, from one entry point to the next."""

    is_entry: bool
    has_new_headers: bool = False
    is_reordered: bool = False
    size: int = 0
    packets: list["av.Packet[VideoStream]"] = field(default_factory=list)
    stamps: list[int] = field(default_factory=list)
    layers: list[int] = field(default_factory=list)
    shown: list[int] = field(default_factory=list)
    """The stamps that an edit list has not cut away."""


def decode_planned(
    decoder: VideoCodecContext,
    packets: Iterable["av.Packet[VideoStream]"],
    samples_per_tick: Fraction,
    origin: int | None = None,
) -> Iterator[Timed]:
    """The first frame, the last frame, and at least the frames that the samples take.

    Packets that begin after a seek need the stamp of the recording's first frame as `origin`.
    """
    expected: list[int] = []  # a heap of the stamps of wanted packets that were sent
    latest = None
    try:
        groups = _groups(decoder, packets)
        for picture in _follow_plan(decoder, groups, samples_per_tick, expected, origin):
            stamp = picture.pts
            if stamp is None or picture.is_corrupt or picture.interlaced_frame:
                raise PlanFailed
            if (latest is not None and stamp <= latest) or (expected and expected[0] < stamp):
                raise PlanFailed
            latest = stamp
            if expected and expected[0] == stamp:
                heapq.heappop(expected)
                origin = stamp if origin is None else origin
                yield stamp - origin, picture
    except av.FFmpegError as error:
        raise PlanFailed from error
    if expected or origin is None:
        raise PlanFailed


def _follow_plan(
    decoder: VideoCodecContext,
    groups: Iterator[_Group],
    rate: Fraction,
    expected: list[int],
    origin: int | None,
) -> Iterator[VideoFrame]:
    interrupted = False
    # Where a stream can reorder frames but its stamps never do, the stamps may be wrong. Frames
    # that are not skipped show it, by coming out of order.
    may_skip = not decoder.has_b_frames
    for group, following in itertools.pairwise(itertools.chain(groups, [_Group(True)])):
        if origin is None and group.shown:
            origin = min(group.shown + following.shown)
        wanted = set() if origin is None else _wanted(group.shown + following.shown, origin, rate)
        needed = _needed_packets(group, following, wanted)
        if needed and interrupted:
            # Start afresh at this entry point, as after a seek.
            yield from decoder.decode(None)
            decoder.flush_buffers()
        may_skip |= group.is_reordered
        # HEVC's "non-reference" pictures may still serve higher layers.
        top = max(group.layers + following.layers) if decoder.name in ("h264", "hevc") else None
        for packet, stamp, layer in zip(
            group.packets[:needed], group.stamps, group.layers, strict=False
        ):
            if stamp in wanted:
                heapq.heappush(expected, stamp)
            skippable = may_skip and layer == top and stamp not in wanted
            decoder.skip_frame = "NONREF" if skippable else "DEFAULT"
            yield from decoder.decode(packet)
        interrupted = needed < len(group.packets)
        group.packets.clear()
    yield from decoder.decode(None)


def _wanted(stamps: list[int], origin: int, rate: Fraction) -> set[int]:
    """For each sample, the last stamp that is not later. Stamps unseen could only remove some."""
    stamps = sorted(stamps)
    if stamps and stamps[0] < origin:
        raise PlanFailed
    return set({first_sample_from(stamp - origin, rate): stamp for stamp in stamps}.values())


def _needed_packets(group: _Group, following: _Group, wanted: set[int]) -> int:
    # In an open group, frames shown before the entry point refer back across it.
    if not following.is_entry or any(
        stamp < following.stamps[0] for stamp in wanted.intersection(following.stamps)
    ):
        return len(group.packets)
    return max(
        (index + 1 for index, stamp in enumerate(group.stamps) if stamp in wanted),
        default=int(group.has_new_headers),
    )


def _groups(
    decoder: VideoCodecContext, packets: Iterable["av.Packet[VideoStream]"]
) -> Iterator[_Group]:
    hevc, h264, extradata = decoder.name == "hevc", decoder.name == "h264", decoder.extradata
    group = _Group(is_entry=False, has_new_headers=True)
    headers = b""
    latest = latest_dts = -(2**63)
    for packet in packets:
        stamp, dts = packet.pts, packet.dts
        is_entry, layer, new_headers = packet.is_keyframe, 0, False
        if hevc or (h264 and is_entry):
            is_entry, layer, sets = nal.describe(memoryview(packet), hevc, extradata)
            new_headers = bool(sets) and sets != headers
            headers = sets or headers
        if (
            stamp is None
            or (is_entry and stamp <= latest)
            or (dts is not None and dts < latest_dts)
        ):
            raise PlanFailed
        if group.packets and (
            is_entry or group.size > _MAX_BYTES or len(group.packets) >= _MAX_PACKETS
        ):
            yield group
            group = _Group(is_entry, new_headers or packet.has_sidedata("new_extradata"))
        group.packets.append(packet)
        group.stamps.append(stamp)
        group.layers.append(layer)
        group.size += packet.size
        if not packet.is_discard:
            group.shown.append(stamp)
        if stamp < latest:
            group.is_reordered = True
        else:
            latest = stamp
        latest_dts = latest_dts if dts is None else dts
    if group.packets:
        yield group
