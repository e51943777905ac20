"""OpenAI's routes, through its real client, and Piper's."""

import base64
import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import numpy as np
import onnx
import openai
import pytest

import support
import tiny_kokoro
from bench import serving
from bench.serving import is_same_sound, samples_of_wav
from serve_support import SPEECH, TEXT, ask, refusal, spoken, start, voice
from speech_support import RATE, make_voice, read_wav, tiny_config
from staged_support import operator, write_voice
from test_durations import hide_rounding, with_rounding_as_output
from tiny_vits import SPEAKERS


@pytest.fixture(scope="module")
def server():
    with start() as running:
        yield running
        assert ask(running, "GET", "/health").json == {"status": "ok"}


@pytest.fixture(scope="module")
def client(server):
    direct = openai.DefaultHttpxClient(trust_env=False)
    url = f"{server.url}/v1"
    with openai.OpenAI(base_url=url, api_key="any", max_retries=0, http_client=direct) as opened:
        yield opened


def speech(client, **fields):
    usual = {"model": "tts-1", "voice": "alloy", "input": TEXT, "response_format": "wav"}
    return client.audio.speech.create(**usual | fields)


def events_of(server, **fields):
    reply = ask(server, "POST", SPEECH, {"input": TEXT, "stream_format": "sse", **fields})
    assert (reply.status, reply.headers["Content-Type"]) == (200, "text/event-stream")
    return [
        json.loads(line.removeprefix("data: ")) for line in reply.data.decode().split("\n\n")[:-1]
    ]


def test_wav_is_what_speak_makes_whole_or_streamed(client):
    whole = speech(client, instructions="Be cheerful.")
    assert whole.response.headers["Content-Type"] == "audio/wav"
    assert whole.response.headers["Transfer-Encoding"] == "chunked"
    assert whole.content[4:8] == whole.content[40:44] == b"\xff" * 4
    assert np.array_equal(samples_of_wav(whole.content), spoken())
    create = client.audio.speech.with_streaming_response.create
    with create(model="gpt-4o-mini-tts", voice="nova", input=TEXT, response_format="wav") as reply:
        assert b"".join(reply.iter_bytes(1024)) == whole.content


def test_pcm_is_at_24_khz(client):
    samples = np.frombuffer(speech(client, response_format="pcm").content, "<i2")
    assert len(samples) == round(len(spoken()) * 24000 / RATE)
    # Below half the voice's Nyquist frequency, the two spectra are the same.
    bins = len(spoken()) // 4
    ours, expected = (np.abs(np.fft.rfft(x)[:bins]) / len(x) for x in (samples, spoken()))
    assert support.relative_l2(ours, expected) < 0.02


@pytest.mark.parametrize(
    ("name", "content_type", "decoder"),
    [
        (openai.omit, "audio/mpeg", "lame --quiet --mp3input --decode in out.wav"),
        ("opus", "audio/opus", "opusdec --quiet in out.wav"),
        ("flac", "audio/flac", "flac --silent --decode in -o out.wav"),
    ],
)
def test_the_formats_own_decoders_read_them(client, tmp_path, name, content_type, decoder):
    reply = speech(client, response_format=name)
    assert reply.response.headers["Content-Type"] == content_type
    reply.write_to_file(tmp_path / "in")
    subprocess.run(decoder.split(), cwd=tmp_path, check=True, capture_output=True)
    samples, rate = read_wav(tmp_path / "out.wav")
    assert len(samples) / rate == pytest.approx(len(spoken()) / RATE, abs=0.15)
    assert name != "flac" or np.array_equal(samples, spoken())


@pytest.mark.parametrize(
    ("fields", "flags", "name"),
    [
        ({"voice": "klein"}, [], "klein"),
        ({"voice": {"id": "klein"}}, [], "klein"),
        ({"speed": 2}, ["--speed", 2], "tiny"),
        ({"extra_body": {"speaker": "anna"}}, ["--speaker", "anna"], "tiny"),
    ],
)
def test_voice_speed_and_speaker(client, fields, flags, name):
    samples = samples_of_wav(speech(client, **fields).content)
    assert np.array_equal(samples, spoken(TEXT, *flags, name=name))


def test_events_carry_the_same_audio(server, client):
    *deltas, done = events_of(server, response_format="wav")
    assert {event["type"] for event in deltas} == {"speech.audio.delta"}
    audio = b"".join(base64.b64decode(event["audio"], validate=True) for event in deltas)
    assert audio == speech(client).content
    assert (done["type"], done["usage"]["input_tokens"]) == ("speech.audio.done", len(TEXT))


