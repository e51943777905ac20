"""Speech, embedding or transcription over a Ray Data set. It needs the extra `ray`.

Each actor loads the model once. Results go to numbered Parquet files in the folder `output`, each
whole or not at all, so a job that is run again does only what is missing. The dataset that comes
back has the input's rows in their order, with their number in `row`, and the new columns.
"""

import functools
import os
from collections.abc import Mapping
from typing import Any, Unpack

import pyarrow as pa
from ray.data import Dataset

from linnet._loading import PathLike, located_or_none
from linnet.audio import AudioFormat
from linnet.language import Embedder
from linnet.ray.jobs import JobOptions, run_job
from linnet.ray.worker import Task
from linnet.speech import SpeechOptions, Voice
from linnet.transcription import Transcriber, TranscriptionOptions

__all__ = ["JobOptions", "embed", "speak", "transcribe"]

_SEGMENTS = pa.list_(pa.struct({"start": pa.float64(), "end": pa.float64(), "text": pa.string()}))


def _speak(
    format: AudioFormat, options: SpeechOptions, voice: Voice, texts: list[Any]
) -> list[Any]:
    sounds = (voice.speak(text, **options) for text in texts)
    return [(sound.encode(format), sound.sample_rate, sound.duration) for sound in sounds]


def _embed(embedder: Embedder, texts: list[Any]) -> list[Any]:
    return [(vector,) for vector in embedder.embed(texts)]


def _transcribe(options: TranscriptionOptions, model: Transcriber, sounds: list[Any]) -> list[Any]:
    results = (model.transcribe(sound, **options) for sound in sounds)
    return [(one.text, one.language, [*map(vars, one.segments)]) for one in results]


def _task(kind: Any, name: PathLike | None, loading: Mapping[str, Any] | None, *rest: Any) -> Task:
    path = located_or_none(name)
    return Task(kind, None if path is None else os.fsdecode(path), dict(loading or {}), *rest)


def speak(
    dataset: Dataset,
    output: PathLike,
    voice: PathLike | None = None,
    *,
    column: str = "text",
    format: AudioFormat = "wav",
    options: SpeechOptions | None = None,
    model_options: Mapping[str, Any] | None = None,
    **job: Unpack[JobOptions],
) -> Dataset:
    """Adds `audio`, which is a file's bytes, `sample_rate` and `duration`.

    `model_options` are keywords of `Voice`, and `options` those of its `speak`.
    """
    columns = {"audio": pa.large_binary(), "sample_rate": pa.int32(), "duration": pa.float64()}
    work = functools.partial(_speak, format, options or {})
    return run_job(
        dataset, output, _task(Voice, voice, model_options, work, column, columns, 16), **job
    )


def embed(
    dataset: Dataset,
    output: PathLike,
    model: PathLike,
    *,
    column: str = "text",
    model_options: Mapping[str, Any] | None = None,
    **job: Unpack[JobOptions],
) -> Dataset:
    """Adds `embedding`. `model_options` are keywords of `Embedder`."""
    columns = {"embedding": pa.list_(pa.float32())}
    work = functools.partial(_embed)
    return run_job(
        dataset, output, _task(Embedder, model, model_options, work, column, columns, 512), **job
    )


def transcribe(
    dataset: Dataset,
    output: PathLike,
    model: PathLike,
    *,
    column: str = "audio",
    options: TranscriptionOptions | None = None,
    model_options: Mapping[str, Any] | None = None,
    **job: Unpack[JobOptions],
) -> Dataset:
    """Adds `transcript`, `language` and `segments`. `column` has paths, files' bytes or samples.

    `model_options` are keywords of `Transcriber`, and `options` those of its `transcribe`.
    """
    columns = {"transcript": pa.string(), "language": pa.string(), "segments": _SEGMENTS}
    work = functools.partial(_transcribe, options or {})
    task = _task(Transcriber, model, model_options, work, column, columns, 8)
    return run_job(dataset, output, task, **job)
