"""Where publishers keep their models."""

import hashlib
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

from salfast.errors import InputError, cause_of

_TIMEOUT = 60
#: The last release that holds its pose nets. Any platform's wheel has the same ones.
_MEDIAPIPE = "mediapipe==0.10.21"
_ANY_WHEEL = "--only-binary=:all: --platform=manylinux_2_28_x86_64 --python-version=3.11"


class OnHub(NamedTuple):
    """A file on the Hugging Face hub, or on the mirror that HF_ENDPOINT names."""

    place: str

    def fetch(self, size: int, scratch: Path) -> bytes:
        import http.client
        import urllib.request

        hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        url = f"{hub.rstrip('/')}/{self.place}"
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT) as response:
                return bytes(response.read(size + 1))
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise InputError(url, f"cannot be fetched: {cause_of(error)}") from None


class InWheel(NamedTuple):
    """A TFLite net in MediaPipe's wheel, which pip downloads and nothing installs."""

    member: str
    sha256: str
    outputs: dict[str, str]

    def fetch(self, size: int, scratch: Path) -> bytes:
        from salfast.nets.tflite_to_onnx import convert

        if not any(scratch.glob("mediapipe-*.whl")):
            command = [sys.executable, "-m", "pip", "download", "--no-deps", *_ANY_WHEEL.split()]
            done = subprocess.run(
                [*command, "--dest", scratch, _MEDIAPIPE], capture_output=True, text=True
            )
            if done.returncode:
                cause = done.stderr.strip().rpartition("ERROR: ")[2].partition("\n")[0]
                raise InputError(_MEDIAPIPE, f"pip cannot download it: {cause}")
        content = zipfile.Path(next(scratch.glob("mediapipe-*.whl")), self.member).read_bytes()
        verify(_MEDIAPIPE, content, self.sha256)
        return convert(content, self.outputs)


def verify(name: str, content: bytes, sha256: str) -> None:
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(name, "what arrived does not have the pinned checksum, and was not kept")
