"""The back end for CPUs."""

import os
from types import ModuleType
from typing import Any

from salfast.errors import InputError


def library() -> ModuleType:
    """ONNX Runtime. Unless it is told before it starts, it reports its use to its makers."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    module: ModuleType = onnxruntime
    return module


def session(path: str, content: bytes, threads: int) -> Any:
    runtime = library()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads  # a stated number also keeps it from pinning threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Weights in other files would escape the checksum. None can lie in this "folder".
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    try:
        return runtime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # its errors have no common class
        raise InputError(path, f"not an ONNX net in one file ({cause(error)})") from None


def cause(error: Exception) -> str:
    return " ".join(str(error).split()).removeprefix("[ONNXRuntimeError] : ")[:300]
