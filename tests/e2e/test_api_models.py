"""Models, sessions and the profiler through the shared library."""

import ctypes
import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

import blueprints
import capi
import mock_hub
import sound_server
import support

STATUS_FUNCTIONS = sorted(
    name
    for name, (result, parameters) in capi.declarations().items()
    if result == "linnet_status" and parameters and parameters[0].endswith("*")
)


class NamedTensor(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("tensor", ctypes.c_void_p))


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {graph}')


def session_of(model):
    data = model.SerializeToString()
    loaded = capi.make("linnet_model_load_memory", data, len(data), None)
    session = capi.make("linnet_session_create", loaded, None)
    capi.call("linnet_model_destroy", loaded)
    return session


def named(arrays):
    """Tensors that borrow the arrays."""
    tensors = (NamedTensor * len(arrays))()
    for entry, (name, array) in zip(tensors, arrays.items(), strict=True):
        dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        entry.name = name.encode()
        entry.tensor = capi.make(
            "linnet_tensor_wrap",
            dtype,
            np.int64(array.shape),
            array.ndim,
            array,
            array.nbytes,
            None,
        )
    return tensors, len(arrays)


def run_one(session, inputs, name):
    return capi.make("linnet_session_run", session, *named(inputs), (ctypes.c_char_p * 1)(name), 1)


def floats(tensor, count):
    values = np.empty(count, np.float32)
    capi.call("linnet_tensor_read_floats", tensor, values, count)
    return values


