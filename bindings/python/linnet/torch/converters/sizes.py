"""Arithmetic on symbolic sizes, which the engine in turn follows symbolically."""

import functools
from typing import Any

import torch

from linnet.graph import Value
from linnet.torch.builder import Builder, axis_of, converts

_ARITHMETIC = {
    "operator.add": "Add",
    "operator.sub": "Sub",
    "operator.mul": "Mul",
    "operator.truediv": "Div",
    "operator.pow": "Pow",
    "operator.neg": "Neg",
    "operator.mod": "Mod",
    "operator.and_": "And",
    "operator.or_": "Or",
    "torch.sym_not": "Not",
    "torch.sym_max": "Max",
    "torch.sym_min": "Min",
    "torch.sym_float": "Identity",
    "torch._sym_sqrt": "Sqrt",
    "math.sqrt": "Sqrt",
}
_COMPARISONS = {
    "operator.eq": "Equal",
    "operator.lt": "Less",
    "operator.le": "LessOrEqual",
    "operator.gt": "Greater",
    "operator.ge": "GreaterOrEqual",
}
_ROUNDINGS = {"math.floor": "Floor", "math.ceil": "Ceil", "builtins.round": "Round"}


def dtype_of_number(number: Any) -> torch.dtype:
    """Python's own: its floats are doubles."""
    if isinstance(number, bool | torch.SymBool):
        return torch.bool
    return torch.int64 if isinstance(number, int | torch.SymInt) else torch.float64


def _arithmetic(op: str, b: Builder, *operands: Any) -> Value:
    return b.op(op, *(b.cast(one, dtype_of_number(b.result)) for one in operands))


def _comparison(op: str, b: Builder, x: Any, other: Any) -> Value:
    return b.op(op, b.cast(x, torch.float64), b.cast(other, torch.float64))


def _rounding(op: str, b: Builder, x: Any) -> Value:
    return b.cast(b.op(op, b.cast(x, torch.float64)), torch.int64)


for _table, _function in (
    (_ARITHMETIC, _arithmetic),
    (_COMPARISONS, _comparison),
    (_ROUNDINGS, _rounding),
):
    for _name, _op in _table.items():
        converts(_name)(functools.partial(_function, _op))


@converts("operator.ne")
def not_equal(b: Builder, x: Any, other: Any) -> Value:
    return b.op("Not", _comparison("Equal", b, x, other))


@converts("math.trunc", "torch.sym_int")
def trunc(b: Builder, x: Any) -> Value:
    return b.cast(x, torch.int64)


@converts("operator.floordiv")
def floordiv(b: Builder, x: Any, other: Any) -> Value:
    known = torch.fx.experimental.symbolic_shapes.statically_known_true
    if not isinstance(b.result, int | torch.SymInt):
        return b.op("Floor", _arithmetic("Div", b, x, other))
    if known(b.traced(0) >= 0) and known(b.traced(1) > 0):
        return _arithmetic("Div", b, x, other)
    return _arithmetic("Div", b, _arithmetic("Sub", b, x, _arithmetic("Mod", b, x, other)), other)


@converts("torch.sym_sum")
def sym_sum(b: Builder, terms: list[Any]) -> Any:
    return functools.reduce(functools.partial(_arithmetic, "Add", b), terms)


@converts("torch.sym_ite")
def choose(b: Builder, condition: Any, x: Any, other: Any) -> Value:
    dtype = dtype_of_number(b.result)
    return b.op("Where", condition, b.cast(x, dtype), b.cast(other, dtype))


@converts("sym_size")
def sym_size(b: Builder, x: Any, dim: int) -> int | Value:
    return b.size(x, axis_of(x, dim))


@converts("sym_numel")
def sym_numel(b: Builder, x: Any) -> Value:
    return b.op("Size", x)


@converts("_local_scalar_dense")
def item(b: Builder, x: Any) -> Value:
    return b.cast(b.reshape(x, []), dtype_of_number(b.result))
