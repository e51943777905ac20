"""Views, conversions and arithmetic of the C API, against NumPy and ONNX's reference."""

import ctypes
import itertools
import math

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import capi

F16, BF16, F32, F64 = np.float16, ml_dtypes.bfloat16, np.float32, np.float64
I4, U4, F8 = ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn
INTEGERS = [
    ml_dtypes.int2,
    I4,
    U4,
    np.int8,
    np.uint8,
    np.int16,
    np.int32,
    np.uint32,
    np.int64,
    np.uint64,
]
FLOATS = [ml_dtypes.float4_e2m1fn, ml_dtypes.float6_e2m3fn, F8, F16, BF16, F32, F64]
TYPES = [*INTEGERS, *FLOATS, np.bool_]

# Two operands, and their result.
PAIRS = [
    (F32, F32, F32),
    (F16, F16, F16),
    (BF16, BF16, BF16),
    (F64, F32, F64),
    (F16, BF16, F32),
    (I4, F16, F16),
    (F32, np.int8, F32),
    (F8, F8, F32),
    (np.int8, np.int8, np.int32),
    (np.uint8, I4, np.int32),
    (I4, I4, np.int32),
    (np.bool_, np.int16, np.int32),
    (np.int32, np.int64, np.int64),
    (np.uint32, np.int8, np.int64),
    (np.uint64, np.uint8, np.uint64),
    (np.uint64, np.int8, F64),
]


class Info(capi.Struct):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("element_count", ctypes.c_size_t),
        ("data", ctypes.c_void_p),
        ("byte_count", ctypes.c_size_t),
        ("dtype", ctypes.c_int),
        ("first_bit", ctypes.c_uint16),
        ("is_dense", ctypes.c_bool),
        ("is_read_only", ctypes.c_bool),
    )


class NamedTensor(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("tensor", ctypes.c_void_p))


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def packed(array):
    return numpy_helper.from_array(np.asarray(array, order="C")).raw_data


def sizes(values):
    return np.array(values, np.int64), len(values)


class Tensor:
    def __init__(self, function, *args):
        self._as_parameter_ = None
        self._as_parameter_ = ctypes.c_void_p(capi.make(f"linnet_tensor_{function}", *args))

    def __del__(self):
        capi.call("linnet_tensor_destroy", self._as_parameter_)

    @staticmethod
    def of(array):
        data = packed(array)
        return Tensor(
            "create_from", code_of(array.dtype), *sizes(array.shape), data, len(data), None
        )

    def info(self):
        info = Info()
        capi.call("linnet_tensor_get_info", self, info)
        return info

    def numpy(self):
        info = self.info()
        data = ctypes.create_string_buffer(
            math.ceil(info.element_count * capi.function("linnet_dtype_bits")(info.dtype) / 8)
        )
        capi.call("linnet_tensor_read", self, info.dtype, data, len(data))
        proto = TensorProto(data_type=info.dtype, dims=info.shape[: info.rank], raw_data=data.raw)
        return numpy_helper.to_array(proto)


def random_array(rng, shape, dtype):
    if dtype in FLOATS:
        return np.asarray(2 * rng.standard_normal(shape)).astype(dtype)
    if dtype is np.bool_:
        return np.asarray(rng.random(shape) < 0.5)
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(
        rng.integers(max(limits.min, -3000), min(limits.max, 3000) + 1, shape)
    ).astype(dtype)


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert packed(actual) == packed(expected), f"{actual} is not {expected}"


def assert_close(actual, exact, dtype, size=0):
    """Within a rounding to `dtype`, and a few in float32 of numbers as large as `size`."""
    assert (actual.dtype, actual.shape) == (np.dtype(dtype), exact.shape)
    if dtype not in FLOATS:
        np.testing.assert_array_equal(actual.astype(F64), exact)
        return
    computing = 4 * np.finfo(F64 if dtype is F64 else F32).eps
    limits = ml_dtypes.finfo(dtype)
    rtol, atol = (
        float(limits.eps) / 2 + computing,
        computing * size + float(limits.smallest_subnormal),
    )
    np.testing.assert_allclose(actual.astype(F64), exact, rtol=rtol, atol=atol)


