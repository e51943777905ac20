"""Small models of any element type, whose tensors travel as .pb files."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from operator_cases import DEVICES, Case
from support import linnet, reference_session

MS = "com.microsoft"
ML = "ai.onnx.ml"


def dtype_of(name):
    """The NumPy type for a name in TensorProto, such as "INT4"."""
    return helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, name))


def texts(*strings):
    return np.array(strings, dtype=object)


def input_files(model, inputs, folder):
    onnx.save(model, folder / "model.onnx")
    flags = []
    for name, array in inputs.items():
        onnx.save_tensor(numpy_helper.from_array(array), folder / f"{name}.pb")
        flags += ["--input", f"{name}={folder / name}.pb"]
    return [folder / "model.onnx", *flags]


def run_typed(model, inputs, *flags):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = {out.name: folder / f"out_{i}.pb" for i, out in enumerate(model.graph.output)}
        outputs = [flag for item in paths.items() for flag in ("--output", "{}={}".format(*item))]
        linnet("run", *input_files(model, inputs, folder), *outputs, *flags)
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths.values()]


def assert_identical(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind not in "biuO":
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)


def assert_close(actual, expected):
    """Codes may differ by one in a few places, since the reference rounds at other points."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    difference = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
    if expected.dtype.kind in "iu":
        assert difference.max(initial=0) <= 1
        assert difference.sum() <= 1 + difference.size / 50
    else:
        share = 2e-3 if expected.dtype == np.float16 else 1e-5
        assert difference.max(initial=0) <= share * np.abs(expected).max(initial=0)


def onnx_runtime(model, inputs):
    return reference_session(model).run(None, inputs)


class TypedCase(Case):
    def given(self, array):
        """An input with these very elements."""
        array = np.asarray(array)
        return self.input(*array.shape, dtype=array.dtype, make=lambda _: array)

    def codes(self, dtype, *shape):
        """Random elements from the type's whole range."""
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def code_input(self, dtype, *shape):
        def make(n):
            return self.codes(dtype, *(n if size == "n" else size for size in shape))

        return self.input(*shape, dtype=dtype, make=make)

    def scales(self, *shape, near=0.02):
        return self.random.uniform(near / 2, near * 2, shape).astype(np.float32)

    def model(self, outputs):
        model = super().model(outputs)
        model.opset_import.append(helper.make_opsetid(ML, 5))
        return model

    def compare(self, outputs, lengths=(1,), judge=assert_identical, reference=onnx_runtime):
        model = self.model(outputs)
        for n in lengths:
            inputs = self.inputs_for(n)
            expected = reference(model, inputs)
            for device in DEVICES:
                actual = run_typed(model, inputs, "--device", device)
                for name, ours, theirs in zip(outputs, actual, expected, strict=True):
                    try:
                        judge(ours, np.asarray(theirs))
                    except AssertionError as error:
                        error.add_note(f"{name} with n = {n} on {device}")
                        raise

    def refusal(self, output):
        with tempfile.TemporaryDirectory() as name:
            files = input_files(self.model([output]), self.inputs_for(1), Path(name))
            message = linnet("run", *files, status=1).stderr
        assert f"'{output}'" in message
        return message
