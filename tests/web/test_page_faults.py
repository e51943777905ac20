"""Falling back, downloads, cancelling and bad input, in Chromium."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import blueprints
import pages
import speech_support
import tiny_llama
import vision_support
from pages import LAYER, LAYERS_ANSWER, RUN_LAYER, rejected

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def page():
    with pages.opened(*pages.WEBGPU) as opened:
        yield opened


@pytest.fixture(scope="module")
def plain_page():
    """With no GPU, and no headers for threads."""
    with pages.opened("--disable-gpu", is_isolated=False) as opened:
        yield opened


@pytest.fixture
def layer(tmp_path):
    return pages.saved(LAYER, tmp_path / "a layer é.onnx")


def with_prelude(page, tmp_path, prelude):
    """Has that script run first in the workers that start from now on."""
    (tmp_path / "prelude.js").write_text(prelude)
    (tmp_path / "main.js").write_text(
        f'import "{page.site.add(tmp_path / "prelude.js")}"; import "/linnet/worker/main.js?real";'
    )
    script = """
    const Real = (window.RealWorker ??= Worker);
    window.Worker = class extends Real {
      constructor(_, options) { super(values[0], options); window.Worker = Real; }
    };"""
    page.wait_for(script, page.site.add(tmp_path / "main.js"))


def test_a_plain_page_falls_back_and_says_why(plain_page, layer):
    loaded = plain_page.load("loadModel", layer, threads=2)
    assert (loaded["backend"], loaded["threads"]) == ("wasm", 1)
    reasons = {tier["backend"]: tier["reason"] for tier in loaded["fallbacks"]}
    assert list(reasons) == ["webnn", "webgpu"]
    assert "WebNN" in reasons["webnn"]
    assert "WebGPU" in reasons["webgpu"]
    assert loaded["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["n", 2]}]
    assert plain_page.wait_for(RUN_LAYER) == LAYERS_ANSWER
    with rejected("hardware", "on webgpu: .*WebGPU"):
        plain_page.load("loadModel", layer, backend="webgpu")


def test_a_software_gpu_is_used_only_by_name(page, layer):
    assert "software" in page.load("loadModel", layer)["fallbacks"][1]["reason"]
    assert page.load("loadModel", layer, backend=["js", "webgpu"])["backend"] == "webgpu"
    assert page.wait_for(RUN_LAYER) == LAYERS_ANSWER


def test_without_webassembly_a_blueprint_is_interpreted(page, layer, tmp_path):
    with_prelude(page, tmp_path, "delete globalThis.WebAssembly;")
    loaded = page.load("loadModel", blueprints.causal(tmp_path / "blueprint", length=4))
    assert loaded["backend"] == "js"
    assert loaded["fallbacks"][2] == {"backend": "wasm", "reason": "WebAssembly is turned off"}
    with_prelude(page, tmp_path, "delete globalThis.WebAssembly;")
    with rejected("hardware", "turned off; nor on js: it runs only blueprints"):
        page.load("loadModel", layer)


def test_without_jspi_the_gpu_is_passed_over(page, layer, tmp_path):
    with_prelude(page, tmp_path, "delete WebAssembly.promising; delete WebAssembly.Suspending;")
    loaded = page.load("loadModel", layer, backend=["webgpu", "wasm"])
    assert "JSPI" in loaded["fallbacks"][0]["reason"]
    assert page.wait_for(RUN_LAYER) == LAYERS_ANSWER


def test_a_lost_device_rejects(page, layer, tmp_path):
    prelude = """
    const request = GPUAdapter.prototype.requestDevice;
    GPUAdapter.prototype.requestDevice = async function (wishes) {
      const device = await request.call(this, wishes);
      const channel = new BroadcastChannel("gpu");
      channel.onmessage = () => (device.destroy(), channel.postMessage("gone"));
      return device;
    };"""
    with_prelude(page, tmp_path, prelude)
    page.load("loadModel", layer, backend="webgpu")
    assert page.wait_for(RUN_LAYER) == LAYERS_ANSWER
    page.wait_for(
        """const channel = new BroadcastChannel("gpu");
        await new Promise((resolve) => { channel.onmessage = resolve; channel.postMessage(0); });"""
    )
    for _ in range(2):
        with rejected("hardware", "the GPU is lost"):
            page.wait_for(RUN_LAYER)


def test_webnn_takes_a_classifier_and_refuses_a_voice(page, layer, tmp_path):
    page.site.routes["/double"] = Path(__file__).with_name("webnn_double")
    prelude = 'import { install } from "/double/index.mjs"; install(globalThis);'
    with_prelude(page, tmp_path, prelude)
    assert page.load("loadModel", layer)["backend"] == "webnn"
    assert page.wait_for(RUN_LAYER) == LAYERS_ANSWER

    with_prelude(page, tmp_path, prelude)
    classifier = vision_support.colour_classifier(tmp_path / "colours" / "model.onnx")
    assert page.load("loadClassifier", classifier)["backend"] == "webnn"
    script = "return model.classify({ width: 1, height: 1, data: Uint8Array.of(0, 255, 0) })"
    assert page.wait_for(script)[0]["id"] == 1

    with_prelude(page, tmp_path, prelude)
    loaded = page.load("loadVoice", speech_support.make_voice(tmp_path / "voice"))
    assert (loaded["backend"], loaded["fallbacks"][0]["backend"]) == ("wasm", "webnn")


@pytest.mark.parametrize("backend", ["wasm", "webgpu"])
def test_exhausted_memory_rejects_and_the_model_goes_on(page, backend, tmp_path):
    outputs = ", ".join(f"float[n, n] y{index}" for index in range(6))
    sums = "\n".join(f"y{index + 1} = Add(y{index}, y0)" for index in range(5))
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 18]>
        square (float[n, 1] x) => ({outputs}) {{
          row = Transpose(x)
          y0 = Add(x, row)
          {sums}
        }}"""
    )
    page.load("loadModel", pages.saved(model, tmp_path / "square.onnx"), backend=backend)
    for side, words in ((16000, "not enough memory"), (32768, "elements, the limit")):
        with rejected("out-of-memory", words):
            page.run({"x": np.zeros((side, 1), np.float32)})
    assert page.run({"x": np.float32([[1], [2]])})[5].tolist() == [[12, 18], [18, 24]]


