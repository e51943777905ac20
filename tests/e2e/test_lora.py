"""PEFT's adapters as extensions: against a merge in NumPy, and with --full against PEFT itself."""

import functools
import json

import numpy as np
import pytest

import capi
import language_api
import serve_support
import support
import tiny_encoders
import tiny_llama
from bench import serving
from extension_support import attach, attached, extend, pack
from speech_support import error_of

IDS = {"input_ids": np.int64([[5, 81, 200, 17, 81, 3]])}
PROMPT = "Once upon a time"
QUERY, DOWN = "model.layers.0.self_attn.q_proj", "model.layers.1.mlp.down_proj"
VALUE, TABLE = "model.layers.1.self_attn.v_proj", "model.embed_tokens"
RANDOM = np.random.default_rng(3)


def normal(*shape):
    return np.float32(RANDOM.normal(0, 0.2, shape))


def factors(module, rows, columns, rank=4):
    return {
        f"{module}.lora_A.weight": normal(rank, columns),
        f"{module}.lora_B.weight": normal(rows, rank),
    }


def product(tensors, module):
    return tensors[f"{module}.lora_B.weight"] @ tensors[f"{module}.lora_A.weight"]


def write_adapter(folder, tensors, **config):
    folder.mkdir(exist_ok=True)
    config = {"peft_type": "LORA", "r": 4, "lora_alpha": 8, **config}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    named = {f"base_model.model.{name}": array for name, array in tensors.items()}
    tiny_llama.write_safetensors(folder / "adapter_model.safetensors", named)
    return folder


def read_floats(path):
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], "f4").reshape(
            entry["shape"]
        )
        for name, entry in json.loads(data[8:start]).items()
        if name != "__metadata__"
    }


def generated(model, *flags):
    return support.linnet_json("generate", model, "--prompt", PROMPT, "--max-new", 12, *flags)[
        "tokens"
    ]


def assert_merges(folder, weights, tensors, merged, is_tied=False, **config):
    source = tiny_llama.write(folder / "base", weights, tie_word_embeddings=is_tied)
    base = pack(source, folder / "base.lef")
    adapter = write_adapter(folder / "adapter", tensors, **config)
    given = ["--extension", extend(folder / "a.lefx", adapter, "--base", base)]
    expected = tiny_llama.write(folder / "merged", weights | merged)
    [logits] = support.run_model(base, IDS, *given)
    assert support.relative_l2(logits, *support.run_model(expected, IDS)) < 2e-5
    assert support.relative_l2(logits, *support.run_model(base, IDS)) > 0.05
    assert generated(base, *given) == generated(expected)


@pytest.mark.parametrize("root", [False, True])
def test_alpha_and_rank_follow_their_patterns(tmp_path, root):
    weights = tiny_llama.weights()
    tensors = factors(QUERY, 48, 48) | factors(DOWN, 48, 70, rank=9) | factors(VALUE, 24, 48)
    scales = {QUERY: (8, 4), DOWN: (8, 9), VALUE: (3, 4)}
    merged = {
        f"{name}.weight": weights[f"{name}.weight"]
        + alpha / rank ** (0.5 if root else 1) * product(tensors, name)
        for name, (alpha, rank) in scales.items()
    }
    # "proj" is only a part of a name, and so matches nothing.
    patterns = {
        "rank_pattern": {"down_proj": 9},
        "alpha_pattern": {"proj": 50, r"1\..*\.v_proj": 3},
    }
    assert_merges(tmp_path, weights, tensors, merged, use_rslora=root, **patterns)


def test_dora_and_saved_modules(tmp_path):
    weights = tiny_llama.weights()
    saved = {"model.norm.weight": 1 + normal(48), "lm_head.weight": normal(258, 48)}
    tensors = factors(DOWN, 48, 70) | {f"{DOWN}.lora_magnitude_vector": 2 + normal(48)} | saved
    summed = weights[f"{DOWN}.weight"] + 2 * product(tensors, DOWN)
    lengths = tensors[f"{DOWN}.lora_magnitude_vector"] / np.linalg.norm(summed, axis=1)
    merged = saved | {f"{DOWN}.weight": lengths[:, None] * summed}
    assert_merges(tmp_path, weights, tensors, merged, use_dora=True)


