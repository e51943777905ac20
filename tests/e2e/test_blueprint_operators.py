"""Each operator of a blueprint against NumPy, written from the format's description."""

import itertools

import numpy as np
import pytest

import support
from blueprints import Draft

generator = np.random.default_rng(0)


def random(*shape):
    return np.float32(generator.normal(0, 2, shape))


def codes(*shape):
    return generator.integers(-127, 128, shape).astype(np.int8)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    return np.exp(x - x.max(axis, keepdims=True)) / np.exp(x - x.max(axis, keepdims=True)).sum(
        axis, keepdims=True
    )


def standardized(x, eps):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)


def attention(q, k, v, heads, scale=None, causal=False):
    q, k, v = (
        np.float64(x[0]).reshape(x.shape[1], heads, -1).transpose(1, 0, 2) for x in (q, k, v)
    )
    scores = q @ k.transpose(0, 2, 1) * (scale or q.shape[-1] ** -0.5)
    if causal:
        scores = np.where(np.tri(scores.shape[-1]), scores, -np.inf)
    return (softmax(scores) @ v).transpose(1, 0, 2).reshape(1, q.shape[1], -1)


def windows(x, size, kernel, stride, before, dilation=(1, 1)):
    """Each output pixel's place, and those of its taps that lie in the NHWC image."""
    for y, column in np.ndindex(*size):
        taps = []
        for i, j in np.ndindex(*kernel):
            row = y * stride[0] - before[0] + i * dilation[0]
            at = column * stride[1] - before[1] + j * dilation[1]
            if 0 <= row < x.shape[1] and 0 <= at < x.shape[2]:
                taps.append((i, j, x[:, row, at]))
        yield y, column, taps


def convolve(x, ohwi, size, stride=(1, 1), before=(0, 0), dilation=(1, 1)):
    groups = x.shape[3] // ohwi.shape[3]
    filters = np.float64(ohwi).reshape(groups, -1, *ohwi.shape[1:])
    result = np.zeros((len(x), *size, len(ohwi)))
    for y, column, taps in windows(x, size, ohwi.shape[1:3], stride, before, dilation):
        for i, j, pixel in taps:
            sums = np.einsum("ngc,goc->ngo", pixel.reshape(len(x), groups, -1), filters[:, :, i, j])
            result[:, y, column] += sums.reshape(len(x), -1)
    return result


def pool(x, reduce, size, kernel, stride, before):
    result = np.zeros((len(x), *size, x.shape[3]))
    for y, column, taps in windows(x, size, kernel, stride, before):
        result[:, y, column] = reduce([pixel for _, _, pixel in taps], axis=0)
    return result


def spread(x, weights, size, stride, padding):
    result = np.zeros((1, *size, weights.shape[1]))
    for y, column, i, j in np.ndindex(*x.shape[1:3], *weights.shape[2:]):
        row, at = y * stride[0] - padding + i, column * stride[1] - padding + j
        if 0 <= row < size[0] and 0 <= at < size[1]:
            result[0, row, at] += x[0, y, column] @ weights[:, :, i, j]
    return result


