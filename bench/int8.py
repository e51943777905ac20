"""Compares static int8 classifiers with ONNX Runtime's, in speed and in distance from f32.

Both calibrate on the same photographs, and are judged on others. The exit status is 1 if Linnet's
calibrated model is the further from f32. A missed floor is only printed.
"""

import argparse
import contextlib
import dataclasses
import json
import logging
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization

from bench import engines, measure, networks, photographs, places
from bench.measure import positive
from bench.tables import table, verdict

Images = NDArray[np.float32]

FLOOR = 1.0
TARGET = 1.5
BURST_MS = 100
CROPS = 8  # of each photograph

MODELS = {"resnet18": "resnet18", "mobilenetv2": "mobilenetv2-trained", "resnet50": "resnet50"}

# ONNX Runtime's ways to calibrate, and whether the weights give up a bit. Without VNNI its sums
# saturate unless they do.
RECIPES = [("MinMax", False), ("Entropy", False), ("Percentile", False), ("Percentile", True)]


@dataclass
class Accuracy:
    error: float  # the relative L2 distance of all logits from f32's
    agreement: float  # how often the best class is f32's


@dataclass
class Result:
    model: str
    recipe: str  # the one that brings ONNX Runtime closest to f32
    accuracy: dict[str, Accuracy]
    median_ms: dict[int, dict[str, float]]  # by threads

    def ratio(self, threads: int, engine: str) -> float:
        return self.median_ms[threads]["onnxruntime"] / self.median_ms[threads][engine]

    def is_as_close(self) -> bool:
        return self.accuracy["linnet"].error <= self.accuracy["onnxruntime"].error


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, images: Images, name: str) -> None:
        self.inputs = ({name: image} for image in images)

    def get_next(self) -> dict[str, Images] | None:
        return next(self.inputs, None)


def quantized_by_peer(source: Path, images: Images, recipe: tuple[str, bool], form: str) -> Path:
    """With unsigned activations and signed weights, for which it has its fastest kernels."""
    method, gives_up_a_bit = recipe

    def make(folder: Path) -> None:
        print(f"ONNX Runtime calibrates by {method}, as {form}", file=sys.stderr)
        prepared = folder / "prepared.onnx"
        with contextlib.redirect_stdout(sys.stderr):
            quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
            quantization.quantize_static(
                prepared,
                folder / "model.onnx",
                Reader(images, onnx.load(prepared).graph.input[0].name),
                quant_format=quantization.QuantFormat[form],
                per_channel=True,
                reduce_range=gives_up_a_bit,
                activation_type=quantization.QuantType.QUInt8,
                calibrate_method=quantization.CalibrationMethod[method],
            )
        prepared.unlink()

    name = f"{method}-{7 if gives_up_a_bit else 8}-{form}-{len(images)}"
    folder = f"int8/{onnxruntime.__version__}/{source.parent.name}/{name}"
    return places.cached_folder(folder, make) / "model.onnx"


def peer_logits(model: Path, images: Images) -> Images:
    engine = engines.onnx_runtime(model, 1, {"batch": 1})
    return np.concatenate([engine({"image": image}) for image in images])


def our_logits(model: Path, images: Images, folder: Path) -> Images:
    np.save(folder / "batch.npy", images[:, 0])
    flags = ["--input", f"image={folder / 'batch.npy'}", "--output-dir", str(folder)]
    engines.call_linnet("run", str(model), *flags)
    logits: Images = np.load(folder / "output_0.npy")
    return logits


def accuracy_of(logits: Images, expected: Images) -> Accuracy:
    error = np.linalg.norm(logits - expected) / np.linalg.norm(expected)
    return Accuracy(float(error), float(np.mean(logits.argmax(1) == expected.argmax(1))))


def time_all(
    ours: dict[str, Path], theirs: dict[str, Path], image: Images, threads: int, rounds: int
) -> dict[str, float]:
    """ONNX Runtime's time is that of the faster of its forms, compiled for this very shape."""
    inputs = {"image": image}
    contestants = {
        form: engines.peer(engines.onnx_runtime(model, threads, {"batch": 1}), inputs)
        for form, model in theirs.items()
    }
    runs = max(1, round(BURST_MS / contestants["QDQ"].time_one_run()))
    with contextlib.ExitStack() as stack:
        for name, model in ours.items():
            contestants[name] = stack.enter_context(engines.linnet(model, threads, inputs))
        timers = {key: measure.in_bursts(c.time_one_run, runs) for key, c in contestants.items()}
        medians = measure.interleaved_medians(timers, rounds)
    return {name: medians[name] for name in ours} | {
        "onnxruntime": min(medians[form] for form in theirs)
    }


