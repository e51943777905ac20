"""Wyoming, through the client that Home Assistant uses."""

import asyncio
import socket

import numpy as np
import pytest
from wyoming.audio import AudioChunk, AudioStart
from wyoming.client import AsyncClient
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong
from wyoming.tts import (
    Synthesize,
    SynthesizeChunk,
    SynthesizeStart,
    SynthesizeStop,
    SynthesizeVoice,
)

from bench.serving import PATIENCE_SECONDS, linnet_server, samples_of_events
from serve_support import TEXT, spoken, start
from speech_support import RATE, make_voice


@pytest.fixture(scope="module")
def server():
    with start() as running:
        yield running


def converse(server, *script):
    """Sends each message of the script, and at each string reads through an event of that type."""

    async def run():
        events = []
        async with AsyncClient.from_uri(server.wyoming_url) as client:
            for step in script:
                if not isinstance(step, str):
                    await client.write_event(step.event())
                    continue
                events.append(await client.read_event())
                while events[-1].type != step:
                    events.append(await client.read_event())
        return events

    return asyncio.run(asyncio.wait_for(run(), PATIENCE_SECONDS))


def outline(events):
    return [event.type for event in events if event.type != "audio-chunk"]


def test_describe_and_ping(server):
    info, pong = converse(server, Describe(), "info", Ping("é"), "pong")
    [program] = Info.from_event(info).tts
    assert program.installed
    assert program.supports_synthesize_streaming
    assert [(voice.name, voice.languages, voice.installed) for voice in program.voices] == [
        ("tiny", ["en_US"], True),
        ("klein", ["de_DE"], True),
    ]
    assert [speaker.name for speaker in program.voices[0].speakers] == ["bruno", "anna"]
    assert Pong.from_event(pong).text == "é"


def test_mandarin_has_the_code_that_home_assistant_knows(tmp_path):
    with linnet_server("--voice", make_voice(tmp_path, espeak={"voice": "cmn"})) as server:
        [info] = converse(server, Describe(), "info")
    assert Info.from_event(info).tts[0].voices[0].languages == ["zh_CN"]


def test_two_texts_on_one_connection(server):
    events = converse(server, Synthesize(TEXT), Synthesize("Bye."), "audio-stop", "audio-stop")
    assert outline(events) == ["audio-start", "audio-stop"] * 2
    assert np.array_equal(samples_of_events(events), np.concatenate([spoken(), spoken("Bye.")]))
    for part in (AudioStart.from_event(events[0]), AudioChunk.from_event(events[1])):
        assert (part.rate, part.width, part.channels) == (RATE, 2, 1)


@pytest.mark.parametrize(
    ("choice", "flags", "name"),
    [
        ({"name": "klein"}, [], "klein"),
        ({"language": "de-AT"}, [], "klein"),
        ({"name": "tiny", "speaker": "anna"}, ["--speaker", "anna"], "tiny"),
        ({"speaker": "3"}, ["--speaker", "anna"], "tiny"),
    ],
)
def test_choosing_a_voice(server, choice, flags, name):
    events = converse(server, Synthesize(TEXT, SynthesizeVoice(**choice)), "audio-stop")
    assert np.array_equal(samples_of_events(events), spoken(TEXT, *flags, name=name))


def test_streaming_speaks_before_the_text_ends_and_not_the_repeat(server):
    pieces = [SynthesizeChunk(piece) for piece in (TEXT[:6], TEXT[6:36], TEXT[36:])]
    opening = [SynthesizeStart(), *pieces[:2], "audio-chunk"]
    closing = [pieces[2], Synthesize(TEXT), SynthesizeStop(), "synthesize-stopped"]
    events = converse(server, *opening, *closing, Synthesize(TEXT), "audio-stop")
    whole = ["audio-start", "audio-stop"]
    assert outline(events) == [*whole, "synthesize-stopped", *whole]
    assert np.array_equal(samples_of_events(events), np.tile(spoken(), 2))


