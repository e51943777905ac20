"""Speech through the shared library, as an application would call it. The tests use this too."""

import ctypes
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.library import Handle, ModelOptions, Struct, call, fields

AUDIO, END, CANCELLED, FAILED = range(4)
BATCH, REALTIME = -1, 1
QUALITIES = {"fast": -1, "balanced": 0, "high": 1}

Samples = NDArray[np.float32]


class _EngineOptions(Struct):
    _fields_ = fields(model=POINTER(ModelOptions), profiler=c_void_p, quality=c_int32)


class _SpeechOptions(Struct):
    _fields_ = fields(
        speaker=c_char_p,
        **dict.fromkeys(["speed", "volume", "silence", "noise_scale", "noise_w"], c_double),
        seed=ctypes.c_uint64,
    )


class _StreamOptions(Struct):
    _fields_ = fields(
        speech=POINTER(_SpeechOptions),
        first=c_double,
        longest=c_double,
        buffer=c_double,
        priority=c_int32,
    )


class _Event(Struct):
    _fields_ = fields(
        kind=c_int32,
        sample_rate=c_int32,
        samples=POINTER(ctypes.c_float),
        pcm16=c_void_p,
        count=c_size_t,
        position=c_int64,
        message=c_char_p,
    )


class _TensorInfo(Struct):
    _fields_ = fields(
        rank=c_size_t,
        shape=c_void_p,
        strides=c_void_p,
        count=c_size_t,
        data=POINTER(ctypes.c_float),
    )


class Statistics(Struct):
    _fields_ = fields(
        texts=c_int64,
        **dict.fromkeys(["first_audio_ms", "audio_seconds", "compute_seconds", "rtf"], c_double),
        **dict.fromkeys(["underruns", "memory_bytes", "peak_memory_bytes"], c_int64),
    )


class _Measured(Handle):
    def statistics(self) -> Statistics:
        result = Statistics()
        self.call("get_statistics", byref(result))
        return result


def _speech(seed: int = 0, noise: float = -1) -> _SpeechOptions:
    return _SpeechOptions(
        speed=1, volume=1, silence=0.2, noise_scale=noise, noise_w=noise, seed=seed
    )


class Engine(_Measured):
    kind = "engine"

    def __init__(
        self, voice: Path, threads: int = 0, quality: str = "balanced", device: str = "cpu"
    ) -> None:
        model = ctypes.pointer(ModelOptions(device=device.encode(), threads=threads))
        options = _EngineOptions(model=model, quality=QUALITIES[quality])
        super().__init__("engine_load", bytes(voice), byref(options))

    def synthesize(self, text: str, verb: str = "synthesize", **speech: Any) -> Samples:
        sound, info = c_void_p(), _TensorInfo()
        self.call(verb, text.encode(), byref(_speech(**speech)), byref(sound))
        call("tensor_get_info", sound, byref(info))
        samples: Samples = np.ctypeslib.as_array(info.data, (info.count,)).copy()
        call("tensor_destroy", sound)
        return samples


class Stream(_Measured):
    """One with no callback."""

    kind = "stream"

    def __init__(
        self,
        engine: Engine,
        first: float = 0.1,
        longest: float = 3,
        buffer: float = 5,
        priority: int = REALTIME,
        **speech: Any,
    ) -> None:
        options = _StreamOptions(
            speech=ctypes.pointer(_speech(**speech)),
            first=first,
            longest=longest,
            buffer=buffer,
            priority=priority,
        )
        super().__init__("stream_start", engine.handle, byref(options), None, None, None)

    def say(self, *pieces: bytes | str) -> None:
        for piece in pieces:
            self.call("write", piece.encode() if isinstance(piece, str) else piece)
        self.call("flush")

    def chunks(self, until: int = END) -> Iterator[Samples]:
        event = _Event()
        while True:
            self.call("read", c_double(-1), byref(event))
            if event.kind == FAILED:
                raise RuntimeError(event.message.decode())
            if event.kind == until:
                return
            if event.kind == AUDIO:
                yield np.ctypeslib.as_array(event.samples, (event.count,)).copy()
