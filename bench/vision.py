"""Pictures beside Pillow and ONNX Runtime: from a JPEG file to its classes, and EfficientDet."""

import argparse
import contextlib
import functools
import json
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from bench import efficientdet, engines, int8, measure, networks, photographs, pillow_peer
from bench.places import LINNET
from bench.tables import table, verdict
from bench.vision_api import Classifier

Row = dict[str, str]

BURST_MS = 120
IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
RECIPES = {  # what each model's config says, for the peer
    "resnet18": [235, Image.Resampling.BICUBIC, *IMAGENET],
    "resnet50": [235, Image.Resampling.BICUBIC, *IMAGENET],
    "vit": [None, Image.Resampling.BILINEAR, [0.5] * 3, [0.5] * 3],
}


def goals(ratio: float, floor: float, target: float) -> str:
    return f"{ratio:.2f}x: {verdict(ratio >= floor, 'floor')}, {verdict(ratio >= target, 'target')}"


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def jpeg_files(folder: Path) -> dict[str, Path]:
    """A photograph as it is, and a mosaic with as many pixels and as much detail as a phone's."""
    small = "sklearn/datasets/images/china.jpg"
    tiles = [photographs.load(name).resize((672, 504)) for name in photographs.HELD_OUT]
    mosaic = Image.new("RGB", (4032, 3024))
    for index in range(36):
        mosaic.paste(tiles[index % len(tiles)], (index % 6 * 672, index // 6 * 504))
    mosaic.save(folder / "large.jpg", quality=90)
    return {"640x427": photographs.path_of(small), "4032x3024": folder / "large.jpg"}


def warm_rows(options: argparse.Namespace, files: dict[str, Path]) -> Iterator[Row]:
    for name in options.models:
        for threads in options.threads:
            recipe = json.dumps(RECIPES[name])
            theirs = pillow_peer.classifier(str(networks.model_path(name)), recipe, threads)
            with Classifier(str(networks.NETWORKS[name].weights), threads) as ours:
                for size, file in files.items():
                    calls = {"linnet": ours.classify, "peer": theirs}
                    answers = [np.array(call(str(file))) for call in calls.values()]
                    if not np.allclose(answers[0], answers[1], rtol=0, atol=1e-3):
                        raise engines.BenchError(f"{name} gives other classes: {answers}")
                    works = {key: functools.partial(call, str(file)) for key, call in calls.items()}
                    runs = max(3, round(BURST_MS / timed(works["peer"])))
                    timers = {
                        key: measure.in_bursts(functools.partial(timed, work), runs)
                        for key, work in works.items()
                    }
                    ms = measure.interleaved_medians(timers, options.rounds)
                    yield {
                        "Model": name,
                        "JPEG": size,
                        "Threads": str(threads),
                        "Linnet ms": f"{ms['linnet']:.1f}",
                        "Peer ms": f"{ms['peer']:.1f}",
                        "Speed": goals(ms["peer"] / ms["linnet"], 1.2, 2),
                    }


def start_rows(options: argparse.Namespace, files: dict[str, Path]) -> Iterator[Row]:
    file, threads = str(files["640x427"]), str(options.threads[-1])
    for name in options.models:
        weights = str(networks.NETWORKS[name].weights)
        ours = [str(LINNET), "classify", weights, file, "--threads", threads]
        theirs = [sys.executable, pillow_peer.__file__, str(networks.model_path(name))]
        commands = {
            "linnet": ours,
            "uncached": [*ours, "--no-cache"],
            "peer": [*theirs, json.dumps(RECIPES[name]), threads, file],
        }
        timers = {key: functools.partial(measure.time_command, c) for key, c in commands.items()}
        measure.interleaved_medians(timers, 1)
        ms = measure.interleaved_medians(timers, options.rounds)
        ratio = ms["peer"] / ms["linnet"]
        yield {
            "Model": name,
            "Linnet ms": f"{ms['linnet']:.0f}",
            "With --no-cache": f"{ms['uncached']:.0f}",
            "Peer ms": f"{ms['peer']:.0f}",
            "Sooner": f"{ratio:.1f}x: {verdict(ratio >= 5, 'floor')}",
        }


def efficientdet_rows(options: argparse.Namespace, _: dict[str, Path]) -> Iterator[Row]:
    folder = efficientdet.folder()
    pixels = efficientdet.calibration_pixels().numpy()[:, None]
    first = {"input0": pixels[0]}
    last = {"input0": np.ascontiguousarray(pixels[0].transpose(0, 2, 3, 1))}
    theirs = {"f32": folder / "model.onnx"} | {
        form: int8.quantized_by_peer(folder / "model.onnx", pixels, ("MinMax", False), form)
        for form in ("QDQ", "QOperator")
    }
    for threads in options.threads:
        with contextlib.ExitStack() as stack:
            contestants = {
                f"peer {form}": engines.peer(engines.onnx_runtime(model, threads), first)
                for form, model in theirs.items()
            }
            for kind in ("f32", "int8"):
                contestants[kind] = stack.enter_context(
                    engines.linnet(folder / kind, threads, last)
                )
            if not np.allclose(
                contestants["f32"].output, contestants["peer f32"].output, atol=1e-3
            ):
                raise engines.BenchError("the blueprint's scores are not ONNX Runtime's")
            timers = {key: measure.in_bursts(c.time_one_run, 9) for key, c in contestants.items()}
            ms = measure.interleaved_medians(timers, options.rounds)
        peer_ms = {"f32": ms["peer f32"], "int8": min(ms["peer QDQ"], ms["peer QOperator"])}
        for kind, peer in peer_ms.items():
            yield {
                "Weights": kind,
                "Threads": str(threads),
                "Linnet ms": f"{ms[kind]:.2f}",
                "ONNX Runtime ms": f"{peer:.2f}",
                "Speed": goals(peer / ms[kind], 1.1, 1.5),
            }


PARTS = {"warm": warm_rows, "start": start_rows, "efficientdet": efficientdet_rows}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench vision", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--models", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--threads", nargs="+", type=measure.positive, default=[1, 2])
    parser.add_argument("--rounds", type=measure.positive, default=7)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # the quantiser's advice
    setup = engines.describe_setup() | {"Pillow": Image.__version__}
    del setup["OpenVINO"]
    print("; ".join(f"{name}: {value}" for name, value in setup.items()))
    with tempfile.TemporaryDirectory() as folder, measure.own_cache():
        files = jpeg_files(Path(folder))
        for part in options.only:
            print(f"\n{table([*PARTS[part](options, files)])}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (engines.BenchError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
