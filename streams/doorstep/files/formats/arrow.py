"""Arrow's typed columns as cells of text, and those rows again with their types."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from doorstep.common.errors import DoorstepError
from doorstep.files.formats.json_text import flattened
from doorstep.files.formats.rows import Rows, as_cell
from doorstep.files.notes import quoted


def flat(table: Any) -> Any:
    """Nested names are joined by dots, as deeply as in JSON."""
    return table.flatten().flatten()


def cells_by_column(table: Any) -> list[tuple[str, list[str]]]:
    table = flat(table)
    named = zip(table.column_names, table.columns, strict=True)
    return [(name, texts_of(column.combine_chunks(), name)) for name, column in named]


def texts_of(column: pa.Array, name: str = "") -> list[str]:
    """Equal texts share one string. The name says whether a list is an address's lines."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        used = pc.unique(column.indices)
        texts = dict(zip(used.to_pylist(), texts_of(column.dictionary.take(used)), strict=True))
        return [texts[index] for index in column.indices.to_pylist()]
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return [next(flattened({name: value}))[1] for value in _values(column, name)]
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp(kind.unit))  # stored as UTC in any zone
    try:
        cells = [value or "" for value in column.cast(pa.large_string()).to_pylist()]
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return [as_cell(value) for value in _values(column, name)]
    if pa.types.is_floating(kind):  # One blank makes floats of long ids, which Arrow writes 1e+12.
        return [f"{float(c):.0f}" if "e+" in c and float(c).is_integer() else c for c in cells]
    return cells


def _values(column: pa.Array, name: str) -> list[Any]:
    try:
        return list(column.to_pylist())
    except OverflowError:
        cause = "a date outside the years 1 to 9999: correct it, or leave that column out"
        raise DoorstepError(f"the column {quoted(name)} has {cause}") from None


def typed_rows(rows: Rows) -> pa.Table:
    """The rows as Parquet stored them. Any other columns are text, with null for a blank."""
    table = (rows.types or pa.schema([])).empty_table()
    stored_width = flat(table).num_columns
    names, columns = table.column_names, table.columns
    if rows.stored:
        first = min(rows.stored)
        stored = pa.concat_tables([rows.stored[line] for line in sorted(rows.stored)])
        for at, name in enumerate(names):
            filled = rows.filled_from.get(name, {})
            places = [filled.get(line, line) - first for line in rows.lines]
            columns[at] = _taken(stored.column(at), places, columns[at].type)
    for at in range(stored_width, len(rows.header)):
        names.append(rows.header[at])
        columns.append(pa.array([cells[at] or None for cells in rows.cells], pa.string()))
    return pa.table(columns, names)


def _taken(column: Any, places: list[int], kind: Any) -> Any:
    try:
        return column.take(pa.array(places, pa.int64())).cast(kind)
    except pa.ArrowNotImplementedError:  # as for Arrow's view types
        return pa.chunked_array([[column[place].as_py() for place in places]], kind)