def random_view(rng, tensor, array):
    """A few slices and transposes of both."""
    for _ in range(rng.integers(1, 4)):
        if rng.random() < 0.3:
            order = rng.permutation(array.ndim)
            tensor, array = Tensor("transpose", tensor, *sizes(order)), array.transpose(order)
            continue
        axis, step = int(rng.integers(array.ndim)), int(rng.integers(1, 4))
        start, end = sorted(rng.choice(array.shape[axis] + 1, 2, replace=False).tolist())
        tensor = Tensor("slice", tensor, axis, start, end, step)
        array = array[(slice(None),) * axis + (slice(start, end, step),)]
    return tensor, array


@pytest.mark.parametrize("dtype", TYPES)
def test_views_read_and_write_what_numpys_do(dtype):
    rng = np.random.default_rng(1)
    for shape in [(5, 7, 3), (4, 1, 6, 5), (3, 1500)] * 8:
        whole = random_array(rng, shape, dtype)
        tensor = Tensor.of(whole)
        view, part = random_view(rng, tensor, whole)
        assert view.info().is_dense == part.flags.c_contiguous
        assert_same(view.numpy(), part)
        assert_same(Tensor("copy", view).numpy(), part)
        assert_same(Tensor("convert", view, code_of(F64)).numpy(), part.astype(F64))

        part[...] = random_array(rng, part.shape, dtype)
        capi.call("linnet_tensor_copy_into", Tensor.of(part.astype(F64)), view)
        assert_same(tensor.numpy(), whole)


def test_reshape_is_a_view_exactly_where_numpys_is():
    rng = np.random.default_rng(2)
    whole = random_array(rng, (4, 6, 2, 8), F32)
    refused = 0
    for _ in range(400):
        view, part = random_view(rng, Tensor.of(whole), whole)
        shape = [part.size]
        for _ in range(rng.integers(4)):
            axis = int(rng.integers(len(shape)))
            factor = rng.choice([n for n in range(1, shape[axis] + 1) if shape[axis] % n == 0])
            shape[axis : axis + 1] = factor, shape[axis] // factor
        shape[rng.integers(len(shape))] = -1
        expected = part.reshape(shape)
        if np.shares_memory(expected, whole):
            assert_same(Tensor("reshape", view, *sizes(shape)).numpy(), expected)
        else:
            refused += 1
            with pytest.raises(capi.Error, match="make a dense copy"):
                Tensor("reshape", view, *sizes(shape))
    assert 50 < refused < 350


