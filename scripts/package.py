"""Builds a wheel and a .deb. `./dev package` sets up what it needs."""

import argparse
import gzip
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import system_libraries as system
from system_libraries import output_of

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(sys.executable).parent

PREAMBLE = """\
Linnet is under the Apache License 2.0. This package also holds or uses the works below.

The program linnet-espeak links espeak-ng, and so as a whole is under the GNU GPL, version 3 or
later. Nothing else links it. Its own source is in apps/espeak of Linnet {version}. Libraries that
are separate files are unchanged but for their names and search paths, and may be replaced.
`apt-get source NAME=VERSION` fetches the source of each from the system named.
"""

CONTROL = """\
Package: linnet
Version: {version}
Architecture: {architecture}
Maintainer: The Linnet project
Installed-Size: {kilobytes}
Depends: {depends}
Recommends: {recommends}
Section: sound
Priority: optional
Description: on-device neural network compiler and runtime
 Linnet speaks, transcribes, writes and reads pictures with ONNX, safetensors
 and LEF models. This package has the command, the C library and its headers.
"""


def version() -> str:
    return str(re.findall(r"Linnet VERSION ([\d.]+)", (ROOT / "CMakeLists.txt").read_text())[0])


def notice_for(packages: list[str]) -> str:
    return PREAMBLE.format(version=version()) + system.notices([*system.compiled_in(), *packages])


def add_spare_libraries(programs: Path, helper: Path) -> list[Path]:
    """Adds what a bare system may lack, and gives the originals."""
    opened = system.installed(system.OPENED)
    libraries = opened | system.needed_by([helper, *opened.values()])
    (programs / "spare").mkdir()
    for name, path in libraries.items():
        shutil.copyfile(path, programs / "spare" / name)
        output_of(TOOLS / "patchelf", "--set-rpath", "$ORIGIN", programs / "spare" / name)
    output_of(TOOLS / "patchelf", "--set-rpath", "$ORIGIN/spare", programs / helper.name)
    data = libraries["libespeak-ng.so.1"].resolve().with_name("espeak-ng-data")
    shutil.copytree(data, programs / data.name)
    return [*libraries.values(), data / "phontab"]


def add_notices(information: Path, packages: list[str]) -> None:
    packages_folder = Path(sysconfig.get_path("purelib"))
    nanobind = next(packages_folder.glob("nanobind-*.dist-info/licenses/LICENSE"))
    robin_map = packages_folder / "nanobind/ext/robin_map/include/tsl/robin_map.h"
    own = [
        ("nanobind", nanobind.read_text()),
        ("robin-map", robin_map.read_text().partition("*/")[0]),
    ]
    text = notice_for(packages) + "".join(system.section(*pair) for pair in own)
    (information / "licenses" / "THIRD-PARTY").write_text(text)
    metadata = information / "METADATA"
    fields = metadata.read_text().replace(
        "License-Expression: Apache-2.0\n",
        "License-Expression: Apache-2.0 AND GPL-3.0-or-later AND LicenseRef-THIRD-PARTY\n"
        "License-File: THIRD-PARTY\n",
        1,
    )
    metadata.write_text(fields)


def copy_of_sources(folder: Path) -> Path:
    """ccache serves only a build in a folder named build, and the checkout's own is in use."""
    names = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0")
    for name in (name for name in names if (ROOT / name).is_file()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    return folder


def build_wheel(work: Path) -> Path:
    """pip's own wheel suits only a machine with the build's packages. This makes it stand alone."""
    python = [sys.executable, "-m"]
    source = copy_of_sources(work / "source")
    built = source / "build"
    # Not through output_of(), whose locale would change ccache's keys.
    pip = [*python, "pip", "wheel", "--quiet", "--no-build-isolation", "--no-deps"]
    subprocess.run([*pip, "-C", "build-dir=build", "-w", work / "plain", source], check=True)
    repair = [*python, "auditwheel", "repair", "--exclude", "libespeak-ng.so.1"]
    output_of(*repair, "-w", work / "repaired", *(work / "plain").iterdir())
    output_of(*python, "wheel", "unpack", "-d", work / "tree", *(work / "repaired").iterdir())
    [tree] = (work / "tree").iterdir()

    originals = add_spare_libraries(tree / "linnet" / "_bin", built / "linnet-espeak")
    originals += system.needed_by([built / "linnet", built / "liblinnet.so"]).values()
    add_notices(next(tree.glob("*.dist-info")), [*map(system.package_of, originals)])
    output_of(*python, "wheel", "pack", "-d", work, tree)
    # The spare libraries are this system's, and may need as new a C library as it has.
    glibc = platform.libc_ver()[1].replace(".", "_")
    tag = f"manylinux_{glibc}_{platform.machine()}"
    output_of(*python, "wheel", "tags", "--remove", "--platform-tag", tag, *work.glob("*.whl"))
    return next(work.glob("*.whl"))


def linked_packages(work: Path, tree: Path) -> str:
    (work / "debian").mkdir()
    (work / "debian" / "control").touch()
    binaries = [tree / "usr/bin/linnet", *tree.rglob("linnet-espeak"), *tree.rglob("liblinnet.so")]
    return output_of("dpkg-shlibdeps", "-O", *binaries, cwd=work).strip().partition("=")[2]


def build_deb(work: Path) -> Path:
    tree = work / "tree"
    (tree / "DEBIAN").mkdir(parents=True)
    output_of(
        "env",
        f"DESTDIR={tree}",
        "cmake",
        "--install",
        ROOT / "build",
        "--prefix",
        "/usr",
        "--strip",
    )
    share = tree / "usr/share"
    (share / "zsh/site-functions").rename(share / "zsh/vendor-completions")
    page = share / "man/man1/linnet.1"
    page.with_suffix(".1.gz").write_bytes(gzip.compress(page.read_bytes(), mtime=0))
    page.unlink()
    (share / "doc/linnet/copyright").write_text(notice_for(["libespeak-ng1"]))

    def packages_of(names: list[str]) -> list[str]:
        return sorted(map(system.package_of, system.installed(names).values()))

    architecture = output_of("dpkg", "--print-architecture").strip()
    depends = [linked_packages(work, tree), *packages_of(system.OPENED), "ca-certificates"]
    files = [path for path in tree.rglob("*") if not path.is_symlink()]
    control = CONTROL.format(
        version=version(),
        architecture=architecture,
        kilobytes=sum(path.stat().st_size for path in files) // 1024,
        depends=", ".join(depends),
        recommends=", ".join(packages_of(system.SOUND_DEVICES)),
    )
    (tree / "DEBIAN/control").write_text(control)
    (tree / "DEBIAN/triggers").write_text("activate-noawait ldconfig\n")
    package = work / f"linnet_{version()}_{architecture}.deb"
    output_of("dpkg-deb", "--root-owner-group", "--build", tree, package)
    return package


def main() -> None:
    builders = {"wheel": build_wheel, "deb": build_deb}
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("kind", nargs="?", choices=builders, help="only this one")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", metavar="FOLDER")
    options = parser.parse_args()
    os.umask(0o022)
    os.environ["PATH"] = f"{TOOLS}:{os.environ['PATH']}"  # auditwheel runs patchelf
    options.output.mkdir(parents=True, exist_ok=True)
    for kind in [options.kind] if options.kind else builders:
        with tempfile.TemporaryDirectory() as work:
            package = builders[kind](Path(work))
            unfinished = Path(shutil.move(package, options.output / f".{package.name}"))
        print(unfinished.replace(options.output / package.name))


if __name__ == "__main__":
    main()
