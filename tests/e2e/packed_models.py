"""What the tests of `linnet pack` share."""

import numpy as np
from onnx import TensorProto

import support
import tiny_vits
from staged_support import model_of

IMAGE = {"x": np.float32(np.random.default_rng(1).normal(size=(1, 3, 12, 10)))}


def pack(model, output, *flags, **options):
    return support.linnet_json("pack", model, "-o", output, *flags, **options)


def convolutional():
    b = tiny_vits.Builder()
    x = b.op("Conv", "x", b.normal((24, 3, 3, 3), 0.2), pads=[1] * 4)
    statistics = [b.normal((24,), 1) for _ in range(3)]
    x = b.op("Relu", b.op("BatchNormalization", x, *statistics, b.constant(np.ones(24, "f"))))
    x = b.op("Conv", x, b.normal((24, 24, 3, 3), 0.1), b.normal((24,), 1))
    x = b.op("Flatten", b.op("GlobalAveragePool", x))
    b.op("Gemm", x, b.normal((10, 24), 0.2), transB=1, name="y")
    real = TensorProto.FLOAT
    return model_of(b, {"x": (real, [1, 3, "height", "width"])}, {"y": (real, [1, 10])})


def same_run(source, packed, inputs=IMAGE):
    expected, actual = (support.run_model(model, inputs) for model in (source, packed))
    assert expected
    for wanted, got in zip(expected, actual, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def speech(voice, folder, *flags, **options):
    """The samples and the timestamps of a sentence."""
    times = folder / "times.json"
    arguments = ["The ferry left at dawn.", "--voice", voice, "--seed", 3, "--timestamps", times]
    audio = support.linnet("speak", *arguments, "--raw", *flags, text=False, **options).stdout
    assert len(audio) > 1000
    return audio, times.read_text()
