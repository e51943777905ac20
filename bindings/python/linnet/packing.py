"""Making LEF files."""

import math
import os
from dataclasses import dataclass
from typing import Literal, Unpack

from linnet import _native
from linnet._loading import ModelOptions, PathLike, Weights, located, located_or_none


class PackOptions(ModelOptions, total=False):
    """The other flags of `linnet pack`."""

    prune: float
    max_error: float
    max_bytes: int
    compress: bool
    measure: bool
    """If False, the file's error against its source is not measured, which is faster."""
    name: str
    version: str
    author: str
    description: str
    license: str


@dataclass(frozen=True)
class PackReport:
    """The sizes in bytes, and the file's error against its source, if that was measured."""

    source_bytes: int
    bytes: int
    error: float | None


def pack(
    model: PathLike,
    path: PathLike,
    *,
    weights: Weights | Literal["mixed"] | None = None,
    calibrate: PathLike | None = None,
    samples: PathLike | None = None,
    **options: Unpack[PackOptions],
) -> PackReport:
    """Makes one checked, compact file of any model or voice, whole or not at all.

    `calibrate` is a folder of inputs for static int8, and `samples` one to measure the error on.
    """
    folders = {"calibrate": located_or_none(calibrate), "samples": located_or_none(samples)}
    settings = {**options, **folders, "weights": weights}
    report = _native.pack(located(model), os.fsencode(path), settings)
    error = None if math.isnan(report["error"]) else report["error"]
    return PackReport(report["source_bytes"], report["bytes"], error)
