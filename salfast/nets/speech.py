"""Who speaks when, within some seconds of sound: pyannote's segmentation net."""

import numpy as np
from numpy.typing import NDArray

from salfast.nets.catalogue import locate
from salfast.nets.net import Net, to_host

RATE = 16_000
#: The samples between the net's frames, and those that each frame hears.
_STEP, _FIELD = 270, 991
#: The net picks nobody, one of three speakers, or two of them.
_SPEAKERS = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], bool
)


class SpeakerNet:
    def __init__(self, *, device: str | None = None, threads: int | None = None) -> None:
        self.net = Net(locate("speaker-turns"), device=device, threads=threads)

    def speakers(self, sound: NDArray[np.float32], hop: int = 320) -> NDArray[np.bool_]:
        """(len(sound) // hop, 3): who speaks in each hop of about ten seconds at 16 kHz.

        The speakers' numbers mean nothing from one call to the next.
        """
        (scores,) = self.net.run(sound[None, None]).values()
        chosen = to_host(scores)[0].argmax(axis=1)
        frames = np.rint(((np.arange(len(sound) // hop) + 0.5) * hop - _FIELD / 2) / _STEP)
        return np.asarray(_SPEAKERS[chosen[frames.clip(0, len(chosen) - 1).astype(int)]])
