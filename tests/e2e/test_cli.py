"""The conventions of the command line, and the commands that take any model."""

import json
import os
import resource
import subprocess

import numpy as np
import onnx
import pytest

from support import LINNET, input_flags, linnet, linnet_json

X = np.arange(12, dtype=np.float32).reshape(3, 4)
W = np.arange(8, dtype=np.float32).reshape(4, 2)


def save_text_model(text, path):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}'), path)
    return path


@pytest.fixture
def model(tmp_path):
    text = """
        g (float[batch, 4] x) => (float[batch, 2] y, float[batch, 4] z)
        <float[4, 2] w = {0, 1, 2, 3, 4, 5, 6, 7}> {
            y = MatMul(x, w)
            z = Neg(x)
        }"""
    return save_text_model(text, tmp_path / "model.onnx")


@pytest.fixture
def run(model, tmp_path):
    """The arguments of a run that works."""
    return ["run", model, *input_flags({"x": X}, tmp_path)]


@pytest.fixture
def out(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    return folder


def the_error(stderr):
    (line,) = stderr.splitlines()
    assert line.startswith("linnet: error: ")
    return line


def error(*args, status=1):
    result = linnet(*args, status=status)
    assert result.stdout == ""
    return the_error(result.stderr)


def error_in_setting(args, **setting):
    result = subprocess.run(
        [LINNET, *map(str, args)], stderr=subprocess.PIPE, text=True, check=False, **setting
    )
    assert result.returncode == 1
    return the_error(result.stderr)


def test_help_and_version():
    assert linnet("--version").stdout.startswith("linnet 0.")
    overview = linnet("--help").stdout
    for command in ["run", "bench", "inspect", "verify", "devices"]:
        assert command in overview
        assert "--json" in linnet(command, "--help").stdout


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "command is required"),
        (["bnech"], "did you mean bench?"),
        (["run"], "MODEL"),
        (["run", "m.onnx", "extra"], "'extra'"),
        (["run", "m.onnx", "--thread", "2"], "did you mean --threads?"),
        (["run", "m.onnx", "--threads", "-1"], "--threads"),
        (["run", "m.onnx", "--threads", "two"], "'two'"),
        (["run", "m.onnx", "--threads"], "--threads takes exactly one value"),
        (["run", "m.onnx", "--seed", "-1"], "--seed"),
        (["run", "m.onnx", "--device", "abacus"], "cpu"),
        (["run", "m.onnx", "--device", "cpu", "--vulkan"], "--vulkan"),
        (["run", "m.onnx", "--precision", "f8"], "f32"),
        (["run", "m.onnx", "--input", "x.npy"], "NAME=FILE"),
        (["bench", "m.onnx", "--runs", "0"], "--runs"),
        (["verify", "m.onnx", "--tolerance", "nan"], "--tolerance"),
    ],
)
def test_wrong_usage(args, words):
    assert words in error(*args, status=2)


def test_run_prints_a_summary(run):
    first, second = linnet(*run).stdout.splitlines()
    assert first.split(maxsplit=1) == ["y", "float32[3, 2]  [28, 34, 76, 98, 124, 162]"]
    assert second.endswith("mean -5.5")
    summary = linnet_json(*run)["outputs"][0]
    assert (summary["name"], summary["shape"], summary["max"]) == ("y", [3, 2], 162)


def test_run_writes_each_format(run, out):
    named = [f"y={out}/a=b.npy", f"y={out}/y.pb", f"z={out}/z.f32"]
    flags = [word for name in named for word in ("--output", name)]
    assert linnet(*run, *flags, "--output-dir", out / "new" / "föl der").stdout == ""
    assert np.array_equal(np.load(out / "a=b.npy"), X @ W)
    assert np.array_equal(onnx.numpy_helper.to_array(onnx.load_tensor(out / "y.pb")), X @ W)
    assert np.array_equal(np.fromfile(out / "z.f32", np.float32), -X.ravel())
    assert np.array_equal(np.load(out / "new" / "föl der" / "output_1.npy"), -X)


