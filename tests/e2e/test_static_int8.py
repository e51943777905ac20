"""Statically quantised models on the integer kernels: ONNX Runtime's, blueprints, and our own."""

import collections
import json

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from blueprints import Draft
from packed_models import convolutional, pack
from support import input_flags, linnet, reference_session, relative_l2, run_model, supported_isas
from typed_models import TypedCase, onnx_runtime


def kernels_of(model, inputs, folder):
    """How often one run uses each kernel."""
    trace = folder / "trace.json"
    linnet("run", model, *input_flags(inputs, folder), "--output-dir", folder, "--profile", trace)
    events = json.loads(trace.read_text())["traceEvents"]
    used = collections.Counter(event.get("args", {}).get("kernel") for event in events)
    return {kernel: count for kernel, count in used.items() if kernel not in (None, "none")}


def assert_all_integer(kernels, others=()):
    assert {kernel for kernel in kernels if not kernel.startswith("int8")} <= set(others)
    assert kernels["int8 quantize"] == 1


def network():
    """A stem, a residual block, a gated inverted one, a step of a feature pyramid, and a head."""
    c = TypedCase(17)

    def conv(x, outputs, inputs, taps=1, **attributes):
        weights = c.random.normal(0, 1.3 / (taps * inputs**0.5), (outputs, inputs, taps, taps))
        pads = [taps // 2] * 4
        return c("Conv", x, np.float32(weights), c.weights(outputs), pads=pads, **attributes)

    y = c("Relu", conv(c.input("n", 3, 32, 32), 16, 3, 3))
    y = c("MaxPool", y, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    y = c("Relu", c("Add", y, conv(y, 16, 16, 3)))
    wide = c("Clip", conv(y, 40, 16), np.float32(0), np.float32(6))
    wide = conv(wide, 40, 1, 5, group=40)
    wide = c("Mul", wide, c("Sigmoid", wide))
    gate = c("Sigmoid", conv(c("GlobalAveragePool", wide), 40, 40))
    y = c("Add", y, conv(c("Mul", wide, gate), 16, 40))
    coarse = c("AveragePool", y, kernel_shape=[2, 2], strides=[2, 2])
    coarse = c("Resize", c("LeakyRelu", coarse), "", np.float32([1, 1, 2, 2]))
    y = conv(c("Concat", y, coarse, axis=1), 24, 32, 3, strides=[2, 2])
    y = c("Flatten", c("GlobalAveragePool", y))
    y = c("Gemm", y, c.weights(10, 24), c.weights(10), transB=1)
    return c, onnx.shape_inference.infer_shapes(c.model([y]))


class Batches(quantization.CalibrationDataReader):
    def __init__(self, batches):
        self.batches = iter(batches)

    def get_next(self):
        return next(self.batches, None)


def quantized_by_onnx_runtime(source, batches, form="QDQ", codes="QUInt8", **options):
    """With weights of 7 bits, since its own sums saturate otherwise on some processors."""
    target = source.with_name("quantised.onnx")
    quantization.quantize_static(
        source,
        target,
        Batches(batches),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[codes],
        **({"per_channel": True, "reduce_range": True} | options),
    )
    return target


@pytest.mark.parametrize(
    ("form", "codes", "options"),
    [
        ("QDQ", "QUInt8", {}),
        ("QDQ", "QInt8", {"per_channel": False}),
        ("QDQ", "QInt8", {"extra_options": {"ActivationSymmetric": True}}),
        (
            "QDQ",
            "QUInt8",
            {"extra_options": {"AddQDQPairToWeight": True, "DedicatedQDQPair": True}},
        ),
        ("QOperator", "QUInt8", {}),
        ("QOperator", "QInt8", {}),
        (
            "QOperator",
            "QUInt8",
            {"weight_type": quantization.QuantType.QUInt8, "per_channel": False},
        ),
    ],
)
def test_models_that_onnx_runtime_quantised(form, codes, options, tmp_path):
    c, model = network()
    onnx.save(model, tmp_path / "real.onnx")
    batches = [c.inputs_for(2) for _ in range(4)]
    quantised = quantized_by_onnx_runtime(tmp_path / "real.onnx", batches, form, codes, **options)
    inputs = c.inputs_for(8)
    (real,), (expected,) = (
        onnx_runtime(model, inputs),
        reference_session(quantised).run(None, inputs),
    )
    results = [run_model(quantised, inputs, env={"LINNET_ISA": isa})[0] for isa in supported_isas()]
    assert relative_l2(results[0], expected) < relative_l2(real, expected) / 2
    for result in results:
        np.testing.assert_array_equal(result, results[0])
    assert_all_integer(kernels_of(quantised, inputs, tmp_path), others=["concat", "resize"])

    pack(quantised, tmp_path / "model.lef", "--no-measure")
    np.testing.assert_array_equal(run_model(tmp_path / "model.lef", inputs)[0], results[0])
    assert "int8 depthwise" in kernels_of(tmp_path / "model.lef", inputs, tmp_path)


def test_a_blueprint_stays_in_codes(tmp_path):
    """As EfficientDet-Lite is exported. Scales are powers of two, so that ties are exact."""
    random = np.random.default_rng(0)
    draft = Draft(format="volvoxai-tflite-v1")

    def conv(x, channels, taps=1, stride=1, depthwise=False, relu=0, zero=-7):
        _, side, _, inputs = draft.shapes[x]
        shape = (1, taps, taps, channels) if depthwise else (channels, taps, taps, inputs)
        before = (taps - stride) // 2
        params = {"input_scale": 2**-4, "input_zero_point": zero, "stride": stride, "relu": relu}
        params |= {"weight_layout": "1HWO" if depthwise else "OHWI", "pads": [before] * 2 + [1] * 2}
        weights = random.integers(-127, 128, shape, np.int8)
        ports = {"weight": weights, "weight_scale": np.full(channels, 2.0**-9)}
        ports |= {"bias": random.integers(-99, 99, channels) / 128}
        output = [1, side // stride, side // stride, channels]
        return draft.node("QConv2D", output, params, input=x, **ports)

    pixels = {"input_scale": 2**-4, "input_zero_point": 127}
    pixels |= {"output_scale": 2**-4, "output_zero_point": -1}
    x = draft.node(
        "QuantizeLinear", None, pixels, input=draft.input("x", [1, 32, 32, 3], dtype="uint8")
    )
    x = conv(conv(x, 24, 3, 2, relu=2, zero=-1), 16, zero=-128)
    y = conv(conv(conv(x, 48, relu=2), 48, 5, depthwise=True, relu=2, zero=-128), 16, zero=-128)
    fine = draft.node("Add", a=x, b=y)
    coarse = draft.node("MaxPool2D", [1, 8, 8, 16], {"kernel": 3, "stride": 2}, input=fine)
    enlarged = draft.node("ResizeNearest2D", [1, 16, 16, 16], input=coarse)
    merged = draft.node("Add", None, {"relu": 2}, a=fine, b=enlarged)
    heads = [conv(conv(level, 16, 3, depthwise=True), 18) for level in (merged, coarse)]
    rows = [
        draft.node("Reshape", [1, n, 9], input=y) for n, y in zip((512, 128), heads, strict=True)
    ]
    draft.node("Concat", [1, 640, 9], {"axis": 1, "sigmoid": 1}, input0=rows[0], input1=rows[1])

    model = draft.write(tmp_path / "blueprint")
    inputs = {"x": random.integers(0, 256, (1, 32, 32, 3), np.uint8)}
    (expected,) = run_model(model, inputs, "--device", "reference")
    assert expected.std() > 0.05
    np.testing.assert_allclose(run_model(model, inputs)[0], expected, atol=1e-6)
    kernels = kernels_of(model, inputs, tmp_path)
    assert (kernels["int8 gemm"], kernels["int8 depthwise"]) == (6, 3)
    assert {"int8 pool", "int8 pointwise"} <= kernels.keys()
    assert not {"loop", "int8 quantize", "int8 dequantize"} & kernels.keys()


def samples_in(folder, batches):
    folder.mkdir()
    for index, batch in enumerate(batches):
        np.save(folder / f"{index}.npy", batch)
    return folder


def test_calibration_is_as_close_to_float32_as_onnx_runtime(tmp_path):
    c, model = network()
    source, packed = tmp_path / "real.onnx", tmp_path / "model.lef"
    onnx.save(model, source)
    batches = [c.inputs_for(4) for _ in range(4)]
    folder = samples_in(tmp_path / "samples", [next(iter(batch.values())) for batch in batches])
    report = pack(source, packed, "--calibrate", folder)
    assert report["metadata"]["quantization"] == "static-int8"
    assert report["notes"] == ["Calibrated 8 layers on 16 samples."]

    inputs = c.inputs_for(16)
    (real,), (ours,) = onnx_runtime(model, inputs), run_model(packed, inputs)
    peer = quantized_by_onnx_runtime(source, batches, reduce_range=False)
    (theirs,) = run_model(peer, inputs, "--device", "reference")  # whose sums never saturate
    assert 0 < relative_l2(ours, real) <= relative_l2(theirs, real)
    assert report["error"]["value"] == pytest.approx(relative_l2(ours, real), rel=0.8)
    assert relative_l2(run_model(packed, inputs, "--device", "reference")[0], ours) < 2e-3
    assert_all_integer(kernels_of(packed, inputs, tmp_path), others=["concat", "resize"])
    linnet("verify", packed, *input_flags(inputs, tmp_path), "--tolerance", 1e-9)


def test_calibration_with_several_inputs_and_float_work_between_layers(tmp_path):
    c = TypedCase(17)
    signal, rows = c.input(1, 6, "n"), c.input(1, "n", 32)
    y = c("Conv", signal, c.weights(32, 6, 3), pads=[1, 1])
    y = c("Add", c("Transpose", y, perm=[0, 2, 1]), rows)
    hidden = c("LayerNormalization", y, 1 + c.weights(32))
    tied = c("Identity", c.weights(32, 32))
    hidden = c("Tanh", c("Add", c("MatMul", hidden, tied), c.weights(32)))
    model = c.model([c("Add", y, c("MatMul", hidden, tied)), hidden])
    onnx.save(model, tmp_path / "real.onnx")
    for length in (40, 1, 90):
        folder = tmp_path / "samples" / str(length)
        folder.mkdir(parents=True)
        for name, array in c.inputs_for(length).items():
            np.save(folder / f"{name}.npy", array)
    flags = ["--calibrate", tmp_path / "samples", "--no-measure"]
    report = pack(tmp_path / "real.onnx", tmp_path / "model.lef", *flags)
    assert report["notes"] == ["Calibrated 3 layers on 3 samples."]
    inputs = c.inputs_for(33)
    results = run_model(tmp_path / "model.lef", inputs)
    for ours, real in zip(results, onnx_runtime(model, inputs), strict=True):
        assert relative_l2(ours, real) < 0.05
    assert kernels_of(tmp_path / "model.lef", inputs, tmp_path)["int8 gemm"] == 3


@pytest.mark.parametrize(
    ("flags", "config", "named", "mean", "deviation"),
    [
        ([], None, "imagenet", [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        (["--image-normalize", "raw-255"], None, "raw-255", [0], [1 / 255]),
        (["--image-normalize", "minus-one-one"], None, "minus-one-one", [0.5], [0.5]),
        (
            [],
            {"image_mean": [0.1] * 3, "image_std": [0.01] * 3},
            "the model's config",
            [0.1],
            [0.01],
        ),
    ],
)
def test_pictures_calibrate_as_their_tensors_do(flags, config, named, mean, deviation, tmp_path):
    onnx.save(convolutional(), tmp_path / "model.onnx")
    if config:
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    pixels = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    (tmp_path / "pictures").mkdir()
    (tmp_path / "pictures" / "one.PPM").write_bytes(b"P6 224 224 255\n" + pixels.tobytes())
    tensor = np.float32((pixels / 255 - mean) / deviation).transpose(2, 0, 1)[None]
    samples_in(tmp_path / "tensors", [tensor])

    results, notes = [], []
    for folder in ("pictures", "tensors"):
        packed = tmp_path / f"{folder}.lef"
        notes += pack(tmp_path / "model.onnx", packed, "--calibrate", tmp_path / folder, *flags)[
            "notes"
        ]
        results += run_model(packed, {"x": np.ascontiguousarray(tensor[..., :20, :20])})
    assert f"pictures normalised as {named}" in notes[0]
    assert relative_l2(*results) < 1e-3


def test_what_cannot_be_calibrated(tmp_path):
    def refusal(model, folder, *flags):
        output = tmp_path / "refused.lef"
        result = linnet("pack", model, "-o", output, "--calibrate", folder, *flags, status=1)
        assert not output.exists()
        return result.stderr

    model, image = tmp_path / "model.onnx", np.ones((1, 3, 8, 8), np.float32)
    onnx.save(convolutional(), model)
    good = samples_in(tmp_path / "good", [image])
    assert "cannot read" in refusal(model, tmp_path / "absent")
    assert "holds no sample" in refusal(model, samples_in(tmp_path / "empty", []))
    assert "0.npy is float32[5]" in refusal(
        model, samples_in(tmp_path / "flat", [image.ravel()[:5]])
    )
    assert "sample 2 makes" in refusal(model, samples_in(tmp_path / "nan", [image, image * np.nan]))
    assert "--prune and --calibrate" in refusal(model, good, "--prune", 0.5)
    broken = samples_in(tmp_path / "broken", [])
    (broken / "page.jpg").write_text("<html>Not found</html>")
    assert "page.jpg: it is damaged" in refusal(model, broken)

    pack(model, tmp_path / "once.lef", "--calibrate", good)
    assert "no convolution or matrix product" in refusal(tmp_path / "once.lef", good)


def test_samples_of_zeros_and_weights_in_fewer_bits(tmp_path):
    onnx.save(convolutional(), tmp_path / "model.onnx")
    zeros = samples_in(tmp_path / "zeros", [np.zeros((1, 3, 8, 8), np.float32)])
    for weights in ("int8", "mixed"):
        flags = ["--calibrate", zeros, "--weights", weights]
        report = pack(tmp_path / "model.onnx", tmp_path / "model.lef", *flags)
        assert report["metadata"]["quantization"] == "static-int8"
        assert report["error"]["value"] < 0.02
