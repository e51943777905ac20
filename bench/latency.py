"""Compares how soon Linnet and Piper start to speak, warm, and how many streams each holds.

The exit status is 1 if the streamed audio is wrong. A missed floor is only printed.
"""

import argparse
import contextlib
import dataclasses
import functools
import itertools
import json
import math
import os
import random
import statistics
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass

import numpy as np
from piper import PiperConfig, PiperVoice

from bench import engines, listeners, measure, speech, speech_api, voices
from bench.tables import table, verdict

FLOOR_RATIO, TARGET_RATIO = 5, 15
MAX_EXTRA_COST = 0.15
MAX_CANCEL_MS = 50
TOLERANCE = 1e-4
CANCELS = 20

SENTENCE = (
    "The quick brown fox jumps over the lazy dog while seven bright birds sing above the quiet "
    "river, and the old miller watches them from his window every single morning."
)
SHORT_TEXT = "Most of the passengers went below to make some tea."
MONOLOGUE = 5 * (
    "The ferry left the harbour at dawn, and the gulls followed it far out to sea. "
    "Most of the passengers went below, where someone was already making tea. "
)


@dataclass
class Result:
    voice: str
    median_ms: dict[str, float]
    underruns: int
    worst_cancel_ms: float
    difference: float  # the largest, between a streamed sample and a whole one
    qualities: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)
    crowds: dict[str, listeners.Crowd] = dataclasses.field(default_factory=dict)


@dataclass
class Arrivals:
    first_ms: float
    last_ms: float
    underruns: int


def time_chunks(start_speaking: Callable[[], Iterable[float]]) -> Arrivals:
    start = time.perf_counter()
    arrivals = [(time.perf_counter() - start, seconds) for seconds in start_speaking()]
    dry_at, underruns = arrivals[0][0], 0
    for arrival, seconds in arrivals:
        underruns += arrival > dry_at
        dry_at = max(dry_at, arrival) + seconds
    return Arrivals(1000 * arrivals[0][0], 1000 * arrivals[-1][0], underruns)


def open_piper(voice: str, threads: int) -> PiperVoice:
    session = engines.onnx_runtime_session(voices.voice_path(voice), threads)
    return PiperVoice(session, PiperConfig.from_dict(voices.voice_config(voice)))


def piper_chunks(piper: PiperVoice, text: str) -> Generator[float, None, None]:
    return (len(chunk.audio_float_array) / chunk.sample_rate for chunk in piper.synthesize(text))


def linnet_chunks(engine: speech_api.Engine, rate: int, text: str) -> Generator[float, None, None]:
    with speech_api.Stream(engine) as stream:
        stream.say(text)
        yield from (len(chunk) / rate for chunk in stream.chunks())


def time_cancel(engine: speech_api.Engine, after_seconds: float) -> float:
    """From the call until the stream reports that it has stopped computing, in ms."""
    with speech_api.Stream(engine, buffer=600) as stream:
        stream.say(SENTENCE, " ", SENTENCE)
        time.sleep(after_seconds)
        start = time.perf_counter()
        stream.call("cancel")
        list(stream.chunks(until=speech_api.CANCELLED))
        return (time.perf_counter() - start) * 1000


def largest_difference(engine: speech_api.Engine) -> float:
    with speech_api.Stream(engine) as stream:
        stream.say(SENTENCE)
        joined = np.concatenate(list(stream.chunks()))
    return float(np.abs(joined - engine.synthesize(SENTENCE)).max())


def beside_batch(engine: speech_api.Engine, timer: Callable[[], float]) -> float:
    with speech_api.Stream(engine, buffer=600, priority=speech_api.BATCH) as book:
        book.say(MONOLOGUE)
        time.sleep(0.1)
        return timer()


