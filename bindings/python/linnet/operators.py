"""Custom operators, written as Python functions on NumPy arrays."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from linnet import _attributes, _dtypes
from linnet._arrays import Array, as_array
from linnet.errors import InvalidArgumentError

_ANY_NUMBER = 2**64 - 1

# None for an input that is left out; or the type, the shape and perhaps the elements.
_Operand: TypeAlias = tuple[int, list[int], bytearray | None] | None


class TensorType(NamedTuple):
    """An operator's input or output without its elements.

    While a model loads, sizes that vary are negative, and equal ones are the same size. Copy such
    a size to an output that shares it, and give None for one that must be computed.
    """

    dtype: Any
    shape: Sequence[int | None]


class Operator:
    """A function that graphs and ONNX files may use as a node. `operator` makes one."""

    def __init__(
        self,
        function: Callable[..., Any],
        domain: str,
        name: str,
        outputs: int,
        types: Callable[..., Any] | None,
        pure: bool,
    ) -> None:
        self.function, self.domain, self.name, self.outputs = function, domain, name, outputs
        self._types = types
        parameters = inspect.signature(function, eval_str=True).parameters.values()
        inputs = [one for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]
        keywords = [one for one in parameters if one.kind == one.KEYWORD_ONLY]
        keywords.sort(key=lambda one: one.default is not one.empty)
        is_list = any(one.kind == one.VAR_POSITIONAL for one in parameters)
        self._definition = {
            "domain": domain,
            "name": name,
            "min_inputs": sum(one.default is one.empty for one in inputs),
            "max_inputs": _ANY_NUMBER if is_list else len(inputs),
            "outputs": outputs,
            "attributes": tuple(map(self._declare, keywords)),
            "required_attributes": sum(one.default is one.empty for one in keywords),
            "pure": pure,
            "has_shapes": types is not None,
        }

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        """Calls the function itself."""
        return self.function(*inputs, **attributes)

    def __repr__(self) -> str:
        return f"<linnet.Operator {self.domain}.{self.name}>"

    def _declare(self, parameter: inspect.Parameter) -> _attributes.Attribute:
        default = None if parameter.default is parameter.empty else parameter.default
        attribute = _attributes.declared(parameter.name, parameter.annotation, default)
        if attribute is None or parameter.default is None:
            raise InvalidArgumentError(
                f"{self.name}: the attribute '{parameter.name}' needs a default other than None, "
                "or none and an annotation such as int, float, str or list[int]"
            )
        return attribute

    def _as_list(self, results: Any, is_one: bool) -> list[Any]:
        listed = [results] if is_one else list(results)
        if len(listed) != self.outputs:
            raise InvalidArgumentError(
                f"{self.name} gave {len(listed)} outputs, not {self.outputs}"
            )
        return listed

    def _infer(
        self, inputs: list[_Operand], _outputs: list[_Operand], attributes: dict[str, Any]
    ) -> list[tuple[int, list[int]]]:
        assert self._types is not None
        given = [one and TensorType(_dtypes.numpy_type(one[0]), tuple(one[1])) for one in inputs]
        answers = self._as_list(self._types(*given, **attributes), self.outputs == 1)
        return [
            (_dtypes.number_of(dtype, self.name), [-1 if n is None else int(n) for n in shape])
            for dtype, shape in answers
        ]

    def _compute(
        self, inputs: list[_Operand], outputs: list[_Operand], attributes: dict[str, Any]
    ) -> list[bytes]:
        results = self.function(*map(_array_of, inputs), **attributes)
        arrays = self._as_list(results, not isinstance(results, tuple))
        return [self._bytes_of(*entry) for entry in enumerate(zip(arrays, outputs, strict=True))]

    def _bytes_of(self, index: int, pair: tuple[Any, _Operand]) -> bytes:
        result, output = pair
        assert output is not None
        label = f"output {index} of {self.name}"
        array, dtype, shape = as_array(result, label), _dtypes.numpy_type(output[0]), output[1]
        if list(array.shape) != shape or not np.can_cast(array.dtype, dtype, "same_kind"):
            rule = "its `types` say" if self._types else "its first input is; give it `types`"
            raise InvalidArgumentError(
                f"{label} is {array.dtype}{list(array.shape)}, not {dtype}{shape} as {rule}"
            )
        return array.astype(dtype, copy=False).tobytes()


def _array_of(operand: _Operand) -> Array | None:
    if operand is None:
        return None
    number, shape, elements = operand
    return np.frombuffer(elements or b"", _dtypes.numpy_type(number)).reshape(shape)


def operator(
    domain: str,
    name: str | None = None,
    *,
    outputs: int = 1,
    types: Callable[..., Any] | None = None,
    pure: bool = False,
) -> Callable[[Callable[..., Any]], Operator]:
    """A decorator that makes a function an operator, by default of the function's own name.

    Its positional parameters are the inputs, and its keyword-only ones the attributes. It returns
    an array, or a tuple of `outputs` arrays. Those have the type and shape of the first input,
    unless `types` says otherwise: that is called likewise, but with a `TensorType` for each input,
    and returns one for each output. The results of a `pure` operator follow from its arguments
    alone, so equal nodes may be merged, and constant ones computed once.
    """
    return lambda function: Operator(
        function, domain, name or function.__name__, outputs, types, pure
    )
