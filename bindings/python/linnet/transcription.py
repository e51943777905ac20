"""Speech to text, with Whisper."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypedDict, Unpack

from linnet import _native
from linnet._arrays import ArrayInput
from linnet._loading import Loaded, ModelOptions, PathLike, Weights, located
from linnet._streams import Stream, pushed_by
from linnet.audio import Audio
from linnet.errors import InvalidArgumentError

AudioInput: TypeAlias = Audio | PathLike | bytes | ArrayInput


class TranscriptionOptions(TypedDict, total=False):
    """How a recording is transcribed."""

    sample_rate: int
    """Of a bare array, which needs it."""
    language: str
    """Such as "fr" or "French". By default it is detected."""
    prompt: str
    """Text that might have come before, such as names."""
    translate: bool
    """Into English."""
    timestamps: bool
    """Cuts the text into segments, as it always is for over 30 seconds."""
    temperature: float
    seed: int


@dataclass(frozen=True)
class Segment:
    """A part of what was said, with its times in seconds."""

    text: str
    start: float
    end: float
    average_log_probability: float
    no_speech_probability: float


@dataclass(frozen=True)
class Transcription:
    """What was said. `str()` gives the text, and `srt` and `vtt` are whole subtitle files."""

    text: str
    language: str
    duration: float
    segments: list[Segment] = field(repr=False)
    srt: str = field(repr=False)
    vtt: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def _mono(audio: AudioInput, sample_rate: int | None) -> Audio:
    if isinstance(audio, str | os.PathLike | bytes):
        return Audio.read(audio, mono=True)
    if not isinstance(audio, Audio):
        if sample_rate is None:
            raise InvalidArgumentError("an array of samples needs its 'sample_rate'")
        audio = Audio(audio, sample_rate)
    samples = audio.samples
    return Audio(samples.mean(axis=1) if samples.ndim == 2 else samples, audio.sample_rate)


class Transcriber(Loaded[_native.Transcriber]):
    """A Whisper model, such as "openai/whisper-base". Threads may use one at the same time."""

    def __init__(
        self, name: PathLike, *, weights: Weights | None = None, **options: Unpack[ModelOptions]
    ) -> None:
        super().__init__(_native.Transcriber, located(name), {**options, "weights": weights})

    def transcribe(
        self, audio: AudioInput, **options: Unpack[TranscriptionOptions]
    ) -> Transcription:
        """Transcribes an `Audio`, a file, a file's bytes or an array, of any length."""
        result = self._run(audio, options, None)
        result["segments"] = [Segment(**one) for one in result["segments"]]
        return Transcription(**result)

    def stream(self, audio: AudioInput, **options: Unpack[TranscriptionOptions]) -> Stream[Segment]:
        """Gives each segment once it is final, to `for` or `async for`."""

        def work(push: Callable[[Segment], None]) -> None:
            self._run(audio, options, lambda segment: push(Segment(**segment)))

        return Stream(pushed_by(work))

    def _run(
        self,
        audio: AudioInput,
        options: TranscriptionOptions,
        on_segment: Callable[[dict[str, Any]], None] | None,
    ) -> dict[str, Any]:
        sound = _mono(audio, options.get("sample_rate"))
        settings = {key: value for key, value in options.items() if key != "sample_rate"}
        return self._native.run(sound.samples, sound.sample_rate, on_segment, settings)
