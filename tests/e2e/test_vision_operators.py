"""Image operators against ONNX Runtime, where ONNX's node tests do not reach: older opsets,
symbolic sizes, both layouts, empty tensors and other types."""

import itertools

import numpy as np
import pytest

from operator_cases import Case
from support import reference_session

NONE = np.zeros(0, np.float32)


def floats(*values):
    return np.array(values, np.float32)


def after_conv(c, x, channels):
    """A value that the CPU keeps channels-last."""
    return c("Conv", x, c.weights(channels, channels, 1, 1))


WINDOWS = [
    {},
    {"strides": 2, "pads": 1},
    {"strides": 2, "ceil_mode": 1},
    {"strides": 3, "pads": 1, "ceil_mode": 1},
    {"dilations": 2, "pads": 1},
    {"strides": 2, "auto_pad": "SAME_UPPER"},
    {"strides": 2, "auto_pad": "SAME_LOWER"},
    {"strides": 2, "auto_pad": "VALID"},
]


@pytest.mark.parametrize("kernel", [[3], [3, 2], [2, 3, 2]], ids=str)
def test_pools(kernel):
    c = Case(19)
    rank = len(kernel)
    x = c.input(2, 3, "n", *[5] * (rank - 1))
    repeats = {"strides": rank, "dilations": rank, "pads": 2 * rank}
    outputs = [c("GlobalAveragePool", x), c("GlobalMaxPool", x)]
    outputs += [c("GlobalLpPool", x, p=p) for p in (1, 2, 3)]
    for setting in WINDOWS:
        window = {k: [v] * repeats[k] if k in repeats else v for k, v in setting.items()}
        window["kernel_shape"] = kernel
        outputs += [c("MaxPool", x, **window), c("LpPool", x, p=3, **window)]
        outputs += [c("AveragePool", x, count_include_pad=flag, **window) for flag in (0, 1)]
        for order in (0, 1):
            outputs += c("MaxPool", c("Round", x), outputs=2, storage_order=order, **window)
    c.check(outputs, (4, 5, 12))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float64])
def test_max_pool_of_other_types(dtype):
    c = Case(12)
    x = c.input(1, 2, "n", 4, dtype=dtype)
    c.check([c("MaxPool", x, kernel_shape=[2, 3], pads=[1, 1, 1, 1])])


def test_unpooling_and_folding():
    c = Case(18)
    x = c.input(2, 3, "n", 6)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled = c("MaxPool", x, outputs=2, **window)
    columns = c.input("n", 12, 12)
    c.check(
        [
            c("MaxUnpool", *pooled, **window),
            c("MaxUnpool", *pooled, c("Shape", x), **window),
            c("Col2Im", columns, [5, 5], [2, 3], strides=[2, 1], pads=[1, 1, 0, 0]),
            c("Col2Im", columns, c.given([15]), [4]),
        ],
        (2, 6),
    )


@pytest.mark.parametrize("opset", [7, 9, 15])
def test_batch_normalization(opset):
    c = Case(opset)

    def normalize(x, *shape, **attributes):
        parameters = [c.weights(*shape) for _ in range(3)] + [c.weights(*shape) + 1.5]
        return c("BatchNormalization", x, *parameters, **attributes)

    x = c.input("n", 3, 4, 2)
    outputs = [normalize(after_conv(c, x, 3), 3, epsilon=0.1), normalize(c.input("n", 5), 5)]
    c.check(outputs + ([normalize(x, 3, 4, 2, spatial=0)] if opset == 7 else []))


@pytest.mark.parametrize("opset", [18, 21])
def test_normalizations_in_both_layouts(opset):
    c = Case(opset)
    plain = c.input(2, 6, "n", 5)
    outputs = []
    for x in [plain, after_conv(c, plain, 6)]:
        grouped = c("Reshape", x, [0, 3, -1])
        grouped = c("InstanceNormalization", grouped, c.weights(3), c.weights(3))
        outputs += [
            c("InstanceNormalization", x, c.weights(6), c.weights(6), epsilon=0.01),
            c("Reshape", grouped, c("Shape", x)),
            c("MeanVarianceNormalization", x),
            c("LRN", x, size=3, alpha=0.5),
            c("LRN", x, size=5, alpha=0.1, beta=0.6, bias=2.0),
            *(
                c("LpNormalization", c("Relu", x), axis=axis, p=p)
                for axis in (1, -1)
                for p in (1, 2)
            ),
        ]
        entries = 6 if opset == 21 else 2
        parameters = c.weights(entries), c.weights(entries)
        outputs.append(c("GroupNormalization", x, *parameters, num_groups=2))
    c.check(outputs)


