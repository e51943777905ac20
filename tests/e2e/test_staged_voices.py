"""Staged voices: a real voice cut into stages, the glue between stages, and faulty manifests."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import mock_hub
import support
import tiny_vits
from bench.speech_api import Engine, Stream
from bench.voices import noiseless_inputs, voice_config
from speech_support import RATE, error_of, read_wav, tiny_config
from staged_support import (
    FLOAT,
    INT64,
    MANIFEST,
    MELS,
    assert_same_audio,
    cut,
    hifigan,
    ids_of,
    model_of,
    operator,
    piper_decoder,
    plain_mel,
    spectrum,
    spoken,
    tensor_at,
    vowel,
    write_voice,
)

TEXT = "The boats slip quietly away."
NOISELESS = ["--noise-scale", 0, "--noise-w", 0]
CONFIG = tiny_config(phoneme_type="text", num_speakers=1, speaker_id_map={})


@pytest.fixture
def wav(tmp_path):
    return tmp_path / "out.wav"


@pytest.fixture(scope="module")
def real_voice(tmp_path_factory):
    """The default voice's four networks. The glue does what its own graph did between them."""
    model = onnx.load(support.voice_path(support.DEFAULT_VOICE))
    hidden, logs = tensor_at(model, "/dp/pre/Conv"), tensor_at(model, "/Exp")
    mean, spread = tensor_at(model, "/Transpose_2"), tensor_at(model, "/Transpose_4")
    latent, mask = tensor_at(model, "/dec/conv_pre/Conv"), "/enc_p/Cast_1_output_0"
    prior, frame_mask, noise_w = "/Add_output_0", "/Cast_2_output_0", "/Gather_2_output_0"
    wide, narrow = (FLOAT, [1, 192, "n"]), (FLOAT, [1, 1, "n"])
    text = {"input": (INT64, [1, "n"]), "input_lengths": (INT64, [1])}
    files = {
        "encoder.onnx": cut(model, text, {hidden: wide, mean: wide, spread: wide, mask: narrow}),
        "rhythm.onnx": cut(
            model, {hidden: wide, mask: narrow, noise_w: (FLOAT, [])}, {logs: narrow}
        ),
        "flow.onnx": cut(model, {prior: wide, frame_mask: narrow}, {latent: wide}),
        "vocoder.onnx": piper_decoder(model),
    }
    encoded = {name: f"encoder.{name}" for name in (hidden, mask)}
    stages = [
        {"name": "vocoder", "model": "vocoder.onnx", "inputs": {latent: "flow"}},
        {
            "name": "encoder",
            "model": "encoder.onnx",
            "inputs": {"input": "ids", "input_lengths": "length"},
        },
        {"name": "rhythm", "model": "rhythm.onnx", "inputs": encoded | {noise_w: "noise_w"}},
        operator(
            "durations", "linnet.Durations", "rhythm", "length_scale", log=True, rounding="up"
        ),
        operator("mean", "linnet.LengthRegulator", f"encoder.{mean}", "durations", axis=2),
        operator("spread", "linnet.LengthRegulator", f"encoder.{spread}", "durations", axis=-1),
        operator("mask", "linnet.LengthRegulator", f"encoder.{mask}", "durations", axis=2),
        operator("deviation", "Exp", "spread"),
        operator("scaled", "Mul", "deviation", "noise_scale"),
        operator("unit", "RandomNormalLike", "mean"),
        operator("noise", "Mul", "unit", "scaled"),
        operator("prior", "Add", "mean", "noise"),
        {"name": "flow", "model": "flow.onnx", "inputs": {prior: "prior", frame_mask: "mask"}},
    ]
    config = voice_config(support.DEFAULT_VOICE)
    return write_voice(tmp_path_factory.mktemp("real"), stages, "vocoder", config, files)


@pytest.mark.parametrize("speed", [1, 1.25])
def test_a_real_voice_in_stages_speaks_as_it_does_whole(real_voice, wav, speed):
    whole = support.voice_path(support.DEFAULT_VOICE)
    audio = spoken(real_voice, TEXT, wav, *NOISELESS, "--speed", speed)
    assert_same_audio(audio, spoken(whole, TEXT, wav, *NOISELESS, "--speed", speed))
    inputs = noiseless_inputs(ids_of(real_voice, TEXT).tolist(), 1 / speed)
    [expected] = support.reference_session(whole).run(None, inputs)
    assert support.relative_l2(audio, expected.ravel()) < 1e-3  # as for whole voices


