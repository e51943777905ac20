"""What an actor does."""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import ray

from linnet.errors import Error, FileError, InvalidArgumentError
from linnet.ray.parts import Parts

# These say where and how fast a model runs, which may change between two runs of a job.
_NOT_IN_FINGERPRINT = {"cache", "device", "fallback", "max_weight_bytes", "threads"}
_FAULTS_OF_A_ROW = (InvalidArgumentError, FileError, TypeError, UnicodeError)


@dataclass(frozen=True)
class Task:
    """`work(kind(name, **loading), values)` gives a tuple of the new `columns` for each value."""

    kind: Callable[..., Any]
    name: str | None
    loading: dict[str, Any]
    work: functools.partial[list[Any]]
    column: str
    columns: dict[str, pa.DataType]
    rows_per_file: int


@dataclass(frozen=True)
class Part:
    """Its rows are slices of Ray's blocks: a reference, a start and a length."""

    index: int
    first_row: int
    slices: list[tuple[Any, int, int]]


def _canonical(value: Any) -> Any:
    return sorted(value.items()) if isinstance(value, dict) else value


class Worker:
    """Loads its model when it first meets a part that is missing."""

    def __init__(self, task: Task, parts: Parts, threads: int, records_errors: bool) -> None:
        self._task, self._parts = task, parts
        self._threads, self._records_errors = threads, records_errors

    @functools.cached_property
    def _model(self) -> Any:
        return self._task.kind(self._task.name, **{"threads": self._threads, **self._task.loading})

    def start(self) -> None:
        """Returns once Ray has found the actor a place."""

    def run(self, part: Part) -> None:
        """Doing it twice does no harm, so Ray may try again when an actor dies."""
        blocks = [ray.get(block).slice(start, length) for block, start, length in part.slices]
        table = pa.concat_tables(blocks, promote_options="permissive")
        fingerprint = self._fingerprint(part, table)
        if self._parts.has(part.index, fingerprint):
            return
        results, errors = self._compute(part, table[self._task.column].to_pylist())
        rows = pa.array(range(part.first_row, part.first_row + len(table)), pa.int64())
        table = table.add_column(0, "row", rows)
        for position, (name, kind) in enumerate(self._task.columns.items()):
            values = [result and result[position] for result in results]
            table = table.append_column(name, pa.array(values, kind))
        if self._records_errors:
            table = table.append_column("error", pa.array(errors, pa.string()))
        self._parts.write(part.index, fingerprint, table)

    def _fingerprint(self, part: Part, table: pa.Table) -> bytes:
        task = self._task
        loading = {key: one for key, one in task.loading.items() if key not in _NOT_IN_FINGERPRINT}
        settings = [task.name, loading, *task.work.args, task.column, list(task.columns)]
        facts = [*map(_canonical, settings), self._records_errors, part.first_row]
        digest = hashlib.sha256(repr([facts, table.column_names]).encode())
        for column in table.columns:
            for value in column.to_pylist():
                plain = value.tolist() if hasattr(value, "tolist") else value
                data = plain if isinstance(plain, bytes) else ascii(plain).encode()
                digest.update(len(data).to_bytes(8) + data)
        return digest.hexdigest().encode()

    def _compute(self, part: Part, values: list[Any]) -> tuple[list[Any], list[str | None]]:
        work = functools.partial(self._task.work, self._model)
        try:
            return work(values), [None] * len(values)
        except _FAULTS_OF_A_ROW:
            pass  # one at a time then, to tell which
        results: list[Any] = []
        errors: list[str | None] = []
        for row, value in enumerate(values, part.first_row):
            try:
                results += work([value])
                errors.append(None)
            except _FAULTS_OF_A_ROW as error:
                if not self._records_errors:
                    kind = type(error) if isinstance(error, Error) else InvalidArgumentError
                    raise kind(f"row {row}: {error}") from None
                results.append(None)
                errors.append(str(error))
        return results, errors
