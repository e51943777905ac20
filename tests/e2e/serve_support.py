"""What the tests of `linnet serve` share. Each talks only to a server that it started."""

import contextlib
import functools
import http.client
import json
import socket
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from bench import serving
from speech_support import make_voice

TEXT = "The ferry left at dawn. By noon the wind had turned."
# More audio than any buffer holds, so that its reply cannot end unless it is read.
LONG_TEXT = "All work and no play makes for a dull day. " * 1100
SPEECH = "/v1/audio/speech"
SLOWLY = {"speed": 0.25, "response_format": "pcm"}

_folder = tempfile.TemporaryDirectory()


@functools.cache
def voice(name="tiny"):
    """`tiny` has speakers and an odd rate. `klein` is German, with another rate and one speaker."""
    german = {
        "audio": {"sample_rate": 22050},
        "espeak": {"voice": "de"},
        "language": {"code": "de_DE"},
        "num_speakers": 1,
        "speaker_id_map": {},
    }
    model = make_voice(Path(_folder.name) / name, **(german if name == "klein" else {}))
    Path(f"{model}.json").rename(model.with_name(f"{name}.onnx.json"))
    return model.rename(model.with_name(f"{name}.onnx"))


def start(*flags, **options):
    return serving.linnet_server("--voice", voice(), "--voice", voice("klein"), *flags, **options)


@functools.cache
def spoken(text=TEXT, *flags, name="tiny"):
    return serving.spoken(text, "--voice", voice(name), *flags)


def ask(server, method, path, body=None, headers=None):
    with server.http() as connection:
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, data, headers or {})
        return _read(connection.getresponse())


def _read(reply):
    data = reply.read()
    is_json = reply.headers["Content-Type"] == "application/json" and data
    value = json.loads(data) if is_json else None
    return SimpleNamespace(status=reply.status, headers=reply.headers, data=data, json=value)


def refusal(reply):
    """The status and the code of an error, which must have OpenAI's shape."""
    assert set(reply.json["error"]) == {"message", "type", "param", "code"}
    return reply.status, reply.json["error"]["code"]


def connect(server, first_bytes=b""):
    connection = socket.create_connection(server.address, serving.PATIENCE_SECONDS)
    connection.sendall(first_bytes)
    return connection


def reply_on(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return _read(reply)


@contextlib.contextmanager
def unread_reply(server, text=LONG_TEXT):
    """A reply that has begun, on a connection that takes little of it unasked."""
    with server.http() as connection:
        connection.connect()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        connection.request("POST", SPEECH, json.dumps({"input": text, **SLOWLY}))
        with connection.getresponse() as reply:
            assert reply.status == 200
            yield reply


def until(condition):
    limit = time.monotonic() + serving.PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.01)


def until_metric(server, name, value):
    until(lambda: server.metrics()[f"linnet_{name}"] == value)


def in_hand(server):
    metrics = server.metrics()
    return sum(metrics[f"linnet_requests_{state}"] for state in ("active", "queued", "stalled"))
