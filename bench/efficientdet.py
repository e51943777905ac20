"""EfficientDet-Lite0 with seeded weights: as effdet runs it, as blueprints, and as ONNX.

The blueprints are laid out as the TFLite exporter's are. The ONNX file is the same plain layers,
which ONNX Runtime runs faster than an export with its stacks and paddings.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
import safetensors.numpy
import torch
from onnx import helper, numpy_helper
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from bench import photographs, places

with mock.patch.object(torch.jit, "script", lambda code: code, create=True):
    import effdet as effdet  # it asks for TorchScript, which PyTorch no longer has

SIDE = 320
CLASSES = 90
ANCHORS = 19206


def pixels_of(pictures: list[Image.Image]) -> Tensor:
    """As a blueprint takes them, but with the channels first."""
    levels = [torch.from_numpy(np.array(picture)).permute(2, 0, 1)[None] for picture in pictures]
    sized = [functional.interpolate(x / 255, (SIDE, SIDE), mode="bilinear") for x in levels]
    return torch.cat(sized)


def calibration_pixels() -> Tensor:
    return pixels_of([photographs.load(name) for name in photographs.FOR_CALIBRATION])


def network() -> Any:
    """Its statistics are those of photographs, and a few dozen anchors score high on each."""
    torch.manual_seed(0)
    config = effdet.get_efficientdet_config("tf_efficientdet_lite0")
    model = effdet.EfficientDet(config, pretrained_backbone=False)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.3, 0.6)
            nn.init.normal_(layer.bias, 0.8, 0.3)
            layer.momentum = None
    with torch.no_grad():
        scores, boxes = joined(*model.train()(calibration_pixels()))
        model.class_net.predict.conv_pw.weight *= 0.8 / scores.std()
        model.box_net.predict.conv_pw.weight *= 0.3 / boxes.std()
    return model.eval()


def joined(scores: list[Tensor], boxes: list[Tensor]) -> tuple[Tensor, Tensor]:
    """From effdet's levels to logits and offsets of [batch, anchors, ...]."""

    def rows(levels: list[Tensor], width: int) -> Tensor:
        return torch.cat([x.permute(0, 2, 3, 1).reshape(len(x), -1, width) for x in levels], 1)

    return rows(scores, CLASSES), rows(boxes, 4)


