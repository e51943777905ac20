"""If, Loop and Scan, and models whose ranks or axes depend on the run."""

import json

import numpy as np
import pytest
from onnx import TensorProto, helper

from structures import (
    check,
    command,
    float_port,
    floats,
    graph_text,
    parse,
    refusal,
    run,
    with_weights,
)

IS_ONE = """
    size = Shape<start = 0, end = 1>(x)
    one = Constant<value_ints = [1]>()
    zero = Constant<value_ints = [0]>()
    is_one = Equal(size, one)
"""


@pytest.mark.parametrize("n", [0, 1, 2, 7])
def test_if_on_a_symbolic_size(n):
    model = parse(f"""g (float[n, 4] x) => (float[?, ?] y, float[n, 4] z) {{ {IS_ONE}
        t, u = If(is_one) <
            then_branch = a () => (float[?, ?] p, float[?, ?] q) {{
                p = Concat<axis = 0>(x, x, x)  q = Neg(x) }},
            else_branch = b () => (float[?, ?] r, float[?, ?] s) {{
                r = MatMul(x, w)  s = Identity(x) }}>
        y = Tanh(t)
        z = Add(u, x)
    }}""")
    with_weights(model, w=floats(4, 5))
    check(model, {"x": floats(n, 4)})
    assert "float32[n, 4] = If(" in graph_text(model)


@pytest.mark.parametrize("n", [0, 1, 3])
def test_branches_of_different_ranks(n):
    """As PyTorch exports x.squeeze(0)."""
    model = parse(f"""g (float[n, 4] x) => (float[] y) {{ {IS_ONE}
        t = If(is_one) <
            then_branch = a () => (float[] p) {{ p = Squeeze(x, zero) }},
            else_branch = b () => (float[] q) {{ q = Identity(x) }}>
        y = Softmax<axis = 0>(t)
    }}""")
    check(model, {"x": floats(n, 4)})


@pytest.mark.parametrize("values", [[0, 0, 0], [0, 5, 0], [1, 0, 2]])
def test_a_rank_that_depends_on_data(values):
    model = parse("""g (float[3] x) => (float[] y) {
        found = NonZero(x)
        squeezed = Squeeze(found)
        y = Gather(x, squeezed)
    }""")
    check(model, {"x": np.float32(values)})


def test_a_known_condition_leaves_the_other_branch_unread():
    model = parse("""g (float[n, 4] x) => (float[n, 4] y) {
        size = Shape<start = 1>(x)
        four = Constant<value_ints = [4]>()
        fits = Equal(size, four)
        y = If(fits) <
            then_branch = a () => (float[] p) { p = Exp(x) },
            else_branch = b () => (float[] q) { q = NoSuchOperator(x, no_such_name) }>
    }""")
    check(model, {"x": floats(2, 4)}, [np.exp(floats(2, 4))])
    assert "If(" not in graph_text(model, "--graph")


def test_a_branch_that_contradicts_its_shapes_fails_only_when_taken():
    model = parse("""g (bool c, float[2, 4] x) => (float[2, 4] y) {
        y = If(c) <
            then_branch = a () => (float[] p) { p = MatMul(x, x) },
            else_branch = b () => (float[] q) { q = Neg(x) }>
    }""")
    x = floats(2, 4)
    check(model, {"c": False, "x": x}, [-x])
    assert "If 'y': MatMul 'p': " in refusal(model, {"c": True, "x": x})


def test_an_unknown_operator_in_a_live_branch_fails_at_load():
    model = parse("""g (bool c, float[2] x) => (float[2] y) {
        y = If(c) <then_branch = a () => (float[] p) { p = Zap(x) },
                   else_branch = b () => (float[] q) { q = Blip(x) }>
    }""")
    assert refusal(model).endswith("does not support: Blip, Zap")


@pytest.mark.parametrize("c", [False, True])
@pytest.mark.parametrize("d", [False, True])
def test_nested_branches_capture_from_every_level(c, d):
    model = parse("""g (bool c, bool d, float[n] x) => (float[n] y) {
        y = If(c) <
            then_branch = a () => (float[] p) {
                e = Exp(late)
                p = If(d) <then_branch = aa () => (float[] r) { r = Add(e, x) },
                           else_branch = ab () => (float[] s) { s = Mul(late, w) }> },
            else_branch = b () => (float[] q) { q = Identity(late) }>
        late = Neg(x)
    }""")
    x = floats(3)
    expected = (np.exp(-x) + x if d else -x * 2) if c else -x
    check(with_weights(model, w=np.float32([2])), {"c": c, "d": d, "x": x}, [expected])


