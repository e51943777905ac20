"""Graphs built through the C API, and custom operators, against ONNX's tests and ONNX Runtime."""

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper, parser

import capi
from bench import node_cases
from bench.node_cases import Verdict
from graph_support import VARIES, Attribute, Callback, Definition, Scope, array_of
from operator_cases import DEVICES, assert_same
from support import reference_session
from test_conformance import excuse


def holds_only_tensors(graph):
    """Inputs of other kinds, and attributes that state a type, cannot be built."""
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    return (
        all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output])
        and all(attribute.type != AttributeProto.TYPE_PROTO for attribute in attributes)
        and all(holds_only_tensors(one.g) for one in attributes if one.HasField("g"))
    )


def with_typed_outputs(model):
    """Many tests give axes as inputs, and so must state their outputs' types."""
    for port in model.graph.output:
        to = port.type.tensor_type.elem_type
        model.graph.node.append(helper.make_node("Cast", [port.name], [f"{port.name}!"], to=to))
        port.name += "!"
    return model


def build(scope, model):
    try:
        return scope.build(model, "cpu")
    except capi.Error as error:
        if "state it with a final Cast" not in str(error):
            raise
    return scope.build(with_typed_outputs(model), "cpu")


def can_be_built(graph):
    types = [port.type.tensor_type.elem_type for port in graph.output]
    return holds_only_tensors(graph) and TensorProto.STRING not in types


def one_for_each_operator(cases):
    kept = [case for case in cases if "_expanded" not in case.name]
    return list({tuple(case.operators): case for case in kept}.values())


@pytest.mark.parametrize(
    ("choose", "least"),
    [(one_for_each_operator, 170), pytest.param(list, 1900, marks=pytest.mark.full)],
)
def test_onnxs_node_tests_built_node_by_node(choose, least):
    missed, built = [], 0
    for case in choose([case for case in node_cases.all_cases() if not excuse(case.name)]):
        model = case.model()
        if not can_be_built(model.graph):
            continue
        built += 1
        try:
            with Scope() as scope:
                outputs = scope.run(build(scope, model), case.inputs())
        except capi.Error as error:
            missed.append(f"{case.name}: {error}")
            continue
        outcome = node_cases.judge(case, outputs, case.expected())
        if outcome.verdict != Verdict.PASSED:
            missed.append(f"{case.name}: {outcome.detail}")
    assert missed == []
    assert built > least


def swish_compute(call):
    x = call.inputs[0].numpy()
    call.outputs[0].numpy()[...] = x / (1 + np.exp(-call.attributes[0].real * x))


def above_infer(call):
    """The rows whose first element exceeds an optional threshold, and their numbers."""
    count = np.count_nonzero(rows_above(call)) if call.is_run else VARIES
    call.outputs[0].set(np.float32, [count, call.inputs[0].shape[1]])
    call.outputs[1].set(np.int64, [count])


def rows_above(call):
    return call.inputs[0].numpy()[:, 0] > (call.inputs[1].numpy() if call.input_count > 1 else 0)


def above_compute(call):
    call.outputs[0].numpy()[...] = call.inputs[0].numpy()[rows_above(call)]
    call.outputs[1].numpy()[...] = np.flatnonzero(rows_above(call))


def callback(function):
    def call_it(call, _user):
        function(call.contents)
        return capi.OK

    return Callback(call_it)


DEFINITIONS = [
    Definition(
        domain=b"my",
        name=b"Swish",
        **dict.fromkeys(["min_inputs", "max_inputs", "min_outputs", "max_outputs"], 1),
        attributes=array_of(Attribute, [Attribute(b"beta", 2, real=1)]),
        attribute_count=1,
        compute=callback(swish_compute),
    ),
    Definition(
        domain=b"my",
        name=b"Above",
        min_inputs=1,
        **dict.fromkeys(["max_inputs", "min_outputs", "max_outputs"], 2),
        infer=callback(above_infer),
        compute=callback(above_compute),
    ),
]

HEADER = '<ir_version: 10, opset_import: ["" : 21, "my" : 1]>'

MODEL = """
main (float[n, 3] x, int64 steps) => (float[?, 3] y, int64[?] rows, float[?, 3] positive)
    <float[3, 3] w = {0.5, -1, 0.25, 2, 0.125, -0.5, 1, 1, -2}, float limit = {0.3}> {
  product = MatMul(x, w)
  smooth = my.Swish<beta = 1.7>(product)
  chosen, rows = my.Above(smooth, limit)
  positive, unused = my.Above(x)
  y = Loop(steps, "", chosen) <body = step (int64 i, bool going, float[m, 3] state)
      => (bool again, float[m, 3] next) {
    again = Identity(going)
    mixed = MatMul(state, w)
    next = my.Swish(mixed)
  }>
}
"""

# The same operators, for ONNX Runtime.
FUNCTIONS = """
<domain: "my", opset_import: ["" : 21]>
Swish <beta: float = 1.0> (x) => (y) {
  factor = Constant<value_float: float = @beta>()
  scaled = Mul(x, factor)
  gate = Sigmoid(scaled)
  y = Mul(x, gate)
}
<domain: "my", opset_import: ["" : 21]>
Above (x, limit) => (y, rows) {
  zero = Constant<value_int = 0>()
  first = Gather<axis = 1>(x, zero)
  mask = Greater(first, limit)
  y = Compress<axis = 0>(x, mask)
  found = NonZero(mask)
  rows = Gather(found, zero)
}
"""


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("make", [Scope.load, Scope.build])
def test_custom_operators_agree_with_their_formulas(make, device):
    spelled_out = MODEL.replace("my.Above(x)", "my.Above(x, zero)").replace(
        "float limit", "float zero = {0}, float limit"
    )
    oracle = reference_session(parser.parse_model(HEADER + spelled_out + FUNCTIONS))
    random = np.random.default_rng(0)
    with Scope() as scope:
        scope.operators = scope.make("operators", "linnet_operators_create")
        for definition in DEFINITIONS:
            capi.call("linnet_operators_add", scope.operators, definition)
        model = make(scope, parser.parse_model(HEADER + MODEL), device)
        for rows, steps in [(9, 2), (1, 0), (200, 3), (4, 1)]:
            inputs = {
                "x": random.normal(size=(rows, 3)).astype(np.float32),
                "steps": np.array(steps),
            }
            for ours, theirs in zip(
                scope.run(model, inputs), oracle.run(None, inputs), strict=True
            ):
                assert_same(ours, theirs, rtol=1e-4, atol=1e-5)


def test_a_file_names_the_operators_that_are_not_registered():
    with Scope() as scope, pytest.raises(capi.Error, match=r"not support: my\.Above, my\.Swish"):
        scope.load(parser.parse_model(HEADER + MODEL), "cpu")
