"""`linnet serve` beside Piper's HTTP server, and under a soak."""

import argparse
import contextlib
import dataclasses
import functools
import importlib.metadata
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import engines, measure, serving, voices
from bench.tables import table, verdict

FLOOR_RATIO = 1.5
TEXTS = serving.sentences(16)


@contextlib.contextmanager
def piper_server(model: Path) -> Iterator[serving.Server]:
    command = [sys.executable, "-m", "piper.http_server", "--model", str(model)]
    command += ["--host", "127.0.0.1", "--port", "0"]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
            try:
                while not (found := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
                    if process.poll() is not None:
                        raise engines.BenchError(f"Piper's server failed: {log.read_text()}")
                    time.sleep(0.1)
                yield serving.Server(process, found[0])
            finally:
                process.kill()


@dataclasses.dataclass
class Contestant:
    server: serving.Server
    path: str
    text_field: str
    fields: dict[str, str] = dataclasses.field(default_factory=dict)
    latencies: list[float] = dataclasses.field(default_factory=list)
    reply_bytes: list[int] = dataclasses.field(default_factory=list)

    def ask(self, text: str) -> None:
        start = time.perf_counter()
        body = json.dumps({self.text_field: text, **self.fields})
        with self.server.http() as connection:
            connection.request("POST", self.path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            if reply.status != 200:
                raise engines.BenchError(f"{self.server.url}{self.path} gave {reply.status}")
            self.reply_bytes.append(len(reply.read()))
        self.latencies.append(time.perf_counter() - start)

    def requests_per_second(self, clients: int, requests: int) -> float:
        texts = [TEXTS[number % len(TEXTS)] for number in range(requests)]
        start = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(self.ask, texts))
        return requests / (time.perf_counter() - start)


def compare(model: Path, clients: int, requests: int, rounds: int) -> dict[str, dict[str, float]]:
    """Both servers run with their defaults, on the same cores."""
    with serving.linnet_server("--voice", model) as ours, piper_server(model) as theirs:
        speech = functools.partial(Contestant, ours, "/v1/audio/speech", "input")
        contestants = {
            "Piper /synthesize": Contestant(theirs, "/synthesize", "text"),
            "Linnet /synthesize": Contestant(ours, "/synthesize", "text"),
            "Linnet /v1/audio/speech, wav": speech({"response_format": "wav"}),
            "Linnet /v1/audio/speech, mp3": speech(),
        }
        for contestant in contestants.values():
            contestant.requests_per_second(clients, clients)
            contestant.latencies.clear()
        timers = {
            name: functools.partial(contestant.requests_per_second, clients, requests)
            for name, contestant in contestants.items()
        }
        rates = measure.interleaved_medians(timers, rounds)
        return {
            name: {
                "requests_per_s": rates[name],
                "median_ms": 1000 * statistics.median(contestant.latencies),
                "reply_kb": statistics.mean(contestant.reply_bytes) / 1000,
                "resident_mb": contestant.server.resident_mb(),
            }
            for name, contestant in contestants.items()
        }


def throughput_table(figures: dict[str, dict[str, float]]) -> str:
    rows = []
    for name, row in figures.items():
        ratio = row["requests_per_s"] / figures["Piper /synthesize"]["requests_per_s"]
        has_floor = name == "Linnet /synthesize"
        rows.append(
            {
                "Server": name,
                "Requests/s": f"{row['requests_per_s']:.1f}",
                "vs Piper": f"{ratio:.2f}x",
                "Floor": verdict(ratio >= FLOOR_RATIO, f"{FLOOR_RATIO:g}x") if has_floor else "",
                "Median ms": f"{row['median_ms']:.0f}",
                "Reply kB": f"{row['reply_kb']:.0f}",
                "Resident MB": f"{row['resident_mb']:.0f}",
            }
        )
    return table(rows)


def soak_table(soak: serving.Soak) -> str:
    early, late = soak.memory_mb()
    row = {
        "Right": str(soak.right),
        "Left early": str(soak.left),
        "Lost or wrong": str(len(soak.problems)),
        "MB, second quarter": f"{early:.0f}",
        "MB, last quarter": f"{late:.0f}",
        "Memory": verdict(soak.is_flat(), "flat"),
    }
    return "\n".join([table([row]), *(f"- {problem}" for problem in soak.problems[:10])])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench serve", description=__doc__)
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    parser.add_argument("--only", choices=["throughput", "soak"])
    parser.add_argument("--clients", type=measure.positive, default=16)
    parser.add_argument("--requests", type=measure.positive, default=64, help="in each round")
    parser.add_argument("--rounds", type=measure.positive, default=5)
    parser.add_argument("--seconds", type=measure.positive, default=120, help="of the soak")
    parser.add_argument("--json", action="store_true")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    model = voices.voice_path(options.voice)
    setup = {
        **engines.describe_setup(),
        "piper-tts": importlib.metadata.version("piper-tts"),
        "voice": options.voice,
        "clients": str(options.clients),
    }
    figures, soak = None, None
    if options.only != "soak":
        print("timing both servers", file=sys.stderr)
        figures = compare(model, options.clients, options.requests, options.rounds)
    if options.only != "throughput":
        print(f"soaking for {options.seconds} s", file=sys.stderr)
        expected = {text: serving.spoken(text, "--voice", model) for text in TEXTS}
        with serving.linnet_server("--voice", model) as server:
            soak = serving.soak(server, expected, options.clients, options.seconds)

    if options.json:
        soaked = dataclasses.asdict(soak) if soak else None
        print(json.dumps({"setup": setup, "throughput": figures, "soak": soaked}, indent=2))
    else:
        print("; ".join(f"{name}: {value}" for name, value in setup.items()))
        if figures:
            print(f"\nOne sentence in each request:\n\n{throughput_table(figures)}")
        if soak:
            print(f"\n{options.seconds} s over HTTP and Wyoming:\n\n{soak_table(soak)}")
    return 1 if soak and (soak.problems or not soak.is_flat()) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (engines.BenchError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
