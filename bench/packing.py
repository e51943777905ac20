"""Measures pruned layers against dense ones, and what each choice of --weights does to a voice.

The exit status is 1 if a pruned layer's result is wrong. A missed floor is only printed.
"""

import argparse
import functools
import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bench import measure, tables
from bench.places import LINNET
from bench.voices import voice_path

SPARSITY = 0.8
FLOOR_SPEEDUP = 2.0
BLOCK = 16
SIZE_GOALS = {"int8": ("floor", 0.35), "mixed": ("target", 0.20)}
MOST_LENGTH_CHANGE = 0.02

# The shapes of an input and of its weights.
LAYERS = {
    "MatMul 1024x1024, 1 row": ((1, 1024), (1024, 1024)),
    "MatMul 1024x1024, 8 rows": ((8, 1024), (1024, 1024)),
    "MatMul 1024x1024, 128 rows": ((128, 1024), (1024, 1024)),
    "MatMul 768x3072, 128 rows": ((128, 768), (768, 3072)),
    "Conv 1x1, 512 channels, 28x28": ((1, 512, 28, 28), (512, 512, 1, 1)),
    "Conv 3x3, 256 channels, 14x14": ((1, 256, 14, 14), (256, 256, 3, 3)),
}

# None of these is among the samples that `pack` learns from.
SENTENCES = [
    "The library closes early on Saturdays.",
    "Has anyone seen the key to the garden shed?",
    "A narrow path winds up the hill, past the old mill and into the woods.",
    "We missed the bus, so we walked home along the canal.",
    "Copper conducts heat far better than steel does.",
    "Please leave your name and number after the tone, and we will call you back.",
    "The orchestra tuned their instruments while the audience found their seats.",
    "Snow fell all night, and by morning the road had disappeared.",
]


@dataclass
class LayerResult:
    layer: str
    threads: int
    dense_ms: float
    pruned_ms: float
    error: float  # from ONNX Runtime, on weights that are pruned here


@dataclass
class VoiceResult:
    voice: str
    weights: str
    share: float
    log_mel_db: float
    total_length_change: float
    worst_length_change: float


def linnet(*arguments: object) -> bytes:
    return subprocess.run([LINNET, *map(str, arguments)], stdout=subprocess.PIPE, check=True).stdout


def linnet_json(*arguments: object) -> Any:
    return json.loads(linnet(*arguments, "--json"))


def pruned(columns: NDArray[np.float32], fraction: float) -> NDArray[np.float32]:
    """Weights [column, ...] without the weakest blocks of each panel, as docs/packing.md says."""
    matrix = columns.reshape(len(columns), -1).copy()
    for first in range(0, len(matrix), BLOCK):
        panel = matrix[first : first + BLOCK]
        order = np.argsort(np.square(panel, dtype=np.float64).sum(axis=0), kind="stable")
        panel[:, order[: math.floor(fraction * len(order) + 0.5)]] = 0
    return matrix.reshape(columns.shape)


