"""What Debian's tools tell of the libraries that Linnet uses, and their licences."""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

# Opened at their first use, so no ELF header names them. Sound devices are apart, since their
# libraries need the system's own configuration.
OPENED = [
    "libcrypto.so.3",
    "libcurl.so.4",
    "libjpeg.so.62",
    "libjpeg.so.8",
    "libmpg123.so.0",
    "libpng16.so.16",
    "libsndfile.so.1",
    "libsoxr.so.0",
    "libwebpdemux.so.2",
]
SOUND_DEVICES = ["libasound.so.2", "libpulse.so.0"]

# Their code is in Linnet's own binaries: headers, and static libraries.
_COMPILED_IN = [
    "boost/version.hpp",
    "CLI/App.hpp",
    "fmt/core.h",
    "hwy/highway.h",
    "libdeflate.h",
    "nlohmann/json.hpp",
    "protozero/version.hpp",
    "simdjson.h",
    "xxhash.h",
    "zstd.h",
]

# Every system that a manylinux wheel suits has these.
_EVERYWHERE = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\+\+|z))\.so.*")


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(command, text=True, cwd=cwd, env=environment)


def installed(names: Iterable[str]) -> dict[str, Path]:
    """Those of the libraries that are here, as a distribution has one libjpeg or the other."""
    folder = Path("/usr/lib") / output_of("g++", "-print-multiarch").strip()
    return {name: folder / name for name in names if (folder / name).exists()}


def needed_by(binaries: Iterable[Path]) -> dict[str, Path]:
    """By name, at any depth."""
    found = re.findall(r"(\S+) => (/\S+)", output_of("ldd", *binaries))
    return {name: Path(path) for name, path in found if not _EVERYWHERE.fullmatch(name)}


def package_of(path: Path) -> str:
    """dpkg knows some files under /lib, which is a link to /usr/lib."""
    pattern = "*" + str(path.resolve()).removeprefix("/usr")
    return output_of("dpkg-query", "--search", pattern).split(":")[0]


def compiled_in() -> list[str]:
    return [package_of(Path("/usr/include", header)) for header in _COMPILED_IN]


def section(title: str, text: str) -> str:
    return f"\n{'=' * 79}\n{title}\n{'=' * 79}\n\n{text}"


def notices(packages: Iterable[str]) -> str:
    """The copyright file of each, and the texts of the common licences that those refer to."""
    system = re.findall(r'PRETTY_NAME="(.*)"', Path("/etc/os-release").read_text())[0]
    sections: dict[str, str] = {}
    for package in sorted(set(packages)):
        fields = "${source:Package} ${source:Version}\n"
        source = output_of("dpkg-query", "--show", "--showformat", fields, package).splitlines()[0]
        text = Path("/usr/share/doc", package, "copyright").read_text(errors="replace")
        sections.setdefault(f"The source package {source} of {system}", text)
    mentioned = re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", "".join(sections.values()))
    for path in (Path("/usr/share/common-licenses", name) for name in sorted(set(mentioned))):
        if path.exists():
            sections[str(path)] = path.read_text()
    return "".join(section(*pair) for pair in sections.items())
