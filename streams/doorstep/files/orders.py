"""A file's rows as orders: an address each, and whichever other fields the caller asks for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from doorstep.errors import DoorstepError
from doorstep.files.addresses import AddressJoiner
from doorstep.files.cells import ReaderFor, ValueReader
from doorstep.files.columns import ADDRESS_ROLES, ROLES, Columns, has_street, names_an_address
from doorstep.files.delimited import NoHeaderError
from doorstep.files.notes import Notes, quoted
from doorstep.files.rows import Rows
from doorstep.files.settings import FileSettings
from doorstep.files.tables import read_rows
from doorstep.files.values import (
    ANSWERS,
    NULLS,
    AttributeReader,
    NumberReader,
    TimeReader,
    read_coordinate,
    read_label,
    tidy_number,
)

_NAME_THE_ADDRESS = "name it with --column address=HEADER, or add a header line such as `address`"
_ROUNDED_ID = re.compile(r"[0-9][.,][0-9]+E\+[0-9]{2}")


class Layout:
    """What a header means. It is worked out once, with the first rows as evidence."""

    def __init__(self, first: Rows, settings: FileSettings, notes: Notes) -> None:
        self.columns = Columns(first.header, settings.columns)
        self.settings = settings
        self.notes = notes
        self._roles = self.columns.roles()
        self._check()
        self._parts = {role: at for role in ADDRESS_ROLES if (at := self.find(role)) is not None}
        self._joiner = AddressJoiner(self._address_columns(first))
        self._announce(self._joiner.added)

    def find(self, name: str) -> int | None:
        """The column of a role, a label or an attribute."""
        found = self._roles.get(name) if name in ROLES else self.columns.candidates(name)
        return self.columns.only(name, found, self.notes.name) if found else None

    def addresses(self, rows: Rows) -> list[str]:
        return self._joiner.join(self._address_columns(rows))

    def _address_columns(self, rows: Rows) -> dict[str, list[str]]:
        return {role: rows.column(position) for role, position in self._parts.items()}

    def _check(self) -> None:
        name, listed = self.notes.name, self.columns.listed()
        for role, header in self.settings.columns.items():
            if header and role in ROLES and role not in self._roles:
                raise DoorstepError(
                    f"{name} has no column {quoted(header)} for --column {role}: it has {listed}"
                )
        if not names_an_address(self._roles):
            raise DoorstepError(f"{name} has no address column among {listed}: {_NAME_THE_ADDRESS}")

    def _announce(self, roles: list[str]) -> None:
        headers = [self.columns.header[self._parts[role]] for role in roles]
        if self.columns.is_shopify:
            self.notes.say("read as a Shopify export: shipping addresses, one order per Name")
        elif headers != ["address"]:
            self.notes.say(f"the address is read from {', '.join(map(quoted, headers))}")
        if not has_street(roles):
            self.notes.say("there is no street column: if it has one, name it with --column line1=")


@dataclass(frozen=True)
class Orders:
    """One batch. Each method gives one entry per row, with None for a blank or absent cell."""

    rows: Rows
    first_number: int
    layout: Layout
    _values: ValueReader

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, name: str) -> bool:
        return self.layout.find(name) is not None

    def addresses(self) -> list[str]:
        return self.layout.addresses(self.rows)

    def countries(self) -> list[str | None]:
        return self.ids("country")

    def ids(self, *roles: str) -> list[str | None]:
        """From the first of the roles that the file has."""
        position = next((at for role in roles if (at := self.layout.find(role)) is not None), None)
        if position is None:
            return [None] * len(self)
        cells = self.rows.column(position)
        for line, cell in zip(self.rows.lines, cells, strict=True):
            if "E+" in cell and _ROUNDED_ID.fullmatch(cell):
                what = "with an id that a spreadsheet has rounded: export the file again"
                self.layout.notes.count(what, line, quoted(cell))
        return [None if cell.lower() in NULLS else tidy_number(cell) for cell in cells]

    def times(self, role: str = "time") -> list[float | None]:
        date_order = self.layout.settings.date_order
        return self._read(role, partial(TimeReader, role=role, date_order=date_order))

    def coordinates(self, role: str) -> list[float | None]:
        return self._read(role, lambda _: read_coordinate)

    def numbers(self, role: str) -> list[float | None]:
        return self._read(role, NumberReader)

    def label(self, name: str) -> list[float | None]:
        return self._read(name, lambda _: read_label)

    def attribute(self, name: str) -> list[str | float | bool | None]:
        if (position := self.layout.find(name)) is None:
            return [None] * len(self)
        return self._values.read(self.rows, position, AttributeReader, NULLS)

    def _read(self, name: str, reader_for: ReaderFor) -> list[float | None]:
        if (position := self.layout.find(name)) is None:
            return [None] * len(self)
        return self._values.read(self.rows, position, reader_for)


def read_orders(
    path: Path, settings: FileSettings, notes: Notes, batch_rows: int = 4096
) -> Iterator[Orders]:
    """At least one batch, in constant memory. The path `-` is standard input."""

    def score(cells: list[str]) -> int:
        roles = Columns(cells, settings.columns).roles()
        if has_street(roles):  # or a row such as `1 Main St, City, State` would beat `address`
            return len(ROLES) + len(roles)
        return len(roles) if names_an_address(roles) else 0

    layout, values, number = None, ValueReader(notes), 1
    try:
        for rows in _one_row_per_order(
            read_rows(path, score, settings.encoding, batch_rows, notes)
        ):
            if layout is None or rows.header != layout.columns.header:
                layout = Layout(rows, settings, notes)
            yield Orders(rows, number, layout, values)
            number += len(rows)
    except NoHeaderError as error:
        chosen = ", ".join(quoted(header) for header in settings.columns.values() if header)
        missing = f"no address column, with --column {chosen}" if chosen else "no address column"
        raise DoorstepError(f"{error}, which has {missing}: {_NAME_THE_ADDRESS}") from None


def _one_row_per_order(batches: Iterable[Rows]) -> Iterator[Rows]:
    """Folds a Shopify order's later line items into its first row."""
    held = None
    for rows in batches:
        columns = Columns(rows.header, {})
        if not columns.is_shopify:
            yield rows
            continue
        name = columns.candidates("name")[0]
        folded = Rows(rows.header)
        last = held.cells[-1] if held else None
        for row, cells in enumerate(rows.cells):
            problem = rows.problems.get(row)
            if last and cells[name].strip() and cells[name] == last[name]:
                _fold(last, cells)
            else:
                folded.add(rows.lines[row], cells, problem)
                last = cells
        # A batch is held back, because its last order may go on in the next one.
        if held is not None and folded:
            yield held
        held = folded if folded or held is None else held
    if held is not None:
        yield held


def _fold(order: list[str], item: Sequence[str]) -> None:
    """A later item fills the order's blanks, and a defect on any item is the order's."""
    for position, cell in enumerate(item[: len(order)]):
        is_defect = ANSWERS.get(cell.lower()) == 1 and ANSWERS.get(order[position].lower()) == 0
        if is_defect or not order[position]:
            order[position] = cell
