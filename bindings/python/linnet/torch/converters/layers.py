"""Products and normalisations.

The engine folds a batch norm into the convolution before it, and this into a linear layer.
"""

from typing import Any

import torch

from linnet.graph import Value
from linnet.torch.builder import Builder, Coded, converts, rank, require


@converts("mm", "bmm", "matmul", "dot", "mv")
def matmul(b: Builder, x: Any, other: Any) -> Value:
    return b.op("MatMul", x, other)


@converts("addmm", "baddbmm")
def addmm(b: Builder, addend: Any, x: Any, other: Any, beta: Any, alpha: Any) -> Value:
    product = b.op("MatMul", x, other)
    if alpha != 1:
        product = b.op("Mul", product, b.promoted(alpha))
    if beta == 0:  # even its NaNs are ignored
        return product
    return b.op("Add", product, addend if beta == 1 else b.op("Mul", addend, b.promoted(beta)))


@converts("linear")
def linear(b: Builder, x: Any, weight: Any, bias: Any) -> Value:
    if isinstance(weight, Coded):
        product = b.op("MatMul", x, weight.transposed())
    else:
        product = b.op("MatMul", x, b.swap(weight, 0, -1))
    return product if bias is None else b.op("Add", product, bias)


def _affine(b: Builder, sizes: list[Any], weight: Any, bias: Any) -> tuple[Value, Value]:
    """Ones and zeros in place of those that are left out."""
    return (
        b.op("Expand", b.promoted(1), sizes) if weight is None else b.promoted(weight),
        b.op("Expand", b.promoted(0), sizes) if bias is None else b.promoted(bias),
    )


def _dense_layer_before(b: Builder) -> tuple[Any, torch.Tensor, Any] | None:
    """The input, the matrix [outputs, inputs] and the bias of one that only this node reads."""
    source = b.node.args[0]
    if len(source.users) > 1 or source.kwargs or b.result.ndim != 2:
        return None
    match str(source.target), [*map(b.computed, source.args), None][:3]:
        case "aten.linear.default", [x, torch.Tensor() as matrix, bias]:
            return x, matrix, bias
        case "aten.addmm.default", [bias, x, torch.Tensor() as transposed]:
            return x, transposed.T, bias
        case "aten.mm.default", [x, torch.Tensor() as transposed, _]:
            return x, transposed.T, None
    return None


@converts("_native_batch_norm_legit_no_training")
def batch_norm(
    b: Builder, x: Any, weight: Any, bias: Any, mean: Any, var: Any, _momentum: float, eps: float
) -> tuple[Value, None, None]:
    scale, shift = _affine(b, [b.size(x, 1)], weight, bias)
    statistics = b.promoted(mean), b.promoted(var)
    if isinstance(var, torch.Tensor) and (layer := _dense_layer_before(b)):
        # All that is constant here is computed as it is added.
        source, matrix, offset = layer
        factor = scale * b.promoted((var.double() + eps).rsqrt())
        centre = b.promoted(0 if offset is None else offset) - statistics[0]
        scaled = b.op("Mul", matrix, b.unsqueeze(factor, [1]))
        return linear(b, source, scaled, centre * factor + shift), None, None
    return b.op("BatchNormalization", x, scale, shift, *statistics, epsilon=float(eps)), None, None


@converts("instance_norm")
def instance_norm(
    b: Builder, x: Any, weight: Any, bias: Any, mean: Any, var: Any, *settings: Any
) -> Value:
    uses_own_statistics, momentum, eps, _ = settings
    if not uses_own_statistics:
        return batch_norm(b, x, weight, bias, mean, var, momentum, eps)[0]
    scale, shift = _affine(b, [b.size(x, 1)], weight, bias)
    return b.op("InstanceNormalization", x, scale, shift, epsilon=float(eps))


@converts("_native_batch_norm_legit")
def batch_norm_by_batch(b: Builder, x: Any, weight: Any, bias: Any, *settings: Any) -> Any:
    require(len(settings) == 3, "running statistics that change; call .eval() first")
    axes = [0, *range(2, rank(x))]
    deviations = b.op("Sub", x, b.op("ReduceMean", x, axes))
    mean = b.op("ReduceMean", x, axes, keepdims=0)
    var = b.op("ReduceMean", b.op("Mul", deviations, deviations), axes, keepdims=0)
    return batch_norm(b, x, weight, bias, mean, var, *settings[1:])


@converts("native_layer_norm")
def layer_norm(
    b: Builder, x: Any, sizes: list[Any], weight: Any, bias: Any, eps: float
) -> tuple[Value, None, None]:
    scale, shift = _affine(b, sizes, weight, bias)
    normalized = b.op("LayerNormalization", x, scale, shift, axis=-len(sizes), epsilon=float(eps))
    return normalized, None, None


@converts("native_group_norm")
def group_norm(b: Builder, x: Any, weight: Any, bias: Any, *rest: Any) -> tuple[Value, None, None]:
    _, channels, _, groups, eps = rest
    scale, shift = _affine(b, [channels], weight, bias)
    normalized = b.op("GroupNormalization", x, scale, shift, num_groups=groups, epsilon=float(eps))
    return normalized, None, None
