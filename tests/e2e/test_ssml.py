"""`linnet speak --ssml`, against the same speech asked for with flags."""

import html
import json
import random
import re

import numpy as np
import pytest

import support
from speech_support import RATE, error_of, make_voice

NOISELESS = ["--noise-scale", 0, "--noise-w", 0]


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    return make_voice(tmp_path_factory.mktemp("voice"))


def speak(voice, *args, **options):
    command = ["speak", "--voice", voice, "--raw", *NOISELESS, *args]
    result = support.linnet(*command, text=False, **options)
    return np.frombuffer(result.stdout, "<i2").astype(int), result.stderr.decode()


def read(document, *flags, **options):
    return support.linnet("speak", "--ssml", "--print-text", *flags, stdin=document, **options)


def words_of(text):
    return re.sub(r"[^\w\[\]ˈ ]", " ", text.lower()).split()


@pytest.mark.parametrize(
    ("document", "sentences"),
    [
        ("<speak>One. Two.</speak>", ["one", "two"]),
        ("No root <break/> here.", ["no root here"]),
        (
            "<speak><p><s>One</s><s>Two</s></p><p>Three</p>Four</speak>",
            ["one", "two", "three", "four"],
        ),
        ("<speak>It cost $42.</speak>", ["it cost forty two dollars"]),
        ("<speak>One\n\ntwo<!-- no -->.<?pi no?></speak>", ["one two"]),
        ('The <sub alias="World Wide Web">WWW</sub>, then.', ["the world wide web then"]),
        ('Say <sub alias="this"/>.', ["say this"]),
        ('<phoneme alphabet="ipa" ph="t&#x259;mˈɑ">tomato</phoneme> soup', ["[[təmˈɑ]] soup"]),
        ('<phoneme ph="/\'pi:.kæn/">pecan</phoneme>', ["[[ˈpiːkæn]]"]),
        (
            '<say-as interpret-as="cardinal">1968</say-as>',
            ["one thousand nine hundred sixty eight"],
        ),
        ('<say-as interpret-as="ordinal">3</say-as> place', ["third place"]),
        ('<say-as interpret-as="digits">120</say-as>', ["one two zero"]),
        ('Oh <say-as interpret-as="expletive">darn</say-as>!', ["oh beep"]),
        ("cup<mark name='a'/>board", ["cup board"]),
        ("<metadata><a>No</a></metadata><w>Yes</w><meta name='a'/>", ["yes"]),
        (
            '<x:speak xmlns:x="http://www.w3.org/2001/10/synthesis"><x:s>Up</x:s>Down</x:speak>',
            ["up", "down"],
        ),
        (
            '<?xml version="1.0"?>\n<!DOCTYPE speak PUBLIC "-//W3C//DTD SYNTHESIS 1.0//EN" "a">'
            '<speak version="1.0" xmlns="http://www.w3.org/2001/10/synthesis"'
            ' xml:lang="en-GB">Hi</speak>',
            ["hi"],
        ),
    ],
)
def test_what_is_said(document, sentences):
    result = read(document)
    assert [" ".join(words_of(line)) for line in result.stdout.splitlines()] == sentences
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("own", "document", "lines"),
    [
        (
            "en_US-ljspeech-medium",
            'It is 12. <voice name="de_DE-thorsten-medium">Es ist 12.</voice> Not 13.',
            ["It is twelve.", "Es ist 12.", "Not thirteen."],
        ),
        (
            "de_DE-thorsten-medium",
            '<s>Sag 2 mal <voice name="af_sky+af_bella">$42</voice>, oder 3</s>Gut',
            ["Sag 2 mal forty-two dollars, oder 3", "Gut"],
        ),
        (
            "af_heart",
            'Say 1, <voice name="ef_dora"><break/>¿<sub alias="2">II</sub> o '
            '<voice name="anna">3</voice></voice>? And 4.',
            ["Say one, ¿2 o three?", "And four."],
        ),
    ],
)
def test_each_voice_reads_numbers_in_its_own_language(own, document, lines):
    assert read(document, "--voice", own).stdout.splitlines() == lines


