"""Calls the shared library through ctypes, with the types that its headers declare.

model = capi.make("linnet_model_load", path, None)  # the last parameter is the result
capi.call("linnet_model_destroy", model)  # raises capi.Error unless it succeeds
"""

import ctypes
import functools
import os
import re
from pathlib import Path

from bench.places import ROOT

LIBRARY = Path(os.environ.get("LINNET_LIBRARY", ROOT / "build" / "liblinnet.so"))
HEADERS = ROOT / "include" / "linnet"

OK, INVALID_ARGUMENT, OUT_OF_MEMORY, IO, NOT_IMPLEMENTED = range(5)
RUNTIME, HARDWARE, MODEL, TIMEOUT, CANCELLED = range(5, 10)

_SCALARS = {
    "void": None,
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "size_t": ctypes.c_size_t,
    "const char*": ctypes.c_char_p,
    **{
        f"{sign}int{bits}_t": getattr(ctypes, f"c_{sign}int{bits}")
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}


class Error(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class Struct(ctypes.Structure):
    """A versioned struct: list `struct_size` first in `_fields_`, and it is filled in."""

    def __init__(self, **fields):
        super().__init__(**{"struct_size": ctypes.sizeof(self), **fields})


@functools.cache
def _source():
    text = "\n".join(header.read_text() for header in sorted(HEADERS.glob("*.h")))
    return re.sub(r"//.*|/\*(?s:.*?)\*/|^#.*", "", text, flags=re.MULTILINE)


@functools.cache
def declarations():
    """For each function of the headers, the C types of its result and its parameters."""
    found = {}
    for result, name, parameters in re.findall(
        r"LINNET_API\s+([^(;]+?)\s*(\w+)\((.*?)\);", _source(), re.DOTALL
    ):
        listed = [] if parameters == "void" else parameters.split(",")
        found[name] = result, [re.sub(r"\s*\w+$", "", " ".join(one.split())) for one in listed]
    return found


def is_handle(c_type):
    name = c_type.removeprefix("const ").removesuffix("*")
    return f"typedef struct {name} {name};" in _source()


@functools.cache
def _ctype(name):
    if name in _SCALARS:
        return _SCALARS[name]
    return ctypes.c_int if re.search(rf"\benum {re.escape(name)}\b", _source()) else ctypes.c_void_p


@functools.cache
def function(name):
    """The bare function, which returns what C returns."""
    result, parameters = declarations()[name]
    bare = ctypes.CDLL(str(LIBRARY))[name]
    bare.restype, bare.argtypes = _ctype(result), [_ctype(one) for one in parameters]
    return bare


def _argument(value):
    if isinstance(value, str | Path):
        return os.fsencode(value)
    if isinstance(value, ctypes.Structure):
        return ctypes.byref(value)
    return value.ctypes.data if hasattr(value, "ctypes") else value


def call(name, *args):
    """Text, paths, structs and NumPy arrays are passed as pointers."""
    status = function(name)(*map(_argument, args))
    if status != OK:
        raise Error(status, function("linnet_last_error_message")().decode())


def make(name, *args):
    """The handle, number or bytes that a function gives through its last parameter."""
    result = _ctype(declarations()[name][1][-1].removesuffix("*"))()
    call(name, *args, ctypes.byref(result))
    return result.value
