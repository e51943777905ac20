"""`linnet explain`, the summary of --profile, and the audit of `linnet inspect`."""

import itertools
import json
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import DEFAULT_VOICE, linnet, linnet_json, voice_path


def save(path, nodes, shape=("n", 32), constants=None):
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
    tensors = [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()]
    outputs = [helper.make_empty_tensor_value_info("y")]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)
    return path


@pytest.fixture
def layers(tmp_path):
    """Four dense layers with ReLU, and then a reshape."""
    random = np.random.default_rng(0)
    nodes, constants = [], {"flat": np.array([-1])}
    for index, source in enumerate(["x", "r0", "r1", "r2"]):
        constants[f"w{index}"] = random.standard_normal((32, 32), dtype=np.float32)
        nodes += [
            helper.make_node("MatMul", [source, f"w{index}"], [f"m{index}"], f"dense{index}"),
            helper.make_node("Relu", [f"m{index}"], [f"r{index}"], f"relu{index}"),
        ]
    nodes.append(helper.make_node("Reshape", ["r3", "flat"], ["y"], "flatten"))
    return save(tmp_path / "layers.onnx", nodes, constants=constants)


def test_rewrites_kernels_and_memory(layers):
    plan = linnet_json("explain", layers, "--shape", "x=64x32")
    fusions = [rewrite for rewrite in plan["rewrites"] if rewrite["rule"] == "fuse"]
    assert sorted(rewrite["node"] for rewrite in fusions) == [f"Relu 'relu{i}'" for i in range(4)]
    for rewrite in fusions:
        assert (rewrite["applied"], rewrite["needs"]) == (True, ["representation"])

    steps = [(node["op"], node["device"], node["kernel"]) for node in plan["nodes"]]
    assert steps == [("MatMul+Relu", "cpu", "gemm")] * 4 + [("Reshape", "cpu", "none")]
    assert plan["nodes"][0]["flops"] == 2 * 64 * 32 * 32

    size = 64 * 32 * 4
    slots = [{"bytes": size, "values": [1, 3]}, {"bytes": size, "values": [2, 4]}]
    assert plan["memory"] == {"bytes": 2 * size, "unshared_bytes": 4 * size, "slots": slots}
    result = {"name": "y", "type": "float32[2048]", "bytes": size, "slot": 1, "alias_of": 4}
    assert [plan["values"][index] for index in plan["outputs"]] == [result]


def test_the_text_says_the_same(layers):
    text = linnet("explain", layers, "--shape", "x=64x32").stdout
    assert re.search(r"applied +fuse +by representation +Relu 'relu2'", text)
    assert re.search(r"%2 +1 +cpu +gemm +MatMul\+Relu +%1 +float32\[64, 32\] +dense1", text)
    assert re.search(r"0 +8.0 kB +%1 %3", text)
    assert "16.0 kB in 2 slots; 32.0 kB if" in text


def test_the_reference_rewrites_nothing(layers):
    plan = linnet_json("explain", layers, "--device", "reference")
    assert plan["rewrites"] == []
    assert [node["kernel"] for node in plan["nodes"]] == ["loop"] * 8 + ["none"]


def test_a_large_model_stays_readable_and_its_plan_is_sound():
    voice = voice_path(DEFAULT_VOICE)
    plan = linnet_json("explain", voice)

    def rewrite_rows(*flags):
        text = linnet("explain", voice, *flags).stdout
        return len(re.findall(r"^  (applied|refused) ", text, re.MULTILINE))

    assert rewrite_rows() < 50
    assert rewrite_rows("--all") == len(plan["rewrites"]) > 1000
    assert any(node["members"] for node in plan["nodes"])

    def owner(value):
        alias_of = plan["values"][value]["alias_of"]
        return value if alias_of is None else owner(alias_of)

    born, last_read = {}, {}
    for step, node in enumerate(plan["nodes"]):
        born |= dict.fromkeys(node["outputs"], step)
        last_read |= dict.fromkeys(map(owner, node["inputs"]), step)
    for slot in plan["memory"]["slots"]:
        assert slot["bytes"] == max(plan["values"][value]["bytes"] for value in slot["values"])
        for earlier, later in itertools.pairwise(slot["values"]):
            assert last_read.get(earlier, born[earlier]) < born[later]


def test_dot_joins_the_nodes(layers):
    text = linnet("explain", layers, "--dot").stdout
    assert text.startswith("digraph")
    chain = ["in0", "n0", "n1", "n2", "n3", "n4", "out0"]
    assert re.findall(r"(\w+) -> (\w+)", text) == list(itertools.pairwise(chain))


def test_dot_escapes_names(tmp_path):
    node = helper.make_node("Exp", ["x"], ["y"], 'a"]; b\n&lt; é\\')
    text = linnet("explain", save(tmp_path / "m.onnx", [node]), "--dot").stdout
    assert r'n0 [label="Exp\na\"]; b &amp;lt; é\\\ncpu: pointwise",' in text


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--dot", "--json"], 2, "--json"),
        (["--shape", "x=4x5"], 1, "the input 'x' must be"),
        (["--shape", "z=4x32"], 1, "no input 'z'"),
    ],
)
def test_explain_refuses(layers, flags, status, message):
    result = linnet("explain", layers, *flags, status=status)
    assert result.stdout == ""
    assert message in result.stderr


def test_the_profile_has_a_summary(layers, tmp_path):
    trace = tmp_path / "trace.json"
    result = linnet("bench", layers, "--shape", "x=64x32", "--json", "--profile", trace)
    assert json.loads(result.stdout)["flops"] == 4 * 2 * 64 * 32 * 32
    events = json.loads(trace.read_text())["traceEvents"]
    assert [event["args"]["output_bytes"] for event in events] == [8192] * 4 + [0]

    row = r"^ +([\d.]+) +[\d.]+% +[\d.]+ +8.0 kB +1 +cpu +gemm .* (dense\d)$"
    times, names = zip(*re.findall(row, result.stderr, re.MULTILINE), strict=True)
    assert sorted(names) == [f"dense{index}" for index in range(4)]
    assert list(times) == sorted(times, key=float, reverse=True)
    assert re.search(r" 4 +gemm\n", result.stderr)


def test_nodes_without_names_keep_their_own_rows(tmp_path):
    nodes = [helper.make_node("Exp", ["x"], ["e"]), helper.make_node("Exp", ["e"], ["y"])]
    flags = ["--device", "reference", "--profile", tmp_path / "trace.json"]
    result = linnet("bench", save(tmp_path / "m.onnx", nodes), *flags)
    assert len(re.findall(r"reference +loop +Exp", result.stderr)) == 2


@pytest.mark.parametrize(
    ("node", "unsupported", "problem"),
    [
        (helper.make_node("Exp", ["x"], ["y"]), [], None),
        (helper.make_node("Mystery", ["x"], ["y"]), ["Mystery"], "it needs Mystery"),
        (helper.make_node("Exp", ["x"], ["y"], "e", base=2), [], "'base' is not supported"),
    ],
)
def test_inspect_audits(tmp_path, node, unsupported, problem):
    path = save(tmp_path / "m.onnx", [node])
    summary = linnet_json("inspect", path)
    assert summary["unsupported_operators"] == unsupported
    assert summary["problem"] is None if problem is None else problem in summary["problem"]
    verdict = re.search(r"^loads +(.*)", linnet("inspect", path).stdout, re.MULTILINE)[1]
    assert verdict == (f"no: {summary['problem']}" if problem else "yes")
