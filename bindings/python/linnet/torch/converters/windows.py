"""Convolution, pooling and resampling."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from linnet.graph import Value
from linnet.torch.builder import Builder, converts, fixed, rank, require


def _per_axis(numbers: Any, count: int) -> list[int]:
    listed = fixed([numbers] if isinstance(numbers, int) else numbers, "a window")
    return listed * count if len(listed) == 1 else listed


def _batched(b: Builder, x: Any, count: int, work: Callable[[Any], Value]) -> Value:
    """PyTorch lets an input with `count` spatial axes lack the batch's."""
    if rank(x) == count + 2:
        return work(x)
    return b.op("Squeeze", work(b.unsqueeze(x, [0])), [0])


@converts("convolution")
def convolution(b: Builder, x: Any, weight: Any, bias: Any, *settings: Any) -> Value:
    stride, padding, dilation, is_transposed, output_padding, groups = settings
    count = rank(weight) - 2
    window = {
        "strides": _per_axis(stride, count),
        "pads": _per_axis(padding, count) * 2,
        "dilations": _per_axis(dilation, count),
        "group": groups,
    }
    if not is_transposed:
        return b.op("Conv", x, weight, bias, **window)
    extra = _per_axis(output_padding, count)
    return b.op("ConvTranspose", x, weight, bias, output_padding=extra, **window)


def _pool(b: Builder, op: str, count: int, x: Any, window: tuple[Any, ...], **more: Any) -> Value:
    kernel, stride, padding = window
    attributes = {
        "kernel_shape": _per_axis(kernel, count),
        "strides": _per_axis(stride or kernel, count),
        "pads": _per_axis(padding, count) * 2,
    }
    return _batched(b, x, count, lambda batch: b.op(op, batch, **attributes, **more))


def _max_pool(count: int, b: Builder, x: Any, *settings: Any) -> tuple[Value, None]:
    dilations, ceil_mode = _per_axis(settings[3], count), int(settings[4])
    pooled = _pool(b, "MaxPool", count, x, settings[:3], dilations=dilations, ceil_mode=ceil_mode)
    return pooled, None


def _average_pool(count: int, b: Builder, x: Any, *settings: Any) -> Value:
    ceil_mode, counts_padding, divisor = settings[3:]
    require(divisor is None, "divisor_override")
    flags = {"ceil_mode": int(ceil_mode), "count_include_pad": int(counts_padding)}
    return _pool(b, "AveragePool", count, x, settings[:3], **flags)


def _averaging_matrix(size: int, count: int) -> torch.Tensor:
    """[size, count]: each column averages one of PyTorch's windows, which may overlap."""
    matrix = torch.zeros(size, count, dtype=torch.float64)
    for column in range(count):
        start, end = column * size // count, -(-(column + 1) * size // count)
        matrix[start:end, column] = 1 / (end - start)
    return matrix


