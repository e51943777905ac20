"""Element types: ONNX's numbers, which the C API uses, and NumPy's types."""

from typing import Any

import numpy as np

from linnet.errors import InvalidArgumentError, UnsupportedError

UNDEFINED = 0
STRING = 8

# For each number: Linnet's name, that of NumPy or ml_dtypes, and ONNX's.
_TYPES = {
    1: ("float32", "float32", "float"),
    2: ("uint8", "uint8", "uint8"),
    3: ("int8", "int8", "int8"),
    4: ("uint16", "uint16", "uint16"),
    5: ("int16", "int16", "int16"),
    6: ("int32", "int32", "int32"),
    7: ("int64", "int64", "int64"),
    STRING: ("string", "object", "string"),
    9: ("bool", "bool", "bool"),
    10: ("float16", "float16", "float16"),
    11: ("float64", "float64", "double"),
    12: ("uint32", "uint32", "uint32"),
    13: ("uint64", "uint64", "uint64"),
    16: ("bfloat16", "bfloat16", "bfloat16"),
    17: ("float8e4m3fn", "float8_e4m3fn", "float8e4m3fn"),
    18: ("float8e4m3fnuz", "float8_e4m3fnuz", "float8e4m3fnuz"),
    19: ("float8e5m2", "float8_e5m2", "float8e5m2"),
    20: ("float8e5m2fnuz", "float8_e5m2fnuz", "float8e5m2fnuz"),
    21: ("uint4", "uint4", "uint4"),
    22: ("int4", "int4", "int4"),
    23: ("float4e2m1", "float4_e2m1fn", "float4e2m1"),
    24: ("float8e8m0", "float8_e8m0fnu", "float8e8m0"),
    25: ("uint2", "uint2", "uint2"),
    26: ("int2", "int2", "int2"),
    27: ("float6e2m3", "float6_e2m3fn", "float6e2m3"),
    28: ("float6e3m2", "float6_e3m2fn", "float6e3m2"),
}
_FIRST_BEYOND_NUMPY = 16
_NUMBERS = {name: number for number, names in _TYPES.items() for name in names[:2]}

# The bits of the types whose elements share bytes.
PACKED_BITS = {21: 4, 22: 4, 23: 4, 25: 2, 26: 2, 27: 6, 28: 6}


def number_of(dtype: Any, label: str) -> int:
    """From a name, or anything that NumPy takes for a type."""
    if isinstance(dtype, str) and dtype in _NUMBERS:
        return _NUMBERS[dtype]
    try:
        known = np.dtype(dtype)
    except TypeError:
        raise InvalidArgumentError(f"{label}: {dtype!r} is not an element type") from None
    if known.kind in "OSTU":
        return STRING
    if known.name not in _NUMBERS:
        raise InvalidArgumentError(f"{label} has the type {known}, which models do not use")
    return _NUMBERS[known.name]


def name_of(number: int) -> str:
    return _TYPES[number][0]


def onnx_name(name: str) -> str:
    return _TYPES[_NUMBERS[name]][2]


def numpy_type(number: int) -> np.dtype[Any]:
    name = _TYPES[number][1]
    if number < _FIRST_BEYOND_NUMPY:
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise UnsupportedError(f"NumPy has no {name}; run: pip install ml_dtypes") from None
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype
