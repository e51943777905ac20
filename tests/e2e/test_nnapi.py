"""`--device nnapi` against ONNX Runtime, on the strict double in tests/backends/nnapi/double."""

import json
import re
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import support
import tiny_llama
from bench import networks
from bench.voices import noiseless_inputs, phoneme_ids
from gpu_support import classifier_path
from speech_support import read_wav

FORCED = ["--nnapi", "--no-fallback"]
OP_FAILED = 5

# In MFLOP for each image: 1.8, 18.9, 0.6 and 0.0006.
NETWORK = """
<ir_version: 8, opset_import: ["": 17]>
g (float[BATCH, 3, 32, 32] x) => (float[BATCH, 10] y) {
    [stem] a = Conv <pads = [1, 1, 1, 1]> (x, stem_weights)
    b = Relu(a)
    [large] c = Conv <pads = [2, 2, 2, 2], dilations = [2, 2]> (b, large_weights, large_bias)
    d = Add(c, b)
    [depthwise] e = Conv <group = 32, pads = [1, 1, 1, 1]> (d, depthwise_weights)
    f = GlobalAveragePool(e)
    h = Flatten(f)
    [head] y = Gemm <transB = 1> (h, head_weights, head_bias)
}
"""
WEIGHTS = {
    "stem_weights": (32, 3, 3, 3),
    "large_weights": (32, 32, 3, 3),
    "large_bias": (32,),
    "depthwise_weights": (32, 1, 3, 3),
    "head_weights": (10, 32),
    "head_bias": (10,),
}


class Double:
    def __init__(self, log):
        self.log = log

    def env(self, level=29, **more):
        library = support.ROOT / "build" / f"libnnapi_double_{level}.so"
        assert library.exists(), "build the target nnapi_doubles"
        return {"LINNET_NNAPI_LIBRARY": library, "NNAPI_DOUBLE_LOG": self.log, **more}

    def lines(self, kind):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [line.split()[1:] for line in lines if line.startswith(kind)]

    def operations(self):
        return Counter(fields[0] for fields in self.lines("compute"))

    def multiply_adds(self):
        return sum(int(fields[-1]) for fields in self.lines("compute"))


@pytest.fixture
def double(tmp_path):
    made = Double(tmp_path / "double.log")
    yield made
    assert made.lines("broken") == []


