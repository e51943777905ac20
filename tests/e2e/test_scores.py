"""What `linnet sing` reads. Times follow from the formats' standards, or from mido and music21."""

import io
import random
import struct
import zipfile

import numpy as np
import pytest
from PIL import Image

import support
from score_support import (
    NO_VOICE,
    SONGS,
    chunk,
    compressed,
    direction,
    lyrics,
    meta,
    midi,
    musicxml,
    note,
    refusal_of,
    scale,
    score_of,
    tempo,
    times_of,
    words_of,
    xml_note,
)
from speech_support import error_of, make_voice, read_wav

TWO_NOTES = ("--notes", "C4:0.5 G4:0.5")
FORWARD = '<barline location="left"><repeat direction="forward"/></barline>'
BACKWARD = '<barline><repeat direction="backward"/></barline>'
TIE = '<tie type="start"/>'


def test_print_score_needs_no_voice(tmp_path):
    words = tmp_path / "words.txt"
    words.write_text("glo-_-\r\nry\r\n", encoding="utf-16")
    flags = ("--notes", "R:1 C4:1 62.25:1/2 E4:1", "--transpose", "-1", "--tempo", "+120")
    result = support.linnet("sing", "--print-score", "--lyrics-file", words, *flags, *NO_VOICE)
    assert [line.split() for line in result.stdout.splitlines()[1:]] == [
        ["0.500", "1.000", "B3", "glo-", "note", "2"],
        ["1.000", "1.250", "C#4+25c", "_", "note", "3"],
        ["1.250", "1.750", "D#4", "ry", "note", "4"],
    ]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ((), 2, "give a MIDI or MusicXML file"),
        (TWO_NOTES, 2, "--notes needs words"),
        ((*TWO_NOTES, "--lyrics", "a b", "--tempo", "1.5"), 2, "--speed 1.5"),
        ((*TWO_NOTES, "--lyrics", "a b c"), 1, "3 syllables for 2 notes"),
        ((*TWO_NOTES, "--lyrics", "a b", "--transpose", "24"), 1, "G6 (G4 transposed) at note 2"),
        (("absent.mid",), 1, "cannot read absent.mid"),
        (("song.mid", "--plot", "song.mid"), 2, "would be replaced"),
    ],
)
def test_mistakes_come_before_the_voice(tmp_path, flags, status, message):
    (tmp_path / "song.mid").write_bytes(midi(scale(1)))
    assert message in error_of(
        "sing", *flags, *NO_VOICE, "-o", "a.wav", status=status, cwd=tmp_path
    )
    assert [path.name for path in tmp_path.iterdir()] == ["song.mid"]


def test_the_voice_counts_syllables(tmp_path):
    flags = ("--lyrics", "twinkle star", "--notes", "C4:1 C4:1 G4:1", "--print-score")
    score = support.linnet_json("sing", *flags, "--voice", make_voice(tmp_path))
    assert words_of(score) == "twinkle- star"


def test_the_plot_shows_the_sung_pitch_on_the_notes(tmp_path):
    wav, png = tmp_path / "song.wav", tmp_path / "song.png"
    flags = ("--lyrics", "la la", "--notes", "A3:1 E4:1", "--vibrato", "0")
    result = support.linnet_json("sing", *flags, "-o", wav, "--plot", png)
    samples, rate = read_wav(wav)
    assert result["seconds"] == pytest.approx(len(samples) / rate)
    assert 0 < result["lead_in"] < result["seconds"] - result["score_seconds"]
    assert times_of(result) == [(0, 1, 57), (1, 2, 64)]
    pixels = np.asarray(Image.open(png).convert("RGB"))[44:]  # below the key
    bars, sung = ((pixels == colour).all(axis=2) for colour in [(176, 206, 238), (206, 44, 52)])
    for column in (400, 1000):
        assert np.nonzero(sung[:, column])[0].mean() == pytest.approx(
            np.nonzero(bars[:, column])[0].mean(), abs=5
        )


def test_the_examples():
    twinkle = score_of((SONGS / "twinkle.mid").read_bytes())
    assert words_of(twinkle).startswith("Twin-kle, twin-kle, lit-tle star, how I won-der")
    assert (len(twinkle["notes"]), twinkle["score_seconds"]) == (42, 24)
    grace = words_of(score_of((SONGS / "amazing-grace.musicxml").read_bytes()))
    assert grace.startswith("A-maz-ing_ grace,")
    assert "I see. 'Twas grace that_ taught" in grace


