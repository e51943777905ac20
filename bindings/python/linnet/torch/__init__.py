"""Models straight from PyTorch, with no ONNX file in between. It needs the torch package.

`torch.compile(module, backend="linnet")` works too, with no import of this.
"""

from linnet.torch.exported import TorchModel, from_torch

__all__ = ["TorchModel", "from_torch"]
