"""From process start to the first samples on stdout, beside the `piper` command."""

import functools
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import measure, places, voices
from bench.startup import TEXTS

FLOOR_RATIO = 10.0
TARGET_RATIO = 30.0
FIRST_BYTES = 2048  # about 50 ms


@dataclass
class Result:
    voice: str
    text: str
    median_ms: dict[str, float]  # "onnx" and "lef" are second starts; "first" has an empty cache

    def ratio(self, contestant: str) -> float:
        return self.median_ms["piper"] / self.median_ms[contestant]


def _first_audio_ms(command: Sequence[str], text: str) -> float:
    pipe = subprocess.PIPE
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        with process.stdin:
            process.stdin.write(f"{text}\n".encode())
        first = process.stdout.read(FIRST_BYTES)
        elapsed = time.perf_counter() - start
        process.stdout.read()
    if process.returncode != 0 or len(first) < FIRST_BYTES:
        raise subprocess.CalledProcessError(process.returncode, command)
    return elapsed * 1000


def run(voice: str, rounds: int) -> Iterator[Result]:
    """Both read the text from stdin, and have their default threads and noise."""
    model = str(voices.voice_path(voice))
    speak = [str(places.LINNET), "speak", "--raw", "--voice"]
    with tempfile.TemporaryDirectory() as folder, measure.own_cache() as cache:
        packed = f"{folder}/voice.lef"
        pack = [str(places.LINNET), "pack", model, "--weights", "int8", "-o", packed]
        subprocess.run(pack, check=True, capture_output=True)
        commands = {
            "piper": [places.PIPER, "--model", model, "--output-raw"],
            "onnx": [*speak, model],
            "lef": [*speak, packed],
        }

        def first_start(text: str) -> float:
            shutil.copy(packed, Path(folder, "new.lef"))  # which the cache has not seen
            before = set(cache.iterdir())
            elapsed = _first_audio_ms([*speak, f"{folder}/new.lef"], text)
            for entry in set(cache.iterdir()) - before:
                entry.unlink()
            return elapsed

        for label, text in TEXTS.items():
            timers = {
                name: functools.partial(_first_audio_ms, command, text)
                for name, command in commands.items()
            }
            for timer in timers.values():
                timer()  # fills Linnet's cache, and the system's for both
            timers["first"] = functools.partial(first_start, text)
            yield Result(voice, label, measure.interleaved_medians(timers, rounds))
