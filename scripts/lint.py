"""Runs every linter, or the formatters. `./dev lint` and `./dev format` set up what it needs."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import layering
import tidy

ROOT = Path(__file__).resolve().parent.parent
CLANG_FORMAT = "clang-format-19"
RUFF = [sys.executable, "-m", "ruff"]
# Under three minutes on two cores. With an empty cache, all the files would take most of an hour.
QUICK_TIDY_FILES = 25
# clang-tidy's checks are chosen for C++, and it needs a file to be in the build. The `web` stage of
# the full tests gives it the last two.
NOT_TIDIED = (*layering.NOT_FOR_LINUX, "bindings/objc/", "bindings/js/native/", "apps/espeak/web/")


def project_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted({ROOT / name for name in names if (ROOT / name).is_file()})


def shell_programs(files: list[Path]) -> list[Path]:
    """The .sh files are parts of ./dev, and make sense only together."""
    programs = {ROOT / "dev" if file.suffix == ".sh" else file for file in files}
    return sorted(file for file in programs if file.read_bytes().startswith(b"#!/usr/bin/env bash"))


def run(command: list[str], files: list[Path]) -> bool:
    names = [str(file.relative_to(ROOT)) for file in files]
    return not files or subprocess.run(command + names, cwd=ROOT, check=False).returncode == 0


def check_javascript(packages: Path, files: list[Path]) -> bool:
    os.environ["NODE_PATH"] = str(packages)  # for the configuration's own imports
    return run([str(packages / ".bin" / "eslint"), "--max-warnings=0"], files)


def check_verilog(files: list[Path]) -> bool:
    """The design as a whole, if any part of it is among the files."""
    if not any(file.suffix in (".sv", ".svh") for file in files):
        return True
    command = ["verilator", "--lint-only", "-Wall", "--top-module", "linnet_npu", "-Ihardware/rtl"]
    return run(command, sorted((ROOT / "hardware" / "rtl").glob("*.sv")))


def check_layering(files: list[Path]) -> bool:
    messages = [
        message
        for file in files
        for message in layering.violations(str(file.relative_to(ROOT)), file.read_text())
    ]
    for message in messages:
        print(message)
    return not messages


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint")
    parser.add_argument("paths", nargs="*", type=Path, metavar="FILE", help="files or folders")
    parser.add_argument("--full", action="store_true", help="check all that has not passed yet")
    parser.add_argument("--all", action="store_true", help="forget which files have passed")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--format", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()

    files = project_files()
    if options.paths:
        paths = [path.resolve() for path in options.paths]
        for path in paths:
            if not any(file.is_relative_to(path) for file in files):
                parser.error(f"{path} is not a file or folder of this project")
        files = [file for file in files if any(file.is_relative_to(path) for path in paths)]
    cpp = [file for file in files if file.suffix in (".c", ".cpp", ".h", ".hpp")]
    formatted = cpp + [file for file in files if file.suffix in (".java", ".m")]
    tidied = [file for file in cpp if not str(file.relative_to(ROOT)).startswith(NOT_TIDIED)]
    scripts = [file for file in files if file.suffix in (".js", ".cjs", ".mjs", ".ts", ".mts")]
    node_modules = options.cache / "eslint" / "node_modules"
    prettier = [str(node_modules / ".bin" / "prettier"), "--log-level=warn"]
    python = [file for file in files if file.suffix in (".py", ".pyi")]

    if options.format:
        results = {
            "clang-format": run([CLANG_FORMAT, "-i"], formatted),
            "ruff": run([*RUFF, "check", "--quiet", "--select=I", "--fix"], python),
            "ruff format": run([*RUFF, "format", "--quiet"], python),
            "prettier": run([*prettier, "--write"], scripts),
        }
    else:
        typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]
        limit = None if options.full or options.all or options.paths else QUICK_TIDY_FILES
        mypy = [sys.executable, "-m", "mypy", "--no-error-summary"]
        stamps = options.cache / "clang-tidy"
        results = {
            "clang-format": run([CLANG_FORMAT, "--dry-run", "--Werror"], formatted),
            "layering": check_layering(formatted),
            "ruff": run([*RUFF, "check", "--quiet"], python),
            "ruff format": run([*RUFF, "format", "--quiet", "--diff"], python),
            "mypy": run([*mypy, f"--cache-dir={options.cache / 'mypy'}"], typed),
            "eslint": check_javascript(node_modules, scripts),
            "prettier": run([*prettier, "--check"], scripts),
            "verilator": check_verilog(files),
            "shellcheck": run(["shellcheck", "-x", "--check-sourced"], shell_programs(files)),
            "clang-tidy": not tidied
            or tidy.check(ROOT, tidied, stamps, afresh=options.all, limit=limit),
        }

    failed = [name for name, passed in results.items() if not passed]
    print(f"failed: {', '.join(failed)}" if failed else f"clean: {', '.join(results)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
