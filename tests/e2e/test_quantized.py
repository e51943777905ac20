"""The quantised operators, against ONNX Runtime, or against exact arithmetic."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

from operator_cases import DEVICES
from support import relative_l2
from typed_models import MS, TypedCase, assert_close, dtype_of, onnx_runtime, run_typed

BYTES = [np.uint8, np.int8]
SIGN_MIXES = list(itertools.product(BYTES, BYTES))


def specification(model, inputs):
    """ONNX's own evaluator. ONNX Runtime lacks some types, and saturates 16-bit sums on AVX2."""
    return ReferenceEvaluator(model).run(None, inputs)


def spread(c, dtype, *shape):
    """Codes whose products ONNX Runtime adds without saturating."""
    return (c.codes(dtype, *shape) // 2).astype(dtype)


@pytest.mark.parametrize("opset", [10, 13, 21])
@pytest.mark.parametrize("dtype", BYTES)
def test_quantize_and_back(dtype, opset):
    c = TypedCase(opset)
    x = c.input("n", 3, 5)
    ties = c.given(np.arange(-300, 300, dtype=np.float32) * np.float32(0.15))
    cases = [(x, c.scales(), c.codes(dtype), {}), (ties, np.float32(0.3), dtype(7), {})]
    if opset >= 13:
        cases += [(x, c.scales(3), c.codes(dtype, 3), {})]
        cases += [(x, c.given(c.scales(5)), c.given(c.codes(dtype, 5)), {"axis": -1})]
    if opset >= 21:
        for axis, shape in [(1, (2, 5)), (2, (3, 3))]:
            y = c.input(2, 3, 5)
            blocks = {"axis": axis, "block_size": 2}
            cases += [(y, c.scales(2, *shape), c.codes(dtype, 2, *shape), blocks)]
    outputs = []
    for value, scale, zero, attributes in cases:
        codes = c("QuantizeLinear", value, scale, zero, **attributes)
        outputs += [codes, c("DequantizeLinear", codes, scale, zero, **attributes)]
    c.compare(outputs, lengths=(0, 1, 7))


@pytest.mark.parametrize(
    "name",
    [
        "INT16",
        "UINT16",
        "INT4",
        "UINT4",
        "INT2",
        "UINT2",
        "FLOAT8E4M3FN",
        "FLOAT8E5M2FNUZ",
        "FLOAT4E2M1",
        "FLOAT6E2M3",
        "FLOAT6E3M2",
    ],
)
def test_other_code_types(name):
    c = TypedCase(28)
    scale = c.scales(4, near=0.5)
    codes = c("QuantizeLinear", c.input(9, 4), scale, output_dtype=getattr(TensorProto, name))
    c.compare([codes, c("DequantizeLinear", codes, scale)], reference=specification)


def test_two_pairs_in_a_row_keep_both_roundings():
    c = TypedCase()
    y = c.input(500)
    for scale, zero in [(np.float32(0.3), np.uint8(9)), (np.float32(0.07), np.uint8(100))]:
        y = c("DequantizeLinear", c("QuantizeLinear", y, scale, zero), scale, zero)
    c.compare([y], reference=specification)


def test_codes_pass_through_pools_and_views():
    c = TypedCase()
    codes = c("QuantizeLinear", c.input("n", 2, 4, 4), c.scales(), np.uint8(120))
    pooled = c("MaxPool", codes, kernel_shape=[2, 2], pads=[1, 1, 0, 0])
    joined = c("Concat", c("Transpose", pooled, perm=[0, 1, 3, 2]), codes, axis=1)
    reals = c("DequantizeLinear", c("Flatten", joined), c.scales(), np.uint8(3))
    c.compare([pooled, reals, c("Cast", codes, to=TensorProto.FLOAT)], lengths=(1, 3))


def test_dynamic_quantization():
    c = TypedCase(11)
    x = c.input("n", 37)
    ranges = [x, c("Abs", x), c("Neg", c("Abs", x)), c("Sub", x, x)]
    outputs = [name for y in ranges for name in c("DynamicQuantizeLinear", y, outputs=3)]
    c.compare(outputs, lengths=(1, 9))


def test_sums_do_not_saturate():
    c = TypedCase()
    y = c("MatMulInteger", c.given(np.full((1, 64), 255, np.uint8)), np.full((64, 1), 127, np.int8))
    c.compare([y], reference=lambda *_: [np.int32([[2_072_640]])])


@pytest.mark.parametrize(("left", "right"), SIGN_MIXES)
def test_long_products_are_exact(left, right):
    def extreme(dtype, *shape):
        return (np.iinfo(dtype).max - c.random.integers(0, 9, shape)).astype(dtype)

    c = TypedCase()
    zeros = [dtype(np.iinfo(dtype).min) for dtype in (left, right)]
    a, b = c.given(extreme(left, 2, 40, 1500)), extreme(right, 1500, 130)
    open_a = c.input(2, 3, "n", dtype=left, make=lambda n: extreme(left, 2, 3, n))
    open_b = c.input("n", 5, dtype=right, make=lambda n: extreme(right, n, 5))
    factors = [(a, b), (a, c.given(b)), (a, b[:, 0]), (open_a, open_b)]
    outputs = [c("MatMulInteger", *pair, *zeros) for pair in factors]
    c.compare(outputs, lengths=(0, 5, 256, 1001), reference=specification)


@pytest.mark.parametrize(("left", "right"), SIGN_MIXES)
def test_zero_points_by_row_and_column(left, right):
    c = TypedCase()
    a, b = c.codes(left, 128, 300), c.codes(right, 300, 128)
    a_zeros, b_zeros = c.codes(left, 128), c.codes(right, 128)
    expected = (a.astype(np.int32) - a_zeros[:, None]) @ (b.astype(np.int32) - b_zeros)
    zeros = [(a_zeros, b_zeros), (a_zeros[:, None], b_zeros[None])]
    outputs = [c("MatMulInteger", c.given(a), b, *pair) for pair in zeros]
    c.compare(outputs, reference=lambda *_: [expected] * 2)


def exact_convolution(x, w, pad, group):
    x = np.pad(x, [(0, 0), (0, 0)] + [(pad, pad)] * (x.ndim - 2))
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], tuple(range(2, x.ndim)))
    taps = range(-(x.ndim - 2), 0)
    parts = zip(np.split(windows, group, axis=1), np.split(w, group), strict=True)
    sums = [np.tensordot(image, filters, ([1, *taps], [1, *taps])) for image, filters in parts]
    return np.moveaxis(np.concatenate(sums, axis=-1), -1, 1).astype(np.int32)


