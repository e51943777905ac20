"""Decode, prefill, memory and perplexity of one checkpoint, in Linnet and in llama.cpp."""

import contextlib
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open
from tokenizers import Tokenizer

from bench import engines, llama_build, measure, places

PEER_KINDS = {"f16": "F16", "int8": "Q8_0", "int4": "Q4_0"}
BITS = {"f16": 16, "int8": 8.5, "int4": 4.5}
SHORT_PROMPT, LONG_PROMPT = 8, 512
NEW_TOKENS, LATE_TOKENS = 128, 32
WINDOW = 512

# What llama.cpp must list if the processor has it.
_INSTRUCTION_SETS = {
    "avx2": "AVX2",
    "avx512f": "AVX512",
    "avx512_vnni": "AVX512_VNNI",
    "asimddp": "DOTPROD",
}

Figures = dict[str, float]
Generate = Callable[[int, int], dict[str, Any]]  # from the prompt's length and the new tokens'


@dataclass
class Speed:
    weights: str
    threads: int
    linnet: Figures
    peer: Figures
    gigabytes_per_s: float
    bandwidth_share: float

    def ratio(self, figure: str) -> float:
        return self.linnet[figure] / self.peer[figure]


@dataclass
class Quality:
    weights: str
    perplexity: float
    peer_perplexity: float
    rise: float  # both over Linnet's with the file's own weights
    peer_rise: float


def prose() -> str:
    """Over 8,000 tokens of English, from Debian's `fortunes`."""
    folder = Path("/usr/share/games/fortunes")
    text = "".join((folder / name).read_text() for name in ("literature", "wisdom"))
    return text.replace("\n%\n", "\n")[:40_000]


def _flags(weights: str) -> list[str]:
    return ["--precision", "f16"] if weights == "f16" else ["--weights", weights]


@contextlib.contextmanager
def _peer(folder: Path, weights: str, threads: int, flash: bool) -> Iterator[Callable[..., Any]]:
    settings = {
        "path": str(llama_build.gguf(folder, PEER_KINDS[weights])),
        "threads": threads,
        "positions": LONG_PROMPT + LATE_TOKENS,
        "flash_attention": flash,
    }
    with subprocess.Popen(
        [sys.executable, "-m", "bench.llama_worker", "serve", json.dumps(settings)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=llama_build.environment(),
    ) as process:

        def call(method: str, **arguments: Any) -> Any:
            print(json.dumps([method, arguments]), file=process.stdin, flush=True)
            assert process.stdout
            if line := process.stdout.readline():
                return json.loads(line)
            raise engines.BenchError(f"llama.cpp stopped early, with status {process.wait()}")

        yield call


def describe_setup(folder: Path) -> dict[str, str]:
    with _peer(folder, "f16", 1, flash=False) as call:
        features = call("system_info").strip(" |")
    for flag, name in _INSTRUCTION_SETS.items():
        if flag in llama_build.processor_flags() and f"{name} = 1" not in features:
            raise engines.BenchError(f"llama.cpp was compiled without {name}")
    setup = engines.describe_setup()
    return {
        "CPU": setup["CPU"],
        "instruction set": setup["instruction set"],
        "llama.cpp": f"{llama_build.PACKAGE} ({features})",
    }


def _bytes_for_a_token(folder: Path, weights: str) -> float:
    """Each matrix but the tables that are looked up, and the cache halfway through the text."""
    config = json.loads((folder / "config.json").read_text())
    width = config.get("hidden_size") or config["n_embd"]
    total = config["vocab_size"] * width * max(BITS[weights], BITS["int8"]) / 8
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "numpy") as file:
            for name in file.keys():  # noqa: SIM118 (it is no dict)
                shape = file.get_slice(name).get_shape()
                if len(shape) == 2 and (".layers." in f".{name}" or ".h." in f".{name}"):
                    total += math.prod(shape) * BITS[weights] / 8
    heads = config.get("num_attention_heads") or config["n_head"]
    key_width = config.get("num_key_value_heads", heads) * (
        config.get("head_dim") or width // heads
    )
    layers = config.get("num_hidden_layers") or config["n_layer"]
    return float(total + (SHORT_PROMPT + NEW_TOKENS / 2) * layers * 2 * key_width * 2)


