"""The `onnx.backend` interface. It needs the onnx package."""

from collections.abc import Mapping
from typing import Any

import onnx
from onnx.backend import base

from linnet import _dtypes
from linnet._arrays import as_array
from linnet.errors import InvalidArgumentError, ModelError, UnsupportedError
from linnet.model import Model, devices, load

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._outputs = base.namedtupledict("Outputs", [port.name for port in model.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list, a dict or one array. The outputs can be indexed by name too."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(arrays) > len(self.model.inputs):
                raise InvalidArgumentError(f"{self.model!r} cannot take {len(arrays)} inputs")
            inputs = {port.name: one for port, one in zip(self.model.inputs, arrays, strict=False)}
        outputs = self.model.run(inputs, seed=kwargs.get("seed", 0))
        return self._outputs(*(outputs[port.name] for port in self.model.outputs))


class Backend(base.Backend):
    """Its devices are "CPU" and "CUDA". Keywords that `linnet.load` takes are passed on."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        if device.upper() in ("CUDA", "CUDA:0"):
            return any(one.name == "cuda" and one.is_available for one in devices())
        return device.upper() in ("CPU", "CPU:0")

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        if not cls.supports_device(device):
            return False
        try:
            cls.prepare(model, device, **kwargs)
        except (ModelError, UnsupportedError):
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        known = ("threads", "precision", "fallback", "operators")
        options = {name: kwargs[name] for name in known if name in kwargs}
        return BackendRep(load(model, device=device.lower().removesuffix(":0"), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        given = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        arrays = {name: as_array(value, f"the input '{name}'") for name, value in given.items()}
        ports = [
            onnx.helper.make_tensor_value_info(name, _dtypes.number_of(one.dtype, name), one.shape)
            for name, one in arrays.items()
        ]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {node.domain: 1, "": kwargs.get("opset_version", onnx.defs.onnx_opset_version())}
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], node.op_type, ports, outputs),
            opset_imports=[onnx.helper.make_opsetid(*pair) for pair in opsets.items()],
        )
        return cls.prepare(model, device, **kwargs).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
