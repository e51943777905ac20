"""The Python examples in the docs. Each page is one program."""

import contextlib
import os
import re

import onnx
import pytest

import local_ray
import support
from bench import photographs, serving
from python_support import parsed, run_python

PAGES = {
    path.name: blocks
    for path in [*support.ROOT.glob("*.md"), *support.ROOT.glob("docs/*.md")]
    if (blocks := re.findall(r"^```python\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL))
}
# The flags of the server that a page's examples talk to.
SERVERS = {
    "server.md": [],
    "server-models.md": ["--model", "HuggingFaceTB/SmolLM2-135M-Instruct"],
}


@pytest.mark.full
@pytest.mark.parametrize("page", sorted(PAGES))
def test_the_examples_run(page, tmp_path):
    onnx.save(parsed("(float[n, 4] x) => (float[n, 4] y) { y = Tanh(x) }"), tmp_path / "model.onnx")
    photographs.load("skimage/data/chelsea.png").save(tmp_path / "cat.jpg")
    environment = os.environ | local_ray.environment(tmp_path)
    program = "\n".join(PAGES[page])
    with contextlib.ExitStack() as stack:
        if page in SERVERS:
            server = stack.enter_context(serving.linnet_server(*SERVERS[page]))
            program = program.replace("http://localhost:5000", server.url)
        assert "localhost" not in program
        run_python(program, cwd=tmp_path, env=environment, timeout=900)
