"""Writes small MIDI and MusicXML files, byte by byte, and reads back what would be sung."""

import io
import re
import struct
import zipfile

import support
from speech_support import error_of

SONGS = support.ROOT / "examples" / "songs"
BEAT = 96  # ticks
NO_VOICE = ("--voice", "absent/voice.onnx")


def score_of(content, *flags):
    return support.linnet_json("sing", "-", "--print-score", *NO_VOICE, *flags, stdin=content)


def refusal_of(content, *flags):
    return error_of("sing", "-", "--print-score", *NO_VOICE, *flags, stdin=content)


def times_of(score):
    return [(round(n["start"], 6), round(n["end"], 6), n["pitch"]) for n in score["notes"]]


def words_of(score):
    """As --lyrics would have them."""
    marks = {"word": " ", "syllable": "-", "hold": "_"}
    return "".join(marks[note["role"]] + note["text"] for note in score["notes"]).strip()


def variable_length(number):
    data = [number & 0x7F]
    while number := number >> 7:
        data.insert(0, number & 0x7F | 0x80)
    return bytes(data)


def meta(kind, data):
    data = data.encode() if isinstance(data, str) else data
    return bytes([0xFF, kind]) + variable_length(len(data)) + data


def tempo(beat, per_minute):
    return [(beat, meta(0x51, (60_000_000 // per_minute).to_bytes(3, "big")))]


def note(start, end, key, channel=0):
    return [(start, bytes([0x90 | channel, key, 64])), (end, bytes([0x80 | channel, key, 0]))]


def scale(count, channel=0):
    return [event for i in range(count) for event in note(i, i + 1, 60 + i, channel)]


def lyrics(*texts, kind=5, late=0):
    """One on each beat, but for None."""
    return [(i + late, meta(kind, text)) for i, text in enumerate(texts) if text is not None]


def chunk(name, data):
    return name + struct.pack(">I", len(data)) + data


def midi(*tracks, form=1, division=BEAT):
    """Each track is a list of (beat, bytes)."""
    content = chunk(b"MThd", struct.pack(">HHH", form, len(tracks), division))
    for events in tracks:
        data, now = b"", 0
        for beat, event in sorted(events, key=lambda event: event[0]):
            tick = round(beat * BEAT)
            data += variable_length(tick - now) + event
            now = tick
        content += chunk(b"MTrk", data + b"\0" + meta(0x2F, b""))
    return content


def xml_note(name, duration=1, *verses, more="", voice=1):
    """A verse's syllable ends in a hyphen if its word goes on, and is None if it has none."""
    pitch = "<rest/>"
    if name != "R":
        step, alter, octave = re.fullmatch(r"(.)(?:\((.*)\))?(\d)", name).groups("0")
        pitch = f"<pitch><step>{step}</step><alter>{alter}</alter><octave>{octave}</octave></pitch>"
    words = "".join(
        f'<lyric number="{number}"><syllabic>{"begin" if text.endswith("-") else "single"}'
        f"</syllabic><text>{text.rstrip('-')}</text></lyric>"
        for number, text in enumerate(verses, 1)
        if text
    )
    return f"<note>{pitch}<duration>{duration}</duration><voice>{voice}</voice>{more}{words}</note>"


def direction(inside):
    return f"<direction><direction-type>{inside}</direction-type></direction>"


def musicxml(*parts, timewise=False):
    """Each part is a list of the contents of bars. A quarter note lasts 1 until they say."""
    names = "".join(
        f'<score-part id="P{p}"><part-name>Singer {p + 1}</part-name></score-part>'
        for p in range(len(parts))
    )

    def parts_of(contents):
        return "".join(f'<part id="P{p}">{inside}</part>' for p, inside in enumerate(contents))

    def bars_of(contents):
        return "".join(f'<measure number="{n}">{c}</measure>' for n, c in enumerate(contents, 1))

    if timewise:
        root, music = "score-timewise", bars_of(map(parts_of, zip(*parts, strict=True)))
    else:
        root, music = "score-partwise", parts_of(map(bars_of, parts))
    return f"<{root}><part-list>{names}</part-list>{music}</{root}>"


def compressed(text, method=zipfile.ZIP_DEFLATED, path="music/song.xml"):
    container = (
        '<container><rootfiles><rootfile full-path="music/song.xml"/></rootfiles></container>'
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in {
            "other.xml": "<a/>",
            "META-INF/container.xml": container,
            path: text,
        }.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return content.getvalue()
