"""Singing, and the pitch and formant of speech."""

import asyncio

import numpy as np
import pytest

import duet
import linnet
from duet import LYRICS, NOTES, assert_sounds_like, printed
from speech_support import make_voice


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return make_voice(tmp_path_factory.mktemp("voice"))


@pytest.fixture(scope="module")
def voice(path):
    return linnet.Voice(path)


def test_notes_are_sung_as_by_the_command(voice, path):
    expected = printed("sing", voice=path, lyrics=LYRICS, notes=NOTES)
    for audio in (
        voice.sing(LYRICS, NOTES),
        asyncio.run(voice.sing_async(LYRICS, NOTES)),
        linnet.sing(LYRICS, NOTES, path),
    ):
        assert_sounds_like(audio.samples, expected)
        assert voice.SONG_LEAD_IN <= audio.duration - duet.SECONDS <= 0.3


def test_a_score_takes_every_option(voice, path):
    expected = printed("sing", duet.FILE, voice=path, **duet.EVERY_FLAG)
    for score in (duet.FILE, str(duet.FILE), bytearray(duet.FILE.read_bytes())):
        assert_sounds_like(voice.sing(score=score, **duet.EVERYTHING).samples, expected)
    same = duet.EVERYTHING | {"part": 2, "verse": None}
    assert_sounds_like(voice.sing("Come near", score=duet.FILE, **same).samples, expected)


def test_speech_takes_a_pitch_and_a_formant(voice, path):
    shape = {"pitch": 4, "formant": -2}
    expected = printed("speak", "Hello.", voice=path, **shape)
    assert_sounds_like(voice.speak("Hello.", **shape).samples, expected)
    assert_sounds_like(linnet.Audio.join(voice.stream("Hello.", **shape)).samples, expected)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        ([LYRICS], {}, TypeError, "lyrics and notes"),
        ([None, NOTES], {}, TypeError, "lyrics and notes"),
        ([LYRICS, NOTES], {"score": duet.FILE}, TypeError, "either"),
        ([LYRICS, [60, 62]], {}, TypeError, "the notes must be a str"),
        ([LYRICS, NOTES], {"timings": True}, TypeError, "timings"),
        ([LYRICS, NOTES], {"glide": np.nan}, linnet.InvalidArgumentError, "glide"),
        (["one two three", NOTES], {}, linnet.InvalidArgumentError, "3 syllables"),
        ([], {"score": b"MThd"}, linnet.InvalidArgumentError, "the score"),
        ([], {"score": "absent.mid"}, linnet.FileError, "absent.mid"),
    ],
)
def test_bad_arguments_are_refused(voice, arguments, options, error, words):
    with pytest.raises(error, match=words):
        voice.sing(*arguments, **options)


def test_cancelling_the_task_stops_a_song(voice):
    sung = voice.sing_async("la " * 3000, "C4:0.5 R:0.5 " * 3000)
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(sung, 0.05))
