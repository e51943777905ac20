"""Reading and writing by position."""

import functools
from typing import Any

import torch

from linnet.graph import Value
from linnet.torch.builder import Builder, axis_of, converts, fixed, rank, require
from linnet.torch.converters.movement import slice_axis

_REDUCTIONS = {
    "add": "add",
    "sum": "add",
    "multiply": "mul",
    "prod": "mul",
    "amax": "max",
    "amin": "min",
}


@converts("embedding")
def embedding(b: Builder, table: Any, indices: Any, *_for_training: Any) -> Value:
    # ONNX would count a negative id from the end. Like PyTorch, this makes it an error.
    ids = b.cast(indices, torch.int64)
    checked = b.op("Where", b.op("Less", ids, 0), b.op("Sub", ids, b.size(table, 0)), ids)
    return b.op("Gather", table, checked)


@converts("index_select")
def index_select(b: Builder, x: Any, dim: int, indices: Any) -> Value:
    return b.op("Gather", x, b.reshape(indices, [-1]), axis=dim)


@converts("gather")
def gather(b: Builder, x: Any, dim: int, indices: Any, sparse_grad: bool) -> Value:
    return b.op("GatherElements", x, indices, axis=dim)


@converts("nonzero")
def nonzero(b: Builder, x: Any) -> Value:
    return b.swap(b.op("NonZero", x), 0, 1)


def _is_mask(index: Any) -> bool:
    return str(index.dtype).removeprefix("torch.") in ("bool", "uint8")


def _positions_by_axis(b: Builder, indices: list[Any]) -> dict[int, Value]:
    """A mask stands for the positions where it is true, along as many axes as it has."""
    positions: dict[int, Value] = {}
    axis = 0
    for index in indices:
        if index is not None and _is_mask(index):
            require(rank(index) > 0, "a mask of no axes")
            rows = b.op("NonZero", index)
            positions |= {axis + row: b.op("Gather", rows, row) for row in range(rank(index))}
            axis += rank(index)
            continue
        if index is not None:
            positions[axis] = b.cast(index, torch.int64)
        axis += 1
    return positions


class _Selection:
    """NumPy's advanced indexing, for GatherND or ScatterND with the indexed axes in front."""

    def __init__(self, b: Builder, x: Any, positions: dict[int, Value]) -> None:
        axes = list(positions)
        self.order = axes + [axis for axis in range(rank(x)) if axis not in axes]
        whole = functools.reduce(functools.partial(b.op, "Add"), positions.values())
        columns = [b.unsqueeze(b.expand_as(one, whole), [-1]) for one in positions.values()]
        self.rows = b.op("Concat", *columns, axis=-1)
        # Neighbouring indexed axes are replaced where they are; others go to the front.
        lead = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        depth, rest = rank(whole), rank(x) - len(axes)
        self.result_order = [
            *range(depth, depth + lead),
            *range(depth),
            *range(depth + lead, depth + rest),
        ]
        self.sizes = b.sizes(whole) + [b.size(x, axis) for axis in self.order[len(axes) :]]


