"""Cuts a dataset into numbered parts, and deals them out to actors.

Ray Data's own batches depend on timing and have no numbers, so a rerun could not tell which are
done. Here a part is always the same rows. Those stay in Ray's store, and never pass the driver.
"""

import math
import os
from collections.abc import Iterator
from typing import Any, Literal, TypedDict

import ray
from ray.data import Dataset

from linnet._loading import PathLike
from linnet.errors import Error, FileError, InvalidArgumentError
from linnet.ray.parts import Parts
from linnet.ray.worker import Part, Task, Worker

# How often one part may lose its actor before the job fails.
_MOST_RETRIES = 5


class JobOptions(TypedDict, total=False):
    """How the work is shared out."""

    actors: int
    """By default, as many as the cluster's CPUs allow."""
    threads: int
    """For each actor; by default 1."""
    gpus: float
    """For each actor, which then needs a "device" in `model_options`."""
    rows_per_file: int
    """The most work that a failure costs. A rerun must keep it."""
    on_error: Literal["raise", "record"]
    """With "record", a bad row gets nulls, and its cause in the column `error`."""


def _materialized(dataset: Dataset) -> Dataset:
    options = dataset.context.execution_options
    earlier, options.preserve_order = options.preserve_order, True
    try:
        return dataset.materialize()
    finally:
        options.preserve_order = earlier


def _cut(dataset: Dataset, size: int) -> Iterator[Part]:
    blocks = dataset.to_arrow_refs()
    bundles = dataset.iter_internal_ref_bundles()
    counts = [facts.num_rows for bundle in bundles for facts in bundle.metadata]
    part, filled = Part(0, 0, []), 0
    for block, count in zip(blocks, counts, strict=True):
        start = 0
        while start < count:
            length = min(count - start, size - filled)
            part.slices.append((block, start, length))
            start, filled = start + length, filled + length
            if filled == size:
                yield part
                part, filled = Part(part.index + 1, part.first_row + size, []), 0
    if filled:
        yield part


def _check_columns(dataset: Dataset, task: Task, records_errors: bool) -> None:
    present = dataset.columns() or []
    if task.column not in present:
        raise InvalidArgumentError(f"the dataset has no column '{task.column}', only {present}")
    for name in ["row", *task.columns, *["error"] * records_errors]:
        if name in present:
            raise InvalidArgumentError(f"the dataset has a column '{name}'; rename or drop it")


def _deal(parts: list[Part], actors: list[Any]) -> None:
    """An actor gets work once it has started, so one that finds no room holds nothing up."""
    waiting = parts[::-1]
    starting = {actor.start.remote(): actor for actor in actors}
    running: dict[Any, Any] = {}
    while waiting or running:
        [finished], _ = ray.wait([*running, *(starting if waiting else ())], num_returns=1)
        try:
            ray.get(finished)
        except ray.exceptions.RayTaskError as error:
            raise (error.cause if isinstance(error.cause, Error) else error) from None
        actor = running.pop(finished, None) or starting.pop(finished)
        if waiting:
            running[actor.run.remote(waiting.pop())] = actor


def _room_for_actors(threads: int, gpus: float) -> int:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return sum(
        int(min(node.get("CPU", 0) / threads, node.get("GPU", 0) / gpus if gpus else math.inf))
        for node in nodes
    )


def run_job(
    dataset: Dataset,
    output: PathLike,
    task: Task,
    *,
    actors: int | None = None,
    threads: int = 1,
    gpus: float = 0,
    rows_per_file: int | None = None,
    on_error: Literal["raise", "record"] = "raise",
) -> Dataset:
    for name, count in {
        "actors": actors,
        "threads": threads,
        "rows_per_file": rows_per_file,
    }.items():
        if count is not None and count < 1:
            raise InvalidArgumentError(f"'{name}' must be at least 1, not {count}")
    if on_error not in ("raise", "record"):
        raise InvalidArgumentError(f"'on_error' must be 'raise' or 'record', not {on_error!r}")
    folder = Parts(os.fspath(output))
    dataset = _materialized(dataset)
    parts = list(_cut(dataset, rows_per_file or task.rows_per_file))
    if max(folder.indices(), default=-1) >= len(parts):
        raise folder.mismatch()
    if not parts:
        return dataset
    _check_columns(dataset, task, on_error == "record")

    # A number that was asked for may be more than there is room for, as a cluster can grow.
    count = min(actors or _room_for_actors(threads, gpus), len(parts))
    if count == 0:
        raise InvalidArgumentError(f"the cluster has no room for {threads} CPUs and {gpus} GPUs")
    kind = ray.remote(Worker).options(
        num_cpus=threads, num_gpus=gpus, max_restarts=-1, max_task_retries=_MOST_RETRIES
    )
    workers = [kind.remote(task, folder, threads, on_error == "record") for _ in range(count)]
    try:
        _deal(parts, workers)
    finally:
        for worker in workers:
            ray.kill(worker)
    if missing := set(range(len(parts))) - folder.indices():
        raise FileError(f"{folder.path(min(missing))} is missing; all nodes must share that folder")
    folder.remove_unfinished()

    # Ray's own reader of Parquet files promises no order.
    indices = ray.data.range(len(parts), override_num_blocks=len(parts))
    results = indices.map_batches(lambda batch: folder.read(batch["id"]), batch_size=None)
    results.context.execution_options.preserve_order = True
    return results