def test_midi_running_status_and_tempo_changes():
    events = [(1, b"\x90\x3c\x40"), (2, b"\x3c\x00"), (2, meta(1, "remark")), (2, b"\x3e\x40")]
    events += [(3, b"\xf0\x02\x01\xf7"), (4, b"\x3e\x00"), (4, b"\xc0\x05"), (5, b"\xe0\x00\x40")]
    content = midi(tempo(0, 60), events, tempo(3, 240))
    content = content[:14] + chunk(b"XFIH", b"abc") + content[14:]
    riff = b"RMIDINFO\1\0\0\0x\0data" + struct.pack("<I", len(content)) + content
    for file in (content, b"RIFF" + struct.pack("<I", len(riff)) + riff):
        score = score_of(file, "--lyrics", "a b")
        assert (times_of(score), score["score_seconds"]) == ([(1, 2, 60), (2, 3.25, 62)], 3.5)
    faster = score_of(content, "--lyrics", "a b", "--tempo", 120)
    assert times_of(faster) == [(0.5, 1, 60), (1, 1.625, 62)]


def test_midi_frames_and_separate_tracks():
    frames = midi(tempo(0, 30) + note(1, 2, 60), division=(256 - 24) << 8 | 4)
    assert times_of(score_of(frames, "--lyrics", "a")) == [(1, 2, 60)]
    separate = midi(tempo(0, 30) + scale(1), tempo(0, 60) + scale(1), scale(1), form=2)
    for part, seconds in [(1, 2), (2, 1), (3, 0.5)]:
        assert times_of(score_of(separate, "--lyrics", "a", "--part", part)) == [(0, seconds, 60)]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (note(0, 1.5, 60) + note(1, 2, 62), [(0, 1, 60), (1, 2, 62)]),
        (note(0, 1.5, 60) + note(1, 3, 60), [(0, 1, 60), (1, 3, 60)]),
        (note(1, 2, 60) + note(0, 1, 60), [(0, 1, 60), (1, 2, 60)]),
        (note(0, 1, 60) + note(0, 2, 60), [(0, 2, 60)]),
        (note(0, 0, 70) + note(0, 1, 60), [(0, 1, 60)]),
        (
            note(0, 1, 60)[:1] + note(1, 2, 60) + note(3, 4, 60),
            [(0, 1, 60), (1, 2, 60), (3, 4, 60)],
        ),
        (note(2, 3, 60)[:1], [(2, 3, 60)]),
    ],
)
def test_midi_overlaps(events, expected):
    score = score_of(midi(tempo(0, 60) + events), "--lyrics", "la " * len(expected))
    assert times_of(score) == expected


@pytest.mark.parametrize(
    "events",
    [
        lyrics("ca", None, "fé ", "au ", "lait"),
        lyrics("ca", "-", "fé", " au", " lait"),
        lyrics("ca-", "+", "fé", "au", "lait"),
        lyrics("ca- ", "_ ", b"f\xe9 ", "au\r", "lait\0"),
        lyrics("ca", None, "-fé", "au", "lait", late=0.3),
        lyrics("ca-_-fé", None, None, "au", "lait"),
        lyrics("ca-_-fé au lait"),
        lyrics("@KMIDI KARAOKE FILE", kind=1) + lyrics("\\ca", None, "fé", " au", "/lait", kind=1),
    ],
)
def test_midi_lyrics(events):
    for content in (midi(scale(5) + events, form=0), midi(events, note(0, 5, 40), scale(5))):
        assert words_of(score_of(content)) == "ca_-fé au lait"


def test_midi_lyrics_that_are_early_late_or_too_many():
    early = midi(scale(4) + lyrics("one", None, "two", late=0.75))
    result = support.linnet("sing", "-", "--print-score", stdin=early)
    assert "1 note before the first word, at bar 1, beat 2, will not be sung" in result.stderr
    assert words_of(score_of(early)) == "one_ two"
    extra = midi(scale(2) + lyrics("a", "b", "c"))
    assert "3 syllables for 2 notes: syllable 3, 'c'" in refusal_of(extra)
    assert words_of(score_of(extra, "--lyrics", "x y")) == "x y"


def test_midi_parts_and_chords():
    piano = [(0, meta(3, "Piano")), (0, meta(0x58, b"\3\2\x18\x08"))]
    piano += note(4, 5, 60) + note(4.02, 5, 64)
    content = midi(scale(1, channel=9), piano, [(0, meta(3, "Alto")), *note(0, 1, 57)])
    message = refusal_of(content, "--lyrics", "a")
    assert "part 2 has a chord of C4 and E4 at bar 2, beat 2.02" in message
    assert "1, 3 (Alto)" in message
    assert times_of(score_of(content, "--lyrics", "a", "--part", "alto")) == [(0, 0.5, 57)]
    assert "choose from 1, 2 (Piano), 3 (Alto)" in refusal_of(content, "--part", "4")
    assert "give lyrics" in refusal_of(content, "--part", "3")


