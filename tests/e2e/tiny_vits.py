"""A small multi-speaker model with random weights, and the parts and inputs of a Piper voice."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

SYMBOLS = 40
SPEAKERS = 5
SPEAKER_CHANNELS = 12


class Builder:
    def __init__(self):
        self.nodes = []
        self.weights = []
        self.random = np.random.default_rng(7)

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def ints(self, *values):
        return self.constant(np.array(values, dtype=np.int64))

    def scalar(self, value, dtype=np.float32):
        return self.constant(np.array(value, dtype=dtype))

    def normal(self, shape, deviation):
        return self.constant(self.random.normal(0, deviation, shape).astype(np.float32))

    def op(self, kind, *inputs, name=None, **attributes):
        name = name or f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def conv(self, x, inputs, outputs, taps=1, dilation=1):
        weight = self.normal((outputs, inputs, taps), (inputs * taps) ** -0.5)
        pads = [dilation * (taps - 1) // 2] * 2
        bias = self.normal(outputs, 0.1)
        return self.op("Conv", x, weight, bias, pads=pads, dilations=[dilation])

    def channels(self, x, begin, end, step=1):
        return self.op("Slice", x, self.ints(begin), self.ints(end), self.ints(1), self.ints(step))

    def unsqueeze(self, x, axis):
        return self.op("Unsqueeze", x, self.ints(axis))

    def scale(self, index):
        return self.op("Gather", "scales", self.scalar(index, np.int64))

    def below(self, limits, count):
        """[..., count]: 1 at the positions below each limit, and 0 after."""
        steps = self.op("Range", self.scalar(0, np.int64), count, self.scalar(1, np.int64))
        inside = self.op("Less", steps, self.unsqueeze(limits, -1))
        return self.op("Cast", inside, to=TensorProto.FLOAT)


def encode(b, width):
    """The hidden text, [batch, width, ids], and its mask."""
    count = b.op("Gather", b.op("Shape", "input"), b.scalar(1, np.int64))
    mask = b.unsqueeze(b.below("input_lengths", count), 1)
    x = b.op("Transpose", b.op("Gather", b.normal((SYMBOLS, width), 1), "input"), perm=[0, 2, 1])
    hidden = b.op("Relu", b.conv(b.op("Mul", x, mask), width, width, taps=3))
    return b.op("Mul", b.op("Add", x, hidden), mask), mask


def align(b, text, mask, speaker, width):
    """Which id each frame speaks, [batch, ids, frames], and the frames' mask."""
    x = b.op("Add", text, b.conv(speaker, SPEAKER_CHANNELS, width))
    log_durations = b.op("Add", b.op("Tanh", b.conv(x, width, 1, taps=3)), b.scalar(1))
    durations = b.op("Ceil", b.op("Mul", b.op("Mul", b.op("Exp", log_durations), mask), b.scale(1)))
    durations = b.op("Cast", b.op("Squeeze", durations, b.ints(1)), to=TensorProto.INT64)
    ends = b.op("CumSum", durations, b.scalar(1, np.int64))
    totals = b.op("ReduceSum", durations, b.ints(1), keepdims=0)
    frames = b.op("ReduceMax", totals, keepdims=0)
    path = b.op("Sub", b.below(ends, frames), b.below(b.op("Sub", ends, durations), frames))
    return path, b.unsqueeze(b.below(totals, frames), 1)


def gated_layers(b, x, mask, speaker, width, layers=2):
    condition = b.conv(speaker, SPEAKER_CHANNELS, 2 * width * layers)
    output = None
    for layer in range(layers):
        own_condition = b.channels(condition, 2 * width * layer, 2 * width * (layer + 1))
        both = b.op("Add", b.conv(x, width, 2 * width, taps=5), own_condition)
        signal = b.op("Tanh", b.channels(both, 0, width))
        gated = b.op("Mul", signal, b.op("Sigmoid", b.channels(both, width, 2 * width)))
        if layer + 1 < layers:
            both = b.conv(gated, width, 2 * width)
            x = b.op("Mul", b.op("Add", x, b.channels(both, 0, width)), mask)
            skip = b.channels(both, width, 2 * width)
        else:
            skip = b.conv(gated, width, width)
        output = b.op("Add", output, skip) if output else skip
    return b.op("Mul", output, mask)


def flow(b, z, mask, speaker, width):
    half = width // 2
    for _ in range(2):
        z = b.channels(z, -1, -width - 1, step=-1)
        kept, changed = b.channels(z, 0, half), b.channels(z, half, width)
        hidden = b.op("Mul", b.conv(kept, half, width), mask)
        shift = b.conv(gated_layers(b, hidden, mask, speaker, width), width, half)
        z = b.op("Concat", kept, b.op("Mul", b.op("Sub", changed, shift), mask), axis=1)
    return z


def decode(b, z, speaker, width):
    x = b.op("Add", b.conv(z, width, width, taps=7), b.conv(speaker, SPEAKER_CHANNELS, width))
    for stride in (8, 4):
        weight = b.normal((width, width // 2, 2 * stride), (2 * width) ** -0.5)
        width //= 2
        operands = b.op("LeakyRelu", x, alpha=0.1), weight, b.normal(width, 0.1)
        x = b.op("ConvTranspose", *operands, strides=[stride], pads=[stride // 2] * 2)
        total = None
        for taps, dilations in ((3, (1, 2)), (5, (2, 6)), (7, (3, 12))):
            y = x
            for dilation in dilations:
                active = b.op("LeakyRelu", y, alpha=0.1)
                y = b.op("Add", b.conv(active, width, width, taps, dilation), y)
            total = b.op("Add", total, y) if total else y
        x = b.op("Div", total, b.scalar(3))
    wave = b.conv(b.op("LeakyRelu", x, alpha=0.01), width, 1, taps=7)
    return b.op("Tanh", b.op("Mul", wave, b.scalar(0.2)))  # far from saturation, so errors show


def make(width):
    """`width` is the number of hidden channels: even, and at least 4."""
    b = Builder()
    speaker = b.unsqueeze(b.op("Gather", b.normal((SPEAKERS, SPEAKER_CHANNELS), 1), "sid"), -1)
    text, text_mask = encode(b, width)
    path, mask = align(b, text, text_mask, speaker, width)
    mean = b.op("MatMul", b.conv(text, width, width), path)
    z = b.op("Add", mean, b.op("Mul", b.op("RandomNormalLike", mean), b.scale(0)))
    z = b.op("Mul", flow(b, z, mask, speaker, width), mask)
    b.op("Unsqueeze", decode(b, z, speaker, width), b.ints(1), name="output")

    declare = helper.make_tensor_value_info
    inputs = [
        declare("input", TensorProto.INT64, ["batch_size", "phonemes"]),
        declare("input_lengths", TensorProto.INT64, ["batch_size"]),
        declare("scales", TensorProto.FLOAT, [3]),
        declare("sid", TensorProto.INT64, ["batch_size"]),
    ]
    output = declare("output", TensorProto.FLOAT, ["batch_size", 1, 1, "time"])
    graph = helper.make_graph(b.nodes, "tiny_vits", inputs, [output], b.weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 15)])