def test_words_point_into_the_text_and_come_before_their_audio(server):
    text = "🙂 The café costs $42. Go there."
    heard, words = 0, []
    for event in events_of(server, input=text, response_format="pcm", timestamps=["word"]):
        if event["type"] == "speech.audio.delta":
            heard += len(base64.b64decode(event["audio"])) / 2 / 24000
        elif event["type"] == "speech.word":
            assert heard - 0.001 <= event["start"] <= event["end"]
            assert text[event["text_start"] : event["text_end"]] == event["word"]
            words.append(event["word"])
    assert words == ["The", "café", "costs", "$42", "Go", "there"]


def test_a_voice_without_durations_speaks_but_gives_no_timestamps(tmp_path):
    path = make_voice(tmp_path)
    model, rounding = with_rounding_as_output(path)
    hide_rounding(model, rounding)
    del model.graph.output[1]
    onnx.save(model, path)
    with serving.linnet_server("--voice", path, "--voice", voice("klein")) as server:
        assert not ask(server, "GET", "/v1/audio/voices").json["voices"][0]["timestamps"]
        assert events_of(server)[-1]["type"] == "speech.audio.done"
        body = {"input": TEXT, "stream_format": "sse", "timestamps": ["word"]}
        assert refusal(ask(server, "POST", SPEECH, body)) == (400, "invalid_value")
        song = ask(server, "POST", "/v1/audio/song", {"lyrics": "la", "notes": "C4:1"})
        assert (*refusal(song), song.json["error"]["param"]) == (400, "invalid_value", "voice")
        body |= {"voice": "klein", "input": '<speak>Ja. <voice name="tiny">Yes.</voice></speak>'}
        assert refusal(ask(server, "POST", SPEECH, body)) == (400, "invalid_ssml")


def test_a_voice_with_one_speed_refuses_another(tmp_path):
    config = tiny_config(phoneme_type="text", num_speakers=1, speaker_id_map={})
    path = write_voice(tmp_path / "even", [operator("out", "Mul", "ids", 0.001)], "out", config)
    slow = '<speak>One. <prosody rate="slow">Two.</prosody></speak>'
    guest = '<speak>One. <voice name="even">Two.</voice></speak>'
    with start("--voice", path) as server:
        assert ask(server, "POST", SPEECH, {"input": guest}).status == 200
        for body, code in [
            ({"voice": "even", "input": TEXT, "speed": 2}, "invalid_value"),
            ({"voice": "even", "input": slow}, "invalid_ssml"),
            ({"input": guest, "speed": 2}, "invalid_ssml"),
        ]:
            assert refusal(ask(server, "POST", SPEECH, body)) == (400, code)


def test_ssml(server, client):
    ssml = '<speak>One <mark name="here"/><break time="1s"/> two.</speak>'
    assert np.array_equal(
        samples_of_wav(speech(client, input=ssml).content), spoken(ssml, "--ssml")
    )
    plain = speech(client, input=ssml, extra_body={"text_format": "text"})
    assert np.array_equal(samples_of_wav(plain.content), spoken(ssml))
    events = events_of(server, input=ssml, timestamps=["mark"])
    assert [event["mark"] for event in events if event["type"] == "speech.mark"] == ["here"]

    anna = speech(client, input=f'<speak><voice name="anna">{TEXT}</voice></speak>')
    assert np.array_equal(samples_of_wav(anna.content), spoken(TEXT, "--speaker", "anna"))
    klein = speech(client, input='<speak><voice name="klein">Guten Tag.</voice></speak>')
    seconds = len(spoken("Guten Tag.", name="klein")) / 22050
    assert len(samples_of_wav(klein.content)) / RATE == pytest.approx(seconds, abs=0.001)


def test_lists(server, client):
    assert "tts-1" in [model.id for model in client.models.list()]
    assert client.models.retrieve("tts-1").owned_by == "linnet"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("whisper-1")
    voices = ask(server, "GET", "/v1/audio/voices").json["voices"]
    assert [(v["id"], v["language"], v["sample_rate"], v["speakers"]) for v in voices] == [
        ("tiny", "en_US", RATE, ["bruno", "anna"]),
        ("klein", "de_DE", 22050, []),
    ]


