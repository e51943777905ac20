"""Measures five songs in each voice, and speech whose pitch is shifted.

Praat gives pitches, onsets and formants, and Whisper in PyTorch the words. The exit status is 1 if
any floor but that of speed is missed.
"""

import argparse
import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import kokoro_files, measure, places, sung_sound, tables
from bench.songs import SONGS, Song
from bench.transcription import SENTENCES, word_error_rate

WHISPER = "openai/whisper-base"
WHISPER_RATE = 16000

# The lowest note of each: G3 to D5 for women, and an octave lower for men.
VOICES = {"en_US-ljspeech-medium": 55, "en_US-john-medium": 43, "af_heart": 55}

KOKORO_VOICES = {"af_heart"}

FLOOR_CENTS, TARGET_CENTS = 25, 10
IN_TUNE_CENTS, FLOOR_IN_TUNE = 50, 0.95
FLOOR_ONSET_SECONDS = 0.04
MOST_EXTRA_SECONDS = 0.3
FLOOR_WORD_ERRORS, TARGET_WORD_ERRORS = 0.35, 0.15
MOST_CLICK_DECIBELS = 10
FLOOR_TIME_RATIO = 2
SHIFT_SEMITONES, FLOOR_SHIFT_CENTS = 4, 30
MOST_FORMANT_CENTS = 100  # plain resampling would move them by 400


@dataclass
class Sung:
    voice: str
    note_cents: float  # the median error
    frame_cents: float
    in_tune: float  # the share of notes
    onset_seconds: float
    extra_seconds: float  # at most, beyond the score's length
    word_errors: float
    peak: float
    click_decibels: float

    def misses(self) -> list[str]:
        met = {
            "pitch": max(self.note_cents, self.frame_cents) <= FLOOR_CENTS,
            "notes": self.in_tune >= FLOOR_IN_TUNE,
            "onsets": self.onset_seconds <= FLOOR_ONSET_SECONDS,
            "length": self.extra_seconds <= MOST_EXTRA_SECONDS,
            "words": self.word_errors <= FLOOR_WORD_ERRORS,
            "peak": self.peak < 0.99,
            "clicks": self.click_decibels <= MOST_CLICK_DECIBELS,
        }
        return [name for name, is_met in met.items() if not is_met]


@dataclass
class Shifted:
    voice: str
    cents: float  # the median shift
    close: float  # the share of frames within the floor
    extra_samples: int
    formant_cents: list[float]
    word_errors: tuple[float, float]  # before and after

    def misses(self) -> list[str]:
        met = {
            "shift": abs(self.cents - 100 * SHIFT_SEMITONES) <= FLOOR_SHIFT_CENTS,
            "length": self.extra_samples == 0,
            "formants": max(map(abs, self.formant_cents)) <= MOST_FORMANT_CENTS,
        }
        return [name for name, is_met in met.items() if not is_met]


def _linnet(voice: str, *arguments: str | Path) -> Any:
    given = kokoro_files.voice_path(voice) if voice in KOKORO_VOICES else voice
    command = [places.LINNET, *arguments, "--voice", given, "--json"]
    return json.loads(subprocess.check_output(command))


def _sing(voice: str, song: Song, path: Path) -> Any:
    notes = song.notes_flag(VOICES[voice])
    return _linnet(voice, "sing", "--lyrics", song.lyrics, "--notes", notes, "-o", path)


@functools.cache
def _whisper() -> tuple[Any, Any]:
    import transformers

    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    return transformers.WhisperProcessor.from_pretrained(WHISPER), model


def _word_errors(paths: Sequence[Path], texts: Sequence[str]) -> float:
    processor, model = _whisper()
    audio = [sung_sound.read_sound(path).resample(WHISPER_RATE).values[0] for path in paths]
    features = processor(
        audio, sampling_rate=WHISPER_RATE, return_tensors="pt", return_attention_mask=True
    )
    tokens = model.generate(**features, language="en", task="transcribe")
    heard = processor.batch_decode(tokens, skip_special_tokens=True)
    normalize = processor.tokenizer.normalize
    return word_error_rate(normalize(" ".join(texts)), normalize(" ".join(heard)))


def measure_songs(voice: str, folder: Path) -> Sung:
    paths = [folder / f"{voice}-{song.name}.wav" for song in SONGS]
    notes, frames, onsets, extras, peaks, clicks = [], [], [], [], [], []
    for song, path in zip(SONGS, paths, strict=True):
        _sing(voice, song, path)
        sound, score = sung_sound.read_sound(path), song.notes(VOICES[voice])
        of_notes, of_frames = sung_sound.pitch_errors(sound, score)
        notes.append(of_notes)
        frames.append(of_frames)
        onsets.append(sung_sound.onset_errors(sound, score))
        extras.append(abs(sound.duration - song.seconds()))
        peaks.append(np.abs(sound.values).max())
        clicks.append(sung_sound.click_decibels(sound, score))
    return Sung(
        voice,
        note_cents=float(np.median(np.concatenate(notes))),
        frame_cents=float(np.median(np.concatenate(frames))),
        in_tune=float(np.mean(np.concatenate(notes) <= IN_TUNE_CENTS)),
        onset_seconds=float(np.median(np.abs(np.concatenate(onsets)))),
        extra_seconds=max(extras),
        word_errors=_word_errors(paths, [song.words() for song in SONGS]),
        peak=max(peaks),
        click_decibels=max(clicks),
    )


