"""Writes FOLDER/TARGET/* and FOLDER/TARGET.dict, from the tests' generators and fixtures.

Usage: seeds.py FOLDER TARGET..., with the checkout and tests/e2e in PYTHONPATH.
"""

import ast
import hashlib
import io
import json
import re
import shutil
import struct
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np

import blueprints
import jinja_cases
import lef_reader
import score_support as scores
import test_blueprint_operators
import tiny_tokenizers
from bench.node_cases import all_cases
from bench.places import ROOT
from lef_mutants import with_constant_inputs
from mixed_text import mixed_strings
from tiny_llama import write_safetensors

TESTS = ROOT / "tests"
MAX_BYTES = 128 << 10
MAX_NODE_TEST_BYTES = 4096


def bundle(files):
    """As bundle.h describes."""
    return b"\n".join(
        f"==> {name}\n".encode() + (data.encode() if isinstance(data, str) else data)
        for name, data in files.items()
    )


def bundle_written_by(write):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        return bundle({path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())})


def strings_in(test):
    nodes = ast.walk(ast.parse((TESTS / "e2e" / test).read_text()))
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def onnx():
    for case in all_cases():
        model = with_constant_inputs(case) or case.model()
        if model.ByteSize() <= MAX_NODE_TEST_BYTES:
            yield model.SerializeToString()


def with_uncompressed_forms(pattern, magic):
    """Few changes to compressed bytes get past the decompressor."""
    for path in sorted((TESTS / "fixtures").glob(pattern)):
        yield path.read_bytes()
        file = lef_reader.Lef(path, magic)
        entries = [entry for entry in file.entries if entry.kind != lef_reader.DICTIONARY]
        plain = magic + lef_reader.rewrite(entries, file.metadata)[len(magic) :]
        yield plain[:60] + struct.pack("<I", zlib.crc32(plain[:60])) + plain[64:]


def lef():
    return with_uncompressed_forms("*/*.lef", b"LEED")


def lefx():
    return with_uncompressed_forms("*/*.lefx", b"LEEX")


def safetensors():
    for dtype in ["f2", "f4", "f8", "i1", "u1", "i4", "i8"]:
        tensors = {"a": np.ones((2, 3), dtype), "b": np.ones((), dtype), "c": np.ones(0, dtype)}
        single = bundle_written_by(
            lambda folder, tensors=tensors: write_safetensors(folder / "model.safetensors", tensors)
        )
        yield single
        index = json.dumps({"weight_map": dict.fromkeys(tensors, "shard.safetensors")})
        shard = single.replace(b"model.", b"shard.", 1)
        yield bundle({"model.safetensors.index.json": index}) + b"\n" + shard


def blueprint():
    for family in test_blueprint_operators.FAMILIES:
        for case in family():
            op, expected, params, ports = case.values
            draft = blueprints.Draft()
            port, given = next(iter(ports.items()))
            draft.input("given", given.shape, dtype=given.dtype.name)
            draft.node(op, expected.shape, params, **ports | {port: "given"})
            yield bundle_written_by(draft.write)


def npy():
    for dtype in ["<f4", ">f8", "<f2", "?", ">i2", "u1", "<i8", "<c8", "<U3", ">U2", "S4"]:
        for version, shape in enumerate([(2, 3), (), (2, 0, 1)], 1):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, dtype).T, (version, 0))
            yield file.getvalue()


def with_few_tokens(document):
    """So that most changes fall on the settings."""
    model = document["model"]
    if isinstance(model["vocab"], list):
        model["vocab"] = model["vocab"][:40]
        return document
    added = {token["content"] for token in document["added_tokens"]} | {model.get("unk_token")}

    def is_kept(token):
        return token in added or re.fullmatch(r"(##)?[Ġ▁ehlot]+(</w>)?|<0x6.>", token)

    model["vocab"] = {token: n for token, n in model["vocab"].items() if is_kept(token)}
    if "merges" in model:
        model["merges"] = [pair for pair in model["merges"] if all(map(is_kept, pair))]
    return document


