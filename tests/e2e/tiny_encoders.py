"""Whisper, BERT and T5 checkpoints with random weights, written without PyTorch."""

import json

import numpy as np
import tokenizers

import tiny_llama

WIDTH, INNER = 32, 40
CONTROLS = ["endoftext", "startoftranscript", "en", "fr", "translate", "transcribe", "startofprev"]
CONTROLS += ["nospeech", "notimestamps"]
TOKEN = {name: 256 + index for index, name in enumerate(CONTROLS)}
WINDOW_SECONDS = 3


def write_model(folder, config, shapes, **more_configs):
    """A layer with a shape of two or more sizes has a weight of that shape. Others are norms."""
    random = np.random.default_rng(0)
    tensors = {}
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = np.float32(random.normal(len(shape) == 1, 0.25, shape))
        if config["model_type"] != "t5" and "embed" not in name.rpartition(".")[2]:
            tensors[f"{name}.bias"] = np.float32(random.normal(0, 0.1, shape[0]))
    folder.mkdir(exist_ok=True)
    tiny_llama.write_safetensors(folder / "model.safetensors", tensors)
    for name, settings in {"config": config, **more_configs}.items():
        (folder / f"{name}.json").write_text(json.dumps(settings))
    return folder


def write_whisper(folder, bands=80, context=24, **generation):
    frames = WINDOW_SECONDS * 50
    vocabulary = 256 + len(CONTROLS) + frames + 1
    config = {"model_type": "whisper", "d_model": WIDTH, "vocab_size": vocabulary}
    config |= {"num_mel_bins": bands, "max_source_positions": frames}
    config["max_target_positions"] = context
    config |= dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], TOKEN["endoftext"])
    config["decoder_start_token_id"] = TOKEN["startoftranscript"]
    shapes = {
        "encoder.conv1": (WIDTH, bands, 3),
        "encoder.conv2": (WIDTH, WIDTH, 3),
        "encoder.embed_positions": (frames, WIDTH),
        "decoder.embed_positions": (context, WIDTH),
        "decoder.embed_tokens": (vocabulary, WIDTH),
    }
    for stack, attentions in {"encoder": ["self"], "decoder": ["self", "encoder"]}.items():
        config |= {f"{stack}_layers": 2, f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": INNER}
        shapes[f"{stack}.layer_norm"] = (WIDTH,)
        for layer in (f"{stack}.layers.0.", f"{stack}.layers.1."):
            shapes |= {layer + "fc1": (INNER, WIDTH), layer + "fc2": (WIDTH, INNER)}
            shapes[layer + "final_layer_norm"] = (WIDTH,)
            for kind in attentions:
                shapes[f"{layer}{kind}_attn_layer_norm"] = (WIDTH,)
                for part in ("q", "k", "v", "out"):
                    shapes[f"{layer}{kind}_attn.{part}_proj"] = (WIDTH, WIDTH)
    settings = {key: value for key, value in config.items() if key.endswith("token_id")} | {
        "is_multilingual": True,
        "lang_to_id": {f"<|{code}|>": TOKEN[code] for code in ("en", "fr")},
        "task_to_id": {task: TOKEN[task] for task in ("transcribe", "translate")},
        "forced_decoder_ids": [[1, None], [2, TOKEN["transcribe"]]],
        "no_timestamps_token_id": TOKEN["notimestamps"],
        "prev_sot_token_id": TOKEN["startofprev"],
        # That leaves printable ASCII, the end and the times.
        "suppress_tokens": [*range(94, 256), *range(257, TOKEN["notimestamps"] + 1)],
        "begin_suppress_tokens": [TOKEN["endoftext"]],
        "max_initial_timestamp_index": 50,
        "max_length": context,
    }
    settings = {key: value for key, value in (settings | generation).items() if value is not None}
    shapes = {f"model.{name}": shape for name, shape in shapes.items()}
    shapes["proj_out"] = (vocabulary, WIDTH)  # a tied one would only repeat its input
    write_model(folder, config | {"tie_word_embeddings": False}, shapes, generation_config=settings)

    pieces = tokenizers.pre_tokenizers.ByteLevel
    letters = {piece: index for index, piece in enumerate(sorted(pieces.alphabet()))}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(letters, []))
    tokenizer.pre_tokenizer = pieces(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens([f"<|{name}|>" for name in CONTROLS])
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def write_bert(folder, **changes):
    config = {"model_type": "bert", "hidden_size": WIDTH, "intermediate_size": INNER}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 40}
    config |= {"vocab_size": tiny_llama.VOCABULARY}
    layer = {
        **{f"attention.self.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")},
        "attention.output.dense": (WIDTH, WIDTH),
        "attention.output.LayerNorm": (WIDTH,),
        "intermediate.dense": (INNER, WIDTH),
        "output.dense": (WIDTH, INNER),
        "output.LayerNorm": (WIDTH,),
    }
    shapes = {
        "embeddings.word_embeddings": (tiny_llama.VOCABULARY, WIDTH),
        "embeddings.position_embeddings": (40, WIDTH),
        "embeddings.token_type_embeddings": (2, WIDTH),
        "embeddings.LayerNorm": (WIDTH,),
        **{f"encoder.layer.0.{name}": shape for name, shape in layer.items()},
    }
    tiny_llama.write_tokenizer(write_model(folder, config | changes, shapes))
    return folder


def write_t5(folder):
    config = {"model_type": "t5", "d_model": WIDTH, "d_ff": INNER, "d_kv": 8, "num_heads": 3}
    config |= {"num_layers": 1, "vocab_size": tiny_llama.VOCABULARY, "tie_word_embeddings": False}
    config |= {"decoder_start_token_id": 0, "eos_token_id": tiny_llama.EOS}
    shapes = dict.fromkeys(["shared", "lm_head"], (tiny_llama.VOCABULARY, WIDTH))
    for stack, attentions in {"encoder": ["Self"], "decoder": ["Self", "EncDec"]}.items():
        layer = f"{stack}.block.0.layer."
        shapes[f"{stack}.final_layer_norm"] = (WIDTH,)
        shapes[f"{layer}0.SelfAttention.relative_attention_bias"] = (32, 3)
        for index, kind in enumerate(attentions):
            shapes |= {f"{layer}{index}.{kind}Attention.{part}": (24, WIDTH) for part in "qkv"}
            shapes[f"{layer}{index}.{kind}Attention.o"] = (WIDTH, 24)
        dense = f"{layer}{len(attentions)}.DenseReluDense."
        shapes |= {dense + "wi": (INNER, WIDTH), dense + "wo": (WIDTH, INNER)}
        shapes |= {f"{layer}{index}.layer_norm": (WIDTH,) for index in range(len(attentions) + 1)}
    tiny_llama.write_tokenizer(write_model(folder, config, shapes))
    return folder
