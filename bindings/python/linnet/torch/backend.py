"""`torch.compile(backend="linnet")`, which finds this through the package's entry point."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd

from linnet._loading import ModelOptions
from linnet.errors import UnsupportedError
from linnet.torch import decompositions, tracing
from linnet.torch.translation import Compiled, Translation

# A weight that has changed this often becomes an ordinary input.
_MOST_CHANGES = 2
# Modules of one class share a graph, but not their weights.
_MOST_WEIGHT_SETS = 64


def _is_weight(value: Any) -> bool:
    """Dynamo passes parameters and buffers as inputs, and marks them."""
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


def _order_in_memory(node: Any) -> list[int] | None:
    """Of an output's axes in eager PyTorch, on which a later `view` may count; None if as usual."""
    traced = getattr(node, "meta", {}).get("val")
    if not isinstance(traced, torch.Tensor):
        return None
    strides = [n if isinstance(n, int) else n.node.hint for n in traced.stride()]
    if None in strides or 0 in strides:
        return None
    order = sorted(range(traced.ndim), key=lambda axis: -strides[axis])
    return None if order == sorted(order) else order


def _laid_out(result: Any, order: list[int] | None) -> Any:
    if order is None or not isinstance(result, torch.Tensor):
        return result
    return torch.empty_permuted(result.shape, order, dtype=result.dtype).copy_(result)


class _Runner:
    """Compiles at the first call, which has real weights, and again when those change."""

    _boxed_call = True

    def __init__(self, module: torch.fx.GraphModule, options: ModelOptions) -> None:
        self._module, self._options = module, options
        self._names = [node.name for node in module.graph.find_nodes(op="placeholder")]
        [output] = module.graph.find_nodes(op="output")
        self._orders = [_order_in_memory(node) for node in output.args[0]]
        self._changes: dict[str, int] | None = None  # for each weight
        # By the weights' ids, which the entry keeps in use: those, their states, and the model.
        self._compiled: dict[tuple[int, ...], tuple[dict[str, Any], dict[str, Any], Compiled]] = {}

    def __call__(self, arguments: list[Any]) -> list[Any]:
        feeds = dict(zip(self._names, arguments, strict=True))
        results = self._compiled_for(feeds)(feeds)
        return list(map(_laid_out, results, self._orders))

    def _compiled_for(self, feeds: dict[str, Any]) -> Compiled:
        if self._changes is None:
            self._changes = {name: 0 for name, value in feeds.items() if _is_weight(value)}
        weights = {name: feeds[name] for name in self._changes}
        states = {name: tracing.state_of(weight) for name, weight in weights.items()}
        key = tuple(map(id, weights.values()))
        if known := self._compiled.get(key):
            if known[1] == states:
                return known[2]
            for name, state in states.items():
                self._changes[name] += state != known[1][name]
        is_full = len(self._compiled) >= _MOST_WEIGHT_SETS
        steady = {name: n for name, n in self._changes.items() if n < _MOST_CHANGES and not is_full}
        if len(steady) < len(weights):
            self._changes, self._compiled = steady, {}
            return self._compiled_for(feeds)
        compiled = Compiled(Translation("the compiled graph", self._module, weights), self._options)
        self._compiled[key] = weights, states, compiled
        return compiled


class _NoGradient(torch.autograd.Function):
    """Leaves a result usable with gradients on, and fails only if one is asked for."""

    @staticmethod
    def forward(context: Any, result: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
        return result.detach()

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> None:
        raise UnsupportedError("the backend 'linnet' is for inference, and gives no gradients")


def compile_graph(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    options: ModelOptions | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are those of `linnet.load`. Every `mode` gives the same."""
    compiler = aot_autograd(
        fw_compiler=lambda graph, _: _Runner(graph, options or {}),
        decompositions=decompositions.table_from(core_aten_decompositions()),
    )
    with torch.no_grad():
        inference = compiler(module, example_inputs)

    def run(*arguments: Any) -> Any:
        with torch.no_grad():
            results = inference(*arguments)
        needs = (one for one in arguments if isinstance(one, torch.Tensor) and one.requires_grad)
        source = next(needs, None) if torch.is_grad_enabled() else None
        if source is None:
            return results
        return [
            _NoGradient.apply(one, source)
            if isinstance(one, torch.Tensor) and one.is_floating_point()
            else one
            for one in results
        ]

    return run