def layer_model(shape: tuple[int, ...], weights: NDArray[np.float32]) -> onnx.ModelProto:
    if weights.ndim == 2:
        node = helper.make_node("MatMul", ["x", "w"], ["y"])
    else:
        node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[weights.shape[2] // 2] * 4)
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, sizes)]
        for name, sizes in [("x", shape), ("y", None)]
    ]
    graph = helper.make_graph(
        [node], "layer", ports[0], ports[1], [numpy_helper.from_array(weights, "w")]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def median_ms(model: Path, threads: int) -> float:
    return float(linnet_json("bench", model, "--runs", 100, "--threads", threads)["median_ms"])


def measure_layer(name: str, options: argparse.Namespace, folder: Path) -> Iterator[LayerResult]:
    random = np.random.default_rng(1)
    x, weights = (random.standard_normal(shape, np.float32) for shape in LAYERS[name])
    models = {"dense": folder / "layer.onnx", "pruned": folder / "layer.lef"}
    onnx.save(layer_model(x.shape, weights), models["dense"])
    linnet("pack", models["dense"], "-o", models["pruned"], "--prune", SPARSITY, "--no-measure")

    np.save(folder / "x.npy", x)
    linnet("run", models["pruned"], "--input", f"x={folder}/x.npy", "--output-dir", folder)
    sparse = pruned(weights.T, SPARSITY).T if weights.ndim == 2 else pruned(weights, SPARSITY)
    peer = onnxruntime.InferenceSession(layer_model(x.shape, sparse).SerializeToString())
    [expected] = peer.run(None, {"x": x})
    error = np.linalg.norm(np.load(folder / "output_0.npy") - expected) / np.linalg.norm(expected)

    for threads in options.threads:
        timers = {key: functools.partial(median_ms, path, threads) for key, path in models.items()}
        times = measure.interleaved_medians(timers, options.rounds)
        yield LayerResult(name, threads, times["dense"], times["pruned"], float(error))


def lengths(voice: Path) -> NDArray[np.int64]:
    flags = ["--voice", voice, "--raw", "--noise-scale", 0, "--noise-w", 0]
    return np.array([len(linnet("speak", sentence, *flags)) for sentence in SENTENCES])


def measure_voice(name: str, choices: list[str], folder: Path) -> Iterator[VoiceResult]:
    source, packed = voice_path(name), folder / "voice.lef"
    expected = lengths(source)
    for weights in choices:
        report = linnet_json("pack", source, "-o", packed, "--weights", weights)
        actual = lengths(packed)
        yield VoiceResult(
            name,
            weights,
            packed.stat().st_size / source.stat().st_size,
            report["error"]["value"],
            float(actual.sum() / expected.sum() - 1),
            float(np.abs(actual / expected - 1).max()),
        )


def layer_row(result: LayerResult) -> dict[str, str]:
    speedup = result.dense_ms / result.pruned_ms
    return {
        "Layer": result.layer,
        "Threads": str(result.threads),
        "Dense ms": f"{result.dense_ms:.3f}",
        f"{SPARSITY:.0%} sparse ms": f"{result.pruned_ms:.3f}",
        "Speed-up": f"{speedup:.1f}x",
        "Error": f"{result.error:.0e}",
        "Goal": tables.verdict(speedup >= FLOOR_SPEEDUP, f"{FLOOR_SPEEDUP:g}x"),
    }


def voice_row(result: VoiceResult) -> dict[str, str]:
    goal = ""
    if result.weights in SIZE_GOALS:
        kind, share = SIZE_GOALS[result.weights]
        is_met = result.share <= share and result.worst_length_change <= MOST_LENGTH_CHANGE
        goal = tables.verdict(is_met, f"{kind} {share:.0%}")
    return {
        "Voice": result.voice,
        "Weights": result.weights,
        "Size": f"{result.share:.1%}",
        "Log-mel dB": f"{result.log_mel_db:.2f}",
        "Length, all": f"{result.total_length_change:+.1%}",
        "Length, worst": f"{result.worst_length_change:.1%}",
        "Goal": goal,
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench packing", description=__doc__)
    parser.add_argument("--only", choices=["layers", "voices"])
    parser.add_argument(
        "--voices", nargs="+", default=["en_US-ljspeech-medium", "en_US-john-medium"]
    )
    parser.add_argument("--weights", nargs="+", default=["f16", "int8", "int4", "mixed"])
    parser.add_argument("--threads", nargs="+", type=measure.positive, default=[1, 2])
    parser.add_argument("--rounds", type=measure.positive, default=5)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    layers: list[LayerResult] = []
    voices: list[VoiceResult] = []
    with tempfile.TemporaryDirectory() as folder:
        for layer in LAYERS if options.only != "voices" else []:
            layers += measure_layer(layer, options, Path(folder))
        for voice in options.voices if options.only != "layers" else []:
            voices += measure_voice(voice, options.weights, Path(folder))
    if options.json:
        print(json.dumps({"layers": [*map(asdict, layers)], "voices": [*map(asdict, voices)]}))
    else:
        parts = [[*map(layer_row, layers)], [*map(voice_row, voices)]]
        print("\n\n".join(tables.table(rows) for rows in parts if rows))
    return 0 if all(result.error < 1e-5 for result in layers) else 1


if __name__ == "__main__":
    sys.exit(main())
