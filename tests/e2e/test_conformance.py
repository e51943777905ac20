"""All of ONNX's node tests through `linnet run`, and the runner that judges them."""

import re
import sys

import pytest

from bench import node_cases, node_runners, places
from bench.node_cases import Verdict

CASES = {case.name: case for case in node_cases.all_cases()}

# All other tests must pass.
NOT_PASSED = {
    # The expected values come from NumPy's random stream, so only types and shapes are checked.
    "test_bernoulli.*": Verdict.RANDOM,
    "test_training_dropout(_default)?(_mask)?": Verdict.RANDOM,
    # The expected values do not follow from the models. bench/node_disputes.py says why, and
    # checks the answers against other references.
    "test_attention_4d_causal_fp16_expanded": Verdict.DISPUTED,
    "test_averagepool_3d_dilations_large_.*_pad_is_1_ceil_mode_is_True": Verdict.DISPUTED,
    "test_dft_inverse(_opset19)?": Verdict.DISPUTED,
    "test_logsoftmax_small_log_probability_.*_expanded(_ver18)?": Verdict.DISPUTED,
}


def excuse(name):
    return next((pattern for pattern in NOT_PASSED if re.fullmatch(pattern, name)), None)


@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_every_node_test(device):
    assert len(CASES) > 2000
    outcomes = node_runners.linnet_outcomes(list(CASES.values()), device)
    missed = {name: outcome for name, outcome in outcomes.items() if outcome.verdict != "passed"}
    assert [
        f"{name}: {outcome.verdict}: {outcome.detail}"
        for name, outcome in missed.items()
        if outcome.verdict != NOT_PASSED.get(excuse(name))
    ] == []
    if device == "reference":
        assert set(map(excuse, missed)) == set(NOT_PASSED), "an entry is no longer needed"


IMPOSTOR = """#!{python}
import os, sys, time
import numpy as np, onnx
from onnx import numpy_helper
right = numpy_helper.to_array(onnx.load_tensor("output_0.pb"))
def save(array): np.save(sys.argv[-1] + "/output_0.npy", array)
{action}
"""


@pytest.mark.parametrize(
    ("name", "action", "verdict"),
    [
        ("test_add", "save(right)", Verdict.PASSED),
        ("test_add", "save(right * 1.002)", Verdict.WRONG),
        ("test_add", "save(right * np.nan)", Verdict.WRONG),
        ("test_add", "save(right.astype(np.float64))", Verdict.WRONG),
        ("test_add", "save(right[None])", Verdict.WRONG),
        ("test_add", "pass", Verdict.WRONG),
        ("test_add", "sys.exit('linnet: error: no')", Verdict.REFUSED),
        ("test_add", "sys.exit(1)", Verdict.CRASHED),
        ("test_add", "os.kill(os.getpid(), 9)", Verdict.CRASHED),
        ("test_add", "time.sleep(600)", Verdict.HUNG),
        ("test_bernoulli", "save(right)", Verdict.RANDOM),
        ("test_bernoulli", "save(right[1:])", Verdict.WRONG),
        ("test_dft_inverse", "save(right + 1)", Verdict.WRONG),
    ],
)
def test_the_runner_tells_outcomes_apart(name, action, verdict, tmp_path, monkeypatch):
    impostor = tmp_path / "linnet"
    impostor.write_text(IMPOSTOR.format(python=sys.executable, action=action))
    impostor.chmod(0o755)
    monkeypatch.setattr(places, "LINNET", impostor)
    if verdict == Verdict.HUNG:
        monkeypatch.setattr(node_runners, "TIME_LIMIT_SECONDS", 0.2)
    assert node_runners.run_linnet(CASES[name], "cpu").verdict == verdict
