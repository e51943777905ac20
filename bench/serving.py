"""A running `linnet serve`, its clients, and the soak. The tests use these too."""

import contextlib
import http.client
import io
import json
import random
import socket
import subprocess
import time
import wave
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, BinaryIO, cast
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray
from prometheus_client.parser import text_string_to_metric_families
from wyoming.event import Event, read_event, write_event

from bench.places import LINNET

Samples = NDArray[np.int16]

PATIENCE_SECONDS = 120  # only a hang takes this long
# Where chunks are cut changes the last bits of a float, and so may a sample's rounding.
MAX_SAMPLE_ERROR = 2


class WyomingClient:
    def __init__(self, host: str, port: int) -> None:
        self.socket = socket.create_connection((host, port), PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._file = cast(BinaryIO, self.socket.makefile("rwb"))

    def send(self, kind: str, **data: Any) -> None:
        write_event(Event(kind, data), self._file)

    def read(self) -> Event | None:
        return read_event(self._file)

    def read_through(self, last: str) -> list[Event]:
        """The events up to one of that type, or up to an error."""
        events: list[Event] = []
        while not events or events[-1].type not in (last, "error"):
            event = self.read()
            if event is None:
                raise ConnectionError(f"the connection ended before {last}")
            events.append(event)
        return events

    def close(self) -> None:
        self._file.close()
        self.socket.close()


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    url: str
    wyoming_url: str = ""

    @property
    def address(self) -> tuple[str, int]:
        return _address(self.url)

    def http(self) -> contextlib.closing[http.client.HTTPConnection]:
        return contextlib.closing(http.client.HTTPConnection(*self.address, PATIENCE_SECONDS))

    def wyoming(self) -> contextlib.closing[WyomingClient]:
        return contextlib.closing(WyomingClient(*_address(self.wyoming_url)))

    def metrics(self) -> Counter[str]:
        """By name, which is followed by the values of any labels: "name /health 200"."""
        with self.http() as connection:
            connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
        values: Any = {
            " ".join([sample.name, *sample.labels.values()]): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }
        return Counter(values)

    def resident_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024


def _address(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return str(parts.hostname), parts.port or 0


@contextlib.contextmanager
def linnet_server(
    *flags: object, env: Mapping[str, str] | None = None, log: IO[bytes] | None = None
) -> Iterator[Server]:
    """On free ports of loopback. It is killed at the end, if it still runs."""
    command = [LINNET, "serve", "--port", 0, "--wyoming-port", 0, "--json", *flags]
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=log, env=env
    ) as process:
        try:
            assert process.stdout is not None
            line = process.stdout.readline()
            if not line:
                raise subprocess.CalledProcessError(process.wait(), "linnet serve")
            addresses = json.loads(line)
            yield Server(process, addresses["url"], addresses["wyoming"])
        finally:
            process.kill()


def samples_of_wav(data: bytes) -> Samples:
    with wave.open(io.BytesIO(data)) as file:
        return np.frombuffer(file.readframes(len(data)), "<i2")


def samples_of_events(events: Sequence[Event]) -> Samples:
    return np.frombuffer(b"".join(event.payload or b"" for event in events), "<i2")


def spoken(text: str, *flags: object) -> Samples:
    """What `linnet speak` makes of it."""
    command = list(map(str, [LINNET, "speak", "--raw", *flags, "--", text]))
    return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, "<i2")


def is_same_sound(actual: Samples, expected: Samples) -> bool:
    if len(actual) != len(expected) or len(actual) == 0:
        return False
    return bool(np.abs(actual.astype(int) - expected).max() <= MAX_SAMPLE_ERROR)


def sentences(count: int) -> list[str]:
    """All different, of about four seconds each."""
    who = ["The ferry", "An old fisherman", "Our neighbour", "The last train"]
    what = ["left the harbour", "crossed the valley", "waited by the bridge"]
    when = ["before the sun was up", "while the town slept", "in the pouring rain", "at noon"]
    all_ways = [f"{a} {b} {c}, as usual." for c in when for b in what for a in who]
    return random.Random(0).sample(all_ways, count)


def _over_http(server: Server, path: str, body: dict[str, str], leaves: bool) -> Samples | None:
    with server.http() as connection:
        connection.request("POST", path, json.dumps(body))
        if leaves and path == "/synthesize":
            time.sleep(0.02)
            return None
        reply = connection.getresponse()
        if reply.status != 200:
            raise ConnectionError(f"status {reply.status}")
        if leaves:
            reply.read(100)
            return None
        return samples_of_wav(reply.read())


def _over_wyoming(server: Server, text: str, streams: bool, leaves: bool) -> Samples | None:
    with server.wyoming() as client:
        if streams:
            client.send("synthesize-start")
            for at in range(0, len(text), 40):
                client.send("synthesize-chunk", text=text[at : at + 40])
        client.send("synthesize", text=text)
        if streams:
            client.send("synthesize-stop")
        last = "audio-chunk" if leaves else "synthesize-stopped" if streams else "audio-stop"
        events = client.read_through(last)
        if events[-1].type == "error":
            raise ConnectionError(events[-1].data["text"])
        return None if leaves else samples_of_events(events)


WAYS = ("openai", "piper", "wyoming", "wyoming streaming")


def _ask(server: Server, way: str, text: str, leaves: bool) -> Samples | None:
    if way == "openai":
        body = {"model": "tts-1", "voice": "alloy", "input": text, "response_format": "wav"}
        return _over_http(server, "/v1/audio/speech", body, leaves)
    if way == "piper":
        return _over_http(server, "/synthesize", {"text": text}, leaves)
    return _over_wyoming(server, text, way != "wyoming", leaves)


@dataclass
class Soak:
    right: int = 0
    left: int = 0
    problems: list[str] = field(default_factory=list)  # replies that were lost or wrong
    resident_mb: list[float] = field(default_factory=list)

    def memory_mb(self) -> tuple[float, float]:
        """The medians of the second quarter, when all is warm, and of the last."""
        quarters = np.array_split(self.resident_mb, 4)
        return float(np.median(quarters[1])), float(np.median(quarters[3]))

    def is_flat(self) -> bool:
        early, late = self.memory_mb()
        return late <= 1.1 * early


def soak(server: Server, expected: Mapping[str, Samples], clients: int, seconds: float) -> Soak:
    """Each client goes through all the protocols, and leaves one reply in five unfinished."""
    end = time.monotonic() + seconds

    def run_client(number: int) -> list[str]:
        choose = random.Random(number)
        outcomes: list[str] = []
        while time.monotonic() < end or len(outcomes) < len(WAYS):
            turn = number + len(outcomes)
            way, text = WAYS[turn % len(WAYS)], choose.choice(list(expected))
            try:
                if turn % 5 == 0:
                    _ask(server, way, " ".join(expected), leaves=True)
                    outcomes.append("left")
                    continue
                samples = _ask(server, way, text, leaves=False)
                is_right = samples is not None and is_same_sound(samples, expected[text])
                outcomes.append("right" if is_right else f"{way}: wrong audio for {text!r}")
            except (OSError, http.client.HTTPException) as error:
                outcomes.append(f"{way}: {error!r}")
        return outcomes

    result = Soak()
    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(run_client, number) for number in range(clients)]
        while time.monotonic() < end or len(result.resident_mb) < 4:
            time.sleep(seconds / 120)
            result.resident_mb.append(server.resident_mb())
    outcomes = [outcome for client in running for outcome in client.result()]
    result.right, result.left = outcomes.count("right"), outcomes.count("left")
    result.problems = [outcome for outcome in outcomes if outcome not in ("right", "left")]
    return result
