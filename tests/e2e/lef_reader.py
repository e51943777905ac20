"""A second reader of LEF files, which follows docs/lef.md and shares no code with Linnet.

`rewrite` also writes one, so that tests can make files whose checksums are right.
"""

import json
import math
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
import xxhash
import zstandard

HEADER = struct.Struct("<4sHHIIQQq16sII")
RECORD = struct.Struct("<QQQQIBBB")
TENSOR, FILE, GRAPH, ONNX_GRAPH, DICTIONARY = 1, 2, 3, 4, 5
STRING = 8
BITS_BELOW_A_BYTE = {21: 4, 22: 4, 23: 4, 25: 2, 26: 2, 27: 6, 28: 6}


class Fields:
    def __init__(self, data):
        self.data, self.position = data, 0

    def take(self, count):
        self.position += count
        assert self.position <= len(self.data)
        return self.data[self.position - count : self.position]

    def u32(self):
        return int.from_bytes(self.take(4), "little")

    def text(self):
        return self.take(self.u32())

    def integers(self):
        return np.frombuffer(self.take(8 * self.u32()), "<i8").tolist()


def text_field(data):
    return struct.pack("<I", len(data)) + data


def list_field(integers):
    return struct.pack(f"<I{len(integers)}q", len(integers), *integers)


@dataclass
class Entry:
    kind: int
    name: str
    content: bytes = b""
    type: int = 0
    shape: list = field(default_factory=list)
    coding: str = "plain"
    parameters: list = field(default_factory=list)
    origin: int = 0
    offset: int = 0
    stored_size: int = 0
    compression: int = 0
    shuffle: int = 1

    def description(self):
        data = bytes([self.kind]) + text_field(self.name.encode())
        if self.kind != TENSOR:
            return data
        data += struct.pack("<I", self.type) + list_field(self.shape)
        return data + text_field(self.coding.encode()) + list_field(self.parameters)


def model_hash(entries):
    ordered = sorted(entries, key=lambda entry: (entry.kind, entry.name.encode()))
    return xxhash.xxh3_128_digest(
        b"".join(
            entry.description() + xxhash.xxh3_128_digest(entry.content)
            for entry in ordered
            if entry.kind != DICTIONARY
        )
    )


