"""Small ONNX models for the WebNN tier. Each function adds nodes to a Case, and gives outputs."""

import numpy as np
from onnx import TensorProto, helper

f32, i64 = np.float32, np.int64


def unary(c):
    x = c.input("n", 5)
    positive = c("Add", c("Abs", x), f32(0.5))
    names = "Ceil Cos Erf Exp Floor HardSwish Neg Relu Round Sigmoid Sign Sin Softplus Tanh Gelu"
    return [
        *(c(name, x) for name in names.split()),
        *(c(name, positive) for name in ("Log", "Reciprocal", "Sqrt")),
        c("Tan", c("Tanh", x)),
        c("IsNaN", c("Sqrt", x)),
        c("Gelu", x, approximate="tanh"),
        c("Elu", x, alpha=0.7),
        c("LeakyRelu", x, alpha=0.3),
        c("HardSigmoid", x, alpha=0.3, beta=0.4),
        c("Clip", x, f32(-1), f32(2)),
    ]


def binary(c):
    x, y = c.input("n", 1, 4), c.input(3, 4)
    low, high = c("Less", x, y), c("Greater", x, f32(0))
    whole = [c("Floor", x), c("Floor", y)]
    return [
        *(c(name, x, y) for name in ("Add", "Sub", "Mul", "Div", "Max", "Min")),
        *(c(name, *whole) for name in ("Equal", "LessOrEqual", "GreaterOrEqual")),
        *(c(name, low, high) for name in ("And", "Or", "Xor")),
        c("Not", low),
        c("Where", low, x, y),
        c("Pow", x, i64(2)),
        c("Pow", c("Abs", x), y),
        c("PRelu", x, c.weights(4)),
    ]


def types(c):
    x, whole, half = c.input("n", 4), c.input("n", 4, dtype=i64), c.input(4, dtype=np.float16)
    kinds = [TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL, TensorProto.FLOAT16]
    table = c.weights(4, 3).astype(helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16))
    return [
        c("Cast", c("Gather", table, whole), to=TensorProto.FLOAT),
        *(c("Cast", x, to=kind) for kind in kinds),
        c("Cast", c.input(4, dtype=np.uint8), to=TensorProto.FLOAT),
        c("Cast", c("Cast", whole, to=TensorProto.BOOL), to=TensorProto.FLOAT),
        c("Div", c("Mul", whole, i64(5)), i64(3)),
        c("Max", whole, i64(1)),
        c("Add", half, half),
    ]


def quantization(c):
    x = c.input(1, 3, "n", 4)
    scales, zeros = f32([0.02, 0.05, 0.1]), np.int8([-3, 0, 5])
    codes = c("QuantizeLinear", x, f32(0.03), np.uint8(120))
    filters = c.random.integers(-127, 128, (3, 3, 1, 2)).astype(np.int8)
    by_channel = c("QuantizeLinear", x, scales, zeros, axis=1)
    return [
        codes,
        c("DequantizeLinear", by_channel, scales, zeros, axis=1),
        c("DequantizeLinear", c("QuantizeLinear", x, f32(0.1)), f32(0.1)),
        c("Conv", x, c("DequantizeLinear", filters, scales / 9, axis=0)),
        c("ConvInteger", codes, filters.view(np.uint8), np.uint8(120), np.uint8(9)),
        c(
            "MatMulInteger",
            codes,
            np.uint8([[0, 9], [255, 3]] * 2),
            np.uint8(7),
        ),
    ]


def movement(c):
    x = c.input("n", 5, 6)
    pads = i64([0, 1, 2, 1, 3, 0])
    return [
        c("Reshape", x, i64([-1, 3])),
        c("Transpose", x, perm=[2, 0, 1]),
        c("Expand", c("Unsqueeze", x, i64([1])), i64([1, 2, 1, 1])),
        c("Tile", x, i64([2, 1, 2])),
        c("Slice", x, i64([1, 5]), i64([5, 0]), i64([1, 2]), i64([3, -2])),
        *c("Split", x, i64([2, 4]), axis=2, outputs=2),
        c("Concat", x, c("Neg", x), x, axis=1),
        c("Pad", x, pads, f32(1.5)),
        c("Pad", x, i64([0, -1, 2, 0, 1, -3])),
        c("Pad", x, pads, mode="edge"),
        c("Pad", x, i64([0, 1, 2, 0, 3, 0]), mode="reflect"),
        c("Trilu", x),
        c("Trilu", x, i64(-1), upper=0),
    ]


