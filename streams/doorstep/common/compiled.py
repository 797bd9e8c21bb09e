"""Keeps what was compiled in a checkout from hiding a source that has been edited since."""

import json
import sys
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from zlib import crc32

PACKAGE = Path(__file__).parents[1]
# Each source's checksum, as hatch_build.py compiled it. A wheel has no such file.
COMPILED_FROM = PACKAGE / "compiled-from.json"


def use_sources() -> None:
    """For all modules at once, since compiled ones reach each other through C."""
    for folder in {str(path.parent) for path in PACKAGE.rglob("*.py")}:
        sys.path_importer_cache[folder] = FileFinder(folder, (SourceFileLoader, [".py"]))


def pass_over_stale_modules() -> None:
    if not COMPILED_FROM.exists():
        return
    for name, checksum in json.loads(COMPILED_FROM.read_bytes()).items():
        if not (path := PACKAGE / name).exists() or crc32(path.read_bytes()) != checksum:
            advice = "so Doorstep runs uncompiled, and slowly, until `make install`"
            print(f"doorstep/{name} has changed, {advice}", file=sys.stderr)
            use_sources()
            return
