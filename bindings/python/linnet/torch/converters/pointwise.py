"""Functions of each element, and changes of type."""

import functools
import math
from typing import Any

import torch

from linnet.graph import Value
from linnet.torch.builder import Builder, converts, is_integral, require

_SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Expm1 Log Log1p Mish Neg Reciprocal "
    "Relu Sigmoid Sign Sin Sinh Sqrt Tan Tanh HardSwish"
)
_COMPARISONS = {
    "eq": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}


def _unary(op: str, b: Builder, x: Any) -> Value:
    return b.op(op, b.promoted(x))


def _rounding(op: str, b: Builder, x: Value) -> Value:
    return x if is_integral(x) else b.op(op, x)


def _comparison(op: str, b: Builder, x: Any, other: Any) -> Value:
    kinds = [0 if isinstance(one, torch.SymInt) else one for one in (b.traced(0), b.traced(1))]
    dtype = torch.result_type(*kinds)
    dtype = torch.uint8 if dtype == torch.bool and op != "Equal" else dtype
    return b.op(op, b.cast(x, dtype), b.cast(other, dtype))


def _logical(op: str, b: Builder, *operands: Any) -> Value:
    return b.op(op, *(b.cast(one, torch.bool) for one in operands))


def _bitwise(op: str, b: Builder, *operands: Any) -> Value:
    prefix = "" if b.result.dtype == torch.bool else "Bitwise"
    return b.op(prefix + op, *map(b.promoted, operands))


for _op in _SAME_NAME.split():
    converts(_op.lower())(functools.partial(_unary, _op))
for _op in ("Floor", "Ceil", "Round"):
    converts(_op.lower())(functools.partial(_rounding, _op))
for _name, _op in _COMPARISONS.items():
    converts(_name)(functools.partial(_comparison, _op))
for _op in ("And", "Or", "Xor", "Not"):
    converts(f"logical_{_op.lower()}")(functools.partial(_logical, _op))
    converts(f"bitwise_{_op.lower()}")(functools.partial(_bitwise, _op))


def _binary(b: Builder, op: str, for_bools: str, x: Any, other: Any) -> Value:
    name = for_bools if b.result.dtype == torch.bool else op
    return b.op(name, b.promoted(x), b.promoted(other))


def _scaled(b: Builder, x: Any, factor: Any) -> Value:
    return b.promoted(x) if factor == 1 else b.op("Mul", b.promoted(x), b.promoted(factor))


@converts("add", widens=True)
def add(b: Builder, x: Any, other: Any, alpha: Any = 1) -> Value:
    return _binary(b, "Add", "Or", x, _scaled(b, other, alpha))


@converts("sub", widens=True)
def sub(b: Builder, x: Any, other: Any, alpha: Any = 1) -> Value:
    return b.op("Sub", b.promoted(x), _scaled(b, other, alpha))


@converts("mul", widens=True)
def mul(b: Builder, x: Any, other: Any) -> Value:
    return _binary(b, "Mul", "And", x, other)


@converts("maximum")
def maximum(b: Builder, x: Any, other: Any) -> Value:
    return _binary(b, "Max", "Or", x, other)


@converts("minimum")
def minimum(b: Builder, x: Any, other: Any) -> Value:
    return _binary(b, "Min", "And", x, other)


@converts("trunc")
def trunc(b: Builder, x: Value) -> Value:
    if is_integral(x):
        return x
    return b.op("Where", b.op("Less", x, b.promoted(0)), b.op("Ceil", x), b.op("Floor", x))


@converts("fmod")
def fmod(b: Builder, x: Any, other: Any) -> Value:
    return b.op("Mod", b.promoted(x), b.promoted(other), fmod=1)


@converts("remainder")
def remainder(b: Builder, x: Any, other: Any) -> Value:
    """It has the divisor's sign."""
    divisor = b.promoted(other)
    if is_integral(divisor):
        return b.op("Mod", b.promoted(x), divisor)
    rest = fmod(b, x, divisor)
    is_opposite = b.op("Less", b.op("Mul", rest, b.op("Sign", divisor)), b.promoted(0))
    return b.op("Where", is_opposite, b.op("Add", rest, divisor), rest)


@converts("div", widens=True)
def div(b: Builder, x: Any, other: Any, rounding_mode: str | None = None) -> Value:
    dividend, divisor = b.promoted(x), b.promoted(other)
    if rounding_mode is None:
        return b.op("Div", dividend, divisor)
    if rounding_mode == "trunc":
        return trunc(b, b.op("Div", dividend, divisor))
    quotient, rest = b.op("Div", dividend, divisor), remainder(b, dividend, divisor)
    if is_integral(divisor):
        is_rounded_down = b.op("Equal", rest, fmod(b, dividend, divisor))
        return b.op("Where", is_rounded_down, quotient, b.op("Sub", quotient, b.promoted(1)))
    floor = b.op("Round", b.op("Div", b.op("Sub", dividend, rest), divisor))
    return b.op("Where", b.op("Equal", divisor, b.promoted(0)), quotient, floor)


