"""The server under bad requests, overload, departures and signals, and who may use it."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

import support
import tiny_kokoro
from bench import serving
from serve_support import (
    LONG_TEXT,
    SPEECH,
    TEXT,
    ask,
    connect,
    in_hand,
    refusal,
    reply_on,
    spoken,
    start,
    unread_reply,
    until,
    until_metric,
    voice,
)
from speech_support import RATE, error_of, make_voice

POST = b"POST /synthesize HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
BODY = json.dumps({"text": TEXT}).encode()
WHOLE = POST + b"Content-Length: %d\r\n\r\n" % len(BODY) + BODY


@pytest.fixture(scope="module")
def server():
    allowed = ["--allow-origin", "https://app.example/", "--allow-host", "tts.example:8443"]
    with start(*allowed) as running:
        yield running


def is_the_text(reply):
    return reply.status == 200 and serving.is_same_sound(
        serving.samples_of_wav(reply.data), spoken()
    )


def helpers_of(server):
    """The phoneme helpers that it started."""
    lists = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    return [int(child) for file in lists for child in file.read_text().split()]


@contextlib.contextmanager
def frozen_helpers(server):
    """Meanwhile, a request that has begun stays active."""
    helpers = helpers_of(server)
    assert helpers
    try:
        for helper in helpers:
            os.kill(helper, signal.SIGSTOP)
        yield
    finally:
        for helper in helpers:
            os.kill(helper, signal.SIGCONT)


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        # None of these bodies is ever sent.
        (POST + b"Content-Length: 1048577\r\n\r\n", 413),
        (POST + b"Content-Length: 99999999999\r\nExpect: 100-continue\r\n\r\n", 413),
        (CHUNKED + b"100001\r\n", 413),
        pytest.param(CHUNKED + (b"8000\r\n" + b" " * 0x8000 + b"\r\n") * 33, 413, id="chunks"),
        pytest.param(POST + b"Cookie: " + b"x" * 70_000, 431, id="header"),
        pytest.param(POST + b"A: b\r\n" * 20_000 + b"\r\n", 431, id="headers"),
        pytest.param(CHUNKED + b"1;" + b"x" * 70_000, 431, id="extension"),
        (POST + b"Content-Length: -1\r\n\r\n", 400),
        (POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 400),
        (POST + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
        (POST + b"Transfer-Encoding: gzip\r\n\r\n", 501),
        (CHUNKED + b"zz\r\n", 400),
        (b"\x16\x03\x01\x02\x00\r\n\r\n", 400),
        (b'{"type": "describe"}\n', 400),
    ],
)
def test_bad_http_is_refused_at_once(server, request_bytes, status):
    with connect(server, request_bytes) as connection:
        reply = reply_on(connection)
        assert refusal(reply)[0] == status
        assert reply.headers["Connection"] == "close"
        assert connection.recv(1) == b""


def test_a_client_that_sends_all_before_it_reads_gets_its_413(server):
    assert refusal(ask(server, "POST", SPEECH, b" " * (8 << 20))) == (413, "request_too_large")


def test_keep_alive_continue_and_chunks(server):
    with connect(server, WHOLE) as connection:
        assert is_the_text(reply_on(connection))
        connection.sendall(POST + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(BODY))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(BODY)
        assert is_the_text(reply_on(connection))
        connection.sendall(CHUNKED + b"".join(b"1\r\n%c\r\n" % c for c in BODY) + b"0\r\n\r\n")
        assert is_the_text(reply_on(connection))


def test_http_1_0_gets_no_chunks(server):
    body = json.dumps({"input": TEXT, "response_format": "wav"})
    head = f"POST {SPEECH} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
    with connect(server, (head + body).encode()) as connection:
        reply = reply_on(connection)
    assert "Transfer-Encoding" not in reply.headers
    assert is_the_text(reply)


def test_routes_and_methods(server):
    assert refusal(ask(server, "GET", "/%2e%2e/nothing%0d%0a")) == (404, "not_found")
    wrong = ask(server, "GET", SPEECH)
    assert (wrong.status, wrong.headers["Allow"]) == (405, "POST")
    head = ask(server, "HEAD", "/health")
    assert (head.status, head.data) == (200, b"")
    page = ask(server, "GET", "/")
    assert page.data == (support.ROOT / "apps/server/page/page.html").read_bytes()
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert not any("nothing" in name for name in server.metrics())


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:5000", "Origin": "http://localhost:5000"}, 200),
        ({"Host": "[::1]:5000"}, 200),
        ({"Host": "TTS.example"}, 200),
        ({"Host": "rebound.example:5000", "Origin": "http://rebound.example:5000"}, 403),
        ({"Host": "localhost:5000", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "audio"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Referer": "https://app.example/a"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Referer": "https://app.example.test/"}, 403),
    ],
)
def test_pages_from_elsewhere(server, headers, status):
    reply = ask(server, "GET", "/info", headers=headers)
    assert reply.status == status
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_an_allowed_origin(server):
    origin = {"Origin": "https://app.example"}
    asking = origin | {"Access-Control-Request-Headers": "authorization"}
    preflight = ask(server, "OPTIONS", SPEECH, headers=asking)
    assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (
        204,
        "authorization",
    )
    for reply in (preflight, ask(server, "POST", SPEECH, {}, origin)):
        assert reply.headers["Access-Control-Allow-Origin"] == origin["Origin"]


@pytest.mark.parametrize("source", ["flag", "file", "environment"])
def test_api_key(tmp_path, source):
    (tmp_path / "key").write_text("sesame\r\n")
    flags = {"flag": ["--api-key", "sesame"], "file": ["--api-key-file", tmp_path / "key"]}
    env = {**os.environ, "LINNET_API_KEY": "sesame" if source == "environment" else "unused"}
    with start(*flags.get(source, []), env=env) as server:
        for guess in ["", "Bearer ", "Bearer sesam", "Bearer sesamesesame", "Basic sesame"]:
            reply = ask(server, "POST", "/", BODY, {"Authorization": guess})
            assert refusal(reply) == (401, "invalid_api_key")
        assert is_the_text(ask(server, "POST", "/", BODY, {"Authorization": "bearer sesame"}))
        for path in ["/?text=Hello", "/metrics", "/voices", "/v1/models"]:
            assert ask(server, "GET", path).status == 401
        for path in ["/", "/page.js", "/health"]:
            assert ask(server, "GET", path).status == 200


def test_what_stops_it_from_starting(server, tmp_path):
    def error(*flags, **options):
        return error_of("serve", "--voice", voice(), *flags, **options)

    port = server.address[1]
    assert f"port {port} of 127.0.0.1: Address already in use" in error("--port", port)
    assert "--port" in error("--port", 65536, status=2)
    assert "one site" in error("--port", 0, "--allow-origin", "app.example", status=2)
    assert "one name" in error("--port", 0, "--allow-host", "https://tts.example", status=2)
    assert "two voices would be called tiny" in error("--port", 0, "--voice", voice())
    assert "LINNET_API_KEY must hold" in error("--port", 0, env={"LINNET_API_KEY": ""})
    assert "No such file" in error("--port", 0, "--api-key-file", tmp_path / "key")
    assert "espeak" in error("--port", 0, env={"LINNET_ESPEAK": tmp_path / "espeak"})


def test_its_flags_and_its_log(tmp_path):
    (tmp_path / "lexicon.txt").write_text("ferry\tboat\n")
    flags = ("--speaker", "anna", "--speed", 2, "--lexicon", tmp_path / "lexicon.txt")
    with (tmp_path / "log").open("wb") as log, start(*flags, "--log-requests", log=log) as server:
        assert server.address[0] == "127.0.0.1"
        reply = ask(server, "GET", "/?text=The+ferry+left.")
        expected = spoken("The boat left.", *flags[:4])
        assert serving.is_same_sound(serving.samples_of_wav(reply.data), expected)
        server.process.terminate()
        assert server.process.wait() == 0
    [line] = (tmp_path / "log").read_text().splitlines()
    assert line.startswith("linnet: / 200 in ")


def test_the_queue_and_overload():
    with start("--max-active", 1, "--max-queue", 2) as server, contextlib.ExitStack() as stack:
        with frozen_helpers(server):
            first, leaving, last = (stack.enter_context(connect(server)) for _ in range(3))
            for count, connection in enumerate([first, leaving, last], 1):
                connection.sendall(WHOLE)
                until(lambda count=count: in_hand(server) == count)
            assert server.metrics()["linnet_requests_queued"] == 2
            refused = ask(server, "POST", SPEECH, {"input": TEXT})
            assert (refusal(refused), refused.headers["Retry-After"]) == ((429, "overloaded"), "1")
            with server.wyoming() as client:
                client.send("synthesize", text=TEXT)
                assert client.read().data["code"] == "overloaded"
            assert ask(server, "GET", "/health").status == 200
            leaving.close()
            until_metric(server, "requests_cancelled_total", 1)
        assert is_the_text(reply_on(first))
        assert is_the_text(reply_on(last))

        until_metric(server, "requests_total /synthesize 200", 2)
        metrics = server.metrics()
        assert metrics["linnet_audio_seconds_total"] == pytest.approx(2 * len(spoken()) / RATE)
        assert metrics["linnet_text_characters_total"] == 2 * len(TEXT)
        assert metrics["linnet_first_audio_seconds_bucket +Inf"] == 2
        assert metrics[f"linnet_requests_total {SPEECH} 429"] == 1
        assert metrics["process_resident_memory_bytes"] > 1 << 20


def test_leaving_cancels_the_work():
    with start() as server:
        with unread_reply(server) as reply:
            reply.read(100)
        until_metric(server, "requests_cancelled_total", 1)
        with server.wyoming() as client:
            client.send("synthesize", text=LONG_TEXT)
            client.read_through("audio-chunk")
        until_metric(server, "requests_cancelled_total", 2)
        # Nothing is sent to this one, so no failed write can show that it has left.
        with server.http() as connection:
            connection.request("POST", "/", json.dumps({"text": LONG_TEXT, "length_scale": 4}))
            until(lambda: in_hand(server) == 1)
        until_metric(server, "requests_cancelled_total", 3)
        assert in_hand(server) == 0
        sentence_seconds = len(spoken(LONG_TEXT[:42])) / RATE
        assert server.metrics()["linnet_audio_seconds_total"] < 1100 * sentence_seconds


def test_slow_clients_keep_nobody_waiting():
    with start("--max-active", 1) as server, unread_reply(server), server.wyoming() as client:
        client.send("synthesize-start")
        client.send("synthesize-chunk", text="Let me think")
        assert client.read().type == "audio-start"
        assert is_the_text(ask(server, "POST", "/", BODY))
        assert server.metrics()["linnet_requests_stalled"] == 2


@pytest.mark.parametrize(("flags", "stalled"), [([], 2), (["--max-stalled", 2], 3)])
def test_few_slow_clients_hold_kokoros_memory(tmp_path, flags, stalled):
    flags = ["--voice", tiny_kokoro.make_folder(tmp_path), "--max-active", 1, *flags]
    with serving.linnet_server(*flags) as server, contextlib.ExitStack() as stack:
        with unread_reply(server):
            for _ in range(stalled - 1):
                stack.enter_context(unread_reply(server))
            until_metric(server, "requests_stalled", stalled)
            waiting = stack.enter_context(connect(server, WHOLE))
            until_metric(server, "requests_queued", 1)
        assert reply_on(waiting).status == 200


def test_whole_replies_share_a_limit(tmp_path):
    model = make_voice(tmp_path, audio={"sample_rate": 384_000})
    body = json.dumps({"text": "<speak>" + 'Wait. <break time="60s"/>' * 6 + "</speak>"})

    @contextlib.contextmanager
    def unread(server):
        with server.http() as connection:
            connection.request("POST", "/", body)
            with connection.getresponse() as reply:
                yield reply

    with serving.linnet_server("--voice", model) as server:
        with unread(server) as first:
            assert 256 << 20 < first.length < 512 << 20
            assert refusal(ask(server, "POST", "/", body)) == (429, "overloaded")
        until_metric(server, "requests_cancelled_total", 1)
        with unread(server) as again:
            assert again.status == 200


def test_slow_clients_are_dropped_in_time():
    with start("--timeout", 1) as server, unread_reply(server) as reply:
        with connect(server) as idle, connect(server, POST) as slow, server.wyoming() as client:
            client.socket.sendall(b'{"type": ')
            assert idle.recv(1) == b""
            assert refusal(reply_on(slow)) == (408, "timeout")
            assert client.read().data["code"] == "timeout"
        until_metric(server, "requests_cancelled_total", 1)
        with pytest.raises((ConnectionError, http.client.IncompleteRead)):
            reply.read()


def test_too_many_connections():
    with start("--max-connections", 1) as server:
        with unread_reply(server):
            assert refusal(ask(server, "POST", "/", BODY)) == (429, "overloaded")
            assert ask(server, "GET", "/health").status == 200
        until(lambda: ask(server, "GET", "/info").status == 200)
        until_metric(server, "connections", 1)
        with connect(server) as idle:
            until(lambda: ask(server, "GET", "/info").status == 200)
            assert idle.recv(1) == b""


def test_a_late_failure_does_not_look_like_the_end(tmp_path):
    helper = tmp_path / "espeak"
    helper.symlink_to(support.LINNET.with_name("linnet-espeak"))
    env = {**os.environ, "LINNET_ESPEAK": str(helper)}
    with start(env=env, log=subprocess.DEVNULL) as server, unread_reply(server) as reply:
        helper.unlink()
        for process in helpers_of(server):
            os.kill(process, signal.SIGKILL)
        with pytest.raises(http.client.IncompleteRead):
            reply.read()
        early = ask(server, "POST", SPEECH, {"input": TEXT})
        assert refusal(early) == (500, "server_error")
        assert str(tmp_path).encode() not in early.data
        with server.wyoming() as client:
            piece = b'{"type": "synthesize-chunk", "data": {"text": "Go on. "}}\n'
            client.socket.sendall(b'{"type": "synthesize-start"}\n' + piece * 5000)
            error = client.read_through("error")[-1].data
            assert error["code"] == "server_error"
            assert str(tmp_path) not in error["text"]
        helper.symlink_to(support.LINNET.with_name("linnet-espeak"))
        assert is_the_text(ask(server, "POST", "/", BODY))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains(number):
    with start("--max-active", 1) as server, contextlib.ExitStack() as stack:
        idle = stack.enter_context(connect(server))
        client = stack.enter_context(server.wyoming())
        client.send("synthesize-start")
        client.send("synthesize-chunk", text=TEXT[:6])
        assert client.read().type == "audio-start"
        with frozen_helpers(server):
            requests = [stack.enter_context(connect(server, WHOLE)) for _ in range(2)]
            until(lambda: in_hand(server) == 3)
            server.process.send_signal(number)
            assert idle.recv(1) == b""
            assert not is_listening(server)
        client.send("synthesize-chunk", text=TEXT[6:])
        client.send("synthesize-stop")
        events = client.read_through("synthesize-stopped")
        assert np.array_equal(serving.samples_of_events(events), spoken())
        assert all(is_the_text(reply_on(connection)) for connection in requests)
        stack.close()
        assert server.process.wait() == 0


def is_listening(server):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return any(row[1].endswith(f":{server.address[1]:04X}") and row[3] == "0A" for row in rows)


@pytest.mark.parametrize(("limit", "signals"), [(0.1, 1), (3600, 2)])
def test_draining_has_a_limit(limit, signals):
    with start("--drain-timeout", limit) as server, unread_reply(server) as reply:
        for _ in range(signals):
            server.process.terminate()
            until(lambda: not is_listening(server))
        assert server.process.wait(serving.PATIENCE_SECONDS) == 0
        with pytest.raises((ConnectionError, http.client.IncompleteRead)):
            reply.read()


def test_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        assert "cannot listen" in error_of("serve", "--host", "::1", "--port", 0)
        return
    with start("--host", "::1") as server:
        assert server.url.startswith("http://[::1]:")
        assert is_the_text(ask(server, "POST", "/", BODY))


def soak(model, texts, seconds):
    expected = {text: serving.spoken(text, "--voice", model) for text in serving.sentences(texts)}
    with serving.linnet_server("--voice", model) as server:
        result = serving.soak(server, expected, 16, seconds)
        assert result.problems == []
        assert result.right > result.left > 0
        until(lambda: in_hand(server) == 0)
        until_metric(server, "connections", 1)
    return result


def test_a_short_soak():
    soak(voice(), 8, 2)


@pytest.mark.full
def test_two_minutes_of_sixteen_clients():
    result = soak(support.voice_path(support.DEFAULT_VOICE), 16, 120)
    assert result.is_flat(), result.resident_mb
