"""Writes blueprints: any graph node by node, and small language models with random weights."""

import json
import struct

import numpy as np

import support
from tiny_llama import write_safetensors

VOCABULARY = 259  # pad, begin, end, and the bytes
FIRST_BYTE = 3


class Draft:
    def __init__(self, **top_level):
        self.config = {"inputs": {}, "nodes": [], **top_level}
        self.constants = {}
        self.shapes = {}

    def input(self, name, shape, **settings):
        self.config["inputs"][name] = {"shape": list(shape), **settings}
        self.shapes[name] = list(shape)
        return name

    def constant(self, array):
        array = np.asarray(array)
        name = f"c{len(self.constants)}"
        narrower = {"float64": np.float32, "int64": np.int32}
        self.constants[name] = array.astype(narrower.get(array.dtype.name, array.dtype))
        return name

    def node(self, op, shape=None, params=None, name=None, **ports):
        """A port is a tensor's name or a constant. The shape is by default the first port's."""
        ports = {port: x if isinstance(x, str) else self.constant(x) for port, x in ports.items()}
        name = name or f"t{len(self.config['nodes'])}"
        self.shapes[name] = list(
            self.shapes[next(iter(ports.values()))] if shape is None else shape
        )
        node = {"op": op, "inputs": ports, "outputs": {"out": name}}
        self.config["nodes"].append(
            node | {"outputs_shape": {"out": self.shapes[name]}, "params": params or {}}
        )
        return name

    def dense(self, x, weight, **ports):
        """By [K, N] weights."""
        shape = [*self.shapes[x][:-1], weight.shape[1]]
        return self.node("MatMul", shape, input=x, weight=weight, **ports)

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        (folder / "config.json").write_text(json.dumps(self.config))
        write_safetensors(folder / "model.safetensors", self.constants)
        return folder


def write_vocabulary(folder, tokens=None):
    tokens = tokens or [b"<pad>", b"<s>", b"</s>", *(bytes([byte]) for byte in range(256))]
    entries = b"".join(struct.pack("<i", len(token)) + token for token in tokens)
    (folder / "vocab.bin").write_bytes(struct.pack("<i", len(tokens)) + entries)
    return folder


def padded(tokens, length):
    return np.int32([tokens + [0] * (length - len(tokens))])


def generate(model, prompt, *flags, command="generate"):
    return support.linnet_json(command, model, "--prompt", prompt, *flags)


class RandomModel(Draft):
    WIDTH = 24

    def __init__(self, length):
        super().__init__()
        self.length = length
        self.generator = np.random.default_rng(0)

    def random(self, *shape):
        return self.generator.normal(0, 0.4, shape)

    def embed(self, ids, rows=VOCABULARY):
        shape = [*self.shapes[ids], self.WIDTH]
        return self.node("Embedding", shape, input=ids, weight=self.random(rows, self.WIDTH))

    def project(self, x, columns=WIDTH):
        return self.dense(x, self.random(self.shapes[x][-1], columns), bias=self.random(columns))

    def norm(self, x, op="LayerNorm"):
        return self.node(op, input=x, weight=1 + self.random(self.WIDTH))

    def attend(self, x, heads=3):
        packed = self.project(self.norm(x), 3 * self.WIDTH)
        heard = self.node("SDPA", self.shapes[x], {"heads": heads}, qkv=packed)
        return self.node("Add", a=x, b=self.project(heard))

    def feed_forward(self, x):
        inner = self.node("GELU", input=self.project(self.norm(x, "RMSNorm"), 40))
        return self.node("Add", a=x, b=self.project(inner))

    def finish(self, x, folder):
        self.project(self.norm(x), VOCABULARY)
        return write_vocabulary(self.write(folder))


def causal(folder, length=300, between=lambda model, x: x):
    """`between` adds nodes between the two layers, which differ in their heads."""
    model = RandomModel(length)
    words = model.embed(model.input("tokens", [1, length], dtype="int32"))
    places = model.embed(model.input("positions", [1, length], dtype="int32"), length)
    x = model.feed_forward(model.attend(model.node("Add", a=words, b=places)))
    return model.finish(model.feed_forward(model.attend(between(model, x), heads=2)), folder)


def encoder_decoder(folder, source=20, length=40, between=lambda model, x: x):
    model = RandomModel(length)
    width = model.WIDTH

    def embed(name, count):
        words = model.embed(model.input(name, [1, count], dtype="int32"))
        return model.node("Add", a=words, b=model.random(count, width))

    def cross(x, memory):
        q, k, v = model.project(x), model.project(memory), model.project(memory)
        return model.node("Add", a=x, b=model.node("CrossSDPA", None, {"heads": 4}, q=q, k=k, v=v))

    memory = embed("q_tokens", source)
    memory = model.feed_forward(cross(memory, memory))
    x = model.attend(between(model, cross(model.attend(embed("y_tokens", length)), memory)))
    weights = {"weight": model.random(3 * width, width), "bias": model.random(3 * width)}
    heard = model.node("CrossAttention", None, {"heads": 2}, q=x, kv=memory, **weights)
    return model.finish(model.node("Add", a=x, b=heard), folder)
