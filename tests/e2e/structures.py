"""For tests of subgraphs, functions and containers, with models in ONNX's text form."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support import linnet, reference_session

DEVICES = ["reference", "cpu"]


def parse(text, opset=18):
    imports = f'"" : {opset}, "local" : 1, "ai.onnx.ml" : 2'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")


def floats(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def to_proto(value, kind):
    if kind == "optional_type":
        return numpy_helper.from_optional(value)
    if kind == "sequence_type":
        return numpy_helper.from_list(value)
    return numpy_helper.from_array(np.asarray(value))


def read_output(folder, index, kind):
    if kind not in ("optional_type", "sequence_type"):
        return np.load(folder / f"output_{index}.npy")
    content = (folder / f"output_{index}.pb").read_bytes()
    if kind == "sequence_type":
        return numpy_helper.to_list(onnx.SequenceProto.FromString(content))
    optional = onnx.OptionalProto.FromString(content)
    is_present = optional.HasField("tensor_value") or optional.HasField("sequence_value")
    return numpy_helper.to_optional(optional) if is_present else None


def save(model, inputs, folder):
    """The arguments that name the model and its inputs, which are arrays, lists or None."""
    onnx.save(model, folder / "model.onnx")
    kinds = {port.name: port.type.WhichOneof("value") for port in model.graph.input}
    arguments = [folder / "model.onnx"]
    for index, (name, value) in enumerate(inputs.items()):
        path = folder / f"input_{index}.pb"
        path.write_bytes(to_proto(value, kinds[name]).SerializeToString())
        arguments += ["--input", f"{name}={path}"]
    return arguments


def command(name, model, inputs, *flags, **options):
    with tempfile.TemporaryDirectory() as folder:
        return linnet(name, *save(model, inputs, Path(folder)), *flags, **options)


def run(model, inputs, device="cpu", **options):
    with tempfile.TemporaryDirectory() as folder:
        command("run", model, inputs, "--device", device, "--output-dir", folder, **options)
        kinds = [port.type.WhichOneof("value") for port in model.graph.output]
        return [read_output(Path(folder), index, kind) for index, kind in enumerate(kinds)]


def refusal(model, inputs=None, **options):
    """The one line of error that running gives."""
    (line,) = command("run", model, inputs or {}, status=1, **options).stderr.splitlines()
    return line


def graph_text(model, flag="--optimized"):
    return command("inspect", model, {}, flag).stdout


def assert_close(actual, expected):
    if isinstance(expected, list):
        assert isinstance(actual, list)
        for found, wanted in zip(actual, expected, strict=True):
            assert_close(found, wanted)
    elif expected is None:
        assert actual is None
    else:
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, strict=True)


def check(model, inputs, expected=None):
    """On both devices. Without `expected`, ONNX Runtime gives the outputs."""
    inputs = {k: np.asarray(v) if isinstance(v, np.generic) else v for k, v in inputs.items()}
    if expected is None:
        expected = reference_session(model).run(None, inputs)
    for device in DEVICES:
        assert_close(run(model, inputs, device), expected)


def with_weights(model, **arrays):
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return model


def float_port(name, shape=None):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