def nearest(x, *size):
    for axis, count in enumerate(size, 1):
        x = x.take(np.arange(count) * x.shape[axis] // count, axis)
    return x


def linear(x, axis, count):
    places = (np.arange(count) + 0.5) * x.shape[axis] / count - 0.5
    return np.apply_along_axis(lambda line: np.interp(places, range(len(line)), line), axis, x)


def nchw(x):
    return x.transpose(0, 3, 1, 2)


def case(op, expected, params=None, **ports):
    """The first port is the graph's input, and the others are constants."""
    return pytest.param(op, np.asarray(expected), params, ports, id=op)


def dense_cases():
    x, w, b, q, s = random(2, 5, 6), random(6, 7), random(7), codes(7, 6), random(7)
    square, gain, shift, table = random(6, 6), random(6), random(6), random(9, 4)
    yield case("MatMul", x @ w + b, input=x, weight=w, bias=b)
    yield case("Linear", x @ w, x=x, weight=w.T)
    yield case("Gemm", x[0, 0] @ np.float16(w), data=x[0, 0], weight=np.float16(w))
    yield case("MatMul", x @ square.T, input=x, weight=square)
    yield case("MatMul", x @ q.T * s + b, input=x, weight=q, scale=s, bias=b)
    yield case("MatMul", x @ q[:6].T * s[0], input=x, weight=q[:6], scale=s[:1])
    yield case("MatMul", x @ w, weight=w, input=x)
    yield case("Embedding", table[[[8, 0, 3]]], input=np.int32([[8, 0, 3]]), weight=table)
    yield case("Embedding", np.float16(table)[[2]], input=np.float32([2]), weight=np.float16(table))
    small = x / 1000  # so that eps matters
    yield case(
        "LayerNorm", standardized(small, 1e-5) * gain + shift, input=small, weight=gain, bias=shift
    )
    halves = standardized(x.reshape(-1, 3), 0.5) * gain[:3]
    yield case(
        "LayerNorm", halves.reshape(x.shape), {"d_model": 3, "eps": 0.5}, input=x, weight=gain[:3]
    )
    root = np.sqrt((small**2).mean(-1, keepdims=True) + 1e-6)
    yield case("RMSNorm", small / root * gain, input=small, weight=gain)

    qkv, q, kv = random(1, 7, 48) / 2, random(1, 3, 16) / 2, random(1, 5, 16) / 2
    yield case("SDPA", attention(*np.split(qkv, 3, -1), 8, causal=True), qkv=qkv)
    yield case(
        "SDPA", attention(*np.split(qkv, 3, -1), 2, 1, True), {"num_heads": 2, "scale": 1}, qkv=qkv
    )
    yield case("CrossSDPA", attention(q, kv, -kv, 4), {"heads": 4}, q=q, k=kv, v=-kv)
    w, s, b = codes(48, 16), random(48) / 600, random(48) / 2
    parts = [
        x @ w[at].T * s[at] + b[at]
        for x, at in zip((q, kv, kv), np.split(np.arange(48), 3), strict=True)
    ]
    yield case("CrossAttention", attention(*parts, 8), q=q, kv=kv, weight=w, scale=s, bias=b)


def convolution_cases():
    x, w, b = random(2, 7, 9, 4), random(6, 3, 2, 4), random(6)
    plain = convolve(x, w, (5, 8))
    for layout, axes in {"OHWI": (0, 1, 2, 3), "HWIO": (1, 2, 3, 0), "OIHW": (0, 3, 1, 2)}.items():
        for params in ({"weight_layout": layout}, {}):
            yield case("Conv2D", plain + b, params, input=x, weight=w.transpose(axes), bias=b)
    mislabelled = {"weight_layout": "OIHW", "data_layout": "NHWC"}
    yield case("Conv2D", nchw(plain + b), mislabelled, input=nchw(x), weight=nchw(w), bias=b)
    params = {"stride": [2, 3], "dilation": [1, 2], "padding": 5, "pads": [0, 1, 9, 9], "relu": 2}
    yield case(
        "Conv2D",
        convolve(x, w, (4, 4), (2, 3), (0, 1), (1, 2)).clip(0, 6),
        params,
        input=x,
        weight=w,
    )
    cut = convolve(x, w, (2, 3), (2, 2), (1, 1)).clip(0)
    yield case("Conv2D", cut, {"stride": 2, "padding": 1, "relu": True}, input=x, weight=w)
    grouped = w[..., :2]
    params = {"groups": 2, "weight_layout": "HWIO"}
    yield case(
        "Conv2D",
        convolve(x, grouped, (5, 8)),
        params,
        input=x,
        weight=grouped.transpose(1, 2, 3, 0),
    )
    depthwise = random(1, 3, 3, 8)
    twice = convolve(x, depthwise.transpose(3, 1, 2, 0), (5, 7))
    for params in (
        {"groups": 4},
        {"weight_layout": "1HWO", "groups": 4},
        {"weight_layout": "1HWM"},
    ):
        yield case("Conv2D", twice, params, input=x, weight=depthwise)
    for params in ({"groups": 4}, {"weight_layout": "HWCM"}):
        yield case("Conv2D", twice, params, input=x, weight=depthwise.reshape(3, 3, 4, 2))
    gains = random(1, 1, 1, 4)  # as 1HWO or as HWIO it is the same
    yield case("Conv2D", x * gains, {"groups": 4}, input=x, weight=gains)
    q, s = codes(6, 3, 2, 4), random(6) / 100
    for port in ("scale", "weight_scale"):
        yield case("Conv2D", convolve(x, q, (5, 8)) * s, input=x, weight=q, **{port: s})

    signal, taps = random(1, 4, 11), codes(6, 2, 3)
    as_image = signal.transpose(0, 2, 1)[:, None], taps.transpose(0, 2, 1)[:, None]
    line = convolve(*as_image, (1, 6), (1, 2), (0, 1))[:, 0] * s * 9 + b
    params = {"stride": 2, "padding": 1, "groups": 2, "relu": 2}
    yield case(
        "Conv1D",
        line.transpose(0, 2, 1).clip(0),
        params,
        input=signal,
        weight=taps,
        scale=s * 9,
        bias=b,
    )
    w = random(4, 6, 3, 2)
    for size in ((13, 24), (14, 26), (12, 20)):
        params = {"kernel": [3, 2], "stride": [2, 3], "padding": 1}
        yield case(
            "ConvTranspose2D",
            spread(x, w, size, (2, 3), 1) + b,
            params,
            input=x[:1],
            weight=w,
            bias=b,
        )


def image_cases():
    x = random(1, 7, 6, 3)
    peaks = pool(x, np.max, (4, 3), (3, 3), (2, 2), (1, 0))
    params = {"kernel": 3, "stride": 2, "padding": [1, 0], "pads": [0, 1, 1, 1]}
    yield case("MaxPool2D", peaks, params, input=x)
    yield case("MaxPool2D", nchw(peaks), params, input=nchw(x))
    for op in ("AveragePool2D", "AveragePool"):
        yield case(
            op,
            pool(x, np.mean, (7, 6), (3, 2), (1, 1), (1, 1)),
            {"kernel": [3, 2], "padding": 1},
            input=x,
        )
    yield case("GlobalAveragePool", x.mean((1, 2)), input=x)
    yield case("GlobalAveragePool", x.mean((1, 2))[..., None, None], input=nchw(x))
    gain, shift, mean, variance = random(3), random(3), random(3), random(3) ** 2
    ports = {"weight": gain, "bias": shift, "running_mean": mean, "running_var": variance}
    normalized = (x - mean) / np.sqrt(variance + 1e-5) * gain + shift
    yield case("BatchNorm2D", normalized, input=x, **ports)
    yield case("BatchNorm2D", nchw(normalized), input=nchw(x), **ports)
    yield case(
        "ResizeNearest2D",
        nearest(x, 21, 82),
        {"coordinate_transformation_mode": "half_pixel"},
        input=x,
    )
    yield case("Resize", nearest(x, 3, 14), {"mode": "nearest"}, input=x)
    yield case("Resize", linear(linear(x, 1, 4), 2, 11), input=x)
    yield case("UpsampleNearest2D", nearest(x, 14, 12), input=x)
    yield case("Upsample2x", nchw(nearest(x, 14, 12)), input=nchw(x))
    yield case("InterpLinear1D", linear(x[0, :1], 2, 8), {"size": 8}, input=x[0, :1])
    yield case("Interp1D", linear(x[0, :1], 2, 2), {"size": 2}, input=x[0, :1])
    sides = ((0, 0), (1, 3), (2, 0), (0, 0))
    yield case("Pad", np.pad(x, sides), {"pads": [1, 2, 3, 0]}, input=x)
    yield case(
        "Pad",
        np.pad(x, sides, constant_values=-2),
        {"pads": [0, 1, 2, 0, 0, 3, 0, 0], "value": -2},
        input=x,
    )
    planes = nchw(x)
    yield case("MeanHeight", planes.mean(2), input=x)
    yield case("ProfileX", np.concatenate([planes.max(2), planes.mean(2)], 1), input=x)
    yield case("ProfileY", np.concatenate([planes.max(3), planes.mean(3)], 1), input=x)
    yield case("SpatialSoftargmaxY", (np.arange(7) + 0.5) / 7 @ softmax(planes, 2), input=x)

    boxes = np.float32([[[0, 0, 2, 2], [0, 0, 2, 1.5], [0, 0, 2, 1], [5, 5, 6, 6]]])
    scores = np.float32([[[0.9, 0.8, 0.7, 0.25], [0.1, 0.6, 0, -1]]])
    ports = {"scores": scores, "boxes": boxes, "max_output_boxes_per_class": [3]}
    kept = [[0, 0, 0], [0, 0, 2], [0, 0, 3], [0, 1, 1]]
    yield case("NonMaxSuppression", [*kept, [-1] * 3, [-1] * 3], **ports, score_threshold=[0.25])
    yield case("NonMaxSuppression", [[0, 0, 0], [0, 0, 1]], **ports, iou_threshold=[0.8])
    yield case("NonMaxSuppression", [[-1] * 3], scores=scores, boxes=boxes)


def elementwise_cases():
    x, y, row = random(2, 3, 4) * 2, random(2, 3, 4), random(4)
    yield case("Add", (x + y).clip(0, 6), {"relu": 2}, a=x, b=y.reshape(6, 4))
    yield case("Add", x + row, input=x, b=row)
    yield case("Mul", x * y[:, :, :1], a=x, b=y[:, :, :1])
    yield case("Sub", row[:1] - x, b=x, a=row[:1])
    yield case("Div", x[:1] / y[:, :1], a=x[:1], b=y[:, :1])
    yield case("ReLU", x.clip(0).ravel(), input=x)
    yield case("Sigmoid", sigmoid(x), x=x)
    yield case("Tanh", np.tanh(x), data=x)
    yield case("SiLU", x * sigmoid(x), input=x)
    yield case("Swish", x * sigmoid(x), input=x)
    yield case("GELU", 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3))), input=x)
    yield case("HardSigmoid", (x + 3).clip(0, 6) / 6, input=x)
    yield case("HardSwish", x * (x + 3).clip(0, 6) / 6, input=x)
    yield case("LeakyReLU", np.where(x < 0, 0.01 * x, x), input=x)
    yield case("LeakyReLU", np.where(x < 0, 0.3 * x, x), {"alpha": 0.3}, input=x)
    yield case("PReLU", np.where(x < 0, row * x, x), input=x, weight=row)
    yield case("PReLU", np.where(x < 0, row[0] * x, x), input=x, slope=row[:1])
    yield case("Clip", x.clip(-1, 2), {"min": -1, "max": 0.5}, input=x, max=[2.0])
    yield case("Clip", x.clip(None, 0.5), {"max": 0.5}, input=x)
    condition = np.where(random(2, 3, 4) > 0, y, 0)
    yield case("Where", np.where(condition, x, y), cond=condition, x=x, y=y)
    yield case("Mask", np.where(condition, x, y), a=x, b=y, condition=np.int8(condition != 0))
    for to in ("int8", "int32", "int64", 3, 5, 6, 7):
        yield case("Cast", np.trunc(x * 99), {"to": to}, input=x * 99)
    yield case("Cast", x, {"to": "uint8"}, input=x)


