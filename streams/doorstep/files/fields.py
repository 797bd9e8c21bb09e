"""Reads the fields of one request by the same names as a file's columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from doorstep.files.columns import ADDRESS_ROLES
from doorstep.files.formats import Rows
from doorstep.files.formats.json_text import flattened
from doorstep.files.layout import Layout
from doorstep.files.notes import Notes
from doorstep.files.settings import FileSettings


class FieldAddress(NamedTuple):
    text: str  # without the country
    country: str | None
    ignored: list[str]  # every field that holds something and is no part of the address


def address_from_fields(fields: Mapping[str, Any]) -> FieldAddress:
    """Raises `DoorstepError` if two fields are one name spelled two ways."""
    cells = {name: cell for name, cell in flattened(dict(fields)) if cell.strip()}
    row = Rows(list(cells), [1], [list(cells.values())])
    layout = Layout(row, FileSettings(), Notes("the address"))
    used = {row.header[at] for role in ADDRESS_ROLES for at in layout.columns.roles.get(role, ())}
    ignored = [name for name in cells if name not in used or name in layout.unused]
    return FieldAddress(layout.addresses(row)[0], layout.countries(row)[0], ignored)
