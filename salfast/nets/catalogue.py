"""The models that salfast knows: those in the package, and those fetched from their publishers."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from salfast.errors import InputError, OptionError, writing
from salfast.io.files import AnyPath
from salfast.kernels.outputs import replacing
from salfast.nets.sources import InWheel, OnHub, verify

_SHIPPED = Path(__file__).parent / "weights"


@dataclass(frozen=True)
class Model:
    name: str
    purpose: str
    licence: str
    file: str
    size: int
    sha256: str
    source: OnHub | InWheel | None = None
    """None if it comes with salfast."""

    def path(self, folder: AnyPath | None = None) -> Path:
        return (model_folder(folder) if self.source else _SHIPPED) / self.file

    def state(self, folder: AnyPath | None = None) -> str:
        """ "ready", "missing" or "damaged"."""
        try:
            with open(self.path(folder), "rb") as file:
                whole = hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        except OSError:
            return "missing"
        return "ready" if whole else "damaged"


_MODELS = (
    Model(
        "layout",
        "Regions of a screen",
        "MIT",
        "layout.onnx",
        3718614,
        "250543e8c348b868c17e71e0a8cd45d183cf88e9279cf6568bdc91898415e97a",
    ),
    Model(
        "image-types",
        "Kinds of image, and embeddings",
        "MIT",
        "image_types.onnx",
        9684396,
        "4c040906e81c1820983838fbe1acb7f1bdc3ec78b11a9628a85e161fba6886c7",
    ),
    Model(
        "speaker-turns",
        "Speech and who speaks (pyannote segmentation 3.0)",
        "MIT",
        "pyannote-segmentation-3.0.onnx",
        5986908,
        "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
        OnHub(
            "onnx-community/pyannote-segmentation-3.0/resolve/"
            "733a93b6473d019a773298e08cefa686894b1854/onnx/model.onnx"
        ),
    ),
    Model(
        "person-detector",
        "People in a picture (MediaPipe BlazePose)",
        "Apache-2.0",
        "mediapipe-person-detector.onnx",
        11876491,
        "2f3dc3a45fe392c3faedf90b5fb6b0a19e499e5a28b490495a4666a31b2fab20",
        InWheel(
            "mediapipe/modules/pose_detection/pose_detection.tflite",
            "9ba9dd3d42efaaba86b4ff0122b06f29c4122e756b329d89dca1e297fd8f866c",
            {"Identity": "boxes", "Identity_1": "scores"},
        ),
    ),
    Model(
        "pose",
        "Body keypoints (MediaPipe BlazePose, full)",
        "Apache-2.0",
        "mediapipe-pose.onnx",
        12444076,
        "21b2c06129f5e26f4ae41b5211ed11bc54bd011484c4066db1934fcf4594a7d8",
        InWheel(
            "mediapipe/modules/pose_landmark/pose_landmark_full.tflite",
            "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f",
            {"Identity": "points", "Identity_1": "presence", "Identity_4": "world"},
        ),
    ),
)


def models() -> dict[str, Model]:
    return {model.name: model for model in _MODELS}


def model_folder(folder: AnyPath | None = None) -> Path:
    """Where fetched models and engines lie: `folder`, SALFAST_MODELS, or the user's cache."""
    import platformdirs

    chosen = folder or os.environ.get("SALFAST_MODELS") or platformdirs.user_cache_dir("salfast")
    return Path(chosen).expanduser()


def locate(name: str, folder: AnyPath | None = None) -> Path:
    """The file of a model. This never downloads, since compute nodes are offline."""
    model = _named(name)
    if model.source and (state := model.state(folder)) != "ready":
        raise InputError(model.path(folder), f"{state}: run `salfast models fetch {name}`")
    return model.path(folder)


def fetch(names: str | Iterable[str] | None = None, folder: AnyPath | None = None) -> list[Path]:
    """Downloads the models that are not ready, by default all, and gives the files of all asked.

    A file is kept only if its checksum is the pinned one.
    """
    names = [names] if isinstance(names, str) else names
    wanted = [_named(name) for name in names or models()]
    with tempfile.TemporaryDirectory() as scratch:
        for model in wanted:
            if model.source and model.state(folder) != "ready":
                path = model.path(folder)
                with writing(path.parent):
                    path.parent.mkdir(parents=True, exist_ok=True)
                content = model.source.fetch(model.size, Path(scratch))
                verify(model.name, content, model.sha256)
                with replacing(path) as draft:
                    draft.write_bytes(content)
    return [model.path(folder) for model in wanted]


def _named(name: str) -> Model:
    if name not in models():
        raise OptionError(f"model: expected one of {', '.join(models())}, got {name!r}")
    return models()[name]
