"""Where the local servers get their programs: the package, and the user's cache."""

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from platformdirs import user_cache_path

ASSETS = Path(__file__).parent.parent / "assets"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder in the user's cache, filled on first use. It appears whole or not at all."""
    cache = Path(os.environ.get("DOORSTEP_CACHE") or user_cache_path("doorstep")).absolute()
    folder = cache / name
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / f"{name}.lock"), TemporaryDirectory(dir=cache) as staging:
            if not folder.exists():
                fill(Path(staging, name))
                Path(staging, name).rename(folder)
    return folder
