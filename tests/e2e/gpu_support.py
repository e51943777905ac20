"""The GPUs under test, and ONNX files of trained image networks that need no PyTorch to make."""

import functools
import json
import os

import huggingface_hub
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from bench import places

# Mesa and PoCL, unless a machine with real ones names them.
GPUS = os.environ.get("LINNET_TEST_GPUS", "vulkan,opengl,opencl").split(",")
every_gpu = pytest.mark.parametrize("device", GPUS)


def read_safetensors(repository):
    with open(huggingface_hub.hf_hub_download(repository, "model.safetensors"), "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = file.read()
    return {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], np.float32).reshape(entry["shape"])
        for name, entry in header.items()
        if entry.get("dtype") == "F32"
    }


class TimmGraph:
    """Layers by the names of timm's weights."""

    def __init__(self, repository):
        self.weights = read_safetensors(repository)
        self.weights |= {"zero": np.float32(0), "six": np.float32(6)}
        self.nodes = []

    def add(self, op, *inputs, **attributes):
        output = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def layer(self, x, conv, norm, stride=1):
        outputs, inputs, size, _ = self.weights[f"{conv}.weight"].shape
        window = {"strides": [stride] * 2, "pads": [size // 2] * 4}
        x = self.add("Conv", x, f"{conv}.weight", group=outputs if inputs == 1 else 1, **window)
        parts = ("weight", "bias", "running_mean", "running_var")
        return self.add("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    def classify(self, x, name):
        x = self.add("Flatten", self.add("GlobalAveragePool", x))
        logits = self.add("Gemm", x, f"{name}.weight", f"{name}.bias", transB=1)
        graph = helper.make_graph(
            self.nodes,
            "classifier",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["n", 3, 224, 224])],
            [helper.make_tensor_value_info(logits, onnx.TensorProto.FLOAT, ["n", 1000])],
            [numpy_helper.from_array(np.asarray(one), key) for key, one in self.weights.items()],
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def resnet18():
    g = TimmGraph("timm/resnet18.a1_in1k")
    x = g.add("Relu", g.layer("image", "conv1", "bn1", 2))
    x = g.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        shrinks = f"{block}.downsample.0.weight" in g.weights
        y = g.add("Relu", g.layer(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        if shrinks:
            x = g.layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = g.add("Relu", g.add("Add", x, g.layer(y, f"{block}.conv2", f"{block}.bn2")))
    return g.classify(x, "fc")


def mobilenetv2():
    g = TimmGraph("timm/mobilenetv2_100.ra_in1k")

    def clipped(*arguments):
        return g.add("Clip", g.layer(*arguments), "zero", "six")

    x = clipped(clipped("image", "conv_stem", "bn1", 2), "blocks.0.0.conv_dw", "blocks.0.0.bn1")
    x = g.layer(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    for stage, (count, stride) in enumerate([(2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)], 1):
        for index in range(count):
            block = f"blocks.{stage}.{index}"
            y = clipped(x, f"{block}.conv_pw", f"{block}.bn1")
            y = clipped(y, f"{block}.conv_dw", f"{block}.bn2", 1 if index else stride)
            y = g.layer(y, f"{block}.conv_pwl", f"{block}.bn3")
            x = g.add("Add", x, y) if index else y
    return g.classify(clipped(x, "conv_head", "bn2"), "classifier")


@functools.cache
def classifier_path(name):
    make = {"resnet18": resnet18, "mobilenetv2": mobilenetv2}[name]
    folder = places.cached_folder(
        f"timm-graphs/1/{name}", lambda to: onnx.save(make(), to / "m.onnx")
    )
    return folder / "m.onnx"