def test_a_hubs_files_are_downloaded_once_with_progress(page, tmp_path):
    folder = pages.saved(LAYER, tmp_path / "onnx" / "model.onnx").parent.parent
    (folder / "pytorch_model.bin").write_bytes(b"not needed")
    pages.publish(page.site, "some/layer", folder)
    script = """
    const seen = [];
    const onProgress = (progress) => seen.push(progress);
    window.model = await linnet.loadModel("some/layer", { hub: location.origin, onProgress });
    return seen.at(-1);"""
    size = LAYER.ByteSize()
    last = {"file": "onnx/model.onnx", "loadedBytes": size, "totalBytes": size}
    for is_cached, requests in ((False, 2), (True, 0)):
        page.site.requests.clear()
        assert page.wait_for(script) == last | {"isCached": is_cached}
        assert sum("some/layer" in path for path in page.site.requests) == requests
        assert page.wait_for(RUN_LAYER) == LAYERS_ANSWER


def test_bytes_files_and_external_weights_load(page, layer, tmp_path):
    for made in (
        "bytes",
        "new Blob([bytes])",
        "[new File([bytes], 'm.onnx')]",
        "{ 'm.onnx': bytes }",
    ):
        script = f"""const bytes = await (await fetch(values[0])).arrayBuffer();
        window.model?.dispose();
        window.model = await linnet.loadModel({made}); {RUN_LAYER}"""
        assert page.wait_for(script, page.site.add(layer)) == LAYERS_ANSWER
    model = onnx.load(layer)
    weights = onnx.numpy_helper.to_array(model.graph.initializer[0])
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, layer, save_as_external_data=True, location="w.data", size_threshold=0)
    page.load("loadModel", layer)
    assert page.wait_for(RUN_LAYER) == LAYERS_ANSWER


def test_what_cannot_load_names_the_file_and_the_cause(page, layer):
    with rejected("io", "cannot download .*/absent.onnx: .* no such file"):
        page.load("loadModel", "/absent.onnx")
    with rejected("io", "index.html: .* a web page"):
        page.load("loadModel", "/index.html")
    with rejected("io", "no/such.* no such file"):
        page.load("loadModel", "no/such", hub=page.site.url)
    with rejected("invalid-argument", "'backend' must be one of"):
        page.load("loadModel", layer, backend="cuda")
    with rejected("invalid-argument", "'threads' must be"):
        page.load("loadModel", layer, threads=0)
    layer.write_bytes(layer.read_bytes()[:-20])
    with rejected("model", r"^model: http://127.*/a layer é.onnx"):
        page.load("loadModel", layer)