def test_musicxml_in_every_form():
    metronome = "<beat-unit>quarter</beat-unit><beat-unit-dot/><per-minute>c. 40</per-minute>"
    piano = [
        direction(f"<metronome>{metronome}</metronome>") + xml_note("C3"),
        xml_note("C3")
        + xml_note("E3", more="<chord/>")
        + '<sound tempo="120"/>'
        + xml_note("R", 3),
    ]
    voice = [
        "<attributes><divisions>2</divisions><transpose><chromatic>-2</chromatic>"
        "<octave-change>-1</octave-change></transpose></attributes>"
        + xml_note("R")
        + xml_note("D5", 1, "1. ca-", more=TIE),
        "<attributes><divisions>3</divisions></attributes>"
        + xml_note("C3", 12, voice=2)
        + "<backup><duration>12</duration></backup>"
        + xml_note("D5", 6)
        + xml_note("G5", 0, "fé", more="<grace/>")
        + xml_note("E(-0.5)5", 1.5)
        + xml_note("F5", 1.5, more="<cue/>")
        + xml_note("A5", 3, more="<lyric><text>a</text><elision/><text>&amp;</text></lyric>"),
    ]
    text = musicxml(piano, voice)
    doctype = '<!DOCTYPE score-partwise PUBLIC "-//Recordare//DTD MusicXML 4.0//EN" "partwise.dtd">'
    for content in [
        doctype + text,
        musicxml(piano, voice, timewise=True),
        text.encode("utf-8-sig"),
        text.encode("utf-16"),
        f'<?xml version="1.0" encoding="ISO-8859-1"?>{text}'.encode("latin-1"),
        compressed(text),
        compressed(text, zipfile.ZIP_STORED),
    ]:
        score = score_of(content)
        assert times_of(score) == [(0.5, 2.5, 60), (2.5, 2.75, 61.5), (3, 3.5, 67)]
        assert words_of(score) == "ca-fé a &"
    message = refusal_of(text, "--part", "singer 1")
    assert "chord of C3 and E3 at bar 2" in message
    assert "2 (Singer 2)" in message


def ending(number, *, repeats):
    start = f'<barline location="left"><ending number="{number}" type="start"/></barline>'
    stop = f'<barline><ending number="{number}" type="stop"/></barline>'
    return start + stop + (BACKWARD if repeats else "")


def words(text):
    return direction(f"<words>{text}</words>")


@pytest.mark.parametrize(
    ("signs", "order"),
    [
        (["", BACKWARD, "", BACKWARD], "ababcdcd"),
        (["", FORWARD + BACKWARD.replace("/>", ' times="3"/>'), ""], "abbbc"),
        (["", ending("1, 2", repeats=True), ending(3, repeats=False), BACKWARD], "ababacdd"),
        (["", ending(1, repeats=False), BACKWARD, ending(2, repeats=False)], "abcad"),
        ([BACKWARD, '<sound fine="yes"/>', '<sound dacapo="yes"/>'], "aabcab"),
        (["", ending(1, repeats=True), ending(2, repeats=False), words("D.C.")], "abacdacd"),
        (["", *(f'<sound {s}="x"/>' for s in ("segno", "tocoda", "dalsegno", "coda"))], "abcdbce"),
        (["", direction("<segno/>"), words("Fine"), words("D.S. al Fine")], "abcdbc"),
        (["", direction("<coda/>"), words("D.C. al Coda"), direction("<coda/>")], "abcad"),
    ],
)
def test_musicxml_repeats(signs, order):
    bars = [sign + xml_note("C4", 1, text) for sign, text in zip(signs, "abcde", strict=False)]
    score = score_of(musicxml(bars))
    assert words_of(score) == " ".join(order)
    assert score["score_seconds"] == len(order) / 2


def test_musicxml_verses_share_a_refrain():
    verse = xml_note("C4", 1, "one", "two", more=TIE) + xml_note("C4", 1, "more")
    verse += xml_note("D4", 1, None, "and") + xml_note("E4", 1, "end", "stop")
    refrain = "".join(xml_note("G4", 1, text) for text in ("hal-", "le-", "lu-", "jah"))
    text = musicxml([verse, refrain + BACKWARD])
    first, second = "one more_ end hal-le-lu-jah", "two and stop hal-le-lu-jah"
    assert words_of(score_of(text)) == f"{first} {second}"
    assert words_of(score_of(text, "--verse", 2)) == f"{second} {second}"
    assert "no verse 3, as it has only 2" in refusal_of(text, "--verse", 3)


def test_new_lyrics_may_follow_slurs():
    slurs = [f'<notations><slur type="{kind}"/></notations>' for kind in ("start", "stop")]
    text = musicxml(
        [xml_note("C4", more=slurs[0]) + xml_note("D4", more=slurs[1]) + xml_note("E4")]
    )
    assert words_of(score_of(text, "--lyrics", "a b")) == "a_ b"
    assert words_of(score_of(text, "--lyrics", "a b c")) == "a b c"
    assert "give lyrics" in refusal_of(text)