@pytest.mark.parametrize("dtype", [F16, BF16, F8])
def test_floats_round_to_nearest(dtype):
    values = (50 * np.random.default_rng(3).standard_normal(5000)).astype(F32)
    assert_same(Tensor("convert", Tensor.of(values), code_of(dtype)).numpy(), values.astype(dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_round_and_saturate(dtype):
    limits = ml_dtypes.iinfo(dtype)
    sources = [
        np.array([0.5, 1.5, 2.5, -0.5, -1.5, 0.7, -0.7, 7.5, -8.5, 300, -300, 1e30, -1e30], F32),
        np.array([0, 1, -1, 200, 2**62 + 1, -(2**63), 2**63 - 1], np.int64),
        np.array([0, 9, 2**62 + 1, 2**63, 2**64 - 1], np.uint64),
        np.array([-128, -1, 127], np.int8),
    ]
    for source in sources:
        expected = [min(max(round(value), limits.min), limits.max) for value in source.tolist()]
        assert Tensor("convert", Tensor.of(source), code_of(dtype)).numpy().tolist() == expected
    special = Tensor.of(np.array([np.nan, np.inf, -np.inf]))
    assert Tensor("convert", special, code_of(dtype)).numpy().tolist() == [
        0,
        limits.max,
        limits.min,
    ]


@pytest.mark.parametrize(("left", "right", "result"), PAIRS)
def test_pointwise_arithmetic_broadcasts(left, right, result):
    rng = np.random.default_rng(4)
    shapes = [
        ((), ()),
        ((37,), (37,)),
        ((3, 1, 5), (4, 1)),
        ((), (2, 3)),
        ((1, 1, 1), (2, 3, 17)),
        ((2, 3, 17), (2, 3, 17)),
        ((2, 0, 1), (3,)),
        ((300, 200), (200,)),
        ((2, 1) * 5, (1, 2) * 5),
    ]
    functions = {
        "add": np.add,
        "multiply": np.multiply,
        "subtract": np.subtract,
        "divide": np.divide,
    }
    for (name, function), (a_shape, b_shape) in itertools.product(functions.items(), shapes):
        a, b = random_array(rng, a_shape, left), random_array(rng, b_shape, right)
        b[np.abs(b.astype(F64)) < 0.01] = 1
        exact = np.asarray(function(a.astype(F64), b.astype(F64)))
        dtype = F32 if name == "divide" and not {left, right} & {*FLOATS} else result
        if dtype is np.uint64:
            exact = np.asarray(function(a, b)).astype(F64)  # wraps
        assert_close(Tensor(name, Tensor.of(a), Tensor.of(b)).numpy(), exact, dtype)


@pytest.mark.parametrize(("left", "right", "result"), PAIRS)
def test_matrix_products(left, right, result):
    rng = np.random.default_rng(5)
    shapes = [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((1, 1), (1, 1)),
        ((33, 70), (70, 45)),
        ((3, 700), (700, 40)),
        ((2, 3, 4, 9), (1, 9, 40)),
        ((2, 1, 4, 300), (3, 300, 5)),
        ((4, 9), (3, 9, 2)),
        ((3, 0), (0, 4)),
        ((2, 3, 0), (2, 0, 40)),
        ((0, 3, 2), (2, 4)),
        ((1, 2) * 4 + (2, 3), (2, 1) * 4 + (3, 2)),
    ]
    for a_shape, b_shape in shapes:
        a, b = random_array(rng, a_shape, left), random_array(rng, b_shape, right)
        exact = np.asarray(a.astype(F64) @ b.astype(F64))
        size = np.max(np.abs(a.astype(F64)) @ np.abs(b.astype(F64)), initial=0)
        assert_close(Tensor("matmul", Tensor.of(a), Tensor.of(b)).numpy(), exact, result, size)


def test_products_of_bytes_are_exact_beyond_float32():
    a, b = np.full((2, 4099), 255, np.uint8), np.full((4099, 3), 127, np.int8)
    assert_same(Tensor("matmul", Tensor.of(a), Tensor.of(b)).numpy(), a.astype(np.int32) @ b)


@pytest.mark.parametrize(
    ("dtype", "result"), [(F32, F32), (F16, F16), (BF16, BF16), (F64, F64), (I4, F32)]
)
def test_softmax_and_functions(dtype, result):
    rng = np.random.default_rng(6)
    for shape in [(1,), (100,), (3, 50, 7), (4, 1, 1)]:
        x = random_array(rng, shape, dtype)
        powers = np.exp(x.astype(F64))
        for axis in range(-x.ndim, x.ndim):
            exact = powers / powers.sum(axis, keepdims=True)
            assert_close(Tensor("softmax", Tensor.of(x), axis).numpy(), exact, result, 1)

    functions = [
        lambda x: np.maximum(x, 0),
        lambda x: 1 / (1 + np.exp(-x)),
        np.tanh,
        lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
        np.exp,
        np.log,
        np.sqrt,
    ]
    x = random_array(rng, (9, 11), dtype)
    for code, function in enumerate(functions):
        with np.errstate(all="ignore"):
            exact = function(x.astype(F64))
        assert_close(Tensor("apply", Tensor.of(x), code).numpy(), exact, result, 1)


@pytest.mark.parametrize("dtype", [F32, F16, I4])
def test_arithmetic_reads_and_writes_views(dtype):
    rng = np.random.default_rng(7)
    for _ in range(20):
        whole = random_array(rng, (6, 9, 8), dtype)
        view, part = random_view(rng, Tensor.of(whole), whole)
        a = part.astype(F64)
        exact = a @ a.swapaxes(1, 2)
        spread = np.zeros((2 * len(exact), *exact.shape[1:]), F32)
        target = Tensor.of(spread)
        flipped = Tensor("transpose", view, *sizes([0, 2, 1]))
        capi.call(
            "linnet_tensor_matmul_into",
            view,
            flipped,
            Tensor("slice", target, 0, 1, len(spread), 2),
        )
        assert_close(target.numpy()[1::2], exact, F32, exact.max())
        assert not target.numpy()[::2].any()


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, I4, U4, np.int16, F8])
@pytest.mark.parametrize(
    ("scale_shape", "axis", "block_size"),
    [((), 0, 0), ((3,), 0, 0), ((10,), -1, 0), ((3, 2, 10), 1, 4), ((3, 7, 5), 2, 2)],
)
@pytest.mark.parametrize("has_zero_point", [False, True])
def test_quantization_is_onnxs(dtype, scale_shape, axis, block_size, has_zero_point):
    rng = np.random.default_rng(8)
    reals = random_array(rng, (3, 7, 10), F32)
    scale = np.asarray(rng.uniform(0.02, 0.5, scale_shape), F32)
    zero = np.zeros(scale_shape, dtype)
    if has_zero_point and dtype is not F8:
        zero = np.asarray(rng.integers(0, 5, scale_shape)).astype(dtype)

    def reference(op, x):
        node = helper.make_node(
            op, ["x", "scale", "zero"], ["y"], axis=axis % x.ndim, block_size=block_size
        )
        return ReferenceEvaluator(node).run(None, {"x": x, "scale": scale, "zero": zero})[0]

    scaling = Tensor.of(scale), Tensor.of(zero) if has_zero_point else None, axis, block_size
    codes = Tensor("quantize", Tensor.of(reals), *scaling, code_of(dtype))
    expected = reference("QuantizeLinear", reals)
    np.testing.assert_array_equal(codes.numpy().astype(F32), expected.astype(F32))
    assert codes.numpy().dtype == dtype
    restored = Tensor("dequantize", codes, *scaling, code_of(F32))
    np.testing.assert_array_equal(restored.numpy(), reference("DequantizeLinear", expected))


