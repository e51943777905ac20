import pytest

import layering


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("src/base/tensor.cpp", "base/tensor.h"),
        ("src/ops/nn/conv.cpp", "base/error.h"),
        ("src/passes/fuse.cpp", "ops/registry.h"),
        ("src/hub/cache.cpp", "kernels/gemm.h"),
        ("src/backends/cpu/conv/direct.cpp", "backends/cpu/plan.h"),
        ("src/backends/cpu/conv.cpp", "kernels/gemm.h"),
        ("src/engine/model.cpp", "backends/reference/backend.h"),
        ("src/tasks/speech/voice.cpp", "hub/cache.h"),
        ("apps/cli/speak.cpp", "tasks/speech/voice.h"),
        ("apps/cli/speak.cpp", "options.h"),
        ("src/api/model.cpp", "linnet/model.h"),
        ("examples/c/speak.c", "linnet/linnet.h"),
        ("src/kernels/gemm.cpp", "hwy/highway.h"),
        ("tests/base/tensor_test.cpp", "engine/model.h"),
    ],
)
def test_allows(path, header):
    assert layering.violations(path, f'#include "{header}"\n') == []


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("src/base/tensor.cpp", "ir/graph.h"),
        ("src/base/tensor.cpp", "src/ir/graph.h"),
        ("src/base/tensor.cpp", "../ir/graph.h"),
        ("src/runtime/session.cpp", "ops/registry.h"),
        ("src/passes/fuse.cpp", "formats/onnx/import.h"),
        ("src/kernels/gemm-inl.h", "ir/graph.h"),
        ("src/hub/cache.cpp", "audio/wav.h"),
        ("src/backends/cpu/conv.cpp", "backends/reference/backend.h"),
        ("src/engine/model.cpp", "tasks/speech/voice.h"),
        ("src/tasks/speech/voice.cpp", "cli/options.h"),
        ("apps/espeak/main.cpp", "base/error.h"),
        ("include/linnet/cpp/base.hpp", "base/error.h"),
        ("examples/c/speak.c", "api/guard.h"),
        ("src/engine/model.cpp", "linnet/model.h"),
    ],
)
def test_refuses_and_names_the_line(path, header):
    [message] = layering.violations(path, f'#include <vector>\n\n#include "{header}"\n')
    assert message.startswith(f"{path}:3: ")
    assert header in message


def test_angle_brackets_are_no_way_round():
    messages = layering.violations("src/base/log.h", "#  include <ir/graph.h>\n")
    assert any("may not include src/ir" in message for message in messages)


@pytest.mark.parametrize("path", ["src/new/file.cpp", "src/backends/shared.h"])
def test_a_file_must_be_in_a_layer(path):
    [message] = layering.violations(path, "")
    assert "no layer" in message


SYSTEM_LINES = [
    "#include <unistd.h>",
    "#include <sys/mman.h>",
    "#include <windows.h>",
    "#include <mach-o/dyld.h>",
    "#include <emscripten.h>",
    "#include <csignal>",
    '#include "base/os/windows/win32.h"',
    "#ifdef __linux__",
    "#if defined(_WIN32)",
    "#ifndef __APPLE__",
    "#if __ANDROID_API__ < 28",
    "#ifdef __EMSCRIPTEN__",
    "#ifdef __MINGW32__",
    "#ifdef __GLIBC__",
    "#if TARGET_OS_IPHONE",
    'std::ifstream maps("/proc/self/maps");',
]


@pytest.mark.parametrize("line", SYSTEM_LINES)
def test_only_the_os_folder_and_the_drivers_know_the_system(line):
    text = f"#include <vector>\n{line}\n"
    for path in ["src/base/buffer.cpp", "src/audio/plugin.cpp", "src/base/os/file.h"]:
        [message] = layering.violations(path, text)
        assert message.startswith(f"{path}:2: ")
        assert "src/base/os/" in message
    for path in ["src/base/os/posix/file.cpp", "src/audio/alsa.cpp", "apps/cli/main.cpp"]:
        assert layering.violations(path, text) == []


@pytest.mark.parametrize(
    "line",
    [
        "#include <filesystem>",
        "#include <stdint.h>",
        "#include <immintrin.h>",
        "#include <fmt/core.h>",
        '#include "base/os/file.h"',
        "#ifdef __aarch64__",
        "#ifdef __GLIBCXX__",
    ],
)
def test_the_language_the_processor_and_libraries_are_not_the_system(line):
    assert layering.violations("src/base/buffer.cpp", line) == []