def measure_latency(voice: str, threads: int, rounds: int) -> Result:
    rate = voices.voice_config(voice)["audio"]["sample_rate"]
    piper = open_piper(voice, threads)
    path = voices.voice_path(voice)
    with speech_api.Engine(path, threads) as engine:
        streams: list[Arrivals] = []

        def speak() -> Arrivals:
            return time_chunks(lambda: linnet_chunks(engine, rate, SENTENCE))

        def streamed() -> float:
            streams.append(speak())
            return streams[-1].last_ms

        timers = {
            "piper": lambda: time_chunks(lambda: piper_chunks(piper, SENTENCE)).first_ms,
            "streamed": streamed,
            "whole": lambda: time_chunks(lambda: [len(engine.synthesize(SENTENCE))]).last_ms,
            "beside_batch": lambda: beside_batch(engine, lambda: speak().first_ms),
        }
        measure.interleaved_medians(timers, 1)
        streams.clear()
        medians = measure.interleaved_medians(timers, rounds)
        medians["first"] = statistics.median(arrivals.first_ms for arrivals in streams)

        moments = random.Random(0)
        cancels = [
            time_cancel(engine, moments.uniform(0, medians["streamed"] / 1000))
            for _ in range(CANCELS)
        ]
        difference = largest_difference(engine)
    return Result(voice, medians, sum(run.underruns for run in streams), max(cancels), difference)


def measure_qualities(voice: str, threads: int, rounds: int) -> dict[str, dict[str, float]]:
    """The error is from the `reference` device, which sums in double precision, on a short text."""
    rate = voices.voice_config(voice)["audio"]["sample_rate"]
    path = voices.voice_path(voice)
    with speech_api.Engine(path, threads, device="reference") as plain:
        exact = plain.synthesize(SHORT_TEXT)
    with contextlib.ExitStack() as stack:
        loaded = {
            name: stack.enter_context(speech_api.Engine(path, threads, name))
            for name in speech_api.QUALITIES
        }
        runs: dict[str, list[Arrivals]] = {name: [] for name in loaded}

        def speak(name: str) -> float:
            runs[name].append(time_chunks(lambda: linnet_chunks(loaded[name], rate, SENTENCE)))
            return runs[name][-1].last_ms

        timers = {name: functools.partial(speak, name) for name in loaded}
        measure.interleaved_medians(timers, 1)
        totals = measure.interleaved_medians(timers, rounds)
        return {
            name: {
                "first_ms": statistics.median(run.first_ms for run in runs[name][1:]),
                "total_ms": totals[name],
                "audio_seconds": len(engine.synthesize(SENTENCE)) / rate,
                "difference": largest_difference(engine),
                "error": float(
                    np.linalg.norm(engine.synthesize(SHORT_TEXT) - exact) / np.linalg.norm(exact)
                ),
            }
            for name, engine in loaded.items()
        }


def measure_crowds(voice: str, threads: int) -> dict[str, listeners.Crowd]:
    """Piper does best with a sentence on each core at a time, asked for well before it is due."""
    rate = voices.voice_config(voice)["audio"]["sample_rate"]
    piper = open_piper(voice, 1)
    cores = threading.Semaphore(threads)

    def piper_speech() -> Generator[float, None, None]:
        chunks = piper_chunks(piper, MONOLOGUE)
        while True:
            with cores:
                seconds = next(chunks)
            yield seconds

    def search(speak: listeners.Speech, lead: float, cores_used: int) -> listeners.Crowd:
        start = time.perf_counter()
        seconds = sum(itertools.islice(speak(), 10))
        speed = seconds / (time.perf_counter() - start) * threads / cores_used
        return listeners.largest_crowd(speak, lead, math.ceil(1.5 * speed))

    with speech_api.Engine(voices.voice_path(voice), threads) as engine:
        linnet_speech = functools.partial(linnet_chunks, engine, rate, MONOLOGUE)
        return {"linnet": search(linnet_speech, 0.5, threads), "piper": search(piper_speech, 5, 1)}


