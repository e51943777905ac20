"""One call for each task, with the command line's order of arguments.

The last two models that these loaded are kept. For other devices, threads or weights, or to decide
when memory is freed, use the classes.
"""

import functools
import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from linnet._loading import PathLike, located
from linnet.audio import Audio
from linnet.language import Embedder, Generation, GenerationOptions, LanguageModel, Messages
from linnet.speech import SongOptions, SpeechOptions, Voice
from linnet.transcription import AudioInput, Transcriber, Transcription, TranscriptionOptions
from linnet.vision import (
    Classification,
    Classifier,
    Detection,
    Detector,
    Extractor,
    ImageInput,
    Page,
)

TaskT = TypeVar("TaskT")


@functools.lru_cache(maxsize=2)
def _kept(kind: Callable[[Any], Any], name: str | None, _changed: tuple[int, ...]) -> Any:
    return kind(name)


def _change_times(path: str) -> tuple[int, ...]:
    if os.path.isdir(path):
        return tuple(
            sorted(entry.stat(follow_symlinks=False).st_ctime_ns for entry in os.scandir(path))
        )
    return (os.stat(path).st_ctime_ns,) if os.path.exists(path) else ()


def _loaded(kind: Callable[[Any], TaskT], name: PathLike | None) -> TaskT:
    path = None if name is None else os.fsdecode(located(name))
    task: TaskT = _kept(kind, path, _change_times(path) if path else ())
    return task


def speak(text: str, voice: PathLike | None = None, **options: Unpack[SpeechOptions]) -> Audio:
    """`Voice(voice).speak(text)`."""
    return _loaded(Voice, voice).speak(text, **options)


def sing(
    lyrics: str | None = None,
    notes: str | None = None,
    voice: PathLike | None = None,
    *,
    score: PathLike | bytes | bytearray | None = None,
    **options: Unpack[SongOptions],
) -> Audio:
    """`Voice(voice).sing(lyrics, notes)`."""
    return _loaded(Voice, voice).sing(lyrics, notes, score=score, **options)


def generate(model: PathLike, prompt: str, **options: Unpack[GenerationOptions]) -> Generation:
    """`LanguageModel(model).generate(prompt)`."""
    return _loaded(LanguageModel, model).generate(prompt, **options)


def chat(model: PathLike, messages: Messages, **options: Unpack[GenerationOptions]) -> Generation:
    """`LanguageModel(model).chat(messages)`."""
    return _loaded(LanguageModel, model).chat(messages, **options)


def embed(model: PathLike, texts: str | Iterable[str]) -> NDArray[np.float32]:
    """`Embedder(model).embed(texts)`."""
    return _loaded(Embedder, model).embed(texts)


def transcribe(
    model: PathLike, audio: AudioInput, **options: Unpack[TranscriptionOptions]
) -> Transcription:
    """`Transcriber(model).transcribe(audio)`."""
    return _loaded(Transcriber, model).transcribe(audio, **options)


def classify(model: PathLike, image: ImageInput, *, top_k: int = 5) -> list[Classification]:
    """`Classifier(model).classify(image)`."""
    return _loaded(Classifier, model).classify(image, top_k=top_k)


def detect(
    model: PathLike,
    image: ImageInput,
    *,
    threshold: float | None = None,
    draw: PathLike | None = None,
) -> list[Detection]:
    """`Detector(model).detect(image)`."""
    return _loaded(Detector, model).detect(image, threshold=threshold, draw=draw)


def extract(
    image: ImageInput, *, ocr: PathLike | None = None, ask: str | Iterable[str] = ()
) -> Page:
    """`Extractor(ocr).extract(image)`."""
    return _loaded(Extractor, ocr or os.environ.get("LINNET_OCR")).extract(image, ask=ask)