def test_it_sings_as_it_does_whole(real_voice, wav):
    def sung(voice):
        song = ["--lyrics", "boats a-way", "--notes", "C4:0.5 E4:0.5 G4:0.5", "--noise-scale", 0]
        support.linnet("sing", *song, "--voice", voice, "-o", wav)
        return read_wav(wav)[0] / 32768

    assert support.relative_l2(sung(real_voice), sung(support.DEFAULT_VOICE)) < 1e-2


def test_its_noise_follows_the_seed(real_voice, wav):
    first, again, other = (spoken(real_voice, "Away.", wav, "--seed", seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_it_streams_the_same_audio_with_noise_on(real_voice):
    with Engine(real_voice) as engine, Stream(engine, 0.02, 0.3) as stream:
        stream.say(TEXT)
        chunks = list(stream.chunks())
        whole = engine.synthesize(TEXT)
    assert len(chunks) > 4
    np.testing.assert_allclose(np.concatenate(chunks), whole, rtol=0, atol=1e-4)


# ---- The glue, in voices whose audio is a few numbers


def glue_audio(folder, stages, *flags, text="abc", config=CONFIG, files=()):
    """The last stage's output, which must be small enough to pass for samples."""
    voice = write_voice(folder / "voice", stages, stages[-1]["name"], config, files)
    return spoken(voice, text, folder / "out.wav", *flags)


LEVELS = np.linspace(0.1, 0.7, 7)
PREDICTED = np.array([0.4, 2.5, -3, 1.6, 3.5, 0.2, 0], np.float32)


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("attributes", "speed", "frames"),
    [
        ({}, 1, np.round(PREDICTED).clip(0)),
        ({"rounding": "up"}, 0.5, np.ceil(PREDICTED * 2).clip(0)),
        ({"rounding": "down", "min": 1, "max": 2}, 1, np.floor(PREDICTED).clip(1, 2)),
        ({"log": True, "offset": 1}, 2, np.round((np.exp(PREDICTED) - 1) / 2).clip(0)),
        ({"offset": 0.5, "rounding": "down"}, 10, np.array([0, 0, 0, 0, 0, 0, 1])),
    ],
    ids=["nearest", "up", "limits", "log", "no frames"],
)
def test_durations_and_the_length_regulator(tmp_path, device, attributes, speed, frames):
    stages = [
        operator("frames", "linnet.Durations", PREDICTED.tolist(), "length_scale", **attributes),
        operator("audio", "linnet.LengthRegulator", LEVELS.tolist(), "frames", axis=0),
    ]
    audio = glue_audio(tmp_path, stages, "--speed", speed, "--device", device)
    assert_same_audio(audio, np.repeat(LEVELS, frames.astype(int)))


def test_the_wires_that_the_engine_supplies(tmp_path):
    stages = [
        operator("last", "Gather", "ids", -1, axis=1),
        operator("counts", "Concat", "length", "speaker", "last", axis=0),
        operator("floats", "Cast", "counts", to=TensorProto.FLOAT),
        operator(
            "all",
            "Concat",
            "floats",
            "scales",
            "noise_scale",
            "length_scale",
            "noise_w",
            "speed",
            axis=0,
        ),
        operator("audio", "Div", "all", 20),
    ]
    flags = ["--speaker", "anna", "--speed", 4, "--noise-scale", 0.3, "--noise-w", 1.5]
    audio = glue_audio(tmp_path, stages, *flags, config=tiny_config(phoneme_type="text"))
    assert_same_audio(audio, np.array([9, 3, 2, *[0.3, 0.25, 1.5] * 2, 4]) / 20)


def test_supplied_wires_and_constants_take_the_form_of_an_input(tmp_path):
    b = tiny_vits.Builder()
    ids = b.op("Mul", b.op("Cast", "tokens", to=FLOAT), b.op("Cast", "pace", to=FLOAT))
    scaled = b.op("Mul", b.op("Add", ids, b.op("ReduceSum", "style", keepdims=0)), "gain")
    b.op("Where", "loud", scaled, b.scalar(0), name="y")
    inputs = {
        "tokens": (TensorProto.INT32, ["n"]),
        "pace": (TensorProto.FLOAT16, []),
        "style": (FLOAT, [1, 1, 2]),
        "gain": (FLOAT, [1, 1]),
        "loud": (TensorProto.BOOL, [1]),
    }
    wires = {"tokens": "ids", "pace": "speed", "style": "style", "gain": 0.01, "loud": True}
    stages = [
        {"name": "style", "constant": "styles/calm.npy"},
        {"name": "net", "model": "net.onnx", "inputs": wires},
    ]
    files = {
        "net.onnx": model_of(b, inputs, {"y": (FLOAT, None)}),
        "styles/calm.npy": np.array([1.0, 2.0]),
    }
    audio = glue_audio(tmp_path, stages, "--speed", 2, files=files)
    assert_same_audio(audio, (ids_of(tmp_path / "voice", "abc") * 2 + 3) * 0.01)


def test_the_manuals_recipes(tmp_path):
    stages = [
        operator("bare", "Slice", "ids", [2], [-1], [1], [2]),
        operator("count", "Shape", "bare", start=1, end=2),
        operator("mask", "Expand", 1.0, "count"),
        operator("floats", "Cast", "bare", to=1),
        operator("masked", "Mul", "floats", "mask"),
        operator("scaled", "Mul", "masked", 0.01),
        operator("audio", "Unsqueeze", "scaled", [0]),
    ]
    ids = [CONFIG["phoneme_id_map"][letter][0] for letter in "abc"]
    assert_same_audio(glue_audio(tmp_path, stages), np.array(ids) * 0.01)


def test_a_rank_that_only_the_run_can_tell(tmp_path):
    stages = [
        operator("axis", "Sub", "length", 9),
        operator("audio", "Unsqueeze", "scales", "axis"),
    ]
    assert_same_audio(glue_audio(tmp_path, stages, "--speed", 4), [0.5, 0.25, 0.5])


def test_each_stage_draws_noise_of_its_own(tmp_path):
    b = tiny_vits.Builder()
    b.op("RandomNormal", shape=[2000], scale=0.1, name="y")
    stages = [
        operator("a", "RandomNormal", shape=[2000], scale=0.1),
        operator("b", "RandomNormal", shape=[2000], scale=0.1),
        {"name": "c", "model": "noise.onnx"},
        {"name": "d", "model": "noise.onnx"},
        operator("audio", "Concat", *"abcd", axis=0),
    ]
    files = {"noise.onnx": model_of(b, {}, {"y": (FLOAT, [2000])})}
    draws = glue_audio(tmp_path, stages, files=files).reshape(4, 2000)
    np.testing.assert_allclose(draws.std(axis=1), 0.1, rtol=0.1)
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(4), atol=0.1)


