"""Compares language models with llama.cpp, and Whisper with faster-whisper.

The exit status is 1 if an answer is wrong. A missed floor is only printed.
"""

import argparse
import dataclasses
import json
import sys
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

from bench import engines, generation, measure, tables, transcription
from bench.generation import Quality, Speed

DECODE_FLOOR, DECODE_TARGET = 1.1, 1.8
BANDWIDTH_SHARE = 0.9  # meets both
PREFILL_FLOOR, PREFILL_TARGET = 1.0, 1.5
INT8_PERPLEXITY_RISE = 0.01
PARTS = ["generation", "perplexity", "transcription"]


def decode_row(result: Speed) -> dict[str, str]:
    ratio, share = result.ratio("decode"), result.bandwidth_share
    return {
        "Weights": result.weights,
        "Threads": str(result.threads),
        "Linnet": f"{result.linnet['decode']:.0f}",
        "llama.cpp": f"{result.peer['decode']:.0f}",
        "Ratio": f"{ratio:.2f}x",
        "After 512": f"{result.ratio('late_decode'):.2f}x",
        "Bandwidth": f"{share:.0%} of {result.gigabytes_per_s:.0f} GB/s",
        "Floor": tables.verdict(
            ratio >= DECODE_FLOOR or share >= BANDWIDTH_SHARE, f"{DECODE_FLOOR}x"
        ),
        "Target": tables.verdict(
            ratio >= DECODE_TARGET or share >= BANDWIDTH_SHARE, f"{DECODE_TARGET}x"
        ),
    }


def prefill_row(result: Speed) -> dict[str, str]:
    ratio = result.ratio("prefill")
    ours, theirs = result.linnet["peak_mb"], result.peer["peak_mb"]
    return {
        "Weights": result.weights,
        "Threads": str(result.threads),
        "Linnet": f"{result.linnet['prefill']:.0f}",
        "llama.cpp": f"{result.peer['prefill']:.0f}",
        "Ratio": f"{ratio:.2f}x",
        "Floor": tables.verdict(ratio >= PREFILL_FLOOR, f"{PREFILL_FLOOR:g}x"),
        "Target": tables.verdict(ratio >= PREFILL_TARGET, f"{PREFILL_TARGET}x"),
        "Peak MB": tables.verdict(ours <= theirs, f"{ours:.0f} of {theirs:.0f}"),
    }


def is_good(result: Quality) -> bool:
    limit = result.peer_rise if result.weights == "int4" else INT8_PERPLEXITY_RISE
    return result.rise <= limit


def quality_row(result: Quality) -> dict[str, str]:
    return {
        "Weights": result.weights,
        "Linnet": f"{result.perplexity:.3f} ({result.rise:+.2%})",
        "llama.cpp": f"{result.peer_perplexity:.3f} ({result.peer_rise:+.2%})",
        "Limit": tables.verdict(is_good(result), "").strip(),
    }


def checkpoint(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    files = ["*.json", "*.safetensors", "merges.txt", "tokenizer.model"]
    return Path(snapshot_download(model, allow_patterns=files, ignore_patterns=["*/*"]))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench language", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    kinds = list(generation.PEER_KINDS)
    parser.add_argument("--weights", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--threads", nargs="+", type=measure.positive, default=[1, 2])
    parser.add_argument("--rounds", type=measure.positive, default=5, help="default 5")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON value")
    options = parser.parse_args()

    folder = checkpoint(options.model)
    setup = {**generation.describe_setup(folder), "model": options.model, "rounds": options.rounds}
    speeds = [
        generation.measure_speed(folder, weights, threads, options.rounds)
        for weights in (options.weights if "generation" in options.only else [])
        for threads in options.threads
    ]
    wants_quality = "perplexity" in options.only
    qualities = generation.measure_quality(folder, options.weights) if wants_quality else []
    wants_whisper = "transcription" in options.only
    heard = list(transcription.run(options.threads, options.rounds)) if wants_whisper else []

    if options.json:
        parts: dict[str, list[Any]] = dict(zip(PARTS, [speeds, qualities, heard], strict=True))
        figures = {name: [dataclasses.asdict(run) for run in runs] for name, runs in parts.items()}
        print(json.dumps({"setup": setup, **figures}, indent=2))
    else:
        print("; ".join(f"{name}: {value}" for name, value in setup.items()))
        for title, rows in {
            "Decode, tokens/s": [decode_row(result) for result in speeds],
            "Prefill of 512, tokens/s": [prefill_row(result) for result in speeds],
            "Perplexity": [quality_row(result) for result in qualities],
            "Whisper-tiny": [transcription.row_of(result) for result in heard],
        }.items():
            if rows:
                print(f"\n{title}\n\n{tables.table(rows)}")
    return 0 if all(map(is_good, qualities)) and all(run.is_right() for run in heard) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except engines.BenchError as error:
        sys.exit(f"bench: {error}")
