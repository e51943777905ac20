"""Walks an FX graph of ATen's operators, and builds Linnet's graph."""

import inspect
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from linnet._loading import ModelOptions
from linnet.errors import Error, UnsupportedError
from linnet.graph import Value
from linnet.torch import converters
from linnet.torch.builder import (
    CONVERTERS,
    NOT_FOLDED,
    WIDENED,
    Builder,
    Coded,
    Converter,
    dtype_name,
    require,
)

# Where a tensor lives changes no result.
_IGNORED_KEYWORDS = {"device", "layout", "memory_format", "non_blocking", "pin_memory"}
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def name_of(target: Any) -> str:
    """Without the overload: "aten.add", or "operator.add"."""
    if hasattr(target, "overloadpacket"):
        return str(target.overloadpacket)
    module = (getattr(target, "__module__", None) or "").lstrip("_")
    return f"{module}.{getattr(target, '__name__', target)}"


def _place_of(node: Node) -> str:
    stack = list((node.meta.get("nn_module_stack") or {}).values())
    if not stack:
        return "the top module"
    path, kind = stack[-1]
    kind = getattr(kind, "__name__", str(kind)).rpartition(".")[2]
    path = re.sub(r"^L\['\w+'\]\.?", "", path)  # Dynamo's name for the top module
    return f"'{path}' ({kind})" if path else f"the top module ({kind})"


def _is_folded(node: Node, constants: set[Node]) -> bool:
    is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    is_possible = not is_random and name_of(node.target) not in NOT_FOLDED
    return is_possible and all(one in constants for one in node.all_input_nodes)


def _live_nodes(graph: torch.fx.Graph) -> list[Node]:
    """Those that an output depends on, which leaves out assertions."""
    live: set[Node] = set()
    for node in reversed(graph.nodes):
        if node.op == "output" or node in live:
            live.update([node, *node.all_input_nodes])
    return [node for node in graph.nodes if node in live]


def _positional(node: Node, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, Any]:
    """With the defaults, and by keyword only what the operator takes only so."""
    schema = getattr(node.target, "_schema", None)
    if schema is None:
        return args, kwargs
    listed, named = list(args), {}
    for parameter in schema.arguments[len(args) :]:
        value = kwargs.get(parameter.name, parameter.default_value)
        if not parameter.kwarg_only:
            listed.append(value)
        elif parameter.name not in _IGNORED_KEYWORDS:
            named[parameter.name] = value
    return listed, named


