"""Blueprints and ONNX decoders that are exported from PyTorch's models, against those models."""

import json
import shutil
import warnings
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

import blueprints
import onnx_decoders
import support
import tiny_llama
from blueprints import Draft, generate, padded

pytestmark = pytest.mark.full

NEW_TOKENS = 64
FLAGS = ["--max-new", NEW_TOKENS, "--ignore-eos"]
PROMPT = "The ferry left the harbour at dawn, and"


def shaken(model):
    import torch

    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.15 * torch.randn_like(parameter))
    return model.eval()


def assert_close(logits, expected):
    assert np.abs(logits - expected).max() < 1e-4 * np.abs(expected).max()


class Exporter(Draft):
    """Adds PyTorch's layers, as VolvoxAI's exporter of language models does."""

    def linear(self, x, weight, bias=None):
        biases = {} if bias is None else {"bias": bias.detach().numpy()}
        return self.dense(x, np.ascontiguousarray(weight.detach().numpy().T), **biases)

    def layer(self, x, layer):
        return self.linear(x, layer.weight, layer.bias)

    def norm(self, x, layer):
        weight, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
        return self.node("LayerNorm", None, {"eps": layer.eps}, input=x, weight=weight, bias=bias)

    def embed(self, name, length, table):
        ids = self.input(name, [1, length], dtype="int32")
        return self.node(
            "Embedding", [1, length, table.shape[1]], input=ids, weight=table.detach().numpy()
        )

    def add(self, a, b):
        return self.node("Add", a=a, b=b)


def test_a_gpt_neo_blueprint(tmp_path):
    import torch
    import transformers

    # Its tokenizer is GPT-2's, which the exporter stores in the printable spelling.
    name = "openai-community/gpt2"
    ids = json.loads(Path(huggingface_hub.hf_hub_download(name, "vocab.json")).read_text())
    blueprints.write_vocabulary(tmp_path, [token.encode() for token in sorted(ids, key=ids.get)])
    shutil.copy(huggingface_hub.hf_hub_download(name, "merges.txt"), tmp_path)

    torch.manual_seed(0)
    config = transformers.GPTNeoConfig(
        num_layers=4, hidden_size=64, num_heads=16, attention_types=[[["global", "local"], 2]]
    )
    model = shaken(transformers.GPTNeoForCausalLM(config))
    draft, body = Exporter(), model.transformer
    x = draft.add(
        draft.embed("tokens", 256, body.wte.weight), draft.embed("positions", 256, body.wpe.weight)
    )
    for block in body.h:
        heads = block.attn.attention
        packed = torch.cat([heads.q_proj.weight, heads.k_proj.weight, heads.v_proj.weight])
        qkv = draft.linear(draft.norm(x, block.ln_1), packed)
        heard = draft.node("SDPA", draft.shapes[x], {"heads": 16, "scale": 1.0}, qkv=qkv)
        x = draft.add(x, draft.layer(heard, heads.out_proj))
        inner = draft.node("GELU", input=draft.layer(draft.norm(x, block.ln_2), block.mlp.c_fc))
        x = draft.add(x, draft.layer(inner, block.mlp.c_proj))
    draft.layer(draft.norm(x, body.ln_f), model.lm_head)

    result = generate(draft.write(tmp_path), PROMPT, *FLAGS)
    assert result["prompt_tokens"] == transformers.AutoTokenizer.from_pretrained(name).encode(
        PROMPT
    )
    tokens = result["prompt_tokens"] + result["tokens"][:-1]
    with torch.no_grad():
        expected = model(torch.tensor([tokens])).logits.numpy()
    assert result["tokens"] == expected[0, -NEW_TOKENS:].argmax(-1).tolist()
    assert_close(
        support.run_model(tmp_path, {"tokens": padded(tokens, 256)})[0][:, : len(tokens)], expected
    )


def test_an_encoder_decoder_blueprint(tmp_path):
    import torch
    from torch import nn

    width, heads, source, length = 32, 4, 48, 70
    torch.manual_seed(0)
    model = shaken(nn.Transformer(width, heads, 2, 2, 50, batch_first=True))
    words, places = torch.randn(blueprints.VOCABULARY, width), torch.randn(length, width)
    head = nn.Linear(width, blueprints.VOCABULARY)
    draft = Exporter()

    def embed(name, count):
        return draft.add(draft.embed(name, count, words), places[None, :count].numpy())

    def finish(x, y, output, norm):
        return draft.norm(draft.add(x, draft.layer(y, output)), norm)

    def feed_forward(x, layer, norm):
        return finish(
            x, draft.node("ReLU", input=draft.layer(x, layer.linear1)), layer.linear2, norm
        )

    x = embed("q_tokens", source)
    for layer in model.encoder.layers:
        own = layer.self_attn
        parts = zip("qkv", own.in_proj_weight.chunk(3), own.in_proj_bias.chunk(3), strict=True)
        ports = {port: draft.linear(x, weight, bias) for port, weight, bias in parts}
        x = finish(
            x, draft.node("CrossSDPA", None, {"heads": heads}, **ports), own.out_proj, layer.norm1
        )
        x = feed_forward(x, layer, layer.norm2)
    memory, x = draft.norm(x, model.encoder.norm), embed("y_tokens", length)
    for layer in model.decoder.layers:
        own, cross = layer.self_attn, layer.multihead_attn
        qkv = draft.linear(x, own.in_proj_weight, own.in_proj_bias)
        x = finish(
            x,
            draft.node("SDPA", draft.shapes[x], {"heads": heads}, qkv=qkv),
            own.out_proj,
            layer.norm1,
        )
        weights = {"weight": cross.in_proj_weight.detach(), "bias": cross.in_proj_bias.detach()}
        heard = draft.node("CrossAttention", None, {"heads": heads}, q=x, kv=memory, **weights)
        x = feed_forward(finish(x, heard, cross.out_proj, layer.norm2), layer, layer.norm3)
    draft.layer(draft.norm(x, model.decoder.norm), head)

    result = generate(
        blueprints.write_vocabulary(draft.write(tmp_path)), PROMPT, *FLAGS, command="seq2seq"
    )
    inputs = {
        "q_tokens": padded(result["prompt_tokens"], source),
        "y_tokens": padded([1, *result["tokens"]], length),
    }
    embedded = [words[torch.from_numpy(ids)] + places[: ids.size] for ids in inputs.values()]
    with torch.no_grad():
        expected = head(
            model(*embedded, tgt_mask=model.generate_square_subsequent_mask(length))
        ).numpy()
    assert result["tokens"] == expected[0, :NEW_TOKENS].argmax(-1).tolist()
    assert_close(support.run_model(tmp_path, inputs)[0], expected)


def export_with_past(model, file):
    """With the names and the axes that Optimum gives."""
    import torch
    import transformers

    class Flat(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, ids, mask, positions, *pasts):
            cache = transformers.DynamicCache(zip(pasts[::2], pasts[1::2], strict=True))
            result = self.model(
                ids, attention_mask=mask, position_ids=positions, past_key_values=cache
            )
            return result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    with torch.no_grad():
        layers = model(torch.ones(1, 3, dtype=torch.int64)).past_key_values.layers
    pasts = [x for layer in layers for x in (layer.keys, layer.values)]
    states = [f"{index}.{kind}" for index in range(len(layers)) for kind in ("key", "value")]
    axes = {
        "input_ids": {0: "batch_size", 1: "sequence_length"},
        "attention_mask": {0: "batch_size", 1: "past_sequence_length + 1"},
        "position_ids": {0: "batch_size", 1: "sequence_length"},
    } | {
        f"past_key_values.{state}": {0: "batch_size", 2: "past_sequence_length"} for state in states
    }
    example = torch.tensor([[1, 2]]), torch.ones(1, 5, dtype=torch.int64), torch.tensor([[3, 4]])
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Flat().eval(),
            (*example, *pasts),
            file,
            input_names=list(axes),
            output_names=["logits", *(f"present.{state}" for state in states)],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "llama"])
def test_an_onnx_decoder(name, tmp_path):
    import torch
    import transformers

    if name == "llama":
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(**tiny_llama.CONFIG)
        model = shaken(transformers.AutoModelForCausalLM.from_config(config))
        tiny_llama.write_tokenizer(tmp_path)
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(name)
        shutil.copy(huggingface_hub.hf_hub_download(name, "tokenizer.json"), tmp_path)
    export_with_past(model, tmp_path / "model.onnx")

    result = generate(tmp_path, PROMPT, *FLAGS)
    logits = onnx_decoders.reference_logits(
        tmp_path / "model.onnx", result["prompt_tokens"], result["tokens"]
    )
    assert result["tokens"] == logits.argmax(-1).tolist()
    with torch.no_grad():
        expected = model(torch.tensor([result["prompt_tokens"] + result["tokens"][:-1]])).logits
    assert result["tokens"] == expected[0, -NEW_TOKENS:].argmax(-1).tolist()