def tokenizer():
    texts = mixed_strings(60)[-len(tiny_tokenizers.STYLES) :]
    for style, text in zip(tiny_tokenizers.STYLES, texts, strict=True):
        document = with_few_tokens(json.loads(tiny_tokenizers.trained(style)))
        content = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
        yield bundle({"tokenizer.json": content, "text": "hello the " + text})
    words = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nhe\n##llo\n"
    config = '{"tokenizer_class": "BertTokenizer", "do_lower_case": true}'
    yield bundle({"vocab.txt": words, "tokenizer_config.json": config, "text": "Hello [MASK]"})
    pieces = json.dumps({"h": 0, "e": 1, "he": 2, "Ġ": 3, "<|endoftext|>": 4})
    yield bundle({"vocab.json": pieces, "merges.txt": "#version: 0.2\nh e\n", "text": "he he"})
    tokens = [b"<pad>", b"<s>", b"</s>", b"h", b"e", b"he", b"\xc3"]
    files = bundle_written_by(lambda folder: blueprints.write_vocabulary(folder, tokens))
    yield files + b"\n" + bundle({"text": "hehe"})


def chat_template():
    messages = [{"role": role, "content": " Hé "} for role in ["system", "user", "assistant"]]
    expressions = jinja_cases.EXPRESSIONS + jinja_cases.FAULTS
    sources = jinja_cases.STATEMENTS + ["{{ [" + line + "] }}" for line in expressions]
    for source in sources:
        used = {name: x for name, x in jinja_cases.VARIABLES.items() if name in source}
        variables = json.dumps({"messages": messages[1:2], **used})
        yield bundle({"chat_template.jinja": source, "variables": variables})
    for path in sorted((TESTS / "e2e" / "templates").iterdir()):
        config = json.dumps({"chat_template": path.read_text(), "bos_token": {"content": "<s>"}})
        yield bundle({"tokenizer_config.json": config, "variables": json.dumps(messages)})


def text():
    readings = (TESTS / "tasks" / "speech" / "readings.txt").read_text().splitlines()
    written = [line.split(" ==> ")[0].replace("⏎", "\n") for line in readings]
    for start in range(0, len(written), 3):
        yield bundle({"language": "en-us", "text": "\n".join(written[start : start + 3])})
    for sample in mixed_strings(40):
        yield bundle({"language": "de", "text": sample.encode("utf-16")})
    for lexicon in ["SQL = sequel\nLa Jolla = /hˈɔɪə/\nIng. = engineer\num =", '{"SQL": "sequel"}']:
        yield bundle({"language": "en-gb", "lexicon": lexicon, "text": "Um, Ing. SQL's La Jolla."})


def ssml():
    for document in strings_in("test_ssml.py"):
        if re.search(r"<\w", document):
            yield document.encode()
    yield '<speak xml:lang="en">Hé<mark name="a"/><break time="1s"/></speak>'.encode("utf-16")
    for kind in ["date", "time", "telephone", "fraction", "unit", "currency", "characters"]:
        for value in ["2024-03-01", "1:05 pm", "1+1/2", "$3.50", "10 kg"]:
            yield f'<say-as interpret-as="{kind}" format="ymd">{value}</say-as>'.encode()
    yield b'<prosody rate="80%" pitch="+2st" volume="-3dB">A <sub alias="b c">d</sub></prosody>'


def midi():
    yield from (path.read_bytes() for path in sorted(scores.SONGS.glob("*.mid")))
    tune, words = scores.scale(4), scores.lyrics("Twin-", "kle ", None, "star")
    yield scores.midi(tune + words, form=0)
    yield scores.midi(scores.tempo(0, 90) + scores.tempo(2, 140), tune + words, scores.scale(3, 1))
    yield scores.midi(scores.lyrics("@Ttitle", "\\La", " la", "/la", kind=1), tune)
    yield scores.midi(tune + words, division=0xE728)