@pytest.mark.parametrize("part", ["embeddings", "head"])
def test_tied_embeddings_and_their_head_change_apart(tmp_path, part):
    weights = tiny_llama.weights()
    del weights["lm_head.weight"]
    table, a, b = weights[f"{TABLE}.weight"], normal(4, 258), normal(48, 4)
    tensors = {
        f"{TABLE}.lora_embedding_A": a,
        f"{TABLE}.lora_embedding_B": b,
        f"{TABLE}.base_layer.weight": table,
    }
    adapted = table + 2 * (b @ a).T
    merged = {
        f"{TABLE}.weight": adapted,
        "lm_head.weight": table,
    }
    if part == "head":
        tensors = factors("lm_head", 258, 48)
        merged = {"lm_head.weight": table + 2 * product(tensors, "lm_head")}
    assert_merges(tmp_path, weights, tensors, merged, True)


def test_an_encoder_with_biases_embeds_as_its_merge_does(tmp_path):
    source = tiny_encoders.write_bert(tmp_path / "base")
    weights = read_floats(source / "model.safetensors")
    module = next(name for name in weights if name.endswith("value.weight")).removesuffix(".weight")
    width = len(weights[f"{module}.bias"])
    biases = {f"{module}.base_layer.bias": normal(width), f"{module}.lora_B.bias": normal(width)}
    tensors = factors(module, width, width) | biases
    weights[f"{module}.weight"] = weights[f"{module}.weight"] + 2 * product(tensors, module)
    weights[f"{module}.bias"] = np.sum([[1], [2]] * np.array([*biases.values()]), 0, np.float32)
    merged = tiny_encoders.write_bert(tmp_path / "merged")
    tiny_llama.write_safetensors(merged / "model.safetensors", weights)
    base = pack(source, tmp_path / "base.lef")
    extension = extend(tmp_path / "a.lefx", write_adapter(tmp_path / "a", tensors), "--base", base)
    actual, expected, plain = (
        np.array(support.linnet_json("embed", *flags, "a b c"))
        for flags in ([base, "--extension", extension], [merged], [base])
    )
    assert support.relative_l2(actual, expected) < 1e-5 < 1e-2 < support.relative_l2(actual, plain)


def test_a_fine_tuned_checkpoint_with_another_prefix_and_type(tmp_path):
    weights = {name: np.float16(array) for name, array in tiny_llama.weights().items()}
    bare = {name.removeprefix("model."): array for name, array in weights.items()}
    base = pack(tiny_llama.write(tmp_path / "base", bare), tmp_path / "base.lef")
    change = normal(48, 70)

    def tuned(share):
        wide = {name: np.float32(array) for name, array in weights.items()}
        wide[f"{DOWN}.weight"] += share * change
        return tiny_llama.write(tmp_path / str(share), wide)

    extension = extend(tmp_path / "a.lefx", tuned(1), "--base", base)
    changes = support.linnet_json("inspect", extension)["tensors"]
    assert [one["name"] for one in changes if one["form"] not in ("same", "removed")] == [
        f"{DOWN}.weight"
    ]
    for share in (1, 0.5):
        given = ["--extension", extension, "--blend", share]
        [logits] = support.run_model(base, IDS, *given)
        assert support.relative_l2(logits, *support.run_model(tuned(share), IDS)) < 1e-5
        assert generated(base, *given) == generated(tuned(share))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return pack(tiny_llama.write(folder / "base"), folder / "base.lef")


@pytest.fixture(scope="module")
def extension(base):
    adapter = write_adapter(
        base.with_name("adapter"), factors(QUERY, 48, 48) | factors(DOWN, 48, 70)
    )
    return extend(base.with_name("pirate.lefx"), adapter, "--base", base)


@pytest.mark.parametrize(
    ("tensors", "config", "message"),
    [
        (factors(QUERY, 48, 48), {"peft_type": "IA3"}, "peft_type IA3"),
        (factors(QUERY, 48, 48), {"init_lora_weights": "pissa"}, "init_lora_weights 'pissa'"),
        (factors(QUERY, 48, 48), {"layer_replication": [[0, 2]]}, "layer_replication"),
        (factors(QUERY, 48, 48), {"r": 2}, "the rank 2"),
        (factors(QUERY, 64, 64), {}, "has the shape [64, 64]"),
        (factors("model.layers.7.mlp.up_proj", 70, 48), {}, "has no tensor"),
        ({f"{QUERY}.lora_A.weight": normal(4, 48)}, {}, "missing"),
        ({f"{QUERY}.lora_E": normal(4, 1)}, {}, "'lora_E' is not supported"),
        ({"model.norm.weight": np.nan * normal(48)}, {}, "NaN"),
        ({f"{TABLE}.weight": normal(260, 48)}, {}, "if it adds tokens"),
        ({f"{TABLE}.base_layer.weight": normal(258, 48)}, {}, "trained on other weights"),
    ],
)
def test_what_cannot_be_imported_is_refused(base, tmp_path, tensors, config, message):
    adapter = write_adapter(tmp_path / "adapter", tensors, **config)
    line = error_of("pack", adapter, "--base", base, "-o", tmp_path / "a.lefx")
    assert message in line
    assert "adapter_" in line
    assert not (tmp_path / "a.lefx").exists()


