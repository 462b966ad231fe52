"""Write a PyTorch module as the single ONNX file that salfast ships."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch

OPSET = 17  # every TensorRT since 8.6 parses it


def export(module, example, path, *, inputs, outputs, metadata, half=False, tolerance=1e-3):
    """Write `module` to `path`, once ONNX Runtime agrees with it on `example`.

    `example` is the one input tensor. `inputs` and `outputs` map each name to its dynamic axes,
    as in ``{"pixels": {0: "n"}}``, and `metadata` maps strings to strings. `half` stores the
    weights in 16 bits, which halves the file; the graph still computes in 32.
    """
    path = Path(path)
    draft = path.with_suffix(".draft")  # so that nobody reads a file that is half written
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # The tracing exporter writes plain operators, and neither paths nor stack traces.
        torch.onnx.export(
            module.eval(),
            (example,),
            draft,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=inputs | outputs,
            opset_version=OPSET,
            dynamo=False,
        )
        model = onnx.load(draft, format="protobuf")
        if half:
            _store_half(model.graph)
        onnx.helper.strip_doc_string(model)
        onnx.helper.set_model_props(model, metadata)
        onnx.checker.check_model(model, full_check=True)
        draft.write_bytes(model.SerializeToString())
        _compare(module, example, draft, next(iter(inputs.items())), tolerance)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _store_half(graph):
    """Put a Cast after each large weight. Runtimes fold it away as they load the file."""
    for weight in graph.initializer:
        values, name = onnx.numpy_helper.to_array(weight), weight.name
        if values.dtype == np.float32 and values.size >= 10_000:  # small ones are not worth it
            weight.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)


def _compare(module, example, path, named_axes, tolerance):
    """Run both on the example, and again with each dynamic axis doubled."""
    name, axes = named_axes
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    doubled = example.repeat([2 if axis in axes else 1 for axis in range(example.ndim)])
    for tensor in (example, doubled):
        with torch.no_grad():
            expected = module(tensor)
        expected = [expected] if torch.is_tensor(expected) else expected
        found = session.run(None, {name: tensor.contiguous().numpy()})
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs.numpy(), rtol=tolerance, atol=tolerance)