@pytest.mark.parametrize(
    ("attributes", "size", "width", "hop", "padding"),
    [
        ({}, 1024, 1024, 256, 512),
        ({"fft_size": 16, "hop_length": 4, "padding": 6}, 16, 16, 4, 6),
        ({"fft_size": 45, "window_length": 30, "hop_length": 7}, 45, 30, 7, 22),
    ],
)
def test_the_inverse_stft_gives_the_signal_back(tmp_path, attributes, size, width, hop, padding):
    signal = np.random.default_rng(1).uniform(-0.5, 0.5, 40 * hop + size - 2 * padding)
    parts = spectrum(signal, size, width, hop, padding)[None]
    files = {"real.npy": parts.real, "imaginary.npy": parts.imag}
    stages = [
        {"name": "real", "constant": "real.npy"},
        {"name": "imaginary", "constant": "imaginary.npy"},
        operator("varying", "Mul", "real", "speed"),
        operator("audio", "linnet.InverseSTFT", "varying", "imaginary", **attributes),
    ]
    assert_same_audio(glue_audio(tmp_path, stages, files=files), signal)


def test_a_voice_may_end_in_griffin_lim(tmp_path):
    mel = plain_mel(vowel(RATE), RATE)
    settings = {"fft_size": 512, "scale": "htk", "norm": "none", "high_hz": 4000}
    stages = [
        {"name": "mel", "constant": "mel.npy"},
        operator("audio", "linnet.GriffinLim", "mel", **settings),
    ]
    first, other = (
        glue_audio(tmp_path, stages, "--seed", seed, files={"mel.npy": np.log(mel[None])})
        for seed in (1, 2)
    )
    assert support.relative_l2(plain_mel(first, RATE), mel) < 0.15
    assert support.relative_l2(other, first) > 0.1


