"""The US National Address Database, under its present column names or those of early releases."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from doorstep.files import Notes
from doorstep.files.formats import Rows
from doorstep.files.values import BLANKS, tidy_number
from doorstep_training.reading.references.points import count_rows, doors

_NUMBER = ("addnum_pre", "add_number", "addnum_suf")
_STREET = [
    f"{prefix}_{piece}" if piece else name
    for prefix, name in (("st", "st_name"), ("stn", "streetname"))
    for piece in ("premod", "predir", "pretyp", "presep", "", "postyp", "posdir", "posmod")
]
_TOWN = ("post_city", "post_comm", "inc_muni", "uninc_comm", "census_plc")  # best first
_NOTHING = BLANKS | {"not stated", "unknown", "unincorporated", "<null>"}
_NOT_IN_USE = ("retired", "proposed", "potential")


def is_nad(header: Sequence[str]) -> bool:
    names = {name[:20].lower() for name in header}
    has_street = not names.isdisjoint(("stnam_full", "st_name", "streetname"))
    has_number = not names.isdisjoint(("addno_full", "add_number"))
    return has_street and has_number and {"latitude", "longitude"} <= names


def from_nad(rows: Rows, notes: Notes) -> pa.RecordBatch:
    positions = {name.lower(): position for position, name in enumerate(rows.header)}
    for row, problem in rows.problems.items():
        notes.count(f"skipped as {problem['code']}", rows.lines[row], f"it {problem['message']}")
    kept = np.ones(len(rows), bool)
    if "lifecycle" in positions:
        kept[:] = [cell.lower() not in _NOT_IN_USE for cell in rows.column(positions["lifecycle"])]
        count_rows(~kept, "skipped as retired or only proposed", rows.lines, notes)
    kept[list(rows.problems)] = False
    chosen = np.flatnonzero(kept).tolist()
    rows = Rows(rows.header, [rows.lines[row] for row in chosen], [rows.cells[r] for r in chosen])

    def column(*names: str) -> list[str]:
        """Each row's first cell under these names that holds something."""
        found = [""] * len(rows)
        for name in filter(positions.__contains__, names):
            pairs = zip(found, rows.cells, strict=True)
            found = [cell or _known(cells[positions[name]]) for cell, cells in pairs]
        return found

    def whole(name: str, pieces: Sequence[str]) -> list[str]:
        held = [positions[piece] for piece in pieces if piece in positions]
        return [
            cell or " ".join(filter(None, (tidy_number(_known(cells[at])) for at in held)))
            for cell, cells in zip(column(name), rows.cells, strict=True)
        ]

    parts = {
        "number": whole("addno_full", _NUMBER),
        "street": whole("stnam_full", _STREET),
        "unit": column("unit"),
        "city": column(*_TOWN),
        "state": column("state"),
        "postcode": column("zip_code"),
        "country": ["US"] * len(rows),
    }
    lat, lon = (np.array([*map(_degrees, column(name))]) for name in ("latitude", "longitude"))
    return doors(parts, lat, lon, rows.lines, notes)


def _known(cell: str) -> str:
    cell = cell.strip()
    return "" if cell.lower() in _NOTHING else cell


def _degrees(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
