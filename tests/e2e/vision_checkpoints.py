"""Small checkpoints of the architectures for pictures and waveforms, with seeded weights.

tests/fixtures/networks.json holds each one's config, its tensors' shapes, and what transformers or
timm computes from them. Running this file, which needs PyTorch, writes that anew.
"""

import json
import tempfile
import zlib
from pathlib import Path

import numpy as np

import tiny_llama

FIXTURE = Path(__file__).parents[1] / "fixtures" / "networks.json"

RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 2]}
BASIC = RESNET | {"layer_type": "basic", "downsample_in_first_stage": True, "hidden_act": "silu"}
DETR = {"d_model": 16, "num_queries": 3, "num_labels": 2}
for stack in ("encoder", "decoder"):
    DETR |= {f"{stack}_layers": 2, f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": 24}
BACKBONE = {"backbone_config": RESNET | {"model_type": "resnet"}}
LAYERS = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
LAYERS["intermediate_size"] = 24
VIT = LAYERS | {"image_size": [16, 24], "patch_size": 8, "qkv_bias": False}
WAV2VEC2 = LAYERS | {"conv_dim": [8, 8], "conv_kernel": [10, 3], "conv_stride": [5, 4]}
WAV2VEC2 |= {"vocab_size": 5, "num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
PICTURE, SOUND = (2, 3, 37, 70), (2, 150)
CASES = {
    "resnet": (
        "ResNetForImageClassification",
        RESNET | {"downsample_in_bottleneck": True},
        PICTURE,
    ),
    "resnet-basic": ("ResNetForImageClassification", BASIC, PICTURE),
    "vit": ("ViTForImageClassification", VIT, (2, 3, 16, 24)),
    "detr": ("DetrForObjectDetection", DETR | BACKBONE, PICTURE),
    "wav2vec2": ("Wav2Vec2ForCTC", WAV2VEC2, SOUND),
    "wav2vec2-large": ("Wav2Vec2ForCTC", WAV2VEC2 | LARGE | {"num_conv_pos_embeddings": 5}, SOUND),
    "timm-resnet": ("resnet10t", {}, PICTURE),
}


def values_for(name, shape):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if len(shape) == 1:
        is_scale = name.endswith(("weight", "running_var"))
        return np.float32(random.uniform(-0.3, 0.3, shape) + is_scale)
    return random.standard_normal(shape, np.float32) / np.float32(np.sqrt(np.prod(shape[1:])))


def input_for(name):
    return np.random.default_rng(0).standard_normal(CASES[name][2], np.float32)


def write(folder, name, **changes):
    """Gives the outputs that are expected of it."""
    case = json.loads(FIXTURE.read_text())[name]
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(case["config"] | changes))
    tensors = {key: values_for(key, shape) for key, shape in case["shapes"].items()}
    tiny_llama.write_safetensors(folder / "model.safetensors", tensors)
    return [np.float32(output) for output in case["outputs"]]


def reference(name, folder):
    import safetensors.numpy
    import timm
    import torch
    import transformers

    kind, settings, _ = CASES[name]
    if name.startswith("timm"):
        model = timm.create_model(kind, num_classes=4)
        timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    else:
        network = getattr(transformers, kind)
        network(network.config_class(**settings)).save_pretrained(folder)
    stored = safetensors.numpy.load_file(folder / "model.safetensors")
    shapes = {key: list(array.shape) for key, array in stored.items() if array.dtype == np.float32}
    tensors = {key: values_for(key, shape) for key, shape in shapes.items()}
    safetensors.numpy.save_file(stored | tensors, folder / "model.safetensors", {"format": "pt"})

    values = torch.from_numpy(input_for(name))
    if name.startswith("timm"):
        outputs = [timm.create_model(f"local-dir:{folder}", pretrained=True).eval()(values)]
    else:
        result = network.from_pretrained(folder).eval()(values)
        outputs = [result[key] for key in ("logits", "pred_boxes") if key in result]
    config = json.loads((folder / "config.json").read_text())
    config.get("pretrained_cfg", {}).pop("origin_url", None)
    rounded = [output.double().round(decimals=6).tolist() for output in outputs]
    return {"config": config, "shapes": shapes, "outputs": rounded}


if __name__ == "__main__":
    lines = []
    for case_name in CASES:
        with tempfile.TemporaryDirectory() as place:
            lines.append(f'"{case_name}": {json.dumps(reference(case_name, Path(place)))}')
    FIXTURE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
