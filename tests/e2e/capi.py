"""Calls the shared library through ctypes, with the types that its headers declare.

model = capi.make("linnet_model_load", path, None)  # the last parameter is the result
capi.call("linnet_model_destroy", model)  # raises capi.Error unless it succeeds
"""

import ctypes
import functools
import json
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
    "linnet_value": ctypes.c_uint64,
    "linnet_box": ctypes.c_float * 4,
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
def _text():
    text = "\n".join(header.read_text() for header in sorted(HEADERS.glob("*.h")))
    return re.sub(r"//.*|/\*(?s:.*?)\*/|\\\n", "", text)


@functools.cache
def _source():
    return re.sub(r"^#.*", "", _text(), flags=re.MULTILINE)


def _types_by_name(listed):
    pairs = (re.fullmatch(r"(.+?) ?(\w+)", " ".join(one.split())).groups() for one in listed)
    return {name: c_type for c_type, name in pairs}


@functools.cache
def signatures():
    """For each function of the headers, the C types of its result and, by name, its parameters."""
    found = re.findall(r"LINNET_API\s+([^(;]+?)\s*(\w+)\((.*?)\);", _source(), re.DOTALL)
    return {
        name: (result, _types_by_name([] if parameters == "void" else parameters.split(",")))
        for result, name, parameters in found
    }


@functools.cache
def declarations():
    """The same with a list of the parameters' types."""
    return {name: (result, [*types.values()]) for name, (result, types) in signatures().items()}


@functools.cache
def fields_of(name):
    """The C types of a versioned struct's fields, by name; none if it is no such struct."""
    found = re.search(
        rf"struct {re.escape(name)} \{{\s*(size_t struct_size.*?);\s*\}}", _source(), re.DOTALL
    )
    if not found:
        return {}
    return _types_by_name(re.sub(r"\S+ \(\*(\w+)\)\(.*\)", r"void* \1", found[1]).split(";"))


def _constant(word):
    if word == "ZEROS":
        return ()
    if word.startswith("LINNET_"):
        word = re.search(rf"\b{word}(?: =)? +\(?([-\d.]+)", _text())[1]
    return json.loads(word.replace("NULL", "null"))


@functools.cache
def _struct_and_defaults(name):
    layout = [(field, _ctype(c_type)) for field, c_type in fields_of(name).items()]
    words = re.search(rf"_INIT\s+\{{\s*sizeof\({name}\),(.*)\}}", _text())[1]
    words = re.sub(r"\{[0, ]*\}", "ZEROS", words).split(",")
    defaults = {
        field: _constant(word.strip()) for (field, _), word in zip(layout[1:], words, strict=True)
    }
    return type(name, (Struct,), {"_fields_": layout}), defaults


def struct(name, /, **fields):
    """A versioned struct as its _INIT macro makes it. Pointers other than text are addresses."""
    kind, defaults = _struct_and_defaults(name)
    assert fields.keys() <= fields_of(name).keys()
    return kind(**defaults | fields)


@functools.cache
def is_handle(c_type):
    name = c_type.removeprefix("const ").removesuffix("*")
    return f"typedef struct {name} {name};" in _source()


def is_enum(c_type):
    return f"typedef enum {c_type} " in _source()


@functools.cache
def _ctype(name):
    if name in _SCALARS:
        return _SCALARS[name]
    return ctypes.c_int if is_enum(name) else ctypes.c_void_p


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


def status_of(name, *args):
    """Text, paths, structs and NumPy arrays are passed as pointers."""
    return function(name)(*map(_argument, args))


def last_message():
    return function("linnet_last_error_message")().decode()


def call(name, *args):
    status = status_of(name, *args)
    if status != OK:
        raise Error(status, last_message())


def make(name, *args):
    """The handle, number or bytes that a function gives through its last parameter."""
    result = _ctype(declarations()[name][1][-1].removesuffix("*"))()
    call(name, *args, ctypes.byref(result))
    return result.value
