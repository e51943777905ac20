"""ONNX Runtime's answer to a node test, with every help that it can be given."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import onnx
import onnxruntime
from onnx import helper, numpy_helper

from bench.node_cases import Case, Value

OLDEST_STAMP = 13


def _session(model: onnx.ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    onnxruntime.set_default_logger_severity(4)
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
    )


@functools.cache
def _newest_ir_version() -> int:
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "probe", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    while model.ir_version > 7:
        with contextlib.suppress(Exception):  # ONNX Runtime's exceptions have no other base
            _session(model)
            break
        model.ir_version -= 1
    return int(model.ir_version)


def restamped(model: onnx.ModelProto) -> Iterator[onnx.ModelProto]:
    """The model with an IR version that ONNX Runtime accepts, and then with each older opset."""
    model.ir_version = min(model.ir_version, _newest_ir_version())
    yield model
    for opset in model.opset_import:
        while opset.domain in ("", "ai.onnx") and opset.version > OLDEST_STAMP:
            opset.version -= 1
            yield model


def _numpy_lacks(port: onnx.ValueInfoProto) -> bool:
    code = port.type.tensor_type.elem_type
    return code != 0 and helper.tensor_dtype_to_np_dtype(code).type.__module__ != "numpy"


def _run_on_raw_bytes(session: Any, inputs: dict[str, Any]) -> list[Value]:
    """For bfloat16, float8, int4 and the like, which ONNX Runtime packs as ONNX's files do."""
    feeds = {}
    for name, array in inputs.items():
        tensor = numpy_helper.from_array(array)
        value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
        assert value.tensor_size_in_bytes() == len(tensor.raw_data)
        ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
        feeds[name] = value
    results: list[Value] = []
    for value in session.run_with_ort_values(None, feeds):
        data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
        tensor = onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=data)
        results.append(numpy_helper.to_array(tensor))
    return results


def outputs(case: Case, model: onnx.ModelProto) -> list[Value]:
    graph = model.graph
    inputs = case.inputs()
    session = _session(model)
    if any(map(_numpy_lacks, [*graph.input, *graph.output])):
        return _run_on_raw_bytes(session, inputs)
    return list(session.run(None, inputs))