def loop_model(inputs, outputs, node, body, opset=18):
    return parse(f"g ({inputs}) => ({outputs}) {{ {node} <body = {body}> }}", opset)


RECURRENT = """b (int64 i, bool c, float[?, 8] h) => (bool d, float[?, 8] next, float[?, 8] seen) {
    d = Identity(c)
    row = Gather(x, i)
    product = MatMul(h, w)
    sum = Add(product, row)
    next = Tanh(sum)
    seen = Neg(next)
}"""


def recurrent_model():
    inputs = "int64 m, float[t, n, 8] x, float[n, 8] h0"
    outputs = "float[n, 8] y, float[?, n, 8] all"
    model = loop_model(inputs, outputs, 'y, all = Loop(m, "", h0)', RECURRENT)
    return with_weights(model, w=floats(8, 8))


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_loop_with_a_state_and_a_scan_output(count):
    check(recurrent_model(), {"m": np.int64(count), "x": floats(5, 3, 8), "h0": floats(3, 8)})


@pytest.mark.parametrize("count", [0, -3])
def test_a_loop_of_no_iterations(count):
    inputs = {"m": np.int64(count), "x": floats(5, 3, 8), "h0": floats(3, 8)}
    check(recurrent_model(), inputs, [inputs["h0"], floats(0, 3, 8)])


def test_a_body_is_optimised_and_compiled_once():
    assert "MatMul+Add+Tanh" in graph_text(recurrent_model())
    inputs = {"m": np.int64(5), "x": floats(5, 3, 8), "h0": floats(3, 8)}
    report = json.loads(command("bench", recurrent_model(), inputs, "--json").stdout)
    assert (report["compilations"], report["flops"]) == (1, 5 * 2 * 3 * 8 * 8)
    assert json.loads(command("verify", recurrent_model(), inputs, "--json").stdout)["agrees"]


def test_an_error_in_a_body_names_both_nodes():
    inputs = {"m": np.int64(6), "x": floats(5, 3, 8), "h0": floats(3, 8)}
    assert "Loop 'y': node 'row': the index is past the end" in refusal(recurrent_model(), inputs)


@pytest.mark.parametrize("n", [1, 3, 40])
def test_a_while_loop_whose_value_grows(n):
    body = """b (int64 i, bool c, float[?] v) => (bool d, float[?] w) {
        doubled = Add(v, v)
        w = Concat<axis = 0>(v, doubled)
        size = Size(w)
        most = Constant<value_int = 30>()
        d = Less(size, most)
    }"""
    model = loop_model("bool go, float[n] x", "float[?] y", 'y = Loop("", go, x)', body)
    check(model, {"go": np.bool_(True), "x": floats(n)})


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_carried_values_that_swap_places(count):
    body = """b (int64 i, bool c, float[?] p, float[?] q) => (bool c, float[?] q, float[?] p) {}"""
    node = 'y, z = Loop(m, "", a, b)'
    model = loop_model("int64 m, float[2] a, float[5] b", "float[?] y, float[?] z", node, body)
    a, b = floats(2), floats(5, seed=1)
    check(model, {"m": np.int64(count), "a": a, "b": b}, [b, a] if count % 2 else [a, b])


@pytest.mark.parametrize("count", [0, 1, 4])
def test_a_carried_scalar_that_becomes_a_matrix(count):
    body = """b (int64 i, bool c, float[] s) => (bool d, float[] t, float[] u) {
        d = Identity(c)  t = Add(s, x)  u = Neg(t)
    }"""
    inputs = "int64 m, float start, float[2, 3] x"
    model = loop_model(inputs, "float[] y, float[] z", 'y, z = Loop(m, "", start)', body)
    x, start = floats(2, 3), np.float32(1)
    sums = np.float32([start + x * (i + 1) for i in range(count)]).reshape(count, 2, 3)
    expected = [sums[-1] if count else np.asarray(start), -sums]
    check(model, {"m": np.int64(count), "start": start, "x": x}, expected)


