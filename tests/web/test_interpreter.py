"""The JavaScript interpreter on the native importer's cases, and against that importer."""

import base64
import copy
import itertools
import json
import random
import re

import numpy as np
import pytest

import blueprints
import support
import test_blueprint_operators as operators
import test_blueprints as files
from blueprints import Draft
from web_support import efficientdet_job, node_json

CASES = [case.values for cases in operators.FAMILIES for case in cases()]
X = {"x": np.float32([[1, 2]])}


def interpret(folder, jobs, runs=2):
    """A report for each model and its inputs, from one process. `results` are arrays."""

    def listed(inputs):
        return [
            {"name": name, "dtype": x.dtype.name, "shape": x.shape}
            | {"data": base64.b64encode(x.tobytes()).decode()}
            for name, x in inputs.items()
        ]

    path = folder / "jobs.json"
    jobs = [
        {"folder": str(model), "inputs": None if inputs is None else listed(inputs), "runs": runs}
        for model, inputs in jobs
    ]
    path.write_text(json.dumps(jobs))
    reports = node_json("run_blueprints.mjs", path)
    for report in reports:
        report["results"] = [
            np.frombuffer(base64.b64decode(x["data"]), x["dtype"]).reshape(x["shape"])
            for x in report.get("results", [])
        ]
    return reports


def assert_close(report, expected, tolerance=1e-5):
    assert "error" not in report, report["error"]
    for actual, wanted in zip(report["results"], expected, strict=True):
        assert (actual.dtype, actual.shape) == (np.float32, wanted.shape)
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance * largest)


def parameters_of(test):
    return test.pytestmark[0].args[1]


def with_config(folder, draft, content):
    (draft.write(folder) / "config.json").write_bytes(content)
    return folder


def draft_of(op, expected, params, ports):
    draft = Draft()
    port, given = next(iter(ports.items()))
    draft.input("given", given.shape, dtype=given.dtype.name)
    draft.node(op, expected.shape, params, **ports | {port: "given"})
    return draft, {"given": given}


@pytest.fixture(scope="module")
def operator_reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operators")
    drafts = enumerate(draft_of(*case) for case in CASES)
    return interpret(folder, [(draft.write(folder / str(at)), x) for at, (draft, x) in drafts])


@pytest.mark.parametrize("index", range(len(CASES)), ids=[case[0] for case in CASES])
def test_operator(index, operator_reports):
    assert_close(operator_reports[index], [CASES[index][1]])


