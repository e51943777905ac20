"""The wheel, an install from git, and the .deb, all made from a copy that is then deleted."""

import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import package
import support
from python_support import TEXT
from speech_support import read_wav

pytestmark = pytest.mark.full

SPEAK = "import linnet, sys; linnet.speak(*sys.argv[1:]).save('python.wav')"


def run(*command, cwd=None):
    ours = ("PYTHONPATH", "LINNET_ESPEAK", "LINNET_GPU_LIBRARIES")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, (result.stdout + result.stderr)[-5000:]
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """With the changes that are not committed yet."""
    copy = package.copy_of_sources(tmp_path_factory.mktemp("repository"))
    identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "A copy"]):
        run("git", *arguments, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def packages(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("./dev", "package", "-o", folder, cwd=repository)
    shutil.rmtree(repository / "build")
    return folder


@pytest.fixture(scope="module")
def voice():
    return support.voice_path(support.DEFAULT_VOICE)


@pytest.fixture(scope="module")
def assert_spoken(voice, tmp_path_factory):
    expected = tmp_path_factory.mktemp("expected") / "a.wav"
    support.linnet("speak", "--voice", voice, TEXT, "-o", expected)
    return lambda path: np.testing.assert_allclose(
        np.float32(read_wav(path)[0]), read_wav(expected)[0], atol=4
    )


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_environment_speaks(source, repository, packages, voice, assert_spoken, tmp_path):
    programs = tmp_path / ("a deep folder " * 12) / "bin"
    run(sys.executable, "-m", "venv", programs.parent)
    # A build in a folder of that name finds its objects in ccache.
    wanted = next(packages.glob("*.whl")) if source == "wheel" else f"git+file://{repository}"
    run(programs / "python", "-m", "pip", "install", "-C", "build-dir=build", wanted, cwd=tmp_path)
    run(programs / "python", "-c", SPEAK, TEXT, voice, cwd=tmp_path)
    run(programs / "linnet", "speak", "--voice", voice, TEXT, "-o", "command.wav", cwd=tmp_path)
    assert_spoken(tmp_path / "python.wav")
    assert_spoken(tmp_path / "command.wav")
    assert (programs.parent / "share/man/man1/linnet.1").exists()


def test_the_wheel_needs_nothing_but_the_c_and_cpp_libraries(packages, tmp_path):
    with zipfile.ZipFile(next(packages.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    binaries = [
        path
        for path in tmp_path.rglob("*")
        if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"
    ]
    outside = {
        name.split(".")[0]
        for name, _, place in (
            line.strip().partition(" => ") for line in run("ldd", *binaries).splitlines()
        )
        if place and not place.startswith(str(tmp_path))
    }
    assert outside <= {"libc", "libgcc_s", "libm", "libresolv", "libstdc++", "libz"}
    notices = next(tmp_path.glob("*.dist-info/licenses/THIRD-PARTY")).read_text()
    for work in ("espeak-ng", "highway", "libsndfile", "simdjson", "nanobind", "GENERAL PUBLIC"):
        assert work in notices
    assert (tmp_path / "linnet/py.typed").exists()
    entry_points = next(tmp_path.glob("*.dist-info/entry_points.txt")).read_text()
    in_checkout = support.ROOT / "build/python/linnet_runtime.egg-info/entry_points.txt"
    assert in_checkout.read_text() in entry_points


def test_the_deb_speaks(packages, voice, assert_spoken, tmp_path):
    """apt only says what it would do, and the files are unpacked, to leave this system as it is."""
    deb = next(packages.glob("*.deb"))
    assert "Inst linnet" in run("apt-get", "install", "--simulate", deb)
    assert "libsndfile1" in run("dpkg-deb", "--field", deb, "Depends")
    run("dpkg-deb", "--extract", deb, tmp_path)
    run(tmp_path / "usr/bin/linnet", "speak", "--voice", voice, TEXT, "-o", tmp_path / "a.wav")
    assert_spoken(tmp_path / "a.wav")
    for name in (
        "man/man1/linnet.1.gz",
        "bash-completion/completions/linnet",
        "doc/linnet/copyright",
    ):
        assert (tmp_path / "usr/share" / name).stat().st_size > 1000
