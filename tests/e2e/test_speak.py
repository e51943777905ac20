"""`linnet speak` with a small generated voice."""

import json
import os
import re
import select
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest

import support
from speech_support import RATE, error_of, make_voice, read_wav, running, tiny_config, tiny_model

GAIN = 1.3
NOISELESS = ["--noise-scale", 0, "--noise-w", 0]


@pytest.fixture
def voice(tmp_path):
    return make_voice(tmp_path / "a vöice")


@pytest.fixture
def out(tmp_path):
    """A path in a folder of its own."""
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "é b.wav"


def speak(voice, *args, **options):
    result = support.linnet("speak", "--voice", voice, "--raw", *args, text=False, **options)
    return np.frombuffer(result.stdout, "<i2")


def failure(voice, out, *args, **options):
    line = error_of("speak", "--voice", voice, "-o", out, *args, **options)
    assert list(out.parent.iterdir()) == []
    return line


def reference(voice, text, speaker=0, length_scale=1.0):
    """Each sentence from ONNX Runtime, on the scale of our samples."""
    session = support.reference_session(voice)
    for sentence in support.linnet_json("speak", text, "--voice", voice, "--print-ids"):
        inputs = {
            "input": np.array([sentence["ids"]]),
            "input_lengths": np.array([len(sentence["ids"])]),
            "scales": np.array([0, length_scale, 0], np.float32),
            "sid": np.array([speaker]),
        }
        yield session.run(None, inputs)[0].ravel() * GAIN * 32767


def wait_for_audio(process):
    assert select.select([process.stdout], [], [], 60)[0]
    assert process.stdout.read(2)


@pytest.mark.parametrize(
    ("flags", "speaker", "length_scale", "volume", "gap"),
    [
        ([], 0, 1, 1, 3200),
        (["--speaker", "anna", "--speed", 2, "--sentence-silence", 0], 3, 0.5, 1, 0),
        (["--speaker", 4, "--volume", 0.5, "--sentence-silence", 1], 4, 1, 0.5, RATE),
    ],
)
def test_samples_are_onnx_runtimes_with_a_fixed_gain(
    voice, flags, speaker, length_scale, volume, gap
):
    text = "Hello there, world. And again?"
    first, second = reference(voice, text, speaker, length_scale)
    expected = np.clip(volume * np.concatenate([first, np.zeros(gap), second]), -32767, 32767)
    np.testing.assert_allclose(speak(voice, text, *NOISELESS, *flags), expected, atol=2)


def test_the_config_gives_defaults_and_silences(tmp_path):
    inference = {"noise_scale": 0, "noise_w": 0, "length_scale": 2, "phoneme_silence": {",": 1}}
    voice = make_voice(tmp_path, inference=inference, default_speaker_id=2)
    first, second = reference(voice, "One, two", speaker=2, length_scale=2)
    expected = np.concatenate([first, np.zeros(RATE), second])
    np.testing.assert_allclose(speak(voice, "One, two"), expected, atol=2)


def test_loud_audio_saturates_with_a_warning(voice):
    command = ["speak", "Hello.", "--voice", voice, "--raw", "--volume", 10, *NOISELESS]
    result = support.linnet(*command, text=False)
    expected = np.clip(10 * next(reference(voice, "Hello.")), -32767, 32767)
    np.testing.assert_allclose(np.frombuffer(result.stdout, "<i2"), expected, atol=20)
    assert b"lower --volume" in result.stderr