def shape_cases():
    x = random(2, 5, 4)
    yield case("Softmax", softmax(x), {"axis": 2}, input=x)
    yield case("LogSoftmax", np.log(softmax(x)), input=x)
    yield case("ReduceSum", x[0].sum(1), input=x[0])
    yield case("ReduceSum", [x.sum()], input=x)
    yield case("ReduceMean", x[0].mean(1, keepdims=True), input=x[0])
    yield case("ReduceMean", [x[0, 0].mean()], input=x[0, 0])
    yield case("ArgMax", x.argmax(0), input=x)
    yield case("ArgMax", np.sign(x).argmax(-1, keepdims=True), {"axis": -1}, input=np.sign(x))
    for op in ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"):
        yield case(op, x.reshape(8, 1, 5), input=x)
    yield case("Transpose", x.T, input=x)
    yield case("Transpose", x.transpose(1, 2, 0), {"perm": [1, 2, 0]}, input=x)
    parts = {f"input{index}": random(2, index + 1, 3) for index in range(12)}
    yield case("Concat", np.concatenate(list(parts.values()), 1), **parts)
    yield case(
        "Concat2", sigmoid(np.concatenate([-x, x], -1)), {"axis": -1, "sigmoid": 1}, b=x, a=-x
    )
    yield case(
        "Slice", x[:1, -4::2, 1:3], {"starts": [1, -4], "steps": [1, 2], "axes": [-1, 1]}, input=x
    )
    yield case("Slice", x[1:, 2:4], {"starts": [1, 2]}, input=x)
    yield case("Expand", np.broadcast_to(x[:, :1], (3, 2, 5, 4)), input=x[:, :1])
    yield case("Broadcast", np.broadcast_to(x[0, 0], (3, 4)), input=x[0, 0])
    yield case("Gather", x[:, [[4, -1], [0, 2]]], {"axis": 1}, input=x, indices=[[4, -1], [0, 2]])
    indices = generator.integers(0, 2, (3, 5, 4))
    yield case(
        "GatherElements", np.take_along_axis(x, indices, 0), indices=np.float32(indices), input=x
    )


