"""Graphs of about a given number of nodes, in the shapes that make a careless pass quadratic."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 8
IMAGE = [1, WIDTH, 8, 8]
ROWS = [4, WIDTH]


class _Draft:
    def __init__(self, shape: list[int]) -> None:
        self.shape = shape
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def weight(self, *shape: int) -> str:
        values = self.random.normal(0, 0.1, shape).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def model(self, output: str) -> onnx.ModelProto:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)
        y = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "growth", [x], [y], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])


def pointwise_chain(nodes: int) -> onnx.ModelProto:
    draft, x = _Draft(ROWS), "x"
    for _ in range(math.ceil(nodes / 2)):
        x = draft.add("Tanh", draft.add("Add", x, draft.weight(WIDTH)))
    return draft.model(x)


def residual_convolutions(nodes: int) -> onnx.ModelProto:
    draft, x = _Draft(IMAGE), "x"
    for _ in range(math.ceil(nodes / 3)):
        filtered = draft.add("Conv", x, draft.weight(WIDTH, WIDTH, 3, 3), pads=[1] * 4)
        x = draft.add("Relu", draft.add("Add", filtered, x))
    return draft.model(x)


def attention_layers(nodes: int) -> onnx.ModelProto:
    draft, x = _Draft(ROWS), "x"
    while len(draft.nodes) < nodes:
        normal = draft.add("LayerNormalization", x, draft.weight(WIDTH))
        query, key, value = (draft.add("MatMul", normal, draft.weight(WIDTH, WIDTH)) for _ in "qkv")
        scores = draft.add("Softmax", draft.add("MatMul", query, draft.add("Transpose", key)))
        x = draft.add("Add", x, draft.add("MatMul", scores, value))
    return draft.model(x)


def parallel_branches(nodes: int) -> onnx.ModelProto:
    """All read one value, and all their results are alive at once."""
    draft = _Draft(ROWS)
    branches = [
        draft.add("Relu", draft.add("MatMul", "x", draft.weight(WIDTH, WIDTH)))
        for _ in range(math.ceil(nodes / 2))
    ]
    return draft.model(draft.add("Concat", *branches, axis=0))


GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    "a pointwise chain": pointwise_chain,
    "residual convolutions": residual_convolutions,
    "attention layers": attention_layers,
    "parallel branches": parallel_branches,
}