def in_new_process(code, **env):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | env
    result = subprocess.run(
        [sys.executable, "-c", f"import capi\n{code}"],
        env={name: str(value) for name, value in environment.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_real_voice_matches_onnx_runtime_and_leaves_a_nested_trace(tmp_path):
    path = support.voice_path(support.DEFAULT_VOICE)
    ids = np.random.default_rng(0).integers(14, 60, (1, 21))
    inputs = {"input": ids, "input_lengths": np.int64([21]), "scales": np.float32([0, 1, 0])}
    (expected,) = support.reference_session(path).run(None, inputs)

    model = capi.make("linnet_model_load_file", path, None)
    session = capi.make("linnet_session_create", model, None)
    profiler = capi.make("linnet_profiler_create", None)
    capi.call("linnet_session_set_profiler", session, profiler)
    name = 'a "quoted"\n\x01 é'
    capi.call("linnet_profiler_begin_span", profiler, name)
    actual = np.empty_like(expected)
    capi.call("linnet_session_run_into", session, *named(inputs), *named({"output": actual}))
    capi.call("linnet_profiler_end_span", profiler)
    assert support.relative_l2(actual, expected) < 1e-3

    timeline = capi.make("linnet_profiler_snapshot", profiler)
    capi.call("linnet_timeline_write_trace", timeline, tmp_path / "trace.json")
    assert (tmp_path / "trace.json").read_bytes() == capi.make("linnet_timeline_trace", timeline)
    *steps, run, outer = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert (run["name"], outer["name"]) == ("run", name)
    assert any("Conv" in step["name"] for step in steps)
    for inner, around in [(run, outer), *((step, run) for step in steps)]:
        assert around["ts"] <= inner["ts"]
        assert inner["ts"] + inner["dur"] <= around["ts"] + around["dur"] + 0.01
    capi.call("linnet_session_destroy", session)
    capi.call("linnet_model_destroy", model)


def test_optional_tensors_may_be_absent():
    session = session_of(
        parse("g (optional(float[2]) x) => (optional(float[2]) y) { y = Identity(x) }")
    )
    assert run_one(session, {}, b"y") is None
    assert floats(run_one(session, {"x": np.float32([3, 4])}, b"y"), 2).tolist() == [3, 4]


def test_a_sequence_is_refused_but_does_not_block_other_outputs():
    session = session_of(
        parse("""g (float[2] x) => (seq(float[2]) s, float[2] y) {
            s = SequenceConstruct(x, x)
            y = Neg(x)
        }""")
    )
    inputs = {"x": np.float32([3, 4])}
    with pytest.raises(capi.Error, match="'s' is a sequence") as error:
        run_one(session, inputs, b"s")
    assert error.value.status == capi.NOT_IMPLEMENTED
    with pytest.raises(capi.Error, match="'s' is a sequence"):
        capi.call("linnet_session_start_stream", session, *named(inputs), None)
    assert floats(run_one(session, inputs, b"y"), 2).tolist() == [-3, -4]


def test_strings_outlive_their_session():
    session = session_of(parse("g (int64[1] x) => (string[1] y) { y = Cast<to = 8>(x) }"))
    output = run_one(session, {"x": np.int64([42])}, b"y")
    run_one(session, {"x": np.int64([77])}, b"y")
    capi.call("linnet_session_destroy", session)
    text, length = ctypes.c_void_p(), ctypes.c_size_t()
    capi.call("linnet_tensor_get_string", output, 0, ctypes.byref(text), ctypes.byref(length))
    assert ctypes.string_at(text, length.value) == b"42"


def test_a_blueprint_loads(tmp_path):
    draft = blueprints.Draft()
    draft.node("Mul", name="y", a=draft.input("x", [2]), b=[3.0])
    model = capi.make("linnet_model_load", bytes(draft.write(tmp_path)), None)
    session = capi.make("linnet_session_create", model, None)
    output = run_one(session, {"x": np.float32([1, 2])}, b"y")
    assert floats(output, 2).tolist() == [3, 6]
    capi.call("linnet_session_destroy", session)
    capi.call("linnet_model_destroy", model)


def test_only_linnet_model_load_asks_the_hub(tmp_path):
    hub = mock_hub.MockHub(tmp_path / "home")
    model = parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    hub.files["owner/net"] = {"net.onnx": model.SerializeToString()}
    load = "import ctypes; print(capi.function('{}')(b'owner/net', None, (ctypes.c_void_p * 1)()))"
    try:
        assert int(in_new_process(load.format("linnet_model_load_file"), **hub.env)) == capi.IO
        assert not hub.requests
        assert int(in_new_process(load.format("linnet_model_load"), **hub.env)) == capi.OK
    finally:
        hub.close()


def test_a_closed_pipe_is_an_error_and_not_a_signal():
    code = """
import os, signal
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
reader, writer = os.pipe()
os.close(reader)
timeline = capi.make("linnet_profiler_snapshot", capi.make("linnet_profiler_create", None))
print(capi.function("linnet_timeline_write_trace")(timeline, b"/dev/fd/%d" % writer))
"""
    assert int(in_new_process(code)) == capi.IO


def test_loading_leaves_the_free_pages_of_the_applications_heap_alone():
    code = f"""
import ctypes, pathlib
libc = ctypes.CDLL(None)
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
resident = lambda: int(pathlib.Path("/proc/self/statm").read_text().split()[1])
blocks = [ctypes.memset(libc.malloc(50_000), 1, 50_000) for _ in range(2000)]
for block in blocks[::2]:
    libc.free(block)
before = resident()
data = {parse("g (float[2] x) => (float[2] y) { y = Relu(x) }").SerializeToString()!r}
capi.make("linnet_model_load_memory", data, len(data), None)
print(resident() - before)
"""
    assert int(in_new_process(code)) >= 0


def test_every_function_survives_nulls_and_destroyed_handles(monkeypatch, tmp_path):
    """Covers each header, so a new function is tried without an edit here."""
    for variable, value in sound_server.no_sound(tmp_path).items():
        monkeypatch.setenv(variable, value)
    stale = capi.make("linnet_profiler_create", None)
    capi.call("linnet_profiler_destroy", stale)
    refused = 0
    for name in STATUS_FUNCTIONS:
        function = capi.function(name)
        nulls = [kind() for kind in function.argtypes]
        status = function(*nulls)
        assert status == capi.OK or not name.endswith("_destroy"), name
        assert status in (capi.OK, capi.INVALID_ARGUMENT), name
        if capi.is_handle(capi.declarations()[name][1][0]):
            assert function(stale, *nulls[1:]) == capi.INVALID_ARGUMENT, name
            assert capi.function("linnet_last_error_message")().decode().startswith(f"{name}: ")
            refused += 1
    assert refused > 50
