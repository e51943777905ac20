"""Compares the WebAssembly tier with onnxruntime-web in headless Chromium, at batch 1 in f32.

The exit status is 1 if Linnet's output is wrong. A missed floor is only printed.
"""

import argparse
import dataclasses
import functools
import gzip
import json
import os
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import engines, inference, measure, networks, voices, web_site
from bench.browser import Browser, chromium
from bench.measure import positive
from bench.tables import table, verdict

FLOOR_RATIO = 1.2
TARGET_RATIO = 2.0
FLOOR_MB = 4.0
TARGET_MB = 1.5
TOLERANCE = 1e-3
BURST_MS = 400
WARM_MS = 2000  # the browser compiles hot functions again, in the background

ENGINES = ("linnet", "onnxruntime")
VOICE = "en_US-ljspeech-medium"
# Each case's network, and its number of tokens or phoneme ids.
CASES = {
    "piper-short": (VOICE, 31),
    "piper-long": (VOICE, 151),
    "resnet18": ("resnet18", 1),
    "resnet50": ("resnet50", 1),
    "mobilenetv2": ("mobilenetv2", 1),
    "minilm-128": ("minilm", 128),
    "llama-15m-32": ("llama-15m", 32),
}


@dataclass
class Result:
    model: str
    threads: int
    median_ms: dict[str, float]
    load_ms: dict[str, float]
    error: float  # relative L2, against ONNX Runtime

    def ratio(self) -> float:
        return self.median_ms["onnxruntime"] / self.median_ms["linnet"]


def run(case: str, threads: int, rounds: int, browser: Browser, site: web_site.Site) -> Result:
    """The peer is told the sizes of a network. Linnet takes the model as it is."""
    name, length = CASES[case]
    if name == VOICE:
        model, sizes = voices.voice_path(name), {}
        inputs = voices.noiseless_inputs([voices.phoneme_ids(name, inference.TEXT, length)])
    else:
        model, sizes = networks.model_path(name), {"batch": 1, "length": length}
        inputs = networks.make_inputs(name, length=length)
    load = "return bench.load(values[0], await fetchTensors(values[1]), values[2], values[3])"
    load_ms = browser.wait_for(load, site.add(model), site.post(inputs), threads, sizes)

    def time_of(engine: str, runs: int) -> float:
        times: list[float] = browser.wait_for("return bench.times(...values)", engine, runs)
        return statistics.median_low(times)

    ours, theirs = (
        site.receive(browser.wait_for("return upload(await bench.output(values[0]))", engine))
        for engine in ENGINES
    )
    is_alike = ours.shape == theirs.shape
    error = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)) if is_alike else np.inf
    warm = {e: time_of(e, max(2, round(WARM_MS / time_of(e, 1)))) for e in ENGINES}
    runs = max(1, round(BURST_MS / warm["onnxruntime"]))
    timers = {engine: functools.partial(time_of, engine, runs) for engine in ENGINES}
    return Result(case, threads, measure.interleaved_medians(timers, rounds), load_ms, error)


def sizes_of(file: Path) -> dict[str, float]:
    content = file.read_bytes()
    return {"mb": len(content) / 1e6, "gzipped_mb": len(gzip.compress(content)) / 1e6}


def row(result: Result) -> dict[str, str]:
    return {
        "Model": result.model,
        "Threads": str(result.threads),
        "Linnet": f"{result.median_ms['linnet']:.1f}",
        "onnxruntime-web": f"{result.median_ms['onnxruntime']:.1f}",
        "Ratio": f"{result.ratio():.2f}x",
        "Load": " / ".join(f"{result.load_ms[engine]:.0f}" for engine in ENGINES),
        "Error": f"{result.error:.1e}" + ("" if result.error <= TOLERANCE else " (wrong)"),
    }


def report(results: Sequence[Result], sizes: dict[str, dict[str, float]]) -> str:
    ratios = [result.ratio() for result in results]
    mean, size = statistics.geometric_mean(ratios), sizes["linnet"]["mb"]
    lines = [
        "One warm run, median ms:\n",
        table([row(result) for result in results]),
        "",
        f"- Over onnxruntime-web: geometric mean {mean:.2f}x, least {min(ratios):.2f}x. "
        f"Floor: {verdict(mean >= FLOOR_RATIO, f'{FLOOR_RATIO}x')}. "
        f"Target: {verdict(mean >= TARGET_RATIO, f'{TARGET_RATIO}x')}.",
        *(
            f"- The module of {engine}: {known['mb']:.2f} MB, or {known['gzipped_mb']:.2f} gzipped."
            for engine, known in sizes.items()
        ),
        f"- The floor for Linnet's: {verdict(size < FLOOR_MB, f'{FLOOR_MB} MB')}. "
        f"Target: {verdict(size <= TARGET_MB, f'{TARGET_MB} MB')}.",
    ]
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench web", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=5, help="turns of each (default 5)")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON value")
    options = parser.parse_args()

    peer = Path(os.environ["LINNET_WEB_PEER"]) / "node_modules" / "onnxruntime-web"
    version = json.loads((peer / "package.json").read_text())["version"]
    results = []
    with web_site.serving() as site, chromium("--disable-gpu") as browser:
        site.routes |= {
            "/ort": peer / "dist",
            "/bench.mjs": Path(__file__).with_name("web_page.mjs"),
        }
        setup = engines.describe_setup() | {"chromium": browser.version, "onnxruntime-web": version}
        for threads in options.threads:
            site.open_in(browser)  # the peer's threads are set once for a page
            browser.wait_for("window.bench = await import('/bench.mjs')")
            for case in options.models:
                print(f"timing {case}, threads {threads}", file=sys.stderr)
                results.append(run(case, threads, options.rounds, browser, site))
    sizes = {
        "linnet": sizes_of(web_site.PACKAGE / "dist" / "engine" / "linnet.wasm"),
        "onnxruntime-web": sizes_of(peer / "dist" / "ort-wasm-simd-threaded.wasm"),
    }

    if options.json:
        figures = [dataclasses.asdict(result) for result in results]
        print(json.dumps({"setup": setup, "results": figures, "sizes": sizes}, indent=2))
    else:
        print(", ".join(f"{name} {value}" for name, value in setup.items()) + "\n")
        print(report(results, sizes))
    return 0 if all(result.error <= TOLERANCE for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
