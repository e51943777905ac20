"""Writes docs/api-reference.md from the headers of the C API.

The headers are formatted, so blank lines and brackets are enough to divide them. What this cannot
place is an error, and never left out.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HEADERS = ROOT / "include" / "linnet"
PAGE = ROOT / "docs" / "api-reference.md"
UMBRELLA = "linnet.h"
FIRST = ["base.h", "tensor.h", "model.h"]  # the others build on these

INTRODUCTION = """\
# C API reference

<!-- Written by `python3 scripts/api_reference.py`. Edit the headers, not this page. -->

`#include <linnet/linnet.h>` declares all of this.
[The guide](api.md) has examples, and describes the C++ wrapper.
"""

SECTION_MARK = "// ---- "
EXPORT_MACRO = re.compile(r"^LINNET_(?:API|PLUGIN_EXPORT) ")
NAME_PATTERNS = [
    r"#define (\w+)",
    r"typedef (?:struct|enum|union) (\w+)",
    r"typedef [^(]*\(\*(\w+)\)",
    r"typedef [^;]*?(\w+);",
    r"[^(]*?(\w+)\(",
]
# In a comment: what stands in backticks, a page of the docs, a header, or a name in C.
MARKED_WORDS = re.compile(r"`[^`]*`|docs/[\w-]+\.md|\b\w+\.h\b|\b\w*_\w+(?:\(\))?|[*<]")


@dataclass
class Entry:
    """Declarations with no blank line between them, and the comment above."""

    comment: list[str] = field(default_factory=list)
    declarations: list[list[str]] = field(default_factory=list)  # the lines of each

    def names(self) -> list[str]:
        return [name_of("\n".join(lines)) for lines in self.declarations]


def name_of(declaration: str) -> str:
    for pattern in NAME_PATTERNS:
        if found := re.match(pattern, declaration):
            return found[1]
    raise ValueError(f"cannot tell what this declares: {declaration}")


def api_lines(text: str) -> list[str]:
    """Without the guard, the includes, and the conditionals, which only serve compilers."""
    text = re.sub(r"^#ifndef (\w+_H)\n#define \1$|^#endif  // \w+_H$", "", text, flags=re.M)
    text = re.sub(r"(?:^//.*\n)*^#if(?:.*\n)+?#endif$|^#include .*", "", text, flags=re.M)
    return text.replace(" LINNET_INT_ENUM {", " {").splitlines()


def is_whole(declaration: list[str]) -> bool:
    code = "".join(line.partition("//")[0] for line in declaration).rstrip()
    if code.startswith("#"):
        return not code.endswith("\\")
    return code.endswith(";") and code.count("{") == code.count("}")


def entries_of(text: str) -> Iterator[Entry]:
    entry = Entry()
    pending: list[str] = []
    for line in [*api_lines(text), ""]:
        if pending or (line and not line.startswith("//")):
            pending.append(line)
            if is_whole(pending):
                entry.declarations.append(pending)
                pending = []
            continue
        if entry.declarations or (entry.comment and not line):
            yield entry
            entry = Entry()
        if line:
            entry.comment.append(line)
    if pending:
        raise ValueError(f"this does not end: {pending[0]}")


def without_export(lines: list[str]) -> list[str]:
    """Parameters that were aligned with the bracket stay so."""
    macro = EXPORT_MACRO.match(lines[0])
    if macro is None:
        return lines
    indent = " " * macro.end()
    return [lines[0][macro.end() :], *(line.removeprefix(indent) for line in lines[1:])]


def anchor_of(heading: str) -> str:
    return "#" + heading.lower().replace(".", "")


class Page:
    def __init__(self, headers: dict[str, list[Entry]]) -> None:
        self.headers = headers
        entries = [entry for header in headers.values() for entry in header]
        # An entry's heading is its first name.
        self.headings = {name: entry.names()[0] for entry in entries for name in entry.names()}
        self.headings |= {header: header for header in headers}

    def marked(self, word: str) -> str:
        if word.startswith("`"):
            return word
        if word in "*<":
            return "\\" + word
        if word.startswith("docs/"):
            page = word.removeprefix("docs/")
            return f"[{page}]({page})"
        heading = self.headings.get(word.removesuffix("()"))
        return f"[`{word}`]({anchor_of(heading)})" if heading else f"`{word}`"

    def prose(self, text: str) -> str:
        return MARKED_WORDS.sub(lambda found: self.marked(found[0]), text)

    def paragraphs(self, comment: list[str]) -> Iterator[str]:
        text = "\n".join(line.removeprefix("//").removeprefix(" ") for line in comment)
        for paragraph in filter(None, text.strip("\n").split("\n\n")):
            is_aligned = "  " in paragraph  # in columns, which Markdown would run together
            yield f"```text\n{paragraph}\n```" if is_aligned else self.prose(paragraph)

    def blocks_of(self, entry: Entry) -> Iterator[str]:
        comment = entry.comment
        if comment and comment[0].startswith(SECTION_MARK):
            title, _, more = comment[0].removeprefix(SECTION_MARK).partition(". ")
            yield f"### {title}"
            comment = [more, *comment[1:]]
        if entry.declarations:
            yield f"#### `{entry.names()[0]}`"
            code = [line for lines in entry.declarations for line in without_export(lines)]
            yield "\n".join(["```c", *code, "```"])
        yield from self.paragraphs(comment)

    def contents(self) -> str:
        rows = ["| Header | Covers |", "| --- | --- |"]
        for name, entries in self.headers.items():
            opening = " ".join(line.removeprefix("// ") for line in entries[0].comment)
            summary = re.split(r"\.(?: |$)", opening)[0]
            rows.append(f"| {self.marked(name)} | {self.prose(summary)} |")
        return "\n".join(rows)

    def text(self) -> str:
        blocks = [INTRODUCTION.rstrip(), self.contents()]
        for name, entries in self.headers.items():
            blocks.append(f"## `{name}`")
            blocks += [block for entry in entries for block in self.blocks_of(entry)]
        return "\n\n".join(blocks) + "\n"


def with_initialisers(entries: list[Entry]) -> list[Entry]:
    """Puts each _INIT macro in its struct's entry, where it shows the defaults."""
    joined: list[Entry] = []
    for entry in entries:
        struct = joined[-1].names()[-1:] if joined else []
        if struct and not entry.comment and entry.names() == [f"{struct[0].upper()}_INIT"]:
            joined[-1].declarations += entry.declarations
        else:
            joined.append(entry)
    return joined


def reference() -> str:
    others = sorted({path.name for path in HEADERS.glob("*.h")} - {UMBRELLA, *FIRST})
    texts = {name: (HEADERS / name).read_text(encoding="utf-8") for name in [*FIRST, *others]}
    headers = {name: with_initialisers(list(entries_of(text))) for name, text in texts.items()}
    return Page(headers).text()


if __name__ == "__main__":
    try:
        PAGE.write_text(reference(), encoding="utf-8")
    except ValueError as error:
        sys.exit(f"api_reference.py: {error}")
