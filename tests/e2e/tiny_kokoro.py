"""A small model with random weights, and the inputs and durations of Kokoro."""

import functools
import zlib

import numpy as np
from onnx import TensorProto, helper

from tiny_vits import Builder

RATE = 24000
FRAME = 600
IDS = 178
WIDTH = 4
VOICES = ["af_bella", "af_heart", "af_sky", "bf_emma"]


def durations_of(b, text, speed):
    """[ids], from the second half of the style. The silent id 0 lasts longest, as in Kokoro."""
    rhythm = b.op("MatMul", b.channels("style", 128, 256), b.normal((128, WIDTH), 0.5))
    frames = b.op("ReduceSum", b.op("Sigmoid", b.op("Add", text, rhythm)), b.ints(-1), keepdims=0)
    is_pad = b.op("Equal", "ids64", b.scalar(0, np.int64))
    frames = b.op("Div", b.op("Where", is_pad, b.scalar(12), frames), speed)
    whole = b.op("Cast", b.op("Clip", b.op("Round", frames), b.scalar(1)), to=TensorProto.INT64)
    return b.op("Gather", whole, b.scalar(0, np.int64), name="duration")


@functools.cache
def model(ids="input_ids", speed_type=TensorProto.FLOAT, gives_durations=False):
    """The serialised model. The arguments are the ways in which exports differ."""
    b = Builder()
    table = b.random.normal(0, 1, (IDS, WIDTH)).astype(np.float32)
    table[0] = 0
    text = b.op("Gather", b.constant(table), b.op("Identity", ids, name="ids64"))
    durations = durations_of(b, text, b.op("Cast", "speed", to=TensorProto.FLOAT))
    ends = b.op("CumSum", durations, b.scalar(0, np.int64))
    frames = b.op("Gather", ends, b.scalar(-1, np.int64))
    path = b.op("Sub", b.below(ends, frames), b.below(b.op("Sub", ends, durations), frames))
    tone = b.op("MatMul", b.channels("style", 0, 128), b.normal((128, WIDTH), 0.5))
    text = b.op("Transpose", b.op("Mul", text, b.op("Exp", tone)), perm=[0, 2, 1])
    waves = b.normal((WIDTH, 1, FRAME), 0.05)
    audio = b.op("ConvTranspose", b.op("MatMul", text, path), waves, strides=[FRAME])
    b.op("Squeeze", b.op("Tanh", audio), b.ints(1), name="waveform")

    port = helper.make_tensor_value_info
    inputs = [
        port(ids, TensorProto.INT64, [1, "length"]),
        port("style", TensorProto.FLOAT, [1, 256]),
        port("speed", speed_type, [1]),
    ]
    outputs = [port("waveform", TensorProto.FLOAT, [1, "samples"])]
    if gives_durations:
        outputs.append(port("duration", TensorProto.INT64, ["length"]))
    graph = helper.make_graph(b.nodes, "tiny_kokoro", inputs, outputs, b.weights)
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def styles(name):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    return random.normal(0, 0.1, (510, 1, 256)).astype(np.float32)


def files():
    """By their paths in Kokoro's repository."""
    voices = {f"voices/{name}.bin": styles(name).tobytes() for name in VOICES}
    return {"onnx/model.onnx": model(), **voices}


def make_folder(folder):
    """The folder is a voice, and so is each file in its voices/."""
    for path, content in files().items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder
