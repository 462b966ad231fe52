"""Vectors that are close for images that are alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from salfast.io.files import AnyPath
from salfast.nets.catalogue import locate
from salfast.nets.net import Array, to_host
from salfast.nets.vision import Classes, VisionNet, check_picture

_USUAL_SIDE = 224
_AT_ONCE = 32


class EmbeddingNet(VisionNet):
    """The shipped MobileNet, or any ONNX net, whose `description` may give its "mean" and "std".

    The vector is the output named "embedding", or else the first: of a transformer's tokens the
    first one, and of a map of features the mean.
    """

    _classifies = False

    def __init__(
        self,
        path: AnyPath | None = None,
        description: Classes = None,
        *,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(
            locate("image-types") if path is None else path, description, device, threads
        )
        self.size = self._size[0] or _USUAL_SIDE, self._size[1] or _USUAL_SIDE
        """To which each image is stretched."""

    def embed(self, images: Sequence[Any]) -> NDArray[np.float32]:
        """Images of any sizes, each uint8 (h, w, 3) → (n, d) vectors of length 1."""
        if not len(images):
            raise ValueError("images: expected at least one")
        name = "embedding" if "embedding" in self.net.outputs else self.net.outputs[0]
        vectors = np.concatenate([to_host(outputs[name]) for outputs in self._outputs(images)])
        if vectors.ndim > 2:
            pixels = (1, 2) if self._channels_last else (2, 3)
            vectors = vectors[:, 0] if vectors.ndim == 3 else vectors.mean(axis=pixels)
        vectors = vectors.astype(np.float32)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))

    def _outputs(self, images: Sequence[Any]) -> list[dict[str, Array]]:
        if getattr(images, "ndim", 4) != 4:
            raise ValueError("images: expected a list of images; put a single one in a list")
        pictures = [check_picture("images", image) for image in images]
        with self.net.on_device():
            starts = range(0, len(pictures), _AT_ONCE)
            return [self._run(pictures[start : start + _AT_ONCE], self.size) for start in starts]
