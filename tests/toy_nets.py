"""ONNX nets whose answers can be worked out by hand: they name the nearest of some colours."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

REGIONS = {
    "background": (255, 255, 255),
    "heading": (0, 0, 255),
    "menu": (0, 255, 255),
    "list": (255, 0, 255),
    "text": (128, 128, 128),
    "image": (190, 130, 0),
}
TYPES = {"red": (255, 60, 0), "green": (120, 200, 0)}


def nearest(
    path, colours, *, pool=None, shape=("n", 3, "h", "w"), softmax=False, bytes_in=False, **metadata
):
    """Scores for each cell of `pool` pixels, or without `pool` for the whole picture."""
    centres = np.array(list(colours.values()), np.float32) / 255
    weights = {
        "w": 200 * centres[:, :, None, None] / (255 if bytes_in else 1),
        "b": -100 * (centres**2).sum(axis=1),
    }
    last = shape[1] != 3
    steps = [("Cast", [], {"to": TensorProto.FLOAT})] * bytes_in
    steps += [("Transpose", [], {"perm": [0, 3, 1, 2]})] * last
    if pool:
        steps += [("AveragePool", [], {"kernel_shape": [pool] * 2, "strides": [pool] * 2})]
        steps += [("Conv", ["w", "b"], {})] + [("Transpose", [], {"perm": [0, 2, 3, 1]})] * last
    else:
        steps += [("GlobalAveragePool", [], {}), ("Conv", ["w", "b"], {}), ("Flatten", [], {})]
        steps += [("Softmax", [], {})] * softmax
    graph = helper.make_graph(
        [
            helper.make_node(op, [f"v{i}", *more], [f"v{i + 1}"], **a)
            for i, (op, more, a) in enumerate(steps)
        ],
        "nearest",
        [
            helper.make_tensor_value_info(
                "v0", TensorProto.UINT8 if bytes_in else TensorProto.FLOAT, shape
            )
        ],
        [helper.make_tensor_value_info(f"v{len(steps)}", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path


def both(folder):
    """The options of `screen` for a pair of toy nets, which see 320x192 in cells of 4."""
    return {
        "layout_net": nearest(
            folder / "layout.onnx", REGIONS, pool=4, classes=[*REGIONS], area=320 * 192
        ),
        "type_net": nearest(folder / "types.onnx", TYPES, shape=("n", 3, 8, 8), classes=[*TYPES]),
    }


def page(*boxes, shape=(192, 320)):
    """A picture with boxes of (left, top, right, bottom, region or type)."""
    rgb = np.full((*shape, 3), 255, np.uint8)
    for left, top, right, bottom, name in boxes:
        rgb[top:bottom, left:right] = (REGIONS | TYPES)[name]
    return rgb
