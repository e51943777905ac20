"""The examples, and the installed package, which is moved and used from outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

import capi
import sound_server
import support
from speech_support import read_wav

EXAMPLES = support.ROOT / "examples"
BUILT_EXAMPLES = capi.LIBRARY.parent / "examples"
TEXT = "The café opens at nine. Come early."
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
USER_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(App C)
find_package(Linnet 0.1 REQUIRED)
add_executable(app app.c)
target_link_libraries(app PRIVATE Linnet::linnet)
"""


def run(*command, cwd=None, **env):
    inherited = {name: value for name, value in os.environ.items() if name != "LINNET_ESPEAK"}
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=inherited | env,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", capi.LIBRARY.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def library_folder(prefix):
    return next(prefix.rglob("liblinnet.so")).parent


def pkg_config(prefix, *flags):
    folder = str(library_folder(prefix) / "pkgconfig")
    return shlex.split(run("pkg-config", *flags, "linnet", PKG_CONFIG_LIBDIR=folder))


def build_with_pkg_config(prefix, folder):
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{library_folder(prefix)}"]
    run("gcc", "-std=c99", *STRICT, "app.c", "-o", "app", *flags, cwd=folder)


def build_with_cmake(prefix, folder):
    (folder / "CMakeLists.txt").write_text(USER_PROJECT)
    flags = " ".join(["-std=c99", *STRICT])
    run(
        "cmake",
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_C_FLAGS={flags}",
        ".",
        cwd=folder,
    )
    run("cmake", "--build", folder)


@pytest.fixture
def softmax(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17]>
        g (float[1, n] x) => (float[1, n] y) { y = Softmax(x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "softmax.onnx")
    return tmp_path / "softmax.onnx"


@pytest.fixture(scope="module")
def voice():
    return support.voice_path(support.DEFAULT_VOICE)


@pytest.fixture(scope="module")
def spoken(prefix, voice, tmp_path_factory):
    """What the installed command says."""
    path = tmp_path_factory.mktemp("spoken") / "command.wav"
    run(prefix / "bin" / "linnet", "speak", "--voice", voice, "-o", path, TEXT)
    samples, _ = read_wav(path)
    assert len(samples) > 22050
    assert np.abs(samples).max() > 3000
    return samples


def assert_same_sound(actual, expected):
    np.testing.assert_allclose(np.float64(actual), expected, atol=1e-4 * 32768, rtol=0)


@pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config])
def test_a_c_program_speaks(prefix, voice, spoken, tmp_path, build):
    shutil.copy(EXAMPLES / "c" / "speak.c", tmp_path / "app.c")
    build(prefix, tmp_path)
    run("./app", voice, TEXT, "app.wav", cwd=tmp_path)
    assert_same_sound(read_wav(tmp_path / "app.wav")[0], spoken)


def test_the_library_finds_its_helper_from_another_program_and_folder(prefix, voice, tmp_path):
    (tmp_path / "link.so").symlink_to(library_folder(prefix) / "liblinnet.so")
    code = """
import ctypes, os, sys
linnet = ctypes.CDLL("./link.so")
os.chdir("/")
engine, sound = ctypes.c_void_p(), ctypes.c_void_p()
assert linnet.linnet_engine_load(os.fsencode(sys.argv[1]), None, ctypes.byref(engine)) == 0
print(linnet.linnet_engine_synthesize(engine, b"Hello.", None, ctypes.byref(sound)))
"""
    assert int(run(sys.executable, "-c", code, voice, cwd=tmp_path)) == capi.OK


def test_the_helper_inherits_no_descriptor_or_process_group(prefix, voice, tmp_path):
    helper = next(prefix.rglob("linnet-espeak"))
    spy = tmp_path / "spy"
    spy.write_text(f"""#!{sys.executable}
import os, sys
assert not os.path.exists("/proc/self/fd/9") and os.getpgrp() == os.getpid()
os.execv({str(helper)!r}, sys.argv)
""")
    spy.chmod(0o755)
    speak = 'exec "$0" speak --voice "$1" -o a.wav Hello. 9</dev/null'
    run("sh", "-c", speak, prefix / "bin" / "linnet", voice, cwd=tmp_path, LINNET_ESPEAK=str(spy))
    assert (tmp_path / "a.wav").exists()


