"""`linnet piper`, beside the real Piper in Python."""

import io
import json
import os
import select
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest

import support
from sound_server import SoundServer, no_sound
from speech_support import RATE, error_of, make_voice, read_wav, running, tiny_config

NOISELESS = ["--noise_scale", 0, "--noise_w", 0]


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    return make_voice(tmp_path_factory.mktemp("voice"))


def piper(voice, *args, **options):
    return support.linnet("piper", "-m", voice, *NOISELESS, *args, **options)


def raw(voice, *args, **options):
    return np.frombuffer(piper(voice, "--output_raw", *args, text=False, **options).stdout, "<i2")


def real_piper(voice, *args, stdin=""):
    command = [sys.executable, "-m", "piper", "-m", voice, *NOISELESS, *args]
    result = subprocess.run(
        list(map(str, command)), input=stdin.encode(), capture_output=True, check=True
    )
    return result.stdout


def read_line(process):
    assert select.select([process.stdout], [], [], 60)[0]
    return process.stdout.readline().decode().removesuffix("\n")


@pytest.mark.parametrize(
    ("flags", "text"),
    [  # on these words, Piper's espeak-ng agrees with older ones
        ([], "Hello there. And again?\n\n  The next line.\n"),
        (
            ["-s", 3, "--length-scale", 1.5, "--sentence_silence", 1, "--volume", 2],
            "Hello there. Two!",
        ),
        (["--no-normalize", "--volume", 0.5, "--noise-w-scale", 0, "--", "And", "again?"], ""),
    ],
)
def test_samples_are_pipers(voice, flags, text):
    expected = np.frombuffer(real_piper(voice, "--output_raw", *flags, stdin=text), "<i2")
    np.testing.assert_allclose(raw(voice, *flags, stdin=text), expected, atol=4)


def test_files_named_by_their_text_are_pipers(voice, tmp_path):
    text = 'Is it "him": yes?\nWell, then.\nHello [[wˈɜːld]] again.\n'
    flags = ["--output-dir-naming", "text", "-d"]
    real_piper(voice, *flags, tmp_path / "real", stdin=text)
    paths = piper(voice, *flags, "new/ours", stdin=text, cwd=tmp_path).stdout.splitlines()
    names = sorted(os.listdir(tmp_path / "real"))
    assert sorted(paths) == [str(tmp_path / "new/ours" / name) for name in names]
    ours, theirs = (read_wav(tmp_path / folder / names[-1]) for folder in ("new/ours", "real"))
    assert ours[1] == theirs[1]
    np.testing.assert_allclose(ours[0], theirs[0], atol=4)

    lines = "../up\n" + "é" * 200 + "\n"
    paths = piper(voice, *flags, tmp_path, stdin=lines).stdout.splitlines()
    assert paths == [str(tmp_path / "..up.wav"), str(tmp_path / ("é" * 125 + ".wav"))]


def test_one_file_holds_all_lines(voice, tmp_path):
    text = "This is one.\nThis is two.\n"
    expected = raw(voice, "--sentence-silence", 0.5, stdin=text)
    (tmp_path / "a.txt").write_text("This is one.\n")
    (tmp_path / "b.txt").write_text("This is two.")
    for source in ([], ["-i", "a.txt", "--input_file", "b.txt"]):
        flags = ["--sentence-silence", 0.5, "-f", "no.wav", "--output_file", "a.wav", *source]
        assert piper(voice, *flags, stdin=text, cwd=tmp_path).stdout == "a.wav\n"
        np.testing.assert_array_equal(read_wav(tmp_path / "a.wav")[0], expected)
    piped = piper(voice, "--sentence-silence", 0.5, "-f", "-", stdin=text, text=False).stdout
    assert piped == (tmp_path / "a.wav").read_bytes()
    with wave.open(io.BytesIO(piped)) as file:
        assert file.getnframes() == len(expected)