@pytest.mark.parametrize("dtype", [I4, U4, np.int8, np.int64, np.bool_, F8, F16, BF16, F32])
def test_sessions_take_and_give_views(dtype):
    def port(name, element):
        return helper.make_tensor_value_info(name, code_of(element), ["a", "b", "c"])

    nodes = [
        helper.make_node("Cast", ["x"], ["real"], to=code_of(F32)),
        helper.make_node("Identity", ["x"], ["same"]),
    ]
    graph = helper.make_graph(
        nodes, "views", [port("x", dtype)], [port("real", F32), port("same", dtype)]
    )
    file = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()
    model = capi.make("linnet_model_load_memory", file, len(file), None)
    session = capi.make("linnet_session_create", model, None)
    rng = np.random.default_rng(9)
    whole = random_array(rng, (5, 7, 3), dtype)
    for _ in range(10):
        view, part = random_view(rng, Tensor.of(whole), whole)
        outputs = (ctypes.c_void_p * 2)()
        capi.call(
            "linnet_session_run",
            session,
            NamedTensor(b"x", view._as_parameter_),
            1,
            None,
            2,
            outputs,
        )
        for output, expected in zip(outputs, [part.astype(F32), part], strict=True):
            assert_same(Tensor("copy", output).numpy(), expected)
            capi.call("linnet_tensor_destroy", output)
    capi.call("linnet_session_destroy", session)
    capi.call("linnet_model_destroy", model)