def test_axes_that_change_with_each_iteration():
    body = """b (int64 i, bool c, float[] v) => (bool d, float[] w) {
        d = Identity(c)
        zero = Constant<value_ints = [0]>()
        axes = Unsqueeze(i, zero)
        sum = ReduceSum(v, axes)
        w = Sub(v, sum)
    }"""
    model = loop_model("int64 m, float[2, 3, 4] x", "float[] y", 'y = Loop(m, "", x)', body)
    check(model, {"m": np.int64(3), "x": floats(2, 3, 4)})


@pytest.mark.parametrize("n", [1, 2])
def test_a_rank_within_a_loop_is_decided_outside_it(n):
    """More iterations than could be inlined."""
    body = f"""b (int64 i, bool c, float[4] v) => (bool d, float[4] w) {{ {IS_ONE}
        d = Identity(c)
        t = If(is_one) <
            then_branch = a () => (float[] p) {{ p = Squeeze(x, zero) }},
            else_branch = e () => (float[] q) {{ q = Identity(x) }}>
        largest = ReduceMax<keepdims = 0>(t, zero)
        w = Max(v, largest)
    }}"""
    model = loop_model(
        "int64 m, float[n, 4] x, float[4] s", "float[4] y", 'y = Loop(m, "", s)', body
    )
    check(model, {"m": np.int64(2000), "x": floats(n, 4), "s": floats(4, seed=1)})


def test_nested_loops_with_a_count_from_the_outer_one():
    body = """b (int64 i, bool c, float[n] v) => (bool d, float[n] w, float[n] seen) {
        d = Identity(c)
        w = Loop(i, "", v) <body = inner (int64 j, bool e, float[n] p) => (bool f, float[n] q) {
            f = Identity(e)
            step = Cast<to = 1>(j)
            scaled = Mul(x, step)
            q = Add(p, scaled)
        }>
        seen = Identity(w)
    }"""
    model = loop_model("int64 m, float[n] x", "float[] y, float[] z", 'y, z = Loop(m, "", x)', body)
    check(model, {"m": np.int64(5), "x": floats(3)})


def test_each_iteration_draws_new_noise():
    body = """b (int64 i, bool c) => (bool d, float[4] r) {
        d = Identity(c)  r = RandomNormal<shape = [4]>()
    }"""
    model = loop_model("int64 m", "float[] y", 'y = Loop(m, "")', body)
    (noise,) = run(model, {"m": np.int64(50)})
    assert len(np.unique(noise)) == 200
    check(model, {"m": np.int64(50)}, [noise])


def test_scan_outputs_that_change_shape_are_refused():
    body = """b (int64 i, bool c, float[?] v) => (bool d, float[?] w, float[?] seen) {
        d = Identity(c)  w = Concat<axis = 0>(v, v)  seen = Identity(w)
    }"""
    model = loop_model("int64 m, float[1] x", "float[] y, float[] z", 'y, z = Loop(m, "", x)', body)
    message = refusal(model, {"m": np.int64(2), "x": floats(1)})
    assert "'y': tensor 1 is float32[4], which cannot be joined" in message


def test_a_loop_that_cannot_end_is_refused():
    body = "b (int64 i, bool c, float v) => (bool d, float w) { d = Identity(c)  w = Neg(v) }"
    model = loop_model("float x", "float y", 'y = Loop("", "", x)', body)
    assert "Loop 'y': its condition always holds" in refusal(model)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("b (int64 i, bool c) => (bool c, float x) {}", "has 2 inputs, but should have 3"),
        ("b (int64 i, bool c, float v) => (bool c) {}", "has 1 outputs, but must have at least 2"),
        ("b (int64 i, bool c, float v) => (float v, float v) {}", "condition must be bool"),
        ("b (int64 i, bool c, float v) => (bool c, int64 i) {}", "float32 and int64"),
        ("b (int64 i, bool c, float v) => (bool c, float y) {}", "has a cycle"),
        ("b (int64 i, bool c, float v) => (bool c, float u) {}", "nothing defines 'u'"),
    ],
)
def test_malformed_loops(body, words):
    message = refusal(loop_model("int64 m, float x", "float y", 'y = Loop(m, "", x)', body))
    assert "Loop 'y': " in message
    assert words in message


SCAN_BODY = """b (float[?] s, float[?] p, float[?] q) => (float[?] t, float[?] u, float[?] v) {
    product = Mul(p, q)  t = Add(s, product)  u = Identity(t)  v = Sub(p, s)
}"""


