"""The contestants: each runs one model on given inputs, and says how long that took."""

import contextlib
import json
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


def onnx_runtime(model: Path, threads: int) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def open_vino(model: Path, threads: int) -> Engine:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",  # its default is bf16 where the CPU has that
        "INFERENCE_NUM_THREADS": threads,
        "CPU_DENORMALS_OPTIMIZATION": True,
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def peer(engine: Engine, inputs: Inputs) -> Contestant:
    def time_one_run() -> float:
        start = time.perf_counter()
        engine(inputs)
        return (time.perf_counter() - start) * 1000

    output = engine(inputs).copy()
    time_one_run()  # ONNX Runtime lays out its memory for a shape on the second run
    return Contestant(output, time_one_run)


def _call_linnet(*args: str) -> str:
    result = subprocess.run([LINNET, *args], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise BenchError(f"linnet {args[0]} failed: {result.stderr.strip()}")
    return result.stdout


def linnet_devices(*flags: str) -> Any:
    return json.loads(_call_linnet("devices", "--json", *flags))


@contextlib.contextmanager
def linnet(model: Path, threads: int, inputs: Inputs) -> Iterator[Contestant]:
    """A `linnet bench` that runs when told to. Its report is filled in on leaving."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [str(model), "--threads", str(threads)]
        for name, array in inputs.items():
            np.save(f"{folder}/{name}.npy", array)
            flags += ["--input", f"{name}={folder}/{name}.npy"]
        _call_linnet("run", *flags, "--output-dir", folder)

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


def versions() -> dict[str, str]:
    return {
        "ONNX Runtime": onnxruntime.__version__,
        "OpenVINO": openvino.__version__.split("-")[0],
    }
