"""The package's own description: its types, its docstrings, and the command's help."""

import ast
import inspect
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import linnet
import support
from linnet import _native


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_stub_has_just_what_the_native_module_does():
    stub = ast.parse(Path(linnet.__file__).with_name("_native.pyi").read_text())
    declared = {node.name: node for node in stub.body if hasattr(node, "name")}
    assert declared.keys() == public(dir(_native))
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef):
            members = (getattr(one, "name", None) or one.target.id for one in node.body)
            assert public(members) == public(dir(getattr(_native, name)))


def test_all_that_is_public_has_a_docstring():
    things = {name: getattr(linnet, name) for name in linnet.__all__}
    things |= {name: getattr(linnet.dsp, name) for name in linnet.dsp.__all__}
    for name, kind in [*things.items()]:
        methods = inspect.getmembers(kind, inspect.isfunction) if inspect.isclass(kind) else []
        things |= {f"{name}.{key}": method for key, method in methods if not key.startswith("_")}
    assert [name for name, thing in things.items() if not thing.__doc__] == []
    assert support.linnet("--version").stdout.split() == ["linnet", linnet.__version__]


def test_the_man_page_is_clean_and_has_every_flag(tmp_path):
    (tmp_path / "linnet.1").write_text(support.linnet("manual").stdout)
    command = [
        "env",
        "MANWIDTH=100",
        "LC_ALL=C.UTF-8",
        "man",
        "--warnings",
        "-l",
        tmp_path / "linnet.1",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    for name in ("speak", "pack", "serve"):
        flags = re.findall(r"(?<=[ ,])--[a-z-]+", support.linnet(name, "--help").stdout)
        assert [flag for flag in flags if flag != "--help" and flag not in result.stdout] == []
    assert "linnet transcribe MODEL" in result.stdout


COMPLETE = {
    "bash": """source "$1"; read -ra COMP_WORDS <<<"$2"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
               _linnet; printf '%s\\n' "${COMPREPLY[@]}" """,
    "fish": "source $argv[2]; complete -C $argv[3] | cut -f 1",
    # zsh completes only in its line editor, and so on a terminal.
    "zsh": """zmodload zsh/zpty; zpty shell zsh -fi
              zpty -w shell "autoload compinit; compinit -uD; source ${(q)1}"
              zpty -w shell "linnet() { print -l got:\\${@[-1]}; exit }"
              zpty -w shell "$2"$'\\t'
              while zpty -r shell line; do all+=$line; done
              print -r -- $all | tr -d '\\r' | sed -n 's/.*got:\\([-a-z0-9]*\\)$/\\1/p' """,
}


@pytest.mark.parametrize(
    "shell", ["bash", *(pytest.param(name, marks=pytest.mark.full) for name in ("zsh", "fish"))]
)
def test_completion(shell, tmp_path):
    (tmp_path / "script").write_text(support.linnet("completion", shell).stdout)
    for typed, expected in [
        ("linnet transc", "transcribe"),
        ("linnet speak --quali", "--quality"),
        ("linnet speak --device vul", "vulkan"),
        ("linnet completion z", "zsh"),
    ]:
        command = [shutil.which(shell), "-c", COMPLETE[shell], shell, tmp_path / "script", typed]
        result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
        assert result.stdout.split() == [expected], result.stderr
