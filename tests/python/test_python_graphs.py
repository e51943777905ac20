"""Building graphs, and custom operators."""

import gc
import weakref

import numpy as np
import pytest

import linnet
from python_support import parsed

RNG = np.random.default_rng(0)
X, W = RNG.standard_normal((5, 4), np.float32), RNG.standard_normal((4, 3), np.float32)


@linnet.operator("com.example", "Scale", pure=True)
def scale(x, offset=None, *, factor: float = 2, times: int):
    return x * factor**times + (0 if offset is None else offset)


def types_of_moments(x, *, orders):
    return [linnet.TensorType("float64", [x.shape[0], len(orders)]), ("int64", [])]


@linnet.operator("com.example", outputs=2, types=types_of_moments)
def moments(x, *, orders=(1, 2)):
    return np.stack([np.mean(np.float64(x) ** order, 1) for order in orders], 1), x.size


def test_arithmetic_and_nodes():
    graph = linnet.Graph()
    x = graph.input("x", np.float32, ["rows", 4])
    y = graph.node("LeakyRelu", (1 - x) @ W / 2 + np.float32([1, 2, 3]) * (-x @ W), alpha=0.25)
    assert (y.dtype, y.shape) == ("float32", ("rows", 3))
    best, where = graph.node_outputs("TopK", 2, y**2, [1])
    graph.output("best", best)
    graph.output("where", graph.node("Cast", where, to=np.uint8))
    assert "MatMul" in graph.explain()

    sums = (1 - X) @ W / 2 + np.float32([1, 2, 3]) * (-X @ W)
    expected = np.where(sums < 0, sums / 4, sums) ** 2
    best, where = graph.compile()(X)
    np.testing.assert_allclose(best[:, 0], expected.max(1), rtol=1e-5)
    np.testing.assert_array_equal(where[:, 0], np.uint8(expected.argmax(1)), strict=True)


def test_branches():
    graph = linnet.Graph()
    x, flag = graph.input("x", "float32", [None, 4]), graph.input("flag", bool, [])
    branches = {}
    for name, factor in (("then_branch", 2), ("else_branch", -1)):
        branch = branches[name] = linnet.Graph(name)
        branch.output("y", branch.capture(x) * factor)
    graph.output("y", graph.node("If", flag, **branches))
    model = graph.compile()
    np.testing.assert_array_equal([model(X, True), model(X, False)], [X * 2, -X])


def test_a_bad_step_is_refused_and_changes_nothing():
    graph = linnet.Graph()
    x = graph.input("x", "float32", [5, 4])
    for error, message, step in [
        (linnet.UnsupportedError, "Rellu", lambda: graph.node("Rellu", x)),
        (linnet.InvalidArgumentError, "MatMul", lambda: x @ x),
        (
            linnet.InvalidArgumentError,
            "attribute 'axis'",
            lambda: graph.node("Softmax", x, axis={}),
        ),
        (
            linnet.InvalidArgumentError,
            "no value of this graph",
            lambda: linnet.Graph().output("y", x),
        ),
        (linnet.InvalidArgumentError, "not an element type", lambda: graph.input("z", "real", [])),
    ]:
        with pytest.raises(error, match=message):
            step()
    graph.output("y", graph.node("LeakyRelu", x, alpha=2))
    np.testing.assert_array_equal(graph.compile()(X), np.where(X < 0, X * 2, X))


def test_a_custom_operator_in_a_file():
    proto = parsed("""(float[n, 4] x) => (float[n, 4] y) {
      doubled = com.example.Scale<times = 1>(x)
      y = com.example.Scale<times = 2, factor = 0.5>(doubled, x)
    }""")
    np.testing.assert_allclose(linnet.load(proto, operators=[scale])(X), X * 1.5, rtol=1e-6)
    del proto.graph.node[0].attribute[:]
    with pytest.raises(linnet.Error, match="times"):
        linnet.load(proto, operators=[scale])


def test_a_custom_operator_with_types_of_its_own():
    graph = linnet.Graph(operators=[moments])
    x = graph.input("x", "float32", ["rows", 4])
    table, count = graph.node_outputs(moments, 2, x, orders=[1, 2, 3])
    assert (table.dtype, table.shape, count.shape) == ("float64", ("rows", 3), ())
    graph.output("table", table)
    graph.output("count", count)
    table, count = graph.compile()(X)
    np.testing.assert_array_equal(table, moments(X, orders=[1, 2, 3])[0])
    assert count == 20


def model_of(function):
    """Nothing but the model keeps the operator."""
    operator = linnet.operator("com.example", "Own")(function)
    graph = linnet.Graph(operators=[operator])
    graph.output("y", graph.node(operator, graph.input("x", "float32", [5, 4])))
    return graph.compile()


def test_an_operator_may_keep_its_input_and_run_a_model():
    kept, inner = [], model_of(lambda x: -x)

    def keep(x):
        kept.append(x)
        return inner(x)

    model = model_of(keep)
    gc.collect()
    np.testing.assert_array_equal([model(X), model(X * 2)], [-X, -X * 2])
    del model
    np.testing.assert_array_equal(kept, [X, X * 2])


def test_a_model_in_a_cycle_is_collected():
    class Owner:
        def work(self, x):
            return x

    owner = Owner()
    owner.model, gone = model_of(owner.work), weakref.ref(owner)
    del owner
    gc.collect()
    assert gone() is None


def test_an_operators_exception_comes_through():
    def picky(x):
        if x[0, 0] == 0:
            raise KeyError("zero")
        return x

    model = model_of(picky)
    with pytest.raises(KeyError, match="zero"):
        model(X * 0)
    np.testing.assert_array_equal(model(X), X)
    with pytest.raises(ValueError, match=r"output 0 of Own is float32\[4\], not float32\[5, 4\]"):
        model_of(lambda x: x[0])(X)
