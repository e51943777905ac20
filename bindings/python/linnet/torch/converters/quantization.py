"""Fake quantisation, as the pairs of QuantizeLinear and DequantizeLinear that run in int8."""

from typing import Any

import torch

from linnet.graph import Value
from linnet.torch.builder import Builder, Coded, axis_of, converts, rank, require

_CODE_TYPES = (torch.uint8, torch.int8, torch.uint16, torch.int16)


def _code_type(low: int, high: int) -> torch.dtype:
    fitting = [
        one for one in _CODE_TYPES if torch.iinfo(one).min <= low and high <= torch.iinfo(one).max
    ]
    require(fitting, "codes of more than 16 bits")
    return fitting[0]


def _constants(
    scale: Any, zero_point: Any, dtype: torch.dtype, is_per_axis: bool
) -> tuple[Any, Any]:
    require(not isinstance(scale, Value) and not isinstance(zero_point, Value), "scales that vary")
    scale = torch.as_tensor(scale).to(torch.float32).reshape([-1] if is_per_axis else [])
    zero_point = torch.as_tensor(0 if zero_point is None else zero_point)
    require(not zero_point.is_floating_point() or not zero_point.frac().any(), "a real zero point")
    return scale, zero_point.to(dtype).reshape(-1).expand(scale.numel()).reshape(scale.shape)


def _quantize(
    b: Builder, x: Any, scale: Any, zero_point: Any, axis: int, limits: tuple[int, int]
) -> Any:
    """Codes of the zero point's type, within `limits`."""
    along = [-1 if index == axis else 1 for index in range(rank(x))] if scale.ndim else []
    step, zero = scale.reshape(along), zero_point.float().reshape(along)
    if isinstance(x, torch.Tensor):
        return ((x * (1 / step)).round() + zero).clamp(*limits).to(zero_point.dtype)
    x = b.cast(x, torch.float32)
    whole = torch.iinfo(zero_point.dtype)
    if limits != (whole.min, whole.max):
        low, high = ((limit - zero) * step for limit in limits)
        x = b.op("Min", b.op("Max", x, low), high) if scale.ndim else b.op("Clip", x, low, high)
    return b.op("QuantizeLinear", x, scale, zero_point, axis=axis)


def _dequantize(b: Builder, codes: Any, scale: Any, zero_point: Any, axis: int) -> Value | Coded:
    if isinstance(codes, torch.Tensor) and b.result.dtype == torch.float32:
        return Coded(codes, scale, zero_point, axis)
    return b.promoted(b.op("DequantizeLinear", codes, scale, zero_point, axis=axis))


def _fake(b: Builder, x: Any, scale: Any, zero_point: Any, dim: int | None, *limits: int) -> Any:
    low, high = limits
    scale, zero_point = _constants(scale, zero_point, _code_type(low, high), dim is not None)
    axis = axis_of(x, dim or 0)
    codes = _quantize(b, x, scale, zero_point, axis, (low, high))
    result = _dequantize(b, codes, scale, zero_point, axis)
    return (result, None) if "cachemask" in str(b.node.target) else result


@converts(
    "fake_quantize_per_tensor_affine", "fake_quantize_per_tensor_affine_cachemask", folds=False
)
def fake_per_tensor(b: Builder, x: Any, scale: Any, zero_point: Any, low: int, high: int) -> Any:
    return _fake(b, x, scale, zero_point, None, low, high)


converts(
    "fake_quantize_per_channel_affine", "fake_quantize_per_channel_affine_cachemask", folds=False
)(_fake)


# ---- What PyTorch 2's own flow, convert_pt2e, leaves in a graph


@converts("quantized_decomposed.quantize_per_channel")
def quantize_per_channel(b: Builder, x: Any, scale: Any, zero_point: Any, *rest: Any) -> Any:
    dim, low, high, dtype = rest
    scale, zero_point = _constants(scale, zero_point, dtype, dim is not None)
    return _quantize(b, x, scale, zero_point, axis_of(x, dim or 0), (low, high))


@converts("quantized_decomposed.quantize_per_tensor")
def quantize_per_tensor(b: Builder, x: Any, scale: Any, zero_point: Any, *rest: Any) -> Any:
    return quantize_per_channel(b, x, scale, zero_point, None, *rest)


@converts("quantized_decomposed.dequantize_per_channel", folds=False)
def dequantize_per_channel(
    b: Builder, codes: Any, scale: Any, zero_point: Any, *rest: Any, out_dtype: Any
) -> Any:
    dim, _, _, dtype = rest
    scale, zero_point = _constants(scale, zero_point, dtype, dim is not None)
    return _dequantize(b, codes, scale, zero_point, axis_of(codes, dim or 0))


@converts("quantized_decomposed.dequantize_per_tensor", folds=False)
def dequantize_per_tensor(
    b: Builder, codes: Any, scale: Any, zero_point: Any, *rest: Any, out_dtype: Any
) -> Any:
    return dequantize_per_channel(b, codes, scale, zero_point, None, *rest, out_dtype=out_dtype)
