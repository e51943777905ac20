"""Everyday text through `linnet speak`. The unit tests' readings.txt has the rules one by one."""

import textwrap

import pytest

import support
from speech_support import RATE, error_of, make_voice

PROSE = (
    "It was late in the evening when the last of the travellers reached London and found an inn "
    "by the river, where the landlord gave them bread and told them of the road that lay ahead."
)


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    return make_voice(tmp_path_factory.mktemp("voice"))


def printed(voice, what, text):
    return support.linnet(
        "speak", "--voice", voice, f"--print-{what}", "--", text
    ).stdout.splitlines()


def sound(voice, content, *flags):
    return support.linnet(
        "speak", "--voice", voice, "--raw", *flags, stdin=content, text=False
    ).stdout


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("It cost $42 in 1968.", ["It cost forty-two dollars in nineteen sixty-eight."]),
        ("£3.50 or €1", ["three pounds and fifty pence or one euro"]),
        ("3.5 kg, 12%, 21st", ["three point five kilograms, twelve percent, twenty-first"]),
        ("9:05 pm, 2031-03-04", ["nine oh five PM, March fourth, twenty thirty-one"]),
        (
            "1,250, -4 °C, 10-12",
            ["one thousand two hundred fifty, minus four degrees Celsius, ten to twelve"],
        ),
        ("# Title\n- eggs\n- milk\n1. Bake", ["Title", "eggs", "milk", "one, Bake"]),
        (textwrap.fill(PROSE, 72), [PROSE]),
        ("**bold**, [text](link), `code`", ["bold, text, code"]),
        ("--help <b> & [[ x", ["--help <b> & [[ x"]),
    ],
)
def test_what_is_said(voice, text, sentences):
    assert printed(voice, "text", text) == sentences
    assert len(printed(voice, "phonemes", text)) == len(sentences)


def test_abbreviations_make_no_pause(voice):
    [sentence] = printed(voice, "phonemes", "Dr. A. B. Stone lives on Elm St. near No. 5.")
    assert not set(sentence[:-1]) & set(".,;")
    assert " ˈeɪ bˈiː stˈoʊn lˈɪvz " in sentence


@pytest.mark.parametrize("text", ["the U.S.A. is", "the U.A.E. is", "at 9 a.m. today", "an N/A is"])
def test_a_spelled_a_is_the_letter(voice, text):
    [sentence] = printed(voice, "phonemes", text)
    assert "eɪ" in sentence.removesuffix("dˈeɪ")
    assert "dˈɑːt" not in sentence


@pytest.mark.parametrize("text", ["Wait... what?", "Wait…what?", "Wait . . . what?"])
def test_an_ellipsis_is_a_pause(voice, text):
    assert printed(voice, "phonemes", text) == printed(voice, "phonemes", "Wait, what?")


def test_what_looks_like_markup_is_heard_as_text(voice):
    [marked] = printed(voice, "phonemes", "--help <b> & [[note]] here")
    assert [marked] == printed(voice, "phonemes", "help b and note here")


def test_a_comparison_is_heard(voice):
    assert printed(voice, "phonemes", "age < limit") == printed(
        voice, "phonemes", "age less than limit"
    )


def test_encodings_and_typesetting_change_no_sound(voice):
    plain = 'The "café" isn\'t 5 km off.\n\n- Go to-\nday'
    typeset = "The “cafe\u0301” isn’t 5\u00a0km o\u00adff.\r\n\r\n• Go to\u00ad\r\nday"
    expected = sound(voice, plain.encode())
    for encoding in ["utf-8", "utf-8-sig", "utf-16"]:
        assert sound(voice, typeset.encode(encoding)) == expected


def test_other_encodings_are_named(voice, tmp_path):
    (tmp_path / "old").write_bytes("A café".encode("cp1252") + b" here")
    assert "Windows-1252" in error_of("speak", "--voice", voice, "--raw", "-i", tmp_path / "old")


@pytest.mark.parametrize("text", ["", "  ", "?!", "👍🏽 ❤️", "# \n\n---\n- \n```\n```"])
def test_wordless_text_gets_a_message(voice, text):
    assert "nothing to speak" in error_of("speak", "--voice", voice, "--raw", stdin=text)


def test_endless_text_loses_no_word(voice):
    lines = printed(voice, "text", "pay $5 now or " * 1250)
    assert " ".join(lines) + " " == "pay five dollars now or " * 1250


@pytest.mark.parametrize("seconds", [0.1, 0.333])
def test_a_gap_is_whole_samples(voice, seconds):
    closed, spaced = (sound(voice, b"One. Two.", "--sentence-silence", gap) for gap in (0, seconds))
    assert len(spaced) - len(closed) == 2 * round(seconds * RATE)
