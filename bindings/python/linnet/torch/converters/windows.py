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


def _resize(b: Builder, x: Any, sizes: Any, scales: Any, **attributes: Any) -> Value:
    """Where it was given scales, PyTorch samples by those and not by the rounded sizes."""
    scales = scales[0] if len(scales) == 1 and not isinstance(scales[0], float) else scales
    axes = list(range(2, rank(x)))
    if scales is None or None in scales:
        return b.op("Resize", x, None, None, sizes, axes=axes, **attributes)
    require(all(isinstance(scale, int | float) for scale in scales), "a scale that varies")
    if attributes["coordinate_transformation_mode"] == "align_corners":
        lengths = [b.cast(b.size(x, axis), torch.float64) for axis in axes]
        sizes = [b.cast(n * scale, torch.int64) for n, scale in zip(lengths, scales, strict=True)]
        return b.op("Resize", x, None, None, sizes, axes=axes, **attributes)
    # Rounded up, so that 0.7 times 10 is still 7.
    factors = torch.tensor(scales, dtype=torch.float32)
    is_short = factors.double() < torch.tensor(scales, dtype=torch.float64)
    factors = torch.where(is_short, factors.nextafter(factors * 2), factors)
    return b.op("Resize", x, None, factors, axes=axes, **attributes)


def _nearest(
    coordinates: str, rounding: str, b: Builder, x: Any, sizes: Any, *scales: Any
) -> Value:
    settings = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    return _resize(b, x, sizes, scales, mode="nearest", **settings)


def _smooth(mode: str, b: Builder, x: Any, sizes: Any, align_corners: bool, *scales: Any) -> Value:
    coordinates = "align_corners" if align_corners else "half_pixel"
    return _resize(b, x, sizes, scales, mode=mode, coordinate_transformation_mode=coordinates)


for _count in (1, 2, 3):
    converts(f"upsample_nearest{_count}d")(functools.partial(_nearest, "asymmetric", "floor"))
    converts(f"_upsample_nearest_exact{_count}d")(
        functools.partial(_nearest, "half_pixel", "round_prefer_ceil")
    )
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