def run(name: str, options: argparse.Namespace, folder: Path) -> Result:
    source = networks.model_path(MODELS[name])
    calibration = photographs.crops(photographs.FOR_CALIBRATION, CROPS)
    held_out = photographs.crops(photographs.HELD_OUT, CROPS)
    expected = peer_logits(source, held_out)

    def peer_accuracy(recipe: tuple[str, bool]) -> Accuracy:
        model = quantized_by_peer(source, calibration, recipe, "QDQ")
        return accuracy_of(peer_logits(model, held_out), expected)

    tried = {recipe: peer_accuracy(recipe) for recipe in RECIPES}
    best = min(tried, key=lambda recipe: tried[recipe].error)
    forms = ("QDQ", "QOperator")
    theirs = {form: quantized_by_peer(source, calibration, best, form) for form in forms}

    samples, packed = folder / "samples", folder / "model.lef"
    samples.mkdir()
    for index, image in enumerate(calibration):
        np.save(samples / f"{index:03}.npy", image)
    flags = ["--calibrate", str(samples), "--no-measure"]
    engines.call_linnet("pack", str(source), "-o", str(packed), *flags)
    ours = {"linnet": packed, "linnet_qdq": theirs["QDQ"]}
    accuracy = {
        key: accuracy_of(our_logits(model, held_out, folder), expected)
        for key, model in ours.items()
    }
    times = {
        threads: time_all(
            ours | {"linnet_f32": source}, theirs, held_out[0], threads, options.rounds
        )
        for threads in options.threads
    }
    recipe = best[0] + (", 7-bit weights" if best[1] else "")
    return Result(name, recipe, accuracy | {"onnxruntime": tried[best]}, times)


def report(results: list[Result]) -> str:
    times = [
        {
            "Model": result.model,
            "Threads": str(threads),
            "Linnet": f"{ms['linnet']:.2f}",
            "Linnet, their file": f"{ms['linnet_qdq']:.2f}",
            "ONNX Runtime": f"{ms['onnxruntime']:.2f}",
            "vs ORT": f"{result.ratio(threads, 'linnet'):.2f}x",
            "Their file vs ORT": f"{result.ratio(threads, 'linnet_qdq'):.2f}x",
            "Linnet in f32": f"{ms['linnet_f32']:.2f}",
        }
        for result in results
        for threads, ms in result.median_ms.items()
    ]
    titles = {"linnet": "Linnet", "linnet_qdq": "Linnet, their file", "onnxruntime": "ONNX Runtime"}
    errors = [
        {"Model": result.model}
        | {titles[key]: f"{a.error:.4f} ({a.agreement:.0%})" for key, a in result.accuracy.items()}
        | {"Its best calibration": result.recipe}
        for result in results
    ]
    least = min(
        result.ratio(threads, "linnet") for result in results for threads in result.median_ms
    )
    is_as_close = all(result.is_as_close() for result in results)
    lines = [
        "One warm run at batch 1, median ms:\n",
        table(times),
        "\nRelative L2 distance from the f32 logits on held-out photographs (same best class):\n",
        table(errors),
        "",
        f"- Over ONNX Runtime: least {least:.2f}x. Floor: {verdict(least >= FLOOR, f'{FLOOR}x')}. "
        f"Target: {verdict(least >= TARGET, f'{TARGET}x')}.",
        f"- Accuracy: {verdict(is_as_close, 'as close to f32 as ONNX Runtime')}.",
    ]
    return "\n".join(lines)


def dot_products() -> str:
    """What the processor offers. LINNET_ISA caps only Linnet, so ONNX Runtime uses the best."""
    found = set(
        re.findall(r"avx512_vnni|avx_vnni|asimddp|amx_int8", Path("/proc/cpuinfo").read_text())
    )
    return ", ".join(sorted(found)) or "none"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench int8", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["resnet18", "mobilenetv2"])
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=7, help="turns of each (default 7)")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON value")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    logging.disable(logging.WARNING)  # the quantiser's advice
    setup = engines.describe_setup() | {"dot products for ONNX Runtime": dot_products()}
    del setup["OpenVINO"]
    results = []
    for name in options.models:
        print(f"timing {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            results.append(run(name, options, Path(folder)))

    if options.json:
        figures = {"setup": setup, "results": [dataclasses.asdict(result) for result in results]}
        print(json.dumps(figures, indent=2))
    else:
        print("; ".join(f"{name}: {value}" for name, value in setup.items()))
        print(f"\n{report(results)}")
    return 0 if all(result.is_as_close() for result in results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (engines.BenchError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
