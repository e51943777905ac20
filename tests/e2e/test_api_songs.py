"""Singing, and the pitch and formant of speech, through the C API."""

import ctypes
import math
import os
import subprocess
import sys

import numpy as np
import pytest

import capi
import duet
from duet import LYRICS, NOTES, assert_sounds_like, printed
from speech_api import loaded, samples_of
from speech_support import RATE, make_voice, read_wav


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    return make_voice(tmp_path_factory.mktemp("voice"))


@pytest.fixture(scope="module")
def engine(voice):
    with loaded(voice) as handle:
        yield handle


def sing(function, *arguments, **options):
    """`options` are fields of either struct."""
    fields = {name: x.encode() if isinstance(x, str) else x for name, x in options.items()}
    own = {name: fields.pop(name) for name in capi.fields_of("linnet_song_options").keys() & fields}
    speech = capi.struct("linnet_speech_options", **fields)
    song = capi.struct("linnet_song_options", speech=ctypes.addressof(speech), **own)
    return samples_of(capi.make(f"linnet_engine_{function}", *arguments, song))


def refusal(*arguments, **options):
    with pytest.raises(capi.Error) as caught:
        sing(*arguments, **options)
    return caught.value.status, str(caught.value)


def test_the_defaults_are_the_commands(engine, voice):
    samples = samples_of(capi.make("linnet_engine_sing", engine, LYRICS, NOTES, None))
    assert_sounds_like(samples, printed("sing", voice=voice, lyrics=LYRICS, notes=NOTES))
    assert 0 < len(samples) / RATE - duet.SECONDS <= 0.3


def test_a_file_and_its_bytes_take_every_option(engine, voice):
    expected = printed("sing", duet.FILE, voice=voice, **duet.EVERY_FLAG)
    data = duet.FILE.read_bytes()
    assert_sounds_like(sing("sing_file", engine, duet.FILE, None, **duet.EVERYTHING), expected)
    samples = sing("sing_memory", engine, data, len(data), None, **duet.EVERYTHING)
    assert_sounds_like(samples, expected)


@pytest.mark.parametrize("name", duet.EVERYTHING)
def test_each_option_changes_the_sound(engine, name):
    """Or the comparisons with the command would prove nothing of it."""
    others = {key: value for key, value in duet.EVERYTHING.items() if key != name}
    whole = sing("sing_file", engine, duet.FILE, None, **duet.EVERYTHING)
    without = sing("sing_file", engine, duet.FILE, None, **others)
    assert len(whole) != len(without) or np.abs(whole - without).max() > 0.001


def test_lyrics_take_the_place_of_a_files(engine):
    second = sing("sing_file", engine, duet.FILE, None, verse=2)
    np.testing.assert_array_equal(sing("sing_file", engine, duet.FILE, "Fly home"), second)


def test_speech_takes_a_pitch_and_a_formant_unless_its_struct_is_older(engine, voice):
    def speak(options):
        return samples_of(capi.make("linnet_engine_synthesize", engine, "Hello.", options))

    options = capi.struct("linnet_speech_options", pitch=4, formant=-2)
    assert_sounds_like(speak(options), printed("speak", "Hello.", voice=voice, pitch=4, formant=-2))
    assert not np.array_equal(speak(options), speak(None))
    options.struct_size = type(options).pitch.offset
    assert options.struct_size == 80
    np.testing.assert_array_equal(speak(options), speak(None))


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("pitch", -24.5, 24.5),
        ("formant", -12.5, 12.5),
        ("transpose", -48.5, 48.5),
        ("tempo", 9, 1001),
        ("vibrato", -1, 201),
        ("vibrato_rate", 0, 13),
        ("glide", -0.1, 1.1),
    ],
)
def test_numbers_out_of_range_are_refused(engine, name, low, high):
    for value in (low, high, math.nan, math.inf):
        status, message = refusal("sing", engine, LYRICS, NOTES, **{name: value})
        assert status == capi.INVALID_ARGUMENT
        assert f"'{name}' must be from" in message


@pytest.mark.parametrize(
    ("function", "arguments", "options", "words"),
    [
        ("sing", [None, NOTES], {}, "'lyrics'"),
        ("sing", [LYRICS, None], {}, "'notes'"),
        ("sing", [LYRICS, "G4:0.3 H4:1"], {}, "H4"),
        ("sing", [LYRICS, NOTES], {"transpose": 24}, "G6"),
        ("sing", ["one two three", NOTES], {}, "3 syllables"),
        ("sing_file", [None, None], {}, "'path'"),
        ("sing_file", [duet.FILE, None], {"part": "Tenor"}, "Tenor"),
        ("sing_file", [duet.FILE, None], {"verse": -1}, "'verse'"),
        ("sing_memory", [None, 4, None], {}, "'score'"),
        ("sing_memory", [None, 0, None], {}, "the score"),
        ("sing_memory", [b"MThd", 4, None], {}, "the score"),
    ],
)
def test_bad_arguments_are_refused(engine, function, arguments, options, words):
    status, message = refusal(function, engine, *arguments, **options)
    assert status == capi.INVALID_ARGUMENT
    assert words in message


def test_an_absent_file_or_engine_is_refused(engine, tmp_path):
    status, message = refusal("sing_file", engine, tmp_path / "absent.mid", None)
    assert status == capi.IO
    assert "absent.mid" in message
    assert refusal("sing", None, LYRICS, NOTES)[0] == capi.INVALID_ARGUMENT


def test_a_song_beyond_the_memory_is_an_error(voice):
    code = """import capi, sys
engine = capi.make("linnet_engine_load", sys.argv[1], None)
capi.make("linnet_engine_sing", engine, "la la", "C4:1 R:3000 C4:1", None)"""
    result = subprocess.run(
        [sys.executable, "-c", code, voice],
        env={**os.environ, "LINNET_MEMORY_MB": "200", "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "there is not enough memory" in result.stderr


def test_the_example_sings_eight_beats(voice, tmp_path):
    program = capi.LIBRARY.parent / "examples" / "sing_c"
    subprocess.run([program, voice, tmp_path / "song.wav"], check=True)
    samples, rate = read_wav(tmp_path / "song.wav")
    assert 0 < len(samples) / rate - 8 * 60 / 110 <= 0.3
    assert np.abs(samples).max() > 1000