def test_the_library_exports_just_what_the_headers_declare(prefix):
    listing = run("nm", "--dynamic", "--defined-only", library_folder(prefix) / "liblinnet.so")
    exported = {line.split()[-1] for line in listing.splitlines()}
    assert exported == set(capi.declarations())
    assert all(name.startswith("linnet_") for name in exported)


def test_the_library_has_a_soname_and_does_not_link_espeak(prefix):
    dynamic = run("readelf", "--dynamic", library_folder(prefix) / "liblinnet.so")
    assert "[liblinnet.so.0]" in dynamic
    assert "espeak" not in dynamic
    assert pkg_config(prefix, "--modversion") == [capi.function("linnet_version_string")().decode()]


@pytest.mark.parametrize("header", sorted(path.name for path in capi.HEADERS.glob("*.h")))
def test_each_header_is_c99_on_its_own(prefix, tmp_path, header):
    text = (prefix / "include" / "linnet" / header).read_text()
    assert header == "linnet.h" or f'"linnet/{header}"' in (capi.HEADERS / "linnet.h").read_text()
    # -Wextra refuses an _INIT macro that has missed a field.
    macros = re.findall(r"#define (\w+_INIT)[\s\\]+\{\s*\\?\s*sizeof\((\w+)\)", text)
    uses = "".join(f"{struct} {macro.lower()} = {macro};\n" for macro, struct in macros)
    (tmp_path / "one.c").write_text(f"#include <linnet/{header}>\n{uses}")
    run(
        "gcc",
        "-std=c99",
        *STRICT,
        "-fsyntax-only",
        *pkg_config(prefix, "--cflags"),
        tmp_path / "one.c",
    )


def test_the_wrapper_is_clean_cpp17(prefix):
    wrapper = prefix / "include" / "linnet" / "linnet.hpp"
    for part in (wrapper.parent / "cpp").iterdir():
        assert f'"linnet/cpp/{part.name}"' in wrapper.read_text()
    run("g++", "-std=c++17", *STRICT, "-fsyntax-only", *pkg_config(prefix, "--cflags"), wrapper)


def test_the_example_of_threads_counts_every_request(softmax):
    report = run(BUILT_EXAMPLES / "share_model_cpp", softmax)
    assert re.search(r"\b20 +user +request", report)


def test_the_example_of_a_model_matches_onnx_runtime(softmax):
    printed = run(BUILT_EXAMPLES / "run_model_c", softmax, 1, 2, 4).split()
    (expected,) = support.reference_session(softmax).run(None, {"x": np.float32([[1, 2, 4]])})
    np.testing.assert_allclose(np.float32([printed]), expected, rtol=1e-5)


def test_the_c_example_streams(voice, spoken, tmp_path):
    pipe = 'printf %s "$2" | "$0" "$1" >samples'
    run("sh", "-c", pipe, BUILT_EXAMPLES / "stream_c", voice, TEXT, cwd=tmp_path)
    assert_same_sound(np.fromfile(tmp_path / "samples", np.int16), spoken)


def test_the_cpp_example_plays_what_follows_an_interruption(voice, spoken):
    with sound_server.SoundServer() as server:
        heard = server.listen()
        pipe = 'printf "Never said /stop %s" "$2" | "$0" "$1"'
        printed = run("sh", "-c", pipe, BUILT_EXAMPLES / "stream_cpp", voice, TEXT, **server.env)
        played = np.float64(heard()) * 32768
    assert printed.startswith("first audio after")
    # The server leaves out zeros, so the samples do not line up, but their energy does.
    assert np.linalg.norm(played) == pytest.approx(np.linalg.norm(np.float64(spoken)), rel=1e-3)


def test_the_systemd_unit_names_the_program_where_it_was_installed(prefix):
    unit = (prefix / "lib/systemd/system/linnet.service").read_text()
    assert f'ExecStart="{prefix.with_name("first")}/bin/linnet" serve ' in unit
