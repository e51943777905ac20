"""What the tests of staged voices and of vocoders share."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper

import support
import tiny_vits
from speech_support import read_wav

MANIFEST = "linnet-voice.json"
FULL_SCALE = 32767 * 1.3  # with the gain of `speak`
FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
MELS = 20


def declare(ports):
    return [helper.make_tensor_value_info(name, *form) for name, form in ports.items()]


def model_of(b, inputs, outputs, opset=15):
    """From a tiny_vits.Builder. The ports map a name to a type and a shape."""
    graph = helper.make_graph(b.nodes, "stage", declare(inputs), declare(outputs), b.weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])


def cut(model, inputs, outputs):
    """The part of a model between some of its tensors, with those of `inputs` that it reads."""
    needed, nodes = set(outputs), []
    for node in reversed(model.graph.node):
        if any(name in needed and name not in inputs for name in node.output):
            nodes.append(node)
            needed.update(node.input)
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    read = {name: form for name, form in inputs.items() if name in needed}
    graph = helper.make_graph(nodes[::-1], "part", declare(read), declare(outputs), weights)
    return helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)


def tensor_at(model, node_name):
    """The first input of a node."""
    return next(node.input[0] for node in model.graph.node if node.name == node_name)


def piper_decoder(model):
    """The HiFi-GAN of a Piper voice with one speaker."""
    latent = {tensor_at(model, "/dec/conv_pre/Conv"): (FLOAT, ["batch", 192, "frames"])}
    return cut(model, latent, {"output": (FLOAT, ["batch", 1, 1, "samples"])})


def hifigan(b, mel):
    """[1, MELS, frames] to [1, 1, 32 * frames]."""
    speaker = b.normal((1, tiny_vits.SPEAKER_CHANNELS, 1), 1)
    return tiny_vits.decode(b, b.conv(mel, MELS, 32, taps=7), speaker, 32)


def vowel(rate):
    """Half a second of harmonics on a rising pitch."""
    time = np.arange(rate // 256 * 128) / rate
    return sum(np.sin(2 * np.pi * k * (200 + 60 * time) * time) * 0.1 / k for k in range(1, 9))


def spectrum(signal, size, width, hop, padding):
    """[bins, frames], under a Hann window of `width` samples."""
    window = np.pad(np.hanning(width + 1)[:-1], ((size - width) // 2, (size - width + 1) // 2))
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, padding), size)[::hop]
    return np.fft.rfft(frames * window).T


def plain_mel(signal, rate):
    """Magnitudes of 512 points under 60 triangles of height 1, on HTK's scale up to 4 kHz."""
    corners = 700 * (np.geomspace(1, 1 + 4000 / 700, 62) - 1)
    hertz = np.fft.rfftfreq(512, 1 / rate)
    filters = [np.interp(hertz, corners[band : band + 3], [0, 1, 0]) for band in range(60)]
    return filters @ np.abs(spectrum(signal, 512, 512, 128, 256))


def write_voice(folder, stages, audio, config, files=(), **changes):
    """`files` maps a path to a model or an array."""
    folder.mkdir(exist_ok=True)
    for name, content in dict(files).items():
        (folder / name).parent.mkdir(exist_ok=True)
        if isinstance(content, onnx.ModelProto):
            onnx.save(content, folder / name)
        else:
            np.save(folder / name, content)
    header = {"format": "linnet-staged-voice", "version": 1, "config": config}
    (folder / MANIFEST).write_text(
        json.dumps(header | {"stages": stages, "audio": audio} | changes)
    )
    return folder


def operator(name, op, *inputs, **attributes):
    return {"name": name, "op": op, "inputs": inputs, "attributes": attributes}


def spoken(voice, text, output, *flags, **options):
    """The samples at the model's own scale."""
    support.linnet("speak", text, "--voice", voice, "-o", output, *flags, **options)
    return read_wav(output)[0] / FULL_SCALE


def ids_of(voice, text):
    [utterance] = support.linnet_json("speak", text, "--voice", voice, "--print-ids")
    return np.array([utterance["ids"]])


def assert_same_audio(actual, expected):
    """Within what 16 bits keep."""
    expected = np.ravel(expected)
    assert actual.shape == expected.shape
    assert 0.01 < np.abs(expected).max() < 0.75
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)
