"""A LEF gives its source's very output, in every command, once that source is gone."""

import json
import shutil

import numpy as np
import onnx
import pytest

import blueprints
import capi
import mock_hub
import offered_models
import onnx_decoders
import serve_support
import speech_api
import staged_support
import support
import tiny_encoders
import tiny_kokoro
import tiny_llama
import tiny_vits
from bench import kokoro_files, networks
from packed_models import IMAGE, convolutional, pack, same_run, speech
from speech_support import RATE, error_of, make_voice, tiny_config
from staged_support import FLOAT, operator, write_voice
from support import linnet, linnet_json
from test_blueprints import example, run_raw
from test_embed import add_modules
from test_transcribe import babble, wav

OFFLINE = {"HF_HUB_OFFLINE": "1"}


def assert_same(source, folder, *uses):
    """Each of `uses` takes a model. The file's name does not say what it is."""
    expected = [use(source) for use in uses]
    assert all(expected)
    assert pack(source, folder / "packed.bin")["error"]["identical"]
    shutil.rmtree(folder / "source")
    assert [use(folder / "packed.bin") for use in uses] == expected
    return folder / "packed.bin"


def generated(model, command="generate", **options):
    flags = ["--prompt", "Hello", "--max-new", 8, "--ignore-eos"]
    return linnet_json(command, model, *flags, **options)["tokens"]


def rewritten(model):
    return generated(model, "seq2seq")


def chatted(model):
    return linnet("chat", model, "--max-new", 6, stdin="One\nTwo", text=False).stdout


def perplexity(model):
    return linnet_json("perplexity", model, stdin="So long, and thanks.")["perplexity"]


def tokenized(model):
    return linnet_json("tokenize", model, "Hello")


def prompted(model):
    return linnet("prompt", model, stdin=json.dumps(offered_models.HELLO)).stdout


def embedded(model):
    return linnet_json("embed", model, "The ferry left.", "Oh")


def logits(model):
    return support.run_model(model, {"input_ids": np.array([[1, 2, 3]])})[0].tobytes()


@pytest.mark.parametrize("is_external", [False, True])
def test_an_onnx_model(is_external, tmp_path):
    (tmp_path / "source").mkdir()
    source = tmp_path / "source/cnn.onnx"
    onnx.save(convolutional(), source, save_as_external_data=is_external)
    packed = assert_same(source, tmp_path, lambda m: support.run_model(m, IMAGE)[0].tobytes())
    assert linnet_json("bench", packed, "--runs", 1)["median_ms"] > 0
    assert linnet_json("verify", packed)["agrees"]


