"""A blueprint's files, its faults, and the commands that take one."""

import json

import numpy as np
import pytest

import blueprints
import support
from blueprints import FIRST_BYTE, Draft, generate, padded


def error_of(*arguments, **options):
    return support.linnet(*arguments, status=1, **options).stderr


def example(**top_level):
    """From the format's description: [[1, 2]] gives [[5, 0, 3]]."""
    draft = Draft(**top_level)
    x = draft.input("x", [1, 2], source_name="serving:0")
    weight = np.float32([[1, 0, -1], [2, 1, 0]])
    draft.node("ReLU", name="y", input=draft.dense(x, weight, bias=np.float32([0, -5, 4])))
    return draft


def run_raw(model, folder, given, source="x", result="y", extension="f32"):
    file = folder / f"given.{given.dtype.kind}32"
    given.tofile(file)
    output = folder / f"result.{extension}"
    support.linnet("run", model, "--input", f"{source}={file}", "--output", f"{result}={output}")
    return np.fromfile(output, f"<{extension[0]}4").tolist()


@pytest.mark.parametrize("name", ["", "config.json", "model.safetensors"])
def test_a_folder_or_one_of_its_files_names_it(name, tmp_path):
    assert run_raw(example().write(tmp_path) / name, tmp_path, np.float32([1, 2])) == [5, 0, 3]


@pytest.mark.parametrize("name", ["", "net_config.json", "net_weights.safetensors"])
def test_files_pair_by_their_stem(name, tmp_path):
    (example().write(tmp_path) / "config.json").rename(tmp_path / "net_config.json")
    (tmp_path / "model.safetensors").rename(tmp_path / "net_weights.safetensors")
    assert run_raw(tmp_path / name, tmp_path, np.float32([1, 2])) == [5, 0, 3]


def test_raw_files_may_have_the_other_type_and_ports_their_source_names(tmp_path):
    model = example(outputs={"Identity:0": "y"}).write(tmp_path)
    assert run_raw(model, tmp_path, np.int32([1, 2]), "serving:0", "Identity:0", "i32") == [5, 0, 3]


def test_a_number_that_an_input_cannot_hold_is_refused(tmp_path):
    draft = example()
    draft.config["inputs"]["x"]["dtype"] = "uint8"
    assert run_raw(draft.write(tmp_path), tmp_path, np.float32([1, 2])) == [5, 0, 3]
    flags = support.input_flags({"x": np.float32([[1, 256]])}, tmp_path)
    assert "'x' must be uint8, but its element 1 is 256" in error_of("run", tmp_path, *flags)


@pytest.mark.parametrize(
    ("outputs", "names"), [(None, ["y", "a"]), ({"z": "t0", "b": "a", "m": "x"}, ["t0", "a", "x"])]
)
def test_outputs_are_in_the_files_order_or_else_the_unconsumed_results(outputs, names, tmp_path):
    draft = example(outputs=outputs)
    draft.node("Mul", name="a", a="t0", b=[2.0])
    values = {"x": [[1, 2]], "t0": [[5, -3, 3]], "y": [[5, 0, 3]], "a": [[10, -6, 6]]}
    results = support.run_model(draft.write(tmp_path), {"x": np.float32([[1, 2]])})
    assert [result.tolist() for result in results] == [values[name] for name in names]


def test_op_type_wins_and_a_name_may_be_written_again(tmp_path):
    draft = example()
    draft.node("Nonsense", name="y", a="y", b="y", unused="")
    draft.config["nodes"][-1]["opType"] = "Add"
    assert run_raw(draft.write(tmp_path), tmp_path, np.float32([1, 2])) == [10, 0, 6]


def test_the_other_commands_take_one(tmp_path):
    model = blueprints.causal(tmp_path, 20)
    summary = support.linnet_json("inspect", model)
    assert (summary["format"], summary["problem"], summary["operators"]["SDPA"]) == (
        "blueprint",
        None,
        2,
    )
    assert summary["inputs"][0] == {"name": "tokens", "dtype": "int32", "shape": "[1, 20]"}
    assert "ScaledDotProductAttention" in support.linnet("inspect", model, "--graph").stdout
    assert "linnet.Linear" in support.linnet("explain", model).stdout
    assert support.linnet_json("verify", model)["values_compared"] >= 5
    assert support.linnet_json("bench", model, "--runs", 1)["median_ms"] > 0
    assert support.linnet_json("tokenize", model, "a") == [FIRST_BYTE + ord("a")]


