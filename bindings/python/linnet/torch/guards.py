"""The sizes for which a traced graph holds."""

from collections.abc import Mapping
from typing import Any

import torch

from linnet.errors import InvalidArgumentError

_MOST_REMEMBERED = 4096


class Guards:
    """Tracing follows one way through code that looks at sizes, and notes what that assumed."""

    def __init__(self, program: torch.export.ExportedProgram) -> None:
        self._sizes: list[tuple[str, int | None, Any]] = []  # an input, its axis, the expression
        self._conditions: list[Any] = []
        self._passed: set[tuple[int, ...]] = set()
        environment = None
        for node in program.graph.find_nodes(op="placeholder"):
            traced = node.meta.get("val")
            sizes = (
                enumerate(traced.shape) if isinstance(traced, torch.Tensor) else [(None, traced)]
            )
            for axis, size in sizes:
                if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                    self._sizes.append((node.name, axis, size.node.expr))
                    environment = size.node.shape_env
        if environment is None:
            return
        self._conditions = [environment.replace(guard.expr) for guard in environment.guards]
        for expression, limits in program.range_constraints.items():
            if limits.lower.is_Integer:
                self._conditions.append(expression >= limits.lower)
            if limits.upper.is_Integer:
                self._conditions.append(expression <= limits.upper)

    def check(self, feeds: Mapping[str, Any]) -> None:
        try:
            sizes = tuple(
                feeds[name] if axis is None else feeds[name].shape[axis]
                for name, axis, _ in self._sizes
            )
        except (AttributeError, IndexError):
            return  # the model itself names an input of the wrong rank
        if sizes in self._passed:
            return
        # PyTorch traces as if no size were 0 or 1, and lets those through.
        broken = self._broken(sizes) and self._broken(tuple(max(size, 2) for size in sizes))
        if broken:
            places = [
                f"{expression} is {size}"
                + (f" in '{name}'" if axis is None else f" at axis {axis} of the input '{name}'")
                for (name, axis, expression), size in zip(self._sizes, sizes, strict=True)
                if expression.free_symbols & broken[0].free_symbols
            ]
            raise InvalidArgumentError(f"it was traced for {broken[0]}, but {' and '.join(places)}")
        if len(self._passed) > _MOST_REMEMBERED:
            self._passed.clear()
        self._passed.add(sizes)

    def _broken(self, sizes: tuple[int, ...]) -> list[Any]:
        known = [(entry[2], size) for entry, size in zip(self._sizes, sizes, strict=True)]
        results = [(condition, condition.subs(known)) for condition in self._conditions]
        return [
            condition for condition, result in results if not result.free_symbols and not result
        ]
