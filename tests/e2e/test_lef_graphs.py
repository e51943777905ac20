"""ONNX's node tests after a round trip through a LEF file, and then with their graphs spoilt."""

import collections
import itertools
import os
import random
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest

import lef_mutants
import support
from bench import node_runners
from lef_reader import Lef
from test_conformance import CASES, NOT_PASSED, excuse

# Operators that hold tables of their own.
WITHOUT_STORED_FORM = re.compile(
    "LabelEncoder|RegexFullMatch|StringNormalizer|TfIdf.*|TreeEnsemble"
)

# A spoilt graph may well ask for terabytes, or loop for ever, as an ONNX one may.
LIMITED = ["prlimit", f"--as={1 << 30}", "--cpu=1:2", "--core=0"]


def in_parallel(work, items):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, items))


def pack(model, output):
    support.linnet("pack", model, "-o", output, "--no-measure")
    return Lef(output)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("packed")


@pytest.fixture(scope="module")
def packed(folder):
    files = in_parallel(lambda name: pack(CASES[name].folder / "model.onnx", folder / name), CASES)
    return dict(zip(CASES, files, strict=True))


def test_every_node_test_passes_as_before(packed, folder):
    outcomes = in_parallel(
        lambda name: node_runners.run_linnet(CASES[name], "cpu", folder / name), packed
    )
    assert [
        f"{name}: {outcome.verdict}: {outcome.detail}"
        for name, outcome in zip(packed, outcomes, strict=True)
        if outcome.verdict not in ("passed", NOT_PASSED.get(excuse(name)))
    ] == []


def test_only_graphs_that_must_keep_onnxs_form(packed):
    """An expansion that makes an operator or an attribute which the format lacks shows here."""
    kept = [CASES[name] for name, file in packed.items() if file.graph() is None]
    assert 0 < len(kept) < len(packed) / 10
    for case in kept:
        if not any(map(WITHOUT_STORED_FORM.fullmatch, case.operators)):
            result = support.linnet("inspect", case.folder / "model.onnx", "--graph", status=1)
            assert "its graph depends on" in result.stderr


def smallest_by_operator(packed):
    """For each operator with more to spoil than one input, the cases that hold little else."""
    cases = collections.defaultdict(list)
    for name, file in packed.items():
        if model := file.graph():
            nodes = [n for graph in lef_mutants.graphs_in(model["graph"]) for n in graph["nodes"]]
            for op in {n["op"] for n in nodes if "attributes" in n or len(n["inputs"]) > 1}:
                cases[op].append((len(nodes), name))
    return {op: [name for _, name in sorted(sized)[:8]] for op, sized in sorted(cases.items())}


@pytest.mark.parametrize("count", [8, pytest.param(200, marks=pytest.mark.full)])
def test_a_senseless_graph_is_an_error_and_never_a_crash(packed, count, tmp_path):
    def spoil(entry):
        op, names = entry
        seeded = random.Random(op)
        files = [packed[name] for name in names]
        if with_weights := lef_mutants.with_constant_inputs(CASES[names[0]]):
            onnx.save(with_weights, tmp_path / f"{op}.onnx")
            files += [pack(tmp_path / f"{op}.onnx", tmp_path / op)] * len(files)
        statuses = []
        for number in range(count):
            path = tmp_path / f"{op}-{number}.lef"
            path.write_bytes(lef_mutants.mutant(seeded.choice(files), seeded))
            command = [*LIMITED, support.LINNET, "verify", path, "--threads=1", "--no-cache"]
            result = subprocess.run(command, capture_output=True, check=False)
            is_stopped = result.returncode == -signal.SIGXCPU
            assert is_stopped or result.returncode in (0, 1), (path, result.stderr)
            assert b"damaged" not in result.stderr
            statuses.append(result.returncode)
        return statuses

    cases = smallest_by_operator(packed)
    statuses = collections.Counter(itertools.chain(*in_parallel(spoil, cases.items())))
    assert len(cases) > 90
    assert min(statuses[0], statuses[1]) > statuses.total() / 10
    assert statuses[-signal.SIGXCPU] < statuses.total() / 100
