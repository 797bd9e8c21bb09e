"""Every distinct address of the history, each with one point."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from doorstep.address import Address, numbers_follow_streets
from doorstep.earth import to_xyz
from doorstep.geocode.estimate import Estimate, Evidence
from doorstep.records import Precision

# One fix says nothing about scatter, so every place starts from this much.
BASE_SCALE_M = 20.0
SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "lat": pa.float64(),
        "lon": pa.float64(),
        "fixes": pa.int32(),
        "spread_m": pa.float32(),
        # The rest is filled in only for numbered doors on streets whose numbers run in order.
        "street": pa.string(),
        "state": pa.string(),
        "city": pa.string(),
        "postcode": pa.string(),
        "house": pa.string(),
        "number": pa.int32(),
    }
)


def precision_of(address: Address) -> Precision:
    """The finest thing that the text names."""
    parts = address.components
    if "building" in parts or ("number" in parts and parts.keys() & {"street", "locality"}):
        return "address"
    if "street" in parts:
        return "street"
    names_a_locality = parts.keys() & {"locality", "landmark"}
    return "postcode" if "postcode" in parts and not names_a_locality else "locality"


def names_one_place(address: Address) -> bool:
    """A numbered street without its number is a whole street, wherever it was last delivered."""
    if numbers_follow_streets(address.country):
        return precision_of(address) == "address"
    return bool(address.key)


class Places:
    """Rows are sorted by street, town, side and number, so a street's doors are neighbours."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.keys: list[str] = table["key"].to_pylist()
        self.xyz = to_xyz(table["lat"].to_numpy(), table["lon"].to_numpy())
        self.fixes = table["fixes"].to_numpy()
        self.spread_m = table["spread_m"].to_numpy()
        self._rows = {key: row for row, key in enumerate(self.keys)}

    @classmethod
    def load(cls, path: Path) -> "Places":
        return cls(pq.read_table(path))

    def exact(self, address: Address) -> Estimate | None:
        row = self._rows.get(address.key)
        return None if row is None else self.at(row, precision_of(address))

    def at(self, row: int, precision: Precision) -> Estimate:
        evidence = Evidence(np.array([row]), {"fixes": self.fixes[row : row + 1]})
        scale = BASE_SCALE_M + float(self.spread_m[row])
        return Estimate(self.xyz[row], precision, "exact", scale, evidence=evidence)
