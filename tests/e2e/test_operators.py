"""Operators through `linnet run`, against ONNX Runtime, where ONNX's node tests leave gaps."""

import numpy as np
import pytest
from onnx import TensorProto

from operator_cases import WITH_EMPTY, Case

FAR = 2**63 - 1


@pytest.mark.parametrize("opset", [7, 9])
def test_attributes_that_later_became_inputs(opset):
    c = Case(opset)
    x = c.input(2, "n", 6)
    c.check(
        [
            c("Slice", x, starts=[1, -4], ends=[1000, -1], axes=[0, 2]),
            c("Pad", x, pads=[0, 1, 2, 1, 0, -1], value=1.5),
            c("Pad", x, pads=[0, 0, 2, 0, 0, 3], mode="reflect"),
            c("Clip", x, min=-1.0, max=2.0),
            c("Clip", x, max=0.5),
            c("Squeeze", c("Unsqueeze", x, axes=[0, 4]), axes=[0]),
            *c("Split", x, outputs=2, axis=2, split=[2, 4]),
            *c("Split", x, outputs=3, axis=2),
            c("ReduceSum", x, axes=[1], keepdims=0),
            c("ReduceMax", x),
            c("Gemm", c("Flatten", x, axis=2), c.weights(5, 6), c.weights(5), transB=1, beta=0.5),
        ]
    )


@pytest.mark.parametrize("opset", [7, 11, 13])
def test_softmax_changed_meaning_in_opset_13(opset):
    c = Case(opset)
    x = c.input(2, "n", 3)
    axes = [{}, {"axis": 0}, {"axis": 1}, {"axis": 2}]
    c.check([c(op, x, **axis) for op in ["Softmax", "LogSoftmax"] for axis in axes])


@pytest.mark.parametrize("step", [1, 2, 3, -1, -2, 2**40, -(2**40)])
def test_slices_of_a_symbolic_axis(step):
    c = Case()
    x = c.input("n", 2)
    starts = [0, 1, 3, -1, -2, -5, 100, -100, FAR, -FAR]
    # Going backward, ONNX Runtime departs from the specification when the end is the largest int.
    ends = [0, 1, 4, -1, -3, 100, -100, -FAR, -FAR - 1, -(2**31)]
    ends += [FAR, 2**31 - 1] if step > 0 else []
    c.check([c("Slice", x, [a], [b], [0], [step]) for a in starts for b in ends], WITH_EMPTY)


@pytest.mark.parametrize("step", [1, 2, -1])
def test_slices_with_bounds_from_the_run(step):
    c = Case()
    x = c.input("n")
    bounds = [c.input(1, dtype=np.int64, make=lambda _, v=v: [v]) for v in (-FAR, -2, 0, 3, 99)]
    bounds += [c("Sub", c("Shape", x), [3]), c("Shape", x), c("Neg", c("Shape", x))]
    c.check([c("Slice", x, a, b, [0], [step]) for a in bounds for b in bounds], WITH_EMPTY)


def test_reshapes_with_shapes_from_the_run():
    c = Case()
    x = c.input("n", 4, 3)
    shapes = [[0, -1, 2], [-1, 0, 3], [2, 6, -1], [0, 0, 0], [-1, 1, 12]]
    given = [c.input(3, dtype=np.int64, make=lambda _, s=s: s) for s in shapes]
    c.check([c("Reshape", x, shape) for shape in [*shapes, *given]])


def test_arithmetic_on_shapes():
    c = Case()
    x = c.input("n", 6)
    n = c("Gather", c("Shape", x), 0)
    below = c("Sub", n, 3)
    integers = [
        c(op, a, b) for op in ["Div", "Mod"] for a in [n, below, c("Neg", n)] for b in [2, -2]
    ]
    integers += [
        c("Abs", below),
        c("Max", below, 0),
        c("Min", n, 2),
        c("Size", x),
        c("Cast", n, to=TensorProto.INT32),
    ]
    tests = [c(op, n, k) for op in ["Equal", "Less", "GreaterOrEqual"] for k in [-1, 0, 2]]
    ranges = [
        c("Range", *ends)
        for ends in [(0, n, 1), (n, -2, -3), (below, 4, 2), (n, 9, c("Add", n, 1))]
    ]
    real = c("Cast", n, to=TensorProto.FLOAT)
    ranges += [c("Range", np.float32(0), real, np.float32(delta)) for delta in [1, 0.75]]
    padded = c("Pad", c("Shape", x), [1, 1], np.int64(1))
    c.check([*integers, *tests, *ranges, c("Where", tests[-1], n, below), padded], WITH_EMPTY)


