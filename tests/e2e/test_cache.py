"""The cache of compiled models, and the cap on resident weights, as a user meets them."""

import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import capi
import tiny_llama
from bench.measure import peak_memory_mb
from support import (
    DEFAULT_VOICE,
    LINNET,
    input_flags,
    linnet,
    linnet_json,
    reference_session,
    relative_l2,
    run_model,
    supported_isas,
    voice_path,
)
from test_source_identities import ROWS, llama_weights

IDS = {"ids": np.random.default_rng(0).integers(0, 4096, 64)}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LINNET_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def network(width, layers, seed=0, rows=4096):
    """A table of embeddings, and layers of which the last is in a branch."""
    random = np.random.default_rng(seed)
    weights = {"table": random.standard_normal((rows, width), np.float32)}
    nodes = [helper.make_node("Gather", ["table", "ids"], ["x0"])]
    for n in range(layers):
        weights[f"w{n}"] = random.standard_normal((width, width), np.float32) / width**0.5
        nodes.append(helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"sums{n}"]))
        nodes.append(helper.make_node("Tanh", [f"sums{n}"], [f"x{n + 1}"]))

    def port(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)

    branches = {
        "then_branch": helper.make_graph(nodes[-2:], "then", [], [port(f"x{layers}")]),
        "else_branch": helper.make_graph(
            [helper.make_node("Neg", ["x0"], ["negated"])], "else", [], [port("negated")]
        ),
    }
    nodes[-2:] = [
        helper.make_node("ReduceMax", ["ids"], ["largest"], keepdims=0),
        helper.make_node("Cast", ["largest"], ["any"], to=TensorProto.BOOL),
        helper.make_node("If", ["any"], ["y"], **branches),
    ]
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, ["count"])
    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "network", [ids], [port("y")], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def assert_right(path, *flags, env=None):
    (actual,) = run_model(path, IDS, *flags, env=env)
    assert relative_l2(actual, reference_session(path).run(None, IDS)[0]) < 1e-5


def test_each_instruction_set_has_an_entry_of_its_own(tmp_path, cache):
    onnx.save(network(128, 3), tmp_path / "m.onnx")
    assert_right(tmp_path / "m.onnx", "--no-cache")
    assert_right(tmp_path / "m.onnx", env={"LINNET_CACHE_MB": 0})
    assert not cache.exists()
    for isa in 2 * supported_isas():
        assert_right(tmp_path / "m.onnx", env={"LINNET_ISA": isa})
    assert linnet_json("cache")["models"] == len(supported_isas())
    (cache / "notes.txt").write_text("not the cache's")
    assert linnet_json("cache", "--clear")["bytes"] == 0
    assert [path.name for path in cache.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("changed", ["m.onnx", "m.data"])
def test_a_file_that_is_rewritten_with_its_old_size_and_time_is_read_again(tmp_path, changed):
    for seed in (0, 1):
        (tmp_path / str(seed)).mkdir()
        external = {"save_as_external_data": changed == "m.data", "location": "m.data"}
        onnx.save(network(128, 3, seed), tmp_path / f"{seed}/m.onnx", **external)
    assert_right(tmp_path / "0/m.onnx")
    target = tmp_path / "0" / changed
    before = target.stat()
    shutil.copyfile(tmp_path / "1" / changed, target)
    os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_right(tmp_path / "0/m.onnx")


def test_starts_that_race_for_an_empty_cache_all_say_the_same(cache):
    command = [LINNET, "speak", "Hello there.", "--voice", voice_path(DEFAULT_VOICE), "--raw"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    racers = [subprocess.Popen(command, **pipes) for _ in range(3)]
    results = [racer.communicate() for racer in racers]
    expected = linnet(*command[1:], "--no-cache", text=False).stdout
    assert results == 3 * [(expected, b"")]
    assert len(list(cache.iterdir())) == 1
    assert linnet(*command[1:], text=False).stdout == expected
    assert linnet(*command[1:], "--max-weights-mb", 15, text=False).stdout == expected


def test_a_full_disk_costs_only_the_cache(tmp_path, cache):
    onnx.save(network(128, 3), tmp_path / "m.onnx")
    command = ["prlimit", "--fsize=100000", LINNET, "run", tmp_path / "m.onnx"]
    command += input_flags(IDS, tmp_path)
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "is not cached" in result.stderr
    assert result.stdout == linnet(*command[3:], "--no-cache").stdout
    assert not list(cache.iterdir())
    result = subprocess.run(
        [*command, "--max-weights-mb", "1"], capture_output=True, text=True, check=False
    )
    assert result.returncode == 1
    assert "m.onnx: a cap on its weights needs a file" in result.stderr


def test_a_cap_of_a_quarter_holds(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(network(1024, 24, rows=8192), path)  # 128 MB
    onnx.save(network(16, 2), tmp_path / "tiny.onnx")

    def peak(model, *flags):
        inputs = input_flags(IDS, tmp_path)
        return peak_memory_mb([LINNET, "bench", model, *inputs, "--runs", "3", *flags])

    idle = peak(tmp_path / "tiny.onnx")
    assert peak(path, "--no-cache") > idle + 96
    assert_right(path, "--max-weights-mb", 32)
    linnet("pack", path, "-o", tmp_path / "m.lef")
    for model in (path, tmp_path / "m.lef", tmp_path / "m.lef"):  # the LEF's first start too
        assert peak(model, "--max-weights-mb", "32") < idle + 32 + 6  # for the activations


def test_packing_holds_no_copy_of_the_file(tmp_path):
    onnx.save(network(16, 2), tmp_path / "tiny.onnx")
    onnx.save(network(512, 64, rows=1024), tmp_path / "m.onnx")  # 66 MB

    def peak(model, *flags):
        return peak_memory_mb([LINNET, "pack", tmp_path / model, "-o", tmp_path / "m.lef", *flags])

    idle = peak("tiny.onnx")
    assert peak("m.onnx") < idle + 1.5 * 66
    assert peak("m.onnx", "--no-measure") < idle + 66


def test_a_kernel_warns_once_in_each_start(tmp_path):
    tensors = llama_weights()
    tensors["lm_head.weight"][0, 0] = 1e12
    model = tiny_llama.write(tmp_path / "llama", tensors, vocab_size=ROWS)
    for _ in range(2):
        result = linnet("generate", model, "-p", "Hi", "--max-new", 1, "--weights", "int8")
        assert result.stderr.count("beyond the range of int8") == 1
    assert linnet_json("cache")["models"] == 1


def test_the_library_caches_and_caps_as_its_options_say(tmp_path):
    onnx.save(network(128, 3), tmp_path / "m.onnx")

    def entries_after(**fields):
        options = capi.struct("linnet_model_options", **fields)
        model = capi.make("linnet_model_load_file", tmp_path / "m.onnx", options)
        capi.call("linnet_model_destroy", model)
        return linnet_json("cache")["models"]

    assert entries_after(flags=1) == 0
    assert entries_after() == 1
    assert entries_after(max_weight_bytes=1 << 16) == 2  # whose blocks have pages of their own
    with pytest.raises(capi.Error, match="flags"):
        entries_after(flags=1 << 40)


def test_a_bad_limit_is_named(tmp_path):
    assert "LINNET_CACHE_MB" in linnet("cache", env={"LINNET_CACHE_MB": "2GB"}, status=1).stderr
    linnet("run", tmp_path / "m.onnx", "--max-weights-mb", "0", status=2)
