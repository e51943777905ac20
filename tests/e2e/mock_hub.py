"""A hub on loopback that answers as huggingface.co does, and misbehaves on request."""

import contextlib
import hashlib
import json
import socket
import ssl
import threading
import urllib.parse
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROXY_VARIABLES = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"]
HUB_VARIABLES = [
    "HF_HUB_CACHE",
    "HUGGINGFACE_HUB_CACHE",
    "HF_HUB_OFFLINE",
    "TRANSFORMERS_OFFLINE",
    "HF_TOKEN",
    "HUGGING_FACE_HUB_TOKEN",
    "HF_TOKEN_PATH",
    "HF_HUB_DISABLE_IMPLICIT_TOKEN",
    "HF_HUB_DISABLE_PROGRESS_BARS",
    "HF_HUB_DISABLE_SYMLINKS",
]


@dataclass
class Request:
    method: str
    path: str
    range: str | None
    authorization: str | None


def is_large(path):
    return path.endswith((".onnx", "data"))


def etag_of(path, content):
    if is_large(path):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def closed_port_url():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server.hub
        path = urllib.parse.unquote(urllib.parse.urlsplit(self.path).path)  # a proxy gets a URL
        headers = self.headers
        hub.requests.append(Request(self.command, path, headers["Range"], headers["Authorization"]))
        with contextlib.suppress(ConnectionError):
            self.route(hub, path.split("/")[1:])

    do_HEAD = do_GET  # noqa: N815

    def route(self, hub, parts):
        if hub.status:
            return self.reply(hub.status)
        if parts[:2] == ["api", "models"]:
            files = hub.files.get("/".join(parts[2:4]))
            listing = {"sha": hub.commit, "siblings": [{"rfilename": f} for f in files or []]}
            return self.reply(200 if files else 401, json.dumps(listing).encode())
        place = parts.pop(0) if parts[0] in ("store", "moved") else None
        path = "/".join(parts[4:])
        content = hub.files.get("/".join(parts[:2]), {}).get(path)
        if content is None:
            return self.reply(404)
        if place == "store":
            fault = hub.faults.pop(0) if hub.faults and self.command == "GET" else Handler.content
            return fault(self, content)

        headers = {"X-Repo-Commit": hub.commit, "X-Linked-Etag": f'"{etag_of(path, content)}"'}
        if place == "moved":
            return self.reply(200, content, {**headers, "ETag": headers["X-Linked-Etag"]})
        quoted = urllib.parse.quote("/".join(parts))
        if not is_large(path):
            return self.reply(307, b"moved", {**headers, "Location": f"/moved/{quoted}"})
        headers |= {"X-Linked-Size": len(content), "Location": f"{hub.store_url}/store/{quoted}"}
        return self.reply(302, b"found", headers | hub.overrides)

    def reply(self, status, body=b"", headers=None, stop_after=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:stop_after])

    def content(self, content, stop_after=None):
        headers = {"ETag": '"the-store-has-its-own"'}
        start = int((self.headers["Range"] or "bytes=0-")[6:-1])
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self.reply(206 if start else 200, content[start:], headers, stop_after)


def drop_after(count):
    return lambda handler, content: handler.content(content, count)


def stall_after(count):
    """Sends `count` bytes, sets the hub's `stalled`, and sends the rest once it has `released`."""

    def fault(handler, content):
        handler.content(content, count)
        handler.server.hub.stalled.set()
        handler.server.hub.released.wait()
        handler.wfile.write(content[count:])

    return fault


def answer(status, headers=None):
    return lambda handler, _: handler.reply(status, b"<html>an error page</html>", headers)


def send_whole(change=bytes):
    """Ignores any range."""
    return lambda handler, content: handler.reply(200, change(content))


class MockHub:
    """Large files redirect to a store with another origin, where `faults` apply, one a request."""

    def __init__(self, home):
        self.files = {}  # by repository, then path
        self.commit = "1" * 40
        self.requests = []
        self.faults = []
        self.overrides = {}  # of a large file's headers
        self.status = None  # the answer to everything
        self.stalled = threading.Event()
        self.released = threading.Event()
        self.servers = []
        self.url, self.store_url = (
            f"http://{self.serve(ThreadingHTTPServer(('127.0.0.1', 0), Handler))}" for _ in range(2)
        )
        self.cache = home / "hub"
        unset = HUB_VARIABLES + PROXY_VARIABLES + [name.upper() for name in PROXY_VARIABLES]
        self.env = dict.fromkeys(unset) | {"HF_HOME": home, "HF_ENDPOINT": self.url}

    def encrypt(self, certificate, key):
        """Puts the hub, but not its store, behind TLS."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        self.url = self.env["HF_ENDPOINT"] = f"https://{self.serve(server)}"

    def serve(self, server):
        server.hub = self
        self.servers.append(server)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"127.0.0.1:{server.server_port}"

    def close(self):
        self.released.set()
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def downloads(self):
        return [r for r in self.requests if r.method == "GET" and r.path.startswith("/store/")]

    def snapshot(self, repository):
        return self.cache / f"models--{repository.replace('/', '--')}" / "snapshots" / self.commit
