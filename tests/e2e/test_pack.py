"""`linnet pack`: its report, its metadata and the safety of its output file."""

import contextlib
import json
import os
import resource
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import capi
import support
import tiny_encoders
import tiny_llama
import tiny_vits
from packed_models import IMAGE, convolutional, pack, same_run
from speech_support import RATE, error_of, make_voice, running
from staged_support import FLOAT, INT64, model_of
from support import linnet


@pytest.fixture
def cnn(tmp_path):
    onnx.save(convolutional(), tmp_path / "cnn.onnx")
    return tmp_path / "cnn.onnx"


def test_the_report_gives_sizes_and_the_error(cnn, tmp_path):
    report = pack(cnn, tmp_path / "a.lef")
    assert report["source_bytes"] == cnn.stat().st_size
    assert report["bytes"] == (tmp_path / "a.lef").stat().st_size
    assert report["error"] == {
        "measure": "relative_error",
        "value": 0,
        "samples": 3,
        "identical": True,
    }
    text = linnet("pack", cnn, "-o", tmp_path / "b.lef").stdout
    assert all(word in text for word in ("BEFORE", "AFTER", "size", "error", "identical"))
    assert pack(cnn, tmp_path / "c.lef", "--no-measure")["error"] is None


def test_the_relative_error_is_that_of_the_outputs(cnn, tmp_path):
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples/x.npy", IMAGE["x"])
    flags = ["--weights", "int8", "--samples", tmp_path / "samples"]
    error = pack(cnn, tmp_path / "a.lef", *flags)["error"]
    [expected] = support.reference_session(cnn).run(None, IMAGE)
    [actual] = support.run_model(tmp_path / "a.lef", IMAGE)
    assert not error["identical"]
    assert error["value"] == pytest.approx(support.relative_l2(actual, expected), rel=0.02)


def test_the_divergence_is_that_of_the_logits(tmp_path):
    model = tiny_llama.write(tmp_path / "llama")
    inputs = {"input_ids": np.arange(30)[None]}
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples/ids.npy", inputs["input_ids"])
    flags = ["--weights", "int4", "--samples", tmp_path / "samples"]
    error = pack(model, tmp_path / "a.lef", *flags)["error"]
    logits = np.float64([support.run_model(m, inputs)[0][0] for m in (model, tmp_path / "a.lef")])
    p, q = logits - np.logaddexp.reduce(logits, -1, keepdims=True)
    assert error["value"] == pytest.approx((np.exp(p) * (p - q)).sum(-1).mean(), rel=1e-4)
    assert error["agreement"] == pytest.approx((p.argmax(-1) == q.argmax(-1)).mean())


def test_the_log_mel_distance_of_a_change_in_gain(tmp_path):
    """The voice is noise times one large weight, which bfloat16 rounds from 1.0035 to 1."""
    b = tiny_vits.Builder()
    frames = b.op("Gather", b.constant(np.full((tiny_vits.SYMBOLS, 512), 1.0035, "f")), "input")
    noise = b.op("Mul", b.op("RandomNormalLike", frames, scale=0.1), frames)
    b.op("Reshape", noise, b.ints(1, 1, 1, -1), name="output")
    ports = {"input": (INT64, [1, "ids"]), "input_lengths": (INT64, [1]), "scales": (FLOAT, [3])}
    voice = make_voice(tmp_path, num_speakers=1, speaker_id_map={})
    onnx.save(model_of(b, ports, {"output": (FLOAT, [1, 1, 1, "samples"])}), voice)
    error = pack(voice, tmp_path / "a.lef", "--weights", "bf16")["error"]
    assert error["value"] == pytest.approx(20 * np.log10(1.0035), rel=0.01)
    assert error["length_change"] == 0


def test_the_library_writes_what_the_command_does(cnn, tmp_path):
    wanted = pack(cnn, tmp_path / "a.lef", "--weights", "int8", "--author", "Ada")
    options = capi.struct("linnet_pack_options", weights=b"int8", author=b"Ada")
    report = capi.struct("linnet_pack_report")
    capi.call("linnet_pack", cnn, tmp_path / "b.lef", options, report)
    assert (report.bytes, report.error) == (
        wanted["bytes"],
        pytest.approx(wanted["error"]["value"]),
    )
    again = pack(tmp_path / "b.lef", tmp_path / "c.lef")
    assert (again["hash"], again["metadata"]) == (wanted["hash"], wanted["metadata"])
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples/x.npy", IMAGE["x"])
    wanted = pack(cnn, tmp_path / "a.lef", "--calibrate", tmp_path / "samples")
    options = capi.struct("linnet_pack_options", calibration=bytes(tmp_path / "samples"))
    capi.call("linnet_pack", cnn, tmp_path / "b.lef", options, report)
    assert pack(tmp_path / "b.lef", tmp_path / "c.lef")["hash"] == wanted["hash"]
    options.weights = b"int3"
    assert capi.status_of("linnet_pack", cnn, tmp_path / "d.lef", options, report) != capi.OK


