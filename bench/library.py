"""The shared library, through ctypes."""

import ctypes
import functools
import os
from ctypes import byref, c_char_p, c_int32, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Self

from bench.places import ROOT

LIBRARY = Path(os.environ.get("LINNET_LIBRARY", ROOT / "build" / "liblinnet.so"))


class Struct(ctypes.Structure):
    """Each begins with its size, and may leave out the fields at its end."""

    def __init__(self, **values: Any) -> None:
        super().__init__(ctypes.sizeof(self), **values)


def fields(**types: Any) -> list[tuple[str, Any]]:
    return [("struct_size", c_size_t), *types.items()]


class ModelOptions(Struct):
    _fields_ = fields(
        device=c_char_p,
        no_fallback=ctypes.c_bool,
        threads=c_int32,
        **dict.fromkeys(["scheduler", "allocator", "operators"], c_void_p),
        max_weight_bytes=ctypes.c_uint64,
        flags=ctypes.c_uint64,
    )


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(LIBRARY))
    library.linnet_last_error_message.restype = c_char_p
    return library


def call(name: str, *args: Any) -> None:
    if getattr(_library(), f"linnet_{name}")(*args) != 0:
        raise RuntimeError(_library().linnet_last_error_message().decode())


class Handle:
    kind = ""

    def __init__(self, maker: str, *args: Any) -> None:
        self.handle = c_void_p()
        call(maker, *args, byref(self.handle))

    def call(self, verb: str, *args: Any) -> None:
        call(f"{self.kind}_{verb}", self.handle, *args)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.call("destroy")
