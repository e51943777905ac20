"""What `linnet speak` gives besides sound, and takes besides text."""

import functools
import html
import itertools
import json
import os
import pty
import re
import signal

import pytest

import support
from sound_server import SoundServer
from speech_support import RATE, error_of, make_voice, read_wav, running

TEXT = "Café “**costs**” $42, they said.\nThat is all!"
LONG = (
    "When the ship had left the harbour, and the last of the gulls had turned back to the land, "
    "the captain went below and slept for eleven hours without a dream of any kind. Then he ate."
)


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    return make_voice(tmp_path_factory.mktemp("voice"))


def raw(voice, *args, **options):
    return support.linnet("speak", "--voice", voice, "--raw", *args, text=False, **options).stdout


def cues_of(path):
    """(start, end, lines), by the strict grammar of either format."""
    text = path.read_text()
    is_vtt = path.suffix.lower() == ".vtt"
    assert text.startswith("WEBVTT\n\n") == is_vtt
    assert text.endswith("\n\n")
    time = r"(\d\d):([0-5]\d):([0-5]\d" + (r"\.\d{3})" if is_vtt else r",\d{3})")
    for number, block in enumerate(text.removeprefix("WEBVTT\n\n").split("\n\n")[:-1], 1):
        lines = block.split("\n")
        assert is_vtt or lines.pop(0) == str(number)
        fields = re.fullmatch(f"{time} --> {time}", lines[0]).groups()
        values = [float(field.replace(",", ".")) for field in fields]
        start, end = (3600 * h + 60 * m + s for h, m, s in (values[:3], values[3:]))
        yield start, end, lines[1:]