def test_the_same_source_gives_the_same_bytes(cnn, tmp_path):
    moved = tmp_path / "elsewhere/cnn.onnx"
    moved.parent.mkdir()
    moved.write_bytes(cnn.read_bytes())
    for source, name, threads in [(cnn, "a.lef", 1), (moved, "b.lef", 2)]:
        pack(source, tmp_path / name, "--threads", threads, env={"SOURCE_DATE_EPOCH": 1000})
    assert (tmp_path / "a.lef").read_bytes() == (tmp_path / "b.lef").read_bytes()


def test_metadata_comes_from_the_source_unless_a_flag_gives_it(tmp_path):
    model = convolutional()
    helper.set_model_props(model, {"model_author": "Ada", "license": "MIT", "names": "{0: 'cat'}"})
    onnx.save(model, tmp_path / "net.onnx")
    (tmp_path / "names.txt").write_text("cat\n")
    flags = ["--version", "1.2", "--licence", "CC0", "--labels", tmp_path / "names.txt"]
    report = pack(tmp_path / "net.onnx", tmp_path / "a.lef", *flags, "--description", "Ünï")
    wanted = {"name": "net", "author": "Ada", "license": "CC0", "version": "1.2"}
    assert report["metadata"].items() >= (wanted | {"names": "{0: 'cat'}"}).items()
    assert "labels.txt" in report["files"]
    again = pack(tmp_path / "a.lef", tmp_path / "b.lef", "--name", "other")
    assert again["metadata"] == report["metadata"] | {"name": "other"}

    whisper = tiny_encoders.write_whisper(tmp_path / "whisper")
    (whisper / "README.md").write_text("---\nlicense: apache-2.0\n---\n")
    (whisper / "preprocessor_config.json").write_text('{"hop_length": 160, "n_fft": 400}')
    wanted = {"architecture": "whisper", "license": "apache-2.0", "name": "whisper"}
    wanted |= {"mel_channels": "80", "hop_length": "160", "window_length": "400"}
    assert pack(whisper, tmp_path / "w.lef")["metadata"].items() >= wanted.items()
    voice = pack(make_voice(tmp_path), tmp_path / "v.lef")["metadata"]
    assert (voice["sample_rate"], voice["architecture"]) == (str(RATE), "vits")


def test_compression_loses_nothing(tmp_path):
    rounded = {name: np.float32(np.float16(x)) for name, x in tiny_llama.weights().items()}
    model = tiny_llama.write(tmp_path / "llama", rounded)
    plain, small = pack(model, tmp_path / "a.lef"), pack(model, tmp_path / "b.lef", "--compress")
    assert small["bytes"] < 0.6 * plain["bytes"]
    assert small["error"]["identical"]
    assert small["hash"] == plain["hash"]


def test_weights_that_a_graph_widens_stay_narrow(tmp_path):
    weight = np.float16(np.random.default_rng(0).normal(size=(128, 128)))
    nodes = [
        helper.make_node("Cast", ["w"], ["wide"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["x", "wide"], ["y"]),
    ]
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 128])] for name in "xy"]
    graph = helper.make_graph(nodes, "g", *ports, [numpy_helper.from_array(weight, "w")])
    onnx.save(helper.make_model(graph), tmp_path / "m.onnx")
    assert pack(tmp_path / "m.onnx", tmp_path / "m.lef")["bytes"] < 1.1 * weight.nbytes
    same_run(tmp_path / "m.onnx", tmp_path / "m.lef", {"x": np.float32(weight[:2])})


