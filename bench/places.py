"""Where the binary is, and the cache of what is slow to make."""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LINNET = Path(os.environ.get("LINNET_BIN") or ROOT / "build" / "linnet").resolve()
PIPER = str(Path(sys.executable).with_name("piper"))

# The same folder as in scripts/common.sh.
_CACHES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("LINNET_DEV_CACHE") or _CACHES / "linnet-dev")


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder of the cache. `fill` makes its contents once, and it appears whole or not at all."""
    folder = CACHE / name
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.is_dir():
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder
