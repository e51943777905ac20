"""A Llama checkpoint with random weights and a tokenizer of bytes, written without PyTorch."""

import json

import numpy as np
import tokenizers

CONTEXT = 400
VOCABULARY = 258
BOS, EOS = 256, 257
CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 48,
    "intermediate_size": 70,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": CONTEXT,
    "eos_token_id": EOS,
}
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}:{{ m.content }}|{% endfor %}assistant:"
)


def write_safetensors(path, tensors):
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, array in tensors.items():
        header[name] = {
            "dtype": f"{array.dtype.kind.upper()}{8 * array.itemsize}",
            "shape": list(array.shape),
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    text = json.dumps(header).encode()
    text += b" " * (len(text) % 2 + 1)  # so that no tensor is aligned
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def write_tokenizer(folder):
    pieces = tokenizers.pre_tokenizers.ByteLevel
    vocabulary = {piece: index for index, piece in enumerate(sorted(pieces.alphabet()))}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = pieces(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", BOS)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"chat_template": TEMPLATE, "bos_token": "<s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return tokenizer


def weights():
    shapes = {
        "model.embed_tokens": (VOCABULARY, 48),
        "model.norm": (48,),
        "lm_head": (VOCABULARY, 48),
    }
    layer = {
        "input_layernorm": (48,),
        "post_attention_layernorm": (48,),
        "self_attn.q_proj": (48, 48),
        "self_attn.k_proj": (24, 48),
        "self_attn.v_proj": (24, 48),
        "self_attn.o_proj": (48, 48),
        "mlp.gate_proj": (70, 48),
        "mlp.up_proj": (70, 48),
        "mlp.down_proj": (48, 70),
    }
    for index in range(2):
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}
    random = np.random.default_rng(0)
    return {
        f"{name}.weight": np.float32(random.normal(len(shape) == 1, 0.25, shape))
        for name, shape in shapes.items()
    }


def write(folder, tensors=None, **config):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    write_safetensors(folder / "model.safetensors", tensors or weights())
    write_tokenizer(folder)
    return folder
