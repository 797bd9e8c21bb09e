"""A text file's lines, in bounded memory."""

import re
from collections.abc import Iterator
from typing import TextIO

from doorstep.files.settings import FileSettings
from doorstep.records import Problem

MAX_LINE_LENGTH = 10_000_000
_UNDECODED = re.compile(r"[\udc80-\udcff]")


def line_pieces(text: TextIO) -> Iterator[str]:
    """The file's lines without byte-order marks. One past the limit comes in several pieces."""
    while piece := text.readline(MAX_LINE_LENGTH):
        yield piece if len(piece) == MAX_LINE_LENGTH else piece.removeprefix("\ufeff")


def bounded_lines(pieces: Iterator[str]) -> Iterator[str]:
    """Each line's first piece."""
    for line in pieces:
        rest = line
        while len(rest) == MAX_LINE_LENGTH and rest[-1] not in "\r\n":
            rest = next(pieces, "")
        yield line


def take_text(lines: Iterator[str], length: int, most_lines: int | None = None) -> list[str]:
    """The next lines, until they reach a length or a number."""
    taken = []
    for line in lines:
        taken.append(line)
        length -= len(line)
        if length <= 0 or len(taken) == most_lines:
            break
    return taken


def line_problem(line: str, settings: FileSettings) -> Problem | None:
    if len(line) >= MAX_LINE_LENGTH:
        return Problem(code="bad_row", message=f"is over {MAX_LINE_LENGTH:,} characters long")
    if not line.isascii() and _UNDECODED.search(line):
        return wrong_encoding(settings)
    return None


def wrong_encoding(settings: FileSettings) -> Problem:
    advice = settings.advise(
        "name the file's encoding with --encoding "
        "(Excel saves cp1252, or utf-16 for 'Unicode Text')"
    )
    return Problem(code="bad_encoding", message=f"is not {settings.encoding} text: {advice}")