def test_what_is_not_supported_is_spoken_with_one_warning():
    once = (
        '<emphasis>One</emphasis> <amazon:effect name="whispered">two</amazon:effect> '
        '<prosody contour="high">three</prosody> <audio src="a.wav"><desc>no</desc>four</audio> '
        '<phoneme alphabet="x-sampa" ph="faIv">five</phoneme> <lang xml:lang="fr">six</lang> '
        '<say-as interpret-as="name">seven</say-as> <voice gender="male">eight</voice>. '
    )
    result = read(f"<speak>{once * 2}</speak>")
    assert words_of(result.stdout) == 2 * words_of("one two three four five six seven eight")
    causes = [
        "emphasis",
        "amazon:effect",
        "contour",
        "audio",
        "x-sampa",
        '"fr"',
        '"name"',
        "gender",
    ]
    for cause, line in zip(causes, result.stderr.splitlines(), strict=True):
        assert line.startswith("linnet: warning: SSML")
        assert cause in line


def test_a_break_inside_a_word_is_warned_of():
    result = read('<say-as interpret-as="digits">1<break/>2</say-as>')
    assert result.stdout == "one two\n"
    assert "<break> is ignored" in result.stderr


def test_warnings_are_few_and_short():
    tags = "".join(f"<t{index}{'x' * 500}/>" for index in range(200))
    lines = read(f"Hi {tags}").stderr.splitlines()
    assert len(lines) == 21
    assert max(map(len, lines)) < 200


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_words_point_into_the_document(encoding):
    document = (
        '<speak>\r\n<s>Caf&#xE9; é <![CDATA[naïve]]> 😀 R&amp;D</s><sub alias="a b">  W3C </sub>'
        "<prosody rate='slow'>end</prosody>.</speak>"
    )
    sentences = json.loads(read(document.encode(encoding), "--json").stdout)
    words = [word for sentence in sentences for word in sentence["words"]]
    assert [word["word"] for word in words] == ["Café", "é", "naïve", "R&D", "W3C", "end"]
    text = document if encoding == "utf-8" else "\ufeff" + document
    for word in words:
        source = text[word["text_start"] : word["text_end"]]
        assert html.unescape(source) == word["word"]
        assert text.encode()[word["byte_start"] : word["byte_end"]].decode() == source


@pytest.mark.parametrize(
    ("tag", "seconds"),
    [
        ('<break time="1.5s"/>', 1.5),
        ('<break time="250ms" strength="x-strong"/>', 0.25),
        ("<break/>", 0.4),
        ('<break strength="none"/>', 0),
        ('<break strength="x-strong"/><break time=".5s"></break>', 1.7),
        ('<break time="50s"/><break time="99999s"/>', 60),
    ],
)
def test_a_break_replaces_the_gap(voice, tag, seconds):
    expected, _ = speak(voice, "One. Two.", "--sentence-silence", seconds)
    audio, warnings = speak(voice, "--ssml", f"<speak>One. {tag} Two.</speak>")
    np.testing.assert_array_equal(audio, expected)
    assert ("shortened" in warnings) == (seconds == 60)


def test_breaks_at_either_end_are_kept(voice):
    plain, _ = speak(voice, "One.")
    audio, _ = speak(voice, "--ssml", '<break time="1s"/>One.<break time="2s"/>')
    np.testing.assert_array_equal(audio, np.pad(plain, (RATE, 2 * RATE)))


@pytest.mark.parametrize(
    ("attributes", "speed", "volume"),
    [
        (['rate="x-slow" volume="soft"'], 0.5, 0.5),
        (['rate="200%" volume="-6dB"'], 2, 10 ** (-6 / 20)),
        (['rate="0.5" volume="25"'], 0.5, 0.25),
        (['rate="200%" volume="50"', 'rate="-25%" volume="+50%"'], 1.5, 0.75),
        (['rate="200%" volume="-20dB"', 'rate="50%" volume="+14dB"'], 0.5, 10 ** (-6 / 20)),
        (['rate="fast" volume="x-soft"', 'rate="default" volume="+25"'], 1, 0.5),
        (['rate="0%" volume="silent"', 'volume="+6dB"'], 0.1, 0),
    ],
)
def test_prosody_nests(voice, attributes, speed, volume):
    document = "Hello there."
    for pair in reversed(attributes):
        document = f"<prosody {pair}>{document}</prosody>"
    inside, _ = speak(voice, "Hello there.", "--speed", speed, "--volume", volume)
    after, _ = speak(voice, "Bye.")
    audio, _ = speak(voice, "--ssml", document + " Bye.", "--sentence-silence", 0)
    np.testing.assert_allclose(audio, np.concatenate([inside, after]), atol=1)


