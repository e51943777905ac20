"""RNN, GRU, LSTM and the layers of linear attention, with symbolic sizes."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from operator_cases import DEVICES, Case
from support import run_model

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
HIDDEN = 19


def layer(c, op, x, lengths=None, *, states=True, peepholes=False, direction="forward", **more):
    """The outputs of a layer over `x`, which has a batch of 3 and 5 features."""
    count = 2 if direction == "bidirectional" else 1
    width = GATES[op] * HIDDEN
    shapes = [(count, width, 5), (count, width, HIDDEN)]
    operands = [*(c.weights(*shape) / 4 for shape in shapes), None, lengths]
    parts = 2 if op == "LSTM" else 1
    if states:
        operands[2] = c.weights(count, 2 * width) / 2
        shape = (3, count, HIDDEN) if more.get("layout") else (count, 3, HIDDEN)
        operands += [c.input(*shape) for _ in range(parts)]
    if peepholes:
        operands.append(c.weights(count, 3 * HIDDEN))
    return c(op, x, *operands, outputs=1 + parts, hidden_size=HIDDEN, direction=direction, **more)


@pytest.mark.parametrize("opset", [7, 22])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_directions_and_lengths(direction, opset):
    c = Case(opset)
    x = c.input("n", 3, 5)
    lengths = c.input(3, dtype=np.int32, make=lambda n: [n // 2, n, 1])
    outputs = []
    for op, more in [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {})]:
        outputs += layer(c, op, x, direction=direction, **more)
        outputs += layer(c, op, x, lengths, direction=direction, **more)
        outputs += layer(c, op, x, direction=direction, states=False, **more)
    c.check(outputs)


def test_rare_settings():
    c = Case()
    x = c.input("n", 3, 5)
    activations = ["HardSigmoid", "LeakyRelu", "Softsign", "Sigmoid", "ScaledTanh", "Affine"]
    parameters = {"activation_alpha": [0.3, 0.1, 0.9, 0.5], "activation_beta": [0.4, 0.7, 0.1]}
    c.check(
        [
            *layer(c, "LSTM", x, peepholes=True, direction="bidirectional"),
            *layer(c, "LSTM", x, input_forget=1),
            *layer(c, "LSTM", x, direction="bidirectional", activations=activations, **parameters),
            *layer(c, "GRU", x, activations=["Sigmoid", "Elu"], activation_alpha=[0.5]),
            *layer(c, "RNN", x, activations=["Relu", "Softplus"], direction="bidirectional"),
            *(name for op in GATES for name in layer(c, op, x, clip=0.8)),
        ]
    )


@pytest.mark.parametrize("op", GATES)
def test_the_batch_may_come_first(op):
    c = Case()
    c.check(
        layer(c, op, c.input(3, "n", 5), layout=1, direction="bidirectional"),
        oracle=ReferenceEvaluator,
    )


def test_layers_that_carry_state():
    c = Case(29)
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    keys, decay, rate = (c("Div", c.input(2, "n", size), np.float32(9)) for size in (6, 2, 1))
    operands = [c.input(2, "n", 12), keys, c.input(2, "n", 10), c.input(2, 2, 3, 5), decay, rate]
    filtering = [c.input(2, 4, "n"), c.weights(4, 1, 3), c.weights(4)]
    c.check(
        [
            *c("LinearAttention", *operands, outputs=3, **heads),
            *c("LinearAttention", *operands[:3], outputs=2, update_rule="linear", **heads),
            *c("CausalConvWithState", *filtering, outputs=2, activation="silu"),
            *c("CausalConvWithState", *filtering, c.input(2, 4, 4), outputs=2, dilation=2),
        ],
        (0, 1, 2, 7),
        oracle=ReferenceEvaluator,
    )


@pytest.mark.parametrize("device", DEVICES)
def test_an_empty_sequence_keeps_the_state(device):
    c = Case()
    model = c.model(layer(c, "LSTM", c.input("n", 3, 5)))
    inputs = c.inputs_for(0)
    history, *states = run_model(model, inputs, "--device", device)
    assert history.shape == (0, 1, 3, HIDDEN)
    np.testing.assert_array_equal(states, list(inputs.values())[1:])
