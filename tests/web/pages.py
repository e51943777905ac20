"""What the tests in Chromium share."""

import contextlib
import functools
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import snapshot_download

from bench import web_site
from bench.browser import ScriptError, chromium

WEBGPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]
VOICE = "en_US-ljspeech-medium"
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
CLASSIFIER = "timm/resnet18.a1_in1k"
DETECTOR = "facebook/detr-resnet-50"
COMMIT = "1" * 40

LAYER = onnx.parser.parse_model(
    """<ir_version: 8, opset_import: ["" : 18]>
    layer (float[n, 2] x) => (float[n, 3] y) <float[2, 3] w = {1, 0, -1, 2, 1, 0}> {
      product = MatMul(x, w)
      y = Relu(product)
    }"""
)
RUN_LAYER = "return [...(await model.run({x: linnet.tensor([1, 2], [1, 2])})).y.data]"
LAYERS_ANSWER = [5, 2, 0]


@functools.cache
def checkpoint(name):
    return Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


def saved(model, path):
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def publish(site, name, folder):
    """Makes the site a hub with that repository."""
    paths = [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
    listing = site.folder / f"listing-{len(site.routes)}"
    siblings = [{"rfilename": path} for path in paths]
    listing.write_text(json.dumps({"sha": COMMIT, "siblings": siblings}))
    site.routes[f"/api/models/{name}/revision/main"] = listing
    site.routes[f"/{name}/resolve/{COMMIT}"] = site.routes[f"/{name}/resolve/main"] = folder


class Page:
    def __init__(self, browser, site):
        self.browser, self.site = browser, site
        self.wait_for = browser.wait_for
        site.open_in(browser)

    def load(self, function, source, **options):
        """Into the page's `model`. Gives its public fields."""
        source = self.site.add(source) if isinstance(source, Path) else source
        script = f"""
        window.model?.dispose();
        const {{ phonemize: own }} = await import("/espeak/index.js");
        window.model = await linnet.{function}(values[0], {{ phonemizer: own, ...values[1] }});
        const {{ connection, phonemizer, ...fields }} = model;
        return fields;"""
        return self.wait_for(script, source, options)

    def run(self, inputs):
        script = """
        const outputs = await model.run(await fetchTensors(values[0]));
        return Promise.all(model.outputs.map(({ name }) => upload(outputs[name])));"""
        return [self.site.receive(one) for one in self.wait_for(script, self.site.post(inputs))]

    def speak(self, text, **options):
        script = "return upload({ data: (await model.speak(...values)).samples })"
        return self.site.receive(self.wait_for(script, text, options))


@contextlib.contextmanager
def opened(*flags, is_isolated=True):
    with web_site.serving(is_isolated=is_isolated) as site, chromium(*flags) as browser:
        yield Page(browser, site)


@contextlib.contextmanager
def rejected(code, words):
    with pytest.raises(ScriptError, match=words) as caught:
        yield
    assert caught.value.code == code, caught.value


def assert_matches(actual, expected, tolerance=1e-3):
    """Within that share of the largest value, or of 1."""
    assert actual.shape == expected.shape
    error = np.abs(actual - expected).max() / max(np.abs(expected).max(), 1)
    print(f"largest difference: {error:.1e}")
    assert error < tolerance
