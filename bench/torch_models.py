"""PyTorch modules at their real sizes, with inputs for a batch of one."""

from typing import Any

import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

TORCHVISION = [
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "densenet121",
    "shufflenet_v2_x1_0",
    "regnet_y_400mf",
    "convnext_tiny",
    "vit_b_32",
]
TEXT = {"bert": "google-bert/bert-base-uncased", "llama": "HuggingFaceTB/SmolLM2-135M-Instruct"}
NAMES = [*TORCHVISION, *TEXT]

# The hub has trained weights that fit these. The others' are seeded.
_TRAINED = {"resnet18": "timm/resnet18.a1_in1k", "resnet50": "timm/resnet50.a1_in1k"}
_TOKENS = 64
_WORDS = "The ferry left at dawn, and the gulls followed it past the lighthouse and out to sea. "


def _as_if_trained(module: Any, size: tuple[int, ...]) -> None:
    """Layers that start at zero, and batch norms that start as the identity, would hide faults."""
    for parameter in module.parameters():
        if parameter.abs().max() < 1e-5:
            parameter.normal_(0, 0.02)
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1.0
            part.weight.uniform_(0.5, 1)
    module.train()(torch.randn(4, *size))


def build(name: str) -> tuple[Any, Any]:
    """The module, in evaluation mode, and its one input."""
    torch.manual_seed(0)
    if name in TEXT:
        kind = transformers.AutoModel if name == "bert" else transformers.AutoModelForCausalLM
        module = kind.from_pretrained(TEXT[name], dtype=torch.float32, use_cache=False)
        ids = transformers.AutoTokenizer.from_pretrained(TEXT[name])(_WORDS * 8).input_ids
        return module.eval(), torch.tensor([ids[:_TOKENS]])
    module = torchvision.models.get_model(name)
    with torch.no_grad():
        if name in _TRAINED:
            module.load_state_dict(load_file(hf_hub_download(_TRAINED[name], "model.safetensors")))
        else:
            _as_if_trained(module, (3, 224, 224))
    return module.eval(), torch.randn(1, 3, 224, 224)


def error_of(actual: Any, expected: Any) -> float:
    """The largest difference in any output, as a share of that output's largest value."""
    leaves = torch.utils._pytree.tree_leaves
    pairs = zip(leaves(actual), leaves(expected), strict=True)
    return max(float((a - b).abs().max() / b.abs().max()) for a, b in pairs)
