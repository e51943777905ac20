"""The packed packages in Node, installed outside the checkout. Node 20 takes the plain module."""

import json
import os
import subprocess

import numpy as np
import pytest

import blueprints
import mock_hub
import pages
import speech_support
import support
import tiny_kokoro
import vision_support
from bench import networks, voices, web_site
from pages import LAYER, LAYERS_ANSWER, RUN_LAYER, assert_matches

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a project")
    (folder / "package.json").write_text('{"private": true, "type": "module"}')
    npm = ["npm", "--silent", "--no-audit", "--no-fund", "--offline"]
    for package in (web_site.PACKAGE, web_site.PACKAGE / "espeak"):
        subprocess.run([*npm, "pack", package], cwd=folder, check=True)
    subprocess.run([*npm, "install", *folder.glob("*.tgz")], cwd=folder, check=True)
    return folder


def call(project, *command, status=0, env=None):
    environment = {name: str(value) for name, value in (os.environ | (env or {})).items() if value}
    done = subprocess.run(
        list(map(str, command)),
        cwd=project,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == status, done.stderr
    return done


def linnet_js(project, *words, **options):
    return call(project, project / "node_modules/.bin/linnet-js", *words, **options)


def evaluate(project, body, env=None):
    """Node must then exit by itself."""
    script = f"""import * as linnet from "linnet-runtime";
    const result = (async () => {{ {body} }})().catch(({{ code, message }}) => [code, message]);
    console.log(JSON.stringify(await result));"""
    return json.loads(call(project, "node", "--input-type=module", "-e", script, env=env).stdout)


def test_the_command_runs_resnet18(project, tmp_path):
    model, inputs = networks.model_path("resnet18"), networks.make_inputs("resnet18")
    flags = [*support.input_flags(inputs, tmp_path), "--output-dir", tmp_path / "out", "--json"]
    report = json.loads(linnet_js(project, "run", model, *flags, "--threads", 2).stdout)
    assert (report["backend"], report["threads"]) == ("wasm", 2)
    assert_matches(np.load(tmp_path / "out/output_0.npy"), support.run_model(model, inputs)[0])


def test_the_command_takes_a_tier(project, tmp_path):
    draft = blueprints.Draft()
    draft.node("ReLU", input=draft.input("x", [1, 2]), name="y")
    np.float32([-1, 2]).tofile(tmp_path / "x.f32")
    words = ["run", draft.write(tmp_path / "relu"), "--input", f"x={tmp_path / 'x.f32'}"]
    done = linnet_js(project, *words, "--backend", "webgpu,js", "--output", f"y={tmp_path}/y.npy")
    assert done.stdout == "y: float32[1, 2]\n"
    assert "not on webgpu: there is no WebGPU here" in done.stderr
    assert np.load(tmp_path / "y.npy").tolist() == [[0, 2]]
    assert "no WebGPU" in linnet_js(project, *words, "--backend", "webgpu", status=1).stderr
    assert "--backend takes" in linnet_js(project, *words, "--backend", "cuda", status=2).stderr
    assert "absent.onnx: no such file" in linnet_js(project, "run", "absent.onnx", status=1).stderr
    np.save(tmp_path / "x.npy", np.zeros((1, 2), ">f4"))
    words[-1] = f"x={tmp_path / 'x.npy'}"
    assert "x.npy: its type is >f4" in linnet_js(project, *words, status=1).stderr


def test_a_voice_speaks_into_a_wav_file(project):
    voice, text = voices.voice_path(pages.VOICE), "Hello there."
    body = f"""
    const {{ phonemize }} = await import("linnet-espeak");
    const voice = await linnet.loadVoice({json.dumps(str(voice))}, {{ phonemizer: phonemize }});
    const speech = await voice.speak("{text}");
    (await import("node:fs")).writeFileSync("hello.wav", linnet.toWav(speech));
    return Promise.all([phonemize("Guten Tag, Welt!", "de"), phonemize("Да, Python.", "ru")]);"""
    german, russian = evaluate(project, body)
    assert german == "ɡˈuːtən tˈɑːk,\nvˈɛlt!"
    assert "(en)pˈaɪθ" in russian  # from a second dictionary
    support.linnet("speak", text, "--voice", voice, "-o", project / "native.wav")
    ours, native = (np.fromfile(project / f"{name}.wav", "<i2") for name in ("hello", "native"))
    assert np.array_equal(ours[:22], native[:22])  # the header
    assert_matches(ours[22:] / 32767, native[22:] / 32767)


def test_downloads_are_tried_again_and_kept(project, tmp_path):
    hub = mock_hub.MockHub(tmp_path)
    try:
        hub.files["some/layer"] = {"model.onnx": LAYER.SerializeToString()}
        env = hub.env | {"XDG_CACHE_HOME": tmp_path, "HF_TOKEN": "secret"}
        body = 'const model = await linnet.loadModel("some/layer");' + RUN_LAYER
        hub.faults = [mock_hub.drop_after(9)] * 3
        code, message = evaluate(project, body, env)
        assert (code, "cannot download" in message, "model.onnx" in message) == ("io", True, True)
        hub.faults = [mock_hub.answer(503), mock_hub.drop_after(9)]
        assert evaluate(project, body, env) == LAYERS_ANSWER
        assert hub.requests[0].authorization == "Bearer secret"
        assert not any(request.authorization for request in hub.downloads())
        hub.status = 500
        assert evaluate(project, body, env) == LAYERS_ANSWER
    finally:
        hub.close()


def test_callbacks_that_fail_or_stall_leave_it_usable(project, tmp_path):
    voice = speech_support.make_voice(tmp_path)
    body = f"""
    const url = new URL("{voice.as_uri()}");
    const controller = new AbortController();
    const phonemizer = () => (controller.abort(), new Promise(() => {{}}));
    const voice = await linnet.loadVoice(url, {{ phonemizer }});
    const stalled = await voice.speak("Hi.", controller).catch((error) => error.code);
    const {{ samples }} = await voice.speak("haɪ.", {{ format: "phonemes" }});
    const onProgress = () => {{ throw new Error("mine"); }};
    const thrown = await linnet.loadModel("data:,x", {{ onProgress }}).catch((e) => e.message);
    const hub = await linnet.loadModel(url, {{ hub: "example.org" }}).catch((e) => e.code);
    return [stalled, samples.length > 0, thrown, hub];"""
    assert evaluate(project, body) == ["cancelled", True, "mine", "invalid-argument"]


def test_a_classifier_reads_its_labels_and_copies_each_frame(project, tmp_path):
    model = vision_support.colour_classifier(tmp_path / "model.onnx")
    (tmp_path / "classes.txt").write_text("red\ngreen\nblue\n")
    body = f"""
    const classifier = await linnet.loadClassifier({json.dumps(str(model))});
    const data = new Uint8Array(3);
    const calls = [0, 1, 2].map((channel) => {{
      data.fill(0)[channel] = 255;
      return classifier.classify({{ width: 1, height: 1, data }});
    }});
    return (await Promise.all(calls)).map(([best]) => best.label);"""
    assert evaluate(project, body) == ["red", "green", "blue"]


@pytest.mark.parametrize("inside", ["", "voices/af_heart.bin"])
def test_a_kokoro_folder_speaks_as_natively(project, tmp_path, inside):
    voice = tiny_kokoro.make_folder(tmp_path / "kokoro") / inside
    body = f"""
    const voice = await linnet.loadVoice({json.dumps(str(voice))});
    return [...(await voice.speak("həlˈoʊ.", {{ format: "phonemes" }})).samples];"""
    native = support.linnet("speak", "həlˈoʊ.", "--phonemes", "--voice", voice, "--raw", text=False)
    assert_matches(np.array(evaluate(project, body)), np.frombuffer(native.stdout, "<i2") / 32767)


def test_its_types_need_nothing_else(project):
    (project / "use.ts").write_text(
        """import { phonemize } from "linnet-espeak";
        import { loadVoice, type Speech } from "linnet-runtime";
        const voice = await loadVoice(undefined, { phonemizer: phonemize, backend: ["wasm"] });
        export const speech: Speech = await voice.speak("Hello.");
        // @ts-expect-error: there is no such tier
        await loadVoice("a", { backend: "cuda" });"""
    )
    tsc = web_site.PACKAGE / "node_modules/.bin/tsc"
    call(
        project, tsc, "--noEmit", "--strict", "--module", "nodenext", "--target", "es2022", "use.ts"
    )
