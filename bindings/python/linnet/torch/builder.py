"""What the converters of ATen's operators work with.

An argument is a `Value` if a run decides it; that of a symbolic size is an int64 scalar. All else
is constant, and stays a PyTorch tensor or a plain number until a node needs it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch

from linnet import _dtypes
from linnet.errors import UnsupportedError
from linnet.graph import Graph, Value

OPSET = 29

Converter = Callable[..., Any]
ConverterT = TypeVar("ConverterT", bound=Converter)

# By name, such as "aten.add", for all of its overloads.
CONVERTERS: dict[str, Converter] = {}
# Those that must see constant arguments, which PyTorch otherwise computes at once.
NOT_FOLDED: set[str] = set()
# Those that compute halves in float32, as PyTorch does, since a scalar or a count may not fit one.
WIDENED: set[str] = set()

_ONNX_NAMES = {"float8_e4m3fn": "float8e4m3fn", "float8_e5m2": "float8e5m2"}


def converts(
    *names: str, folds: bool = True, widens: bool = False
) -> Callable[[ConverterT], ConverterT]:
    """Registers a function of a `Builder` and the operator's arguments, defaults included.

    It gives a value, or for several results a tuple, with None for any that it cannot give.
    """

    def register(converter: ConverterT) -> ConverterT:
        for name in names:
            qualified = name if "." in name else f"aten.{name}"
            CONVERTERS[qualified] = converter
            if not folds:
                NOT_FOLDED.add(qualified)
            if widens:
                WIDENED.add(qualified)
        return converter

    return register


def require(condition: object, what: str) -> None:
    """`what` is the case that the converter lacks."""
    if not condition:
        raise UnsupportedError(what)


def dtype_name(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.")
    require(not dtype.is_complex, "complex numbers")
    return _ONNX_NAMES.get(name, name)


def is_integral(x: Value) -> bool:
    return "float" not in str(x.dtype)


def rank(x: Any) -> int:
    require(x.shape is not None, "a rank that only a run can tell")
    return len(x.shape)


def axis_of(x: Any, dim: int) -> int:
    return dim % max(rank(x), 1)


def fixed(numbers: Iterable[Any], what: str) -> list[int]:
    listed = list(numbers)
    require(all(isinstance(number, int) for number in listed), f"{what} that varies")
    return listed


@dataclass(frozen=True)
class Coded:
    """Constant weights as integer codes, with one scale, or one for each position of `axis`."""

    codes: torch.Tensor
    scale: torch.Tensor
    zero_point: torch.Tensor
    axis: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.codes.shape)

    def transposed(self) -> "Coded":
        return Coded(self.codes.T, self.scale, self.zero_point, 1 - self.axis)


class Builder:
    """Adds the nodes for one of PyTorch's after another."""

    def __init__(self, name: str) -> None:
        self.graph = Graph(name, opset=OPSET)
        self.node: torch.fx.Node = None  # the one being converted
        self.values: dict[torch.fx.Node, Any] = {}
        self.is_widened = False  # for that node
        self.is_random = False
        self._constants: dict[int, tuple[Any, Value]] = {}  # by id, which the pair keeps in use
        self._count = 0

    @property
    def result(self) -> Any:
        """What tracing found of the node's first result: a fake tensor, or a symbolic number."""
        traced = self.node.meta["val"]
        return traced[0] if isinstance(traced, list | tuple) else traced

    def traced(self, position: int) -> Any:
        """The same of one of its arguments."""
        argument = self.node.args[position]
        return argument.meta["val"] if isinstance(argument, torch.fx.Node) else argument

    def op(self, op: str, /, *inputs: Any, **attributes: Any) -> Value:
        return self.op_outputs(op, 1, *inputs, **attributes)[0]

    def op_outputs(
        self, op: str, count: int, /, *inputs: Any, **attributes: Any
    ) -> tuple[Value, ...]:
        self._count += 1
        values = [None if one is None else self.value(one) for one in inputs]
        return self.graph._add(op, count, values, attributes, f"{self.node.name}/{self._count}")

    def value(self, x: Any) -> Value:
        """A list stands for sizes, axes or positions."""
        if isinstance(x, Value):
            return x
        if isinstance(x, list | tuple):
            return self._int64s(x)
        if not isinstance(x, torch.Tensor | Coded):
            return self.graph.constant(x)
        if id(x) not in self._constants:
            self._constants[id(x)] = x, self._constant(x)
        return self._constants[id(x)][1]

    def _constant(self, x: torch.Tensor | Coded) -> Value:
        if isinstance(x, Coded):
            return self.op("DequantizeLinear", x.codes, x.scale, x.zero_point, axis=x.axis)
        dtype_name(x.dtype)
        return self.graph.constant(x.detach().cpu())

    def _int64s(self, numbers: Sequence[Any]) -> Value:
        if not any(isinstance(number, Value) for number in numbers):
            return self.graph.constant(np.array(numbers, np.int64))
        parts = [self.op("Unsqueeze", n, [0]) if isinstance(n, Value) else [n] for n in numbers]
        return self.op("Concat", *parts, axis=0)

    def cast(self, x: Any, dtype: torch.dtype) -> Value:
        name = dtype_name(dtype)
        if isinstance(x, bool | int | float):
            exact = torch.float64 if isinstance(x, float) else torch.int64
            x = torch.tensor(x, dtype=exact)
        if isinstance(x, torch.Tensor):
            return self.value(x.to(dtype))
        value = self.value(x)
        if value.dtype == name:
            return value
        return self.op("Cast", value, to=_dtypes.number_of(name, "a tensor"))

    def promoted(self, x: Any) -> Value:
        """As the type of the result, or the wider one in which that is computed."""
        return self.cast(x, torch.float32 if self.is_widened else self.result.dtype)

    def computed(self, argument: Any) -> Any:
        """What an argument of any earlier node has become."""
        return self.values[argument] if isinstance(argument, torch.fx.Node) else argument

    def size(self, x: Any, dim: int) -> int | Value:
        size = x.shape[dim]
        return size if isinstance(size, int) else self.op("Gather", self.op("Shape", x), dim)

    def sizes(self, x: Any) -> list[int | Value]:
        return [self.size(x, dim) for dim in range(rank(x))]

    def reshape(self, x: Any, sizes: Sequence[Any]) -> Value:
        return self.op("Reshape", x, list(sizes), allowzero=int(-1 not in sizes))

    def unsqueeze(self, x: Any, axes: Iterable[int]) -> Value:
        listed = list(axes)
        return self.op("Unsqueeze", x, listed) if listed else self.value(x)

    def permute(self, x: Any, order: Iterable[int]) -> Value:
        listed = list(order)
        return self.value(x) if listed == sorted(listed) else self.op("Transpose", x, perm=listed)

    def swap(self, x: Any, first: int, second: int) -> Value:
        order = list(range(rank(x)))
        if order:
            order[first], order[second] = order[second], order[first]
        return self.permute(x, order)

    def expand_as(self, x: Any, like: Any) -> Value:
        return self.op("Expand", x, self.sizes(like))
