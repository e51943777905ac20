"""CPU time and peak memory at ten times the usual text, audio, tokens and graph nodes."""

import argparse
import itertools
import resource
import subprocess
import sys
import tempfile
import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from bench import growth_graphs, measure, places, startup, tables

FACTOR = 10
TIME_SLACK = 1.5  # a larger job also outgrows the processor's caches
MEMORY_SLACK = 1.25
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = startup.TEXTS["paragraph"].split()
ONE_THREAD = ["--threads", "1"]  # idle workers spin, which would count as work

Arguments = list[str | Path]


@dataclass(frozen=True)
class Job:
    name: str
    usual: int
    unit: str
    prepare: Callable[[int, Path], Arguments]  # from a size, and a folder for its files
    needed_time: float = FACTOR
    needed_memory: float = FACTOR  # 1 for a job that need not keep what it has done


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def _prose(words: int) -> str:
    return " ".join(itertools.islice(itertools.cycle(WORDS), words))


def _file_of(text: str, folder: Path) -> Path:
    (folder / "text").write_text(text)
    return folder / "text"


def _speak(words: int, folder: Path) -> Arguments:
    text = _file_of(_prose(words), folder)
    return ["speak", "-i", text, "-o", folder / "speech.wav", *ONE_THREAD]


def _one_sentence(words: int, folder: Path) -> Arguments:
    text = _prose(words).lower().replace(".", "").replace(",", "")
    return ["speak", "-i", _file_of(text, folder), "--print-ids"]


def _ssml(words: int, folder: Path) -> Arguments:
    marked = "".join(f'<prosody rate="90%">{word}</prosody> ' for word in _prose(words).split())
    return ["speak", "--ssml", "-i", _file_of(f"<speak>{marked}</speak>", folder), "--print-text"]


def _tokenize(words: int, folder: Path) -> Arguments:
    return ["tokenize", LANGUAGE_MODEL, "-i", _file_of(_prose(words), folder)]


def _sing(notes: int, folder: Path) -> Arguments:
    melody = itertools.islice(itertools.cycle(["C4:0.4", "E4:0.4", "G4:0.4", "D4:0.4"]), notes)
    score = ["--lyrics", "la " * notes, "--notes", " ".join(melody)]
    return ["sing", *score, "-o", folder / "song.wav", *ONE_THREAD]


def _transcribe(seconds: int, folder: Path) -> Arguments:
    subprocess.run([places.LINNET, *_speak(len(WORDS), folder)], check=True)
    with wave.open(str(folder / "speech.wav")) as file:
        layout = file.getparams()
        samples = np.frombuffer(file.readframes(layout.nframes), np.int16)
    with wave.open(str(folder / "talk.wav"), "wb") as file:
        file.setparams(layout)
        file.writeframes(np.resize(samples, seconds * layout.framerate).tobytes())
    model = ["openai/whisper-tiny", "--weights", "int8"]
    return ["transcribe", *model, folder / "talk.wav", "--language", "en", *ONE_THREAD]


def _generate(prompt_tokens: int, new_tokens: int) -> Arguments:
    """Each " the" is one token."""
    counts = ["--prompt", " the" * prompt_tokens, "--max-new", str(new_tokens), "--ignore-eos"]
    return ["generate", LANGUAGE_MODEL, "--weights", "int8", *counts, *ONE_THREAD]


def _with_attention(tokens: int, weights: float, per_position: float) -> float:
    """The growth of a job in which each token reads the weights, and all the tokens before it."""

    def work(count: int) -> float:
        return count * (weights + per_position * count / 2)

    return work(FACTOR * tokens) / work(tokens)


def _graph_job(name: str, make: Callable[[int], onnx.ModelProto]) -> Job:
    def prepare(nodes: int, folder: Path) -> Arguments:
        model = folder / "model.onnx"
        onnx.save(make(nodes), model)
        return ["bench", model, "--runs", "1", "--warmup", "0", "--no-cache", *ONE_THREAD]

    return Job(f"compile and run {name}", 2000, "nodes", prepare)


JOBS = {
    "text": [
        Job("speak", 80, "words", _speak, needed_memory=1),
        Job("phonemes of one sentence", 2000, "words", _one_sentence, needed_memory=1),
        Job("read SSML", 10_000, "words", _ssml),
        Job("tokenize", 200_000, "words", _tokenize),
    ],
    "audio": [
        Job("sing", 40, "notes", _sing, needed_memory=1),
        Job("transcribe", 30, "seconds", _transcribe),
    ],
    # SmolLM2 has 106 million weights in its layers, and 28 million in its head. Each position
    # costs a prompt 34,560 multiply-adds, and a step 46,080 bytes of keys and values.
    "tokens": [
        Job(
            "read a prompt",
            200,
            "tokens",
            lambda tokens, _: _generate(tokens, 1),
            needed_time=_with_attention(200, 106e6, 34_560),
        ),
        Job(
            "generate",
            64,
            "tokens",
            lambda tokens, _: _generate(1, tokens),
            needed_time=_with_attention(64, 134e6, 46_080),
        ),
    ],
    "nodes": [_graph_job(name, make) for name, make in growth_graphs.GRAPHS.items()],
}


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_of(job: Job, size: int, rounds: int) -> Cost:
    """The least of several runs, since whatever else the machine does can only add."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(word) for word in [places.LINNET, *job.prepare(size, Path(folder))]]
        seconds, megabytes = [], []
        for _ in range(rounds):
            before = _children_seconds()
            megabytes.append(measure.peak_memory_mb(command))
            seconds.append(_children_seconds() - before)
    return Cost(min(seconds), min(megabytes))


def row_of(job: Job, rounds: int) -> dict[str, str]:
    # The first run downloads the model, and fills the cache of compiled ones.
    start = cost_of(job, 1, rounds + 1)
    usual = cost_of(job, job.usual, rounds)
    large = cost_of(job, FACTOR * job.usual, rounds)
    # Starting up would hide the growth of a short job.
    time = (large.seconds - start.seconds) / max(usual.seconds - start.seconds, 0.001)
    memory = large.megabytes / usual.megabytes
    met = time <= TIME_SLACK * job.needed_time and memory <= MEMORY_SLACK * job.needed_memory
    return {
        "Job": job.name,
        "Usual size": f"{job.usual:,} {job.unit}",
        "CPU seconds": f"{usual.seconds:.2f} to {large.seconds:.2f}",
        "Ratio (needed)": f"{time:.1f} ({job.needed_time:.3g})",
        "Peak MB": f"{usual.megabytes:.0f} to {large.megabytes:.0f}",
        "Memory ratio (needed)": f"{memory:.1f} ({job.needed_memory:.3g})",
        "Verdict": tables.verdict(met, "goal"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench growth", description=__doc__)
    parser.add_argument("--only", choices=JOBS, help="one kind of input")
    parser.add_argument("--rounds", type=measure.positive, default=3, help="runs of each size")
    options = parser.parse_args()
    jobs = JOBS[options.only] if options.only else itertools.chain(*JOBS.values())
    with measure.own_cache():
        rows = [row_of(job, options.rounds) for job in jobs]
    print(tables.table(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
