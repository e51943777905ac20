"""The product against the record of what programs rely on, and that check against each break."""

import subprocess

import pytest

import capi
import record
from compatibility import c_api, command_line, python_api
from compatibility.promises import compare, line_of, parse


@pytest.mark.parametrize("name", record.READERS)
def test_the_product_keeps_its_promises(name):
    if complaint := record.complaint(record.FOLDER / name, record.READERS[name]()):
        pytest.fail(complaint, pytrace=False)
    lines = (record.FOLDER / name).read_text().splitlines()
    assert lines
    assert lines == sorted(set(lines))


def test_the_record_has_each_function_that_the_headers_declare():
    promises = parse((record.FOLDER / "c.txt").read_text().splitlines())
    exported = {subject: kept for subject, kept in promises.items() if "exported" in kept}
    assert exported.keys() == {f"function {name}" for name in capi.declarations()}
    assert all(len(kept) == 2 for kept in exported.values())


def check(read, cases):
    """Each case has a text before, a text after, and the start of its one break or None.

    `read` gets all of them at once, since compiling or importing each would be slow.
    """
    before, after = (read([case[side] for case in cases]) for side in (0, 1))
    found = compare(before, after)
    expected = [case[2] for case in cases if case[2]]
    assert len(found.breaks) == len(expected), found.breaks
    for start in expected:
        assert any(line.startswith(start) for line in found.breaks), (start, found.breaks)
    return found.additions


def struct(name, fields):
    return f"typedef struct linnet_{name} {{ {fields} }} linnet_{name};"


SIZED = "size_t struct_size; int a;"
C_CASES = [
    ("int linnet_a(void);", "", "function linnet_a was removed"),
    ("int linnet_b(int x);", "int linnet_b(long x);", "function linnet_b has changed: 'int (int)'"),
    ("int linnet_c(void);", "void linnet_c(void);", "function linnet_c has changed"),
    ("int linnet_d(int x);", "int linnet_d(int renamed);", None),
    ("typedef int (*linnet_e)(int);", "typedef int (*linnet_e)(void);", "type linnet_e has chan"),
    ("#define LINNET_F 1", "#define LINNET_F 2", "constant LINNET_F has changed: '1' is now '2'"),
    (
        "enum linnet_g { LINNET_G };",
        "enum linnet_g { LINNET_FIRST, LINNET_G };",
        "enum linnet_g.LINNET_G has changed",
    ),
    ("enum linnet_h { LINNET_H };", "enum linnet_h { LINNET_H, LINNET_LAST };", None),
    (struct("i", SIZED), struct("i", SIZED + "double b;"), None),
    (struct("j", SIZED), struct("j", SIZED + "int b;"), "struct linnet_j.b is new, so it must lie"),
    (struct("k", SIZED + "int b;"), struct("k", SIZED), "struct linnet_k.b was removed"),
    (struct("l", "int a;"), struct("l", "float a;"), "struct linnet_l.a has changed"),
    (struct("m", "int a;"), struct("m", "int a; int b;"), "struct linnet_m has changed: 'size 4'"),
    (
        struct("n", SIZED + "char b;"),
        struct("n", SIZED + "char b; long c;") + "\n#define LINNET_N_INIT {24, 0, 0, 0}",
        None,
    ),
    (
        struct("o", SIZED) + "\n#define LINNET_O_INIT {sizeof(linnet_o), 1}",
        struct("o", SIZED) + "\n#define LINNET_O_INIT {sizeof(linnet_o), 2}",
        "struct linnet_o.a has changed: 'default 1'",
    ),
    (struct("p", "int a; int b;"), struct("p", "int b; int a;"), "struct linnet_p.a has changed"),
    ("", "", "struct linnet_p.b has changed: 'offset 4'"),
]


def test_changes_to_a_header(tmp_path):
    def read(texts):
        (tmp_path / "linnet").mkdir(exist_ok=True)
        (tmp_path / "linnet/linnet.h").write_text("\n".join(["#include <stddef.h>", *texts, ""]))
        return c_api.declared(tmp_path)

    additions = check(read, C_CASES)
    assert "struct linnet_i: size 24" in additions
    assert "struct linnet_i.b: offset 16; double" in additions
    assert "enum linnet_h.LINNET_LAST: 1" in additions


def test_changes_to_a_librarys_exports(tmp_path):
    def read(texts):
        command = ["cc", "-shared", "-Wl,-soname,a.0", "-x", "c", "-", "-o", tmp_path / "a.so"]
        subprocess.run(command, input="\n".join(texts), text=True, check=True)
        return c_api.exported(tmp_path / "a.so")

    hidden = '__attribute__((visibility("hidden"))) void linnet_a(void) {}'
    cases = [("void linnet_a(void) {}", hidden, "function linnet_a was removed")]
    assert check(read, [*cases, ("", "void b(void) {}", None)]) == ["function b: exported"]


