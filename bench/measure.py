"""Timing that treats contestants alike, and the memory of a tree of processes."""

import contextlib
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from unittest import mock

# Engines' threads spin for a while after a run, which would slow the next contestant.
PAUSE_SECONDS = 0.25


def positive(text: str) -> int:
    """A count on the command line."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def in_bursts(timer: Callable[[], float], runs: int) -> Callable[[], float]:
    """The median of several runs, since a short one straight after a pause mostly times waking."""
    return lambda: statistics.median_low(timer() for _ in range(runs))


def interleaved_medians(timers: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each round calls every timer once, after the same pause, starting from a different one."""
    names = list(timers)
    times: dict[str, list[float]] = {name: [] for name in names}
    for round_number in range(rounds):
        first = round_number % len(names)
        for name in names[first:] + names[:first]:
            time.sleep(PAUSE_SECONDS)
            times[name].append(timers[name]())
    return {name: statistics.median(values) for name, values in times.items()}


@contextlib.contextmanager
def own_cache() -> Iterator[Path]:
    """Gives the Linnets that start meanwhile an empty cache of compiled models."""
    with (
        tempfile.TemporaryDirectory(prefix="linnet-cache-") as folder,
        mock.patch.dict(os.environ, LINNET_CACHE_DIR=folder),
    ):
        yield Path(folder)


def time_command(command: Sequence[str]) -> float:
    """From process start to exit, in ms."""
    start = time.perf_counter()
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return (time.perf_counter() - start) * 1000


def _process_ids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def _status(process_id: int) -> dict[str, int]:
    """The parent and the peak memory in kB, or less if the process has ended."""
    with contextlib.suppress(OSError):
        text = Path(f"/proc/{process_id}/status").read_text(errors="replace")
        return {key: int(value) for key, value in re.findall(r"\n(PPid|VmHWM):\s*(\d+)", text)}
    return {}


def peak_memory_mb(command: Sequence[str]) -> float:
    """The sum of the peak resident sizes of the command and of every process that it starts.

    getrusage will not do: it gives only the largest process, and counts the memory of the Python
    that started it. Watching /proc takes CPU time, so this run is not the timed one.
    """
    older = _process_ids()
    null = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=null, stdout=null, stderr=null) as process:
        peaks = {process.pid: 0}
        while process.poll() is None:
            for process_id in sorted(_process_ids() - older):
                status = _status(process_id)
                if "VmHWM" in status and (process_id in peaks or status["PPid"] in peaks):
                    # The latest, not the largest: until exec a child shows its parent's memory.
                    peaks[process_id] = status["VmHWM"]
            time.sleep(0.0005)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return sum(peaks.values()) / 1024
