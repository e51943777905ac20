"""A small causal model with random weights, in the forms in which exporters write decoders."""

import json

import numpy as np
import onnx
import onnx.parser

import support
import tiny_llama
from tiny_llama import CONTEXT, EOS, VOCABULARY

LAYERS, HEADS, DEPTH = 2, 2, 8
WIDTH = HEADS * DEPTH
STATES = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]


def weights(dtype):
    shapes = {"words": (VOCABULARY, WIDTH), "places": (CONTEXT, WIDTH), "head": (WIDTH, VOCABULARY)}
    shapes |= {f"{name}{layer}": (WIDTH, WIDTH) for name in "qkv" for layer in range(LAYERS)}
    random = np.random.default_rng(0)
    floats = {name: random.normal(0, 0.4, shape) for name, shape in shapes.items()}
    floats |= {"hidden": -1e4, "seen": 0}
    integers = {
        "one": 1,
        "zero": 0,
        "heads": [0, 0, HEADS, DEPTH],
        "packed": [0, 0, WIDTH],
        "last": [-1],
    }
    integers |= {"rows": [-1, WIDTH], "vocabulary": [VOCABULARY]}
    arrays = {name: np.asarray(x, dtype) for name, x in floats.items()}
    return arrays | {name: np.asarray(x, np.int64) for name, x in integers.items()}


def body(has_past, is_causal=True, copies=False, suffix=""):
    """With `copies`, no present is a plain Concat. Without `is_causal`, only one token is right."""
    everything = "Cast<to = 9>(attention_mask)"
    text = f"""
        mask_shape = Shape(attention_mask)
        total = Gather(mask_shape, one)
        key_places = Range(zero, total, one)
        query_places = Unsqueeze(position_ids, last)
        visible = {"LessOrEqual(key_places, query_places)" if is_causal else everything}
        bias = Where(visible, seen, hidden)
        embedded = Gather(words, input_ids)
        placed = Gather(places, position_ids)
        x0 = Add(embedded, placed)
    """
    for n in range(LAYERS):
        for name in "qkv":
            text += f"""
                {name}_packed{n} = MatMul(x{n}, {name}{n})
                {name}_split{n} = Reshape({name}_packed{n}, heads)
                {name}_new{n} = Transpose<perm = [0, 2, 1, 3]>({name}_split{n})
            """
        for kind in ("key", "value"):
            joined = f'Concat<axis = 2>("past_key_values.{n}.{kind}", ' if has_past else "Identity("
            text += f"{kind}s{n} = {joined}{kind[0]}_new{n})\n"
            text += f'"present.{n}.{kind}{suffix}" = ' + (
                f"Add({kind}s{n}, seen)\n" if copies else f"Identity({kind}s{n})\n"
            )
        text += f"""
            turned{n} = Transpose<perm = [0, 1, 3, 2]>(keys{n})
            scores{n} = MatMul(q_new{n}, turned{n})
            masked{n} = Add(scores{n}, bias)
            shares{n} = Softmax(masked{n})
            heard{n} = MatMul(shares{n}, values{n})
            by_time{n} = Transpose<perm = [0, 2, 1, 3]>(heard{n})
            joined{n} = Reshape(by_time{n}, packed)
            x{n + 1} = Add(x{n}, joined{n})
        """
    return f"""{text}
        flat = Reshape(x{LAYERS}, rows)
        flat_logits = MatMul(flat, head)
        ids_shape = Shape(input_ids)
        logits_shape = Concat<axis = 0>(ids_shape, vocabulary)
        logits{suffix} = Reshape(flat_logits, logits_shape)
    """


