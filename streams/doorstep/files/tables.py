"""Opens a file or standard input, and hands it to the reader of its format."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from doorstep.errors import DoorstepError
from doorstep.files.delimited import HeaderScore, read_delimited
from doorstep.files.notes import Notes
from doorstep.files.rows import Rows, bounded_lines
from doorstep.files.structured import read_json_lines, read_parquet

STANDARD_INPUT = Path("-")
_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"
_NOT_READ = {
    b"PK\x03\x04": "is a zip archive or an Excel workbook: unzip it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook: save it as CSV",
}


def notes_on(path: Path) -> Notes:
    return Notes("standard input" if path == STANDARD_INPUT else str(path))


def read_rows(
    path: Path, score: HeaderScore, encoding: str, batch_rows: int, notes: Notes
) -> Iterator[Rows]:
    """At least one batch. The format is told by content, since a pipe has no extension."""
    with _opened(path, notes) as file:
        if not file.peek(4).startswith(_PARQUET):
            yield from _read_text(_lines(file, encoding), score, encoding, batch_rows, notes)
        elif file.seekable() and not isinstance(file, gzip.GzipFile):
            yield from read_parquet(file, batch_rows, notes)
        else:
            with tempfile.TemporaryFile() as copy:  # Parquet is read from its end.
                shutil.copyfileobj(file, copy)
                yield from read_parquet(copy, batch_rows, notes)


@contextmanager
def open_lines(path: Path, encoding: str, notes: Notes) -> Iterator[Iterator[str]]:
    with _opened(path, notes) as file:
        yield _lines(file, encoding)


@contextmanager
def _opened(path: Path, notes: Notes) -> Iterator[Any]:
    with ExitStack() as stack:
        try:
            file: Any = sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb")
        except OSError as error:
            raise DoorstepError(f"cannot read {path}: {error.strerror}") from error
        stack.enter_context(file)
        try:
            if file.peek(2).startswith(_GZIP):
                file = stack.enter_context(gzip.GzipFile(fileobj=file))
            if complaint := _NOT_READ.get(file.peek(4)[:4]):
                raise DoorstepError(f"{notes.name} {complaint}")
            yield file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DoorstepError(f"{notes.name} is damaged or cut short: {error}") from error
        except UnicodeError as error:
            raise DoorstepError(f"{notes.name} does not match --encoding: {error}") from error


def _lines(file: Any, encoding: str) -> Iterator[str]:
    # Undecodable bytes are kept, so that they spoil their own row and no other.
    with io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="") as text:
        yield from bounded_lines(text)


def _read_text(
    lines: Iterator[str], score: HeaderScore, encoding: str, batch_rows: int, notes: Notes
) -> Iterator[Rows]:
    blank = 0
    for first in lines:
        if first.strip():
            break
        blank += 1
    else:
        raise DoorstepError(f"{notes.name} is empty")
    lines = chain(["\n"] * blank, [first], lines)
    start = first.strip()
    if start.startswith(("{", "[{")) or start == "[" or ".jsonl" in Path(notes.name).suffixes:
        return read_json_lines(lines, encoding, batch_rows, notes)
    return read_delimited(lines, score, encoding, batch_rows, notes)
