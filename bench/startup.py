"""From process start to a finished WAV file, and peak memory, beside the `piper` command."""

import functools
import tempfile
import wave
from collections.abc import Iterator
from dataclasses import dataclass

from bench import measure, places, voices

FLOOR_RATIO = 2.0  # for the short text
FLOOR_MEMORY_SHARE = 0.70
TARGET_MEMORY_SHARE = 0.35

TEXTS = {
    "short": "Hello there.",
    "paragraph": (
        "The ferry left the harbour at dawn, and the gulls followed it far out to the open sea. "
        "By noon the wind had turned. "
        "Most of the passengers went below, where someone was already making tea."
    ),
}


@dataclass
class Result:
    voice: str
    text: str
    median_ms: dict[str, float]
    peak_mb: dict[str, float]
    audio_seconds: dict[str, float]

    def ratio(self) -> float:
        return self.median_ms["piper"] / self.median_ms["linnet"]

    def memory_share(self) -> float:
        return self.peak_mb["linnet"] / self.peak_mb["piper"]

    def spoke_it_all(self) -> bool:
        """Durations are random, so the two files can agree only roughly."""
        return self.audio_seconds["linnet"] > 0.6 * self.audio_seconds["piper"]


def _seconds(path: str) -> float:
    with wave.open(path) as file:
        return float(file.getnframes() / file.getframerate())


def run(voice: str, rounds: int) -> Iterator[Result]:
    """Both commands run as a user would run them, with their default threads and noise."""
    model = str(voices.voice_path(voice))
    for label, text in TEXTS.items():
        with tempfile.TemporaryDirectory() as folder, measure.own_cache():
            files = {name: f"{folder}/{name}.wav" for name in ("linnet", "piper")}
            commands = {
                "linnet": [str(places.LINNET), "speak", text, "--voice", model, "-o"],
                "piper": [places.PIPER, text, "--model", model, "--output-file"],
            }
            commands = {name: [*command, files[name]] for name, command in commands.items()}
            # These runs also fill Linnet's cache, and the system's for both.
            peaks = {name: measure.peak_memory_mb(command) for name, command in commands.items()}
            peaks["linnet"] = max(peaks["linnet"], measure.peak_memory_mb(commands["linnet"]))
            timers = {
                name: functools.partial(measure.time_command, command)
                for name, command in commands.items()
            }
            medians = measure.interleaved_medians(timers, rounds)
            seconds = {name: _seconds(file) for name, file in files.items()}
        yield Result(voice, label, medians, peaks, seconds)
