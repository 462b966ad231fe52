"""What `salfast doctor` reports."""

import platform
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import av
import numpy as np

from salfast import kernels
from salfast.io import video
from salfast.kernels import device, selfcheck
from salfast.nets import selfcheck as nets


def examine() -> dict[str, Any]:
    """The state of this installation. Under "problems", each back end has None or what is wrong."""
    problems: dict[str, str | None] = {}
    gpus = [] if device.missing() else [f"cuda:{n}" for n in range(len(device.gpu_names()))]
    for name in (*kernels.available_isas(), *gpus):
        try:
            wrong = selfcheck.failing_kernels(*((kernels.isa(), name) if name in gpus else (name,)))
            problems[name] = f"wrong results from {', '.join(wrong)}" if wrong else None
        except Exception as error:
            problems[name] = f"failed: {error}"
    try:
        problems["decoding"] = None if _decodes() else "a test recording came back changed"
    except Exception as error:
        problems["decoding"] = f"failed: {error}"
    for where in ["cpu", *_with_tensor_rt()]:
        label = "nets" if where == "cpu" else f"nets on {where}"
        try:
            problems[label] = nets.problem(where)
        except Exception as error:
            problems[label] = f"failed: {error}"
    return {
        "versions": {
            **video.VERSIONS,
            "ONNX Runtime": metadata.version("onnxruntime"),
            "Python": platform.python_version(),
            "NumPy": np.__version__,
        },
        "isa": kernels.isa(),
        "available_isas": kernels.available_isas(),
        "threads": kernels.default_threads(),
        "decoders": video.decoders(),
        "gpu": kernels.gpu_status(),
        "tensorrt": _tensor_rt_version(),
        "problems": problems,
        "healthy": not any(problems.values()),
    }


def _tensor_rt_version() -> str | None:
    try:
        return metadata.version("tensorrt")
    except metadata.PackageNotFoundError:
        return None


def _with_tensor_rt() -> list[str]:
    usable = _tensor_rt_version() and not device.missing(kernels=False)
    return [f"cuda:{n}" for n in range(len(device.gpu_names()))] if usable else []


def _decodes() -> bool:
    """Whether ten grey frames come back with their times and shades."""
    shades = list(range(20, 220, 20))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "check.mp4")
        with av.open(path, "w") as container:
            stream = container.add_stream("mpeg4", rate=10, width=64, height=48)
            for shade in shades:
                pixels = np.full((48, 64, 3), shade, np.uint8)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            container.mux(stream.encode())
        times, means = zip(*((t, rgb.mean()) for t, rgb in video.read_frames(path)), strict=True)
    return bool(np.allclose(times, np.arange(10) / 10) and np.allclose(means, shades, atol=4))
