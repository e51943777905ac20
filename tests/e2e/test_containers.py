"""Sequences, optionals and maps: as inputs, as outputs and in between."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from structures import check, command, float_port, floats, graph_text, parse, refusal, run, save
from support import linnet, reference_session

RAGGED = [floats(2, 3), floats(0, 3), floats(4, 3, seed=1)]


@pytest.mark.parametrize("position", [0, 2, -1, -3])
def test_editing_a_sequence_that_is_an_input(position):
    model = parse("""g (seq(float[?, 3]) s, float[1, 3] x, int64 p)
        => (seq(float[?, 3]) a, seq(float[?, 3]) b, seq(float[?, 3]) c, seq(float[?, 3]) d,
            float[?, 3] e, int64 n, float[?, 3] all) {
        a = SequenceInsert(s, x, p)
        b = SequenceErase(s, p)
        c = SequenceInsert(s, x)
        d = SequenceErase(a)
        e = SequenceAt(s, p)
        n = SequenceLength(b)
        all = ConcatFromSequence<axis = -2>(a)
    }""")
    check(model, {"s": RAGGED, "x": floats(1, 3), "p": np.int64(position)})


def test_two_appends_to_one_sequence_stay_apart():
    model = parse("""g (seq(float[?]) s, float[1] x, float[2] y)
        => (seq(float[?]) a, seq(float[?]) b, seq(float[?]) c, seq(float[?]) d) {
        a = SequenceInsert(s, x)  b = SequenceInsert(a, x)  c = SequenceInsert(a, y)
        shorter = SequenceErase(b)  d = SequenceInsert(shorter, y)
    }""")
    check(model, {"s": [floats(3)], "x": floats(1), "y": floats(2)})


@pytest.mark.parametrize("position", [0, 1, 2])
def test_tensors_of_different_ranks(position):
    model = parse("""g (seq(float[]) s, int64 p) => (float[] y) {
        x = SequenceAt(s, p)  y = Neg(x)
    }""")
    check(model, {"s": [floats(2), floats(), floats(2, 1, 3)], "p": np.int64(position)})


def test_a_sequence_of_known_length_costs_nothing():
    model = parse("""g (float[n, 6] x) => (float[n, 2] y, float[] z) {
        two = Constant<value_int = 2>()
        zero = Constant<value_int = 0>()
        parts = SplitToSequence<axis = 1>(x, two)
        first = SequenceAt(parts, zero)
        last = SequenceAt(parts, two)
        y = Mul(first, last)
        longer = SequenceInsert(parts, y, zero)
        shorter = SequenceErase(longer, two)
        z = ConcatFromSequence<axis = -1, new_axis = 1>(shorter)
    }""")
    check(model, {"x": floats(3, 6)})
    assert "Sequence" not in graph_text(model)


@pytest.mark.parametrize("size", ["5", "n"])
@pytest.mark.parametrize(
    ("attributes", "split"),
    [
        ("axis = 1", None),
        ("axis = -2, keepdims = 0", None),
        ("axis = 1, keepdims = 0", 1),
        ("axis = 1", 2),
        ("axis = 1", [1, 0, 4]),
    ],
)
@pytest.mark.parametrize("is_input", [False, True])
def test_split_to_sequence(size, attributes, split, is_input):
    operands = "x" if split is None else "x, split"
    model = parse(f"""g (float[2, {size}, 3] x) => (seq(float[]) s) {{
        s = SplitToSequence<{attributes}>({operands})
    }}""")
    inputs = {"x": floats(2, 5, 3)}
    if split is not None and is_input:
        inputs["split"] = np.int64(split)
        model.graph.input.append(
            helper.make_tensor_value_info("split", TensorProto.INT64, np.shape(split))
        )
    elif split is not None:
        model.graph.initializer.append(numpy_helper.from_array(np.array(split, np.int64), "split"))
    check(model, inputs)


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_stacking_a_sequence(axis):
    model = parse(f"""g (seq(float[]) s) => (float[] y) {{
        y = ConcatFromSequence<axis = {axis}, new_axis = 1>(s)
    }}""")
    check(model, {"s": [floats(2, 3, seed=seed) for seed in range(4)]})


BUILDING = parse("""g (int64 m, float[n] x) => (seq(float[n]) s, float[?] joined) {
    empty = SequenceEmpty()
    s = Loop(m, "", empty) <body = b (int64 i, bool c, seq(float[n]) old)
        => (bool d, seq(float[n]) new) {
        d = Identity(c)
        zero = Constant<value_int = 0>()
        is_first = Equal(i, zero)
        next = If(is_first) <
            then_branch = t () => (float[n] p) { p = Identity(x) },
            else_branch = e () => (float[n] q) {
                end = Constant<value_int = -1>()
                last = SequenceAt(old, end)
                q = Neg(last) }>
        new = SequenceInsert(old, next)
    }>
    joined = ConcatFromSequence<axis = 0>(s)
}""")


def test_a_loop_building_a_sequence():
    check(BUILDING, {"m": np.int64(5), "x": floats(3)})


def test_a_long_sequence_is_built_in_linear_time():
    """Copying the list for each of these would take hours."""
    inputs = {"m": np.int64(300_000), "x": floats(1)}
    outputs = json.loads(
        command("bench", BUILDING, inputs, "--runs", 1, "--warmup", 0, "--json").stdout
    )
    assert outputs["compilations"] == 1
    assert "sequence of 300000 float32 tensors" in command("run", BUILDING, inputs).stdout


@pytest.mark.parametrize("tensors", [[], RAGGED, [floats(3), floats(2, 3)]], ids=len)
def test_sequence_map(tensors):
    model = parse("""g (seq(float[]) s, seq(float[]) t, float[3] x)
        => (seq(float[]) y, seq(int64[]) z) {
        y, z = SequenceMap(s, t, x) <body = b (float[] p, float[] q, float[3] r)
            => (float[] sum, int64[] shape) { sum = Sum(p, q, r)  shape = Shape(p) }>
    }""")
    x = floats(3)
    expected = [[2 * t + x for t in tensors], [np.int64(t.shape) for t in tensors]]
    check(model, {"s": tensors, "t": tensors, "x": x}, expected)


OR_DEFAULT = parse("""g (optional(float[?]) o, float[2] x)
    => (float[?] y, optional(float[?]) same) {
    has = OptionalHasElement(o)
    y = If(has) <then_branch = t () => (float[?] p) { p = OptionalGetElement(o) },
                 else_branch = e () => (float[?] q) { q = Neg(x) }>
    same = Identity(o)
}""")


def test_an_optional_input():
    x = floats(2)
    check(OR_DEFAULT, {"o": floats(5), "x": x}, [floats(5), floats(5)])
    check(OR_DEFAULT, {"o": None, "x": x}, [-x, None])
    check(OR_DEFAULT, {"x": x}, [-x, None])


def test_an_optional_tensor_from_npy(tmp_path):
    np.save(tmp_path / "o.npy", np.float32([7]))
    shown = command("run", OR_DEFAULT, {"x": floats(2)}, "--input", f"o={tmp_path}/o.npy").stdout
    assert shown.splitlines()[0].split() == ["y", "float32[1]", "[7]"]


@pytest.mark.parametrize("value", [None, [], RAGGED], ids=["none", "empty", "three"])
def test_an_optional_sequence(value):
    model = parse("""g (optional(seq(float[?, 3])) o) => (optional(seq(float[?, 3])) p, bool has) {
        p = Identity(o)  has = OptionalHasElement(o)
    }""")
    check(model, {"o": value}, [value, np.array(value is not None)])


@pytest.mark.parametrize("labels", [[3, -1, 7], ["cat", "", "café"]])
def test_zip_map(labels):
    is_text = isinstance(labels[0], str)
    attribute = {"classlabels_strings" if is_text else "classlabels_int64s": labels}
    node = helper.make_node("ZipMap", ["x"], ["y"], domain="ai.onnx.ml", **attribute)
    scalar = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    pairs = helper.make_map_type_proto(TensorProto.STRING if is_text else TensorProto.INT64, scalar)
    output = helper.make_value_info("y", helper.make_sequence_type_proto(pairs))
    graph = helper.make_graph([node], "g", [float_port("x", ["n", 3])], [output])
    model = helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("ai.onnx.ml", 1)]
    )
    inputs = {"x": floats(2, 3)}
    (maps,) = run(model, inputs)
    found = [{k.decode() if is_text else k: float(v) for k, v in row.items()} for row in maps]
    assert found == reference_session(model).run(None, inputs)[0]


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("y = SequenceAt(s, p)", "SequenceAt 'y': the position 3 is out of range"),
        ("y = SequenceErase(s, p)", "SequenceErase 'y': the position 3 is out of range"),
        ("y = SequenceInsert(s, p)", "float32 and int64 must be the same"),
        (
            "y = ConcatFromSequence<axis = 1>(s)",
            "tensor 1 is float32[0, 3], which cannot be joined",
        ),
        ("y = Neg(s)", "Neg 'y': input 0 must be a tensor"),
        ("y = SequenceLength(p)", "must be of the kind 'sequence', not 'tensor'"),
        ("y = SequenceInsert(s, s)", "must be of the kind 'tensor', not 'sequence'"),
        ("e = SequenceEmpty()  y = ConcatFromSequence<axis = 0>(e)", "the sequence is empty"),
        ("y = OptionalGetElement(o)", "the optional is empty"),
        ("n = Neg(p)  y = SplitToSequence(x, n)", "'split' must be positive, not -3"),
        ("n = Shape(x)  y = SplitToSequence(x, n)", "the parts do not add up"),
    ],
)
def test_misuse(node, words):
    inputs = "seq(float[?, 3]) s, int64 p, optional(float[2]) o, float[a, b] x"
    model = parse(f"g ({inputs}) => (float[] y) {{ {node} }}")
    assert words in refusal(model, {"s": RAGGED, "p": np.int64(3), "x": floats(2, 2)})


def test_wrong_files(tmp_path):
    model = parse("g (seq(float[?, 3]) s) => (seq(float[?, 3]) t) { t = Identity(s) }")
    assert "must hold float32, but its tensor 0 is int64" in refusal(model, {"s": [np.int64([1])]})

    path, *flags = save(model, {"s": RAGGED}, tmp_path)
    message = linnet("run", path, *flags, "--output", f"t={tmp_path}/t.npy", status=1).stderr
    assert "must end in .pb" in message
    assert not (tmp_path / "t.npy").exists()

    onnx.save_tensor(numpy_helper.from_array(floats(2, 3)), tmp_path / "input_0.pb")
    assert "it is not an ONNX sequence" in linnet("run", path, *flags, status=1).stderr


def test_other_commands_take_containers():
    model = parse("""g (seq(float[n, 3]) s, optional(float[3]) o) => (seq(float[?, 3]) t) {
        x = OptionalGetElement(o)
        t = SequenceMap(s, x) <body = b (float[] p, float[] q) => (float[] r) { r = Add(p, q) }>
    }""")
    assert "cpu agrees with reference" in command("verify", model, {}).stdout
    assert "Loop" in command("explain", model, {}).stdout
    assert "sequence of 1 float32 tensor" in command("bench", model, {}).stdout
    shown = json.loads(command("run", model, {"s": RAGGED, "o": floats(3)}, "--json").stdout)
    (output,) = shown["outputs"]
    assert [tensor["shape"] for tensor in output["tensors"]] == [[2, 3], [0, 3], [4, 3]]