def test_empty_tensors():
    c = Case()
    x = c.input(2, "n", 3)
    reductions = ["ReduceSum", "ReduceProd", "ReduceL2", "ReduceMax", "ReduceMin"]
    rows = c("Transpose", c("NonZero", c("Greater", x, np.float32(0))))
    c.check(
        [
            *(c(op, x, [axis]) for op in reductions for axis in [1, -1]),
            c("Add", x, c.weights(3)),
            c("Concat", x, c.weights(2, 1, 3), x, axis=1),
            c("Pad", x, [0, 1, 0, 0, 2, 1], np.float32(7)),
            c("MatMul", c("Transpose", x, perm=[0, 2, 1]), x),
            c("Softmax", x, axis=1),
            c("CumSum", x, 1, reverse=1),
            c("Gather", x, [2, -3], axis=2),
            c("Reshape", x, [0, -1]),
            c("Expand", x, [2, 1, 1, 1]),
            c("ConstantOfShape", c("Shape", x)),
            c("ScatterND", x, rows, c("Neg", c("GatherND", x, rows))),
        ],
        WITH_EMPTY,
    )


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pads_that_add_and_remove(mode):
    c = Case()
    x = c.input(3, "n", 5, dtype=np.int32)
    pads = [[0, 2, 0, 0, 1, 0], [1, 0, 2, 2, 2, 1], [0, -1, 1, 0, 2, -2], [-1, 0, 0, 0, 0, 0]]
    c.check([c("Pad", x, each, mode=mode) for each in pads], (4, 7))


CONVOLUTIONS = [
    {},
    {"strides": 2, "pads": 1},
    {"dilations": 2, "pads": 2, "group": 2},
    {"strides": 3, "group": 4},
    {"strides": 2, "auto_pad": "SAME_UPPER"},
    {"strides": 2, "auto_pad": "SAME_LOWER"},
    {"strides": 2, "auto_pad": "VALID"},
]


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("kernel", [[3], [4], [3, 2], [2, 3, 2]], ids=str)
def test_convolutions(op, kernel):
    c = Case()
    rank = len(kernel)
    x = c.input(2, 4, "n", *[5] * (rank - 1))
    settings = CONVOLUTIONS + ([{"strides": 3, "output_padding": 2}] if op != "Conv" else [])
    repeats = {"strides": rank, "dilations": rank, "output_padding": rank, "pads": 2 * rank}
    outputs = []
    for setting in settings:
        attributes = {k: [v] * repeats[k] if k in repeats else v for k, v in setting.items()}
        group = setting.get("group", 1)
        channels = (8, 4 // group) if op == "Conv" else (4, 8 // group)
        outputs.append(c(op, x, c.weights(*channels, *kernel), c.weights(8), **attributes))
    c.check(outputs, (4, 5, 12))


def test_products_of_vectors_and_batches():
    c = Case()
    left = [c.input(*shape) for shape in [["n"], [3, "n"], [2, 1, 3, "n"]]]
    right = [c.input(*shape) for shape in [["n"], ["n", 5], [4, "n", 5]]]
    c.check([c("MatMul", a, b) for a in left for b in right])


def test_a_symbolic_size_of_one_broadcasts():
    c = Case()
    x, y = c.input("n", 3), c.input(4, 1)
    c.check([c("Mul", x, y), c("Where", c("Less", x, y), x, y), c("Expand", x, [4, 3])], (1, 4))


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.int64])
def test_other_types(dtype):
    c = Case()
    x = c.input("n", 3, dtype=dtype)
    y = np.array([2, -3, 1], dtype)
    c.check(
        [
            *(c(op, x, y) for op in ["Add", "Sub", "Mul", "Div", "Min", "Max", "Less", "MatMul"]),
            *(c(op, x) for op in ["Abs", "Neg", "Sign", "ReduceSum", "ReduceMin", "Transpose"]),
            c("Mod", x, y, fmod=1),
            c("Pow", x, np.array(3, dtype)),
            c("CumSum", x, 0, exclusive=1),
        ]
    )


def test_normalizations_over_several_axes():
    c = Case(23)
    x = c.input("n", 3, 4)
    c.check(
        [
            *c("LayerNormalization", x, c.weights(3, 4), c.weights(3, 4), axis=1, outputs=3),
            c("LayerNormalization", x, c.weights(4), epsilon=0.1),
            c("RMSNormalization", x, c.weights(3, 4), axis=-2),
        ]
    )
