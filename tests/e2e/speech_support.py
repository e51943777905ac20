"""What the tests of `speak` and of downloads share."""

import contextlib
import functools
import json
import os
import subprocess
import wave

import numpy as np
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

import support
import tiny_vits

RATE = 16001  # odd, so that a gap in bytes would be too


def tiny_config(**changes):
    """For the generated model, which has fewer ids than there are phonemes."""
    ids = {symbol: [ids[0] % tiny_vits.SYMBOLS] for symbol, ids in DEFAULT_PHONEME_ID_MAP.items()}
    return {
        "audio": {"sample_rate": RATE},
        "espeak": {"voice": "en-us"},
        "inference": {"noise_scale": 0.5, "length_scale": 1, "noise_w": 0.5},
        "num_symbols": tiny_vits.SYMBOLS,
        "num_speakers": tiny_vits.SPEAKERS,
        "speaker_id_map": {"anna": 3, "bruno": 1},
        "phoneme_id_map": ids,
        **changes,
    }


@functools.cache
def tiny_model():
    return tiny_vits.make(8).SerializeToString()


def make_voice(folder, **changes):
    folder.mkdir(exist_ok=True)
    (folder / "tiny.onnx.json").write_text(json.dumps(tiny_config(**changes)))
    (folder / "tiny.onnx").write_bytes(tiny_model())
    return folder / "tiny.onnx"


def read_wav(path):
    with wave.open(str(path)) as file:
        assert (file.getnchannels(), file.getsampwidth()) == (1, 2)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2"), file.getframerate()


def error_of(*args, status=1, **options):
    """The one line of a failure, after any line that announces a download."""
    result = support.linnet(*args, status=status, **options)
    assert result.stdout == ""
    [line] = [line for line in result.stderr.splitlines() if "linnet: downloading" not in line]
    assert line.startswith("linnet: error: ")
    return line


@contextlib.contextmanager
def running(*args, env=None, **options):
    """The binary as a process with unbuffered pipes, killed at the end if it still runs."""
    environment = {k: str(v) for k, v in {**os.environ, **(env or {})}.items() if v is not None}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [support.LINNET, *map(str, args)]
    with subprocess.Popen(command, env=environment, bufsize=0, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()