@pytest.mark.parametrize(
    ("fields", "code", "param"),
    [
        ({"response_format": "aac"}, "unsupported_format", "response_format"),
        ({"stream_format": "ws"}, "invalid_value", "stream_format"),
        ({"speed": 4.5}, "invalid_value", "speed"),
        ({"speed": "fast"}, "invalid_value", "speed"),
        ({"input": None}, "invalid_value", "input"),
        ({"input": ["a"]}, "invalid_value", "input"),
        ({"input": ""}, "nothing_to_speak", "input"),
        ({"input": " ... 🙂"}, "nothing_to_speak", "input"),
        ({"input": "é" * 50_001}, "text_too_long", "input"),
        ({"input": "<speak>Hello <s></speak>"}, "invalid_ssml", "input"),
        ({"voice": "\0\x1b\n"}, "voice_not_found", "voice"),
        ({"voice": 3}, "invalid_value", "voice"),
        ({"voice": "en_US-john-medium"}, "voice_not_found", "voice"),
        ({"voice": "af_bella+af_sky"}, "voice_not_found", "voice"),
        ({"voice": "tiny+klein"}, "voice_not_found", "voice"),
        ({"extra_body": {"speaker": "nobody"}}, "invalid_value", "speaker"),
        ({"extra_body": {"timestamps": ["word"]}}, "invalid_value", "timestamps"),
    ],
)
def test_refusals_name_the_field(client, fields, code, param):
    with pytest.raises(openai.BadRequestError) as caught:
        speech(client, **fields)
    assert (caught.value.code, caught.value.param) == (code, param)


def test_a_request_can_name_no_file(server, tmp_path):
    other = str(voice("other"))
    ssml = f'<speak>Hello. <voice name="{other}">Hello.</voice></speak>'
    for path, body in [
        (SPEECH, {"input": TEXT, "voice": other}),
        (SPEECH, {"input": TEXT, "voice": str(voice())}),
        (SPEECH, {"input": ssml}),
        ("/synthesize", {"text": TEXT, "voice": other}),
    ]:
        assert refusal(ask(server, "POST", path, body)) == (400, "voice_not_found")
    download = ask(server, "POST", "/download", {"voice": "en_US-john-medium"})
    assert refusal(download) == (403, "downloads_not_allowed")

    (tmp_path / "secret").write_text("swordfish")
    entity = f'<!DOCTYPE speak [<!ENTITY e SYSTEM "{tmp_path}/secret">]><speak>Say &e;</speak>'
    reply = ask(server, "POST", SPEECH, {"input": entity})
    assert refusal(reply) == (400, "invalid_ssml")
    assert b"swordfish" not in reply.data


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b'{"input": "Hello',
        b'["Hello"]',
        b'{"input": "Hello"} x',
        b'{"input": "Hello"}\0x',
        b'{"input": "caf\xe9"}',
        b'{"input": "\\ud800"}',
        b'{"input": "Hello", "speed": 1e999}',
        pytest.param(b"[" * 400_000 + b"]" * 400_000, id="deep"),
        pytest.param(b'{"input": "Hello", "more": [' + b"{}," * 10_000 + b"{}]}", id="wide"),
    ],
)
def test_malformed_json(server, body):
    for path in (SPEECH, "/synthesize"):
        assert refusal(ask(server, "POST", path, body)) == (400, "invalid_json")


@pytest.mark.parametrize(
    ("text", "plain"),
    [("\0A\0B", "A B"), pytest.param('Go "' + ",[{" * 5000, None, id="no JSON values")],
)
def test_text_is_only_text(server, text, plain):
    reply = ask(server, "POST", SPEECH, {"input": text, "response_format": "wav"})
    assert np.array_equal(samples_of_wav(reply.data), spoken(plain or text))


FORM = {"Content-Type": "application/x-www-form-urlencoded"}  # what curl claims of any data
FRENCH = "Un café & 1 + 1, s'il vous plaît."