def quantize(reals, scale, zero):
    return np.rint(np.float32(reals) / np.float32(scale) + np.float32(zero)).clip(-128, 127)


def rounded(reals, scale, zero):
    return np.float32((quantize(reals, scale, zero) - zero) * np.float32(scale))


def quantized_cases():
    ties = np.float32([[-99, -0.75, -0.25, 0.25, 0.75, 1.3, 99]])
    output = {"output_scale": 0.5, "output_zero_point": 3}
    yield case("QuantizeLinear", rounded(ties, 0.5, 3), output, input=ties)
    pixels = np.uint8([[0, 7, 128, 255]])
    as_codes = {"input_scale": 0.3, "input_zero_point": 128}
    yield case(
        "QuantizeLinear", rounded((pixels - 128.0) * 0.3, 0.5, 3), output | as_codes, input=pixels
    )
    yield case(
        "DequantizeLinear", (pixels - 5.0) * 0.25, input=pixels, scale=[0.25], zero_point=[5]
    )
    yield case("DequantizeLinear", pixels * 0.25, {"scale": 0.25}, input=pixels)

    x, w, s, b = random(1, 6, 5, 4), codes(6, 3, 3, 4), np.abs(random(6)) / 500, random(6)
    params = {"input_scale": 0.03, "input_zero_point": -7, "padding": 1}
    centred = quantize(x, 0.03, -7) + 7
    sums = convolve(centred, w, (6, 5), before=(1, 1))
    reals = (sums * 0.03 * s + b).clip(0)
    yield case(
        "QConv2D", reals, params | output | {"relu": 1}, input=x, weight=w, weight_scale=s, bias=b
    )
    w, zero = codes(1, 3, 3, 4).view(np.uint8), np.int32([120, 128, 0, 255])
    sums = convolve(centred, (w - zero).transpose(3, 1, 2, 0), (6, 5), before=(1, 1))
    params = params | {"weight_layout": "1HWO", "groups": 4}
    yield case(
        "QConv2D",
        sums * 0.03 * s[0],
        params,
        input=x,
        weight=w,
        weight_scale=s[:1],
        weight_zero_point=zero,
    )


