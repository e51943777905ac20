"""The sound of `linnet sing`, and of speech with another pitch. test_scores.py reads scores."""

import json

import numpy as np
import pytest
from onnx import TensorProto

import support
import tiny_kokoro
from extension_support import extend, pack
from speech_support import RATE, error_of, make_voice, read_wav

LEAD_IN, TAIL = 0.15, 0.05
SENTENCE = "We were all rowing along a narrow river."


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return make_voice(tmp_path_factory.mktemp("voice"))


@pytest.fixture
def sound(tmp_path):
    def run(*arguments):
        support.linnet(*arguments, "-o", tmp_path / "out.wav")
        samples, rate = read_wav(tmp_path / "out.wav")
        return samples / 32768, rate

    return run


@pytest.fixture
def sing(sound):
    return lambda lyrics, notes, *flags: sound("sing", "--lyrics", lyrics, "--notes", notes, *flags)


def pitch_of(samples, rate):
    """As a MIDI number, by YIN's normalised difference. NaN if the sound has none."""
    longest = rate // 60
    samples = np.convolve(samples, np.hanning(rate // 1000), "same")
    count = len(samples) - longest
    shifted = np.lib.stride_tricks.sliding_window_view(samples, count)[1:]
    difference = ((shifted - samples[:count]) ** 2).sum(1) + 1e-12
    relative = difference * np.arange(1, longest + 1) / difference.cumsum()
    dips = np.flatnonzero((relative[1:-1] < 0.2) & (relative[1:-1] <= relative[2:])) + 1
    if len(dips) == 0:
        return np.nan
    left, here, right = difference[dips[0] - 1 : dips[0] + 2]
    period = dips[0] + 1 + (left - right) / (2 * (left - 2 * here + right))
    return 69 + 12 * np.log2(rate / period / 440)


def track(samples, rate):
    size = rate // 25
    starts = range(0, len(samples) - size, size // 2)
    return np.array([pitch_of(samples[at : at + size], rate) for at in starts])


def between(samples, rate, start, end):
    return samples[round((LEAD_IN + start) * rate) : round((LEAD_IN + end) * rate)]


def level(samples):
    return np.sqrt(np.mean(samples**2))


def test_a_real_voice_sings_in_tune_and_in_time(sing):
    notes = "G3:0.5 D4:0.5 G4:0.5 64.5:0.25 R:0.75 D5:0.5 C5:0.5 R:0.25 A4:1 R:0.5"
    samples, rate = sing("Sea-side par-ty, stars _ _", notes, "--vibrato", 0)
    assert len(samples) == pytest.approx((LEAD_IN + 5.25 + TAIL) * rate, abs=1)
    assert np.abs(samples).max() < 0.95
    for start, pitch in {0: 55, 0.5: 62, 1: 67, 1.5: 64.5, 2.5: 74, 3: 72, 3.75: 69}.items():
        held = between(samples, rate, start + 0.07, start + 0.14)
        assert pitch_of(held, rate) == pytest.approx(pitch, abs=0.1), start
        assert 0.07 < level(held) < 0.2
    for start, end in [(1.78, 2.1), (3.55, 3.7), (4.78, 5.25)]:
        assert level(between(samples, rate, start, end)) < 1e-4
    for beat in (0, 0.5, 1, 2.5):  # each follows a consonant that has no pitch
        assert np.isnan(pitch_of(between(samples, rate, beat - 0.08, beat - 0.04), rate))
        assert pitch_of(between(samples, rate, beat + 0.03, beat + 0.07), rate) > 0


def test_a_long_note_is_steady_under_its_vibrato(sing):
    samples, rate = sing("Ah", "A3:4", "--vibrato", 80, "--vibrato-rate", 4)
    held = between(samples, rate, 1, 3.04)
    cents = 100 * (track(held, rate)[:100] - 57)
    assert np.abs(np.fft.rfft(cents)).argmax() == 8  # waves in two seconds
    assert (cents.min(), cents.max()) == pytest.approx((-80, 80), abs=8)
    levels = [level(block) for block in np.array_split(held, 8)]
    assert max(levels) < 1.3 * min(levels)


def test_threads_change_nothing_at_high_quality_and_the_seed_does(sing, tiny):
    def song(*flags):
        return sing(
            "la di da", "C4:0.3 E4:0.3 G4:0.3", "--voice", tiny, "--quality", "high", *flags
        )

    assert np.array_equal(song("--threads", 1)[0], song("--threads", 3)[0])
    assert not np.array_equal(song()[0], song("--seed", 1)[0])


@pytest.mark.parametrize(
    ("lyrics", "notes", "seconds"),
    [
        ("strengths " * 40, "C2:0.001 C6:0.001 " * 20, 0.04),
        ("hmm, [[lˈɑː]] 42 AH-HA", "R:1 C4:0.1 R:0.07 D4:0.1 R:0.3 E4:0.1 F4:0.1 R:1 G4:0.1", 2.87),
        ("la-" * 19 + "la", "C4:0.05 " * 20, 1),
    ],
)
def test_any_song_is_as_long_as_its_score(sing, tiny, lyrics, notes, seconds):
    samples, _ = sing(lyrics, notes, "--voice", tiny)
    assert len(samples) == pytest.approx((LEAD_IN + seconds + TAIL) * RATE, abs=1)
    assert 0 < np.abs(samples).max() < 0.95


def test_voices_of_every_kind_sing(sing, tiny, tmp_path):
    kokoro = tiny_kokoro.make_folder(tmp_path / "kokoro")
    whole_speeds = tmp_path / "whole.onnx"
    whole_speeds.write_bytes(tiny_kokoro.model("tokens", TensorProto.INT32, gives_durations=True))
    silences = make_voice(tmp_path / "silences", inference={"phoneme_silence": {",": 0.2}})
    for voice in (
        [pack(tiny, tmp_path / "voice.lef")],
        [make_voice(tmp_path / "letters", phoneme_type="text")],
        [silences],
        [kokoro],
        [kokoro / "voices/af_heart.bin", "--voice-model", whole_speeds],
    ):
        samples, rate = sing("la la", "A3:1 R:0.5 E4:1", "--vibrato", 0, "--voice", *voice)
        for start, pitch in ((0.15, 57), (1.65, 64)):
            # Random weights have any resonance, so the strongest partial may be any harmonic.
            held = between(samples, rate, start, start + 0.2)
            spectrum = np.abs(np.fft.rfft(held * np.hanning(len(held)), rate))
            number = spectrum[: rate // 8].argmax() / (440 * 2 ** ((pitch - 69) / 12))
            assert number == pytest.approx(max(round(number), 1), abs=0.01), voice


def test_lyrics_are_read_as_a_singer_would(sing, tiny):
    def song(lyrics):
        return sing(lyrics, "C4:0.2 " * 16, "--voice", tiny)[0]

    written = "HEAV'N FLOW’RS MMM OOOOH, NA-NA-NA FA-LA-LA IT Is TH'E-TER-NAL US"
    meant = "heaven flowers [[m]] [[ˈuː]], na na na fa la la it Is the~e-ter-nal us"
    assert np.array_equal(song(written), song(meant))


def test_a_lexicon_and_an_extension_apply(sing, tiny, tmp_path):
    def song(lyrics, *flags):
        return sing(lyrics, "C4:0.3 D4:0.3", "--voice", tiny, *flags)[0]

    (tmp_path / "words.json").write_text(json.dumps({"xyzzy": "hello"}))
    assert np.array_equal(song("xyz-zy", "--lexicon", tmp_path / "words.json"), song("hel-lo"))
    manifest = {"profile": {"formant_shift": 2}, "effects": [{"type": "gain", "db": -20}]}
    (tmp_path / "m.json").write_text(json.dumps(manifest))
    extension = extend(tmp_path / "x.lefx", "--manifest", tmp_path / "m.json")
    expected = song("la la", "--formant", 2, "--volume", 0.1)
    assert np.abs(song("la la", "--extension", extension) - expected).max() < 1e-4


@pytest.mark.parametrize(
    ("word", "cause"), [("[[ˈ]]", "makes no sound"), ("la" * 60, "too long for one word")]
)
def test_a_word_that_cannot_be_sung_is_named(tiny, tmp_path, word, cause):
    flags = ["--notes", "C4:1 D4:1", "--voice", tiny, "-o", tmp_path / "out.wav"]
    line = error_of("sing", "--lyrics", f"la {word}", *flags)
    assert cause in line
    assert "note 2" in line
    assert not (tmp_path / "out.wav").exists()


def test_pitch_moves_speech_and_keeps_its_length_and_timestamps(sound, tmp_path):
    plain, rate = sound("speak", SENTENCE, "--timestamps", tmp_path / "plain.json")
    higher, _ = sound("speak", SENTENCE, "--pitch", 4, "--timestamps", tmp_path / "higher.json")
    assert len(higher) == len(plain)
    assert np.nanmedian(track(higher, rate) - track(plain, rate)) == pytest.approx(4, abs=0.1)
    assert level(higher) == pytest.approx(level(plain), rel=0.1)
    assert (tmp_path / "higher.json").read_text() == (tmp_path / "plain.json").read_text()


@pytest.mark.parametrize(
    ("markup", "flags"),
    [
        ('<prosody pitch="+2st">{}</prosody>', ["--pitch", 2]),
        ('<prosody pitch="-50%" formant="+1st">{}</prosody>', ["--pitch", -12, "--formant", 1]),
        ('<prosody pitch="high"><prosody pitch="-1st">{}</prosody></prosody>', ["--pitch", 2]),
        ('<prosody pitch="99Hz"><prosody pitch="default">{}</prosody></prosody>', []),
    ],
)
def test_prosody_is_as_the_flags(sound, tiny, markup, flags):
    actual, _ = sound("speak", "--ssml", markup.format("Hello."), "--voice", tiny)
    assert np.array_equal(actual, sound("speak", "Hello.", "--voice", tiny, *flags)[0])


def test_prosody_and_a_profile_say_where_the_pitch_lies(sound, tmp_path):
    level_speech = f'<prosody pitch="220Hz" range="0%">{SENTENCE}</prosody>'
    pitches = track(*sound("speak", "--ssml", level_speech))
    assert np.nanpercentile(pitches, [10, 90]) == pytest.approx([57, 57], abs=0.2)
    (tmp_path / "m.json").write_text(json.dumps({"profile": {"pitch_range": [110, 147]}}))
    extension = extend(tmp_path / "x.lefx", "--manifest", tmp_path / "m.json")
    low, middle, high = np.nanpercentile(
        track(*sound("speak", SENTENCE, "--extension", extension)), [5, 50, 95]
    )
    assert (middle, high - low) == pytest.approx((47.5, 5), abs=0.7)


@pytest.mark.parametrize("attribute", ['pitch="2"', 'pitch="0Hz"', 'range="wide"', 'formant="3Hz"'])
def test_prosody_of_the_wrong_form_is_refused(attribute):
    line = error_of("speak", "--ssml", f"<prosody {attribute}>a</prosody>", "--print-text")
    assert attribute.split("=")[0] in line


@pytest.mark.full
@pytest.mark.parametrize("voice", ["en_US-ljspeech-medium", "en_US-john-medium", "af_heart"])
def test_praat_and_whisper_find_every_floor_met(voice, tmp_path):
    from bench import singing

    assert singing.measure_songs(voice, tmp_path).misses() == []
    assert singing.measure_shift(voice, tmp_path).misses() == []


@pytest.mark.full
@pytest.mark.parametrize("semitones", [-2, 2])
def test_praat_finds_the_formants_moved_and_the_pitch_kept(tmp_path, semitones):
    from bench import sung_sound

    speak = ["speak", SENTENCE * 3, "--voice", "en_US-john-medium", "-o"]
    support.linnet(*speak, tmp_path / "plain.wav")
    support.linnet(*speak, tmp_path / "moved.wav", "--formant", semitones)
    plain, moved = (sung_sound.read_sound(tmp_path / f"{name}.wav") for name in ("plain", "moved"))
    assert np.median(sung_sound.shift_cents(plain, moved)) == pytest.approx(0, abs=10)
    # Linear prediction reads any shift as smaller than it is, so an exact one is the reference.
    speed = 2 ** (semitones / 12)
    exact = plain.copy()
    exact.override_sampling_frequency(plain.sampling_frequency * speed)
    expected = sung_sound.formant_cents(plain, exact, speed)
    assert min(np.abs(expected)) > 80
    assert sung_sound.formant_cents(plain, moved) == pytest.approx(expected, abs=50)
