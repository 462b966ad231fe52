"""When the teacher speaks, and when others do.

The net tells voices apart only within one stretch of sound. So each micro-clip is heard after a
sample of the teacher's voice, and whoever the net hears in that sample is the teacher.
"""

import math
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from salfast.classroom.columns import MICRO_SECONDS
from salfast.classroom.pitch import HOP, RATE, pitch
from salfast.errors import InputError, writing
from salfast.io.streams import Sound, read_sound
from salfast.nets.speech import SpeakerNet

_STEP = HOP / RATE
_LENGTH = MICRO_SECONDS * RATE
_SAMPLE_HOPS, _PAUSE_HOPS = 125, 15
_SURVEYED, _CANDIDATES = 16, 4
#: A turn lasts at least this many seconds, and an answer comes within this many.
LEAST_TURN, ANSWER_WITHIN = 0.3, 3
Turn = tuple[float, float, str]


class _Track:
    """A lesson's sound in a temporary file, since it is heard twice and may be hours long."""

    def __init__(self, path: str, count: int, file: IO[bytes]) -> None:
        self._file = file
        self.heard = np.zeros(count * _LENGTH // HOP, bool)
        """The hops in which the recording has sound. A dead microphone's zeros are none."""
        for first, samples in read_sound(path, RATE, 0, count * MICRO_SECONDS):
            whole = np.rint(samples * 32767).astype(np.int16)
            with writing(tempfile.gettempdir()):
                file.seek(2 * first)
                file.write(whole.tobytes())
            self.heard[first // HOP : -(-(first + len(samples)) // HOP)] = True

    def at(self, first: int, length: int = _LENGTH) -> Sound:
        self._file.seek(2 * first)
        samples = np.frombuffer(self._file.read(2 * length), np.int16)
        return np.pad(samples / np.float32(32767), (0, length - len(samples)))


def listen(
    path: str, count: int, net: SpeakerNet, voice_at: float | None, alive: Callable[[], None]
) -> tuple[list[dict[str, Any]], list[Turn], float | None]:
    """The measures of `count` micro-clips, the turns, and where the teacher's sample was taken."""
    with tempfile.TemporaryFile() as file:
        track = _Track(path, count, file)
        heard = track.heard.reshape(count, -1)
        live = [
            i for i in range(count) if heard[i].sum() * _STEP >= 1 and track.at(i * _LENGTH).any()
        ]
        if not live:
            return [{} for _ in range(count)], [], None
        sample_at, sample = (
            _teacher(track, live, net) if voice_at is None else _given(path, track, voice_at, net)
        )
        rows: list[dict[str, Any]] = [{} for _ in range(count)]
        teacher, others = np.zeros((2, *heard.shape), bool)
        for index in live:
            alive()
            sound = track.at(index * _LENGTH)
            own, rest = _split(net, sample, sound)
            teacher[index], others[index] = own, rest.any(axis=1)
            rows[index] = _measures(sound, own, rest, heard[index])
    turns = sorted([*_turns(teacher.ravel(), "teacher"), *_turns(others.ravel(), "other")])
    for index in live:
        rows[index] |= {"turns": 0, "exchanges": 0}
    for time, answer in _changes(turns):
        rows[int(time // MICRO_SECONDS)]["turns"] += 1
        rows[int(time // MICRO_SECONDS)]["exchanges"] += answer
    return rows, turns, sample_at


def _solo(speakers: NDArray[np.bool_], who: int) -> NDArray[np.int64]:
    """The first hops in which one speaker is heard alone, as many as a sample takes."""
    return np.flatnonzero(speakers[:, who] & (speakers.sum(axis=1) == 1))[:_SAMPLE_HOPS]


def _sample(sound: Sound, hops: NDArray[np.int64]) -> Sound:
    """Always of one length, so that a GPU needs one engine."""
    voice = np.resize(sound.reshape(-1, HOP)[hops], _SAMPLE_HOPS * HOP)
    return np.pad(voice, (0, _PAUSE_HOPS * HOP))


def _given(path: str, track: _Track, time: float, net: SpeakerNet) -> tuple[float, Sound]:
    sound = track.at(round(time * RATE))
    speakers = net.speakers(sound, HOP)
    speakers[2 * _SAMPLE_HOPS :] = False
    hops = _solo(speakers, int(speakers[:_SAMPLE_HOPS].sum(axis=0).argmax()))
    if len(hops) * _STEP < 1:
        raise InputError(
            path, f"nobody speaks alone for a second after {time:g} s: choose another teacher_voice"
        )
    return time, _sample(sound, hops)


def _teacher(track: _Track, live: list[int], net: SpeakerNet) -> tuple[float | None, Sound | None]:
    """Of some voices from all over the lesson, the one that speaks the most."""
    spread = [
        live[i] for i in np.unique(np.linspace(0, len(live) - 1, _SURVEYED).round().astype(int))
    ]
    candidates: list[tuple[int, float, Sound]] = []
    spoken: list[Sound] = []
    for index in [*spread, *sorted(set(live) - set(spread))]:
        if candidates and index not in spread:  # the rest is heard only if those were silent
            break
        speakers = net.speakers(sound := track.at(index * _LENGTH), HOP)
        spoken += [sound] * bool(speakers.any() and len(spoken) < _SURVEYED)
        for who in range(speakers.shape[1]):
            if len(hops := _solo(speakers, who)) * _STEP >= 0.5:
                time = index * MICRO_SECONDS + hops[0] * _STEP
                candidates.append((int(speakers[:, who].sum()), float(time), _sample(sound, hops)))
    if not candidates:
        return None, None
    # The longest speeches may all be one pupil's, so the rest are spread over the lesson.
    longer = sorted(
        sorted(candidates, key=lambda c: -c[0])[: max(len(candidates) // 2, _CANDIDATES)],
        key=lambda c: c[1],
    )
    tried = longer[:: math.ceil(len(longer) / _CANDIDATES)]
    return max(tried, key=lambda c: sum(_split(net, c[2], sound)[0].sum() for sound in spoken))[1:]


def _split(
    net: SpeakerNet, sample: Sound | None, sound: Sound
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each hop, whether the teacher speaks, and whether each other voice does."""
    if sample is None:
        return np.zeros(len(sound) // HOP, bool), net.speakers(sound, HOP)
    speakers = net.speakers(np.concatenate([sample, sound]), HOP)
    who, rest = int(speakers[:_SAMPLE_HOPS].sum(axis=0).argmax()), speakers[len(sample) // HOP :]
    return rest[:, who], np.delete(rest, who, axis=1)


def _measures(
    sound: Sound, own: NDArray[np.bool_], rest: NDArray[np.bool_], heard: NDArray[np.bool_]
) -> dict[str, Any]:
    voices = own + rest.sum(axis=1)
    found: dict[str, Any] = {
        "speech": (voices > 0)[heard].mean(),
        "teacher_silence": 1 - own[heard].mean(),
        "student_speech": rest[heard].any(axis=1).mean(),
        "overlap": (voices > 1)[heard].mean(),
        "student_voices": int((rest.sum(axis=0) * _STEP >= LEAST_TURN).sum()),
    }
    hertz = pitch(sound, own & (voices == 1))
    if len(hertz := hertz[~np.isnan(hertz)]) >= 10:
        low, found["pitch"], high = np.quantile(hertz, [0.25, 0.5, 0.75])
        found["pitch_spread"] = 12 * np.log2(high / low)
    return found


def _turns(speaking: NDArray[np.bool_], who: str) -> list[Turn]:
    edges = np.flatnonzero(np.diff(speaking, prepend=False, append=False)).reshape(-1, 2) * _STEP
    return [
        (round(a, 2), round(b, 2), who) for a, b in edges.tolist() if b - a >= LEAST_TURN - 1e-9
    ]


def _changes(turns: list[Turn]) -> Iterator[tuple[float, bool]]:
    """When the floor passes between teacher and others, and whether that answers the teacher.

    >>> others = [(1, 2, "other"), (5, 6, "other"), (20, 22, "other")]
    >>> list(_changes(sorted([(0, 4, "teacher"), (6, 7, "teacher"), *others])))
    [(5, True), (6, False)]
    """
    holder, until = None, -math.inf
    for start, end, who in turns:
        if end > until:  # a word thrown in does not take the floor
            if who != holder and start - until <= ANSWER_WITHIN:
                yield start, who == "other"
            holder, until = who, end