@pytest.mark.parametrize(("left", "right"), SIGN_MIXES)
@pytest.mark.parametrize(
    ("image", "filters", "group"),
    [
        ((1, 160, 14, 14), (32, 160, 3, 3), 1),
        ((2, 96, 200), (32, 96, 5), 1),
        ((1, 8, 9, 9), (8, 1, 3, 3), 8),
        ((1, 256, 4, 4), (4, 128, 3, 3), 2),
    ],
)
def test_integer_convolutions_are_exact(image, filters, group, left, right):
    c = TypedCase()
    x, w = c.codes(left, *image) | 64, c.codes(right, *filters)
    x_zero = left(np.iinfo(left).min + 3)
    w_zeros = (np.iinfo(right).min + c.random.integers(0, 9, filters[0])).astype(right)
    pads = [1] * (2 * len(image) - 4)
    y = c("ConvInteger", c.given(x), w, x_zero, w_zeros, pads=pads, group=group)
    centred = (w.astype(np.int64).T - w_zeros).T
    expected = exact_convolution(x.astype(np.int64) - x_zero, centred, 1, group)
    c.compare([y], reference=lambda *_: [expected])


@pytest.mark.parametrize(("dtype", "weights"), [(np.uint8, np.int8), (np.int8, np.int8)])
def test_q_linear_products(dtype, weights):
    c = TypedCase()
    x = [c.code_input(dtype, "n", 6, 7, 8), c.scales(), c.codes(dtype)]
    y = [c.scales(near=0.5), c.codes(dtype) // 4]
    bias = c.codes(np.int16, 4).astype(np.int32)
    filters = [spread(c, weights, 4, 3, 3, 3), c.scales(4), np.zeros(4, weights)]
    matrix = [spread(c, weights, 8, 5), c.scales(5), spread(c, weights, 5)]
    outputs = [
        c("QLinearConv", *x, *filters, *y, bias, group=2, auto_pad="SAME_UPPER", strides=[2, 1]),
        c("QLinearConv", *x, spread(c, weights, 4, 6, 1, 1), c.scales(), weights(0), *y),
        c("QLinearMatMul", *x, *matrix, *y),
    ]
    c.compare(outputs, lengths=(1, 3))


def test_fused_products_of_onnx_runtime():
    c = TypedCase()
    a, a_scale, a_zero = c.code_input(np.uint8, "n", 40), c.scales(), np.uint8(90)
    b, b_scale, b_zero = spread(c, np.int8, 40, 6), c.scales(6), spread(c, np.int8, 6)
    bias, sums = c.weights(6), c.codes(np.int16, 6).astype(np.int32)
    left = [a, a_scale, a_zero]
    y = [np.float32(0.3), np.uint8(128)]
    outputs = [
        c(f"{MS}.MatMulIntegerToFloat", a, b, a_scale, b_scale, a_zero, b_zero, bias),
        c(f"{MS}.DynamicQuantizeMatMul", c.input(2, "n", 40), b, b_scale, b_zero, bias),
        c(f"{MS}.DynamicQuantizeMatMul", c.input("n", 40), b, c.scales()),
        c(f"{MS}.QGemm", *left, b.T, b_scale, b_zero, sums, transB=1, alpha=0.5),
        c(f"{MS}.QGemm", *left, b, b_scale, b_zero, sums, *y),
    ]
    c.compare(outputs, lengths=(1, 9), judge=assert_close)


@pytest.mark.parametrize("dtype", BYTES)
def test_q_linear_operators(dtype):
    def operand(*shape):
        return [c.code_input(dtype, *shape), c.scales(), c.codes(dtype) // 2]

    c = TypedCase()
    x, other, row = operand("n", 4, 6, 6), operand("n", 4, 6, 6), operand(6)
    y = [c.scales(), c.codes(dtype) // 2]
    fractions = [np.float32(1 / 256), dtype(np.iinfo(dtype).min)]
    window = {"kernel_shape": [3, 3], "pads": [1, 0, 1, 0], "strides": [2, 1]}
    mask = c.given(c.random.random((6, 6)) < 0.5)
    nodes = [
        ("QLinearAdd", [*x, *row, *y], {}),
        ("QLinearMul", [*x, *other, *y], {}),
        ("QLinearSigmoid", [*x, *fractions], {}),
        ("QLinearLeakyRelu", [*x, *y], {"alpha": 0.2}),
        ("QLinearSoftmax", [*x, *fractions], {"axis": 1, "opset": 13}),
        ("QLinearSoftmax", [*x, *fractions], {"axis": 2, "opset": 11}),
        ("QLinearConcat", [*y, *x, *other], {"axis": -1}),
        ("QLinearWhere", [mask, *x, *other, *y], {}),
        ("QLinearAveragePool", [*x, *y], window),
        ("QLinearAveragePool", [*x, *y], {**window, "channels_last": 1, "count_include_pad": 1}),
        ("QLinearGlobalAveragePool", [*x, *y], {}),
        ("QLinearGlobalAveragePool", [*x, *y], {"channels_last": 1}),
        ("QuantizeLinear", [c.input("n", 9), *y], {}),
        ("DequantizeLinear", x, {}),
    ]
    outputs = [c(f"{MS}.{op}", *inputs, **attributes) for op, inputs, attributes in nodes]
    c.compare(outputs, lengths=(1, 3), judge=assert_close)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("depth", [96, 72])
def test_n_bit_weights(depth, bits, dtype):
    c = TypedCase()
    columns, blocks = 300, 3
    x = c.input(2, "n", depth, dtype=dtype)
    weights = c.codes(np.uint8, columns, blocks, 4 * bits)
    scales = c.scales(columns, blocks).astype(dtype)
    packed_zeros = c.codes(np.uint8, columns, -(-blocks * bits // 8))
    rest = [[], [packed_zeros], [packed_zeros, "", c.weights(columns).astype(dtype)]]
    if bits == 4:
        rest += [[c.scales(columns, blocks, near=4).astype(dtype)]]
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": 32}
    outputs = [c(f"{MS}.MatMulNBits", x, weights, scales, *more, **attributes) for more in rest]
    outputs += [c(f"{MS}.MatMulNBits", x, c.given(weights), c.given(scales), **attributes)]
    c.compare(outputs, lengths=(1, 5), judge=assert_close)


def test_n_bit_weights_whose_blocks_are_listed():
    def nibbles(packed):
        return np.stack([packed & 15, packed >> 4], -1).reshape(len(packed), -1).astype(np.float32)

    c = TypedCase()
    weights, scales, zeros = c.codes(np.uint8, 5, 3, 16), c.scales(5, 3), c.codes(np.uint8, 5, 2)
    blocks = c.random.integers(0, 3, 90, np.int32)
    inputs = [c.given(np.eye(90, dtype=np.float32)), weights, scales, zeros, blocks]
    y = c(f"{MS}.MatMulNBits", *inputs, K=90, N=5, block_size=32)
    expected = (nibbles(weights)[:, :90] - nibbles(zeros)[:, blocks]) * scales[:, blocks]
    c.compare([y], reference=lambda *_: [expected.T])


@pytest.mark.parametrize("kind", [0, 1])
def test_bitsandbytes_weights(kind):
    c = TypedCase()
    attributes = {"K": 27, "N": 5, "block_size": 16, "quant_type": kind}
    y = c(f"{MS}.MatMulBnb4", c.input("n", 27), c.codes(np.uint8, 68), c.scales(9), **attributes)
    c.compare([y], lengths=(1, 4), judge=assert_close)


@pytest.mark.parametrize("with_zeros", [False, True])
@pytest.mark.parametrize(
    ("name", "bits", "axes"),
    [("UINT8", bits, (0, 1)) for bits in (2, 4, 8)]
    + [("INT4", 4, (0, 1)), ("UINT4", 4, (1, 0)), ("INT4", 4, (0, 0))],
)
def test_gather_from_a_quantised_table(name, bits, axes, with_zeros):
    c = TypedCase()
    per_element = 8 // bits if name == "UINT8" else 1
    table = c.codes(np.uint8, 48, 48 // per_element).astype(dtype_of(name))
    scales = c.scales(*[(3, 48), (48, 3)][axes[1]])
    zeros = c.codes(np.uint8, len(scales), -(-scales.shape[1] // per_element)).astype(table.dtype)
    indices = c.input(2, "n", dtype=np.int64, make=lambda n: c.random.integers(-60, 60, (2, n)))
    attributes = {"gather_axis": axes[0], "quantize_axis": axes[1], "bits": bits, "block_size": 16}
    inputs = [table, indices, scales] + [zeros] * with_zeros
    c.compare([c(f"{MS}.GatherBlockQuantized", *inputs, **attributes)], lengths=(1, 9))


GGUF_BLOCKS = {
    "q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22),
    "q5_1": (32, 24), "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110),
    "q4_k": (256, 144), "q5_k": (256, 176), "q6_k": (256, 210), "q8_k": (256, 292),
    "iq4_nl": (32, 18), "iq4_xs": (256, 136), "tq1_0": (256, 54), "tq2_0": (256, 66),
    "mxfp4": (32, 17), "nvfp4": (64, 36),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", GGUF_BLOCKS)
def test_gguf_blocks(name):
    c = TypedCase(29)
    elements, size = GGUF_BLOCKS[name]
    payload = c.codes(np.uint8, 100 * size)
    attributes = {"format": f"gguf:{name}", "shape": [50, 2 * elements]}
    outputs = [c("DequantizePacked", x, **attributes) for x in (payload, c.given(payload))]
    c.compare(outputs, reference=specification)


@pytest.mark.parametrize("words", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize("code", [{"bits": 3}, {"bits": 4}, {"radix": 3, "group_size": 39}])
def test_pack_and_unpack(code, words):
    c = TypedCase(29)
    x = c.input(2, "n", 3, dtype=np.uint8, make=lambda n: c.random.integers(0, 3, (2, n, 3)))
    packed = c("Pack", x, axis=1, output_type=words, **code)
    unpacked = c("Unpack", packed, c("Gather", c("Shape", x), np.int64(1)), axis=1, **code)
    c.compare([packed, unpacked], lengths=(0, 1, 83), reference=specification)


def test_what_is_refused():
    def refusal(op, *inputs, **attributes):
        c = TypedCase(29)
        return c.refusal(c(op, c.given(inputs[0]), *inputs[1:], **attributes))

    reals, codes = np.ones((2, 4), np.float32), np.full((2, 4), 9, np.uint8)
    scale, three = np.float32(1), np.ones(3, np.float32)
    n_bits = {"K": 4, "N": 2, "block_size": 16}
    assert "does not match the input's axis" in refusal("QuantizeLinear", reals, three)
    assert "for each block" in refusal("QuantizeLinear", reals, reals, block_size=2)
    assert "'block_size'" in refusal("QuantizeLinear", reals, reals, block_size=-1)
    assert "cannot quantise to float32" in refusal("QuantizeLinear", reals, scale, scale)
    assert "the zero point is int8" in refusal("DequantizeLinear", codes, scale, np.int8(0))
    assert "the scale's shape" in refusal("DequantizeLinear", codes, reals[0], codes[0, :2])
    assert "must be int8 or uint8" in refusal("MatMulInteger", reals, codes.T)
    assert "does not fit" in refusal("MatMulInteger", codes, codes.T, codes)
    assert "in the weights" in refusal(f"{MS}.MatMulNBits", reals, codes, reals[:, 0], **n_bits)
    assert "the code 9 is not below 8" in refusal("Pack", codes, bits=3)
    assert "63 bits" in refusal("Pack", codes, radix=3, group_size=2**62)
    assert "does not match 'count'" in refusal("Unpack", codes, np.int64(2**40), bits=3)
    assert "not supported" in refusal("DequantizePacked", codes[0], format="gguf:iq1_s", shape=[0])


class Images(quantization.CalibrationDataReader):
    def __init__(self, c):
        self.batches = (c.inputs_for(2) for _ in range(4))

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_networks_that_onnx_runtime_quantised(form, tmp_path):
    c = TypedCase(17)
    y = c("Conv", c.input("n", 3, 16, 16), c.weights(16, 3, 3, 3), c.weights(16), pads=[1] * 4)
    y = c("MaxPool", c("Relu", y), kernel_shape=[2, 2], strides=[2, 2])
    branch = c("Conv", y, c.weights(16, 1, 3, 3), group=16, pads=[1] * 4)
    y = c("Add", y, c("Mul", branch, c("Sigmoid", branch)))
    y = c("Flatten", c("GlobalAveragePool", c("Concat", y, c("LeakyRelu", branch), axis=1)))
    y = c("Gemm", y, c.weights(10, 32), c.weights(10), transB=1)
    source, target = tmp_path / "real.onnx", tmp_path / "quantised.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(c.model([y])), source)
    if form == "dynamic":
        quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)
    else:
        options = {"per_channel": True, "reduce_range": True}
        options |= {"quant_format": quantization.QuantFormat[form]}
        options |= {"activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(source, target, Images(c), **options)
    model, inputs = onnx.load(target), c.inputs_for(5)
    (expected,) = onnx_runtime(model, inputs)
    (real,) = onnx_runtime(onnx.load(source), inputs)
    for device in DEVICES:
        (actual,) = run_typed(model, inputs, "--device", device)
        assert relative_l2(actual, expected) < relative_l2(real, expected) / 5