def test_ssml_whole_and_in_pieces(server):
    ssml = 'One <break time="1s"/> two.'
    pieces = [SynthesizeChunk(ssml[:8]), SynthesizeChunk(ssml[8:])]
    for script in (
        [Synthesize(ssml, text_format="ssml")],
        [SynthesizeStart(text_format="ssml"), *pieces, SynthesizeStop()],
    ):
        events = converse(server, *script, "audio-stop")
        assert np.array_equal(samples_of_events(events), spoken(ssml, "--ssml"))


@pytest.mark.parametrize(
    ("text", "flags"),
    [('\n<speak>One <break time="1s"/> two.</speak>', ["--ssml"]), ("<speaker> Hi.", [])],
)
def test_pieces_of_any_size_show_whether_a_text_is_ssml(server, text, flags):
    for pieces in (text, [text[:6], text[6:]]):
        script = [SynthesizeStart(), *map(SynthesizeChunk, pieces), SynthesizeStop()]
        events = converse(server, *script, "synthesize-stopped")
        assert np.array_equal(samples_of_events(events), spoken(text, *flags))


def test_a_text_without_words_ends_in_the_usual_way(server):
    script = [Synthesize("..."), SynthesizeStart(), SynthesizeStop(), "synthesize-stopped"]
    types = [event.type for event in converse(server, *script)]
    assert types == ["audio-start", "audio-stop"] * 2 + ["synthesize-stopped"]


def test_a_refused_stream_gets_one_error_and_still_stops(server):
    refused = [SynthesizeStart(SynthesizeVoice("nobody")), SynthesizeChunk(TEXT), Synthesize(TEXT)]
    events = converse(server, *refused, SynthesizeStop(), Describe(), "info")
    assert [event.type for event in events] == ["error", "synthesize-stopped", "info"]
    assert events[0].data["code"] == "voice_not_found"


def test_data_in_the_header_and_a_client_that_closes_its_half(server):
    with server.wyoming() as client:
        client.socket.sendall(b'{"type": "audio-chunk", "payload_length": 3}\n\n{\n')
        client.socket.sendall(b'{"type": "synthesize", "data": {"text": "Bye."}}\r\n')
        client.socket.shutdown(socket.SHUT_WR)
        assert np.array_equal(samples_of_events(client.read_through("audio-stop")), spoken("Bye."))


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (b"hello\n", "invalid_json"),
        (b"[1]\n", "invalid_json"),
        (b'{"type": "caf\xe9"}\n', "invalid_json"),
        (b'{"type": "synthesize", "data_length": 4}\n{{{{', "invalid_json"),
        (b'{"type": 3}\n', "invalid_value"),
        (b'{"type": "synthesize"}\n', "invalid_value"),
        (b'{"type": "synthesize", "data": []}\n', "invalid_value"),
        (b'{"type": "synthesize", "data": {"text": "a", "voice": "b"}}\n', "invalid_value"),
        (b'{"type": "synthesize", "data": {"text": "<speak><s>"}}\n', "invalid_ssml"),
        (b'{"type": "synthesize-chunk", "data": {"text": "a"}}\n', "unexpected_event"),
    ],
)
def test_the_connection_outlives_a_bad_event(server, frame, code):
    with server.wyoming() as client:
        client.socket.sendall(frame)
        client.send("describe")
        error = client.read()
        assert (error.type, error.data["code"]) == ("error", code)
        assert client.read().type == "info"


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (b'{"type": "describe", "data_length": -1}\n', "invalid_value"),
        (b'{"type": "describe", "payload_length": "1"}\n', "invalid_value"),
        (b'{"type": "describe", "payload_length": 9000000000000000000}\n', "request_too_large"),
        pytest.param(b"x" * 2_000_000, "request_too_large", id="endless line"),
        (b'POST / HTTP/1.1\r\n\r\n{"type": "describe"}\n', "invalid_json"),
        (b'{"type": "describe", "data_length": 9}\n{', "invalid_json"),
    ],
)
def test_lost_framing_ends_the_connection(server, frame, code):
    with server.wyoming() as client:
        client.socket.sendall(frame)
        client.socket.shutdown(socket.SHUT_WR)
        assert client.read().data["code"] == code
        assert client.read() is None
    assert outline(converse(server, Describe(), "info")) == ["info"]
