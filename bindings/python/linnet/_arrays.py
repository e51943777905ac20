"""The conversions that the native module leaves to Python: all but those of the usual arrays."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linnet import _dtypes
from linnet.errors import InvalidArgumentError

_MAX_RANK = 10
_DLPACK_HOST_DEVICES = (1, 3)


class SupportsDLPack(Protocol):
    @property
    def __dlpack__(self) -> Any: ...


Array: TypeAlias = NDArray[Any]
ArrayInput: TypeAlias = ArrayLike | SupportsDLPack


def as_array(value: Any, label: str) -> Array:
    """Shares the memory where it can."""
    try:
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
            return np.asarray(value)
        if value.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES:
            raise BufferError("it is not in the CPU's memory; move it there")
        return np.from_dlpack(value.detach() if hasattr(value, "detach") else value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"{label} cannot be read as an array: {error}") from error


def _converted(array: Array, number: int, label: str) -> Array:
    """Python's numbers have no width of their own, so they take the one that is wanted."""
    wanted = _dtypes.numpy_type(number)
    if number == _dtypes.STRING:
        return array
    if array.dtype.kind not in "biuf":
        raise InvalidArgumentError(f"{label} must hold numbers of the type {wanted}")
    result = array.astype(wanted)
    if "float" not in wanted.name and not np.array_equal(result, array):
        raise InvalidArgumentError(f"{label} holds numbers that do not fit the type {wanted}")
    return result


def prepare(value: Any, expected: int, label: str) -> tuple[int, Sequence[int], Any]:
    """The type, the shape, and the packed bytes or the texts."""
    array = as_array(value, label)
    if expected != _dtypes.UNDEFINED and not hasattr(value, "dtype"):
        array = _converted(array, expected, label)
    if array.ndim > _MAX_RANK:
        raise InvalidArgumentError(f"{label} has {array.ndim} axes, and the limit is {_MAX_RANK}")
    number = _dtypes.number_of(array.dtype, label)
    if number == _dtypes.STRING:
        texts = tuple(array.flat)
        if not all(isinstance(text, str | bytes) for text in texts):
            raise InvalidArgumentError(f"{label} holds objects that are neither numbers nor texts")
        return number, array.shape, texts
    native = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
    raw = np.ascontiguousarray(native).reshape(-1).view(np.uint8)
    if bits := _dtypes.PACKED_BITS.get(number):
        stream = np.unpackbits(raw[:, None], axis=1, count=bits, bitorder="little")
        raw = np.packbits(stream, bitorder="little")
    return number, array.shape, raw


def restore(number: int, shape: Sequence[int], elements: Any) -> Array:
    """The reverse of `prepare`."""
    if number == _dtypes.STRING:
        return np.array(elements, dtype=object).reshape(shape)
    raw: Array = elements
    if bits := _dtypes.PACKED_BITS.get(number):
        stream = np.unpackbits(raw, count=bits * int(np.prod(shape)), bitorder="little")
        raw = np.packbits(stream.reshape(-1, bits), axis=1, bitorder="little")
    return raw.view(_dtypes.numpy_type(number)).reshape(shape)


def to_maps(keys: Array, rows: Array) -> list[dict[Any, float]]:
    return [dict(zip(keys.tolist(), row, strict=True)) for row in rows.tolist()]
