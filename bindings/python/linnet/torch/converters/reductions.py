"""Sums, extremes and ranks along axes."""

import functools
from typing import Any

import torch

from linnet.graph import Value
from linnet.torch.builder import Builder, axis_of, converts, rank, require
from linnet.torch.converters import pointwise


def _reduce(b: Builder, op: str, x: Any, dims: Any, keepdim: bool) -> Value:
    """No axes, or None, mean all."""
    if rank(x) == 0:
        return b.value(x)
    axes = [dims] if isinstance(dims, int) else dims or list(range(rank(x)))
    return b.op(op, x, list(axes), keepdims=int(keepdim))


def _plain(
    op: str, b: Builder, x: Any, dims: Any = None, keepdim: bool = False, dtype: Any = None
) -> Value:
    return _reduce(b, op, b.promoted(x), dims, keepdim)


def _logical(op: str, b: Builder, x: Any, dims: Any = None, keepdim: bool = False) -> Value:
    flags = b.cast(x, torch.bool)
    return b.promoted(flags if dims == [] else _reduce(b, op, flags, dims, keepdim))


def _position(op: str, b: Builder, x: Value, dim: int | None, keepdim: bool) -> Value:
    numbers = b.cast(x, torch.uint8) if x.dtype == "bool" else x
    if dim is not None and rank(x) > 0:
        return b.op(op, numbers, axis=dim, keepdims=int(keepdim))
    position = b.op(op, b.reshape(numbers, [-1]), axis=0, keepdims=0)
    return b.unsqueeze(position, range(rank(x) if keepdim else 0))


def _extreme(which: str, b: Builder, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    if isinstance(dim, Value | torch.Tensor):
        return (pointwise.maximum if which == "Max" else pointwise.minimum)(b, x, dim)
    values = _reduce(b, f"Reduce{which}", x, dim, keepdim)
    return values if dim is None else (values, _position(f"Arg{which}", b, x, dim, keepdim))


for _op in ("Sum", "Mean", "Prod"):
    converts(_op.lower())(functools.partial(_plain, f"Reduce{_op}"))
for _op in ("Max", "Min"):
    converts(f"a{_op.lower()}")(functools.partial(_plain, f"Reduce{_op}"))
    converts(f"arg{_op.lower()}")(functools.partial(_position, f"Arg{_op}"))
    converts(_op.lower())(functools.partial(_extreme, _op))
converts("any")(functools.partial(_logical, "ReduceMax"))
converts("all")(functools.partial(_logical, "ReduceMin"))


@converts("var_mean", widens=True)
def var_mean(
    b: Builder, x: Value, dims: Any = None, *, correction: Any = None, keepdim: bool = False
) -> tuple[Value, Value]:
    require(not isinstance(dims, bool), "this overload")
    x = b.promoted(x)
    deviations = b.op("Sub", x, _reduce(b, "ReduceMean", x, dims, True))
    squares = _reduce(b, "ReduceSum", b.op("Mul", deviations, deviations), dims, keepdim)
    sizes = [b.size(x, axis) for axis in dims or range(rank(x))]
    count = b.promoted(functools.reduce(functools.partial(b.op, "Mul"), sizes, b.value(1)))
    freedom = b.op("Relu", b.op("Sub", count, b.promoted(1 if correction is None else correction)))
    return b.op("Div", squares, freedom), _reduce(b, "ReduceMean", x, dims, keepdim)


@converts("var", widens=True)
def var(b: Builder, x: Value, dims: Any = None, *, correction: Any, keepdim: bool) -> Value:
    return var_mean(b, x, dims, correction=correction, keepdim=keepdim)[0]


@converts("linalg_vector_norm")
def vector_norm(b: Builder, x: Any, order: float, dims: Any, keepdim: bool, dtype: Any) -> Value:
    x = b.promoted(x)
    if order == 2 and rank(x) > 0:
        return _reduce(b, "ReduceL2", x, dims, keepdim)
    sizes = b.op("Abs", x)
    if abs(order) == float("inf"):
        return _reduce(b, "ReduceMax" if order > 0 else "ReduceMin", sizes, dims, keepdim)
    if order == 0:
        return _reduce(b, "ReduceSum", b.op("Sign", sizes), dims, keepdim)
    total = _reduce(b, "ReduceSum", pointwise.power(b, sizes, order), dims, keepdim)
    return pointwise.power(b, total, 1 / order)


@converts("cumsum", "cumprod")
def cumulative(b: Builder, x: Any, dim: int, dtype: Any) -> Value:
    op = "CumSum" if "cumsum" in str(b.node.target) else "CumProd"
    return b.op(op, b.promoted(x), dim) if rank(x) > 0 else b.promoted(x)


@converts("_softmax")
def softmax(b: Builder, x: Any, dim: int, half_to_float: bool) -> Value:
    return b.op("Softmax", b.promoted(x), axis=dim)


@converts("_log_softmax")
def log_softmax(b: Builder, x: Any, dim: int, half_to_float: bool) -> Value:
    return b.op("LogSoftmax", b.promoted(x), axis=dim)


@converts("topk")
def topk(b: Builder, x: Any, k: Any, dim: int, largest: bool, _sorted: bool) -> tuple[Value, ...]:
    return b.op_outputs("TopK", 2, x, [k], axis=dim, largest=int(largest))


@converts("sort")
def sort(b: Builder, x: Any, dim: int, descending: bool, stable: Any = None) -> tuple[Value, ...]:
    return topk(b, x, b.size(x, axis_of(x, dim)), dim, descending, True)
