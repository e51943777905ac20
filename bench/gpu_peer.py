"""PyTorch on CUDA, eager and with CUDA graphs, from pinned host memory and back to it."""

import copy
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from bench.gpu_networks import Workload

DTYPES = {"f32": torch.float32, "f16": torch.float16}


def captured(work: Callable[[], object]) -> Callable[[], object]:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    replay: Callable[[], object] = graph.replay
    return replay


class Network:
    """cuDNN searches for its best kernels, and keeps its default of TF32 for f32 convolutions."""

    def __init__(self, workload: Workload, precision: str) -> None:
        torch.backends.cudnn.benchmark = True
        dtype = DTYPES[precision]
        self._module = copy.deepcopy(workload.module).to("cuda", dtype)
        if workload.input.dim() == 4:
            self._module.to(memory_format=torch.channels_last)
        source = workload.input.to(dtype) if workload.input.is_floating_point() else workload.input
        self._source = source.pin_memory()
        self.result = self._module(self._source.cuda()).cpu().pin_memory()
        self._replay = captured(self._enqueue)

    def _enqueue(self) -> None:
        output = self._module(self._source.to("cuda", non_blocking=True))
        self.result.copy_(output, non_blocking=True)

    def run_eagerly(self) -> None:
        self._enqueue()
        torch.cuda.synchronize()

    def run_graph(self) -> None:
        self._replay()
        torch.cuda.synchronize()


class Decoder:
    """The layers of `transformers` over a cache of fixed size, with none of its bookkeeping."""

    def __init__(self, model: Any, precision: str, positions: int) -> None:
        dtype = DTYPES[precision]
        self._model = copy.deepcopy(model).to("cuda", dtype)
        config = model.config
        self._depth = config.head_dim
        shape = (config.num_hidden_layers, 2, 1, config.num_key_value_heads, positions, self._depth)
        self._cache = torch.zeros(shape, dtype=dtype, device="cuda")
        self._places = torch.arange(positions, device="cuda")
        self._token = torch.zeros((1, 1), dtype=torch.int64, device="cuda")
        self._position = torch.zeros(1, dtype=torch.int64, device="cuda")
        self._replay = captured(self._step)

    def _step(self) -> None:
        model = self._model.model
        hidden = model.embed_tokens(self._token)
        cosines, sines = model.rotary_emb(hidden, self._position[None])
        is_seen = (self._places <= self._position).view(1, 1, 1, -1)

        def heads(projection: Any, rows: Tensor) -> Any:
            return projection(rows).view(1, -1, 1, self._depth)

        def turned(rows: Tensor) -> Any:
            first, second = rows.chunk(2, -1)
            return rows * cosines + torch.cat((-second, first), -1) * sines

        for layer, (keys, values) in zip(model.layers, self._cache, strict=True):
            attention, rows = layer.self_attn, layer.input_layernorm(hidden)
            keys.index_copy_(2, self._position, turned(heads(attention.k_proj, rows)))
            values.index_copy_(2, self._position, heads(attention.v_proj, rows))
            queries = turned(heads(attention.q_proj, rows))
            seen = scaled_dot_product_attention(queries, keys, values, is_seen, enable_gqa=True)
            hidden = hidden + attention.o_proj(seen.reshape(1, 1, -1))
            hidden = hidden + layer.mlp(layer.post_attention_layernorm(hidden))
        self._token.copy_(self._model.lm_head(model.norm(hidden)).argmax(-1))
        self._position += 1

    def generate(self, prompt: list[int], count: int, with_graph: bool) -> tuple[list[int], float]:
        """The likeliest tokens, and the ms that each but the first took."""
        step = self._replay if with_graph else self._step
        self._position.zero_()
        for token in prompt:
            self._token.fill_(token)
            self._replay()
        tokens = [int(self._token)]
        start = time.perf_counter()
        while len(tokens) < count:
            step()
            tokens.append(int(self._token))
        return tokens, (time.perf_counter() - start) * 1000 / (count - 1)
