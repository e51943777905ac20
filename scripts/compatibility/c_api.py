"""The C API, as the compiler sees its headers on 64-bit Linux and as the library exports it."""

import re
import subprocess
import tempfile
from pathlib import Path

from compatibility.promises import GROWS, Promises, parse

# Each call prints a line of the record. Types lose their typedefs, so a callback's is spelt out.
_PRINTERS = r"""
#include <cxxabi.h>
#include <stdio.h>
#include <typeinfo>
#include "linnet/linnet.h"

template <class T> const char* type() {
  return abi::__cxa_demangle(typeid(T).name(), nullptr, nullptr, nullptr);
}
void show(double value) { printf("%.15g", value); }
void show(float value) { printf("%.7g", value); }
void show(unsigned long value) { printf("%lu", value); }
void show(const char* text) { text ? printf("\"%s\"", text) : printf("null"); }
template <class T> void show(const T& value) {
  if constexpr (__is_class(T)) {
    for (size_t at = 0; at < sizeof value; ++at) printf("%02x", ((unsigned char*)&value)[at]);
  } else if constexpr (requires { *value; }) {
    printf(value ? "set" : "null");
  } else {
    printf("%lld", (long long)value);
  }
}
template <class T, size_t N> void show(const T (&values)[N]) {
  for (size_t at = 0; at < N; ++at) printf(at ? " " : ""), show(values[at]);
}
#define TYPED(kind, name, T) printf(kind " " #name ": %s\n", type<T>())
#define VALUE(kind, name) printf(kind #name ": "), show(name), puts("")
#define SIZE(S) printf("struct " #S ": size %zu\n", sizeof(S))
#define FIELD(S, name) \
  printf("struct " #S "." #name ": offset %zu; %s\n", offsetof(S, name), type<decltype(S::name)>())
#define DEFAULT(S, name, ...) \
  printf("struct " #S "." #name ": default "), show(S __VA_ARGS__.name), puts("")
"""

_VERSIONS = re.compile(r"LINNET_(VERSION_(MAJOR|MINOR|PATCH)|HEADER_VERSION)")
_MARKERS = {"LINNET_API", "LINNET_INT_ENUM", "LINNET_PLUGIN_EXPORT"}


def _output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def _declared_name(declaration: str) -> str:
    found = re.search(r"\(\s*\*\s*(\w+)\)", declaration) or re.fullmatch(
        r"[^,:{]*?(\w+)\s*(\[.*\])?\s*", declaration
    )
    if not found:
        raise ValueError(f"cannot find the one name that `{declaration.strip()}` declares")
    return found[1]


def _struct_statements(name: str, body: str, macros: list[str]) -> list[str]:
    fields = [_declared_name(field) for field in body.split(";")[:-1]]
    statements = [f"SIZE({name})", *(f"FIELD({name}, {field})" for field in fields)]
    if fields[0] == "struct_size":
        statements.append(f'puts("struct {name}: {GROWS}")')
    if (macro := f"{name.upper()}_INIT") in macros:
        statements.append(f'puts("macro {macro}: defined")')
        statements += [f"DEFAULT({name}, {field}, {macro})" for field in fields[1:]]
    return statements


def _statements(include: Path) -> list[str]:
    """The text only gives names. The compiler says what they are."""
    text = _output("cc", "-E", "-P", "-dD", "-I", include, include / "linnet" / "linnet.h")
    macros = re.findall(r"^#define (LINNET_\w+) +\S", text, re.MULTILINE)
    statements = [
        f'puts("macro {name}: {parameters.count(",") + 1} parameters")'
        for name, parameters in re.findall(r"^#define (LINNET_\w+)\((.*?)\)", text, re.MULTILINE)
    ]
    for macro in macros:
        if _VERSIONS.fullmatch(macro):
            statements.append(f'puts("macro {macro}: defined")')
        elif macro not in _MARKERS and not macro.endswith("_INIT"):
            statements.append(f'VALUE("constant ", {macro})')

    code = re.sub(r"^#.*", "", text, flags=re.MULTILINE)
    for name in re.findall(r"\b(linnet_\w+)\((?!\*)", code):
        statements.append(f'TYPED("function", {name}, decltype({name}))')
    for name, body in re.findall(r"enum (linnet_\w+)\s*\{(.*?)\}", code, re.DOTALL):
        members = re.findall(r"(?:^|,)\s*(\w+)", body)
        statements += [f'VALUE("enum {name}.", {member})' for member in members]
    for name, body in re.findall(r"struct (linnet_\w+)\s*\{(.*?)\}", code, re.DOTALL):
        statements += _struct_statements(name, body, macros)
    for declaration in re.findall(r"typedef ([^;{]*\blinnet_[^;{]*);", code):
        name = _declared_name(declaration)
        if declaration.startswith("struct "):
            statements.append(f'puts("type {name}: a handle")')
        else:
            statements.append(f'TYPED("type", {name}, {name})')
    return statements


def declared(include: Path) -> Promises:
    body = "".join(f"  {statement};\n" for statement in _statements(include))
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "print.cpp"), Path(folder, "print")
        source.write_text(f"{_PRINTERS}\nint main() {{\n{body}}}\n")
        _output("c++", "-std=c++20", "-w", "-I", include, source, "-o", program)
        promises = parse(_output(program).splitlines())
    return promises | {
        f"header linnet/{header.name}": ["present"] for header in include.glob("linnet/*.h")
    }


def exported(library: Path) -> Promises:
    symbols = _output("nm", "--dynamic", "--defined-only", library).splitlines()
    soname = re.findall(r"\(SONAME\).*\[(.*)\]", _output("readelf", "--dynamic", library))
    return {f"function {line.split()[-1]}": ["exported"] for line in symbols} | {"soname": soname}


def read(include: Path, library: Path) -> Promises:
    promises = declared(include)
    for subject, more in exported(library).items():
        promises.setdefault(subject, []).extend(more)
    return promises