def test_last_token_keeps_one_position_and_positions_count_by_default(tmp_path):
    model = blueprints.causal(tmp_path, 20)
    inputs = {"tokens": padded([5, 6, 7], 20)}
    [whole] = support.run_model(model, inputs | {"positions": np.int32([range(20)])})
    for index in (2, -1):
        [row] = support.run_model(model, inputs, "--last-token", index)
        np.testing.assert_array_equal(row, whole[:, index], strict=True)
    flags = support.input_flags(inputs, tmp_path)
    assert "has 20 positions" in error_of("run", model, *flags, "--last-token", 20)


IMAGE = [1, 5, 5, 3]
ONES = np.ones((4, 3, 3, 3))


@pytest.mark.parametrize(
    ("op", "shape", "params", "ports", "message"),
    [
        ("Relu", IMAGE, {}, {}, "unknown; did you mean ReLU"),
        ("TopK", IMAGE, {}, {}, "give it no meaning"),
        ("ReLU", [1, 0, 5, 3], {}, {}, "not resolved"),
        ("ReLU", [1] * 9, {}, {}, "at most 8"),
        ("ReLU", [1, 5, 5, 4], {}, {}, "does not have as many elements"),
        ("Add", IMAGE, {}, {"b": "later"}, "port 'b' is 'later', which is no input or earlier"),
        ("Add", IMAGE, {}, {}, "port 'b' is missing"),
        ("Add", IMAGE, {}, {"b": np.ones(5)}, "does not broadcast"),
        ("Softmax", IMAGE, {"axis": 1}, {}, "params.axis must be the last axis"),
        (
            "MatMul",
            [1, 5, 5, 4],
            {},
            {"weight": np.ones((3, 5))},
            "must be [4, 3] or the transpose",
        ),
        ("MatMul", [1, 5, 5, 4], {}, {"weight": np.ones((3, 4)), "scale": [1.0]}, "must be [4, 3]"),
        ("MatMul", IMAGE, {}, {"weight": np.eye(3), "bias": np.ones(2)}, "must have 3 elements"),
        ("Conv2D", [1, 3, 3, 4], {}, {"weight": ONES}, "state weight_layout"),
        ("Conv2D", [1, 3, 3, 4], {"weight_layout": "WHIO"}, {"weight": ONES}, "must be OHWI"),
        ("Conv2D", [1, 3, 3, 2], {"weight_layout": "OHWI"}, {"weight": ONES}, "cannot make"),
        ("Conv2D", [1, 9, 3, 4], {"weight_layout": "OHWI"}, {"weight": ONES}, "cannot make"),
        ("Conv2D", [1, 3, 3, 4], {"stride": 0}, {"weight": ONES}, "params.stride must be"),
        ("QConv2D", [1, 3, 3, 4], {}, {"weight": np.int8(ONES)}, "input_scale is missing"),
        ("QConv2D", [1, 3, 3, 4], {"input_scale": 1}, {"weight": ONES}, "must be int8 or uint8"),
        ("MaxPool2D", [1, 4, 4, 3], {}, {}, "params.kernel is missing"),
        ("MaxPool2D", [1, 4, 4, 2], {"kernel": 2}, {}, "as NHWC or as NCHW"),
        ("Transpose", [1, 5, 3, 5], {"perm": [0, 3, 1, 2]}, {}, "its result is [1, 3, 5, 5]"),
        ("Slice", [1, 3, 5, 3], {"starts": [0, 3]}, {}, "reaches outside its input"),
        ("SDPA", IMAGE, {}, {}, "must have rank 3"),
    ],
)
def test_a_faulty_node_is_named(op, shape, params, ports, message, tmp_path):
    draft = Draft()
    x = draft.node("Identity", input=draft.input("x", IMAGE))
    draft.node(op, shape, params, "bad", input=x, **ports)
    draft.node("Identity", name="later", input="x")
    error = error_of("bench", draft.write(tmp_path))
    assert f"{tmp_path / 'config.json'}: node 1 ({op} 'bad'): " in error
    assert message in error


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes": []}, "one or more nodes"),
        ({"nodes": None}, "nodes is missing"),
        ({"nodes": [3]}, "node 0: it must be an object"),
        ({"nodes": [{"inputs": {}}]}, "node 0: op is missing"),
        ({"inputs": {"x": {}}}, "inputs.x.shape is missing"),
        ({"inputs": {"x": {"shape": [1, 2], "dtype": "string"}}}, "dtype must be float32"),
        ({"outputs": {"a": "b"}}, "an output is 'b'"),
        ({"format": "volvox-graph/v1"}, "a later VolvoxAI"),
    ],
)
def test_a_faulty_config_is_named(changes, message, tmp_path):
    (example().write(tmp_path) / "config.json").write_text(json.dumps(example().config | changes))
    error = error_of("bench", tmp_path)
    assert "config.json" in error
    assert message in error


