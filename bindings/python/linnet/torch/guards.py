"""The sizes for which a traced graph holds."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy
import torch

from linnet.errors import InvalidArgumentError

_MOST_REMEMBERED = 4096


class _Size(NamedTuple):
    name: str  # of the input
    axis: int | None  # None if that is a number
    expression: Any

    def describe(self, size: int) -> str:
        axis = "in" if self.axis is None else f"at axis {self.axis} of"
        return f"{self.expression} is {size} {axis} the input '{self.name}'"


def _sizes_left_by_squeezes(graph: torch.fx.Graph) -> Iterator[Any]:
    """PyTorch keeps an axis whose size varies, and notes nothing."""
    for node in graph.nodes:
        if str(node.target).startswith("aten.squeeze"):
            shape = node.args[0].meta["val"].shape
            dims = node.args[1] if len(node.args) > 1 else range(len(shape))
            sizes = (shape[dim] for dim in ([dims] if isinstance(dims, int) else dims) if shape)
            yield from (size.node.expr for size in sizes if isinstance(size, torch.SymInt))


class Guards:
    """Tracing follows one way through code that looks at sizes, and notes what that assumed."""

    def __init__(self, program: torch.export.ExportedProgram) -> None:
        self._sizes: list[_Size] = []
        self._conditions: list[Any] = []
        self._passed: set[tuple[int, ...]] = set()
        environment = None
        for node in program.graph.find_nodes(op="placeholder"):
            traced = node.meta.get("val")
            is_tensor = isinstance(traced, torch.Tensor)
            for axis, size in enumerate(traced.shape) if is_tensor else [(None, traced)]:
                if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                    self._sizes.append(_Size(node.name, axis, size.node.expr))
                    environment = size.node.shape_env
        if environment is None:
            return
        self._conditions = [environment.replace(guard.expr) for guard in environment.guards]
        self._conditions += [sympy.Ne(size, 1) for size in _sizes_left_by_squeezes(program.graph)]
        for expression, limits in program.range_constraints.items():
            if limits.lower.is_Integer:
                self._conditions.append(expression >= limits.lower)
            if limits.upper.is_Integer:
                self._conditions.append(expression <= limits.upper)

    @property
    def has_sizes(self) -> bool:
        return bool(self._sizes)

    def varying_axes(self, name: str) -> list[int]:
        return [size.axis for size in self._sizes if size.name == name and size.axis is not None]

    def check(self, feeds: Mapping[str, Any], least: int = 0) -> None:
        """An axis that is shorter than `least` counts as that long."""
        try:
            sizes = tuple(
                feeds[name] if axis is None else max(np.shape(feeds[name])[axis], least)
                for name, axis, _ in self._sizes
            )
        except (IndexError, ValueError):
            return  # the model itself names an input of the wrong rank
        if sizes not in self._passed:
            self._judge(list(zip(self._sizes, sizes, strict=True)))
            if len(self._passed) > _MOST_REMEMBERED:
                self._passed.clear()
            self._passed.add(sizes)

    def _judge(self, given: list[tuple[_Size, int]]) -> None:
        def refuse(assumed: object, symbols: set[Any]) -> InvalidArgumentError:
            places = (one.describe(n) for one, n in given if one.expression.free_symbols & symbols)
            return InvalidArgumentError(f"it was traced for {assumed}, but {' and '.join(places)}")

        known: dict[Any, Any] = {}
        for size, actual in sorted(given, key=lambda pair: not pair[0].expression.is_Symbol):
            rest = size.expression.subs(known) - actual
            if len(rest.free_symbols) == 1 and rest.is_polynomial():
                [symbol] = rest.free_symbols
                unknown = sympy.Dummy(integer=True)
                if roots := sympy.solve(rest.subs(symbol, unknown)):
                    known[symbol] = max(roots)
                rest = rest.subs(known) if symbol in known else sympy.Integer(1)
            if not rest.free_symbols and rest != 0:
                raise refuse(f"a size of {size.expression}", size.expression.free_symbols)
        for condition in self._conditions:
            result = condition.subs(known)
            if not result.free_symbols and not result:
                raise refuse(condition, condition.free_symbols)