def indexing(c):
    x = c.input("n", 5, 6)
    places = c.input("n", 2, 3, dtype=i64)
    pairs = c.input("n", 2, dtype=i64)
    return [
        c("Gather", x, i64([[4, -1], [0, 2]]), axis=1),
        c("Gather", c.weights(4, 3), places),
        c("GatherElements", x, places, axis=2),
        c("GatherND", c.weights(4, 5, 2), pairs),
    ]


def sizes(c):
    """What depends on sizes alone, in any operator, is a constant or an output from the CPU."""
    x = c.input("n", 3)
    length = c("Gather", c("Shape", x), i64(0))
    places = c("Range", i64(0), length, i64(1))
    angles = c("Atan", c("Cast", c("Unsqueeze", places, i64([1])), to=TensorProto.FLOAT))
    total = c("Add", x, angles)
    return [total, places, c("Identity", x), c("Identity", total), c("Neg", total), angles]


def empty_past(c):
    past, x = c.input("n", 3), c.input(2, 3)
    return [c("Concat", c("Relu", past), x, axis=0), c("Neg", past)]


def reductions(c):
    x = c.input("n", 3, 4)
    names = "L1 L2 LogSumExp Max Mean Min Prod Sum SumSquare"
    return [
        *(c(f"Reduce{name}", x, i64([0, 2])) for name in names.split()),
        c("ReduceLogSum", c("Abs", x), keepdims=0),
        c("ArgMax", x, axis=1),
        c("ArgMin", x, axis=-1, keepdims=0),
        c("CumSum", x, i64(1)),
        c("CumSum", x, i64(2), exclusive=1, reverse=1),
        c("Softmax", x, axis=1),
        c("LogSoftmax", c("Mul", x, f32(300))),
    ]


def normalizations(c):
    c.opset = 23
    x = c.input("n", 4, 3, 5)
    channels = [c.weights(4) for _ in range(3)]
    return [
        c("LayerNormalization", x, c.weights(5), c.weights(5), epsilon=0.1),
        c("LayerNormalization", x, c.weights(3, 5), axis=2),
        c("LayerNormalization", x, c.weights(1, 3, 5), c.weights(1, 3, 5), axis=2),
        c("RMSNormalization", x, c.weights(5), epsilon=0.1),
        c("BatchNormalization", x, *channels, np.abs(c.weights(4))),
        c("InstanceNormalization", x, *channels[:2]),
        c("GroupNormalization", x, *channels[:2], num_groups=2),
    ]


def products(c):
    x, rows = c.input(2, "n", 4), c.input("n", 4)
    return [
        c("MatMul", x, c.weights(4, 3)),
        c("MatMul", x, c.weights(4)),
        c("MatMul", c.input(4), c.weights(2, 4, 3)),
        c("MatMul", x, c.input(3, 1, 4, 5)),
        c("Gemm", rows, c.weights(3, 4), c.weights(3), transB=1, alpha=0.5, beta=2.0),
        c("Einsum", x, rows, equation="bij,kj->bki"),
    ]


def attention(c):
    c.opset = 23
    q, k, v = c.input(2, 4, "n", 8), c.input(2, 2, "n", 8), c.input(2, 2, "n", 6)
    hides_a_row = c.input(
        "n", "n", dtype=bool, make=lambda n: np.tri(n, k=-1) if n > 1 else np.ones((1, 1))
    )
    return [
        c("Attention", q, k, v),
        c("Attention", q, k, v, is_causal=1, scale=0.2),
        c("Attention", q, k, v, c.input("n", "n")),
        c("Attention", q, k, v, hides_a_row),
    ]


def convolutions(c):
    image, signal, bias = c.input("n", 4, 7, 8), c.input("n", 4, 9), c.weights(6)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [0, 1, 2, 3]}
    return [
        c("Conv", image, c.weights(6, 4, 3, 2), bias, **window),
        c("Conv", image, c.weights(8, 1, 3, 3), group=4, auto_pad="SAME_UPPER", strides=[2, 2]),
        c("Conv", signal, c.weights(6, 2, 3), bias, group=2, pads=[2, 1], strides=[2]),
        c("ConvTranspose", image, c.weights(4, 6, 3, 2), bias, **window),
        c("ConvTranspose", image, c.weights(4, 3, 2, 2), strides=[2, 3], output_padding=[1, 2]),
        c("ConvTranspose", signal, c.weights(4, 3, 4), bias, group=2, strides=[2], pads=[1, 1]),
    ]


