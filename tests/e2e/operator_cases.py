"""Builds small models, and compares `linnet run` with ONNX Runtime on both devices."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support import reference_session, run_model

DEVICES = ["reference", "cpu"]
WITH_EMPTY = (0, 1, 2, 7)


def assert_same(actual, expected, rtol, atol):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    # The references round every step to 16 bits, where Linnet rounds only each node's result.
    step = {"float16": 2**-9, "bfloat16": 2**-6}.get(expected.dtype.name, 0)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_allclose(actual, expected, rtol=max(rtol, step), atol=max(atol, step / 4))


class Case:
    """A model in the making. An input's sizes are numbers, or "n", which varies between runs."""

    def __init__(self, opset=21):
        self.opset = opset
        self.random = np.random.default_rng(0)
        self.inputs, self.makers, self.nodes, self.constants = [], {}, [], []
        self.floats = set()  # outputs whose type ONNX Runtime cannot infer

    def input(self, *shape, dtype=np.float32, make=None):
        """`make` gives the elements for a value of n; they are random without it."""

        def draw(n):
            sizes = [n if size == "n" else size for size in shape]
            return self.random.uniform(-4, 4, sizes) + (4 if np.dtype(dtype).kind == "u" else 0)

        name = f"x{len(self.inputs)}"
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, code, shape))
        self.makers[name] = lambda n: np.asarray((make or draw)(n)).astype(dtype)
        return name

    def weights(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def given(self, value, dtype=np.int64):
        """An input that always has these elements, which Linnet cannot know when it compiles."""
        return self.input(*np.shape(value), dtype=dtype, make=lambda _: value)

    def name_of(self, operand):
        if operand is None:
            return ""
        if isinstance(operand, str):
            return operand
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def __call__(self, op, *operands, outputs=1, **attributes):
        """Adds a node. An operand is a name, None to leave it out, or a constant's elements."""
        names = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
        domain, _, op = op.rpartition(".")
        operands = map(self.name_of, operands)
        self.nodes.append(
            helper.make_node(op, operands, names, domain=domain or None, **attributes)
        )
        return names[0] if outputs == 1 else names

    def model(self, outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        for result in results:
            if result.name in self.floats:
                result.type.tensor_type.elem_type = TensorProto.FLOAT
        graph = helper.make_graph(self.nodes, "case", self.inputs, results, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def inputs_for(self, n):
        return {name: make(n) for name, make in self.makers.items()}

    def check(self, outputs, lengths=(1, 2, 7), oracle=reference_session):
        """`oracle` may be onnx's ReferenceEvaluator, for what ONNX Runtime does not run."""
        model = self.model(outputs)
        session = oracle(model)
        for n in lengths:
            inputs = self.inputs_for(n)
            expected = session.run(None, inputs)
            for device in DEVICES:
                actual = run_model(model, inputs, "--device", device)
                for name, ours, theirs in zip(outputs, actual, expected, strict=True):
                    try:
                        assert_same(ours, theirs, rtol=1e-4, atol=2e-5)
                    except AssertionError as error:
                        node = next(node for node in self.nodes if name in node.output)
                        error.add_note(f"n = {n} on {device}: {helper.printable_node(node)}")
                        raise
