"""Streamed speech with real voices, through the library and through `linnet speak`."""

import itertools
import random

import numpy as np
import pytest

import audio_api
import support
from bench import measure
from bench.speech_api import Engine, Stream
from bench.voices import noiseless_inputs, voice_path
from sound_server import SoundServer, no_sound
from speech_support import RATE, error_of, make_voice

GAIN = 1.3
TEXT = "Why does the naïve miller watch the river, day after day? Nobody knows."
LONG_CLAUSES = (
    "Although the forecast had promised sunshine for the whole of the long weekend, "
    "it rained all afternoon, and nobody left the house."
)


def in_pieces(text, chance):
    data = text.encode()
    cuts = [0, *sorted(chance.sample(range(1, len(data)), 25)), len(data)]
    return [data[start:end] for start, end in itertools.pairwise(cuts)]


@pytest.mark.parametrize("voice", support.VOICES)
@pytest.mark.parametrize(
    "seeds", [range(2), pytest.param(range(2, 12), marks=pytest.mark.full)], ids=["few", "many"]
)
def test_streamed_audio_equals_whole_audio(voice, seeds):
    with Engine(voice_path(voice)) as engine:
        for seed in seeds:
            chance = random.Random(seed)
            first = 10 ** chance.uniform(-3, -0.5)
            whole = engine.synthesize(TEXT, seed=seed)
            with Stream(engine, first, chance.uniform(0.05, 2), seed=seed) as stream:
                stream.say(*in_pieces(TEXT, chance))
                chunks = list(stream.chunks())
            assert len(chunks) > 4
            assert np.abs(np.concatenate(chunks) - whole).max() < 1e-4
        assert not np.array_equal(whole, engine.synthesize(TEXT, seed=99)), "the noise is on"


@pytest.mark.parametrize("quality", ["fast", "balanced", "high"])
def test_each_quality_streams_what_onnx_runtime_computes(quality):
    model = voice_path(support.DEFAULT_VOICE)
    flags = ["--voice", model, "--quality", quality, "--print-ids"]
    runs = support.linnet_json("speak", LONG_CLAUSES, *flags)
    assert len(runs) == (3 if quality == "fast" else 1)
    session = support.reference_session(model)
    expected = [session.run(None, noiseless_inputs([run["ids"]]))[0].ravel() for run in runs]
    with Engine(model, quality=quality) as engine, Stream(engine, noise=0) as stream:
        stream.say(LONG_CLAUSES)
        audio = np.concatenate(list(stream.chunks()))
    assert support.relative_l2(audio, GAIN * np.concatenate(expected)) < 1e-3


def test_high_quality_gives_the_same_bits_for_any_chunks_and_threads():
    model = voice_path(support.DEFAULT_VOICE)
    with Engine(model, 1, "high") as engine:
        whole = engine.synthesize(TEXT)
    for threads, first in [(2, 0.1), (3, 0.013)]:
        with Engine(model, threads, "high") as engine, Stream(engine, first) as stream:
            stream.say(TEXT)
            np.testing.assert_array_equal(np.concatenate(list(stream.chunks())), whole)


def test_phonemes_need_no_helper_and_sound_as_their_text_does(monkeypatch, tmp_path):
    model = voice_path(support.DEFAULT_VOICE)
    phonemes = support.linnet("speak", TEXT, "--voice", model, "--print-phonemes").stdout
    with Engine(model) as engine:
        expected = engine.synthesize(TEXT)
    monkeypatch.setenv("LINNET_ESPEAK", str(tmp_path / "absent"))
    with Engine(model) as engine:
        np.testing.assert_array_equal(engine.synthesize(phonemes, "synthesize_phonemes"), expected)
        with pytest.raises(RuntimeError, match="absent"):
            engine.synthesize(TEXT)


def test_speak_computes_the_vocoder_a_chunk_at_a_time():
    flags = ["--voice", voice_path(support.DEFAULT_VOICE), "-o", "/dev/null", "--debug"]
    table = support.linnet("speak", LONG_CLAUSES, *flags).stderr.splitlines()
    for kernel, least in [("depth-first", 5), ("concat", 5)]:
        row = [line for line in table if kernel in line][-1].split()
        assert int(row[row.index("cpu") - 1]) >= least


@pytest.mark.full
def test_ten_thousand_words_take_no_more_memory_than_one_thousand(tmp_path, capsys):
    chance = random.Random(0)
    words = LONG_CLAUSES.lower().replace(".", "").split()
    peaks = []
    for count in (1_000, 10_000):
        text = []
        while len(text) < count:
            first, *rest = chance.choices(words, k=chance.randint(4, 30))
            text += [first.title(), *rest, "again."]
        (tmp_path / "text").write_text(" ".join(text))
        voice = voice_path(support.DEFAULT_VOICE)
        command = [support.LINNET, "speak", "-i", tmp_path / "text", "--voice", voice, "--raw"]
        peaks.append(measure.peak_memory_mb(command))
    with capsys.disabled():
        print(f"\nPeak memory: {peaks[0]:.1f} MB for 1,000 words, {peaks[1]:.1f} for 10,000")
    assert peaks[1] < 1.15 * peaks[0]


class TestWhereTheSoundGoes:
    @pytest.fixture
    def speak(self, tmp_path):
        return ["speak", "Hello there. Good morning.", "--voice", make_voice(tmp_path / "voice")]

    @pytest.fixture
    def samples(self, speak):
        with Engine(speak[3]) as engine, Stream(engine) as stream:
            stream.say(speak[1])
            return np.concatenate(list(stream.chunks()))

    @pytest.mark.parametrize("sink", ["first", "second"])
    def test_with_no_output_it_plays(self, speak, samples, sink):
        with SoundServer(RATE) as server:
            heard = server.listen(sink)
            device = ["--sound-device", "pulse:second"] if sink == "second" else []
            support.linnet(*speak, *device, env=server.env)
            played = heard()
        np.testing.assert_array_equal(played, samples[samples != 0])

    def test_no_sound_device_is_an_error_that_says_what_to_do(self, speak, tmp_path):
        assert "-o FILE.wav" in error_of(*speak, env=no_sound(tmp_path))

    @pytest.mark.parametrize(
        ("name", "magic"), [("a.flac", b"fLaC"), ("a.opus", b"OggS"), ("a.MP3", b"\xff")]
    )
    def test_the_extension_picks_the_format(self, speak, samples, tmp_path, name, magic):
        support.linnet(*speak, "-o", tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(magic)
        rate, sound = audio_api.read(tmp_path / name)
        assert len(sound) / rate == pytest.approx(len(samples) / RATE, abs=0.1)

    def test_a_plot(self, speak, tmp_path):
        support.linnet(*speak, "-o", tmp_path / "a.wav", "--plot", tmp_path / "a.png")
        alone = support.linnet(*speak, "--plot", tmp_path / "b.png", env=no_sound(tmp_path))
        assert "only drawn" in alone.stderr
        assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()
        assert "absent" in error_of(
            *speak, "-o", tmp_path / "c.wav", "--plot", tmp_path / "absent/c"
        )
        same = ["-o", "c.wav", "--plot", "./c.wav"]
        assert "same file" in error_of(*speak, *same, status=2, cwd=tmp_path)
        assert not (tmp_path / "c.wav").exists()
