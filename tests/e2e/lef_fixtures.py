"""Adds what is missing from tests/fixtures/lef. It never changes a file that is there.

    PYTHONPATH=.:tests/e2e python tests/e2e/lef_fixtures.py

Beside each NAME.lef, NAME.npz holds inputs, as `in.NAME`, and the `output` that ONNX Runtime or
transformers gives for the source, with its weights as lef_reader.py decodes them. A language model
also has the `tokens` that follow PROMPT. The calibrated model has its source's own output.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
import tokenizers

import onnx_decoders
import speech_support
import support
import tiny_llama
import tiny_vits
from lef_reader import Lef
from packed_models import IMAGE, convolutional

FOLDER = support.ROOT / "tests" / "fixtures" / "lef"
PROMPT = "The ferry"
NEW_TOKENS = 6


def with_weights(model, file):
    decoded = file.tensors()
    for tensor in model.graph.initializer:
        if tensor.name in decoded:
            tensor.CopyFrom(onnx.numpy_helper.from_array(decoded[tensor.name], tensor.name))
    return model


def answers(model, inputs):
    output = support.reference_session(model).run(None, inputs)[0]
    return {f"in.{name}": array for name, array in inputs.items()} | {"output": output}


def cnn(folder, pack):
    onnx.save(convolutional(), folder / "cnn.onnx")
    (folder / "labels.txt").write_text("".join(f"class {number}\n" for number in range(10)))
    file = pack(folder / "cnn.onnx", "--labels", folder / "labels.txt")
    return answers(with_weights(convolutional(), file), IMAGE)


def calibrated(folder, pack):
    onnx.save(convolutional(), folder / "cnn.onnx")
    (folder / "samples").mkdir()
    np.save(folder / "samples" / "image.npy", IMAGE["x"])
    pack(folder / "cnn.onnx", "--calibrate", folder / "samples")
    return answers(convolutional(), IMAGE)


def voice(folder, pack):
    path = speech_support.make_voice(folder)
    onnx.save(tiny_vits.make(16), path)
    inputs = {
        "input": np.int64([[1, 7, 20, 3, 39, 2]]),
        "input_lengths": np.int64([6]),
        "scales": np.float32([0, 1, 0]),
        "sid": np.int64([3]),
    }
    return answers(with_weights(tiny_vits.make(16), pack(path)), inputs)


def structures(folder, pack):
    """Bodies, a sequence, measured sizes, strings, narrow types, and tables that are much alike."""
    table = np.float32(np.random.default_rng(0).normal(size=128))
    tables = {f"t{index}": np.roll(table, index) for index in range(64)}
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21]>
        structures (float[128] x, int64 count, string[n] words) => (float[?] y)
            <float zero = {{0}}, float step = {{0.25}},
             string[1] cat = {{"cat"}}, int64[1] all = {{-1}}> {{
          total = Sum(x, {", ".join(tables)})
          last, steps = Loop(count, "", total) <body = turn (int64 i, bool go, float[128] a)
              => (bool on, float[128] b, float[128] kept) {{
            on = Identity(go)
            peak = ReduceMean<keepdims = 0>(a)
            is_high = Greater(peak, zero)
            b = If(is_high) <then_branch = down () => (float[128] c) {{ c = Sub(a, step) }},
                             else_branch = up () => (float[128] d) {{ d = Abs(a) }}>
            kept = Identity(b)
          }}>
          is_cat = Equal(words, cat)
          places = NonZero(is_cat)
          listed = Reshape(places, all)
          chosen = Gather(steps, listed)
          flat = Reshape(chosen, all)
          top = ReduceMax<keepdims = 0>(x)
          decoded = DequantizeLinear(codes, top)
          y = Concat<axis = 0>(flat, decoded)
        }}""")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(a, name) for name, a in tables.items()
    )
    model.graph.initializer.append(
        onnx.helper.make_tensor("codes", onnx.TensorProto.INT4, [3], [-8, 7, -1])
    )
    onnx.save(model, folder / "structures.onnx")
    pack(folder / "structures.onnx", "--no-measure")
    return answers(
        model, {"x": table, "count": np.array(3), "words": np.array(["cat", "dog", "cat"])}
    )


def greedy(folder, last_logits):
    tokens = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).encode(PROMPT).ids
    for _ in range(NEW_TOKENS):
        tokens.append(int(last_logits(tokens).argmax()))
    return {"tokens": tokens[-NEW_TOKENS:]}


def llama(folder, pack):
    import torch
    import transformers

    decoded = pack(tiny_llama.write(folder)).tensors()
    tiny_llama.write(folder, {name: decoded[name] for name in tiny_llama.weights()})
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def logits(tokens):
        return model(torch.tensor([tokens])).logits.detach().numpy()

    tokens = [256, 5, 200]
    run = {"in.input_ids": np.int64([tokens]), "output": logits(tokens)}
    return run | greedy(folder, lambda tokens: logits(tokens)[0, -1])


def decoder(folder, pack):
    model = onnx_decoders.decoder()
    model = with_weights(model, pack(onnx_decoders.write(folder, model).parent))
    past = np.zeros((1, onnx_decoders.HEADS, 0, onnx_decoders.DEPTH), np.float32)
    inputs = {f"past_key_values.{state}": past for state in onnx_decoders.STATES} | {
        "input_ids": np.int64([[256, 5, 200]]),
        "attention_mask": np.int64([[1, 1, 1]]),
        "position_ids": np.int64([[0, 1, 2]]),
    }
    tokens = greedy(folder, lambda tokens: onnx_decoders.reference_logits(model, tokens, [0])[0])
    return answers(model, inputs) | tokens


FIXTURES = {
    "cnn": (cnn, "--author=Linnet"),
    "cnn-f16": (cnn, "--weights=f16 --compress"),
    "cnn-bf16": (cnn, "--weights=bf16 --compress"),
    **{
        f"cnn-pruned-{weights}": (cnn, f"--weights={weights} --prune=0.8 --compress")
        for weights in ("f32", "f16", "bf16", "int8", "int4")
    },
    "cnn-pruned-mixed": (cnn, "--weights=mixed --max-error=0.0003 --prune=0.8 --compress"),
    "cnn-calibrated": (calibrated, "--compress"),
    "voice-mixed": (voice, "--weights=mixed --compress"),
    "structures": (structures, "--compress"),
    "llama-int4": (llama, "--weights=int4 --compress"),
    "decoder-int8": (decoder, "--weights=int8 --compress"),
}


def add(name, make, flags):
    with tempfile.TemporaryDirectory() as scratch:
        packed, folder = Path(scratch) / "packed.lef", Path(scratch) / "source"
        folder.mkdir()

        def pack(source, *more):
            arguments = [
                source,
                "-o",
                packed,
                "--name",
                name,
                "--license=Apache-2.0",
                *flags.split(),
                *more,
            ]
            support.linnet("pack", *arguments, env={"SOURCE_DATE_EPOCH": 1_700_000_000})
            return Lef(packed)

        np.savez_compressed(FOLDER / f"{name}.npz", **make(folder, pack))
        shutil.copy(packed, FOLDER / f"{name}.lef")


if __name__ == "__main__":
    for fixture, recipe in FIXTURES.items():
        if not (FOLDER / f"{fixture}.lef").exists():
            add(fixture, *recipe)