def test_bad_calls_reject_and_the_model_goes_on(page, layer):
    page.load("loadModel", layer, backend="wasm")
    for inputs, words in (
        ("{}", "'x'.* is missing"),
        ("{ x: [1, 2] }", "'x' is not a tensor"),
        ("{ x: linnet.tensor([1, 2, 3], [1, 3]) }", "'x'"),
        ("{ x: { dtype: 'float32', shape: [9, 2], data: new Float32Array(2) } }", "do not fill"),
    ):
        with rejected("invalid-argument", words):
            page.wait_for(f"await model.run({inputs})")
    assert page.wait_for(RUN_LAYER) == LAYERS_ANSWER
    with rejected("invalid-argument", "disposed"):
        page.wait_for("model.dispose();" + RUN_LAYER)


@pytest.mark.parametrize("which", ["page", "plain_page"])
def test_cancelling_stops_the_worker(which, request, tmp_path):
    page = request.getfixturevalue(which)
    page.load(
        "loadLanguageModel", tiny_llama.write(tmp_path / "llama", max_position_embeddings=10**6)
    )
    # Left to itself, the first call would outlast the browser's patience.
    script = """
    const controller = new AbortController();
    const options = { maxNewTokens: 10 ** 6, ignoreEndTokens: true, signal: controller.signal };
    const endless = model.generate("a", { ...options, onText: () => controller.abort() });
    const code = await endless.catch((error) => error.code);
    const next = await model.generate("a", { maxNewTokens: 2, ignoreEndTokens: true });
    return [code, next.tokens];"""
    code, tokens = page.wait_for(script)
    assert (code, len(tokens)) == ("cancelled", 2)


def test_any_function_serves_as_the_phonemizer(plain_page, tmp_path):
    url = plain_page.site.add(speech_support.make_voice(tmp_path / "voice"))
    script = """
    window.asked = [];
    const phonemizer = async (text, language) => {
      asked.push([text, language]);
      if (text === "Fail.") throw new Error("no such word");
      return text === "One." ? "wʌn." : "tu?";
    };
    window.model = await linnet.loadVoice(values[0], { phonemizer });"""
    plain_page.wait_for(script, url)
    pause = '<break time="50ms"/>'
    spoken = plain_page.speak("One. 2? One.")
    assert plain_page.wait_for("return asked") == [["One.", "en-us"], ["two?", "en-us"]]
    assert np.array_equal(spoken, plain_page.speak("wʌn. tu? wʌn.", format="phonemes"))
    # The silence is sent in the pass that lacks the phonemes, and only then.
    paused = plain_page.speak(f"<speak>{pause}One.</speak>", format="ssml")
    assert len(paused) - len(plain_page.speak("One.")) == round(0.05 * speech_support.RATE)

    with rejected("Error", "no such word"):
        plain_page.speak("Fail.")
    with rejected("invalid-argument", "nothing to speak"):
        plain_page.speak(" ")
    plain_page.wait_for("window.model = await linnet.loadVoice(values[0])", url)
    with rejected("invalid-argument", "give loadVoice a phonemizer"):
        plain_page.speak("One.")


def test_the_worklet_plays_every_sample_in_order(page, tmp_path):
    page.load("loadVoice", speech_support.make_voice(tmp_path / "voice"), backend="wasm")
    # Rendering waits until all has been posted, so that no gap can open.
    script = """
    const context = new OfflineAudioContext(1, 20 * model.sampleRate, model.sampleRate);
    const { samples } = await model.speak(values[0]);
    let [left, rendering] = [samples.length];
    const render = async () => {
      await new Promise((resolve) => setTimeout(resolve, 500));
      return context.startRendering();
    };
    const onAudio = ({ length }) => (left -= length) === 0 && (rendering = render());
    const speech = await model.play(values[0], { destination: context.destination, onAudio });
    const heard = (await rendering).getChannelData(0);
    return Promise.all([speech.samples, heard].map((data) => upload({ data })));"""
    sent, heard = map(page.site.receive, page.wait_for(script, "Hello there. Good night."))
    assert np.abs(sent).max() > 0
    assert np.array_equal(heard[: len(sent)], sent)
    assert not heard[len(sent) :].any()
