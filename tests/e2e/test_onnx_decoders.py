"""generate, chat and perplexity on ONNX decoders, against ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic

import mock_hub
import support
from onnx_decoders import DEPTH, decoder, grouped_decoder, reference_logits, write
from tiny_llama import CONTEXT

FORMS = {
    "no past": {"form": "plain"},
    "past": {},
    "presents that are copies": {"copies": True},
    "one token": {"length": 1, "is_causal": False},
    "open depth": {"depth": "depth"},
    "merged": {"form": "merged"},
    "merged, with no mask after the prompt": {"form": "merged", "is_causal": False},
}


def generate(model, prompt, *flags, **options):
    return support.linnet_json("generate", model, "-p", prompt, "--ignore-eos", *flags, **options)


def error_of(model):
    return support.linnet("generate", model, "-p", "Hi", status=1).stderr


def assert_is_greedy(result, model):
    logits = reference_logits(model, result["prompt_tokens"], result["tokens"])
    assert result["tokens"] == logits.argmax(-1).tolist()


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize(
    ("prompt", "count", "device"),
    [("Hi", 80, "cpu"), ("so long " * 34, 9, "cpu"), ("Hello", 9, "reference")],
)
def test_tokens_are_those_of_onnx_runtime(name, prompt, count, device, tmp_path):
    model = decoder(**FORMS[name])
    result = generate(write(tmp_path, model), prompt, "--max-new", count, "--device", device)
    assert len(result["tokens"]) == count
    # ONNX Runtime must be given these two with a prompt's length and a depth.
    assert_is_greedy(result, decoder() if name in ("one token", "open depth") else model)


@pytest.mark.parametrize("name", FORMS)
def test_chat_reuses_earlier_turns(name, tmp_path):
    file = write(tmp_path, decoder(**FORMS[name]))
    output = support.linnet("chat", file, "--max-new", 6, "--json", stdin="One\nTwo").stdout
    first, second = map(json.loads, output.rstrip("\n").split("\n"))
    assert second["reused_tokens"] >= len(first["prompt_tokens"])
    assert_is_greedy(second, decoder())


@pytest.mark.parametrize(
    ("options", "flags", "tolerance"),
    [
        *((options, [], 1e-5) for options in FORMS.values()),
        ({"dtype": np.float16}, [], 5e-3),
        ({}, ["--precision", "f16"], 5e-3),
        ({}, ["--weights", "int8"], 0.05),  # half a percent of the mean surprise
    ],
)
def test_perplexity_is_that_of_the_logits(options, flags, tolerance, tmp_path):
    file = write(tmp_path, decoder(**options))
    text = "The quick brown fox. " * 4
    first, *rest = support.linnet_json("tokenize", tmp_path, text)
    logits = reference_logits(decoder(), [first], rest)
    surprises = np.log(np.exp(logits).sum(-1)) - logits[range(len(rest)), rest]
    result = support.linnet("perplexity", file, "--json", "--debug", *flags, stdin=text)
    assert json.loads(result.stdout)["perplexity"] == pytest.approx(
        np.exp(surprises.mean()), rel=tolerance
    )
    assert ("int8 on" in result.stderr) == ("int8" in flags)


def quantized(folder, **options):
    file = write(folder, decoder(**options))
    # Without VNNI, ONNX Runtime's products saturate unless the weights have 7 bits.
    options = {"reduce_range": True, "extra_options": {"EnableSubgraph": True}}
    quantize_dynamic(file, file, op_types_to_quantize=["MatMul"], **options)
    return file


@pytest.mark.parametrize("form", ["cached", "merged"])
@pytest.mark.parametrize("prompt", ["Hello there", "a" * 256 + "The end."])
def test_dynamic_quantisation_sees_the_whole_prompt(form, prompt, tmp_path):
    file = quantized(tmp_path, form=form)
    assert_is_greedy(generate(file, prompt, "--max-new", 12), onnx.load(file))
    steps = support.linnet("generate", file, "-p", prompt, "--max-new", 1, "--debug").stderr
    assert f"[1, {len(prompt) + 1}, 16]" in steps
    assert f"{len(prompt) + 1}, 258]" not in steps


def test_a_quantised_branch_with_no_mask_reads_a_token_at_a_time(tmp_path):
    file = quantized(tmp_path, form="merged", is_causal=False)
    result = generate(file, "Hello", "--max-new", 12)
    first, *rest = result["prompt_tokens"] + result["tokens"]
    expected = reference_logits(onnx.load(file), [first], rest).argmax(-1)
    assert result["tokens"] == expected[-12:].tolist()


def test_a_model_for_genai_has_its_own_config_and_copies_no_past(tmp_path):
    folder = tmp_path / "model"
    file = write(folder, grouped_decoder(depth="kv_cache_dim"))
    (folder / "config.json").unlink()
    assert "config.json or genai_config.json beside it" in error_of(folder)

    def configure(**settings):
        model = {"context_length": CONTEXT, "decoder": {"head_size": DEPTH}} | settings
        (folder / "genai_config.json").write_text(json.dumps({"model": model}))

    configure()
    result = generate(file, "so long " * 34, "--max-new", CONTEXT)
    assert result["end"] == "context_full"
    assert_is_greedy(result, grouped_decoder())
    steps = support.linnet("generate", file, "-p", "Hi", "--max-new", 2, "--debug").stderr
    assert "WriteSlice" in steps
    assert "AppendToCache" not in steps

    configure(eos_token_id=generate(file, "Hi", "--max-new", 1)["tokens"])
    hub = mock_hub.MockHub(tmp_path / "home")
    try:
        hub.files["owner/name"] = {path.name: path.read_bytes() for path in folder.iterdir()}
        result = support.linnet_json("generate", "owner/name", "-p", "Hi", env=hub.env)
        assert (len(result["tokens"]), result["end"]) == (1, "end_token")
    finally:
        hub.close()


@pytest.mark.parametrize("form", ["cached", "merged"])
def test_no_past_is_copied_and_only_the_last_logits_are_computed(form, tmp_path):
    file = write(tmp_path, decoder(form))
    steps = support.linnet("generate", file, "-p", "a" * 36, "--max-new", 1, "--debug").stderr
    assert "WriteSlice" in steps
    assert "Concat" not in steps
    assert "[1, 37, 16]" in steps
    assert "37, 258]" not in steps


def test_the_config_gives_the_context_and_the_end_tokens(tmp_path):
    file = write(tmp_path, decoder())
    error = support.linnet("generate", file, "-p", "a" * CONTEXT, status=1).stderr
    assert f"has {CONTEXT + 1} tokens, but the model's context holds {CONTEXT}" in error
    tokens = generate(file, "Hi", "--max-new", 3)["tokens"]
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [tokens[0]]}))
    assert support.linnet_json("generate", file, "-p", "Hi")["tokens"] == tokens[:1]


@pytest.mark.parametrize("named", ["", "onnx", "onnx/decoder_model_merged.onnx"])
def test_a_folder_or_a_repository_gives_its_decoder_and_the_tokenizer_above(named, tmp_path):
    folder = tmp_path / "model"
    file = write(folder, decoder("merged"), "onnx/decoder_model_merged.onnx")
    for other in ("decoder_model.onnx", "model_q4.onnx"):
        (file.parent / other).write_bytes(b"not this one")
    expected = generate(file, "Hi")["tokens"]
    assert generate(folder / named, "Hi")["tokens"] == expected
    assert generate(file.name, "Hi", cwd=file.parent)["tokens"] == expected

    hub = mock_hub.MockHub(tmp_path / "home")
    try:
        paths = (path for path in folder.rglob("*") if path.is_file())
        hub.files["owner/name"] = {
            str(path.relative_to(folder)): path.read_bytes() for path in paths
        }
        name = f"owner/name:{named}".rstrip(":")
        assert generate(name, "Hi", env=hub.env)["tokens"] == expected
        assert [path.name for path in hub.snapshot("owner/name").rglob("*.onnx")] == [file.name]
        hub.requests.clear()
        assert generate(name, "Hi", env=hub.env)["tokens"] == expected
        assert hub.requests == []
    finally:
        hub.close()


def with_input(name):
    model = decoder()
    model.graph.input.append(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, "n"])
    )
    return model


def without_output(index):
    model = decoder()
    del model.graph.output[index]
    return model


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: without_output(0), "it is no language model"),
        (lambda: without_output(1), "'past_key_values.0.key' has no 'present' output"),
        (lambda: with_input("encoder_hidden_states"), "a model with an encoder"),
        (lambda: with_input("pixel_values"), "'pixel_values' is none of a causal decoder's"),
        (lambda: decoder(length=16), "takes exactly 16 tokens"),
    ],
)
def test_a_model_that_is_no_causal_decoder_is_named(make, message, tmp_path):
    file = write(tmp_path, make())
    error = error_of(file)
    assert f"{file}: " in error
    assert message in error


def test_files_that_are_missing_damaged_or_too_many(tmp_path):
    file = write(tmp_path, decoder(), "a.onnx")
    assert "no such file" in error_of(tmp_path / "b.onnx")
    (tmp_path / "b.onnx").write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS pointer" in error_of(tmp_path / "b.onnx")
    assert f"holds 2 ONNX models; name one, as in {file}" in error_of(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    assert "holds no tokenizer" in error_of(file)
