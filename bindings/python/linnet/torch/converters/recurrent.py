"""Whole LSTM, GRU and RNN stacks, so that their length may vary."""

import functools
from typing import Any

import torch

from linnet.graph import Value
from linnet.torch.builder import Builder, converts, require

# Where each of ONNX's gates is among PyTorch's.
_GATES = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2], "RNN": [0]}


def _stacked(op: str, parameters: list[torch.Tensor]) -> torch.Tensor:
    """One for each direction, with the gates in ONNX's order."""
    gates = [one.unflatten(0, (len(_GATES[op]), -1))[_GATES[op]] for one in parameters]
    return torch.stack([one.flatten(0, 1) for one in gates])


def _layer(
    b: Builder, op: str, x: Value, states: list[Value], sides: list[list[Any]], **attributes: Any
) -> tuple[Value, ...]:
    """`sides` has each direction's two matrices, and perhaps two biases."""
    weights, recurrences, *biases = (_stacked(op, list(pair)) for pair in zip(*sides, strict=True))
    outputs, *last = b.op_outputs(
        op,
        1 + len(states),
        x,
        weights,
        recurrences,
        torch.cat(biases, dim=1) if biases else None,
        None,
        *states,
        hidden_size=recurrences.shape[-1],
        direction="forward" if len(sides) == 1 else "bidirectional",
        **attributes,
    )
    width = len(sides) * recurrences.shape[-1]
    return b.reshape(b.swap(outputs, 1, 2), [*b.sizes(x)[:2], width]), *last


def _stack(op: str, activation: str | None, b: Builder, x: Any, *rest: Any) -> tuple[Value, ...]:
    require(isinstance(rest[2], bool), "packed sequences")
    initial, parameters, has_biases, depth, dropout, trains, is_two_way, is_batch_first = rest
    directions, count = 1 + is_two_way, 4 if has_biases else 2
    require(not trains or dropout == 0, "dropout; call .eval() first")
    require(len(parameters) == depth * directions * count, "proj_size")
    require(all(isinstance(one, torch.Tensor) for one in parameters), "weights that vary")
    attributes = {
        "linear_before_reset": 1 if op == "GRU" else None,
        "activations": activation and [activation] * directions,
    }
    x = b.swap(x, 0, 1) if is_batch_first else b.value(x)
    finals = []
    for first in range(0, depth * directions, directions):
        states = [
            b.op("Slice", state, [first], [first + directions], [0])
            for state in (initial if op == "LSTM" else [initial])
        ]
        sides = [parameters[(first + side) * count :][:count] for side in range(directions)]
        x, *last = _layer(b, op, x, states, sides, **attributes)
        finals.append(last)
    joined = (b.op("Concat", *layers, axis=0) for layers in zip(*finals, strict=True))
    return b.swap(x, 0, 1) if is_batch_first else x, *joined


converts("lstm")(functools.partial(_stack, "LSTM", None))
converts("gru")(functools.partial(_stack, "GRU", None))
converts("rnn_tanh")(functools.partial(_stack, "RNN", "Tanh"))
converts("rnn_relu")(functools.partial(_stack, "RNN", "Relu"))
