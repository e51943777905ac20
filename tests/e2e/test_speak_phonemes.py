"""Phonemes and ids, against Piper's."""

import json
import re
import unicodedata

import numpy as np
import pytest
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP, phonemes_to_ids
from piper.phonemize_espeak import EspeakPhonemizer

import support
from speech_support import make_voice, read_wav

TEXTS = {
    "en-us": [
        "Hello there.",
        "No mark at the end",
        "One, two: three; then some. Is it? Yes! Good",
        'He said "Go." Then (why?) he left.',
        '"Hi," she said. "What?!" he asked — twice – or so.',
        "Smith paid for notes.txt at noon, or late. it was fine.",
        "Really?? Yes!!! Fine.",
        "Go. I",
        "It is, " + "of the many and " * 14 + "so on (it is). The end.",
        "It's a well-known fact (isn't it?), they think.",
        "A naïve café.",
    ],
    "es": ["¿Qué tal? ¡Muy bien! Hola, amigo."],
    "de": ["Am 3. Mai kam sie. Schön, nicht?"],
    "fr": ["Bonjour ! Un bon vin blanc ; le football, non ?"],
    "ru": ["Да, это так. Кто там?"],
}


def sentences(voice, *args, **options):
    return support.linnet_json("speak", "--voice", voice, "--print-phonemes", *args, **options)


def phonemes(voice, *args, **options):
    return [sentence["phonemes"] for sentence in sentences(voice, *args, **options)]


def outline(sentence):
    """Words and marks. The sounds of some words differ between versions of espeak-ng."""
    return re.sub(r"[^ .,:;?!]+", "w", "".join(sentence).strip())


@pytest.fixture
def voice(tmp_path):
    return make_voice(tmp_path, phoneme_id_map=DEFAULT_PHONEME_ID_MAP)


@pytest.mark.parametrize(
    ("language", "text"), [(language, text) for language in TEXTS for text in TEXTS[language]]
)
def test_sentences_marks_and_ids_are_pipers(tmp_path, language, text):
    voice = make_voice(tmp_path, phoneme_id_map=DEFAULT_PHONEME_ID_MAP, espeak={"voice": language})
    ours = sentences(voice, text)
    theirs = EspeakPhonemizer().phonemize(language, text + " ")
    assert [outline(s["phonemes"]) for s in ours] == [outline(s) for s in theirs if s]
    for sentence in ours:
        assert unicodedata.is_normalized("NFD", sentence["phonemes"])
        assert "(" not in sentence["phonemes"]
        assert sentence["ids"] == phonemes_to_ids(list(sentence["phonemes"]))


def test_vowel_clusters_are_pipers(tmp_path):
    clusters = [("a", "ɪ"), ("a", "ʊ"), ("o", "ʊ"), ("e", "ɪ")]
    voice = make_voice(tmp_path, phoneme_id_map=DEFAULT_PHONEME_ID_MAP, vowel_clusters=clusters)
    text = "How nice, they go home."
    [theirs] = EspeakPhonemizer().phonemize("en-us", text, set(clusters))
    assert "aɪ" in theirs
    printed = support.linnet("speak", text, "--voice", voice, "--print-phonemes", "--print-ids")
    assert printed.stdout.splitlines() == [
        "".join(theirs),
        " ".join(map(str, phonemes_to_ids(theirs))),
    ]


def test_a_text_voice_needs_no_helper_and_warns_once_of_a_missing_symbol(tmp_path):
    voice = make_voice(tmp_path, phoneme_id_map=DEFAULT_PHONEME_ID_MAP, phoneme_type="text")
    command = ["speak", "Maç ж ж", "--voice", voice, "--print-ids", "--json"]
    result = support.linnet(*command, env={"LINNET_ESPEAK": tmp_path / "absent"})
    assert json.loads(result.stdout)[0]["ids"] == phonemes_to_ids(list("mac\u0327  "))
    assert result.stderr.count("U+0436") == 1


def test_an_ellipsis_is_a_pause(voice):
    expected = phonemes(voice, "Wait, what?")
    assert phonemes(voice, "Wait... what?") == phonemes(voice, "Wait… what?") == expected


def test_a_blank_line_ends_a_heading(voice):
    assert phonemes(voice, "Title\n\nsome\ntext") == ["tˈaɪɾəl", "sˌʌm tˈɛkst"]


@pytest.mark.parametrize(
    ("text", "sounds"),
    [
        ("<b>bold</b>", "bˈiː bˈoʊld"),
        ("this &amp; that", "ænd ˈæmp"),
        ("[[table]] top", "tˈeɪbəl"),
        ("--help", "hˈɛlp"),
        ("one \x01Vfr two", "tˈuː"),
    ],
)
def test_markup_and_options_stay_text(voice, text, sounds):
    assert (
        sounds in support.linnet("speak", "--voice", voice, "--print-phonemes", "--", text).stdout
    )


@pytest.mark.parametrize(
    ("word", "sound", "each"),
    [
        ("banana", "bɐnˈænə", 1),
        ("777777777", "sˈɛvən", 9),
        ("WWWWW", "ʌbəlj", 5),
        ("o(o)o", "oʊ", 3),
        ("你好", "lˌɛɾɚ", 2),
    ],
)
def test_every_word_of_a_long_run_is_spoken(voice, word, sound, each):
    pieces = sentences(voice, stdin=f"{word} " * 5000)
    assert max(len(piece["ids"]) for piece in pieces) <= 603
    assert " ".join(piece["phonemes"] for piece in pieces).count(sound) == 5000 * each


@pytest.mark.parametrize("name", support.VOICES)
def test_real_voices_are_loud_enough_and_do_not_clip(name, tmp_path):
    model = support.voice_path(name)
    support.linnet(
        "speak", "Ah, how marvellous! Stop that.", "--voice", model, "-o", tmp_path / "a"
    )
    samples, rate = read_wav(tmp_path / "a")
    assert rate == 22050
    assert 0.2 < np.abs(samples / 32767).max() < 1
