"""Whisper against `transformers`, on speech that a Piper voice makes."""

import ctypes
import functools
import io
import multiprocessing
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

import sound_server
import support
import tiny_encoders
from bench import transcription
from test_transcribe import RATE, babble, wav

pytestmark = pytest.mark.full

TINY, BASE = "openai/whisper-tiny", "openai/whisper-base"


@functools.cache
def speech(name):
    """At Whisper's rate, and already rounded to 16 bits."""
    import soundfile
    import soxr

    samples = soxr.resample(*soundfile.read(transcription.recording(name)), RATE)
    return soundfile.read(io.BytesIO(wav(0.9 * samples)), dtype="float32")[0]


@functools.cache
def reference(name):
    import transformers

    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    return transformers.WhisperProcessor.from_pretrained(name), model


def features_of(extractor, samples):
    long = {"truncation": False, "padding": "longest"} if len(samples) > extractor.n_samples else {}
    return extractor(samples, sampling_rate=RATE, return_tensors="pt", **long).input_features


def transcribe(name, audio, *flags):
    content = audio if isinstance(audio, bytes) else wav(audio * 32768 / 32767)
    return support.linnet_json("transcribe", name, "-", *flags, stdin=content)


@pytest.mark.parametrize(
    ("name", "recording", "flags", "settings"),
    [
        (TINY, "short", [], {}),
        (TINY, "short", ["--timestamps"], {"return_timestamps": True}),
        (TINY, "short", ["--prompt", "harbour; noon"], {"prompt_ids": "harbour; noon"}),
        (TINY, "short", ["-l", "de", "--translate"], {"language": "de", "task": "translate"}),
        (TINY, "long", [], {"return_timestamps": True}),
        (BASE, "short", [], {}),
        (BASE, "long", [], {"return_timestamps": True}),
    ],
)
def test_text_and_times(name, recording, flags, settings):
    processor, model = reference(name)
    if "prompt_ids" in settings:
        settings = {"prompt_ids": processor.get_prompt_ids(settings["prompt_ids"], "pt")}
    features = features_of(processor.feature_extractor, speech(recording))
    expected = model.generate(features, return_segments=True, **settings)
    result = transcribe(name, speech(recording), *flags)
    assert (
        result["text"]
        == processor.decode(expected["sequences"][0], skip_special_tokens=True).strip()
    )
    assert result["language"] == settings.get("language", "en")
    if "return_timestamps" in settings:
        times = [[part["start"], part["end"]] for part in expected["segments"][0]]
        ours = [[part["start"], part["end"]] for part in result["segments"]]
        np.testing.assert_allclose(ours, np.minimum(times, result["duration"]), atol=1e-3)


def german():
    """In a new process, since this one may hold another package's espeak-ng, without its data."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(synthesize_german).result()


def synthesize_german():
    """From espeak-ng's own synthesiser, since the Piper voices here speak only English."""
    import soxr

    espeak, pieces = ctypes.CDLL("libespeak-ng.so.1"), []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)
    def collect(samples, count, _events):
        pieces.extend(samples[:count])
        return 0

    rate = espeak.espeak_Initialize(2, 0, None, 0)  # 2 plays nothing, and calls back at once
    espeak.espeak_SetSynthCallback(collect)
    espeak.espeak_SetVoiceByName(b"de")
    text = b"Guten Morgen, meine Damen und Herren. Ich habe heute leider keine Zeit."
    espeak.espeak_Synth(text, ctypes.c_size_t(len(text) + 1), 0, 1, 0, 0, None, None)
    return np.round(soxr.resample(0.8 * np.array(pieces), rate, RATE)) / 32768


def test_another_language_is_detected():
    samples = german()
    processor, model = reference(TINY)
    features = features_of(processor.feature_extractor, samples)
    for task, flags in {"transcribe": [], "translate": ["--translate"]}.items():
        result = transcribe(TINY, samples, *flags)
        expected = processor.decode(
            model.generate(features, task=task)[0], skip_special_tokens=True
        )
        assert (result["language"], result["text"]) == ("de", expected.strip())


def expected_text(samples):
    processor, model = reference(TINY)
    features = features_of(processor.feature_extractor, samples)
    tokens = model.generate(features, return_timestamps=features.shape[-1] > 3000)[0]
    return processor.decode(tokens, skip_special_tokens=True).strip()


def test_one_word_stands_though_the_model_doubts_it():
    samples = speech("short")[24000:28000]
    result = transcribe(TINY, samples)
    assert result["text"] == expected_text(samples)
    assert result["segments"][0]["no_speech_prob"] > 0.6
    assert result["segments"][0]["avg_logprob"] < -1


