"""Compares Whisper-tiny with faster-whisper, greedily, on the same audio, precision and threads.

Each time runs from samples in memory to the text. faster-whisper is warm, while Linnet's run is the
first of a process. The exit status is 1 if Linnet's text is wrong. A missed floor is only printed.
"""

import argparse
import dataclasses
import functools
import importlib.metadata
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import measure, places, tables

MODEL = "openai/whisper-tiny"
PEER = "faster-whisper"
FLOOR_RATIO = 1.0
TARGET_RATIO = 1.5
ERROR_MARGIN = 0.03  # of the words: the two pad and round differently, so a few may differ

# Linnet's flags, and CTranslate2's compute type. By default Linnet computes in float32 too, but
# keeps the decoder's weights in 16 bits if that changes none of them, as is so for this model.
PRECISIONS = {
    "f32": (["--precision", "f32"], "float32"),
    "default": ([], "float32"),
    "int8": (["--weights", "int8"], "int8"),
}

SENTENCES = [
    "The ferry left the harbor at dawn, and the birds followed it far out to the open sea.",
    "By noon the wind had turned, and most of the passengers had gone below.",
    "Someone was already making tea in the little kitchen behind the stairs.",
    "The captain studied the clouds for a long time before he spoke.",
    "We will reach the island before dark, he said, if the weather holds.",
    "Nobody answered him, because the children had started to sing.",
    "An old woman opened her basket and passed around some bread and cheese.",
    "Later in the afternoon it began to rain, softly at first and then much harder.",
    "The engine slowed down as the first rocks came into view.",
    "A small lighthouse stood at the end of a narrow strip of land.",
    "People were waiting on the beach with lamps and warm blankets.",
    "It took almost an hour to carry all the boxes up the hill to the village.",
    "That evening the whole family sat around the fire and told stories.",
    "In the morning the sky was clear, and the boat was already gone.",
    "They would have to wait another week for the next one.",
]
TEXTS = {"short": " ".join(SENTENCES[:2]), "long": " ".join(SENTENCES)}


@dataclass
class Result:
    precision: str
    threads: int
    audio_seconds: float
    median_ms: dict[str, float]
    word_errors: dict[str, float]  # as a share of the words that were spoken

    def ratio(self) -> float:
        return self.median_ms[PEER] / self.median_ms["linnet"]

    def is_right(self) -> bool:
        return self.word_errors["linnet"] <= self.word_errors[PEER] + ERROR_MARGIN


def word_error_rate(spoken: str, heard: str) -> float:
    wanted, given = (re.findall(r"[\w']+", text.lower()) for text in (spoken, heard))
    costs = list(range(len(given) + 1))
    for row, word in enumerate(wanted, 1):
        above, costs = costs, [row]
        for column, other in enumerate(given):
            costs.append(min(above[column] + (word != other), above[column + 1] + 1, costs[-1] + 1))
    return costs[-1] / len(wanted)


def _call_linnet(*arguments: str) -> str:
    return subprocess.check_output([places.LINNET, *arguments], text=True)


def recording(name: str) -> Path:
    """One of TEXTS, spoken by the default voice with no noise."""

    def speak(folder: Path) -> None:
        quiet = ["--noise-scale", "0", "--noise-w", "0"]
        _call_linnet("speak", TEXTS[name], *quiet, "-o", str(folder / "speech.wav"))

    return places.cached_folder(f"spoken-{name}", speak) / "speech.wav"


def _converted_model() -> Path:
    def convert(folder: Path) -> None:
        from ctranslate2.converters import TransformersConverter

        TransformersConverter(MODEL, copy_files=["tokenizer.json"]).convert(str(folder), force=True)

    return places.cached_folder("whisper-tiny-ctranslate2", convert)


def _compare(peer: Any, name: str, precision: str, threads: int, rounds: int) -> Result:
    import faster_whisper

    audio = recording(name)
    samples = faster_whisper.decode_audio(str(audio))
    seconds = len(samples) / 16000
    texts: dict[str, str] = {}

    def time_linnet() -> float:
        flags = [*PRECISIONS[precision][0], "--language", "en", "--threads", str(threads), "--json"]
        report = json.loads(_call_linnet("transcribe", MODEL, str(audio), *flags))
        texts["linnet"] = report["text"]
        return float(report["elapsed"] * 1000)

    transcribe = functools.partial(
        peer.transcribe,
        language="en",
        beam_size=1,
        temperature=0,
        condition_on_previous_text=False,
        without_timestamps=seconds <= 30,
    )

    def time_peer() -> float:
        start = time.perf_counter()
        texts[PEER] = "".join(segment.text for segment in transcribe(samples)[0])
        return (time.perf_counter() - start) * 1000

    time_peer()
    medians = measure.interleaved_medians({"linnet": time_linnet, PEER: time_peer}, rounds)
    errors = {engine: word_error_rate(TEXTS[name], text) for engine, text in texts.items()}
    return Result(precision, threads, seconds, medians, errors)


def run(
    threads: Sequence[int] = (1, 2),
    rounds: int = 5,
    precisions: Sequence[str] = tuple(PRECISIONS),
    recordings: Sequence[str] = tuple(TEXTS),
) -> Iterator[Result]:
    import faster_whisper

    for precision in precisions:
        for count in threads:
            peer = faster_whisper.WhisperModel(
                str(_converted_model()),
                device="cpu",
                compute_type=PRECISIONS[precision][1],
                cpu_threads=count,
            )
            for name in recordings:
                yield _compare(peer, name, precision, count, rounds)


def row_of(result: Result) -> dict[str, str]:
    return {
        "Precision": result.precision,
        "Threads": str(result.threads),
        "Audio": f"{result.audio_seconds:.0f} s",
        "Linnet": f"{result.median_ms['linnet']:.0f} ms",
        PEER: f"{result.median_ms[PEER]:.0f} ms",
        "Ratio": f"{result.ratio():.2f}x",
        "Word errors": f"{result.word_errors['linnet']:.1%}",
        "Its errors": f"{result.word_errors[PEER]:.1%}",
        "Floor": tables.verdict(result.ratio() >= FLOOR_RATIO, f"{FLOOR_RATIO}x"),
        "Target": tables.verdict(result.ratio() >= TARGET_RATIO, f"{TARGET_RATIO}x"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench transcription", description=__doc__)
    parser.add_argument("--threads", nargs="+", type=measure.positive, default=[1, 2])
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    parser.add_argument("--recordings", nargs="+", choices=TEXTS, default=list(TEXTS))
    parser.add_argument("--rounds", type=measure.positive, default=5, help="default 5")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON value")
    options = parser.parse_args()

    setup = {name: importlib.metadata.version(name) for name in (PEER, "ctranslate2")}
    setup["rounds"] = str(options.rounds)
    results = list(run(options.threads, options.rounds, options.precisions, options.recordings))
    if options.json:
        runs = [dataclasses.asdict(result) for result in results]
        print(json.dumps({"setup": setup, "runs": runs}, indent=2))
    else:
        print("; ".join(f"{name}: {value}" for name, value in setup.items()))
        print(f"\n{tables.table([row_of(result) for result in results])}")
    return 0 if all(result.is_right() for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
