"""The onnx package's backend node tests as files, and how an answer to one is judged."""

import dataclasses
import enum
import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from bench import places

# A tensor, a sequence, or an empty optional.
Value = NDArray[Any] | list["Value"] | None

RANDOM_CAUSE = "the expected values come from NumPy's random stream"

# ONNX's own runner allows bfloat16 two units in the last place, whatever the test says.
BFLOAT16_RTOL = 2**-6


class Verdict(enum.StrEnum):
    PASSED = "passed"
    REFUSED = "refused"
    RANDOM = "random"
    DISPUTED = "disputed"
    WRONG = "wrong"
    CRASHED = "crashed"
    HUNG = "hung"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    detail: str = ""


@dataclass(frozen=True)
class Case:
    """Its folder holds model.onnx, input_N.pb and output_N.pb."""

    name: str
    rtol: float
    atol: float
    operators: list[str]
    is_random: bool

    @property
    def folder(self) -> Path:
        return _cases_folder() / self.name

    def model(self) -> onnx.ModelProto:
        return onnx.load(self.folder / "model.onnx")

    def inputs(self) -> dict[str, Value]:
        return self._values("input", self.model().graph.input)

    def expected(self) -> list[Value]:
        return list(self._values("output", self.model().graph.output).values())

    def _values(self, kind: str, ports: Sequence[onnx.ValueInfoProto]) -> dict[str, Value]:
        return {
            port.name: read_value(self.folder / f"{kind}_{index}.pb", port)
            for index, port in enumerate(ports)
        }


def read_value(path: Path, port: onnx.ValueInfoProto) -> Value:
    """The file does not say which message it holds, so the model's declaration decides."""
    if path.suffix == ".npy":
        array: NDArray[Any] = np.load(path)
        return array
    data = path.read_bytes()
    if port.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if port.type.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def _message(value: Any, port: onnx.ValueInfoProto) -> Any:
    if isinstance(value, onnx.TensorProto):
        return value
    if port.type.HasField("sequence_type"):
        return numpy_helper.from_list(value, port.name)
    if port.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, port.name)
    return numpy_helper.from_array(np.asarray(value), port.name)


def _is_random(graph: onnx.GraphProto, inputs: Sequence[Any]) -> bool:
    given = {port.name: value for port, value in zip(graph.input, inputs, strict=True)}
    for node in graph.node:
        if node.op_type.startswith(("Random", "Bernoulli", "Multinomial")):
            return True
        # Its other inputs are the ratio, and whether it is training.
        settings = [given.get(name) for name in node.input[1:]]
        if node.op_type == "Dropout" and len(settings) == 2 and all(settings):
            return True
    return False


def _write_cases(root: Path) -> None:
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
        tests = load_model_tests(kind="node")
    index = []
    for test in sorted(tests, key=lambda test: test.name):
        assert test.model
        assert test.data_sets
        graph, folder = test.model.graph, root / test.name
        [(inputs, outputs)] = test.data_sets
        folder.mkdir()
        onnx.save(test.model, folder / "model.onnx")
        for kind, values, ports in (
            ("input", inputs, graph.input),
            ("output", outputs, graph.output),
        ):
            for number, (value, port) in enumerate(zip(values, ports, strict=True)):
                data = _message(value, port).SerializeToString()
                (folder / f"{kind}_{number}.pb").write_bytes(data)
        operators = sorted({node.op_type for node in graph.node})
        index.append(Case(test.name, test.rtol, test.atol, operators, _is_random(graph, inputs)))
    (root / "index.json").write_text(json.dumps([dataclasses.asdict(case) for case in index]))


def _cases_folder() -> Path:
    return places.cached_folder(f"node-tests/onnx-{onnx.__version__}", _write_cases)


def all_cases() -> list[Case]:
    return [Case(**entry) for entry in json.loads((_cases_folder() / "index.json").read_text())]


def _describe(value: Value) -> str:
    if value is None:
        return "an empty optional"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    return f"{'string' if value.dtype.kind in 'OU' else value.dtype.name}{list(value.shape)}"


def _element_difference(actual: NDArray[Any], expected: NDArray[Any], case: Case) -> str:
    if "float" in expected.dtype.name:
        rtol = max(case.rtol, BFLOAT16_RTOL) if expected.dtype.name == "bfloat16" else case.rtol
        with np.errstate(all="ignore"):
            actual, expected = actual.astype(np.float64), expected.astype(np.float64)
            same = np.isclose(actual, expected, rtol, case.atol, equal_nan=True)
    else:
        same = np.asarray(actual == expected)
    if same.all():
        return ""
    first = tuple(np.argwhere(~same)[0].tolist())
    return (
        f"{np.count_nonzero(~same)} of {same.size} elements differ; "
        f"{list(first)} is {actual[first]}, not {expected[first]}"
    )


def _difference(actual: Value, expected: Value, case: Case) -> str:
    if _describe(actual) != _describe(expected):
        return f"got {_describe(actual)}, not {_describe(expected)}"
    if isinstance(actual, list) and isinstance(expected, list):
        differences = (_difference(*pair, case) for pair in zip(actual, expected, strict=True))
        return next(filter(None, differences), "")
    if isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray) and not case.is_random:
        return _element_difference(actual, expected, case)
    return ""


def judge(case: Case, outputs: Sequence[Value], expected: Sequence[Value]) -> Outcome:
    """Types, shapes, integers and strings must be equal, and floats within the test's tolerance."""
    for index, (ours, theirs) in enumerate(zip(outputs, expected, strict=True)):
        if difference := _difference(ours, theirs, case):
            return Outcome(Verdict.WRONG, f"output {index}: {difference}")
    return Outcome(Verdict.RANDOM, RANDOM_CAUSE) if case.is_random else Outcome(Verdict.PASSED)
