"""The contestants: each runs one model on given inputs, and says how long that took."""

import contextlib
import json
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import openvino
from numpy.typing import NDArray

from bench.places import LINNET
from bench.voices import Inputs

Output = NDArray[np.float32]
Engine = Callable[[Inputs], Output]


class BenchError(Exception):
    """A program failed, so there is nothing to measure."""


@dataclass
class Contestant:
    """Warmed up, and ready to be timed."""

    output: Output
    time_one_run: Callable[[], float]  # in ms
    report: dict[str, Any] = field(default_factory=dict)


def onnx_runtime_session(
    model: Path, threads: int, sizes: dict[str, int] | None = None
) -> onnxruntime.InferenceSession:
    """`sizes` fixes the model's named sizes, which lets it optimise more."""
    options = onnxruntime.SessionOptions()
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnx_runtime(model: Path, threads: int, sizes: dict[str, int] | None = None) -> Engine:
    session = onnx_runtime_session(model, threads, sizes)
    return lambda inputs: session.run(None, inputs)[0]


def open_vino(model: Path, threads: int, only_for: Inputs | None = None) -> Engine:
    """`only_for` fixes the shapes of the inputs, which lets it optimise more."""
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",  # its default is bf16 where the CPU has that
        "INFERENCE_NUM_THREADS": threads,
        "CPU_DENORMALS_OPTIMIZATION": True,
    }
    core = openvino.Core()
    network = core.read_model(model)
    if only_for:
        network.reshape({name: list(array.shape) for name, array in only_for.items()})
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def peer(engine: Engine, inputs: Inputs) -> Contestant:
    def time_one_run() -> float:
        start = time.perf_counter()
        engine(inputs)
        return (time.perf_counter() - start) * 1000

    output = engine(inputs).copy()
    time_one_run()  # ONNX Runtime lays out its memory for a shape on the second run
    return Contestant(output, time_one_run)


def call_linnet(*args: str) -> str:
    result = subprocess.run([LINNET, *args], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise BenchError(f"linnet {args[0]} failed: {result.stderr.strip()}")
    return result.stdout


def linnet_devices(*flags: str) -> Any:
    return json.loads(call_linnet("devices", "--json", *flags))


@contextlib.contextmanager
def linnet(model: Path, threads: int, inputs: Inputs) -> Iterator[Contestant]:
    """A `linnet bench` that runs when told to. Its report is filled in on leaving."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [str(model), "--threads", str(threads)]
        for name, array in inputs.items():
            np.save(f"{folder}/{name}.npy", array)
            flags += ["--input", f"{name}={folder}/{name}.npy"]
        call_linnet("run", *flags, "--output-dir", folder)

        command = [str(LINNET), "bench", *flags, "--warmup", "2", "--paced", "--json"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as process:

            def read_line() -> str:
                assert process.stdout
                if line := process.stdout.readline():
                    return str(line)
                raise BenchError(f"linnet bench stopped early, with status {process.wait()}")

            def time_one_run() -> float:
                print(file=process.stdin)
                return float(read_line())

            read_line()  # "ready"
            contestant = Contestant(np.load(f"{folder}/output_0.npy"), time_one_run)
            yield contestant
            contestant.report = json.loads(process.communicate()[0])


def compare(
    contestants: dict[str, Contestant], tolerance: float
) -> tuple[dict[str, float], dict[str, str]]:
    """Each one's relative L2 distance from ONNX Runtime, and what is wrong with those too far."""
    expected = contestants["onnxruntime"].output.astype(np.float64)
    errors, problems = {}, {}
    for name, contestant in contestants.items():
        if contestant.output.shape != expected.shape:
            problems[name] = f"gave the shape {contestant.output.shape}, not {expected.shape}"
        elif name != "onnxruntime":
            error = float(np.linalg.norm(contestant.output - expected) / np.linalg.norm(expected))
            errors[name] = error
            if not error < tolerance:
                problems[name] = f"differs from ONNX Runtime by {error:.1e}"
    return errors, problems


def peak_gflops(threads: int) -> float:
    """The best of a few tries: a disturbed one would flatter our share."""
    flags = ["--peak", "--threads", str(threads)]
    return max(float(linnet_devices(*flags)["peak_gflops"]) for _ in range(2))


def describe_setup() -> dict[str, str]:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "CPU": cpu[1] if cpu else platform.machine(),
        "instruction set": linnet_devices()["isa"],
        "ONNX Runtime": onnxruntime.__version__,
        "OpenVINO": openvino.__version__.split("-")[0],
    }