def test_a_voice_may_be_a_speaker_but_not_a_file(voice, tmp_path):
    anna, own = speak(voice, "Hello.", "--speaker", "anna")[0], speak(voice, "Hello.")[0]
    document = '<voice name="anna">Hello.</voice>Hello.'
    audio, _ = speak(voice, "--ssml", document, "--sentence-silence", 0)
    np.testing.assert_allclose(audio, np.concatenate([anna, own]), atol=1)

    other = make_voice(tmp_path, default_speaker_id=3)
    for name in (other, other.name):
        audio, warnings = speak(
            voice, "--ssml", f'<voice name="{name}">Hello.</voice>', cwd=tmp_path
        )
        np.testing.assert_array_equal(audio, own)
        assert "<voice> is ignored" in warnings


@pytest.mark.parametrize(
    ("document", "place", "cause"),
    [
        ("<speak>\né <s>Hi</speak>", "line 2, column 10", "do not match"),
        ("<speak>Hi", "line 1, column 9", "do not match"),
        ("<speak>\n\nfish & chips</speak>", "line 3, column 6", "&amp;"),
        ("1 < 2", "line 1, column 4", "&lt;"),
        ("a&nbsp;b", "line 1, column 2", "&nbsp;"),
        ("a &#0; b", "line 1, column 3", "not a character"),
        ("a &#xD800; b", "line 1, column 3", "not a character"),
        ("a\0b", "line 1, column 2", "NUL"),
        ('<sub alias="a & b">c</sub>', "line 1, column 15", "&amp;"),
        ("<break time=1s/>", "line 1, column 13", "attribute"),
        ('a <break time="-1s"/>', "line 1, column 3", 'time="-1s"'),
        ('<break strength="huge"/>', "line 1, column 1", "strength"),
        ('<prosody rate="nan">a</prosody>', "line 1, column 1", "rate"),
        ('<prosody volume="3kg">a</prosody>', "line 1, column 1", "volume"),
        ("a <mark/>", "line 1, column 3", "needs the attribute name"),
        pytest.param("<s>" * 100_000 + "</s>" * 100_000, "column 301", "100 deep", id="deep"),
        pytest.param("a " * 4_200_000, "standard input", "8 MiB", id="large"),
        (b"caf\xe9 au lait", "line 1", "UTF-8"),
        ("<speak> </speak>", "standard input", "nothing to speak"),
    ],
)
def test_malformed_documents_are_errors(document, place, cause):
    line = error_of("speak", "--ssml", "--print-text", stdin=document)
    assert place in line
    assert cause in line


def test_no_entity_of_a_dtd_is_expanded(tmp_path):
    (tmp_path / "outside.txt").write_text("aardvark")
    for definition in (f'SYSTEM "{(tmp_path / "outside.txt").as_uri()}"', '"aardvark"'):
        document = f"<!DOCTYPE speak [<!ENTITY e {definition}>]><speak>An &e;</speak>"
        line = error_of("speak", "--ssml", "--print-text", stdin=document)
        assert "no DTD is read" in line
        assert "aardvark" not in line


def test_damaged_documents_are_read_or_refused():
    document = (
        '<speak><p>A &amp; é <mark name="m"/><prosody rate="+5%"><sub alias="b c">B</sub></prosody>'
        '<![CDATA[x]]><say-as interpret-as="date" format="dm">1/2</say-as>'
        '<break time="1s"/></p></speak>'
    )
    generator = random.Random(1)
    for _ in range(60):
        at = generator.randrange(len(document))
        rest = document[at + generator.randrange(4) :] if generator.random() < 0.8 else ""
        result = read(document[:at] + generator.choice("<>&\"' /é1") + rest, status=None)
        assert result.returncode == 0 or re.search(r"line 1, column \d+", result.stderr)