def test_a_link_called_piper_serves_json_lines_as_they_come(voice, tmp_path):
    (tmp_path / "piper").symlink_to(support.LINNET)
    (tmp_path / "other.json").write_text(json.dumps(tiny_config(default_speaker_id=2)))
    flags = [
        "--model",
        voice,
        "--config",
        tmp_path / "other.json",
        "--output_dir",
        tmp_path / "out",
    ]
    command = [tmp_path / "piper", *flags, "--json-input", *map(str, NOISELESS)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:

        def ask(**request):
            process.stdin.write(json.dumps(request).encode() + b"\n")
            return Path(read_line(process))

        for fields, speaker in [
            ({"speaker": "anna"}, 3),
            ({}, 2),
            ({"speaker": "anna", "speaker_id": 4}, 4),
            ({"speaker": "nobody"}, 2),
        ]:
            path = ask(text="Hello.", **fields)
            assert path.parent == tmp_path / "out"
            assert path.stem.isdigit()
            expected = np.pad(raw(voice, "-s", speaker, "Hello."), (0, round(0.2 * RATE)))
            np.testing.assert_array_equal(read_wav(path)[0], expected)
        assert len(read_wav(ask(text="..."))[0]) == 0
        assert ask(text="Hi.", output_file=str(tmp_path / "é.wav")) == tmp_path / "é.wav"
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 0
    assert b"nobody" in errors
    assert len(os.listdir(tmp_path / "out")) == 5


def test_a_bad_line_is_reported_and_passed_over(voice, tmp_path):
    bad = {
        b"{": "not a JSON object",
        b'["a"]': "not a JSON object",
        b"[" * 100_000: "not a JSON object",
        b'{"text": "caf\xe9"}': "not a JSON object",
        b'{"text": 1}': "text must be a string",
        b'{"words": "a"}': "text is missing",
        b'{"text": "a", "speaker_id": 5}': "no speaker '5'",
        b'{"text": "a", "output_file": "absent/a.wav"}': "absent",
        b'{"text": "a", "output_file": "a\\u0000.wav"}': "output_file",
        b"a" * 17_000_000: "16 MiB",
    }
    lines = b"\r\n".join([*bad, b"", b'{"text": "Hi.", "speaker": null}'])
    result = piper(voice, "--json-input", "-q", stdin=lines, status=1, cwd=tmp_path)
    assert result.stdout.splitlines() == [str(path) for path in tmp_path.iterdir()]
    *reports, summary = result.stderr.splitlines()
    for number, (cause, report) in enumerate(zip(bad.values(), reports, strict=True), 1):
        assert f"line {number} of standard input" in report
        assert cause in report
    assert "10 of the lines" in summary


def test_raw_audio_is_flushed_for_each_line(voice):
    expected = raw(voice, "Hello").tobytes()
    with running("piper", "-m", voice, *NOISELESS, "--output-raw") as process:
        for _ in range(2):
            process.stdin.write(b"Hello\n")
            audio = b""
            while len(audio) < len(expected) and select.select([process.stdout], [], [], 60)[0]:
                audio += process.stdout.read(len(expected))
            assert audio == expected
            assert b"Real-time factor: " in process.stderr.readline()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_lines_saved_on_windows(voice, tmp_path, encoding):
    lines = "Café.\r\n\r\nTwo.".encode(encoding)
    result = piper(voice, "-d", tmp_path, "--output-dir-naming", "text", stdin=lines)
    assert result.stdout.splitlines() == [str(tmp_path / "Café.wav"), str(tmp_path / "Two.wav")]


def test_with_no_output_flag(voice, tmp_path):
    with SoundServer(RATE) as server:
        heard = server.listen()
        assert piper(voice, "Hello.", cwd=tmp_path, env=server.env).stdout == ""
        assert len(heard()) == pytest.approx(len(raw(voice, "Hello.")), rel=0.01)
    silent = no_sound(tmp_path)
    result = piper(voice, "Hello.", cwd=tmp_path, env=silent)
    assert result.stdout == "output.wav\n"
    assert "no sound device" in result.stderr
    np.testing.assert_array_equal(read_wav(tmp_path / "output.wav")[0], raw(voice, "Hello."))
    paths = piper(voice, stdin="One.\nTwo.\n", cwd=tmp_path).stdout.splitlines()
    assert [Path(path).parent for path in paths] == [tmp_path] * 2
    assert paths[0] < paths[1]


def test_the_other_flags_of_both_programs(voice, tmp_path):
    expected = raw(voice, "One, two.")
    unused = [
        "--espeak_data",
        "a",
        "--tashkeel_model",
        "b",
        "--update-voices",
        "--download-dir",
        "c",
    ]
    by_name = raw("tiny", "--data-dir", tmp_path, "--data_dir", voice.parent, *unused, "One, two.")
    np.testing.assert_array_equal(by_name, expected)
    np.testing.assert_array_equal(raw("tiny", "--debug", "One, two.", cwd=voice.parent), expected)
    assert bytes(2 * RATE) in raw(voice, "--phoneme_silence", ",", 1, "One, two.").tobytes()
    command = ["-f", tmp_path / "a.wav", "Hi."]
    assert "cuda" in piper(voice, "--use-cuda", *command).stderr
    assert piper(voice, "--cuda", "-q", *command).stderr == ""
    assert support.linnet("piper", "--version").stdout == support.linnet("--version").stdout


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--lenght-scale", 1], 2, "--length-scale"),
        (["--length_scale", 0], 2, "between"),
        (["--phoneme_silence", ","], 2, "two values"),
        (["--phoneme_silence", "ab", 1], 2, "one character"),
        (["-s", 9], 1, "no speaker '9'"),
        (["-c", "absent.json"], 1, "absent.json"),
        (["-i", "absent.txt"], 1, "absent.txt"),
        (["-m", "absent.onnx"], 1, "absent.onnx"),
        (["..."], 1, "nothing to speak"),
    ],
)
def test_faults_leave_no_file(voice, tmp_path, flags, status, cause):
    command = ["piper", "-m", voice, "-f", "a.wav", *flags]
    assert cause in error_of(*command, status=status, stdin="Hi.", cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []
