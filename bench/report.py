"""The speech results as Markdown tables."""

from collections.abc import Sequence

from bench import first_audio, inference, startup
from bench.tables import table, verdict


def _inference_row(result: inference.Result) -> dict[str, str]:
    def cell(engine: str, text: str) -> str:
        return f"{text} (wrong)" if engine in result.problems else text

    times = result.median_ms
    ratio = result.ratio("onnxruntime")
    right = "linnet" not in result.problems
    has_vino = "openvino" in times
    return {
        "Voice": result.voice,
        "Audio": f"{result.audio_seconds:.1f} s",
        "Threads": str(result.threads),
        "Linnet": cell("linnet", f"{times['linnet']:.1f}"),
        "ONNX Runtime": f"{times['onnxruntime']:.1f}",
        "OpenVINO": cell("openvino", f"{times['openvino']:.1f}") if has_vino else "failed",
        "vs ORT": f"{ratio:.2f}x",
        "vs OV": f"{result.ratio('openvino'):.2f}x" if has_vino else "",
        "Floor": verdict(right and ratio >= result.floor_ratio, f"{result.floor_ratio:g}x"),
        "Target": verdict(
            right and ratio >= inference.TARGET_RATIO, f"{inference.TARGET_RATIO:g}x"
        ),
        "Peak GFLOP/s": f"{result.peak_gflops:.0f}",
        "Effective": f"{result.share_of_peak(result.flops):.0%}",
        "Executed": f"{result.share_of_peak(result.executed_flops):.0%}",
        "Error": f"{result.errors['linnet']:.1e}" if "linnet" in result.errors else "",
    }


def inference_section(results: Sequence[inference.Result]) -> str:
    lines = [
        "One warm run in f32, median ms:\n",
        table([_inference_row(result) for result in results]),
        "",
        "Effective and Executed are Linnet's share of the measured FMA peak. The first counts the",
        "model's arithmetic, which fast convolutions can take past 100%; the second what was done.",
        "Error is the relative L2 distance from ONNX Runtime's audio.",
        f"Tensor allocations in warm runs: {sum(result.warm_allocations for result in results)}. "
        f"Compilations per process: {max(result.compilations for result in results)}.",
    ]
    for result in results:
        case = f"{result.voice}, {result.audio_seconds:.1f} s, threads {result.threads}"
        lines += [f"- {case}: {engine} {problem}" for engine, problem in result.problems.items()]
    return "\n".join(lines)


def _startup_row(result: startup.Result) -> dict[str, str]:
    ratio, share = result.ratio(), result.memory_share()
    right = result.spoke_it_all()
    speed = verdict(right and ratio >= startup.FLOOR_RATIO, f"{startup.FLOOR_RATIO:g}x")
    floor, target = startup.FLOOR_MEMORY_SHARE, startup.TARGET_MEMORY_SHARE
    return {
        "Voice": result.voice,
        "Text": result.text,
        "Audio": f"{result.audio_seconds['linnet']:.1f} s" + ("" if right else " (cut short)"),
        "Linnet ms": f"{result.median_ms['linnet']:.0f}",
        "Piper ms": f"{result.median_ms['piper']:.0f}",
        "Sooner": f"{ratio:.1f}x",
        "Floor": speed if result.text == "short" else "",
        "Linnet MB": f"{result.peak_mb['linnet']:.0f}",
        "Piper MB": f"{result.peak_mb['piper']:.0f}",
        "Share": f"{share:.0%}",
        "Memory floor": verdict(right and share <= floor, f"{floor:.0%}"),
        "Memory target": verdict(right and share <= target, f"{target:.0%}"),
    }


def startup_section(results: Sequence[startup.Result]) -> str:
    title = "From process start to a finished WAV, and the peak memory of all its processes:"
    return f"{title}\n\n{table([_startup_row(result) for result in results])}"


def _first_audio_row(result: first_audio.Result) -> dict[str, str]:
    times = result.median_ms
    ratio = min(result.ratio("onnx"), result.ratio("lef"))
    floor, target = first_audio.FLOOR_RATIO, first_audio.TARGET_RATIO
    return {
        "Voice": result.voice,
        "Text": result.text,
        "Piper": f"{times['piper']:.0f}",
        "First start, int8 LEF": f"{times['first']:.0f}",
        "Second start, int8 LEF": f"{times['lef']:.1f}",
        "Second start, ONNX": f"{times['onnx']:.1f}",
        "Sooner": f"{ratio:.1f}x",
        "Floor": verdict(ratio >= floor, f"{floor:g}x"),
        "Target": verdict(ratio >= target, f"{target:g}x"),
    }


def first_audio_section(results: Sequence[first_audio.Result]) -> str:
    title = "From process start to the first audio, median ms; Sooner is the slower second start's:"
    return f"{title}\n\n{table([_first_audio_row(result) for result in results])}"
