"""The docs' links lead somewhere, and the generated reference follows the headers."""

import collections
import functools
import re
import urllib.parse

import pytest

import api_reference
from bench.places import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def without_code_blocks(text):
    return re.sub(r"^ *```.*?^ *```", "", text, flags=re.M | re.S)


@functools.cache
def anchors_of(page):
    """As GitHub makes them from the headings."""
    seen = collections.Counter()
    anchors = set()
    for heading in re.findall(r"^#+ (.*)", without_code_blocks(page.read_text()), flags=re.M):
        words = re.sub(r"\]\([^)]*\)", "", heading)
        anchor = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
        anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return anchors


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "code", without_code_blocks(page.read_text()))
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)[^)]*\)", text):
        parts = urllib.parse.urlsplit(link)
        if parts.scheme:
            continue
        target = page.parent / urllib.parse.unquote(parts.path) if parts.path else page
        has_anchor = parts.fragment and target.suffix == ".md"
        if not target.exists() or (has_anchor and parts.fragment not in anchors_of(target)):
            broken.append(link)
    return broken


def test_every_link_resolves():
    assert {page.name: broken for page in PAGES if (broken := broken_links(page))} == {}


def test_broken_links_are_found(tmp_path):
    (tmp_path / "other.md").write_text("# `a.h`, twice\n\n## `a.h`, twice\n\n```sh\n# code\n```\n")
    good = ["other.md", "other.md#ah-twice", "other.md#ah-twice-1", "#top", "https://example.com"]
    bad = ["absent.md", "other.md#code", "other.md#ah-twice-2", "#ah-twice"]
    links = " ".join(f"[`text`]({link})" for link in good + bad)
    (tmp_path / "page.md").write_text(f"# Top\n\n{links} `f[0](x)`\n")
    assert broken_links(tmp_path / "page.md") == bad


def test_the_tour_names_real_files_and_functions():
    """A name in the same row or paragraph as some files must stand in one of them."""
    tour = without_code_blocks((ROOT / "docs" / "tour.md").read_text())
    checked = 0
    for passage in re.split(r"\n\n|\n(?=\||\d+\. )", tour):
        paths = [ROOT / path for path in re.findall(r"`([a-z]+/[\w./-]+)`", passage)]
        assert [path for path in paths if not path.exists()] == []
        source = "".join(path.read_text() for path in paths if path.is_file())
        names = re.findall(r"`((?:\w+::)?\w+)\(\)`", passage)
        assert [name for name in names if f"{name}(" not in source] == []
        checked += len(paths)
    assert checked > 0


def test_the_reference_is_current():
    mend = "run: python3 scripts/api_reference.py"
    assert api_reference.PAGE.read_text() == api_reference.reference(), mend


def test_the_reference_has_every_function_and_comment():
    def words_of(text):
        return collections.Counter(re.findall(r"[A-Za-z0-9]\w*", text))

    page = words_of(api_reference.reference())
    headers = [path for path in api_reference.HEADERS.glob("*.h") if path.name != "linnet.h"]
    lines = [line for path in headers for line in path.read_text().splitlines()]
    wanted = [line for line in lines if not re.match(r'#|extern "C"|// LINNET_INT_ENUM', line)]
    missing = words_of("\n".join(wanted)) - page
    assert set(missing) <= {"LINNET_API", "LINNET_PLUGIN_EXPORT", "LINNET_INT_ENUM", "docs"}


@pytest.mark.parametrize("header", ["int linnet_count;", "void linnet_f(int a,"])
def test_what_the_reference_cannot_place_is_an_error(header):
    with pytest.raises(ValueError, match="linnet_"):
        [entry.names() for entry in api_reference.entries_of(header)]