@pytest.mark.parametrize("length", [1, 4])
@pytest.mark.parametrize("opset", [9, 11, 21])
def test_scan_along_other_axes_and_backward(length, opset):
    last = 1 if opset == 9 else -1
    model = parse(
        f"""g (float[k] s0, float[t, k] a, float[k, t] b) => (float[] y, float[] z, float[] w) {{
        y, z, w = Scan(s0, a, b) <num_scan_inputs = 2, body = {SCAN_BODY},
            scan_input_axes = [0, {last}], scan_input_directions = [0, 1],
            scan_output_axes = [{last}, 0], scan_output_directions = [1, 0]>
        }}""",
        opset,
    )
    check(model, {"s0": floats(3), "a": floats(length, 3), "b": floats(3, length, seed=1)})


def test_a_scan_of_no_positions():
    model = parse(f"""g (float[k] s0, float[t, k] a) => (float[] y, float[] z, float[] w) {{
        y, z, w = Scan(s0, a, a) <num_scan_inputs = 2, body = {SCAN_BODY}>
    }}""")
    check(model, {"s0": floats(3), "a": floats(0, 3)}, [floats(3), floats(0, 3), floats(0, 3)])


@pytest.mark.parametrize("lengths", [None, [4, 2]])
def test_scan_of_opset_8(lengths):
    given, name = (", int64[n] lengths", "lengths") if lengths else ("", '""')
    model = parse(
        f"""g (float[n, 3] s0, float[n, t, 3] a, float[n, t, 3] b{given})
            => (float[] y, float[] z, float[] w) {{
        y, z, w = Scan({name}, s0, a, b)
            <num_scan_inputs = 2, directions = [0, 1], body = {SCAN_BODY}>
        }}""",
        8,
    )
    inputs = {"s0": floats(2, 3), "a": floats(2, 4, 3), "b": floats(2, 4, 3, seed=1)}
    check(model, inputs | ({"lengths": np.int64(lengths)} if lengths else {}))


def test_loops_that_would_take_for_ever_to_compile():
    """Each body is built twice, since its carried value grows."""
    body = "b (int64 i, bool c, float[?] v) => (bool c, float[?] x) {}"
    for n in range(26):
        body = f"""b (int64 i{n}, bool c{n}, float[?] v{n}) => (bool c{n}, float[?] w{n}) {{
            t{n} = Loop(m, "", x) <body = {body}>  w{n} = Concat<axis = 0>(v{n}, t{n})
        }}"""
    model = loop_model("int64 m, float[1] x", "float[?] y", 'y = Loop(m, "", x)', body)
    assert "expands to more than 2097152 nodes" in refusal(model)


def nested_branches(depth):
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y0"])], "g", [], [float_port("y0")])
    for level in range(1, depth + 1):
        same = helper.make_node("Identity", ["x"], [f"z{level}"])
        other = helper.make_graph([same], "g", [], [float_port(f"z{level}")])
        node = helper.make_node("If", ["c"], [f"y{level}"], then_branch=graph, else_branch=other)
        graph = helper.make_graph([node], "g", [], [float_port(f"y{level}")])
    graph.input.extend(
        [helper.make_tensor_value_info("c", TensorProto.BOOL, []), float_port("x", [2])]
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])


def test_branches_nest_as_deep_as_protobuf_writes():
    check(nested_branches(25), {"c": True, "x": floats(2)}, [-floats(2)])


@pytest.mark.parametrize("values", [[0.2, 0.1], [1.5, 0.3]])
def test_axes_computed_from_floats(values):
    model = parse("""g (float[n, 4] x, float[2] f) => (float[] y) {
        largest = ReduceMax(f)
        axes = Cast<to = 7>(largest)
        y = ReduceSum<keepdims = 0>(x, axes)
    }""")
    check(model, {"x": floats(3, 4), "f": np.float32(values)})


def test_a_shape_whose_length_depends_on_data():
    model = parse("""g (float[12] x, int64[4] sizes, bool[4] kept) => (float[] y) {
        shape = Compress(sizes, kept)
        y = Reshape(x, shape)
    }""")
    for kept in ([1, 1, 0, 0], [1, 0, 1, 1]):
        check(model, {"x": floats(12), "sizes": np.int64([3, 4, 2, -1]), "kept": np.bool_(kept)})