def _inverse(order: list[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


@converts("index", "_unsafe_index")
def index(b: Builder, x: Any, indices: list[Any]) -> Value:
    positions = _positions_by_axis(b, indices)
    if len(positions) == 1:
        [(axis, along)] = positions.items()
        return b.op("Gather", x, along, axis=axis)
    selection = _Selection(b, x, positions)
    gathered = b.op("GatherND", b.permute(x, selection.order), selection.rows)
    return b.permute(gathered, selection.result_order)


@converts("index_put", "_unsafe_index_put")
def index_put(b: Builder, x: Any, indices: list[Any], values: Any, accumulate: bool) -> Value:
    if len(indices) == 1 and _is_mask(indices[0]) and rank(values) == 0 and not accumulate:
        mask = b.unsqueeze(b.cast(indices[0], torch.bool), range(rank(indices[0]), rank(x)))
        return b.op("Where", mask, b.promoted(values), x)
    selection = _Selection(b, x, _positions_by_axis(b, indices))
    sizes = [selection.sizes[axis] for axis in selection.result_order]
    spread = b.op("Expand", b.promoted(values), sizes)
    if rank(spread) > len(sizes):
        spread = b.reshape(spread, sizes)
    written = b.op(
        "ScatterND",
        b.permute(x, selection.order),
        selection.rows,
        b.permute(spread, _inverse(selection.result_order)),
        reduction="add" if accumulate else "none",
    )
    return b.permute(written, _inverse(selection.order))


@converts("scatter")
def scatter(b: Builder, x: Any, dim: int, indices: Any, source: Any, reduce: str = "") -> Value:
    require(not reduce or reduce in _REDUCTIONS, f"the reduction '{reduce}'")
    updates = b.promoted(source)
    if rank(updates) == 0:
        updates = b.expand_as(updates, indices)
    elif updates.shape != tuple(indices.shape):
        updates = b.op("Slice", updates, [0] * rank(indices), b.sizes(indices))
    reduction = _REDUCTIONS.get(reduce, "none")
    return b.op("ScatterElements", x, indices, updates, axis=dim, reduction=reduction)


@converts("scatter_add")
def scatter_add(b: Builder, x: Any, dim: int, indices: Any, source: Any) -> Value:
    return scatter(b, x, dim, indices, source, "add")


@converts("scatter_reduce")
def scatter_reduce(
    b: Builder, x: Any, dim: int, indices: Any, source: Any, reduce: str, include_self: bool
) -> Value:
    require(include_self, "include_self=False")
    return scatter(b, x, dim, indices, source, reduce)


def _write_along(b: Builder, x: Any, source: Any, axis: int, positions: Value) -> Value:
    rows = b.unsqueeze(positions, [1])
    updates = b.swap(b.promoted(source), 0, axis)
    return b.swap(b.op("ScatterND", b.swap(x, 0, axis), rows, updates), 0, axis)


@converts("slice_scatter")
def slice_scatter(
    b: Builder, x: Any, source: Any, dim: int, start: Any, end: Any, step: Any
) -> Value:
    axis = axis_of(x, dim)
    if tuple(source.shape) == tuple(x.shape) and None not in x.shape:
        return b.promoted(source)
    everywhere = b.op("Range", 0, b.size(x, axis), 1)
    return _write_along(b, x, source, axis, slice_axis(b, everywhere, 0, start, end, step))


@converts("select_scatter")
def select_scatter(b: Builder, x: Any, source: Any, dim: int, position: Any) -> Value:
    axis = axis_of(x, dim)
    return _write_along(b, x, b.unsqueeze(source, [axis]), axis, b.value([position]))


def _strided_positions(
    b: Builder, sizes: list[Any], strides: list[Any], offset: Any
) -> torch.Tensor:
    """In row-major order. Strides count in PyTorch's memory, whose order the trace tells."""
    traced = b.traced(0)
    shape, steps = fixed(traced.shape, "a size"), fixed(traced.stride(), "a stride")
    start = traced.storage_offset()
    [first] = fixed([start if offset is None else offset], "an offset")
    memory = torch.full([traced.untyped_storage().nbytes() // traced.element_size()], -1)
    memory.as_strided(shape, steps, start).copy_(torch.arange(traced.numel()).view(shape))
    positions = memory.as_strided(fixed(sizes, "a size"), fixed(strides, "a stride"), first)
    require(bool((positions >= 0).all()), "memory beyond its input's elements")
    return positions


@converts("as_strided")
def as_strided(b: Builder, x: Value, sizes: list[Any], strides: list[Any], offset: Any) -> Value:
    positions = _strided_positions(b, sizes, strides, offset)
    if torch.equal(positions.flatten(), torch.arange(b.traced(0).numel())):
        return b.reshape(x, sizes)
    return b.op("Gather", b.reshape(x, [-1]), positions)


@converts("as_strided_scatter")
def as_strided_scatter(b: Builder, x: Any, source: Any, *view: Any) -> Value:
    positions = _strided_positions(b, *view).flatten()
    written = b.op("ScatterElements", b.reshape(x, [-1]), positions, b.reshape(source, [-1]))
    return b.reshape(written, b.sizes(x))


@converts("diagonal")
def diagonal(b: Builder, x: Value, offset: int, first: int, second: int) -> Value:
    axes = [axis_of(x, first), axis_of(x, second)]
    matrices = b.permute(x, [axis for axis in range(rank(x)) if axis not in axes] + axes)
    rows, columns = fixed([b.size(x, axis) for axis in axes], "a size")
    positions = torch.arange(rows * columns).view(rows, columns).diagonal(offset)
    flat = b.reshape(matrices, [*b.sizes(matrices)[:-2], rows * columns])
    return b.op("Gather", flat, positions, axis=-1)
