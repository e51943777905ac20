"""The architectures of the GPU benchmark, with seeded weights, so that it needs no download."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tokenizers
import torch
import torchvision
import transformers
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

FRAMES = 430  # five seconds at 22,050 Hz
WORDS = 128


class Vocoder(nn.Module):
    """The HiFi-GAN of Piper's medium voices."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv1d(192, 256, 7, padding=3)
        self.raises = nn.ModuleList()
        self.layers = nn.ModuleList()
        for channels, rate in ((128, 8), (64, 8), (32, 4)):
            self.raises.append(
                nn.ConvTranspose1d(2 * channels, channels, 2 * rate, rate, rate // 2)
            )
            for taps, step in ((3, 1), (3, 2), (5, 2), (5, 6), (7, 3), (7, 12)):
                self.layers.append(
                    nn.Conv1d(channels, channels, taps, dilation=step, padding=taps // 2 * step)
                )
        self.last = nn.Conv1d(32, 1, 7, padding=3, bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        signal = self.first(frames)
        layers = iter(self.layers)
        for upsample in self.raises:
            signal = upsample(leaky_relu(signal, 0.1))
            branches = []
            for _ in range(3):
                branch = signal + next(layers)(leaky_relu(signal, 0.1))
                branches.append(branch + next(layers)(leaky_relu(branch, 0.1)))
            signal = (branches[0] + branches[1] + branches[2]) / 3
        return torch.tanh(self.last(leaky_relu(signal)))


class MiniLm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes: dict[str, Any] = {"hidden_size": 384, "intermediate_size": 1536}
        config = transformers.BertConfig(num_hidden_layers=6, num_attention_heads=12, **sizes)
        self.model = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, ids: Tensor) -> Any:
        return self.model(input_ids=ids).last_hidden_state


@dataclass(frozen=True)
class Workload:
    module: nn.Module
    input: Tensor
    varying_axes: tuple[int, ...]  # as in the files that people have

    def export(self, path: Path) -> None:
        with warnings.catch_warnings(action="ignore"):  # tracing warns of every condition on a size
            torch.onnx.export(
                self.module,
                (self.input,),
                str(path),
                input_names=["input"],
                output_names=["output"],
                dynamic_axes={"input": {axis: f"size{axis}" for axis in self.varying_axes}},
                opset_version=18,
                dynamo=False,
            )


def workload(name: str) -> Workload:
    torch.manual_seed(0)
    if name == "vocoder":
        return Workload(Vocoder().eval(), torch.randn(1, 192, FRAMES), (0, 2))
    if name == "minilm":
        return Workload(MiniLm().eval(), torch.randint(30522, (1, WORDS)), (0, 1))
    batch = 32 if name == "resnet18x32" else 1
    if name == "mobilenetv2":
        model = torchvision.models.mobilenet_v2()
    else:
        model = torchvision.models.resnet18()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None  # so that one batch sets its statistics
    model.train()(torch.randn(4, 3, 224, 224))
    return Workload(model.eval(), torch.randn(batch, 3, 224, 224), (0,))


def save_decoder(folder: Path) -> Any:
    """SmolLM2-135M's architecture, with a tokenizer that only has to be there."""
    torch.manual_seed(0)
    settings: dict[str, Any] = {
        "vocab_size": 49152,
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "tie_word_embeddings": True,
        "initializer_range": 0.04,
    }
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**settings)).eval()
    transformers.logging.disable_progress_bar()
    model.save_pretrained(folder)
    words = {f"w{number}": number for number in range(settings["vocab_size"])}
    tokenizers.Tokenizer(tokenizers.models.BPE(words, [])).save(str(folder / "tokenizer.json"))
    return model
