"""The demo page with its real models, from the keyboard. Screenshots go in pytest's folder."""

import base64
import os
import subprocess
import time

import numpy as np
import pytest

import pages
import support
from bench import photographs, voices, web_site
from bench.browser import PATIENCE_SECONDS, chromium
from speech_support import read_wav

pytestmark = pytest.mark.full

TAB, ENTER, ESCAPE = "\ue004", "\ue007", "\ue00c"
SENTENCE = "The ferry left the harbour at dawn."
BUSY = ("Loading", "Speaking", "Looking", "Writing")


@pytest.fixture(scope="module")
def site():
    with web_site.serving() as hub:
        for name in (pages.DETECTOR, pages.DECODER):
            pages.publish(hub, name, pages.checkpoint(name))
        pages.publish(hub, "rhasspy/piper-voices", voices.voice_path(pages.VOICE).parents[4])
        yield hub


@pytest.fixture(scope="module")
def browser(site):
    command = ["node", web_site.PACKAGE / "demo/dist/serve.js", "--port", "0"]
    env = os.environ | {"HF_ENDPOINT": site.url}
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as server,
        chromium("--disable-gpu") as opened,
    ):
        try:
            opened.visit(server.stdout.readline().strip())
            until(lambda: opened.run("return 'ready' in document.body.dataset"))
            yield opened
        finally:
            server.terminate()


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def press(browser, keys):
    actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
    browser.call("/actions", actions=[{"type": "key", "id": "keys", "actions": actions}])


def outcome(browser, card):
    until(lambda: not (browser.text_of(f"{card} .status") or BUSY[0]).startswith(BUSY))
    return browser.text_of(f"{card} .status")


def test_typing_is_heard(browser, tmp_path):
    browser.act("#speak textarea", "clear")
    browser.act("#speak textarea", "value", text=SENTENCE)
    press(browser, [TAB, TAB, ENTER])
    assert outcome(browser, "#speak").startswith("First sound after")
    assert browser.text_of("#speak summary").startswith("On WebAssembly (relaxed SIMD")
    assert "Not on WebGPU" in browser.text_of("#speak details")

    script = "return new Uint8Array(await (await fetch(sound.href)).arrayBuffer()).toBase64()"
    (tmp_path / "speech.wav").write_bytes(base64.b64decode(browser.wait_for(script)))
    support.linnet("speak", SENTENCE, "--voice", pages.VOICE, "-o", tmp_path / "native.wav")
    heard, native = (read_wav(tmp_path / f"{name}.wav")[0] for name in ("speech", "native"))
    pages.assert_matches(heard / 32767, native / 32767)


def test_a_dropped_photo_gets_the_native_boxes(browser, site):
    browser.act("#see [name=start]", "click")
    assert outcome(browser, "#see") == "Choose a photo first."
    photo = photographs.path_of("skimage/data/coffee.png")
    script = """
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([await (await fetch(values[0])).blob()], "coffee.png"));
    see.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));"""
    browser.wait_for(script, site.url + site.add(photo))
    assert outcome(browser, "#see").startswith("Found")
    shown = browser.run("return [...objects.children].map((item) => item.textContent)")
    [native] = support.linnet_json("detect", pages.checkpoint(pages.DETECTOR), photo)
    assert [caption.rsplit(" ", 1)[0] for caption in shown] == [one["label"] for one in native]
    scores = [int(caption.rsplit(" ", 1)[1][:-1]) / 100 for caption in shown]
    assert np.allclose(scores, [one["score"] for one in native], atol=0.006)


def test_a_story_is_written_and_can_be_stopped(browser):
    browser.act("#write [name=start]", "value", text=ENTER)
    until(lambda: len(browser.text_of("#story")) > 10)
    press(browser, [ESCAPE])
    assert outcome(browser, "#write") == "Stopped."
    press(browser, [ENTER])
    assert outcome(browser, "#write").startswith("First word after")
    assert len(browser.text_of("#story").split()) > 5


def test_a_failure_is_shown_as_text(browser):
    browser.act("#speak [name=model]", "clear")
    browser.act("#speak [name=model]", "value", text=f"/<b>absent.onnx{ENTER}")
    assert outcome(browser, "#speak").endswith(
        "absent.onnx: the server answered that there is no such file."
    )
    assert browser.run("return document.querySelector('b')") is None


@pytest.mark.parametrize("width", [1000, 360])
def test_it_fits_the_screen(browser, width, tmp_path):
    def resize(height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        browser.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=metrics)

    resize(640)
    assert browser.run("return document.documentElement.scrollWidth") <= width
    resize(browser.run("return document.documentElement.scrollHeight"))
    browser.screenshot(tmp_path / "demo.png")
