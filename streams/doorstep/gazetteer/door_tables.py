"""The lasting tables of doors and areas, and the columns that a store is built from."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from doorstep.address.countries import country_rules
from doorstep.arrays import Ints
from doorstep.gazetteer.building import DOOR_COLUMNS, Doors
from doorstep.gazetteer.rows import Layer

DOORS = pa.schema(
    {
        "key": pa.string(),
        "lat": pa.float64(),
        "lon": pa.float64(),
        "fixes": pa.int32(),
        "spread_m": pa.float32(),
        "layer": pa.uint8(),
        "country": pa.string(),
        # The rest is filled in only for numbered doors on streets whose numbers run in order.
        "street": pa.string(),
        "city": pa.string(),
        "state": pa.string(),
        "postcode": pa.string(),
        "whole_postcode": pa.string(),
        "house": pa.string(),
        "number": pa.int32(),
    }
)
AREAS = pa.schema(
    {"name": pa.string(), "lat": pa.float64(), "lon": pa.float64(), "spread_m": pa.float32()}
)
_STREET = ("street", "city", "state", "postcode")


def doors_by_country(
    history: pa.Table | None, reference: pa.Table | None, learned: Sequence[str]
) -> dict[str, Doors]:
    if history is not None and "country" not in history.column_names:
        history = _from_format_1(history, learned)
    tables = [table for table in (history, reference) if table is not None and len(table)]
    if not tables:
        return {}
    table = pa.concat_tables(tables)
    codes = pc.unique(table["country"]).to_pylist()
    return {
        code: _doors(table if len(codes) == 1 else table.filter(pc.field("country") == code))
        for code in codes
    }


def _from_format_1(table: pa.Table, learned: Sequence[str]) -> pa.Table:
    """It names no country. A door on no street is given to each, since its key tells them apart."""
    rows = len(table)
    table = table.append_column("layer", pa.repeat(pa.scalar(Layer.HISTORY, pa.uint8()), rows))
    table = table.append_column("whole_postcode", pa.nulls(rows, pa.string()))
    parts = [DOORS.empty_table()]
    for code in learned:
        has_streets = country_rules(code).has_numbered_streets
        own = table if has_streets else table.filter(pc.field("number").is_null())
        parts.append(own.append_column("country", pa.repeat(code, len(own))).select(DOORS.names))
    return pa.concat_tables(parts)


def _encoded(column: pa.ChunkedArray) -> tuple[Ints, list[str]]:
    """Each row's place in a list of the column's distinct texts, of which the first is empty."""
    texts = pa.array(dict.fromkeys(["", *filter(None, pc.unique(column).to_pylist())]).keys())
    return pc.index_in(column, texts).fill_null(0).to_numpy(), texts.to_pylist()


def _doors(table: pa.Table) -> Doors:
    streets = np.zeros(len(table), np.int64)
    for name in _STREET:
        ids, texts = _encoded(table[name])
        streets = np.unique(streets * len(texts) + ids, return_inverse=True)[1]
    is_numbered = table["number"].is_valid().to_numpy()
    numbered = np.flatnonzero(is_numbered)
    _, firsts, which = np.unique(streets[numbered], return_index=True, return_inverse=True)
    columns = {"street": np.full(len(table), -1, np.int32)}
    columns["street"][numbered] = which
    columns["house"], houses = _encoded(table["house"])
    columns["postcode"], postcodes = _encoded(table["whole_postcode"])
    for name in DOOR_COLUMNS.keys() - columns.keys():
        columns[name] = table[name].fill_null(0).to_numpy()
    names = (table[name].take(numbered[firsts]).to_pylist() for name in _STREET)
    keys = table["key"].filter(~is_numbered).to_pylist()
    return Doors(columns, list(zip(*names, strict=True)), houses, postcodes, keys)
