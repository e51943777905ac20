"""Allocations that fail: each one of an application's allocator in turn, and under a limit."""

import contextlib
import ctypes
import itertools
import os
import re
import subprocess

import numpy as np
import onnx
import pytest

import audio_api
import capi
from packed_models import IMAGE, convolutional
from speech_api import made
from speech_support import make_voice
from support import LINNET, input_flags, linnet, reference_session, relative_l2
from test_api_models import named
from test_cache import IDS, network

full = pytest.mark.full
Address, Size = ctypes.c_void_p, ctypes.c_size_t
LIBC = ctypes.CDLL(None)
LIBC.aligned_alloc.restype, LIBC.aligned_alloc.argtypes = Address, [Size, Size]
LIBC.free.argtypes = [Address]


class Allocator:
    """Refuses its `refused`th request."""

    def __init__(self, refused):
        self.refused, self.requests, self.live = refused, 0, set()
        self.callbacks = {
            "allocate": ctypes.CFUNCTYPE(Address, Size, Size, Address)(self.allocate),
            "deallocate": ctypes.CFUNCTYPE(None, Address, Size, Address)(self.deallocate),
        }

    def allocate(self, size, alignment, _):
        self.requests += 1
        if self.requests == self.refused:
            return None
        memory = LIBC.aligned_alloc(alignment, size)
        self.live.add(memory)
        return memory

    def deallocate(self, memory, *_):
        self.live.remove(memory)
        LIBC.free(memory)

    @contextlib.contextmanager
    def model_options(self):
        addresses = {name: ctypes.cast(one, Address) for name, one in self.callbacks.items()}
        callbacks = capi.struct("linnet_allocator_callbacks", **addresses)
        with made("allocator", "linnet_allocator_create", callbacks) as handle:
            yield capi.struct("linnet_model_options", allocator=handle, threads=2)


def retried(function, *args):
    """A call that lacked memory must say so, and then work."""
    try:
        return function(*args)
    except capi.Error as error:
        if error.status != capi.OUT_OF_MEMORY:
            raise
    return function(*args)


def results_of(work):
    """With the first request refused, then the second, and at last none."""
    handles = capi.function("linnet_live_handle_count")()
    for refused in itertools.count(1):
        allocator = Allocator(refused)
        with allocator.model_options() as options, contextlib.ExitStack() as stack:

            def own(kind, *args, stack=stack):
                handle = retried(capi.make, *args)
                stack.callback(capi.call, f"linnet_{kind}_destroy", handle)
                return handle

            yield work(own, options)
        assert allocator.live == set()
        assert capi.function("linnet_live_handle_count")() == handles
        if allocator.requests < refused:
            assert refused > 3
            return


def test_a_model_survives_the_failure_of_any_allocation(tmp_path):
    onnx.save(convolutional(), tmp_path / "m.onnx")
    [expected] = reference_session(tmp_path / "m.onnx").run(None, IMAGE)
    inputs = named(IMAGE)

    def work(own, options):
        model = own("model", "linnet_model_load_file", tmp_path / "m.onnx", options)
        session = own("session", "linnet_session_create", model, None)
        return audio_api.take(retried(capi.make, "linnet_session_run", session, *inputs, None, 1))

    for actual in results_of(work):
        assert relative_l2(actual, expected) < 1e-5
    capi.call("linnet_tensor_destroy", inputs[0][0].tensor)


@full
def test_a_voice_survives_the_failure_of_any_allocation(tmp_path):
    voice = make_voice(tmp_path)

    def work(own, options):
        options = capi.struct("linnet_engine_options", model=ctypes.addressof(options))
        engine = own("engine", "linnet_engine_load", voice, options)
        speech = ("linnet_engine_synthesize_phonemes", engine, "həlˈoʊ.", None)
        return audio_api.take(retried(capi.make, *speech))

    *disturbed, expected = results_of(work)
    for actual in disturbed:
        np.testing.assert_array_equal(actual, expected)


def running_a_model(folder, output):
    onnx.save(network(512, 3), folder / "m.onnx")
    return ["run", folder / "m.onnx", *input_flags(IDS, folder), "--output", f"y={output}"]


def packing(folder, output):
    onnx.save(network(512, 3), folder / "m.onnx")
    return ["pack", folder / "m.onnx", "-o", output, "--compress"]


def speaking(folder, output):
    return ["speak", "--phonemes", "həlˈoʊ.", "--voice", make_voice(folder), "-o", output]


@pytest.mark.parametrize(
    ("command", "name", "step_kb"),
    [
        (running_a_model, "y.npy", 8000),
        pytest.param(running_a_model, "y.npy", 500, marks=full),
        pytest.param(packing, "m.lef", 1000, marks=full),
        pytest.param(speaking, "a.wav", 250, marks=full),
    ],
)
def test_a_limit_on_address_space_gives_an_error_or_the_result(tmp_path, command, name, step_kb):
    (tmp_path / "out").mkdir()
    output = tmp_path / "out" / name
    arguments = [*command(tmp_path, output), "--threads", "3"]
    env = {"LINNET_CACHE_DIR": str(tmp_path / "cache"), "SOURCE_DATE_EPOCH": "0"}
    linnet(*arguments, env=env | {"LINNET_CACHE_MB": 0})
    expected = output.read_bytes()
    output.write_bytes(b"old")

    def limited(kilobytes, *arguments):
        return subprocess.run(
            ["prlimit", f"--as={kilobytes << 10}", LINNET, *arguments],
            env=os.environ | env,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    # Below this, the system cannot even load the program.
    least = next(n for n in range(16_000, 1 << 20, 2000) if limited(n, "--version").returncode == 0)
    for kilobytes in range(least, 1 << 22, step_kb):
        result = limited(kilobytes, *arguments)
        assert list(output.parent.iterdir()) == [output]
        if result.returncode == 0:
            break
        assert result.returncode == 1, (kilobytes, result.stderr)
        assert re.search("memory|cannot start .*thread", result.stderr), (kilobytes, result.stderr)
        assert output.read_bytes() == b"old"
    assert kilobytes > least
    assert output.read_bytes() == expected
