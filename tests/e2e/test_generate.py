"""generate, chat and perplexity on a tiny model. test_architectures.py compares with PyTorch."""

import json

import numpy as np
import pytest
import tokenizers

import support
import tiny_llama
from tiny_llama import BOS, CONTEXT


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_llama.write(tmp_path_factory.mktemp("tiny llama"))


def generate(model, prompt, *flags):
    return json.loads(support.linnet("generate", model, "-p", prompt, "--json", *flags).stdout)


def logits_of(model, tokens):
    """From one run with no cache, on the plain loops."""
    inputs = {"input_ids": np.array([tokens])}
    return support.run_model(model, inputs, "--device", "reference")[0][0].astype(np.float64)


def decode(model, tokens):
    return tokenizers.Tokenizer.from_file(str(model / "tokenizer.json")).decode(tokens)


def error_of(*arguments):
    return support.linnet(*arguments, status=1).stderr


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(("prompt", "count"), [("Hi", 200), ("so long " * 40, 20)])
def test_the_cache_gives_the_tokens_of_a_whole_run(model, device, prompt, count):
    result = generate(model, prompt, "--max-new", count, "--ignore-eos", "--device", device)
    logits = logits_of(model, result["prompt_tokens"] + result["tokens"][:-1])
    assert result["tokens"] == logits[-count:].argmax(-1).tolist()
    assert result["text"] == decode(model, result["tokens"])


def test_only_whole_characters_are_printed(model):
    flags = ["--max-new", 300, "--ignore-eos", "--temperature", 5]
    text = generate(model, "é", *flags)["text"]
    assert any(character > "\x7f" and character != "\ufffd" for character in text)
    printed = support.linnet("generate", model, "-p", "é", *flags).stdout
    assert printed.replace("\r", "\n").split() == text.split()


def test_any_end_token_ends_the_text(model, tmp_path):
    tokens = generate(model, "Hi", "--max-new", 9)["tokens"]
    ending = tiny_llama.write(tmp_path)
    (ending / "generation_config.json").write_text(json.dumps({"eos_token_id": [999, tokens[5]]}))
    result = generate(ending, "Hi")
    assert result["tokens"] == tokens[: tokens.index(tokens[5]) + 1]
    assert (result["end"], result["text"]) == ("end_token", decode(model, result["tokens"][:-1]))


def test_a_stop_string_may_span_tokens(model):
    flags = ["--max-new", 300, "--ignore-eos", "--temperature", 5]
    text = generate(model, "Hi", *flags)["text"]
    stop = next(pair for at in range(20, 200) if (pair := text[at : at + 2]).isalnum())
    result = generate(model, "Hi", *flags, "--stop", text[0] + "never", "--stop", stop)
    assert (result["end"], result["text"]) == ("stop_string", text[: text.index(stop)])


def test_a_full_context_ends_the_text_or_refuses_the_prompt(model):
    result = generate(model, "a" * (CONTEXT - 3), "--ignore-eos")
    assert (result["end"], len(result["tokens"])) == ("context_full", 3)
    error = error_of("generate", model, "-p", "a" * CONTEXT)
    assert f"has {CONTEXT + 1} tokens" in error
    assert f"holds {CONTEXT}" in error


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1), (5, 1), (0, 0.6), (8, 0.7)])
def test_tokens_are_drawn_from_the_right_distribution(model, top_k, top_p):
    flags = ["--temperature", 0.8, "--top-k", top_k, "--top-p", top_p, "--repetition-penalty", 1.3]
    result = generate(model, "Hi", "--max-new", 390, "--ignore-eos", *flags)
    tokens = result["prompt_tokens"] + result["tokens"]
    excess, variance = 0, 0
    for position, logits in list(enumerate(logits_of(model, tokens[:-1])))[2:]:
        seen = tokens[: position + 1]
        logits[seen] = np.where(logits[seen] < 0, logits[seen] * 1.3, logits[seen] / 1.3)
        order = np.argsort(-logits)[: top_k or None]
        shares = np.exp(logits[order] / 0.8) / np.exp(logits[order] / 0.8).sum()
        shares = shares[np.cumsum(shares) - shares < top_p]
        shares /= shares.sum()
        rank = order[: len(shares)].tolist().index(tokens[position + 1])
        mean = shares @ np.log(shares)
        excess += np.log(shares[rank]) - mean
        variance += shares @ (np.log(shares) - mean) ** 2
    assert abs(excess) < 3.5 * variance**0.5


def test_the_seed_decides_the_draw(model):
    first, same, other = (generate(model, "Hi", "--top-k", 40, "--seed", n) for n in (1, 1, 2))
    assert first["tokens"] == same["tokens"] != other["tokens"]


def test_chat_has_one_bos_and_reuses_earlier_turns(model):
    arguments = ["chat", model, "--system", "Be brief", "--max-new", 6, "--json"]
    output = support.linnet(*arguments, stdin="One\r\n\nTwo").stdout
    first, second = map(json.loads, output.rstrip("\n").split("\n"))
    asked = "system:Be brief|user:One|assistant:"
    assert decode(model, second["prompt_tokens"]) == f"{asked}{first['text']}|user:Two|assistant:"
    assert second["prompt_tokens"].count(BOS) == 1
    assert second["reused_tokens"] >= len(first["prompt_tokens"])
    logits = logits_of(model, second["prompt_tokens"] + second["tokens"][:-1])
    assert second["tokens"] == logits[-len(second["tokens"]) :].argmax(-1).tolist()