def pools(c):
    image, signal = c.input("n", 2, 8, 7), c.input("n", 2, 10)
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}
    return [
        *(c("MaxPool", image, ceil_mode=up, **window) for up in (0, 1)),
        *(
            c("AveragePool", image, ceil_mode=up, count_include_pad=counts, **window)
            for up in (0, 1)
            for counts in (0, 1)
        ),
        c("MaxPool", image, kernel_shape=[2, 2], dilations=[2, 3]),
        c("AveragePool", signal, kernel_shape=[3], strides=[2], pads=[1, 2]),
        c("GlobalAveragePool", image),
        c("GlobalMaxPool", signal),
    ]


def resizing(c):
    image = c.input("n", 2, 5, 6)
    mappings = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    return [
        *(
            c("Resize", image, None, f32(scales), mode=mode, coordinate_transformation_mode=mapping)
            for mode in ("nearest", "linear")
            for mapping in mappings
            for scales in ([1, 1, 2, 3], [1, 1, 0.7, 1.5], [1, 1, 0.25, 0.5])
        ),
        *(
            c("Resize", image, None, None, i64([7, 4]), axes=[2, 3], nearest_mode=way)
            for way in ("floor", "ceil", "round_prefer_ceil")
        ),
        c("Resize", c.input("n", 2, 5), None, f32([1, 1, 2]), mode="linear"),
    ]


def small_cnn(c):
    def layer(x, inputs, outputs, taps, **settings):
        weights = c.weights(outputs, inputs, taps, taps) / f32(taps)
        x = c("Conv", x, weights, pads=[taps // 2] * 4, **settings)
        statistics = [c.weights(outputs) for _ in range(3)]
        return c("BatchNormalization", x, *statistics, 1 + np.abs(c.weights(outputs)))

    x = c("Relu", layer(c.input("n", 3, 20, 20), 3, 8, 3, strides=[2, 2]))
    x = c("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    inner = c("Clip", layer(layer(x, 8, 16, 1), 1, 16, 3, group=16), f32(0), f32(6))
    gated = c("Mul", inner, c("Sigmoid", c("GlobalAveragePool", inner)))
    x = c("Flatten", c("GlobalAveragePool", c("Add", x, layer(gated, 16, 8, 1))))
    return [c("Softmax", c("Gemm", x, c.weights(10, 8), c.weights(10), transB=1))]


def small_transformer(c):
    def dense(x, inputs, outputs):
        return c("Add", c("MatMul", x, c.weights(inputs, outputs) / f32(3)), c.weights(outputs))

    def heads(x, permutation):
        split = c("Reshape", dense(x, 16, 16), i64([0, 0, 2, 8]))
        return c("Transpose", split, perm=permutation)

    def normalized(x, change):
        return c("LayerNormalization", c("Add", x, change), c.weights(16), c.weights(16))

    ids = c.input(2, "n", dtype=i64, make=lambda n: c.random.integers(0, 50, (2, n)))
    mask = c.input(2, "n", dtype=i64, make=lambda n: np.arange(n) <= [[n], [n // 2]])
    places = c("Range", i64(0), c("Gather", c("Shape", ids), i64(1)), i64(1))
    x = normalized(c("Gather", c.weights(50, 16), ids), c("Gather", c.weights(9, 16), places))
    seen = c("Unsqueeze", c("Cast", mask, to=TensorProto.BOOL), i64([1, 2]))
    for _ in range(2):
        scores = c("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
        weights = c("Softmax", c("Where", seen, c("Div", scores, f32(8**0.5)), f32(-np.inf)))
        heard = c("Transpose", c("MatMul", weights, heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        x = normalized(x, dense(c("Reshape", heard, i64([0, 0, 16])), 16, 16))
        x = normalized(x, dense(c("Gelu", dense(x, 16, 24)), 24, 16))
    return [x]


CASES = [
    *(unary, binary, types, quantization, movement, indexing, sizes, empty_past, reductions),
    *(normalizations, products, attention, convolutions, pools, resizing),
    *(small_cnn, small_transformer),
]
