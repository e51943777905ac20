"""Whatever an operator says that it reads, streaming it must give what a whole run gives."""

import ctypes
import itertools

import numpy as np
import onnx
import pytest

import capi
from bench import node_cases
from test_api_models import named, run_one, session_of
from typed_models import TypedCase


class TensorInfo(capi.Struct):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


class StreamInfo(capi.Struct):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("axis", ctypes.c_size_t),
        ("length", ctypes.c_int64),
        ("is_incremental", ctypes.c_bool),
    )


def taken(tensor):
    info = TensorInfo()
    capi.call("linnet_tensor_get_info", tensor, info)
    values = np.empty(info.shape[: info.rank], np.float32)
    capi.call("linnet_tensor_read_floats", tensor, values, values.size)
    capi.call("linnet_tensor_destroy", tensor)
    return values


def variants(case):
    """The model with each axis of its first input as time, and its other inputs fixed or not."""
    arrays = list(case.inputs().values())
    if not arrays or not all(
        isinstance(one, np.ndarray) and one.dtype.kind in "fiub" for one in arrays
    ):
        return
    for axis, all_fixed in itertools.product(range(arrays[0].ndim), {False, len(arrays) > 1}):
        model = case.model()
        model.graph.output[0].type.tensor_type.ClearField("shape")
        inputs = {}
        for port, array in zip(list(model.graph.input), arrays, strict=True):
            if inputs and (all_fixed or (array.dtype == np.int64 and array.ndim <= 1)):
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, port.name))
                model.graph.input.remove(port)
                continue
            inputs[port.name] = np.array(array, order="C")
            sizes = port.type.tensor_type.shape.dim
            if len(sizes) == arrays[0].ndim and array.shape[axis] == arrays[0].shape[axis]:
                sizes[axis].dim_param = "time"
        yield model, inputs


def compare(model, inputs):
    """Whether it streams in pieces; raises if those are wrong."""
    try:
        session = session_of(model)
        whole = taken(run_one(session, inputs, model.graph.output[0].name.encode()))
    except capi.Error:
        return False  # the changes made it invalid, or its output is no tensor of numbers
    info = StreamInfo()
    for sizes in ([1], [2, 3]):
        capi.call("linnet_session_start_stream", session, *named(inputs), info)
        reads = (
            capi.make("linnet_session_read_stream", session, n) for n in itertools.cycle(sizes)
        )
        pieces = [taken(piece) for piece in itertools.takewhile(bool, reads)]
        if whole.ndim > 0 and whole.size > 0:
            scale = np.abs(whole[np.isfinite(whole)]).max(initial=0)
            np.testing.assert_allclose(np.concatenate(pieces, info.axis), whole, atol=1e-5 * scale)
    capi.call("linnet_session_destroy", session)
    return info.is_incremental


def one_for_each_operator(cases):
    return list({case.operators[0]: case for case in cases if len(case.operators) == 1}.values())


@pytest.mark.parametrize(
    ("choose", "least"),
    [(one_for_each_operator, 250), pytest.param(list, 2500, marks=pytest.mark.full)],
    ids=["few", "all"],
)
def test_onnxs_node_tests_stream_along_every_axis(choose, least):
    wrong, streamed = [], 0
    for case in choose(node_cases.all_cases()):
        for model, inputs in variants(case):
            try:
                streamed += compare(model, inputs)
            except (AssertionError, capi.Error) as error:
                wrong.append(f"{case.name}: {error}")
    assert wrong == []
    assert streamed > least


@pytest.mark.parametrize("width", [(), (5,)], ids=["signal", "image"])
def test_integer_layers_stream(width):
    def rounded(reals):
        parameters = np.float32(0.05), np.int8(-9)
        return c("DequantizeLinear", c("QuantizeLinear", reals, *parameters), *parameters)

    def conv(x, **attributes):
        codes = c.codes(np.int8, 6, 6, 3, *(1 for _ in width))
        return rounded(c("Conv", x, c("DequantizeLinear", codes, np.float32(0.004)), **attributes))

    c = TypedCase()
    same = [1, 0] * 2 if width else [1, 1]
    x = conv(rounded(c.input(1, 6, "n", *width)), strides=[2, *(1 for _ in width)])
    x = rounded(c("Add", x, conv(rounded(c("LeakyRelu", x)), pads=same)))
    assert compare(c.model([conv(x, pads=same)]), c.inputs_for(61))