def options(name, *keys, total=False):
    return f"class {name}(TypedDict, total={total}): {'; '.join(f'{key}: int' for key in keys)}"


PYTHON_CASES = [
    ("def a(): ...", "", "linnet.a was removed"),
    ("def b(x): ...", "def b(): ...", "linnet.b(x) was removed"),
    ("def c(): ...", "def c(x): ...", "linnet.c(x) is new, so it must be optional"),
    ("def d(x): ...", "def d(x=1, y=2, *, z=3): ...", None),
    ("def e(x=1): ...", "def e(x): ...", "linnet.e(x) has changed: 'optional; default 1'"),
    ("def f(x=1): ...", "def f(x=2): ...", "linnet.f(x) has changed: 'default 1'"),
    ("def g(x=1): ...", "def g(y=1, x=1): ...", "linnet.g(x) has changed: 'position 1'"),
    ("def h(x): ...", "def h(*, x): ...", "linnet.h(x) has changed: 'position 1'"),
    ("def i(*, x): ...", "def i(x): ...", None),
    ("def j(x: Literal[1, 2]): ...", "def j(x: Literal[1]): ...", "linnet.j(x) has changed"),
    ("def k(x: Literal[1]): ...", "def k(x: int): ...", None),
    ("def _private(): ...", "", None),
    (options("_L", "x", "y"), options("_L", "x", "z"), None),
    (*2 * ["def l(**keys: Unpack[_L]): ..."], "linnet.l(y) was removed"),
    (options("M", "x"), options("M", "x", total=True), "linnet.M(x) has changed"),
    ("class N:\n def run(self): ...", "class N: ...", "linnet.N.run was removed"),
    ("class O(KeyError): ...", "class O(LookupError): ...", "linnet.O has changed: 'is KeyError'"),
    ("class P(Enum): A = 1", "class P(Enum): A = 2", "linnet.P.A has changed"),
    ("class Q:\n def __init__(self): self.x = 1", "class Q: ...", "linnet.Q.x was removed"),
]


def test_changes_to_a_package(tmp_path):
    def read(texts):
        imports = ["from enum import Enum", "from typing import Literal, TypedDict, Unpack"]
        (tmp_path / "linnet.py").write_text("\n".join(imports + texts))
        return python_api.read(tmp_path)

    assert "linnet.d(x): optional; default 1" in check(read, PYTHON_CASES)


def test_changes_to_a_commands_help():
    cases = [
        ("MODEL REQUIRED", "RENAMED", None),
        ("TEXT ...", "TEXT", "linnet run argument 2 has changed: 'repeats'"),
        ("", "MORE REQUIRED", "linnet run argument 3 is new"),
        ("--a", "", "linnet run --a was removed"),
        ("-b,--bb", "--bb", "linnet run -b was removed"),
        ("--c", "--c N", "linnet run --c has changed: 'takes 0 values'"),
        ("--d N", "--d N REQUIRED", "linnet run --d has changed: 'optional'"),
        ("--e x|y|z", "--e x|y", "linnet run --e has changed: 'accepts z'"),
        ("--f x|y", "--f x|y|z Excludes: --a", None),
        ("--g NAME", "--g x|y", "linnet run --g has changed: 'any value'"),
        ("", "--h N REQUIRED", "linnet run --h is new"),
        ("", "--i", None),
        ("--filling-whole-column,-j N", "--filling-whole-column,-j X", None),
    ]

    def read(texts):
        lines = [f"  {text:27} Some help" for text in texts if text]
        return command_line.of_help("run", "\n".join(lines))

    assert "linnet run --f: accepts z" in check(read, cases)


def test_recording_only_adds(tmp_path):
    file = tmp_path / "routes.txt"
    before = f"{line_of('/b', ['GET'])}\n"
    file.write_text(before)
    for broken, cause in [({}, "/b was removed"), ({"/b": ["POST"]}, "/b has changed: 'GET'")]:
        assert cause in record.complaint(file, broken)
        with pytest.raises(SystemExit, match=cause):
            record.update({file: broken | {"/a": ["GET"]}})
        assert file.read_text() == before

    grown = {"/b": ["GET", "POST"], "/a": ["GET"]}
    assert "scripts/record.py\n  /b: POST\n  /a: GET" in record.complaint(file, grown)
    record.update({file: grown})
    assert file.read_text() == "/a: GET\n/b: GET\n/b: POST\n"
    assert record.complaint(file, grown) is None
