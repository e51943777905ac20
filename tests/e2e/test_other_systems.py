"""Builds src/base for other systems, and runs its tests where that can be."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import LINNET

pytestmark = pytest.mark.full

PROJECT = Path(__file__).parent / "other_systems"
LIBRARY_HEADERS = ["fast_float", "fmt", "gtest", "nlohmann", "utf8proc.h"]
MINGW = [
    "-DCMAKE_SYSTEM_NAME=Windows",
    "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc-posix",
    "-DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix",
    "-DCMAKE_EXE_LINKER_FLAGS=-static",
]


def run(*command, **options):
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=1200, check=False, **options
    )
    assert result.returncode == 0, (result.stdout + result.stderr)[-8000:]
    return result.stdout


def zig(folder, system, target):
    """CMake's settings to compile only: to link, Zig would spend minutes on its own libraries."""
    settings = [f"-DCMAKE_SYSTEM_NAME={system}", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    tools = {
        "C_COMPILER": f"cc -c -target {target}",
        "CXX_COMPILER": f"c++ -c -target {target}",
        "AR": "ar",
        "RANLIB": "ranlib",
    }
    for variable, words in tools.items():
        script = folder / variable.lower()
        script.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m ziglang {words} "$@"\n')
        script.chmod(0o755)
        settings.append(f"-DCMAKE_{variable}={script}")
    return settings


def build(folder, settings, *targets):
    (folder / "headers").mkdir()
    for name in LIBRARY_HEADERS:
        (folder / "headers" / name).symlink_to(Path("/usr/include") / name)
    output = folder / "build"
    run("cmake", "-GNinja", "-S", PROJECT, "-B", output, f"-DHEADERS={folder}/headers", *settings)
    run("cmake", "--build", output, "--target", *targets, "--", "-k0")
    return output


def assert_all_passed(report):
    assert re.search(r"\[  PASSED  \] [1-9]\d+ tests", report), report


def test_compiles_for_macos(tmp_path):
    settings = [*zig(tmp_path, "Darwin", "aarch64-macos.13.0"), "-DCMAKE_INSTALL_NAME_TOOL=false"]
    objects = list(build(tmp_path, settings, "linnet_base").glob("base/**/os/*/*.o"))
    assert {file.parent.name for file in objects} == {"posix", "apple"}
    assert all(file.read_bytes().startswith(bytes.fromhex("cffaedfe")) for file in objects)


def test_passes_under_wine(tmp_path):
    output = build(tmp_path, MINGW, "os_test", "child_program")
    wine = {
        **os.environ,
        "WINEPREFIX": str(tmp_path / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",  # or it offers to download them
    }
    try:
        assert_all_passed(run("wine", output / "os_test.exe", env=wine))
    finally:
        subprocess.run(["wineserver", "--kill"], env=wine, check=False)


def test_a_dll_exports_what_the_linux_library_does(tmp_path):
    symbols = run("nm", "--dynamic", "--defined-only", Path(LINNET).parent / "liblinnet.so")
    names = set(re.findall(r" T (\w+)", symbols))
    assert "linnet_version" in names
    source = tmp_path / "api.c"
    source.write_text("".join(f"void {name}(void) {{}}\n" for name in [*names, "internal"]))
    settings = [*MINGW, f"-DAPI={source}"]
    tables = run("objdump", "-p", build(tmp_path, settings, "api") / "libapi.dll")
    exported = tables.partition("[Ordinal/Name Pointer] Table")[2].partition("\n\n")[0]
    assert set(re.findall(r"(\w+)$", exported, re.MULTILINE)) == names


def test_androids_branches_pass_on_this_c_library(tmp_path):
    (tmp_path / "android").mkdir()
    (tmp_path / "android/api-level.h").write_text("#define __ANDROID_API__ 27\n")  # for GoogleTest
    flags = f"-DCMAKE_CXX_FLAGS=-D__ANDROID__ -I{tmp_path}"
    output = build(tmp_path, [flags], "os_test", "child_program")
    assert_all_passed(run(output / "os_test", env=os.environ | {"TMPDIR": str(tmp_path)}))