def measure_shift(voice: str, folder: Path) -> Shifted:
    text = " ".join(SENTENCES[:5])
    paths = [folder / f"{voice}-plain.wav", folder / f"{voice}-shifted.wav"]
    _linnet(voice, "speak", text, "-o", paths[0])
    _linnet(voice, "speak", text, "--pitch", str(SHIFT_SEMITONES), "-o", paths[1])
    plain, shifted = map(sung_sound.read_sound, paths)
    cents = sung_sound.shift_cents(plain, shifted)
    return Shifted(
        voice,
        cents=float(np.median(cents)),
        close=float(np.mean(np.abs(cents - 100 * SHIFT_SEMITONES) <= FLOOR_SHIFT_CENTS)),
        extra_samples=shifted.n_samples - plain.n_samples,
        formant_cents=sung_sound.formant_cents(plain, shifted),
        word_errors=(_word_errors(paths[:1], [text]), _word_errors(paths[1:], [text])),
    )


def _speed_row(voice: str, folder: Path, rounds: int) -> dict[str, str]:
    """Whole commands, with loading, for the fastest song, which has the most to say."""
    song = max(SONGS, key=lambda song: len(song.notes(0)) / song.seconds())
    path = folder / "timed.wav"
    speak = ["speak", " ".join(SENTENCES[:3]), "-o", str(path)]
    commands = {
        "sing": lambda: _sing(voice, song, path),
        "speak": lambda: _linnet(voice, *speak),
        "shift": lambda: _linnet(voice, *speak, "--pitch", str(SHIFT_SEMITONES)),
    }

    def per_second(name: str) -> float:
        start = time.perf_counter()
        seconds = commands[name]()["seconds"]
        return float(1000 * (time.perf_counter() - start) / seconds)

    timers = {name: functools.partial(per_second, name) for name in commands}
    times = measure.interleaved_medians(timers, rounds)
    ratio = times["sing"] / times["speak"]
    return {
        "Voice": voice,
        "Speaking": f"{times['speak']:.1f}",
        "With --pitch": f"{times['shift']:.1f}",
        "Singing": f"{times['sing']:.1f}",
        "Ratio": f"{ratio:.2f}x",
        "Floor": tables.verdict(ratio <= FLOOR_TIME_RATIO, f"{FLOOR_TIME_RATIO}x"),
    }


def sung_row(sung: Sung) -> dict[str, str]:
    return {
        "Voice": sung.voice,
        "Cents by note": f"{sung.note_cents:.1f}",
        "By frame": f"{sung.frame_cents:.1f}",
        f"Within {IN_TUNE_CENTS}": f"{sung.in_tune:.1%}",
        "Onsets": f"{1000 * sung.onset_seconds:.0f} ms",
        "Extra length": f"{sung.extra_seconds:.2f} s",
        "Word errors": f"{sung.word_errors:.1%}",
        "Peak": f"{sung.peak:.2f}",
        "Click": f"{sung.click_decibels:.1f} dB",
        "Floors missed": ", ".join(sung.misses()) or "none",
        "Pitch target": tables.verdict(sung.frame_cents <= TARGET_CENTS, str(TARGET_CENTS)),
        "Word target": tables.verdict(
            sung.word_errors <= TARGET_WORD_ERRORS, f"{TARGET_WORD_ERRORS:.0%}"
        ),
    }


def shifted_row(shifted: Shifted) -> dict[str, str]:
    return {
        "Voice": shifted.voice,
        "Cents": f"{shifted.cents:.1f}",
        f"Frames within {FLOOR_SHIFT_CENTS}": f"{shifted.close:.0%}",
        "Extra samples": str(shifted.extra_samples),
        "Formants' cents": ", ".join(f"{cents:+.0f}" for cents in shifted.formant_cents),
        "Word errors": " to ".join(f"{share:.1%}" for share in shifted.word_errors),
        "Floors missed": ", ".join(shifted.misses()) or "none",
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench singing", description=__doc__)
    parser.add_argument("--voices", nargs="+", choices=VOICES, default=list(VOICES))
    parser.add_argument("--rounds", type=measure.positive, default=5)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the sounds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        songs = [measure_songs(voice, folder) for voice in options.voices]
        print(tables.table([sung_row(sung) for sung in songs]), flush=True)
        shifts = [measure_shift(voice, folder) for voice in options.voices]
        print(f"\nSpeech with --pitch {SHIFT_SEMITONES}:\n")
        print(tables.table([shifted_row(shifted) for shifted in shifts]), flush=True)
        print("\nMedian ms for a second of sound, from a process's start to its end:\n")
        print(tables.table([_speed_row(voice, folder, options.rounds) for voice in options.voices]))
    return int(any(sung.misses() for sung in songs) or any(shift.misses() for shift in shifts))


if __name__ == "__main__":
    sys.exit(main())
