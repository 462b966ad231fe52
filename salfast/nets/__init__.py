"""Neural nets from ONNX files: on TensorRT for a GPU, and on ONNX Runtime otherwise."""

from typing import TYPE_CHECKING

from salfast._lazy import on_first_use

__all__ = [
    "EmbeddingNet",
    "ImageTypeNet",
    "Layout",
    "LayoutNet",
    "Net",
    "PersonDetector",
    "Pose",
    "PoseNet",
    "SpeakerNet",
    "fetch",
    "models",
    "teach",
]

if TYPE_CHECKING:
    from salfast.nets.catalogue import fetch, models
    from salfast.nets.embedding import EmbeddingNet
    from salfast.nets.image_types import ImageTypeNet
    from salfast.nets.layout import Layout, LayoutNet
    from salfast.nets.net import Net
    from salfast.nets.pose import PersonDetector, Pose, PoseNet
    from salfast.nets.speech import SpeakerNet
    from salfast.nets.teaching import teach
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "catalogue": ["fetch", "models"],
            "embedding": ["EmbeddingNet"],
            "image_types": ["ImageTypeNet"],
            "layout": ["Layout", "LayoutNet"],
            "net": ["Net"],
            "pose": ["PersonDetector", "Pose", "PoseNet"],
            "speech": ["SpeakerNet"],
            "teaching": ["teach"],
        },
    )
