"""`linnet embed` and `linnet seq2seq`. test_encoders.py compares them with PyTorch."""

import contextlib
import json
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import tokenizers

import mock_hub
import support
import tiny_encoders
import tiny_llama

ONNX = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["The ferry left.", "", "Ein Schiff, 船 🚢", "The ferry left at noon.", "The ferry left!"]


@pytest.fixture
def model(tmp_path):
    return tiny_encoders.write_bert(tmp_path / "bert")


def embed(model, *arguments, **options):
    return np.array(support.linnet_json("embed", model, *arguments, **options))


def add_modules(folder, *modules):
    listed = [{"type": "sentence_transformers.models.Transformer", "path": ""}]
    for index, (kind, config) in enumerate(modules, 1):
        listed.append({"type": f"sentence_transformers.models.{kind}", "path": f"{index}_{kind}"})
        (folder / f"{index}_{kind}").mkdir()
        (folder / f"{index}_{kind}/config.json").write_text(json.dumps(config))
    (folder / "modules.json").write_text(json.dumps(listed))


def test_an_onnx_encoder_matches_onnx_runtime(tmp_path):
    ours = embed(ONNX, *TEXTS)
    network = Path(huggingface_hub.hf_hub_download(ONNX, "onnx/model.onnx"))
    tokenizer = tokenizers.Tokenizer.from_file(str(network.parents[1] / "tokenizer.json"))
    tokenizer.no_padding()
    session = support.reference_session(network)
    for text, vector in zip(TEXTS, ours, strict=True):
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        assert support.relative_l2(vector, session.run(None, inputs)[0][0].mean(0)) < 1e-5
    for name in (f"{ONNX}:onnx/model.onnx", network, network.parents[1]):
        np.testing.assert_allclose(embed(name, TEXTS[0])[0], ours[0], atol=1e-5)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_padding_changes_nothing(kind, tmp_path):
    model = tiny_encoders.write_bert(tmp_path, model_type=kind)
    texts = ["x" * length for length in (30, 3, 28, 0, 27, 30)]
    alone = np.concatenate([embed(model, text, "--device", "reference") for text in texts])
    np.testing.assert_allclose(embed(model, *texts), alone, atol=1e-5)


def test_lines_of_standard_input(model):
    printed = support.linnet("embed", model, stdin="\ufeff" + "\r\n".join(TEXTS)).stdout
    vectors = [[float(word) for word in line.split()] for line in printed.splitlines()]
    np.testing.assert_allclose(vectors, embed(model, *TEXTS), atol=1e-5)
    assert embed(model, stdin="").size == 0
    assert "line 2" in support.linnet("embed", model, stdin=b"a\n\xff\n", status=1).stderr


def test_a_long_text_is_cut_with_a_warning(model):
    result = support.linnet("embed", model, "ab" * 50, "--json")
    assert "40 tokens" in result.stderr
    np.testing.assert_allclose(json.loads(result.stdout), embed(model, ("ab" * 50)[:39]))


def test_modules(model):
    ids = np.array([tokenizers.Tokenizer.from_file(str(model / "tokenizer.json")).encode("Hi").ids])
    [[states]] = support.run_model(model, {"input_ids": ids})
    pooling = {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}
    dense = {"in_features": 64, "out_features": 5, "bias": False}
    add_modules(model, ("Pooling", pooling), ("Dense", dense), ("Normalize", {}))
    assert "pickle" in support.linnet("embed", model, "Hi", status=1).stderr

    weights = np.float32(np.random.default_rng(0).normal(0, 0.1, (5, 64)))
    tiny_llama.write_safetensors(model / "2_Dense/model.safetensors", {"linear.weight": weights})
    expected = np.tanh(weights @ np.concatenate([states[0], states.max(0)]))
    np.testing.assert_allclose(
        embed(model, "Hi")[0], expected / np.linalg.norm(expected), atol=1e-5
    )
    assert "takes 64" in support.linnet("embed", model, "Hi", "--pooling", "cls", status=1).stderr
    whole = embed(model, "Hi")
    (model / "config_sentence_transformers.json").write_text('{"truncate_dim": 3}')
    np.testing.assert_array_equal(embed(model, "Hi"), whole[:, :3])


@pytest.mark.parametrize("inside", ["", "small/"])
def test_modules_come_from_the_hub_once(model, tmp_path, inside):
    dense = {"in_features": tiny_encoders.WIDTH, "out_features": 5, "bias": False}
    add_modules(model, ("Pooling", {"pooling_mode": "max"}), ("Dense", dense))
    weights = {"linear.weight": np.eye(5, tiny_encoders.WIDTH, dtype=np.float32)}
    tiny_llama.write_safetensors(model / "2_Dense/model.safetensors", weights)
    name = f"owner/name:{inside}".rstrip(":")
    with contextlib.closing(mock_hub.MockHub(tmp_path / "home")) as hub:
        hub.files["owner/name"] = {
            f"{inside}{file.relative_to(model)}": file.read_bytes() for file in model.rglob("*.*")
        }
        for _ in range(2):
            hub.requests.clear()
            np.testing.assert_array_equal(embed(name, "Hi", env=hub.env), embed(model, "Hi"))
        assert hub.requests == []


def test_bad_models(model, tmp_path):
    def error(*arguments):
        return support.linnet(*arguments, status=1).stderr

    llama = tiny_llama.write(tmp_path / "llama")
    assert "linnet generate" in error("embed", llama, "Hi")
    assert "linnet generate" in error("seq2seq", llama, "--prompt", "Hi")
    assert "linnet embed" in error("generate", model, "--prompt", "Hi")
    headless = tiny_encoders.write_bert(tmp_path / "a", architectures=["BertForMaskedLM"])
    assert "'cls.predictions.transform.dense.weight' is missing" in error("verify", headless)
    relative = tiny_encoders.write_bert(tmp_path / "b", position_embedding_type="relative_key")
    assert "position_embedding_type" in error("embed", relative, "Hi")
    (model / "voice.onnx").symlink_to(support.voice_path(support.DEFAULT_VOICE))
    assert "no text encoder" in error("embed", model / "voice.onnx", "Hi")
    add_modules(model, ("Pooling", {}), ("LSTM", {}))
    assert "modules.json" in error("embed", model, "Hi")


def test_seq2seq_writes_what_the_whole_graph_predicts(tmp_path):
    model = tiny_encoders.write_t5(tmp_path)
    flags = ["--prompt", "The ferry left.", "--max-new", 150, "--ignore-eos"]
    result = support.linnet_json("seq2seq", model, *flags)
    inputs = {
        "input_ids": np.array([result["prompt_tokens"]]),
        "decoder_input_ids": np.array([[0, *result["tokens"][:-1]]]),
    }
    [[logits]] = support.run_model(model, inputs, "--device", "reference")
    assert logits.argmax(-1).tolist() == result["tokens"]
    assert len(set(result["tokens"])) > 3
    error = support.linnet("seq2seq", model, stdin="x" * 5000, status=1).stderr
    assert "5001" in error
    assert "4096" in error
