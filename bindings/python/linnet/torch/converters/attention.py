"""Scaled dot-product attention."""

from typing import Any

from linnet.graph import Value
from linnet.torch.builder import Builder, converts, rank, require


def _with_four_axes(b: Builder, x: Any, batch: list[Any]) -> Value:
    """[batch, heads, positions, width], where `batch` has the sizes before the heads."""
    if len(batch) <= 1:
        return b.unsqueeze(x, range(4 - rank(x)))
    padded = b.unsqueeze(x, range(len(batch) + 3 - rank(x)))
    return b.reshape(b.op("Expand", padded, [*batch, 1, 1, 1]), [-1, *b.sizes(padded)[-3:]])


@converts("scaled_dot_product_attention")
def attention(
    b: Builder,
    query: Any,
    key: Any,
    value: Any,
    mask: Any,
    dropout: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool = False,
) -> Value:
    require(dropout == 0, "dropout; call .eval() first")
    require(not isinstance(scale, Value), "a scale that varies")
    batch = b.sizes(query)[:-3]
    parts = [_with_four_axes(b, one, batch) for one in (query, key, value)]
    if wide := [one for one in parts if one.shape is not None and one.shape[0] != 1]:
        parts = [b.op("Expand", one, [b.size(wide[0], 0), 1, 1, 1]) for one in parts]
    if mask is not None:
        # ONNX would pad a mask that is shorter than the keys, where PyTorch broadcasts it.
        parts.append(b.op("Expand", _with_four_axes(b, mask, batch), [b.size(key, -2)]))
    scale = None if scale is None else float(scale)
    result = b.op("Attention", *parts, is_causal=int(is_causal), scale=scale)
    if rank(query) == 4:
        return result
    return b.reshape(result, [*b.sizes(query)[:-1], b.size(value, -1)])


@converts("_scaled_dot_product_flash_attention_for_cpu")
def flash_attention(b: Builder, *arguments: Any, attn_mask: Any, scale: Any) -> tuple[Value, None]:
    query, key, value, dropout, is_causal = arguments
    return attention(b, query, key, value, attn_mask, dropout, is_causal, scale), None
