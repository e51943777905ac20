"""Whisper must understand `linnet speak` about as well as it understands Piper and kokoro-onnx."""

import wave

import numpy as np
import piper
import pytest

import support
from bench import kokoro_files
from bench.voices import voice_path

WHISPER = "openai/whisper-base"
WHISPER_RATE = 16000
DRAWS = 5  # both speakers are random, and the rate of one draw varies by about a point
MARGIN = 0.02

SENTENCES = [
    "The kettle began to whistle just as the telephone rang.",
    "Could you tell me which platform the night train leaves from?",
    "Watch out, that ladder is not as steady as it looks!",
    "She bought twelve oranges, three lemons and a bag of rice.",
    "Although the forecast promised sunshine, it rained all afternoon.",
    "Photosynthesis turns light, water and carbon dioxide into sugar.",
    "My neighbor's dog has learned how to open the garden gate.",
    "Turn left at the second bridge, then follow the river north.",
    "I wouldn't have believed it if I hadn't seen the photographs.",
    "The committee postponed its decision until the end of February.",
    "Why do cats always sit on the one book you are reading?",
    "Thick fog covered the valley, and the church bells sounded far away.",
    "Please save your work before restarting the computer.",
    "The museum opened in 1968 and now has 42 rooms.",
    'He whispered, "Nobody else knows about the hidden door."',
    "Fresh bread tastes best with butter and a little honey.",
    "Our flight to Chicago was delayed by a thunderstorm.",
    "It was late. The children were asleep, and the house was quiet.",
    "Regular exercise improves memory, mood and the quality of sleep.",
    "Thank you for calling; someone will answer as soon as possible.",
]


def read_for_whisper(path):
    with wave.open(str(path)) as file:
        assert (file.getnchannels(), file.getsampwidth()) == (1, 2)
        rate = file.getframerate()
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
    # Cutting the spectrum short resamples without aliasing.
    count = len(samples) * WHISPER_RATE // rate
    return (np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)).astype(np.float32)


@pytest.fixture
def word_error_rate():
    """A function of WAV files of the first sentences. These imports exist only with --full."""
    import jiwer
    import transformers

    processor = transformers.WhisperProcessor.from_pretrained(WHISPER)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    normalize = processor.tokenizer.normalize

    def measure(paths):
        audio = [read_for_whisper(path) for path in paths]
        features = processor(
            audio, sampling_rate=WHISPER_RATE, return_tensors="pt", return_attention_mask=True
        )
        tokens = model.generate(**features, language="en", task="transcribe")
        heard = [
            normalize(text) for text in processor.batch_decode(tokens, skip_special_tokens=True)
        ]
        return jiwer.wer([normalize(sentence) for sentence in SENTENCES[: len(paths)]], heard)

    return measure


@pytest.mark.full
def test_word_error_rate_is_close_to_pipers(word_error_rate, tmp_path, capsys):
    model = voice_path(support.DEFAULT_VOICE)
    piper_voice = piper.PiperVoice.load(model)
    paths = [tmp_path / f"{index}.wav" for index in range(len(SENTENCES))]
    ours, pipers = {"balanced": [], "fast": []}, []
    for seed in range(DRAWS):
        for quality, rates in ours.items():
            flags = ["--voice", model, "--seed", seed, "--quality", quality]
            for sentence, path in zip(SENTENCES, paths, strict=True):
                support.linnet("speak", sentence, *flags, "-o", path)
            rates.append(word_error_rate(paths))
        for sentence, path in zip(SENTENCES, paths, strict=True):
            with wave.open(str(path), "wb") as file:
                piper_voice.synthesize_wav(sentence, file)
        pipers.append(word_error_rate(paths))

    with capsys.disabled():
        rates = ", ".join(f"{name} {np.mean(rates):.2%}" for name, rates in ours.items())
        print(f"\nWord error rate: {rates}, Piper {np.mean(pipers):.2%}")
    assert np.mean(pipers) < 0.15, "Whisper cannot follow Piper either, so this compares nothing"
    assert max(map(np.mean, ours.values())) <= np.mean(pipers) + MARGIN


@pytest.mark.full
def test_word_error_rate_is_close_to_kokoro_onnxs(word_error_rate, tmp_path, capsys):
    import kokoro_onnx
    import soundfile

    model, voice = kokoro_files.model_path(), kokoro_files.voice_path()
    archive = tmp_path / "voices.npz"
    np.savez(archive, af_heart=np.fromfile(voice, "<f4").reshape(-1, 1, kokoro_files.STYLE_WIDTH))
    peer = kokoro_onnx.Kokoro(str(model), str(archive))
    paths = {tmp_path / f"{index}.wav": text for index, text in enumerate(SENTENCES[:15])}
    for path, sentence in paths.items():
        support.linnet("speak", sentence, "--voice", f"{archive}@{model}", "-o", path)
    ours = word_error_rate(paths)
    for path, sentence in paths.items():
        soundfile.write(path, *peer.create(sentence, "af_heart"))
    theirs = word_error_rate(paths)

    with capsys.disabled():
        print(f"\nWord error rate: Linnet {ours:.2%}, kokoro-onnx {theirs:.2%}")
    assert theirs < 0.15, "Whisper cannot follow kokoro-onnx either, so this compares nothing"
    assert ours <= theirs + MARGIN
