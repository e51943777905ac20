"""Times Linnet on an NVIDIA GPU beside PyTorch, host copies included, and checks the answers.

The exit status is 1 if an answer is wrong. A speed that misses its goal is only printed.
"""

import argparse
import contextlib
import functools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench import gpu_networks, gpu_peer, gpu_speech, measure, model_api
from bench.tables import table, verdict

WORK = ["vocoder", "resnet18", "minilm", "token", "resnet18x32", "mobilenetv2", "speech"]
WITH_GOALS = WORK[:4]
TOLERANCES = {"f32": 1e-3, "f16": 2e-2}
PROMPT = list(range(100, 108))
TOKENS = 64
EAGER, GRAPHS = "eager", "graphs"

Timer = Callable[[], float]


@dataclass
class Contestant:
    timer: Timer  # in ms
    error: float
    megabytes: float = 0
    busy: float = 0
    milliseconds: float = 0


Contest = dict[str, Contestant]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench gpu", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORK, default=WORK)
    devices = ["cuda", "vulkan", "opencl", "opengl"]
    parser.add_argument("--devices", nargs="+", choices=devices, default=devices[:2])
    parser.add_argument("--precisions", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    parser.add_argument("--rounds", type=measure.positive, default=5)
    parser.add_argument("--voice", type=Path, help="a Piper voice (default: en_US-ljspeech-medium)")
    return parser.parse_args()


def timer_of(run: Callable[[], None]) -> Timer:
    def once() -> float:
        start = time.perf_counter()
        run()
        return (time.perf_counter() - start) * 1000

    return measure.in_bursts(once, 31)


def used_megabytes() -> float:
    free, total = torch.cuda.mem_get_info()
    return float(total - free) / 2**20


def busy_share(timer: Timer) -> float:
    """The share of the time in which a kernel runs under a steady load, by the driver."""
    query = [
        "nvidia-smi",
        "--query-gpu=utilization.gpu",
        "--format=csv,noheader,nounits",
        "-lms=100",
    ]
    with subprocess.Popen([*query, "--id=0"], stdout=subprocess.PIPE, text=True) as watcher:
        end = time.monotonic() + 1.2
        while time.monotonic() < end:
            timer()
        watcher.terminate()
        return statistics.median(map(float, watcher.communicate()[0].split()[-3:])) / 100


def relative_error(actual: Any, expected: Any) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def network_contest(
    name: str, folder: Path, precision: str, devices: list[str], stack: contextlib.ExitStack
) -> Contest:
    workload = gpu_networks.workload(name)
    expected = workload.module(workload.input).numpy()
    path = folder / f"{name}.onnx"
    if not path.exists():
        workload.export(path)
    peer = gpu_peer.Network(workload, precision)
    contest = {}
    for way, run in ((EAGER, peer.run_eagerly), (GRAPHS, peer.run_graph)):
        peer.result.zero_()
        run()
        contest[way] = Contestant(
            timer_of(run), relative_error(peer.result.float().numpy(), expected)
        )
    for device in devices:
        before = used_megabytes()
        output = np.full_like(expected, np.nan)
        arrays = {"input": workload.input.numpy()}, {"output": output}
        timer = timer_of(
            stack.enter_context(model_api.Network(path, device, precision, *arrays)).run
        )
        timer()
        contest[device] = Contestant(
            timer, relative_error(output, expected), used_megabytes() - before
        )
    return contest


def token_contest(
    folder: Path, precision: str, devices: list[str], stack: contextlib.ExitStack
) -> Contest:
    """The error is how far the logit of a chosen token is below the reference's best, at most."""
    model = gpu_networks.save_decoder(folder)

    def contestant(generate: Callable[[list[int], int], tuple[list[int], float]]) -> Contestant:
        tokens, _ = generate(PROMPT, TOKENS)
        logits = model(torch.tensor([PROMPT + tokens[:-1]])).logits[0, -TOKENS:]
        best, chosen = logits.amax(-1), logits[range(TOKENS), tokens]
        return Contestant(
            lambda: generate(PROMPT, TOKENS)[1], float(((best - chosen) / best).max())
        )

    peer = gpu_peer.Decoder(model, precision, len(PROMPT) + TOKENS)
    contest = {
        way: contestant(functools.partial(peer.generate, with_graph=way == GRAPHS))
        for way in (EAGER, GRAPHS)
    }
    for device in devices:
        before = used_megabytes()
        decoder = stack.enter_context(model_api.Decoder(folder, device, precision))
        contest[device] = contestant(decoder.generate)
        contest[device].megabytes = used_megabytes() - before
    return contest


def run_contest(name: str, folder: Path, precision: str, options: argparse.Namespace) -> Contest:
    with contextlib.ExitStack() as stack:
        if name == "token":
            contest = token_contest(folder, precision, options.devices, stack)
        else:
            contest = network_contest(name, folder, precision, options.devices, stack)
        timers = {key: contestant.timer for key, contestant in contest.items()}
        for key, milliseconds in measure.interleaved_medians(timers, options.rounds).items():
            contest[key].milliseconds = milliseconds
        for device in options.devices:
            contest[device].busy = busy_share(contest[device].timer)
    return contest


def goals_of(device: str, contest: Contest, cuda_in_f32: float | None) -> str:
    own, eager, graphs = (contest[key].milliseconds for key in (device, EAGER, GRAPHS))
    if device == "cuda":
        return f"{verdict(eager >= 1.5 * own, 'floor')}, {verdict(graphs >= 1.5 * own, 'target')}"
    if device != "vulkan":
        return ""
    target = f", {verdict(own <= cuda_in_f32, 'target')}" if cuda_in_f32 else ""
    return verdict(eager >= own / 2, "floor") + target


def rows_of(name: str, contests: dict[str, Contest]) -> list[dict[str, str]]:
    cuda = contests.get("f32", {}).get("cuda")
    rows = []
    for precision, contest in contests.items():
        for key, entry in contest.items():
            is_ours = key not in (EAGER, GRAPHS)
            goals = goals_of(key, contest, cuda.milliseconds if cuda else None)
            rows.append(
                {
                    "Work": f"{name} {precision}",
                    "Engine": f"{'Linnet' if is_ours else 'PyTorch'} {key}",
                    "ms": f"{entry.milliseconds:.3f}",
                    "Of eager": f"{contest[EAGER].milliseconds / entry.milliseconds:.2f}x",
                    "Of graphs": f"{contest[GRAPHS].milliseconds / entry.milliseconds:.2f}x",
                    "Error": f"{entry.error:.1e}",
                    "MB": f"{entry.megabytes:.0f}" if is_ours else "",
                    "Busy": f"{entry.busy:.0%}" if is_ours else "",
                    "Goals": goals if name in WITH_GOALS else "",
                }
            )
    return rows


def default_voice() -> Path:
    from bench import voices  # which needs Piper's package, and the hub

    return voices.voice_path("en_US-ljspeech-medium")


def main() -> int:
    options = parse_options()
    if not torch.cuda.is_available():
        sys.exit("bench: PyTorch finds no NVIDIA GPU")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    wrong = []
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for name in (name for name in options.only if name != "speech"):
            contests = {
                precision: run_contest(name, Path(folder), precision, options)
                for precision in options.precisions
            }
            print(table(rows_of(name, contests)), end="\n\n", flush=True)
            wrong += [
                f"{name} in {precision} on {device}"
                for precision, contest in contests.items()
                for device in options.devices
                if not contest[device].error <= TOLERANCES[precision]
            ]
    if "speech" in options.only:
        print(gpu_speech.report(options.voice or default_voice(), options.devices[0]))
    for work in wrong:
        print(f"Wrong: {work}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