@converts("__lshift__", "bitwise_left_shift")
def shift_left(b: Builder, x: Any, bits: Any) -> Value:
    return b.op("BitShift", b.promoted(x), b.promoted(bits), direction="LEFT")


@converts("__rshift__", "bitwise_right_shift")
def shift_right(b: Builder, x: Any, bits: Any) -> Value:
    return b.op("BitShift", b.promoted(x), b.promoted(bits), direction="RIGHT")


@converts("pow", widens=True)
def power(b: Builder, x: Any, exponent: Any) -> Value:
    return b.op("Pow", b.promoted(x), b.promoted(exponent))


@converts("exp2")
def exp2(b: Builder, x: Any) -> Value:
    return power(b, 2, x)


@converts("rsqrt")
def rsqrt(b: Builder, x: Any) -> Value:
    return b.op("Reciprocal", b.op("Sqrt", b.promoted(x)))


@converts("log2")
def log2(b: Builder, x: Any) -> Value:
    return b.op("Div", _unary("Log", b, x), b.promoted(math.log(2)))


@converts("log10")
def log10(b: Builder, x: Any) -> Value:
    return b.op("Div", _unary("Log", b, x), b.promoted(math.log(10)))


@converts("atan2")
def atan2(b: Builder, y: Any, x: Any) -> Value:
    y, x, zero = b.promoted(y), b.promoted(x), b.promoted(0)

    def is_negative(number: Value) -> Value:  # -0 too
        return b.op("Less", b.op("Add", number, b.op("Reciprocal", number)), zero)

    angle = b.op("Atan", b.op("Where", b.op("Equal", y, zero), y, b.op("Div", y, x)))
    half_turn = b.op("Where", is_negative(y), b.promoted(-math.pi), b.promoted(math.pi))
    return b.op("Where", is_negative(x), b.op("Add", angle, half_turn), angle)


@converts("ne")
def not_equal(b: Builder, x: Any, other: Any) -> Value:
    return b.op("Not", _comparison("Equal", b, x, other))


@converts("isnan")
def isnan(b: Builder, x: Value) -> Value:
    return b.op("IsNaN", b.cast(x, torch.float32) if is_integral(x) else x)


@converts("isinf")
def isinf(b: Builder, x: Value) -> Value:
    return b.op("IsInf", b.cast(x, torch.float32) if is_integral(x) else x)


@converts("where")
def where(b: Builder, condition: Any, x: Any, other: Any) -> Value:
    return b.op("Where", b.cast(condition, torch.bool), b.promoted(x), b.promoted(other))


@converts("clamp", "hardtanh")
def clamp(b: Builder, x: Any, low: Any, high: Any) -> Value:
    limits = [None if limit is None else b.promoted(limit) for limit in (low, high)]
    if all(limit is None or limit.shape == () for limit in limits):
        return b.op("Clip", b.promoted(x), *limits)
    raised = b.promoted(x) if low is None else b.op("Max", b.promoted(x), limits[0])
    return raised if high is None else b.op("Min", raised, limits[1])


@converts("silu")
def silu(b: Builder, x: Value) -> Value:
    return b.op("Swish", x)


@converts("gelu")
def gelu(b: Builder, x: Value, approximate: str) -> Value:
    return b.op("Gelu", x, approximate=approximate)


@converts("hardsigmoid")
def hardsigmoid(b: Builder, x: Value) -> Value:
    return b.op("HardSigmoid", x, alpha=1 / 6, beta=0.5)


@converts("leaky_relu")
def leaky_relu(b: Builder, x: Value, slope: float) -> Value:
    return b.op("LeakyRelu", x, alpha=float(slope))


@converts("elu")
def elu(b: Builder, x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    require(input_scale > 0, "a negative input scale")
    inner = b.op("Elu", _scaled(b, x, input_scale), alpha=float(alpha * input_scale))
    return _scaled(b, inner, scale / input_scale)


@converts("softplus")
def softplus(b: Builder, x: Value, beta: float, threshold: float) -> Value:
    inner = _scaled(b, x, beta)
    smooth = _scaled(b, b.op("Softplus", inner), 1 / beta)
    if threshold >= 20:  # beyond that, the two agree in every bit of a float32
        return smooth
    return b.op("Where", b.op("Greater", inner, b.promoted(threshold)), x, smooth)


@converts("_to_copy", "prims.convert_element_type")
def to_copy(b: Builder, x: Any, dtype: torch.dtype | None) -> Value:
    return b.promoted(x)


@converts("copy")
def copy(b: Builder, target: Any, source: Any, non_blocking: bool) -> Value:
    return b.expand_as(b.promoted(source), target)


@converts("alias", "clone", "detach", "lift_fresh_copy")
def identity(b: Builder, x: Any) -> Any:
    return x
