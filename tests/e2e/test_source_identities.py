"""Each kind of source is cached, and no change to its files or settings finds an old entry.

The cache passes over models of less than a megabyte, so each has one large tensor.
"""

import json

import numpy as np
import onnx
import pytest

import blueprints
import onnx_decoders
import support
import tiny_llama
import tiny_vits
from packed_models import pack, speech
from speech_support import tiny_config
from staged_support import FLOAT, model_of, operator, write_voice

ROWS = 20_000


@pytest.fixture
def differ(tmp_path):
    """Checks that steps, which take an environment, differ, and that the cache changes none."""
    cache = tmp_path / "cache"

    def check(*steps):
        results = []
        for step in steps:
            results.append(step({"LINNET_CACHE_DIR": cache, "LINNET_CACHE_MB": None}))
            assert results[-1] == step({"LINNET_CACHE_MB": 0})
        assert any(file.is_file() for file in cache.rglob("*"))
        assert all(results.count(result) == 1 for result in results)

    return check


def after(change, step):
    """The change is made only once, before the step's first run."""
    pending = [change]

    def changed(env):
        while pending:
            pending.pop()()
        return step(env)

    return changed


def surprise(model, *flags):
    def step(env):
        return support.linnet_json("perplexity", model, *flags, stdin="So long.", env=env)[
            "perplexity"
        ]

    return step


def tokens(model):
    flags = ["-p", "Hi", "--max-new", 5, "--ignore-eos"]
    return lambda env: support.linnet_json("generate", model, *flags, env=env)["tokens"]


def set_keys(file, **changes):
    return lambda: file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def llama_weights():
    tables = np.float32(np.random.default_rng(0).normal(0, 0.25, (2, ROWS, 48)))
    names = ["model.embed_tokens.weight", "lm_head.weight"]
    return tiny_llama.weights() | dict(zip(names, tables, strict=True))


def write_llama(folder):
    return tiny_llama.write(folder, llama_weights(), vocab_size=ROWS)


def test_a_checkpoint(differ, tmp_path):
    model = write_llama(tmp_path / "llama")
    halved = {name: tensor / 2 for name, tensor in llama_weights().items()}
    differ(
        surprise(model),
        tokens(model),
        surprise(model, "--weights", "int8"),
        after(set_keys(model / "config.json", rms_norm_eps=0.5), surprise(model)),
        after(
            lambda: tiny_llama.write_safetensors(model / "model.safetensors", halved),
            surprise(model),
        ),
    )


def test_the_graphs_of_one_packed_checkpoint(differ, tmp_path):
    model = tmp_path / "llama.lef"
    pack(write_llama(tmp_path / "llama"), model)
    differ(surprise(model), tokens(model), surprise(model, "--weights", "int8"))


def test_an_onnx_decoder(differ, tmp_path):
    decoder = onnx_decoders.decoder()
    [places] = (tensor for tensor in decoder.graph.initializer if tensor.name == "places")
    longer = np.resize(onnx.numpy_helper.to_array(places), (ROWS, onnx_decoders.WIDTH))
    places.CopyFrom(onnx.numpy_helper.from_array(longer, "places"))
    model = onnx_decoders.write(tmp_path / "model", decoder)
    differ(surprise(model), tokens(model), surprise(model, "--weights", "int8"))


def test_a_blueprint(differ, tmp_path):
    model = blueprints.causal(tmp_path / "model", ROWS)
    config = model / "config.json"

    def swap_activation():
        config.write_text(config.read_text().replace("GELU", "ReLU"))

    differ(
        surprise(model),
        tokens(model),
        surprise(model, "--weights", "int8"),
        after(swap_activation, surprise(model)),
    )


def test_a_staged_voice(differ, tmp_path):
    wires = {"input": "ids", "input_lengths": "length", "scales": "scales", "sid": "speaker"}
    stages = [
        {"name": "vits", "model": "vits.onnx", "inputs": wires},
        {"name": "gain", "constant": "gain.npy"},
    ]
    files = {"vits.onnx": tiny_vits.make(96), "gain.npy": np.float32(0.5)}
    scaled = [*stages, operator("audio", "Mul", "vits", "gain")]
    voice = write_voice(tmp_path / "voice", scaled, "audio", tiny_config(), files)
    divided = [*stages, operator("audio", "Div", "vits", "gain")]

    def spoken(env):
        return speech(voice, tmp_path, env=env)

    differ(
        spoken,
        after(lambda: np.save(voice / "gain.npy", np.float32(0.9)), spoken),
        after(set_keys(voice / "linnet-voice.json", stages=divided), spoken),
        after(lambda: onnx.save(tiny_vits.make(100), voice / "vits.onnx"), spoken),
    )


def test_external_data_behind_a_link(differ, tmp_path):
    model, link = tmp_path / "m.onnx", tmp_path / "data"
    b = tiny_vits.Builder()
    b.op("MatMul", "x", b.normal((16, ROWS), 1), name="y")
    product = model_of(b, {"x": (FLOAT, [1, 16])}, {"y": (FLOAT, [1, ROWS])})
    onnx.save(product, model, save_as_external_data=True, location="data")
    (np.fromfile(link, np.float32) / 2).tofile(tmp_path / "halved")
    link.symlink_to(link.rename(tmp_path / "whole"))

    def relink():
        link.unlink()
        link.symlink_to(tmp_path / "halved")

    def ran(env):
        return support.run_model(model, {"x": np.ones((1, 16), "f")}, env=env)[0].tobytes()

    differ(ran, after(relink, ran))
