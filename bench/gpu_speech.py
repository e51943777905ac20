"""A whole voice on a GPU and on two CPU threads, over sentences whose lengths neither has seen."""

import random
import statistics
import time
from pathlib import Path

import numpy as np

from bench import speech_api
from bench.tables import table, verdict

SENTENCES = 50
FLOOR, TARGET = 5, 30
CLAUSES = (
    "the ferry left the harbour a little after dawn",
    "a thin rain was falling on the empty market",
    "nobody on the upper deck had brought a coat",
    "the captain spoke of calmer water further south",
    "we counted seven islands before it was noon",
    "the gulls turned back when the land was gone",
)


def sentences() -> list[str]:
    """From 3 to 52 words, shuffled."""
    words = ", and ".join(CLAUSES).split()
    lengths = random.Random(0).sample(range(3, 3 + SENTENCES), SENTENCES)
    return [" ".join(words[:length]).rstrip(",").capitalize() + "." for length in lengths]


def timed(engine: speech_api.Engine, text: str) -> tuple[float, speech_api.Samples]:
    start = time.perf_counter()
    samples = engine.synthesize(text, seed=1)
    return (time.perf_counter() - start) * 1000, samples


def report(voice: Path, device: str) -> str:
    """A spike is a first run of a length, over the median of five further runs of it."""
    host_ms, first_ms, spikes, errors = [], [], [], []
    with (
        speech_api.Engine(voice, threads=2) as host,
        speech_api.Engine(voice, 2, device=device) as gpu,
    ):
        for engine in (host, gpu) * 3:
            engine.synthesize("This sentence wakes both of them up.")
        for text in sentences():
            elapsed, expected = timed(host, text)
            host_ms.append(elapsed)
            elapsed, samples = timed(gpu, text)
            first_ms.append(elapsed)
            if samples.shape != expected.shape:
                raise RuntimeError(f"{device} gives another length for: {text}")
            errors.append(float(np.linalg.norm(samples - expected) / np.linalg.norm(expected)))
        for text, first in zip(sentences(), first_ms, strict=True):
            spikes.append(first / statistics.median(timed(gpu, text)[0] for _ in range(5)))
    gain = sum(host_ms) / sum(first_ms)
    row = {
        "Voice": voice.stem,
        "2 CPU threads, mean ms": f"{statistics.mean(host_ms):.1f}",
        f"{device}, mean ms": f"{statistics.mean(first_ms):.2f}",
        "Slowest ms": f"{max(first_ms):.2f}",
        "Gain": f"{gain:.1f}x",
        "Median spike": f"{statistics.median(spikes):.2f}x",
        "Worst spike": f"{max(spikes):.2f}x",
        "Worst error": f"{max(errors):.1e}",
    }
    goals = verdict(gain >= FLOOR, f"Floor {FLOOR}x"), verdict(gain >= TARGET, f"target {TARGET}x")
    return f"{table([row])}\n\n{'; '.join(goals)}."