def _round(generate: Generate) -> Figures:
    early = generate(SHORT_PROMPT, NEW_TOKENS)
    late = generate(LONG_PROMPT, LATE_TOKENS)
    return {
        "decode": early["decode_tokens_per_s"],
        "prefill": late["prefill_tokens_per_s"],
        "late_decode": late["decode_tokens_per_s"],
    }


def measure_speed(folder: Path, weights: str, threads: int, rounds: int) -> Speed:
    """Linnet starts cold for each text. llama.cpp stays warm, and has both kinds of attention."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = tokenizer.encode(prose()).ids

    def arguments(length: int, new: int) -> list[str]:
        prompt = tokenizer.decode(ids[:length])
        options = ["--threads", str(threads), "--max-new", str(new), "--ignore-eos", "--json"]
        return ["generate", str(folder), *_flags(weights), *options, "--prompt", prompt]

    def ours(length: int, new: int) -> dict[str, Any]:
        result: dict[str, Any] = json.loads(engines.call_linnet(*arguments(length, new)))
        if result["prompt_tokens"] != ids[:length] or len(result["tokens"]) != new:
            raise engines.BenchError("linnet read or wrote other tokens than it was asked to")
        return result

    def bandwidth() -> float:
        flags = ["--bandwidth", "--threads", str(threads)]
        return float(engines.linnet_devices(*flags)["memory_gb_per_s"])

    def our_round() -> Figures:
        before = bandwidth()
        return {**_round(ours), "bandwidth": before}

    def their_round(call: Callable[..., Any]) -> Figures:
        return _round(lambda length, new: call("generate", prompt=ids[:length], max_new=new))

    with (
        _peer(folder, weights, threads, False) as plain,
        _peer(folder, weights, threads, True) as flash,
    ):
        contestants: list[Callable[[], Figures]] = [
            our_round,
            lambda: their_round(plain),
            lambda: their_round(flash),
        ]
        samples: list[list[Figures]] = [[] for _ in contestants]
        for call in (plain, flash):
            call("generate", prompt=ids[:LONG_PROMPT], max_new=2)
        for number in range(rounds):
            for index in range(number, number + len(contestants)):
                time.sleep(measure.PAUSE_SECONDS)
                samples[index % len(contestants)].append(contestants[index % len(contestants)]())
        peer_mb = min(plain("peak_mb"), flash("peak_mb"))

    linnet, *peers = (
        {figure: statistics.median(run[figure] for run in runs) for figure in runs[0]}
        for runs in samples
    )
    peer = {figure: max(figures[figure] for figures in peers) for figure in peers[0]}
    peer["peak_mb"] = peer_mb
    command = [str(places.LINNET), *arguments(LONG_PROMPT, LATE_TOKENS)]
    linnet["peak_mb"] = measure.peak_memory_mb(command)
    gigabytes_per_s = linnet.pop("bandwidth")
    share = linnet["decode"] * _bytes_for_a_token(folder, weights) / 1e9 / gigabytes_per_s
    return Speed(weights, threads, linnet, peer, gigabytes_per_s, share)


def measure_quality(folder: Path, kinds: list[str]) -> list[Quality]:
    def ours(*flags: str) -> float:
        command = [
            str(places.LINNET),
            "perplexity",
            str(folder),
            f"--window={WINDOW}",
            "--json",
            *flags,
        ]
        result = subprocess.run(
            command, input=prose(), stdout=subprocess.PIPE, text=True, check=True
        )
        return float(json.loads(result.stdout)["perplexity"])

    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(prose()).ids
    exact = ours()
    results = []
    for weights in kinds:
        with _peer(folder, weights, engines.linnet_devices()["threads"], flash=False) as call:
            theirs = call("perplexity", tokens=ids, window=WINDOW)
        own = ours(*_flags(weights))
        results.append(Quality(weights, own, theirs, own / exact - 1, theirs / exact - 1))
    return results