def test_run_reads_raw_and_pb_inputs(model, out):
    X.tofile(out / "x.f32")
    onnx.save_tensor(onnx.numpy_helper.from_array(X), out / "x.pb")
    for name in ["x.f32", "x.pb"]:
        linnet("run", model, "--input", f"x={out / name}", "--output", f"y={out}/y.npy")
        assert np.array_equal(np.load(out / "y.npy"), X @ W)


@pytest.mark.parametrize("command", ["run", "bench", "verify"])
@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"x": X, "typo": X}, ["'typo'", "x"]),
        ({"x": X.astype(np.float64)}, ["'x'", "float32", "float64"]),
        ({"x": X.T}, ["'x'", "[4, 3]"]),
        ({"x": X.ravel()}, ["'x'", "[12]"]),
    ],
)
def test_wrong_input(command, inputs, words, model, tmp_path):
    message = error(command, model, *input_flags(inputs, tmp_path))
    assert all(word in message for word in words), message


def test_missing_input_or_file(model, out):
    assert "'x'" in error("run", model, "--output-dir", out / "new" / "deep")
    assert "gone.npy" in error("run", model, "--input", f"x={out}/gone.npy")
    assert os.listdir(out) == []


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("typo={}/b.npy", "no output 'typo'; it has 'y', 'z'"),
        ("z={}/b.txt", "must end in .npy"),
        ("z={}/b.i32", "holds int32"),
        ("z={}/gone/b.npy", "does not exist"),
    ],
)
def test_one_bad_output_leaves_none(second, words, run, out):
    assert words in error(*run, "--output", f"y={out}/a.npy", "--output", second.format(out))
    assert os.listdir(out) == []


def test_two_outputs_cannot_share_a_file(run, out):
    flags = ["--output", f"y={out}/a.npy", "--output", f"z={out}/../out/a.npy"]
    assert "a.npy" in error(*run, *flags, status=2)


def test_a_full_disk_keeps_the_old_file(run, out):
    (out / "a.npy").write_text("old")
    (out / "full.npy").symlink_to("/dev/full")
    assert "disk is full" in error(
        *run, "--output", f"y={out}/a.npy", "--output", f"z={out}/full.npy"
    )
    assert (out / "a.npy").read_text() == "old"


def test_a_size_limit_leaves_no_file(run, out):
    def limit():  # the first output fits
        resource.setrlimit(resource.RLIMIT_FSIZE, (160, 160))

    assert "output_1.npy" in error_in_setting([*run, "--output-dir", out], preexec_fn=limit)
    assert os.listdir(out) == []


def test_a_full_or_closed_stdout(run, out):
    args = [*run, "--json", "--output-dir", out]
    with open("/dev/full", "wb") as full:
        assert "full" in error_in_setting(args, stdout=full)
    assert "closed" in error_in_setting(args, preexec_fn=lambda: os.close(1))
    reader, writer = os.pipe()
    os.close(reader)
    assert "closed" in error_in_setting(args, stdout=writer)
    os.close(writer)
    assert os.listdir(out) == []


def test_too_little_memory(model):
    assert "memory" in error("bench", model, "--shape", "x=200000000000x4")


def test_an_absent_device(run):
    result = linnet(*run, "--nnapi", "--json")
    assert result.stderr.startswith("linnet: warning: ")
    assert json.loads(result.stdout)["device"] == "cpu"
    assert "nnapi" in error(*run, "--nnapi", "--no-fallback")


def test_only_f32_is_built(run):
    assert "--precision f32" in error(*run, "--precision", "bf16")


def test_the_seed_decides_the_noise(tmp_path):
    text = "g (float[9] x) => (float[9] y) { y = RandomNormalLike(x) }"
    path = save_text_model(text, tmp_path / "noise.onnx")
    args = ["run", path, *input_flags({"x": np.zeros(9, np.float32)}, tmp_path), "--seed"]
    assert linnet(*args, 1).stdout == linnet(*args, 1).stdout != linnet(*args, 2).stdout


