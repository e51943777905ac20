"""Node tests whose expected values do not follow from their models.

Missing those is not a wrong answer if the answer is that of another reference. It is not a pass
either.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from bench import node_cases, node_peer
from bench.node_cases import Case, Outcome, Value, Verdict


def _onnx_runtime(case: Case) -> list[Value]:
    return node_peer.outputs(case, case.model())


def _onnx_evaluator(case: Case, model: onnx.ModelProto | None = None) -> list[Value]:
    from onnx.reference import ReferenceEvaluator

    outputs = ReferenceEvaluator(model or case.model()).run(None, case.inputs())
    assert isinstance(outputs, list)
    return outputs


def _with_softmax_rounded_once(case: Case) -> list[Value]:
    model = case.model()
    nodes = model.graph.node
    [(index, softmax)] = [pair for pair in enumerate(nodes) if pair[1].op_type == "Softmax"]
    widen = helper.make_node("Cast", softmax.input, ["wide_in"], to=onnx.TensorProto.DOUBLE)
    narrow = helper.make_node("Cast", ["wide_out"], softmax.output, to=onnx.TensorProto.FLOAT16)
    softmax.input[0], softmax.output[0] = "wide_in", "wide_out"
    nodes.insert(index + 1, narrow)
    nodes.insert(index, widen)
    return _onnx_evaluator(case, model)


def _inverse_transform_in_double(case: Case) -> list[Value]:
    pairs = np.asarray(case.inputs()["x"], np.float64)
    exact = np.fft.ifft(pairs.view(np.complex128), axis=1)
    return [np.ascontiguousarray(exact).view(np.float64).astype(np.float32)]


@dataclass(frozen=True)
class Dispute:
    names: str  # a regular expression
    reason: str
    reference: Callable[[Case], list[Value]]


DISPUTES = [
    Dispute(
        "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
        "the expected averages count positions past the padding; ONNX Runtime's do not",
        _onnx_runtime,
    ),
    Dispute(
        "test_dft_inverse(_opset19)?",
        "the expected zeros hold rounding noise above the tolerance; NumPy's in float64 do not",
        _inverse_transform_in_double,
    ),
    Dispute(
        "test_attention_4d_causal_fp16_expanded",
        "the expected values round each step inside Softmax to float16, and not just its result",
        _with_softmax_rounded_once,
    ),
    Dispute(
        "test_logsoftmax_small_log_probability_.*_expanded(_ver18)?",
        "the graph rounds 1 + x to 1 before its Log, in the onnx package's evaluator too",
        _onnx_evaluator,
    ),
]


def judge(case: Case, outputs: Sequence[Value]) -> Outcome:
    outcome = node_cases.judge(case, outputs, case.expected())
    dispute = next((entry for entry in DISPUTES if re.fullmatch(entry.names, case.name)), None)
    if outcome.verdict != Verdict.WRONG or dispute is None:
        return outcome
    second = node_cases.judge(case, outputs, dispute.reference(case))
    return Outcome(Verdict.DISPUTED, dispute.reason) if second.verdict == Verdict.PASSED else second
