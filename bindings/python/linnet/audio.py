"""Sound in memory, in files and on the speakers."""

import base64
import numbers
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linnet import _native
from linnet._arrays import ArrayInput, as_array
from linnet._loading import PathLike
from linnet.errors import InvalidArgumentError

AudioFormat: TypeAlias = Literal["wav", "raw", "flac", "opus", "mp3"]
SampleType: TypeAlias = Literal["pcm16", "pcm24", "float"]

_MOST_CHANNELS = 64
_RATES = range(100, 768_001)


def as_samples(value: ArrayInput, label: str = "the sound") -> NDArray[np.float32]:
    """Dense floats, [frames] or [frames, channels]. Integers of 8 to 32 bits are scaled."""
    array = as_array(value, label)
    if array.ndim not in (1, 2) or (array.ndim == 2 and not 0 < array.shape[1] <= _MOST_CHANNELS):
        shape = list(array.shape)
        raise InvalidArgumentError(f"{label} must be [frames] or [frames, channels], not {shape}")
    kind, bits = array.dtype.kind, 8 * array.dtype.itemsize
    if kind == "i" and bits <= 32:
        array = array / np.float32(2 ** (bits - 1))
    elif kind == "u" and bits == 8:
        array = array / np.float32(128) - 1
    elif kind != "f":
        raise InvalidArgumentError(f"{label} must be floats or PCM, not {array.dtype}")
    return np.require(array, np.float32, ["C", "A"])


def checked_rate(rate: Any) -> int:
    is_whole = isinstance(rate, numbers.Real) and float(rate).is_integer()
    if not is_whole or int(rate) not in _RATES:
        raise InvalidArgumentError(f"a sample rate is from 100 to 768,000 Hz, not {rate!r}")
    return int(rate)


@dataclass(frozen=True)
class Timing:
    """When a word, a phoneme or an SSML mark is said, in seconds from the text's start."""

    kind: Literal["word", "phoneme", "mark"]
    text: str
    start: float
    end: float
    span: tuple[int, int]
    """Where it is in the text, as the ends of a slice."""


@dataclass(eq=False, repr=False, init=False)
class Audio:
    """Samples from -1 to 1, [frames] or [frames, channels]. A notebook shows it as a player."""

    samples: NDArray[np.float32]
    sample_rate: int
    timings: tuple[Timing, ...] = field(default=())

    def __init__(
        self, samples: ArrayInput, sample_rate: int, timings: Iterable[Timing] = ()
    ) -> None:
        self.samples = as_samples(samples)
        self.sample_rate = checked_rate(sample_rate)
        self.timings = tuple(timings)

    @classmethod
    def read(
        cls,
        source: PathLike | bytes | bytearray,
        *,
        sample_rate: int | None = None,
        mono: bool = False,
    ) -> Self:
        """Reads a WAV, FLAC, Ogg, MP3 or AIFF file, or its bytes, perhaps at another rate."""
        options = {"sample_rate": sample_rate, "mono": mono}
        source = bytes(source) if isinstance(source, bytearray) else source
        sound, rate = _native.read_audio(os.fsencode(source), isinstance(source, bytes), options)
        return cls(sound[:, 0] if sound.shape[1] == 1 else sound, rate)

    @classmethod
    def join(cls, pieces: Iterable["Audio"]) -> Self:
        """The pieces of one stream as one sound."""
        parts = list(pieces)
        if len({part.sample_rate for part in parts}) != 1:
            raise InvalidArgumentError("there must be pieces to join, all of one sample rate")
        timings = (timing for part in parts for timing in part.timings)
        return cls(np.concatenate([part.samples for part in parts]), parts[0].sample_rate, timings)

    @property
    def duration(self) -> float:
        """In seconds."""
        return len(self.samples) / self.sample_rate

    @property
    def _frames(self) -> NDArray[np.float32]:
        samples = as_samples(self.samples)
        return samples if samples.ndim == 2 else samples[:, None]

    def save(
        self, path: PathLike, *, sample_type: SampleType = "pcm16", bitrate: int | None = None
    ) -> None:
        """Writes FLAC, MP3, Opus or else WAV, by the extension, whole or not at all."""
        options = {"path": os.fsencode(path), "sample_type": sample_type, "bitrate": bitrate}
        _native.write_audio(self._frames, self.sample_rate, options)

    def encode(
        self,
        format: AudioFormat = "wav",
        *,
        sample_type: SampleType = "pcm16",
        bitrate: int | None = None,
    ) -> bytes:
        """A file's bytes. "raw" is little-endian samples alone."""
        options = {"format": format, "sample_type": sample_type, "bitrate": bitrate}
        return _native.write_audio(self._frames, self.sample_rate, options).tobytes()

    def resample(self, sample_rate: int) -> Self:
        """The same sound at another rate."""
        sound = _native.resample(self._frames, self.sample_rate, checked_rate(sample_rate))
        return type(self)(
            sound if self.samples.ndim == 2 else sound[:, 0], sample_rate, self.timings
        )

    def play(self, *, device: str | None = None) -> None:
        """Plays it to its end, on the default device or one from `linnet devices`."""
        play([self], device=device)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.samples, dtype) if copy else np.asarray(self.samples, dtype)

    def __repr__(self) -> str:
        return f"<linnet.Audio {self.duration:.2f} s at {self.sample_rate} Hz>"

    def _repr_html_(self) -> str:
        wav = base64.b64encode(self.encode()).decode()
        return f'<audio controls src="data:audio/wav;base64,{wav}"></audio>'


def play(pieces: Iterable[Audio], *, device: str | None = None) -> None:
    """Plays pieces without gaps as they come, as from `Voice.stream`."""
    player, form = None, None
    try:
        for piece in pieces:
            frames = piece._frames
            form = form or (piece.sample_rate, frames.shape[1])
            if form != (piece.sample_rate, frames.shape[1]):
                raise InvalidArgumentError("the pieces must have one sample rate and channel count")
            player = player or _native.Player(*form, {"device": device})
            step = piece.sample_rate // 10  # Ctrl-C gets through between writes
            for start in range(0, len(frames), step):
                player.write(frames[start : start + step])
        if player:
            player.drain()
    finally:
        if player:
            player.close()