# ---- A small voice of three models, whose names clash and whose opsets differ


def small_models():
    text = tiny_vits.Builder()
    text.op("Gather", text.normal((tiny_vits.SYMBOLS, MELS), 1), "x", name="y")
    logs = text.op("Tanh", text.op("MatMul", "y", text.normal(MELS, 0.3)))
    text.op("Add", logs, text.scalar(1.2), name="logs")
    encoded = {"y": (FLOAT, [1, "n", MELS]), "logs": (FLOAT, [1, "n"])}

    decoder = tiny_vits.Builder()
    # Before opset 13, this Softmax is over all the axes from 1 on.
    decoder.op("Add", "x", decoder.op("Softmax", decoder.op("Mul", "x", "x"), axis=1), name="y")
    frames = (FLOAT, [1, "n", MELS])

    vocoder = tiny_vits.Builder()
    vocoder.op("Identity", hifigan(vocoder, "x"), name="y")
    return {
        "encoder.onnx": model_of(text, {"x": (INT64, [1, "n"])}, encoded, opset=18),
        "decoder.onnx": model_of(decoder, {"x": frames}, {"y": frames}, opset=11),
        "vocoder.onnx": model_of(vocoder, {"x": (FLOAT, [1, MELS, "n"])}, {"y": (FLOAT, None)}),
    }


MODELS = small_models()
STAGES = {
    "encoder": {"model": "encoder.onnx", "inputs": {"x": "ids"}},
    "durations": operator(
        "durations", "linnet.Durations", "encoder.logs", "length_scale", log=True, offset=1
    ),
    "frames": operator("frames", "linnet.LengthRegulator", "encoder.y", "durations", axis=1),
    "decoder": {"model": "decoder.onnx", "inputs": {"x": "frames"}, "comment": "ignored"},
    "mel": operator("mel", "Transpose", "decoder.y", perm=[0, 2, 1]),
    "vocoder": {"model": "vocoder.onnx", "inputs": {"x": "mel"}},
}


def small_voice(folder, edits=(), **changes):
    """`edits` maps a stage's name to keys that replace its own."""
    edits = dict(edits)
    stages = [
        {"name": name} | STAGES.get(name, {}) | edits.get(name, {}) for name in STAGES | edits
    ]
    settings = {"stages": stages, "audio": "vocoder", "config": CONFIG} | changes
    return write_voice(folder / "small voice", files=MODELS, **settings)


def small_reference(ids):
    def run(name, x):
        return support.reference_session(MODELS[name]).run(None, {"x": x})

    hidden, logs = run("encoder.onnx", ids)
    frames = np.repeat(hidden, np.round(np.exp(logs[0]) - 1).astype(int), axis=1)
    return run("vocoder.onnx", run("decoder.onnx", frames)[0].transpose(0, 2, 1))[0]


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("text", ["a", "the boats slip away"])
def test_three_models_match_onnx_runtime(tmp_path, wav, device, text):
    voice = small_voice(tmp_path)
    assert_same_audio(
        spoken(voice, text, wav, "--device", device), small_reference(ids_of(voice, text))
    )


def test_the_ways_to_name_a_voice_and_its_config(tmp_path, wav):
    voice = small_voice(tmp_path, config="config.json")
    (voice / "config.json").write_text(json.dumps(CONFIG))
    text = "// A comment\r\n" + (voice / MANIFEST).read_text()
    (voice / "other.json").write_text(text, encoding="utf-16")
    expected = small_reference(ids_of(voice, "abc"))
    for name in (voice, voice / MANIFEST, voice / "other.json", ".", MANIFEST):
        assert_same_audio(spoken(name, "abc", wav, cwd=voice), expected)
    report = support.linnet_json("speak", "abc", "--voice", voice, "-o", wav)
    assert report["model"] == str(voice / MANIFEST)


