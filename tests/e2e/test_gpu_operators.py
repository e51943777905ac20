"""ONNX's node tests with all that has a kernel on the GPU, in processes that open it once."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from bench import model_api, node_cases, node_disputes
from bench.node_cases import Verdict
from gpu_support import GPUS


def verdict_of(case, device):
    """None for a case that never reaches a GPU, or that has what a session cannot pass."""
    inputs, expected = case.inputs(), case.expected()
    values = [*inputs.values(), *expected]
    ports = [*case.model().graph.input, *case.model().graph.output]
    if case.is_random or not all(port.type.HasField("tensor_type") for port in ports):
        return None
    types = {value.dtype.name for value in values}
    if not types <= model_api.DTYPES.keys() or not types & {"float16", "float32", "bool"}:
        return None
    inputs = {name: np.array(value) for name, value in inputs.items()}
    names = [port.name for port in case.model().graph.output]
    outputs = {name: np.full_like(one, 77) for name, one in zip(names, expected, strict=True)}
    with model_api.Network(case.folder / "model.onnx", device, "f32", inputs, outputs) as network:
        network.run()
    return node_disputes.judge(case, list(outputs.values()))


# PoCL takes minutes to compile so many kernels.
@pytest.mark.parametrize(
    "device", [pytest.param(gpu, marks=[pytest.mark.full] * (gpu == "opencl")) for gpu in GPUS]
)
def test_every_node_test(device, monkeypatch):
    monkeypatch.setenv("LINNET_GPU_PLACEMENT", "all")
    cases = node_cases.all_cases()
    workers = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        outcomes = list(pool.map(verdict_of, cases, [device] * len(cases), chunksize=16))
    judged = {case.name: one for case, one in zip(cases, outcomes, strict=True) if one}
    assert len(judged) > 0.6 * len(cases)
    # test_conformance.py holds the reference device to the same disputes.
    agreed = (Verdict.PASSED, Verdict.DISPUTED)
    assert {name: one.detail for name, one in judged.items() if one.verdict not in agreed} == {}
