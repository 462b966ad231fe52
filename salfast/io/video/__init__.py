"""Recordings, decoded by PyAV."""

from salfast.io.video.container import SUFFIXES, VERSIONS, decoders
from salfast.io.video.frame import Frame
from salfast.io.video.recording import Recording, read_frames
from salfast.io.video.timing import sampling_rate

__all__ = ["SUFFIXES", "VERSIONS", "Frame", "Recording", "decoders", "read_frames", "sampling_rate"]