@pytest.mark.parametrize(
    ("name", "prefix"), [("owner/name", ""), (f"owner/name:en/{MANIFEST}", "en/")]
)
def test_a_repository_is_fetched_once(tmp_path, wav, name, prefix):
    voice = small_voice(tmp_path, {"vocoder": {"model": "parts/vocoder.onnx"}})
    (voice / "parts").mkdir()
    vocoder = onnx.load(voice / "vocoder.onnx")
    onnx.save(vocoder, voice / "parts/vocoder.onnx", save_as_external_data=True, location="v.data")
    files = {prefix + str(f.relative_to(voice)): f.read_bytes() for f in voice.rglob("*.*")}
    expected = small_reference(ids_of(voice, "abc"))
    hub = mock_hub.MockHub(tmp_path / "home")
    try:
        hub.files["owner/name"] = files | {prefix + "checkpoint.pt": b"large"}
        assert_same_audio(spoken(name, "abc", wav, env=hub.env), expected)
        assert not any(request.path.endswith(".pt") for request in hub.requests)
        hub.requests.clear()
        assert_same_audio(spoken(name, "abc", wav, env=hub.env), expected)
        assert hub.requests == []
    finally:
        hub.close()


def refusal(voice, wav):
    """What follows the manifest's name."""
    line = error_of("speak", "abc", "--voice", voice, "-o", wav)
    assert not wav.exists()
    return line.split(f"{voice / MANIFEST}: ")[-1] if str(voice / MANIFEST) in line else ""


@pytest.mark.parametrize(
    ("stage", "edit", "message"),
    [
        ("vocoder", {"inputs": {"x": "mell"}}, "there is no wire 'mell'; did you mean mel?"),
        ("vocoder", {"inputs": {"x": "mel.y"}}, "there is no wire 'mel.y'; write just 'mel'"),
        ("vocoder", {"inputs": {"spectrogram": "mel"}}, "no input 'spectrogram'; its inputs are x"),
        ("encoder", {"inputs": {}}, "the input 'x' (int64[1, n]) has no wire"),
        ("encoder", {"inputs": {"x": "speed"}}, "but the wire 'speed' is float32[1]; put a Cast"),
        ("encoder", {"inputs": {"x": [[1], [2, 3]]}}, "inputs.x must be lists of equal length"),
        ("encoder", {"inputs": {"x": [[[[[1]]]]]}}, "inputs.x must be nested at most 4 deep"),
        ("encoder", {"inputs": {"x": {"wire": "ids"}}}, "inputs.x must be a string, a number"),
        ("encoder", {"input": {}}, "the key 'input' is unknown; did you mean inputs?"),
        ("encoder", {"model": None}, "it must have the key 'model', 'op' or 'constant'"),
        ("encoder", {"model": "absent.onnx"}, "absent.onnx is missing"),
        ("encoder", {"model": "."}, "folder"),
        (
            "encoder",
            {"model": "../encoder.onnx"},
            "'../encoder.onnx' is outside the voice's folder",
        ),
        ("durations", {"inputs": ["encoder"]}, "any of 2 outputs; name one, as in encoder.y"),
        ("durations", {"inputs": ["encoder.log"]}, "no such output; did you mean logs?"),
        ("durations", {"inputs": ["frames"]}, "cycle: frames reads durations reads frames"),
        ("durations", {"attributes": {"rounding": "even"}}, "one of nearest, up, down, not 'even'"),
        ("durations", {"attributes": {"logs": True}}, "the attribute 'logs' is not supported"),
        ("durations", {"attributes": {"min": 3, "max": 2}}, "'min' and 'max' must be in order"),
        (
            "frames",
            {"attributes": {"axis": 2}},
            "axis 2 does not have a position for each duration",
        ),
        ("frames", {"attributes": {}}, "'axis' is required"),
        ("mel", {"op": "Transposed"}, "there is no operator 'Transposed'; did you mean Transpose"),
        ("mel", {"inputs": ["decoder", "ids"]}, "it has 2 inputs, but should have 1"),
        ("spare", {"constant": 1}, "no wire leads from it to the audio"),
        ("speed", {"constant": 1}, "the engine supplies a wire of that name"),
    ],
)
def test_a_faulty_stage_is_named(tmp_path, wav, stage, edit, message):
    line = refusal(small_voice(tmp_path, {stage: edit}), wav)
    assert line.startswith(f"stage '{stage}': ")
    assert message in line


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Identity", [], {}, "; check the order of its axes"),
        ("Squeeze", [[0]], {}, "; put a Squeeze or Unsqueeze between them"),
        ("Cast", [], {"to": TensorProto.DOUBLE}, "; put a Cast between them"),
    ],
)
def test_a_wire_of_the_wrong_form(tmp_path, wav, op, inputs, attributes, message):
    voice = small_voice(tmp_path, {"mel": operator("mel", op, "decoder", *inputs, **attributes)})
    line = refusal(voice, wav)
    assert line.startswith(
        "stage 'vocoder': the input 'x' takes float32[1, 20, n], but the wire 'mel' is"
    )
    assert message in line


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "the manifest has version 2, but this Linnet reads up to version 1"),
        ({"version": None}, "version is missing"),
        ({"format": "other"}, 'format must be "linnet-staged-voice"'),
        ({"stages": []}, "stages must be a list of 1 to 1024 stages"),
        ({"stages": ["encoder.onnx"]}, "stages[0] must be an object"),
        ({"stages": [{"name": "a.b"}]}, "stages[0].name must be a name without a dot"),
        ({"stages": [{"name": "a", "constant": 1}] * 2}, "two stages have the name 'a'"),
        ({"audio": None}, "audio is missing"),
        ({"audio": "vocoders"}, "audio: there is no wire 'vocoders'"),
        ({"config": None}, "config is missing"),
        ({"config": "../config.json"}, "outside the voice's folder"),
        ({"config": CONFIG | {"audio": {}}}, "config.audio.sample_rate is missing"),
        ({"config": CONFIG | {"num_speakers": 3}}, "no stage reads the wire 'speaker'"),
    ],
)
def test_a_faulty_manifest(tmp_path, wav, changes, message):
    assert message in refusal(small_voice(tmp_path, **changes), wav)


