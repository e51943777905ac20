"""What the tests of speech through the C API share."""

import contextlib

import audio_api
import capi

AUDIO_EVENT, END_EVENT, CANCELLED_EVENT, TIMING_EVENT = 0, 1, 2, 6


@contextlib.contextmanager
def made(kind, function, *args):
    handle = capi.make(function, *args)
    try:
        yield handle
    finally:
        capi.call(f"linnet_{kind}_destroy", handle)


def loaded(voice):
    return made("engine", "linnet_engine_load", voice, None)


def samples_of(tensor):
    return audio_api.take(tensor).ravel()
