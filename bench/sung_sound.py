"""Measures singing and shifted speech with Praat, which shares nothing with Linnet."""

import wave
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import parselmouth
from numpy.typing import NDArray

from bench.songs import Note

Floats = NDArray[np.float64]

LEAD_IN = 0.15  # seconds, as docs/singing.md states
STEP = 0.005
EDGE = 0.15  # of a note at each end, where it glides
ONSET_REACH = 0.15  # seconds from the beat


def read_sound(path: Path) -> parselmouth.Sound:
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
        return parselmouth.Sound(samples, file.getframerate())


def pitch_track(sound: parselmouth.Sound, highest: float = 1200) -> tuple[Floats, Floats]:
    """Times, and MIDI numbers that are NaN where there is no pitch."""
    pitch = sound.to_pitch_ac(time_step=STEP, pitch_floor=60, pitch_ceiling=highest)
    hertz = pitch.selected_array["frequency"]
    return pitch.xs(), 69 + 12 * np.log2(np.where(hertz > 0, hertz, np.nan) / 440)


def pitch_errors(sound: parselmouth.Sound, notes: Sequence[Note]) -> tuple[Floats, Floats]:
    """In cents: of each note's median, or infinite if it has no pitch; and of each frame."""
    times, pitches = pitch_track(sound)
    of_notes: list[float] = []
    of_frames: list[float] = []
    for note in notes:
        share = (times - LEAD_IN - note.start) / (note.end - note.start)
        cents = 100 * (pitches[(share > EDGE) & (share < 1 - EDGE)] - note.pitch)
        cents = cents[~np.isnan(cents)]
        of_notes.append(abs(np.median(cents)) if len(cents) else np.inf)
        of_frames.extend(np.abs(cents))
    return np.array(of_notes), np.array(of_frames)


def onset_errors(sound: parselmouth.Sound, notes: Sequence[Note]) -> Floats:
    """Seconds from each syllable's beat to the steepest rise of loudness in the formants' band."""
    band = parselmouth.praat.call(sound, "Filter (pass Hann band)", 500, 3000, 100)
    intensity = band.to_intensity(minimum_pitch=150, time_step=STEP)
    times, loudness = intensity.xs(), 2 ** (intensity.values[0] / 10)
    rise = np.gradient(loudness)
    errors = []
    for note in notes:
        if note.syllable != "_":
            offsets = times - LEAD_IN - note.start
            near = np.abs(offsets) < ONSET_REACH
            errors.append(offsets[near][rise[near].argmax()])
    return np.array(errors)


def click_decibels(sound: parselmouth.Sound, notes: Sequence[Note]) -> float:
    """How far the treble of any 10 ms in the middle of a long note stands above its neighbours."""
    rate = sound.sampling_frequency
    treble = np.diff(sound.values[0], 4) ** 2
    size = round(0.01 * rate)
    worst = 0.0
    for note in notes:
        if note.end - note.start < 0.8:
            continue
        first, last = (
            round((LEAD_IN + time) * rate) for time in (note.start + 0.1, note.end - 0.4)
        )
        blocks = treble[first : first + (last - first) // size * size].reshape(-1, size).mean(1)
        around = np.maximum(blocks[:-4], blocks[4:]) + 1e-8
        worst = max(worst, 10 * np.log10((blocks[2:-2] / around).max()))
    return worst


def shift_cents(plain: parselmouth.Sound, shaped: parselmouth.Sound) -> Floats:
    """How far the pitch has moved, for each frame in which both have one."""
    cents = 100 * (pitch_track(shaped, 700)[1] - pitch_track(plain, 700)[1])
    return cents[~np.isnan(cents)]


def formant_cents(
    plain: parselmouth.Sound, shaped: parselmouth.Sound, speed: float = 1
) -> list[float]:
    """How far each of the first three formants has moved, at the median of the voiced frames.

    `shaped` goes `speed` times as fast.
    """
    times, pitches = pitch_track(plain, 700)
    voiced = times[~np.isnan(pitches)]

    def formants(sound: parselmouth.Sound, at: Floats) -> Floats:
        track = sound.to_formant_burg(time_step=STEP)
        return np.array([[track.get_value_at_time(n, time) for time in at] for n in (1, 2, 3)])

    cents = 1200 * np.log2(formants(shaped, voiced / speed) / formants(plain, voiced))
    return [float(move) for move in np.nanmedian(cents, axis=1)]
