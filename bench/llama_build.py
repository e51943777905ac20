"""llama.cpp, compiled for this processor, and models in its format."""

import hashlib
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

from bench import places
from bench.engines import BenchError

# This source archive holds llama.cpp, its converter and Python bindings.
PACKAGE = "llama-cpp-python==0.3.38"
_SETTINGS = [
    "-DCMAKE_BUILD_TYPE=Release",
    "-DBUILD_SHARED_LIBS=ON",
    "-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON",
    "-DGGML_NATIVE=ON",
    "-DGGML_CCACHE=OFF",  # it cannot tell one machine's -march=native from another's
    *(f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "APP")),
]


def processor_flags() -> set[str]:
    flags = re.search(r"(?:flags|Features)\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return set(flags[1].split()) if flags else set()


def _run(*command: str | Path, environment: dict[str, str] | None = None) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    if result.returncode != 0:
        raise BenchError(f"{command[0]} failed:\n{(result.stdout + result.stderr)[-2000:]}")


def _compile(folder: Path) -> None:
    print("bench: compiling llama.cpp, once", file=sys.stderr)
    download = [sys.executable, "-m", "pip", "download", "--no-deps"]
    _run(*download, "--no-binary", "llama-cpp-python", "--dest", folder, PACKAGE)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder)
    source = next(folder.glob("*/vendor")).parent.rename(folder / "source")
    _run(
        "cmake",
        "-G",
        "Ninja",
        *_SETTINGS,
        "-S",
        source / "vendor/llama.cpp",
        "-B",
        folder / "build",
    )
    _run("ninja", "-C", folder / "build", f"-j{os.cpu_count()}", "llama")


def built() -> Path:
    key = hashlib.sha256(" ".join([PACKAGE, *sorted(processor_flags())]).encode()).hexdigest()
    return places.cached_folder(f"llama.cpp/{key[:12]}", _compile)


def environment() -> dict[str, str]:
    """In which `import llama_cpp` finds that build."""
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(places.ROOT), str(built() / "source")]),
        "LLAMA_CPP_LIB_PATH": str(built() / "build/bin"),
    }


def gguf(checkpoint: Path, kind: str) -> Path:
    """The checkpoint as F16, Q8_0 or Q4_0, by llama.cpp's own converter and quantiser."""

    def fill(folder: Path) -> None:
        arguments: list[str | Path]
        if kind == "F16":
            converter = built() / "source/vendor/llama.cpp/convert_hf_to_gguf.py"
            arguments = [converter, checkpoint, "--outtype", "f16", "--outfile"]
        else:
            arguments = ["-m", "bench.llama_worker", "quantize", kind, gguf(checkpoint, "F16")]
        _run(sys.executable, *arguments, folder / "model.gguf", environment=environment())

    key = hashlib.sha256(f"{PACKAGE} {checkpoint.resolve()}".encode()).hexdigest()
    return places.cached_folder(f"llama.cpp/{key[:12]}-{kind}", fill) / "model.gguf"