def test_the_seed_decides_the_bytes(voice):
    def said(*flags):
        return speak(voice, "Same. Same.", "--noise-w", 0, "--sentence-silence", 0, *flags).tolist()

    audio = said()
    assert audio == said("--seed", 0) == said("--threads", 1) != said("--seed", 1)
    assert audio[: len(audio) // 2] != audio[len(audio) // 2 :]


def test_every_output_holds_the_same_samples(voice, out):
    command = ["speak", "One. Two.", "--voice", voice]
    report = support.linnet_json(*command, "-o", out)
    samples, rate = read_wav(out)
    assert (report["samples"], report["sample_rate"], report["sentences"]) == (
        len(samples),
        rate,
        2,
    )
    assert rate == RATE
    assert speak(voice, "One. Two.").tobytes() == samples.tobytes()

    whole = out.read_bytes()
    unknown = b"\xff" * 4
    piped = support.linnet(*command, "-o", "-", text=False).stdout
    assert piped == whole[:4] + unknown + whole[8:40] + unknown + whole[44:]
    with out.open("wb") as file, running(*command, "-o", "-", stdout=file) as process:
        assert process.wait(60) == 0
    assert out.read_bytes() == whole


def test_debug_and_profile(voice, out):
    profile = out.with_name("trace.json")
    command = ["speak", "Hi.", "--voice", voice, "-o", out, "--debug", "--profile", profile]
    assert "Conv" in support.linnet(*command).stderr
    assert json.loads(profile.read_text())["traceEvents"]


PLAIN = 'The "café" isn\'t open today.\n\nGo home.'


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.encode("utf-16-be"),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace(" ", "\n").encode(),
        PLAIN.replace(" ", "\0").encode(),
        "The “cafe\u0301” isn’t\u00a0open to\u00adday.\n\nGo home.\n".encode(),
    ],
    ids=["bom", "utf-16", "no bom", "crlf", "wrapped", "nul", "typeset"],
)
def test_forms_of_one_text_sound_the_same(voice, tmp_path, content):
    (tmp_path / "text").write_bytes(content)
    expected = speak(voice, PLAIN).tobytes()
    assert speak(voice, "-i", tmp_path / "text").tobytes() == expected
    assert speak(voice, stdin=content).tobytes() == expected


@pytest.mark.parametrize("text", ["A whole line\n", "A sentence. And half"])
def test_standard_input_is_spoken_as_it_arrives(voice, text):
    with running("speak", "--voice", voice, "--raw") as process:
        process.stdin.write(b"...\n\n" + text.encode())
        wait_for_audio(process)


@pytest.mark.parametrize("flags", [[], ["--timestamps", os.devnull]])
def test_a_long_text_takes_no_more_memory_than_a_short_one(voice, flags):
    def peak_kb(words):
        # Sampled from /proc, since what wait4 reports includes this interpreter's own peak.
        peaks = []
        command = ["speak", "--voice", voice, "--raw", "--speed", 4, *flags, "go " * words]
        with running(*command) as process:
            while process.stdout.read(1 << 16):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks += map(int, re.findall(r"VmHWM:\s*(\d+)", status))
            assert process.wait(60) == 0
        return max(peaks)

    assert peak_kb(5000) < 1.2 * peak_kb(500)


@pytest.mark.parametrize("text", ["", " \n ", "?! ... --", "😀"])
def test_nothing_to_speak(voice, out, text):
    assert "nothing to speak" in failure(voice, out, "--", text)
    assert "nothing to speak" in failure(voice, out, stdin=text)


def test_bad_text_leaves_no_file_however_late(voice, out, tmp_path):
    (tmp_path / "text").write_bytes(b"Fine. Good" + b"\n" * 20000 + b"caf\xe9 noir")
    assert "line 20001 is not valid UTF-8" in failure(voice, out, "-i", tmp_path / "text")
    assert "absent.txt" in failure(voice, out, "-i", tmp_path / "absent.txt")


@pytest.mark.parametrize(
    "flags",
    [
        ["--speed", "0"],
        ["--speed", "nan"],
        ["--speed", "1e9"],
        ["--speed", "fast"],
        ["--noise-scale", "-1"],
        ["--noise-w", "inf"],
        ["--volume", "nan"],
        ["--sentence-silence", "1e30"],
        ["--raw"],
        ["-i", "file"],
        ["--unknown"],
    ],
    ids=" ".join,
)
def test_wrong_usage(voice, out, flags):
    assert flags[0] in failure(voice, out, "Hi.", *flags, status=2)


def test_the_audio_needs_a_place_of_its_own(voice):

    assert "--json" in error_of("speak", "Hi.", "--voice", voice, "--raw", "--json", status=2)


def test_an_unknown_speaker(voice, out):
    assert "did you mean anna?" in failure(voice, out, "Hi.", "--speaker", "ana")
    assert "from 0 to 4" in failure(voice, out, "Hi.", "--speaker", 5)


