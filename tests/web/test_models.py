"""Real models in Chromium, beside the command line."""

import numpy as np
import pytest

import blueprints
import pages
import support
from bench import inference, networks, photographs, voices
from pages import assert_matches

pytestmark = pytest.mark.full
on_each_tier = pytest.mark.parametrize("backend", ["wasm", "webgpu"])

# Words on which espeak-ng's versions agree.
TEXT = "Hello there, it is 5."
NOISELESS = {"noiseScale": 0, "noiseW": 0}


@pytest.fixture(scope="module")
def page():
    with pages.opened(*pages.WEBGPU) as opened:
        yield opened


def spoken_natively(voice, text, *flags):
    raw = support.linnet("speak", text, "--voice", voice, "--raw", *flags, text=False).stdout
    return np.frombuffer(raw, "<i2") / 32767


@on_each_tier
def test_a_voice_speaks_text(page, backend):
    voice = voices.voice_path(pages.VOICE)
    loaded = page.load("loadVoice", voice, backend=backend)
    assert (loaded["backend"], loaded["sampleRate"], loaded["fallbacks"]) == (backend, 22050, [])
    expected = spoken_natively(voice, TEXT, "--noise-scale", 0, "--noise-w", 0)
    assert_matches(page.speak(TEXT, **NOISELESS), expected)


def test_a_voice_streams_with_the_same_noise_as_natively(page):
    voice = voices.voice_path(pages.VOICE)
    page.load("loadVoice", voice, backend="wasm")
    script = """
    const sizes = [];
    const onAudio = (samples) => sizes.push(samples.length);
    const { samples, words } = await model.speak(values[0], { seed: 7, timings: true, onAudio });
    return [await upload({ data: samples }), sizes, words];"""
    samples, sizes, words = page.wait_for(script, f"{TEXT} Good night.")
    expected = spoken_natively(voice, f"{TEXT} Good night.", "--seed", 7)
    assert_matches(page.site.receive(samples), expected)
    assert len(sizes) > 3
    assert sum(sizes) == len(expected)
    assert [word["text"] for word in words] == ["Hello", "there", "it", "is", "5", "Good", "night"]


def test_a_voice_takes_a_pitch_and_a_formant(page):
    voice = voices.voice_path(pages.VOICE)
    page.load("loadVoice", voice, backend="wasm")
    expected = spoken_natively(voice, TEXT, "--pitch=4", "--formant=-2")
    assert_matches(page.speak(TEXT, pitch=4, formant=-2), expected)


def test_a_voices_graph_runs_on_several_threads(page):
    voice = voices.voice_path(pages.VOICE)
    inputs = voices.noiseless_inputs([voices.phoneme_ids(pages.VOICE, inference.TEXT, 41)])
    assert page.load("loadModel", voice, backend="wasm", threads=3)["threads"] == 3
    assert_matches(page.run(inputs)[0], support.reference_session(voice).run(None, inputs)[0])


@on_each_tier
def test_resnet18(page, backend):
    model, inputs = networks.model_path("resnet18"), networks.make_inputs("resnet18")
    page.load("loadModel", model, backend=backend)
    assert_matches(page.run(inputs)[0], support.run_model(model, inputs)[0])


@pytest.mark.parametrize("weights", ["f16", "int8", "int4"])
def test_a_packed_model(page, weights, tmp_path):
    packed, inputs = tmp_path / "minilm.lef", networks.make_inputs("minilm", length=9)
    support.linnet("pack", networks.model_path("minilm"), "-o", packed, "--weights", weights)
    page.load("loadModel", packed, backend="wasm")
    assert_matches(page.run(inputs)[0], support.run_model(packed, inputs)[0])


@on_each_tier
def test_a_decoders_logits(page, backend):
    model, inputs = networks.model_path("gpt2"), networks.make_inputs("gpt2", length=5)
    page.load("loadModel", model, backend=backend)
    assert_matches(page.run(inputs)[0], support.run_model(model, inputs)[0])


@on_each_tier
def test_a_decoder_from_the_hub_writes_the_same_tokens(page, backend):
    folder, prompt = pages.checkpoint(pages.DECODER), "Once upon a time 🐦,"
    pages.publish(page.site, pages.DECODER, folder)
    page.load("loadLanguageModel", pages.DECODER, backend=backend, hub=page.site.url, cache=False)
    script = """
    const pieces = [];
    const onText = (piece) => pieces.push(piece);
    return [await model.generate(values[0], { maxNewTokens: 8, onText }), pieces];"""
    written, pieces = page.wait_for(script, prompt)
    native = support.linnet_json("generate", folder, "--prompt", prompt, "--max-new", 8)
    assert written["promptTokens"] == native["prompt_tokens"]
    assert (written["tokens"], written["stopReason"]) == (native["tokens"], "max-new-tokens")
    assert "".join(pieces) == written["text"] == native["text"]
    assert len(pieces) > 1


def test_a_photo_is_classified(page):
    folder, photo = pages.checkpoint(pages.CLASSIFIER), photographs.path_of(photographs.HELD_OUT[0])
    page.load("loadClassifier", folder)
    script = "return model.classify(await (await fetch(values[0])).blob(), { topK: 3 })"
    found = page.wait_for(script, page.site.add(photo))
    [native] = support.linnet_json("classify", folder, photo, "--top-k", 3)
    assert [one["label"] for one in found] == [one["label"] for one in native]
    assert_matches(*(np.array([one["score"] for one in ones]) for ones in (found, native)))


@pytest.mark.parametrize("backend", ["js", "wasm", "webgpu"])
def test_a_blueprint(page, backend, tmp_path):
    folder = blueprints.causal(tmp_path / "blueprint", length=12)
    loaded = page.load("loadModel", folder, backend=backend)
    assert loaded["backend"] == backend
    ids = np.int32([[3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]])
    inputs = {port["name"]: ids.reshape(port["shape"]) for port in loaded["inputs"]}
    assert_matches(page.run(inputs)[0], support.run_model(folder, inputs)[0])