def assert_gives(draft, inputs, expected, folder):
    for device in ("cpu", "reference"):
        outputs = support.run_model(draft.write(folder), inputs, "--device", device)
        for actual, wanted in zip(outputs, expected, strict=True):
            assert (actual.dtype, actual.shape) == (np.float32, wanted.shape)
            assert np.abs(actual - wanted).max() <= 1e-5 * np.abs(wanted).max()


FAMILIES = (
    dense_cases,
    convolution_cases,
    image_cases,
    elementwise_cases,
    shape_cases,
    quantized_cases,
)


@pytest.mark.parametrize(
    ("op", "expected", "params", "ports"), list(itertools.chain(*(cases() for cases in FAMILIES)))
)
def test_operator(op, expected, params, ports, tmp_path):
    draft = Draft()
    port, given = next(iter(ports.items()))
    draft.input("given", given.shape, dtype=given.dtype.name)
    draft.node(op, expected.shape, params, **ports | {port: "given"})
    assert_gives(draft, {"given": given}, [expected], tmp_path)


def test_split_goes_by_the_ports_in_string_order(tmp_path):
    x = random(2, 22)
    draft = Draft()
    draft.node("Split", None, {"axis": -1}, input=draft.input("x", x.shape))
    ports = [f"out{index}" for index in range(11)]
    draft.config["nodes"][0] |= {
        "outputs": {port: port for port in ports},
        "outputs_shape": dict.fromkeys(ports, (2, 2)),
    }
    draft.config["outputs"] = {port: port for port in ports}
    parts = dict(zip(sorted(ports), np.split(x, 11, 1), strict=True))
    assert_gives(draft, {"x": x}, [parts[port] for port in ports], tmp_path)


