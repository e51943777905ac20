"""Ctrl-C, forks and exits, each in a process of its own."""

import os
import signal
import socket
import textwrap

import onnx
import pytest

import support
from python_support import ENDLESS, parsed, run_python

PREAMBLE = """
import os, signal, sys, threading, time
import numpy as np
import linnet
endless, x = linnet.load(sys.argv[1], threads=2), np.eye(64, dtype=np.float32)
voice = linnet.Voice(sys.argv[2])

def in_child(work):
    # What it gives or raises. The child then exits as usual, destroying all that it inherited.
    sys.stdout.flush()
    if os.fork() == 0:
        signal.alarm(60)
        try:
            print(work())
        except linnet.Error as error:
            print(error)
        sys.exit()
    assert os.wait()[1] == 0
"""


@pytest.fixture
def run(tmp_path):
    onnx.save(parsed(ENDLESS), tmp_path / "endless.onnx")
    arguments = tmp_path / "endless.onnx", support.voice_path(support.DEFAULT_VOICE)

    def run(code):
        return run_python(PREAMBLE + textwrap.dedent(code), *arguments).splitlines()

    return run


def test_ctrl_c_interrupts_long_calls(run):
    printed = run("""
        text = "The ferry left at dawn. " * 100_000
        for work in (
            lambda: endless(x),
            lambda: voice.speak(text),
            lambda: sum(1 for _ in voice.stream(text)),
        ):
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                work()
            except KeyboardInterrupt:
                print(voice.speak("Still here.").duration > 0.3)
    """)
    assert printed == ["True"] * 3


def test_a_handler_runs_during_a_call_and_may_use_linnet(run):
    printed = run("""
        calls = []
        def on_alarm(*_):
            calls.append(voice.speak("Tick."))
            if len(calls) == 2:
                raise TimeoutError
            signal.setitimer(signal.ITIMER_REAL, 0.1)
        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            endless(x)
        except TimeoutError:
            print(len(calls))
    """)
    assert printed == ["2"]


def test_ctrl_c_interrupts_a_stalled_download(tmp_path):
    """The server accepts, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.getsockname()[1]}",
            "HF_HOME": str(tmp_path),
        }
        patience = dict.fromkeys(["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"], "3600")
        code = """
            import os, signal, threading, linnet
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
            linnet.load("owner/name")
        """
        run_python(code, status=-signal.SIGINT, env=os.environ | hub | patience)


def test_a_forked_child_uses_its_parents_objects_and_new_ones(run):
    printed = run("""
        graph = linnet.Graph()
        graph.output("y", graph.input("x", "float32", [64, 64]) @ x)
        model, said = graph.compile(), voice.speak("Hello.")

        def use():
            voices = voice, linnet.Voice(sys.argv[2])
            sounds = [one.speak("Hello.") for one in voices]
            sounds.append(linnet.Audio.join(voice.stream("Hello.")))
            return model(x).sum(), all(np.allclose(one, said, atol=1e-4) for one in sounds)

        model(x)
        in_child(lambda: in_child(use) or use())
        print(use())
    """)
    assert printed == ["(np.float32(64.0), True)"] * 3


def test_a_child_of_a_busy_parent_raises(run):
    printed = run("""
        stream = voice.stream("The ferry left at dawn. " * 1000)
        next(stream)
        in_child(lambda: next(stream))
        stream.close()
        in_child(lambda: voice.speak("Hello.").sample_rate)
        threading.Thread(target=endless, args=[x], daemon=True).start()
        time.sleep(0.5)
        in_child(lambda: voice.speak("Hello."))
    """)
    assert printed[:2] == ["a stream belongs to the process that started it", "22050"]
    assert "forked while a call or a stream" in printed[2]


def test_a_child_refuses_a_gpu_that_its_parent_opened(run):
    before, after = run("""
        assert any(one.name == "vulkan" and one.is_available for one in linnet.devices())
        in_child(lambda: linnet.load(sys.argv[1], device="vulkan").device)
        linnet.load(sys.argv[1], device="vulkan")
        in_child(lambda: linnet.load(sys.argv[1], device="vulkan"))
    """)
    assert before == "vulkan"
    assert "does not survive a fork" in after


@pytest.mark.full
def test_looking_for_a_gpu_leaves_pytorchs_compiler_usable(run):
    printed = run("""
        linnet.get_available_providers()
        linnet.load(sys.argv[1], device="auto")
        import triton
        print("imported")
    """)
    assert printed == ["imported"]


def test_it_exits_while_daemon_threads_compute(run):
    printed = run("""
        def speak():
            while True:
                voice.speak("The ferry left at dawn.")
        for work in (speak, lambda: endless(x), lambda: list(voice.stream("Hello. " * 99999))):
            threading.Thread(target=work, daemon=True).start()
        open_stream = voice.stream(iter(lambda: time.sleep(0.01) or "Hello. ", None))
        next(open_stream)
        print("done")
    """)
    assert printed == ["done"]


def test_importing_needs_only_numpy():
    code = "import sys, linnet; print(*{'asyncio', 'onnx', 'ray', 'torch'} & sys.modules.keys())"
    assert run_python(code).strip() == ""
