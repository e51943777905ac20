"""The stand-ins for ONNX Runtime's session and for an ONNX backend."""

import json
import threading
import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test
import onnxruntime
import pytest
from piper import PiperVoice, SynthesisConfig

import linnet
import support
from bench import kokoro_files, node_cases
from python_support import ENDLESS, TEXT, parsed, run_python
from test_conformance import excuse

MIXED = """(float[batch, 3] x, int64[?] ids, seq(double[]) list, optional(float[2]) maybe)
  => (float[batch, 3] y, int64 count, bool given) {
  y = Softmax(x)
  count = SequenceLength(list)
  given = OptionalHasElement(maybe)
}"""


def test_it_answers_as_onnx_runtime_does(tmp_path):
    proto = parsed(MIXED)
    proto.producer_name, proto.domain, proto.model_version = "tests", "com.example", 7
    proto.doc_string, proto.graph.doc_string = "Of the model.", "Of the graph."
    onnx.helper.set_model_props(proto, {"key": "välue"})
    onnx.save(proto, tmp_path / "mixed.onnx")
    feeds = {"x": np.float32([[1, 2, 3]]), "ids": [4], "list": [np.zeros(2)] * 3, "maybe": None}

    def observed(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = [("CPUExecutionProvider", {})]
        session = ort.InferenceSession(tmp_path / "mixed.onnx", options, providers=providers)
        ports = session.get_inputs()[:3] + session.get_outputs()
        facts = session.get_modelmeta()
        count, y = session.run(["count", "y"], feeds, ort.RunOptions())
        return [
            [(port.name, port.type, port.shape) for port in ports],
            [getattr(facts, name) for name in linnet.ModelMetadata.__annotations__],
            [session.get_providers(), session.get_session_options().intra_op_num_threads],
            [count, y.round(6).tolist(), session.run([], feeds)[2], session.get_inputs()[3].type],
        ]

    assert observed(linnet) == observed(onnxruntime)


def test_its_own_options_and_an_absent_provider(caplog):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    noise = parsed("() => (float[9] y) { y = RandomNormal<shape = [9]>() }").SerializeToString()
    session = linnet.InferenceSession(noise, options, ["DmlExecutionProvider"])
    assert (session._model.threads, session.get_providers()) == (3, ["CPUExecutionProvider"])
    assert "DmlExecutionProvider is not available" in caplog.text
    assert not np.array_equal(session.run(None, {}), session.run(None, {}))


def test_another_thread_runs_meanwhile_and_can_end_the_run():
    session, options = linnet.InferenceSession(parsed(ENDLESS)), linnet.RunOptions()
    threading.Timer(0.2, setattr, [options, "terminate", True]).start()
    with pytest.raises(linnet.CancelledError):
        session.run(None, {"x": np.eye(64, dtype=np.float32)}, options)


def test_piper_speaks_the_same_with_it():
    path = support.voice_path(support.DEFAULT_VOICE)
    voice, quiet = PiperVoice.load(path), SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def spoken():
        return np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(TEXT, quiet)])

    expected = spoken()
    voice.session = linnet.InferenceSession(str(path), sess_options=onnxruntime.SessionOptions())
    assert support.relative_l2(spoken(), expected) < 1e-3


@pytest.mark.full
def test_kokoro_onnx_is_understood_with_it(tmp_path):
    """In a process of its own, since its espeak-ng and Piper's cannot share one."""
    styles = np.fromfile(kokoro_files.voice_path("af_heart"), np.float32).reshape(-1, 1, 256)
    np.savez(tmp_path / "voices.npz", af_heart=styles)
    code = """
        import json, sys, kokoro_onnx, linnet
        kokoro = kokoro_onnx.Kokoro.from_session(linnet.InferenceSession(sys.argv[1]), sys.argv[2])
        audio = linnet.Audio(*kokoro.create(sys.argv[3], voice="af_heart"))
        print(json.dumps(linnet.transcribe("openai/whisper-base", audio).text))
    """
    text = "Please close the window before you leave."
    arguments = kokoro_files.model_path(), tmp_path / "voices.npz", text
    assert json.loads(run_python(code, *arguments)) == text


def test_onnx_own_runner_passes_what_the_command_line_does():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
        tests = onnx.backend.test.BackendTest(linnet.backend).test_cases["OnnxBackendNodeModelTest"]
    names = {case.name for case in node_cases.all_cases()}
    result = unittest.TestResult()
    unittest.TestSuite(tests(f"{name}_cpu") for name in sorted(names)).run(result)
    missed = {test._testMethodName[:-4]: why for test, why in result.failures + result.errors}
    assert (result.testsRun, result.skipped) == (len(names), [])

    # The runner takes the length of each tensor in a sequence, so no backend can pass with a scalar
    # there. The command line's judge can tell that the answer is right.
    assert "len() of unsized object" in missed.pop("test_loop16_seq_none")
    case = next(one for one in node_cases.all_cases() if one.name == "test_loop16_seq_none")
    outputs = linnet.backend.run_model(case.model(), case.inputs())
    assert node_cases.judge(case, outputs, case.expected()).verdict == "passed"

    assert {name: why[-400:] for name, why in missed.items() if not excuse(name)} == {}


def test_the_backends_other_calls():
    x = np.float32([[1, -2, 3]])
    node = onnx.helper.make_node("Clip", ["x", "", "top"], ["y"])
    assert linnet.backend.run_node(node, [x, np.float32(2)])["y"].tolist() == [[1, -2, 2]]
    negate = parsed("(float[1, 3] x) => (float[1, 3] y) { y = Neg(x) }")
    np.testing.assert_array_equal(linnet.backend.run_model(negate, x).y, -x)
    assert linnet.backend.is_compatible(negate)
    negate.graph.node[0].op_type = "Strange"
    assert not linnet.backend.is_compatible(negate)