def musicxml():
    def bar(*more):
        return scores.xml_note("C4", 1, "la-", "lo") + scores.xml_note("D(1)4", 2, "la", *more)

    repeat = '<barline><ending number="1" type="start"/><repeat direction="backward"/></barline>'
    jumps = '<sound segno="a" tempo="90"/>', '<sound fine="yes"/>', '<sound dalsegno="a"/>'
    tied = scores.xml_note("E4", more='<tie type="start"/>') + scores.xml_note("E4")
    bars = [bar("lo"), bar() + repeat, tied, *(bar() + jump for jump in jumps)]
    files = [*scores.SONGS.glob("*.musicxml"), *(TESTS / "fixtures" / "scores").iterdir()]
    yield from (path.read_bytes() for path in sorted(files))
    yield scores.musicxml(bars).encode()
    yield scores.musicxml(bars[:2], bars[:2], timewise=True).encode()
    for method in [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]:
        yield scores.compressed(scores.musicxml(bars[:1]), method)


def notes():
    yield b"C4:0.5 C4:0.5 G4:1/3 R:1 G4:1~ G4:0.5\ntwin-kle twin-kle"
    yield "c#4:1, Bb3:1 F♯4:1 Fx4:1 60.5:1\nla _ hé‿a, wonder".encode()


def wyoming():
    def event(kind, **data):
        return json.dumps({"type": kind, "data": data}).encode() + b"\n"

    yield event("describe") + event("ping", text="a")
    yield b'{"type": "ping", "data_length": 12, "payload_length": 2}\n{"text":"a"}xy'
    yield event("synthesize", text="ab", voice={"name": "letters", "speaker": "0"})
    yield event("synthesize", text="<s>a</s>", text_format="ssml", voice={"language": "en"})
    yield event("synthesize-start") + event("synthesize-chunk", text="a") + event("synthesize-stop")


# Each target's seeds, and the sources whose words make its dictionary.
TARGETS = {
    "onnx": (onnx, "src/ops/*/*.cpp"),
    "lef": (lef, "src/formats/lef/*.cpp"),
    "lefx": (lefx, "src/formats/lefx/*.cpp"),
    "safetensors": (safetensors, "src/formats/safetensors.cpp"),
    "blueprint": (blueprint, "src/formats/blueprint/*.cpp"),
    "npy": (npy, "src/formats/npy.cpp"),
    "tokenizer": (tokenizer, "src/text/tokenizers/*.cpp"),
    "chat_template": (chat_template, "src/text/jinja/*.cpp"),
    "text": (text, "src/tasks/speech/text/*.cpp"),
    "ssml": (ssml, "src/tasks/speech/ssml*.cpp"),
    "midi": (midi, "src/tasks/speech/song/midi_*.cpp"),
    "musicxml": (musicxml, "src/tasks/speech/song/musicxml_*.cpp"),
    "notes": (notes, "src/tasks/speech/song/note_list.cpp"),
    "wyoming": (wyoming, "apps/server/wyoming.cpp"),
}
EXTREMES = ["-1", "1e308", "1e-320", "nan", *(str(2**bits - 1) for bits in [16, 31, 32, 63, 64])]


def dictionary(pattern):
    words = set(EXTREMES)
    for source in ROOT.glob(pattern):
        words.update(re.findall(r'"([\w.:-]{2,30})"', source.read_text(), re.ASCII))
    return "".join(f'"{word}"\n' for word in sorted(words))


def main(folder, *names):
    for name in names:
        generate, sources = TARGETS[name]
        seeds = Path(folder) / name
        shutil.rmtree(seeds, ignore_errors=True)
        seeds.mkdir(parents=True)
        for seed in generate():
            if len(seed) <= MAX_BYTES:
                (seeds / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        seeds.with_suffix(".dict").write_text(dictionary(sources))


if __name__ == "__main__":
    main(*sys.argv[1:])
