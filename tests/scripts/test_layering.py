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
    assert layering.violations("src/base/log.h", "#  include <ir/graph.h>\n")


@pytest.mark.parametrize("path", ["src/new/file.cpp", "src/backends/shared.h"])
def test_a_file_must_be_in_a_layer(path):
    [message] = layering.violations(path, "")
    assert "no layer" in message
