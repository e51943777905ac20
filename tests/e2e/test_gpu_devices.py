"""Choosing a GPU, what happens when it is absent or too small, and tensors that stay on it."""

import contextlib
import ctypes

import numpy as np
import onnx
import pytest

import capi
import failing_vulkan
import support
import tiny_encoders
from gpu_support import GPUS, every_gpu

GPU = GPUS[0]
WEIGHTS = np.random.default_rng(0).standard_normal((384, 384), dtype=np.float32) / 20
NO_DRIVER = {"VK_DRIVER_FILES": "/nonexistent.json", "VK_ICD_FILENAMES": "/nonexistent.json"}


@pytest.fixture
def model(tmp_path):
    proto = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 18]>
        layer (float[1, n, 384] x) => (float[1, n, 384] y) {
          sums = MatMul(x, w)
          y = Tanh(sums)
        }"""
    )
    proto.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    onnx.save(proto, tmp_path / "layer.onnx")
    return tmp_path / "layer.onnx"


def rows(count):
    return np.random.default_rng(1).standard_normal((1, count, 384), dtype=np.float32)


def run(model, count, *flags, status=0, **env):
    """Checks the answer, if there should be one, and gives what was printed on stderr."""
    folder = model.parent
    inputs = support.input_flags({"x": rows(count)}, folder)
    result = support.linnet(
        "run", model, *inputs, "--output-dir", folder, *flags, status=status, env=env
    )
    if status == 0:
        output = np.load(folder / "output_0.npy")
        assert support.relative_l2(output, np.tanh(rows(count) @ WEIGHTS)) < 1e-5
    return result.stderr


def test_auto_never_takes_software(model):
    devices = support.linnet_json("devices")["devices"]
    present = {one["name"]: one["detail"] for one in devices if one["available"]}
    assert set(GPUS) <= present.keys()
    debug = run(model, 4, "--device", "auto", "--debug")
    assert "MatMul" in debug
    assert not [name for name, detail in present.items() if "software" in detail and name in debug]


def test_explain_shows_each_nodes_device(model):
    text = support.linnet("explain", model, "--device", GPU).stdout
    assert any(GPU in line and "MatMul+Tanh" in line for line in text.splitlines())


def test_no_driver(model):
    assert "no driver for vulkan offers a device), so the CPU" in run(
        model, 4, "--vulkan", **NO_DRIVER
    )
    assert "not available" in run(model, 4, "--vulkan", "--no-fallback", status=1, **NO_DRIVER)


@pytest.mark.parametrize("function", ["vkQueueSubmit", "vkWaitSemaphores"])
@pytest.mark.parametrize(
    "failure", [failing_vulkan.DEVICE_LOST, failing_vulkan.OUT_OF_DEVICE_MEMORY]
)
def test_a_driver_that_fails_while_loading_or_running(model, function, failure):
    manifest = failing_vulkan.build(model.parent)
    for good_calls in (0, 1):
        env = failing_vulkan.environment(manifest, function, failure, good_calls)
        assert "is lost" in run(model, 4, "--vulkan", "--no-fallback", status=1, **env)
    env = failing_vulkan.environment(manifest, function, failure, 0)
    assert "so the CPU" in run(model, 4096, "--vulkan", **env)


def test_an_encoder_and_its_decoder_go_to_the_same_device(tmp_path):
    command = ["seq2seq", tiny_encoders.write_t5(tmp_path), "--prompt", "The ferry left."]
    command += ["--max-new", 9, "--ignore-eos", "--precision", "f16"]
    expected = support.linnet(*command).stdout
    assert support.linnet(*command, "--device", GPU, "--no-fallback").stdout == expected
    result = support.linnet(*command, "--vulkan", env=NO_DRIVER)
    assert (result.stdout, result.stderr.count("so the CPU is used")) == (expected, 1)


@pytest.mark.parametrize(("megabytes", "count"), [(0, 4), (1, 1000)], ids=["at load", "in a run"])
def test_too_little_memory(model, megabytes, count):
    cap = {"LINNET_GPU_MEMORY_MB": megabytes}
    assert f"{megabytes} MB allowed, so the CPU is used" in run(
        model, count, "--device", GPU, **cap
    )
    assert "MB allowed" in run(model, count, "--device", GPU, "--no-fallback", status=1, **cap)


@pytest.mark.parametrize("name", ["LINNET_GPU_MEMORY_MB", "LINNET_GPU_PLACEMENT"])
def test_a_bad_setting(model, name):
    assert f"{name} is 'much'" in run(model, 4, "--device", GPU, status=1, **{name: "much"})


class Bound(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("on_host", ctypes.c_void_p),
        ("on_device", ctypes.c_void_p),
    )


class Api(contextlib.ExitStack):
    def make(self, kind, verb, *arguments):
        handle = capi.make(f"linnet_{kind}_{verb}", *arguments)
        self.callback(capi.call, f"linnet_{kind}_destroy", handle)
        return handle

    def session(self, model, device):
        options = capi.struct("linnet_model_options", device=device.encode(), no_fallback=True)
        return self.make("session", "create", self.make("model", "load_file", model, options), None)

    def tensor(self, device, elements, memory=0):
        shape = np.array(elements.shape)
        tensor = self.make("device_tensor", "create", device, memory, shape, shape.size)
        capi.call("linnet_device_tensor_write", tensor, elements, elements.size)
        return tensor


def read(tensor, count):
    elements = np.empty((1, count, 384), np.float32)
    capi.call("linnet_device_tensor_read", tensor, elements, elements.size)
    return elements


def run_bound(session, source, target):
    capi.call("linnet_session_run_bound", session, Bound(b"x", *source), 1, Bound(b"y", *target), 1)


@every_gpu
@pytest.mark.parametrize("memory", [0, 1], ids=["device", "shared"])
def test_an_output_feeds_the_next_run(model, device, memory):
    expected = rows(5)
    with Api() as api:
        tensor = api.tensor(device, expected, memory)
        for runs_on in (device, "cpu", GPUS[-1], device):
            run_bound(api.session(model, runs_on), (None, tensor), (None, tensor))
            expected = np.tanh(expected @ WEIGHTS)
        np.testing.assert_allclose(read(tensor, 5), expected, atol=1e-5)
        info = capi.struct("linnet_device_tensor_info")
        capi.call("linnet_device_tensor_get_info", tensor, info)
        assert (info.rank, info.count, bool(info.data)) == (3, expected.size, memory == 1)
        if info.data:
            assert ctypes.string_at(info.data, expected.nbytes) == read(tensor, 5).tobytes()


def test_tensors_on_both_sides_and_their_misuse(model):
    source, target = rows(5), rows(5)
    with Api() as api:
        session, tensor = api.session(model, GPU), api.tensor(GPU, source)
        shape = np.array(target.shape)
        on_host = api.make("tensor", "wrap", 1, shape, 3, target, target.nbytes, None)
        run_bound(session, (None, tensor), (on_host, None))
        np.testing.assert_allclose(target, np.tanh(source @ WEIGHTS), atol=1e-5)
        for misuse, message in (
            (lambda: run_bound(session, (on_host, tensor), (None, tensor)), "not both"),
            (
                lambda: run_bound(session, (on_host, None), (None, api.tensor(GPU, rows(4)))),
                "its tensor is",
            ),
            (lambda: read(tensor, 4), "'count' is 1536"),
            (lambda: api.tensor("cpu", source), "is no GPU"),
            (lambda: api.tensor(GPU, source, memory=7), "no kind"),
        ):
            with pytest.raises(capi.Error, match=message):
                misuse()