def save_network(folder, batch="1"):
    random = np.random.default_rng(1)
    model = onnx.parser.parse_model(NETWORK.replace("BATCH", batch))
    for name, shape in WEIGHTS.items():
        weights = random.normal(0, 0.2, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def images(count=1):
    return {"x": np.random.default_rng(2).normal(size=(count, 3, 32, 32)).astype(np.float32)}


def error_against_onnx_runtime(path, inputs, *flags, env):
    [expected] = support.reference_session(path).run(None, inputs)
    [ours] = support.run_model(path, inputs, *flags, env=env)
    return support.relative_l2(ours, expected)


def products_by_device(path, *flags, env):
    report = support.linnet_json("explain", path, *flags, env=env)
    places = {}
    for node in report["nodes"]:
        if node["flops"] > 0:
            places.setdefault(node["device"], []).append(node["name"])
    return places


def test_only_the_large_layer_goes_unasked(double, tmp_path):
    path = save_network(tmp_path)
    for _ in range(2):  # a second start must not find a cached program without it
        assert error_against_onnx_runtime(path, images(), "--nnapi", env=double.env()) < 1e-5
    assert double.lines("compute") == [["CONV_2D", "double-npu", "f32", str(32**4 * 9)]] * 2


@pytest.mark.parametrize("level", [27, 29])
def test_no_fallback_sends_every_product(level, double, tmp_path):
    path = save_network(tmp_path, batch="n")
    assert error_against_onnx_runtime(path, images(3), *FORCED, env=double.env(level)) < 1e-5
    assert double.operations() == {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 1, "FULLY_CONNECTED": 1}


def test_sixteen_bits(double, tmp_path):
    path, env = save_network(tmp_path), double.env(NNAPI_DOUBLE_DEVICES="double-half-npu")
    refusal = support.linnet("bench", path, *FORCED, env=env, status=1).stderr
    assert re.search("Conv 'stem'.* in float32", refusal)
    error = error_against_onnx_runtime(path, images(), *FORCED, "--precision", "f16", env=env)
    assert 1e-5 < error < 5e-3


def test_the_tools_tell_where_each_node_ran(double, tmp_path):
    path, env = save_network(tmp_path), double.env()
    assert products_by_device(path, "--nnapi", env=env) == {
        "nnapi": ["large"],
        "cpu": ["stem", "depthwise", "head"],
    }
    eager = double.env(LINNET_NNAPI_MIN_MFLOP=1)
    assert products_by_device(path, "--nnapi", env=eager)["nnapi"] == ["stem", "large"]

    run = ["run", path, *support.input_flags(images(), tmp_path), "--nnapi", "--debug"]
    table = support.linnet(*run, env=env).stderr
    assert re.search(r" nnapi +conv_2d@double-npu\+cpu +Conv\+Add .* large\n", table)
    assert re.search(r" cpu .* stem\n", table)

    report = support.linnet_json("verify", path, *FORCED, env=env)
    assert (report["agrees"], report["device"], report["nodes_on_device"]) == (True, "nnapi", 4)
    idle = double.env(LINNET_NNAPI_MIN_MFLOP=100)
    verdict = support.linnet("verify", path, "--nnapi", env=idle).stdout
    assert re.search(r"\b0 of \d+ nodes ran on nnapi", verdict)


def test_the_list_of_devices(double):
    def listed(env):
        devices = support.linnet_json("devices", env=env)["devices"]
        return next((one["available"], one["detail"]) for one in devices if one["name"] == "nnapi")

    assert listed(double.env()) == (True, "double-npu (accelerator, level 29)")
    available, detail = listed(double.env(NNAPI_DOUBLE_DEVICES="nnapi-reference"))
    assert not available
    assert "LINNET_NNAPI_DEVICE" in detail


@pytest.mark.parametrize("call", ["Compilation_finish", "Execution_compute"])
def test_a_failing_driver(call, double, tmp_path):
    path = save_network(tmp_path)
    env = double.env(NNAPI_DOUBLE_FAIL=f"ANeuralNetworks{call} {OP_FAILED} 1 99")
    assert error_against_onnx_runtime(path, images(), "--nnapi", env=env) < 1e-5
    run = ["run", path, *support.input_flags(images(), tmp_path)]
    [warning] = support.linnet(*run, "--nnapi", env=env).stderr.splitlines()
    assert re.match(rf"linnet: warning: .*Conv 'large'.*{call} failed with OP_FAILED", warning)
    refusal = support.linnet(*run, *FORCED, env=env, status=1).stderr
    assert re.match(rf"linnet: error: .*Conv 'stem'.*{call} failed with OP_FAILED", refusal)


@pytest.mark.parametrize(
    ("setting", "flags", "words"),
    [
        ({"LINNET_NNAPI_LIBRARY": "libm.so.6"}, [], "libm.so.6 is not NNAPI's library"),
        ({"LINNET_NNAPI_DEVICE": "tpu"}, [], "no device 'tpu'"),
        ({"LINNET_NNAPI_MIN_MFLOP": "lots"}, [], "whole number"),
        ({}, ["--precision", "bf16"], "f32 or f16"),
        ({}, ["--max-weights-mb", 5], "cannot be streamed"),
    ],
)
def test_bad_settings(setting, flags, words, double, tmp_path):
    command = ["bench", save_network(tmp_path), *FORCED, *flags]
    assert words in support.linnet(*command, env=double.env(**setting), status=1).stderr


def test_a_decoder_with_its_cache(double, tmp_path):
    model = tiny_llama.write(tmp_path)

    def replies(*flags):
        command = ["chat", model, "--max-new", 20, "--ignore-eos", "--json", *flags]
        lines = support.linnet(*command, stdin="One\nTwo", env=double.env()).stdout.splitlines()
        return [json.loads(line)["tokens"] for line in lines]

    assert replies(*FORCED) == replies("--device", "reference")
    assert double.operations()["FULLY_CONNECTED"] > 40 * 6


@pytest.mark.full
@pytest.mark.parametrize(("flags", "dense"), [(["--nnapi"], 0), (FORCED, 1)])
def test_resnet18(flags, dense, double):
    path, inputs = classifier_path("resnet18"), networks.make_inputs("resnet18")
    assert error_against_onnx_runtime(path, inputs, *flags, env=double.env()) < 1e-4
    assert double.operations() == Counter(CONV_2D=20, FULLY_CONNECTED=dense)
    assert double.multiply_adds() == 1_813_561_344 + dense * 512_000


@pytest.mark.full
@pytest.mark.parametrize(("flags", "share"), [(["--nnapi"], 0.8), (FORCED, 1)])
def test_a_piper_voice(flags, share, double, tmp_path):
    path = support.voice_path(support.DEFAULT_VOICE)
    inputs = noiseless_inputs([phoneme_ids(support.DEFAULT_VOICE, "Hello there.")])
    assert error_against_onnx_runtime(path, inputs, *flags, env=double.env()) < 1e-3
    computed = 2 * double.multiply_adds()

    explain = ["explain", path, *support.input_flags(inputs, tmp_path), *flags]
    flops = Counter()
    for node in support.linnet_json(*explain, env=double.env())["nodes"]:
        flops[node["device"]] += node["flops"]
    assert flops["nnapi"] >= share * flops.total()
    assert flops["nnapi"] <= computed < 2 * flops["nnapi"]


@pytest.mark.full
def test_streamed_speech_is_the_cpus(double, tmp_path):
    command = ["speak", "Hello there.", "--voice", support.voice_path(support.DEFAULT_VOICE)]
    support.linnet(*command, "-o", tmp_path / "cpu.wav")
    result = support.linnet(*command, "--raw", "--debug", "--nnapi", env=double.env(), text=False)
    samples, expected = np.frombuffer(result.stdout, np.int16), read_wav(tmp_path / "cpu.wav")[0]
    assert support.relative_l2(samples, expected) < 2e-3  # each is rounded to 16 bits
    calls = re.findall(r"(\d+) +nnapi +conv_2d@double-npu", result.stderr.decode())
    assert max(map(int, calls)) > 1
