"""What the tests of the Python package share."""

import subprocess
import sys
import textwrap

import onnx

TEXT = "The café opens at nine. Come early."

# It runs for hours, a short step at a time.
ENDLESS = """(float[64, 64] x) => (float[64, 64] y) <int64 n = {1000000000000}, bool go = {1}> {
  y = Loop(n, go, x) <body = step (int64 i, bool more, float[64, 64] a)
                                => (bool again, float[64, 64] b) {
    again = Identity(more)
    square = MatMul(a, a)
    b = Tanh(square)
  }>
}"""


def parsed(graph, opset=23):
    imports = f'"" : {opset}, "ai.onnx.ml" : 1, "com.example" : 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {graph}")


def run_python(code, *arguments, status=0, timeout=120, **options):
    """In a process of its own, for what forks, exits or sends signals. Gives its stdout."""
    # A job in a shell's background inherits an ignored SIGINT, and Python then leaves it so.
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    result = subprocess.run(
        [sys.executable, "-c", start + textwrap.dedent(code), *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
        **options,
    )
    assert result.returncode == status, result.stdout + result.stderr[-6000:]
    return result.stdout