def test_a_long_chat_forgets_its_start_but_not_the_system_message(model):
    lines = "".join(f"message {index} {'.' * 50}\n" for index in range(9))
    result = support.linnet("chat", model, "--system", "S", "--max-new", 2, "--json", stdin=lines)
    last = decode(model, json.loads(result.stdout.split("\n")[-2])["prompt_tokens"])
    assert last.startswith("system:S|user:message")
    assert "message 8" in last
    assert "message 0" not in last
    assert "forgets" in result.stderr


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [([], 1e-5), (["--precision", "f16"], 1e-3), (["--weights", "int8"], 0.02)],
)
def test_perplexity_is_that_of_the_logits(model, flags, tolerance):
    text = "The quick brown fox. " * 9
    tokens = generate(model, text, "--max-new", 0)["prompt_tokens"]
    surprises = []
    for first in range(0, len(tokens) - 1, 100):
        window = tokens[first : first + 101]
        logits = logits_of(model, window[:-1])
        surprises += list(np.log(np.exp(logits).sum(-1)) - logits[range(len(logits)), window[1:]])
    result = support.linnet("perplexity", model, "--window", 100, "--json", *flags, stdin=text)
    expected = {"perplexity": np.exp(np.mean(surprises)), "tokens": len(tokens) - 1}
    assert json.loads(result.stdout) == pytest.approx(expected, rel=tolerance)


def test_shards_and_names_without_a_prefix_load(model, tmp_path):
    tensors = {name.removeprefix("model."): array for name, array in tiny_llama.weights().items()}
    (tiny_llama.write(tmp_path) / "model.safetensors").unlink()
    shards = {name: f"part{index % 2}.safetensors" for index, name in enumerate(tensors)}
    for shard in set(shards.values()):
        own = {name: array for name, array in tensors.items() if shards[name] == shard}
        tiny_llama.write_safetensors(tmp_path / shard, own)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    assert generate(tmp_path, "Hi")["tokens"] == generate(model, "Hi")["tokens"]


def test_tied_embeddings_serve_as_the_head(tmp_path):
    tensors = tiny_llama.weights()
    tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"]
    expected = logits_of(tiny_llama.write(tmp_path / "copied", tensors), [BOS, 7, 8])
    del tensors["lm_head.weight"]
    tied = tiny_llama.write(tmp_path / "tied", tensors, tie_word_embeddings=True)
    np.testing.assert_array_equal(logits_of(tied, [BOS, 7, 8]), expected)
    untied = tiny_llama.write(tmp_path / "untied", tensors, tie_word_embeddings=False)
    assert "'lm_head.weight' is missing" in error_of("generate", untied, "-p", "Hi")


def test_chat_refuses_a_long_message_and_a_model_without_a_template(model, tmp_path):
    error = error_of("chat", model, "-p", "a" * CONTEXT)
    assert f"has {CONTEXT + 17} tokens, but the model's context holds {CONTEXT}" in error
    (tiny_llama.write(tmp_path) / "tokenizer_config.json").unlink()
    assert "has no chat template; use `linnet generate`" in error_of("chat", tmp_path, "-p", "Hi")


@pytest.mark.parametrize("command", ["generate", "chat", "perplexity", "run"])
@pytest.mark.parametrize(
    ("file", "advice"),
    [("pytorch_model.bin", "convert it to safetensors"), ("model-q4.gguf", "with --weights")],
)
def test_a_pickle_or_gguf_is_refused_with_advice(command, file, advice, tmp_path):
    (tiny_llama.write(tmp_path) / "model.safetensors").rename(tmp_path / file)
    assert advice in error_of(command, tmp_path)
    assert command == "run" or advice in error_of(command, tmp_path / file)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "mamba"}, "'mamba' is unknown; the known ones are gpt2, gpt_neo, llama"),
        ({"num_hidden_layers": 3}, "'layers.2.input_layernorm.weight' is missing"),
        ({"num_hidden_layers": 1}, "there is also the tensor 'model.layers.1."),
        ({"intermediate_size": 71}, "'layers.0.mlp.gate_proj.weight' is float32[70, 48]"),
        ({"hidden_size": None}, "config.json: hidden_size is missing"),
        ({"hidden_act": "swirl"}, "hidden_act must be"),
        ({"rope_scaling": {"type": "longrope"}}, "rope_scaling.type must be"),
        ({"quantization_config": {"bits": 4}}, "use the original model"),
    ],
)
def test_a_config_that_cannot_be_honoured_is_named(tmp_path, config, message):
    assert message in error_of("generate", tiny_llama.write(tmp_path, **config), "-p", "Hi")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "cut off"),
        (lambda data: data[:100], "cut off"),
        (lambda data: b"", "is empty"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda data: b"<!DOCTYPE html><html>", "web page"),
        (lambda data: data.replace(b"[258, 48]", b"[259, 48]"), "takes 49728 bytes"),
        (lambda data: data.replace(b"F32", b"F33"), "F33 is not supported"),
    ],
)
def test_damaged_weights_are_named(tmp_path, damage, message):
    file = tiny_llama.write(tmp_path) / "model.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    error = error_of("generate", tmp_path, "-p", "Hi")
    assert str(file) in error
    assert message in error


def test_weights_that_are_not_numbers_give_no_text(tmp_path):
    tensors = tiny_llama.weights()
    tensors["lm_head.weight"][7, 0] = np.nan
    folder = tiny_llama.write(tmp_path, tensors)
    assert "not finite" in error_of("generate", folder, "-p", "Hi")
    assert "not finite" in error_of("perplexity", folder, folder / "config.json")


def test_a_file_of_other_weights_is_not_taken_for_its_folder(tmp_path):
    other = tiny_llama.write(tmp_path) / "other.safetensors"
    other.write_bytes(b"")
    assert "name a folder" in error_of("generate", other, "-p", "Hi")


def test_verify_compares_inner_values(model):
    assert support.linnet_json("verify", model)["values_compared"] >= 5
