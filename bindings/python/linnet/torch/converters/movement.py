"""Views, joins and padding."""

from typing import Any

from linnet.graph import Value
from linnet.torch.builder import Builder, Coded, axis_of, converts, rank, require

_END = 2**63 - 1
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@converts("view", "_unsafe_view")
def view(b: Builder, x: Any, sizes: Any) -> Value:
    require(isinstance(sizes, list | tuple), "reading the bits as another type")
    return b.reshape(x, sizes)


@converts("permute")
def permute(b: Builder, x: Any, dims: list[int]) -> Value | Coded:
    order = [axis_of(x, dim) for dim in dims]
    return x.transposed() if isinstance(x, Coded) and order == [1, 0] else b.permute(x, order)


@converts("expand")
def expand(b: Builder, x: Any, sizes: list[Any], implicit: bool) -> Value:
    return b.op("Expand", x, [1 if size == -1 else size for size in sizes])


@converts("repeat")
def repeat(b: Builder, x: Any, repeats: list[Any]) -> Value:
    return b.op("Tile", b.unsqueeze(x, range(len(repeats) - rank(x))), repeats)


@converts("squeeze")
def squeeze(b: Builder, x: Value, dims: Any = None) -> Value:
    listed = range(rank(x)) if dims is None else [dims] if isinstance(dims, int) else dims
    sizes = b.traced(0).shape
    axes = [dim for dim in listed if sizes and isinstance(sizes[dim], int) and sizes[dim] == 1]
    return b.op("Squeeze", x, axes) if axes else x


@converts("unsqueeze")
def unsqueeze(b: Builder, x: Any, dim: int) -> Value:
    return b.unsqueeze(x, [dim])


@converts("slice")
def slice_axis(b: Builder, x: Any, dim: int, start: Any, end: Any, step: Any) -> Value:
    start, end = 0 if start is None else start, _END if end is None else end
    if (start, end, step) == (0, _END, 1):
        return b.value(x)
    return b.op("Slice", x, [start], [end], [dim], [step])


@converts("select")
def select(b: Builder, x: Any, dim: int, index: Any) -> Value:
    return b.op("Gather", x, index, axis=dim)


@converts("flip")
def flip(b: Builder, x: Value, dims: list[int]) -> Value:
    count = len(dims) if rank(x) > 0 else 0
    return b.op("Slice", x, [-1] * count, [-_END] * count, dims, [-1] * count) if count else x


@converts("cat")
def cat(b: Builder, tensors: list[Any], dim: int) -> Value:
    # PyTorch lets an empty vector stand beside tensors of any rank.
    parts = [one for one in tensors if tuple(one.shape) != (0,)] or tensors[:1]
    return b.op("Concat", *map(b.promoted, parts), axis=dim)


@converts("split_with_sizes")
def split(b: Builder, x: Any, sizes: list[Any], dim: int) -> tuple[Value, ...]:
    return b.op_outputs("Split", len(sizes), x, sizes, axis=dim)


@converts("pad")
def pad(b: Builder, x: Any, amounts: list[Any], mode: str, fill: Any = None) -> Value:
    """`amounts` has a pair for each axis, from the last one back."""
    axes = [-1 - index for index in range(len(amounts) // 2)]
    ends = [*amounts[::2], *amounts[1::2]]
    if mode == "constant":
        return b.op("Pad", x, ends, b.promoted(fill or 0), axes)
    cuts = [min(amount, 0) if isinstance(amount, int) else 0 for amount in ends]
    if mode == "circular" or not any(cuts):
        return b.op("Pad", x, ends, None, axes, mode=_PAD_MODES[mode])
    # PyTorch reflects what it is about to cut off too.
    additions = [0 if cut else amount for cut, amount in zip(cuts, ends, strict=True)]
    return b.op(
        "Pad", b.op("Pad", x, additions, None, axes, mode=_PAD_MODES[mode]), cuts, None, axes
    )


@converts("constant_pad_nd")
def constant_pad(b: Builder, x: Any, amounts: list[Any], fill: Any) -> Value:
    return pad(b, x, amounts, "constant", fill)


@converts("reflection_pad1d", "reflection_pad2d", "reflection_pad3d")
def reflection_pad(b: Builder, x: Any, amounts: list[Any]) -> Value:
    return pad(b, x, amounts, "reflect")


@converts("replication_pad1d", "replication_pad2d", "replication_pad3d")
def replication_pad(b: Builder, x: Any, amounts: list[Any]) -> Value:
    return pad(b, x, amounts, "replicate")


@converts("unfold")
def unfold(b: Builder, x: Value, dim: int, size: int, step: int) -> Value:
    axis = axis_of(x, dim)
    starts = b.op("Range", 0, b.op("Sub", b.size(x, axis), size - 1), step)
    positions = b.op("Add", b.unsqueeze(starts, [1]), list(range(size)))
    others = [index for index in range(rank(x) + 1) if index != axis + 1]
    return b.permute(b.op("Gather", x, positions, axis=axis), [*others, axis + 1])


@converts("tril", "triu")
def triangle(b: Builder, x: Any, diagonal: Any) -> Value:
    return b.op("Trilu", x, diagonal, upper=int("triu" in str(b.node.target)))