def test_an_adapter_on_a_quantised_base(base, extension, tmp_path):
    small = pack(base.with_name("base"), tmp_path / "small.lef", "--weights", "int8")
    given = extend(tmp_path / "a.lefx", base.with_name("adapter"), "--base", small)
    [expected] = support.run_model(base, IDS, "--extension", extension)
    assert support.relative_l2(*support.run_model(small, IDS, "--extension", given), expected) < 0.1
    assert support.relative_l2(*support.run_model(small, IDS), expected) > 0.3


def test_a_context_follows_its_model(base, extension):
    plain, adapted = generated(base), generated(base, "--extension", extension)
    halfway = generated(base, "--extension", extension, "--blend", 0.5)
    assert plain != halfway != adapted
    with (
        language_api.loaded("language_model", base) as model,
        language_api.owned("context", "context_create", model, None) as context,
    ):

        def write():
            return language_api.write(context, "context_generate", PROMPT, max_new_tokens=12)[
                "tokens"
            ]

        assert write() == plain
        attach("language_model", model, extension)
        assert write() == adapted
        capi.call("linnet_language_model_set_blend", model, "pirate", 0.5)
        assert (write(), attached("language_model", model)) == (halfway, [("pirate", 0.5, False)])
        capi.call("linnet_language_model_detach", model, "pirate")
        assert write() == plain


def test_chat_and_the_server_take_it(base, extension):
    def reply(*flags):
        return support.linnet("chat", base, "--max-new", 8, "--json", *flags, stdin="Hi\n").stdout

    text = json.loads(reply("--extension", extension))["text"]
    assert text != json.loads(reply())["text"]
    with serving.linnet_server("--model", base, "--extension", extension) as server:
        body = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 8, "temperature": 0}
        answer = serve_support.ask(server, "POST", "/v1/chat/completions", body).json
    assert answer["choices"][0]["message"]["content"] == text


SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
PATTERNS = {"rank_pattern": {"v_proj": 2}, "alpha_pattern": {r"layers\.3\..*": 40}}
REAL = {
    "patterns": (
        SMOL,
        {"target_modules": ["q_proj", "v_proj", "down_proj"], "use_rslora": True, **PATTERNS},
    ),
    "embeddings": (
        SMOL,
        {"target_modules": ["embed_tokens", "k_proj"], "modules_to_save": ["norm"]},
    ),
    "gpt2": (
        GPT2,
        {
            "target_modules": ["c_attn", "c_proj"],
            "fan_in_fan_out": True,
            "bias": "all",
            "lora_bias": True,
        },
    ),
    "dora": (GPT2, {"target_modules": ["c_proj", "wpe", "lm_head"], "use_dora": True}),
    "saved head": (GPT2, {"target_modules": ["c_fc"], "modules_to_save": ["lm_head"]}),
    "kept tied": (GPT2, {"target_modules": ["lm_head"], "ensure_weight_tying": True}),
}


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    return functools.cache(lambda name: pack(name, folder / f"{name.split('/')[1]}.lef"))


@pytest.mark.full
@pytest.mark.parametrize("case", REAL)
def test_a_real_model_matches_peft(packed, tmp_path, case):
    import peft
    import torch
    import transformers

    name, settings = REAL[case]
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokens = transformers.AutoTokenizer.from_pretrained(name)(PROMPT, return_tensors="pt").input_ids
    with torch.no_grad():
        plain = model(tokens).logits.numpy()
        config = peft.LoraConfig(task_type="CAUSAL_LM", r=8, lora_alpha=16, **settings)
        model = peft.get_peft_model(model, config).eval()
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter.add_(0.02 * torch.randn_like(parameter))
        expected = model(tokens).logits.numpy()
        written = model.generate(tokens, max_new_tokens=12, do_sample=False)[0, tokens.shape[1] :]
    model.save_pretrained(tmp_path / "adapter")
    given = [
        "--extension",
        extend(tmp_path / "a.lefx", tmp_path / "adapter", "--base", packed(name)),
    ]
    [logits] = support.run_model(packed(name), {"input_ids": tokens.numpy()}, *given)
    error, change = support.relative_l2(logits, expected), support.relative_l2(plain, expected)
    print(f"{case}: {error:.1e} from PEFT, which is {change:.1e} from the base")
    assert error < 1e-4 < 1e-2 < change
    assert generated(packed(name), *given) == written.tolist()