class Translation:
    """A graph of Linnet's that computes what `module` does.

    `constants` has the values of some placeholders, by name. The others become inputs, but for
    numbers that are sizes of an input.
    """

    def __init__(self, name: str, module: GraphModule, constants: Mapping[str, Any]) -> None:
        self._builder = Builder(name)
        self._module = module
        self._values = self._builder.values
        self.graph = self._builder.graph
        self.input_names: list[str] = []
        # For each of the module's outputs: its name and type here, or None and what it always is.
        self.outputs: list[tuple[str | None, Any]] = []

        nodes = _live_nodes(module.graph)
        self._refuse_unknown(name, nodes, constants)
        self._add_inputs(constants)
        with torch.no_grad():
            for node in nodes:
                self._add(name, node)

    @property
    def is_random(self) -> bool:
        return self._builder.is_random

    def _refuse_unknown(self, name: str, nodes: list[Node], constants: Mapping[str, Any]) -> None:
        known = {node for node in nodes if node.op == "get_attr" or node.name in constants}
        places: dict[str, list[str]] = {}
        for node in (node for node in nodes if node.op == "call_function"):
            if _is_folded(node, known):
                known.add(node)
            elif node.target is not operator.getitem and name_of(node.target) not in CONVERTERS:
                places.setdefault(name_of(node.target), []).append(_place_of(node))
        if not places:
            return
        listed = [
            f"{op} in {where[0]}" + (f" and {len(where) - 1} more" if len(where) > 1 else "")
            for op, where in places.items()
        ]
        trains = any("dropout" in op or "batch_norm" in op for op in places)
        advice = "; call .eval() first" if trains else ""
        raise UnsupportedError(f"{name} uses what Linnet lacks: {'; '.join(listed)}{advice}")

    def _add_inputs(self, constants: Mapping[str, Any]) -> None:
        builder, numbers = self._builder, []
        sizes: dict[int | str, tuple[Value, int]] = {}
        for node in self._module.graph.find_nodes(op="placeholder"):
            traced = node.meta.get("val")
            if node.name in constants:
                self._values[node] = constants[node.name]
            elif isinstance(traced, torch.Tensor):
                shape = [
                    size if isinstance(size, int) else _size_name(size) for size in traced.shape
                ]
                value = self._add_input(node, traced.dtype, shape)
                sizes |= {size: (value, axis) for axis, size in enumerate(shape)}
            elif isinstance(traced, _SYMBOLIC):
                numbers.append(node)
            else:
                self._values[node] = traced
        for node in numbers:
            builder.node, traced = node, node.meta["val"]
            size = _size_name(traced)
            if isinstance(size, int) and isinstance(traced, torch.SymInt):
                self._values[node] = size
            elif size in sizes:
                self._values[node] = builder.size(*sizes[size])
            elif node.users:
                self._add_input(node, converters.sizes.dtype_of_number(traced), [])

    def _add_input(self, node: Node, dtype: torch.dtype, shape: list[int | str]) -> Value:
        try:
            value = self.graph.input(node.name, dtype_name(dtype), shape)
        except UnsupportedError as error:
            raise UnsupportedError(f"the input '{node.name}': Linnet lacks {error}") from None
        self.input_names.append(node.name)
        self._values[node] = value
        return value

    def _add(self, name: str, node: Node) -> None:
        self._builder.node = node
        if node.op == "get_attr":
            self._values[node] = operator.attrgetter(node.target)(self._module)
        elif node.op == "output":
            self._add_outputs(pytree.tree_leaves(self._arguments(node)[0]))
        elif node.op == "call_function":
            try:
                self._values[node] = self._convert(node)
            except Error as error:
                source = node.args[0] if node.target is operator.getitem else node
                lacks = "Linnet lacks it with " if type(error) is UnsupportedError else ""
                message = f"{name}: {source.target} in {_place_of(source)}: {lacks}{error}"
                raise UnsupportedError(message) from None

    def _arguments(self, node: Node) -> Any:
        return torch.fx.map_arg((node.args, node.kwargs), self._values.__getitem__)

    def _convert(self, node: Node) -> Any:
        args, kwargs = self._arguments(node)
        if node.target is operator.getitem:
            require(args[0][args[1]] is not None, f"a use of its result number {args[1]}")
            return args[0][args[1]]
        inputs = pytree.tree_leaves([self._values[one] for one in node.all_input_nodes])
        is_constant = not any(isinstance(one, Value | Coded) for one in inputs)
        if is_constant and _is_folded(node, set(node.all_input_nodes)):
            return node.target(*args, **kwargs)
        converter = CONVERTERS[name_of(node.target)]
        args, kwargs = _positional(node, args, kwargs)
        try:
            inspect.signature(converter).bind(self._builder, *args, **kwargs)
        except TypeError:
            raise UnsupportedError("these arguments") from None
        result = self._call(converter, node, args, kwargs)
        traced = node.meta.get("val")
        is_one = not isinstance(traced, list | tuple)
        for value, expected in [(result, traced)] if is_one else zip(result, traced, strict=True):
            _check(value, expected)
        return result

    def _call(self, converter: Converter, node: Node, args: Any, kwargs: Any) -> Any:
        builder = self._builder
        dtype = builder.result.dtype if name_of(node.target) in WIDENED else None
        builder.is_widened = dtype in (torch.float16, torch.bfloat16)
        result = converter(builder, *args, **kwargs)
        if not builder.is_widened:
            return result
        return pytree.tree_map(lambda value: builder.cast(value, dtype), result)

    def _add_outputs(self, results: list[Any]) -> None:
        traced = pytree.tree_leaves(self._builder.node.args)
        for index, (result, node) in enumerate(zip(results, traced, strict=True)):
            if not isinstance(result, Value | Coded | torch.Tensor):
                self.outputs.append((None, result))
                continue
            dtype = getattr(node.meta.get("val", result), "dtype", None)  # None for a number
            # NumPy, which the results pass through, has no bfloat16.
            value = self._builder.cast(result, torch.float32) if dtype == torch.bfloat16 else result
            self.graph.output(f"output_{index}", self._builder.value(value))
            self.outputs.append((f"output_{index}", dtype))


def _size_name(size: Any) -> int | str:
    expression = size.node.expr
    return int(expression) if expression.is_Integer else str(expression)


def _check(value: Any, traced: Any) -> None:
    """Where a converter has missed a rule of PyTorch's, an error beats a wrong answer."""
    if not isinstance(value, Value) or not isinstance(traced, torch.Tensor) or value.shape is None:
        return
    pairs = zip(value.shape, traced.shape, strict=False)
    agree = all(a == b for a, b in pairs if isinstance(a, int) and isinstance(b, int))
    is_same = agree and len(value.shape) == traced.ndim and value.dtype == dtype_name(traced.dtype)
    require(is_same, f"a result of {dtype_name(traced.dtype)}{list(traced.shape)}")


class Compiled:
    """A translation's model, on flat lists of PyTorch's values."""

    def __init__(self, translation: Translation, options: ModelOptions) -> None:
        self.graph = translation.graph
        self.model = self.graph.compile(**options)
        self.input_names = translation.input_names
        self._outputs = translation.outputs
        self._is_random = translation.is_random

    def __call__(self, feeds: Mapping[str, Any]) -> list[Any]:
        """`feeds` may have more than the inputs."""
        # Noise follows from PyTorch's generator, so torch.manual_seed repeats it.
        seed = int(torch.randint(2**62, ())) if self._is_random else 0
        given = {name: feeds[name] for name in self.input_names}
        return list(self._converted(iter(self.model._native.run(given, None, seed))))

    def _converted(self, arrays: Iterator[np.ndarray[Any, Any]]) -> Iterator[Any]:
        for name, kind in self._outputs:
            if name is None:
                yield kind
            elif kind is None:
                yield next(arrays).item()
            else:
                yield torch.from_numpy(next(arrays)).to(kind)
