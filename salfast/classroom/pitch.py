"""The pitch of a voice, by Boersma's autocorrelation method (1993), without its path search."""

import numpy as np
from numpy.typing import NDArray

from salfast.io.streams import Sound

RATE, HOP = 16_000, 320
LOWEST, HIGHEST = 75, 500
_WINDOW = 640  # three of the longest periods
_VOICED, _OCTAVE_COST = 0.55, 0.03


def pitch(sound: Sound, wanted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Hz in the middle of each hop; NaN where it is not `wanted` or not voiced.

    >>> tone = np.sin(np.arange(3200) * 2 * np.pi * 220 / RATE).astype(np.float32)
    >>> round(np.nanmedian(pitch(tone, np.ones(10, bool))))
    220
    """
    from scipy import fft

    padded = np.pad(sound, (_WINDOW - HOP) // 2)
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::HOP][wanted]
    window = np.hanning(_WINDOW).astype(np.float32)
    frames = np.vstack([window, (frames - frames.mean(axis=1, keepdims=True)) * window])
    lags = np.arange(RATE // HIGHEST - 1, RATE // LOWEST + 2)
    spectrum = fft.rfft(frames, 1024)
    sums = fft.irfft(spectrum.real**2 + spectrum.imag**2)
    likeness = sums[:, lags] / sums[:, :1].clip(1e-12)
    likeness = likeness[1:] / likeness[0]  # the window's own autocorrelation falls with the lag

    before, at, after = likeness[:, :-2], likeness[:, 1:-1], likeness[:, 2:]
    peaks = (at > before) & (at >= after)
    offset = (
        0.5 * (before - after) / np.where(peaks, before - 2 * at + after, -np.inf).clip(max=-1e-9)
    )
    height = np.where(peaks, at - 0.25 * (before - after) * offset, 0)
    best = (height.clip(max=1) - _OCTAVE_COST * np.log2(lags[1:-1])).argmax(axis=1)
    rows = np.arange(len(best))
    loud = sums[1:, 0] > 1e-3 * sums[1:, 0].max(initial=0)
    found = np.full(len(wanted), np.nan)
    voiced = (height[rows, best] > _VOICED) & loud
    found[wanted] = np.where(voiced, RATE / (lags[1:-1][best] + offset[rows, best]), np.nan)
    return found
