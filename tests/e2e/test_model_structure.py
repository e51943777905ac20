"""Functions, sparse tensors, inputs that bend their declaration, and the limits of size."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from structures import check, command, floats, parse, refusal, run, with_weights
from support import linnet, linnet_json, run_model

X = floats(2, 3, 4)


def function(text, opset=18, overload=""):
    imports = f'opset_import: ["" : {opset}, "local" : 1]'
    return f'<domain: "local", overload: "{overload}", {imports}> {text}'


def test_attribute_references_defaults_and_nested_calls():
    model = parse(
        """g (float[n, 3, 4] x) => (float[] y, float[] z, float[] w) {
            y = local.Outer<slope = 0.5>(x)
            z = local.Outer(x)
            w = local.Leak(x)
        }"""
        + function("""Outer <slope: float = 0.25> (a) => (b) {
            t = local.Leak<k: float = @slope>(a)  b = Neg(t)
        }""")
        + function("Leak <k> (a) => (b) { b = LeakyRelu<alpha: float = @k>(a) }")
    )
    leak = [np.where(X < 0, X * np.float32(slope), X) for slope in (0.5, 0.25, 0.01)]
    check(model, {"x": X}, [-leak[0], -leak[1], leak[2]])


def test_overloads_and_a_function_with_its_own_opset():
    model = parse(
        "g (float[n, 3, 4] x) => (float[] y, float[] z) { y = local.F:old(x)  z = local.F:new(x) }"
        + function("F (a) => (b) { b = Softmax<axis = 1>(a) }", 11, "old")
        + function("F (a) => (b) { b = Softmax<axis = 1>(a) }", 18, "new")
    )
    e = np.exp(X)
    check(model, {"x": X}, [e / e.sum((1, 2), keepdims=True), e / e.sum(1, keepdims=True)])


def test_inputs_and_outputs_that_a_caller_leaves_out():
    model = parse(
        """g (float[n, 3, 4] x, float t) => (float[] y, float[] z) {
            y = local.F(x, t)
            "", z = local.F(x, "", t)
        }"""
        + function("F (a, low, high) => (b, c) { b = Clip(a, low, high)  c = Neg(b) }")
    )
    t = np.float32(0.1)
    check(model, {"x": X, "t": t}, [np.maximum(X, t), -np.minimum(X, t)])


def test_a_function_holding_a_subgraph():
    model = parse(
        "g (float[n, 3, 4] x, int64 m) => (float[] y) { y = local.Repeat<k = 0.5>(x, m) }"
        + function("""Repeat <k> (a, count) => (b) {
            b = Loop(count, "", a) <body = s (int64 i, bool c, float[] v) => (bool d, float[] w) {
                d = Identity(c)  t = Elu<alpha: float = @k>(v)  w = Add(t, a)
            }>
        }""")
    )
    check(model, {"x": X, "m": np.int64(3)})
    counts = json.loads(command("inspect", model, {}, "--json").stdout)["operators"]
    assert set(counts) == {"Loop", "Identity", "Elu", "Add"}


def test_a_graph_passed_to_a_function_sees_its_caller():
    model = parse(
        """g (bool c, float[2, 3, 4] x) => (float[] y) {
            a = Exp(x)
            y = local.Unless(c, x) <otherwise = s () => (float[] r) { r = Neg(a) }>
        }"""
        + function("""Unless <otherwise> (test, a) => (b) {
            b = If(test) <then_branch = t () => (float[] p) { p = Identity(a) },
                          else_branch: graph = @otherwise>
        }""")
    )
    check(model, {"c": True, "x": X}, [X])
    check(model, {"c": False, "x": X}, [-np.exp(X)])


def chain_of_functions(depth, calls):
    """Function i calls function i - 1 `calls` times."""
    text = f"g (float[2] x) => (float[2] y) {{ y = local.F{depth}(x) }}"
    text += function("F0 (v0) => (v1) { v1 = Neg(v0) }")
    for level in range(1, depth + 1):
        nodes = " ".join(f"v{i + 1} = local.F{level - 1}(v{i})" for i in range(calls))
        text += function(f"F{level} (v0) => (v{calls}) {{ {nodes} }}")
    return parse(text)


def test_calls_are_counted_as_they_expand():
    model = chain_of_functions(5, 3)
    check(model, {"x": floats(2)}, [-floats(2)])
    assert json.loads(command("inspect", model, {}, "--json").stdout)["operators"] == {"Neg": 3**5}


def test_the_limits_of_functions():
    check(chain_of_functions(63, 1), {"x": floats(2)}, [-floats(2)])
    assert "nest more than 64 deep" in refusal(chain_of_functions(64, 1))
    assert "nest more than 64 deep" in refusal(chain_of_functions(5000, 1))
    assert "expands to more than 2097152 nodes" in refusal(chain_of_functions(60, 2))


def test_recursion_is_refused():
    model = parse(
        "g (float[2] x) => (float[2] y) { y = local.A(x) }"
        + function("A (a) => (b) { b = local.B(a) }")
        + function("B (a) => (b) { b = local.A(a) }")
    )
    assert "the function 'A' calls itself" in refusal(model)


def test_unsupported_operators_are_found_in_functions_that_are_called():
    model = parse(
        "g (float[2] x) => (float[2] y) { y = local.A(x) }"
        + function("A (a) => (b) { t = Zap(a)  b = local.Missing(t) }")
        + function("Unused (a) => (b) { b = Blip(a) }")
    )
    assert refusal(model).endswith("does not support: Zap, local.Missing")
    shown = json.loads(command("inspect", model, {}, "--json").stdout)
    assert shown["unsupported_operators"] == ["Zap", "local.Missing"]


def sparse(indices):
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors(indices):
    model = parse("g (float[2, 3] x) => (float[2, 3] y) { y = Sum(x, w, c) }")
    model.graph.sparse_initializer.append(sparse(indices))
    model.graph.node.insert(
        0, helper.make_node("Constant", [], ["c"], sparse_value=sparse(indices))
    )
    check(model, {"x": floats(2, 3)}, [floats(2, 3) + np.float32([[0, 10, 0], [0, 0, 14]])])


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 1], [0, 3]], [1], [[0], [1]]])
def test_bad_sparse_indices(indices):
    model = parse("g (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    model.graph.sparse_initializer.append(sparse(indices))
    assert "initializer 'w': the sparse ind" in refusal(model)


def test_sizes_of_one_name_may_differ():
    model = parse("g (float[n, n] a, float[n, k] b) => (float[] y) { y = MatMul(a, b) }")
    check(model, {"a": floats(2, 3), "b": floats(3, 4)})
    assert "MatMul 'y'" in refusal(model, {"a": floats(2, 3), "b": floats(2, 4)})


def test_an_input_overrides_its_initializer():
    model = parse("g (float[k, 4] w, float[n, 4] x) => (float[] y) { y = Concat<axis = 0>(w, x) }")
    with_weights(model, w=floats(1, 4))
    check(model, {"x": floats(2, 4)})
    check(model, {"x": floats(2, 4), "w": floats(3, 4, seed=1)})
    assert "the input 'w' must be" in refusal(model, {"x": floats(2, 4), "w": floats(3, 5)})


def test_a_fused_value_that_is_also_an_output():
    model = parse("""g (float[n, 4] x) => (float[] product, float[] mean, float[] y) {
        product = MatMul(x, w)
        active = Relu(product)
        axes = Constant<value_ints = [-1]>()
        mean = ReduceMean(active, axes)
        centred = Sub(active, mean)
        square = Mul(centred, centred)
        variance = ReduceMean(square, axes)
        shifted = Add(variance, epsilon)
        deviation = Sqrt(shifted)
        y = Div(centred, deviation)
    }""")
    with_weights(model, w=floats(4, 40), epsilon=np.array(1e-5, np.float32))
    check(model, {"x": floats(3, 4)})


def test_a_fused_value_that_a_branch_also_reads():
    model = parse("""g (bool c, float[n, 4] x) => (float[] y, float[] z) {
        product = MatMul(x, w)
        y = Relu(product)
        z = If(c) <then_branch = a () => (float[] p) { p = Neg(product) },
                   else_branch = b () => (float[] q) { q = MatMul(x, w) }>
    }""")
    with_weights(model, w=floats(4, 40))
    for c in (True, False):
        check(model, {"c": np.bool_(c), "x": floats(3, 4)})


SMALL_MACHINE = {"LINNET_MEMORY_MB": 200}


def filled(shape):
    model = parse(f"g (int64[{len(shape)}] s) => (float[] y) {{ y = ConstantOfShape(s) }}")
    return model, {"s": np.int64(shape)}


def test_sizes_that_overflow():
    assert "'y': the shape [4294967296, 4294967296] has more" in refusal(*filled([2**32, 2**32]))
    assert "'y': " in refusal(*filled([2**62, 2**62, 4]))


def test_a_tensor_beyond_the_memory():
    assert "'y': there is not enough memory for" in refusal(*filled([2**39]))
    assert "a limit of 200 MB" in refusal(*filled([2**26]), env=SMALL_MACHINE)
    assert run(*filled([2**24]), env=SMALL_MACHINE)[0].shape == (2**24,)
    assert "LINNET_MEMORY_MB must be" in refusal(*filled([2**24]), env={"LINNET_MEMORY_MB": "1G"})


def test_tensors_that_together_exceed_the_memory():
    model = parse("""g (int64[1] s) => (float[] a, float[] b, float[] c, float[] d) {
        a = ConstantOfShape(s)  b = Add(a, one)  c = Add(b, one)  d = Add(c, one)
    }""")
    with_weights(model, one=np.float32([1]))
    message = refusal(model, {"s": np.int64([2**24])}, env=SMALL_MACHINE)
    assert "': there is not enough memory for" in message


@pytest.mark.parametrize("size", [1, 1000])
def test_scan_outputs_that_grow_without_bound(size):
    model = parse("""g (bool go, float[n] x) => (float[] y) {
        y = Loop("", go) <body = b (int64 i, bool c) => (bool d, float[n] t) {
            d = Identity(go)  t = Neg(x)
        }>
    }""")
    message = refusal(model, {"go": True, "x": floats(size)}, env=SMALL_MACHINE)
    assert "Loop 'y': " in message
    assert "there is not enough memory" in message


def test_folding_does_not_double_a_constant_for_ever():
    nodes = " ".join(f"v{i + 1} = Concat<axis = 0>(v{i}, v{i})" for i in range(36))
    model = parse(f"g () => (int64 y) <uint8[1] v0 = {{1}}> {{ {nodes}  y = Size(v36) }}")
    assert run(model, {}, env={"LINNET_MEMORY_MB": 300})[0] == 2**36


def test_folding_frees_what_it_has_used():
    """Each of the 40 constants takes 8 MB."""
    nodes = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(40))
    model = parse(f"g (int64 i) => (float y) {{ {nodes}  y = Gather(v40, i) }}")
    with_weights(model, v0=np.arange(2**21, dtype=np.float32))
    assert run(model, {"i": np.int64(12345)}, env=SMALL_MACHINE)[0] == 12345


def test_external_data_of_more_than_four_gigabytes(tmp_path):
    """The file has holes, so it takes no room on the disk."""
    rows, columns = 2**20 + 5, 2**10
    table = TensorProto(name="table", data_type=TensorProto.FLOAT, dims=[rows, columns])
    bias = TensorProto(name="bias", data_type=TensorProto.FLOAT, dims=[columns])
    for tensor, offset in [(table, 0), (bias, 4 * rows * columns)]:
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
        tensor.external_data.add(key="offset", value=str(offset))
    tail = floats(2, columns)
    with open(tmp_path / "weights", "wb") as file:
        file.seek(4 * (rows - 1) * columns)
        file.write(tail.tobytes())

    model = parse("g (int64[n] ids) => (float[] y) { t = Gather(table, ids)  y = Add(t, bias) }")
    model.graph.initializer.extend([table, bias])
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    (y,) = run_model(tmp_path / "m.onnx", {"ids": np.int64([3, rows - 1])}, env=SMALL_MACHINE)
    np.testing.assert_array_equal(y, [tail[1], tail[0] + tail[1]])
    assert linnet_json("inspect", tmp_path / "m.onnx")["parameters"] == (rows + 1) * columns


def test_subgraphs_nested_past_the_limit(tmp_path):
    """Written byte by byte, since protobuf's own writers refuse such depths."""

    def field(number, content):
        size, prefix = len(content), b""
        while size > 127:
            size, prefix = size >> 7, prefix + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + prefix + bytes([size]) + content

    graph = b""
    for _ in range(3000):
        attribute = field(1, b"then_branch") + field(6, graph)
        graph = field(1, field(2, b"y") + field(4, b"If") + field(5, attribute))
    header = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 18)])
    (tmp_path / "m.onnx").write_bytes(header.SerializeToString() + field(7, graph))
    for name in ("run", "inspect"):
        message = linnet(name, tmp_path / "m.onnx", status=1).stderr
        assert "If 'y': subgraphs and functions nest more than 64 deep" in message