def renamed_input():
    model = onnx.load_from_string(tiny_model())
    model.graph.input[2].name = "other"
    model.graph.node.insert(0, onnx.helper.make_node("Identity", ["other"], ["scales"]))
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"<!DOCTYPE html><html></html>", "web page"),
        (tiny_model()[:5000], "cut off"),
        (renamed_input(), "not a Piper voice"),
    ],
    ids=["missing", "empty", "html", "cut off", "other model"],
)
def test_a_bad_model(voice, out, content, message):
    voice.unlink()
    if content is not None:
        voice.write_bytes(content)
    line = failure(voice, out, "Hi.")
    assert message in line
    assert voice.name in line


def test_a_bad_config(voice, out):
    config = Path(f"{voice}.json")
    config.write_text(json.dumps(tiny_config(phoneme_type="pinyin")))
    assert "tiny.onnx.json: phoneme_type 'pinyin'" in failure(voice, out, "Hi.")
    config.write_text(json.dumps(tiny_config(espeak={"voice": "qq"})))
    assert "espeak-ng has no voice 'qq'" in failure(voice, out, "Hi.")
    too_large = {symbol: [999] for symbol in tiny_config()["phoneme_id_map"]}
    config.write_text(json.dumps(tiny_config(phoneme_id_map=too_large)))
    assert "999" in failure(voice, out, "Hi.")
    config.unlink()
    assert "tiny.onnx.json is missing" in failure(voice, out, "Hi.")


def test_a_voice_is_found_by_its_folder_or_config(voice):
    expected = speak(voice, "Hi.").tobytes()
    short = Path(f"{voice}.json").rename(voice.with_suffix(".json"))
    for name in (voice, voice.parent, short):
        assert speak(name, "Hi.").tobytes() == expected


def test_a_full_disk_or_a_closed_pipe(voice):
    assert "the disk is full" in error_of("speak", "Hi.", "--voice", voice, "-o", "/dev/full")
    with running("speak", "--voice", voice, "--raw") as process:
        process.stdout.close()
        process.stdin.write(b"Hi.\n")
        assert process.wait(60) == 1
        assert b"cannot write" in process.stderr.read()


def test_a_missing_or_broken_helper(voice, out, tmp_path):
    assert "cannot be started" in failure(voice, out, "Hi.", env={"LINNET_ESPEAK": tmp_path / "x"})
    assert "died" in failure(voice, out, "Hi.", env={"LINNET_ESPEAK": "/bin/false"})
    no_data = {"ESPEAK_DATA_PATH": voice.parent}
    (voice.parent / "espeak-ng-data").mkdir()
    assert "install espeak-ng-data" in failure(voice, out, "Hi.", env=no_data)


def start_speaking(process, tmp_path):
    """Returns the helper's process id, once it runs."""
    process.stdin.write(b"One. Two\n")
    with (tmp_path / "pid").open() as fifo:
        return int(fifo.read())


@pytest.fixture
def watched_helper(tmp_path):
    """The variable for a helper that writes its process id to a FIFO."""
    os.mkfifo(tmp_path / "pid")
    script = tmp_path / "helper"
    real = support.LINNET.with_name("linnet-espeak")
    script.write_text(f'#!/bin/sh\necho $$ > "{tmp_path}/pid"\nexec "{real}" "$@"\n')
    script.chmod(0o755)
    return {"LINNET_ESPEAK": script}


def test_a_helper_killed_midway(voice, out, tmp_path, watched_helper):
    with running("speak", "--voice", voice, "-o", out, env=watched_helper) as process:
        os.kill(start_speaking(process, tmp_path), signal.SIGKILL)
        _, errors = process.communicate(b"Three.", timeout=60)
    assert (process.returncode, errors.count(b"\n")) == (1, 1)
    assert b"died (signal 9)" in errors
    assert list(out.parent.iterdir()) == []


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_file_and_no_helper(voice, out, tmp_path, watched_helper, stop):
    with running("speak", "--voice", voice, "-o", out, env=watched_helper) as process:
        start_speaking(process, tmp_path)
        process.send_signal(stop)
        process.communicate(timeout=60)  # the helper shares stderr, so this waits for it too
    assert process.returncode == -stop
    assert list(out.parent.iterdir()) == []
