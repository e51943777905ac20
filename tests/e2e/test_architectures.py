"""Each architecture against `transformers`: on real weights where they download, else on random."""

import json
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

import support
import tiny_llama

pytestmark = pytest.mark.full

NEW_TOKENS = 64
LLAMA = {
    "num_hidden_layers": 3,
    "hidden_size": 48,
    "intermediate_size": 70,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
}
STRETCH = {"rope_theta": 500.0, "factor": 4.0, "original_max_position_embeddings": 64}
SLIDING = {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}
RANDOM = {
    "gpt2": (
        "gpt2",
        {"n_layer": 2, "n_embd": 48, "n_head": 4, "scale_attn_by_inverse_layer_idx": True},
    ),
    "gpt-neo": (
        "gpt_neo",
        {
            "num_layers": 2,
            "hidden_size": 48,
            "num_heads": 4,
            "attention_types": [[["global", "local"], 1]],
            "window_size": 9,
        },
    ),
    "biases": ("llama", LLAMA | {"attention_bias": True, "mlp_bias": True, "head_dim": 20}),
    "linear": ("llama", LLAMA | {"rope_parameters": {"rope_type": "linear", "factor": 2.0}}),
    "dynamic": ("llama", LLAMA | {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}),
    "llama3": (
        "llama",
        LLAMA
        | {
            "rope_parameters": STRETCH
            | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
        },
    ),
    "mistral": ("mistral", LLAMA | {"sliding_window": 9}),
    "ministral": (
        "mistral",
        LLAMA
        | {
            "sliding_window": 9,
            "head_dim": 12,
            "layer_types": ["full_attention", "sliding_attention", "full_attention"],
        },
    ),
    "qwen2": ("qwen2", LLAMA | SLIDING | {"tie_word_embeddings": True}),
    "qwen3-yarn": (
        "qwen3",
        LLAMA | {"head_dim": 16, "rope_parameters": STRETCH | {"rope_type": "yarn"}},
    ),
}


def assert_matches(folder, prompt):
    import torch
    import transformers

    flags = ["--prompt", prompt, "--max-new", NEW_TOKENS, "--ignore-eos", "--json"]
    result = json.loads(support.linnet("generate", folder, *flags).stdout)
    tokens = np.array([result["prompt_tokens"] + result["tokens"][:-1]])
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        expected = reference(torch.from_numpy(tokens)).logits.numpy()
    assert result["tokens"] == expected[0, -NEW_TOKENS:].argmax(-1).tolist()
    [logits] = support.run_model(folder, {"input_ids": tokens})
    assert np.abs(logits - expected).max() < 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("name", RANDOM)
def test_random_weights(name, tmp_path):
    import torch
    import transformers

    kind, settings = RANDOM[name]
    config = transformers.AutoConfig.for_model(kind, vocab_size=tiny_llama.VOCABULARY, **settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.15 * torch.randn_like(parameter))
    stored = {"gpt-neo": torch.float16, "mistral": torch.bfloat16}.get(name, torch.float32)
    model.to(stored).save_pretrained(tmp_path, max_shard_size="100KB")
    tiny_llama.write_tokenizer(tmp_path)
    saved = json.loads((tmp_path / "config.json").read_text()) | {"model_type": kind}
    (tmp_path / "config.json").write_text(json.dumps(saved))
    assert_matches(tmp_path, "The ferry left the harbour at dawn.")

    # The same settings, as configs before transformers 5 spelled them.
    if rope := saved.pop("rope_parameters", None):
        saved.pop("layer_types", None)
        saved |= {"rope_theta": rope.pop("rope_theta"), "rope_scaling": rope}
        (tmp_path / "config.json").write_text(json.dumps(saved))
        assert_matches(tmp_path, "The gulls followed it.")


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_real_weights(name):
    support.linnet("generate", name, "--prompt", "Hi", "--max-new", 1)
    folder = Path(huggingface_hub.hf_hub_download(name, "config.json")).parent
    assert_matches(folder, "The ferry left the harbour at dawn, and")