def test_missing_or_damaged_weights_are_named(tmp_path):
    weights = example().write(tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    assert "cut off" in error_of("bench", tmp_path)
    weights.unlink()
    assert "there is no model.safetensors" in error_of("bench", tmp_path)


def greedy_after(model, name, tokens, length, **others):
    """The likeliest token after each, from one whole run on the plain loops."""
    inputs = {name: padded(tokens, length), **others}
    return (
        support.run_model(model, inputs, "--device", "reference")[0][0, : len(tokens)]
        .argmax(-1)
        .tolist()
    )


def rotate(model, x):
    """Rotary positions, as a blueprint would spell them."""
    heads, half = [1, model.length, 3, 8], [1, model.length, 3, 4]
    split = model.node("Reshape", heads, input=x)
    first = model.node("Slice", half, input=split)
    second = model.node("Slice", half, {"starts": [4], "axes": [3]}, input=split)
    turned = model.node("Concat", heads, {"axis": 3}, input0=second, input1=first)
    turned = model.node("Mul", a=turned, b=model.random(model.length, 1, 8))
    flat = model.node("Flatten", [model.length, model.WIDTH], input=turned)
    return model.node("Add", a=x, b=flat)


def shift(model, x):
    """Mixes each position with the one before it."""
    rows = model.node(
        "Gather", None, {"axis": 1}, input=x, indices=np.arange(-1, model.length - 1).clip(0)
    )
    return model.node("Add", a=x, b=rows)


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(("prompt", "count"), [("Hi", 100), ("so long " * 34, 20)])
def test_the_cache_gives_the_tokens_of_a_whole_run(device, prompt, count, tmp_path):
    model = blueprints.causal(tmp_path, between=rotate)
    run = support.linnet(
        "generate", model, "-p", prompt, "--max-new", count, "--device", device, "--json"
    )
    result = json.loads(run.stdout)
    assert run.stderr == ""
    assert result["prompt_tokens"] == [FIRST_BYTE + byte for byte in prompt.encode()]
    assert (
        result["tokens"]
        == greedy_after(model, "tokens", result["prompt_tokens"] + result["tokens"][:-1], 300)[
            -count:
        ]
    )


def test_a_node_that_mixes_positions_makes_each_token_a_whole_run(tmp_path):
    model = blueprints.causal(tmp_path, 30, shift)
    run = support.linnet("generate", model, "-p", "Hi", "--json")
    result = json.loads(run.stdout)
    assert "all 30 positions again, since node 13 (Gather 't13') mixes them" in run.stderr
    assert result["end"] == "context_full"
    assert (
        result["tokens"]
        == greedy_after(model, "tokens", result["prompt_tokens"] + result["tokens"][:-1], 30)[1:]
    )
    assert "has 31 tokens, but the model's context holds 30" in error_of(
        "generate", model, "-p", "a" * 31
    )


@pytest.mark.parametrize("between", [rotate, shift])
@pytest.mark.parametrize(("flags", "tolerance"), [([], 1e-5), (["--weights", "int8"], 0.05)])
def test_perplexity_is_that_of_the_logits(between, flags, tolerance, tmp_path):
    model = blueprints.causal(tmp_path, 100, between)
    text = "The quick brown fox. " * 4
    tokens = support.linnet_json("tokenize", model, text)
    logits = np.float64(
        support.run_model(model, {"tokens": padded(tokens, 100)})[0][0, : len(tokens) - 1]
    )
    surprises = np.log(np.exp(logits).sum(-1)) - logits[range(len(logits)), tokens[1:]]
    result = support.linnet_json("perplexity", model, *flags, stdin=text)
    assert result["perplexity"] == pytest.approx(np.exp(surprises.mean()), rel=tolerance)
    assert (
        not flags
        or "int8 on" in support.linnet("perplexity", model, *flags, "--debug", stdin=text).stderr
    )


def test_chat_writes_a_transcript_unless_the_folder_has_a_template(tmp_path):
    model = blueprints.causal(tmp_path)

    def last_prompt():
        output = support.linnet(
            "chat", model, "--system", "S", "--max-new", 0, "--json", stdin="A\nB\n"
        )
        tokens = json.loads(output.stdout.splitlines()[-1])["prompt_tokens"]
        return bytes(token - FIRST_BYTE for token in tokens)

    assert last_prompt() == b"S\nUser: A\nAssistant: \nUser: B\nAssistant:"
    (model / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ m.content }}|{% endfor %}"
    )
    assert last_prompt() == b"S|A||B|"


