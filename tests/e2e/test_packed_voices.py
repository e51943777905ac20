"""A medium voice must lose most of its size, and little else."""

import wave

import numpy as np
import pytest

import support
from packed_models import pack
from speech_support import read_wav
from test_intelligibility import SENTENCES, WHISPER

SHARES = {"int8": 0.35, "mixed": 0.20}
DRAWS = 4  # the rate of one draw varies by about a point


def speak_all(voice, folder, *flags):
    folder.mkdir()
    paths = [folder / f"{index}.wav" for index in range(len(SENTENCES))]
    for sentence, path in zip(SENTENCES, paths, strict=True):
        support.linnet("speak", sentence, "--voice", voice, "-o", path, *flags)
    return paths


def word_error_rate(paths, joined):
    """As one recording, which takes Whisper a few windows rather than one for each sentence."""
    import jiwer
    import transformers

    with wave.open(str(joined), "wb") as file:
        file.setparams((1, 2, read_wav(paths[0])[1], 0, "NONE", ""))
        for samples, rate in map(read_wav, paths):
            file.writeframes(samples.tobytes() + bytes(2 * (rate // 2)))
    heard = support.linnet("transcribe", WHISPER, joined, "--language", "en").stdout
    normalize = transformers.WhisperTokenizer.from_pretrained(WHISPER).normalize
    return jiwer.wer(normalize(" ".join(SENTENCES)), normalize(heard))


def log_mel_distance(expected, actual):
    """The mean difference in dB along librosa's time warping, within 80 dB of the peak."""
    import librosa

    first, second = (
        librosa.power_to_db(
            librosa.feature.melspectrogram(
                y=samples / 32768, sr=rate, n_fft=1024, hop_length=256, n_mels=80
            )
        )
        for samples, rate in map(read_wav, (expected, actual))
    )
    costs, path = librosa.sequence.dtw(first, second, metric="cityblock")
    return costs[-1, -1] / len(path) / len(first)


@pytest.mark.full
def test_size_words_lengths_and_spectra(tmp_path, capsys):
    source = support.voice_path(support.DEFAULT_VOICE)
    voices = {"source": source} | {weights: tmp_path / f"{weights}.lef" for weights in SHARES}
    rates, quiet = {}, {}
    for name, voice in voices.items():
        if name in SHARES:
            pack(source, voice, "--weights", name)
        draws = [
            speak_all(voice, tmp_path / f"{name}{seed}", "--seed", seed) for seed in range(DRAWS)
        ]
        rates[name] = np.mean([word_error_rate(paths, tmp_path / "all.wav") for paths in draws])
        quiet[name] = speak_all(voice, tmp_path / name, "--noise-scale", 0, "--noise-w", 0)
    assert rates["source"] < 0.15, "Whisper cannot follow the source, so this compares nothing"

    lengths = {name: np.array([len(read_wav(path)[0]) for path in quiet[name]]) for name in voices}
    for name, most in SHARES.items():
        share = voices[name].stat().st_size / source.stat().st_size
        change = np.abs(lengths[name] / lengths["source"] - 1).max()
        distance = np.mean(list(map(log_mel_distance, quiet["source"], quiet[name])))
        with capsys.disabled():
            print(
                f"\n{name}: size {share:.1%}, word error rate {rates[name]:.2%} against "
                f"{rates['source']:.2%}, lengths within {change:.2%}, log-mel {distance:.2f} dB"
            )
        assert share <= most
        assert rates[name] <= rates["source"] + 0.01
        assert change <= 0.02
        assert distance < 1.5
