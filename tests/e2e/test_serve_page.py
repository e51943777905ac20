"""The server's page, in headless Chromium."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess

import pytest

from bench.serving import PATIENCE_SECONDS
from serve_support import LONG_TEXT, spoken, start, until, until_metric
from speech_support import RATE

pytestmark = pytest.mark.full

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --no-proxy-server --mute-audio --window-size=1000,800"""

RECORD_LIGHTS = """
window.lit = [];
new MutationObserver((changes) => {
  for (const { target, oldValue } of changes) if (!oldValue) lit.push(target.textContent);
}).observe(reading, { subtree: true, attributeFilter: ["aria-current"], attributeOldValue: true });
"""


class Browser:
    """The little of WebDriver that these tests need."""

    def __init__(self, port, profile):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
        self.session = "/session"
        flags = [*FLAGS.split(), f"--user-data-dir={profile}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        options = {
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "WARNING"},
        }
        self.session += "/" + self.call("", capabilities={"alwaysMatch": options})["sessionId"]

    def call(self, path, method="POST", **body):
        self.connection.request(
            method, self.session + path, json.dumps(body) if method == "POST" else None
        )
        reply = self.connection.getresponse()
        value = json.load(reply)["value"]
        assert reply.status == 200, value
        return value

    def run(self, script, *arguments):
        return self.call("/execute/sync", script=script, args=arguments)

    def act(self, selector, action, **body):
        [found] = self.call("/element", using="css selector", value=selector).values()
        self.call(f"/element/{found}/{action}", **body)

    def text_of(self, selector):
        return self.run("return document.querySelector(arguments[0]).textContent", selector)

    def await_status(self, start):
        until(lambda: not self.text_of("#status").startswith(("Waiting", "Speaking")))
        assert self.text_of("#status").startswith(start)

    def speak(self, text):
        self.run("document.getElementById('text').value = arguments[0]", text)
        self.act("#speak", "click")

    def open(self, server):
        self.call("/url", url=server.url)
        until(lambda: self.text_of("#voice") or self.text_of("#status"))

    def screenshot(self):
        return base64.b64decode(self.call("/screenshot", "GET"))

    def close(self):
        self.call("", "DELETE")
        self.connection.close()


@contextlib.contextmanager
def chromium(profile):
    with subprocess.Popen(
        ["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True
    ) as driver:
        try:
            lines = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            port = int(next(filter(None, lines))[1])
            with contextlib.closing(Browser(port, profile)) as opened:
                yield opened
        finally:
            driver.terminate()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def test_words_light_up_in_order_and_text_stays_text(browser, tmp_path):
    text = "🙂 The café costs $42. Use <img src=x> & go."
    with start() as server:
        browser.open(server)
        browser.run(RECORD_LIGHTS)
        browser.act("#speaker option[value=anna]", "click")
        browser.act("#speed", "value", text="\ue011")  # the Home key
        browser.speak(text)
        seconds = len(spoken(text, "--speaker", "anna", "--speed", 0.5)) / RATE
        browser.await_status(f"Finished: {seconds:.1f} seconds")
    (tmp_path / "page.png").write_bytes(browser.screenshot())
    lit = browser.run("return lit")
    assert lit[:5] + lit[-1:] == ["The", "café", "costs", "$42", "Use", "go"]
    assert browser.text_of("#reading") == text
    assert browser.run("return reading.querySelectorAll(':not(span), [aria-current]').length") == 0
    assert browser.call("/se/log", type="browser") == []


def test_it_plays_while_the_reply_streams_and_stop_cancels_it(browser):
    with start() as server:
        browser.open(server)
        browser.act("#speed", "value", text="\ue011")
        browser.speak(LONG_TEXT)
        until(lambda: browser.run("return reading.querySelectorAll('.said').length") > 2)
        browser.act("#stop", "click")
        browser.await_status("Stopped.")
        until_metric(server, "requests_cancelled_total", 1)
        browser.speak("...")
        browser.await_status("There is nothing to speak")


def test_it_asks_for_the_api_key(browser):
    with start("--api-key", "sesame") as server:
        browser.open(server)
        assert browser.text_of("#status") == "This server needs its API key."
        browser.act("#key", "value", text="sesame\n")
        until(lambda: browser.text_of("#voice") == "tinyklein")
        browser.speak("Hello.")
        browser.await_status("Finished")