def test_the_cases_have_every_documented_operator():
    page = (support.ROOT / "docs/blueprints.md").read_text()
    table = page.partition("| Family |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == {case[0] for case in CASES} | {"Split"}


def test_rules_that_span_nodes(monkeypatch, tmp_path):
    found = []
    monkeypatch.setattr(operators, "assert_gives", lambda *case: found.append(case))
    operators.test_split_goes_by_the_ports_in_string_order(None)
    operators.test_codes_spread_backwards_from_the_first_quantised_reader(None)
    vote = operators.test_a_square_weight_goes_with_the_strict_majority
    for counts in parameters_of(vote):
        vote(*counts, None)
    tie = operators.test_the_exporter_decides_where_both_image_layouts_fit
    for exporter in parameters_of(tie):
        tie(exporter, None)
    jobs = [(case[0].write(tmp_path / str(at)), case[1]) for at, case in enumerate(found)]
    assert len(jobs) == 9
    for report, case in zip(interpret(tmp_path, jobs), found, strict=True):
        assert_close(report, case[2])


def test_language_models_give_the_native_logits(tmp_path):
    tokens = blueprints.padded([5, 60, 7, 200], 20)
    positions = np.int32([range(20)])
    jobs = [
        (
            blueprints.causal(tmp_path / "a", 20, files.rotate),
            {"tokens": tokens, "positions": positions},
        ),
        (
            blueprints.encoder_decoder(tmp_path / "b", 20, 20, files.shift),
            {"q_tokens": tokens, "y_tokens": positions},
        ),
    ]
    for report, job in zip(interpret(tmp_path, jobs), jobs, strict=True):
        assert_close(report, support.run_model(*job), 1e-4)


def test_ports_keep_the_files_order_whatever_their_names(tmp_path):
    names = ["z", "10", "__proto__", "2", "constructor", "é"]
    dtypes = ["float32", "float16", "int32", "int64", "int8", "uint8"]
    draft = Draft(outputs={name: name for name in ["10", "sum", "c0", "2", "__proto__"]})
    total = draft.constant([0.5])
    for name, dtype in zip(names, dtypes, strict=True):
        total = draft.node("Add", name="sum", a=draft.input(name, [2], dtype=dtype), b=total)
    inputs = {name: np.array([at, 9], dtypes[at]) for at, name in enumerate(names)}
    [report] = interpret(tmp_path, [(draft.write(tmp_path), inputs)])
    native = support.linnet_json("inspect", tmp_path)
    for side in ("inputs", "outputs"):
        assert [port | {"shape": str(port["shape"])} for port in report[side]] == native[side]
    assert [x.tolist() for x in report["results"]] == [[1, 9], [15.5, 54.5], [0.5], [3, 9], [2, 9]]


def test_unconsumed_results_are_the_outputs_and_a_name_may_be_written_again(tmp_path):
    draft = files.example()
    draft.node("Mul", name="a", a="t0", b=[2.0])
    draft.node("Nonsense", name="y", a="t0", b="t0", unused="")
    draft.config["nodes"][-1]["opType"] = "Sub"
    [report] = interpret(tmp_path, [(draft.write(tmp_path), X)])
    assert [port["name"] for port in report["outputs"]] == ["a", "y"]
    assert [x.tolist() for x in report["results"]] == [[[10, -6, 6]], [[0, 0, 0]]]


def test_every_type_of_constant_at_every_alignment(tmp_path):
    sizes = {"F64": 8, "F32": 4, "F16": 2, "BF16": 2, "F8_E4M3": 1, "F8_E5M2": 1}
    sizes |= {f"{sign}{bits}": bits // 8 for sign in "IU" for bits in (8, 16, 32, 64)}
    noise = bytes(range(256)) + np.random.default_rng(0).bytes(4096 - 256)
    draft = Draft(outputs={name: name for name in sizes})
    draft.node("Identity", input=draft.input("x", [1, 2]))
    header = {
        name: {"dtype": name, "shape": [4096 // size], "data_offsets": [0, 4096]}
        for name, size in sizes.items()
    }
    jobs = []
    for spaces in range(8):
        text = json.dumps(header).encode() + b" " * spaces
        folder = draft.write(tmp_path / str(spaces))
        (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + noise)
        jobs.append((folder, X))
    expected = support.run_model(*jobs[0])
    for report in interpret(tmp_path, jobs):
        for actual, wanted in zip(report["results"], expected, strict=True):
            np.testing.assert_array_equal(actual, wanted, strict=True)


def test_a_config_may_be_saved_in_other_ways(tmp_path):
    text = json.dumps(files.example(source='a "//" /* é').config, indent=1, ensure_ascii=False)
    contents = [text.encode(way) for way in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")]
    contents.append(text.replace("\n", " // a note\r\n/* and\nmore */").encode())
    contents.append(('{"nodes": 1,' + text[1:].replace(" 3\n", " 30e-1\n")).encode())
    jobs = [
        (with_config(tmp_path / str(at), files.example(), content), X)
        for at, content in enumerate(contents)
    ]
    for report, job in zip(interpret(tmp_path, jobs), jobs, strict=True):
        assert_close(report, [np.float32([[5, 0, 3]])])
        assert_close(report, support.run_model(*job))


def native_error(folder):
    return support.linnet("bench", folder, status=1).stderr


def test_faulty_nodes_are_named_as_natively(tmp_path):
    faults = parameters_of(files.test_a_faulty_node_is_named)
    jobs = []
    for at, (op, shape, params, ports, _) in enumerate(faults):
        draft = Draft()
        x = draft.node("Identity", input=draft.input("x", files.IMAGE))
        draft.node(op, shape, params, "bad", input=x, **ports)
        draft.node("Identity", name="later", input="x")
        jobs.append((draft.write(tmp_path / str(at)), None))
    for report, (folder, _), fault in zip(interpret(tmp_path, jobs), jobs, faults, strict=True):
        assert report["error"].startswith(f"{folder}/config.json: node 1 ({fault[0]} 'bad'): ")
        assert fault[-1] in report["error"]
        assert report["code"] == ("not-implemented" if fault[0] in ("Relu", "TopK") else "model")


def test_faulty_configs_are_named_as_natively(tmp_path):
    config = files.example().config
    faults = [
        (json.dumps(config | changes).encode(), message)
        for changes, message in parameters_of(files.test_a_faulty_config_is_named)
    ]
    text = json.dumps(config).encode()
    faults += [
        (b"", "is empty"),
        (b"<!DOCTYPE html>", "is a web page"),
        (b"version https://git-lfs.github.com/spec/v1", "is a Git LFS pointer"),
        (b"[]", "the document must be an object"),
        (text[:-9], "cut off"),
        (text + b"/*", "cut off"),
        (b'{"a": "b', "cut off"),
        (b'{\n"a": 1,\n}', "line 3 is not valid JSON"),
        (b'{\n"a": "\\q"}', "line 2 is not valid JSON"),
        (text + b"1", "line 1 is not valid JSON"),
        (b'{"a": 1e999}', "too large"),
        (b'{"a": "\xe9"}', "UTF-8"),
        (text + b" " * 2**24, "over 16 MiB"),
    ]
    jobs = [
        (with_config(tmp_path / str(at), files.example(), content), None)
        for at, (content, _) in enumerate(faults)
    ]
    for report, (folder, _), fault in zip(interpret(tmp_path, jobs), jobs, faults, strict=True):
        assert report["error"].startswith(f"{folder}/config.json: ")
        assert fault[1] in report["error"]
        assert fault[1] in native_error(folder)


def test_faulty_weights_are_named_as_natively(tmp_path):
    whole = (files.example().write(tmp_path) / "model.safetensors").read_bytes()
    faults = [
        (None, "there is no model.safetensors"),
        (b"", "no safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (whole[:-1], "cut off"),
        (whole[:40], "cut off"),
        (b"\xff" * 8 + whole[8:], "cut off"),
        (whole.replace(b'"F32"', b'"C64"'), "the tensor 'c0': the type C64 is not supported"),
        (whole.replace(b"[2, 3]", b"[2, 4]"), "float32[2, 4] takes 32 bytes, but it has 24"),
        (whole.replace(b"[2, 3]", b"[2,-3]"), "shape must be a whole number"),
        (whole.replace(b'"c1"', b'"c9"'), "is not in model.safetensors"),
    ]
    jobs = []
    for at, (content, _) in enumerate(faults):
        weights = files.example().write(tmp_path / str(at)) / "model.safetensors"
        weights.unlink() if content is None else weights.write_bytes(content)
        jobs.append((weights.parent, None))
    for report, (folder, _), fault in zip(interpret(tmp_path, jobs), jobs, faults, strict=True):
        assert "model.safetensors" in report["error"]
        assert fault[1] in report["error"]
        assert fault[1] in native_error(folder)


def test_limits_are_met_before_anything_is_allocated(tmp_path):
    def expanding(name, *shapes):
        draft = Draft()
        for shape in shapes:
            draft.node("Expand", shape, input=[1.0])
        return draft.write(tmp_path / name), {}

    deep = with_config(tmp_path / "deep", Draft(), b'{"a":' + b"[" * 10**6), None
    jobs = [
        expanding("a", [2**28] * 8),
        expanding("b", [2**20] * 2),
        expanding("c", *[[2**27]] * 3),
    ]
    errors = [(report["code"], report["error"]) for report in interpret(tmp_path, [*jobs, deep])]
    assert [code for code, _ in errors] == ["out-of-memory"] * 3 + ["model"]
    assert "more than 2^40 elements" in errors[0][1]
    assert "node 0 (Expand 't0')" in errors[1][1]
    assert "node 2 (Expand 't2')" in errors[2][1]
    assert "over 1 GiB" in errors[2][1]
    assert "nested over 500 deep" in errors[3][1]


def test_a_huge_window_visits_only_the_image(tmp_path):
    draft = Draft()
    params = {"kernel": 2**28, "padding": 2**27}
    draft.node("AveragePool", [1, 2, 2, 1], params, input=draft.input("x", [1, 2, 2, 1]))
    x = np.float32([1, 2, 3, 6]).reshape(1, 2, 2, 1)
    [report] = interpret(tmp_path, [(draft.write(tmp_path), {"x": x})])
    assert_close(report, [np.full_like(x, 3)])


def test_bad_inputs_are_named(tmp_path):
    draft = Draft()
    ids = draft.input("x", [2], dtype="int32")
    draft.node("Embedding", [2, 3], input=ids, weight=np.eye(3))
    draft.write(tmp_path)
    faults = {
        "the input 'x' is missing": {},
        "there is no input 'y'; the inputs are 'x'": {"y": np.int32([1, 2])},
        "the input 'x' must be int32[2], but is float32[2]": {"x": np.float32([1, 2])},
        "the input 'x' must be int32[2], but is int32[1, 2]": {"x": np.int32([[1, 2]])},
        "node 0 (Embedding 't0'): an id must be from 0 to 2, not 3": {"x": np.int32([0, 3])},
        "node 0 (Embedding 't0'): an id must be from 0 to 2, not -1": {"x": np.int32([-1, 0])},
    }
    reports = interpret(tmp_path, [(tmp_path, inputs) for inputs in faults.values()])
    for report, message in zip(reports, faults, strict=True):
        assert report["code"] == "invalid-argument"
        assert report["error"] == f"{tmp_path}/config.json: {message}"


PARAMS = {
    **dict.fromkeys(["stride", "dilation", "padding", "kernel"], (0, 1, 2, 3, [1, 2], [2, 1, 1])),
    **dict.fromkeys(["axis", "groups", "heads", "relu", "d_model", "size"], (-2, 0, 1, 2, 3, "1")),
    **dict.fromkeys(["perm", "axes", "starts", "steps"], ([1], [-1, 0], [2, 0, 1], [1, 1])),
    "pads": ([0, 0, 0, 0], [1, 0, 2, 1], [1, 1]),
    "weight_layout": ("OHWI", "HWIO", "OIHW", "1HWO", "HWCM"),
}


def mutant(case, chance):
    """An operator's case with one change, which may or may not leave it sound."""
    op, expected, params, ports = case
    params, ports = copy.deepcopy(params or {}), dict(ports)

    def reshaped(array):
        shape = list(np.shape(array)) or [1]
        at = chance.randrange(len(shape))
        size = chance.choice([[], [1], [1, shape[at]], [shape[at] + 1], [max(shape[at] - 1, 1)]])
        return np.resize(array, shape[:at] + size + shape[at + 1 :])

    port = chance.choice(list(ports))
    match chance.choice(["result", "result", "operand", "operand", "param", "param", "drop"]):
        case "result":
            expected = reshaped(expected)
        case "drop" if port != next(iter(ports)):
            del ports[port]
        case "param":
            name = chance.choice([name for name in params if name in PARAMS] or list(PARAMS))
            params[name] = chance.choice([None, *PARAMS[name]])
        case _:
            ports[port] = reshaped(ports[port])
    return draft_of(op, expected, params, ports)


@pytest.mark.parametrize("rounds", [1, pytest.param(15, marks=pytest.mark.full)])
def test_mutants_are_refused_or_answered_as_natively(rounds, tmp_path):
    chance = random.Random(rounds)
    jobs = []
    for at, case in enumerate(itertools.chain(*[CASES] * rounds)):
        draft, inputs = mutant(case, chance)
        jobs.append((draft.write(tmp_path / str(at)), inputs))
    verdicts = set()
    for report, (folder, inputs) in zip(interpret(tmp_path, jobs), jobs, strict=True):
        flags = [*support.input_flags(inputs, folder), "--output-dir", folder]
        native = support.linnet("run", folder, *flags, "--device", "reference", status=None)
        story = (folder, native.stderr, report.get("error"))
        assert native.returncode == ("error" in report), story
        verdicts.add(native.returncode)
        if native.returncode == 0:
            assert_close(report, [np.load(folder / "output_0.npy")])
    assert verdicts == {0, 1}


@pytest.mark.full
@pytest.mark.parametrize("form", ["f32", "int8"])
def test_efficientdet_lite0_gives_the_reference_outputs(form, tmp_path):
    model, inputs = efficientdet_job(form)
    # The integer kernels round some codes the other way, which a deep network magnifies.
    expected = support.run_model(model, inputs, "--device", "reference")
    [report] = interpret(tmp_path, [(model, inputs)], runs=1)
    for ours, native in zip(report["results"], expected, strict=True):
        assert support.relative_l2(ours, native) < 1e-5
