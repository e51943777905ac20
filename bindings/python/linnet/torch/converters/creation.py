"""Tensors made from sizes alone."""

from typing import Any

import torch

from linnet.graph import Value
from linnet.torch.builder import Builder, converts, require


@converts("full")
def full(b: Builder, sizes: list[Any], fill: Any, dtype: torch.dtype | None = None) -> Value:
    return b.op("Expand", b.promoted(fill), sizes)


@converts("full_like", "fill")
def full_like(b: Builder, x: Any, fill: Any, dtype: torch.dtype | None = None) -> Value:
    return b.expand_as(b.promoted(fill), x)


@converts("empty")
def empty(b: Builder, sizes: list[Any], dtype: torch.dtype | None) -> Value:
    return full(b, sizes, 0)


@converts("empty_strided", "empty_permuted")
def empty_in_order(b: Builder, sizes: list[Any], _order: Any, dtype: torch.dtype | None) -> Value:
    return full(b, sizes, 0)


@converts("scalar_tensor")
def scalar_tensor(b: Builder, number: Any, dtype: torch.dtype | None) -> Value:
    return b.promoted(number)


@converts("arange")
def arange(b: Builder, *limits: Any, dtype: torch.dtype | None) -> Value:
    start, end, step = (0, limits[0], 1) if len(limits) == 1 else (*limits, 1)[:3]
    traced = map(b.traced, range(len(b.node.args)))
    is_real = any(isinstance(one, float | torch.SymFloat) for one in traced)
    exact = torch.float64 if is_real else torch.int64
    return b.promoted(b.op("Range", *(b.cast(one, exact) for one in (start, end, step))))


def _noise(b: Builder, sizes: list[Any], generator: Any) -> Value:
    require(generator is None, "a generator of its own")
    b.is_random = True
    op = "RandomNormalLike" if "randn" in str(b.node.target) else "RandomUniformLike"
    return b.op(op, full(b, sizes, 0))


@converts("rand", "randn", folds=False)
def noise(b: Builder, sizes: list[Any], dtype: torch.dtype | None, generator: Any = None) -> Value:
    return _noise(b, sizes, generator)


@converts("rand_like", "randn_like", folds=False)
def noise_like(b: Builder, x: Any, dtype: torch.dtype | None, generator: Any = None) -> Value:
    return _noise(b, b.sizes(x), generator)
