"""A real Ray on this machine, which reaches no other."""

import os
from pathlib import Path


def environment(home):
    """Ray asks clouds' metadata services where it runs, unless a file in its home says."""
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    caches = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    return {
        "HOME": str(home),
        "XDG_CACHE_HOME": caches,
        "RAY_ADDRESS": "local",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps it to loopback
    }
