"""The server's songs, and the pitch and formant of its speech."""

import base64
import json
import socket

import numpy as np
import pytest

import duet
from duet import LYRICS, NOTES, assert_sounds_like, printed
from serve_support import SPEECH, ask, in_hand, refusal, start, until, until_metric, voice
from speech_support import RATE

SONG = "/v1/audio/song"
LINE = {"lyrics": LYRICS, "notes": NOTES, "response_format": "wav"}
SCORE = duet.FILE.read_bytes()
WAV_HEADER_BYTES = 44


@pytest.fixture(scope="module")
def server():
    with start("--max-active=1", "--max-queue=0", "--max-body=50000", "--max-upload=99000") as own:
        yield own


@pytest.fixture(autouse=True)
def no_request_is_left(server):
    yield
    until(lambda: in_hand(server) == 0)


def post(server, path, body, headers=None):
    until(lambda: in_hand(server) == 0)  # a reply ends just before its place is free
    return ask(server, "POST", path, body, headers)


def upload(server, **fields):
    body = b""
    for name, value in fields.items():
        body += f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n'.encode()
        body += (value if isinstance(value, bytes) else str(value).encode()) + b"\r\n"
    return post(server, SONG, body + b"--b--", {"Content-Type": "multipart/form-data; boundary=b"})


def samples_of(reply):
    assert (reply.status, reply.headers["Content-Type"]) == (200, "audio/wav"), reply.data
    return np.frombuffer(reply.data[WAV_HEADER_BYTES:], "<i2")


def test_notes_are_sung_as_by_the_command_and_counted(server):
    before = server.metrics()
    expected = printed("sing", voice=voice(), lyrics=LYRICS, notes=NOTES, speaker="anna")
    assert_sounds_like(samples_of(post(server, SONG, LINE | {"speaker": "anna"})), expected)
    after = server.metrics()
    for name, more in [
        ("audio_seconds_total", len(expected) / RATE),
        ("text_characters_total", len(LYRICS)),
        ("first_audio_seconds_count", 1),
    ]:
        assert after[f"linnet_{name}"] - before[f"linnet_{name}"] == pytest.approx(more, abs=0.001)
    # As a browser sends a form in which no file was chosen.
    assert_sounds_like(samples_of(upload(server, **LINE, speaker=3, file=b"", tempo="")), expected)


def test_a_file_takes_every_option(server):
    reply = upload(server, file=SCORE, response_format="wav", **duet.EVERYTHING)
    expected = printed("sing", duet.FILE, voice=voice(), **duet.EVERY_FLAG)
    assert_sounds_like(samples_of(reply), expected)


def test_events_hold_the_same_audio(server):
    reply = post(server, SONG, LINE | {"stream_format": "sse"})
    *deltas, done = [json.loads(line[6:]) for line in reply.data.splitlines() if line]
    assert done["type"] == "speech.audio.done"
    audio = b"".join(base64.b64decode(event["audio"]) for event in deltas)
    assert audio == post(server, SONG, LINE).data


def test_speech_takes_a_pitch_and_a_formant(server):
    shape = {"pitch": 4, "formant": -2}
    expected = printed("speak", "Hello.", voice=voice(), **shape)
    for path, body in [
        (SPEECH, {"input": "Hello.", "response_format": "wav", **shape}),
        ("/synthesize", {"text": "Hello.", **shape}),
        ("/?text=Hello.&pitch=4&formant=-2", b""),
    ]:
        assert_sounds_like(samples_of(post(server, path, body)), expected)
    for path, body in [(SPEECH, {"input": "Hello."}), ("/synthesize", {"text": "Hello."})]:
        for name, value in [("pitch", 25), ("formant", -13), ("pitch", "high")]:
            reply = post(server, path, body | {name: value})
            assert (*refusal(reply), reply.json["error"]["param"]) == (400, "invalid_value", name)


def test_the_servers_flags_go_under_a_request_and_bound_it(server):
    with start("--pitch=3", "--formant=1", "--speed=2", "--max-text=8") as other:
        undone = {"pitch": -3, "formant": -1, "speed": 0.5, "response_format": "wav"}
        for path, body in [(SPEECH, {"input": "Hello."}), (SONG, LINE)]:
            expected = post(server, path, body | {"response_format": "wav"})
            assert_sounds_like(samples_of(post(other, path, body | undone)), samples_of(expected))
        assert refusal(post(other, SONG, LINE | {"speed": 0.4})) == (400, "audio_too_long")
        assert refusal(post(other, SONG, LINE | {"lyrics": "Twin-kles"})) == (400, "text_too_long")


@pytest.mark.parametrize(
    ("change", "code", "param"),
    [
        ({"lyrics": None}, "invalid_value", "lyrics"),
        ({"notes": None}, "invalid_value", "notes"),
        ({"notes": None, "file": str(duet.FILE)}, "invalid_value", "notes"),
        ({"notes": str(duet.FILE)}, "invalid_score", "notes"),
        ({"notes": "C4:0.5 C9:0.5"}, "invalid_score", "notes"),
        ({"lyrics": "one two three"}, "invalid_score", "lyrics"),
        ({"lyrics": "la " + "bcdfg" * 60}, "invalid_score", "lyrics"),
        ({"voice": "nobody"}, "voice_not_found", "voice"),
        ({"speaker": "nobody"}, "invalid_value", "speaker"),
        ({"response_format": "aac"}, "unsupported_format", "response_format"),
        ({"transpos": 2}, "unsupported_parameter", "transpos"),
        *(({name: -99}, "invalid_value", name) for name in duet.EVERYTHING),
    ],
)
def test_bad_requests_are_refused(server, change, code, param):
    reply = post(server, SONG, LINE | change)
    assert (*refusal(reply), reply.json["error"]["param"]) == (400, code, param)


@pytest.mark.parametrize(
    ("fields", "status", "code"),
    [
        ({"file": b""}, 400, "invalid_score"),
        ({"file": SCORE[:-40]}, 400, "invalid_score"),
        ({"file": duet.FILE}, 400, "invalid_score"),
        ({"file": SCORE, "part": 3}, 400, "invalid_score"),
        ({"file": SCORE, "notes": NOTES}, 400, "invalid_value"),
        ({"file": SCORE, "tempo": "nan"}, 400, "invalid_value"),
        ({"file": SCORE, "verse": 1.5}, 400, "invalid_value"),
        ({"file": SCORE, "lyrics": b"caf\xe9"}, 400, "invalid_value"),
        ({"lyrics": "la", "notes": " " * 50_000}, 413, "request_too_large"),
        ({"file": b" " * 99_000}, 413, "request_too_large"),
    ],
)
def test_bad_forms_are_refused(server, fields, status, code):
    assert refusal(upload(server, **fields)) == (status, code)


def test_a_song_holds_a_place_until_its_client_leaves(server):
    cancelled = server.metrics()["linnet_requests_cancelled_total"]
    # More audio than any buffer holds.
    long = {"lyrics": "la " * 1500, "notes": "C4:1 R:1 " * 1500, "response_format": "pcm"}
    with server.http() as connection:
        connection.connect()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        connection.request("POST", SONG, json.dumps(long))
        with connection.getresponse() as reply:
            assert reply.status == 200
            assert refusal(ask(server, "POST", SONG, LINE)) == (429, "overloaded")
    until_metric(server, "requests_cancelled_total", cancelled + 1)
