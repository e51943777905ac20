"""The record's text, and the rules for which differences break a program.

A line is `subject: promise; promise`. A subject may have several lines, since a later promise is
added on a line of its own: no line is ever changed.
"""

import re
from dataclasses import dataclass, field

Promises = dict[str, list[str]]  # by subject

# The promises that the rules below know. Any other must simply stay.
OPTIONAL = "optional"  # of a flag, an argument or a parameter
ANY_VALUE = "any value"  # which covers each "accepts ..."
GROWS = "may grow"  # a struct that begins with its size


@dataclass
class Differences:
    breaks: list[str] = field(default_factory=list)  # as sentences
    additions: list[str] = field(default_factory=list)  # as lines for the record


def line_of(subject: str, promises: list[str]) -> str:
    if ": " in subject or any("; " in promise or "\n" in promise for promise in promises):
        raise ValueError(f"the record cannot hold {subject!r} with {promises}")
    return f"{subject}: {'; '.join(promises)}"


def parse(lines: list[str]) -> Promises:
    record: Promises = {}
    for line in lines:
        subject, _, promises = line.partition(": ")
        record.setdefault(subject, []).extend(promises.split("; "))
    return record


def _numbers(word: str, promises: list[str]) -> list[int]:
    """The 8 of "offset 8"."""
    found = (re.fullmatch(rf"{word} (\d+)", promise) for promise in promises)
    return [int(match[1]) for match in found if match]


def _is_kept(promise: str, now: list[str]) -> bool:
    if promise in now:
        return True
    if promise.startswith("accepts "):
        return ANY_VALUE in now
    sizes = _numbers("size", [promise])
    return bool(sizes) and GROWS in now and _numbers("size", now) > sizes


def _harm_of_new(subject: str, promises: list[str], record: Promises) -> str | None:
    """Why a subject that is new breaks the programs that use its owner, if it does."""
    if part := re.fullmatch(r"(.+)\(.+\)|(linnet \S+) .+", subject):
        if (part[1] or part[2]) in record and OPTIONAL not in promises:
            return "is new, so it must be optional"
    elif offsets := _numbers("offset", promises):
        # Even in padding: an older program leaves anything there.
        size = max(_numbers("size", record.get(subject.rpartition(".")[0], [])), default=0)
        if offsets[0] < size:
            return f"is new, so it must lie past the {size} bytes that programs already pass"
    return None


def compare(record: Promises, product: Promises) -> Differences:
    result = Differences()
    for subject, promises in record.items():
        if subject not in product:
            result.breaks.append(f"{subject} was removed")
        elif lost := [one for one in promises if not _is_kept(one, product[subject])]:
            now = "; ".join(product[subject])
            result.breaks.append(f"{subject} has changed: '{'; '.join(lost)}' is now '{now}'")
    for subject, promises in product.items():
        if subject not in record and (harm := _harm_of_new(subject, promises, record)):
            result.breaks.append(f"{subject} {harm}")
        elif new := [one for one in promises if one not in record.get(subject, [])]:
            result.additions.append(line_of(subject, new))
    return result
