"""The WebNN tier, from a model's file to a strict double of the API, against ONNX Runtime."""

import json
import re

import numpy as np
import onnx
import pytest

import blueprints
import support
import tiny_encoders
import vision_checkpoints
import webnn_cases
from bench import networks
from operator_cases import Case, assert_same
from web_support import efficientdet_job, node_json

RUNNER = support.ROOT / "build" / "webnn_runner"


def run_all(folder, jobs):
    """A report for each model, list of inputs and settings of the double, from one process.

    Its `outputs` has a list for each run, which is empty if that failed.
    """
    listed = []
    for index, (model, runs, settings) in enumerate(jobs):
        path = model
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, path := folder / f"{index}.onnx")
        folders = [folder / f"{index}-{run}" for run in range(len(runs))]
        for place, inputs in zip(folders, runs, strict=True):
            place.mkdir()
            for name, array in inputs.items():
                np.save(place / f"{name}.npy", array)
        listed.append({"model": path, "folders": folders, "settings": settings})
    (folder / "jobs.json").write_text(json.dumps(listed, default=str))
    reports = node_json("run_webnn.mjs", RUNNER, folder / "jobs.json")
    for report, job in zip(reports, listed, strict=True):
        assert report["leaked"] == 0
        report["outputs"] = [
            [np.load(place / f"output_{at}.npy") for at in range(len(list(place.glob("output_*"))))]
            for place in job["folders"]
        ]
    return reports


def job_of(add_nodes, lengths=(), **settings):
    case = Case()
    model = case.model(add_nodes(case))
    return model, [case.inputs_for(n) for n in lengths], settings


def negation(*shape):
    return lambda c: [c("Neg", c.input(*shape))]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    jobs = [
        job_of(add_nodes, (0, 2) if add_nodes is webnn_cases.empty_past else (1, 3))
        for add_nodes in webnn_cases.CASES
    ]
    reports = run_all(tmp_path_factory.mktemp("cases"), jobs)
    return dict(zip(webnn_cases.CASES, zip(jobs, reports, strict=True), strict=True))


@pytest.fixture(scope="module")
def host():
    return node_json("webnn_host_checks.mjs")


@pytest.mark.parametrize("add_nodes", webnn_cases.CASES)
def test_against_onnx_runtime(add_nodes, cases):
    (model, runs, _), report = cases[add_nodes]
    assert report["failures"] == []
    assert report["calls"].count("run") == len(runs)
    session = support.reference_session(model)
    for inputs, outputs in zip(runs, report["outputs"], strict=True):
        pairs = zip(model.graph.output, outputs, session.run(None, inputs), strict=True)
        for port, ours, theirs in pairs:
            try:
                assert_same(ours, theirs, rtol=1e-4, atol=2e-5)
            except AssertionError as error:
                error.add_note(str(next(n for n in model.graph.node if port.name in n.output)))
                raise


@pytest.fixture(scope="module")
def built_models(tmp_path_factory):
    """Graphs that Linnet makes itself have operators that no ONNX file can name."""
    folder = tmp_path_factory.mktemp("built")
    tokens = {"tokens": blueprints.padded([5, 60, 7], 12), "positions": np.int32([range(12)])}
    unknown = tokens | {"tokens": blueprints.padded([-1], 12)}
    jobs = [(blueprints.causal(folder / "causal", 12), [tokens, unknown], {})]
    return jobs, run_all(folder, jobs)


def test_a_blueprint_gives_the_cpus_logits_and_refuses_an_unknown_id(built_models):
    [(model, runs, _)], [report] = built_models
    assert support.relative_l2(report["outputs"][0][0], support.run_model(model, runs[0])[0]) < 1e-5
    [failure] = report["failures"]
    assert failure["code"] == "invalid-argument"
    assert "must be from 0 to 258, not -1" in failure["message"]


