"""The narrow types, half precision and strings: in files, through casts, and in whole graphs."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import linnet, relative_l2, run_model
from typed_models import (
    TypedCase,
    assert_identical,
    dtype_of,
    input_files,
    onnx_runtime,
    run_typed,
    texts,
)

FLOAT_BITS = {
    "FLOAT16": 16,
    "BFLOAT16": 16,
    "FLOAT8E4M3FN": 8,
    "FLOAT8E4M3FNUZ": 8,
    "FLOAT8E5M2": 8,
    "FLOAT8E5M2FNUZ": 8,
    "FLOAT8E8M0": 8,
    "FLOAT6E2M3": 6,
    "FLOAT6E3M2": 6,
    "FLOAT4E2M1": 4,
}
BITS = {**FLOAT_BITS, "INT4": 4, "UINT4": 4, "INT2": 2, "UINT2": 2}

pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in cast:RuntimeWarning")


def every_value(name):
    bits = BITS[name]
    return np.arange(2**bits, dtype=np.uint16 if bits == 16 else np.uint8).view(dtype_of(name))


@pytest.mark.parametrize("name", BITS)
def test_every_value_widens_exactly(name):
    c = TypedCase(28)
    values = every_value(name)
    outputs = [c("Cast", c.given(values), to=to) for to in (TensorProto.FLOAT, TensorProto.DOUBLE)]
    c.compare(outputs, reference=lambda *_: [values.astype(np.float32), values.astype(np.float64)])


@pytest.mark.parametrize("name", [name for name in FLOAT_BITS if name != "FLOAT8E8M0"])
def test_narrowing_rounds_to_the_nearest_even(name):
    exact = every_value(name).astype(np.float64)
    exact = np.unique(exact[np.isfinite(exact)])
    middles = ((exact[1:] + exact[:-1]) / 2).astype(np.float32)
    beside = [np.nextafter(middles, np.float32(end)) for end in (-np.inf, np.inf)]
    beyond = exact[-1] * np.array([1.0001, 1.001, 1.01, 1.05, 1.1, 2, np.inf, -1.05, -np.inf])
    values = np.concatenate([exact, middles, *beside, beyond]).astype(np.float32)
    c = TypedCase(28)
    to = getattr(TensorProto, name)
    outputs = [c("Cast", c.given(x), to=to, saturate=0) for x in (values, values.astype(float))]
    c.compare(outputs, reference=lambda *_: [values.astype(dtype_of(name))] * 2)


def test_a_double_is_rounded_once():
    values = np.array(
        [1 + 2**-11 + 2**-40, 1 + 3 * 2**-11 - 2**-40, 2**-25 + 2**-70, 1e300, 1e-300]
    )
    c = TypedCase()
    output = c("Cast", c.given(values), to=TensorProto.FLOAT16)
    c.compare([output], reference=lambda *_: [values.astype(np.float16)])


@pytest.mark.parametrize(
    ("mode", "saturate", "expected"),
    [
        ("up", 1, [2**-127, 1, 2, 2, 4, 2**127]),
        ("down", 1, [2**-127, 1, 1, 1, 2, 2**127]),
        ("nearest", 0, [np.nan, 1, 1, 2, 4, np.nan]),
    ],
)
def test_rounding_to_a_power_of_two(mode, saturate, expected):
    c = TypedCase(24)
    x = c.given(np.float32([0, 1, 1.25, 1.5, 3.5, np.inf]))
    powers = c("Cast", x, to=TensorProto.FLOAT8E8M0, round_mode=mode, saturate=saturate)
    c.compare([powers], reference=lambda *_: [np.float32(expected).astype(dtype_of("FLOAT8E8M0"))])


@pytest.mark.parametrize("storage", ["typed", "raw", "external"])
@pytest.mark.parametrize("name", BITS)
def test_initializers_in_every_encoding(name, storage, tmp_path):
    values = np.resize(every_value(name)[:120], (5, 15))  # an odd number ends inside a byte
    tensor = numpy_helper.from_array(values, "w")
    if storage == "typed":
        tensor = helper.make_tensor("w", tensor.data_type, values.shape, values.ravel())
        values = numpy_helper.to_array(tensor)
    c = TypedCase(28)
    c.constants.append(tensor)
    model = c.model([c("Transpose", "w")])
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=storage == "external", size_threshold=0)
    linnet("run", path, "--output", f"v0_0={tmp_path / 'y.pb'}")
    assert_identical(numpy_helper.to_array(onnx.load_tensor(tmp_path / "y.pb")), values.T)


def test_a_packed_tensor_of_the_wrong_length():
    c = TypedCase()
    c.constants.append(TensorProto(name="w", data_type=TensorProto.INT4, dims=[5], raw_data=b"ab"))
    assert "it holds 2 bytes, but int4[5] takes 3" in c.refusal(c("Identity", "w"))


@pytest.mark.parametrize("name", ["INT4", "FLOAT8E5M2", "STRING"])
@pytest.mark.parametrize("op", ["Add", "Less", "MatMul", "Exp", "ReduceSum", "ReduceMax"])
def test_arithmetic_refuses_what_only_stores(op, name):
    c = TypedCase()
    x = c.given(texts("a", "b") if name == "STRING" else every_value(name))
    message = c.refusal(c(op, *[x] * (2 if op in ("Add", "Less", "MatMul") else 1)))
    assert f"is {name.lower()}, but must be" in message


def test_bit_cast_of_narrow_types():
    c = TypedCase(26)
    codes = every_value("INT4")
    x = c.given(codes)
    names = ["UINT4", "FLOAT4E2M1"]
    outputs = [c("BitCast", x, to=getattr(TensorProto, name)) for name in names]
    outputs.append(c("BitCast", outputs[0], to=TensorProto.INT4))
    c.compare(outputs, reference=lambda *_: [*map(every_value, names), codes])
    assert "cannot be read as int8" in c.refusal(c("BitCast", x, to=TensorProto.INT8))


def test_casts_of_strings():
    c = TypedCase()
    numbers = [
        np.float32([0, -1.5, 314.15926, 1e-5, 1e20, np.nan, np.inf, -np.inf]),
        np.int64([0, -7, 2**63 - 1]),
        np.uint64([2**64 - 1]),
        np.array([True, False]),
    ]
    outputs = [c("Cast", c.given(x), to=TensorProto.STRING) for x in numbers]
    reals = c.given(texts("1", " -2.5", "+1E8", "1e-5", "+INF", "-inf", "NaN"))
    outputs += [c("Cast", reals, to=to) for to in (TensorProto.FLOAT, TensorProto.DOUBLE)]
    whole = c.given(texts("9007199254740993", "-3", "100.5"))
    c.compare([*outputs, c("Cast", whole, to=TensorProto.INT64)])
    words = c("Cast", c.given(texts("1", "one")), to=TensorProto.FLOAT)
    assert "the string 'one' is not a number" in c.refusal(words)


def test_strings_move_like_numbers():
    c = TypedCase()
    x = c.input("n", 2, dtype=object, make=lambda n: texts(*"aé日 bc\n "[: 2 * n]).reshape(n, 2))
    joined = c("Concat", x, texts("long " * 20000, "").reshape(1, 2), axis=0)
    outputs = [
        c("Transpose", joined),
        c("Gather", joined, [-1, 0], axis=1),
        c("Expand", x, [2, 1, 2]),
        c("Where", c("Equal", joined, texts("a")), texts("yes"), joined),
        c("Constant", value_strings=["p", "q"]),
    ]
    c.compare(outputs, lengths=(0, 1, 4))


@pytest.mark.parametrize("dtype", ["<U4", ">U9", "S12"])
def test_strings_from_npy(dtype):
    words = np.array([["", "né"], ["日本語", "𝄞x"]])
    stored = np.char.encode(words) if dtype == "S12" else words
    c = TypedCase()
    model = c.model([c("Equal", c.given(words.astype(object)), words.astype(object))])
    assert run_model(model, {"x0": np.asfortranarray(stored.astype(dtype))})[0].all()


def half_network(c, storage, dtype, gain):
    """Its numbers are exact in `storage`, and it computes in `dtype`."""

    def weights(*shape, scale=1.0):
        exact = (c.weights(*shape) * scale).astype(storage)
        return exact.astype(dtype)

    x = c.input("n", 4, 6, 6, dtype=dtype, make=lambda n: weights(n, 4, 6, 6))
    y = c("Relu", c("Conv", x, weights(8, 4, 3, 3, scale=gain), pads=[1] * 4))
    y = c("MatMul", c("Reshape", y, [0, 8, 36]), weights(36, 16, scale=1 / gain))
    y = c("LayerNormalization", c("Add", y, weights(16)), weights(16), weights(16))
    return c("Softmax", y)


@pytest.mark.parametrize(("name", "gain"), [("FLOAT16", 1), ("BFLOAT16", 1), ("BFLOAT16", 1e20)])
def test_half_precision_graphs(name, gain, tmp_path):
    def build(dtype):
        c = TypedCase(22)
        return c.model([half_network(c, dtype_of(name), dtype, gain)]), c.inputs_for(3)

    (expected,) = onnx_runtime(*build(np.float32))
    model, inputs = build(dtype_of(name))
    step = 2.0 ** {"FLOAT16": -11, "BFLOAT16": -8}[name]
    for device, roundings in [("reference", 4), ("cpu", 1)]:
        (actual,) = run_typed(model, inputs, "--device", device)
        assert actual.dtype == dtype_of(name)
        assert relative_l2(actual, expected) < roundings * step
    path = input_files(model, inputs, tmp_path)[0]
    nodes = linnet("inspect", path, "--optimized").stdout
    assert nodes.count("Cast") == 2


def test_roundings_that_the_model_asks_for_are_kept():
    c = TypedCase(26)
    values = np.float32([1 + 2**-12, 1e5, 0.1, 3])
    halves = c("Cast", c.given(values), to=TensorProto.FLOAT16)
    tenths = c("Mul", c.given(np.float16([1, 3, 7])), np.float16(0.1))
    outputs = [
        c("Cast", halves, to=TensorProto.FLOAT),
        c("Cast", c("Neg", halves), to=TensorProto.FLOAT),
        c("Equal", tenths, np.float16([1, 3, 7]) * np.float16(0.1)),
        c("BitCast", tenths, to=TensorProto.UINT16),
    ]
    rounded = values.astype(np.float16).astype(np.float32)
    bits = (np.float16([1, 3, 7]) * np.float16(0.1)).view(np.uint16)
    c.compare(outputs, reference=lambda *_: [rounded, -rounded, np.ones(3, bool), bits])