def test_samples_may_be_single_stacked_or_in_folders(cnn, tmp_path):
    folder = tmp_path / "samples"
    (folder / "more").mkdir(parents=True)
    assert "no file for the input 'x'" in error_of(*packing(cnn), "--samples", folder)
    np.save(folder / "more/x.npy", np.ones((1, 3, 9, 9), np.float32))
    np.save(folder / "one.npy", np.ones((3, 8, 8)))
    np.save(folder / "four.npy", np.ones((4, 3, 8, 8), np.float32))
    assert pack(cnn, tmp_path / "a.lef", "--samples", folder)["error"]["samples"] == 6
    np.save(folder / "wrong.npy", np.ones((5, 5), np.float32))
    assert "wrong.npy is float32[5, 5]" in error_of(*packing(cnn), "--samples", folder)

    (tmp_path / "texts").mkdir()
    assert "holds no sample" in error_of(*packing(cnn), "--samples", tmp_path / "texts")
    (tmp_path / "texts/a.txt").write_bytes("One.\r\n\r\nTwo.".encode("utf-16"))
    for model in (tiny_llama.write(tmp_path / "llama"), make_voice(tmp_path / "voice")):
        report = pack(model, tmp_path / "a.lef", "--samples", tmp_path / "texts")
        assert report["error"]["samples"] == 2


def packing(model):
    return "pack", model, "-o", model.parent / "out.lef"


def test_a_model_that_refuses_made_up_inputs_is_packed_with_a_warning(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 17]> g (float[n] x) => (float[3, m] y) {
        shape = Constant<value_ints = [3, -1]>()
        y = Reshape(x, shape) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    result = linnet(*packing(tmp_path / "m.onnx"), "--json")
    assert "not measured" in result.stderr
    assert json.loads(result.stdout)["error"] is None
    same_run(tmp_path / "m.onnx", tmp_path / "out.lef", {"x": np.float32(range(6))})


def test_a_file_may_be_packed_onto_itself(cnn, tmp_path):
    file = tmp_path / "a.lef"
    first = pack(cnn, file)
    assert pack(file, file, "--compress")["hash"] == first["hash"]
    same_run(cnn, file)


def test_a_full_disk_leaves_the_old_file(cnn, tmp_path):
    old = tmp_path / "out.lef"
    old.write_bytes(b"old")
    result = subprocess.run(
        [support.LINNET, *packing(cnn)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert "out.lef" in result.stderr
    assert old.read_bytes() == b"old"
    assert sorted(tmp_path.iterdir()) == [cnn, old]
    assert "the disk is full" in error_of("pack", cnn, "-o", "/dev/full")


def test_a_kill_leaves_the_old_file(tmp_path):
    """The recording is a pipe, so the process is known to be in the middle of its work."""
    model = tiny_encoders.write_whisper(tmp_path / "whisper")
    (tmp_path / "samples").mkdir()
    os.mkfifo(tmp_path / "samples/a.wav")
    old = tmp_path / "out.lef"
    old.write_bytes(b"old")
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(running(*packing(model), "--samples", tmp_path / "samples"))
        stack.enter_context((tmp_path / "samples/a.wav").open("wb"))
        process.kill()
        process.wait()
    assert old.read_bytes() == b"old"
    assert {path.name for path in tmp_path.iterdir()} == {"whisper", "samples", "out.lef"}


def test_faults_name_their_file_and_write_nothing(cnn, tmp_path):
    assert "absent.onnx" in error_of(*packing(tmp_path / "absent.onnx"))
    assert "absent/a.lef" in error_of("pack", cnn, "-o", tmp_path / "absent/a.lef")
    (tmp_path / "page.onnx").write_text("<html>")
    assert "page.onnx: it is a web page" in error_of(*packing(tmp_path / "page.onnx"))
    folder = tiny_llama.write(tmp_path / "odd", model_type="odd")
    assert "'odd' is unknown" in error_of(*packing(folder))
    pack(cnn, tmp_path / "a.lef")
    damaged = bytearray((tmp_path / "a.lef").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (tmp_path / "a.lef").write_bytes(damaged)
    assert "a.lef" in error_of(*packing(tmp_path / "a.lef"))
    assert not (tmp_path / "out.lef").exists()
    error_of("pack", cnn, status=2)


def test_a_bundle_for_the_npu_is_refused_as_such(tmp_path):
    folder = support.ROOT / "tests/fixtures/npu/version_1"
    for model in (folder, folder / "npu_model.bin"):
        line = error_of("pack", model, "-o", tmp_path / "out.lef")
        assert f"{model} is already compiled for the NPU" in line
    assert "is already compiled for the NPU" in error_of("generate", folder, "-p", "Hi")
    assert not list(tmp_path.iterdir())
