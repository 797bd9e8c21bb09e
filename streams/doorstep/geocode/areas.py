"""Postcodes, localities and towns: the answer when no street or neighbour can be named."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from doorstep.address import Address
from doorstep.earth import distance, to_xyz
from doorstep.geocode.estimate import Estimate

SCHEMA = pa.schema(
    {"name": pa.string(), "lat": pa.float64(), "lon": pa.float64(), "spread_m": pa.float32()}
)
# One delivery shows where an area is, not how big.
MIN_SPREAD_M = 500.0
MARGIN_M = 15_000.0


def postcode_of(address: Address) -> str:
    """Without a ZIP+4 ending."""
    return address.components.get("postcode", "").partition("-")[0]


def area_names(address: Address) -> list[str]:
    """The areas that an address names, finest first."""
    parts, country = address.components, address.country
    city, state = parts.get("city", "").casefold(), parts.get("state", "").casefold()
    names = [
        f"locality/{country}/{city}/{locality.strip()}"
        for locality in parts.get("locality", "").casefold().split(",")
        if locality
    ]
    if postcode := postcode_of(address):
        names.append(f"postcode/{country}/{postcode}")
    if city:
        names.append(f"city/{country}/{state}/{city}")
    return names


def within(area: Estimate, point: Estimate) -> bool:
    return bool(distance(area.xyz, point.xyz) <= 3 * area.scale_m + MARGIN_M)


class Areas:
    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._rows = {name: row for row, name in enumerate(table["name"].to_pylist())}
        self._xyz = to_xyz(table["lat"].to_numpy(), table["lon"].to_numpy())
        self._spread_m = table["spread_m"].to_numpy()

    @classmethod
    def load(cls, path: Path) -> "Areas":
        return cls(pq.read_table(path))

    def named_by(self, address: Address) -> list[Estimate]:
        """Finest first. The method is the kind of area."""
        found = []
        for name in area_names(address):
            if (row := self._rows.get(name)) is not None:
                kind = name.partition("/")[0]
                scale = max(float(self._spread_m[row]), MIN_SPREAD_M)
                precision = "postcode" if kind == "postcode" else "locality"
                found.append(Estimate(self._xyz[row], precision, kind, scale))  # type: ignore[arg-type]
        return found


def finest(areas: list[Estimate]) -> Estimate | None:
    """The first area that the widest doesn't contradict: a postcode is often mistyped."""
    return next((area for area in areas if within(areas[-1], area)), None)