def test_checkpoints_give_the_references_outputs(tmp_path):
    names = ["resnet", "resnet-basic", "vit", "detr", "wav2vec2"]
    expected = [vision_checkpoints.write(tmp_path / name, name) for name in names]
    ports = ["input_values" if name == "wav2vec2" else "pixel_values" for name in names]
    jobs = [
        (tmp_path / name, [{port: vision_checkpoints.input_for(name)}], {})
        for name, port in zip(names, ports, strict=True)
    ]
    for report, outputs in zip(run_all(tmp_path, jobs), expected, strict=True):
        assert report["failures"] == []
        for actual, wanted in zip(report["outputs"][0], outputs, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=1e-4)


def test_a_bert_checkpoint_and_packed_files_give_the_cpus_outputs(tmp_path):
    ids = {"input_ids": np.int64([[5, 60, 7]]), "attention_mask": np.int64([[1, 1, 0]])}
    ids["token_type_ids"] = np.int64([[0, 1, 1]])
    jobs = [(tiny_encoders.write_bert(tmp_path / "bert"), [ids], {})]
    for name in ("cnn-bf16", "cnn-f16", "cnn-calibrated", "cnn-pruned-int4"):
        path = support.ROOT / "tests/fixtures/lef" / f"{name}.lef"
        jobs.append((path, [{"x": np.load(path.with_suffix(".npz"))["in.x"]}], {}))
    for report, (model, [inputs], _) in zip(run_all(tmp_path, jobs), jobs, strict=True):
        assert report["failures"] == []
        expected = support.run_model(model, inputs, "--device", "reference")
        for actual, wanted in zip(report["outputs"][0], expected, strict=True):
            assert support.relative_l2(actual, wanted) < 1e-5


def test_the_cases_reach_every_operator_on_both_sides(cases, built_models, host):
    reports = [report for _, report in cases.values()] + built_models[1]
    for side in ("lowered", "doubled"):
        assert set(host[side]) == {name for report in reports for name in report[side]}


def test_fixed_sizes_build_at_load_and_four_sets_of_varying_ones_are_kept(tmp_path):
    fixed, varying = run_all(
        tmp_path, [job_of(negation(2), (1, 1)), job_of(negation("n"), (1, 2, 3, 4, 1, 5, 1, 2))]
    )
    assert fixed["calls"] == ["build", "loaded", "run", "run", "release"]
    evicting = ["build", "release", "run"]
    assert varying["calls"] == [
        *("check", "loaded", *["build", "run"] * 4),
        *("run", *evicting, "run", *evicting, *["release"] * 4),
    ]


def loop(c):
    body = onnx.parser.parse_graph(
        "step (int64 i, bool more, float[2] a) => (bool again, float[2] b)"
        "{ again = Identity(more) b = Neg(a) }"
    )
    return [c("Loop", c.given(3), np.array(True), c.input(2), body=body)]


def test_what_webnn_cannot_take_is_refused_at_load(tmp_path):
    def image(op, *operands, **attributes):
        return lambda c: [c(op, c.input("n", 1, 4, 4), *operands, **attributes)]

    conv = image("Conv", np.ones((1, 1, 2, 2), np.float32))
    faults = {
        "NonZero: the sizes of its result depend on data": job_of(image("NonZero")),
        "Atan: it lacks this operator": job_of(image("Atan")),
        "Loop: it lacks this operator": job_of(loop),
        "it lacks this operator": job_of(image("RandomNormalLike")),
        "it has no sequences": job_of(
            lambda c: [c("SequenceAt", c("SplitToSequence", c.input("n", 2)), c.given(0))]
        ),
        "Neg: it lacks the type float64": job_of(lambda c: [c("Neg", c.input("n", dtype=float))]),
        "Cast: it lacks the type bfloat16": job_of(
            lambda c: [c("Cast", c("Cast", c.input("n"), to=16), to=1)]
        ),
        "Pad: it lacks the mode wrap": job_of(image("Pad", np.int64([1] * 8), mode="wrap")),
        "Resize: it lacks the mode cubic": job_of(
            image("Resize", None, np.float32([1, 1, 2, 2]), mode="cubic")
        ),
        "MaxPool: it has no windows over three axes": job_of(
            lambda c: [c("MaxPool", c.input("n", 1, 2, 2, 2), kernel_shape=[2] * 3)]
        ),
        "MatMul: this browser has no matmul of int32": job_of(
            lambda c: [c("MatMul", *[c.input("n", "n", dtype=np.int32)] * 2)]
        ),
        "Conv: this browser has no conv2d of float32": job_of(conv, lacksOperators=["conv2d"]),
        "ArgMax: this browser has no outputs of int64": job_of(
            image("ArgMax"), lacksTypes=["int64"]
        ),
        "Neg: the rank must be 6 at most": job_of(negation(*[2] * 7)),
        "WebNN could not build the graph: no memory": job_of(negation(2), failsBuild="no memory"),
    }
    for message, report in zip(faults, run_all(tmp_path, faults.values()), strict=True):
        assert "loaded" not in report["calls"], message
        [failure] = report["failures"]
        assert failure["code"] == "hardware"
        assert message in re.sub(r" '[^']*'", "", failure["message"])


