"""llama.cpp in a process of its own, which answers a line of JSON with another.

It calls the C API directly, so Python adds a few microseconds to a token.
"""

import ctypes
import json
import re
import sys
import time
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray


def memory_mb(field: str) -> float:
    match = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) / 1024


class Model:
    def __init__(self, path: str, threads: int, positions: int, flash_attention: bool) -> None:
        self.python_mb = memory_mb("VmRSS")
        model = llama.llama_model_load_from_file(path.encode(), llama.llama_model_default_params())
        settings = llama.llama_context_default_params()
        settings.n_ctx = positions
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = int(flash_attention)
        self.context = llama.llama_init_from_model(model, settings)
        self.vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    def forget(self) -> None:
        llama.llama_memory_clear(llama.llama_get_memory(self.context), False)

    def read(self, tokens: list[int], all_logits: bool = False) -> NDArray[np.float32]:
        ids = (ctypes.c_int32 * len(tokens))(*tokens)  # the batch only points at them
        batch = llama.llama_batch_get_one(ids, len(tokens))
        if all_logits:
            batch.logits = (ctypes.c_int8 * len(tokens))(*[1] * len(tokens))
        if llama.llama_decode(self.context, batch) != 0:
            raise RuntimeError("llama_decode failed")
        shape = (len(tokens) if all_logits else 1, self.vocabulary)
        return np.ctypeslib.as_array(llama.llama_get_logits(self.context), shape)

    def generate(self, prompt: list[int], max_new: int) -> dict[str, Any]:
        """As `linnet generate --json --ignore-eos` does, and timed at the same points."""
        self.forget()
        start = time.perf_counter()
        tokens = [int(self.read(prompt).argmax())]
        prefilled = time.perf_counter()
        while len(tokens) < max_new:
            tokens.append(int(self.read(tokens[-1:]).argmax()))
        return {
            "decode_tokens_per_s": (max_new - 1) / (time.perf_counter() - prefilled),
            "prefill_tokens_per_s": len(prompt) / (prefilled - start),
            "tokens": tokens,
        }

    def peak_mb(self) -> float:
        """Without Python and the library's own start."""
        return memory_mb("VmHWM") - self.python_mb

    def system_info(self) -> str:
        return str(llama.llama_print_system_info().decode())

    def perplexity(self, tokens: list[int], window: int) -> float:
        """As `linnet perplexity` does."""
        surprise = 0.0
        for first in range(0, len(tokens) - 1, window):
            piece = tokens[first : first + window + 1]
            self.forget()
            for row, token in zip(self.read(piece[:-1], all_logits=True), piece[1:], strict=True):
                shifted = row - row.max()
                surprise += np.log(np.exp(shifted).sum(dtype=np.float64)) - shifted[token]
        return float(np.exp(surprise / (len(tokens) - 1)))


def quantize(kind: str, source: str, target: str) -> None:
    settings = llama.llama_model_quantize_default_params()
    settings.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if llama.llama_model_quantize(source.encode(), target.encode(), ctypes.byref(settings)) != 0:
        sys.exit(f"llama.cpp could not quantise {source}")


def serve(settings: str) -> None:
    model = Model(**json.loads(settings))
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(model, method)(**arguments)), flush=True)


if __name__ == "__main__":
    llama.llama_backend_init()
    if sys.argv[1] == "quantize":
        quantize(*sys.argv[2:])
    else:
        serve(sys.argv[2])