@pytest.mark.parametrize("command", ["run", "bench", "verify"])
def test_debug_and_profile(command, run, out):
    result = linnet(command, *run[1:], "--debug", "--profile", out / "t.json", "--device=reference")
    (row,) = [line for line in result.stderr.splitlines() if "MatMul" in line]
    assert "reference" in row
    events = json.loads((out / "t.json").read_text())["traceEvents"]
    assert [(event["name"], event["ph"]) for event in events] == [("MatMul", "X"), ("Neg", "X")]


def test_bench(model):
    report = linnet_json("bench", model, "--runs", 4, "--shape", "x=50x4", "--threads", 2)
    assert len(report["times_ms"]) == 4
    assert report["median_ms"] == pytest.approx(np.median(report["times_ms"]))
    assert report["min_ms"] == min(report["times_ms"])
    assert min(report["load_ms"], report["peak_rss_mb"], report["cpu_percent"]) > 0
    assert report["flops"] == 2 * 50 * 4 * 2
    assert (report["threads"], report["warm_allocations"], report["compilations"]) == (2, 0, 1)


def test_bench_keeps_pace_with_stdin(model):
    command = [LINNET, "bench", model, "--paced", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        assert job.stdout.readline() == b"ready\n"
        times = []
        for _ in range(3):
            job.stdin.write(b"go\n")
            times.append(float(job.stdout.readline()))
        job.stdin.close()
        assert json.load(job.stdout)["times_ms"] == times


def test_made_up_inputs_follow_those_given(tmp_path):
    text = """
        g (float[n, t] a, int64[n, t] b, float[u] c) => (float[n, t] y) { y = Gather(c, b) }"""
    path = save_text_model(text, tmp_path / "m.onnx")
    assert "b: int64[1, 64]" in linnet("bench", path).stdout
    assert "b: int64[3, 4]" in linnet("bench", path, *input_flags({"a": X}, tmp_path)).stdout
    assert "a: float32[2, 5]" in linnet("bench", path, "--shape", "b=2x5").stdout
    assert "no input 'd'" in error("bench", path, "--shape", "d=2")
    assert "1x3x224x224" in error("bench", path, "--shape", "b=2x", status=2)


def test_verify(model):
    report = linnet_json("verify", model)
    assert (report["agrees"], report["first_difference"]) == (True, None)
    assert [output["value"] for output in report["outputs"]] == ["y", "z"]


def test_verify_names_the_first_node_that_differs(tmp_path):
    # The reference sums in double precision, which no float32 kernel matches to the last bit.
    text = "g (float[9, 999] x) => (float[] z, float[] y) { y = MatMul(x, w)  z = Neg(y) }"
    path = save_text_model(text, tmp_path / "m.onnx")
    proto = onnx.load(path)
    weights = np.random.default_rng(0).standard_normal((999, 9), np.float32)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    proto.graph.node[0].name = "product"
    onnx.save(proto, path)
    linnet("verify", path)
    result = linnet("verify", path, "--tolerance", 0, "--json", status=1)
    assert "'product'" in the_error(result.stderr)
    assert not json.loads(result.stdout)["agrees"]


def test_inspect(model):
    summary = linnet_json("inspect", model)
    assert summary["inputs"] == [{"name": "x", "dtype": "float32", "shape": "[batch, 4]"}]
    assert summary["operators"] == {"MatMul": 1, "Neg": 1}
    assert (summary["parameters"], summary["parameter_bytes"]) == (8, 32)
    assert (summary["ir_version"], summary["opsets"]) == (8, {"ai.onnx": 17})
    assert "float32[batch, 4]" in linnet("inspect", model).stdout
    assert "MatMul" in linnet("inspect", model, "--graph").stdout
    assert "Neg" in linnet("inspect", model, "--optimized").stdout


def test_devices():
    report = linnet_json("devices", "--peak", "--threads", 1, env={"LINNET_ISA": "scalar"})
    available = {device["name"] for device in report["devices"] if device["available"]}
    assert available >= {"cpu", "reference"}
    assert (report["isa"], report["supported_isas"][0], report["threads"]) == (
        "scalar",
        "scalar",
        1,
    )
    assert report["peak_gflops"] > 0
    assert linnet_json("devices", "--bandwidth")["memory_gb_per_s"] > 0
    assert "reference" in linnet("devices").stdout
