"""Names for points, for maps and alerts. They are for staff: any street may be among them."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from doorstep.arrays import Floats
from doorstep.earth import metres_between
from doorstep.gazetteer.store import Store

KINDS = ("town", "locality", "street")
# How far from a point the name of each kind still describes it.
REACH_M = {"street": 400, "locality": 1500, "town": 15_000}


class Labels:
    def __init__(self, stores: Mapping[str, Store]) -> None:
        self._stores = stores

    @cached_property
    def _labels(self) -> tuple[list[str], Floats]:
        """Names, with each one's kind, latitude and longitude. The most important come first."""
        found: list[tuple[str, int, float, float, float]] = []
        for store in self._stores.values():
            columns = store.columns
            areas = store.texts["areas.name"].between()
            for name, lat, lon, spread_m in zip(
                areas,
                *(columns[f"areas.{each}"] for each in ("lat", "lon", "spread_m")),
                strict=True,
            ):
                if (kind := name.partition("/")[0].replace("city", "town")) in KINDS:
                    found.append(
                        (name.split("/", 3)[3].title(), KINDS.index(kind), lat, lon, spread_m)
                    )
            starts, names = columns["streets.doors"], store.texts["streets.name"].between()
            rows = np.flatnonzero((np.diff(starts) > 0) & (columns["streets.addresses"] > 0))
            middles = (starts[rows] + starts[rows + 1]) // 2
            points = columns["doors.lat"][middles], columns["doors.lon"][middles]
            for row, lat, lon, doors in zip(rows, *points, np.diff(starts)[rows], strict=True):
                found.append((names[row], KINDS.index("street"), lat, lon, doors))
        found = sorted((each for each in found if each[2] == each[2]), key=lambda e: (e[1], -e[4]))
        return [each[0] for each in found], np.array([each[1:4] for each in found]).reshape(-1, 3)

    def labels(
        self, south: float, west: float, north: float, east: float, limit: int
    ) -> list[tuple[str, str, float, float]]:
        """Each name in the box once, with its kind, latitude and longitude."""
        names, table = self._labels
        _, lat, lon = table.T
        found: dict[tuple[str, str], tuple[float, float]] = {}
        for row in np.flatnonzero((south <= lat) & (lat <= north) & (west <= lon) & (lon <= east)):
            if len(found) >= limit:
                break
            found.setdefault(
                (names[row], KINDS[int(table[row, 0])]), (float(lat[row]), float(lon[row]))
            )
        return [(*name, *point) for name, point in found.items()]

    def place_name(self, lat: float, lon: float) -> str | None:
        """The nearest street or locality, with its town."""
        names, table = self._labels
        apart = metres_between(table[:, 1], table[:, 2], np.array(lat), np.array(lon))
        nearest = {}
        for kind, reach_m in REACH_M.items():
            rows = np.flatnonzero((table[:, 0] == KINDS.index(kind)) & (apart <= reach_m))
            nearest[kind] = names[rows[apart[rows].argmin()]] if len(rows) else ""
        return (
            ", ".join(filter(None, (nearest["street"] or nearest["locality"], nearest["town"])))
            or None
        )
