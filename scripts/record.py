"""Adds what is new in the built product to the record of what programs rely on.

It never drops or changes a line. If the product has broken a promise, it writes nothing.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from compatibility import c_api, command_line, python_api
from compatibility.promises import Differences, Promises, compare, parse

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "tests" / "fixtures" / "compatibility"
BINARY = Path(os.environ.get("LINNET_BIN") or ROOT / "build" / "linnet")
LIBRARY = Path(os.environ.get("LINNET_LIBRARY") or ROOT / "build" / "liblinnet.so")

# By the name of each file of the record.
READERS: dict[str, Callable[[], Promises]] = {
    "c.txt": lambda: c_api.read(ROOT / "include", LIBRARY),
    "commands.txt": lambda: command_line.commands(BINARY),
    "python.txt": lambda: python_api.read(ROOT / "bindings" / "python"),
    "routes.txt": lambda: command_line.routes(BINARY),
}


def _differences(file: Path, product: Promises) -> Differences:
    return compare(parse(file.read_text().splitlines()), product)


def _listed(heading: str, lines: list[str]) -> str:
    return "\n  ".join([heading, *lines])


def complaint(file: Path, product: Promises) -> str | None:
    found = _differences(file, product)
    if found.breaks:
        return _listed(f"this breaks programs that rely on {file}:", found.breaks)
    if found.additions:
        command = f"{sys.executable} {Path(__file__).resolve()}"
        return _listed(f"{file.name} lacks these; to record them, run {command}", found.additions)
    return None


def update(products: dict[Path, Promises]) -> None:
    found = {file: _differences(file, product) for file, product in products.items()}
    if breaks := [line for differences in found.values() for line in differences.breaks]:
        raise SystemExit(_listed("nothing was recorded, since this breaks programs:", breaks))
    for file, differences in found.items():
        lines = sorted(file.read_text().splitlines() + differences.additions)
        file.write_text("".join(f"{line}\n" for line in lines))
        print(f"{file.name}: {len(differences.additions)} lines added")


if __name__ == "__main__":
    update({FOLDER / name: read() for name, read in READERS.items()})
