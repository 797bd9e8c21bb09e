"""CSV and its relatives: finds the header and the separator, and keeps a bad row to itself."""

import csv
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice

from doorstep.errors import DoorstepError
from doorstep.files.notes import Notes, quoted
from doorstep.files.rows import MAX_LINE_LENGTH, Rows, line_problem, wrong_encoding
from doorstep.records import Problem

# How many of a line's cells are headers that the caller knows. Zero means "not a header".
HeaderScore = Callable[[list[str]], int]

_SEPARATORS = ",;\t|"
# With one column, commas belong to the address whether or not it is quoted.
_NO_SEPARATOR = "\x1f"
_LINES_SEARCHED_FOR_HEADER = 50
_UNCLOSED_QUOTE = Problem(code="bad_row", message="opens a quote that it does not close")


def read_delimited(
    lines: Iterator[str], score: HeaderScore, encoding: str, batch_rows: int, notes: Notes
) -> Iterator[Rows]:
    """Batches of rows. There is always a first one, even if it holds only the header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    top = list(islice(lines, _LINES_SEARCHED_FOR_HEADER))
    titles, separator = _find_header(top, score, encoding, notes)
    records = _Records(chain(top[titles:], lines), separator, titles, encoding)
    numbered = iter(records)
    header = [name.strip() for name in next(numbered)[1]]
    while not header[-1]:
        header.pop()
    records.width = width = len(header)
    rows = Rows(header)
    for line, cells, problem in numbered:
        if not (cells and cells[0].strip()) and not "".join(cells).strip() and not problem:
            continue
        if cells[0].strip() == header[0] and [cell.strip() for cell in cells[:width]] == header:
            continue  # Exports that were pasted together repeat their header.
        if len(cells) != width:
            problem = problem or _surplus(cells, width, separator)
            cells = cells[:width] + [""] * (width - len(cells))
        if len(rows.cells) == batch_rows:
            yield rows
            rows = Rows(header)
        rows.add(line, cells, problem)
    yield rows


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True))


def _find_header(
    top: list[str], score: HeaderScore, encoding: str, notes: Notes
) -> tuple[int, str]:
    """How many lines stand above the header, and the separator that makes most sense of it."""
    best, found = 0, None
    for number, line in enumerate(top):
        for separator in [mark for mark in _SEPARATORS if mark in line] or [_NO_SEPARATOR]:
            if line.strip() and (known := score(_split(line, separator))) > best:
                best, found = known, (number, separator)
    number = found[0] if found else next(at for at, line in enumerate(top) if line.strip())
    line = top[number]
    if problem := wrong_encoding(encoding) if "\0" in line else line_problem(line, encoding):
        raise DoorstepError(f"{notes.at(number + 1)} {problem['message']}")
    if found is None:
        raise NoHeaderError(f"{notes.at(number + 1)} is {quoted(line.strip())}")
    return found


class NoHeaderError(DoorstepError):
    """No line near the top names the columns that the caller needs. The caller says which."""


def _surplus(cells: list[str], width: int, separator: str) -> Problem | None:
    if not "".join(cells[width:]).strip():
        return None
    return Problem(
        code="bad_row",
        message=f"has {len(cells)} cells under {width} headers: "
        f"put quotes around any cell that holds {separator!r}",
    )


class _Records:
    """`csv.reader`, except that a stray quote spoils its own line and not the ones after it."""

    def __init__(self, lines: Iterator[str], separator: str, skipped: int, encoding: str) -> None:
        self.width: int | None = None
        self._lines = lines
        self._separator = separator
        self._next_line = skipped + 1
        self._encoding = encoding
        self._taken: list[str] = []
        self._given_back: deque[str] = deque()

    def __iter__(self) -> Iterator[tuple[int, list[str], Problem | None]]:
        while True:
            yield from self._well_formed()
            if not self._taken:
                return
            line, *swallowed = self._taken
            self._given_back.extendleft(reversed(swallowed))
            self._taken.clear()
            problem = _UNCLOSED_QUOTE if line.count('"') % 2 else None
            problem = line_problem(line, self._encoding) or problem
            yield self._next_line, _split(line, self._separator), problem
            self._next_line += 1

    def _well_formed(self) -> Iterator[tuple[int, list[str], Problem | None]]:
        """Stops at the end, or at a malformed record, whose lines are then left in `_taken`."""
        taken = self._taken
        reader = csv.reader(
            self._feed(), delimiter=self._separator, skipinitialspace=True, strict=True
        )
        try:
            for cells in reader:
                if len(taken) > 1 and self.width and len(cells) > self.width and cells[-1]:
                    return
                yield self._next_line, cells, line_problem("".join(taken), self._encoding)
                self._next_line += len(taken)
                taken.clear()
        except csv.Error:
            return

    def _feed(self) -> Iterator[str]:
        while self._given_back:
            self._taken.append(self._given_back.popleft())
            yield self._taken[-1]
        for line in self._lines:
            self._taken.append(line)
            yield line
