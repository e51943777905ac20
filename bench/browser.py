"""Headless Chromium, and the little of WebDriver that the tests and benchmarks need."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

FLAGS = """--headless --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --no-proxy-server --mute-audio --window-size=1000,800"""

PATIENCE_SECONDS = 900

AWAIT = """
const [values, done] = arguments;
(async (...values) => {{ {} }})(...values).then(
  (value) => done({{ value }}),
  (error) => done({{ failure: {{ code: error.code ?? error.name, message: error.message }} }}),
);
"""


class ScriptError(Exception):
    """What a page's promise was rejected with."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


class Browser:
    def __init__(self, port: int, flags: Sequence[str]) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
        self.session = "/session"
        options = {
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "WARNING"},
            "timeouts": {"script": 1000 * (PATIENCE_SECONDS - 10)},
        }
        session = self.call("", capabilities={"alwaysMatch": options})
        self.session += "/" + session["sessionId"]
        self.version: str = session["capabilities"]["browserVersion"]

    def call(self, path: str, method: str = "POST", **body: object) -> Any:
        self.connection.request(
            method, self.session + path, json.dumps(body) if method == "POST" else None
        )
        reply = self.connection.getresponse()
        value = json.load(reply)["value"]
        if reply.status != http.HTTPStatus.OK:
            raise RuntimeError(f"WebDriver's {path} failed: {value['message']}")
        return value

    def visit(self, url: str) -> None:
        self.call("/url", url=url)

    def run(self, script: str, *arguments: object) -> Any:
        return self.call("/execute/sync", script=script, args=arguments)

    def wait_for(self, script: str, *values: object) -> Any:
        """Runs the body of an async function, whose arguments are `values`."""
        outcome = self.call("/execute/async", script=AWAIT.format(script), args=[values])
        if "failure" in outcome:
            raise ScriptError(**outcome["failure"])
        return outcome.get("value")

    def act(self, selector: str, action: str, **body: Any) -> None:
        [found] = self.call("/element", using="css selector", value=selector).values()
        self.call(f"/element/{found}/{action}", **body)

    def text_of(self, selector: str) -> str:
        return str(self.run("return document.querySelector(arguments[0]).textContent", selector))

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("/screenshot", "GET")))


@contextlib.contextmanager
def chromium(*flags: str) -> Iterator[Browser]:
    """With a new profile."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver,
    ):
        try:
            matches = (
                re.search(r"successfully on port (\d+)", line) for line in driver.stdout or []
            )
            port = int(next(filter(None, matches))[1])
            own = [f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
            browser = Browser(port, [*FLAGS.split(), *flags, *own])
            try:
                yield browser
            finally:
                browser.call("", "DELETE")
        finally:
            driver.terminate()