def test_an_index_out_of_range_is_an_error_and_the_next_run_is_sound(tmp_path):
    case = Case()
    table = case.weights(4, 2)
    model = case.model([case("Gather", table, case.input(2, dtype=np.int64))])
    runs = [{"x0": np.int64(pair)} for pair in ([0, 4], [-5, 0], [2**40, 0], [-4, 3])]
    [report] = run_all(tmp_path, [(model, runs, {})])
    assert [failure["code"] for failure in report["failures"]] == ["invalid-argument"] * 3
    assert report["failures"][0]["message"].endswith("an index must be from -4 to 3, not 4")
    np.testing.assert_array_equal(report["outputs"][3][0], table[[0, 3]])


def test_a_context_that_is_lost_in_a_run_fails_that_run_and_all_later(tmp_path):
    [report] = run_all(tmp_path, [job_of(negation("n"), (1, 1, 1, 2), losesContextAtDispatch=2)])
    assert [len(outputs) for outputs in report["outputs"]] == [1, 0, 0, 0]
    for failure in report["failures"]:
        assert failure["code"] == "hardware"
        assert failure["message"].endswith("WebNN's context is lost: the device was removed")


def test_state_is_refused(host):
    assert host["state"].endswith("linnet.CachedAttention: it keeps no state between runs")


def test_the_host_says_why_it_cannot_open(host):
    assert host["absent"] == "hardware: there is no WebNN here"
    assert host["refused"] == "hardware: WebNN gives no context: not on this platform"
    assert host["old"].startswith("hardware: this browser's WebNN is too old")
    assert host["description"] == "WebNN, on the CPU"


def test_runs_may_overlap_and_a_loss_ends_a_build(host):
    assert host["overlapping"] == [[-1, -2], [-3, -4]]
    assert host["lost"] == ["hardware: WebNN's context is lost: unplugged"] * 2
    assert host["left"] == 0


def test_the_double_refuses_what_the_specification_does(host):
    assert host["wronglyAllowed"] == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "exporter", "size"),
    [
        ("resnet18", "torchscript", (1,)),
        ("mobilenetv2-trained", "dynamo", (1,)),
        ("minilm", "torchscript", (2, 19)),
        ("minilm", "dynamo", (2, 19)),
        ("llama-15m", "dynamo", (1, 9)),
    ],
)
def test_real_networks(name, exporter, size, tmp_path):
    model, inputs = networks.model_path(name, exporter), networks.make_inputs(name, *size)
    [report] = run_all(tmp_path, [(model, [inputs], {})])
    assert report["failures"] == []
    expected = support.reference_session(model).run(None, inputs)
    for ours, theirs in zip(report["outputs"][0], expected, strict=True):
        assert support.relative_l2(ours, theirs) < 1e-4


@pytest.mark.full
@pytest.mark.parametrize("form", ["f32", "int8"])
def test_efficientdet_lite0_gives_the_reference_outputs(form, tmp_path):
    model, inputs = efficientdet_job(form)
    # The integer kernels round some codes the other way, which a deep network magnifies.
    expected = support.run_model(model, inputs, "--device", "reference")
    [report] = run_all(tmp_path, [(model, [inputs], {})])
    assert report["failures"] == []
    for ours, native in zip(report["outputs"][0], expected, strict=True):
        assert support.relative_l2(ours, native) < 1e-5
