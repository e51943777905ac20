"""`linnet ops`, and the page of the docs that it writes."""

import onnx.defs
import pytest

from support import ROOT, linnet, linnet_json

EVERY_CLASS = ["order", "representation", "summary_state", "rescaling", "rematerialization"]


def test_softmax_has_the_designed_profile():
    profile = linnet_json("ops", "Softmax")
    assert profile["computation_structures"] == [
        "reduction",
        "rescaled_streaming",
        "summary_state",
        "weighted_aggregation",
    ]
    assert profile["preservation_classes"] == EVERY_CLASS
    assert profile["access"] == [["same", "same", "same", "whole"]]
    assert profile["pipeline"] == ["max", "shifted exp", "sum", "normalize"]
    assert profile["attributes"] == [{"name": "axis", "input": None}]

    text = linnet("ops", "Softmax").stdout
    for key in "computation_structures", "preservation_classes", "possible_primitives", "pipeline":
        assert key in text
        assert ", ".join(profile[key]) in text
    assert "[same, same, same, whole]" in text


def test_a_convolution_reads_a_window_and_hides_its_internal_attributes():
    profile = linnet_json("ops", "Conv")
    window = "window(3, stride 1)"
    assert profile["access"][0] == ["same", "whole", window, window]
    names = {attribute["name"] for attribute in profile["attributes"]}
    assert names == set(onnx.defs.get_schema("Conv").attributes)


@pytest.mark.parametrize(
    ("name", "reference", "cpu"),
    [
        ("MatMul", "loop", "kernel"),
        ("Gemm", "expansion", "kernel"),
        ("Sum", "expansion", "kernel"),
        ("NonZero", "loop", "loop"),
        ("Reshape", "no work", "no work"),
    ],
)
def test_how_each_backend_runs_it(name, reference, cpu):
    profile = linnet_json("ops", name)
    assert (profile["reference"], profile["cpu"]) == (reference, cpu)


def test_the_list_has_what_files_may_use():
    profiles = linnet_json("ops")
    names = [profile["name"] for profile in profiles]
    assert [line.split()[0] for line in linnet("ops").stdout.splitlines()[1:]] == names
    assert {"Add", "Conv", "Slice"} <= set(names)
    assert "StridedSlice" not in names
    assert linnet_json("ops", "StridedSlice")["internal"]
    assert [profile["name"] for profile in profiles if not profile["summary"]] == []


def test_case_does_not_matter():
    assert linnet_json("ops", "layernormalization")["name"] == "LayerNormalization"


@pytest.mark.parametrize(("name", "hint"), [("Sofmax", "Softmax"), ("zzzzzzzz", "linnet ops")])
def test_an_unknown_name(name, hint):
    result = linnet("ops", name, status=1)
    assert result.stdout == ""
    assert f"there is no operator '{name}'" in result.stderr
    assert hint in result.stderr


@pytest.mark.parametrize("isa", [None, "scalar"])
def test_the_operator_table_is_current(isa):
    page = linnet("ops", "--markdown", env={"LINNET_ISA": isa}).stdout
    mend = "run: ./dev run ops --markdown > docs/operators.md"
    assert (ROOT / "docs" / "operators.md").read_text() == page, mend
