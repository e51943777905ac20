"""linnet/audio.h, with NumPy arrays."""

import ctypes
from ctypes import c_int32, c_int64, c_size_t, c_void_p
from functools import partial

import numpy as np

import capi

FORMATS = {"auto": 0, "wav": 1, "raw": 2, "flac": 3, "opus": 4, "mp3": 5}
PCM16, PCM24, FLOAT = range(3)
PLAYBACK, CAPTURE = range(2)

BytesCallback = ctypes.CFUNCTYPE(ctypes.c_int, c_void_p, c_size_t, c_void_p)
SoundCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_float), c_size_t, c_void_p)

read_options = partial(capi.struct, "linnet_audio_read_options")
write_options = partial(capi.struct, "linnet_audio_write_options")
stft_options = partial(capi.struct, "linnet_stft_options")
griffin_lim_options = partial(capi.struct, "linnet_griffin_lim_options")
mel_options = partial(capi.struct, "linnet_mel_options")
sound_options = partial(capi.struct, "linnet_sound_options")
sound_statistics = partial(capi.struct, "linnet_sound_statistics")


def floats(values):
    """The two arguments that pass samples."""
    values = np.ascontiguousarray(values, np.float32)
    return values, values.size


def array_from(function, *args):
    """The tensor that a function gives."""
    return take(capi.make(function, *args))


def take(tensor):
    """A tensor's floats. It is destroyed."""
    info = capi.struct("linnet_tensor_info")
    capi.call("linnet_tensor_get_info", tensor, info)
    result = np.empty(ctypes.cast(info.shape, ctypes.POINTER(c_int64))[: info.rank], np.float32)
    capi.call("linnet_tensor_read_floats", tensor, result, result.size)
    capi.call("linnet_tensor_destroy", tensor)
    return result


class Object:
    """A handle from `linnet_KIND_create`, whose functions are its methods."""

    def __init__(self, kind, *args, create="create"):
        self.prefix = f"linnet_{kind}_"
        self.handle = capi.make(self.prefix + create, *args)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call("destroy")

    def call(self, verb, *args):
        capi.call(self.prefix + verb, self.handle, *args)

    def make(self, verb, *args):
        return capi.make(self.prefix + verb, self.handle, *args)

    def array(self, verb, *args):
        return array_from(self.prefix + verb, self.handle, *args)

    def transform(self, verb, values, *args):
        """For a function that takes a tensor first."""
        values, _ = floats(values)
        shape = np.array(values.shape, np.int64)
        description = (1, shape, shape.size, values, values.nbytes, None)
        with Object("tensor", *description, create="create_from") as tensor:
            return self.array(verb, tensor.handle, *args)

    def statistics(self):
        result = sound_statistics()
        self.call("get_statistics", result)
        return result


def read(source, **options):
    """The rate and the [frames, channels] of a path, or of bytes."""
    rate = c_int32()
    tail = (read_options(**options), ctypes.byref(rate))
    if isinstance(source, bytes):
        samples = array_from("linnet_audio_decode", source, len(source), *tail)
    else:
        samples = array_from("linnet_audio_read", source, *tail)
    return rate.value, samples


def channels_of(sound):
    return sound.shape[1] if sound.ndim == 2 else 1


def write(path, sound, rate, **options):
    how = write_options(**options)
    capi.call("linnet_audio_write", path, *floats(sound), rate, channels_of(sound), how)


def encode(sound, rate, kind, **options):
    how = write_options(format=FORMATS[kind], **options)
    result = array_from("linnet_audio_encode", *floats(sound), rate, channels_of(sound), how)
    return result.astype(np.uint8).tobytes()


def tones(rate, seconds=1.0, channels=1):
    """[frames, channels] of a chord that fades in and out, and is the same at any rate."""
    time = np.arange(round(rate * seconds))[:, None] / rate
    pitch = 220 * (1 + np.arange(channels) / 3)
    chord = sum(np.sin(2 * np.pi * pitch * step * time) / step for step in (1, 2.3, 5.1))
    return (0.4 * chord * np.sin(np.pi * time / seconds) ** 2).astype(np.float32)