def test_an_onnx_model_whose_axes_depend_on_the_run(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 17]> g (float[2, 3] x, int64[1] axes) => (float y)
        { y = ReduceSum<keepdims = 0>(x, axes) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    pack(tmp_path / "m.onnx", tmp_path / "m.lef")
    for axis in (0, 1):
        inputs = {"x": np.float32([[1, 2, 3], [4, 5, 7]]), "axes": np.array([axis])}
        same_run(tmp_path / "m.onnx", tmp_path / "m.lef", inputs)


def test_sizes_that_share_a_name_may_differ(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 17]> g (float[n, n] a, float[n, 2] b, float[n] c)
        => (float y) { product = MatMul(a, b)  size = Shape(c)  one = Constant<value_ints = [1]>()
        shape = Concat<axis = 0>(size, one)  column = Reshape(c, shape)
        y = Add(product, column) }"""
    model = onnx.parser.parse_model(text)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, tmp_path / "m.onnx")
    pack(tmp_path / "m.onnx", tmp_path / "m.lef")
    assert "MatMul" in linnet_json("inspect", tmp_path / "m.lef")["operators"]
    random = np.random.default_rng(0)
    for shapes in ([(3, 3), (3, 2), (3,)], [(4, 5), (5, 2), (1,)]):
        inputs = {n: random.random(s, np.float32) for n, s in zip("abc", shapes, strict=True)}
        same_run(tmp_path / "m.onnx", tmp_path / "m.lef", inputs)


def test_a_piper_voice(tmp_path):
    def piped(voice):
        flags = ["-m", voice, "--output-raw", "--noise-scale", 0, "--noise-w", 0]
        return linnet("piper", *flags, stdin="Hello.", text=False).stdout

    source = make_voice(tmp_path / "source")
    packed = assert_same(
        source, tmp_path, lambda v: speech(v, tmp_path, "--speaker", "anna"), piped
    )
    [listed] = linnet_json("voices", packed)
    assert (listed["family"], listed["speakers"]) == ("piper", tiny_vits.SPEAKERS)

    content = packed.read_bytes()
    engines = [
        speech_api.loaded(packed),
        speech_api.made("engine", "linnet_engine_load_memory", content, len(content), None, None),
    ]
    sounds = []
    for opening in engines:
        with opening as engine:
            sound = capi.make("linnet_engine_synthesize", engine, "Hello.", None)
            sounds.append(speech_api.samples_of(sound))
    assert len(sounds[0]) > 1000
    np.testing.assert_array_equal(*sounds)


def test_kokoro_with_all_its_voices(tmp_path):
    def speaking(name):
        return lambda model: speech(model, tmp_path, "--speaker", name, env=OFFLINE)

    def blended(model):
        return speech(f"af_sky(2)+af_bella@{model}", tmp_path, env=OFFLINE)

    source = tiny_kokoro.make_folder(tmp_path / "source")
    packed = assert_same(source, tmp_path, *map(speaking, ["af_sky", "bf_emma"]), blended)
    assert [voice["name"] for voice in linnet_json("voices", packed)] == tiny_kokoro.VOICES


@pytest.mark.parametrize("names", [["bf_emma"], ["bf_emma", "af_sky"]])
def test_one_kokoro_voice_or_blend(names, tmp_path):
    folder = tiny_kokoro.make_folder(tmp_path / "source")
    voice = "+".join(str(folder / f"voices/{name}.bin") for name in names)
    packed = assert_same(voice, tmp_path, lambda v: speech(v, tmp_path, env=OFFLINE))
    assert [voice["language"] for voice in linnet_json("voices", packed)] == ["en_GB"]


def test_a_staged_voice(tmp_path):
    wires = {"input": "ids", "input_lengths": "length", "scales": "scales", "sid": "speaker"}
    stages = [{"name": "vits", "model": "vits.onnx", "inputs": wires}]
    files = {"vits.onnx": tiny_vits.make(8)}
    source = write_voice(tmp_path / "source", stages, "vits", tiny_config(), files)
    assert_same(source, tmp_path, lambda voice: speech(voice, tmp_path))


def test_a_staged_voice_that_ends_in_griffin_lim(tmp_path):
    mel = np.log(staged_support.plain_mel(staged_support.vowel(RATE), RATE))[None]
    b = tiny_vits.Builder()
    b.op("Add", "x", b.normal(mel.shape, 0.1), name="y")
    rough = staged_support.model_of(b, *({name: (FLOAT, mel.shape)} for name in "xy"))
    stages = [
        {"name": "clean", "constant": "mel.npy"},
        {"name": "mel", "model": "rough.onnx", "inputs": {"x": "clean"}},
        operator("audio", "linnet.GriffinLim", "mel", fft_size=512, iterations=2),
    ]
    config = tiny_config(num_speakers=1, speaker_id_map={})
    files = {"mel.npy": mel, "rough.onnx": rough}
    source = write_voice(tmp_path / "source", stages, "audio", config, files)

    def spoken(voice, *flags):
        return linnet("speak", "Hi", "--voice", voice, "--raw", *flags, text=False).stdout

    assert spoken(source, "--max-weights-mb", 1) == spoken(source)
    assert_same(source, tmp_path, spoken)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_causal_checkpoint(dtype, tmp_path):
    tensors = {name: tensor.astype(dtype) for name, tensor in tiny_llama.weights().items()}
    size = sum(tensor.nbytes for tensor in tensors.values())
    source = tiny_llama.write(tmp_path / "source", tensors | {"unused": np.ones(50_000, dtype)})
    uses = [generated, chatted, perplexity, tokenized, prompted, logits]
    assert assert_same(source, tmp_path, *uses).stat().st_size < size + 50_000


def test_a_sharded_checkpoint(tmp_path):
    source, tensors = tiny_llama.write(tmp_path / "source"), tiny_llama.weights()
    (source / "model.safetensors").unlink()
    shards = {name: f"part{index % 2}.safetensors" for index, name in enumerate(tensors)}
    for shard in set(shards.values()):
        own = {name: array for name, array in tensors.items() if shards[name] == shard}
        tiny_llama.write_safetensors(source / shard, own)
    (source / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    assert_same(source, tmp_path, generated, logits)


def test_an_encoder_with_its_modules(tmp_path):
    source = tiny_encoders.write_bert(tmp_path / "source")
    width = tiny_encoders.WIDTH
    dense = {"in_features": width, "out_features": 3, "bias": False}
    add_modules(source, ("Pooling", {"pooling_mode": "cls"}), ("Dense", dense))
    weight = np.float32(np.random.default_rng(0).normal(0, 0.1, (3, width)))
    tiny_llama.write_safetensors(source / "2_Dense/model.safetensors", {"linear.weight": weight})
    assert_same(source, tmp_path, embedded, logits)


def test_t5(tmp_path):
    assert_same(tiny_encoders.write_t5(tmp_path / "source"), tmp_path, rewritten, embedded)


def test_whisper(tmp_path):
    source = tiny_encoders.write_whisper(tmp_path / "source")
    audio = wav(babble(4))

    def heard(model):
        return linnet_json("transcribe", model, stdin=audio)["segments"]

    packed = assert_same(source, tmp_path, heard)
    (tmp_path / "heard").mkdir()
    (tmp_path / "heard/a.wav").write_bytes(audio)
    report = pack(packed, tmp_path / "again.lef", "--samples", tmp_path / "heard")
    assert (report["error"]["measure"], report["error"]["samples"]) == ("kl_divergence", 1)


@pytest.mark.parametrize("form", ["plain", "cached", "merged"])
def test_an_onnx_decoder(form, tmp_path):
    source = onnx_decoders.write(
        tmp_path / "source", onnx_decoders.decoder(form), "onnx/model.onnx"
    )
    assert_same(source, tmp_path, generated, chatted, perplexity)


def test_a_blueprint_keeps_its_ports_conventions(tmp_path):
    source = example(outputs={"Identity:0": "y"}).write(tmp_path / "source")
    names = ["serving:0", "Identity:0", "i32"]
    assert_same(source, tmp_path, lambda model: run_raw(model, tmp_path, np.int32([1, 2]), *names))


def test_a_causal_blueprint(tmp_path):
    def ran(model):
        return support.run_model(model, {"tokens": blueprints.padded([5, 6], 30)})[0].tobytes()

    assert_same(blueprints.causal(tmp_path / "source", 30), tmp_path, generated, tokenized, ran)


def test_a_blueprints_size_counts_its_weights(tmp_path):
    source = blueprints.causal(tmp_path / "source", 30)
    report = pack(source, tmp_path / "a.lef", "--no-measure")
    assert report["source_bytes"] > (source / "model.safetensors").stat().st_size


def test_a_blueprint_with_an_encoder(tmp_path):
    assert_same(blueprints.encoder_decoder(tmp_path / "source"), tmp_path, rewritten)


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """A folder with a LEF of each kind."""
    folder = offered_models.write_all(tmp_path_factory.mktemp("packed"))
    onnx.save(convolutional(), folder / "cnn")
    make_voice(folder / "voice")
    for name in ("llama", "bert", "whisper", "cnn", "voice"):
        pack(folder / name, folder / f"{name}.lef")
    return folder


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("llama", "generate"),
        ("bert", "embed"),
        ("whisper", "transcribe"),
        ("cnn", "run"),
        ("voice", "speak --voice"),
    ],
)
def test_the_wrong_command_names_the_right_one(packed, name, use):
    file = packed / f"{name}.lef"
    commands = {
        "generate": ["generate", "-p", "Hi", file],
        "embed": ["embed", file, "Hi"],
        "transcribe": ["transcribe", file],
        "speak --voice": ["speak", "Hi", "--raw", "--voice", file],
    }
    for other, arguments in commands.items():
        if other != use:
            message = error_of(*arguments, stdin=wav(babble(1)))
            assert f"{file} is a model that" in message
            assert f"`linnet {use}`" in message


def test_a_folder_or_a_repository_of_one_file(packed, tmp_path):
    hub = mock_hub.MockHub(tmp_path / "home")
    try:
        uses = {"llama": generated, "voice": lambda v, **more: speech(v, tmp_path, **more)}
        for name, use in uses.items():
            content = (packed / f"{name}.lef").read_bytes()
            (tmp_path / name).mkdir()
            (tmp_path / name / "a.lef").write_bytes(content)
            hub.files[f"owner/{name}"] = {"a.lef": content, "README.md": b"Hi"}
            expected = use(packed / name)
            for given in (tmp_path / name, f"owner/{name}", f"owner/{name}:a.lef"):
                assert use(given, env=hub.env) == expected
            hub.requests.clear()
            assert use(f"owner/{name}", env=hub.env) == expected
            assert hub.requests == []
        assert linnet_json("tokenize", "owner/llama", "Hello", env=hub.env) == tokenized(
            tmp_path / "llama"
        )
    finally:
        hub.close()
    (tmp_path / "llama/b.lef").write_bytes(content)
    assert "name one" in error_of("generate", tmp_path / "llama", "-p", "Hi")


def test_a_model_on_the_hub_is_packed_with_its_licence(packed, tmp_path):
    hub = mock_hub.MockHub(tmp_path / "home")
    files = {file.name: file.read_bytes() for file in (packed / "llama").iterdir()}
    hub.files["owner/name"] = files | {
        "README.md": b"---\nlicense: mit\n---",
        "onnx/model.onnx": b"",
    }
    try:
        metadata = pack("owner/name", tmp_path / "a.lef", env=hub.env)["metadata"]
    finally:
        hub.close()
    assert (metadata["name"], metadata["license"]) == ("owner/name", "mit")
    assert generated(tmp_path / "a.lef") == generated(packed / "llama")


@offered_models.QUIETLY
def test_the_server_offers_them(packed):
    voice = ["--voice", packed / "voice.lef"]
    with offered_models.start(packed, "llama.lef bert.lef whisper.lef", *voice) as server:
        client = offered_models.client_of(server)
        reply = client.completions.create(model="llama", prompt="Hi", **offered_models.GREEDY)
        expected = linnet_json("generate", packed / "llama", "-p", "Hi", "--max-new", 12)
        assert reply.choices[0].text == expected["text"]
        vector = client.embeddings.create(model="bert", input="Oh").data[0].embedding
        wanted = np.array(embedded(packed / "bert")[1])
        assert np.corrcoef(vector, wanted)[0, 1] > 0.9999
        assert client.audio.transcriptions.create(model="whisper", file=("a.wav", wav(babble(2))))
        body = {"input": "Hello.", "voice": "voice", "response_format": "pcm"}
        assert len(serve_support.ask(server, "POST", serve_support.SPEECH, body).data) > 1000
        config = serve_support.ask(server, "GET", "/voices").json["voice"]
        assert config["speaker_id_map"] == tiny_config()["speaker_id_map"]


def test_a_real_voice(tmp_path):
    report = pack(support.DEFAULT_VOICE, tmp_path / "voice.lef", "--no-measure")
    assert report["ratio"] < 1
    assert speech(tmp_path / "voice.lef", tmp_path) == speech(support.DEFAULT_VOICE, tmp_path)


@pytest.mark.full
def test_real_kokoro(tmp_path):
    voice = f"{kokoro_files.voice_path('af_heart')}@fp32"
    assert pack(voice, tmp_path / "a.lef", "--no-measure")["ratio"] < 1.01
    assert speech(tmp_path / "a.lef", tmp_path) == speech(voice, tmp_path)


@pytest.mark.full
def test_a_real_classifier(tmp_path):
    source = networks.model_path("resnet18")
    assert pack(source, tmp_path / "a.lef")["error"]["identical"]
    same_run(source, tmp_path / "a.lef", networks.make_inputs("resnet18"))


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", perplexity),
        ("sentence-transformers/all-MiniLM-L6-v2", embedded),
        ("Xenova/all-MiniLM-L6-v2", embedded),
        ("google-t5/t5-small", rewritten),
    ],
)
def test_a_real_text_model(name, use, tmp_path):
    report = pack(name, tmp_path / "a.lef")
    assert report["error"]["identical"]
    assert report["ratio"] < 1.01
    assert use(tmp_path / "a.lef") == use(name)
