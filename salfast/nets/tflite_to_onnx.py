"""Turns MediaPipe's pose nets into ONNX. It knows the operators of those two files and no more."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import tflite
from numpy.typing import NDArray
from onnx import helper, numpy_helper

_TYPES = {
    tflite.TensorType.FLOAT32: "<f4",
    tflite.TensorType.FLOAT16: "<f2",
    tflite.TensorType.INT32: "<i4",
}
_INDICES = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}


def convert(content: bytes, outputs: dict[str, str]) -> bytes:
    """A net from (n, 3, h, w) "pixels" to the given outputs, renamed. The rest is left out."""
    model = tflite.Model.GetRootAsModel(content, 0)
    source = model.Subgraphs(0)
    graph = _Graph(model)
    operators = [source.Operators(i) for i in range(source.OperatorsLength())]
    wanted = {
        int(index): outputs[name]
        for index in source.OutputsAsNumpy()
        if (name := source.Tensors(index).Name().decode()) in outputs
    }
    needed, kept = set(wanted), []
    for operator in reversed(operators):
        if operator.Outputs(0) in needed:
            needed.update(operator.InputsAsNumpy().tolist())
            kept.append(operator)
    graph.names[source.Inputs(0)] = "pixels"
    for operator in reversed(kept):
        graph.translate(operator)
    for index, name in wanted.items():
        graph.nodes.append(helper.make_node("Identity", [graph.names[index]], [name]))

    def described(name: str, shape: Sequence[int]) -> Any:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", *shape[1:]])

    _, height, width, channels = graph.shape(source.Inputs(0))
    whole = helper.make_graph(
        graph.nodes,
        "converted",
        [described("pixels", [1, channels, height, width])],
        [described(name, graph.shape(index)) for index, name in wanted.items()],
        graph.weights,
    )
    converted = helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(converted.SerializeToString(deterministic=True))


class _Graph:
    """TFLite has channels last. Here they come first, until a tensor is reshaped."""

    def __init__(self, model: Any) -> None:
        self._model, self._tensor = model, model.Subgraphs(0).Tensors
        self._constants: dict[int, NDArray[Any]] = {}
        self.names: dict[int, str] = {}
        self.nodes: list[Any] = []
        self.weights: list[Any] = []

    def shape(self, index: int) -> list[int]:
        return list(self._tensor(index).ShapeAsNumpy().tolist())

    def translate(self, operator: Any) -> None:
        kind = tflite.opcode2name(self._model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())
        inputs, output = operator.InputsAsNumpy().tolist(), operator.Outputs(0)
        if kind in ("DEQUANTIZE", "DENSIFY"):
            self._constants[output] = self._constant(inputs[0]).astype(np.float32)
            return

        def options(table: Any) -> Any:
            return _opened(table, operator.BuiltinOptions())

        x, shape, given = self.names[inputs[0]], self.shape(output), None
        if kind in ("CONV_2D", "DEPTHWISE_CONV_2D"):
            plain = kind == "CONV_2D"
            given = options(tflite.Conv2DOptions if plain else tflite.DepthwiseConv2DOptions)
            kernel = self._constant(inputs[1]).transpose((0, 3, 1, 2) if plain else (3, 0, 1, 2))
            window = self._window(inputs[0], output, kernel.shape[2:], given)
            y = self._add(
                "Conv",
                x,
                kernel,
                self._constant(inputs[2]),
                group=1 if plain else shape[3],
                **window,
            )
        elif kind == "MAX_POOL_2D":
            given = options(tflite.Pool2DOptions)
            size = given.FilterHeight(), given.FilterWidth()
            y = self._add("MaxPool", x, **self._window(inputs[0], output, size, given))
        elif kind == "ADD":
            given, y = options(tflite.AddOptions), self._add("Add", x, self.names[inputs[1]])
        elif kind == "PAD":
            y = self._add(
                "Pad", x, self._constant(inputs[1])[[0, 3, 1, 2]].T.ravel().astype(np.int64)
            )
        elif kind == "RESIZE_BILINEAR" and options(tflite.ResizeBilinearOptions).HalfPixelCenters():
            scales = np.divide(shape, self.shape(inputs[0]))[[0, 3, 1, 2]].astype(np.float32)
            y = self._add("Resize", x, "", scales, mode="linear")
        elif kind == "DEPTH_TO_SPACE":
            y = self._add("DepthToSpace", x, blocksize=shape[1] // self.shape(inputs[0])[1])
        elif kind == "RESHAPE":
            last = self._add("Transpose", x, perm=[0, 2, 3, 1])
            y = self._add("Reshape", last, np.array([-1, *shape[1:]], np.int64))
        elif kind == "CONCATENATION" and len(shape) == 3:
            axis = options(tflite.ConcatenationOptions).Axis()
            y = self._add("Concat", *(self.names[i] for i in inputs), axis=axis)
        elif kind == "LOGISTIC":
            y = self._add("Sigmoid", x)
        else:
            raise NotImplementedError(kind)
        if activation := given and given.FusedActivationFunction():
            kinds = tflite.ActivationFunctionType
            top = {kinds.RELU: None, kinds.RELU6: 6}[activation]
            y = (
                self._add("Clip", y, *(np.array(v, np.float32) for v in (0, top)))
                if top
                else self._add("Relu", y)
            )
        self.names[output] = y

    def _window(self, source: int, target: int, size: Sequence[int], given: Any) -> dict[str, Any]:
        strides = np.array([given.StrideH(), given.StrideW()])
        reach = (np.array(self.shape(target)[1:3]) - 1) * strides + size
        padding = (reach - self.shape(source)[1:3]).clip(0)
        pads = [*(padding // 2).tolist(), *(padding - padding // 2).tolist()]
        return {"kernel_shape": list(size), "strides": strides.tolist(), "pads": pads}

    def _add(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for value in inputs:
            names.append(value if isinstance(value, str) else f"w{len(self.weights)}")
            if not isinstance(value, str):
                self.weights.append(numpy_helper.from_array(value, names[-1]))
        self.nodes.append(helper.make_node(kind, names, [f"t{len(self.nodes)}"], **attributes))
        return f"t{len(self.nodes) - 1}"

    def _constant(self, index: int) -> NDArray[Any]:
        if index in self._constants:
            return self._constants[index]
        tensor, shape = self._tensor(index), self.shape(index)
        values = self._model.Buffers(tensor.Buffer()).DataAsNumpy().view(_TYPES[tensor.Type()])
        if sparsity := tensor.Sparsity():  # compressed rows, along the last axis
            last = sparsity.DimMetadata(len(shape) - 1)
            starts = _opened(_INDICES[last.ArraySegmentsType()], last.ArraySegments())
            columns = _opened(_INDICES[last.ArrayIndicesType()], last.ArrayIndices())
            counts = np.diff(starts.ValuesAsNumpy().astype(np.int64))
            dense = np.zeros((len(counts), shape[-1]), values.dtype)
            dense[np.arange(len(counts)).repeat(counts), columns.ValuesAsNumpy()] = values
            values = dense
        return np.asarray(values.reshape(shape))


def _opened(kind: Any, table: Any) -> Any:
    found = kind()
    found.Init(table.Bytes, table.Pos)
    return found
