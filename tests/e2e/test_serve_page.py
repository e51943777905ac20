"""The server's page, in headless Chromium."""

import pytest

import duet
from bench.browser import chromium
from serve_support import LONG_TEXT, spoken, start, until, until_metric
from speech_support import RATE

pytestmark = pytest.mark.full

RECORD_LIGHTS = """
window.lit = [];
new MutationObserver((changes) => {
  for (const { target, oldValue } of changes) if (!oldValue) lit.push(target.textContent);
}).observe(reading, { subtree: true, attributeFilter: ["aria-current"], attributeOldValue: true });
"""


RECORD_REQUESTS = """
const send = fetch;
window.fetch = (path, options) => {
  const { body } = options;
  window.sent = body instanceof FormData ? Object.fromEntries(body) : JSON.parse(body);
  return send(path, options);
};
"""
HOME, END = "\ue011", "\ue010"  # keys


def await_status(browser, beginning, line="#status"):
    until(lambda: not browser.text_of(line).startswith(("Waiting", "Speaking", "Singing")))
    assert browser.text_of(line).startswith(beginning)


def sing(browser, beginning):
    browser.act("#sing", "click")
    await_status(browser, beginning, "#song-status")


def speak(browser, text):
    browser.run("document.getElementById('text').value = arguments[0]", text)
    browser.act("#speak", "click")


def open_page(browser, server):
    browser.visit(server.url)
    until(lambda: browser.text_of("#voice") or browser.text_of("#status"))


@pytest.fixture(scope="module")
def browser():
    with chromium("--disable-gpu") as opened:
        yield opened


def test_words_light_up_in_order_and_text_stays_text(browser, tmp_path):
    text = "🙂 The café costs $42. Use <img src=x> & go."
    with start() as server:
        open_page(browser, server)
        browser.run(RECORD_LIGHTS)
        browser.act("#speaker option[value=anna]", "click")
        browser.act("#speed", "value", text=HOME)
        speak(browser, text)
        seconds = len(spoken(text, "--speaker", "anna", "--speed", 0.5)) / RATE
        await_status(browser, f"Finished: {seconds:.1f} seconds")
    browser.screenshot(tmp_path / "page.png")
    lit = browser.run("return lit")
    assert lit[:5] + lit[-1:] == ["The", "café", "costs", "$42", "Use", "go"]
    assert browser.text_of("#reading") == text
    assert browser.run("return reading.querySelectorAll(':not(span), [aria-current]').length") == 0
    assert browser.call("/se/log", type="browser") == []


def test_it_plays_while_the_reply_streams_and_stop_cancels_it(browser):
    with start() as server:
        open_page(browser, server)
        browser.act("#speed", "value", text=HOME)
        speak(browser, LONG_TEXT)
        until(lambda: browser.run("return reading.querySelectorAll('.said').length") > 2)
        browser.act("#stop", "click")
        await_status(browser, "Stopped.")
        until_metric(server, "requests_cancelled_total", 1)
        speak(browser, "...")
        await_status(browser, "There is nothing to speak")


def test_it_sends_what_the_sliders_show(browser):
    with start() as server:
        open_page(browser, server)
        browser.run(RECORD_REQUESTS)
        for slider, key in [
            ("pitch", END),
            ("formant", HOME),
            ("transpose", END),
            ("vibrato", END),
        ]:
            browser.act(f"#{slider}", "value", text=key)
        assert browser.text_of("#pitch-shown") == "+12 semitones"
        speak(browser, "Hello.")
        await_status(browser, "Finished")
        assert browser.run("return [sent.pitch, sent.formant]") == [12, -6]
        sing(browser, "Finished: 8.2 seconds of song.")
        shown = browser.run("return [sent.transpose, sent.vibrato, sent.formant]")
        assert shown == ["12", "100", "-6"]


def test_it_sings_a_file_and_shows_errors_as_text(browser, tmp_path):
    (tmp_path / "broken.mid").write_bytes(b"MThd")
    with start() as server:
        open_page(browser, server)
        browser.act("#score", "value", text=str(duet.FILE))
        sing(browser, "Finished: 1.0 seconds")
        browser.act("#score", "value", text=str(tmp_path / "broken.mid"))
        sing(browser, "The file")
        browser.act("#remove-score", "click")
        browser.act("#notes", "value", text=" <b>")
        sing(browser, "")
        assert "<b>" in browser.text_of("#song-status.error")


def test_speaking_stops_a_song(browser):
    with start() as server:
        open_page(browser, server)
        browser.act("#sing", "click")
        until(lambda: browser.text_of("#song-status") == "Singing…")
        speak(browser, "Hello.")
        await_status(browser, "Finished")
        assert browser.text_of("#song-status") == "Stopped."
        assert browser.run("return document.querySelectorAll('button:disabled').length") == 2


def test_it_asks_for_the_api_key(browser):
    with start("--api-key", "sesame") as server:
        open_page(browser, server)
        assert browser.text_of("#status") == "This server needs its API key."
        browser.act("#key", "value", text="sesame\n")
        until(lambda: browser.text_of("#voice") == "tinyklein")
        speak(browser, "Hello.")
        await_status(browser, "Finished")
