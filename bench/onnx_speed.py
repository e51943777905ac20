"""Compares Linnet on CNNs and transformers with ONNX Runtime and OpenVINO, at batch 1 in f32.

The exit status is 1 if Linnet's output is wrong. A missed floor is only printed.
"""

import argparse
import dataclasses
import json
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from bench import engines, measure, networks
from bench.measure import positive
from bench.tables import table, verdict

TOLERANCE = 1e-4

FLOOR_MEAN = 1.15  # over ONNX Runtime
FLOOR_EACH = 0.95
TARGET_MEAN = 1.5  # over the faster peer

BURST_MS = 200

# Each case's network and number of tokens.
CASES = {
    "resnet18": ("resnet18", 1),
    "resnet50": ("resnet50", 1),
    "mobilenetv2": ("mobilenetv2", 1),
    "vit": ("vit", 1),
    "minilm-16": ("minilm", 16),
    "minilm-128": ("minilm", 128),
    "minilm-512": ("minilm", 512),
}


@dataclass
class Result:
    model: str
    threads: int
    median_ms: dict[str, float]
    errors: dict[str, float]  # relative L2, against ONNX Runtime
    problems: dict[str, str]  # why an engine's time does not count
    peak_gflops: float
    flops: float  # by the operators' definitions
    executed_flops: float  # fewer, where a fast convolution is used
    load_ms: float
    peak_rss_mb: float

    def ratio(self, peer: str) -> float:
        return self.median_ms[peer] / self.median_ms["linnet"]

    def ratio_to_faster_peer(self) -> float:
        return min(self.ratio("onnxruntime"), self.ratio("openvino"))

    def share_of_peak(self, flops: float) -> float:
        return flops / (self.median_ms["linnet"] * 1e6) / self.peak_gflops


@dataclass
class Summary:
    mean_over_onnxruntime: float
    least_over_onnxruntime: float
    mean_over_faster_peer: float
    floor_met: bool
    target_met: bool


def run(case: str, threads: int, options: argparse.Namespace) -> Result:
    """The peers compile for these very shapes. Linnet takes the model as it is."""
    name, length = CASES[case]
    model = networks.model_path(name, options.exporter)
    inputs = networks.make_inputs(name, length=length)
    peers = {
        "onnxruntime": engines.onnx_runtime(model, threads, {"batch": 1, "length": length}),
        "openvino": engines.open_vino(model, threads, only_for=inputs),
    }
    contestants = {peer: engines.peer(engine, inputs) for peer, engine in peers.items()}
    runs = max(1, round(BURST_MS / contestants["onnxruntime"].time_one_run()))
    with engines.linnet(model, threads, inputs) as ours:
        contestants["linnet"] = ours
        timers = {key: measure.in_bursts(c.time_one_run, runs) for key, c in contestants.items()}
        peak_before = engines.peak_gflops(threads)
        medians = measure.interleaved_medians(timers, options.rounds)
    errors, problems = engines.compare(contestants, TOLERANCE)
    peak = max(peak_before, engines.peak_gflops(threads))
    reported = [ours.report[key] for key in ("flops", "executed_flops", "load_ms", "peak_rss_mb")]
    return Result(case, threads, medians, errors, problems, peak, *reported)


def summarize(results: Sequence[Result]) -> Summary:
    ratios = [result.ratio("onnxruntime") for result in results]
    mean, least = statistics.geometric_mean(ratios), min(ratios)
    over_faster = statistics.geometric_mean(result.ratio_to_faster_peer() for result in results)
    right = not any("linnet" in result.problems for result in results)
    floor_met = right and mean >= FLOOR_MEAN and least >= FLOOR_EACH
    return Summary(mean, least, over_faster, floor_met, right and over_faster >= TARGET_MEAN)


def row(result: Result) -> dict[str, str]:
    def time_of(engine: str) -> str:
        return f"{result.median_ms[engine]:.2f}" + (" (wrong)" if engine in result.problems else "")

    return {
        "Model": result.model,
        "Threads": str(result.threads),
        "Linnet": time_of("linnet"),
        "ONNX Runtime": time_of("onnxruntime"),
        "OpenVINO": time_of("openvino"),
        "vs ORT": f"{result.ratio('onnxruntime'):.2f}x",
        "vs OV": f"{result.ratio('openvino'):.2f}x",
        "Peak GFLOP/s": f"{result.peak_gflops:.0f}",
        "Effective": f"{result.share_of_peak(result.flops):.0%}",
        "Executed": f"{result.share_of_peak(result.executed_flops):.0%}",
        "Error": f"{result.errors['linnet']:.1e}" if "linnet" in result.errors else "",
    }


def report(results: Sequence[Result]) -> str:
    summary = summarize(results)
    floor = verdict(summary.floor_met, f"{FLOOR_MEAN}x with none under {FLOOR_EACH}x")
    lines = [
        "One warm run in f32 at batch 1, median ms:\n",
        table([row(result) for result in results]),
        "",
        "Effective and Executed are Linnet's share of the measured FMA peak. The first counts the",
        "model's arithmetic, which fast convolutions can take past 100%; the second what was done.",
        "Error is the relative L2 distance from ONNX Runtime's first output.",
        "",
        f"- Over ONNX Runtime: geometric mean {summary.mean_over_onnxruntime:.2f}x, least "
        f"{summary.least_over_onnxruntime:.2f}x. Floor: {floor}.",
        f"- Over the faster peer: geometric mean {summary.mean_over_faster_peer:.2f}x. "
        f"Target: {verdict(summary.target_met, f'{TARGET_MEAN}x')}.",
    ]
    for result in results:
        case = f"{result.model}, threads {result.threads}"
        lines += [f"- {case}: {engine} {problem}" for engine, problem in result.problems.items()]
    return "\n".join(lines)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench onnx", description=__doc__)
    names = [*CASES, "minilm"]
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=7, help="turns of each (default 7)")
    parser.add_argument("--exporter", choices=networks.EXPORTERS, default=networks.EXPORTERS[0])
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON value")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    setup = engines.describe_setup() | {"exporter": options.exporter, "rounds": str(options.rounds)}
    results = []
    for case, (network, _) in CASES.items():
        if case in options.models or network in options.models:
            for threads in options.threads:
                print(f"timing {case}, threads {threads}", file=sys.stderr)
                results.append(run(case, threads, options))

    if options.json:
        figures = {
            "setup": setup,
            "results": [dataclasses.asdict(result) for result in results],
            "summary": dataclasses.asdict(summarize(results)),
        }
        print(json.dumps(figures, indent=2))
    else:
        print("; ".join(f"{name}: {value}" for name, value in setup.items()))
        print(f"\n{report(results)}")
    return 1 if any("linnet" in result.problems for result in results) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (engines.BenchError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
