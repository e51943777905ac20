"""Graphs built node by node, in ONNX's terms."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Unpack

import numpy as np

from linnet import _attributes, _dtypes, _native
from linnet._loading import ModelOptions
from linnet.errors import InvalidArgumentError, ModelError, RunError
from linnet.model import Model, Port
from linnet.operators import Operator


def _arithmetic(op: str, is_reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        if not isinstance(other, Value) and (np.isscalar(other) or not hasattr(other, "dtype")):
            other = other.item() if isinstance(other, np.generic) else other
            other = value.graph.constant(other, value.dtype)
        return value.graph.node(op, *((other, value) if is_reflected else (value, other)))

    return apply


class Value:
    """An input, a constant or a node's result. It has `+`, `-`, `*`, `/`, `**` and `@`."""

    __array_ufunc__ = None  # so that `array + value` comes here

    def __init__(self, graph: "Graph", number: int) -> None:
        self.graph, self._number = graph, number

    @functools.cached_property
    def _port(self) -> Port:
        return Port(**self.graph._native.describe(self._number))

    @property
    def dtype(self) -> str | None:
        """None if only a run can tell."""
        return None if self._port.dtype == "unknown type" else self._port.dtype

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        """A size that varies is a name or a formula. None if only a run can tell the rank."""
        return self._port.shape

    def __repr__(self) -> str:
        return f"<linnet.Value {self._port}>"

    def __neg__(self) -> "Value":
        return self.graph.node("Neg", self)

    __add__, __radd__ = _arithmetic("Add"), _arithmetic("Add", True)
    __sub__, __rsub__ = _arithmetic("Sub"), _arithmetic("Sub", True)
    __mul__, __rmul__ = _arithmetic("Mul"), _arithmetic("Mul", True)
    __truediv__, __rtruediv__ = _arithmetic("Div"), _arithmetic("Div", True)
    __pow__, __rpow__ = _arithmetic("Pow"), _arithmetic("Pow", True)
    __matmul__, __rmatmul__ = _arithmetic("MatMul"), _arithmetic("MatMul", True)


class Graph:
    """A graph under construction, for one thread at a time. A step that fails changes nothing.

    Its nodes follow that `opset` of ONNX, and may be any of the custom `operators`.
    """

    def __init__(
        self, name: str = "graph", *, opset: int = 23, operators: Iterable[Operator] = ()
    ) -> None:
        self._operators = tuple(
            operators
        )  # with its subgraphs'; the native graph only borrows them
        self._native = _native.Graph(name, opset, self._operators)
        self._port_count = 0

    def input(self, name: str, dtype: Any, shape: Sequence[int | str | None]) -> Value:
        """Adds an input. A size that varies is None or a name; those with one name are equal."""
        sizes = tuple(n if n is None or isinstance(n, str) else operator.index(n) for n in shape)
        number = _dtypes.number_of(dtype, f"the input '{name}'")
        value = Value(self, self._native.add_input(name, number, sizes))
        self._port_count += 1
        return value

    def constant(self, value: Any, dtype: Any = None) -> Value:
        """Adds a copy of an array. Python's numbers become `dtype`, or else int64 or float32."""
        if dtype is not None and hasattr(value, "dtype"):
            value = np.asarray(value, _dtypes.numpy_type(_dtypes.number_of(dtype, "a constant")))
        if dtype is None and not hasattr(value, "dtype"):
            guess = np.asarray(value)
            is_real = guess.dtype.kind == "f"
            dtype = ("float32" if guess.size else "int64") if is_real else guess.dtype
        number = _dtypes.UNDEFINED if dtype is None else _dtypes.number_of(dtype, "a constant")
        return Value(self, self._native.add_constant(value, number))

    def node(self, op: str | Operator, /, *inputs: Any, **attributes: Any) -> Value:
        """Adds a node with one output, such as `node("Conv", x, w, pads=[1, 1, 1, 1])`.

        Inputs that are not values become constants, and None leaves one out. An operator of
        another domain follows its name: "com.microsoft.Gelu". A `Graph` may be an attribute.
        """
        return self.node_outputs(op, 1, *inputs, **attributes)[0]

    def node_outputs(
        self, op: str | Operator, count: int, /, *inputs: Any, **attributes: Any
    ) -> tuple[Value, ...]:
        """The same for a node with `count` outputs."""
        try:
            return self._add(op, count, inputs, attributes, None)
        except ModelError as error:
            # To Python, 2 is as good a real number as 2.0, and only the operator knows its kinds.
            for name, value in attributes.items():
                is_named = f"attribute '{name}' has the wrong type" in str(error)
                if is_named and np.asarray(value).dtype.kind == "i":
                    reals = attributes | {name: np.asarray(value, float).tolist()}
                    return self.node_outputs(op, count, *inputs, **reals)
            raise

    def _add(
        self,
        op: str | Operator,
        count: int,
        inputs: Iterable[Any],
        attributes: dict[str, Any],
        name: str | None,
    ) -> tuple[Value, ...]:
        qualified = op if isinstance(op, str) else f"{op.domain}.{op.name}"
        domain, _, kind = qualified.rpartition(".")
        numbers = tuple(0 if one is None else self._value_of(one)._number for one in inputs)
        settings = tuple(
            self._attribute(*pair) for pair in attributes.items() if pair[1] is not None
        )
        options = {"domain": domain, "name": name}
        results = self._native.add_node(kind, numbers, count, settings, options)
        return tuple(Value(self, number) for number in results)

    def _value_of(self, given: Any) -> Value:
        return given if isinstance(given, Value) else self.constant(given)

    def _attribute(self, name: str, value: Any) -> _attributes.Attribute:
        if not isinstance(value, Graph):
            return _attributes.attribute(name, value)
        self._operators += value._operators
        return name, int(_attributes.Kind.GRAPH), value._native

    def capture(self, value: Value) -> Value:
        """Lets a branch of If, or the body of Loop or Scan, read a value of the graph around it."""
        return Value(self, self._native.add_capture(value.graph._native, value._number))

    def output(self, name: str, value: Value) -> None:
        """Adds an output."""
        if not isinstance(value, Value):
            raise InvalidArgumentError(f"the output '{name}' must be a value of this graph")
        self._native.add_output(name, value._number)
        self._port_count += 1

    def compile(self, **options: Unpack[ModelOptions]) -> Model:
        """Optimises the graph as it is now. It may then grow, and be compiled again."""
        return Model(self._compile, self._port_count, options)

    def _compile(self, port_count: int, options: ModelOptions) -> _native.Model:
        if port_count != self._port_count:
            raise RunError("a forked child must compile this graph itself, since it has changed")
        return self._native.compile(options)

    def explain(self, **options: Unpack[ModelOptions]) -> str:
        """The optimised graph for people, with a node on each line."""
        return self._native.explain(options)