def test_printing_text_needs_no_voice(tmp_path):
    nothing = {"HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 1, "LINNET_ESPEAK": tmp_path / "absent"}
    for name, line in [
        ("en_US-ljspeech-medium", "It is twelve."),
        ("af_heart", "It is twelve."),
        ("de_DE-thorsten-medium", "It is 12."),
    ]:
        result = support.linnet(
            "speak", "It is 12. Go!", "--voice", name, "--print-text", env=nothing
        )
        assert result.stdout.split() == [*line.split(), "Go!"]
    assert list(tmp_path.iterdir()) == []


def test_later_lexicons_win_and_change_the_sound(voice, tmp_path):
    (tmp_path / "a.json").write_text('{"SQL": "squeal", "GIF": "jiff"}')
    (tmp_path / "b.json").write_text('{"SQL": "sequel"}')
    flags = ["SQL or GIF.", "--lexicon", tmp_path / "a.json", "--lexicon", tmp_path / "b.json"]
    [sentence] = support.linnet_json("speak", *flags, "--print-text")
    assert sentence["text"] == "sequel or jiff."
    assert next((word["word"], word["spoken"]) for word in sentence["words"]) == ("SQL", "sequel")
    assert raw(voice, *flags) == raw(voice, "sequel or jiff.")
    assert "absent" in error_of("speak", "Hi", "--print-text", "--lexicon", tmp_path / "absent")


def test_printed_phonemes_are_spoken_without_espeak(voice, tmp_path):
    text = "Hello there, world. And again? A heading"
    phonemes = support.linnet("speak", text, "--voice", voice, "--print-phonemes").stdout
    expected = raw(voice, text)
    env = {"LINNET_ESPEAK": tmp_path / "absent"}
    assert raw(voice, "--phonemes", phonemes, env=env) == expected
    windows = phonemes.replace("\n", "\r\n").encode("utf-16")
    assert raw(voice, "--phonemes", stdin=windows, env=env) == expected
    assert "nothing to speak" in error_of(
        "speak", "--voice", voice, "--raw", "--phonemes", stdin=" \n"
    )


def test_json_timestamps_point_into_the_text_and_the_audio(voice, tmp_path):
    flags = [TEXT, "--sentence-silence", 1]
    audio = raw(voice, *flags, "--timestamps", tmp_path / "t.json")
    assert audio == raw(voice, *flags)
    words = json.loads((tmp_path / "t.json").read_text())
    assert [word["word"] for word in words] == [
        "Café",
        "costs",
        "$42",
        "they",
        "said",
        "That",
        "is",
        "all",
    ]
    for word in words:
        assert TEXT[word["text_start"] : word["text_end"]] == word["word"]
        assert TEXT.encode()[word["byte_start"] : word["byte_end"]].decode() == word["word"]
        sounds = word["phonemes"]
        assert word["start"] == sounds[0]["start"] < sounds[-1]["end"] == word["end"]
    assert all(a["end"] <= b["start"] for a, b in itertools.pairwise(words))
    assert words[-1]["end"] <= len(audio) / 2 / RATE
    gap = audio.index(bytes(2 * RATE)) / 2 / RATE
    assert words[4]["end"] <= gap + 0.001
    assert gap + 0.998 <= words[5]["start"]

    command = ["speak", "--voice", voice, *flags, "-o", tmp_path / "a.wav", "--timestamps", "-"]
    assert json.loads(support.linnet(*command).stdout) == words


def test_timestamps_are_written_while_playing(voice, tmp_path):
    raw(voice, "One. Two.", "--timestamps", tmp_path / "expected.vtt")
    with SoundServer(RATE) as server:
        flags = ["--voice", voice, "--timestamps", tmp_path / "t.vtt"]
        support.linnet("speak", "One. Two.", *flags, env=server.env)
    assert [lines for _, _, lines in cues_of(tmp_path / "t.vtt")] == [["One."], ["Two."]]
    assert (tmp_path / "t.vtt").read_text() == (tmp_path / "expected.vtt").read_text()


def test_marks_are_listed_with_their_words(voice, tmp_path):
    document = 'One <mark name="a&quot;"/>two.<break time="1s"/><mark name="z"/>'
    audio = raw(voice, "--ssml", document, "--timestamps", tmp_path / "t.json")
    one, two = json.loads((tmp_path / "t.json").read_text())
    assert one["marks"] == []
    assert [mark["name"] for mark in two["marks"]] == ['a"', "z"]
    assert one["end"] <= two["marks"][0]["time"] <= two["start"]
    assert two["marks"][1]["time"] == pytest.approx(len(audio) / 2 / RATE, abs=0.001)


@pytest.mark.parametrize("name", ["t.srt", "t.VTT"])
def test_subtitles_are_short_cues_on_the_words(voice, tmp_path, name):
    raw(voice, LONG, "--timestamps", tmp_path / name)
    raw(voice, LONG, "--timestamps", tmp_path / "t.json")
    words = json.loads((tmp_path / "t.json").read_text())
    cues = list(cues_of(tmp_path / name))
    assert " ".join(line for _, _, lines in cues for line in lines) == LONG
    assert cues[-1][2] == ["Then he ate."]
    assert any(lines[-1].endswith(",") for _, _, lines in cues)
    for start, end, lines in cues:
        assert len(lines) <= 2
        assert max(map(len, lines)) <= 42
        count = len(" ".join(lines).split())
        assert (start, end) == pytest.approx((words[0]["start"], words[count - 1]["end"]))
        del words[:count]


@pytest.mark.parametrize("text", ["Go home—tonight, or “not”—ever.", "你好，世界 and 再见。"])
def test_subtitles_have_spaces_only_where_the_text_has(voice, tmp_path, text):
    raw(voice, text, "--timestamps", tmp_path / "t.srt")
    assert [lines for _, _, lines in cues_of(tmp_path / "t.srt")] == [[text]]


def test_text_stays_text_in_subtitles(voice, tmp_path):
    text = r"Use <b>x</b> or a-->b or R&amp;D or {\an8}y."
    for name in ("t.vtt", "t.srt"):
        raw(voice, "--ssml", html.escape(text), "--timestamps", tmp_path / name)
    vtt, srt = (
        " ".join(line for _, _, lines in cues_of(tmp_path / name) for line in lines)
        for name in ("t.vtt", "t.srt")
    )
    assert html.unescape(vtt) == text
    assert not set("<>") & set(vtt)
    assert srt.replace("\u2060", "") == text
    assert not re.search(r"</?b|-->|\{\\", srt)


def test_timestamps_and_audio_appear_together_or_not_at_all(voice, tmp_path):
    speak = ["speak", "--voice", voice, "-o", "a.wav", "--timestamps"]
    assert "absent" in error_of(*speak, "absent/t.srt", "Hi.", cwd=tmp_path)
    assert "/dev/full" in error_of(*speak, "/dev/full", "Hi.", cwd=tmp_path)
    assert "same file" in error_of(*speak, "./a.wav", "Hi.", status=2, cwd=tmp_path)
    assert "share" in error_of(*speak, "-", "Hi.", "--json", status=2, cwd=tmp_path)
    late_fault = b"One. Two. " + b" " * 40_000 + b"\xff\xff\xff\xff"
    assert "UTF-8" in error_of(*speak, "t.srt", stdin=late_fault, cwd=tmp_path)

    interruptible = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with running(*speak, "t.json", "--progress", cwd=tmp_path, preexec_fn=interruptible) as process:
        process.stdin.write(b"One. Two. Three.\n")
        assert b"of audio" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("flags", [["-i"], ["Hi.", "--lexicon"]])
def test_timestamps_replace_no_input(voice, tmp_path, flags):
    (tmp_path / "words.json").write_text('{"a": "b"}')
    command = ["speak", "--voice", voice, "--raw", *flags, "words.json"]
    line = error_of(*command, "--timestamps", "./words.json", status=2, cwd=tmp_path)
    assert "would replace the input words.json" in line
    assert (tmp_path / "words.json").read_text() == '{"a": "b"}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_progress_in_a_pipe_is_plain_and_only_on_request(voice, tmp_path, encoding):
    (tmp_path / "book.txt").write_text("Это раз, да. " * 4, encoding)
    command = ["speak", "--voice", voice, "-i", tmp_path / "book.txt", "-o", tmp_path / "a.wav"]
    assert support.linnet(*command).stderr == ""
    lines = support.linnet(*command, "--progress", "--sentence-silence", 30).stderr.splitlines()
    assert re.fullmatch(r"linnet: 2\d%, 0:\d\d of audio, \d+:\d\d remaining", lines[0])
    seconds = round(len(read_wav(tmp_path / "a.wav")[0]) / RATE)
    assert re.fullmatch(rf"linnet: 100%, 1:{seconds - 60} of audio in \d+:\d\d", lines[-1])


def test_a_terminal_gets_a_bar_that_warnings_do_not_garble(voice, tmp_path):
    ours, theirs = pty.openpty()
    command = [
        "speak",
        "--voice",
        voice,
        "One. Two [[ʬa]].",
        "-o",
        tmp_path / "a.wav",
        "--progress",
    ]
    with running(*command, stderr=theirs, env={"TERM": "xterm"}) as process:
        assert process.wait(60) == 0
    shown = b""
    while b"100%" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert re.match(rb"\r\d+%, .* remaining +\[#+ +\]", shown)
    assert b"\r\x1b[Klinnet: warning: " in shown


def test_a_wrong_byte_late_in_a_file_is_found_before_any_work(voice, tmp_path):
    book = tmp_path / "book.txt"
    book.write_bytes(b"Go on.\n" * 5000 + b"caf\xe9 noir")
    command = ["speak", "--voice", voice, "--raw"]
    assert "book.txt: line 5001 is not valid UTF-8" in error_of(*command, "-i", book)
    with book.open("rb") as file, running(*command, stdin=file) as process:
        sound, error = process.communicate()
    assert sound == b""
    assert b"standard input: line 5001" in error


@pytest.mark.full
def test_a_wav_that_is_too_large_is_an_error_with_a_mend(tmp_path):
    voice = make_voice(tmp_path, audio={"sample_rate": 384_000})
    flags = ["--voice", voice, "-o", tmp_path / "a.wav", "--sentence-silence", 60]
    line = error_of("speak", *flags, stdin="Go on. " * 95)
    assert re.search(r"cannot write .*a\.wav: .* 4 GiB .* \.flac", line)
    assert not (tmp_path / "a.wav").exists()


def test_a_wav_that_will_be_too_large_is_foretold(voice, tmp_path):
    (tmp_path / "book.txt").write_text("Go on. " * 2000)
    flags = ["-i", tmp_path / "book.txt", "-o", tmp_path / "a.wav", "--sentence-silence", 60]
    with running(
        "speak", "--voice", make_voice(tmp_path, audio={"sample_rate": 48000}), *flags
    ) as process:
        assert b"4 GiB" in process.stderr.readline()
    assert not (tmp_path / "a.wav").exists()
