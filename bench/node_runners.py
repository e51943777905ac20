"""Runs node tests through the `linnet` command, and through ONNX Runtime."""

import contextlib
import ctypes
import functools
import multiprocessing
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper

from bench import node_cases, places
from bench.node_cases import Case, Outcome, Value, Verdict

TIME_LIMIT_SECONDS = 120
ERROR_PREFIX = "linnet: error: "

# The detail of a test that ONNX Runtime passes only once its version numbers are lowered.
RESTAMPED = "restamped"
OLDEST_STAMP = 13


def _failure(result: subprocess.CompletedProcess[str]) -> Outcome:
    last_line = result.stderr.strip().rpartition("\n")[2]
    if result.returncode == 1 and last_line.startswith(ERROR_PREFIX):
        return Outcome(Verdict.REFUSED, last_line.removeprefix(ERROR_PREFIX))
    status = result.returncode
    ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Outcome(Verdict.CRASHED, f"{ending} {last_line}".strip())


def _read_outputs(folder: Path, graph: onnx.GraphProto) -> list[Value]:
    outputs = []
    for index, port in enumerate(graph.output):
        path = folder / f"output_{index}.npy"
        outputs.append(
            node_cases.read_value(path if path.exists() else path.with_suffix(".pb"), port)
        )
    return outputs


def run_linnet(case: Case, device: str) -> Outcome:
    graph = case.model().graph
    with tempfile.TemporaryDirectory() as folder:
        command = [str(places.LINNET), "run", "model.onnx", "--device", device]
        for index, port in enumerate(graph.input):
            command += ["--input", f"{port.name}=input_{index}.pb"]
        try:
            result = subprocess.run(
                [*command, "--output-dir", folder],
                cwd=case.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=TIME_LIMIT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Outcome(Verdict.HUNG, f"no answer in {TIME_LIMIT_SECONDS} s")
        if result.returncode != 0:
            return _failure(result)
        try:
            outputs = _read_outputs(Path(folder), graph)
        except Exception as error:  # each reader has exceptions of its own
            return Outcome(Verdict.WRONG, f"an output cannot be read: {error}")
    return node_cases.judge(case, graph, outputs, _expected_outputs(case))


def linnet_outcomes(cases: Sequence[Case], device: str) -> dict[str, Outcome]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = pool.map(lambda case: run_linnet(case, device), cases)
        return {case.name: outcome for case, outcome in zip(cases, outcomes, strict=True)}


def _peer_session(model: onnx.ModelProto) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    onnxruntime.set_default_logger_severity(4)
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
    )


@functools.cache
def _peer_ir_version() -> int:
    """The newest that ONNX Runtime accepts."""
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "probe", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    while model.ir_version > 7:
        with contextlib.suppress(Exception):  # ONNX Runtime's exceptions have no other base
            _peer_session(model)
            break
        model.ir_version -= 1
    return int(model.ir_version)


def _restamped(model: onnx.ModelProto) -> Iterator[onnx.ModelProto]:
    """The model with an IR version that ONNX Runtime accepts, and then with each older opset."""
    model.ir_version = min(model.ir_version, _peer_ir_version())
    yield model
    for opset in model.opset_import:
        while opset.domain in ("", "ai.onnx") and opset.version > OLDEST_STAMP:
            opset.version -= 1
            yield model


def _numpy_lacks(port: onnx.ValueInfoProto) -> bool:
    code = port.type.tensor_type.elem_type
    return code != 0 and helper.tensor_dtype_to_np_dtype(code).type.__module__ != "numpy"


def _run_on_raw_bytes(session: Any, inputs: dict[str, Any]) -> list[Value]:
    """For bfloat16, float8, int4 and the like, which ONNX Runtime packs as ONNX's files do."""
    import onnxruntime

    feeds = {}
    for name, array in inputs.items():
        tensor = numpy_helper.from_array(array)
        value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
        assert value.tensor_size_in_bytes() == len(tensor.raw_data)
        ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
        feeds[name] = value
    outputs: list[Value] = []
    for value in session.run_with_ort_values(None, feeds):
        data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
        tensor = onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=data)
        outputs.append(numpy_helper.to_array(tensor))
    return outputs


def _peer_outputs(case: Case, model: onnx.ModelProto) -> list[Value]:
    graph = model.graph
    values = case.values("input", graph.input)
    inputs = {port.name: value for port, value in zip(graph.input, values, strict=True)}
    session = _peer_session(model)
    if any(map(_numpy_lacks, [*graph.input, *graph.output])):
        return _run_on_raw_bytes(session, inputs)
    return list(session.run(None, inputs))


def _expected_outputs(case: Case) -> list[Value]:
    model = case.model()
    if case.name in node_cases.DISPUTED:
        return _peer_outputs(case, model)
    return case.values("output", model.graph.output)


def _run_peer_on(case: Case, model: onnx.ModelProto) -> Outcome:
    try:
        outputs = _peer_outputs(case, model)
    except Exception as error:  # ONNX Runtime's exceptions have no other base
        return Outcome(Verdict.REFUSED, " ".join(str(error).split()))
    return node_cases.judge(case, model.graph, outputs, _expected_outputs(case))


def _run_peer(case: Case) -> Outcome:
    outcome = _run_peer_on(case, case.model())
    if outcome.verdict != Verdict.REFUSED:
        return outcome
    for model in _restamped(case.model()):
        if _run_peer_on(case, model).verdict == Verdict.PASSED:
            return Outcome(Verdict.PASSED, RESTAMPED)
    return outcome


def peer_outcomes(cases: Sequence[Case]) -> dict[str, Outcome]:
    """ONNX Runtime works in another process, which is replaced if a test ends it."""
    outcomes: dict[str, Outcome] = {}
    while remaining := cases[len(outcomes) :]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            for case in remaining:
                try:
                    outcomes[case.name] = pool.submit(_run_peer, case).result()
                except BrokenProcessPool:
                    outcomes[case.name] = Outcome(Verdict.CRASHED, "its process ended")
                    break
    return outcomes
