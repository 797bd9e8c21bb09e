"""The shape in which every format hands over its content: cells of text under a header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TextIO

from doorstep.records import Problem

MAX_LINE_LENGTH = 10_000_000
_UNDECODED = re.compile(r"[\udc80-\udcff]")


@dataclass
class Rows:
    """Consecutive rows, each as wide as the header. Empty rows are already gone."""

    header: list[str]
    lines: list[int] = field(default_factory=list)
    cells: list[list[str]] = field(default_factory=list)
    problems: dict[int, Problem] = field(default_factory=dict)  # by position in `cells`

    def __len__(self) -> int:
        return len(self.cells)

    def add(self, line: int, cells: list[str], problem: Problem | None = None) -> None:
        if problem:
            self.problems[len(self.cells)] = problem
        self.lines.append(line)
        self.cells.append(cells)

    def column(self, position: int) -> list[str]:
        return [cells[position].strip() for cells in self.cells]


def bounded_lines(text: TextIO) -> Iterator[str]:
    """The file's lines, without byte-order marks. An endless line is cut, to bound memory."""
    while line := text.readline(MAX_LINE_LENGTH):
        rest = line
        while len(rest) == MAX_LINE_LENGTH and rest[-1] not in "\r\n":
            rest = text.readline(MAX_LINE_LENGTH)
        yield line if len(line) == MAX_LINE_LENGTH else line.removeprefix("\ufeff")


def line_problem(line: str, encoding: str) -> Problem | None:
    if len(line) >= MAX_LINE_LENGTH:
        return Problem(code="bad_row", message=f"is over {MAX_LINE_LENGTH:,} characters long")
    if not line.isascii() and _UNDECODED.search(line):
        return wrong_encoding(encoding)
    return None


def wrong_encoding(encoding: str) -> Problem:
    return Problem(
        code="bad_encoding",
        message=f"is not {encoding} text: name the file's encoding with --encoding "
        "(Excel saves cp1252, or utf-16 for 'Unicode Text')",
    )
