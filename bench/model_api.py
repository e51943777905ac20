"""Models and decoders on a device, through the shared library, as an application would run them."""

import contextlib
import ctypes
from ctypes import POINTER, byref, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.library import Handle, ModelOptions, Struct, call, fields

DTYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7, "bool": 9}
DTYPES |= {"float16": 10, "float64": 11}
_FLAGS = {"f32": 0, "f16": 2}
_WEIGHTS = {"f32": 1, "f16": 2}


class _Named(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", c_void_p))


class _LanguageOptions(Struct):
    _fields_ = fields(model=POINTER(ModelOptions), weights=c_int32)


class _GenerationOptions(Struct):
    _fields_ = fields(
        max_new_tokens=c_size_t,
        repetition_penalty=c_double,
        temperature=c_double,
        top_k=c_size_t,
        top_p=c_double,
        seed=ctypes.c_uint64,
        stops=c_void_p,
        stop_count=c_size_t,
        priority=c_int32,
        ignore_end_tokens=ctypes.c_bool,
    )


class _GenerationInfo(Struct):
    _fields_ = fields(
        text=c_char_p,
        text_bytes=c_size_t,
        tokens=POINTER(c_int32),
        token_count=c_size_t,
        prompt_tokens=c_void_p,
        prompt_token_count=c_size_t,
        reused_token_count=c_size_t,
        prefill_seconds=c_double,
        decode_seconds=c_double,
    )


def _make(kind: str, maker: str, *args: Any) -> Handle:
    handle = Handle(f"{kind}_{maker}", *args)
    handle.kind = kind
    return handle


def _options(device: str, precision: str) -> ModelOptions:
    return ModelOptions(device=device.encode(), no_fallback=True, flags=_FLAGS[precision])


class Network(contextlib.ExitStack):
    """Each run reads the arrays `inputs`, and writes the arrays `outputs`."""

    def __init__(
        self,
        path: Path,
        device: str,
        precision: str,
        inputs: dict[str, NDArray[Any]],
        outputs: dict[str, NDArray[Any]],
    ) -> None:
        super().__init__()
        with _make("model", "load_file", bytes(path), byref(_options(device, precision))) as model:
            self._session = self.enter_context(_make("session", "create", model.handle, None))
        self._arrays = inputs, outputs
        self._arguments = (*self._wrap(inputs), *self._wrap(outputs))

    def _wrap(self, arrays: dict[str, NDArray[Any]]) -> tuple[Any, c_size_t]:
        named = []
        for name, array in arrays.items():
            shape = (c_int64 * array.ndim)(*array.shape), c_size_t(array.ndim)
            memory = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
            tensor = _make("tensor", "wrap", DTYPES[array.dtype.name], *shape, *memory, None)
            named.append(_Named(name.encode(), self.enter_context(tensor).handle))
        return (_Named * len(named))(*named), c_size_t(len(named))

    def run(self) -> None:
        self._session.call("run_into", *self._arguments)


class Decoder(contextlib.ExitStack):
    def __init__(self, folder: Path, device: str, precision: str) -> None:
        super().__init__()
        options = _LanguageOptions(
            model=ctypes.pointer(_options(device, precision)), weights=_WEIGHTS[precision]
        )
        with _make("language_model", "load", bytes(folder), byref(options)) as model:
            self._context = self.enter_context(_make("context", "create", model.handle, None))

    def generate(self, prompt: list[int], count: int) -> tuple[list[int], float]:
        """The likeliest tokens, and the ms that each but the first took."""
        options = _GenerationOptions(
            max_new_tokens=count, repetition_penalty=1, top_p=1, ignore_end_tokens=True
        )
        ids = (c_int32 * len(prompt))(*prompt), c_size_t(len(prompt))
        result, info = c_void_p(), _GenerationInfo()
        self._context.call("generate_from_tokens", *ids, byref(options), None, None, byref(result))
        call("generation_get_info", result, byref(info))
        tokens = np.ctypeslib.as_array(info.tokens, (info.token_count,)).tolist()
        call("generation_destroy", result)
        return tokens, info.decode_seconds * 1000 / (count - 1)