def _even_windows(b: Builder, x: Any, wanted: list[int]) -> list[int] | None:
    sizes = fixed(b.sizes(x)[-len(wanted) :], "an input's size")
    if any(size % count for size, count in zip(sizes, wanted, strict=True)):
        return None
    return [size // count for size, count in zip(sizes, wanted, strict=True)]


def _adaptive_average_pool(count: int, b: Builder, x: Any, output_size: Any) -> Value:
    wanted = _per_axis(output_size, count)
    if set(wanted) == {1}:
        return _batched(b, x, count, functools.partial(b.op, "GlobalAveragePool"))
    if kernel := _even_windows(b, x, wanted):
        return x if set(kernel) == {1} else _pool(b, "AveragePool", count, x, (kernel, kernel, 0))
    for axis, size in enumerate(wanted, -count):
        matrix = b.promoted(_averaging_matrix(x.shape[axis], size))
        x = b.swap(b.op("MatMul", b.swap(x, axis, -1), matrix), axis, -1)
    return b.value(x)


def _adaptive_max_pool(count: int, b: Builder, x: Any, output_size: Any) -> tuple[Value, None]:
    wanted = _per_axis(output_size, count)
    if set(wanted) == {1}:
        return _batched(b, x, count, functools.partial(b.op, "GlobalMaxPool")), None
    kernel = _even_windows(b, x, wanted)
    require(kernel, "an output size that does not divide the input's")
    return _pool(b, "MaxPool", count, x, (kernel, kernel, 0)), None


for _count in (2, 3):
    converts(f"max_pool{_count}d_with_indices")(functools.partial(_max_pool, _count))
    converts(f"avg_pool{_count}d")(functools.partial(_average_pool, _count))
    converts(f"adaptive_max_pool{_count}d")(functools.partial(_adaptive_max_pool, _count))
    converts(f"adaptive_avg_pool{_count}d", f"_adaptive_avg_pool{_count}d")(
        functools.partial(_adaptive_average_pool, _count)
    )


def _output_sizes(b: Builder, x: Any, sizes: Any, scales: Any) -> tuple[list[Any], list[Any]]:
    """And each axis's scale, or None. Given one, PyTorch samples by that and not by the sizes."""
    scales = scales[0] if len(scales) == 1 and not isinstance(scales[0], float) else scales
    scales = [None] * (rank(x) - 2) if scales is None else list(scales)
    require(not any(isinstance(scale, Value) for scale in scales), "a scale that varies")
    if sizes is None:
        sizes = [
            int(n * scale)
            if isinstance(n, int)
            else b.cast(b.cast(n, torch.float64) * scale, torch.int64)
            for n, scale in zip(b.sizes(x)[2:], scales, strict=True)
        ]
    return list(sizes), scales


def _whole_factor(length: Any, size: Any, scale: float | None) -> float | None:
    if scale is None and isinstance(length, int) and isinstance(size, int):
        scale = size / length
    return scale if scale is not None and float(scale).is_integer() else None


def _nearest_positions(b: Builder, length: Any, size: Any, scale: Any, is_exact: bool) -> Value:
    """With PyTorch's float32 arithmetic, which decides the ties, and its two shortcuts."""
    old, new = (b.cast(n, torch.float32) for n in (length, size))
    step = old / new if scale is None else b.cast(1 / scale, torch.float32)
    if not is_exact:
        is_simple = b.op("Or", b.op("Equal", new, old), b.op("Equal", new, old * 2))
        step = b.op("Where", is_simple, old / new, step)
    steps = b.cast(b.op("Range", 0, size, 1), torch.float32)
    if is_exact:  # it finds the centre with one rounding, and then the nearest position
        centres = b.cast(steps + 0.5, torch.float64) * b.cast(step, torch.float64) - 0.5
        places = b.cast(centres, torch.float32) + 0.5
    else:
        places = steps * step
    return b.op("Min", b.cast(places, torch.int64), b.op("Sub", length, 1))


def _nearest(is_exact: bool, b: Builder, x: Any, sizes: Any, *given_scales: Any) -> Value:
    axes = list(zip(b.sizes(x)[2:], *_output_sizes(b, x, sizes, given_scales), strict=True))
    factors = [_whole_factor(*axis) for axis in axes]
    if None not in factors:
        rules = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return b.op(
            "Resize", x, None, torch.tensor([1.0, 1, *factors], dtype=torch.float32), **rules
        )
    for index, axis in enumerate(axes, 2):
        x = b.op("Gather", x, _nearest_positions(b, *axis, is_exact), axis=index)
    return b.value(x)


def _smooth(mode: str, b: Builder, x: Any, sizes: Any, align_corners: bool, *given: Any) -> Value:
    sizes, scales = _output_sizes(b, x, sizes, given)
    settings = {
        "mode": mode,
        "axes": list(range(2, rank(x))),
        "coordinate_transformation_mode": "align_corners" if align_corners else "half_pixel",
    }
    if align_corners or None in scales:
        return b.op("Resize", x, None, None, sizes, **settings)
    if mode == "linear":  # PyTorch copies an axis whose size stays
        scales = [
            1 if n == size else s for n, size, s in zip(x.shape[2:], sizes, scales, strict=True)
        ]
    # Rounded up, so that 0.7 times 10 is still 7.
    factors = torch.tensor(scales, dtype=torch.float32)
    is_short = factors.double() < torch.tensor(scales, dtype=torch.float64)
    factors = torch.where(is_short, factors.nextafter(factors * 2), factors)
    return b.op("Resize", x, None, factors, **settings)


for _count in (1, 2, 3):
    converts(f"upsample_nearest{_count}d")(functools.partial(_nearest, False))
    converts(f"_upsample_nearest_exact{_count}d")(functools.partial(_nearest, True))
converts("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")(
    functools.partial(_smooth, "linear")
)
converts("upsample_bicubic2d")(functools.partial(_smooth, "cubic"))


@converts("grid_sampler_2d", "grid_sampler_3d")
def grid_sample(b: Builder, x: Any, grid: Any, mode: int, padding: int, aligns: bool) -> Value:
    return b.op(
        "GridSample",
        x,
        grid,
        mode=("linear", "nearest", "cubic")[mode],
        padding_mode=("zeros", "border", "reflection")[padding],
        align_corners=int(aligns),
    )
