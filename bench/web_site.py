"""A page on loopback with the JavaScript package, for the tests and the benchmark."""

import contextlib
import mimetypes
import shutil
import tempfile
import threading
import urllib.parse
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.browser import Browser

PACKAGE = Path(__file__).resolve().parent.parent / "bindings" / "js"

# Arrays travel as files, since WebDriver's JSON is slow.
HELPERS = """
window.linnet = await import(values[0] + "index.js");
const arrays = { float32: Float32Array, int64: BigInt64Array, int32: Int32Array };
window.fetchTensors = async (posted) => {
  const tensors = {};
  for (const [name, { url, dtype, shape }] of Object.entries(posted)) {
    const bytes = await (await fetch(url)).arrayBuffer();
    tensors[name] = { dtype, shape, data: new arrays[dtype](bytes) };
  }
  return tensors;
};
window.upload = async ({ data, shape = [data.length], dtype = "float32" }) => {
  const url = `/uploads/${crypto.randomUUID()}`;
  await fetch(url, { method: "PUT", body: data.slice() });
  return { url, dtype, shape };
};
"""


class Site(ThreadingHTTPServer):
    """Serves files and folders by their routes. A path may end a route, or go on inside it."""

    def __init__(self, folder: Path, *, is_isolated: bool) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        (folder / "index.html").write_text('<!doctype html><link rel="icon" href="data:,">')
        self.folder = folder
        self.is_isolated = is_isolated
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[str] = []
        self.uploads: dict[str, bytes] = {}
        self.routes = {
            "/index.html": folder / "index.html",
            "/linnet": PACKAGE / "dist",
            "/espeak": PACKAGE / "espeak" / "dist",
        }

    def find(self, path: str) -> Path | None:
        for route, place in reversed(self.routes.items()):
            if ".." not in path and (path + "/").startswith(route + "/"):
                file = place / path[len(route) + 1 :]
                return file if file.is_file() else None
        return None

    def add(self, path: Path) -> str:
        """The URL of a folder, or of a file with all that lies beside it."""
        route = f"/files/{len(self.routes)}"
        self.routes[route] = path if path.is_dir() else path.parent
        return f"{route}/{'' if path.is_dir() else urllib.parse.quote(path.name)}"

    def post(self, tensors: Mapping[str, NDArray[Any]]) -> dict[str, object]:
        """For the page's fetchTensors."""
        posted: dict[str, object] = {}
        for name, array in tensors.items():
            file = self.folder / f"tensor-{len(self.routes)}"
            file.write_bytes(array.tobytes())
            posted[name] = {"url": self.add(file), "dtype": array.dtype.name, "shape": array.shape}
        return posted

    def receive(self, uploaded: Mapping[str, Any]) -> NDArray[Any]:
        """What the page's upload has given."""
        content = self.uploads.pop(uploaded["url"])
        return np.frombuffer(content, uploaded["dtype"]).reshape(uploaded["shape"])

    def open_in(self, browser: Browser, package: str = "/linnet/") -> None:
        browser.visit(self.url + "/index.html")
        browser.wait_for(HELPERS, package)


class _Handler(BaseHTTPRequestHandler):
    server: Site

    def log_message(self, *_: object) -> None:
        pass

    def start(self, status: int, length: int = 0, kind: str | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.send_header("Content-Type", kind or "application/octet-stream")
        self.send_header("Access-Control-Allow-Origin", "*")
        if self.server.is_isolated:
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        self.end_headers()

    def do_GET(self) -> None:
        path = urllib.parse.unquote(self.path.split("?")[0])
        self.server.requests.append(path)
        file = self.server.find(path)
        if file is None:
            self.start(HTTPStatus.NOT_FOUND)
            return
        with contextlib.suppress(ConnectionError), file.open("rb") as content:
            self.start(HTTPStatus.OK, file.stat().st_size, mimetypes.guess_type(file)[0])
            shutil.copyfileobj(content, self.wfile)

    def do_PUT(self) -> None:
        self.server.uploads[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.start(HTTPStatus.OK)


@contextlib.contextmanager
def serving(*, is_isolated: bool = True) -> Iterator[Site]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(Path(folder), is_isolated=is_isolated) as site,
    ):
        threading.Thread(target=site.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
