"""What the tests of the real binary share."""

import functools
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from bench.places import LINNET as LINNET
from bench.places import ROOT as ROOT
from bench.voices import voice_path as voice_path

DEFAULT_VOICE = "en_US-ljspeech-medium"
VOICES = [DEFAULT_VOICE, "en_US-john-medium", "en_GB-cori-high"]


def linnet(*args, status=0, env=None, stdin="", text=True, cwd=None, timeout=600):
    """Runs the binary and returns the finished process, which must exit with `status`.

    `status=None` accepts any. `env` adds to the environment, and its None values remove from it.
    With `text=False`, stdout and stderr are bytes.
    """
    environment = {**os.environ, **(env or {})}
    result = subprocess.run(
        [LINNET, *map(str, args)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env={name: str(value) for name, value in environment.items() if value is not None},
        cwd=cwd,
        timeout=timeout,
        check=False,
    )
    errors = result.stderr.decode(errors="replace")
    assert status is None or result.returncode == status, errors
    if text:
        result.stdout, result.stderr = result.stdout.decode(), errors
    return result


def linnet_json(*args, **options):
    return json.loads(linnet(*args, "--json", **options).stdout)


def input_flags(inputs, folder):
    """Saves a dict of arrays in `folder`, and returns the --input flags that name them."""
    flags = []
    for index, (name, array) in enumerate(inputs.items()):
        path = Path(folder) / f"input_{index}.npy"
        np.save(path, array)
        flags += ["--input", f"{name}={path}"]
    return flags


def run_model(model, inputs, *flags, env=None):
    """The outputs of `linnet run`, in the graph's order. `model` is a path or a ModelProto."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, folder / "model.onnx")
            model = folder / "model.onnx"
        linnet("run", model, *input_flags(inputs, folder), "--output-dir", folder, *flags, env=env)
        count = len(list(folder.glob("output_*.npy")))
        return [np.load(folder / f"output_{index}.npy") for index in range(count)]


def reference_session(model):
    """ONNX Runtime on a path or a ModelProto."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def relative_l2(actual, expected):
    """|actual - expected| / |expected|, for arrays that must have the same shape."""
    assert actual.shape == expected.shape
    expected = expected.astype(np.float64)
    difference = np.linalg.norm((actual.astype(np.float64) - expected).ravel())
    return float(difference / (np.linalg.norm(expected.ravel()) or 1.0))


@functools.cache
def supported_isas():
    """The values of LINNET_ISA that this machine can run, slowest first."""
    return linnet_json("devices")["supported_isas"]