MAPPINGS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
FILTERS = [
    *({"mode": "nearest", "nearest_mode": rounding} for rounding in ROUNDINGS),
    {"mode": "linear"},
    {"mode": "cubic"},
    {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
    {"mode": "linear", "antialias": 1, "exclude_outside": 1},
    {"mode": "cubic", "antialias": 1},
]


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_resize_modes(mapping):
    c = Case(19)
    x = c.input(1, 2, "n", 10)
    scales = [floats(1, 1, 2, 2), floats(1, 1, 0.5, 0.7), floats(1, 1, 1.3, 3)]
    targets = [("", s) for s in scales] + [("", "", [1, 2, 9, 14]), ("", "", [1, 2, 1, 3])]
    c.check(
        [
            c("Resize", x, *target, coordinate_transformation_mode=mapping, **settings)
            for target, settings in itertools.product(targets, FILTERS)
        ],
        # With antialias, ONNX Runtime ignores a scale that leaves a size as it is, as 1.3 does 2.
        (4, 7, 12),
    )


@pytest.mark.parametrize(("op", "opset"), [("Upsample", 7), ("Upsample", 9), ("Resize", 10)])
def test_resizing_before_opset_11(op, opset):
    c = Case(opset)
    x = c.input(2, 2, "n", 5)
    scales = [[1, 1, 2, 3], [1, 1, 1.5, 2.3]] + ([[1, 1, 0.6, 0.5]] if op == "Resize" else [])
    outputs = []
    for each, mode in itertools.product(scales, ["nearest", "linear"]):
        if opset == 7:
            outputs.append(c(op, x, mode=mode, scales=floats(*each).tolist()))
        else:
            outputs += [c(op, x, s, mode=mode) for s in [floats(*each), c.given(each, np.float32)]]
    c.check(outputs, (2, 7))


def test_resize_in_opset_11_leaves_inputs_out_as_empty_tensors():
    c = Case(11)
    x = c.input(1, 2, "n", 5)
    old_mapping = {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    c.check(
        [
            c("Resize", x, NONE, NONE, [1, 2, 4, 8], mode="linear"),
            c("Resize", x, NONE, floats(1, 1, 3, 1.4), nearest_mode="floor", **old_mapping),
        ]
    )


def test_resize_with_targets_from_the_run_in_both_layouts():
    c = Case(18)
    plain = c.input(1, 4, "n", 6)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    roi = [0, 0, 0.2, -0.3, 1, 1, 1.2, 0.8]
    outputs = []
    for x, mode in itertools.product([plain, after_conv(c, plain, 4)], ["nearest", "linear"]):
        outputs += [
            c("Resize", x, "", c.given([1, 1, 1.7, 0.5], np.float32), mode=mode),
            c("Resize", x, "", c.given([3, 2], np.float32), mode=mode, axes=[3, 2]),
            c("Resize", x, "", "", c.given([1, 4, 5, 11]), mode=mode),
            c("Resize", x, "", "", c("Mul", c("Shape", x), [1, 1, 3, 2]), mode=mode),
            *(
                c("Resize", x, r, "", [1, 4, 6, 5], mode=mode, **crop)
                for r in [floats(*roi), c.given(roi, np.float32)]
            ),
            *(
                c(
                    "Resize",
                    x,
                    "",
                    "",
                    [8, 9],
                    mode=mode,
                    axes=[2, 3],
                    keep_aspect_ratio_policy=policy,
                )
                for policy in ["not_larger", "not_smaller"]
            ),
        ]
    c.check(outputs, (2, 7))


def test_resize_of_other_ranks_and_types():
    c = Case(13)
    c.check(
        [
            c("Resize", c.input("n", 3), "", floats(2, 2.5), mode="linear"),
            c("Resize", c.input(2, 3, "n"), "", floats(1, 1, 4)),
            c("Resize", c.input(1, 2, "n", 3, 4), "", floats(1, 1, 2, 2, 0.5), mode="linear"),
            c("Resize", c.input(1, "n", 4, 3, dtype=np.uint8), "", floats(1, 2, 2, 1)),
            c("Resize", c.input("n", 2, 4, 3, dtype=np.int32), "", floats(1, 1, 2, 2)),
        ],
        (0, 1, 5),
    )


@pytest.mark.parametrize(("opset", "rank"), [(16, 2), (20, 2), (20, 3)])
def test_grid_sample(opset, rank):
    c = Case(opset)
    x = c.input(2, 3, "n", *[4] * (rank - 1))
    grid = c("Mul", c.input(2, *[7] * (rank - 1), "n", rank), np.float32(0.6))
    modes = ["bilinear", "nearest", "bicubic"] if opset == 16 else ["linear", "nearest", "cubic"]
    settings = itertools.product(modes[: 5 - rank], ["zeros", "border", "reflection"], [0, 1])
    c.check(
        [c("GridSample", x, grid, mode=m, padding_mode=p, align_corners=a) for m, p, a in settings],
        (2, 7),
    )


def test_affine_grids_sized_like_an_input():
    c = Case(20)
    sizes = {2: c("Shape", c.input(2, 1, "n", 3)), 3: c("Shape", c.input(2, 1, 2, "n", 3))}
    c.check(
        [
            c("AffineGrid", c.input(2, rank, rank + 1), size, align_corners=corners)
            for (rank, size), corners in itertools.product(sizes.items(), [0, 1])
        ],
        (2, 7),
    )


def test_deformable_convolution():
    c = Case(19)
    x = c.input("n", 4, 7, 6)
    window = {"strides": [2, 1], "pads": [1, 0, 1, 1], "dilations": [1, 2]}
    offsets, mask = c.input("n", 24, 4, 5), c.input("n", 12, 4, 5)
    weights, bias = c.weights(6, 2, 3, 2), c.weights(6)
    c.check(
        [
            c("DeformConv", x, weights, offsets, bias, mask, group=2, offset_group=2, **window),
            c("DeformConv", x, c.weights(3, 4, 3, 2), c.input("n", 12, 5, 5)),
        ],
        (1, 2),
    )


def boxes(c, count, size):
    """Corners, of which some lie outside an image of this size."""
    low = c.random.uniform(-3, size, (count, 2))
    return np.concatenate([low, low + c.random.uniform(0, size, (count, 2))], axis=1)


@pytest.mark.parametrize("opset", [10, 16])
def test_pooling_of_regions(opset):
    c = Case(opset)
    x = c.input(2, 3, 9, 12)
    regions = c.input("n", 4, make=lambda n: boxes(c, n, 20))
    images = c.input("n", dtype=np.int64, make=lambda n: np.arange(n) % 2)
    numbered = c.input("n", 5, make=lambda n: np.c_[np.arange(n) % 2, boxes(c, n, 20)])
    bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    outputs = [c("MaxRoiPool", x, numbered, pooled_shape=[2, 3], spatial_scale=0.5)]
    for mode, ratio in [("avg", 0), ("avg", 2), ("max", 0), ("max", 1)]:
        outputs.append(c("RoiAlign", x, regions, images, mode=mode, sampling_ratio=ratio, **bins))
    c.check(outputs, (0, 1, 30))


def test_non_max_suppression():
    c = Case(11)
    corners = c.input(2, "n", 4, make=lambda n: boxes(c, 2 * n, 10).reshape(2, n, 4))
    scores = c("Round", c.input(2, 3, "n"))  # with many ties
    limits = [[], [[5]], [[2**63 - 1], floats(0.3)], [[20], floats(0.5), floats(1)]]
    c.check(
        [
            c("NonMaxSuppression", corners, scores, *limit, center_point_box=centred)
            for limit, centred in itertools.product(limits, [0, 1])
        ],
        (0, 1, 200),
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_ranking_with_ties(dtype):
    c = Case(13)
    x = c.input(3, "n", 4, dtype=dtype, make=lambda n: c.random.integers(-9, 9, (3, n, 4)))
    length = c("Slice", c("Shape", x), [1], [2])
    outputs = []
    for k, largest in itertools.product([[0], [1], length, c.given([3])], [0, 1]):
        outputs += c("TopK", x, k, axis=1, largest=largest, outputs=2)
    outputs += c("TopK", x, [2], outputs=2)
    for op, axis, flag in itertools.product(["ArgMax", "ArgMin"], [1, -1], [0, 1]):
        outputs.append(c(op, x, axis=axis, keepdims=flag, select_last_index=flag))
    c.check(outputs, (3, 300))


def test_top_k_as_an_attribute():
    c = Case(9)
    c.check(c("TopK", c.input("n", 5), k=2, outputs=2), (0, 3))


def test_moving_blocks_and_cropping():
    c = Case(18)
    plain = c.input(2, 8, "n", 6)
    outputs = []
    for x in [plain, after_conv(c, plain, 8)]:
        outputs += [
            *(c("DepthToSpace", x, blocksize=2, mode=mode) for mode in ["DCR", "CRD"]),
            c("SpaceToDepth", x, blocksize=2),
            c("CenterCropPad", x, [5, 3], axes=[2, 3]),
            c("CenterCropPad", x, c.given([1, 9, 3, 9])),
        ]
    c.check(outputs, (2, 8))


def test_fused_convolutions():
    c = Case()
    x, addend = c.input("n", 4, 5, 6), c.input("n", 6, 5, 6)
    activations = {"Relu": [], "Tanh": [], "Sigmoid": [], "LeakyRelu": [0.3]}
    activations |= {"Clip": [-1.0, 2.0], "HardSigmoid": [0.1, 0.4]}
    outputs = []
    for (name, parameters), extra in itertools.product(activations.items(), [[], [addend]]):
        operands = [x, c.weights(6, 2, 3, 3), c.weights(6), *extra]
        settings = {"activation": name, "activation_params": parameters or None}
        outputs.append(c("com.microsoft.FusedConv", *operands, group=2, pads=[1] * 4, **settings))
    c.check(outputs, (1, 2))


def test_channels_last_operators_equal_their_standard_forms():
    """ONNX Runtime has these two only for GPUs, so it runs what they stand for."""
    ours, theirs = Case(), Case()
    weights, bias, scale = ours.weights(6, 3, 2, 4), ours.weights(6), ours.weights(6)
    x = ours("com.microsoft.NhwcConv", ours.input(2, 5, 7, 4), weights, bias, strides=[1, 2])
    x = ours("com.microsoft.GroupNorm", x, scale, bias, groups=3, activation=1)

    y = theirs("Transpose", theirs.input(2, 5, 7, 4), perm=[0, 3, 1, 2])
    y = theirs("Conv", y, weights.transpose(0, 3, 1, 2), bias, strides=[1, 2])
    y = theirs("GroupNormalization", y, scale, bias, num_groups=3)
    y = theirs("Transpose", theirs("Mul", y, theirs("Sigmoid", y)), perm=[0, 2, 3, 1])
    ours.check([x], (1,), oracle=lambda _: reference_session(theirs.model([y])))


def test_operators_follow_any_transpose():
    c = Case()
    x = c("Transpose", c.input(4, "n", 2, 5), perm=[2, 0, 1, 3])
    c.check(
        [
            c("GroupNormalization", x, c.weights(4), c.weights(4), num_groups=2),
            c("LRN", x, size=3, alpha=0.5),
            c("Resize", x, "", floats(1, 1, 2, 1.5), mode="linear"),
            c("ArgMax", x, axis=1),
        ]
    )


def test_half_precision():
    c = Case(19)
    x = c.input(2, 3, "n", 4, dtype=np.float16)
    scale, bias, mean, variance = (np.abs(c.weights(3)).astype(np.float16) + 1 for _ in range(4))
    c.check(
        [
            c("BatchNormalization", x, scale, bias, mean, variance),
            c("InstanceNormalization", x, scale, bias),
            c("MaxPool", x, kernel_shape=[2, 2]),
            c("AveragePool", x, kernel_shape=[2, 2]),
            c("GlobalAveragePool", x),
            c("Resize", x, "", floats(1, 1, 1.3, 2), mode="linear"),
            c("GridSample", x, c("Tanh", c.input(2, 3, 3, 2, dtype=np.float16)), mode="nearest"),
            *c("TopK", x, [2], outputs=2),
        ],
        (2, 7),
    )
