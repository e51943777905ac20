"""Compares the Python package with PyTorch on whole models, and with ONNX Runtime on a tiny one.

The exit status is 1 if Linnet's output is wrong. A missed floor is only printed.
"""

import argparse
import functools
import os
import statistics
import sys
import time
import timeit
from collections.abc import Callable

import numpy as np
import onnx
import onnxruntime
import torch

import linnet
from bench import measure, places, torch_models
from bench.tables import table, verdict

TOLERANCE = 1e-4
FLOOR_OVER_EAGER = 1.3
TARGET_OVER_COMPILED = 1.3
BURST_MS = 200
CALLS = 20_000

TINY = """<ir_version: 8, opset_import: ["" : 18]>
tiny (float[1, 4] x, float[1, 4] y) => (float[1, 4] z) { sum = Add(x, y) z = Relu(sum) }"""


def milliseconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def tiny_section(options: argparse.Namespace) -> str:
    data = onnx.parser.parse_model(TINY).SerializeToString()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    theirs = onnxruntime.InferenceSession(data, settings, providers=["CPUExecutionProvider"])
    ours, model = (
        linnet.InferenceSession(data, settings),
        linnet.load(data, threads=options.threads),
    )
    x = np.array([[1, -2, 3, -4]], np.float32)
    feeds = {"x": x, "y": x}
    np.testing.assert_array_equal(
        [model(x, x), *ours.run(None, feeds)], theirs.run(None, feeds) * 2
    )
    calls = {
        "ONNX Runtime": functools.partial(theirs.run, None, feeds),
        "linnet.InferenceSession": functools.partial(ours.run, None, feeds),
        "linnet.load": functools.partial(model, x, x),
    }
    timers = {
        name: functools.partial(timeit.timeit, call, number=CALLS) for name, call in calls.items()
    }
    seconds = measure.interleaved_medians(timers, options.rounds)
    rows = [
        {"A tiny graph": name, "µs a call": f"{s / CALLS * 1e6:.2f}"} for name, s in seconds.items()
    ]
    met = max(seconds.values()) == seconds["ONNX Runtime"]
    return f"{table(rows)}\n\nFloor: {verdict(met, 'no more than ONNX Runtime')}.\n"


def compare(name: str, options: argparse.Namespace) -> dict[str, float]:
    module, example = torch_models.build(name)
    start = time.perf_counter()
    engines = {
        "eager": module,
        "linnet": linnet.from_torch(module, example, threads=options.threads),
    }
    load_seconds = time.perf_counter() - start
    if not options.no_compile:
        torch._dynamo.reset()
        # Freezing lets it fold and pack the weights, as Linnet does.
        engines["compiled"] = torch.compile(module, options={"freezing": True})
    error = torch_models.error_of(engines["linnet"](example), module(example))
    timers = {}
    for engine, run in engines.items():
        timer = functools.partial(milliseconds_of, functools.partial(run, example))
        warm = min(timer() for _ in range(3))
        timers[engine] = measure.in_bursts(timer, max(3, round(BURST_MS / warm)))
    return measure.interleaved_medians(timers, options.rounds) | {
        "error": error,
        "load": load_seconds,
    }


def models_section(results: dict[str, dict[str, float]]) -> str:
    peers = [peer for peer in ("eager", "compiled") if peer in next(iter(results.values()))]
    rows = [
        {"Model": name, "Linnet, ms": f"{result['linnet']:.1f}"}
        | {f"{peer.capitalize()}, ms": f"{result[peer]:.1f}" for peer in peers}
        | {f"Over {peer}": f"{result[peer] / result['linnet']:.2f}" for peer in peers}
        | {"Error": f"{result['error']:.1e}", "from_torch, s": f"{result['load']:.1f}"}
        for name, result in results.items()
    ]
    lines = [table(rows), ""]
    goals = {"eager": ("floor", FLOOR_OVER_EAGER), "compiled": ("target", TARGET_OVER_COMPILED)}
    for peer in peers:
        mean = statistics.geometric_mean(one[peer] / one["linnet"] for one in results.values())
        kind, goal = goals[peer]
        lines.append(
            f"Geometric mean over {peer}: {mean:.2f}; {verdict(mean >= goal, f'{kind} {goal}')}."
        )
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench python", description=__doc__)
    parser.add_argument(
        "--models", nargs="*", choices=torch_models.NAMES, default=torch_models.NAMES
    )
    parser.add_argument("--threads", type=measure.positive, default=2)
    parser.add_argument("--rounds", type=measure.positive, default=5)
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    options = parser.parse_args()
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(places.CACHE / "inductor"))
    torch.set_num_threads(options.threads)

    print(tiny_section(options), flush=True)
    with torch.no_grad():
        results = {name: compare(name, options) for name in options.models}
    if results:
        print(models_section(results))
    return int(any(not result["error"] < TOLERANCE for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
