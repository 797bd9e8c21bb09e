"""Reads a column's values, and decides when bad ones are a few slips or the wrong column."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from doorstep.errors import DoorstepError
from doorstep.files.notes import Notes, quoted
from doorstep.files.rows import Rows
from doorstep.files.values import BLANKS, AmbiguousValueError, BadValueError

Reader = Callable[[str], Any]
ReaderFor = Callable[[list[str]], Reader]


class ValueReader:
    """Reads the typed columns of one file. A cell that can't be read is unknown, and counted."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._readers: dict[int, Reader] = {}
        self._good: Counter[int] = Counter()
        self._bad: Counter[int] = Counter()
        self._first_bad: dict[int, str] = {}

    def read(
        self,
        rows: Rows,
        position: int,
        reader_for: ReaderFor,
        blanks: frozenset[str] = BLANKS,
    ) -> list[Any]:
        """One value or None per row. `reader_for` sees the first batch that has any."""
        cells = rows.column(position)
        for row in rows.problems:
            cells[row] = ""
        counts = {
            cell: count for cell, count in Counter(cells).items() if cell.lower() not in blanks
        }
        if not counts:
            return [None] * len(cells)
        if position not in self._readers:
            self._readers[position] = reader_for(cells)
        read, values, errors = self._readers[position], {}, {}
        for cell in counts:
            try:
                values[cell] = read(cell)
            except BadValueError as error:
                errors[cell] = error
        bad = sum(counts[cell] for cell in errors)
        self._bad[position] += bad
        self._good[position] += sum(counts.values()) - bad
        if errors:
            self._complain(rows, position, cells, errors)
        return [values.get(cell) for cell in cells]

    def _complain(
        self, rows: Rows, position: int, cells: list[str], errors: dict[str, BadValueError]
    ) -> None:
        header = quoted(rows.header[position])
        for line, cell in zip(rows.lines, cells, strict=True):
            if error := errors.get(cell):
                message = f"{self._notes.at(line)}: {quoted(cell)} under {header} is {error}"
                if isinstance(error, AmbiguousValueError):
                    raise DoorstepError(message)
                self._first_bad.setdefault(position, message)
                what = f"with an unreadable {header}, taken as blank"
                self._notes.count(what, line, f"{quoted(cell)} is {error}")
        # One bad cell never stops a file, but a column that is mostly bad was misunderstood.
        if self._bad[position] > max(1, self._good[position]):
            raise DoorstepError(self._first_bad[position])