@pytest.mark.parametrize(
    ("method", "path", "body", "headers"),
    [
        ("POST", "/synthesize", {"text": FRENCH}, {"Content-Type": "application/json"}),
        ("POST", "/", {"text": FRENCH, "voice": "tiny", "speaker": None}, FORM),
        ("POST", "/", FRENCH.encode(), {"Content-Type": "text/plain"}),
        ("POST", "/", FRENCH.encode(), FORM),
        ("POST", "/", FRENCH.encode("utf-16"), FORM),
        ("POST", "/", json.dumps({"text": FRENCH}).encode("utf-8-sig"), FORM),
        ("POST", "/", f"text={quote(FRENCH)}", FORM),
        ("POST", "/", f"voice=tiny&length_scale=&text={quote(FRENCH)}", FORM),
        ("POST", f"/?text={quote(FRENCH)}", None, {}),
        ("GET", f"/?text={quote(FRENCH).replace('%20', '+')}", None, {}),
    ],
)
def test_pipers_ways_to_ask(server, method, path, body, headers):
    reply = ask(server, method, path, body, headers)
    assert (reply.status, reply.headers["Content-Type"]) == (200, "audio/wav")
    assert int.from_bytes(reply.data[4:8], "little") == len(reply.data) - 8
    assert int.from_bytes(reply.data[40:44], "little") == len(reply.data) - 44
    assert is_same_sound(samples_of_wav(reply.data), spoken(FRENCH))


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({"speaker": "anna"}, ["--speaker", "anna"]),
        ({"speaker": "bruno", "speaker_id": 3}, ["--speaker", "anna"]),
        ({"length_scale": 0.5}, ["--speed", 2]),
        ({"length_scale": "0.5"}, ["--speed", 2]),
        ({"noise_scale": 0, "noise_w_scale": 1}, ["--noise-scale", 0, "--noise-w", 1]),
    ],
)
def test_pipers_fields(server, fields, flags):
    reply = ask(server, "POST", "/synthesize", {"text": TEXT, **fields})
    assert is_same_sound(samples_of_wav(reply.data), spoken(TEXT, *flags))


@pytest.mark.parametrize(
    "body", [{}, {"text": TEXT, "speaker_id": 99}, {"text": TEXT, "length_scale": "nan"}, b"\xff"]
)
def test_pipers_refusals(server, body):
    assert refusal(ask(server, "POST", "/", body)) == (400, "invalid_value")


def test_a_multipart_form_is_not_read_aloud(server):
    body = '--b\r\nContent-Disposition: form-data; name="text"\r\n\r\nHello.\r\n--b--\r\n'
    reply = ask(server, "POST", "/", body, {"Content-Type": "multipart/form-data; boundary=b"})
    assert refusal(reply) == (415, "invalid_http")


def test_a_speakers_number_is_not_anothers_name(tmp_path):
    path = make_voice(tmp_path, speaker_id_map={"1": 3, "anna": 3, "bruno": 1})
    with serving.linnet_server("--voice", path) as server:
        for field, name in [("speaker_id", "bruno"), ("speaker", "anna")]:
            reply = ask(server, "GET", f"/?text={quote(TEXT)}&{field}=1")
            assert is_same_sound(samples_of_wav(reply.data), spoken(TEXT, "--speaker", name))


def test_a_whole_reply_has_a_limit(server):
    text = "<speak>" + 'Wait. <break time="60s"/>' * 61 + "</speak>"
    assert refusal(ask(server, "POST", "/", {"text": text})) == (400, "text_too_long")


def test_pipers_lists(server):
    assert ask(server, "GET", "/voices").json == {
        name: json.loads(Path(f"{voice(name)}.json").read_text()) for name in ("tiny", "klein")
    }
    about = {"name": "tiny", "language": "en-us", "num_speakers": SPEAKERS}
    assert ask(server, "GET", "/info").json == {"voice": about, "last": None}


@pytest.mark.parametrize("voices", [[""], ["voices/af_heart.bin", "voices/af_sky.bin"]])
def test_kokoros_voices_and_blends(tmp_path, voices):
    folder = tiny_kokoro.make_folder(tmp_path / "kokoro")
    names = ["af_sky", "af_sky(3)+af_heart"]
    expected = [serving.spoken(TEXT, "--voice", f"{name}@{folder}") for name in names]
    with serving.linnet_server(*(f"--voice={folder / voice}" for voice in voices)) as server:
        shutil.rmtree(folder / "voices")

        def speak(name):
            body = {"input": TEXT, "voice": name, "response_format": "wav"}
            return ask(server, "POST", SPEECH, body)

        listed = [voice["id"] for voice in ask(server, "GET", "/v1/audio/voices").json["voices"]]
        assert (listed[0], listed[-1]) == ("af_heart", "af_sky")
        for name, samples in zip(names, expected, strict=True):
            assert np.array_equal(samples_of_wav(speak(name).data), samples)
        assert refusal(speak("af_sky+am_adam")) == (400, "voice_not_found")
        assert refusal(speak("af_sky(-1)+af_heart")) == (400, "invalid_value")
