"""Which operators PyTorch takes apart before the converters see them, and how."""

from typing import Any

import torch
from torch.nn import functional

from linnet.torch.builder import CONVERTERS, require
from linnet.torch.translation import name_of

# Overloads that PyTorch restates as another of the same operator.
_RESTATED = {
    "aten.var.default",
    "aten.var.dim",
    "aten.var_mean.default",
    "aten.var_mean.dim",
    "aten.where.default",
}
_MASK_OF_KEYS = 1


def _multi_head_attention(
    query: Any,
    key: Any,
    value: Any,
    width: int,
    heads: int,
    qkv_weight: Any,
    qkv_bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Any, Any]:
    """[batch, positions, width]. The mask hides where it is not zero."""
    require(not query.is_nested, "nested tensors are not supported; set enable_nested_tensor=False")
    parts = zip((query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True)
    q, k, v = (
        functional.linear(*part).unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts
    )
    if mask is not None:
        mask = ~(mask[:, None, None] if mask_type == _MASK_OF_KEYS else mask).bool()
    weights = None
    if need_weights:
        scores = q @ k.mT / (width // heads) ** 0.5
        weights = (scores if mask is None else scores.where(mask, -torch.inf)).softmax(-1)
        weights = weights.mean(1) if average_weights else weights
    attended = functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
    return functional.linear(attended, out_weight, out_bias), weights


def _encoder_layer(x: Any, *arguments: Any) -> Any:
    attention, (uses_gelu, norm_first, eps) = arguments[:6], arguments[6:9]
    norms, inner, outer = (arguments[9:11], arguments[11:13]), arguments[13:15], arguments[15:17]
    mask, mask_type = (*arguments[17:], None, None)[:2]

    def attend(y: Any) -> Any:
        settings: dict[str, Any] = {"mask": mask, "need_weights": False, "mask_type": mask_type}
        return _multi_head_attention(y, y, y, *attention, **settings)[0]

    def feed(y: Any) -> Any:
        activation = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activation(functional.linear(y, *inner)), *outer)

    for layer, norm in zip((attend, feed), norms, strict=True):
        if norm_first:
            x = x + layer(functional.layer_norm(x, x.shape[-1:], *norm, eps))
        else:
            x = functional.layer_norm(x + layer(x), x.shape[-1:], *norm, eps)
    return x


def table_from(standard: Any) -> dict[Any, Any]:
    """Those of the `standard` ones whose operators have no converter, and nn's fused fast paths."""
    return {
        op: rule
        for op, rule in standard.items()
        if name_of(op) not in CONVERTERS or str(op) in _RESTATED
    } | {
        torch.ops.aten._native_multi_head_attention.default: _multi_head_attention,
        torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
    }
