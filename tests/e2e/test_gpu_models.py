"""Whole trained models on each GPU, with no fallback."""

import json
import re

import huggingface_hub
import numpy as np
import pytest

import support
import tiny_llama
from bench import networks
from bench.voices import noiseless_inputs, phoneme_ids, voice_path
from gpu_support import GPUS, classifier_path, every_gpu
from speech_support import read_wav

TOLERANCE = 1e-3
VOICE = "en_US-ljspeech-medium"
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def only_on(device):
    return ["--device", device, "--no-fallback"]


def assert_matches_onnx_runtime(path, inputs, *flags, tolerance=TOLERANCE):
    expected = support.reference_session(path).run(None, inputs)
    for ours, theirs in zip(support.run_model(path, inputs, *flags), expected, strict=True):
        assert support.relative_l2(ours, theirs) < tolerance


@every_gpu
def test_a_piper_voice(device):
    inputs = noiseless_inputs([phoneme_ids(VOICE, "Hi.")])
    assert_matches_onnx_runtime(voice_path(VOICE), inputs, *only_on(device))


@every_gpu
@pytest.mark.parametrize("name", ["resnet18", "mobilenetv2"])
def test_a_classifier(name, device):
    inputs = networks.make_inputs(name)
    assert_matches_onnx_runtime(classifier_path(name), inputs, *only_on(device))


@every_gpu
def test_minilm(device):
    path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    assert_matches_onnx_runtime(path, networks.make_inputs("minilm", 2, 19), *only_on(device))


def test_sixteen_bits():
    flags = [*only_on(GPUS[0]), "--precision", "f16"]
    inputs = networks.make_inputs("mobilenetv2")
    assert_matches_onnx_runtime(classifier_path("mobilenetv2"), inputs, *flags, tolerance=2e-2)


@every_gpu
def test_a_decoder(device):
    inputs = {"input_ids": np.array([[504, 3575, 282, 4649]])}
    [ours] = support.run_model(DECODER, inputs, *only_on(device))
    [expected] = support.run_model(DECODER, inputs, "--device", "reference")
    assert support.relative_l2(ours, expected) < TOLERANCE


@every_gpu
def test_a_cache_that_grows_and_is_rewound(device, tmp_path):
    """The second turn reads only what follows the part of the first that it shares."""
    model = tiny_llama.write(tmp_path)

    def replies(*flags):
        command = ["chat", model, "--max-new", 150, "--ignore-eos", "--json", *flags]
        lines = support.linnet(*command, stdin="One\nTwo").stdout.splitlines()
        return [json.loads(line)["tokens"] for line in lines]

    assert replies(*only_on(device)) == replies("--device", "reference")


@pytest.mark.parametrize(("weights", "tolerance"), [("int8", 0.01), ("int4", 0.02)])
def test_quantised_weights_are_the_cpus(weights, tolerance, tmp_path):
    """The CPU rounds its inputs too. Both take a packed file's codes as they are."""
    model = tiny_llama.write(tmp_path)
    support.linnet("pack", model, "-o", tmp_path / "a.lef", "--weights", weights, "--no-measure")

    def perplexity(*arguments):
        return support.linnet_json("perplexity", *arguments, stdin="A fox. " * 20)["perplexity"]

    for source in ([model, "--weights", weights], [tmp_path / "a.lef"]):
        expected = pytest.approx(perplexity(*source), rel=tolerance)
        assert perplexity(*source, *only_on(GPUS[0])) == expected


def test_streamed_speech_has_the_cpus_noise_and_names_each_nodes_device(tmp_path):
    command = ["speak", "Hi. Oh.", "--voice", voice_path(VOICE), "--seed", 3]
    support.linnet(*command, "-o", tmp_path / "cpu.wav")
    result = support.linnet(*command, "--raw", "--debug", *only_on(GPUS[0]), text=False)
    samples, expected = np.frombuffer(result.stdout, np.int16), read_wav(tmp_path / "cpu.wav")[0]
    assert support.relative_l2(samples, expected) < 2 * TOLERANCE  # each is rounded to 16 bits
    assert re.search(rf" {GPUS[0]} +convolution", result.stderr.decode())
    assert re.search(r" cpu +loop", result.stderr.decode())
