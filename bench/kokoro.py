"""Compares one warm run of Kokoro-82M with ONNX Runtime and OpenVINO.

The exit status is 1 if Linnet's audio is wrong. A missed floor is only printed.
"""

import argparse
import dataclasses
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench import engines, kokoro_files, measure, tables
from bench.voices import Inputs

FLOOR_RATIO = 1.5
TARGET_RATIO = 3.0

SENTENCES = {
    "short": "ðə bˈɜɹʧ kənˈu slˈɪd ˌɔn ðə smˈuð plˈæŋks.",
    "long": "ðə fˈɛɹi lˈɛft ðə hˈɑɹbəɹ æt dˈɔn, ænd ðə ɡˈʌlz fˈɑlOd ɪt fˈɑɹ ˈWt tə ði ˈOpᵊn sˈi, "
    "kˈɔlɪŋ tə wˈʌn ənˈʌðəɹ.",
}


@dataclass
class Result:
    threads: int
    audio_seconds: float
    median_ms: dict[str, float]
    distances: dict[str, float]  # from ONNX Runtime's spectrogram; infinite for another length
    peak_mb: float

    def ratio(self, peer: str) -> float:
        return self.median_ms[peer] / self.median_ms["linnet"]

    def is_right(self) -> bool:
        ours = self.distances["linnet"]
        return bool(np.isfinite(ours)) and ours <= self.distances["openvino"]


def inputs_for(phonemes: str, voice: Path) -> Inputs:
    vocabulary = kokoro_files.vocabulary()
    return kokoro_files.inputs_for([0, *(vocabulary[symbol] for symbol in phonemes), 0], voice)


def log_mel(audio: engines.Output) -> NDArray[np.float64]:
    """80 triangular bands over the magnitudes of 1024-sample frames, every 256 samples."""
    size, hop, bands, rate = 1024, 256, 80, kokoro_files.SAMPLE_RATE
    frames = np.lib.stride_tricks.sliding_window_view(audio.ravel(), size)[::hop]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(size)))
    mels = np.log1p(np.fft.rfftfreq(size, 1 / rate) / 700)
    edges = np.linspace(0, mels[-1], bands + 2)
    filters = np.maximum(1 - np.abs(mels[:, None] - edges[1:-1]) / edges[1], 0)
    return np.asarray(np.log(np.maximum(magnitudes @ filters, 1e-4)))


def spectral_distance(audio: engines.Output, expected: engines.Output) -> float:
    """The mean absolute difference of their log-mel spectrograms."""
    if audio.shape != expected.shape:
        return float("inf")
    return float(np.abs(log_mel(audio) - log_mel(expected)).mean())


def run(threads: int, sentences: list[str], rounds: int) -> Iterator[Result]:
    model = kokoro_files.model_path()
    onnx_runtime = engines.onnx_runtime(model, threads)
    for sentence in sentences:
        inputs = inputs_for(SENTENCES[sentence], kokoro_files.voice_path())
        # OpenVINO fails on this model unless the shapes are fixed.
        peers = {"onnxruntime": onnx_runtime, "openvino": engines.open_vino(model, threads, inputs)}
        contestants = {name: engines.peer(engine, inputs) for name, engine in peers.items()}
        with engines.linnet(model, threads, inputs) as ours:
            contestants["linnet"] = ours
            timers = {name: entry.time_one_run for name, entry in contestants.items()}
            medians = measure.interleaved_medians(timers, rounds)
        expected = contestants["onnxruntime"].output
        yield Result(
            threads=threads,
            audio_seconds=expected.size / kokoro_files.SAMPLE_RATE,
            median_ms=medians,
            distances={
                name: spectral_distance(contestants[name].output, expected)
                for name in ("linnet", "openvino")
            },
            peak_mb=ours.report["peak_rss_mb"],
        )


def row_of(result: Result) -> dict[str, str]:
    ratio = result.ratio("onnxruntime")
    return {
        "Audio": f"{result.audio_seconds:.1f} s",
        "Threads": str(result.threads),
        "Linnet": f"{result.median_ms['linnet']:.0f}",
        "ONNX Runtime": f"{result.median_ms['onnxruntime']:.0f}",
        "OpenVINO": f"{result.median_ms['openvino']:.0f}",
        "vs ONNX Runtime": f"{ratio:.2f}x",
        "vs OpenVINO": f"{result.ratio('openvino'):.2f}x",
        "Distance": f"{result.distances['linnet']:.3f}",
        "OpenVINO's": f"{result.distances['openvino']:.3f}",
        "MB": f"{result.peak_mb:.0f}",
        "Floor": tables.verdict(ratio >= FLOOR_RATIO, f"{FLOOR_RATIO}x"),
        "Target": tables.verdict(ratio >= TARGET_RATIO, f"{TARGET_RATIO}x"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench kokoro", description=__doc__)
    parser.add_argument("--threads", nargs="+", type=measure.positive, default=[1, 2])
    parser.add_argument("--sentences", nargs="+", choices=SENTENCES, default=list(SENTENCES))
    parser.add_argument("--rounds", type=measure.positive, default=5, help="default 5")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON value")
    options = parser.parse_args()

    setup = {**engines.describe_setup(), "rounds": str(options.rounds)}
    results = [
        result
        for threads in options.threads
        for result in run(threads, options.sentences, options.rounds)
    ]
    if options.json:
        runs = [dataclasses.asdict(result) for result in results]
        print(json.dumps({"setup": setup, "runs": runs}, indent=2))
    else:
        print("; ".join(f"{name}: {value}" for name, value in setup.items()))
        print(f"\n{tables.table([row_of(result) for result in results])}")
    return 0 if all(result.is_right() for result in results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except engines.BenchError as error:
        sys.exit(f"bench: {error}")