def test_a_voice_with_no_wire_for_the_speed_refuses_one(tmp_path, wav):
    stages = [operator("level", "Mul", "ids", 0.001)]
    assert len(glue_audio(tmp_path, stages, "--speed", 1)) > 0
    wav.unlink()
    line = error_of("speak", "abc", "--voice", tmp_path / "voice", "--speed", 2, "-o", wav)
    assert "the speed must be 1, as no stage reads the wire 'speed'" in line
    assert not wav.exists()


def test_a_spectrogram_is_not_audio(tmp_path, wav):
    voice = small_voice(
        tmp_path, {"vocoder": {"model": "decoder.onnx"}, "mel": {"attributes": {"perm": [0, 1, 2]}}}
    )
    assert "not floats along one axis; end in a vocoder" in refusal(voice, wav)


def test_a_path_or_link_may_not_leave_the_folder(tmp_path, wav):
    outside = tmp_path / "encoder.onnx"
    onnx.save(MODELS["encoder.onnx"], outside)
    for name in (str(outside), "link.onnx"):
        voice = small_voice(tmp_path, {"encoder": {"model": name}})
        (voice / "link.onnx").unlink(missing_ok=True)
        (voice / "link.onnx").symlink_to(outside)
        assert "outside the voice's folder" in refusal(voice, wav)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"attributes": {"log": True, "offset": -1e30}}, "must be from 0 to 10000, not"),
        (operator("durations", "Neg", "ids"), "must be from 0 to 10000, not -1"),
        (operator("durations", "Abs", [1, 2]), "does not have a position for each duration"),
        (operator("durations", "Exp", "encoder.logs"), "pass them through linnet.Durations"),
    ],
    ids=["huge", "negative", "too few", "floats"],
)
def test_bad_durations(tmp_path, wav, edit, message):
    line = refusal(small_voice(tmp_path, {"durations": edit}), wav)
    assert "'frames'" in line
    assert message in line