ONE_BAR = xml_note("C4", 1, "a")
BROKEN = {
    "the file is empty": lambda: b"",
    "neither a MIDI file nor MusicXML": lambda: b"%PDF-1.7",
    "Git LFS pointer": lambda: "version https://git-lfs.github.com/spec/v1\n",
    "web page": lambda: "<!DOCTYPE html><html><br></html>",
    "without <score-partwise>": lambda: "<museScore/>",
    "track 1 of 1: the MIDI data is cut short": lambda: midi(scale(2))[:-5],
    "has no status": lambda: midi([(0, b"\x3c\x40")]),
    "gives ticks no length": lambda: midi(scale(1), division=0),
    "no notes": lambda: midi(tempo(0, 60)),
    "neither UTF-8 nor": lambda: midi(scale(1) + lyrics("колыбельная".encode("cp1251"))),
    "for drums": lambda: midi(scale(1, channel=9)),
    "the limit is 3600": lambda: midi(note(0, 8000, 60) + lyrics("a")),
    "line 1, column": lambda: musicxml([ONE_BAR])[:-30],
    "<duration> is '-1'": lambda: musicxml([xml_note("C4", -1)]),
    "no segno": lambda: musicxml([ONE_BAR + words("D.S.")]),
    "over 200000 bars": lambda: musicxml([BACKWARD.replace("/>", ' times="999999999"/>')]),
    "lacks its score": lambda: compressed(musicxml([ONE_BAR]), path="elsewhere.xml"),
    "zip archive that is cut short": lambda: compressed(musicxml([ONE_BAR]))[:-30],
    "the limit is 64.0 MB": lambda: compressed(" " * (65 << 20)),
}


@pytest.mark.parametrize("message", BROKEN)
def test_broken_files(message):
    assert message in refusal_of(BROKEN[message]())


def test_a_damaged_archive_is_refused_or_unchanged():
    content = compressed(musicxml([ONE_BAR]))
    arguments = ("sing", "-", "--print-score")
    whole = support.linnet(*arguments, stdin=content).stdout
    chance = random.Random(1)
    for _ in range(60):
        damaged = bytearray(content)
        damaged[chance.randrange(len(damaged))] ^= 1 << chance.randrange(8)
        result = support.linnet(*arguments, stdin=bytes(damaged), status=None)
        assert (result.returncode, result.stdout) in [(0, whole), (1, "")]


@pytest.mark.full
@pytest.mark.parametrize("seed", range(10))
def test_midi_against_mido(seed):
    import mido

    chance = random.Random(seed)
    file = mido.MidiFile(ticks_per_beat=chance.choice([48, 384, 960]))
    conductor, melody = file.add_track(), file.add_track()
    for _ in range(20):
        rate = chance.randrange(200_000, 900_000)
        conductor.append(mido.MetaMessage("set_tempo", tempo=rate, time=chance.randrange(900)))
    for _ in range(50):
        key, rest = chance.randrange(48, 80), chance.choice([0, 0, 100])
        melody.append(mido.MetaMessage("lyrics", text="la ", time=rest))
        melody.append(mido.Message("note_on", note=key))
        release = chance.choice(["note_on", "note_off"])
        melody.append(mido.Message(release, note=key, velocity=0, time=chance.randrange(20, 500)))
    now, expected = 0, []
    for message in file:
        now += message.time
        if message.type in ("note_on", "note_off"):
            expected += [now] if message.velocity else [now, message.note]
    content = io.BytesIO()
    file.save(file=content)
    assert np.ravel(times_of(score_of(content.getvalue()))) == pytest.approx(expected, abs=1e-5)


@pytest.mark.full
@pytest.mark.parametrize(
    "work", ["example", "bach/bwv432", "bach/bwv347", "bach/bwv269", "schubert/Lindenbaum"]
)
def test_musicxml_against_music21(work):
    import music21

    is_ours = work == "example"
    path = SONGS / "amazing-grace.musicxml" if is_ours else music21.corpus.getWork(work)
    parts = music21.converter.parse(path, forceSource=True).parts
    part = next(p for p in parts if any(note.lyrics for note in p.recurse().notes))
    notes = part.toSoundingPitch().expandRepeats().stripTies().flatten().notes
    expected = [
        (float(n.offset), float(n.offset + n.quarterLength), n.pitch.ps)
        for n in notes
        if n.quarterLength > 0
    ]
    score = score_of(path.read_bytes(), "--tempo", 60)
    assert np.array(times_of(score)) == pytest.approx(np.array(expected), abs=1e-5)