@pytest.mark.parametrize(("depth_first", "columns_first"), [(0, 0), (1, 0), (1, 1), (2, 1), (1, 2)])
def test_a_square_weight_goes_with_the_strict_majority(depth_first, columns_first, tmp_path):
    x, square, wide, q = random(3, 4), random(4, 4), random(4, 5), codes(5, 4)
    draft = Draft(outputs={"y": "y"})
    draft.node("MatMul", name="y", input=draft.input("x", x.shape), weight=square)
    for weight in [wide] * depth_first + [wide.T] * columns_first:
        draft.node("Linear", (3, 5), input="x", weight=weight)
    draft.node("MatMul", (3, 5), input="x", weight=q, scale=[1.0])  # has no vote
    assert_gives(
        draft, {"x": x}, [x @ (square if depth_first > columns_first else square.T)], tmp_path
    )


@pytest.mark.parametrize("exporter", ["volvoxai-tflite-v1", "volvoxai-onnx-v1"])
def test_the_exporter_decides_where_both_image_layouts_fit(exporter, tmp_path):
    x, w = random(1, 4, 4, 4), random(4, 3, 3, 4)
    arrange = nchw if "onnx" in exporter else np.asarray
    draft = Draft(format=exporter)
    draft.node(
        "Conv2D",
        None,
        {"weight_layout": "OHWI", "padding": 1},
        input=draft.input("x", x.shape),
        weight=w,
    )
    assert_gives(
        draft, {"x": arrange(x)}, [arrange(convolve(x, w, (4, 4), before=(1, 1)))], tmp_path
    )


def test_codes_spread_backwards_from_the_first_quantised_reader(tmp_path):
    x = random(1, 4, 4, 3)
    weights = [codes(3, 1, 1, 3) for _ in range(4)]
    draft = Draft(outputs={name: name for name in ("left", "first", "second")})

    def add_convolution(source, index, scale, zero, name=None):
        params = {"input_scale": scale, "input_zero_point": zero, "output_scale": 9}
        return draft.node(
            "QConv2D", None, params, name, input=source, weight=weights[index], weight_scale=[2**-7]
        )

    def convolution(source, index, scale, zero):
        return (quantize(source, scale, zero) - zero) @ weights[index][:, 0, 0].T * scale * 2**-7

    codes_of_x = {"input_scale": 5, "output_scale": 2**-4}  # x is a result here, so it is real
    start = draft.node(
        "QuantizeLinear",
        None,
        codes_of_x,
        input=draft.node("Identity", input=draft.input("x", x.shape)),
    )
    left = add_convolution(start, 0, 2**-4, 0, "left")
    total = draft.node("Add", a=left, b=add_convolution(start, 1, 2**-4, 0))
    pooled = draft.node("MaxPool2D", (1, 2, 2, 3), {"kernel": 2, "stride": 2}, input=total)
    add_convolution(pooled, 2, 2**-5, 11, "first")
    draft.node(
        "DequantizeLinear", name="second", input=add_convolution(pooled, 3, 0.25, -3), scale=[7.0]
    )

    left, right = (rounded(convolution(x, index, 2**-4, 0), 2**-5, 11) for index in (0, 1))
    pooled = pool(rounded(left + right, 2**-5, 11), np.max, (2, 2), (2, 2), (2, 2), (0, 0))
    expected = [left, convolution(pooled, 2, 2**-5, 11), convolution(pooled, 3, 0.25, -3)]
    assert_gives(draft, {"x": x}, expected, tmp_path)
