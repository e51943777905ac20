"""ATen's operators in ONNX's terms. Importing this registers them; PyTorch decomposes the rest."""

from linnet.torch.converters import (
    attention,
    creation,
    indexing,
    layers,
    movement,
    pointwise,
    quantization,
    recurrent,
    reductions,
    sizes,
    windows,
)

__all__ = [
    "attention",
    "creation",
    "indexing",
    "layers",
    "movement",
    "pointwise",
    "quantization",
    "recurrent",
    "reductions",
    "sizes",
    "windows",
]