@pytest.mark.parametrize("has_music", [False, True])
def test_pauses_move_no_window(has_music):
    spoken = speech("short")
    samples = np.concatenate([np.zeros(5 * RATE), spoken, np.zeros(18 * RATE), spoken])
    if has_music:  # three plucked notes a second
        pitches = 220 * 2 ** (np.random.default_rng(0).choice([0, 2, 4, 7, 9], 200) / 12)
        note, time = np.divmod(np.arange(samples.size), RATE // 3)
        notes = np.sin(2 * np.pi * pitches[note] * time / RATE) * np.exp(-9 * time / RATE)
        samples = samples + np.round(2000 * notes) / 32768
    assert transcribe(TINY, samples)["text"] == expected_text(samples)


def test_no_words_in_a_burst_of_noise():
    samples = np.zeros(12 * RATE)
    samples[3 * RATE : 6 * RATE] = np.random.default_rng(0).normal(0, 0.03, 3 * RATE)
    assert transcribe(TINY, samples)["text"] == ""


def test_logits():
    import torch

    processor, model = reference(TINY)
    features = features_of(processor.feature_extractor, speech("short"))
    tokens = processor.tokenizer(transcription.TEXTS["short"], return_tensors="pt").input_ids
    with torch.no_grad():
        expected = model(features, decoder_input_ids=tokens).logits.numpy()
    [logits] = support.run_model(TINY, {"input_features": features, "decoder_input_ids": tokens})
    assert np.abs(logits - expected).max() < 1e-4 * np.abs(expected).max()


ENGLISH = {"is_multilingual": False} | dict.fromkeys(
    ["lang_to_id", "task_to_id", "forced_decoder_ids"]
)
FRENCH = {
    "forced_decoder_ids": [[1, tiny_encoders.TOKEN["fr"]], [2, tiny_encoders.TOKEN["translate"]]]
}


@pytest.mark.parametrize("seconds", [3, 9])
@pytest.mark.parametrize("settings", [{"bands": 128}, ENGLISH, FRENCH])
def test_other_configs_on_random_weights(settings, seconds, tmp_path):
    import transformers

    if seconds == tiny_encoders.WINDOW_SECONDS:  # only a random model writes times unasked
        settings = settings | {"suppress_tokens": list(range(94, 416))}
    folder = tiny_encoders.write_whisper(tmp_path, **settings)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    extractor = transformers.WhisperFeatureExtractor(
        settings.get("bands", 80), chunk_length=tiny_encoders.WINDOW_SECONDS
    )
    samples = np.float32(np.round(babble(seconds) * 32768) / 32768)
    [expected] = model.generate(
        features_of(extractor, samples), return_timestamps=seconds > 3, return_segments=True
    )["segments"]
    expected = [part["tokens"].tolist() for part in expected if part["start"] < seconds + 1.8]
    ours = [token for part in transcribe(folder, samples)["segments"] for token in part["tokens"]]
    assert ours == [token for tokens in expected for token in tokens if token < 256]


def words(text):
    return "".join(letter for letter in text.lower() if letter.isalpha() or letter == " ").split()


@pytest.fixture(scope="module")
def plain():
    return transcribe(TINY, speech("short"))["text"]


@pytest.mark.parametrize(
    ("kind", "encoding", "rate", "channels"),
    [
        ("WAV", "PCM_U8", 22050, 1),
        ("WAVEX", "PCM_24", 96000, 2),
        ("WAV", "FLOAT", 44100, 2),
        ("FLAC", "PCM_16", 48000, 1),
        ("MP3", "MPEG_LAYER_III", 44100, 2),
        ("OGG", "VORBIS", 22050, 1),
    ],
)
def test_audio_formats(kind, encoding, rate, channels):
    """Coding noise can change a word, so it is compared with the same file, decoded elsewhere."""
    import soundfile
    import soxr

    samples = np.repeat(soxr.resample(speech("short"), RATE, rate)[:, None], channels, axis=1)
    content = io.BytesIO()
    soundfile.write(content, samples, rate, encoding, format=kind)
    decoded = soundfile.read(io.BytesIO(content.getvalue()), always_2d=True)[0].mean(axis=1)
    expected = transcribe(TINY, soxr.resample(decoded, rate, RATE))["text"]
    assert len(words(expected)) > 20
    assert words(transcribe(TINY, content.getvalue())["text"]) == words(expected)


def test_telephone_audio():
    """Half of the spectrum is gone, so the model may hear other words."""
    import soxr

    narrow = np.round(soxr.resample(speech("short"), RATE, 8000) * 32767) / 32767
    expected = expected_text(soxr.resample(narrow, 8000, RATE))
    assert transcribe(TINY, wav(narrow, 8000))["text"] == expected


def test_a_piped_wav_of_unknown_size(plain):
    content = bytearray(wav(speech("short")))
    content[4:8] = content[40:44] = b"\xff" * 4
    assert transcribe(TINY, bytes(content))["text"] == plain


@pytest.mark.parametrize("hiss", [0, 0.003])
def test_speech_between_long_silences(hiss):
    spoken, gap = speech("short"), np.zeros(27 * RATE)
    samples = np.concatenate([gap, spoken, gap, gap, spoken, gap])
    samples += np.round(np.random.default_rng(0).normal(0, hiss, samples.size) * 32768) / 32768
    result = transcribe(TINY, samples)
    first, second = (
        " ".join(part["text"] for part in result["segments"] if (part["start"] > 60) == is_late)
        for is_late in (False, True)
    )
    assert first == expected_text(samples[: 40 * RATE])
    # Beyond that, transformers makes words up in the silence.
    assert transcription.word_error_rate(transcription.TEXTS["short"], second) < 0.04
    assert abs(result["segments"][0]["start"] - 27) < 4


@pytest.mark.parametrize("flags", [["--weights", "int8"], ["--precision", "bf16"]])
def test_fewer_bits(plain, flags):
    assert words(transcribe(TINY, speech("short"), *flags)["text"]) == words(plain)


def test_the_microphone():
    with sound_server.SoundServer(RATE) as server:
        folder = Path(huggingface_hub.hf_hub_download(TINY, "config.json")).parent
        command = [support.LINNET, "transcribe", folder, "--mic"]
        process = server.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert "Listening" in process.stderr.readline()
        server.play(np.concatenate([np.zeros(RATE), speech("short"), np.zeros(2 * RATE)]))
        process.terminate()
        heard = process.communicate(timeout=sound_server.PATIENCE_SECONDS)[0]
    # The samples fall differently on the frames each time, which sways the doubtful words.
    assert transcription.word_error_rate(transcription.TEXTS["short"], heard) < 0.15
    assert words(heard)[2] == "left"
    assert words(heard)[-2:] == ["gone", "below"]
