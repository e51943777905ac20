"""The commands and their flags, from the binary's help; and the routes, from its man page."""

import itertools
import re
import subprocess
from pathlib import Path

from compatibility.promises import ANY_VALUE, OPTIONAL, Promises

_COLUMN = 30  # where the help's explanations begin


def _output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def _values(words: list[str]) -> list[str]:
    if len(words) == 1 and "|" in words[0]:
        return [f"accepts {choice}" for choice in words[0].split("|")]
    return [ANY_VALUE]


def _entries(text: str) -> list[str]:
    """The left column: names, values and marks such as REQUIRED. A long one has its own line."""
    return [
        line if below.startswith(" " * _COLUMN) else line[:_COLUMN]
        for line, below in itertools.pairwise([*text.splitlines(), ""])
        if re.match(r"  \S", line)
    ]


def of_help(command: str, text: str) -> Promises:
    promises: Promises = {f"linnet {command}": ["present"]}
    position = 0
    for entry in _entries(text):
        names, *marked = re.split(r" (?:Excludes|Needs):", entry)[0].split()
        words = [word for word in marked if word not in ("REQUIRED", "...")]
        traits = [] if "REQUIRED" in marked else [OPTIONAL]
        traits += ["repeats"] if "..." in marked else []
        if names.startswith("-"):
            count = f"takes {len(words)} value{'' if len(words) == 1 else 's'}"
            for name in names.split(","):
                values = _values(words) if words else []
                promises[f"linnet {command} {name}"] = [*traits, count, *values]
        else:
            position += 1
            choices = [f"accepts {choice}" for word in words for choice in word.split("|")]
            promises[f"linnet {command} argument {position}"] = traits + (choices or [ANY_VALUE])
    return promises


def commands(binary: Path) -> Promises:
    promises: Promises = {}
    for command in re.findall(r"^  (\S+)", _output(binary, "--help"), re.MULTILINE):
        promises |= of_help(command, _output(binary, command, "--help"))
    return promises


def routes(binary: Path) -> Promises:
    section = _output(binary, "manual").partition(".SH ROUTES\n")[2].partition(".SH")[0]
    promises: Promises = {}
    for method, path in re.findall(r"^([A-Z]+) (/\S*)$", section, re.MULTILINE):
        promises.setdefault(path.replace("\\-", "-"), []).append(method)
    return promises