def decoder(form="cached", dtype=np.float32, length="length", depth=DEPTH, **options):
    """`form` is "plain" (no past), "cached", or "merged" (both, behind use_cache_branch)."""
    real = "float" if dtype == np.float32 else "float16"
    inputs = [
        f"int64[batch, {length}] input_ids",
        "int64[batch, total] attention_mask",
        f"int64[batch, {length}] position_ids",
    ]
    if form != "plain":
        inputs += [
            f'{real}[batch, {HEADS}, past, {depth}] "past_key_values.{state}"' for state in STATES
        ]

    def outputs(suffix=""):
        presents = (f'{real}[?, ?, ?, ?] "present.{state}{suffix}"' for state in STATES)
        return ", ".join([f"{real}[?, ?, ?] logits{suffix}", *presents])

    nodes = body(form == "cached", **options)
    if form == "merged":
        inputs.append("bool[1] use_cache_branch")
        presents = ", ".join(f'"present.{state}"' for state in STATES)
        nodes = f"""logits, {presents} = If(use_cache_branch) <
            then_branch = later () => ({outputs("_a")}) {{ {body(True, suffix="_a", **options)} }},
            else_branch = first () => ({outputs("_b")}) {{ {body(False, suffix="_b")} }}>"""
    graph = f"decoder ({', '.join(inputs)}) => ({outputs()}) {{ {nodes} }}"
    return with_weights(f'<ir_version: 9, opset_import: ["": 17]> {graph}', dtype)


def with_weights(text, dtype=np.float32):
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights(dtype).items()
    )
    return model


def grouped_decoder(depth=DEPTH):
    """As ONNX Runtime GenAI's builder writes them: the mask gives the attention its lengths."""
    nodes = """
        lengths = ReduceSum(attention_mask, last)
        last_places = Sub(lengths, one)
        ends = Cast<to = 6>(last_places)
        mask_shape = Shape(attention_mask)
        length = Gather(mask_shape, one)
        total = Cast<to = 6>(length)
        x0 = Gather(words, input_ids)
    """
    for n in range(LAYERS):
        nodes += "".join(f"{name}_new{n} = MatMul(x{n}, {name}{n})\n" for name in "qkv")
        nodes += f"""
            heard{n}, "present.{n}.key", "present.{n}.value" = com.microsoft.GroupQueryAttention
                <num_heads = {HEADS}, kv_num_heads = {HEADS}> (q_new{n}, k_new{n}, v_new{n},
                "past_key_values.{n}.key", "past_key_values.{n}.value", ends, total)
            x{n + 1} = Add(x{n}, heard{n})
        """
    pasts = (f'float[batch, {HEADS}, past, {depth}] "past_key_values.{s}"' for s in STATES)
    presents = (f'float[?, ?, ?, ?] "present.{state}"' for state in STATES)
    return with_weights(f"""
        <ir_version: 9, opset_import: ["": 17, "com.microsoft": 1]>
        decoder (int64[batch, new] input_ids, int64[batch, all] attention_mask, {", ".join(pasts)})
            => (float[?, ?, ?] logits, {", ".join(presents)})
            {{ {nodes} logits = MatMul(x{LAYERS}, head) }}""")


def write(folder, model, name="model.onnx"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / name)
    config = {"max_position_embeddings": CONTEXT, "eos_token_id": EOS, "head_dim": DEPTH}
    (folder / "config.json").write_text(json.dumps(config))
    tiny_llama.write_tokenizer(folder)
    return folder / name


def reference_logits(model, prompt, tokens):
    """ONNX Runtime's before each of `tokens`: the prompt at once, then a token at a time."""
    session = support.reference_session(model)
    ports = {port.name: port for port in session.get_inputs()}
    names = [port.name for port in session.get_outputs()]
    pasts = {
        name: np.zeros(
            (1, port.shape[1], 0, port.shape[3]), np.float16 if "16" in port.type else np.float32
        )
        for name, port in ports.items()
        if name.startswith("past")
    }
    read, rows = 0, []
    for count in range(len(prompt), len(prompt) + len(tokens)):
        feed = pasts | {
            "input_ids": np.int64([(prompt + tokens)[read:count]]),
            "attention_mask": np.ones((1, count), np.int64),
            "position_ids": np.int64([range(read, count)]),
            "use_cache_branch": np.array([read > 0]),
        }
        outputs = dict(
            zip(names, session.run(None, {name: feed[name] for name in ports}), strict=True)
        )
        rows.append(outputs["logits"][0, -1])
        pasts = {name: outputs[name.replace("past_key_values", "present")] for name in pasts}
        read = count if pasts else 0
    return np.float64(rows)
