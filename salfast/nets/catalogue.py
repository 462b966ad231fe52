"""The models that salfast knows: those in the package, and those fetched from their publishers."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from salfast.errors import InputError, OptionError, cause_of, writing
from salfast.io.files import AnyPath
from salfast.kernels.outputs import replacing

_SHIPPED = Path(__file__).parent / "weights"
_TIMEOUT = 60


@dataclass(frozen=True)
class Model:
    name: str
    purpose: str
    licence: str
    file: str
    size: int
    sha256: str
    source: str | None = None
    """Its place on the Hugging Face hub, at a fixed commit. None if it comes with salfast."""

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
    Model("layout", "Regions of a screen", "MIT", "layout.onnx", 0, ""),
    Model(
        "image-types",
        "Kinds of image, and embeddings",
        "MIT",
        "image_types.onnx",
        8658541,
        "29dab5480ce0514e6c3d7a06f164277f1d899cb3f0c0a65cb8fcbaef084d95fc",
    ),
    Model(
        "speaker-turns",
        "Speech and who speaks (pyannote segmentation 3.0)",
        "MIT",
        "pyannote-segmentation-3.0.onnx",
        5986908,
        "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
        "onnx-community/pyannote-segmentation-3.0/resolve/"
        "733a93b6473d019a773298e08cefa686894b1854/onnx/model.onnx",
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

    HF_ENDPOINT names a mirror of the hub. A file is kept only if its checksum is the pinned one.
    """
    names = [names] if isinstance(names, str) else names
    wanted = [_named(name) for name in names or models()]
    for model in wanted:
        if model.source and model.state(folder) != "ready":
            path = model.path(folder)
            with writing(path.parent):
                path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft, open(draft, "wb") as file:
                _download(model, file)
    return [model.path(folder) for model in wanted]


def _named(name: str) -> Model:
    if name not in models():
        raise OptionError(f"model: expected one of {', '.join(models())}, got {name!r}")
    return models()[name]


def _download(model: Model, file: IO[bytes]) -> None:
    import http.client
    import urllib.request

    url = (
        f"{(os.environ.get('HF_ENDPOINT') or 'https://huggingface.co').rstrip('/')}/{model.source}"
    )
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT) as response:
            content = response.read(model.size + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(url, f"cannot be fetched: {cause_of(error)}") from None
    if hashlib.sha256(content).hexdigest() != model.sha256:
        raise InputError(url, "what arrived does not have the pinned checksum, and was not kept")
    file.write(content)
