"""What kind of picture an image is."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from salfast.errors import InputError, OptionError
from salfast.io.files import AnyPath, stat_input
from salfast.learn import storage
from salfast.nets.catalogue import locate
from salfast.nets.embedding import EmbeddingNet
from salfast.nets.net import to_host
from salfast.nets.vision import Classes


@dataclass
class OwnTypes:
    """A linear classifier on the embedding of the shipped net."""

    classes: list[str]
    weights: NDArray[np.float32]
    """(classes, embedding), for embeddings of length 1."""
    bias: NDArray[np.float32]
    net: str
    """The checksum of the net."""
    examples: list[int]
    """How many each class had."""
    recall: list[float]
    """Of each class, by cross-validation."""

    def save(self, path: AnyPath) -> None:
        storage.save(self, path, {})

    @classmethod
    def load(cls, path: AnyPath) -> "OwnTypes":
        stat_input(path)
        return storage.load(cls, path, {})


class ImageTypeNet(EmbeddingNet):
    """The net that comes with salfast; or what `teach` made, or its file; or any ONNX classifier.

    Ours tells infographic, indoor_photo, map, outdoor_photo, technical_drawing and
    information_visualisation apart.
    """

    _classifies = True

    def __init__(
        self,
        path: AnyPath | OwnTypes | None = None,
        classes: Classes = None,
        *,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        name = "the image types" if isinstance(path, OwnTypes | None) else os.fspath(path)
        if not isinstance(path, OwnTypes | None) and name.lower().endswith(".npz"):
            path = OwnTypes.load(path)
        self._own = own = path if isinstance(path, OwnTypes) else None
        if own and classes is not None:
            raise OptionError(f"{name} has its own classes: give no class list")
        file = locate("image-types") if isinstance(path, OwnTypes | None) else path
        super().__init__(file, own.classes if own else classes, device=device, threads=threads)
        if own:
            if own.net != self.net.checksum:
                raise InputError(name, "taught on another version of the net: teach it again")
            content = own.weights.tobytes() + own.bias.tobytes()
            self.settings["taught"] = hashlib.sha256(content).hexdigest()

    def predict(self, images: Sequence[Any]) -> list[str]:
        """The likeliest class of each RGB image."""
        return [self.classes[index] for index in self.predict_proba(images).argmax(axis=1)]

    def predict_proba(self, images: Sequence[Any]) -> NDArray[np.float32]:
        """Images of any sizes, each uint8 (h, w, 3) → (n, classes) probabilities."""
        if self._own and len(images):
            return _softmax(self.embed(images) @ self._own.weights.T + self._own.bias)
        parts = [to_host(self._scores(outputs, 2)) for outputs in self._outputs(images)]
        scores = np.concatenate(parts or [np.empty((0, len(self.classes)))]).astype(np.float32)
        # Some nets end in a softmax of their own.
        done = (scores >= 0).all(axis=1) & (abs(scores.sum(axis=1) - 1) < 2e-3)
        return scores if done.all() else _softmax(scores)


def _softmax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    raised = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True), np.float32)
