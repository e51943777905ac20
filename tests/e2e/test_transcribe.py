"""`linnet transcribe` on a tiny random model. test_whisper.py compares it with `transformers`."""

import io
import itertools
import json
import re
import signal
import subprocess
import wave

import numpy as np
import pytest

import sound_server
import support
import tiny_encoders

RATE = 16000


def babble(seconds, seed=0):
    """Noise that swells three times a second, as speech does."""
    time = np.arange(int(seconds * RATE)) / RATE
    return np.random.default_rng(seed).normal(0, 0.1, time.size) * np.sin(3 * np.pi * time) ** 4


def wav(samples, rate=RATE):
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(np.asarray(samples) * 32767).astype("<i2").tobytes())
    return content.getvalue()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_encoders.write_whisper(tmp_path_factory.mktemp("whisper"))


def transcribe(model, samples, *flags):
    return support.linnet_json("transcribe", model, *flags, stdin=wav(samples))


def test_the_cached_decoder_writes_what_the_reference_does(model):
    samples = babble(8)
    result = transcribe(model, samples)
    assert result["text"]
    assert transcribe(model, samples, "--device", "reference")["text"] == result["text"]
    assert result["duration"] == 8
    times = [segment[end] for segment in result["segments"] for end in ("start", "end")]
    assert times == sorted(times)
    assert 5 < times[-1] <= 8


def test_the_whole_graph_verifies(model):
    assert support.linnet_json("verify", model, "--shape", "decoder_input_ids=1x9")["agrees"]


def test_formats_hold_the_same_segments(model, tmp_path):
    path = tmp_path / "a sound.wav"
    path.write_bytes(wav(babble(8)))
    result = support.linnet_json("transcribe", model, path)
    texts = [segment["text"] for segment in result["segments"]]

    def printed(*flags):
        return support.linnet("transcribe", model, path, *flags).stdout

    assert printed() == result["text"] + "\n"
    clock = r"\d\d:\d\d\.\d\d"
    assert re.findall(rf"^\[{clock} --> {clock}\] (.*)$", printed("--timestamps"), re.M) == texts
    clock = r"00:00:0\d,\d{3}"
    cues = re.findall(rf"(\d+)\n{clock} --> {clock}\n(.*)\n\n", printed("--srt"))
    unescaped = [(int(number), text.replace("\u2060", "")) for number, text in cues]
    assert unescaped == list(enumerate(texts, 1))
    assert printed("--vtt").startswith("WEBVTT\n\n00:00:0")


@pytest.mark.parametrize("seconds", [0, 0.01, 2.5, 20])
@pytest.mark.parametrize("kind", ["zeros", "hiss", "hum", "clicks"])
def test_no_words_in_silence(model, kind, seconds):
    count = np.arange(int(seconds * RATE))
    samples = {
        "zeros": 0.0 * count,
        "hiss": np.random.default_rng(0).normal(0, 0.05, count.size),
        "hum": 0.3 * np.sin(2 * np.pi * 50 * count / RATE + 1),
        "clicks": 0.9 * (count % 11111 == 0),
    }[kind]
    result = transcribe(model, samples)
    assert (result["text"], result["segments"], result["language"]) == ("", [], None)


def test_a_long_pause_is_passed_over(model):
    result = transcribe(model, np.concatenate([np.zeros(60 * RATE), babble(2)]))
    assert 56 <= result["segments"][0]["start"] <= 61


def test_settings_reach_the_model(model):
    samples = babble(2)
    english = transcribe(model, samples, "--language", "en")
    others = [
        transcribe(model, samples, "--language", *flags)
        for flags in (
            ["French"],
            ["en", "--translate"],
            ["en", "--prompt", "Names. " * 9],
            ["en", "--temperature", 2],
            ["en", "--temperature", 2, "--seed", 1],
        )
    ]
    assert [english["language"], others[0]["language"]] == ["en", "fr"]
    for first, second in itertools.combinations([english, *others], 2):
        assert first["segments"] != second["segments"]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--language", "frensh"], 1, "french"),
        (["--prompt", "<|translate|>"], 1, "control tokens"),
        (["--srt", "--json"], 2, "excludes"),
        (["--seconds", 1], 2, "--mic"),
        (["missing.wav"], 1, "missing.wav"),
        ([], 1, "standard input: it is a web page"),
    ],
)
def test_bad_arguments(model, flags, status, words):
    result = support.linnet("transcribe", model, *flags, stdin="<html>", status=status)
    assert words in result.stderr


def test_bad_models(model, tmp_path):
    def error(*arguments):
        return support.linnet(*arguments, stdin=wav(babble(1)), status=1).stderr

    assert "linnet transcribe" in error("generate", model, "--prompt", "Hi")
    assert "linnet embed" in error("transcribe", tiny_encoders.write_bert(tmp_path / "bert"))
    english = tiny_encoders.write_whisper(tmp_path / "en", is_multilingual=False)
    assert "only English" in error("transcribe", english, "--language", "fr")
    assert "cannot translate" in error("transcribe", english, "--translate")
    broken = tiny_encoders.write_whisper(tmp_path / "broken", no_timestamps_token_id=99999)
    assert re.search("generation_config.json.*no_timestamps_token_id", error("transcribe", broken))


def test_the_microphone_is_cut_at_pauses(model):
    pause = np.zeros(int(1.5 * RATE))
    with sound_server.SoundServer(RATE) as server:
        command = [support.LINNET, "transcribe", model, "--mic", "--json"]
        process = server.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert "Listening" in process.stderr.readline()
        server.play(np.concatenate([pause, babble(1), pause, babble(1, seed=1), pause]))
        first, second = (json.loads(process.stdout.readline()) for _ in range(2))
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=sound_server.PATIENCE_SECONDS)
    assert process.returncode == 0
    assert first["segments"][-1]["end"] <= second["segments"][0]["start"]


def test_no_microphone(model, tmp_path):
    result = support.linnet(
        "transcribe", model, "--mic", env=sound_server.no_sound(tmp_path), status=1
    )
    assert "sound" in result.stderr
