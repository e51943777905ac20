"""Pointwise, indexing, signal and random operators, with symbolic sizes and older opsets."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from operator_cases import DEVICES, WITH_EMPTY, Case
from support import run_model


@pytest.mark.parametrize("opset", [9, 21])
def test_functions_and_activations(opset):
    c = Case(opset)
    x = c.input("n", 5)
    unit = c("Tanh", c("Div", x, np.float32(3)))
    c.check(
        [
            *(c(op, unit) for op in ["Tan", "Asin", "Acos", "Atanh"]),
            *(c(op, x) for op in ["Atan", "Sinh", "Cosh", "Asinh", "Softsign", "Selu", "Dropout"]),
            c("Acosh", c("Add", x, np.float32(6))),
            c("Selu", x, alpha=0.5, gamma=3.0),
            c("Shrink", x, lambd=1.5, bias=0.25),
        ],
        WITH_EMPTY,
    )


def test_withdrawn_operators():
    c = Case(8)
    x = c.input("n", 3, 2, 2)
    c.check(
        [c("ImageScaler", x, scale=0.5, bias=[1.0, -2.0, 3.0]), c("Affine", x, alpha=2.0, beta=0.5)]
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_formulas_in_other_precisions(dtype):
    c = Case(24)
    x = c.input("n", 4, dtype=dtype)
    square = c("Einsum", x, x, equation="ij,kj->ik")
    c.check(
        [square, *(c(op, x) for op in ["Softsign", "Selu", "Shrink", "Trilu"])],
        oracle=ReferenceEvaluator,
    )


def test_strings_are_sorted_by_their_text():
    c = Case()
    words = c("Gather", np.array(["b", "", "ab", "b", "a"], object), c.given([3, 0, 2, 1, 4, 2]))
    c.check(c("Unique", c("Tile", words, [2]), outputs=4)[1:], [1])


def test_later_activations():
    c = Case(24)
    x = c.input("n", 5)
    infinite = c("Div", x, np.array([0, 1, 0, 1, 0], np.float32))
    signs = itertools.product([0, 1], repeat=2)
    c.check(
        [
            c("Mish", x),
            c("Swish", x, alpha=0.7),
            c("ThresholdedRelu", x, alpha=-0.5),
            *(c("Celu", x, alpha=alpha) for alpha in [2.0, -3.0]),
            *(c("IsInf", infinite, detect_positive=a, detect_negative=b) for a, b in signs),
        ],
        WITH_EMPTY,
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32, np.uint64])
def test_bits(dtype):
    c = Case()
    x = c.input("n", 3, dtype=dtype, make=lambda n: np.arange(3 * n).reshape(n, 3) * -77)
    y = np.array([0, 3, 7], dtype)
    results = [c(f"Bitwise{op}", x, y) for op in ["And", "Or", "Xor"]]
    shifts = [c("BitShift", x, y, direction=way) for way in ["LEFT", "RIGHT"]]
    c.check([*results, *shifts, c("BitwiseNot", x)], WITH_EMPTY)


def test_slices_with_steps_from_the_run():
    c = Case()
    x = c.input("n")
    steps = [c.given([step]) for step in (1, 3, -1, -2, 2**40, -(2**40))]
    steps += [c("Add", c("Shape", x), [1]), c("Sub", [-1], c("Shape", x))]
    bounds = [([1], [100]), ([-1], [-100]), ([5], [1]), (c.given([-3]), c.given([6]))]
    c.check([c("Slice", x, *ends, [0], step) for ends in bounds for step in steps], WITH_EMPTY)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_tiles_and_triangles(dtype):
    c = Case()
    x = c.input(1, "n", 4, dtype=dtype)
    repeats = [[2, 3, 2], [1, 1, 1], [3, 0, 1], c.given([2, 1, 3]), c("Shape", x)]
    diagonals = [0, 2, -1, 100, -100, c.given(1)]
    matrix = c("Squeeze", x, [0])
    c.check(
        [
            *(c("Tile", x, each) for each in repeats),
            *(c("Trilu", x, k, upper=upper) for k in diagonals for upper in [0, 1]),
            *(c("EyeLike", matrix, k=k, dtype=TensorProto.INT32) for k in [0, 1, -3]),
        ],
        WITH_EMPTY,
    )


@pytest.mark.parametrize("opset", [9, 11, 18])
def test_scatters(opset):
    c = Case(opset)
    x = c.input(4, "n", 3)
    distinct = c.input(
        2, "n", 2, dtype=np.int32, make=lambda n: np.tile([[[3, 0]], [[-3, 2]]], (1, n, 1))
    )
    updates = c.input(2, "n", 2)
    outputs = [c("Scatter" if opset == 9 else "ScatterElements", x, distinct, updates)]
    if opset == 18:
        repeated = c("Mul", distinct, np.int32(0))
        for reduction in ["add", "mul", "max", "min"]:
            outputs.append(c("ScatterElements", x, repeated, updates, axis=-1, reduction=reduction))
    c.check(outputs, WITH_EMPTY)


def test_sizes_that_depend_on_data():
    c = Case()
    x = c("Round", c("Div", c.input("n", 2, 2), np.float32(5)))
    rows = c("Greater", c.input("n"), np.float32(0))
    outputs = [
        c("Compress", x, rows, axis=0),
        c("Compress", x, rows),
        c("Compress", x, [False, True], axis=-1),
    ]
    for order in [0, 1]:
        for axis in [{}, {"axis": 0}, {"axis": -1}]:
            outputs += c("Unique", c("Abs", x), outputs=4, sorted=order, **axis)
    c.check(outputs, (1, 2, 40))


@pytest.mark.parametrize("opset", [11, 13])
def test_marks(opset):
    c = Case(opset)
    x = c.input(2, "n", 3)
    indices = c.input("n", 2, dtype=np.int64)
    depths = [3, c.given(5), c("Gather", c("Shape", x), 1)]
    values = np.array([-1, 7], np.float32)
    c.check(
        [
            *(c("OneHot", indices, d, values, axis=axis) for d in depths for axis in [0, 1, -1]),
            *(c("Hardmax", c("Round", x), **axis) for axis in [{}, {"axis": 0}, {"axis": 1}]),
        ]
    )


def test_sequences_caches_and_determinants():
    c = Case(24)
    x = c.input(3, "n", 2)
    lengths = c.input(3, dtype=np.int64, make=lambda n: [n, 1, n // 2])
    cache = c.input(3, 9, 2)
    c.check(
        [
            c("ReverseSequence", x, lengths, batch_axis=0, time_axis=1),
            c("ReverseSequence", c("Transpose", x, perm=[1, 0, 2]), lengths),
            c("TensorScatter", cache, x),
            c("TensorScatter", cache, x, c.given([2, 0, 1])),
            c("TensorScatter", cache, x, c.given([8, 20, 5]), mode="circular"),
            c("Det", c("Div", c.input(2, "n", "n"), np.float32(4))),
        ]
    )


EQUATIONS = {
    "bij,bjk->bik": [(2, "n", 3), (2, 3, "n")],
    "bqhd,bkhd->bhqk": [(2, "n", 3, 4), (2, "n", 3, 4)],
    "bhwc,hkc->bhwk": [(2, "n", 3, 4), ("n", 5, 4)],
    "...ij,...jk": [(2, 1, 3, "n"), (1, 4, "n", 2)],
    "i...j,j...->...i": [(2, "n", 3, 4), (4, "n", 3)],
    "i,j->ji": [("n",), (3,)],
    "ij,ij->": [("n", 3), ("n", 3)],
    "ij,jk->ik ": [(2, 1), ("n", 3)],
    "ii": [("n", "n")],
    "iji->ji": [("n", 2, "n")],
    "iii,i->i": [("n", "n", "n"), ("n",)],
    "bA": [(2, "n")],
    "abc->b": [(2, "n", 3)],
    ",i->i": [(), ("n",)],
    "ab,cd,bc,de->ea": [(2, "n"), (3, 4), ("n", 3), (4, 2)],
    "bn,anm,bm->ba": [(2, "n"), (3, "n", 4), (2, 4)],
}


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_einsum(dtype):
    c = Case()
    outputs = []
    for equation, shapes in EQUATIONS.items():
        operands = [c("Round", c.input(*shape)) for shape in shapes]
        if dtype == np.int64:
            operands = [c("Cast", each, to=TensorProto.INT64) for each in operands]
        outputs.append(c("Einsum", *operands, equation=equation))
    c.check(outputs, WITH_EMPTY, oracle=ReferenceEvaluator)


def test_running_totals_and_grouped_products():
    c = Case(29)
    x = c.input("n", 4)
    groups = c.input("n", 2, dtype=np.int64, make=lambda n: np.arange(2 * n).reshape(n, 2) % 3)
    c.check(
        [
            c("CumProd", x, 0, reverse=1, exclusive=1),
            c("LogCumSumExp", x),
            c("GroupedMatMul", x, c.weights(3, 5, 4), groups, c.weights(3, 5), transB=1),
        ],
        oracle=ReferenceEvaluator,
    )


def test_fourier_transforms_of_any_length():
    """NumPy is the oracle. The lengths have small factors, or a large prime one."""
    c = Case()
    x = c.input(2, "n", 3, 2, dtype=np.float64)
    real = c("Slice", x, [0], [1], [3])
    outputs = [
        c("DFT", x, None, 1),
        c("DFT", x, None, 1, inverse=1),
        c("DFT", real, 74, 1, onesided=1),
        c("DFT", x, c.given(21), -3, onesided=1, inverse=1),
        c("DFT", x, c.given(22), 1, onesided=1, inverse=1),
    ]
    for n, device in itertools.product([1, 2, 12, 37, 400, 961, 1009, 4096], DEVICES):
        inputs = c.inputs_for(n)
        z = inputs[x] @ [1, 1j]
        expected = [np.fft.fft(z, axis=1), np.fft.ifft(z, axis=1), np.fft.rfft(z.real, 74, axis=1)]
        expected += [np.fft.irfft(z, length, axis=1) for length in (21, 22)]
        actual = run_model(c.model(outputs), inputs, "--device", device)
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(ours @ [1, 1j][: ours.shape[-1]], theirs, atol=1e-10)
        assert not actual[2][:, [0, -1], :, 1].any(), "the first and last bins must be real"


def test_spectrograms():
    c = Case(17)
    x = c.input(2, "n", 1)
    length = c("Gather", c("Shape", x), 1)
    windows = [f"{name}Window" for name in ["Hann", "Hamming", "Blackman"]]
    edges = [np.float32(20), np.float32(7600)]
    c.check(
        [
            c("DFT", x),
            c("STFT", x, 5, c("HannWindow", 20)),
            c("STFT", x, c.given(3), None, 16, onesided=0),
            *(c(op, length, periodic=periodic) for op in windows for periodic in [0, 1]),
            c("MelWeightMatrix", 80, 512, 16000, *edges),
            c("MelWeightMatrix", c.given(6), length, 16000, *edges),
        ],
        (20, 32, 64),
        oracle=ReferenceEvaluator,
    )


@pytest.mark.parametrize("op", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
def test_losses(op):
    c = Case(13)
    x = c.input("n", 5, 3)
    labels = c.input("n", 3, dtype=np.int64, make=lambda n: np.arange(3 * n).reshape(n, 3) % 5)
    outputs = []
    for reduction, weights in itertools.product(["none", "sum", "mean"], [[], [c.weights(5) + 2]]):
        outputs.append(c(op, x, labels, *weights, reduction=reduction))
        outputs.append(c(op, x, labels, *weights, reduction=reduction, ignore_index=1))
    c.check(outputs)


def test_random_operators_follow_their_distributions_and_the_seed():
    c = Case()
    count = 20_000
    x = c.input("n", make=np.ones)
    chances = np.array([0.1, 0.0, 0.6, 0.3], np.float32)
    with np.errstate(divide="ignore"):
        logits = np.log(chances)[None] + 50
    outputs = [
        c("RandomUniformLike", x, low=2.0, high=4.0),
        c("RandomUniform", shape=[count], dtype=TensorProto.FLOAT16),
        c("Bernoulli", c("Mul", x, np.float32(0.2)), dtype=TensorProto.BOOL),
        c("Multinomial", logits, sample_size=count),
        *c("Dropout", x, np.float32(0.75), c.given(True, bool), outputs=2),
        c("Dropout", x, np.float32(0.75), c.given(False, bool)),
    ]

    def draw(device, seed):
        return run_model(c.model(outputs), c.inputs_for(count), "--device", device, "--seed", seed)

    first = draw("reference", 1)
    wide, narrow, coins, classes, dropped, mask, untouched = first
    np.testing.assert_allclose(np.quantile(wide, [0, 0.3, 1]), [2, 2.6, 4], atol=0.03)
    assert 0 <= narrow.min() < 0.01 < 0.99 < narrow.max() < 1
    np.testing.assert_allclose([coins.mean(), mask.mean()], [0.2, 0.25], atol=0.015)
    np.testing.assert_allclose(np.bincount(classes[0]) / count, chances, rtol=0.08)
    np.testing.assert_array_equal(dropped, 4 * mask)
    np.testing.assert_array_equal(untouched, np.ones(count))
    for same, ours in zip(draw("cpu", 1), first, strict=True):
        np.testing.assert_array_equal(same, ours)
    for other, ours in zip(draw("cpu", 2)[:-1], first[:-1], strict=True):
        assert not np.array_equal(other, ours)
