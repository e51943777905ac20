"""Checks that each folder includes only the layers below it, and that only one knows the system."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

# What each layer may include, besides itself and whatever those may include. "*" stands for one
# folder: such siblings are separate layers, which may not include one another.
MAY_INCLUDE: dict[str, list[str]] = {
    "src/base": [],
    "src/ir": ["src/base"],
    "src/ops": ["src/ir"],
    "src/formats": ["src/ops"],
    "src/models": ["src/formats"],
    "src/passes": ["src/ops"],
    "src/runtime": ["src/ir"],
    "src/kernels": ["src/base"],
    "src/backends/*": ["src/runtime", "src/ops", "src/kernels"],
    "hardware/simulator": ["src/backends/*"],  # for the bus of the NPU's driver
    "src/engine": ["src/models", "src/passes", "src/backends/*"],
    "src/hub": ["src/kernels"],
    "src/text": ["src/base"],
    "src/image": ["src/kernels"],
    "src/audio": ["src/image"],  # for plots
    # The first row that matches counts.
    "src/tasks/common": ["src/engine", "src/hub", "src/text", "src/audio"],
    "src/tasks/npu": ["src/tasks/packing"],
    "src/tasks/packing": ["src/tasks/*"],
    "src/tasks/*": ["src/tasks/common"],
    "include/linnet": [],
    "src/api": ["include/linnet", "src/tasks/npu"],
    "examples": ["include/linnet"],
    "bindings/*": ["include/linnet"],
    # The ahead-of-time compiler. Its runtime is C, which goes into programs without the engine.
    "compiler/runtime": [],
    "compiler/link": ["src/base"],
    "compiler/graph": ["src/engine"],
    "compiler/common": ["src/base"],
    "compiler/dialect": ["compiler/common", "src/ops"],
    "compiler/linalg": ["compiler/dialect"],
    "compiler/translate": ["compiler/linalg", "compiler/graph"],
    "compiler/nests": ["compiler/common"],
    "compiler/tiles": ["compiler/nests"],
    "compiler/native": ["compiler/tiles", "compiler/runtime"],
    "compiler/driver": ["compiler/translate", "compiler/native", "compiler/link"],
    "compiler/tools": ["compiler/driver"],
    "apps/espeak": [],  # it links GPL code, so it shares nothing with the rest
    "apps/server": ["src/tasks/*"],
    "apps/cli": ["apps/server", "src/tasks/npu"],
}

# It declares what others' code implements, and nothing of the C API, so any layer may include it.
PLUGIN_HEADER = "linnet/plugin.h"

OS_FOLDER = "src/base/os/"
# Linux's drivers, which no other system builds.
OS_DRIVERS = (
    "src/audio/alsa.cpp",
    "src/audio/pulse.cpp",
    "src/backends/npu/driver/npu_board.c",
    "src/backends/npu/driver/program/",
)
# What a build for Linux leaves out, and so clang-tidy cannot check.
NOT_FOR_LINUX = tuple(
    OS_FOLDER + name for name in ("apple/", "web/", "windows/", "posix/alarm.cpp")
)

# Every other header with a suffix counts as the system's, so that none is missed.
_PORTABLE_HEADER = re.compile(
    r"""
    \w+  # the standard library of C++
    | (errno|limits|math|stdarg|stdbool|stddef|stdint|stdio|stdlib|string|time)\.h  # and of C
    | (\w*intrin|arm_neon|wasm_simd128|cpuid|cxxabi|sanitizer/\w+)\.h  # the compiler's
    | (curl|fast_float|fmt|hwy|nlohmann|openssl|protozero|webp)/.*
    | (jerror|jpeglib|libdeflate|mpg123|pcre2|png|simdjson|sndfile|soxr|utf8proc|xxhash)\.h
    | (zdict|zstd)\.h | pugixml\.hpp
    """,
    re.VERBOSE,
)
_OS_WORD = re.compile(
    r"""
    \b(__(linux|unix|APPLE|MACH|ANDROID|BIONIC|GLIBC|EMSCRIPTEN|MINGW|CYGWIN|FreeBSD)(_\w*|\d+__)?
       | _WIN(32|64) | TARGET_OS_\w+)\b
    | "/(proc|sys)/
    | <csignal>
    """,
    re.VERBOSE,
)

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)[">]', re.MULTILINE)


def includes(text: str) -> Iterator[tuple[int, str, bool]]:
    """The line number, the name and whether it is in quotes, for each #include."""
    for match in _INCLUDE.finditer(text):
        yield text.count("\n", 0, match.start()) + 1, match[2], match[1] == '"'


def _layer_of(path: str) -> tuple[str, str] | None:
    """The row of MAY_INCLUDE for a file, and the folder that the row stands for."""
    parts = PurePosixPath(path).parent.parts
    for row in MAY_INCLUDE:
        folder = "/".join(parts[: row.count("/") + 1])
        if folder.count("/") == row.count("/") and PurePosixPath(folder).match(row):
            return row, folder
    return None


def _rows_below(row: str) -> set[str]:
    return {below for direct in MAY_INCLUDE[row] for below in {direct} | _rows_below(direct)}


def _system_violations(path: str, text: str) -> list[str]:
    if not path.startswith("src/") or path.startswith(OS_DRIVERS):
        return []
    # The folder's own headers are for everyone, so they show nothing of the system but its name.
    is_interface = f"{PurePosixPath(path).parent}/" == OS_FOLDER and path.endswith(".h")
    if path.startswith(OS_FOLDER) and not is_interface:
        return []
    found = [
        (line, name)
        for line, name, quoted in includes(text)
        if (re.match(r"base/os/\w+/", name) if quoted else not _PORTABLE_HEADER.fullmatch(name))
    ]
    if path != OS_FOLDER + "system.h":
        found += [(text.count("\n", 0, m.start()) + 1, m[0]) for m in _OS_WORD.finditer(text)]
    return [
        f"{path}:{line}: {name} is specific to a system, and belongs in a folder of {OS_FOLDER}"
        for line, name in found
    ]


def violations(path: str, text: str) -> list[str]:
    """One message for each forbidden #include or macro in a C or C++ file, named from the root."""
    if path.startswith("tests/"):
        return []
    layer = _layer_of(path)
    if layer is None:
        return [f"{path}: is in no layer; add its folder to scripts/layering.py"]
    row, folder = layer
    messages = _system_violations(path, text)
    for line, name, quoted in includes(text):
        if quoted and ".." in PurePosixPath(name).parts:
            messages.append(f'{path}:{line}: name "{name}" from src/, without ".."')
            continue
        if name == PLUGIN_HEADER:
            continue
        layers = (_layer_of(base + name) for base in ("src/", "include/", "apps/", ""))
        target = next(filter(None, layers), None)
        if target and target[1] != folder and target[0] not in _rows_below(row):
            messages.append(f"{path}:{line}: {folder} may not include {target[1]} ({name})")
    return messages
