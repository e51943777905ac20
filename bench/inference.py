"""One warm run of a voice, beside ONNX Runtime and OpenVINO."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from bench import engines, measure, voices

TOLERANCE = 1e-3

# Over ONNX Runtime. The floor depends on the seconds of audio.
FLOOR_RATIOS = {1: 1.5, 5: 2.0}
TARGET_RATIO = 4.0

TEXT = (
    "The ferry left the harbour at dawn, and the gulls followed it far out to the open sea, "
    "calling to one another until the last of the grey islands had sunk out of sight behind them."
)


@dataclass
class Result:
    voice: str
    threads: int
    audio_seconds: float
    floor_ratio: float
    median_ms: dict[str, float]
    errors: dict[str, float]  # relative L2, against ONNX Runtime
    problems: dict[str, str]  # why an engine is absent, or why its time does not count
    peak_gflops: float
    flops: float  # by the operators' definitions
    executed_flops: float  # fewer, where a fast convolution is used
    load_ms: float
    warm_allocations: int
    compilations: int

    def ratio(self, peer: str) -> float:
        return self.median_ms[peer] / self.median_ms["linnet"]

    def share_of_peak(self, flops: float) -> float:
        return flops / (self.median_ms["linnet"] * 1e6) / self.peak_gflops


def _seconds(voice: str, audio: engines.Output) -> float:
    return audio.size / int(voices.voice_config(voice)["audio"]["sample_rate"])


@functools.cache
def _inputs_lasting(voice: str, seconds: int) -> voices.Inputs:
    """As much of TEXT as the voice speaks in about that time."""
    engine = engines.onnx_runtime(voices.voice_path(voice), threads=0)
    phonemes = 16 * seconds
    for _ in range(4):
        inputs = voices.noiseless_inputs([voices.phoneme_ids(voice, TEXT, phonemes)])
        shortfall = seconds / _seconds(voice, engine(inputs))
        if abs(shortfall - 1) < 0.05:
            break
        phonemes = round(phonemes * shortfall)
    return inputs


def run(voice: str, threads: int, seconds: list[int], rounds: int) -> Iterator[Result]:
    model = voices.voice_path(voice)
    onnx_runtime = engines.onnx_runtime(model, threads)
    open_vino = None

    for length in seconds:
        inputs = _inputs_lasting(voice, length)
        contestants = {"onnxruntime": engines.peer(onnx_runtime, inputs)}
        failures = {}
        try:
            open_vino = open_vino or engines.open_vino(model, threads)
            contestants["openvino"] = engines.peer(open_vino, inputs)
        except RuntimeError as error:
            failures["openvino"] = f"could not run it: {' '.join(str(error).split())}"

        with engines.linnet(model, threads, inputs) as ours:
            contestants["linnet"] = ours
            timers = {name: entry.time_one_run for name, entry in contestants.items()}
            peak_before = engines.peak_gflops(threads)
            medians = measure.interleaved_medians(timers, rounds)
        errors, problems = engines.compare(contestants, TOLERANCE)
        yield Result(
            voice=voice,
            threads=threads,
            audio_seconds=_seconds(voice, contestants["onnxruntime"].output),
            floor_ratio=FLOOR_RATIOS[length],
            median_ms=medians,
            errors=errors,
            problems=failures | problems,
            peak_gflops=max(peak_before, engines.peak_gflops(threads)),
            flops=ours.report["flops"],
            executed_flops=ours.report["executed_flops"],
            load_ms=ours.report["load_ms"],
            warm_allocations=ours.report["warm_allocations"],
            compilations=ours.report["compilations"],
        )
