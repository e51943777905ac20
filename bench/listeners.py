"""Listeners who play audio in real time, and how many of them an engine keeps supplied."""

import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

# The lengths of one listener's chunks, in seconds, as they are computed.
Speech = Callable[[], Generator[float, None, None]]

JOINING_SECONDS = 8  # over which the listeners start, evenly
TRIAL_SECONDS = 20
MAX_TRIALS = 5


@dataclass
class Heard:
    first_audio: float  # in seconds
    gaps: int


@dataclass
class Crowd:
    listeners: int
    worst_first_audio_ms: float


def listen(speech: Speech, lead: float, stop: threading.Event) -> Heard:
    """Plays each chunk as soon as it can, and asks for the next when `lead` seconds are left."""
    start = time.perf_counter()
    heard = Heard(0, 0)
    dry_at = None
    with closing(speech()) as chunks:
        for seconds in chunks:
            now = time.perf_counter()
            if dry_at is None:
                heard.first_audio, dry_at = now - start, now
            heard.gaps += now > dry_at
            dry_at = max(dry_at, now) + seconds
            if heard.gaps or stop.wait(max(dry_at - lead - now, 0)):
                break
    return heard


def trial(speech: Speech, lead: float, listeners: int) -> Crowd | None:
    """None if anyone's sound had a gap."""
    stop = threading.Event()

    def join(index: int) -> Heard:
        if stop.wait(JOINING_SECONDS * index / listeners):
            return Heard(0, 0)
        heard = listen(speech, lead, stop)
        stop.set()
        return heard

    with ThreadPoolExecutor(listeners) as pool:
        futures = [pool.submit(join, index) for index in range(listeners)]
        stop.wait(TRIAL_SECONDS)
        stop.set()
    results = [future.result() for future in futures]
    if any(heard.gaps for heard in results):
        return None
    return Crowd(listeners, 1000 * max(heard.first_audio for heard in results))


def largest_crowd(speech: Speech, lead: float, at_most: int) -> Crowd:
    """Bisects, so the true figure may be higher by a thirtieth of `at_most`."""
    best, too_many = Crowd(0, 0), at_most + 1
    for _ in range(MAX_TRIALS):
        listeners = (best.listeners + too_many) // 2
        if listeners == best.listeners:
            break
        if crowd := trial(speech, lead, listeners):
            best = crowd
        else:
            too_many = listeners
    return best