def latency_row(result: Result) -> dict[str, str]:
    times = result.median_ms
    ratio = times["piper"] / times["first"]
    sound = result.difference <= TOLERANCE and result.underruns == 0
    return {
        "Voice": result.voice,
        "First audio": f"{times['first']:.1f}",
        "Piper": f"{times['piper']:.0f}",
        "Sooner": f"{ratio:.1f}x",
        "Underruns": str(result.underruns),
        "Floor": verdict(sound and ratio >= FLOOR_RATIO, f"{FLOOR_RATIO}x"),
        "Target": verdict(sound and ratio >= TARGET_RATIO, f"{TARGET_RATIO}x"),
        "Beside a batch": f"{times['beside_batch']:.1f}",
    }


def cost_row(result: Result) -> dict[str, str]:
    times = result.median_ms
    extra = times["streamed"] / times["whole"] - 1
    return {
        "Voice": result.voice,
        "Streamed": f"{times['streamed']:.0f}",
        "Whole": f"{times['whole']:.0f}",
        "Extra": f"{extra:+.0%}",
        "Limit": verdict(extra <= MAX_EXTRA_COST, f"{MAX_EXTRA_COST:.0%}"),
        "Worst cancel": f"{result.worst_cancel_ms:.1f}",
        "Cancel limit": verdict(result.worst_cancel_ms < MAX_CANCEL_MS, str(MAX_CANCEL_MS)),
        "Difference": f"{result.difference:.1e}",
    }


def quality_rows(result: Result) -> list[dict[str, str]]:
    return [
        {
            "Voice": result.voice,
            "Quality": name,
            "First audio": f"{figures['first_ms']:.1f}",
            "All": f"{figures['total_ms']:.0f}",
            "Audio": f"{figures['audio_seconds']:.1f} s",
            "Error": f"{figures['error']:.1e}",
            "Streamed - whole": f"{figures['difference']:.1e}",
        }
        for name, figures in result.qualities.items()
    ]


def crowd_row(result: Result) -> dict[str, str]:
    row = {"Voice": result.voice}
    for name, crowd in result.crowds.items():
        row[name.title()] = str(crowd.listeners)
        row[f"{name.title()}'s slowest start, ms"] = f"{crowd.worst_first_audio_ms:.0f}"
    return row


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench latency", description=__doc__)
    parser.add_argument(
        "--voices", nargs="+", type=speech.voice_name, default=speech.DEFAULT_VOICES
    )
    parser.add_argument("--threads", type=measure.positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=measure.positive, default=9, help="timed runs (default 9)")
    parser.add_argument("--no-crowds", action="store_true", help="do not count real-time streams")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON value")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    setup = {**speech.describe_setup(options.rounds), "threads": str(options.threads)}
    results = []
    for voice in options.voices:
        print(f"timing {voice}", file=sys.stderr)
        results.append(measure_latency(voice, options.threads, options.rounds))
        if voice == options.voices[0]:  # the reference device takes minutes on a large voice
            results[-1].qualities = measure_qualities(voice, options.threads, options.rounds)
        if not options.no_crowds:
            print(f"counting streams of {voice}, for about three minutes", file=sys.stderr)
            results[-1].crowds = measure_crowds(voice, options.threads)

    if options.json:
        print(json.dumps({"setup": setup, "results": list(map(dataclasses.asdict, results))}))
    else:
        print("; ".join(f"{name}: {value}" for name, value in setup.items()))
        print("\nFrom a 30-word sentence to its first audio, median ms:\n")
        print(table(list(map(latency_row, results))))
        print("\nThe whole sentence, and the time until a cancelled stream stops computing, ms:\n")
        print(table(list(map(cost_row, results))))
        print("\nThe quality modes, in ms, and their relative L2 distance from exact sums:\n")
        print(table([row for result in results for row in quality_rows(result)]))
        if not options.no_crowds:
            print("\nListeners supplied in real time with no gap:\n")
            print(table(list(map(crowd_row, results))))
    return 1 if any(not result.difference <= TOLERANCE for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