def aligned(offset):
    return -(-offset // 64) * 64


def unshuffled(data, width):
    whole = len(data) // width * width
    return np.frombuffer(data[:whole], np.uint8).reshape(width, -1).T.tobytes() + data[whole:]


def decode_plain(entry):
    count = math.prod(entry.shape)
    if entry.type == STRING:
        fields = Fields(entry.content)
        return np.array([fields.text().decode() for _ in range(count)], object)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(entry.type)
    if width := BITS_BELOW_A_BYTE.get(entry.type):
        bits = np.unpackbits(np.frombuffer(entry.content, np.uint8), bitorder="little")
        codes = np.packbits(bits[: count * width].reshape(count, width), 1, bitorder="little")
        return codes.view(dtype)
    return np.frombuffer(entry.content, dtype)


FLOATS = {
    "f32": lambda data: np.frombuffer(data, "<f4"),
    "f16": lambda data: np.frombuffer(data, "<f2").astype(np.float32),
    "bf16": lambda data: (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4"),
}


def decode_matrix(entry):
    outer, columns, flags = entry.parameters
    depth = math.prod(entry.shape) // columns
    fields = Fields(entry.content)
    kept = np.ones((columns, depth), bool)
    if flags & 1:
        blocks = -(-columns // 16) * depth
        bitmap = np.frombuffer(fields.take(-(-blocks // 32) * 4), np.uint8)
        kept = np.unpackbits(bitmap, count=blocks, bitorder="little").reshape(-1, depth)
        kept = kept.repeat(16, axis=0)[:columns] == 1
    count = int(kept.sum())
    factors = FLOATS["f32"](fields.take(4 * depth)) if flags & 2 else 1
    scales = 1
    if entry.coding in FLOATS:
        numbers = FLOATS[entry.coding](fields.take(count * (4 if entry.coding == "f32" else 2)))
    elif entry.coding == "uniform":
        scales = FLOATS["f32"](fields.take(4 * columns))[:, None]
        numbers = np.frombuffer(fields.take(count), np.int8).astype(int)
        if flags & 4:
            numbers += 256 * np.frombuffer(fields.take(count), np.int8).astype(int)
    else:
        scales = FLOATS["f16"](fields.take(2 * columns * -(-depth // 32))).reshape(columns, -1)
        scales = scales.repeat(32, axis=1)[:, :depth]
        numbers = np.frombuffer(
            fields.take({"int8": count, "int4": -(-count // 2)}[entry.coding]), np.int8
        )
        if entry.coding == "int4":
            numbers = np.stack([numbers << 4 >> 4, numbers >> 4], axis=1).ravel()[:count]
    matrix = np.zeros((columns, depth), np.float32)
    matrix[kept] = numbers
    elements = (matrix * scales * factors).reshape(columns, outer, -1).swapaxes(0, 1)
    return elements.astype(onnx.helper.tensor_dtype_to_np_dtype(entry.type))


def decode(entry):
    if entry.parameters:
        return decode_matrix(entry)
    return decode_plain(entry) if entry.coding == "plain" else FLOATS[entry.coding](entry.content)


class Lef:
    """Reads and checks all of a file."""

    def __init__(self, path, magic=b"LEED"):
        data = Path(path).read_bytes()
        (self.magic, major, self.minor, self.flags, index_crc, index_offset, index_size,
         self.timestamp, self.hash, _, header_crc) = HEADER.unpack_from(data)  # fmt: skip
        assert (self.magic, major, self.flags & 0xFFFE) == (magic, 1, 0)
        assert header_crc == zlib.crc32(data[:60])
        assert len(data) == index_offset + index_size
        assert index_crc == zlib.crc32(data[index_offset:])

        index = Fields(data[index_offset:])
        self.metadata = {index.text().decode(): index.text().decode() for _ in range(index.u32())}
        self.entries = []
        end = HEADER.size
        for _ in range(index.u32()):
            entry = self._read_entry(Fields(index.text()), data)
            assert entry.offset == end
            end = aligned(entry.offset + entry.stored_size)
            assert not any(data[entry.offset + entry.stored_size : end])
            self.entries.append(entry)
        assert end == index_offset
        assert self.hash == model_hash(self.entries)

    def _read_entry(self, record, data):
        offset, stored_size, size, origin, crc, compression, shuffle, kind = RECORD.unpack(
            record.take(RECORD.size)
        )
        entry = Entry(kind, record.text().decode(), data[offset : offset + stored_size])
        entry.origin, entry.offset, entry.stored_size = origin, offset, stored_size
        entry.compression, entry.shuffle = compression, shuffle
        if kind == TENSOR:
            entry.type, entry.shape = record.u32(), record.integers()
            entry.coding, entry.parameters = record.text().decode(), record.integers()
        assert crc == zlib.crc32(entry.content)
        if compression:
            assert self.flags & 1
            dictionary = None
            if compression == 2:
                dictionary = zstandard.ZstdCompressionDict(self.of_kind(DICTIONARY)[""].content)
            plain = zstandard.ZstdDecompressor(dict_data=dictionary).decompress(entry.content)
            entry.content = unshuffled(plain, shuffle)
        assert len(entry.content) == size
        return entry

    def of_kind(self, kind):
        return {entry.name: entry for entry in self.entries if entry.kind == kind}

    def tensors(self):
        return {
            name: decode(entry).reshape(entry.shape) for name, entry in self.of_kind(TENSOR).items()
        }

    def graph(self):
        """The main graph's JSON, or None if it is in ONNX's form."""
        entry = self.of_kind(GRAPH).get("main")
        return entry and json.loads(entry.content)

    def onnx_model(self, name="main"):
        """A graph in ONNX's form, with the main graph's initializers put back."""
        model = onnx.ModelProto.FromString(self.of_kind(ONNX_GRAPH)[name].content)
        tensors = self.tensors()
        for stub in model.graph.initializer:
            if stub.external_data:
                stub.CopyFrom(
                    onnx.numpy_helper.from_array(tensors[stub.external_data[0].value], stub.name)
                )
        return model


def rewrite(entries, metadata=None, version=(1, 0), flags=0, extra_fields=b""):
    """The bytes of an uncompressed file. `extra_fields` end each record, and the index."""
    body, records = b"", []
    for entry in entries:
        size, crc = len(entry.content), zlib.crc32(entry.content)
        place = RECORD.pack(HEADER.size + len(body), size, size, entry.origin, crc, 0, 1, 0)[:-1]
        records.append(text_field(place + entry.description() + extra_fields))
        body += entry.content.ljust(aligned(size), b"\0")
    pairs = [text_field(k.encode()) + text_field(v.encode()) for k, v in (metadata or {}).items()]
    index = b"".join(struct.pack("<I", len(part)) + b"".join(part) for part in (pairs, records))
    index += extra_fields
    start = HEADER.pack(
        b"LEED", *version, flags, zlib.crc32(index), HEADER.size + len(body), len(index), 0,
        model_hash(entries), 0, 0,
    )[:60]  # fmt: skip
    return start + struct.pack("<I", zlib.crc32(start)) + body + index