@dataclass(eq=False)
class Layer:
    kind: str  # as ONNX calls it
    inputs: list["Layer"]
    values: Tensor  # for the calibration pictures
    stride: int = 1
    pads: tuple[int, ...] = (0, 0, 0, 0)  # top, left, bottom, right
    clamps: bool = False  # from 0 to 6
    weight: Tensor = field(default_factory=lambda: torch.empty(0))
    bias: Tensor = field(default_factory=lambda: torch.empty(0))

    def groups(self) -> int:
        return int(self.inputs[0].values.shape[1] // self.weight.shape[1])

    def compute(self, inputs: list[Tensor], weight: Tensor) -> Tensor:
        top, left, bottom, right = self.pads
        fill = 0 if self.kind == "Conv" else -torch.inf
        x = functional.pad(inputs[0], (left, right, top, bottom), value=fill)
        if self.kind == "Conv":
            x = functional.conv2d(x, weight, self.bias, self.stride, groups=self.groups())
        elif self.kind == "MaxPool":
            x = functional.max_pool2d(x, 3, self.stride)
        elif self.kind == "Resize":
            x = functional.interpolate(x, self.values.shape[2:])
        else:
            x = x + inputs[1]
        return x.clamp(0, 6) if self.clamps else x


def same_pads(x: Layer, taps: int, stride: int) -> tuple[int, ...]:
    total = max((-(-x.values.shape[2] // stride) - 1) * stride + taps - x.values.shape[2], 0)
    return total // 2, total // 2, total - total // 2, total - total // 2


class Plan:
    """The network as plain layers, with each BatchNorm folded in."""

    def __init__(self, model: Any) -> None:
        self.image = Layer("Input", [], calibration_pixels())
        self.layers: list[Layer] = []
        with torch.no_grad():
            levels = self.pyramid(model.fpn, [*self.backbone(model.backbone)])
            self.heads = {
                "boxes": self.head(model.box_net, levels),
                "scores": self.head(model.class_net, levels),
            }

    def add(self, layer: Layer) -> Layer:
        layer.values = layer.compute([x.values for x in layer.inputs], layer.weight)
        self.layers.append(layer)
        return layer

    def conv(self, x: Layer, conv: Any, norm: Any = None, clamps: bool = False) -> Layer:
        weight = conv.weight.detach()
        bias = torch.zeros(len(weight)) if conv.bias is None else conv.bias.detach()
        if norm is not None:
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            weight = weight * scale[:, None, None, None]
            bias = (bias - norm.running_mean) * scale + norm.bias
        pads = same_pads(x, weight.shape[2], conv.stride[0])
        return self.add(Layer("Conv", [x], x.values, conv.stride[0], pads, clamps, weight, bias))

    def separable(self, x: Layer, block: Any, norm: Any, clamps: bool = False) -> Layer:
        return self.conv(self.conv(x, block.conv_dw), block.conv_pw, norm, clamps)

    def backbone(self, net: Any) -> Iterator[Layer]:
        x = self.conv(self.image, net.conv_stem, net.bn1, clamps=True)
        for index, stage in enumerate(net.blocks):
            for block in stage:
                if hasattr(block, "conv_pwl"):
                    y = self.conv(x, block.conv_pw, block.bn1, clamps=True)
                    y = self.conv(y, block.conv_dw, block.bn2, clamps=True)
                    y = self.conv(y, block.conv_pwl, block.bn3)
                else:
                    y = self.conv(x, block.conv_dw, block.bn1, clamps=True)
                    y = self.conv(y, block.conv_pw, block.bn2)
                x = self.add(Layer("Add", [y, x], x.values)) if block.has_skip else y
            if index in (2, 4, 6):
                yield x

    def resample(self, x: Layer, steps: Any) -> Layer:
        if hasattr(steps, "conv"):
            x = self.conv(x, steps.conv.conv, steps.conv.bn)
        if hasattr(steps, "downsample"):
            return self.add(Layer("MaxPool", [x], x.values, 2, same_pads(x, 3, 2)))
        if hasattr(steps, "upsample"):
            return self.add(Layer("Resize", [x], torch.empty(0, 0, *steps.output_size)))
        return x

    def pyramid(self, net: Any, levels: list[Layer]) -> list[Layer]:
        for steps in net.resample.values():
            levels.append(self.resample(levels[-1], steps))
        for cell in net.cell:
            for node in cell.fnode:
                sources = zip(
                    node.combine.inputs_offsets, node.combine.resample.values(), strict=True
                )
                x, *others = (self.resample(levels[index], steps) for index, steps in sources)
                for other in others:
                    x = self.add(Layer("Add", [x, other], x.values, clamps=other is others[-1]))
                block = node.after_combine.conv
                levels.append(self.separable(x, block, block.bn))
            levels = levels[-net.num_levels :]
        return levels

    def head(self, net: Any, levels: list[Layer]) -> list[Layer]:
        outputs = []
        for index, level in enumerate(levels):
            x = level
            for block, norms in zip(net.conv_rep, net.bn_rep, strict=True):
                x = self.separable(x, block, norms[index].bn, clamps=True)
            outputs.append(self.separable(x, net.predict, None))
        return outputs

    def name(self, layer: Layer) -> str:
        return "input0" if layer is self.image else f"t{self.layers.index(layer)}"

    def run_in_int8(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """PyTorch with the roundings that the format states: logits and offsets."""
        stored: dict[Layer, Layer] = {}  # whose codes each is held in
        for layer in self.layers:
            if layer.kind == "Conv":
                stored.setdefault(layer.inputs[0], layer.inputs[0])
        for layer in reversed(self.layers):
            if layer.kind != "Conv" and layer in stored:
                for x in layer.inputs:
                    stored.setdefault(x, stored[layer])

        values: dict[Layer, Tensor] = {}
        for layer in [self.image, *self.layers]:
            weight = torch.mul(*weight_codes(layer)) if layer.kind == "Conv" else layer.weight
            result = (
                layer.compute([values[x] for x in layer.inputs], weight) if layer.inputs else pixels
            )
            if layer in stored:
                scale, zero = codes_of(stored[layer])
                result = ((result / scale + zero).round().clamp(-128, 127) - zero) * scale
            values[layer] = result
        return joined(*([values[x] for x in self.heads[name]] for name in ("scores", "boxes")))


def codes_of(layer: Layer) -> tuple[float, int]:
    low, high = min(float(layer.values.min()), 0), max(float(layer.values.max()), 0)
    scale = float(np.float32((high - low) / 255))
    return scale, round(-128 - low / scale)


def weight_codes(layer: Layer) -> tuple[Tensor, Tensor]:
    scales = layer.weight.abs().amax(dim=(1, 2, 3), keepdim=True) / 127
    return (layer.weight / scales).round(), scales


def write_blueprint(plan: Plan, folder: Path, in_int8: bool) -> None:
    nodes: list[dict[str, Any]] = []
    constants: dict[str, Any] = {}

    def node(op: str, name: str, shape: list[int], ports: dict[str, Any], **params: Any) -> str:
        for port, value in ports.items():
            if isinstance(value, Tensor):
                ports[port] = f"{name}.{port}"
                constants[ports[port]] = value.contiguous().numpy()
        outputs = {"outputs": {"out": name}, "outputs_shape": {"out": shape}}
        nodes.append({"op": op, "inputs": ports, "params": params} | outputs)
        return name

    for layer in plan.layers:
        name, source = plan.name(layer), plan.name(layer.inputs[0])
        shape = [1, *layer.values.shape[2:], layer.values.shape[1]]
        params: dict[str, Any] = {"stride": layer.stride, "relu": 6 if layer.clamps else 0}
        if layer.kind == "Add":
            node("Add", name, shape, {"a": source, "b": plan.name(layer.inputs[1])}, **params)
        elif layer.kind == "MaxPool":
            node(
                "MaxPool2D",
                name,
                shape,
                {"input": source},
                kernel=3,
                padding=layer.pads[0],
                **params,
            )
        elif layer.kind == "Resize":
            node("ResizeNearest2D", name, shape, {"input": source})
        else:
            is_depthwise = layer.groups() > 1
            order = (1, 2, 3, 0) if is_depthwise else (0, 2, 3, 1)
            params |= {"pads": layer.pads, "groups": layer.groups()}
            params["weight_layout"] = "1HWO" if is_depthwise else "OHWI"
            ports = {"input": source, "weight": layer.weight.permute(order), "bias": layer.bias}
            if in_int8:
                codes, scales = weight_codes(layer)
                ports["weight"] = codes.permute(order).to(torch.int8)
                ports["weight_scale"] = scales.flatten()
                params["input_scale"], params["input_zero_point"] = codes_of(layer.inputs[0])
            node("QConv2D" if in_int8 else "Conv2D", name, shape, ports, **params)
    for output, width in (("boxes", 4), ("scores", CLASSES)):
        parts = {}
        for index, layer in enumerate(plan.heads[output]):
            shape = [1, layer.values[0].numel() // width, width]
            parts[f"input{index}"] = node(
                "Reshape", f"{output}{index}", shape, {"input": plan.name(layer)}
            )
        node("Concat", output, [1, ANCHORS, width], parts, axis=1, sigmoid=int(output == "scores"))

    folder.mkdir()
    config = {"format": "volvoxai-tflite-v1", "inputs": {"input0": {"shape": [1, SIDE, SIDE, 3]}}}
    outputs = {"scores": "scores", "boxes": "boxes"}
    (folder / "config.json").write_text(json.dumps(config | {"nodes": nodes, "outputs": outputs}))
    safetensors.numpy.save_file(constants, folder / "model.safetensors")


def write_onnx(plan: Plan, path: Path) -> None:
    nodes, constants = [], []

    def node(op: str, name: str, *inputs: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else f"{name}.{index}" for index, x in enumerate(inputs)]
        for key, x in zip(names, inputs, strict=True):
            if not isinstance(x, str):
                constants.append(numpy_helper.from_array(np.asarray(x), key))
        nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    for layer in plan.layers:
        inputs = [plan.name(x) for x in layer.inputs]
        name = plan.name(layer) + (".sum" if layer.clamps else "")
        window = {"strides": [layer.stride] * 2, "pads": layer.pads}
        if layer.kind == "Conv":
            node("Conv", name, *inputs, layer.weight, layer.bias, group=layer.groups(), **window)
        elif layer.kind == "MaxPool":
            node("MaxPool", name, *inputs, kernel_shape=[3, 3], **window)
        elif layer.kind == "Resize":
            rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            node("Resize", name, *inputs, "", "", [1, *layer.values.shape[1:]], **rounding)
        else:
            node("Add", name, *inputs)
        if layer.clamps:
            node("Clip", plan.name(layer), name, np.float32(0), np.float32(6))
    for output, width in (("boxes", 4), ("logits", CLASSES)):
        parts = []
        for layer in plan.heads["boxes" if output == "boxes" else "scores"]:
            pixels = node(
                "Transpose", f"{plan.name(layer)}.pixels", plan.name(layer), perm=[0, 2, 3, 1]
            )
            parts.append(node("Reshape", f"{pixels}.rows", pixels, [1, -1, width]))
        node("Concat", output, *parts, axis=1)
    node("Sigmoid", "scores", "logits")

    def port(name: str, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    outputs = [port("scores", 1, ANCHORS, CLASSES), port("boxes", 1, ANCHORS, 4)]
    graph = helper.make_graph(
        nodes, "lite0", [port("input0", 1, 3, SIDE, SIDE)], outputs, constants
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)]), path
    )


def folder() -> Path:
    """It holds the blueprints f32 and int8, and model.onnx."""

    def fill(place: Path) -> None:
        plan = Plan(network())
        write_blueprint(plan, place / "f32", in_int8=False)
        write_blueprint(plan, place / "int8", in_int8=True)
        write_onnx(plan, place / "model.onnx")

    return places.cached_folder(f"efficientdet-lite0-{torch.__version__}", fill)
