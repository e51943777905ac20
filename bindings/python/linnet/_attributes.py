"""A node's attributes, as the native module takes them."""

import enum
import numbers
import typing
from typing import Any, TypeAlias

import numpy as np

from linnet import _dtypes
from linnet.errors import InvalidArgumentError


class Kind(enum.IntEnum):
    """linnet_attribute_kind."""

    INTEGER = 1
    REAL = 2
    TEXT = 3
    INTEGERS = 4
    REALS = 5
    TEXTS = 6
    TENSOR = 7
    GRAPH = 8


Attribute: TypeAlias = tuple[str, int, Any]

_LIST_OF = {Kind.INTEGER: Kind.INTEGERS, Kind.REAL: Kind.REALS, Kind.TEXT: Kind.TEXTS}
_SAMPLES: dict[Any, Any] = {bool: 0, int: 0, float: 0.0, str: "", np.ndarray: np.zeros(0)}


def _scalar(name: str, value: Any) -> tuple[Kind, Any]:
    if isinstance(value, numbers.Integral | np.bool_):
        if not -(2**63) <= int(value) < 2**63:
            raise InvalidArgumentError(f"the attribute '{name}' does not fit 64 bits")
        return Kind.INTEGER, int(value)
    if isinstance(value, numbers.Real):
        return Kind.REAL, float(np.float32(float(value)))
    if isinstance(value, str | bytes):
        return Kind.TEXT, value
    if isinstance(value, np.dtype | type):
        return Kind.INTEGER, _dtypes.number_of(value, f"the attribute '{name}'")
    raise InvalidArgumentError(f"the attribute '{name}' cannot be {value!r}")


def attribute(name: str, value: Any) -> Attribute:
    if isinstance(value, np.ndarray):
        return name, int(Kind.TENSOR), value
    if not isinstance(value, list | tuple | range):
        kind, value = _scalar(name, value)
        return name, int(kind), value
    elements = [_scalar(name, element) for element in value]
    kinds = {kind for kind, _ in elements} or {Kind.INTEGER}
    if Kind.TEXT in kinds and len(kinds) > 1:
        raise InvalidArgumentError(f"the attribute '{name}' mixes texts and numbers")
    return name, int(_LIST_OF[max(kinds)]), tuple(element for _, element in elements)


def declared(name: str, annotation: Any, default: Any) -> Attribute | None:
    """A parameter of a custom operator, whose annotation outranks its default's type."""
    origin = typing.get_origin(annotation) or annotation
    sample = _SAMPLES.get(origin)
    if sample is None and (parts := typing.get_args(annotation)) and parts[0] in _SAMPLES:
        sample = [_SAMPLES[parts[0]]] if origin not in (typing.Union, type(int | None)) else None
    if sample is None:
        return None if default is None else attribute(name, default)
    _, kind, value = attribute(name, sample)
    return name, kind, value if default is None else attribute(name, default)[2]