@pytest.mark.parametrize("between", [rotate, shift])
@pytest.mark.parametrize("command", ["seq2seq", "chat", "generate"])
def test_an_encoder_decoder_answers_its_prompt(between, command, tmp_path):
    model = blueprints.encoder_decoder(tmp_path, between=between)
    result = generate(model, "Why?", "--max-new", 30, "--ignore-eos", command=command)
    assert result["prompt_tokens"] == [*(FIRST_BYTE + byte for byte in b"Why?"), 2]
    source = padded(result["prompt_tokens"], 20)
    assert result["tokens"] == greedy_after(
        model, "y_tokens", [1, *result["tokens"][:-1]], 40, q_tokens=source
    )
    assert "has 21 tokens, but the model's context holds 20" in error_of(
        command, model, "-p", "a" * 20
    )


def test_each_message_to_an_encoder_decoder_stands_alone(tmp_path):
    model = blueprints.encoder_decoder(tmp_path)
    lines = support.linnet("chat", model, "--max-new", 9, "--json", stdin="One\nTwo\n").stdout
    first, second = (json.loads(line)["tokens"] for line in lines.rstrip("\n").split("\n"))
    assert first != second == generate(model, "Two", "--max-new", 9)["tokens"]


def test_an_encoder_decoder_ends_at_id_2(tmp_path):
    draft = Draft()
    successors = np.eye(blueprints.VOCABULARY)[[0, 68, 0, *[2] * 256]]  # begin, "A", end
    logits = draft.node(
        "Embedding",
        [1, 4, len(successors)],
        input=draft.input("decoder_tokens", [1, 4]),
        weight=successors,
    )
    level = draft.node("ReduceMean", [1], input=draft.input("tokens", [1, 8]))
    draft.node("Add", a=logits, b=level)
    result = generate(blueprints.write_vocabulary(draft.write(tmp_path)), "Hi", command="seq2seq")
    assert (result["text"], result["tokens"], result["end"]) == ("A", [68, 2], "end_token")


def test_what_writes_no_text_is_refused(tmp_path):
    assert "no input called tokens" in error_of("generate", example().write(tmp_path), "-p", "Hi")
    (blueprints.causal(tmp_path, 9) / "vocab.bin").unlink()
    assert "holds no tokenizer" in error_of("generate", tmp_path, "-p", "Hi")
    blueprints.write_vocabulary(tmp_path, [b" "] + [b""] * 300 + [b"a"])
    assert "has no token 301" in error_of("generate", tmp_path, "-p", "a")
